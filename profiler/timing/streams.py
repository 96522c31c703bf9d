"""When the host makes each call, and when each stream's tasks run.

A stream runs its tasks in order. A launch starts once enough cores are free for as long as it needs them, and
a copy once its engine is. Launches that run side by side do not slow each other.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from aicprof.profiler.model.application import Activity, Spans, Tracks
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.program import Call, Program

SHARING_NOTE = "Launches that overlap share the cores, but are timed as if each had L2 and HBM to itself."
_PS_PER_NS = 1000
_HOST = 0  # as a track

Engine = tuple[object, int]  # a core, or a copy engine


class LaunchPlace(NamedTuple):
    """Where a launch runs. `cores` has the chip's core for each of the launch's own, by kind."""

    start_ps: int
    cores: Mapping[object, list[int]]
    stream: int = 0
    call: int = -1
    queued_ps: int = -1


class Schedule:
    """With no calls of the host, launches follow each other without a gap."""

    def __init__(self, program: Program, chip: Chip) -> None:
        self._chip, self._calls = chip, iter(program.calls)
        self._costs = (chip.host or chip.lacks("host")) if program.calls else None
        self._now, self._free_at = 0, defaultdict[int, int](int)
        self._taken: list[tuple[int, int, frozenset[Engine]]] = []  # an end, a start and the units, by end
        self._tracks: dict[int, int] = {}
        self._spans: list[tuple[int, str, Activity, int, int]] = []
        self.event_ps: dict[int, int] = {}

    def place(self, needs: Mapping[CoreKind, int], duration_ps: int) -> LaunchPlace:
        """For each launch in the order in which they were made."""
        if self._costs is None:
            self._now += duration_ps
            return LaunchPlace(
                self._now - duration_ps, {kind: [*range(count)] for kind, count in needs.items()}
            )
        call = next(self._until_launch())
        self._host(call, Activity.CALL, self._now + _ps(self._costs.launch_ns))
        units = {kind: (count, self._chip.core_count(kind)) for kind, count in needs.items()}
        start, cores = self._reserve(self._ready(call), duration_ps, units)
        self._free_at[call.stream] = start + duration_ps
        return LaunchPlace(start, cores, call.stream, len(self._spans) - 1, self._spans[-1][3])

    def finish(self) -> tuple[Tracks, Spans]:
        """Times count from the host's first call."""
        if self._costs is None:
            return Tracks(), Spans()
        for _ in self._until_launch():
            pass
        rows = [("AscendCL", "Host", -1, -1), *(("", f"Stream {each}", 0, each) for each in self._tracks)]
        return Tracks.of_rows(rows), Spans.of_rows(self._spans)

    def _until_launch(self) -> Iterator[Call]:
        assert self._costs is not None
        for call in self._calls:
            if call.kind == "launch":
                yield call
                continue
            end = self._now + _ps(self._costs.allocate_ns if call.kind == "allocate" else self._costs.call_ns)
            awaited = {
                "sync stream": self._free_at[call.stream],
                "sync event": self.event_ps.get(call.event, 0),
                "sync device": max(self._free_at.values()),
            }
            if call.kind in awaited:
                self._host(call, Activity.SYNC, max(end, awaited[call.kind]))
            elif call.kind == "copy":
                self._host(call, Activity.HOST_COPY, self._copy(call, end)[1])
            else:
                self._host(call, Activity.CALL, end)
                self._queue(call)

    def _queue(self, call: Call) -> None:
        start = self._ready(call)
        if call.kind == "record":
            self.event_ps[call.event] = self._free_at[call.stream] = start
        elif call.kind == "wait":
            self._task(
                call, "Wait for an event", Activity.OTHER, start, max(start, self.event_ps.get(call.event, 0))
            )
        elif call.kind == "queued copy":
            self._task(
                call, f"Copy {call.path}, {call.size_bytes:,} B", Activity.COPY, *self._copy(call, start)
            )

    def _ready(self, call: Call) -> int:
        assert self._costs is not None
        return max(self._free_at[call.stream], self._now + _ps(self._costs.dispatch_ns))

    def _copy(self, call: Call, ready: int) -> tuple[int, int]:
        assert self._costs is not None
        gb_s = self._chip.hbm.reached_gb_s / 2 if call.path == "within" else self._costs.copy_gb_s
        duration = _ps(self._costs.copy_ns + call.size_bytes / gb_s)
        start, _ = self._reserve(ready, duration, {call.path: (1, 1)})
        return start, start + duration

    def _reserve(
        self,
        ready: int,
        duration: int,
        needs: Mapping[Any, tuple[int, int]],
    ) -> tuple[int, dict[object, list[int]]]:
        """The first time at which so many of each kind of unit, out of so many, stay free for long enough."""
        later = self._taken[bisect.bisect(self._taken, ready, key=lambda each: each[0]) :]
        for start in (ready, *(end for end, _, _ in later)):
            busy = {
                unit
                for end, begin, units in later
                if begin < start + duration and start < end
                for unit in units
            }
            free: dict[object, list[int]] = {
                kind: [*islice((each for each in range(total) if (kind, each) not in busy), count)]
                for kind, (count, total) in needs.items()
            }
            if all(len(free[kind]) == count for kind, (count, _) in needs.items()):
                break
        taken = frozenset((kind, each) for kind, units in free.items() for each in units)
        bisect.insort(self._taken, (start + duration, start, taken), key=lambda each: each[0])
        return start, free

    def _host(self, call: Call, activity: Activity, end: int) -> None:
        self._spans.append((_HOST, call.name, activity, self._now, end))
        self._now = end

    def _task(self, call: Call, name: str, activity: Activity, start: int, end: int) -> None:
        if end > start:
            self._spans.append(
                (self._tracks.setdefault(call.stream, len(self._tracks) + 1), name, activity, start, end)
            )
        self._free_at[call.stream] = end


def _ps(ns: float) -> int:
    return round(ns * _PS_PER_NS)
