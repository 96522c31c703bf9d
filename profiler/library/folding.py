"""Steps along the rows of a matrix in UB, in the type of its elements: reduce each row, or change it."""

import itertools

from aicprof.profiler.model.hardware import MAX_REPEATS, REPEAT_BLOCKS, REPEAT_BYTES, Pipe, ceil_div
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves, reductions
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.ops.vector.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicprof.profiler.recording.dtypes import per_block
from aicprof.profiler.recording.tensors import LocalTensor

MOST_ROWS = 240  # whole blocks of results, within the 255 repeats of an instruction
_COMBINATIONS = (vector.add, vector.maximum, vector.minimum)
WHOLE_REDUCE = dict(zip(_COMBINATIONS, reductions.WHOLE, strict=True))
BLOCK_REDUCE = dict(zip(_COMBINATIONS, reductions.BLOCK, strict=True))
_INTO_ONE_REPEAT = BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
_WITH_ONE_BLOCK = BinaryRepeatParams(src1_blk_stride=0, src1_rep_stride=0)


def lanes_of(tensor: LocalTensor) -> int:
    return REPEAT_BYTES // tensor.dtype.itemsize


def fold_columns(
    combine: Binary,
    partial: LocalTensor,
    x: LocalTensor,
    shape: tuple[int, int, int],
    folded: int = 0,
) -> None:
    """Combines the columns of each row of `x`, until one repeat of them is left in `partial`.

    `shape` is the rows, their length, and the part used, which must fill a repeat. If `partial` is `x`, the
    rows stay where they are. `folded` is the number of repeats of each row that `partial` already holds.
    """
    (rows, columns, used), lanes, block = shape, lanes_of(x), per_block(x.dtype)
    whole, tail = divmod(used, lanes)
    pitch, width = columns // block, columns if partial is x else lanes
    if pitch > MAX_REPEATS and rows > 1:  # a repeat stride has 8 bits
        for row in range(rows):
            own = x[row * columns :]
            fold_columns(
                combine, own if partial is x else partial[row * lanes :], own, (1, columns, used), folded
            )
        return
    pitch, partial_pitch = (pitch, width // block) if rows > 1 else (0, 0)
    if partial is x:
        folded = 1
    elif not folded and whole > 1:
        pairs = BinaryRepeatParams(src0_rep_stride=pitch, src1_rep_stride=pitch)
        combine(partial, x, x[lanes:], mask=lanes, repeat=rows, params=pairs)
        folded = 2
    elif not folded:
        moves.copy(partial, x, mask=lanes, repeat=rows, params=UnaryRepeatParams(src_rep_stride=pitch))
        folded = 1
    strips = [(strip * lanes, lanes) for strip in range(folded, whole)]
    if strips and (rows <= whole or folded >= REPEAT_BLOCKS):  # an instruction for each row
        pipe_barrier(Pipe.V)
        for row in range(rows):
            into, rest = partial[row * width :], x[row * columns + folded * lanes :]
            combine(into, rest, into, mask=lanes, repeat=len(strips), params=_INTO_ONE_REPEAT)
        strips = []
    if tail:
        strips.append((whole * lanes, tail))
    strides = BinaryRepeatParams(1, 1, 1, partial_pitch, pitch, partial_pitch)
    for start, mask in strips:
        pipe_barrier(Pipe.V)
        combine(partial, x[start:], partial, mask=mask, repeat=rows, params=strides)
    pipe_barrier(Pipe.V)


def reduce_repeats(
    combine: Binary, results: LocalTensor, x: LocalTensor, shape: tuple[int, int, int]
) -> None:
    """Gives `results` one value for each row, whose used part must lie within one repeat."""
    rows, columns, used = shape
    pitch = columns // per_block(x.dtype)
    at_once = rows if pitch <= MAX_REPEATS else 1
    for first in range(0, rows, at_once):
        WHOLE_REDUCE[combine](
            results[first:],
            x[first * columns :],
            mask=used,
            repeat=at_once,
            params=UnaryRepeatParams(dst_rep_stride=1, src_rep_stride=pitch if at_once > 1 else 0),
            order=reductions.ReduceOrder.ORDER_ONLY_VALUE,
        )
    pipe_barrier(Pipe.V)


def with_row(
    operation: Binary, y: LocalTensor, x: LocalTensor, row: LocalTensor, rows: int, columns: int
) -> None:
    """Puts `operation` of each row of `x` and the same `row` into `y`."""
    lanes, pitch = lanes_of(y), columns // per_block(y.dtype)
    if pitch > MAX_REPEATS or rows <= ceil_div(columns, lanes):
        for start in range(0, rows * columns, columns):
            operation(y[start:], x[start:], row, columns)
    else:
        strides = BinaryRepeatParams(dst_rep_stride=pitch, src0_rep_stride=pitch, src1_rep_stride=0)
        for first, start in itertools.product(range(0, rows, MAX_REPEATS), range(0, columns, lanes)):
            at = first * columns + start
            mask, repeat = min(lanes, columns - start), min(MAX_REPEATS, rows - first)
            operation(y[at:], x[at:], row[start:], mask=mask, repeat=repeat, params=strides)
    pipe_barrier(Pipe.V)


def with_blocks(
    operation: Binary,
    y: LocalTensor,
    x: LocalTensor,
    blocks: LocalTensor,
    rows: int,
    columns: int,
    by_rows: bool = False,
) -> None:
    """Puts `operation` of each row of `x` and its own block of `blocks` into `y`.

    An instruction takes a repeat of every row, or with `by_rows` one whole row.
    """
    lanes, block = lanes_of(y), per_block(y.dtype)
    pitch = columns // block
    if by_rows or pitch > MAX_REPEATS:
        for row in range(rows):
            start = row * columns
            operation(y[start:], x[start:], blocks[row * block :], columns, params=_WITH_ONE_BLOCK)
    else:
        strides = BinaryRepeatParams(1, 1, 0, pitch, pitch, 1)
        for first, start in itertools.product(range(0, rows, MAX_REPEATS), range(0, columns, lanes)):
            at = first * columns + start
            mask, repeat = min(lanes, columns - start), min(MAX_REPEATS, rows - first)
            operation(y[at:], x[at:], blocks[first * block :], mask=mask, repeat=repeat, params=strides)
    pipe_barrier(Pipe.V)
