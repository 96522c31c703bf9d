"""Lists what the blocks of a launch touch in global memory.

Most accesses meet no other, which their outlines show at the cost of a sort. Only the rest are cut into
cells, and of those each distinct region only once.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from aicprof.profiler.hazards.cross_order import CrossOrder
from aicprof.profiler.hazards.shapes import SPACE_BITS, Shapes
from aicprof.profiler.hazards.sharing import NOTHING_SHARED, Accesses, Sharing, Use, cells, is_sure, pairs
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Form, Launch, Operand, Program
from aicprof.profiler.model.table import Bools, Ints, Table, matches

_LOW_BITS = 32  # for one number that holds two, such as a block's place and a step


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
    def in_written_buffers(cls, program: Program, launch: Launch, shapes: Shapes) -> Self:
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
        spaced: Ints = (self.buffer << SPACE_BITS)[row] + address.clip(0, self.buffer_bytes[row])
        return spaced


class _Near(Table):
    """Accesses, block after block. `operand` is a row of the operands, and `address` is in its buffer."""

    place: Ints
    instruction: Ints
    operand: Ints
    address: Ints


def global_sharing(program: Program, launch: Launch, steps: Sequence[Steps], cross: CrossOrder) -> Sharing:
    """The accesses of all blocks to the global buffers that the launch writes, where they may meet.

    Bytes that another core polls are flags, and are left out. The host may read all others at the end.
    """
    shapes = Shapes()
    operands = _GlobalOperands.in_written_buffers(program, launch, shapes)
    if not len(operands) or not len(near := _near_others(program, launch, operands)):
        return NOTHING_SHARED
    accesses = _accesses(program, launch, steps, cross, operands, near)
    place_and_step = (accesses.block << _LOW_BITS) + accesses.step
    possible_order = np.lexsort((accesses.use, place_and_step, cross.progress[accesses.epoch]))
    region_of, region, cell = _shared_cells(shapes, operands, near)
    if cross.polled:
        polled = [(writer << _LOW_BITS) + write for writer, write in cross.polled]
        flags = region_of[np.isin(place_and_step, polled)]
        kept = ~np.isin(cell, cell[np.isin(region, flags)])
        region, cell = region[kept], cell[kept]
    accesses = accesses.take(possible_order)
    return Sharing(accesses, pairs(accesses, region_of[possible_order], region, cell, read_at_end=True))


def _near_others(program: Program, launch: Launch, operands: _GlobalOperands) -> _Near:
    """The accesses whose outlines meet another's. In most kernels there are none."""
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
        return _Near()
    instructions = [program.code_of(block).address_rows[of_code[block.code][0]] for block in launch.blocks]
    return _Near(
        place=np.repeat(np.arange(len(addresses)), [*map(len, addresses)]),
        instruction=np.concatenate(instructions),
        operand=np.concatenate([of_code[block.code][1] for block in launch.blocks]),
        address=np.concatenate(addresses),
    ).take(is_near)


def _accesses(
    program: Program,
    launch: Launch,
    steps: Sequence[Steps],
    cross: CrossOrder,
    operands: _GlobalOperands,
    near: _Near,
) -> Accesses:
    step, pipe, epoch = (np.empty_like(near.place) for _ in range(3))
    edges = near.place.searchsorted(np.arange(len(steps) + 1))
    for place in np.flatnonzero(np.diff(edges)).tolist():
        own = slice(edges[place], edges[place + 1])
        step[own] = steps[place].instruction.searchsorted(near.instruction[own], "right") - 1
        pipe[own], epoch[own] = steps[place].pipe[step[own]], cross.epochs(place, step[own])
    number = np.array([block.start for block in launch.blocks])[near.place] + near.instruction
    return Accesses(
        block=near.place,
        step=step,
        pipe=pipe,
        form=operands.form[near.operand],
        buffer=operands.buffer[near.operand],
        use=operands.use[near.operand],
        sure=operands.sure[near.operand],
        repeats=np.isin(number, program.rewrites.instruction if program.rewrites else ()),
        epoch=epoch,
    )


def _shared_cells(shapes: Shapes, operands: _GlobalOperands, near: _Near) -> tuple[Ints, Ints, Ints]:
    """The region of each access, and the pairs of a region and a cell that another access touches too."""
    _, buffer_and_shape = np.unique((operands.buffer << _LOW_BITS) + operands.shape, return_inverse=True)
    keys = near.address * len(operands) + buffer_and_shape[near.operand]
    _, examples, region_of = np.unique(keys, return_index=True, return_inverse=True)
    regions = near.take(examples)
    region, start, end = shapes.ranges(operands.shape[regions.operand], regions.address)
    start, end = (operands.in_space(regions.operand[region], edge) for edge in (start, end))
    is_shared = (np.bincount(region_of) > 1)[region] | _meet_others(start, end)
    return region_of, *cells(region[is_shared], start[is_shared], end[is_shared])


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
