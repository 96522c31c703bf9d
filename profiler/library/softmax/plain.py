"""`SoftMax`, and the calls that go with it. Each works on the first `used` of a row's `columns`."""

import math

import numpy as np

from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_call
from aicprof.profiler.library.matrices import LANES, PER_BLOCK
from aicprof.profiler.library.softmax.groups import PLAIN_ROWS, SoftmaxLayout, SoftmaxMatrix
from aicprof.profiler.model.hardware import FRACTAL_ROWS, HardEvent, Pipe
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.recording.dtypes import Number, float32, per_block
from aicprof.profiler.recording.issuing import composite, parts_of
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub


def scratch_need(
    work: LocalTensor | None, matrix: SoftmaxMatrix, least_floats: int, copies: int
) -> ScratchNeed:
    """For each row of a group, the vendor's code takes so many float `copies`, and its partial results."""
    has_partials = matrix.used > LANES and not matrix.layout.nz_rows
    row_floats = copies * matrix.columns + (LANES if has_partials else PER_BLOCK)
    rows = min(matrix.layout.tiled_rows or 1, matrix.rows)
    return ScratchNeed(work, least_floats * float32.itemsize, rows * row_floats * float32.itemsize)


@composite("SoftMax")
def softmax(
    dst: LocalTensor,
    sums: LocalTensor | None,
    maxima: LocalTensor | None,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    layout: SoftmaxLayout = PLAIN_ROWS,
) -> None:
    _softmax("SoftMax", dst, sums, maxima, src, SoftmaxMatrix(rows, columns, used, src.dtype, layout), work)


@composite("LogSoftMax")
def log_softmax(
    dst: LocalTensor,
    sums: LocalTensor | None,
    maxima: LocalTensor | None,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    layout: SoftmaxLayout = PLAIN_ROWS,
) -> None:
    """To the base 10, as the vendor's is."""
    _softmax(
        "LogSoftMax", dst, sums, maxima, src, SoftmaxMatrix(rows, columns, used, src.dtype, layout), work
    )


def _softmax(
    call: str,
    dst: LocalTensor,
    sums: LocalTensor | None,
    maxima: LocalTensor | None,
    src: LocalTensor,
    matrix: SoftmaxMatrix,
    work: LocalTensor | None,
) -> None:
    expect_alike_in_ub(call, dst=dst, src=src)
    results = {"dst": (dst, matrix.size), "sums": matrix.statistic(sums), "maxima": matrix.statistic(maxima)}
    least_floats = per_block((src if sums is None else sums).dtype) + matrix.columns + LANES
    check_call(
        call, results, {"src": (src, matrix.size)}, scratch_need(work, matrix, least_floats, matrix.copies)
    )
    for group in matrix.groups(work, matrix.copies, statistics=1):
        x, y, (spare,) = group.floats(src), group.target(dst), group.statistics
        highest, total = group.place_for(maxima, spare), group.place_for(sums, spare)
        group.reduce(vector.maximum, highest, x)
        group.store(maxima, highest)
        group.apply(vector.sub, y, x, highest)
        group.on_elements(vector.exp, y, y)
        group.reduce(vector.add, total, y)
        group.store(sums, total)
        group.apply(vector.div, y, y, total)
        if call == "LogSoftMax":
            group.on_elements(vector.ln, y, y)
            group.on_elements(vector.muls, y, y, 1 / math.log(10))
        group.finish(dst)


@composite("SimpleSoftMax")
def simple_softmax(
    dst: LocalTensor,
    sums: LocalTensor,
    maxima: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    layout: SoftmaxLayout = PLAIN_ROWS,
) -> None:
    """`softmax`, where the sums and the maxima are given."""
    matrix = SoftmaxMatrix(rows, columns, used, expect_alike_in_ub("SimpleSoftMax", dst=dst, src=src), layout)
    check_call(
        "SimpleSoftMax",
        {"dst": (dst, matrix.size)},
        {"src": (src, matrix.size), "sums": matrix.statistic(sums), "maxima": matrix.statistic(maxima)},
        ScratchNeed(work, matrix.copies * columns * float32.itemsize),
    )
    converts = float32 != sums.dtype or float32 != maxima.dtype
    for group in matrix.groups(work, matrix.copies, statistics=int(converts), reduces=False):
        x, y = group.floats(src), group.target(dst)
        spare = group.statistics[0] if converts else y
        group.apply(vector.sub, y, x, group.load(maxima, spare))
        group.on_elements(vector.exp, y, y)
        group.apply(vector.div, y, y, group.load(sums, spare))
        group.finish(dst)


def softmax_grad(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
    front: bool = False,
    layout: SoftmaxLayout = PLAIN_ROWS,
) -> None:
    """(grad − Σ grad × src) × src. With `front`, only that sum, in a block for each row."""
    call = "SoftmaxGradFront" if front else "SoftmaxGrad"
    with parts_of(call):
        dtype = expect_alike_in_ub(call, dst=dst, grad=grad, src=src)
        matrix = SoftmaxMatrix(rows, columns, used, dtype, layout)
        copies = 1 + 2 * matrix.copies
        least_floats = PER_BLOCK + (columns if dtype == float32 else 3 * columns) + LANES
        check_call(
            call,
            {"dst": matrix.statistic(dst) if front else (dst, matrix.size)},
            {"src": (src, matrix.size), "grad": (grad, matrix.size)},
            scratch_need(work, matrix, least_floats, copies=1),
        )
        for group in matrix.groups(work, copies, statistics=1):
            x, gradient = group.floats(src, copy=2), group.floats(grad, copy=1)
            product, total = group.copies[0], group.place_for(dst if front else None, group.statistics[0])
            group.on_elements(vector.mul, product, gradient, x)
            group.reduce(vector.add, total, product)
            if front:
                group.store(dst, total)
            else:
                group.apply(vector.sub, product, gradient, total)
                group.on_elements(vector.mul, group.target(dst), product, x)
                group.finish(dst)


@composite("AdjustSoftMaxRes")
def adjust_softmax(
    result: LocalTensor,
    maxima: LocalTensor,
    bits: int,
    value: Number,
    rows: int,
    columns: int,
    layout: SoftmaxLayout = PLAIN_ROWS,
) -> bool:
    """Fills each row whose maximum has these bits, and gives whether there was one."""
    check_call("AdjustSoftMaxRes", {"softMaxRes": (result, rows * columns)}, {"maxTensor": (maxima, rows)})
    itemsize, step = maxima.dtype.itemsize, 1 if layout.one_value_per_row else per_block(maxima.dtype)
    words, wanted = maxima.reinterpret_cast(np.dtype(f"u{itemsize}")), bits % 256**itemsize
    synchronise(HardEvent.V_S)
    found = [row for row in range(rows) if int(words.get_value(row * step)) == wanted]
    for row in found:
        if layout.nz_rows:
            for strip in range(columns // FRACTAL_ROWS):
                moves.duplicate(
                    result[(strip * layout.nz_rows + row) * FRACTAL_ROWS :], value, mask=FRACTAL_ROWS
                )
            pipe_barrier(Pipe.V)
        else:
            OperationChain(columns)(moves.duplicate, result[row * columns :], value)
    return bool(found)
