"""High-level calls that choose by a mask."""

from enum import IntEnum

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_bound, check_call, expect_whole_blocks
from aicprof.profiler.library.matrices import scratch_of, usable_scratch
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import BLOCK_BYTES, MAX_REPEATS, REPEAT_BYTES, Pipe, ceil_div, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select, set_cmp_mask
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, KeptElements, gather_mask
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number, float32, half, int16, uint8, uint16
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor

_HALVES = REPEAT_BYTES // 2  # in a repeat
# By the size of a mask's elements: a type whose cast to half keeps all but 0 away from 0, and its mode.
_MASK_CASTS = {
    1: (uint8, RoundMode.CAST_NONE),
    2: (int16, RoundMode.CAST_NONE),
    4: (float32, RoundMode.CAST_ODD),
}


def _pack_mask(dst: LocalTensor, mask: LocalTensor, rows: int, mask_columns: int, used_bytes: int) -> None:
    """Drops the padding of the mask's rows."""
    expect_whole_blocks(mask_columns, mask.dtype)
    strides = GatherMaskParams(1, rows, mask_columns * mask.dtype.itemsize // BLOCK_BYTES)
    pairs = mask.reinterpret_cast(uint16)
    gather_mask(dst.reinterpret_cast(uint16), pairs, KeptElements.EVERY_ELEMENT, strides, used_bytes // 2)
    pipe_barrier(Pipe.V)


@composite("SelectWithBytesMask")
def select_by_bytes(
    dst: LocalTensor,
    src0: LocalTensor | Number,
    src1: LocalTensor | Number,
    mask: LocalTensor,
    rows: int,
    columns: int,
    mask_columns: int,
    work: LocalTensor | None = None,
    reuses_mask: bool = False,
    src_size: int | None = None,
) -> None:
    """Takes `src0` where the mask is 0, and else `src1`. One of them is a number.

    A mask with longer rows is packed first: in place, if the call `reuses_mask`. `src_size` is the size that
    a C++ tensor gives for itself, which is how many elements the vendor's call works on.
    """
    tensor, value, mode = src0, src1, CmpMode.EQ
    if not isinstance(src0, LocalTensor):
        tensor, value, mode = src1, src0, CmpMode.NE
    assert isinstance(tensor, LocalTensor)
    count, itemsize = rows * columns, mask.dtype.itemsize
    if itemsize not in _MASK_CASTS:
        raise KernelError(Message("the mask of Select has elements of 8 B: give it a type of 1, 2 or 4 B"))
    packs = columns != mask_columns and rows > 1
    packed_bytes = round_up(count * itemsize, BLOCK_BYTES) if packs and not reuses_mask else 0
    need = ScratchNeed(work, packed_bytes + 4 * REPEAT_BYTES, packed_bytes + REPEAT_BYTES + 2 * BLOCK_BYTES)
    check_call(
        "Select", {"dst": (dst, count)}, {"src": (tensor, count), "mask": (mask, rows * mask_columns)}, need
    )
    check_bound(SizeRule("maskLastAxis", least=columns), mask_columns)
    if src_size is not None:
        check_bound(SizeRule("src.GetSize()", least=count, kind="invalid-argument"), src_size)
        check_bound(SizeRule("src.GetSize()", most=count, kind="discouraged"), src_size)

    unit_bytes = REPEAT_BYTES + _HALVES // 8  # for a repeat of the mask as halves, and its bits
    work, room_bytes = usable_scratch(work, packed_bytes + unit_bytes)
    size = _HALVES * max(
        1, min(ceil_div(count, _HALVES), (room_bytes - packed_bytes) // unit_bytes, MAX_REPEATS)
    )
    pool = scratch_of(work, packed_bytes + size // _HALVES * unit_bytes, uint8)
    halves, bits = pool[packed_bytes:].reinterpret_cast(half), pool[packed_bytes + 2 * size :]
    pipe_barrier(Pipe.V)
    if packs:
        expect_whole_blocks(columns, tensor.dtype)
        packed = mask if reuses_mask else pool
        _pack_mask(packed, mask, rows, mask_columns, columns * itemsize)
        mask = packed
    mask_type, rounding = _MASK_CASTS[itemsize]
    for first in range(0, count, size):
        do = OperationChain(min(size, count - first))
        do(cast, halves, mask.reinterpret_cast(mask_type)[first:], rounding)
        if mode is CmpMode.NE and mask_type == float32:  # its bits may be a NaN, which is not unequal to 0
            do.in_whole_repeats(half)(compare_scalar, bits, halves, 0, CmpMode.EQ)
            words = bits.reinterpret_cast(uint16)
            OperationChain(ceil_div(do.count, 16))(vector.bitwise_not, words, words)
        else:
            do.in_whole_repeats(half)(compare_scalar, bits, halves, 0, mode)
        do(select, dst[first:], bits, tensor[first:], value)


class DropOutMode(IntEnum):
    """The vendor's `dropOutMode`."""

    BY_SHAPE, PADDED_BYTES, BYTES, BITS, PADDED_BITS = range(5)


@composite("DropOutBitModeInit")
def prepare_dropout(work: LocalTensor | None = None) -> None:
    """Puts 0 into the compare register, from where `Select` takes the value for what is dropped."""
    zeros = scratch_of(work, _HALVES, int16)
    OperationChain(_HALVES)(moves.duplicate, zeros, 0)
    set_cmp_mask(zeros)
    pipe_barrier(Pipe.V)


@composite("DropOut")
def dropout(
    dst: LocalTensor,
    src: LocalTensor,
    mask: LocalTensor,
    keep: Number,
    rows: int,
    columns: int,
    mask_columns: int,
    work: LocalTensor | None = None,
    mode: int = DropOutMode.BY_SHAPE,
    is_prepared: bool = False,
) -> None:
    """src / keep where the mask is 1, and else 0. A mask with shorter rows is one of bits.

    If the mask's rows have padding, they are packed in place.
    """
    count, mode = rows * columns, mode or _mode_by_shape(columns, mask_columns)
    check_bound(SizeRule("dropOutMode", most=max(DropOutMode)), mode)
    by_bits = mode in (DropOutMode.BITS, DropOutMode.PADDED_BITS)
    used_bytes = columns // 8 if by_bits else columns
    touched_bytes = 0 if by_bits and is_prepared else REPEAT_BYTES // (1 if by_bits else 4)
    sources = {"src": (src, count), "mask": (mask, rows * used_bytes)}
    check_call("DropOut", {"dst": (dst, count)}, sources, ScratchNeed(work, 2 * REPEAT_BYTES, touched_bytes))
    if not 0 < float(keep) <= 1:
        message = Message(
            "DropOut has a keepProb of {keep}, which is not a probability above 0.", keep=float(keep)
        )
        current_core().report(
            "invalid-argument", message, Message("Give it a value between 0 and 1."), "DropOut"
        )
    if mode in (DropOutMode.PADDED_BYTES, DropOutMode.PADDED_BITS) and rows > 1:
        check_bound(SizeRule("srcLastAxis", multiple_of=16 if by_bits else 2), columns)
        check_bound(SizeRule("maskLastAxis", least=used_bytes), mask_columns)
        _pack_mask(mask, mask, rows, mask_columns, used_bytes)
    factor = 1 / float(keep) if keep else np.inf
    if by_bits:
        if not is_prepared:
            prepare_dropout(work)
        OperationChain(count)(select, dst, mask, src, 0)
        OperationChain(count)(vector.muls, dst, dst, factor)
    else:
        _drop_by_bytes(dst, src, mask, factor, count, work)


def _mode_by_shape(columns: int, mask_columns: int) -> DropOutMode:
    if mask_columns >= columns:
        return DropOutMode.BYTES if mask_columns == columns else DropOutMode.PADDED_BYTES
    return DropOutMode.BITS if 8 * mask_columns == columns else DropOutMode.PADDED_BITS


def _drop_by_bytes(
    dst: LocalTensor, src: LocalTensor, mask: LocalTensor, factor: float, count: int, work: LocalTensor | None
) -> None:
    """Multiplies by the mask, which reaches floats by way of halves."""
    element_bytes = half.itemsize if src.dtype == half else half.itemsize + float32.itemsize
    work, room_bytes = usable_scratch(work, BLOCK_BYTES * element_bytes)
    size = BLOCK_BYTES * max(1, min(ceil_div(count, BLOCK_BYTES), room_bytes // element_bytes // BLOCK_BYTES))
    halves = scratch_of(work, size * element_bytes // half.itemsize, half)
    factors = halves if src.dtype == half else halves[size:].reinterpret_cast(float32)
    for first in range(0, count, size):
        do, y = OperationChain(min(size, count - first)), dst[first:]
        do(cast, halves, mask[first:], RoundMode.CAST_NONE)
        if factors is not halves:
            do(cast, factors, halves, RoundMode.CAST_NONE)
        do(vector.mul, y, src[first:], factors)
        do(vector.muls, y, y, factor)
