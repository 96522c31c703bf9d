"""A launch that was both recorded and measured."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.calibration.figures import scaled
from aicprof.analyzers.kernels.ranges import kind_of
from aicprof.analyzers.metrics.meter import time_name
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.profile import PS_PER_US, Profile, Source
from aicprof.profiler.model.program import Program
from aicprof.profiler.timing.launches import Simulator
from aicprof.profiler.timing.tables import timed_profile

TASK = "task"


def launch_times_us(profile: Profile) -> dict[str, float]:
    """The times of the mean launch: that of the task, and that of each pipe on the mean core of its kind."""
    times = {TASK: float(profile.launches.duration_ps.mean() / PS_PER_US)}
    for kind in CoreKind:
        cores = profile.counters.take(profile.counters.kind == kind)
        for pipe in kind.pipes:
            if np.isfinite(own := cores[f"{pipe.counter}_us"]).any():
                times[time_name(kind, pipe)] = float(np.nanmean(own))
    return times


class Simulated(NamedTuple):
    times_us: dict[str, float]
    kind: str


class Case(NamedTuple):
    """`measured_us` has the task's time, and those of any pipes. A `group` is left out as a whole."""

    name: str
    group: str
    program: Program
    chip: Chip
    measured_us: dict[str, float]

    def simulate(self, factors: Mapping[str, float]) -> Simulated:
        """On its chip, with each figure multiplied by its factor."""
        simulator = Simulator(self.program.reordered(self.program.order_made), scaled(self.chip, factors))
        profile = timed_profile(simulator, Source("aicprof", True), {}, with_events=False)
        times = launch_times_us(profile)
        is_triton = self.program.launches[0].triton is not None
        return Simulated(times, kind_of(times[TASK], profile.launches.unit[0], self.program.l2, is_triton))

    def error(self, simulated: Simulated, figure: str = TASK) -> float:
        """By what share the simulated time is longer than the measured one."""
        return simulated.times_us.get(figure, 0) / self.measured_us[figure] - 1
