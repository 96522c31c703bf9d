"""The chain of events that made a run as long as it is.

From the last event back, each is followed to what let it start: the event before it on its pipe, the set of
the flag that it waited for, or its issue. A pipe's latency counts where the timeline shows it.
"""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.table import UNKNOWN, Ints, Table

START_UP, BETWEEN_CORES, BETWEEN_LAUNCHES, UNSEEN = (
    "start-up",
    "between cores",
    "between launches",
    "unrecorded",
)
_GAPS = (START_UP, BETWEEN_CORES, BETWEEN_LAUNCHES, UNSEEN)
_ROUNDING_PS = 2


class PathStretches(Table):
    """In time order, with no gap. Where `event` is negative, `_GAPS[~event]` says what the time went on."""

    event: Ints
    start_ps: Ints
    end_ps: Ints


class Share(NamedTuple):
    """`what` is the call that the user wrote. `parts` has the time of each instruction within it, if any."""

    location: str | None
    what: str
    pipe: str
    time_us: float
    parts: dict[str, float]


class CriticalPath:
    def __init__(self, profile: Profile, lanes: LaneOrder) -> None:
        self._profile, self._lanes = profile, lanes
        self._gap = _GAPS.index(START_UP if profile.program else UNSEEN)
        events, times = (np.array(each[::-1], np.int64) for each in self._walk())
        self.stretches = PathStretches(event=events, start_ps=times[:-1], end_ps=times[1:])

    @cached_property
    def by_line(self) -> list[Share]:
        """The longest first. They sum to the duration."""
        profile, path = self._profile, self.stretches
        labels, pipes = profile.labels, len(Pipe)
        events = profile.events.take(path.event.clip(0))
        keys = np.where(path.event < 0, path.event, events.label * pipes + profile.lanes.pipe[events.lane])
        distinct, group = np.unique(keys, return_inverse=True)
        times = defaultdict[tuple[str | None, str, str], Counter[str]](Counter)
        calls = labels.call
        for key, ps in zip(
            distinct.tolist(), np.bincount(group, path.end_ps - path.start_ps).tolist(), strict=True
        ):
            if key < 0:
                times[None, _GAPS[~key], _GAPS[~key]][_GAPS[~key]] += ps
            else:
                label, pipe = divmod(key, pipes)
                times[labels.location[label] or None, calls[label], Pipe(pipe).name][labels.name[label]] += ps
        shares = [
            Share(*key, own.total() / PS_PER_US, {} if [*own] == [key[1]] else _in_us(own))
            for key, own in times.items()
        ]
        return sorted(shares, key=lambda each: -each.time_us)

    @cached_property
    def by_pipe(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for each in self.by_line:
            totals[each.pipe] += each.time_us
        return dict(sorted(totals.items(), key=lambda each: -each[1]))

    def _walk(self) -> tuple[list[int], list[int]]:
        """From the end back: the stretches' events, and the times that bound them."""
        launches, events = self._profile.launches, self._profile.events
        by_end = np.lexsort((events.end_ps, events.launch))
        ends = by_end[np.diff(events.launch[by_end], append=UNKNOWN) != 0]
        last = dict(zip(events.launch[ends].tolist(), ends.tolist(), strict=True))
        start, end, cause, waited, gap_before = (
            np.ascontiguousarray(each).data for each in (events.start_ps, events.end_ps, *self._causes())
        )
        launch_ends = launches.end_ps
        now = int(launch_ends.max())
        path, times, met_at = list[int](), [now], [UNKNOWN] * len(events)

        def back_to(time: int, event: int) -> None:
            nonlocal now
            if time < now:
                path.append(event)
                times.append(now := time)

        for launch in np.argsort(-launch_ends, kind="stable").tolist():
            if launch_ends[launch] > now:
                continue
            back_to(int(launch_ends[launch]), ~_GAPS.index(BETWEEN_LAUNCHES))
            event, gap = last.get(launch, UNKNOWN), ~self._gap
            while event >= 0 and met_at[event] != now:
                met_at[event] = now
                if end[event] + _ROUNDING_PS < now:
                    back_to(end[event], gap)
                if not waited[event]:
                    back_to(start[event], event)
                event, gap = cause[event], gap_before[event]
            back_to(int(launches.start_ps[launch]), ~self._gap)
        back_to(int(launches.start_ps.min()), ~_GAPS.index(BETWEEN_LAUNCHES))
        return path, times

    def _causes(self) -> tuple[Ints, Ints, Ints]:
        """For each event: the one before it on a path, whether it only waited, and what fills a gap."""
        profile, lanes = self._profile, self._lanes
        events, role = profile.events, profile.labels.role[profile.events.label]
        on_scalar, lasts = lanes.pipe == Pipe.S, events.end_ps > events.start_ps
        follows = (lanes.before >= 0) & (events.end_ps[lanes.before] + _ROUNDING_PS >= events.start_ps)
        released = (lanes.source >= 0) & lasts
        drains = on_scalar & (role == Role.BARRIER) & lasts
        issuer, freed, drained = (np.full(len(events), UNKNOWN) for _ in range(3))
        for rows in lanes.cores:
            scalar, timed = rows[on_scalar[rows] & lasts[rows]], rows[lasts[rows]]
            issuer[rows] = _latest(scalar, events.start_ps, events.start_ps[rows] - 1)
            freed[rows] = _latest(timed, events.end_ps, events.start_ps[rows] + _ROUNDING_PS)
            drained[rows] = _latest(
                timed[~on_scalar[timed]], events.end_ps, events.end_ps[rows] + _ROUNDING_PS
            )
        drains &= (drained >= 0) & (events.end_ps[drained] > events.start_ps)
        cause = np.select(
            [released, drains, follows, ~on_scalar & (issuer >= 0)],
            [lanes.source, drained, lanes.before, issuer],
            freed,
        )
        place = profile.lanes.core * len(CoreKind) + profile.lanes.kind
        crosses = released & (place[events.lane] != place[events.lane[lanes.source]])
        gap = np.full(len(events), ~self._gap)
        if profile.program:  # within a core, the time that a flag takes belongs to its wait
            gap = np.select(
                [crosses, released | drains], [~_GAPS.index(BETWEEN_CORES), np.arange(len(events))], gap
            )
        return cause, (released | drains).astype(np.int64), gap


def _in_us(times_ps: Counter[str]) -> dict[str, float]:
    return {name: ps / PS_PER_US for name, ps in times_ps.most_common()}


def _latest(rows: Ints, times: Ints, limits: Ints) -> Ints:
    """For each limit, that of `rows` whose time is the latest up to it, or -1."""
    rows = rows[np.argsort(times[rows], kind="stable")]
    return np.append(rows, UNKNOWN)[np.searchsorted(times[rows], limits, "right") - 1]
