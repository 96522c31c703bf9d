"""`WelfordUpdate` and `WelfordFinalize`, which take a mean and a variance in parts."""

from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import (
    ScratchNeed,
    check_bound,
    check_call,
    give_up_source,
)
from aicprof.profiler.library.matrices import (
    PER_BLOCK,
    float_copies,
    row_groups,
    scratch_of,
    usable_scratch,
)
from aicprof.profiler.library.norms.layers import in_floats
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, round_up
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.recording.dtypes import Number, float32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor


@composite("WelfordUpdate")
def welford_update(
    mean: LocalTensor,
    squares: LocalTensor,
    old_mean: LocalTensor,
    old_squares: LocalTensor,
    x: LocalTensor,
    count: int,
    share: Number,
    work: LocalTensor | None = None,
    reuses_source: bool = False,
    shape: tuple[int, int] | None = None,
    keeps_rest: bool = False,
) -> None:
    """Takes `x` into running means and sums of squared distances. `share` is 1 / the values so far.

    `shape` is rnLength and abLength. If the call `keeps_rest`, the results past `count` are the old ones.
    """
    reuses, (rows, length) = reuses_source and x.dtype == float32, shape or (1, count)
    lines = 2 + float_copies(x.dtype)
    need = ScratchNeed(work, (lines - reuses) * REPEAT_BYTES, (lines - reuses) * BLOCK_BYTES)
    results = {"mean": (mean, count), "variance": (squares, count)}
    check_call("WelfordUpdate", results, {"src": (x, count)}, need, rnLength=rows, abComputeLength=count)
    if shape:
        check_bound(SizeRule("abLength", per_block(x.dtype), least=count, kind="discouraged"), length)
    if keeps_rest and count < length:
        for new, old in ((mean, old_mean), (squares, old_squares)):
            OperationChain(length)(moves.copy, new, old)
    block = per_block(x.dtype)
    work, room_bytes = usable_scratch(work, lines * block * float32.itemsize)
    size = min(round_up(count, block), max(1, room_bytes // (lines * block * float32.itemsize)) * block)
    before = scratch_of(work, lines * size)
    after = before[size:]
    for first in range(0, count, size):
        do = OperationChain(min(size, count - first))
        value = in_floats(do, x[first:], before[(lines - 1) * size :])
        do(vector.sub, before, value, old_mean[first:])
        do(vector.muls, after, before, float(share))
        do(vector.add, mean[first:], old_mean[first:], after)
        do(vector.sub, after, value, mean[first:])
        do(vector.mul, after, after, before)
        do(vector.add, squares[first:], old_squares[first:], after)
    if reuses:
        give_up_source(x, (1, count, count), *results.values())


@composite("WelfordFinalize")
def welford_finalize(
    mean: LocalTensor,
    variance: LocalTensor,
    means: LocalTensor,
    squares: LocalTensor,
    counts: LocalTensor | tuple[int, int, int],
    size: int,
    share: Number,
    work: LocalTensor | None = None,
) -> None:
    """Joins `size` running results. `counts` may be those of the head and the tail, and the head's length."""
    results, sources = (
        {"mean": (mean, 1), "variance": (variance, 1)},
        {"src0": (means, size), "src1": (squares, size)},
    )
    check_call(
        "WelfordFinalize", results, sources, ScratchNeed(work, 4 * REPEAT_BYTES, REPEAT_BYTES), abLength=size
    )
    for group in row_groups(1, size, size, float32, work, copies=2):
        do, on_block = OperationChain(size), OperationChain(PER_BLOCK)
        weights, spare = group.scratch
        on_block(moves.duplicate, mean, 0)
        on_block(moves.duplicate, variance, 0)
        if isinstance(counts, tuple):
            head_count, tail_count, head_size = counts
            do(moves.duplicate, weights, tail_count)
            OperationChain(head_size)(moves.duplicate, weights, head_count)
        else:
            do(cast, weights, counts, RoundMode.CAST_NONE)
        do(vector.mul, spare, means, weights)
        group.reduce(vector.add, spare)
        on_block(vector.muls, group.spread, group.spread, float(share))
        group.give_values(mean)
        group.apply(vector.sub, spare, means)
        do(vector.mul, spare, spare, spare)
        do(vector.mul, spare, spare, weights)
        do(vector.add, spare, spare, squares)
        group.reduce(vector.add, spare)
        on_block(vector.muls, group.spread, group.spread, float(share))
        group.give_values(variance)
