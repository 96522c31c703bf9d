"""AscendCL for a Python host: its names in snake case, with no status codes. A misuse raises."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import CopyDirection
from aicprof.profiler.python.session import current_recorder
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.host.streams import DEFAULT_STREAM, HostRuntime, Region
from aicprof.profiler.runtime.elapsed import elapsed_ms

_DEVICE_MEMORY, _HOST_MEMORY = "device memory", "host memory"  # kinds of resource


class Handle(NamedTuple):
    """A context, a stream or an event. Wherever a stream is asked for, None is the default one."""

    kind: str
    number: int


@dataclass(frozen=True)
class Memory:
    """Device memory, which a kernel takes as a tensor; or pinned host memory. A slice is a part of it."""

    kind: str
    origin: Location  # the line that allocated it
    whole: Array = field(repr=False)
    part: Array = field(repr=False)

    def __getitem__(self, index: Any) -> "Memory":
        part = self.part[index]
        is_view = isinstance(part, np.ndarray) and part.base is self.whole
        if not (is_view and part.flags.c_contiguous):
            raise KernelError(
                Message("a part of an allocation must be contiguous: take a slice with no step")
            )
        return replace(self, part=part)

    @property
    def array(self) -> Array:
        """Host memory's values. Ask for it again after each synchronisation: only then is it checked."""
        if self.kind == _DEVICE_MEMORY:
            raise KernelError(Message("the host cannot reach device memory: copy it with memcpy"))
        _host().touch(self.region(writes=False))
        return self.part

    def on_device(self) -> Array:
        """Device memory's values, for a kernel."""
        if self.kind != _DEVICE_MEMORY:
            raise KernelError(Message("a kernel cannot reach host memory: copy it to memory from malloc"))
        self.region(writes=False)  # raises if it was freed
        return self.part

    def region(self, writes: bool) -> Region:
        """Its bytes within their allocation. Raises `KernelError` if that was freed."""
        recorder = current_recorder()
        recorder.host.resources.require(self.kind, id(self.whole))
        name = Message("the allocation from {location}", location=self.origin)
        start = self.part.ctypes.data - self.whole.ctypes.data
        return Region(recorder.allocation(name, self.whole), name, start, start + self.part.nbytes, writes)


def init() -> None:
    _host().log("aclInit")


def finalize() -> None:
    _host().close("aclFinalize")


def set_device(device: int = 0) -> None:
    _host().set_device(device)


def reset_device(device: int = 0) -> None:
    _host().reset_device(device)


def create_context(device: int = 0) -> Handle:
    _host().set_device(device, needs_reset=False)
    return Handle("context", _host().create("context"))


def set_current_context(context: Handle) -> None:
    _host().current_context(number_of(context, "context"))


def create_stream() -> Handle:
    return Handle("stream", _host().create("stream"))


def create_event() -> Handle:
    return Handle("event", _host().create("event"))


def destroy(*handles: Handle) -> None:
    for kind, number in handles:
        _host().destroy(kind, number)


def malloc(shape: int | tuple[int, ...], dtype: DTypeLike = np.uint8) -> Memory:
    return _allocated(_DEVICE_MEMORY, "aclrtMalloc", shape, dtype)


def malloc_host(shape: int | tuple[int, ...], dtype: DTypeLike = np.uint8) -> Memory:
    return _allocated(_HOST_MEMORY, "aclrtMallocHost", shape, dtype)


def free(*memories: Memory) -> None:
    host = _host()
    for memory in memories:
        allocation = replace(memory, part=memory.whole)
        host.touch(allocation.region(writes=True), "frees")
        host.resources.release(memory.kind, id(memory.whole))
        host.log("aclrtFree" if memory.kind == _DEVICE_MEMORY else "aclrtFreeHost", "allocate")


def memcpy(dst: Memory | Array, src: Memory | Array) -> None:
    """Copies the bytes of `src` at once. As on a chip, it waits for no stream."""
    _copy("aclrtMemcpy", dst, src, None)


def memcpy_async(dst: Memory, src: Memory, stream: Handle | None = None) -> None:
    if not isinstance(dst, Memory) or not isinstance(src, Memory):
        raise KernelError(Message("a queued copy needs pinned memory on the host: take it from malloc_host"))
    _copy("aclrtMemcpyAsync", dst, src, number_of(stream))


def record_event(event: Handle, stream: Handle | None = None) -> None:
    _host().record_event(number_of(event, "event"), number_of(stream))


def stream_wait_event(stream: Handle | None, event: Handle) -> None:
    _host().wait_event(number_of(stream), number_of(event, "event"))


def synchronize_stream(stream: Handle | None = None) -> None:
    _host().synchronise_stream(number_of(stream))


def synchronize_event(event: Handle) -> None:
    _host().synchronise_event(number_of(event, "event"))


def synchronize_device() -> None:
    _host().synchronise_device()


def event_elapsed_time(start: Handle, end: Handle) -> float:
    """The time from one event to the other, in simulated milliseconds."""
    return elapsed_ms(current_recorder(), number_of(start, "event"), number_of(end, "event"))


def number_of(handle: Handle | None, kind: str = "stream") -> int:
    """The number of a handle, which must be of this kind."""
    if handle is None and kind == "stream":
        return DEFAULT_STREAM
    if not isinstance(handle, Handle) or handle.kind != kind:
        raise KernelError(_invalid_handle(handle, kind))
    return handle.number


def _invalid_handle(given: object, kind: str) -> Message:
    match kind:
        case "context":
            return Message("{given!r} is not a valid context: give one from create_context", given=given)
        case "event":
            return Message("{given!r} is not a valid event: give one from create_event", given=given)
        case _:
            return Message("{given!r} is not a valid stream: give one from create_stream", given=given)


def _host() -> HostRuntime:
    return current_recorder(keeps=True).host


def _allocated(kind: str, call: str, shape: int | tuple[int, ...], dtype: DTypeLike) -> Memory:
    whole, host = np.zeros(shape, dtype), _host()
    host.resources.make(kind, id(whole))
    host.log(call, "allocate")
    memory = Memory(kind, host.calls[-1].location, whole, whole[...])
    buffer, recorder = memory.region(writes=False).owner, current_recorder()
    if kind == _DEVICE_MEMORY and recorder.computes:
        recorder.unwritten.watch(buffer, whole.nbytes, is_written=False)
    return memory


def _copy(call: str, dst: Memory | Array, src: Memory | Array, stream: int | None) -> None:
    """Records the copy, and makes it at once. With no stream, the host waits for it."""
    dst_array, src_array = _array_of(dst), _array_of(src)
    size_bytes = src_array.nbytes
    if not dst_array.flags.c_contiguous:
        raise KernelError(Message("the destination is not contiguous: copy into an array that is"))
    if size_bytes > dst_array.nbytes:
        raise KernelError(
            Message(
                "this copies {size_bytes} B, which is {excess_bytes} B past the end of its destination",
                size_bytes=size_bytes,
                excess_bytes=size_bytes - dst_array.nbytes,
            )
        )
    read = _copied_region(src, size_bytes, writes=False)
    written = _copied_region(dst, size_bytes, writes=True)
    regions = [region for region in (read, written) if region is not None]
    _host().copy(call, _direction(dst, src), size_bytes, regions, stream)

    recorder = current_recorder()
    if written and _is_on_device(dst):
        source, start = (read.owner, read.start) if read and _is_on_device(src) else (None, 0)
        recorder.host_copies(written.owner, written.start, source, start, size_bytes)
    elif read and _is_on_device(src):
        recorder.host_takes(read.owner, read.start, size_bytes)
    src_bytes = np.ascontiguousarray(src_array).reshape(-1).view(np.uint8)
    dst_array.reshape(-1).view(np.uint8)[:size_bytes] = src_bytes


def _array_of(memory: Memory | Array) -> Array:
    return memory.part if isinstance(memory, Memory) else memory


def _is_on_device(memory: Memory | Array) -> bool:
    return isinstance(memory, Memory) and memory.kind == _DEVICE_MEMORY


def _direction(dst: Memory | Array, src: Memory | Array) -> CopyDirection:
    if not _is_on_device(dst):
        return "to host"
    return "within" if _is_on_device(src) else "to device"


def _copied_region(memory: Memory | Array, size_bytes: int, writes: bool) -> Region | None:
    """The first `size_bytes` of the memory. None for a plain array, which the runtime does not follow."""
    if not isinstance(memory, Memory):
        return None
    region = memory.region(writes)
    return region._replace(end=region.start + size_bytes)
