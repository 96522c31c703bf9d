"""The basic calls of the Vector unit, as C++ spells them."""

import functools
from collections.abc import Callable
from typing import Any

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.pointers import memory_start, on_chip, slot_at, slot_holding
from aicprof.profiler.cpp.bindings.wire import TYPES
from aicprof.profiler.library import images
from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.ops.vector import (
    casts,
    comparisons,
    dequantising,
    elementwise,
    emulated,
    mask_register,
    masked_calls,
    moves,
    reductions,
    result_registers,
    saturation,
    shuffles,
    sorting,
)
from aicprof.profiler.ops.vector.mask_register import Shape
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType, int16, uint8
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.tensors import LocalTensor


def _masked(operation: Callable[..., None]) -> Callable[..., None]:
    """Returns the operation with a `Count` or a `Masked` as its last argument."""

    def call(*arguments: Any) -> None:
        operands, shape = arguments[:-1], arguments[-1]
        operation(*operands, **shape.keywords(operands))

    return call


def _unmasked(operation: Callable[..., None]) -> Callable[..., None]:
    """As `_masked`, for an operation that works on whole repeats."""

    def call(*arguments: Any) -> None:
        operands, shape = arguments[:-1], arguments[-1]
        operation(*operands, **shape.unmasked_keywords())

    return call


def _transpose_at(type_name: str, dst: tuple[int, ...], src: tuple[int, ...], *shape: Any) -> None:
    dtype = TYPES[type_name]
    shuffles.trans_data_to_5hd(_tensors_at(dst, dtype), _tensors_at(src, dtype), *shape)


def _transpose_listed(type_name: str, dst: LocalTensor, src: LocalTensor, *shape: Any) -> None:
    with parts_of("TransDataTo5HD"):
        _transpose_at(type_name, shuffles.load_addresses(dst), shuffles.load_addresses(src), *shape)


def _tensors_at(pointers: tuple[int, ...], dtype: DType) -> list[LocalTensor]:
    addresses = [on_chip(pointer) for pointer in pointers]
    if (slot := slot_holding(min(addresses), max(addresses))) is None:
        raise KernelError(
            Message("TransDataTo5HD needs the 16 addresses of each list to lie in one buffer of UB")
        )
    whole = LocalTensor.on(slot, 0, slot.buffer.size_bytes, uint8)
    return [whole[address - slot.address :].reinterpret_cast(dtype) for address in addresses]


def _bytes_in_register(call: str, address: int) -> LocalTensor:
    """The tensor at an address that a register holds. That may be the low 32 bits of a pointer into UB."""
    size_bytes = current_core().chip.memories.ub.size_bytes
    if address >= size_bytes:
        # A pointer that was shifted into the register has lost the low bits of UB's own address.
        address = round_up(
            (address - memory_start("UB") + BLOCK_BYTES - 1) % 2**32 - BLOCK_BYTES + 1, BLOCK_BYTES
        )
    if address >= size_bytes:
        raise KernelError(
            Message("{call} takes an address in UB from a register, which holds none", call=call)
        )
    slot = slot_at("UB", address)
    return LocalTensor.on(slot, 0, slot.buffer.size_bytes, uint8)[address - slot.address :]


def _select_by_register(
    dst: LocalTensor, src0: LocalTensor, third: LocalTensor, mode: str, shape: Shape
) -> None:
    """`third` is the bits where the register has a scalar, and otherwise the second source."""
    keywords = shape.keywords((dst, src0))
    if mode == "VSEL_TENSOR_SCALAR_MODE":
        comparisons.select_by_register(dst, third, src0, None, **keywords)
    elif mode == "VSEL_CMPMASK_SPR":
        comparisons.select_by_register(dst, None, src0, third, **keywords)
    else:
        bits = _bytes_in_register("Select", comparisons.address_in_register())
        comparisons.select_by_register(dst, bits, src0, third, **keywords)


def _cast_dequant(dst: LocalTensor, src: LocalTensor, has_table: bool, high_half: bool, shape: Shape) -> None:
    table = None
    if has_table and src.dtype == int16:
        if (word := casts.deq_word("CastDequant", "table")) is None:
            return
        table = _bytes_in_register("CastDequant", word * BLOCK_BYTES)
    dequantising.cast_dequant(dst, src, table, high_half, **shape.keywords((dst, src)))


def _set_deq_table(table: LocalTensor) -> None:
    table.operand("vdeq", BLOCK_BYTES)  # only to check its alignment
    casts.set_deq_word(table.address // BLOCK_BYTES, "table")


def _in_normal_mode(operation: Callable[..., None]) -> Callable[..., None]:
    """As `_masked`, for a call of several steps that does not work in counter mode."""

    def call(*arguments: Any) -> None:
        mask_register.set_mask_mode(False)
        operation(*arguments[:-1], **arguments[-1].keywords(arguments[:1]))

    return call


def _transpose_images(dst: LocalTensor, src: LocalTensor, work: LocalTensor, kind: str, *shape: int) -> None:
    if kind == "TRANSPOSE_ND2ND_B16":
        shuffles.transpose(dst, src)
    elif kind in ("TRANSPOSE_NCHW2NHWC", "TRANSPOSE_NHWC2NCHW"):
        images.transpose_images(dst, src, work, kind == "TRANSPOSE_NCHW2NHWC", *shape)
        mask_register.mark_unknown("Transpose")
    elif kind != "TRANSPOSE_TYPE_NONE":
        raise KernelError(
            Message(
                "Transpose with TransposeParamsExt has no {kind}: use ND2ND_B16, NCHW2NHWC or NHWC2NCHW",
                kind=kind,
            )
        )


CALLS: Calls = {
    **{row.name: _masked(row) for row in elementwise.ROWS.values()},
    "Copy": masked_calls.copy,
    "Duplicate": _masked(moves.duplicate),
    "Cast": _masked(casts.cast),
    "Compare": _unmasked(comparisons.compare),
    "CompareScalar": _unmasked(comparisons.compare_scalar),
    "CompareToRegister": masked_calls.compare_to_register,
    "GetCmpMask": comparisons.get_cmp_mask,
    "Select": masked_calls.select,
    "ShiftRightRounded": masked_calls.shift_right_rounded,
    "SetCmpMask": comparisons.set_cmp_mask,
    "SelectByRegister": _select_by_register,
    "SetDeqScale": casts.set_deq_word,
    "SetDeqTable": _set_deq_table,
    "CastDequant": _cast_dequant,
    "AddDeqRelu": _masked(emulated.add_deq_relu),
    "BilinearInterpolation": _in_normal_mode(emulated.bilinear_interpolation),
    "CreateVecIndexByBits": _in_normal_mode(emulated.index_by_bits),
    "SetSaturationFlag": saturation.set_saturation,
    "GetSaturationFlag": saturation.is_saturating,
    "SetMaskMode": mask_register.timed(mask_register.set_mask_mode),
    "SetVectorMask": mask_register.timed(mask_register.set_mask),
    "SetLeadingMask": mask_register.timed(mask_register.set_leading_mask),
    "ReduceParts": masked_calls.reduce_parts,
    **{name: functools.partial(masked_calls.reduce_fully, name) for name in masked_calls.FULL_REDUCTIONS},
    "AccumulateSum": _masked(reductions.accumulate_sum),
    "GetAccVal": result_registers.accumulated_bits,
    "GetReduceMaxMinCount": lambda type_name: result_registers.extreme_bits(TYPES.get(type_name)),
    "Brcb": masked_calls.brcb,
    "Transpose": shuffles.transpose,
    "TransposeImages": _transpose_images,
    "TransDataTo5HD": shuffles.trans_data_to_5hd,
    "TransDataTo5HDAt": _transpose_at,
    "TransDataTo5HDListed": _transpose_listed,
    "Gather": masked_calls.gather,
    "Gatherb": masked_calls.gather_blocks,
    "GatherMask": masked_calls.gather_mask,
    "GetGatherMaskRemainCount": result_registers.gathered_count,
    "Sort32": sorting.sort32,
    "MrgSort": sorting.merge_sort,
    "MrgSortUntilExhausted": sorting.merge_until_exhausted,
    "GetMrgSortResult": result_registers.merged_counts,
}
