"""High-level calls between whole numbers and floats. Scales and offsets are numbers, or by column."""

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.library.chains import OperationChain, T
from aicprof.profiler.library.matrices import PER_BLOCK, nearest, scratch_of, usable, with_row
from aicprof.profiler.model.hardware import BLOCK_BYTES, Pipe, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather_mask
from aicprof.profiler.recording.core import composite
from aicprof.profiler.recording.dtypes import Number, float32, half, per_block
from aicprof.profiler.recording.tensors import LocalTensor

_MULTIPLY, _ADD = (v.mul, v.muls), (v.add, v.adds)


def _apply(adds: bool, y: T, other: T | Number, rows: int, columns: int) -> None:
    with_tensor, with_number = _ADD if adds else _MULTIPLY
    if isinstance(other, LocalTensor):
        with_row(with_tensor, y, y, other, rows, columns)
    else:
        OperationChain(rows * columns)(with_number, y, y, float(other))


def _rows_that_fit(work: T | None, row_bytes: int, fixed_bytes: int) -> int:
    _, room = usable(work, row_bytes + fixed_bytes)
    return max(1, (room - fixed_bytes) // row_bytes)


@composite("AscendQuant")
def quantise(
    dst: T, src: T, scale: T | Number, offset: T | Number, count: int, columns: int = 0, work: T | None = None
) -> None:
    """src × scale + offset, computed in halves and rounded to int8. Tensors of those have `columns`."""
    if columns and (count % columns or columns % BLOCK_BYTES):
        raise KernelError(
            f"AscendQuant has {count} elements in rows of {columns}: make whole rows of whole blocks"
        )
    width = columns or BLOCK_BYTES
    converted = [each for each in (scale, offset) if isinstance(each, LocalTensor) and each.dtype != half]
    step = min(_rows_that_fit(work, 2 * width, 2 * width * len(converted)) * width, round_up(count, width))
    y = scratch_of(work, step + width * len(converted), half)
    factors, place = [], step
    for each in (scale, offset):
        if isinstance(each, LocalTensor) and each.dtype != half:
            OperationChain(width)(cast, y[place:], each, RoundMode.CAST_NONE)
            each, place = y[place:], place + width
        factors.append(each)
    for first in range(0, count, max(1, step)):
        do = OperationChain(min(step, count - first))
        if src.dtype == half:
            do(v.adds, y, src[first:], 0)
        else:
            do(cast, y, src[first:], RoundMode.CAST_NONE)
        for adds, each in enumerate(factors):
            _apply(bool(adds), y, each, *((do.count // columns, columns) if columns else (1, do.count)))
        do(cast, dst[first:], y, RoundMode.CAST_RINT)


@composite("AscendDequant")
def dequantise(
    dst: T, src: T, scale: T | Number, rows: int, columns: int, used: int, work: T | None = None
) -> None:
    """int32 × scale. Each row of `dst` takes whole blocks. A scale of uint64 has a float in its low half."""
    if columns % PER_BLOCK or used > columns:
        raise KernelError(f"AscendDequant has rows of {columns}, and uses {used}: make them whole blocks")
    at_once, pitch = (
        min(rows, _rows_that_fit(work, 4 * columns, 4 * columns)),
        round_up(columns, per_block(dst.dtype)),
    )
    factors = scratch_of(work, (at_once + 1) * columns)
    y = factors[columns:]
    if isinstance(scale, LocalTensor):
        if scale.dtype.itemsize == 8:
            gather_mask(factors, scale.reinterpret_cast(float32), 1, GatherMaskParams(1, 1, 0), 2 * used)
            pipe_barrier(Pipe.V)
        elif scale.dtype == float32:
            OperationChain(used)(v.adds, factors, scale, 0)
        else:
            OperationChain(used)(cast, factors, scale, RoundMode.CAST_NONE)
        scale = factors
    for first in range(0, rows, at_once):
        count = min(at_once, rows - first)
        do = OperationChain(count * columns)
        do(cast, y, src[first * columns :], RoundMode.CAST_NONE)
        _apply(False, y, scale, count, columns)
        if dst.dtype == float32:
            do(v.adds, dst[first * pitch :], y, 0)
        elif pitch == columns:
            do(cast, dst[first * pitch :], y, nearest(dst.dtype))
        else:
            for row in range(count):
                cast(dst[(first + row) * pitch :], y[row * columns :], nearest(dst.dtype), columns)
            pipe_barrier(Pipe.V)


@composite("AscendAntiQuant")
def antiquantise(
    dst: T, src: T, scale: T | Number, offset: T | Number | None, rows: int, columns: int, groups: int = 1
) -> None:
    """scale × (src + offset), from int8 to half. Each of `groups` of rows has its own scales."""
    if dst.dtype != half:
        raise InputError("AscendAntiQuant is supported only into half")
    if groups < 1 or rows % groups:
        raise KernelError(f"AscendAntiQuant cannot put {rows} rows into {groups} equal groups")
    OperationChain(rows * columns)(cast, dst, src, RoundMode.CAST_NONE)
    for group in range(groups):
        for adds, each in ((True, offset), (False, scale)):
            if each is not None:
                own = each[group * columns :] if isinstance(each, LocalTensor) else each
                _apply(adds, dst[group * rows // groups * columns :], own, rows // groups, columns)
