"""High-level calls that reduce the rows or the columns of a matrix, or sum along them."""

from typing import Literal

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.chains import OperationChain, T
from aicprof.profiler.library.matrices import PER_BLOCK, parts, scratch_of
from aicprof.profiler.model.hardware import BLOCK_BYTES, Pipe
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.shuffles import trans_data_to_5hd
from aicprof.profiler.recording.core import composite, parts_of
from aicprof.profiler.recording.dtypes import float32
from aicprof.profiler.recording.tensors import expect_alike_in_ub

How = Literal["Sum", "Mean", "Max", "Min"]
_TURNED_ROWS = 16
_COMBINE = {"Sum": v.add, "Mean": v.add, "Max": v.maximum, "Min": v.minimum}


def reduce_rows(how: How, dst: T, src: T, rows: int, columns: int, used: int, work: T | None = None) -> None:
    """`dst` gets one value for each row."""
    with parts_of(f"Reduce{how}"):
        dtype = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src)
        for part in parts(rows, columns, used, dtype, work, dtype != float32, dtype != float32):
            is_plain = dtype == float32 and dst[part.first :].address % BLOCK_BYTES == 0
            part.reduce(_COMBINE[how], part.floats(src), spreads=not is_plain)
            factor = 1 / used if how == "Mean" else 1
            if is_plain:
                OperationChain(part.rows)(v.muls, dst[part.first :], part.results, factor)
                continue
            if how == "Mean":
                OperationChain(part.rows * PER_BLOCK)(v.muls, part.spread, part.spread, factor)
            part.give_values(dst)


def reduce_columns(
    how: How, dst: T, src: T, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    """`dst` gets one value for each column. Each step halves the rows."""
    with parts_of(f"Reduce{how}"):
        dtype, combine = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src), _COMBINE[how]
        if columns * dtype.itemsize % BLOCK_BYTES:
            raise KernelError(f"Reduce{how} has rows of {columns}: make them whole blocks")
        x, left, size = src, rows, (rows + 1) // 2 * columns
        halves = scratch_of(work, size, dtype) if rows > 2 else dst
        while left > 2:
            kept, pairs = (left + 1) // 2, left // 2
            if left % 2 and x is src:
                moves.copy(halves[pairs * columns :], x[pairs * columns :], columns)
            OperationChain(pairs * columns)(combine, halves, x, x[kept * columns :])
            x, left = halves, kept
        do = OperationChain(used)
        if left == 2:
            do(combine, dst, x, x[columns:])
        else:
            do(v.adds, dst, x, 0)
        if how == "Mean":
            do(v.muls, dst, dst, 1 / rows)


@composite("CumSum")
def cumulative_sum(
    dst: T,
    src: T,
    rows: int,
    columns: int,
    along_rows: bool = True,
    last_row: T | None = None,
    work: T | None = None,
) -> None:
    """The sums so far, along each row or else down each column."""
    dtype = expect_alike_in_ub("CumSum", dst=dst, src=src)
    if columns * dtype.itemsize % BLOCK_BYTES:
        raise KernelError(f"CumSum has rows of {columns}: make them whole blocks")
    whole, turned = OperationChain(rows * columns), along_rows * _TURNED_ROWS * columns
    pool = scratch_of(work, max(PER_BLOCK, turned + (dtype != float32) * whole.count))
    x, y = src, dst
    if dtype != float32:
        whole(cast, x := pool[turned:], src, RoundMode.CAST_NONE)
        y = x
    if along_rows:
        for first in range(0, whole.count, _TURNED_ROWS * columns):
            _sum_along(y[first:], x[first:], min(_TURNED_ROWS, rows - first // columns), columns, pool)
    else:
        (do := OperationChain(columns))(v.adds, y, x, 0)
        for start in range(columns, whole.count, columns):
            do(v.add, y[start:], y[start - columns :], x[start:])
    if dtype != float32:
        whole(cast, dst, y, RoundMode.CAST_NONE)
    if last_row is not None:
        OperationChain(columns)(v.adds, last_row, dst[whole.count - columns :], 0)


def _sum_along(y: T, x: T, rows: int, columns: int, turned: T) -> None:
    """Up to 16 rows of floats are transposed, summed down their columns, and transposed back.

    The last row stands in for those that are missing.
    """
    repeat, every = columns // PER_BLOCK, range(_TURNED_ROWS)
    blocks = [turned[each * PER_BLOCK :] for each in every]
    long, short = (_TURNED_ROWS, 1) if repeat > 1 else (0, 0)
    trans_data_to_5hd(blocks, [x[min(row, rows - 1) * columns :] for row in every], repeat, long, short)
    pipe_barrier(Pipe.V)
    for start in range(_TURNED_ROWS, _TURNED_ROWS * columns, _TURNED_ROWS):
        OperationChain(_TURNED_ROWS)(v.add, turned[start:], turned[start - _TURNED_ROWS :], turned[start:])
    order = (each // 2 + each % 2 * PER_BLOCK for each in every)
    into = [y[min(row, rows - 1) * columns :] for row in order]
    trans_data_to_5hd(into, blocks[::2] + blocks[1::2], repeat, short, long)
    pipe_barrier(Pipe.V)
