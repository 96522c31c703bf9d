"""`LoadData` in 2-D: fractals from L1, or from global memory, into L0A and L0B.

A *fractal* is 16 rows of 32 B. L0A holds A's fractals row by row. L0B holds B's row by row too, each one
transposed.
"""

from typing import cast

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import field_name
from aicprof.profiler.model.hardware import FRACTAL_BYTES, FRACTAL_ROWS, MAX_REPEATS, Memory, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.copies import U16, End, Paths, issue_copy, path_of, rows_of
from aicprof.profiler.ops.cube.images import FROM_L1, TRANSPOSING_LOAD, load_image
from aicprof.profiler.ops.cube.images import LoadData3DParams as LoadData3DParams
from aicprof.profiler.ops.overlaps import forbid_rewriting
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, int4, pack_int4, per_block, unpack_int4
from aicprof.profiler.recording.flows import Flow, moved
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.tensors import LocalTensor, Tensor, expect_between, expect_in, expect_one_type

_PATHS: Paths = FROM_L1 | {(Memory.GM, target): Pipe.MTE2 for target in (Memory.L0A, Memory.L0B, Memory.L1)}


class LoadData2DParams(Struct, frozen=True):
    """`repeat_times` fractals from `start_index` on. Every distance is in fractals."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 1
    dst_gap: int = 0
    if_transpose: bool = False
    descending: bool = False  # each fractal lies before the last


class LoadData2dTransposeParams(Struct, frozen=True):
    """The source counts in squares of one, two or four fractals, by the type; the gaps count fractals."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 1
    dst_gap: int = 0
    dst_frac_gap: int = 0
    descending: bool = False  # each square lies before the last


@repeatable
def load_data(dst: LocalTensor, src: Tensor, params: LoadData2DParams | LoadData3DParams) -> None:
    if isinstance(params, LoadData3DParams):
        expect_in(Memory.L1, "LoadData", src=src)
        load_image(dst, cast(LocalTensor, src), params)
        return
    if first := _lowest_index(params):
        src = src[first * FRACTAL_BYTES // src.dtype.itemsize :]
    issue_copy(_load, dst, src, params)


def load_data_with_transpose(dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams) -> None:
    issue(_transposed, dst, src, params)


def _lowest_index(params: LoadData2DParams | LoadData2dTransposeParams) -> int:
    if not params.descending:
        return params.start_index
    lowest = params.start_index - max(0, params.repeat_times - 1) * params.src_stride
    if lowest < 0:
        raise KernelError(
            Message(
                "this load counts down to index {lowest}, which is before src: raise {field}",
                lowest=lowest,
                field=field_name("start_index"),
            )
        )
    return lowest


def _load(dst: End, dst_type: DType, src: End, src_type: DType, params: LoadData2DParams) -> Plan | None:
    path, pipe = path_of("LoadData", dst, src, _PATHS)
    dtype = expect_one_type("LoadData", dst=dst_type, src=src_type)
    expect_between(0, MAX_REPEATS, repeat_times=params.repeat_times)
    expect_between(0, U16, src_stride=params.src_stride, dst_gap=params.dst_gap)
    if params.if_transpose and (dtype.itemsize != 2 or pipe is not Pipe.MTE1):
        raise KernelError(
            Message("LoadData transposes only 16-bit elements from L1: use {call}", call=TRANSPOSING_LOAD)
        )
    if dtype == int4 and pipe is not Pipe.MTE1:
        message = Message("LoadData does not take int4b_t from global memory.")
        current_core().report("invalid-argument", message, Message("Load its bytes as int8_t."), "LoadData")
    if not (count := params.repeat_times):
        return None
    target = dst.operand("dst", FRACTAL_BYTES, count, (1 + params.dst_gap) * FRACTAL_BYTES)
    source = src.operand("src", FRACTAL_BYTES, count, params.src_stride * FRACTAL_BYTES)
    dst_rows, src_rows = rows_of(dst, target), rows_of(src, source)

    def loaded(fractals: Array) -> Array:
        if params.descending:
            fractals = fractals[::-1]
        if not params.if_transpose:
            return fractals
        turned = fractals.view(np.uint16).reshape(count, FRACTAL_ROWS, -1).swapaxes(1, 2)
        return turned.reshape(count, -1).view(np.uint8)

    def compute(offset: int | None) -> None:
        dst_rows(offset)[...] = loaded(src_rows(offset))

    form = Form(Kind.COPY, "LoadData", pipe, (target, source), repeats=count, path=path)
    return Plan(form, compute, [Flow(dst.rows(target), (src.rows(source),), moved(loaded))])


def _transposed(dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams) -> Plan | None:
    op = "LoadDataWithTranspose"
    path, pipe = path_of(op, dst, src, FROM_L1)
    dtype = expect_one_type(op, dst=dst.dtype, src=src.dtype)
    if dtype == int4 and dst.memory is not Memory.L0B:
        raise KernelError(Message("LoadDataWithTranspose takes int4b_t only into L0B: keep A in rows"))
    expect_between(0, MAX_REPEATS, repeat_times=params.repeat_times)
    if not (count := params.repeat_times):
        return None
    # A square's fractals lie one below the other, or side by side where they are under 16 elements wide.
    width = per_block(dtype)
    down, across = ceil_div(width, FRACTAL_ROWS), ceil_div(FRACTAL_ROWS, width)
    per_square, side = down * across, max(width, FRACTAL_ROWS)
    square_bytes = per_square * FRACTAL_BYTES
    fractal_stride = (1 + params.dst_frac_gap) * FRACTAL_BYTES
    stride = (1 + params.dst_gap) * FRACTAL_BYTES
    starts = tuple(range(0, per_square * fractal_stride, fractal_stride))
    src = src[_lowest_index(params) * square_bytes // dtype.itemsize :]
    target = dst.operand("dst", FRACTAL_BYTES, count, stride, starts)
    source = src.operand("src", square_bytes, count, params.src_stride * square_bytes)
    forbid_rewriting(op, target)
    into: Array = np.ndarray(
        (count, per_square, FRACTAL_BYTES), np.uint8, dst.data, 0, (stride, fractal_stride, 1)
    )
    rows = rows_of(src, source)(None)

    def turned(rows: Array) -> Array:
        if params.descending:
            rows = rows[::-1]
        elements = unpack_int4(rows) if dtype == int4 else rows.view(f"u{dtype.itemsize}")
        squares = elements.reshape(count, across, side, width).swapaxes(1, 2).reshape(count, side, side)
        fractals = np.ascontiguousarray(
            squares.swapaxes(1, 2).reshape(count, side, across, width).swapaxes(1, 2)
        )
        return (pack_int4(fractals) if dtype == int4 else fractals.view(np.uint8)).reshape(into.shape)

    form = Form(Kind.COPY, op, pipe, (target, source), repeats=count, path=path)
    flow = Flow(dst.cells(into), (src.cells(rows),), moved(turned))
    return Plan(form, lambda _: np.copyto(into, turned(rows)), [flow])
