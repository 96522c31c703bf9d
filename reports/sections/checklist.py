"""The checklist's findings as a report lists them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist.findings import AT_MOST, RULES, Finding
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.rules.rule import Status
from aicprof.profiler.base.messages import EMPTY, Message, listed, sentences

STATUS_WORDS = {
    Status.FAIL: Message("fail"),
    Status.WARN: Message("warn"),
    Status.UNKNOWN: Message("unknown"),
    Status.PASS: Message("pass"),
}
_MINOR = 0.1  # of the duration


class Entry(NamedTuple):
    """One or more `rules` that have the same advice. `finding` is that of the first.

    `advice` is empty if there is nothing to change.
    """

    rules: tuple[str, ...]
    finding: Finding
    evidence: Message
    advice: Message


def entries(analysis: Analysis) -> list[Entry]:
    """The findings in their order. Those that ask the reader for the same thing share an entry."""
    groups = defaultdict[str, list[Finding]](list)
    for finding in analysis.findings:
        asks_for_something = finding.is_open or finding.status is Status.UNKNOWN
        groups[finding.advice if asks_for_something else finding.rule].append(finding)
    return [_entry(analysis, findings) for findings in groups.values()]


def _entry(analysis: Analysis, findings: Sequence[Finding]) -> Entry:
    first = findings[0]
    evidence = first.evidence
    if not first.is_open and len({finding.evidence for finding in findings}) > 1:
        evidence = Message("The profile does not record what these need.")
    return Entry(tuple(finding.rule for finding in findings), first, evidence, advice(analysis, first))


def worth(finding: Finding) -> Message:
    """The estimated gain in a few words. It is empty if there is none."""
    if finding.gain_us is None:
        return EMPTY
    if finding.gain_us < 0:
        return Message("costs {time}", time=duration(-finding.gain_us))
    if finding.gain_basis == AT_MOST:
        return Message("up to {time}", time=duration(finding.gain_us))
    return Message("gains {time}", time=duration(finding.gain_us))


def advice(analysis: Analysis, finding: Finding) -> Message:
    """The advice, and why it has no estimated gain, unless the user asked for no estimates."""
    if not finding.advises:
        return EMPTY
    if finding.unplayed is None or not analysis.priced:
        return finding.advice
    why = Message("The gain is not estimated, because {reason}.", reason=finding.unplayed)
    return sentences(finding.advice, why)


def is_minor(analysis: Analysis, finding: Finding) -> bool:
    """Whether its gain is only an upper bound, and a small one. The real gain is most often far below it."""
    return finding.gain_basis == AT_MOST and (finding.gain_us or 0) < _MINOR * (analysis.duration_us or 0)


def left_out(analysis: Analysis, minor: Sequence[Entry]) -> Iterator[Message]:
    """The lines that sum up the rules for which a short report has no entry."""
    # A change that is not worth making now may be so after other steps of the plan.
    planned = {step.rule for step in analysis.plan.steps} if analysis.plan else set()
    closed = {
        finding.rule: finding
        for finding in analysis.findings
        if not finding.is_open and finding.rule not in planned
    }
    for rule in RULES:
        if rule.checks_correctness and rule.name in closed:
            # Its evidence is given in full, as that names what was not checked.
            yield Message("{rule}: {evidence}", rule=rule.name, evidence=closed.pop(rule.name).evidence)
    if minor:
        gains = (
            Message("{rules} ({worth})", rules=listed(entry.rules), worth=worth(entry.finding))
            for entry in minor
        )
        yield Message("May gain a little: {rules}.", rules=listed(gains))
    yield from _by_outcome(list(closed.values()))
    if not analysis.priced and any(finding.unplayed for finding in analysis.findings):
        yield Message("No gain is estimated, because --no-price was given.")
    yield Message("--all gives the evidence of every rule, and all tables.")


def _by_outcome(findings: Sequence[Finding]) -> Iterator[Message]:
    not_worthwhile, not_judged, of_compiler, passed = [], [], [], []
    for finding in findings:
        if finding.worthwhile is False:
            not_worthwhile.append(finding.rule)
        elif finding.is_of_compiler:
            of_compiler.append(finding.rule)
        elif finding.status is Status.UNKNOWN:
            not_judged.append(finding.rule)
        else:
            passed.append(finding.rule)
    if not_worthwhile:
        yield Message("Not worth doing: {rules}.", rules=listed(not_worthwhile))
    if not_judged:
        yield Message("Not judged: {rules}.", rules=listed(not_judged))
    if of_compiler:
        yield Message("The compiler decides: {rules}.", rules=listed(of_compiler))
    if passed:
        yield Message("Nothing to change: {rules}.", rules=listed(passed))
