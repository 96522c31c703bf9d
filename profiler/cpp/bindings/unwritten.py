"""The unwritten values in a kernel's own variables, as runtime/shadows.cpp tells of them."""

import ctypes
from collections.abc import Callable
from typing import Any

from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings import pointers
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.calls.table import IN_A_KERNEL
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.shadows.unwritten import ADDRESS, BRANCH
from aicprof.profiler.recording.shadows.unwritten_number import origin_of, value_of

_GIVE_A_REGISTER = (
    "GatherMask",
    "GetAccVal",
    "GetMrgSortResult",
    "GetReduceMaxMinCount",
    "GetGatherMaskRemainCount",
)


def show_ub(core: Core, runtime: ctypes.CDLL) -> None:
    """As a block begins, C++ learns where its UB and the shadow of that are."""
    if core.recorder.computes:
        ub, shadow = core.memory(Memory.UB), core.shadows.of_memory(Memory.UB)
        runtime.aicprof_shadow_ub(ub.ctypes.data, len(ub), shadow.bits.ctypes.data)


class UnwrittenScalars:
    def __init__(self, core: Core, memory: DeviceMemory, runtime: ctypes.CDLL) -> None:
        self._core, self._memory = core, memory
        self._reply_origin = ctypes.c_int32.in_dll(runtime, "aicprof_reply_origin")

    def calls(self) -> Calls:
        return {
            "ReadUnwritten": self._read,
            "DividedByZero": self._divided_by_zero,
            "StoredUnwritten": self._stored,
            "UsedUnwritten": self._used,
            **{name: self._marking(IN_A_KERNEL[name]) for name in _GIVE_A_REGISTER if name in IN_A_KERNEL},
        }

    def _read(self, address: int, size_bytes: int) -> int:
        """Returns the origin of the unwritten bytes at an address, or 0."""
        if self._memory.is_on_device(address):
            tensor = self._memory.tensor(address, uint8)
            buffer, start = tensor.array.buffer_id, tensor.offset
        else:
            start = pointers.on_chip(address)
            buffer = pointers.slot_at("UB", start).buffer_id
        return self._core.shadows.read_element(buffer, start, size_bytes, Message("The scalar unit")) or 0

    def _divided_by_zero(self) -> int:
        """Returns the origin of the result, which is followed as an unwritten value is."""
        return self._core.recorder.unwritten.division_here(self._core.report.kernel)

    def _stored(self) -> None:
        self._core.shadows.changes += 1

    def _used(self, origin: int, is_branch: bool) -> None:
        self._core.recorder.unwritten.is_used(origin, BRANCH if is_branch else ADDRESS)

    def _marking(self, call: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the call, which then also tells C++ the origin of an unwritten result."""

        def marked(*arguments: Any) -> Any:
            number = call(*arguments)
            self._reply_origin.value = origin_of(number) or 0
            return value_of(number)

        return marked
