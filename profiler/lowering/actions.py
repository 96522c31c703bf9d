"""What a form is to the pipes: work, the set or the wait of a flag, a barrier, or a mark.

The chip has no queues. Each slot of a queue is a pair of flags between the pipe that fills it and the pipe
that empties it:

    EnQue       the producer sets "full"     DeQue        the consumer waits for "full"
    FreeTensor  the consumer sets "empty"    AllocTensor  the producer waits for "empty"
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import BETWEEN_CORES, Kind, Role
from aicprof.profiler.model.program import Flag, Form, Program
from aicprof.profiler.model.table import Ints, Table

NO_CHANNEL = -1


class Action(NamedTuple):
    """A form, and the flag within a core that it sets or waits for, if any."""

    form: Form
    role: Role
    channel: Hashable = None  # a set and a wait belong together if this is equal
    flag: Flag | None = None
    inserted: bool = False  # by the compiler, and not written in the kernel

    @property
    def pipe(self) -> Pipe:
        """The pipe that runs it. A barrier on all pipes runs on the scalar unit."""
        return self.form.pipe or Pipe.S

    @property
    def crosses_cores(self) -> bool:
        return self.form.kind in BETWEEN_CORES

    @property
    def awaits_mmad(self) -> bool:
        """Whether it is the wait of a Fixpipe at a unit flag."""
        return self.role is Role.WAIT and self.pipe is Pipe.FIX and bool(self.flag and self.flag.in_pieces)

    @property
    def name(self) -> str:
        """Its name on the timeline, such as `SetFlag MTE2_V`."""
        form = self.form
        if form.flag and not self.crosses_cores:
            return f"{form.op} {form.flag.source.name}_{form.flag.target.name}"
        if form.kind is Kind.PIPE_BARRIER:
            return f"{form.op} {form.pipe.name if form.pipe else 'ALL'}"
        return form.op


class _SlotFlag(NamedTuple):
    """The channel of a queue's call: one of the two flags of one slot."""

    queue: int
    slot: int
    means_full: bool


class ActionTable(Table):
    """A row for each action. Channels are numbered from 0, and the flag of some `starts_set`."""

    pipe: Ints
    role: Ints
    channel: Ints
    starts_set: Ints
    inserted: Ints
    crosses_cores: Ints
    awaits_mmad: Ints

    @classmethod
    def of(cls, actions: Sequence[Action]) -> "ActionTable":
        numbers: dict[Hashable, int] = {}

        def row(action: Action) -> tuple[int, ...]:
            channel = action.channel
            number = NO_CHANNEL if channel is None else numbers.setdefault(channel, len(numbers))
            starts_set = isinstance(channel, _SlotFlag) and not channel.means_full  # a slot starts empty
            traits = action.inserted, action.crosses_cores, action.awaits_mmad
            return action.pipe, action.role, number, starts_set, *traits

        return cls.of_rows(map(row, actions))


def action_of(program: Program, form: Form) -> Action:
    role = form.role
    if form.kind in BETWEEN_CORES:  # which set ends such a wait is known only in time
        return Action(form, role)
    if form.flag or role not in (Role.SET, Role.WAIT):
        return Action(form, role, channel=form.flag, flag=form.flag)
    return _queue_action(program, form)


def _queue_action(program: Program, form: Form) -> Action:
    (tensor,) = form.operands
    queue = program.buffers[tensor.buffer]
    producer, consumer = queue.producer or Pipe.S, queue.consumer or Pipe.S
    means_full = form.kind in (Kind.EN_QUE, Kind.DE_QUE)
    flag = Flag(producer, consumer, id=0) if means_full else Flag(consumer, producer, id=0)
    return Action(form, form.role, _SlotFlag(tensor.buffer, tensor.slot, means_full), flag)
