"""The sections on a kernel's faults: hazards, and bank conflicts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.quantities import percent
from aicprof.profiler.base.messages import Message, counted, listed, sentences
from aicprof.profiler.model.hazard import Hazard
from aicprof.reports.sections.section import LINE, Cell, Column, Section, figures
from aicprof.reports.sections.source_lines import line_link

_FIRST_ERRORS = 3
_FEWEST_SHARING = 2  # other lines with one fix, which are then only counted
_FIX = Column(Message("fix"))


class Errors(NamedTuple):
    """What a report opens with, if the kernel has hazards that are errors."""

    title: Message
    first: Sequence[Hazard]


def errors(analysis: Analysis) -> Errors | None:
    if not (found := [hazard for hazard in analysis.profile.hazards or () if hazard.is_error]):
        return None
    first: list[Hazard] = []
    for hazard in found:
        if len(first) < _FIRST_ERRORS and not any(_is_alike(hazard, earlier) for earlier in first):
            first.append(hazard)
    title = counted(
        "{count:,} error: on a chip, this can give wrong results, or hang. Fix it before you tune.",
        "{count:,} errors: on a chip, this can give wrong results, or hang. Fix them before you tune.",
        len(found),
    )
    if len(found) > len(first):
        title = sentences(title, Message("The table of hazards has all of them."))
    return Errors(title, first)


def _is_alike(one: Hazard, other: Hazard) -> bool:
    return one.kind == other.kind and (one.location == other.location or one.message == other.message)


def faults(analysis: Analysis) -> list[Hazard]:
    """The hazards that can make a result wrong. One that is reached from several callers is listed once."""
    found: dict[tuple[str, ...], Hazard] = {}
    for hazard in analysis.profile.hazards or ():
        if hazard.is_error or hazard.is_warning:
            found.setdefault((hazard.kind, hazard.location, hazard.other_location, hazard.message), hazard)
    return list(found.values())


def warnings(analysis: Analysis) -> Iterator[Message]:
    """A line for each hazard that is a warning. Many with the same fix share one."""
    by_fix: dict[tuple[str, str], list[Hazard]] = {}
    for hazard in faults(analysis):
        if hazard.is_warning:
            by_fix.setdefault((hazard.kind, hazard.fix), []).append(hazard)
    for first, *others in by_fix.values():
        other_lines = {other.location for other in others} - {first.location}
        if len(other_lines) < _FEWEST_SHARING:
            yield from (hazard.text for hazard in (first, *others))
        else:
            more = Message("{count} more lines need the same fix.", count=len(other_lines))
            yield sentences(first.text, more)


def hazards(analysis: Analysis, most: int) -> Section | None:
    if not (found := faults(analysis)):
        return None
    rows = tuple(
        (
            Cell(hazard.kind, "bad" if hazard.is_error else ""),
            line_link(hazard.other_location),
            line_link(hazard.location),
            hazard.message,
            hazard.fix,
        )
        for hazard in found[:most]
    )
    columns = (
        Column(Message("hazard")),
        Column(Message("earlier line")),
        LINE,
        Column(Message("what happens")),
        _FIX,
    )
    notes = []
    if len(found) > most:
        notes.append(
            Message("The first {shown} of {total:,}; the JSON output has all.", shown=most, total=len(found))
        )
    return Section("hazards", Message("Hazards"), columns, rows, tuple(notes))


def bank_conflicts(analysis: Analysis, most: int) -> Section:
    conflicts = analysis.conflicts
    total_cycles = sum(conflict.cycles for conflict in conflicts)
    rows = tuple(
        (
            line_link(conflict.location),
            Message("{op}: {kind}", op=conflict.op, kind=conflict.kind),
            _operands(conflict),
            f"{conflict.cycles:,.0f} ({percent(conflict.cycles / total_cycles)})",
            conflict.fix.advice,
        )
        for conflict in conflicts[:most]
    )
    if len(conflicts) > most:
        note = Message(
            "The {shown} costliest of {total}; the JSON output has all.", shown=most, total=len(conflicts)
        )
    elif conflicts and all(kernel.triton for kernel in analysis.kernel_groups):
        note = Message("Cycles are summed over cores.")
    elif conflicts:
        note = Message(
            "Cycles are summed over cores. Apply one fix at a time: each moves the others' operands."
        )
    elif analysis.profile.program is not None:
        note = Message("No instruction has a bank conflict.")
    else:
        note = Message(
            "Conflicts by line and operand need the instructions: run the kernel with aicprof run."
        )
    columns = (
        LINE,
        Column(Message("conflict")),
        Column(Message("operands")),
        figures(Message("cycles lost")),
        _FIX,
    )
    return Section("bank-conflicts", Message("Bank conflicts"), columns, rows, (note,))


def _operands(conflict: Conflict) -> Message:
    return listed(
        Message("{operand} at {address:#x}", operand=operand, address=address)
        for operand, address in zip(conflict.operands, conflict.addresses, strict=True)
    )
