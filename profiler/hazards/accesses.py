"""Lists what the steps of a block touch in local memory, and those of a launch in global memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.hazards.cross_order import CrossOrder
from aicprof.profiler.hazards.order import Stream
from aicprof.profiler.hazards.sharing import Accesses, Pairs, Use, cells, is_sure, pairs, require_few
from aicprof.profiler.model.hardware import COPY_PIPES, Memory
from aicprof.profiler.model.program import Form, Launch, Operand, Program
from aicprof.profiler.model.table import Ints, matches, spread

_SPACE_BITS = 42  # each memory, and each global allocation, gets addresses of its own
_STEP_BITS = 32  # for one number that holds both a block's place and a step


class Sharing(NamedTuple):
    """Some accesses, and the pairs of them that need an order."""

    accesses: Accesses
    pairs: Pairs


def local_sharing(program: Program, stream: Stream) -> Sharing:
    """The accesses of one block to its local memories."""
    regions: dict[tuple[object, ...], int] = {}  # a number for each distinct set of bytes
    ranges, rows = [], []
    for index in _forms(program, stream):
        form = program.forms[index]
        for use in (Use.READ, Use.WRITE):
            for operand in form.operands:
                memory = program.buffers[operand.buffer].memory
                if memory is Memory.GM or not (operand.reads if use is Use.READ else operand.writes):
                    continue
                base = (list(Memory).index(memory) << _SPACE_BITS) + program.address(operand)
                key = (
                    base,
                    operand.span,
                    operand.size_bytes,
                    operand.repeats,
                    operand.stride,
                    operand.starts,
                    operand.pieces,
                )
                if key not in regions:
                    start, end = operand.ranges()
                    ranges.append((np.full(len(start), len(regions)), base + start, base + end))
                    regions[key] = len(regions)
                rows.append((index, operand.buffer, use, is_sure(form, operand), regions[key]))
    if not rows:
        return _NOTHING
    form_of, buffer_of, use_of, sure_of, region_of = np.array(rows, np.int64).T
    step, row = matches(form_of, stream.steps.action)
    accesses = Accesses(
        block=0,
        step=step,
        pipe=stream.pipe[step],
        form=form_of[row],
        buffer=buffer_of[row],
        use=use_of[row],
        sure=sure_of[row],
    )
    range_regions, range_starts, range_ends = map(np.concatenate, zip(*ranges, strict=True))
    region, cell = cells(range_regions, range_starts, range_ends)
    require_few(np.bincount(region, minlength=len(regions))[region_of[row]])
    access, piece = matches(region, region_of[row])
    return Sharing(accesses, pairs(access, cell[piece], accesses, read_at_end=False))


def global_sharing(program: Program, launch: Launch, streams: Sequence[Stream], cross: CrossOrder) -> Sharing:
    """The accesses of all blocks to the global buffers that the launch writes.

    Bytes that another core polls are flags, and are left out. The host may read all others at the end.
    """
    forms, operands = _operands_in_written_buffers(program, streams)
    if not operands:
        return _NOTHING
    form_of = np.array(forms)
    buffer_of = np.array([operand.buffer for operand in operands])
    uses = [(program.forms[form], operand) for form, operand in zip(forms, operands, strict=True)]
    use_of = np.array([_use(form, operand) for form, operand in uses])
    sure_of = np.array([is_sure(form, operand) for form, operand in uses])

    columns = []
    for block_place, (block, stream) in enumerate(zip(launch.blocks, streams, strict=True)):
        step, row = matches(form_of, stream.steps.action)
        instruction = block.start + stream.steps.instruction[step]
        progress = cross.progress(block_place, step)
        columns.append([np.full(len(step), block_place), step, stream.pipe[step], row, instruction, progress])
    table = np.hstack(columns)
    place, step, _, row, _, progress = table
    possible_order = np.lexsort((use_of[row], step, place, progress))
    place, step, pipe, row, instruction, _ = table[:, possible_order]

    accesses = Accesses(
        block=place,
        step=step,
        pipe=pipe,
        form=form_of[row],
        buffer=buffer_of[row],
        use=use_of[row],
        sure=sure_of[row],
        repeats=np.isin(instruction, program.rewrites.instruction if program.rewrites else ()),
    )
    access, cell = cells(*_overlapping_ranges(program, operands, row, program.offsets_at(instruction)))
    if cross.polled:
        polled = [(writer << _STEP_BITS) + write for writer, write in cross.polled]
        is_flag = np.isin((place << _STEP_BITS) + step, polled)
        kept = ~np.isin(cell, cell[is_flag[access]])
        access, cell = access[kept], cell[kept]
    return Sharing(accesses, pairs(access, cell, accesses, read_at_end=True))


def _operands_in_written_buffers(
    program: Program, streams: Sequence[Stream]
) -> tuple[list[int], list[Operand]]:
    """The global operands whose buffer some stream writes: the form of each, in order, and the operands."""
    distinct_streams = {id(stream): stream for stream in streams}.values()
    used_forms = sorted({form for stream in distinct_streams for form in _forms(program, stream)})
    used = [
        (form, operand) for form in used_forms for operand in program.global_operands(program.forms[form])
    ]
    written = {operand.buffer for _, operand in used if operand.writes}
    kept = [(form, operand) for form, operand in used if operand.buffer in written]
    return [form for form, _ in kept], [operand for _, operand in kept]


def _overlapping_ranges(
    program: Program, operands: Sequence[Operand], row: Ints, offset: Ints
) -> tuple[Ints, Ints, Ints]:
    """The ranges of bytes that overlap another: the access that each belongs to, its start and its end.

    Access `i` is to `operands[row[i]]`, at `offset[i]`.
    """
    operand_starts, operand_ends = zip(*(operand.ranges() for operand in operands), strict=True)
    counts = np.array([len(starts) for starts in operand_starts])
    require_few(counts[row])
    access, piece = spread((np.cumsum(counts) - counts)[row], counts[row])
    base = offset + np.array([operand.offset for operand in operands])[row]
    buffer_bytes = np.array([program.buffers[operand.buffer].size_bytes for operand in operands])[row]
    space = np.array([operand.buffer << _SPACE_BITS for operand in operands])[row]

    def addresses(edges: Sequence[Ints]) -> Ints:
        within_buffer = (base[access] + np.concatenate(edges)[piece]).clip(0, buffer_bytes[access])
        return np.asarray(space[access] + within_buffer)

    start, end = addresses(operand_starts), addresses(operand_ends)
    order = np.argsort(start, kind="stable")
    meets_earlier = start[order][1:] < np.maximum.accumulate(end[order])[:-1]
    overlaps = np.append(meets_earlier, False) | np.append(False, meets_earlier)
    kept = order[overlaps[: len(order)]]
    return access[kept], start[kept], end[kept]


def _use(form: Form, operand: Operand) -> Use:
    if operand.reads and operand.writes and form.pipe in COPY_PIPES:
        return Use.ATOMIC
    return Use.WRITE if operand.writes else Use.READ


def _forms(program: Program, stream: Stream) -> list[int]:
    """The indices of the forms that a stream runs. The first actions are the program's forms."""
    return [*np.flatnonzero(np.bincount(stream.steps.action)[: len(program.forms)]).tolist()]


_NONE = np.zeros(0, np.int64)
_NOTHING = Sharing(Accesses(), Pairs(_NONE, _NONE, np.zeros(0, bool)))
