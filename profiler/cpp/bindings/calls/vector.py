"""The basic calls of the Vector unit, as C++ spells them."""

import functools
from collections.abc import Callable
from typing import Any

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.pointers import on_chip, slot_holding
from aicprof.profiler.cpp.bindings.wire import TYPES
from aicprof.profiler.library import layouts
from aicprof.profiler.ops.vector import (
    casts,
    comparisons,
    elementwise,
    mask_register,
    masked_calls,
    moves,
    result_registers,
    shuffles,
    sorting,
)
from aicprof.profiler.recording.dtypes import DType, uint8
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


def _tensors_at(pointers: tuple[int, ...], dtype: DType) -> list[LocalTensor]:
    addresses = [on_chip(pointer) for pointer in pointers]
    if (slot := slot_holding(min(addresses), max(addresses))) is None:
        raise KernelError(
            Message("TransDataTo5HD needs the 16 addresses of each list to lie in one buffer of UB")
        )
    whole = LocalTensor.on(slot, 0, slot.buffer.size_bytes, uint8)
    return [whole[address - slot.address :].reinterpret_cast(dtype) for address in addresses]


def _transpose_images(dst: LocalTensor, src: LocalTensor, work: LocalTensor, kind: str, *shape: int) -> None:
    if kind == "TRANSPOSE_ND2ND_B16":
        shuffles.transpose(dst, src)
    elif kind != "TRANSPOSE_TYPE_NONE":
        layouts.transpose_images(dst, src, work, kind == "TRANSPOSE_NCHW2NHWC", *shape)
        mask_register.mark_unknown("Transpose")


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
    "SetDeqScale": casts.set_deq_scale,
    "SetMaskMode": mask_register.timed(mask_register.set_mask_mode),
    "SetVectorMask": mask_register.timed(mask_register.set_mask),
    "SetLeadingMask": mask_register.timed(mask_register.set_leading_mask),
    "ReduceParts": masked_calls.reduce_parts,
    **{name: functools.partial(masked_calls.reduce_fully, name) for name in masked_calls.FULL_REDUCTIONS},
    "GetAccVal": lambda type_name: result_registers.accumulated_bits(TYPES[type_name]),
    "Brcb": masked_calls.brcb,
    "Transpose": shuffles.transpose,
    "TransposeImages": _transpose_images,
    "TransDataTo5HD": shuffles.trans_data_to_5hd,
    "TransDataTo5HDAt": _transpose_at,
    "Gather": masked_calls.gather,
    "Gatherb": masked_calls.gather_blocks,
    "GatherMask": masked_calls.gather_mask,
    "Sort32": sorting.sort32,
    "MrgSort": sorting.merge_sort,
    "MrgSortUntilExhausted": sorting.merge_until_exhausted,
    "GetMrgSortResult": result_registers.merged_counts,
}
