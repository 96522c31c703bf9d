"""What each of the host's calls is to the runtime."""

from collections.abc import Callable

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.bindings.host_libraries import HostLibraries
from aicprof.profiler.model.hardware import CoreKind, Memory
from aicprof.profiler.model.program import CopyDirection
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.runtime.elapsed import elapsed_ms

# By their values in aclrtMemcpyKind.
_COPY_KINDS = (
    "ACL_MEMCPY_HOST_TO_HOST",
    "ACL_MEMCPY_HOST_TO_DEVICE",
    "ACL_MEMCPY_DEVICE_TO_HOST",
    "ACL_MEMCPY_DEVICE_TO_DEVICE",
)


class HostBindings:
    def __init__(self, recorder: Recorder, memory: DeviceMemory) -> None:
        self._recorder, self._memory, self._runtime = recorder, memory, recorder.host

    def calls(self) -> Calls:
        memory, chip, runtime = self._memory, self._recorder.chip, self._runtime
        return {
            "aclInit": lambda: runtime.log("aclInit"),
            "aclrtSetDevice": runtime.set_device,
            "aclrtResetDevice": self._waiting(runtime.reset_device),
            "Close": self._waiting(runtime.close),
            "Create": runtime.create,
            "Destroy": self._waiting(runtime.destroy),
            "CurrentContext": runtime.current_context,
            "aclrtSynchronizeStream": self._waiting(runtime.synchronise_stream),
            "aclrtSynchronizeEvent": self._waiting(runtime.synchronise_event),
            "aclrtSynchronizeDevice": self._waiting(runtime.synchronise_device),
            "aclrtRecordEvent": runtime.record_event,
            "aclrtResetEvent": runtime.reset_event,
            "aclrtStreamWaitEvent": runtime.wait_event,
            "aclrtEventElapsedTime": self._elapsed_bits,
            "aclrtMalloc": memory.malloc,
            "aclrtMallocHost": memory.malloc_host,
            "aclrtFree": lambda address: memory.free(address, on_device=True),
            "aclrtFreeHost": lambda address: memory.free(address, on_device=False),
            "CheckDirection": self._check_direction,
            "Copy": self._copy,
            "Copied": self._copied,
            "SaveMarks": memory.save_marks,
            "CoreCount": lambda vector: chip.core_count(CoreKind.VECTOR if vector else CoreKind.CUBE),
            "MemorySize": self._memory_size,
            **HostLibraries(self._recorder).calls(),
        }

    def _waiting(self, call: Callable[..., None]) -> Callable[..., None]:
        def waiting(*arguments: object) -> None:
            call(*arguments)
            self._memory.guard_pending()

        return waiting

    def _elapsed_bits(self, start: int, end: int) -> int:
        """The milliseconds between two events, as the bits of a float."""
        return int(np.float32(elapsed_ms(self._recorder, start, end)).view(np.uint32))

    def _check_direction(self, dst: int, src: int, kind: int) -> None:
        target, source = (
            "DEVICE" if self._memory.is_on_device(address) else "HOST" for address in (dst, src)
        )
        actual = f"ACL_MEMCPY_{source}_TO_{target}"
        if kind != _COPY_KINDS.index(actual):
            self._recorder.warn(
                Message(
                    "the kind of this copy is not the direction of its addresses: give {kind}", kind=actual
                )
            )

    def _copy(self, dst: int, room: int, src: int | None, size: int, stream: int | None) -> None:
        """With no `src` it is a memset. The bytes move between this and `_copied`."""
        memory = self._memory
        memory.check_access(dst, room, size)
        if src is not None:
            memory.check_access(src, size, size)
        regions = [
            region
            for address, writes in ((src, False), (dst, True))
            if address and (region := memory.region(address, size, writes))
        ]
        name = "aclrtMemset" if src is None else "aclrtMemcpy"
        if stream is not None:
            name += "Async"
        self._runtime.copy(name, self._direction(dst, src), size, regions, stream)
        memory.lift_guards()

    def _direction(self, dst: int, src: int | None) -> CopyDirection:
        if not self._memory.is_on_device(dst):
            return "to host"
        return "within" if src is None or self._memory.is_on_device(src) else "to device"

    def _copied(self, dst: int, src: int | None, size: int, is_queued: bool) -> None:
        self._memory.filled(dst, src, size)
        if is_queued:
            self._memory.await_result(dst, size)
        self._memory.guard_pending()

    def _memory_size(self, name: str) -> int:
        chip = self._recorder.chip
        if name == "HBM":
            return chip.hbm.size_bytes or chip.lacks("hbm.size_bytes")
        if name == "RESERVED":
            raise KernelError(Message("CoreMemType::RESERVED is not a memory: name one, such as UB"))
        if name == "L2":
            return chip.l2.size_bytes
        return chip.memory(Memory[name.replace("_", "")]).size_bytes
