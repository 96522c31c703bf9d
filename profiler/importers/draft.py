"""A profile while its files are being merged. Each has times from an origin of its own."""

from dataclasses import dataclass, field

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.importers.names import STEP
from aicprof.profiler.importers.plausibility import overlap_misfits
from aicprof.profiler.model.application import (
    CLOCK,
    Activity,
    Arrows,
    CallTotals,
    Samples,
    Spans,
    Tracks,
    Transfers,
)
from aicprof.profiler.model.profile import MAX_PS, Counters, Launches, Profile, Readings, Source
from aicprof.profiler.model.table import UNKNOWN, Ints

_SAME_START_PS = 1_000_000  # a table's start times may have passed through a float
_FROM_THE_TIMELINE = ("call", "operator", "queued_ps", "stream", "task", "model", "transit_us")


@dataclass
class Draft:
    """`origin_ps` counts from 1970, or from whatever its file counts from.

    `incomplete` are the notes that say that launches are missing. `overlap_lanes` is the file's own account
    of when the device computed and communicated.
    """

    format: str
    origin_ps: int
    launches: Launches = field(default_factory=Launches)
    counters: Counters = field(default_factory=Counters)
    readings: Readings = field(default_factory=Readings)
    tracks: Tracks = field(default_factory=Tracks)
    spans: Spans = field(default_factory=Spans)
    arrows: Arrows = field(default_factory=Arrows)
    samples: Samples = field(default_factory=Samples)
    transfers: Transfers = field(default_factory=Transfers)
    call_totals: CallTotals = field(default_factory=CallTotals)
    overlap_lanes: Spans = field(default_factory=Spans)
    notes: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)

    def note_missing(self, note: str) -> None:
        self.notes.append(note)
        self.incomplete.append(note)

    def count_from(self, origin_ps: int) -> None:
        if abs(shift := self.origin_ps - origin_ps) > MAX_PS // 2:
            raise InputError("its times lie weeks from those of the tasks")
        launches = self.launches
        queued = np.where(
            (launches.call >= 0) | (launches.operator >= 0), launches.queued_ps + shift, UNKNOWN
        )
        self.launches = launches.shifted(shift, "start_ps").replace(queued_ps=queued)
        self.spans = self.spans.shifted(shift, "start_ps", "end_ps")
        self.overlap_lanes = self.overlap_lanes.shifted(shift, "start_ps", "end_ps")
        self.arrows = self.arrows.shifted(shift, "from_ps", "to_ps")
        self.samples = self.samples.shifted(shift, "time_ps")
        self.origin_ps = origin_ps

    def enrich(self, other: "Draft") -> None:
        """Takes all but the launches from `other`, and what it knows of these. So none counts twice."""
        other.count_from(self.origin_ps)
        twin = _twins(self.launches, other.launches)
        found, own = twin >= 0, np.full(len(other.launches), UNKNOWN)
        if len(other.launches) and not found.any():
            raise InputError("none of its tasks is in the table, so it is of another run")
        own[twin[found]] = np.flatnonzero(found)
        self.notes += other.notes
        if lost := int((own < 0).sum()):
            is_cut = other.launches.start_ps[own < 0].max() > self.launches.start_ps.max()
            (self.note_missing if is_cut else self.notes.append)(
                f"{lost:,} tasks of the timeline are not in the table, and are not counted."
                + " The table ends early." * bool(is_cut)
            )
        self.overlap_lanes = other.overlap_lanes
        for name in _FROM_THE_TIMELINE:
            column = self.launches[name].copy()
            unknown = found & (np.isnan(column) | (column == UNKNOWN))
            column[unknown] = other.launches[name][twin[unknown]]
            self.launches = self.launches.replace(**{name: column})
        self.tracks, self.spans, self.arrows, self.samples = (
            other.tracks,
            other.spans,
            other.arrows,
            other.samples,
        )
        transfers = other.transfers.replace(launch=own[other.transfers.launch])
        self.transfers = transfers.take(transfers.launch >= 0)

    def profile(self, name: str, rank: int | None) -> Profile:
        first = (
            self.launches.start_ps
            if len(self.launches)
            else np.append(self.spans.start_ps, self.samples.time_ps)
        )
        if not len(first):
            raise InputError(f"{name} holds no task, slice or counter: nothing ran while it was profiled")
        self.count_from(self.origin_ps + int(first.min()))
        order = np.argsort(self.launches.start_ps, kind="stable")
        launches, place = self._with_clock(self._with_steps(self.launches.take(order))), np.argsort(order)
        notes = (*self.notes, *overlap_misfits(launches, self.overlap_lanes))
        counters = self.counters.replace(launch=place[self.counters.launch])
        return Profile(
            Source(self.format, False, name=name, notes=notes, rank=rank, incomplete=tuple(self.incomplete)),
            launches,
            counters.take(np.argsort(counters.launch, kind="stable")),
            readings=self.readings.replace(launch=place[self.readings.launch]),
            tracks=self.tracks,
            spans=self.spans,
            arrows=self.arrows,
            samples=self.samples.take(np.argsort(self.samples.time_ps, kind="stable")),
            transfers=self.transfers.replace(launch=place[self.transfers.launch]),
            call_totals=self.call_totals,
        )

    def _with_steps(self, launches: Launches) -> Launches:
        """A task belongs to the step in which the host launched it."""
        steps = self.spans.take(self.spans.activity == Activity.STEP)
        if (launches.step >= 0).any() or not len(steps):
            return launches
        steps = steps.take(np.argsort(steps.start_ps))
        numbers = np.array([int(match[1]) for match in map(STEP.fullmatch, steps.name) if match])
        caller = np.where(launches.operator >= 0, launches.operator, launches.call)
        time = np.where(caller >= 0, self.spans.start_ps[caller], launches.start_ps)
        step = np.searchsorted(steps.start_ps, time, "right") - 1
        within = (step >= 0) & ((time <= steps.end_ps[step]) | (caller < 0))
        return launches.replace(step=np.where(within, numbers[step], UNKNOWN))

    def _with_clock(self, launches: Launches) -> Launches:
        clock, samples = launches.clock_mhz.copy(), self.samples.take(self.samples.series == CLOCK)
        for device in np.unique(samples.device).tolist():
            own = samples.take(samples.device == device)
            own, rows = (
                own.take(np.argsort(own.time_ps)),
                (launches.device == device) | (launches.device < 0) | (device < 0),
            )
            clock[rows] = own.value[
                (np.searchsorted(own.time_ps, launches.start_ps[rows], "right") - 1).clip(0)
            ]
        return launches.replace(clock_mhz=clock)


def _twins(own: Launches, other: Launches) -> Ints:
    """For each of `own`, the other of its name that starts nearest to it, if that is at the same time."""
    twin = np.full(len(own), UNKNOWN)
    candidates: dict[tuple[str, int], list[int]] = {}
    for index, key in enumerate(zip(other.name, (other.start_ps // _SAME_START_PS).tolist(), strict=True)):
        candidates.setdefault(key, []).append(index)
    starts = other.start_ps.tolist()
    for index, (name, start) in enumerate(zip(own.name, own.start_ps.tolist(), strict=True)):
        lists = (candidates.get((name, start // _SAME_START_PS + step), ()) for step in (0, -1, 1))
        if near := [(abs(starts[each] - start), each) for listed in lists for each in listed]:
            twin[index] = best = min(near)[1]
            candidates[name, starts[best] // _SAME_START_PS].remove(best)
    return twin
