"""High-level calls that reduce the rows or the columns of a matrix, and `RmsNorm`."""

from typing import Literal

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.chains import NOTE, OperationChain, T
from aicprof.profiler.library.matrices import PER_BLOCK, parts
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BLOCKS, Pipe, ceil_div
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.queues import spare_ub
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.reductions import whole_reduce_sum
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import composite, current_core, parts_of
from aicprof.profiler.recording.dtypes import Number, float32
from aicprof.profiler.recording.tensors import expect_alike_in_ub

How = Literal["Sum", "Mean", "Max", "Min"]
_COMBINE = {"Sum": v.add, "Mean": v.add, "Max": v.maximum, "Min": v.minimum}


def reduce_rows(how: How, dst: T, src: T, rows: int, columns: int, used: int, work: T | None = None) -> None:
    """`dst` gets one value for each row."""
    with parts_of(f"Reduce{how}"):
        dtype = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src)
        for part in parts(rows, columns, used, dtype, work, dtype != float32, dtype != float32):
            part.reduce(_COMBINE[how], part.floats(src), spreads=False)
            results, do = part.results, OperationChain(part.rows)
            if how == "Mean":
                do(v.muls, results, results, 1 / used)
            if dtype != float32:
                do(
                    cast,
                    results := part.scratch[-1].reinterpret_cast(dtype),
                    part.results,
                    RoundMode.CAST_NONE,
                )
            _place(dst[part.first :], results, part.rows, part.spread.reinterpret_cast(dtype))


def _place(dst: T, values: T, count: int, spare: T) -> None:
    """Only a reduction can write where no block starts, so each value then goes as the sum of itself."""
    if dst.address % BLOCK_BYTES == 0:
        OperationChain(count)(v.adds, dst, values, 0)
        return
    brcb(spare, values, ceil_div(count, REPEAT_BLOCKS))
    pipe_barrier(Pipe.V)
    whole_reduce_sum(dst, spare, mask=1, repeat=count, params=UnaryRepeatParams(1, 1, 1, 1))
    pipe_barrier(Pipe.V)


def reduce_columns(
    how: How, dst: T, src: T, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    """`dst` gets one value for each column. Each step halves the rows."""
    with parts_of(f"Reduce{how}"):
        dtype, combine = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src), _COMBINE[how]
        if columns * dtype.itemsize % BLOCK_BYTES:
            raise KernelError(f"Reduce{how} has rows of {columns}: make them whole blocks")
        current_core().recorder.note(NOTE)
        x, left, size = src, rows, (rows + 1) // 2 * columns
        if rows > 2:
            fits = work is not None and work.size_bytes >= size * dtype.itemsize
            halves = work.reinterpret_cast(dtype) if work is not None and fits else spare_ub(size, dtype)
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


@composite("RmsNorm")
def rms_norm(
    dst: T, src: T, gamma: T, epsilon: Number, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    dtype = expect_alike_in_ub("RmsNorm", dst=dst, src=src, gamma=gamma)
    for part in parts(rows, columns, used, dtype, work, 1 + (dtype != float32)):
        x, y, squares = part.floats(src), part.target(dst), part.scratch[-1]
        OperationChain(part.size)(v.mul, squares, x, x)
        part.reduce(v.add, squares)
        each_row = OperationChain(part.rows * PER_BLOCK)
        each_row(v.muls, part.spread, part.spread, 1 / used)
        each_row(v.adds, part.spread, part.spread, float(epsilon))
        each_row(v.sqrt, part.spread, part.spread)
        part.apply(v.div, y, x)
        if dtype != float32:
            OperationChain(used)(cast, squares, gamma, RoundMode.CAST_NONE)
        part.apply(v.mul, y, y, gamma if dtype == float32 else squares)
        part.finish(dst)
