"""`SoftMax` and its family. Each works on the first `used` of a row's `columns`.

A tensor of sums or maxima has a block for each row.
"""

import math

import numpy as np

from aicprof.profiler.library.chains import OperationChain, T
from aicprof.profiler.library.matrices import PER_BLOCK, parts
from aicprof.profiler.model.hardware import REPEAT_BYTES, HardEvent, Pipe
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.recording.core import composite
from aicprof.profiler.recording.dtypes import Number, float32, per_block
from aicprof.profiler.recording.tensors import expect_alike_in_ub


@composite("SoftMax")
def softmax(
    dst: T,
    sums: T | None,
    maxima: T | None,
    src: T,
    rows: int,
    columns: int,
    used: int,
    work: T | None = None,
) -> None:
    _softmax("SoftMax", dst, sums, maxima, src, (rows, columns, used), work)


@composite("LogSoftMax")
def log_softmax(
    dst: T,
    sums: T | None,
    maxima: T | None,
    src: T,
    rows: int,
    columns: int,
    used: int,
    work: T | None = None,
) -> None:
    """To the base 10, as the vendor's is."""
    _softmax("LogSoftMax", dst, sums, maxima, src, (rows, columns, used), work)


def _softmax(
    name: str, dst: T, sums: T | None, maxima: T | None, src: T, shape: tuple[int, int, int], work: T | None
) -> None:
    dtype = expect_alike_in_ub(name, dst=dst, src=src)
    if work is not None:
        whole = shape[0] * shape[1] * dtype.itemsize
        scratch = work, min(work.size_bytes, REPEAT_BYTES)
        forbid_overlap(name, sharedTmpBuffer=scratch, dst=(dst, whole), src=(src, whole))
    for part in parts(*shape, dtype, work, dtype != float32):
        x, y, do = part.floats(src), part.target(dst), OperationChain(part.size)
        part.reduce(v.maximum, x)
        part.store(maxima)
        part.apply(v.sub, y, x)
        do(v.exp, y, y)
        part.reduce(v.add, y)
        part.store(sums)
        part.apply(v.div, y, y)
        if name == "LogSoftMax":
            do(v.ln, y, y)
            do(v.muls, y, y, 1 / math.log(10))
        part.finish(dst)


@composite("SoftmaxFlashV2")
def softmax_flash(
    dst: T,
    sums: T,
    maxima: T,
    src: T,
    rows: int,
    columns: int,
    used: int,
    work: T | None = None,
    earlier: tuple[T, T, T] | None = None,
) -> None:
    """exp(src − maxima), not yet divided by the sums.

    `earlier` are the sums and the maxima of the columns before these, after a tensor that gets the factor by
    which the results of those columns must now shrink.
    """
    dtype = expect_alike_in_ub("SoftmaxFlashV2", dst=dst, src=src)
    for part in parts(rows, columns, used, dtype, work, dtype != float32, 2 * bool(earlier)):
        x, y, each_row = part.floats(src), part.target(dst), OperationChain(part.rows * PER_BLOCK)
        part.reduce(v.maximum, x)
        if earlier:
            factor, old = part.scratch[-2], part.load(earlier[2], part.scratch[-1])
            each_row(v.maximum, part.spread, part.spread, old)
            each_row(v.sub, factor, old, part.spread)
            each_row(v.exp, factor, factor)
            part.store(earlier[0], factor)
        part.store(maxima)
        part.apply(v.sub, y, x)
        OperationChain(part.size)(v.exp, y, y)
        part.reduce(v.add, y)
        if earlier:
            each_row(v.mul_add_dst, part.spread, factor, part.load(earlier[1], part.scratch[-1]))
        part.store(sums)
        pipe_barrier(Pipe.V)
        part.finish(dst)


@composite("SoftmaxGrad")
def softmax_grad(
    dst: T, grad: T, src: T, rows: int, columns: int, used: int, work: T | None = None, front: bool = False
) -> None:
    """(grad − Σ grad × src) × src. With `front`, only that sum, in a block for each row."""
    dtype = expect_alike_in_ub("SoftmaxGrad", dst=dst, grad=grad, src=src)
    converts = dtype != float32
    for part in parts(rows, columns, used, dtype, work, 1 + 2 * converts):
        x, g, product, do = (
            part.floats(src, 2),
            part.floats(grad, 1),
            part.scratch[0],
            OperationChain(part.size),
        )
        do(v.mul, product, g, x)
        part.reduce(v.add, product)
        if front:
            part.store(dst)
            pipe_barrier(Pipe.V)
            continue
        part.apply(v.sub, product, g)
        do(v.mul, part.target(dst), product, x)
        part.finish(dst)


@composite("SimpleSoftMax")
def simple_softmax(
    dst: T, sums: T, maxima: T, src: T, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    """`softmax`, where the sums and the maxima are given."""
    dtype = expect_alike_in_ub("SimpleSoftMax", dst=dst, src=src)
    for part in parts(rows, columns, used, dtype, work, dtype != float32):
        y, own = part.target(dst), part.spread
        part.spread = part.load(maxima, own)
        part.apply(v.sub, y, part.floats(src))
        OperationChain(part.size)(v.exp, y, y)
        part.spread = part.load(sums, own)
        part.apply(v.div, y, y)
        part.finish(dst)


@composite("AdjustSoftMaxRes")
def adjust_softmax(result: T, maxima: T, bits: int, value: Number, rows: int, columns: int) -> bool:
    """Fills each row whose maximum has these bits, and gives whether there was one."""
    words, step = maxima.reinterpret_cast(np.dtype(f"u{maxima.dtype.itemsize}")), per_block(maxima.dtype)
    synchronise(HardEvent.V_S)
    found = [row for row in range(rows) if int(words.get_value(row * step)) == bits]
    for row in found:
        OperationChain(columns)(moves.duplicate, result[row * columns :], value)
    return bool(found)
