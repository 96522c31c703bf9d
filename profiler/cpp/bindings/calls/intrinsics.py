"""The intrinsics that are no call of Ascend C as they are.

Such a call sets the mask for itself, and takes tensors, which have an end. An intrinsic does neither.
"""

from typing import Any

import numpy as np

from aicprof.profiler.cpp.bindings import pointers
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BLOCKS, CoreKind, round_up
from aicprof.profiler.ops import control_register
from aicprof.profiler.ops.vector import comparisons, gathers, shuffles
from aicprof.profiler.ops.vector.mask_register import Masked, lanes_of
from aicprof.profiler.ops.vector.repeats import Repeats, UnaryRepeatParams
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, uint8
from aicprof.profiler.recording.tensors import LocalTensor


def _count_in_mask() -> int | None:
    """The number of elements that the mask holds, or None in normal mode."""
    core = current_core()
    return core.mode("mask", CoreKind.VECTOR) % 2**32 if core.mode("mask_counts", CoreKind.VECTOR) else None


def _compare(dst: LocalTensor, src0: LocalTensor, src1: Any, mode: str, shape: Masked) -> None:
    """It compares whole repeats. In counter mode, the mask says how many."""
    compare: Any = comparisons.compare if isinstance(src1, LocalTensor) else comparisons.compare_scalar
    if (count := _count_in_mask()) is None:
        compare(dst, src0, src1, mode, **shape.unmasked_keywords())
    else:
        compare(dst, src0, src1, mode, round_up(count, lanes_of((src0,))), params=shape.strides)


def _source(base: int, offsets: Array, unit_bytes: int, dtype: DType) -> LocalTensor:
    """The bytes from `base` that these offsets reach. More of them would seem to race with other tensors."""
    slot = pointers.slot_at("UB", base)
    rest = LocalTensor.on(slot, 0, slot.buffer.size_bytes, uint8)[base - slot.address :]
    reach_bytes = round_up(int(offsets.max(initial=0)) + unit_bytes, BLOCK_BYTES)
    return rest[: min(reach_bytes, rest.size_bytes)].reinterpret_cast(dtype)


def _gather(dst: LocalTensor, offsets: LocalTensor, base: int, shape: Masked) -> None:
    keywords = shape.keywords((dst,))
    repeats = Repeats(dst.dtype, keywords.get("count"), keywords.get("mask"), keywords.get("repeat", 1), None)
    used = offsets.elements[: repeats.elements if repeats.active is None else repeats.repeats * repeats.lanes]
    if repeats.active is not None:
        used = used[np.isin(np.arange(len(used)) % repeats.lanes, repeats.active)]
    within_block = base % BLOCK_BYTES
    src = _source(base - within_block, used, within_block + dst.dtype.itemsize, dst.dtype)
    gathers.gather(dst, src, offsets, within_block, **keywords)


def _gather_blocks(
    dst: LocalTensor, offsets: LocalTensor, base: int, repeat: int, strides: UnaryRepeatParams
) -> None:
    src = _source(base, offsets.elements[: repeat * REPEAT_BLOCKS], BLOCK_BYTES, dst.dtype)
    gathers.gather_blocks(dst, src, offsets, repeat, strides)


def _gather_mask(dst: LocalTensor, src: LocalTensor, pattern: Any, strides: gathers.GatherMaskParams) -> None:
    gathers.gather_mask(dst, src, pattern, strides, _count_in_mask())


def _invalidate_whole_cache() -> None:
    core = current_core()
    core.end_scalar_run()
    core.scalar_cache.invalidate(buffer=-1, offset=0, entire=True)


def _core_id() -> int:
    """Blocks take the cores of their kind in turn. The Vector cores are numbered after the Cube cores."""
    core = current_core()
    kind = CoreKind.VECTOR if core.kind is None else core.kind
    first = core.chip.core_count(CoreKind.CUBE) if kind is CoreKind.VECTOR else 0
    return first + core.block_index % core.chip.core_count(kind)


CALLS: Calls = {
    "IsOnlyBuffer": pointers.is_only_buffer,
    "CompareAsSet": _compare,
    "CompareBlocks": comparisons.compare_blocks,
    "BrcbAlone": shuffles.brcb,
    "GatherAt": _gather,
    "GatherbAt": _gather_blocks,
    "GatherMaskAsSet": _gather_mask,
    "InvalidateWholeCache": _invalidate_whole_cache,
    "GetControl": control_register.read_control,
    "SetControl": control_register.write_control,
    "GetCoreId": _core_id,
}
