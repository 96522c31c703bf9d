"""Calls that prepare a core for a kernel: they reset its modes, or load its caches."""

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.ops.atomics import set_atomic
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.mask_register import reset_mask
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.tensors import GlobalTensor

# From the reference's page on ICachePreLoad.
_INSTRUCTION_CACHE_KIB = {CoreKind.CUBE: 32, CoreKind.VECTOR: 16}
_PRELOAD_UNIT_KIB = 2


def init_soc_state() -> None:
    reset_mask()
    set_atomic(None)


def preload_data(tensor: GlobalTensor, offset_bytes: int) -> None:
    """Puts a line into the scalar unit's cache. It is a hint, and so cannot fault."""
    core, offset = current_core(), tensor.offset + offset_bytes
    core.recorder.note(Message("DataCachePreload takes no time here, and its line is in the cache at once."))
    if 0 <= offset < len(tensor.array.data):
        cache = core.scalar_cache
        cache.access(tensor.array.buffer_id, offset // cache.line_bytes, mask=0, writes=False)


def preload_instructions(length: int) -> None:
    """`length` is in units of 2 KiB, and must stay below the size of the cache."""
    require_call("ICachePreLoad")
    core = current_core()
    core.recorder.note(
        Message("ICachePreLoad saves no time here: misses in the instruction cache are not modelled.")
    )
    asked_kib, size_kib = length * _PRELOAD_UNIT_KIB, _INSTRUCTION_CACHE_KIB[core.kind or CoreKind.CUBE]
    if not 0 <= asked_kib < size_kib:
        message = Message(
            "ICachePreLoad asks for {asked_kib} KiB, and this core's instruction cache has {size_kib} KiB.",
            asked_kib=asked_kib,
            size_kib=size_kib,
        )
        advice = Message("Give a length from 0 to {most}.", most=size_kib // _PRELOAD_UNIT_KIB - 1)
        core.report("invalid-argument", message, advice, "ICachePreLoad")
