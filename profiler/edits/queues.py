"""Another number of buffers in a queue."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, clauses_with_and, counted, listed, sentences
from aicprof.profiler.edits.change import Change, distinct_lines
from aicprof.profiler.edits.editor import BufferShape, CannotSimulateError, Editor
from aicprof.profiler.model.hardware import EVENT_IDS, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import Folded, Repeat
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.model.table import UNKNOWN


class Declared(NamedTuple):
    """A local buffer: its index in `Program.buffers`, and the line that declares it."""

    buffer: int
    location: Location


class FullMemory(NamedTuple):
    memory: Memory
    reason: Message


@dataclass(frozen=True)
class SetBuffers(Change):
    """Gives `count` buffers to each of these `queues`, or without them to every queue.

    The queues of a memory that has no room stay as they are. The change as made has those memories in `full`,
    and says whether it `covers_every_line` that declares a queue.
    """

    count: int
    queues: tuple[Declared, ...] = ()
    full: tuple[FullMemory, ...] = ()
    covers_every_line: bool = False

    def apply(self, editor: Editor) -> "SetBuffers":
        every_queue = queues_of(editor)
        chosen = {queue.buffer for queue in self.queues} or every_queue.keys()
        queues = {index: queue for index, queue in every_queue.items() if index in chosen}
        full = _set_buffers(editor, self.count, queues)
        lines = {queue.location for queue in queues.values()}
        covers_every_line = all(queue.location in lines for queue in every_queue.values())
        return dataclasses.replace(self, full=full, covers_every_line=covers_every_line)

    @property
    def words(self) -> Message:
        if self.covers_every_line or not self.queues:
            queues = Message("each queue")
        else:
            places = listed(dict.fromkeys(queue.location for queue in self.queues))
            queues = counted(
                "the queue from {places}", "the queues from {places}", len(self.queues), places=places
            )
        if self.count == 1:
            step = Message("Give {queues} one buffer.", queues=queues)
        else:
            step = Message(
                "Give {queues} {count} buffers, so that one is filled while another is used.",
                queues=queues,
                count=self.count,
            )
        exceptions = (
            Message("Leave those in {memory}, which has no room.", memory=full.memory) for full in self.full
        )
        return sentences(step, *exceptions)

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(queue.location for queue in self.queues)

    @property
    def setting(self) -> Hashable:
        spared_memories = frozenset(full.memory for full in self.full)
        return SetBuffers, frozenset(queue.buffer for queue in self.queues), spared_memories


@dataclass(frozen=True)
class ShrinkAndDouble(Change):
    """Shrinks each of these buffers to its size in bytes, so that each queue of one buffer can have two."""

    sizes: tuple[tuple[Declared, int], ...]

    def apply(self, editor: Editor) -> Change:
        if not self.sizes:
            raise CannotSimulateError(Message("every buffer is used in full"))
        editor.resize(
            {
                declared.buffer: BufferShape(editor.buffers[declared.buffer].count, size_bytes)
                for declared, size_bytes in self.sizes
            }
        )
        single = {index: queue for index, queue in queues_of(editor).items() if queue.count == 1}
        if _set_buffers(editor, 2, single):
            raise CannotSimulateError(Message("a second buffer would still not fit"))
        return self

    @property
    def words(self) -> Message:
        sizes = (
            Message("{location} to {size_bytes:,} B", location=declared.location, size_bytes=size_bytes)
            for declared, size_bytes in self.sizes
        )
        return Message(
            "Shrink the buffers to what they hold for this shape ({sizes}), and give each queue 2 buffers.",
            sizes=listed(sizes),
        )

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(declared.location for declared, _ in self.sizes)


def queues_of(editor: Editor) -> dict[int, Buffer]:
    """The queues of the chosen launches, by their index."""
    declared = {index for draft in editor.drafts for index in draft.block.buffers}
    return {
        index: editor.buffers[index] for index in sorted(declared) if editor.buffers[index].kind == "queue"
    }


def _set_buffers(editor: Editor, count: int, queues: dict[int, Buffer]) -> tuple[FullMemory, ...]:
    """Returns the memories whose queues stay as they are, for lack of room."""
    if not queues:
        raise CannotSimulateError(
            Message(
                "the kernel has no queue, "
                "and the trace does not show which of its tensors and flags are meant to take turns"
            )
        )
    changing = {index: queue for index, queue in queues.items() if queue.count != count}
    if (needed := flag_ids_needed(editor, count, [*changing.values()])) > EVENT_IDS:
        raise CannotSimulateError(
            Message(
                "the queues would need {needed} flags between two pipes, and there are {available}",
                needed=needed,
                available=EVENT_IDS,
            )
        )
    memories, full = dict.fromkeys(queue.memory for queue in changing.values()), []
    for memory in memories:
        shapes = {
            index: BufferShape(count, queue.size_bytes)
            for index, queue in changing.items()
            if queue.memory is memory
        }
        try:
            editor.resize(shapes)
        except CannotSimulateError as error:
            full.append(FullMemory(memory, error.message))
    if full and len(full) == len(memories):
        raise CannotSimulateError(clauses_with_and(memory.reason for memory in full))
    take_turns(editor)
    return tuple(full)


def flag_ids_needed(editor: Editor, count: int, queues: Collection[Buffer]) -> int:
    """The most ids between two pipes, if these queues had `count` buffers. A free buffer holds one id."""
    queue_of = np.array(
        [form.operands[0].buffer if form.kind is Kind.ALLOC_TENSOR else UNKNOWN for form in editor.forms]
    )
    most = 0
    for group in editor.alike():
        allocated = queue_of[group[0].form]
        fills = {
            editor.buffers[index]: np.flatnonzero(allocated == index)
            for index in np.unique(allocated[allocated >= 0]).tolist()
        }
        for moment in (rows[-1] for rows in fills.values()):
            ids = Counter[tuple[Pipe | None, Pipe | None]]()
            for queue, rows in fills.items():
                if rows[0] <= moment <= rows[-1] and queue.producer != queue.consumer:
                    buffers = count if queue in queues else queue.count
                    ids[queue.producer, queue.consumer] += min(len(rows), buffers)
            most = max([most, *ids.values()])
    return most


def take_turns(editor: Editor) -> None:
    """Gives each `AllocTensor` the next free buffer of its queue, as the recorder does."""
    turns = _Turns(editor)
    for group in editor.alike():
        forms, _ = turns.after(turns.first_state, group[0].listing.forms)
        editor.set_forms(group, forms)


_Tensor = tuple[int, int]  # a buffer and one of its slots


class _Queues(NamedTuple):
    """The state of a block's queues between two instructions."""

    new_slots: frozenset[tuple[_Tensor, int]] = frozenset()  # of each recorded tensor
    next_slots: frozenset[tuple[int, int]] = frozenset()  # of each buffer
    held: frozenset[_Tensor] = frozenset()  # with their new slots


class _Turns:
    """Moves each operand to the slot that its tensor now gets. A state is an index into `_states`.

    Queues have few states. So each step is worked out once, and a loop is followed until a state repeats.
    """

    first_state = 0

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._states, self._state_ids = [_Queues()], {_Queues(): self.first_state}
        self._step, self._moved = cache(self._find_step), cache(self._find_moved)

    def after(self, state: int, forms: Folded) -> tuple[Folded, int]:
        """The forms that run in place of these, and the state afterwards."""
        parts = []
        for body, trips, _ in forms.parts():
            if trips > 1:
                repeats, state = self._after_loop(state, body, trips)
                parts += repeats
                continue
            new_ids = []
            for index in body.values.tolist():
                new_id, state = self._step(state, index)
                new_ids.append(new_id)
            parts.append(Repeat(Folded(np.array(new_ids, np.int64))))
        return Folded.join(parts), state

    def _after_loop(self, state: int, body: Folded, trips: int) -> tuple[list[Repeat], int]:
        done: list[Repeat] = []
        trip_from: dict[int, int] = {}  # by the state before it
        while len(done) < trips and state not in trip_from:
            trip_from[state] = len(done)
            forms, state = self.after(state, body)
            done.append(Repeat(forms))
        if len(done) == trips:
            return done, state
        first = trip_from[state]
        cycles, spare_trips = divmod(trips - first, len(done) - first)
        cycle = Repeat(Folded.join(done[first:]), cycles)
        return [*done[:first], cycle, *done[first : first + spare_trips]], [*trip_from][first + spare_trips]

    def _find_step(self, state: int, index: int) -> tuple[int, int]:
        """The form that runs in place of this one, and the state afterwards."""
        form, queues = self._editor.forms[index], self._states[state]
        tensors = [(operand.buffer, operand.slot) for operand in form.operands]
        new_slots = dict(queues.new_slots)
        if form.kind is Kind.ALLOC_TENSOR:
            buffer, next_slots = form.operands[0].buffer, dict(queues.next_slots)
            slot = _free_slot(self._editor, buffer, next_slots.get(buffer, 0), queues.held)
            new_slots[tensors[0]], next_slots[buffer] = slot, slot + 1
            held = queues.held | {(buffer, slot)}
            queues = _Queues(frozenset(new_slots.items()), frozenset(next_slots.items()), held)
        elif form.kind is Kind.FREE_TENSOR:
            freed = form.operands[0].buffer, new_slots.get(tensors[0], 0)
            queues = queues._replace(held=queues.held - {freed})
        if queues not in self._state_ids:
            self._state_ids[queues] = len(self._states)
            self._states.append(queues)
        slots = tuple(new_slots.get((buffer, slot), slot) for buffer, slot in tensors)
        return self._moved(index, slots), self._state_ids[queues]

    def _find_moved(self, index: int, slots: tuple[int, ...]) -> int:
        form = self._editor.forms[index]
        operands = (replace(operand, slot=slot) for operand, slot in zip(form.operands, slots, strict=True))
        return self._editor.form_id(replace(form, operands=tuple(operands)))


def _free_slot(editor: Editor, buffer: int, start: int, held: frozenset[_Tensor]) -> int:
    """The queue's first slot from `start` on, wrapping round, that is not held."""
    queue = editor.buffers[buffer]
    for step in range(queue.count):
        slot = (start + step) % queue.count
        if (buffer, slot) not in held:
            return slot
    raise CannotSimulateError(
        Message(
            "the kernel holds more than {count} of the queue from {location} at once",
            count=queue.count,
            location=queue.location,
        )
    )
