"""The host's calls: memory, streams, and questions about the chip."""

from aicprof.profiler.cpp.calls import Calls
from aicprof.profiler.cpp.device_memory import DeviceMemory
from aicprof.profiler.errors import KernelError
from aicprof.profiler.hardware import CoreKind, Memory
from aicprof.profiler.recording.recorder import Recorder


class Host:
    """A stream is a number. 0, a null pointer, is the default one."""

    def __init__(self, recorder: Recorder, memory: DeviceMemory) -> None:
        self._recorder, self._memory = recorder, memory
        self._is_open = [True]
        self._busy: set[int] = set()

    def calls(self) -> Calls:
        memory, chip = self._memory, self._recorder.chip
        return {
            "aclrtCreateStream": self._create_stream,
            "aclrtDestroyStream": self._destroy_stream,
            "aclrtSynchronizeStream": lambda stream: self._busy.discard(self._open(stream)),
            "aclrtMalloc": memory.malloc,
            "aclrtMallocHost": memory.malloc_host,
            "aclrtFree": lambda address: memory.free(address, True),
            "aclrtFreeHost": lambda address: memory.free(address, False),
            "aclrtMemcpy": self._check_copy,
            "Copied": memory.filled,
            "aclrtMemset": self._set,
            "CoreCount": lambda vector: chip.core_count(CoreKind.VECTOR if vector else CoreKind.CUBE),
            "MemorySize": self._memory_size,
        }

    def launching_on(self, stream: int) -> None:
        self._busy.add(self._open(stream))
        if len(self._busy) > 1:
            self._recorder.note(
                "Launches on different streams are timed one after the other; a chip may overlap them."
            )

    def _open(self, stream: int) -> int:
        if stream >= len(self._is_open) or not self._is_open[stream]:
            raise KernelError(
                "this stream was never created, or is destroyed: give one from aclrtCreateStream, or nullptr"
            )
        return stream

    def _create_stream(self) -> int:
        self._is_open.append(True)
        return len(self._is_open) - 1

    def _destroy_stream(self, stream: int) -> None:
        if 0 < stream < len(self._is_open):
            self._is_open[stream] = False
            self._busy.discard(stream)

    def _check_copy(self, dst: int, room: int, src: int, size: int) -> None:
        self._memory.check_access(dst, room, size)
        self._memory.check_access(src, size, size)

    def _set(self, dst: int, room: int, size: int) -> None:
        self._memory.check_access(dst, room, size)
        self._memory.filled(dst, None, size)

    def _memory_size(self, name: str) -> int:
        chip = self._recorder.chip
        if name == "HBM":
            return chip.hbm.size_bytes or chip.lacks("hbm.size_bytes")
        return chip.l2.size_bytes if name == "L2" else chip.memory(Memory[name.replace("_", "")]).size_bytes
