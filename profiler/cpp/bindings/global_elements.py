"""The scalar unit's accesses to global memory, as runtime/elements.cpp reports them."""

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.global_elements import bypass_cache, touch_element, touch_line

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_MASK_BITS = 64


class GlobalElements:
    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory

    def calls(self) -> Calls:
        """Each takes the address that comes beside the message."""
        return {
            "IsGlobal": self._memory.is_on_device,
            "TouchGlobal": self._touch,
            "TouchGlobalMore": self._touch_more,
            "BypassCache": self._bypass,
            "InvalidateCache": self._invalidate,
        }

    def _touch(self, address: int, size_bytes: int, writes: bool, how: str) -> int:
        """Returns the length of the line in which C++ may count further accesses by itself, or 0."""
        core = current_core()
        if how == "pointer":
            tensor = self._memory.tensor(address, uint8)
            if size_bytes > tensor.size_bytes:
                if writes:
                    raise tensor.out_of_bounds(Message("the write"), size_bytes)
                return 0
            data = tensor.array.data[tensor.offset : tensor.offset + size_bytes]
            touch_element(core, tensor.array.buffer_id, tensor.offset, data, writes, by_pointer=True)
        else:
            tensor = self._memory.tensor(address, _UNSIGNED[size_bytes])
            tensor.touch(0, writes)
        line_bytes = core.scalar_cache.line_bytes
        if not core.recorder.computes:  # each access to a line with marks must be checked
            start = tensor.offset // line_bytes * line_bytes
            marks = core.recorder.uncomputed[tensor.array.buffer_id].settled()
            if any(marks.data[start : start + line_bytes]):
                return 0
        return line_bytes if line_bytes <= min(tensor.size_bytes, _MASK_BITS) else 0

    def _touch_more(self, address: int, mask: int, writes: bool, accesses: int) -> None:
        core, tensor = current_core(), self._memory.tensor(address, uint8)
        line = tensor.offset // core.scalar_cache.line_bytes
        touch_line(core, tensor.array.buffer_id, line, mask, writes, accesses)

    def _invalidate(self, address: int, entire: bool) -> None:
        self._memory.tensor(address, uint8).invalidate_cache(entire)

    def _bypass(self, address: int, size_bytes: int, writes: bool) -> None:
        tensor = self._memory.tensor(address, uint8)
        if size_bytes > tensor.size_bytes:
            raise tensor.out_of_bounds(Message("the access"), size_bytes)
        data = tensor.array.data[tensor.offset : tensor.offset + size_bytes]
        bypass_cache(current_core(), tensor.array.buffer_id, tensor.offset, data, writes)
