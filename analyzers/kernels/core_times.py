"""How a kernel's time divides, by its counters: start-up, the slowest core, the pipes and memory."""

from functools import cached_property

import numpy as np

from aicprof.analyzers.kernels.launch_group import LaunchGroup
from aicprof.analyzers.metrics.busiest import SATURATED, Busiest, busiest_pipe, busy_pipes
from aicprof.profiler.model.hardware import COMPUTE_PIPES, COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.profile import LONGEST_START_UP_US, PS_PER_US

_USUAL_START_UP_US = 10  # a task that outlasts its mean core by more may as well have cores of unequal work
_USUAL_PROLOGUE_US = 0.6  # the 910B's, for a measured profile that names no chip


class CoreTimes(LaunchGroup):
    """Measured and simulated profiles both have these figures."""

    @cached_property
    def busy_pipes(self) -> list[Busiest]:
        return busy_pipes(self.metrics, self.scalar_prologue_us)

    @property
    def busiest(self) -> Busiest | None:
        """A diff asks this of every kernel. The prologue is slow to find, and matters only to Pipe.S."""
        busiest = busiest_pipe(self.metrics)
        return self.busy_pipes[0] if busiest and busiest.pipe is Pipe.S else busiest

    @cached_property
    def prologue_us(self) -> float:
        """A core's time before the first instruction of each of its blocks, summed over the launches."""
        chip, source = self.profile.chip, self.profile.source
        if not len(self.counters) or source.format == "msprof_simulator":
            return 0
        if chip is None:
            return min(len(self.launches) * _USUAL_PROLOGUE_US, self.slowest_core_us)
        cores = chip.core_count(CoreKind(self.counters.kind.min()))
        waves = np.ceil(self.profile.launches.blocks[self.launches].clip(1) / cores)
        return min(float(waves.sum()) * self.task.prologue_ns / 1000 + self.fetch_us, self.slowest_core_us)

    @property
    def scalar_prologue_us(self) -> float:
        """The part of that which the counters charge to the scalar unit. Traces of model 1 charge none."""
        return 0 if self.profile.source.model == 1 else max(0, self.prologue_us - self.fetch_us)

    @cached_property
    def slowest_core_us(self) -> float:
        """The slowest core's time, summed over launches. Where counters add up all cores, the mean one's."""
        counters, longest_us = self.counters, np.zeros(len(self.launches))
        np.fmax.at(longest_us, np.searchsorted(self.launches, counters.launch), counters.time_us)
        return float(longest_us.sum())

    @cached_property
    def running_share(self) -> float:
        """The share of the task's time that the slowest core runs, or 1 if that is unknown."""
        if not (self.slowest_core_us and self.time_us > 0):
            return 1
        launches = self.profile.launches
        slowdown = np.fmax(1, launches.rated_mhz[self.launches] / launches.clock_mhz[self.launches].clip(1))
        return min(1, self.slowest_core_us * float(slowdown.mean()) / self.time_us)

    @cached_property
    def unexplained_share(self) -> float:
        """The share of the task's time outside the slowest core, if that is too long for start-up."""
        if self.profile.source.simulated:
            return 0
        is_mean = (self.counters.core < 0).any() and self.profile.launches.blocks[self.launches].max() != 1
        most_us = len(self.launches) * (_USUAL_START_UP_US if is_mean else LONGEST_START_UP_US)
        return 1 - self.running_share if (1 - self.running_share) * self.time_us > most_us else 0

    @property
    def start_up_us(self) -> float:
        """By the counters: the time before and after the slowest core, and that core's prologue."""
        return (1 - self.running_share - self.unexplained_share) * self.time_us + self.prologue_us

    @cached_property
    def hideable_share(self) -> float:
        """The share of core time that perfect overlap would save, on the busiest kind of core."""
        if self.busiest is None:
            return 0
        rows = self.counters.take(self.counters.kind == self.busiest.kind)
        busy = np.nan_to_num(rows.busy_cycles(*COMPUTE_PIPES, *COPY_PIPES))
        longest = busy.max(axis=0)
        cycles_per_us = rows.cycles / rows.time_us.clip(1e-9) / len(self.launches)
        prologue = np.nan_to_num(self.prologue_us * cycles_per_us)
        scalar = rows.scalar_cycles - np.nan_to_num(self.scalar_prologue_us * cycles_per_us)
        idle = rows.cycles - prologue - np.fmax(longest, scalar)
        return float(np.minimum(idle, busy.sum(axis=0) - longest).clip(0).sum() / rows.cycles.sum())

    @property
    def memory_share(self) -> float | None:
        """Its bandwidth over the most that HBM, or L2, gives in practice: whichever is nearer its limit."""
        gb_s, hbm_gb_s = self.metrics["gm_bandwidth_gb_s"], self.metrics["hbm_bandwidth_gb_s"]
        chip = self.profile.chip
        if gb_s is None or hbm_gb_s is None or chip is None:
            return None
        return max(gb_s / chip.l2.gb_s, hbm_gb_s / chip.hbm.reached_gb_s)

    @property
    def memory_is_full(self) -> bool:
        """Whether the counters show memory at its limit, once the cores have started."""
        running = 1 - self.start_up_us / self.time_us if self.time_us > 0 else 0
        return (self.memory_share or 0) >= SATURATED * running > 0

    @property
    def memory_busy_us(self) -> float:
        """The most time for which L2 and HBM can have been at work, in a kernel that aicprof simulated."""
        chip, counters = self.profile.chip, self.counters
        assert chip is not None
        hbm_ns = counters.hbm_bytes.sum() * (1 + chip.hbm.turnaround) / chip.hbm.reached_gb_s
        return float(hbm_ns + counters.gm_bytes.sum() / chip.l2.gb_s) / 1000

    @cached_property
    def beside_hbm_us(self) -> float:
        """The time from each launch's first instruction to its end, less what HBM needs for the bytes."""
        launches, chip = self.profile.launches, self.profile.chip
        assert chip is not None
        first_ps = launches.end_ps.copy()
        launch, start_ps = self.profile.events.starts_ps()
        is_own = self.is_own_launch[launch]
        np.minimum.at(first_ps, launch[is_own], start_ps[is_own])
        running_us = int((launches.end_ps - first_ps).sum()) / PS_PER_US
        return max(0, running_us - float(self.counters.hbm_bytes.sum()) / chip.hbm.reached_gb_s / 1000)
