"""What a suite found, as a verdict and tables. The terminal, Markdown and the site share them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from aicprof.analyzers.gates.judging import Skipped
from aicprof.analyzers.gates.rules import parse_rule
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.suite import BaseState, CaseResult, CaseStatus, Problem, SuiteResult
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted, listed, located, sentences, verbatim
from aicprof.reports.sections.section import (
    RULE,
    TIME_US,
    Cell,
    Column,
    Row,
    Section,
    figures,
    microseconds,
)
from aicprof.reports.summary import Summary

STATUS_CELLS: dict[CaseStatus, Cell] = {
    "pass": Cell(Message("pass")),
    "fail": Cell(Message("fail"), "bad"),
    "error": Cell(Message("error"), "bad"),
}
CASE = Column(Message("case"))
_MOST_NAMED = 5
_MOST_PROBLEMS = 3  # of one case
_NOTABLE_CHANGE = 0.01


def summarise_suite(
    result: SuiteResult, most_failures: int | None = None, most_cases: int | None = None
) -> Summary:
    sections = [failures(result, most_failures), cases(result, most_cases)]
    return Summary((heading(result),), verdict(result), [section for section in sections if section])


def heading(result: SuiteResult) -> Message:
    reused = sum(case.is_reused for case in result.cases)
    counts = Message(
        "{ran:,} run, {reused:,} unchanged since an earlier run",
        ran=len(result.cases) - reused,
        reused=reused,
    )
    if result.base_commit is None:
        return Message("{name}, simulated: {counts}", name=result.name, counts=counts)
    return Message(
        "{name}, simulated, against {base} ({commit}): {counts}",
        name=result.name,
        base=result.base,
        commit=result.base_commit[:8],
        counts=counts,
    )


def verdict(result: SuiteResult) -> Message:
    count, by_status = len(result.cases), Counter(case.status for case in result.cases)
    parts = []
    if by_status["pass"] == count:
        parts.append(counted("{count:,} case passes.", "All {count:,} cases pass.", count))
    if by_status["fail"]:
        parts.append(
            counted(
                "{count:,} of {total:,} cases fails.",
                "{count:,} of {total:,} cases fail.",
                by_status["fail"],
                total=count,
            )
        )
    if by_status["error"]:
        parts.append(
            Message(
                "{count:,} of {total:,} cases could not be run or judged.",
                count=by_status["error"],
                total=count,
            )
        )
    parts += (
        Message("The rule {rule} names a kernel that no case ran.", rule=rule) for rule in result.idle_rules
    )
    return sentences(*parts, *_against_base(result))


def _against_base(result: SuiteResult) -> Iterator[Message]:
    changes = [case.change for case in result.cases if case.change is not None]
    slower, faster = (sum(sign * change > _NOTABLE_CHANGE for change in changes) for sign in (1, -1))
    if changes:
        yield Message(
            "Against the base: {slower:,} slower by over 1%, {faster:,} faster, {total:,} compared.",
            total=len(changes),
            slower=slower,
            faster=faster,
        )
    if new := [case.name for case in result.cases if case.is_new]:
        yield Message("New: {names}.", names=_first_few(new))
    if result.gone:
        yield Message("Gone: {names}.", names=_first_few(result.gone))
    if broken := [case.name for case in result.cases if case.base is BaseState.BROKEN]:
        yield Message("Broken on the base, so their change is not judged: {names}.", names=_first_few(broken))


def failures(result: SuiteResult, most: int | None = None) -> Section | None:
    """What failed and why. Cases that fail in the same way are told once, and `most` counts those ways."""
    alike: dict[tuple[object, ...], list[CaseResult]] = {}
    for case in result.cases:
        if case.problems:
            alike.setdefault((*case.problems, what_changed(case)), []).append(case)
    groups = [*alike.values()]
    rows = [row for group in groups[:most] for row in _rows_of_failure(group)]
    left_out = (_more_cases(sum(map(len, groups[most:]))),) if most and groups[most:] else ()
    columns = (CASE, RULE, Column(Message("why")))
    return Section("failures", Message("What failed"), columns, tuple(rows), left_out) if rows else None


def _rows_of_failure(group: Sequence[CaseResult]) -> Iterator[Row]:
    """The changed lines have a row of their own, as Markdown cuts a long cell short."""
    case, *others = group
    shown = _most_telling(case.problems)
    for problem in shown:
        yield case.name, problem.rule, _on_one_line(located(problem.location, _as_sentence(problem.message)))
    if hidden := len(case.problems) - len(shown):
        more = counted(
            "{count:,} more problem is in the site and the JSON.",
            "{count:,} more problems are in the site and the JSON.",
            hidden,
        )
        yield "", "", more
    if others:
        yield "", "", Message("The same in {names}.", names=_first_few([other.name for other in others]))
    if changed := what_changed(case):
        yield "", "", changed


def _most_telling(problems: Sequence[Problem]) -> list[Problem]:
    """The first of each rule, so that many races do not hide a wrong result."""
    first_of_rule: dict[str, Problem] = {}
    for problem in problems:
        first_of_rule.setdefault(problem.rule, problem)
    return [*first_of_rule.values()][:_MOST_PROBLEMS]


def what_changed(case: CaseResult) -> Message | None:
    """Where to look for the cause of a case's problems."""
    if case.changed_lines:
        return Message("Changed since the base: {lines}.", lines=_first_few(case.changed_lines))
    if case.base is BaseState.SAME:
        return Message("It is the same on the base.")
    return None


def _as_sentence(message: Message) -> Message:
    return message if message.rstrip().endswith((".", "?")) else Message("{clause}.", clause=message)


def _on_one_line(message: Message) -> Message:
    """In the current language."""
    return verbatim(" ".join(line.strip() for line in translated(message).splitlines()))


def cases(result: SuiteResult, most: int | None = None) -> Section:
    """With `most`, those that failed or changed most."""
    shown = result.cases
    if most and len(shown) > most:
        shown = sorted(shown, key=lambda case: (not case.problems, -abs(case.change or 0)))[:most]
    columns = [CASE, Column(Message("status"), wraps=False), TIME_US]
    columns += [figures(Message("base µs")), figures(Message("change"))] if result.base else []
    is_measured = any(case.measured_us for case in result.cases)
    columns += [figures(Message("model's error"))] if is_measured else []
    columns += [Column(Message("bound by")), figures(Message("× floor")), Column(Message("first advice"))]
    rows: list[Row] = []
    for case in shown:
        found = case.figures
        row: list[str | Cell] = [case.name, STATUS_CELLS[case.status], _time(case.duration_us)]
        row += [_time(case.base_duration_us), change_cell(case)] if result.base else []
        row += [signed(case.model_error)] if is_measured else []
        row += [
            (found and found.bound) or "",
            above_floor(case),
            found.advice.rule if found and found.advice else "",
        ]
        rows.append(tuple(row))
    left_out = [_more_cases(len(result.cases) - len(shown))] if len(shown) < len(result.cases) else []
    return Section("cases", Message("Cases"), tuple(columns), tuple(rows), (*left_out, *notes(result)))


def change_cell(case: CaseResult) -> Cell:
    if case.base is BaseState.BROKEN:
        return Cell(Message("base broken"))
    if case.base is BaseState.NEW:
        return Cell(Message("new"))
    if case.base is BaseState.SAME:
        return Cell(Message("same"))
    change = case.change or 0
    return Cell(
        signed(case.change), "" if abs(change) <= _NOTABLE_CHANGE else "bad" if change > 0 else "good"
    )


def above_floor(case: CaseResult) -> str:
    found = case.figures
    return f"{found.duration_us / found.floor_us:.2f}" if found and found.floor_us else ""


def signed(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:+z.1%}"


def notes(result: SuiteResult) -> Iterator[Message]:
    """What was not judged, and how far the model is from the chip."""
    verdicts = [(case.name, verdict) for case in result.cases for verdict in case.verdicts]
    skipped: dict[Skipped, list[str]] = {}
    for name, verdict in verdicts:
        if isinstance(verdict, Skipped) and not parse_rule(verdict.rule, comparing=True).kernel:
            skipped.setdefault(verdict, []).append(name)
    for skip, names in skipped.items():
        yield counted(
            "{rule} was not judged for {count:,} case: {reason}.",
            "{rule} was not judged for {count:,} cases: {reason}.",
            len(names),
            rule=skip.rule,
            reason=skip.reason,
        )
    if result.base and not any(parse_rule(verdict.rule, comparing=True).compares for _, verdict in verdicts):
        yield Message('No rule is about a change, so a slower case passes: add "regressions>0" to fail-if.')
    for case in [case for case in result.cases if case.base_fault][:_MOST_NAMED]:
        yield Message("On the base, {name}: {fault}", name=case.name, fault=case.base_fault)
    if errors := [abs(case.model_error) for case in result.cases if case.model_error is not None]:
        yield counted(
            "The model is off by {error} on the {count:,} measured case.",
            "The model is off by {error} at the median of the {count:,} measured cases.",
            len(errors),
            error=percent(median(errors)),
        )


def _time(time_us: float | None) -> str:
    return "" if time_us is None else microseconds(time_us)


def _more_cases(count: int) -> Message:
    return counted(
        "{count:,} more case is in the site and the JSON.",
        "{count:,} more cases are in the site and the JSON.",
        count,
    )


def _first_few(names: Sequence[str]) -> Message:
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return Message(
        "{names} and {more:,} more", names=listed(names[:_MOST_NAMED]), more=len(names) - _MOST_NAMED
    )
