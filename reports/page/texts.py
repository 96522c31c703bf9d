"""The texts that the page's templates cannot mark by themselves: those of its scripts, and the plurals."""

from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted

# By the name that a script passes to `say`. Each field is left in its braces, for the script to fill.
_OF_SCRIPTS = {
    "counters": Message("Counters"),
    "scale": Message("0 to {most}", most="{most}"),
    "lit": Message("{count} lit", count="{count}"),
    "noBar": Message("{target} has no bar in this timeline", target="{target}"),
    "profile": Message("profile"),
    "onCore": Message("{what}, on {core}", what="{what}", core="{core}"),
    "starts": Message("starts"),
    "lasts": Message("lasts"),
    "line": Message("line"),
    "calledFrom": Message("called from"),
    "offset": Message("offset in GM"),
    "at": Message("{what} at {location}", what="{what}", location="{location}"),
    "waitedFor": Message("waited for"),
    "launchedBy": Message("launched by"),
    "operator": Message("operator"),
    "range": Message("range"),
    "ratiosAreOf": Message("ratios are of"),
    "ratiosOfSideAreOf": Message("{side} ratios are of", side="{side}"),
    "allCores": Message(
        "the mean of all {count} cores, {first} to {last}", count="{count}", first="{first}", last="{last}"
    ),
    "oneCore": Message("{core} alone", core="{core}"),
    "bothKinds": Message("{cores}; {other_cores}", cores="{cores}", other_cores="{other_cores}"),
}


def of_scripts() -> dict[str, str]:
    return {name: translated(text) for name, text in _OF_SCRIPTS.items()}


def more_warnings(count: int) -> Message:
    return counted("{count} more warning", "{count} more warnings", count)


def quiet_rules(count: int, of_compiler: bool) -> Message:
    if of_compiler:
        return Message("{count} rules pass, or are about what the compiler decides", count=count)
    return counted(
        "{count} rule passes, or needs more than this profile holds",
        "{count} rules pass, or need more than this profile holds",
        count,
    )
