"""Finds data in local memory that is lost because some write ran past the end of its buffer.

The chip checks no bounds there, so such a write lands on whatever follows. That does harm only if two sets
of data want the same bytes at once: those of the buffer that lies there, and those that *spilled* from
another. So each byte has a *holder*, which is the last of them to be written. It is an error when a call
reads its own data back from a byte that another holds by then.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards.sharing import is_sure
from aicprof.profiler.hazards.wording import described
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import Folded
from aicprof.profiler.model.program import Form, Operand, Program
from aicprof.profiler.model.table import Bools, Ints, spread

_AT_HOME = -1  # the holder of bytes that were written within their own buffer, or within an alias of it


class _Touch(NamedTuple):
    """The bytes of an operand that some write spills on, as indices among all of those, for one holder."""

    form: int
    operand: Operand
    holder: int
    places: Ints


class _Loss(NamedTuple):
    """Both are indices of touches."""

    write: int
    read: int


def overruns(program: Program, kernel: str, forms: Folded, blocks: int) -> Iterator[Hazard]:
    """The hazards of `blocks` blocks that each run these forms."""
    used = np.flatnonzero(np.bincount(forms.values)).tolist()
    if not any(_spills(program, operand) for index in used for operand in program.forms[index].operands):
        return
    by_memory = defaultdict[Memory, list[tuple[int, Operand]]](list)
    for index in used:
        form = program.forms[index]
        for operand in sorted(form.operands, key=lambda operand: not operand.reads):  # a call reads first
            if is_sure(form, operand):
                by_memory[program.buffers[operand.buffer].memory].append((index, operand))
    by_memory.pop(Memory.GM, None)
    for operands in by_memory.values():
        if any(_spills(program, operand) for _, operand in operands):
            touches = _touches(program, operands)
            for loss, count in _losses(program, touches, forms).items():
                yield _hazard(program, kernel, touches[loss.write], touches[loss.read], count * blocks)


def _spills(program: Program, operand: Operand) -> bool:
    return operand.writes and operand.offset + operand.span > program.buffers[operand.buffer].size_bytes


def _slot_range(program: Program, operand: Operand) -> range:
    start = program.address(operand) - operand.offset
    return range(start, start + program.buffers[operand.buffer].size_bytes)


def _addresses(program: Program, operand: Operand) -> Ints:
    starts, ends = operand.ranges()
    _, addresses = spread(program.address(operand) + starts, ends - starts)
    return addresses


def _touches(program: Program, operands: list[tuple[int, Operand]]) -> list[_Touch]:
    """That of an `AllocTensor` has all the bytes in which its slot may have left data."""
    spilled = []
    for _, operand in operands:
        if _spills(program, operand):
            addresses = _addresses(program, operand)
            spilled.append(addresses[addresses >= _slot_range(program, operand).stop])
    contested = np.unique(np.concatenate(spilled))
    holders: dict[Hashable, int] = {}
    touches = []
    for index, operand in operands:
        slot, start = _slot_range(program, operand), program.address(operand)
        if program.forms[index].kind is Kind.ALLOC_TENSOR:
            is_touched = contested >= slot.start
        elif (
            (operand.reads or operand.writes)
            and start <= contested[-1]
            and start + operand.span > contested[0]
        ):
            is_touched = np.isin(contested, _addresses(program, operand))
        else:
            continue
        is_home = contested < slot.stop
        own = holders.setdefault((operand.buffer, operand.slot), len(holders))
        for holder, is_its in ((_AT_HOME, is_home), (own, ~is_home)):
            if len(places := np.flatnonzero(is_touched & is_its)):
                touches.append(_Touch(index, operand, holder, places))
    return touches


def _losses(program: Program, touches: list[_Touch], forms: Folded) -> Counter[_Loss]:
    """Goes through the instructions in program order. The check for races finds any other order."""
    size = 1 + max(int(touch.places[-1]) for touch in touches)
    of_form = defaultdict[int, list[int]](list)
    for number, touch in enumerate(touches):
        of_form[touch.form].append(number)
    holder_of_touch = np.array([touch.holder for touch in touches])
    last_write = np.zeros(size, np.int64)
    has_data = defaultdict[int, Bools](lambda: np.zeros(size, bool))
    losses = Counter[_Loss]()
    for form, times in _two_trips(forms, list(of_form)):
        for number in of_form[form]:
            _, operand, holder, places = touches[number]
            if program.forms[form].kind is Kind.ALLOC_TENSOR:  # what the slot held is no longer wanted
                has_data[holder][places] = False
            if operand.reads:
                writes = last_write[places[has_data[holder][places]]]
                for write in np.unique(writes[holder_of_touch[writes] != holder]).tolist():
                    losses[_Loss(write, number)] += times
            if operand.writes:
                has_data[holder][places], last_write[places] = True, number
    return losses


def _two_trips(forms: Folded, wanted: list[int], times: int = 1) -> Iterator[tuple[int, int]]:
    """The wanted forms in order, with two trips of each loop, and how many instructions each stands for.

    Each trip leaves the same holders behind, so every later trip is like the second.
    """
    if not forms.loops:
        yield from ((form, times) for form in forms.values[np.isin(forms.values, wanted)].tolist())
        return
    for part in forms.parts():
        yield from _two_trips(part.body, wanted, times)
        if part.trips > 1:
            yield from _two_trips(part.body, wanted, times * (part.trips - 1))


def _hazard(program: Program, kernel: str, write: _Touch, read: _Touch, count: int) -> Hazard:
    writer, reader = program.forms[write.form], program.forms[read.form]
    written, wanted = (program.buffers[touch.operand.buffer] for touch in (write, read))
    if write.holder == _AT_HOME:
        short = wanted
        message = Message(
            "{writer} overwrites data that ran past the end of {buffer}. {reader} at {location} then reads "
            "those bytes.",
            writer=writer.call,
            buffer=described(wanted),
            reader=reader.call,
            location=_line(reader, read),
        )
    else:
        short = written
        message = Message(
            "{writer} writes past the end of {buffer}, over data of {victim}. {reader} at {location} then "
            "reads those bytes.",
            writer=writer.call,
            buffer=described(written),
            victim=described(wanted),
            reader=reader.call,
            location=_line(reader, read),
        )
    advice = Message(
        "Enlarge the buffer from {location}, which has {size_bytes} B, or shorten the count or the strides.",
        location=short.location,
        size_bytes=short.size_bytes,
    )
    return Hazard(
        "overrun",
        kernel,
        _line(writer, write),
        message,
        advice,
        count,
        other_location=_line(reader, read),
        callers=writer.callers,
        other_callers=reader.callers,
    )


def _line(form: Form, touch: _Touch) -> Location:
    """A run of scalar accesses may have a line for each operand."""
    return touch.operand.location or form.location
