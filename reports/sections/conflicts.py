"""Each bank conflict with the arrays that cause it, and a picture of the blocks that meet."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.banks.kinds import READ_WRITE
from aicprof.analyzers.banks.use import costliest_case
from aicprof.analyzers.quantities import size
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.timing.banks import BlockPlace, Placed
from aicprof.reports.sections.section import Cell, Column, Row, Section
from aicprof.reports.sections.source_lines import source_line

# The ways in which a line gives a buffer its name. The first that occurs in the line counts.
_DECLARATIONS = (
    re.compile(r"\bInitBuffer\s*\(\s*(?:this->)?([^,()]+?)\s*,"),
    re.compile(r"\bLocalTensor<[^<>]+>\s+(\w+)\s*[({=]"),
    re.compile(r"^(?:(?:const|auto)\s+)*([\w.]+)\s*=(?!=)"),
)


class Array(NamedTuple):
    """`location` is the line that declares it."""

    text: Message
    location: Location


class ConflictView(NamedTuple):
    conflict: Conflict
    arrays: list[Array]
    picture: Section


def views(analysis: Analysis, most: int, location: Location | None = None) -> Iterator[ConflictView]:
    """The costliest conflicts. Those on the line `location` come first."""
    found = [
        (conflict, kernel.bank_fixes)
        for kernel in analysis.kernel_groups
        if kernel.bank_fixes
        for conflict in kernel.conflicts
    ]
    found.sort(key=lambda pair: (pair[0].location != location, -pair[0].cycles))
    for conflict, search in found[:most]:
        operands, blocks = costliest_case(search, conflict)
        arrays = dict.fromkeys(_array(analysis, placed) for placed in operands)
        yield ConflictView(conflict, [*arrays], _picture(conflict, blocks, range(search.chip.banks.groups)))


def _array(analysis: Analysis, placed: Placed) -> Array:
    assert analysis.profile.program is not None
    buffers = analysis.profile.program.buffers
    buffer = buffers[placed.operand.buffer]
    text = Message(
        "{operand} is at {address:#x} in {array}, of {size}.",
        operand=placed.operand.name,
        address=placed.address,
        array=_name(buffer, source_line(analysis, buffer.location), buffers),
        size=size(buffer.size_bytes),
    )
    return Array(text, buffer.location)


def _name(buffer: Buffer, code: str, buffers: Sequence[Buffer]) -> Message:
    """The variable that its line of `code` declares. Where that is in doubt, it goes by its position."""
    names = next(filter(None, (pattern.findall(code) for pattern in _DECLARATIONS)), [])
    declared_there = {other.address for other in buffers if other.location == buffer.location}
    if len(names) == 1 and len(declared_there) == 1:
        return Message("the {position} buffer “{name}”", position=buffer.name, name=names[0])
    return Message("the {position} buffer at {address:#x}", position=buffer.name, address=buffer.address)


def _picture(conflict: Conflict, blocks: Sequence[BlockPlace], groups: range) -> Section:
    by_row: dict[tuple[str, int, int], list[BlockPlace]] = {}
    for place in blocks:
        by_row.setdefault((place.operand, place.repeat, place.bank), []).append(place)
    rows: tuple[Row, ...] = tuple(
        (operand, str(repeat), str(bank), *(_blocks_in_group(places, group) for group in groups))
        for (operand, repeat, bank), places in by_row.items()
    )
    headers = Message("operand"), Message("repeat"), Message("bank"), *map(str, groups)
    layout = Message(
        "Each column is a bank group, and its numbers are the blocks of one repeat that lie there."
    )
    if conflict.kind == READ_WRITE:
        marks = Message("The marked ones are read from a bank while the repeat before writes to it.")
    else:
        marks = Message("The marked ones share a group, which serves one of them in each cycle.")
    title = Message(
        "{op} at {location}: {kind}, {cycles:,.0f} cycles lost",
        op=conflict.op,
        location=conflict.location,
        kind=conflict.kind,
        cycles=conflict.cycles,
    )
    return Section("", title, tuple(map(Column, headers)), rows, (layout, marks))


def _blocks_in_group(places: Sequence[BlockPlace], group: int) -> Cell:
    in_group = [place for place in places if place.group == group]
    numbers = " ".join(str(place.block) for place in in_group)
    return Cell(numbers, "bad" if any(place.clashes for place in in_group) else "")
