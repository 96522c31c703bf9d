"""High-level calls that choose by a mask with a byte for each element."""

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.library.chains import NOTE, OperationChain, T
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, round_up
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import Number, half, uint8
from aicprof.profiler.recording.tensors import LocalTensor

_HALVES = REPEAT_BYTES // 2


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
    current_core().recorder.note(NOTE)
    tensor, value, mode = (
        (src0, src1, CmpMode.EQ) if isinstance(src0, LocalTensor) else (src1, src0, CmpMode.NE)
    )
    assert isinstance(tensor, LocalTensor)
    if columns == mask_columns:
        rows, columns = 1, rows * columns
    unit_bytes = REPEAT_BYTES + BLOCK_BYTES  # for a repeat of the mask as halves, and its bits
    work = work if work is not None and work.size_bytes >= unit_bytes else None
    room = spare_bytes()[1] if work is None else work.size_bytes
    size = min(round_up(columns, _HALVES), max(room // unit_bytes, 1) * _HALVES)
    pool = spare_ub(size // _HALVES * unit_bytes, uint8) if work is None else work.reinterpret_cast(uint8)
    halves, bits = pool.reinterpret_cast(half), pool[2 * size :]
    for row in range(rows):
        for first in range(0, columns, size):
            do, at = OperationChain(min(size, columns - first)), row * columns + first
            do(cast, halves, mask[row * mask_columns + first :].reinterpret_cast(uint8), RoundMode.CAST_NONE)
            OperationChain(round_up(do.count, _HALVES))(compare_scalar, bits, halves, 0, mode)
            do(select, dst[at:], bits, tensor[at:], value)
