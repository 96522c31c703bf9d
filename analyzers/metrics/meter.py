"""Every metric, for any grouping of the cores: one core, one launch, or the whole profile.

A ratio over several cores is a ratio of sums, never a mean of ratios. NaN stands for null here.
"""

from functools import cache, cached_property
from math import isnan

import numpy as np

from aicprof.analyzers.metrics.overlap import overlap_ps
from aicprof.profiler.model.hardware import COMPUTE_PIPES, COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Bools, Floats, Ints

Metrics = dict[str, float | None]
MetricColumns = dict[str, Floats]

CORE_TIME = {CoreKind.CUBE: "aicore_time_us", CoreKind.VECTOR: "aiv_time_us"}
FIXPIPE_WAIT = "aic_fixpipe_wait_ratio"


@cache
def ratio_name(kind: CoreKind, pipe: Pipe) -> str:
    return f"{kind.prefix}_{pipe.counter}_ratio"


def time_name(kind: CoreKind, pipe: Pipe) -> str:
    return f"{kind.prefix}_{pipe.counter}_time_us"


def waiting_ratio(metrics: Metrics, pipe: Pipe) -> float:
    """The part of a pipe's ratio that is known to be a wait, and no work."""
    return (metrics[FIXPIPE_WAIT] or 0) if pipe is Pipe.FIX else 0


def metrics_of(columns: MetricColumns) -> list[Metrics]:
    """The rows of these columns, with None for NaN."""
    known = {name: column for name, column in columns.items() if not np.isnan(column).all()}
    empty: Metrics = dict.fromkeys(columns)
    rows = [empty.copy() if known else empty for _ in next(iter(columns.values()))]
    for name, column in known.items():
        for row, value in zip(rows, column.tolist(), strict=True):
            row[name] = None if isnan(value) else value
    return rows


class Meter:
    """The overlap of pipes is measured only where it is asked for, as it reads the whole timeline."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._counters = profile, profile.counters
        counters = self._counters
        self._rated_gb_s = profile.chip.hbm.rated_gb_s if profile.chip else np.nan
        self._peers = counters.launch * len(CoreKind) + counters.kind
        # Task tables leave out a Cube core's MTE3, which it hardly uses; any other gap makes the sum unknown.
        busy = counters.busy_cycles(*COMPUTE_PIPES, *COPY_PIPES)
        has_compute = ~np.isnan(counters.busy_cycles(*COMPUTE_PIPES)).all(axis=0)
        is_known = has_compute & ~np.isnan(counters.mte2_cycles)
        self._all_busy = np.where(is_known, np.nansum(busy, axis=0), np.nan)
        self._busiest = np.fmax.reduce(busy, axis=0)

    def by_launch_group(self, group: Ints, duration_us: Floats, with_overlap: bool) -> MetricColumns:
        """`group` has an entry for each launch, and `duration_us` one for each group."""
        return self._measure(group[self._counters.launch], duration_us, self._peers, with_overlap)

    def by_core(self, launch_duration_us: Floats) -> MetricColumns:
        rows = len(self._counters)
        durations_us = launch_duration_us[self._counters.launch]
        return self._measure(np.arange(rows), durations_us, np.arange(rows), with_overlap=True)

    @cached_property
    def _overlap_ps(self) -> tuple[Floats, Floats]:
        return overlap_ps(self._profile)

    def _measure(self, group: Ints, duration_us: Floats, peers: Ints, with_overlap: bool) -> MetricColumns:
        """Times are averaged over `peers`, then summed over the group."""
        counters, groups = self._counters, len(duration_us)

        def total(values: Floats, rows: Bools | bool = True) -> Floats:
            known = ~np.isnan(values) & rows
            sums = np.bincount(group[known], values[known], groups)
            return np.where(np.bincount(group[known], minlength=groups), sums, np.nan)

        def ratio(part: Floats, whole: Floats, rows: Bools | bool = True) -> Floats:
            known = ~np.isnan(part + whole) & rows
            return _divide(total(part, known), total(whole, known))

        def mean_time(values: Floats, rows: Bools) -> Floats:
            return total(_divide(values, np.bincount(peers, ~np.isnan(values))[peers]), rows)

        columns = {}
        for kind in CoreKind:
            rows = counters.kind == kind
            columns[CORE_TIME[kind]] = mean_time(counters.time_us, rows)
            for pipe in kind.pipes:
                columns[ratio_name(kind, pipe)] = ratio(
                    counters[f"{pipe.counter}_cycles"], counters.cycles, rows
                )
                columns[time_name(kind, pipe)] = mean_time(counters[f"{pipe.counter}_us"], rows)
            for name, lost in (
                ("bank", counters.bank_conflict_cycles),
                ("bankgroup", counters.group_conflict_cycles),
            ):
                columns[f"{kind.prefix}_vec_{name}_cflt_ratio"] = ratio(lost, counters.cycles, rows)
        lacks_bytes = np.bincount(group, np.isnan(counters.gm_bytes), groups) > 0
        moved_bytes = np.where(lacks_bytes, np.nan, total(counters.gm_bytes))
        gb_s = _divide(moved_bytes, duration_us * 1000)
        return columns | {
            FIXPIPE_WAIT: ratio(counters.fixpipe_wait_cycles, counters.cycles),
            "mte2_ratio": ratio(counters.mte2_cycles, counters.cycles),
            "parallelism": ratio(self._all_busy, counters.cycles),
            "parallelism_limit": ratio(self._all_busy, self._busiest),
            **({"overlap_ratio": ratio(*self._overlap_ps)} if with_overlap else {}),
            "bank_conflict_ratio": ratio(
                counters.bank_conflict_cycles + counters.group_conflict_cycles, counters.vec_cycles
            ),
            "gm_bandwidth_gb_s": gb_s,
            "bandwidth_ratio": gb_s / self._rated_gb_s,
            "hbm_bandwidth_gb_s": _divide(total(counters.hbm_bytes), duration_us * 1000),
            "l2_hit_ratio": np.fmax(
                ratio(counters.l2_hit_bytes, counters.gm_bytes), ratio(counters.l2_hits, counters.l2_requests)
            ),
        }


def _divide(part: Floats, whole: Floats | Ints) -> Floats:
    quotient: Floats = np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
    return quotient
