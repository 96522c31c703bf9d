"""A loop of short Vector calls on rows that are evenly spaced, as one call of each with repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.edits.change import Change, distinct_lines
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import Editor, Places, Replacement
from aicprof.profiler.model.hardware import BLOCK_BYTES, MAX_REPEATS, REPEAT_BYTES, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import VARIES, Form, Operand

_FEW_PASSES = 4
_SHORT_REPEATS = 8
_LONGEST_BODY = 64  # instructions
_NO_REPEATS = ("DataCopy", "Transpose", "TransDataTo5HD", "ReduceSum", "MrgSort", "GatherMask", "Gather")


class ShortLoop(NamedTuple):
    """In each block of `group`, the instructions `start` to `stop` become `joined`."""

    group: list[EditedBlock]
    start: int
    stop: int
    passes: int
    joined: tuple[Form, ...]

    @property
    def calls(self) -> list[Form]:
        """`joined` without its barriers."""
        return [form for form in self.joined if form.kind is Kind.VECTOR]

    @property
    def location(self) -> Location:
        return self.calls[0].location

    @property
    def is_dense(self) -> bool:
        """Whether the rows follow each other with no gap, so that one count covers them."""
        return all(
            form.repeats == ceil_div(form.elements, form.lanes) and all(map(_is_contiguous, form.operands))
            for form in self.calls
        )


def _is_contiguous(operand: Operand) -> bool:
    starts, _ = operand.ranges()
    return bool(operand.stride) and len(starts) == 1


@dataclass(frozen=True)
class JoinShortLoops(Change):
    """Replaces the short loops whose first call is at one of these `locations`."""

    locations: tuple[Location, ...]

    def apply(self, editor: Editor) -> Change:
        dropped, replaced = [], []
        for loop in short_loops(editor):
            if loop.location in self.locations:
                joined, rows = np.array([*map(editor.form_id, loop.joined)]), np.arange(loop.start, loop.stop)
                replaced.append(Replacement(loop.group, rows[: len(joined)], joined))
                dropped.append(Places(loop.group, rows[len(joined) :]))
        editor.change_places(dropped, replaced)
        return self

    @property
    def words(self) -> Message:
        return Message(
            "At {locations}, make each call of the loop once, with repeats.", locations=listed(self.locations)
        )

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(self.locations)


class _Period(NamedTuple):
    """A body of `length` instructions that runs `passes` times from `start`."""

    start: int
    length: int
    passes: int

    @property
    def stop(self) -> int:
        return self.start + self.length * self.passes


class _Access(NamedTuple):
    """What an operand touches in the first pass, and how far that moves in each pass."""

    start: int
    span: int
    step: int
    writes: bool


def short_loops(editor: Editor) -> list[ShortLoop]:
    forms, sites = editor.forms, dict[object, int]()
    site_of = [sites.setdefault((form.location, form.callers, form.op), len(sites)) for form in forms]
    can_join = editor.where(_can_join)

    @cache
    def loops_in(stretch: tuple[int, ...]) -> list[tuple[_Period, tuple[Form, ...]]]:
        found = []
        for period in _periods([site_of[index] for index in stretch]):
            columns = [
                [forms[index] for index in stretch[first : period.stop : period.length]]
                for first in range(period.start, period.start + period.length)
            ]
            if joined := _joined(editor, columns):
                found.append((period, joined))
        return found

    loops = []
    for group in editor.alike():
        order = group[0].form
        starts, stops = np.flatnonzero(np.diff(can_join[order], prepend=False, append=False)).reshape(-1, 2).T
        is_long = stops - starts >= _FEW_PASSES
        for start, stop in zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True):
            for period, joined in loops_in(tuple(order[start:stop].tolist())):
                loops.append(
                    ShortLoop(group, start + period.start, start + period.stop, period.passes, joined)
                )
    return loops


def _can_join(form: Form) -> bool:
    """Whether it is a short Vector call, or a barrier on that pipe, that the user wrote."""
    if form.parent or form.pipe is not Pipe.V:
        return False
    return form.kind is Kind.PIPE_BARRIER or (form.kind is Kind.VECTOR and form.repeats <= _SHORT_REPEATS)


def _periods(sites: list[int]) -> Iterator[_Period]:
    """The loops in a sequence of call sites."""
    start = 0
    while start < len(sites):
        period = _period_from(sites, start)
        if period.passes >= _FEW_PASSES:
            yield period
            start = period.stop
        else:
            start += 1


def _period_from(sites: list[int], start: int) -> _Period:
    """The body reaches to the next run of the same site."""
    ahead = sites[start + 1 : start + 1 + _LONGEST_BODY]
    if sites[start] not in ahead:
        return _Period(start, length=1, passes=1)
    length, passes = ahead.index(sites[start]) + 1, 1
    body = sites[start : start + length]
    while sites[start + passes * length : start + (passes + 1) * length] == body:
        passes += 1
    return _Period(start, length, passes)


def _joined(editor: Editor, columns: Sequence[Sequence[Form]]) -> tuple[Form, ...]:
    """The instructions that do all passes at once, or none if the passes cannot be joined.

    Each column is one call of the body, in every pass.
    """
    passes = len(columns[0])
    joined: list[Form] = []
    accesses: list[_Access] = []
    for column in columns:
        first = column[0]
        if first.kind is Kind.PIPE_BARRIER:
            joined.append(first)
            continue
        if (steps := _even_steps(editor, column)) is None:
            return ()
        moves = [
            _Access(editor.address(operand), operand.span, step, operand.writes)
            for operand, step in zip(first.operands, steps, strict=True)
        ]
        accesses += moves
        if all(move.span == move.step for move in moves) and "Reduce" not in first.op:
            joined.append(_as_one_count(first, passes))
        else:
            joined += [_across_rows(first, part, steps, passes) for part in range(first.repeats)]
    is_shorter = 2 * len(joined) <= passes * len(columns)
    return tuple(joined) if accesses and is_shorter and _are_independent(accesses, passes) else ()


def _even_steps(editor: Editor, column: Sequence[Form]) -> list[int] | None:
    """How far each operand moves from pass to pass. None if repeats cannot make these calls."""
    first = column[0]
    are_alike = len({(form.elements, form.scalar) for form in column}) == 1
    if first.op in _NO_REPEATS or not are_alike or first.scalar == VARIES:
        return None
    addresses = np.array([[*map(editor.address, form.operands)] for form in column])
    steps = addresses[1] - addresses[0]
    is_even = (np.diff(addresses, axis=0) == steps).all() and steps.min() >= 0 and steps[0] > 0
    return [*steps.tolist()] if is_even and steps.max() <= MAX_REPEATS * BLOCK_BYTES else None


def _across_rows(form: Form, part: int, steps: list[int], passes: int) -> Form:
    """A call that does one repeat of `form`, which is 256 B, for every row."""
    operands = []
    for operand, step in zip(form.operands, steps, strict=True):
        skipped_bytes = part * operand.stride
        row_bytes = min(operand.span - skipped_bytes, operand.stride or operand.span)
        span = (passes - 1) * step + row_bytes
        operands.append(
            replace(operand, offset=operand.offset + skipped_bytes, repeats=passes, stride=step, span=span)
        )
    row_elements = min(form.lanes, form.elements - part * form.lanes)
    return replace(form, operands=tuple(operands), repeats=passes, elements=row_elements * passes)


def _as_one_count(form: Form, passes: int) -> Form:
    """A call by count on all rows, which follow each other."""
    repeats = ceil_div(form.elements * passes, form.lanes)
    operands = []
    for operand in form.operands:
        stride = operand.span * form.lanes // form.elements
        size_bytes = min(stride, BLOCK_BYTES)
        starts = tuple(range(0, min(stride, REPEAT_BYTES), size_bytes))
        span = operand.span * passes
        operands.append(
            replace(operand, span=span, size_bytes=size_bytes, repeats=repeats, stride=stride, starts=starts)
        )
    return replace(form, operands=tuple(operands), repeats=repeats, elements=form.elements * passes)


def _are_independent(accesses: list[_Access], passes: int) -> bool:
    """Whether no pass touches what another pass writes."""
    pass_numbers = np.arange(passes)
    starts = np.array([access.start + access.step * pass_numbers for access in accesses])
    ends = starts + np.array([[access.span] for access in accesses])
    for write in (access for access in accesses if access.writes):
        # For each access in each pass: the first and the last pass in which this write meets it.
        first = np.maximum((starts - write.start - write.span) // write.step + 1, 0)
        last = np.minimum((ends - 1 - write.start) // write.step, passes - 1)
        meets_only_its_own = (first == last) & (first == pass_numbers)
        if ((first <= last) & ~meets_only_its_own).any():
            return False
    return True
