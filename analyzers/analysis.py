"""Everything that the analyzers find in one profile."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

import numpy as np

from aicprof.analyzers.application import Application
from aicprof.analyzers.application.other_units import runs_beside_kernels
from aicprof.analyzers.application.ranks import Rank, RankSummary
from aicprof.analyzers.application.steps import Step
from aicprof.analyzers.application.totals import Total
from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.bound import bound_of, bound_of_run
from aicprof.analyzers.bound.outside_kernels import has_gaps
from aicprof.analyzers.bound.result import Bound
from aicprof.analyzers.checklist.findings import Finding, checklist, estimates_of
from aicprof.analyzers.checklist.gains import Estimate
from aicprof.analyzers.checklist.host_copies import estimate_of_copies
from aicprof.analyzers.kernels.floor import Floor, floor_of
from aicprof.analyzers.kernels.groups import Kernel, group_kernels
from aicprof.analyzers.kernels.ranges import duration_range_us
from aicprof.analyzers.kernels.roofs import Roof, likely_chip, nearest_roof
from aicprof.analyzers.metrics.breakdown import breakdown, duration_us
from aicprof.analyzers.metrics.glossary import null_reasons
from aicprof.analyzers.metrics.meter import Meter, MetricColumns, Metrics, metrics_of
from aicprof.analyzers.patch import Patch
from aicprof.analyzers.plan import TuningPlan, plan_of
from aicprof.analyzers.timeline import Timeline
from aicprof.analyzers.timeline.bubbles import Bubbles
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.analyzers.timeline.l2_states import duration_by_l2_us
from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.analyzers.timeline.source_lines import LineCost, line_costs
from aicprof.analyzers.verdict import BoundInWords, change_in_time, how_long, what_bounds
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import core_name
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import L2State
from aicprof.profiler.model.selection import of_device
from aicprof.profiler.model.table import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


# Reads every rank of a job whole, which only a diff or a gate needs. A rank that cannot be read gives the
# reason. One that ran none of the chosen kernels is absent.
RankLoader = Callable[[], Mapping[int, Profile | Message]]


class Analysis:
    """`metrics` is for the whole profile, and `null_reasons` says why one is None.

    `kernels`, `cores`, `steps`, `operator_types`, `ranks`, `checklist` and `bank_conflicts` are DataFrames.
    """

    def __init__(
        self,
        profile: Profile,
        peers: Sequence[RankSummary] = (),
        priced: bool = True,
        job: RankLoader | None = None,
    ) -> None:
        self.profile, self.priced, self.job = profile, priced, job or _job_of_devices(profile)
        self.patch: Patch | None = None  # `aicprof.patch` and `--patch` give it one
        self.peers, self._meter = peers, Meter(profile)
        is_whole = "kernel" not in profile.source.only
        if len(profile.launches):
            self.duration_us = duration_us(profile.launches, is_whole)
        else:
            self.duration_us = _extent_us(profile)
        self._range_us = duration_range_us(profile, self.duration_us)
        self.duration_range_us = self._range_us if isinstance(self._range_us, tuple) else None
        self.breakdown_us = breakdown(profile.launches, is_whole)
        self._timeline = Timeline(profile)
        self.kernel_groups = group_kernels(profile, self._meter, self._timeline)
        self.application = Application(profile, self.breakdown_us, self.duration_us, peers)

    @cached_property
    def duration_by_l2_us(self) -> dict[L2State, float] | None:
        """The duration from each state of L2. None where it cannot be simulated again, or `priced` is off."""
        return duration_by_l2_us(self.profile) if self.priced else None

    @cached_property
    def metrics(self) -> Metrics:
        return self._metrics(with_overlap=True)

    @cached_property
    def counter_metrics(self) -> Metrics:
        """Those of `metrics` that need no timeline."""
        return self._metrics(with_overlap=False)

    @cached_property
    def null_reasons(self) -> dict[str, Message]:
        reasons = null_reasons(self.profile, self.metrics | {"duration_us": self.duration_us})
        if isinstance(self._range_us, Message):
            reasons["duration_range_us"] = self._range_us
        return reasons

    def _metrics(self, with_overlap: bool) -> Metrics:
        one_group, durations_us = (
            np.zeros(len(self.profile.launches), np.int64),
            np.array([self.duration_us], float),
        )
        (metrics,) = metrics_of(self._meter.by_launch_group(one_group, durations_us, with_overlap))
        return metrics

    @cached_property
    def verdict(self) -> Message:
        """How long the run took, and what sets that time."""
        source, ranks = self.profile.source, self.application.ranks
        parts = [how_long(self.kernel_groups, self.duration_us, source.simulated, self._range_us)]
        if self.kernel_groups:
            parts.append(self.bound)
        if ranks and ranks.slow:
            parts.append(
                Message(
                    "Of {ranks:,} ranks, rank {rank} is the slow one.",
                    ranks=len(ranks.rows),
                    rank=ranks.slow.rank,
                )
            )
        verdict = sentences(*parts)
        if source.whatif and self.duration_us and not source.only:
            change = change_in_time(source.whatif.base_duration_us, self.duration_us)
            return Message("{change}. Now {verdict}", change=change, verdict=verdict)
        return verdict

    @property
    def bound(self) -> Message:
        """The part of the verdict that says what sets the time."""
        return self._bound_in_words.now

    @property
    def bound_afterwards(self) -> Message:
        """The same for the end of a plan, as in "Then it is bound by memory bandwidth"."""
        return self._bound_in_words.afterwards

    @cached_property
    def _bound_in_words(self) -> BoundInWords:
        return what_bounds(self._main_kernels, self.breakdown_us, self._run_bound)

    @cached_property
    def bound_by(self) -> Bound | None:
        """What the verdict rests on: the bound of the whole run, or else that of the longest kernel."""
        return self._run_bound or next(map(bound_of, self._main_kernels), None)

    @cached_property
    def _main_kernels(self) -> list[Kernel]:
        """The kernels that can set the time, the longest first."""
        launches = self.profile.launches
        computing = [kernel for kernel in self.kernel_groups if kernel.computes]
        return [*dropwhile(lambda kernel: runs_beside_kernels(launches, kernel.launches), computing)]

    @cached_property
    def _run_bound(self) -> Bound | None:
        if len(self.kernel_groups) == 1 and not has_gaps(self.breakdown_us):
            return None
        return bound_of_run(self.kernel_groups, self.duration_us)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        estimates = estimates_of(self.kernel_groups, self.breakdown_us, self.priced)
        copies = self.application.judgements().get("copies") if self._can_plan else None
        if copies and copies.status.is_fault:
            estimate = estimate_of_copies(self.kernel_groups[0], copies, self.duration_us or 0)
            estimates |= {"copies": estimate} if estimate else {}
        return estimates

    @property
    def _can_plan(self) -> bool:
        return self.priced and self.profile.program is not None and not self.profile.source.only

    @cached_property
    def plan(self) -> TuningPlan | None:
        """None where nothing can be simulated again, or `priced` is off."""
        return plan_of(self, Analysis) if self._can_plan else None

    @cached_property
    def findings(self) -> list[Finding]:
        found = checklist(self.estimates, self.application.judgements())
        most_us = self.duration_us or np.inf  # kernels that run side by side can have more at stake
        return [
            finding._replace(gain_us=min(finding.gain_us, most_us)) if finding.gain_us else finding
            for finding in found
        ]

    @cached_property
    def _rank_profiles(self) -> Mapping[int, Profile | Message]:
        return self.job() if self.job else {}

    @cached_property
    def by_rank(self) -> dict[int, "Analysis"]:
        """An analysis of each rank that can be read. Without a job, only this one, if its rank is known."""
        if not self.job:
            return {} if self.profile.source.rank is None else {self.profile.source.rank: self}
        return {
            rank: Analysis(loaded, priced=self.priced)
            for rank, loaded in self._rank_profiles.items()
            if isinstance(loaded, Profile)
        }

    @property
    def omissions(self) -> list[Message]:
        """The launches and ranks that are known to be missing. With any, a gate cannot pass."""
        of_ranks: list[Message] = []
        for rank, loaded in self._rank_profiles.items():
            notes = loaded.source.incomplete if isinstance(loaded, Profile) else (loaded,)
            of_ranks += [Message("Rank {rank}: {note}", rank=rank, note=note) for note in notes]
        return of_ranks or [*self.profile.source.incomplete]

    @property
    def lane_order(self) -> LaneOrder | None:
        return self._timeline.lane_order

    @property
    def critical_path(self) -> CriticalPath | None:
        return self._timeline.critical_path

    @cached_property
    def bubbles(self) -> Bubbles | None:
        return Bubbles(self.profile) if self.profile.events else None

    @cached_property
    def line_costs(self) -> dict[Location, LineCost]:
        if self.bubbles is None or self.critical_path is None:
            return {}
        searches = (kernel.bank_fixes for kernel in self.kernel_groups if kernel.bank_fixes)
        conflict_cycles = (
            (form, sum(lost) * search.counts[form])
            for search in searches
            for form, lost in search.lost.items()
        )
        return line_costs(self.profile, self.bubbles, self.critical_path, conflict_cycles)

    @cached_property
    def floors(self) -> list[tuple[Kernel, Floor]]:
        return [(kernel, floor) for kernel in self.kernel_groups if (floor := floor_of(kernel))]

    @cached_property
    def conflicts(self) -> list[Conflict]:
        """The bank conflicts of all kernels, the costliest first."""
        found = (conflict for kernel in self.kernel_groups for conflict in kernel.conflicts)
        return sorted(found, key=lambda conflict: -conflict.cycles)

    @cached_property
    def roofs_chip(self) -> Chip | None:
        return likely_chip(self.profile)

    def roof(self, kernel: Kernel) -> Roof | None:
        return nearest_roof(kernel, self.roofs_chip)

    @cached_property
    def launch_metrics(self) -> MetricColumns:
        durations = microseconds(self.profile.launches.duration_ps)
        return self._meter.by_launch_group(np.arange(len(durations)), durations, with_overlap=True)

    @cached_property
    def core_metrics(self) -> MetricColumns:
        """A row for each of `core_rows`."""
        columns = self._meter.by_core(microseconds(self.profile.launches.duration_ps))
        return {name: column[self.profile.counters.core >= 0] for name, column in columns.items()}

    @cached_property
    def core_rows(self) -> list[tuple[int, str]]:
        """The launch and the name of each core that was recorded on its own."""
        cores = self.profile.counters.take(self.profile.counters.core >= 0)
        return list(zip(cores.launch.tolist(), map(core_name, cores.kind, cores.core), strict=True))

    @property
    def kernels(self) -> "pd.DataFrame":
        """A row for each launch, in start order."""
        launches = self.profile.launches
        times = {
            "start_us": microseconds(launches.start_ps),
            "duration_us": microseconds(launches.duration_ps),
        }
        return _frame(
            {"name": launches.name, "type": launches.type, "unit": launches.unit}
            | times
            | self.launch_metrics
        )

    @property
    def cores(self) -> "pd.DataFrame":
        """A row for each core of each launch, where the profile tells them apart."""
        return _frame(self.core_rows, ("launch", "core")).assign(**self.core_metrics)

    @property
    def steps(self) -> "pd.DataFrame":
        return _frame(self.application.steps, Step._fields)

    @property
    def operator_types(self) -> "pd.DataFrame":
        rows = [(operator, unit, *total) for (operator, unit), total in self.application.by_type.items()]
        return _frame(rows, ("type", "unit", *Total._fields))

    @property
    def ranks(self) -> "pd.DataFrame":
        return _frame(self.application.ranks.rows if self.application.ranks else [], Rank._fields)

    @property
    def checklist(self) -> "pd.DataFrame":
        rows = [finding._asdict() | {"status": str(finding.status)} for finding in self.findings]
        return _frame(rows, Finding._fields)

    @property
    def bank_conflicts(self) -> "pd.DataFrame":
        rows = [conflict._asdict() | {"fix": conflict.fix.advice} for conflict in self.conflicts]
        return _frame(rows, Conflict._fields)

    def __repr__(self) -> str:
        return f"<Analysis of {self.profile.source.name}: {self.verdict}>"


def _job_of_devices(profile: Profile) -> RankLoader | None:
    """Where one file holds several devices, each stands for a rank."""
    devices = profile.launches.devices
    return partial(_by_device, profile, devices) if len(devices) > 1 else None


def _by_device(profile: Profile, devices: list[int]) -> dict[int, Profile | Message]:
    return {device: of_device(profile, device) for device in devices}


def _extent_us(profile: Profile) -> float:
    """The duration of a profile that has no launches: from its first span or sample to its last."""
    times = np.concatenate([profile.spans.start_ps, profile.spans.end_ps, profile.samples.time_ps])
    return int(np.ptp(times)) / PS_PER_US


def microseconds(ps: Ints) -> Floats:
    """An unknown time becomes NaN."""
    return np.where(ps < 0, np.nan, ps / PS_PER_US)


def _frame(data: Any, columns: tuple[str, ...] | None = None) -> "pd.DataFrame":
    import pandas as pd  # noqa: PLC0415 (slow to import, and seldom needed)

    return pd.DataFrame(data, columns=None if columns is None else list(columns))
