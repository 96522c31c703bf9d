"""The plan, as the first section of a report."""

from collections.abc import Iterator

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist.findings import AT_MOST
from aicprof.analyzers.plan import NO_RULE, PathPart, TuningPlan, Untaken
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules.rule import Status
from aicprof.profiler.base.messages import Message, in_context, sentences
from aicprof.reports.sections.section import LINE, RULE, Column, Row, Section, figures, microseconds
from aicprof.reports.sections.source_lines import short_link

_FEW_ROWS = 3  # of each kind, in a short report


def plan(analysis: Analysis, is_short: bool = False) -> Section | None:
    if (found := analysis.plan) is None:
        return None
    if not found.steps:
        return _without_steps(analysis, found, is_short)
    rows: tuple[Row, ...] = tuple(
        (str(number), step.rule, short_link(step.location), step.advice, microseconds(step.duration_us))
        for number, step in enumerate(found.steps, 1)
    )
    rows += tuple(
        ("", change.rule, short_link(change.location), _with_its_bound(change), "")
        for change in found.unsimulated
    )
    notes = [_outcome(analysis, found)]
    if not is_short:
        notes += _parts_left(analysis, found)
    columns = (
        figures(""),
        RULE,
        LINE,
        Column(in_context("to make in the source", "change")),
        figures(Message("µs after")),
    )
    return Section("plan", Message("Plan"), columns, rows, tuple(notes))


def _without_steps(analysis: Analysis, found: TuningPlan, is_short: bool) -> Section:
    """What holds the time, and what was tried against it."""
    most = _FEW_ROWS if is_short else None
    rows: list[Row] = []
    for part in found.left[:most]:
        text = Message(
            "{share} of the critical path is {what}. {why}",
            what=part.what,
            share=percent(part.time_us / found.duration_us),
            why=part.why,
        )
        rows.append(("", short_link(part.location), text))
    for change in found.tried[:most]:
        rows.append(
            (change.rule, short_link(change.location), Message("Tried. {advice}", advice=change.advice))
        )
    for change in found.unsimulated[:most]:
        rows.append((change.rule, short_link(change.location), _with_its_bound(change)))
    columns = RULE, LINE, Column(Message("what holds the time, and what was tried"))
    return Section("plan", Message("Plan"), columns, tuple(rows), (_outcome(analysis, found),))


def _with_its_bound(change: Untaken) -> Message:
    return Message(
        "Not simulated, and may gain up to {time}: {advice}",
        time=duration(change.gain_us or 0),
        advice=change.advice,
    )


def _outcome(analysis: Analysis, found: TuningPlan) -> Message:
    """Where the plan leads, or why it has no steps."""
    if len(analysis.profile.launches) > 1:
        floor = Message("The floor of the launches is {time}.", time=duration(found.floor_us))
    else:
        floor = Message("The floor is {time}.", time=duration(found.floor_us))
    if found.steps:
        return sentences(_gain(analysis, found), floor, found.bound_afterwards)
    if any(finding.is_open and finding.gain_basis == AT_MOST for finding in analysis.findings):
        unsimulated = Message(
            "No simulated change is worth making. The checklist has some that cannot be simulated."
        )
        return sentences(unsimulated, floor)
    at_limit = [
        finding.advice
        for finding in analysis.findings
        if finding.rule == "bound" and finding.status is Status.PASS
    ]
    return sentences(Message("No rule found a change in speed that is worth making."), floor, *at_limit)


def _gain(analysis: Analysis, found: TuningPlan) -> Message:
    first_step = found.steps[0]
    before_us = first_step.duration_us + first_step.gain_us
    after, gain = duration(found.duration_us), percent(1 - found.duration_us / before_us)
    if analysis.profile.source.has_older_times:
        return Message(
            "With today's timing model, the plan leads from {before} to {after}, which is {gain} less.",
            before=duration(before_us),
            after=after,
            gain=gain,
        )
    return Message("In simulation, the plan leads to {after}, which is {gain} less.", after=after, gain=gain)


def _parts_left(analysis: Analysis, found: TuningPlan) -> Iterator[Message]:
    """The large parts of the critical path after the plan, then those before it that no rule explains."""
    for part in found.left:
        yield Message("Left: {part}. {why}", part=_described(part, found.duration_us), why=part.why)
    already_told = {(part.location, part.what) for part in found.left}
    for part in found.unexplained:
        if (part.location, part.what) not in already_told:
            yield Message("Now: {part}. {why}", part=_described(part, analysis.duration_us or 0), why=NO_RULE)


def _described(part: PathPart, whole_us: float) -> Message:
    share = percent(part.time_us / whole_us)
    if part.location:
        return Message(
            "{what} at {location}, {share} of the critical path",
            what=part.what,
            location=part.location,
            share=share,
        )
    return Message("{what}, {share} of the critical path", what=part.what, share=share)
