"""The softmax of FlashAttention, which takes the columns of its rows in parts: versions 1, 2 and 3."""

from typing import NamedTuple

from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import check_call
from aicprof.profiler.library.matrices import LANES, PER_BLOCK
from aicprof.profiler.library.softmax.groups import PLAIN_ROWS, SoftmaxGroup, SoftmaxLayout, SoftmaxMatrix
from aicprof.profiler.library.softmax.plain import scratch_need
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.dtypes import float32
from aicprof.profiler.recording.issuing import composite, parts_of
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

_MEAN_PARTS = 8  # of a row, in version 3


class EarlierColumns(NamedTuple):
    """The statistics of the columns before these. `factors` gets how much their results must now shrink."""

    factors: LocalTensor
    sums: LocalTensor
    maxima: LocalTensor


def softmax_flash(
    dst: LocalTensor,
    sums: LocalTensor,
    maxima: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    earlier: tuple[LocalTensor, LocalTensor, LocalTensor] | None = None,
    layout: SoftmaxLayout = PLAIN_ROWS,
    own_maxima: LocalTensor | None = None,
    divides: bool = False,
) -> None:
    """exp(src − maxima). Version 1 also `divides` that by the sums, and version 2 does not.

    `earlier` is as `EarlierColumns`. With it, `own_maxima` gets the maxima of these columns alone.
    """
    call = "SoftmaxFlash" if divides else "SoftmaxFlashV2"
    with parts_of(call):
        matrix = SoftmaxMatrix(rows, columns, used, expect_alike_in_ub(call, dst=dst, src=src), layout)
        before = EarlierColumns(*earlier) if earlier else None
        _check(call, matrix, {"dst": dst, "sums": sums, "maxima": maxima}, src, before, work)
        keeps_apart = before is not None and (divides or sums.dtype != float32)
        for group in matrix.groups(work, matrix.copies, statistics=2 if keeps_apart else 1):
            x, y, do = group.floats(src), group.target(dst), group.on_statistic
            spare = group.statistics[0]
            total = group.place_for(sums, spare)
            if before is None:
                highest = group.place_for(maxima, spare)
                group.reduce(vector.maximum, highest, x)
                group.store(maxima, highest)
                _exponentiate(group, y, x, highest, total)
            else:
                group.reduce(vector.maximum, spare, x)
                group.store(own_maxima, spare)
                kept = group.statistics[1] if keeps_apart else total  # what is left of the earlier sums
                old, factor = group.load(before.maxima, 0), group.spare_statistic(1)
                do(vector.maximum, spare, spare, old)
                do(vector.sub, factor, old, spare)
                _shrink(group, kept, factor, before)
                group.store(maxima, spare)
                _exponentiate(group, y, x, spare, spare)
                do(vector.add, total, kept, spare)
                if divides:
                    do(vector.div, kept, kept, total)
                    group.store(before.factors, kept)
            group.store(sums, total)
            if divides:
                group.apply(vector.div, y, y, total)
            group.finish(dst)


def _check(
    call: str,
    matrix: SoftmaxMatrix,
    results: dict[str, LocalTensor],
    src: LocalTensor,
    earlier: EarlierColumns | None,
    work: LocalTensor | None,
    **sizes: int,
) -> None:
    written = {name: matrix.statistic(tensor) for name, tensor in results.items()}
    written["dst"] = results["dst"], matrix.size
    read: dict[str, tuple[LocalTensor | None, int]] = {"src": (src, matrix.size)}
    if earlier:
        written["expMax"] = matrix.statistic(earlier.factors)
        read |= {"inSum": matrix.statistic(earlier.sums), "inMax": matrix.statistic(earlier.maxima)}
    need = scratch_need(work, matrix, PER_BLOCK + LANES + matrix.copies * matrix.columns, matrix.copies)
    if matrix.layout.nz_rows:  # the vendor's then takes spare UB in place of a buffer that is too small
        need = need._replace(least_bytes=0)
    check_call(call, written, read, need, **sizes)


def _shrink(group: SoftmaxGroup, kept: LocalTensor, exponent: LocalTensor, earlier: EarlierColumns) -> None:
    """Writes the factors, which are exp(`exponent`), and puts the earlier sums times them into `kept`."""
    factor = group.place_for(earlier.factors, exponent)
    group.on_statistic(vector.exp, factor, exponent)
    group.store(earlier.factors, factor)
    group.on_statistic(vector.mul, kept, factor, group.load(earlier.sums, 2))


def _exponentiate(
    group: SoftmaxGroup, y: LocalTensor, x: LocalTensor, highest: LocalTensor, total: LocalTensor
) -> None:
    """Puts exp(x − highest) into `y`, and its sums into `total`."""
    group.apply(vector.sub, y, x, highest)
    group.on_elements(vector.exp, y, y)
    group.reduce(vector.add, total, y)


@composite("SoftmaxFlashV3")
def softmax_flash_shifted(
    dst: LocalTensor,
    means: LocalTensor,
    sums: LocalTensor,
    maxima: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    alpha: float,
    work: LocalTensor | None = None,
    earlier: tuple[LocalTensor, LocalTensor, LocalTensor] | None = None,
    earlier_means: LocalTensor | None = None,
    parts_so_far: int = 1,
    layout: SoftmaxLayout = PLAIN_ROWS,
    mean_parts: int = _MEAN_PARTS,
) -> None:
    """Version 3, for scores from which `alpha` times a mean was taken (PASA). The statistics are floats."""
    matrix = SoftmaxMatrix(
        rows, columns, columns, expect_alike_in_ub("SoftmaxFlashV3", dst=dst, src=src), layout
    )
    before = EarlierColumns(*earlier) if earlier else None
    sizes = {
        "srcM": rows,
        "srcK": columns,
        "splitMeanCnt": mean_parts,
        "loopCnt": parts_so_far if before else 1,
    }
    _check(
        "SoftmaxFlashV3",
        matrix,
        {"dst": dst, "means": means, "sums": sums, "maxima": maxima},
        src,
        before,
        work,
        **sizes,
    )
    gain = alpha / (1 - alpha)
    for group in matrix.groups(work, copies=2, statistics=3):
        x, do, (mean, highest, shift) = group.floats(src), group.on_statistic, group.statistics
        _level_parts(group, x, mean, shift, gain)
        group.reduce(vector.maximum, highest, x)
        total = group.place_for(sums, shift)
        if before is None or earlier_means is None:
            group.store(means, mean)
            group.store(maxima, highest)
            _exponentiate(group, x, x, highest, total)
        else:
            old_mean, new_mean, old = (
                group.load(earlier_means, 0),
                group.spare_statistic(0),
                group.spare_statistic(1),
            )
            do(vector.muls, new_mean, old_mean, parts_so_far - 1)
            do(vector.add, new_mean, new_mean, mean)
            do(vector.muls, new_mean, new_mean, 1 / parts_so_far)
            for into, own_mean in ((shift, mean), (old, old_mean)):
                do(vector.sub, into, own_mean, new_mean)
                do(vector.muls, into, into, gain)
            group.store(means, new_mean)
            do(vector.add, highest, highest, shift)
            do(vector.add, old, old, group.load(before.maxima, 0))
            do(vector.maximum, highest, highest, old)
            do(vector.sub, old, old, highest)
            _shrink(group, total, old, before)
            group.store(maxima, highest)
            do(vector.sub, highest, highest, shift)
            _exponentiate(group, x, x, highest, shift)
            do(vector.add, total, total, shift)
        group.finish(dst)


def _level_parts(
    group: SoftmaxGroup, x: LocalTensor, mean: LocalTensor, offsets: LocalTensor, gain: float
) -> None:
    """Puts each row's mean into `mean`, and takes `gain` × (that − its own mean) from each part of `x`."""
    columns, do, line = group.matrix.columns, group.on_statistic, group.copies[1]
    part = columns // _MEAN_PARTS
    group.reduce_to_blocks(vector.add, offsets, x)
    do(vector.muls, offsets, offsets, 1 / part)
    group.reduce_blocks(vector.add, mean, offsets)
    do(vector.muls, mean, mean, 1 / _MEAN_PARTS)
    do(vector.sub, offsets, mean, offsets)
    do(vector.muls, offsets, offsets, gain)
    strides = UnaryRepeatParams(src_blk_stride=0, dst_rep_stride=part // PER_BLOCK, src_rep_stride=1)
    for row in range(group.rows):
        brcb(group.partial, offsets[row * _MEAN_PARTS :], 1)
        pipe_barrier(Pipe.V)
        for start in range(0, part, LANES):
            moves.copy(
                line[start:], group.partial, mask=min(LANES, part - start), repeat=_MEAN_PARTS, params=strides
            )
        pipe_barrier(Pipe.V)
        OperationChain(columns)(vector.sub, x[row * columns :], x[row * columns :], line)
