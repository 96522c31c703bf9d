"""High-level calls on the rows of a matrix, and `CreateVecIndex`, as sequences of basic operations."""

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.compositions import NOTE
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    HardEvent,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather_mask
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.ops.vector.reductions import ReduceOrder, whole_reduce_max, whole_reduce_sum
from aicprof.profiler.ops.vector.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import Number, float32, uint8
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

T = LocalTensor
Shape = tuple[int, int]
_LANES, _PER_BLOCK = REPEAT_BYTES // 4, BLOCK_BYTES // 4  # of floats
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
        moves.duplicate(dst, src.get_value(0), rows * columns)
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
            gather_mask(target, into, 7, GatherMaskParams(1, count, padded // per_block), columns)
            pipe_barrier(Pipe.V)


@composite("SoftMax")
def softmax(
    dst: T, sums: T | None, maxima: T | None, src: T, rows: int, columns: int, used: int, work: T | None
) -> None:
    """Over the first `used` of each row's `columns`, in floats. `sums` and `maxima` get a block a row."""
    dtype = expect_alike_in_ub("SoftMax", dst=dst, src=src)
    if rows == 1:  # which has no next row to align
        columns = round_up(columns, BLOCK_BYTES // dtype.itemsize)
    if columns * dtype.itemsize % BLOCK_BYTES or not 0 < used <= columns:
        raise KernelError(
            f"SoftMax has rows of {columns}, and uses {used}: make them whole blocks, and no shorter"
        )
    current_core().recorder.note(NOTE)
    if work is not None:
        whole = rows * columns * dtype.itemsize
        forbid_overlap(
            "SoftMax",
            sharedTmpBuffer=(work, min(work.size_bytes, REPEAT_BYTES)),
            dst=(dst, whole),
            src=(src, whole),
        )
    # Each row takes a repeat of partial results, a block of its result and that result; halves a copy as
    # floats too.
    row_floats = _LANES + _PER_BLOCK + 1 + columns * (dtype != float32)
    room = (spare_bytes()[1] if work is None else work.size_bytes) // 4 - REPEAT_BLOCKS * (_PER_BLOCK + 1)
    if (at_once := min(rows, _MOST_ROWS, room // row_floats)) < 1:
        raise KernelError(f"SoftMax needs about {4 * row_floats} B of UB for a row: give it a larger buffer")
    padded = round_up(at_once, REPEAT_BLOCKS)
    sizes = (at_once * _LANES, padded * _PER_BLOCK, padded, at_once * columns * (dtype != float32))
    pool = (spare_ub(4 * sum(sizes), uint8) if work is None else work).reinterpret_cast(float32)
    partial, spread, results, floats = (pool[start:] for start in np.cumsum((0, *sizes[:-1])).tolist())
    for first in range(0, rows, at_once):
        count, y, x = min(at_once, rows - first), dst[first * columns :], src[first * columns :]
        matrix = _Matrix(count, columns, used, partial, spread, results)
        if dtype != float32:
            cast(floats, x, RoundMode.CAST_NONE, count * columns)
            pipe_barrier(Pipe.V)
        outof, into = (x, y) if dtype == float32 else (floats, floats)
        matrix.reduce(v.maximum, outof, maxima, first)
        matrix.apply(v.sub, into, outof)
        v.exp(into, into, count * columns)
        pipe_barrier(Pipe.V)
        matrix.reduce(v.add, into, sums, first)
        matrix.apply(v.div, into, into)
        if dtype != float32:
            cast(y, floats, RoundMode.CAST_NONE, count * columns)
            pipe_barrier(Pipe.V)


class _Matrix:
    """Rows of floats, worked on 64 columns at a time with a repeat for each row."""

    def __init__(self, rows: int, columns: int, used: int, partial: T, spread: T, results: T) -> None:
        self._rows, self._pitch = rows, columns // _PER_BLOCK
        self._strips = [(first, min(_LANES, used - first)) for first in range(0, used, _LANES)]
        self._partial, self._spread, self._results = partial, spread, results

    def reduce(self, combine: Binary, x: T, out: T | None, first_row: int) -> None:
        """Leaves each row's result in a block of its own."""
        rows, partial, pitch, width = self._rows, self._partial, self._pitch, self._strips[0][1]
        if len(self._strips) > 1:
            moves.copy(partial, x, mask=width, repeat=rows, params=UnaryRepeatParams(src_rep_stride=pitch))
            for first, mask in self._strips[1:]:
                pipe_barrier(Pipe.V)
                combine(
                    partial,
                    partial,
                    x[first:],
                    mask=mask,
                    repeat=rows,
                    params=BinaryRepeatParams(src1_rep_stride=pitch),
                )
            pipe_barrier(Pipe.V)
            x, pitch = partial, REPEAT_BLOCKS
        whole = whole_reduce_sum if combine is v.add else whole_reduce_max
        strides = UnaryRepeatParams(1, 1, 1, pitch)
        whole(self._results, x, mask=width, repeat=rows, params=strides, order=ReduceOrder.ORDER_ONLY_VALUE)
        pipe_barrier(Pipe.V)
        brcb(self._spread, self._results, ceil_div(rows, REPEAT_BLOCKS))
        pipe_barrier(Pipe.V)
        if out is not None and out.dtype == float32:
            data_copy(out[first_row * _PER_BLOCK :], self._spread, DataCopyParams(1, rows))
        elif out is not None:  # a block of halves takes two of floats
            into, twice = out[first_row * 2 * _PER_BLOCK :], UnaryRepeatParams(1, 0, 1, 1)
            cast(into, self._spread, RoundMode.CAST_NONE, mask=2 * _PER_BLOCK, repeat=rows, params=twice)

    def apply(self, operation: Binary, y: T, x: T) -> None:
        strides = BinaryRepeatParams(1, 1, 0, self._pitch, self._pitch, 1)
        for first, mask in self._strips:
            operation(y[first:], x[first:], self._spread, mask=mask, repeat=self._rows, params=strides)
        pipe_barrier(Pipe.V)
