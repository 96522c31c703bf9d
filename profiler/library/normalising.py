"""`RmsNorm`, `LayerNorm` and the other normalisations. Each works on the first `used` of a row's `columns`.

A tensor of means, variances or `rstd`, which is 1 / sqrt(variance + epsilon), has one value for each row.
"""

from aicprof.profiler.library.chains import OperationChain, T
from aicprof.profiler.library.matrices import PER_BLOCK, RowGroup, parts, scratch_of
from aicprof.profiler.model.hardware import round_up
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.recording.core import composite
from aicprof.profiler.recording.dtypes import Number, float32
from aicprof.profiler.recording.tensors import expect_alike_in_ub

Shape = tuple[int, int, int]  # rows, columns and used


@composite("RmsNorm")
def rms_norm(
    dst: T, src: T, gamma: T, epsilon: Number, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    dtype = expect_alike_in_ub("RmsNorm", dst=dst, src=src, gamma=gamma)
    for part in parts(rows, columns, used, dtype, work, 1 + (dtype != float32)):
        x, y, squares = part.floats(src), part.target(dst), part.scratch[-1]
        OperationChain(part.size)(v.mul, squares, x, x)
        _mean(part, squares, used)
        each_row = OperationChain(part.rows * PER_BLOCK)
        each_row(v.adds, part.spread, part.spread, float(epsilon))
        each_row(v.sqrt, part.spread, part.spread)
        part.apply(v.div, y, x)
        _with_weights(part, v.mul, y, y, gamma, squares, used)
        part.finish(dst)


def _with_weights(
    part: RowGroup, operation: Binary, y: T, x: T, weights: T | None, spare: T, used: int
) -> None:
    if weights is not None:
        if weights.dtype != float32:
            OperationChain(used)(cast, spare, weights, RoundMode.CAST_NONE)
        part.apply(operation, y, x, weights if weights.dtype == float32 else spare)


def _mean(part: RowGroup, x: T, used: int) -> None:
    part.reduce(v.add, x)
    OperationChain(part.rows * PER_BLOCK)(v.muls, part.spread, part.spread, 1 / used)


def _scale(
    part: RowGroup, dst: T, rstd: T | None, gamma: T | None, beta: T | None, epsilon: Number, used: int
) -> None:
    """The rows' target holds x − mean, and `spread` the variances."""
    each_row, y, ones = OperationChain(part.rows * PER_BLOCK), part.target(dst), part.scratch[-1]
    each_row(v.adds, part.spread, part.spread, float(epsilon))
    each_row(v.sqrt, part.spread, part.spread)
    each_row(moves.duplicate, ones, 1)
    each_row(v.div, part.spread, ones, part.spread)
    part.give_values(rstd)
    part.apply(v.mul, y, y)
    _with_weights(part, v.mul, y, y, gamma, part.scratch[-2], used)
    _with_weights(part, v.add, y, y, beta, part.scratch[-2], used)
    part.finish(dst)


@composite("LayerNorm")
def layer_norm(
    dst: T,
    src: T,
    gamma: T | None,
    beta: T | None,
    epsilon: Number,
    shape: Shape,
    mean: T | None = None,
    variance: T | None = None,
    rstd: T | None = None,
    work: T | None = None,
    residual: tuple[Number, T] | None = None,
) -> None:
    """With a `residual` of alpha and gx it is `DeepNorm`, which works on alpha × src + gx."""
    dtype, used = expect_alike_in_ub("LayerNorm", dst=dst, src=src), shape[2]
    for part in parts(*shape, dtype, work, 1 + (dtype != float32), 1):
        x, y, spare, do = part.floats(src), part.target(dst), part.scratch[-2], OperationChain(part.size)
        if residual:
            do(v.muls, y, x, float(residual[0]))
            do(v.add, x := y, y, part.floats(residual[1], 1))
        _mean(part, x, used)
        part.give_values(mean)
        part.apply(v.sub, y, x)
        do(v.mul, spare, y, y)
        _mean(part, spare, used)
        part.give_values(variance)
        _scale(part, dst, rstd, gamma, beta, epsilon, used)


@composite("Normalize")
def normalize(
    dst: T,
    src: T,
    gamma: T | None,
    beta: T | None,
    epsilon: Number,
    shape: Shape,
    mean: T,
    variance: T,
    rstd: T | None = None,
    work: T | None = None,
) -> None:
    """`layer_norm`, where the means and the variances are given."""
    dtype = expect_alike_in_ub("Normalize", dst=dst, src=src)
    for part in parts(*shape, dtype, work, 1 + (dtype != float32), 1):
        part.take_values(mean)
        part.apply(v.sub, part.target(dst), part.floats(src))
        part.take_values(variance)
        _scale(part, dst, rstd, gamma, beta, epsilon, shape[2])


@composite("LayerNormGrad")
def layer_norm_grad(
    dx: T,
    normalised: T,
    dy: T,
    x: T,
    variance: T,
    mean: T,
    gamma: T,
    epsilon: Number,
    shape: Shape,
    work: T | None = None,
) -> None:
    """It spreads each row's values over the whole row first, as the vendor's does, and so takes as long."""
    dtype, used = expect_alike_in_ub("LayerNormGrad", dx=dx, dy=dy, x=x), shape[2]
    for part in parts(*shape, dtype, work, 6):
        do, y, (_, centred, weighted, rstd, slope, spare) = (
            OperationChain(part.size),
            part.target(dx),
            part.scratch,
        )
        _with_weights(part, v.mul, weighted, part.floats(dy, 2), gamma, spare, used)
        part.take_values(mean)
        part.apply(v.sub, centred, part.floats(x, 1))
        part.take_values(variance)
        do(moves.duplicate, rstd, float(epsilon))
        part.apply(v.add, rstd, rstd)
        do(v.sqrt, spare, rstd)
        do(v.mul, slope, spare, rstd)
        for into, below in ((rstd, spare), (slope, slope)):
            do(moves.duplicate, part.scratch[0], 1)
            do(v.div, into, part.scratch[0], below)
        do(v.mul, part.target(normalised), centred, rstd)
        part.finish(normalised)
        do(v.mul, slope, slope, centred)
        do(v.mul, slope, slope, weighted)
        _mean(part, slope, used)
        part.apply(v.mul, centred, centred)
        do(v.mul, weighted, weighted, rstd)
        do(v.sub, y, weighted, centred)
        _mean(part, y, used)
        part.apply(v.sub, y, y)
        part.finish(dx)


@composite("LayerNormGradBeta")
def layer_norm_grad_beta(
    d_gamma: T, d_beta: T, normalised: T, dy: T, rows: int, columns: int, work: T | None = None
) -> None:
    dtype, do = expect_alike_in_ub("LayerNormGradBeta", dy=dy, normalised=normalised), OperationChain(columns)
    pool = scratch_of(work, 4 * columns)
    *totals, first, second = (pool[each * columns :] for each in range(4))
    totals = [d_gamma, d_beta] if dtype == float32 else totals
    for total in totals:
        do(moves.duplicate, total, 0)
    for start in range(0, rows * columns, columns):
        gradient, value = _floats(do, dy[start:], first), _floats(do, normalised[start:], second)
        do(v.mul, second, gradient, value)
        do(v.add, totals[0], totals[0], second)
        do(v.add, totals[1], totals[1], gradient)
    for result, total in zip((d_gamma, d_beta), totals, strict=True):
        if dtype != float32:
            do(cast, result, total, RoundMode.CAST_NONE)


def _floats(do: OperationChain, tensor: T, spare: T) -> T:
    if tensor.dtype == float32:
        return tensor
    do(cast, spare, tensor, RoundMode.CAST_NONE)
    return spare


@composite("WelfordUpdate")
def welford_update(
    mean: T, squares: T, old_mean: T, old_squares: T, x: T, count: int, share: Number, work: T | None = None
) -> None:
    """Takes `x` into running means and sums of squared distances. `share` is 1 / the values so far."""
    do, size = OperationChain(count), round_up(count, PER_BLOCK)
    pool = scratch_of(work, 3 * size)
    before, after, value = pool, pool[size:], _floats(do, x, pool[2 * size :])
    do(v.sub, before, value, old_mean)
    do(v.muls, after, before, float(share))
    do(v.add, mean, old_mean, after)
    do(v.sub, after, value, mean)
    do(v.mul, after, after, before)
    do(v.add, squares, old_squares, after)


@composite("WelfordFinalize")
def welford_finalize(
    mean: T,
    variance: T,
    means: T,
    squares: T,
    counts: T | tuple[int, int, int],
    size: int,
    share: Number,
    work: T | None = None,
) -> None:
    """Joins `size` running results. `counts` may be those of the head and the tail, and the head's length."""
    for part in parts(1, size, size, float32, work, 2):
        do, (weights, spare), one = OperationChain(size), part.scratch, OperationChain(PER_BLOCK)
        one(moves.duplicate, mean, 0)
        one(moves.duplicate, variance, 0)
        if isinstance(counts, tuple):
            do(moves.duplicate, weights, counts[1])
            OperationChain(counts[2])(moves.duplicate, weights, counts[0])
        else:
            do(cast, weights, counts, RoundMode.CAST_NONE)
        do(v.mul, spare, means, weights)
        part.reduce(v.add, spare)
        one(v.muls, part.spread, part.spread, float(share))
        part.give_values(mean)
        part.apply(v.sub, spare, means)
        do(v.mul, spare, spare, spare)
        do(v.mul, spare, spare, weights)
        do(v.add, spare, spare, squares)
        part.reduce(v.add, spare)
        one(v.muls, part.spread, part.spread, float(share))
        part.give_values(variance)
