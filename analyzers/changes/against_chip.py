"""The tasks of one operator in a real profile, and their times beside those of a simulated launch."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.application.totals import operator_types
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import COMMUNICATION, PS_PER_US, Launches, Profile
from aicprof.profiler.model.table import Ints, Texts

# What the vendor's build adds to a kernel's name: a hash, a tiling key and the kind of core.
_NAME_SUFFIX = re.compile(r"(_[0-9a-f]{32}.*|(_\d+)?(_mix_ai[cv])?)$")


class AlikeTasks(NamedTuple):
    """The tasks of a profile that have the same tensors and blocks. `rows` are their launches."""

    profile: Profile
    rows: Ints

    @property
    def first(self) -> Launches:
        return self.profile.launches.take(self.rows[:1])

    @property
    def blocks(self) -> int | None:
        blocks = int(self.first.blocks[0])
        return blocks if blocks > 0 else None

    @property
    def durations_us(self) -> list[float]:
        return [*(self.profile.launches.duration_ps[self.rows] / PS_PER_US).tolist()]

    @property
    def median_us(self) -> float:
        return float(np.median(self.durations_us))

    def core_time_us(self, kind: CoreKind, pipe: Pipe | None) -> float | None:
        """The median over the tasks of a pipe's time on the mean core. With no pipe, the core's own time."""
        counters = self.profile.counters
        times_us = counters[f"{pipe.counter}_us"] if pipe is not None else counters.time_us
        known = np.isin(counters.launch, self.rows) & (counters.kind == kind) & np.isfinite(times_us)
        if not known.any():
            return None
        _, task = np.unique(counters.launch[known], return_inverse=True)
        return float(np.median(np.bincount(task, times_us[known]) / np.bincount(task)))


class TimePair(NamedTuple):
    """The times of a pipe. With no `pipe` they are those of the core, and with no `kind` of the task."""

    kind: CoreKind | None
    pipe: Pipe | None
    measured_us: float | None
    simulated_us: float | None

    @property
    def error(self) -> float | None:
        """By what share the simulated time is longer than the measured one."""
        if not self.measured_us or self.simulated_us is None:
            return None
        return self.simulated_us / self.measured_us - 1


class ChipComparison(NamedTuple):
    """`measured` is one of the `groups`, and `command` gives the `simulated` launch.

    `assumptions` say what the profile did not tell. `mismatches` say how the two launches differ.
    """

    groups: list[AlikeTasks]
    pick: int  # counted from 1
    simulated: Analysis
    command: str
    assumptions: list[Message]
    mismatches: list[Message]

    @property
    def measured(self) -> AlikeTasks:
        return self.groups[self.pick - 1]

    @property
    def task(self) -> TimePair:
        return TimePair(None, None, self.measured.median_us, self.simulated.duration_us)

    @property
    def is_in_range(self) -> bool | None:
        if self.simulated.duration_range_us is None:
            return None
        low_us, high_us = self.simulated.duration_range_us
        return low_us <= self.measured.median_us <= high_us

    def times(self) -> Iterator[TimePair]:
        """The task, and then each kind of core with its pipes, unless neither side used it."""
        yield self.task
        simulated = AlikeTasks(self.simulated.profile, np.array([0]))
        for kind in CoreKind:
            for pipe in (None, *kind.pipes):
                measured_us = self.measured.core_time_us(kind, pipe)
                simulated_us = simulated.core_time_us(kind, pipe)
                if measured_us or simulated_us:
                    yield TimePair(kind, pipe, measured_us, simulated_us)


def task_types(profile: Profile) -> Texts:
    """The operator of each timed task on AI Cores, and "" for the others. msprof op records only a name."""
    launches = profile.launches
    if profile.source.format == "msprof_op":
        types = np.array([_NAME_SUFFIX.sub("", name) for name in launches.name], object)
    else:
        types = operator_types(launches)
    is_elsewhere = np.isin(launches.unit, ("AI_CPU", COMMUNICATION))
    return np.where(is_elsewhere | (launches.duration_ps <= 0), "", types)


def alike_tasks(profile: Profile, rows: Ints) -> list[AlikeTasks]:
    """These launches in groups. The group with the most time comes first."""
    launches = profile.launches
    columns = [
        launches[f"{side}_{what}"] for side in ("input", "output") for what in ("shapes", "types", "formats")
    ]
    rows_by_key = defaultdict[tuple[object, ...], list[int]](list)
    for row in rows.tolist():
        rows_by_key[launches.blocks[row], *(column[row] for column in columns)].append(row)
    groups = [AlikeTasks(profile, np.array(alike)) for alike in rows_by_key.values()]
    return sorted(groups, key=lambda group: -sum(group.durations_us))
