"""`TPipe` lays queues and buffers end to end in local memory."""

from operator import index as as_int
from typing import Literal, NamedTuple

from msgspec.structs import replace
from numpy.typing import DTypeLike

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted, sentences, verbatim
from aicprof.profiler.model.hardware import HardEvent, Memory, round_up
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.ops.handing_over import Ends
from aicprof.profiler.ops.handing_over import TQue as TQue
from aicprof.profiler.recording.core import current_core, running
from aicprof.profiler.recording.dtypes import DType, element_type
from aicprof.profiler.recording.reserved_ub import overwritten
from aicprof.profiler.recording.slots import Slot
from aicprof.profiler.recording.tensors import LocalTensor, Position

SPARE = verbatim("spare")  # the name of a scratch buffer that a library call takes from the unused UB
MOST_BUFFERS = 64  # of a TPipe


class SpareBytes(NamedTuple):
    """The part of UB that lies after all of the kernel's buffers."""

    address: int
    size_bytes: int


class TPipe:
    """Sizes are in elements, and are rounded up to the memory's alignment."""

    def __init__(self) -> None:
        """As on the chip, it ends the atomic mode that an earlier kernel has left on."""
        if running.core and "atomic" not in (core := current_core()).registers.set_at:
            core.set_mode("atomic", None)

    def queue(
        self, position: Position, buffers: int, size: int, dtype: DTypeLike, depth: int | None = None
    ) -> TQue:
        """`InitBuffer` of a `TQue`. Two `buffers` is double buffering; `depth` defaults to as many."""
        depth = buffers if depth is None else depth
        element, ends = element_type(dtype), (position.producer, position.consumer)
        return TQue(queue_slots(position, buffers, size, element, depth, ends), element)

    def fetch_event_id(self, event: HardEvent) -> int:
        """The lowest id that no queue holds now, for a flag whose wait follows at once."""
        return current_core().events.fetch(event)

    def buffer(self, position: Position, size: int, dtype: DTypeLike) -> LocalTensor:
        """`InitBuffer` and `Get` of a `TBuf`: plain memory, with no synchronisation."""
        return make_buffer(position, size, element_type(dtype))


def queue_slots(
    position: Position,
    buffers: int,
    size: int,
    dtype: DType,
    depth: int,
    ends: Ends,
    address: int | None = None,
) -> list[Slot]:
    """Lays out the buffers of a queue."""
    if min(as_int(buffers), as_int(depth)) < 1:
        raise KernelError(
            counted(
                "a queue of {count} buffer and depth {depth} holds nothing: give at least 1",
                "a queue of {count} buffers and depth {depth} holds nothing: give at least 1",
                buffers,
                depth=depth,
            )
        )
    producer, consumer = ends
    buffer = _placed("queue", position, size, dtype, as_int(buffers), address)
    return current_core().declare(replace(buffer, depth=as_int(depth), producer=producer, consumer=consumer))


def make_buffer(position: Position, size: int, dtype: DType, address: int | None = None) -> LocalTensor:
    (slot,) = current_core().declare(_placed("plain", position, size, dtype, 1, address))
    return LocalTensor.on(slot, 0, slot.buffer.size_bytes, dtype)


def reserve(memory: Memory, size_bytes: int, count: int = 1) -> int:
    """Takes the next `count` × `size_bytes` of a memory, and returns their address."""
    core = current_core()
    address, capacity_bytes = core.next_address.get(memory, 0), core.chip.memory(memory).size_bytes
    end = address + count * size_bytes
    if end > capacity_bytes:
        raise KernelError(
            Message(
                "{memory} overflows by {excess_bytes} B: this asks for {count} × {size_bytes} B, and earlier "
                "buffers hold {used_bytes} of its {capacity_bytes} B. Use a smaller tile, or fewer buffers",
                memory=memory,
                excess_bytes=end - capacity_bytes,
                count=count,
                size_bytes=size_bytes,
                used_bytes=address,
                capacity_bytes=capacity_bytes,
            )
        )
    core.next_address[memory] = end
    return address


def spare_bytes() -> SpareBytes:
    core = current_core()
    ub = core.chip.memories.ub
    static_ends = (
        buffer.end
        for buffer in core.declared.values()
        if buffer.kind == "static" and buffer.memory is Memory.UB and buffer.name != SPARE
    )
    address = round_up(max(core.next_address.get(Memory.UB, 0), *static_ends, 0), ub.align_bytes)
    return SpareBytes(address, ub.size_bytes - address)


def check_reserved_ub(call: str) -> None:
    """Reports a buffer near the top of UB, where `call` writes a few bytes whatever lies there."""
    core = current_core()
    reserved = core.architecture.reserved_by_select
    if reserved is None:
        return
    written, pipe_end = overwritten(core.chip), core.next_address.get(Memory.UB, 0)
    in_the_way = [
        buffer
        for buffer in core.declared.values()
        if buffer.memory is Memory.UB and buffer.name != SPARE and buffer.end > written.start
        if buffer.kind == "static" or buffer.end <= pipe_end  # it is still in use
    ]
    if not in_the_way:
        return
    lowest = min(in_the_way, key=lambda buffer: buffer.address)
    rule = Message(
        "{call} keeps the top {size_kib} KiB of UB for itself, and writes to their start.",
        call=call,
        size_kib=reserved.size_bytes // 1024,
    )
    if lowest.address < written.stop:
        kind = "reserved-ub"
        place = Message("The buffer from {location} lies on those bytes.", location=lowest.location)
    else:
        kind = "discouraged"
        place = Message("The buffer from {location} lies just after those bytes.", location=lowest.location)
    advice = Message("Keep all buffers under {limit_kib} KiB.", limit_kib=written.start // 1024)
    core.report(kind, sentences(rule, place), advice, call)


def spare_ub(size: int, dtype: DType) -> LocalTensor:
    """A scratch buffer for a library call, after the kernel's own buffers. The next call takes the same."""
    core, spare = current_core(), spare_bytes()
    size_bytes = round_up(size * dtype.itemsize, core.chip.memories.ub.align_bytes)
    if not 0 < size_bytes <= spare.size_bytes:
        raise KernelError(
            Message(
                "UB overflows: this call needs a scratch buffer, and the kernel's buffers leave "
                "{spare_bytes} B. Use a smaller tile, or give it a buffer",
                spare_bytes=spare.size_bytes,
            )
        )
    (slot,) = core.declare(Buffer("static", SPARE, Memory.UB, spare.address, size_bytes, core.locate()))
    return LocalTensor.on(slot, 0, size_bytes, dtype)


def _placed(
    kind: Literal["queue", "plain"],
    position: Position,
    size: int,
    dtype: DType,
    count: int,
    address: int | None,
) -> Buffer:
    """A buffer of `count` slots, at the next free address unless `address` gives one that was reserved."""
    core, memory = current_core(), position.memory
    if as_int(size) < (0 if core.launch.lenient else 1):  # on the chip an empty buffer is only an address
        raise KernelError(
            Message("a buffer of {size} elements holds nothing: give it at least one", size=size)
        )
    size_bytes = round_up(as_int(size) * dtype.itemsize, core.chip.memory(memory).align_bytes)
    if address is None:
        address = reserve(memory, size_bytes, count)
        core.buffer_count += count
        if core.buffer_count > MOST_BUFFERS:
            message = Message(
                "The TPipe has room to record {most} buffers, and this asks for more.", most=MOST_BUFFERS
            )
            advice = Message("Merge buffers, and take parts of them by offset.")
            core.report("too-many-buffers", message, advice, "InitBuffer")
    return Buffer(kind, position.buffer_name, memory, address, size_bytes, core.locate(), count)
