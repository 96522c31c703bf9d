"""`BatchNorm` and `GroupNorm`. The scalar unit reads their gamma and beta, which are by row."""

from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import (
    ScratchNeed,
    check_basic_block,
    check_bound,
    check_call,
    expect_whole_blocks,
    give_up_source,
)
from aicprof.profiler.library.folding import with_row
from aicprof.profiler.library.matrices import (
    PER_BLOCK,
    RowGroup,
    float_copies,
    row_groups,
    scratch_of,
    usable_scratch,
)
from aicprof.profiler.library.norms.layers import invert_deviation
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import HardEvent, Pipe, round_up
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.reductions import reduce_sum
from aicprof.profiler.recording.dtypes import Number, float32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub


def _convert(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    if dst.dtype == src.dtype:
        moves.copy(dst, src, count)
    else:
        cast(dst, src, RoundMode.CAST_NONE, count)


def _weigh_rows(y: LocalTensor, gamma: LocalTensor, beta: LocalTensor, rows: int, columns: int) -> None:
    """Multiplies each row by its gamma, and adds its beta."""
    synchronise(HardEvent.V_S)
    for operation, weights in ((vector.muls, gamma), (vector.adds, beta)):
        for row in range(rows):
            operation(y[row * columns :], y[row * columns :], weights.get_value(row), columns)
        pipe_barrier(Pipe.V)


@composite("BatchNorm")
def batch_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: Number,
    rows: int,
    columns: int,
    mean: LocalTensor,
    variance: LocalTensor,
    work: LocalTensor | None = None,
    is_basic_block: bool = False,
) -> None:
    """Normalises each column. `mean` and `variance` get a value for each."""
    dtype = expect_alike_in_ub(
        "BatchNorm", dst=dst, src=src, gamma=gamma, beta=beta, mean=mean, variance=variance
    )
    block, size = per_block(dtype), rows * columns
    results = {"dst": (dst, size), "mean": (mean, columns), "variance": (variance, columns)}
    touched_bytes = 3 * rows * block * float32.itemsize
    need = ScratchNeed(work, touched_bytes + 2 * columns * float32.itemsize, touched_bytes)
    check_call("BatchNorm", results, {"src": (src, size), "gamma": (gamma, rows), "beta": (beta, rows)}, need)
    expect_whole_blocks(columns, dtype)
    if is_basic_block:
        check_basic_block("BatchNorm", rows, columns, float32.itemsize)
    column_bytes = 3 * rows * float32.itemsize
    work, room_bytes = usable_scratch(work, column_bytes * block)
    at_once = min(columns, max(1, room_bytes // column_bytes // block) * block)
    x = scratch_of(work, 3 * rows * at_once)
    terms, line = x[rows * at_once :], x[2 * rows * at_once :]
    for first in range(0, columns, at_once):
        width = min(at_once, columns - first)
        on_line, on_all = OperationChain(width), OperationChain(rows * width)
        for row in range(rows):
            _convert(x[row * width :], src[row * columns + first :], width)
        pipe_barrier(Pipe.V)
        _mean_of_rows(line, x, terms, rows, width)
        on_line(_convert, mean[first:], line)
        with_row(vector.sub, x, x, line, rows, width)
        on_all(vector.mul, terms, x, x)
        _mean_of_rows(line, terms, terms, rows, width)
        on_line(_convert, variance[first:], line)
        invert_deviation(on_line, line, terms, epsilon)
        with_row(vector.mul, x, x, line, rows, width)
        _weigh_rows(x, gamma, beta, rows, width)
        for row in range(rows):
            _convert(dst[row * columns + first :], x[row * width :], width)
        pipe_barrier(Pipe.V)


def _mean_of_rows(line: LocalTensor, x: LocalTensor, terms: LocalTensor, rows: int, width: int) -> None:
    on_line = OperationChain(width)
    OperationChain(rows * width)(vector.muls, terms, x, 1 / rows)
    on_line(moves.copy, line, terms)
    for row in range(1, rows):
        on_line(vector.add, line, line, terms[row * width :])


@composite("GroupNorm")
def group_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: Number,
    shape: tuple[int, int, int],
    groups: int,
    mean: LocalTensor,
    variance: LocalTensor,
    work: LocalTensor | None = None,
    reuses_source: bool = False,
) -> None:
    """`shape` is the images, their channels, and the pixels of a channel, which lie in whole blocks.

    As on the chip, the padding of a channel is summed too, so it must be 0.
    """
    images, channels, pixels = shape
    dtype = expect_alike_in_ub(
        "GroupNorm", dst=dst, src=src, gamma=gamma, beta=beta, mean=mean, variance=variance
    )
    check_bound(SizeRule("groupNum", least=1), groups)
    check_bound(SizeRule("C", multiple_of=groups, least=1), channels)
    plane, rows, members = round_up(pixels, per_block(dtype)), images * groups, channels // groups
    columns, reuses = members * plane, reuses_source and dtype == float32
    check_call(
        "GroupNorm",
        {"dst": (dst, rows * columns), "mean": (mean, rows), "variance": (variance, rows)},
        {"src": (src, rows * columns), "gamma": (gamma, channels), "beta": (beta, channels)},
        ScratchNeed(work, (2 if reuses else 3) * columns * float32.itemsize),
    )
    for group in row_groups(rows, columns, columns, dtype, work, copies=1 + float_copies(dtype), blocks=1):
        x, y, terms = group.floats(src), group.target(dst), group.scratch[-2]
        _mean_of_groups(group, x, terms, members * pixels)
        group.give_values(mean)
        OperationChain(group.size)(moves.duplicate, terms if y.address == x.address else y, 0)
        synchronise(HardEvent.V_S)
        for index in range(group.rows * members):
            centre = group.spread.get_value(index // members * PER_BLOCK)
            OperationChain(pixels)(vector.adds, y[index * plane :], x[index * plane :], -centre)
        OperationChain(group.size)(vector.mul, terms, y, y)
        _mean_of_groups(group, terms, terms, members * pixels)
        group.give_values(variance)
        for row in range(group.rows):
            invert_deviation(OperationChain(1), group.spread[row * PER_BLOCK :], group.scratch[-1], epsilon)
        group.scale_rows(y, y)
        planes = range(group.first * members, (group.first + group.rows) * members)
        for operation, weights in ((vector.muls, gamma), (vector.adds, beta)):
            for start, index in zip(range(0, group.size, plane), planes, strict=True):
                OperationChain(pixels)(operation, y[start:], y[start:], weights.get_value(index % channels))
        group.finish(dst)
    if reuses:
        give_up_source(src, (rows, columns, columns), (dst, rows * columns))


def _mean_of_groups(group: RowGroup, x: LocalTensor, spare: LocalTensor, count: int) -> None:
    """Puts the sum of each row, divided by `count`, first in its block of `spread`."""
    columns = group.size // group.rows
    for row in range(group.rows):
        result, start = group.spread[row * PER_BLOCK :], row * columns
        OperationChain(columns)(reduce_sum, result, x[start:], spare[start:])
        OperationChain(1)(vector.muls, result, result, 1 / count)
