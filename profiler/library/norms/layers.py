"""`RmsNorm`, `LayerNorm` and the other normalisations. Each works on the first `used` of a row's `columns`.

A tensor of means, variances or `rstd`, which is 1 / sqrt(variance + epsilon), has one value for each row.
"""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import (
    ScratchNeed,
    check_basic_block,
    check_call,
    expect_whole_blocks,
    give_up_source,
)
from aicprof.profiler.library.matrices import (
    LANES,
    PER_BLOCK,
    RowGroup,
    float_copies,
    row_groups,
    scratch_of,
)
from aicprof.profiler.model.hardware import REPEAT_BLOCKS
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number, float32
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

Shape = tuple[int, int, int]  # rows, columns and used


@composite("RmsNorm")
def rms_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: Number,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    is_basic_block: bool = False,
) -> None:
    dtype = expect_alike_in_ub("RmsNorm", dst=dst, src=src, gamma=gamma)
    need = ScratchNeed(work, (columns * (1 + float_copies(dtype)) + PER_BLOCK) * float32.itemsize)
    sources = {"src": (src, rows * columns), "gamma": (gamma, used)}
    check_call("RmsNorm", {"dst": (dst, rows * columns)}, sources, need)
    if is_basic_block:
        check_basic_block("RmsNorm", rows, columns, float32.itemsize)
    for group in row_groups(rows, columns, used, dtype, work, copies=1 + float_copies(dtype)):
        x, y, squares = group.floats(src), group.target(dst), group.scratch[-1]
        OperationChain(group.size)(vector.mul, squares, x, x)
        per_row = OperationChain(group.rows * PER_BLOCK)
        if is_basic_block:
            group.reduce(vector.add, squares)
        else:
            group.sum_row_by_row(squares)
        per_row(vector.muls, group.spread, group.spread, 1 / used)
        invert_deviation(per_row, group.spread, squares, epsilon)
        if is_basic_block and group.rows > max(REPEAT_BLOCKS, columns // LANES):
            group.apply(vector.mul, y, x)
        else:
            group.scale_rows(y, x)
        _with_weights(group, vector.mul, y, y, gamma, squares, used)
        group.finish(dst)


def _with_weights(
    group: RowGroup,
    operation: Binary,
    y: LocalTensor,
    x: LocalTensor,
    weights: LocalTensor | None,
    spare: LocalTensor,
    used: int,
) -> None:
    """Applies gamma or beta to each row, if it is given. Halves are converted in `spare`."""
    if weights is not None:
        if weights.dtype != float32:
            OperationChain(used)(cast, spare, weights, RoundMode.CAST_NONE)
        group.apply(operation, y, x, weights if weights.dtype == float32 else spare)


def _mean(group: RowGroup, x: LocalTensor, used: int) -> None:
    """Puts the mean of each row of `x` into `spread`."""
    group.reduce(vector.add, x)
    OperationChain(group.rows * PER_BLOCK)(vector.muls, group.spread, group.spread, 1 / used)


def invert_deviation(do: OperationChain, variances: LocalTensor, spare: LocalTensor, epsilon: Number) -> None:
    """Turns variances into `rstd`."""
    do(vector.adds, variances, variances, float(epsilon))
    do(vector.sqrt, variances, variances)
    do(moves.duplicate, spare, 1)
    do(vector.div, variances, spare, variances)


def _check_weights(src: LocalTensor, *weights: LocalTensor | None) -> None:
    if any(tensor is not None and tensor.dtype.itemsize < src.dtype.itemsize for tensor in weights):
        raise KernelError(
            Message(
                "{call} has a gamma or a beta that is coarser than src: cast it to float",
                call=current_core().parent,
            )
        )


def _scale(
    group: RowGroup,
    dst: LocalTensor,
    rstd: LocalTensor | None,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: Number,
    used: int,
) -> None:
    """Finishes a normalisation whose target holds x − mean, and whose `spread` holds the variances."""
    y = group.target(dst)
    invert_deviation(OperationChain(group.rows * PER_BLOCK), group.spread, group.scratch[-1], epsilon)
    group.give_values(rstd)
    group.apply(vector.mul, y, y)
    _weigh(group, dst, gamma, beta, used)


def _standardise_whole_rows(
    group: RowGroup,
    y: LocalTensor,
    x: LocalTensor,
    mean: LocalTensor | None,
    variance: LocalTensor | None,
    epsilon: Number,
    used: int,
) -> None:
    """Without `rstd`, the vendor's `LayerNorm` spreads each row's values over the row, and so does this."""
    do, (terms, spare) = OperationChain(group.size), group.scratch[-3:-1]
    do(vector.muls, terms, x, 1 / used)
    group.reduce(vector.add, terms)
    group.give_values(mean)
    group.fill_rows(terms)
    do(vector.sub, y, x, terms)
    do(vector.mul, terms, y, y)
    do(vector.muls, terms, terms, 1 / used)
    group.reduce(vector.add, terms)
    group.give_values(variance)
    group.fill_rows(terms)
    invert_deviation(do, terms, spare, epsilon)
    do(vector.mul, y, y, terms)


def _weigh(
    group: RowGroup, dst: LocalTensor, gamma: LocalTensor | None, beta: LocalTensor | None, used: int
) -> None:
    y = group.target(dst)
    _with_weights(group, vector.mul, y, y, gamma, group.scratch[-2], used)
    _with_weights(group, vector.add, y, y, beta, group.scratch[-2], used)
    group.finish(dst)


@composite("LayerNorm")
def layer_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: Number,
    shape: Shape,
    mean: LocalTensor | None = None,
    variance: LocalTensor | None = None,
    rstd: LocalTensor | None = None,
    work: LocalTensor | None = None,
    residual: tuple[Number, LocalTensor] | None = None,
    reuses_source: bool = False,
    is_basic_block: bool = False,
) -> None:
    """With a `residual` of alpha and gx it is `DeepNorm`, which works on alpha × src + gx."""
    rows, columns, used = shape
    dtype, size = expect_alike_in_ub("LayerNorm", dst=dst, src=src), rows * columns
    reuses = reuses_source and dtype == float32
    page = "DeepNorm" if residual else "LayerNorm" if rstd is None else "LayerNorm with rstd"
    check_call(
        page,
        {"dst": (dst, size), "mean": (mean, rows), "variance": (variance, rows), "rstd": (rstd, rows)},
        # With isReuseSource, dst may be src.
        {"x" if reuses else "src": (src, size), "gamma": (gamma, used), "beta": (beta, used)},
        ScratchNeed(work, (2 if reuses or rstd is not None else 3) * columns * float32.itemsize),
        H=columns,
    )
    _check_weights(src, gamma, beta)
    if is_basic_block:
        check_basic_block("DeepNorm", rows, columns, float32.itemsize)
    is_plain = page == "LayerNorm"
    copies = 1 + is_plain + float_copies(dtype)
    for group in row_groups(rows, columns, used, dtype, work, copies, blocks=1):
        x, y = group.floats(src), group.target(dst)
        do, spare = OperationChain(group.size), group.scratch[-2]
        if is_plain:
            _standardise_whole_rows(group, y, x, mean, variance, epsilon, used)
            _weigh(group, dst, gamma, beta, used)
            continue
        if residual:
            alpha, gx = residual
            do(vector.muls, y, x, float(alpha))
            do(vector.add, y, y, group.floats(gx, copy=1))
            x = y
        _mean(group, x, used)
        group.give_values(mean)
        group.apply(vector.sub, y, x)
        do(vector.mul, spare, y, y)
        _mean(group, spare, used)
        group.give_values(variance)
        _scale(group, dst, rstd, gamma, beta, epsilon, used)
    if reuses:
        give_up_source(src, shape, (dst, size))


@composite("Normalize")
def normalize(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: Number,
    shape: Shape,
    mean: LocalTensor,
    variance: LocalTensor,
    rstd: LocalTensor | None = None,
    work: LocalTensor | None = None,
) -> None:
    """`layer_norm`, where the means and the variances are given."""
    rows, columns, used = shape
    dtype = expect_alike_in_ub("Normalize", dst=dst, src=src)
    check_call(
        "Normalize",
        {"dst": (dst, rows * columns), "rstd": (rstd, rows)},
        {"src": (src, rows * columns), "gamma": (gamma, used), "beta": (beta, used)},
        ScratchNeed(work, 2 * columns * float32.itemsize),
    )
    _check_weights(src, gamma, beta)
    for group in row_groups(rows, columns, used, dtype, work, copies=1 + float_copies(dtype), blocks=1):
        group.take_values(mean)
        group.apply(vector.sub, group.target(dst), group.floats(src))
        group.take_values(variance)
        _scale(group, dst, rstd, gamma, beta, epsilon, used)


@composite("LayerNormGrad")
def layer_norm_grad(
    dx: LocalTensor,
    normalised: LocalTensor,
    dy: LocalTensor,
    x: LocalTensor,
    variance: LocalTensor,
    mean: LocalTensor,
    gamma: LocalTensor,
    epsilon: Number,
    shape: Shape,
    work: LocalTensor | None = None,
    reuses_sources: bool = False,
) -> None:
    """It spreads each row's values over the whole row first, as the vendor's does, and so takes as long."""
    rows, columns, used = shape
    dtype = expect_alike_in_ub("LayerNormGrad", dx=dx, dy=dy, x=x)
    size, reuses = rows * columns, reuses_sources and dtype == float32
    results = {"dx": (dx, size), "resForGamma": (normalised, size)}
    need = ScratchNeed(work, (4 if reuses else 6) * columns * float32.itemsize)
    check_call("LayerNormGrad", results, {"dy": (dy, size), "x": (x, size), "gamma": (gamma, used)}, need)
    for group in row_groups(rows, columns, used, dtype, work, copies=6):
        do, y = OperationChain(group.size), group.target(dx)
        ones, centred, weighted, rstd, slope, spare = group.scratch
        _with_weights(group, vector.mul, weighted, group.floats(dy, copy=2), gamma, spare, used)
        group.take_values(mean)
        group.apply(vector.sub, centred, group.floats(x, copy=1))
        group.take_values(variance)
        do(moves.duplicate, rstd, float(epsilon))
        group.apply(vector.add, rstd, rstd)
        do(vector.sqrt, spare, rstd)
        do(vector.mul, slope, spare, rstd)
        for into, below in ((rstd, spare), (slope, slope)):
            do(moves.duplicate, ones, 1)
            do(vector.div, into, ones, below)
        do(vector.mul, group.target(normalised), centred, rstd)
        group.finish(normalised)
        do(vector.mul, slope, slope, centred)
        do(vector.mul, slope, slope, weighted)
        _mean(group, slope, used)
        group.apply(vector.mul, centred, centred)
        do(vector.mul, weighted, weighted, rstd)
        do(vector.sub, y, weighted, centred)
        _mean(group, y, used)
        group.apply(vector.sub, y, y)
        group.finish(dx)
    if reuses:
        for source in (dy, x):
            give_up_source(source, shape, *results.values())


@composite("LayerNormGradBeta")
def layer_norm_grad_beta(
    d_gamma: LocalTensor,
    d_beta: LocalTensor,
    normalised: LocalTensor,
    dy: LocalTensor,
    rows: int,
    columns: int,
    work: LocalTensor | None = None,
    reuses_source: bool = False,
) -> None:
    """Sums dy × normalised down each column into `d_gamma`, and dy into `d_beta`."""
    dtype = expect_alike_in_ub("LayerNormGradBeta", dy=dy, normalised=normalised)
    results = {"dGamma": (d_gamma, columns), "dBeta": (d_beta, columns)}
    sources = {"dy": (dy, rows * columns), "resForGamma": (normalised, rows * columns)}
    reuses, lines = reuses_source and dtype == float32, 1 if dtype == float32 else 4
    need = ScratchNeed(
        work, max(2, lines) * columns * float32.itemsize, 0 if reuses else lines * columns * float32.itemsize
    )
    check_call("LayerNormGradBeta", results, sources, need)
    expect_whole_blocks(columns, dtype)
    do, product = OperationChain(columns), scratch_of(work, lines * columns)
    gamma_sum, beta_sum, spare = d_gamma, d_beta, product
    if dtype != float32:
        gamma_sum, beta_sum, spare = (product[index * columns :] for index in range(1, lines))
    do(moves.duplicate, gamma_sum, 0)
    do(moves.duplicate, beta_sum, 0)
    for start in range(0, rows * columns, columns):
        gradient, value = in_floats(do, dy[start:], spare), in_floats(do, normalised[start:], product)
        do(vector.mul, product, gradient, value)
        do(vector.add, gamma_sum, gamma_sum, product)
        do(vector.add, beta_sum, beta_sum, gradient)
    if dtype != float32:
        do(cast, d_gamma, gamma_sum, RoundMode.CAST_NONE)
        do(cast, d_beta, beta_sum, RoundMode.CAST_NONE)
    if reuses:
        give_up_source(dy, (rows, columns, columns), *results.values())


def in_floats(do: OperationChain, tensor: LocalTensor, spare: LocalTensor) -> LocalTensor:
    """`tensor` as floats. If it must be converted, it goes to `spare`."""
    if tensor.dtype == float32:
        return tensor
    do(cast, spare, tensor, RoundMode.CAST_NONE)
    return spare
