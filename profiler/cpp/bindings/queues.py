"""A core's queues, as C++ knows them: by number."""

from collections.abc import Callable

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.toolchain.diagnostics import SEE
from aicprof.profiler.model.hardware import FRACTAL_BYTES, CoreKind, Memory, Pipe, round_up
from aicprof.profiler.ops.handing_over import Ends, TQue
from aicprof.profiler.ops.queries import get_task_ratio
from aicprof.profiler.ops.queues import queue_slots
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.slots import Slot
from aicprof.profiler.recording.tensors import LocalTensor, Position

_IN_UB = ("VECIN", "VECOUT", "VECCALC")
# The pipes of a queue from one position to another, where they are not those of the position that holds it.
# The vendor's library goes by the two memories alone, so even a TQue at VECCALC joins MTE2 and MTE3.
_ENDS = {
    **{(source, target): (Pipe.MTE2, Pipe.MTE3) for source in _IN_UB for target in _IN_UB},
    **{("GM", target): (Pipe.MTE2, Pipe.M) for target in ("A2", "B2")},
    **{("CO1", target): (Pipe.FIX, Pipe.MTE1) for target in ("A1", "B1", "C1")},
    **{(source, "GM"): (Pipe.V, Pipe.MTE3) for source in _IN_UB},
    **{("GM", target): (Pipe.MTE2, Pipe.V) for target in _IN_UB},
}
_MOST_SLOTS = 256  # of one buffer


def position_named(name: str) -> Position:
    if name not in Position.__members__:
        raise InputError(
            Message("aicprof has no local memory at TPosition::{position}: {see}", position=name, see=SEE)
        )
    return Position[name]


def _holder(source: str, target: str) -> Position:
    """The position in which a queue's buffers lie."""
    return position_named(source if target in ("GM", "CO2") else target)


def _ends(source: str, target: str) -> Ends:
    holder = _holder(source, target)
    return _ENDS.get((source, target), (holder.producer, holder.consumer))


class Queues:
    """`give` tells C++ of a slot. A call's answer is as `Buffer::tensor` in basic/buffers.h reads it."""

    def __init__(self, core: Core, give: Callable[[Slot], None]) -> None:
        self._core, self._give = core, give
        self.begin_block()

    def begin_block(self) -> None:
        self._queues: list[TQue] = []
        self._live: list[TQue] = []
        self._in_place: set[int] = set()  # those of depth 0
        self._added: list[tuple[int, int]] = []  # the address and size of each slot of the next queue
        self._in_tscm = 0

    def calls(self) -> Calls:
        return {
            "InitQueue": self._init_queue,
            "AddSlot": lambda address, size: self._added.append((address, size)),
            "InitQueueOfSlots": self._init_queue_of_slots,
            "CheckQueueConfig": self._check_config,
            "AllocTensor": lambda number: self._answer(number, self._queue(number).alloc().slot),
            "EnQue": self._enque,
            "DeQue": self._deque,
            "DeQueInPlace": lambda number, tensor: self._queue(number).deque_in_place(tensor),
            "FreeTensor": self._free,
            "SlotOfAnswer": self._slot_of_answer,
            "SlotOfHandle": self._slot_of_handle,
            "Occupancy": lambda number, which: self._queue(number).occupancy[which],
            "FreeAllEvent": lambda number: self._queue(number).retire(drained=False),
        }

    def retire(self, is_ending: Callable[[Slot], bool]) -> None:
        """Ends the queues whose first slot `is_ending`."""
        for queue in [live for live in self._live if is_ending(live.slots[0])]:
            self._live.remove(queue)
            self._core.store.note("queues", ("retired", self._queues.index(queue)))
            queue.retire(drained=False)

    def retire_all(self, drained: bool) -> None:
        for queue in self._live:
            queue.retire(drained)
        self._live, self._in_tscm = [], 0
        self._core.store.note("queues", "all retired")

    def _init_queue(
        self, source: str, target: str, depth: int, count: int, size: int, address: int | None, shared: bool
    ) -> int:
        if target == "TSCM" and address is None:
            address = self._from_top_of_l1(count * round_up(size, FRACTAL_BYTES), shared)
        position, ends = _holder(source, target), _ends(source, target)
        return self._add(queue_slots(position, count, size, uint8, depth or count, ends, address), depth)

    def _init_queue_of_slots(self, source: str, target: str, depth: int) -> int:
        """Slots of one size that follow each other are one buffer. Otherwise each is a buffer of its own."""
        added, self._added = self._added, []
        (first, size), count = added[0], len(added)
        position, ends = _holder(source, target), _ends(source, target)
        step = round_up(size, self._core.chip.memory(position.memory).align_bytes)
        if added == [(first + index * step, size) for index in range(count)]:
            return self._init_queue(source, target, depth, count, size, first, shared=False)
        slots = [queue_slots(position, 1, size, uint8, depth or count, ends, at)[0] for at, size in added]
        return self._add(slots, depth)

    def _add(self, slots: list[Slot], depth: int) -> int:
        number, queue = len(self._queues), TQue(slots, uint8)
        self._queues.append(queue)
        self._live.append(queue)
        self._core.store.note("queues", ("added", depth, *(slot.number for slot in slots)))
        if depth == 0:
            self._in_place.add(number)
        self._give(slots[0])
        return number

    def _check_config(self, declared_count: int, declared_size: int, count: int, size: int) -> None:
        if declared_count in (0, count) and declared_size in (0, size):
            return
        message = Message("InitBuffer does not agree with bufferNumber or bufferLen of the queue's config.")
        self._core.report("discouraged", message, Message("Give both the same values."), "TQue")

    def _from_top_of_l1(self, size: int, shared: bool) -> int:
        """Other buffers start at 0. Unless it is `shared`, each Vector core of a block gets its own part."""
        core = self._core
        parts = get_task_ratio() if core.kind is CoreKind.VECTOR and not shared else 1
        self._in_tscm += size * parts
        start = core.chip.memories.l1.size_bytes - self._in_tscm
        if start < core.next_address.get(Memory.L1, 0):
            raise KernelError(Message("L1 overflows: this TSCM queue does not fit beside the other buffers"))
        return start + size * (core.block_index % parts)

    def _queue(self, number: int) -> TQue:
        self._core.store.depend_on("queues")
        if not 0 <= number < len(self._queues):
            raise KernelError(Message("this queue has no buffers: give it some with InitBuffer first"))
        return self._queues[number]

    def _answer(self, number: int, slot: Slot) -> int:
        if slot.buffer_id == self._queues[number].slots[0].buffer_id:
            return slot.index
        return ~(slot.buffer_id * _MOST_SLOTS + slot.index)

    def _slot_of_answer(self, answer: int) -> int:
        buffer, index = divmod(~answer, _MOST_SLOTS)
        self._give(self._core.slots[buffer][index])
        return index

    def _slot_of_handle(self, number: int, distance: int) -> int:
        """`distance` is that of the handle from the queue's first slot."""
        slots = self._queue(number).slots
        for slot in slots:
            if slot.address - slots[0].address == distance:
                return self._answer(number, slot)
        raise KernelError(Message("this handle is not that of a buffer of this queue"))

    def _enque(self, number: int, tensor: LocalTensor, *positions: str) -> None:
        if number in self._in_place:
            self._queue(number).enque_in_place(tensor)
        else:
            self._queue(number).enque(tensor, _ends(*positions) if positions else None)

    def _deque(self, number: int, *positions: str) -> int:
        tensor = self._queue(number).deque(_ends(*positions) if positions else None)
        return self._answer(number, tensor.slot)

    def _free(self, number: int, tensor: LocalTensor) -> None:
        """On the chip a buffer holds its own state, so another queue of its kind frees it too."""
        queue = self._queue(number)
        owner = next((live for live in self._live if tensor.slot in live.slots), queue)
        if owner is not queue and owner.slots[0].buffer.consumer == queue.slots[0].buffer.consumer:
            message = Message("This frees a tensor through a queue that did not allocate it.")
            self._core.report("discouraged", message, Message("Give it to its own queue."), "FreeTensor")
            queue = owner
        queue.free(tensor)
