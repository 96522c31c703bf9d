"""One block on one core.

The scalar unit runs the kernel's code. It *issues* each step to the queue of the step's pipe, in program
order, and goes on without waiting for it. Each pipe runs its own queue in order, side by side with the
others. A pipe stops at a wait until the flag is set, and at a barrier until its own earlier work is done.
A wait or a barrier on the scalar unit stops all issue, and so does a full queue.

Every pipe is a SimPy process with a clock of its own, in cycles, that runs ahead of SimPy's. It
enters SimPy only to take its turn at global memory, or when it needs a time that is not known yet.
That gives the same times as an event for every step, ten times as fast.

The loops of `_scalar_unit` and `_pipe` are most of the timing's cost. So they keep what they need in local
names, and compare where `max` would read better.
"""

from array import array
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import simpy
from numpy.typing import NDArray

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import ALREADY_SET, NEVER_SET, Steps
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Flag
from aicprof.profiler.model.table import Floats, Ints
from aicprof.profiler.timing.costs import Cost
from aicprof.profiler.timing.issue import Issue
from aicprof.profiler.timing.meetings import Meetings
from aicprof.profiler.timing.memory import CopyTotals, GlobalMemory
from aicprof.profiler.timing.requests import Requests
from aicprof.profiler.timing.signals import Signal, Signals, Write
from aicprof.profiler.timing.unit_flags import Overlaps

Process = Generator[simpy.Event, object, None]
Waiting = Generator[simpy.Event, object, float]  # a part of a process, which returns the time when it ends
PENDING = -1.0  # a time that is not known yet; all others are 0 or more
_NO_STEP = -1


class Times:
    """A time for each step, filled in as it becomes known.

    Whoever fills in a step that is `awaited` must take its event from there, and fire it.
    """

    def __init__(self, env: simpy.Environment, step_count: int) -> None:
        self._env = env
        self.at = array("d", [PENDING]) * step_count
        self.awaited: dict[int, simpy.Event] = {}

    def known(self, step: int) -> simpy.Event:
        """The event that fires once this pending step has its time."""
        if step not in self.awaited:
            self.awaited[step] = self._env.event()
        return self.awaited[step]


@dataclass(frozen=True, slots=True)
class _Behaviour:
    """All that a pipe needs to know of an action and its `Cost`. Slots are the fastest fields to read."""

    role: Role
    cycles: float
    latency: float
    gm_bytes: int
    cross_core_flag: Flag | None


class Behaviours:
    """For each action, its pipe and what it does there."""

    def __init__(self, chip: Chip, actions: Sequence[Action], costs: Sequence[Cost]) -> None:
        self.overlaps = Overlaps(chip, actions, costs)
        self.pipe = np.array([action.pipe for action in actions], np.int64)
        self.of_action = [
            _Behaviour(
                action.role,
                cost.cycles,
                cost.latency,
                cost.gm_bytes,
                cross_core_flag=action.form.flag if action.crosses_cores else None,
            )
            for action, cost in zip(actions, costs, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class Machine:
    """What the blocks of one launch share."""

    env: simpy.Environment
    chip: Chip
    memory: GlobalMemory
    meetings: Meetings
    signals: Signals
    behaviours: Behaviours
    polls: dict[int, dict[int, list[Write]]]  # by block and instruction: the writes that the poll saw


class BlockRun:
    """The times of one block, which the process `run` fills in. Each step has four:

    `issued`   the scalar unit has put it in its pipe's queue
    `started`  its bar on the timeline starts, which is not before the last one on its pipe has ended
    `freed`    its pipe can take the next step; not kept for the scalar unit
    `ended`    its result is there, which is after `freed` if it has a latency

    `signalled` holds, for each step that waited for another core, the set or the write that ended the wait.
    """

    def __init__(
        self, machine: Machine, place: int, steps: Steps, issue: Issue, requests: Requests, start: float
    ) -> None:
        self._machine, self._place, self._requests = machine, place, requests
        self.steps, self.issue = steps, issue
        self.start, self.end = start, PENDING
        self.pipe = machine.behaviours.pipe[steps.action]  # of each step
        step_count = len(self.pipe)
        self.issued = Times(machine.env, step_count)
        self.started = array("d", [PENDING]) * step_count
        self.freed = array("d", [PENDING]) * step_count
        self.ended = Times(machine.env, step_count)
        self.signalled: dict[int, Signal] = {}
        self.traffic = CopyTotals()
        self._early_waits = machine.behaviours.overlaps.of(steps, self.pipe)

        used_pipes = np.flatnonzero(np.bincount(self.pipe)).tolist()
        self._queues = {Pipe(pipe): np.flatnonzero(self.pipe == pipe) for pipe in used_pipes}
        own_polls = machine.polls.get(place, {})
        self._writes_seen_by = {steps.step_of(poll): writes for poll, writes in own_polls.items()}
        for instruction in self._polled_writes():
            machine.env.process(self._signal_write(instruction))

    @property
    def has_ended(self) -> bool:
        return self.end >= 0

    def run(self) -> Process:
        for pipe, queue in self._queues.items():
            if pipe is not Pipe.S:
                requests = self._requests.take(self._requests.pipe == pipe)
                self._machine.env.process(self._pipe(queue, requests))
        yield from self._scalar_unit()

    def held(self) -> tuple[Floats, Floats]:
        """From when to when each step held its pipe. Unlike its bar, that leaves out all latency."""
        taken = np.array(self.issued.at)
        freed = np.where(self.pipe == Pipe.S, self.ended.at, self.freed)
        for queue in self._queues.values():
            earlier, later = queue[:-1], queue[1:]
            taken[later] = np.maximum(taken[later], freed[earlier])
        return taken, freed

    def _scalar_unit(self) -> Process:
        """Issues every step in program order, and runs its own steps at once."""
        issued, ended, chip = self.issued, self.ended, self._machine.chip
        issued_at, ended_at, awaited = issued.at, ended.at, issued.awaited
        behaviours = self._machine.behaviours.of_action
        last_issued: dict[int, int] = {}  # the step, by pipe
        now = self.start + chip.cycles(chip.task.prologue_ns)
        columns = map(_values, (self.pipe, self._steps_making_room(), self.issue.cycles))
        for step, pipe, making_room, issue_cycles in zip(range(len(self.pipe)), *columns, strict=True):
            # Wait until the pipe's queue has room.
            if making_room >= 0:
                if (room_at := ended_at[making_room]) < 0:
                    yield ended.known(making_room)
                    room_at = ended_at[making_room]
                if now < room_at:
                    now = room_at

            # Issue the step.
            now = issued_at[step] = now + issue_cycles
            if step in awaited:
                awaited.pop(step).succeed()
            if pipe:  # any but Pipe.S
                last_issued[pipe] = step
                continue

            # It is the scalar unit's own: run it.
            behaviour = behaviours[self.steps.action[step]]
            self.started[step] = now
            if behaviour.cross_core_flag:
                now = yield from self._wait_for_other_cores(now, step, behaviour.cross_core_flag)
            elif behaviour.role is Role.WAIT and step in self._writes_seen_by:
                now = yield from self._poll(now, step)
            elif behaviour.role is Role.WAIT:
                now = yield from self._after(now, [int(self.steps.partner[step])], chip.scalar.wake_cycles)
            elif behaviour.role is Role.BARRIER:
                now = yield from self._after(now, last_issued.values(), chip.scalar.wake_cycles)
            now = ended_at[step] = now + behaviour.cycles
            if step in ended.awaited:
                ended.awaited.pop(step).succeed()
        self.end = yield from self._after(now, last_issued.values())

    def _pipe(self, queue: Ints, requests: Requests) -> Process:
        """Runs the steps of one pipe in order. `requests` are those of them that reach global memory."""
        issued, started, freed, ended = self.issued, self.started, self.freed, self.ended
        issued_at, ended_at, awaited = issued.at, ended.at, ended.awaited
        work, wait, barrier = Role.WORK, Role.WAIT, Role.BARRIER
        scalar = self._machine.chip.scalar
        flag_cycles, barrier_cycles = scalar.flag_cycles, scalar.barrier_cycles
        copies = zip(*map(_values, (requests.form, requests.gm_offset, requests.sharers)), strict=True)
        behaviours = map(self._machine.behaviours.of_action.__getitem__, _values(self.steps.action[queue]))
        partners = _values(self.steps.partner[queue])
        early = self._early_waits
        free = self.start  # when the pipe can take its next step
        done = self.start  # when the results of all its steps so far are there
        for step, partner, behaviour in zip(_values(queue), partners, behaviours, strict=True):
            # Take the step, once it is issued.
            if (issue_time := issued_at[step]) < 0:
                yield issued.known(step)
                issue_time = issued_at[step]
            if free < issue_time:
                free = issue_time
            started[step] = done if done > free else free

            # Run it. A set takes no time: it ends when all before it is done.
            role, latency = behaviour.role, behaviour.latency
            if role is wait:
                if partner != ALREADY_SET:
                    if partner == NEVER_SET or ended_at[partner] < 0:
                        yield ended.known(partner)
                    flag_seen = ended_at[partner] + flag_cycles
                    if step in early:
                        flag_seen -= early[step]
                    if free < flag_seen:
                        free = flag_seen
            elif behaviour.gm_bytes:
                free, latency = yield from self._copy(free, behaviour, next(copies))
            elif role is work:
                free += behaviour.cycles
            elif role is barrier and free < done + barrier_cycles:
                free = done + barrier_cycles

            # End it, and tell those that wait for it.
            if done < free + latency:
                done = free + latency
            freed[step] = free
            ended_at[step] = done
            if behaviour.cross_core_flag:
                self._machine.signals.set(behaviour.cross_core_flag, Signal(done, self._place, step))
            if step in awaited:
                awaited.pop(step).succeed()

    def _copy(
        self, now: float, behaviour: _Behaviour, request: tuple[int, ...]
    ) -> Generator[simpy.Event, object, tuple[float, float]]:
        """Copies to or from global memory. Returns when the pipe is free again, and the copy's latency."""
        form, gm_offset, sharers = request
        machine = self._machine
        env = machine.env
        if env.peek() < now:  # another core may ask first
            yield env.timeout(now - env.now)
        served, miss_latency = machine.memory.serve(now, form, gm_offset, self.traffic)
        if sharers > 1:
            served = yield from machine.meetings.in_turn(self._place, form, gm_offset, now, served)
        earliest = now + behaviour.cycles
        return served if served > earliest else earliest, behaviour.latency + miss_latency

    def _after(self, now: float, steps: Iterable[int], delay: float = 0) -> Waiting:
        """Waits until `delay` cycles after all these steps have ended."""
        for step in steps:
            if step == NEVER_SET or self.ended.at[step] < 0:
                yield self.ended.known(step)
            now = max(now, self.ended.at[step] + delay)
        return now

    def _wait_for_other_cores(self, now: float, step: int, flag: Flag) -> Waiting:
        signal = self.signalled[step] = yield from self._machine.signals.wait(self._place, flag, now)
        return max(now, signal.time)

    def _poll(self, now: float, step: int) -> Waiting:
        """Waits for all the writes of other blocks that this poll saw when it was recorded."""
        writes = [self._machine.signals.written(write) for write in self._writes_seen_by[step]]
        yield self._machine.env.all_of(writes)
        last = self.signalled[step] = max(cast(Signal, write.value) for write in writes)
        return max(now, last.time)

    def _polled_writes(self) -> list[int]:
        """The instructions of this block that write what a poll saw."""
        seen = {
            instruction
            for polls in self._machine.polls.values()
            for writes in polls.values()
            for place, instruction in writes
            if place == self._place
        }
        return sorted(seen)

    def _signal_write(self, instruction: int) -> Process:
        """Tells the blocks that poll for this write when it has ended."""
        step = self.steps.step_of(instruction)
        time = yield from self._after(0, [step])
        self._machine.signals.written((self._place, instruction)).succeed(Signal(time, self._place, step))

    def _steps_making_room(self) -> Ints:
        """For each step, the one that must leave its pipe's queue before it can enter, or `_NO_STEP`."""
        making_room = np.full(len(self.pipe), _NO_STEP)
        for pipe_name, depth in self._machine.chip.scalar.queue_depth.items():
            if (queue := self._queues.get(Pipe[pipe_name])) is not None:
                making_room[queue[depth:]] = queue[:-depth]
        return making_room


def _values(column: NDArray[Any]) -> Iterator[Any]:
    """The column as Python numbers. A list of a million of them takes longer to make than to go through."""
    return iter(column.data)
