"""Copies that change the layout on the way, and that the vendor's library makes out of plain ones."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, CoreKind, HardEvent, round_up
from aicprof.profiler.ops.copies import (
    MAX_ROWS,
    DataCopyExtParams,
    Nd2NzParams,
    check_nd_to_nz,
    data_copy_pad,
)
from aicprof.profiler.ops.flags import synchronise
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.moves import duplicate
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Tensor, expect_between

_FILL_BYTES = 255 * BLOCK_BYTES  # as in the vendor's InitOutput
_MOST_NZ_SIDE, _MOST_NZ_MATRIX_STRIDE, _MOST_NZ_COLUMN_STRIDE = 8192, 512, 4096
_MOST_AXES = 8


class Nz2NdParams(NamedTuple):
    """In UB, columns are `src_n_stride` rows apart, and matrices `src_nd_matrix_stride` fractals."""

    nd_num: int
    n_value: int
    d_value: int
    src_nd_matrix_stride: int
    src_n_stride: int
    dst_d_stride: int
    dst_nd_matrix_stride: int


class SliceInfo(NamedTuple):
    """One axis, the innermost first: bursts from `start` to `end`, with `gap` elements between them.

    A burst is `burst_len` blocks on the innermost axis, and one row on the others.
    """

    start: int
    end: int
    gap: int
    burst_len: int
    extent: int


@composite("DataCopy")
def nd_to_nz_in_ub(dst: Tensor, src: Tensor, params: Nd2NzParams) -> None:
    """A copy for each column. Columns of floats are 16 elements wide here, not one block."""
    require_call("DataCopy from ND to NZ into UB")
    check_nd_to_nz(params, src.dtype)
    itemsize = src.dtype.itemsize
    width = max(FRACTAL_ROWS, BLOCK_BYTES // itemsize)
    for matrix, first in itertools.product(range(params.nd_num), range(0, params.d_value, width)):
        row_bytes = min(width, params.d_value - first) * itemsize
        column_start = first // width * params.dst_nz_c0_stride * BLOCK_BYTES // itemsize
        dst_start = matrix * params.dst_nz_matrix_stride + column_start
        src_start = matrix * params.src_nd_matrix_stride + first
        dst_pitch, src_pitch = params.dst_nz_n_stride * BLOCK_BYTES, params.src_d_value * itemsize
        _copy_rows(dst[dst_start], src[src_start], params.n_value, row_bytes, dst_pitch, src_pitch)


@composite("DataCopy")
def nz_to_nd(dst: Tensor, src: Tensor, params: Nz2NdParams) -> None:
    """A copy for each column of 16 elements."""
    itemsize, width = src.dtype.itemsize, FRACTAL_ROWS
    _check_nz_to_nd(params, itemsize)
    for matrix, first in itertools.product(range(params.nd_num), range(0, params.d_value, width)):
        row_bytes = min(width, params.d_value - first) * itemsize
        src_start = matrix * params.src_nd_matrix_stride * width * width + first * params.src_n_stride
        dst_start = matrix * params.dst_nd_matrix_stride + first
        dst_pitch, src_pitch = params.dst_d_stride * itemsize, round_up(row_bytes, BLOCK_BYTES)
        _copy_rows(dst[dst_start], src[src_start], params.n_value, row_bytes, dst_pitch, src_pitch)


def _check_nz_to_nd(params: Nz2NdParams, itemsize: int) -> None:
    if itemsize not in (2, 4):
        raise KernelError(Message("DataCopy from NZ to ND takes elements of 16 or 32 bits: use DataCopyPad"))
    expect_between(0, MAX_ROWS, nd_num=params.nd_num)
    expect_between(0, _MOST_NZ_SIDE, n_value=params.n_value, d_value=params.d_value)
    expect_between(0, _MOST_NZ_COLUMN_STRIDE, src_n_stride=params.src_n_stride)
    if params.nd_num > 1:
        expect_between(1, _MOST_NZ_MATRIX_STRIDE, src_nd_matrix_stride=params.src_nd_matrix_stride)
    if params.d_value % FRACTAL_ROWS:
        message = Message("DataCopy from NZ to ND has a dValue that is not a multiple of 16.")
        advice = Message("Make it a multiple of {unit}.", unit=FRACTAL_ROWS)
        current_core().report("discouraged", message, advice, "DataCopy")


def _copy_rows(dst: Tensor, src: Tensor, rows: int, row_bytes: int, dst_pitch: int, src_pitch: int) -> None:
    """Copies any number of rows between GM and UB. A pitch is the bytes from one row's start to the next."""
    itemsize = src.dtype.itemsize
    gaps = (_as_gap(src_pitch - row_bytes, src), _as_gap(dst_pitch - row_bytes, dst)) if rows > 1 else (0, 0)
    for first in range(0, rows, MAX_ROWS):
        part = DataCopyExtParams(min(MAX_ROWS, rows - first), row_bytes, *gaps)
        data_copy_pad(dst[first * dst_pitch // itemsize], src[first * src_pitch // itemsize], part)


@composite("InitOutput")
def fill_global(dst: GlobalTensor, size: int, value: Number) -> None:
    """Copies one stretch of spare UB out as often as it takes. A Cube core has no UB, and does nothing."""
    core = current_core()
    if core.kind is CoreKind.CUBE and core.launch.lenient and not core.architecture.shares_cores:
        if not core.launch.mixed:
            core.recorder.warn(
                Message("this fills nothing, as it runs on a Cube core. The same is true on the chip")
            )
    elif size:
        room_bytes = min(_FILL_BYTES, spare_bytes().size_bytes)
        filled = spare_ub(min(size, room_bytes // dst.dtype.itemsize), dst.dtype)
        duplicate(filled, value, filled.size)
        synchronise(HardEvent.V_MTE3)
        for first in range(0, size, filled.size):
            data_copy_pad(dst[first:], filled, min(filled.size, size - first))


@composite("DataCopy")
def copy_slices(
    dst: Tensor, src: Tensor, dst_axes: Sequence[SliceInfo], src_axes: Sequence[SliceInfo]
) -> None:
    """A copy for each row of the source's slice."""
    expect_between(1, _MOST_AXES, dim_value=len(src_axes))
    if problem := _problem_of_slices(dst_axes, src_axes, BLOCK_BYTES // src.dtype.itemsize):
        advice = Message("Correct the SliceInfo.")
        current_core().report("invalid-argument", problem, advice, "DataCopy")
    dst_starts, src_starts = _row_starts(dst_axes), _row_starts(src_axes)
    if len(dst_starts) < len(src_starts):
        raise KernelError(
            counted(
                "the slice of src has {count} row, and that of dst {dst_rows}: make them agree",
                "the slice of src has {count} rows, and that of dst {dst_rows}: make them agree",
                len(src_starts),
                dst_rows=len(dst_starts),
            )
        )
    itemsize, inner = src.dtype.itemsize, src_axes[0]
    burst_bytes = inner.burst_len * BLOCK_BYTES
    bursts = (inner.end - inner.start + 1 + inner.gap) // (burst_bytes // itemsize + inner.gap)
    src_gap, dst_gap = _as_gap(inner.gap * itemsize, src), _as_gap(dst_axes[0].gap * itemsize, dst)
    rows = DataCopyExtParams(bursts, burst_bytes, src_gap, dst_gap)
    for dst_start, src_start in zip(dst_starts, src_starts, strict=False):
        data_copy_pad(dst[dst_start], src[src_start], rows)


def _problem_of_slices(
    dst_axes: Sequence[SliceInfo], src_axes: Sequence[SliceInfo], block_elements: int
) -> Message | None:
    if dst_axes[0].burst_len != src_axes[0].burst_len:
        return Message("The slices of dst and src differ in burstLen.")
    for inner, *outer in (dst_axes, src_axes):
        if any(axis.burst_len != 1 for axis in outer):
            return Message("A slice has a burstLen other than 1 on an axis that is not its first.")
        if not all(axis.start <= axis.end <= axis.extent for axis in outer) or inner.start > inner.end:
            return Message("A slice ends before its start, or beyond its shapeValue.")
        if (inner.end - inner.start + 1 + inner.gap) % (inner.burst_len * block_elements + inner.gap or 1):
            return Message("A slice does not end where a burst ends.")
    return None


def _as_gap(size_bytes: int, tensor: Tensor) -> int:
    """A gap as `DataCopyPad` counts it: in blocks in UB, and in bytes in global memory."""
    return size_bytes // BLOCK_BYTES if isinstance(tensor, LocalTensor) else size_bytes


def _row_starts(axes: Sequence[SliceInfo]) -> list[int]:
    """The first element of each row of a slice."""
    starts, pitch = np.array([axes[0].start]), axes[0].extent
    for axis in axes[1:]:
        starts = np.add.outer(np.arange(axis.start, axis.end + 1, axis.gap + 1) * pitch, starts).ravel()
        pitch *= axis.extent
    return [*starts.tolist()]
