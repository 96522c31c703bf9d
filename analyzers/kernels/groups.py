"""A profile's launches, grouped into kernels: those of one name, type and set of input shapes."""

import numpy as np

from aicprof.analyzers.kernels.core_times import CoreTimes
from aicprof.analyzers.kernels.recorded_work import RecordedWork
from aicprof.analyzers.metrics.meter import Meter, metrics_of
from aicprof.analyzers.timeline import Timeline
from aicprof.profiler.model.profile import COMMUNICATION, PS_PER_US, Profile


class Kernel(CoreTimes, RecordedWork):
    """The launches of one kernel, with what their counters and their program say."""


def group_kernels(profile: Profile, meter: Meter, timeline: Timeline) -> list[Kernel]:
    """The profile's kernels, the longest first."""
    launches = profile.launches
    if not len(launches):
        return []
    numbers: dict[tuple[str, ...], int] = {}
    keys = zip(launches.name, launches.type, launches.input_shapes, strict=True)
    group = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    times_us = (
        np.bincount(group, np.where(launches.duration_ps < 0, np.nan, launches.duration_ps)) / PS_PER_US
    )
    metrics = metrics_of(meter.by_launch_group(group, times_us, with_overlap=False))
    by_group = np.argsort(group, kind="stable")
    edges = [0, *np.cumsum(np.bincount(group)).tolist()]
    kernels = []
    for number in np.argsort(-times_us, kind="stable").tolist():
        rows = by_group[edges[number] : edges[number + 1]]
        computes = launches.unit[rows[0]] != COMMUNICATION
        kernels.append(Kernel(profile, timeline, rows, float(times_us[number]), metrics[number], computes))
    return kernels
