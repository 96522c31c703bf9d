"""High-level calls that choose by a mask."""

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.library.chains import OperationChain, T
from aicprof.profiler.library.matrices import scratch_of, usable
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, round_up
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.core import composite
from aicprof.profiler.recording.dtypes import Number, half, per_block, uint8
from aicprof.profiler.recording.tensors import LocalTensor

_HALVES = REPEAT_BYTES // 2
_MOST_AT_ONCE = 2048


@composite("SelectWithBytesMask")
def select_by_bytes(
    dst: T,
    src0: T | Number,
    src1: T | Number,
    mask: T,
    rows: int,
    columns: int,
    mask_columns: int,
    work: T | None = None,
) -> None:
    """Takes `src0` where the mask is 0, and else `src1`. One of them is a number."""
    if mask.dtype.itemsize != 1:
        raise InputError("SelectWithBytesMask is supported only for a mask of bool, int8 or uint8")
    tensor, value, mode = (
        (src0, src1, CmpMode.EQ) if isinstance(src0, LocalTensor) else (src1, src0, CmpMode.NE)
    )
    assert isinstance(tensor, LocalTensor)
    if columns == mask_columns:
        rows, columns = 1, rows * columns
    unit_bytes = REPEAT_BYTES + BLOCK_BYTES  # for a repeat of the mask as halves, and its bits
    work, room = usable(work, unit_bytes)
    size = min(round_up(columns, _HALVES), max(room // unit_bytes, 1) * _HALVES)
    pool = scratch_of(work, size // _HALVES * unit_bytes, uint8)
    halves, bits = pool.reinterpret_cast(half), pool[2 * size :]
    for row in range(rows):
        for first in range(0, columns, size):
            do, at = OperationChain(min(size, columns - first)), row * columns + first
            do(cast, halves, mask[row * mask_columns + first :].reinterpret_cast(uint8), RoundMode.CAST_NONE)
            OperationChain(round_up(do.count, _HALVES))(compare_scalar, bits, halves, 0, mode)
            do(select, dst[at:], bits, tensor[at:], value)


@composite("DropOut")
def dropout(
    dst: T, src: T, mask: T, keep: Number, rows: int, columns: int, mask_columns: int, work: T | None = None
) -> None:
    """src / keep where the mask is 1, and else 0. A mask with shorter rows is one of bits."""
    by_bits, pitch = mask_columns < columns, round_up(columns, per_block(src.dtype))
    if pitch == columns == mask_columns * (8 if by_bits else 1):
        rows, columns, pitch = 1, rows * columns, rows * columns
    size = min(round_up(columns, _HALVES), _MOST_AT_ONCE)
    floats = scratch_of(work, _HALVES if by_bits else size * 3 // 2)
    for row in range(rows):
        y, x, own = dst[row * pitch :], src[row * pitch :], mask[row * round_up(mask_columns, BLOCK_BYTES) :]
        if by_bits:
            OperationChain(columns)(select, y, own, x, 0)
            continue
        for first in range(0, columns, size):
            do, factors = OperationChain(min(size, columns - first)), floats[size:].reinterpret_cast(half)
            do(cast, factors, own[first:], RoundMode.CAST_NONE)
            if src.dtype != half:
                do(cast, floats, factors, RoundMode.CAST_NONE)
            do(v.mul, y[first:], x[first:], factors if src.dtype == half else floats)
    OperationChain(rows * pitch)(v.muls, dst, dst, 1 / float(keep))
