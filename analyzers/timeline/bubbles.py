"""The idle stretches of the pipes, summed by pipe, cause and line."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.timeline.idle import StallCause, idle_stretches
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.table import Floats


class Bubble(NamedTuple):
    """Idle stretches of one pipe that are alike. `time_us` is for the mean core, summed over launches."""

    core_kind: str
    pipe: str
    cause: Message
    location: Location | None
    waits_for: str | None
    waits_for_location: Location | None
    stretches: int
    time_us: float


class _Key(NamedTuple):
    """`holder` and `awaited` are labels, or one more than the last label where there is none."""

    kind: int
    pipe: int
    cause: int
    holder: int
    awaited: int
    cores: int  # of that kind in the launch


class Bubbles:
    """Whole picoseconds are summed first, so the result does not depend on the parts that they come in."""

    def __init__(self, profile: Profile) -> None:
        self._labels, lanes, counters = profile.labels, profile.lanes, profile.counters
        self._counts, self._times_ps = Counter[_Key](), Counter[_Key]()
        peers = np.bincount(counters.launch * len(CoreKind) + counters.kind)
        no_label = len(self._labels)
        shape = len(CoreKind), len(Pipe), len(StallCause), no_label + 1, no_label + 1, peers.max() + 1
        for events, idle in idle_stretches(profile):
            label_of, kind = np.append(events.label, no_label), lanes.kind[idle.lane]
            holder, awaited = label_of[idle.holder], label_of[idle.awaited]
            cores = peers[idle.launch * len(CoreKind) + kind]
            keys = np.ravel_multi_index(
                (kind, lanes.pipe[idle.lane], idle.cause, holder, awaited, cores), shape
            )
            keys, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
            distinct = [*map(_Key, *(column.tolist() for column in np.unravel_index(keys, shape)))]
            times_ps = map(int, np.bincount(group, idle.end_ps - idle.start_ps))
            self._counts.update(dict(zip(distinct, counts.tolist(), strict=True)))
            self._times_ps.update(dict(zip(distinct, times_ps, strict=True)))

    @cached_property
    def stall_us_by_label(self) -> Floats:
        """For how long each label holds a pipe idle, on the mean core."""
        times_us = np.zeros(len(self._labels) + 1)
        for key in sorted(self._times_ps):
            times_us[key.holder] += self._mean_us(key)
        return times_us[:-1]

    @cached_property
    def rows(self) -> list[Bubble]:
        """The longest first. Labels that differ only in their callers, or within one call, share a row."""
        calls = [call or None for call in self._labels.call] + [None]
        locations = [location or None for location in self._labels.location] + [None]
        firsts: dict[tuple[str | None, Location | None], int] = {}
        sites = zip(calls, locations, strict=True)
        first_alike = [firsts.setdefault(site, label) for label, site in enumerate(sites)]
        alike = defaultdict[_Key, list[_Key]](list)
        for key in sorted(self._times_ps):
            shared = key._replace(holder=first_alike[key.holder], awaited=first_alike[key.awaited], cores=0)
            alike[shared].append(key)
        rows = [
            Bubble(
                core_kind=CoreKind(shared.kind).prefix,
                pipe=Pipe(shared.pipe).name,
                cause=StallCause(shared.cause).label,
                location=locations[shared.holder],
                waits_for=calls[shared.awaited],
                waits_for_location=locations[shared.awaited],
                stretches=sum(self._counts[key] for key in keys),
                time_us=sum(map(self._mean_us, keys)),
            )
            for shared, keys in sorted(alike.items())
        ]
        return sorted(rows, key=lambda bubble: -bubble.time_us)

    def _mean_us(self, key: _Key) -> float:
        return self._times_ps[key] / PS_PER_US / key.cores
