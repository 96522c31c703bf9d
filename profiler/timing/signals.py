"""When the flags and the writes of one core reach the others.

A set does not hold its pipe, and its flag arrives a latency later. A wait holds the scalar unit, and so all
issue. `model/cross_core.py` has the rules for which cores a flag reaches. With an interval, the flags of all
cores leave one at a time, in the order of their sets.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Sequence
from itertools import chain, repeat
from math import inf
from typing import NamedTuple

import simpy

from aicprof.profiler.model.cross_core import MOST_COUNTED, CrossCoreFlags, CrossCoreMode, Member
from aicprof.profiler.model.program import Flag

Write = tuple[int, int]  # a block's place, and its instruction that writes to global memory
_CounterKey = tuple[int, int]  # a block's place, and a flag's id


class Signal(NamedTuple):
    """The time of a set or a write, and the block and the step that made it."""

    time: float
    block: int
    step: int


class Signals:
    """The signals between the blocks of one launch. A block is known by its place in `members`."""

    def __init__(
        self, env: simpy.Environment, members: Sequence[Member], latency_cycles: float, interval_cycles: float
    ) -> None:
        self._env, self._latency_cycles, self._interval_cycles = env, latency_cycles, interval_cycles
        self._next_leaves_at = 0.0
        self._flags = CrossCoreFlags[Signal](members)
        self._waiters: dict[_CounterKey, simpy.Event] = {}
        self._writes: dict[Write, simpy.Event] = {}
        self._raised_by = defaultdict[_CounterKey, list[Signal]](list)
        self._lowered_at = defaultdict[_CounterKey, list[float]](list)

    def written(self, write: Write) -> simpy.Event:
        """The event that fires, with a `Signal`, once this write has ended."""
        return self._writes.setdefault(write, self._env.event())

    def set(self, flag: Flag, signal: Signal) -> None:
        """Raises the flag once SimPy reaches the signal's time."""
        is_time = self._env.timeout(max(0, signal.time - self._env.now))
        is_time.callbacks.append(lambda _: self._raise(flag, signal))

    def _raise(self, flag: Flag, signal: Signal) -> None:
        if self._interval_cycles:
            signal = signal._replace(time=max(signal.time, self._next_leaves_at))
            self._next_leaves_at = signal.time + self._interval_cycles
        arrival = signal._replace(time=signal.time + self._latency_cycles)
        for receiver in self._flags.set(signal.block, flag.mode or 0, flag.id, arrival):
            if flag.mode != CrossCoreMode.MESSAGE:  # those wait in memory, and have no counter to overflow
                self._raised_by[receiver, flag.id].append(signal)
            if (waiter := self._waiters.pop((receiver, flag.id), None)) is not None:
                waiter.succeed()

    def wait(self, block: int, flag: Flag, now: float) -> Generator[simpy.Event, object, Signal]:
        """Waits for the flag. Returns the set that completed it, with the time of its arrival."""
        if not self._flags.is_ready(block, flag.id):
            yield self._waiters.setdefault((block, flag.id), self._env.event())
        arrival = self._flags.take(block, flag.id)
        self._lowered_at[block, flag.id].append(max(now, arrival.time))
        return arrival

    def overflows(self) -> Collection[Signal]:
        """The sets that found a counter full: each came before the wait that would have made room for it."""
        overflows = set()
        for counter, signals in self._raised_by.items():
            room_times = chain(self._lowered_at[counter], repeat(inf))
            for signal, room_at in zip(signals[MOST_COUNTED:], room_times, strict=False):
                if signal.time < room_at:
                    overflows.add(signal)
        return overflows
