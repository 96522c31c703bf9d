"""`Sum` and `Mean`, which add the first `used` of each row's `columns` in pairs, and `CumSum`.

The first two compute in the type of the source, so a sum of halves rounds at every step, and can overflow.
"""

from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import (
    ScratchNeed,
    check_call,
    expect_padded_rows,
    expect_whole_blocks,
)
from aicprof.profiler.library.folding import lanes_of
from aicprof.profiler.library.matrices import PER_BLOCK, float_copies, scratch_of
from aicprof.profiler.library.reducing import reduce_rows
from aicprof.profiler.model.hardware import REPEAT_BYTES, Pipe, ceil_div, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.reductions import whole_reduce_sum
from aicprof.profiler.ops.vector.shuffles import trans_data_to_5hd
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import float32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

_TURNED_ROWS = 16


@composite("Sum")
def sum_rows(
    dst: LocalTensor, src: LocalTensor, rows: int, columns: int, used: int, work: LocalTensor | None = None
) -> None:
    _check("Sum", dst, src, (rows, columns, used), work)
    _add_in_pairs("Sum", dst, src, (rows, columns, used), work)


@composite("Mean")
def mean_rows(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    in_floats: bool = False,
) -> None:
    """`in_floats` stands for an `accType` of float."""
    _check("Mean", dst, src, (rows, columns, used), work)
    if in_floats and src.dtype != float32:
        reduce_rows("Mean", dst, src, rows, columns, used, work)
        return
    _add_in_pairs("Mean", dst, src, (rows, columns, used), work)
    OperationChain(rows)(vector.muls, dst, dst, 1 / used)


def _check(
    call: str, dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    rows, columns, used = shape
    repeats = ceil_div(used, lanes_of(src))
    need = ScratchNeed(work, repeats * src.dtype.itemsize if repeats > 1 else 0)
    check_call(call, {"dst": (dst, rows)}, {"src": (src, rows * columns)}, need)


def _add_in_pairs(
    call: str, dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    """Each step leaves one sum for each repeat of a row, until one repeat is left."""
    rows, columns, used = shape
    dtype = expect_alike_in_ub(call, dst=dst, src=src)
    expect_padded_rows(rows, columns, used, dtype)
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    lanes, partial = REPEAT_BYTES // dtype.itemsize, dst
    if used > lanes:
        partial = scratch_of(work, round_up(ceil_div(used, lanes), per_block(dtype)), dtype)
    for row in range(rows):
        terms, count = src[row * columns :], used
        while count > lanes:
            OperationChain(count)(whole_reduce_sum, partial, terms)
            terms, count = partial, ceil_div(count, lanes)
        whole_reduce_sum(dst[row:], terms, count)
        if used > lanes or row == rows - 1:
            pipe_barrier(Pipe.V)


@composite("CumSum")
def cumulative_sum(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    along_rows: bool = True,
    last_row: LocalTensor | None = None,
    work: LocalTensor | None = None,
) -> None:
    """The sums so far, along each row or else down each column."""
    dtype = expect_alike_in_ub("CumSum", dst=dst, src=src)
    whole = OperationChain(rows * columns)
    if along_rows:
        least_bytes = _TURNED_ROWS * columns * (6 if dtype.itemsize == 2 else 8)
    else:
        least_bytes = float_copies(dtype) * whole.count * float32.itemsize
    results = {"dst": (dst, whole.count), "lastRow": (last_row, columns)}
    check_call(
        "CumSum",
        results,
        {"src": (src, whole.count)},
        ScratchNeed(work, least_bytes),
        outter=rows,
        inner=columns,
    )
    expect_whole_blocks(columns, dtype)
    turned_size = _TURNED_ROWS * columns if along_rows else 0
    pool = scratch_of(work, max(PER_BLOCK, turned_size + float_copies(dtype) * whole.count))
    x, y = src, dst
    if dtype != float32:
        x = y = pool[turned_size:]
        whole(cast, x, src, RoundMode.CAST_NONE)
    if along_rows:
        for first in range(0, whole.count, _TURNED_ROWS * columns):
            _sum_along(y[first:], x[first:], min(_TURNED_ROWS, rows - first // columns), columns, pool)
    else:
        do = OperationChain(columns)
        do(vector.adds, y, x, 0)
        for start in range(columns, whole.count, columns):
            do(vector.add, y[start:], y[start - columns :], x[start:])
    if dtype != float32:
        whole(cast, dst, y, RoundMode.CAST_NONE)
    if last_row is not None:
        OperationChain(columns)(vector.adds, last_row, dst[whole.count - columns :], 0)


def _sum_along(y: LocalTensor, x: LocalTensor, rows: int, columns: int, turned: LocalTensor) -> None:
    """Up to 16 rows of floats are transposed, summed down their columns, and transposed back.

    The last row stands in for those that are missing.
    """
    repeat, every_row = columns // PER_BLOCK, range(_TURNED_ROWS)
    blocks = [turned[row * PER_BLOCK :] for row in every_row]
    turned_stride, row_stride = (_TURNED_ROWS, 1) if repeat > 1 else (0, 0)
    sources = [x[min(row, rows - 1) * columns :] for row in every_row]
    trans_data_to_5hd(blocks, sources, repeat, turned_stride, row_stride)
    pipe_barrier(Pipe.V)
    for start in range(_TURNED_ROWS, _TURNED_ROWS * columns, _TURNED_ROWS):
        OperationChain(_TURNED_ROWS)(
            vector.add, turned[start:], turned[start - _TURNED_ROWS :], turned[start:]
        )
    order = (row // 2 + row % 2 * PER_BLOCK for row in every_row)  # 0, 8, 1, 9 and so on
    into = [y[min(row, rows - 1) * columns :] for row in order]
    trans_data_to_5hd(into, blocks[::2] + blocks[1::2], repeat, row_stride, turned_stride)
    pipe_barrier(Pipe.V)
