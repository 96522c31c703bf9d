"""Lists what the steps of a block touch in local memory, and those of a launch in global memory.

Accesses to the same bytes are to one *region*, which is a shape at an address.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from aicprof.profiler.hazards.cross_order import CrossOrder
from aicprof.profiler.hazards.sharing import Accesses, Pairs, Use, cells, is_sure, pairs, require_few
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.hardware import COPY_PIPES, Memory
from aicprof.profiler.model.program import Form, Launch, Operand, Program
from aicprof.profiler.model.table import Bools, Ints, Table, matches, spread

_SPACE_BITS = 42  # each memory, and each global allocation, gets addresses of its own
_STEP_BITS = 32  # for one number that holds both a block's place and a step
_SPACE_OF = {memory: index << _SPACE_BITS for index, memory in enumerate(Memory)}


class Sharing(NamedTuple):
    """Some accesses, and the pairs of them that need an order. Those come in batches, and only once."""

    accesses: Accesses
    batches: Iterable[Pairs]


_NOTHING = Sharing(Accesses(), ())


class _Shapes:
    """Numbers the patterns of bytes that operands touch, wherever those start."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._ranges: list[tuple[Ints, Ints]] = []

    def number_of(self, operand: Operand) -> int:
        key = (
            operand.span,
            operand.size_bytes,
            operand.repeats,
            operand.stride,
            operand.starts,
            operand.pieces,
        )
        if key not in self._numbers:
            self._numbers[key] = len(self._ranges)
            self._ranges.append(operand.ranges())
        return self._numbers[key]

    def outline(self, shape: int) -> tuple[int, int]:
        """From where to where a shape reaches."""
        starts, ends = self._ranges[shape]
        return int(starts.min(initial=0)), int(ends.max(initial=0))

    def ranges(self, shape: Ints, address: Ints) -> tuple[Ints, Ints, Ints]:
        """The contiguous ranges of these regions: the region that each belongs to, its start and its end."""
        starts, ends = zip(*self._ranges, strict=True)
        counts = np.array([*map(len, starts)])
        require_few(counts[shape].sum())
        region, piece = spread((np.cumsum(counts) - counts)[shape], counts[shape])
        base = address[region]
        return region, base + np.concatenate(starts)[piece], base + np.concatenate(ends)[piece]


class _LocalOperand(NamedTuple):
    form: int
    buffer: int
    use: Use
    sure: bool
    shape: int
    address: int


class AccessLister:
    """Lists the accesses of a program. What follows from a form alone is worked out once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes = _Shapes()
        self._local_operands = functools.cache(self._local_operands_of)

    def local_sharing(self, steps: Steps) -> Sharing:
        """The accesses of one block to its local memories."""
        is_used = np.bincount(steps.folded.values)[: len(self._program.forms)]  # inserted steps touch nothing
        operands = [
            operand for form in np.flatnonzero(is_used).tolist() for operand in self._local_operands(form)
        ]
        if not operands:
            return _NOTHING
        regions: dict[tuple[int, int], int] = {}
        region_of = np.array(
            [regions.setdefault((used.shape, used.address), len(regions)) for used in operands]
        )
        form_of, buffer_of, use_of, sure_of, _, _ = np.array(operands, np.int64).T
        step, row = matches(form_of, steps.action)
        accesses = Accesses(
            block=0,
            step=step,
            pipe=steps.pipe[step],
            form=form_of[row],
            buffer=buffer_of[row],
            use=use_of[row],
            sure=sure_of[row],
        )
        region, cell = cells(*self._shapes.ranges(*np.array([*regions]).T))
        return Sharing(accesses, pairs(accesses, region_of[row], region, cell, read_at_end=False))

    def _local_operands_of(self, index: int) -> list[_LocalOperand]:
        """What a form reads, and then what it writes."""
        program, form = self._program, self._program.forms[index]
        found = []
        for use in (Use.READ, Use.WRITE):
            for operand in form.operands:
                memory = program.buffers[operand.buffer].memory
                if memory is not Memory.GM and (operand.reads if use is Use.READ else operand.writes):
                    shape, address = (
                        self._shapes.number_of(operand),
                        _SPACE_OF[memory] + program.address(operand),
                    )
                    found.append(
                        _LocalOperand(index, operand.buffer, use, is_sure(form, operand), shape, address)
                    )
        return found

    def global_sharing(self, launch: Launch, steps: Sequence[Steps], cross: CrossOrder) -> Sharing:
        """The accesses of all blocks to the global buffers that the launch writes, where they may meet.

        Bytes that another core polls are flags, and are left out. The host may read all others at the end.
        """
        program = self._program
        operands = _GlobalOperands.in_written_buffers(program, launch, self._shapes)
        if not len(operands):
            return _NOTHING
        place, instruction, row, address = _near_others(program, launch, operands)
        if not len(place):
            return _NOTHING

        step, pipe, epoch = (np.empty_like(place) for _ in range(3))
        edges = place.searchsorted(np.arange(len(steps) + 1)).tolist()
        for own_place in np.flatnonzero(np.diff(edges)).tolist():
            own, own_steps = slice(edges[own_place], edges[own_place + 1]), steps[own_place]
            step[own] = own_steps.instruction.searchsorted(instruction[own], "right") - 1
            pipe[own], epoch[own] = own_steps.pipe[step[own]], cross.epochs(own_place, step[own])
        number = np.array([block.start for block in launch.blocks])[place] + instruction
        possible_order = np.lexsort((operands.use[row], (place << _STEP_BITS) + step, cross.progress[epoch]))
        accesses = Accesses(
            block=place,
            step=step,
            pipe=pipe,
            form=operands.form[row],
            buffer=operands.buffer[row],
            use=operands.use[row],
            sure=operands.sure[row],
            repeats=np.isin(number, program.rewrites.instruction if program.rewrites else ()),
            epoch=epoch,
        ).take(possible_order)

        region_of, region, cell = self._shared_cells(operands, row[possible_order], address[possible_order])
        if cross.polled:
            polled = [(writer << _STEP_BITS) + write for writer, write in cross.polled]
            flags = region_of[np.isin((accesses.block << _STEP_BITS) + accesses.step, polled)]
            kept = ~np.isin(cell, cell[np.isin(region, flags)])
            region, cell = region[kept], cell[kept]
        return Sharing(accesses, pairs(accesses, region_of, region, cell, read_at_end=True))

    def _shared_cells(self, operands: "_GlobalOperands", row: Ints, address: Ints) -> tuple[Ints, Ints, Ints]:
        """The region of each access, and the pairs of a region and a cell that another access touches too."""
        _, kind_of_operand = np.unique((operands.buffer << _STEP_BITS) + operands.shape, return_inverse=True)
        keys = address * len(operands) + kind_of_operand[row]
        _, example, region_of, uses = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        row = row[example]
        region, start, end = self._shapes.ranges(operands.shape[row], address[example])
        start, end = (operands.in_space(row[region], edge) for edge in (start, end))
        is_shared = (uses > 1)[region] | _meet_others(start, end)
        return region_of, *cells(region[is_shared], start[is_shared], end[is_shared])


class _GlobalOperands(Table):
    """A row for each operand, in the order of the forms. From its offset, it reaches `low` to `high`."""

    form: Ints
    buffer: Ints
    buffer_bytes: Ints
    use: Ints
    sure: Ints
    offset: Ints
    shape: Ints
    low: Ints
    high: Ints

    @classmethod
    def in_written_buffers(cls, program: Program, launch: Launch, shapes: _Shapes) -> Self:
        codes = {block.code for block in launch.blocks}
        forms = sorted({form for code in codes for form in program.codes[code].addressed.tolist()})
        used = [
            (index, operand) for index in forms for operand in program.global_operands(program.forms[index])
        ]
        written = {operand.buffer for _, operand in used if operand.writes}

        def row(index: int, operand: Operand) -> tuple[int, ...]:
            form, shape = program.forms[index], shapes.number_of(operand)
            buffer = operand.buffer, program.buffers[operand.buffer].size_bytes
            use = _use(form, operand), is_sure(form, operand)
            return index, *buffer, *use, operand.offset, shape, *shapes.outline(shape)

        return cls.of_rows(row(index, operand) for index, operand in used if operand.buffer in written)

    def in_space(self, row: Ints, address: Ints) -> Ints:
        """Addresses within the buffers of these operands, as addresses that no two buffers share."""
        spaced: Ints = (self.buffer << _SPACE_BITS)[row] + address.clip(0, self.buffer_bytes[row])
        return spaced


def _near_others(
    program: Program, launch: Launch, operands: _GlobalOperands
) -> tuple[Ints, Ints, Ints, Ints]:
    """The accesses whose outlines meet another's. In most kernels there are none.

    Returns the place of each one's block, in rising order, its instruction, its operand and its address.
    """
    codes = {block.code for block in launch.blocks}
    of_code = {code: matches(operands.form, program.codes[code].address_forms) for code in codes}
    addresses, starts, ends = [], [], []
    for block in launch.blocks:
        access, row = of_code[block.code]
        addresses.append(program.addresses_of(block)[access] + operands.offset[row])
        starts.append(operands.in_space(row, addresses[-1] + operands.low[row]))
        ends.append(operands.in_space(row, addresses[-1] + operands.high[row]))
    is_near = _meet_others(np.concatenate(starts), np.concatenate(ends))
    if not is_near.any():
        none = np.zeros(0, np.int64)
        return none, none, none, none
    place = np.repeat(np.arange(len(addresses)), [*map(len, addresses)])
    instructions = [program.code_of(block).address_rows[of_code[block.code][0]] for block in launch.blocks]
    rows = [of_code[block.code][1] for block in launch.blocks]
    instruction, row, address = (
        np.concatenate(column)[is_near] for column in (instructions, rows, addresses)
    )
    return place[is_near], instruction, row, address


def _meet_others(start: Ints, end: Ints) -> Bools:
    """Which of these ranges overlap another."""
    # With starts and ends sorted apart, bytes are covered twice from a start up to the end before it.
    twice_from, twice_to = np.sort(start)[1:], np.sort(end)[:-1]
    is_stretch = twice_from < twice_to
    if not is_stretch.any():
        return np.zeros(len(start), bool)
    next_stretch = twice_to[is_stretch].searchsorted(start, "right")
    meets: Bools = np.append(twice_from[is_stretch], end.max())[next_stretch] < end
    return meets


def _use(form: Form, operand: Operand) -> Use:
    if operand.reads and operand.writes and form.pipe in COPY_PIPES:
        return Use.ATOMIC
    return Use.WRITE if operand.writes else Use.READ
