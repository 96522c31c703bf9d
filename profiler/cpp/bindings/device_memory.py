"""What `aclrtMalloc` and `aclrtMallocHost` give: real memory, so that a kernel's pointers work."""

import bisect
import contextlib
import ctypes
import mmap
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.guards import Guards
from aicprof.profiler.cpp.bindings.written_pages import fill_written, mapped_zeros
from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.table import Bools
from aicprof.profiler.recording.dtypes import Array, DType, uint8
from aicprof.profiler.recording.host.streams import Region
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.shadows.shadow import Shadow
from aicprof.profiler.recording.shadows.uncomputed import EVERYTHING
from aicprof.profiler.recording.tensors import GlobalArray, GlobalTensor

# Fills new host memory. Words that still hold it when they are copied to the device were never written.
_UNTOUCHED = np.uint64(0x2C9B_1E47_35A6_0FD3)

# A chip lets a kernel read past an allocation, into the rest of its page. Here that is a warning for so
# many bytes, and then an error.
_SLACK_BYTES = 1 << 16


def _padded(size: int) -> int:
    """The vendor's allocator adds up to two blocks, which kernels with a rounded tail rely on."""
    return round_up(size, BLOCK_BYTES) + BLOCK_BYTES


@dataclass
class _Allocation:
    """`size` was asked for, and `extent` is how far its addresses go. Only device memory has an `array`."""

    name: Message
    start: int
    size: int
    extent: int
    mapping: mmap.mmap
    data: Array
    array: GlobalArray | None = None
    freed_at: Location = NOWHERE
    margin: int = 0  # the bytes of the mapping that lie before `start`


class DeviceMemory:
    """`on_shadow` hears of each allocation's start and size, and where its shadow's bits are: at 0 once it is
    freed. `table_at` gives the name, start and size of the source's own `__gm__` table at an address.
    """

    def __init__(
        self,
        recorder: Recorder,
        guards: Guards,
        on_shadow: Callable[[int, int, int], None],
        table_at: Callable[[int], tuple[str, int, int] | None],
    ) -> None:
        self._table_at = table_at
        self._recorder, self._guards, self._on_shadow = recorder, guards, on_shadow
        self._is_allocated_by_host = False  # or else aicprof made each array, for a kernel with no host
        self._starts: list[int] = []
        self._allocations: dict[int, _Allocation] = {}

    def malloc(self, size: int) -> int:
        location, self._is_allocated_by_host = self._recorder.locate(), True
        start = self._allocate(
            _allocation_from(location), Message("from {location}", location=location), size
        )
        self._recorder.host.resources.make("device memory", start)
        self._recorder.host.log("aclrtMalloc", "allocate")
        return start

    def allocate(self, name: Message, size: int) -> int:
        """Returns the address of new device memory that the program did not ask for, and need not free."""
        return self._allocate(name, name, size, margin=mmap.PAGESIZE)

    def _allocate(self, name: Message, tensor_name: Message, size: int, margin: int = 0) -> int:
        return self._on_device(_mapped(name, size, _padded(size) + _SLACK_BYTES, margin), tensor_name).start

    def _on_device(self, new: _Allocation, tensor_name: Message) -> _Allocation:
        self._add(new)
        new.array = GlobalArray(tensor_name, self._recorder.allocation(new.name, new.data), new.data)
        if self._recorder.computes:
            with contextlib.suppress(OSError):  # it only saves page faults, and not every system has it
                new.mapping.madvise(mmap.MADV_HUGEPAGE)
            shadow = self._recorder.unwritten.shadows[new.array.buffer_id] = Shadow(
                len(new.data), mapped_zeros
            )
            self._on_shadow(new.start, new.extent, shadow.bits.ctypes.data)
        return new

    def malloc_host(self, size: int) -> int:
        name = _allocation_from(self._recorder.locate())
        new = self._add(_mapped(name, size, round_up(size + 1, _UNTOUCHED.nbytes)))
        new.data.view(np.uint64).fill(_UNTOUCHED)
        self._recorder.host.resources.make("host memory", new.start)
        self._recorder.host.log("aclrtMallocHost", "allocate")
        return new.start

    def free(self, address: int, on_device: bool) -> None:
        """The addresses stay taken, so that a later use is reported as a use of freed memory."""
        found, host = self._allocations.get(address), self._recorder.host
        if found and not found.freed_at and (found.array is not None) == on_device:
            host.free_anyway(self._region(found, 0, found.size, True))
            host.resources.release("device memory" if on_device else "host memory", address)
            found.freed_at = self._recorder.locate()
            found.mapping.madvise(mmap.MADV_DONTNEED)
            self._on_shadow(found.start, len(found.data), 0)
            self._recorder.release(found.data)
        elif address:
            source = "aclrtMalloc" if on_device else "aclrtMallocHost"
            self._recorder.warn(
                Message("this frees memory that {call} did not give, or that is free already", call=source)
            )
        host.log("aclrtFree" if on_device else "aclrtFreeHost", "allocate")

    def region(self, address: int, size: int, writes: bool) -> Region | None:
        """None for memory that is not ours."""
        if (found := self._holding(address)) is None:
            return None
        return self._region(found, address - found.start, size, writes)

    def is_on_device(self, address: int) -> bool:
        found = self._holding(address) or self._margin_at(address)
        return found is not None and found.array is not None

    def _margin_at(self, address: int) -> _Allocation | None:
        """Kernels read elements before an argument's first, and then drop them. Those are unwritten.

        A copy that starts there goes on into the argument, so this has the argument's bytes too.
        """
        index = bisect.bisect(self._starts, address)
        after = self._allocations[self._starts[index]] if index < len(self._starts) else None
        if after is None or address < after.start - after.margin:
            return None
        name = Message("the memory before {allocation}", allocation=after.name)
        data, margin = np.frombuffer(after.mapping, np.uint8), after.margin
        new = _Allocation(name, data.ctypes.data, margin + after.size, margin, after.mapping, data)
        self._on_device(new, name)
        if self._recorder.computes and new.array and after.array:
            shadows = self._recorder.unwritten.shadows
            shadows[new.array.buffer_id].planes[:, margin:] = shadows[after.array.buffer_id].planes
        return new

    def start_of(self, address: int) -> int:
        return found.start if (found := self._holding(address)) else address

    def await_result(self, address: int, size: int) -> None:
        """A queued copy fills these bytes."""
        if (found := self._holding(address)) and found.array is None:
            end = address + size
            if end == found.start + found.size:
                end = round_up(end, mmap.PAGESIZE)
            region = self._region(found, address - found.start, size, writes=False)
            self._guards.add(address, end, region, self._recorder.locate())

    def guard_pending(self) -> None:
        self._guards.renew(self._recorder.host.is_pending)

    def lift_guards(self) -> None:
        self._guards.lift()

    def _region(self, found: _Allocation, offset: int, size: int, writes: bool) -> Region:
        owner = found.array.buffer_id if found.array else -found.start
        return Region(owner, found.name, offset, offset + size, writes)

    def check_access(self, address: int, room: int, size: int) -> None:
        """For the host's copies. Memory that is not ours cannot be checked."""
        if size > room:
            raise KernelError(
                Message(
                    "this writes {size_bytes} B, and says that there is room for {room_bytes}: "
                    "correct one of them",
                    size_bytes=size,
                    room_bytes=room,
                )
            )
        if (found := self._holding(address)) and address + size > found.start + found.size:
            raise KernelError(
                Message(
                    "this goes {excess_bytes} B past the end of {allocation}, which has {size_bytes} B: "
                    "shorten it, or allocate more",
                    excess_bytes=address + size - (found.start + found.size),
                    allocation=found.name,
                    size_bytes=found.size,
                )
            )

    def filled(self, dst: int, src: int | None, size: int) -> None:
        """The host has copied or set these bytes. What it copied from may never have been written."""
        recorder, target = self._recorder, self._holding(dst)
        source, start = None, 0
        if src is not None and (source := self._holding(src)):
            start = src - source.start
        if target is None or target.array is None:
            if source and source.array:
                recorder.host_takes(source.array.buffer_id, start, size)
            return
        buffer, at = target.array.buffer_id, dst - target.start
        if source and source.array:
            recorder.host_copies(buffer, at, source.array.buffer_id, start, size)
            return
        self.stored(buffer, at, size, None)
        if source and not source.array and (holes := _holes(source, start, size)) is not None:
            target.data[at : at + size][holes] = 0
            if shadow := recorder.unwritten.shadows.get(buffer):
                shadow.planes[:, at : at + size][:, holes] = 0

    def stored(self, buffer: int, start: int, size: int, origin: int | None) -> None:
        """The host, or an operator that ran in another process, has written these bytes."""
        recorder = self._recorder
        if recorder.computes and origin is None:
            fill_written(recorder.unwritten.shadows[buffer].bits[start : start + size])
            return
        if recorder.computes:
            recorder.unwritten.shadows[buffer].store(start, size, origin)
            return
        parameter, _, _ = recorder.buffers[buffer].name.partition("[")  # a list has a buffer for each tensor
        is_uncomputed = parameter in recorder.settings.uncomputed_inputs
        recorder.uncomputed[buffer].fill(start, size, EVERYTHING if is_uncomputed else 0)

    def save_marks(self, address: int, size: int, path: str) -> None:
        """For `operators/launcher.py`. It writes nothing if all these bytes are written."""
        unwritten, tensor = self._recorder.unwritten, self.tensor(address, uint8)
        shadow = unwritten.shadows.get(tensor.array.buffer_id)
        if shadow and not shadow.is_written(tensor.offset, size):
            Path(path).write_bytes(pickle.dumps((shadow.marks(tensor.offset, size), unwritten.origins)))

    def tensor(self, address: int, dtype: DType, bypasses_l2: bool = False) -> GlobalTensor:
        """The tensor from here to the end of the allocation, as the chip ignores a size that is given."""
        found = self._holding(address) or self._load_table(address)
        if found is None or found.array is None:
            raise self._stray(address)
        offset = address - found.start
        self._recorder.outputs.viewed_as(found.array.buffer_id, dtype)
        array = found.array.twin if bypasses_l2 else found.array
        return GlobalTensor(array, offset, max(0, _padded(found.size) - offset), dtype)

    def room(self, address: int, end: int) -> range:
        """The addresses to which an access may move, and stay within its allocation.

        The access starts at `address`, and ends `end` bytes into that allocation.
        """
        found = self._holding(address)
        assert found is not None
        last = address + _padded(found.size) - end
        return range(found.start, min(last + 1, found.start + found.extent))

    def _load_table(self, address: int) -> _Allocation | None:
        """Kernels only read such a table, so a copy can stand for it."""
        if (table := self._table_at(address)) is None:
            return None
        name, start, size = table
        new = _mapped(Message("the table {name}", name=name), size, _padded(size) + _SLACK_BYTES)
        new.start, new.extent = start, size
        new.data[:size] = np.frombuffer(ctypes.string_at(start, size), np.uint8)
        new.array = GlobalArray(name, self._recorder.allocation(name, new.data), new.data)
        return self._add(new)

    def _add(self, new: _Allocation) -> _Allocation:
        self._allocations[new.start] = new
        bisect.insort(self._starts, new.start)
        return new

    def _before(self, address: int) -> _Allocation | None:
        index = bisect.bisect(self._starts, address)
        return self._allocations[self._starts[index - 1]] if index else None

    def _holding(self, address: int) -> _Allocation | None:
        if (found := self._before(address)) is None or address >= found.start + found.extent:
            return None
        if found.freed_at:
            raise KernelError(
                Message(
                    "this uses {allocation}, which was freed at {location}: free it later",
                    allocation=found.name,
                    location=found.freed_at,
                )
            )
        return found

    def _stray(self, address: int) -> KernelError:
        """The error for a global tensor whose address is not in device memory."""
        if address < mmap.PAGESIZE:
            return KernelError(
                Message(
                    "a global tensor here has no memory: call SetGlobalBuffer first, "
                    "with a pointer that is not null"
                )
            )
        near = self._before(address)
        if near and near.array and (past := address - near.start - near.size) < max(near.size, mmap.PAGESIZE):
            return KernelError(
                Message(
                    "this is out of bounds: it starts {past_bytes} B past the end of {allocation}. "
                    "Check the offset",
                    past_bytes=past,
                    allocation=near.name,
                )
            )
        if not self._is_allocated_by_host:
            return KernelError(
                Message(
                    "this is out of bounds, far from any array of the kernel. "
                    "Check the offset, and each index and stride that goes into it"
                )
            )
        return KernelError(
            Message(
                "this address is not in device memory: check the offset, "
                "and that the pointer is from aclrtMalloc"
            )
        )


def _allocation_from(location: Location) -> Message:
    return Message("the allocation from {location}", location=location)


def _mapped(name: Message, size: int, extent: int, margin: int = 0) -> _Allocation:
    try:
        mapping = mmap.mmap(-1, margin + extent, mmap.MAP_PRIVATE)
    except (OSError, OverflowError) as error:
        raise KernelError(
            Message(
                "this machine has no room for {size_bytes:,} B: check the size, or profile a smaller input",
                size_bytes=size,
            )
        ) from error
    data = np.frombuffer(mapping, np.uint8, offset=margin)
    return _Allocation(name, data.ctypes.data, size, extent, mapping, data, margin=margin)


def _holes(host: _Allocation, offset: int, size: int) -> Bools | None:
    """Which of these bytes of host memory were never written, if any."""
    word_bytes = _UNTOUCHED.nbytes
    first, within = divmod(offset, word_bytes)
    is_untouched = host.data.view(np.uint64)[first : (offset + size) // word_bytes + 1] == _UNTOUCHED
    # The last word may lie past the bytes, so it counts only for a short copy.
    if size >= 2 * word_bytes and not is_untouched[:-1].any():
        return None
    holes: Bools = is_untouched.repeat(word_bytes)[within : within + size]
    return holes
