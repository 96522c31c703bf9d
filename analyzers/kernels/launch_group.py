"""Some launches of one profile, and their rows in its tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aicprof.analyzers.metrics.meter import Metrics
from aicprof.analyzers.timeline import Timeline
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.whatif import program_and_chip
from aicprof.profiler.model.chip import Task
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.profile import PS_PER_US, Counters, Events, Profile
from aicprof.profiler.model.table import Bools, Floats, Ints, spread
from aicprof.profiler.timing.tables import times_us


@dataclass
class LaunchGroup:
    """`time_us` is summed over its launches, and NaN where none was recorded."""

    profile: Profile
    timeline: Timeline
    launches: Ints
    time_us: float
    metrics: Metrics
    computes: bool  # or else it communicates

    @property
    def name(self) -> str:
        return str(self.profile.launches.name[self.launches[0]])

    @property
    def type(self) -> str:
        return str(self.profile.launches.type[self.launches[0]])

    @cached_property
    def host_calls(self) -> Counter[str]:
        """How often each operator of the framework, or else each call of the runtime, launched it."""
        operators, calls = (self.profile.launches[name][self.launches] for name in ("operator", "call"))
        spans = np.where(operators >= 0, operators, calls)
        return Counter(self.profile.spans.name[spans[spans >= 0]])

    @property
    def host_call(self) -> str:
        """The one of `host_calls` that launched it first."""
        return next(iter(self.host_calls), "")

    @property
    def shapes(self) -> str:
        return str(self.profile.launches.input_shapes[self.launches[0]])

    @cached_property
    def counters(self) -> Counters:
        launch = self.profile.counters.launch  # in order
        first, after = (np.searchsorted(launch, self.launches, side) for side in ("left", "right"))
        return self.profile.counters.take(spread(first, after - first)[1])

    @cached_property
    def task(self) -> Task:
        """The costs of starting its mean launch. The profile must have a chip."""
        assert self.profile.chip is not None
        task, cold_launches = self.profile.chip.task, self.profile.launches.cold[self.launches] == 1
        return task.with_cold(float(cold_launches.mean()) * task.cold_share(self.profile.source.l2))

    @cached_property
    def fetch_us(self) -> float:
        """The longest wait of a core for its code, summed over the launches. 0 if that is unknown."""
        return float(np.nansum(self.profile.launches.fetch_us[self.launches]))

    @cached_property
    def replayed_us(self) -> tuple[float, float]:
        """The duration of its profile, and the sum of all its launches, when simulated again unchanged."""
        return times_us(*program_and_chip(self.profile))

    @cached_property
    def path(self) -> CriticalPath | None:
        """The critical path of each of its launches."""
        paths = self.timeline.paths
        return paths.of_launches(self.launches) if paths and paths.has_any(self.launches) else None

    @cached_property
    def on_path_us(self) -> defaultdict[Location | None, float]:
        """The time of each line on that path."""
        by_line = defaultdict[Location | None, float](float)
        for share in self.path.by_line if self.path else ():
            by_line[share.location] += share.time_us
        return by_line

    @cached_property
    def is_own_launch(self) -> Bools:
        """For each launch of the profile."""
        return np.bincount(self.launches, minlength=len(self.profile.launches)) > 0

    def events(self, labels: Bools, lanes: Bools) -> Iterator[Events]:
        """Its events with these labels on these lanes, as `Events.parts` gives them."""
        for part in self.profile.events.parts(labels, lanes):
            yield part if self.is_own_launch.all() else part.take(self.is_own_launch[part.launch])

    def scalar_stalls(self, kind: CoreKind | None = None) -> tuple[Ints, Floats]:
        """How often the scalar unit waits at each label, and the share of core time that it takes there."""
        stalls, cores_us = self.timeline.scalar_stalls, self.counters.time_us
        is_chosen = self.is_own_launch[stalls.launch]
        if kind is not None:
            is_chosen &= stalls.kind == kind
            cores_us = cores_us[self.counters.kind == kind]
        stalls, label_count = stalls.take(is_chosen), len(self.profile.labels)
        runs = np.bincount(stalls.label, stalls.count, label_count).astype(np.int64)
        stalled_us = np.bincount(stalls.label, stalls.time_ps, label_count) / PS_PER_US
        return runs, stalled_us / (cores_us.sum() or 1)
