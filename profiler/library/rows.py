"""High-level calls that fill a tensor: with a count, or with copies of a row or a column."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.chains import NOTE, T
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    REPEAT_BLOCKS,
    HardEvent,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather_mask
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import Number
from aicprof.profiler.recording.tensors import expect_alike_in_ub

Shape = tuple[int, int]
EVERY_ELEMENT = 7  # a pattern of GatherMask
_MOST_ROWS = 248  # whole blocks of results, within the 255 repeats of an instruction


def _count_up(
    dst: T, first: Number, count: int, blk_stride: int, rep_stride: int, lanes: int, step: Number
) -> None:
    """The scalar unit writes one block, and each later block or repeat is the last plus a constant."""
    per_block = BLOCK_BYTES // dst.dtype.itemsize
    per_repeat = per_block * REPEAT_BLOCKS
    widths = (
        [lanes] * count if lanes else [min(per_repeat, count - each) for each in range(0, count, per_repeat)]
    )
    if not widths:
        return
    for index in range(min(per_block, widths[0])):
        dst.set_value(index, dst.dtype.type(first) + dst.dtype.type(index * float(step)))
    synchronise(HardEvent.S_V)
    for block in range(1, ceil_div(widths[0], per_block)):
        into, outof = (dst[each * blk_stride * per_block :] for each in (block, block - 1))
        v.adds(into, outof, per_block * float(step), min(per_block, widths[0] - block * per_block))
        pipe_barrier(Pipe.V)
    for repeat, width in enumerate(widths[1:], 1):
        into, outof = (dst[each * rep_stride * per_block :] for each in (repeat, repeat - 1))
        v.adds(
            into,
            outof,
            per_repeat * float(step),
            mask=width,
            params=UnaryRepeatParams(blk_stride, blk_stride),
        )
        pipe_barrier(Pipe.V)


@composite("CreateVecIndex")
def create_vec_index(
    dst: T, first: Number, count: int, blk_stride: int = 1, rep_stride: int = REPEAT_BLOCKS, lanes: int = 0
) -> None:
    """`first`, `first + 1` and so on: `count` elements, or `lanes` of each of `count` repeats."""
    _count_up(dst, first, count, blk_stride, rep_stride, lanes, 1)


@composite("ArithProgression")
def arange(dst: T, first: Number, step: Number, count: int) -> None:
    _count_up(dst, first, count, 1, REPEAT_BLOCKS, 0, step)


@composite("Broadcast")
def broadcast(dst: T, src: T, shape: Shape, src_shape: Shape, axis: int, work: T | None = None) -> None:
    """To a matrix, from one row (axis 0) or one column (axis 1)."""
    size, (rows, columns) = expect_alike_in_ub("Broadcast", dst=dst, src=src).itemsize, shape
    per_block, count = BLOCK_BYTES // size, src_shape[0] * src_shape[1]
    require_call("Broadcast")
    in_place = src_shape[1] == columns  # then src is the first rows of dst
    forbid_overlap("Broadcast", in_place=in_place, dst=(dst, rows * columns * size), src=(src, count * size))
    if count == rows * columns:
        moves.copy(dst, src, count)
        pipe_barrier(Pipe.V)
        return
    if count == 1:
        synchronise(HardEvent.V_S)
        value = src.get_value(0)
        synchronise(HardEvent.S_V)
        moves.duplicate(dst, value, rows * columns)
        pipe_barrier(Pipe.V)
        return
    if src_shape != ((rows, 1) if axis else (1, columns)):
        raise KernelError(
            f"Broadcast cannot make {[*shape]} from {[*src_shape]} along axis {axis}: "
            "src must be 1 long on that axis, and as long as dst on the other"
        )
    current_core().recorder.note(NOTE)
    # A row takes a block of scratch if it is spread from one value, and its own length if it is packed later.
    padded = round_up(columns, per_block)
    row_bytes = axis * BLOCK_BYTES + (padded != columns) * padded * size
    room = spare_bytes()[1] if work is None else work.size_bytes
    at_once = (
        max(min(_MOST_ROWS, room // max(row_bytes, 1)) // per_block, 1) * per_block
        if row_bytes
        else _MOST_ROWS
    )
    held = min(at_once, round_up(rows, REPEAT_BLOCKS))
    pool = (
        dst
        if not row_bytes
        else spare_ub(held * row_bytes // size, src.dtype)
        if work is None
        else work.reinterpret_cast(src.dtype)
    )
    for first in range(int(dst.address == src.address and not row_bytes), rows, at_once):
        count, target = min(at_once, rows - first), dst[first * columns :]
        if axis:
            brcb(pool, src[first:], ceil_div(count, REPEAT_BLOCKS))
            pipe_barrier(Pipe.V)
        into = target if padded == columns else pool[axis * held * per_block :]
        strides, lanes = UnaryRepeatParams(1, 1 - axis, padded // per_block, axis), per_block * REPEAT_BLOCKS
        for column in range(0, padded, lanes):
            source = pool if axis else src[column:]
            moves.copy(into[column:], source, mask=min(lanes, columns - column), repeat=count, params=strides)
        pipe_barrier(Pipe.V)
        if padded != columns:
            gather_mask(target, into, EVERY_ELEMENT, GatherMaskParams(1, count, padded // per_block), columns)
            pipe_barrier(Pipe.V)
