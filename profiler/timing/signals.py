"""Flags and polls between cores, in time. A wait holds the scalar unit, and so all issue."""

from collections import defaultdict
from collections.abc import Collection, Generator, Sequence
from itertools import chain, repeat
from math import inf
from typing import NamedTuple

import simpy

from aicprof.profiler.model.cross_core import MOST_COUNTED, CrossCoreFlags, CrossCoreMode, Member
from aicprof.profiler.model.program import Flag


class Signal(NamedTuple):
    """When a flag arrives, and the block and step that completed it."""

    time: float
    block: int
    step: int


class Signals:
    def __init__(self, env: simpy.Environment, members: Sequence[Member], latency: float) -> None:
        self._env, self._latency = env, latency
        self._flags = CrossCoreFlags[Signal](members)
        self._waiting: dict[tuple[int, int], simpy.Event] = {}
        self._written: dict[tuple[int, int], simpy.Event] = {}
        self._counted = defaultdict[tuple[int, int], list[Signal]](list)  # by block and flag id
        self._taken = defaultdict[tuple[int, int], list[float]](list)

    def written(self, write: tuple[int, int]) -> simpy.Event:
        """Fires with a `Signal` once a block's instruction has written what another polls."""
        return self._written.setdefault(write, self._env.event())

    def set(self, flag: Flag, signal: Signal) -> None:
        """Raises the flag at the signal's time, without holding the pipe that sets it."""

        def arrive(_: simpy.Event) -> None:
            arrival = signal._replace(time=signal.time + self._latency)
            for block in self._flags.set(signal.block, flag.mode or 0, flag.id, arrival):
                if (
                    flag.mode != CrossCoreMode.MESSAGE
                ):  # those wait in memory, and have no counter to overflow
                    self._counted[block, flag.id].append(signal)
                if (waiter := self._waiting.pop((block, flag.id), None)) is not None:
                    waiter.succeed()

        self._env.timeout(max(0, signal.time - self._env.now)).callbacks.append(arrive)

    def wait(self, block: int, flag: Flag, now: float) -> Generator[simpy.Event, object, Signal]:
        if not self._flags.is_ready(block, flag.id):
            yield self._waiting.setdefault((block, flag.id), self._env.event())
        signal = self._flags.take(block, flag.id)
        self._taken[block, flag.id].append(max(now, signal.time))
        return signal

    def overflows(self) -> Collection[Signal]:
        """The sets that found a counter full."""
        return {
            signal
            for key, signals in self._counted.items()
            for signal, room_at in zip(
                signals[MOST_COUNTED:], chain(self._taken[key], repeat(inf)), strict=False
            )
            if signal.time < room_at
        }
