"""A `TQue` hands the slots of its buffer from pipe to pipe.

The vendor's library checks nothing on the chip. A queue is a ring of `depth` entries that are never cleared,
and each buffer remembers only the latest flag that was set for it. So a call that breaks the rules still has
a plain outcome. A lenient launch gets that outcome and a hazard; any other gets an error.
"""

import functools
from collections.abc import MutableMapping
from dataclasses import dataclass

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.base.spelling import Spelt
from aicprof.profiler.model.hardware import BLOCK_BYTES, EVENT_IDS, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form, Operand
from aicprof.profiler.ops.flags import synchronise
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable_method
from aicprof.profiler.recording.slots import Slot
from aicprof.profiler.recording.state.event_ids import EventId
from aicprof.profiler.recording.tensors import LocalTensor

_ALLOC, _FREE = Spelt("alloc", "AllocTensor"), Spelt("free", "FreeTensor")
_ENQUE, _DEQUE = Spelt("enque", "EnQue"), Spelt("deque", "DeQue")
# The two reasons for which a slot is barred to the kernel.
_IS_FREE = Message(
    "this tensor was freed: call {free} after its last use, or {alloc} another", free=_FREE, alloc=_ALLOC
)
_IS_QUEUED = Message(
    "this tensor is still in its queue: take it out with {deque} before using it", deque=_DEQUE
)
_EVENTS = {
    (source, target): f"{source.name}_{target.name}"
    for source in Pipe
    for target in Pipe
    if source is not target
}

# What a lenient launch is told: each is a hazard's message and its advice.
_TAKES_AGAIN = (
    Message(
        "DeQue finds the queue empty. On the chip it gives the tensor that was last in that place of the "
        "queue, and waits for nothing, as is done here."
    ),
    Message("Call EnQue before each DeQue, or keep the tensor from the earlier DeQue."),
)
_NEVER_TAKEN = (
    Message(
        "No DeQue has followed the last EnQue of this queue. On the chip the flag of that EnQue stays set, "
        "and its id is not given back."
    ),
    Message("Call DeQue after each EnQue."),
)
_PUSHES_OUT = (
    Message(
        "EnQue finds the queue full. On the chip this tensor takes the place of one that is still in use, "
        "so that DeQue gives the wrong one, as is done here."
    ),
    Message("Call DeQue first, or raise the depth of the queue."),
)
_FREES_AGAIN = (
    Message(
        "FreeTensor is given a tensor that is free. On the chip the flag of the earlier FreeTensor stays "
        "set, and its id is not given back."
    ),
    Message("Call FreeTensor once for each AllocTensor."),
)
_NOT_HELD = (
    Message("EnQue is given a tensor that is free, or that another queue or buffer has allocated."),
    Message("Give it a tensor from AllocTensor of the same queue."),
)

Ends = tuple[Pipe, Pipe]  # a producer and a consumer
# A flag that a queue has set for a slot, and not yet waited for, is kept as the id that it holds, or as this.
_NO_ID: EventId = ("", 0)
# Every pass of a loop needs these, and an enum's members are slow to look up.
_ALLOC_TENSOR, _FREE_TENSOR, _EN_QUE, _DE_QUE = Kind.ALLOC_TENSOR, Kind.FREE_TENSOR, Kind.EN_QUE, Kind.DE_QUE


@dataclass
class _Cursors:
    """Where a queue has got to."""

    next_slot: int = 0  # the one that `alloc` tries first
    entry: int = 0  # the place in the ring that `enque` fills next
    exit: int = 0  # the one that `deque` empties next
    queued: int = 0  # as the chip counts the tensors, in a byte


class TQue:
    """`enque` and `deque` are a flag from producer to consumer; `free` and `alloc` are one back."""

    def __init__(self, slots: list[Slot], dtype: DType) -> None:
        self._buffer = slots[0].buffer
        self.slots, self._dtype = slots, dtype
        self._tensors = {slot: LocalTensor.on(slot, 0, slot.buffer.size_bytes, dtype) for slot in slots}
        self.identity = self._tensors[slots[0]]
        self._name = _queue_name(self._buffer.location)
        self._forth = self._buffer.producer or Pipe.S, self._buffer.consumer or Pipe.S
        self._back = self._forth[1], self._forth[0]
        core = current_core()
        store, number = core.store, core.queue_count
        core.queue_count += 1
        self._barred, self._events, self._is_lenient = core.barred, core.events, core.launch.lenient
        self._cursors = store.record(("cursors", number), _Cursors)
        # By place in the ring: the number of a slot, and whether it is yet to be taken out.
        self._ring: MutableMapping[int, int] = store.mapping(("ring", number))
        self._waiting: MutableMapping[int, bool] = store.mapping(("waiting", number))
        # The others are by the number of a slot.
        self._free: MutableMapping[int, bool] = store.mapping(("free", number))
        self._full: MutableMapping[int, EventId] = store.mapping(("full", number))
        self._empty: MutableMapping[int, EventId] = store.mapping(("empty", number))
        # How many of its flags no wait will ever take. Its later flags must not be mistaken for those.
        self._abandoned: MutableMapping[int, int] = store.mapping(("abandoned", number))
        for slot in slots:
            self._free[slot.number], self._barred[slot.number] = True, _IS_FREE

    @repeatable_method
    def alloc(self) -> LocalTensor:
        """Takes the next free buffer in turn. Its producer waits until the last consumer is done."""
        count, first = len(self.slots), self._cursors.next_slot
        for step in range(first, first + count):
            slot = self.slots[step % count]
            if self._free.pop(slot.number, False):
                self._barred.pop(slot.number, None)
                self._cursors.next_slot = step % count + 1
                flag = self._empty.pop(slot.number, None)
                if flag or slot.number not in self._abandoned:
                    self._issue(_ALLOC_TENSOR, slot, self._back)
                if flag:
                    self._events.release(flag)
                return self._tensors[slot]
        raise KernelError(
            counted(
                "{alloc} would wait for ever: the only buffer of the queue from {location} is in use. "
                "Free it first, or give the queue more buffers",
                "{alloc} would wait for ever: all {count} buffers of the queue from {location} are in use. "
                "Free one first, or give the queue more buffers",
                count,
                alloc=_ALLOC,
                location=self._buffer.location,
            )
        )

    @repeatable_method
    def enque(self, tensor: LocalTensor, between: Ends | None = None) -> None:
        """Queues a tensor. `between` replaces the queue's own pipes, for a buffer that passes several."""
        if not self._is_lenient:
            self._require_held(_ENQUE, tensor)
        slot, cursors = tensor.slot, self._cursors
        place, is_held = cursors.entry, slot in self._tensors and slot.number not in self._free
        if not is_held:
            _report("discouraged", _NOT_HELD, "EnQue")
        if self._waiting.get(place):
            self._push_out(self._ring[place], slot)
        elif slot.number in self._full:
            _report("queue-misuse", _NEVER_TAKEN, "EnQue")
        if slot.number in self._full:
            self._abandon_flag(slot)
        self._full[slot.number] = self._set(_EN_QUE, slot, self._forth, between)
        self._ring[place], self._waiting[place] = slot.number, True
        cursors.entry, cursors.queued = (place + 1) % self._buffer.depth, (cursors.queued + 1) % 256
        if is_held:
            self._barred[slot.number] = _IS_QUEUED

    @repeatable_method
    def deque(self, between: Ends | None = None) -> LocalTensor:
        """Takes the oldest tensor out. Its consumer waits until the producer is done."""
        cursors = self._cursors
        place = cursors.exit
        number, is_waiting = self._ring.get(place), self._waiting.pop(place, False)
        if number is None or not (is_waiting or self._is_lenient):
            raise KernelError(
                Message(
                    "{deque} on an empty queue: {enque} to the queue from {location} first",
                    deque=_DEQUE,
                    enque=_ENQUE,
                    location=self._buffer.location,
                )
            )
        if not is_waiting:
            _report("queue-misuse", _TAKES_AGAIN, "DeQue")
        cursors.exit, cursors.queued = (place + 1) % self._buffer.depth, (cursors.queued - 1) % 256
        slot = current_core().slot_numbered(number)
        self._await_full(slot, between)
        if slot in self._tensors:
            return self._tensors[slot]
        return LocalTensor.on(slot, 0, slot.buffer.size_bytes, self._dtype)

    def enque_in_place(self, tensor: LocalTensor) -> None:
        """For a queue of depth 0, which keeps no order among its tensors."""
        slot = self._require_held(_ENQUE, tensor)
        self._full[slot.number] = self._set(_EN_QUE, slot, self._forth)
        self._barred[slot.number] = _IS_QUEUED

    def deque_in_place(self, tensor: LocalTensor) -> None:
        """For a queue of depth 0. It waits for the tensor's flag whether that was set or not."""
        if tensor.slot.number not in self._full:
            raise KernelError(
                Message("DeQue would wait for ever: give this tensor to EnQue of the same queue first")
            )
        self._await_full(tensor.slot, None)

    @repeatable_method
    def free(self, tensor: LocalTensor) -> None:
        if not (self._is_lenient and tensor.slot in self._tensors):
            self._require_held(_FREE, tensor)
        slot = tensor.slot
        if slot.number in self._empty:
            _report("queue-misuse", _FREES_AGAIN, "FreeTensor")
            self._abandon_flag(slot)
        elif slot.number in self._full:
            _report("queue-misuse", _NEVER_TAKEN, "FreeTensor")
        self._empty[slot.number] = self._set(_FREE_TENSOR, slot, self._back)
        self._free[slot.number], self._barred[slot.number] = True, _IS_FREE

    @property
    def occupancy(self) -> tuple[int, int]:
        """How many tensors are queued, as the chip counts them in a byte, and how many buffers are free."""
        current_core()  # which brings the queue up to date
        return self._cursors.queued, sum(slot.number in self._free for slot in self.slots)

    def retire(self, drained: bool) -> None:
        """Before its memory is used for something else, the producer waits until the consumer is done."""
        for flags in (self._full, self._empty):
            for number, flag in flags.items():
                self._events.release(flag)
                flags[number] = _NO_ID
        if self._cursors.next_slot and not drained and self._back in _EVENTS:
            synchronise(_EVENTS[self._back])

    def _abandon_flag(self, slot: Slot) -> None:
        self._abandoned[slot.number] = (self._abandoned.get(slot.number, 0) + 1) % BLOCK_BYTES

    def _push_out(self, earlier: int, slot: Slot) -> None:
        """Handles an `enque` of `slot` into a place of the ring where the slot numbered `earlier` waits."""
        if not self._is_lenient:
            raise KernelError(
                Message(
                    "{enque} on a full queue: the queue from {location} has depth {depth}. "
                    "Call {deque} first, or raise its depth",
                    enque=_ENQUE,
                    location=self._buffer.location,
                    depth=self._buffer.depth,
                    deque=_DEQUE,
                )
            )
        if earlier == slot.number or earlier in self._free:
            _report("queue-misuse", _NEVER_TAKEN, "EnQue")
        else:
            _report("queue-overflow", _PUSHES_OUT, "EnQue")

    def _await_full(self, slot: Slot, between: Ends | None) -> None:
        if self._barred.get(slot.number) is _IS_QUEUED:
            del self._barred[slot.number]
        if flag := self._full.pop(slot.number, None):
            self._issue(_DE_QUE, slot, self._forth, between)
            self._events.release(flag)

    def _set(self, kind: Kind, slot: Slot, ends: Ends, between: Ends | None = None) -> EventId:
        is_recorded = self._issue(kind, slot, ends, between)
        event = _EVENTS.get(between or ends) if is_recorded else None
        return self._events.hold(event, self._name) if event else _NO_ID

    def _issue(self, kind: Kind, slot: Slot, ends: Ends, between: Ends | None = None) -> bool:
        """Records a set or a wait, and returns whether this core runs it.

        A regular one names no flag, as that follows from its slot.
        """
        flag_id = None
        if between or slot.number in self._abandoned or slot not in self._tensors:
            flag_id = EVENT_IDS + 1 + slot.address + self._abandoned.get(slot.number, 0)
        return issue(_handover, kind, between or ends, slot, flag_id) is not None

    def _require_held(self, call: str, tensor: LocalTensor) -> Slot:
        """The slot of a tensor, which the kernel must have taken from this queue and still hold."""
        if not isinstance(tensor, LocalTensor) or tensor.slot not in self._tensors:
            raise KernelError(
                Message(
                    "{call} of a tensor that is not from the queue from {location}: "
                    "give it to the queue that allocated it",
                    call=call,
                    location=self._buffer.location,
                )
            )
        if reason := self._barred.get(tensor.slot.number):
            raise KernelError(Message("cannot {call}, as {reason}", call=call, reason=reason))
        return tensor.slot


@functools.lru_cache(maxsize=256)  # every block makes its queues again
def _queue_name(location: Location) -> Message:
    return Message("the queue from {location}", location=location)


def _report(kind: str, wording: tuple[Message, Message], page: str) -> None:
    current_core().report(kind, *wording, page)


def _handover(kind: Kind, ends: Ends, slot: Slot, flag_id: int | None) -> Plan:
    source, target = ends
    pipe = source if kind in (_EN_QUE, _FREE_TENSOR) else target
    flag = None if flag_id is None else Flag(source, target, flag_id)
    return Plan(Form.of(kind, pipe, operands=(Operand("tensor", slot.buffer_id, slot.index),), flag=flag))
