"""The chain of events that made a run as long as it is.

From the last event back, each is followed to what let it start: the event before it on its pipe, the set of
the flag that it waited for, or its issue. A pipe takes its next instruction before the result of the last is
there, so a latency is on the path only where something waits for that result.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.analyzers.quantities import largest_first
from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import PS_PER_US, Events, Profile
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, Table

# The names of the gaps in a path, where it follows no event.
START_UP = Message("start-up")
BETWEEN_CORES = Message("between cores")
BETWEEN_LAUNCHES = Message("between launches")
UNSEEN = Message("unrecorded")


class _Gap(IntEnum):
    """It stands in a path in place of an event, and so is negative."""

    START_UP = -1
    BETWEEN_CORES = -2
    BETWEEN_LAUNCHES = -3
    UNSEEN = -4


_NAME_AND_PART: dict[_Gap, tuple[Message, Part | None]] = {
    _Gap.START_UP: (START_UP, Part.START_UP),
    _Gap.BETWEEN_CORES: (BETWEEN_CORES, Part.SYNC_LATENCY),
    _Gap.BETWEEN_LAUNCHES: (BETWEEN_LAUNCHES, Part.HOST),
    _Gap.UNSEEN: (UNSEEN, None),
}
_ROUNDING_PS = 2


class PathStretches(Table):
    """In time order. Where `event` is negative, it is a kind of gap.

    `is_latency` is 1 where the event's pipe is free again, and its result is awaited.
    """

    event: Ints
    is_latency: Ints
    start_ps: Ints
    end_ps: Ints


class Share(NamedTuple):
    """`what` is the call that the user wrote. `parts` has the time of each instruction within it, if any."""

    location: Location | None
    what: str
    pipe: str
    time_us: float
    parts: dict[str, float]


class Piece(NamedTuple):
    """The time of one label on one pipe, or of one kind of gap, that one part of the chip accounts for."""

    part: Part | None
    time_ps: float
    name: str
    call: str
    location: Location | None = None
    pipe: Pipe | None = None
    core_kind: CoreKind | None = None


class CriticalPath:
    """The path of a run covers all its time. That of some launches leaves out the time between them.

    Its stretches name rows of `events`, which may be those of only some cores.
    """

    def __init__(self, profile: Profile, stretches: PathStretches) -> None:
        self._profile, self.events, self.stretches = profile, profile.events, stretches

    def rows_in(self, events: Events) -> Ints:
        """The rows that are on the path, among all the events of the run."""
        lane_count = len(self._profile.lanes)
        own_lanes = self.events.launch * lane_count + self.events.lane
        own_rows = np.flatnonzero(np.isin(events.launch * lane_count + events.lane, own_lanes))
        return own_rows[self.stretches.event[self.stretches.event >= 0]]

    @cached_property
    def pieces(self) -> list[Piece]:
        """The longest first."""
        labels, lanes, path = self._profile.labels, self._profile.lanes, self.stretches
        events, calls = self._profile.events.take(path.event.clip(0)), labels.call
        shape = len(labels), len(CoreKind), len(Pipe), 2
        columns = events.label, lanes.kind[events.lane], lanes.pipe[events.lane], path.is_latency
        keys, group = np.unique(
            np.where(path.event < 0, path.event, np.ravel_multi_index(columns, shape)), return_inverse=True
        )
        pieces = []
        times_ps = np.bincount(group, path.end_ps - path.start_ps)
        for key, time_ps in zip(keys.tolist(), map(float, times_ps), strict=True):
            if key < 0:
                name, part = _NAME_AND_PART[_Gap(key)]
                pieces.append(Piece(part, time_ps, name, call=name))
                continue
            label, kind, pipe, is_latency = map(int, np.unravel_index(key, shape))
            pieces.append(
                Piece(
                    part=_part_of(Pipe(pipe), Role(labels.role[label]), bool(is_latency)),
                    time_ps=time_ps,
                    name=labels.title(label),
                    call=calls[label],
                    location=labels.location[label] or None,
                    pipe=Pipe(pipe),
                    core_kind=CoreKind(kind),
                )
            )
        return sorted(pieces, key=lambda piece: -piece.time_ps)

    @cached_property
    def by_line(self) -> list[Share]:
        """The longest first. They sum to the duration."""
        times_ps = defaultdict[tuple[Location | None, str, str], Counter[str]](Counter)
        for piece in self.pieces:
            pipe = piece.name if piece.pipe is None else piece.pipe.name
            times_ps[piece.location, piece.call, pipe][piece.name] += round(piece.time_ps)
        shares = []
        for (location, call, pipe), by_instruction in times_ps.items():
            parts = {} if by_instruction.keys() == {call} else _in_us(by_instruction)
            shares.append(Share(location, call, pipe, by_instruction.total() / PS_PER_US, parts))
        return sorted(shares, key=lambda share: -share.time_us)

    @cached_property
    def by_pipe(self) -> dict[str, float]:
        """In µs, the longest first. A pipe's time includes its latency, and the time that its flags take."""
        totals_us: dict[str, float] = defaultdict(float)
        for share in self.by_line:
            totals_us[share.pipe] += share.time_us
        return largest_first(totals_us)

    @cached_property
    def by_part(self) -> dict[Part, float]:
        """In µs, the longest first. A copy's wait for memory is within its pipe's time."""
        totals_us: dict[Part, float] = defaultdict(float)
        for piece in self.pieces:
            if piece.part:
                totals_us[piece.part] += piece.time_ps / PS_PER_US
        return largest_first(totals_us)


def _part_of(pipe: Pipe, role: Role, is_latency: bool) -> Part:
    if role is Role.WORK and not is_latency:
        return Part.of(pipe)
    return Part.COPY_LATENCY if role is Role.WORK and pipe in COPY_PIPES else Part.SYNC_LATENCY


class _Causes(NamedTuple):
    """For each event: the one before it on a path, and what fills a gap between the two.

    With `needs_result` it waited until that one had ended, and not only for its pipe. With `only_waits`, it
    has no time of its own.
    """

    event: Ints
    gap: Ints
    needs_result: Bools
    only_waits: Bools


class PathFinder:
    """Works out the cause of each event that can be on a path, and then follows those through any launch."""

    def __init__(self, profile: Profile) -> None:
        events, links = profile.events.behind_the_ends(profile.links)
        self._profile = profile = replace(profile, events=events, links=links)
        self._lanes = lanes = LaneOrder(profile)
        self._gap = int(_Gap.START_UP if profile.program else _Gap.UNSEEN)
        self._taken_ps = events.start_ps - events.lead_ps.clip(0)
        self._freed_ps = events.end_ps - events.latency_ps.clip(0)
        by_end = np.lexsort((events.end_ps, events.launch))
        ends = by_end[np.diff(events.launch[by_end], append=UNKNOWN) != 0]
        self._last = dict(zip(events.launch[ends].tolist(), ends.tolist(), strict=True))
        columns = (self._taken_ps, self._freed_ps, events.end_ps, lanes.last_to_end, *self._causes())
        # The walk reads single items, which a memoryview gives much faster than an array.
        self._columns = [np.ascontiguousarray(column).data for column in columns]
        self._walked: dict[int, PathStretches] = {}

    def of_run(self) -> CriticalPath:
        """Goes back from the launch that ends last, each time to the last that had ended before it."""
        launches = self._profile.launches
        starts, ends = launches.start_ps.tolist(), launches.end_ps.tolist()
        now, parts = max(ends), []

        def idle_from(time: int) -> None:
            if time < now:
                parts.append(
                    PathStretches(event=[_Gap.BETWEEN_LAUNCHES], is_latency=0, start_ps=time, end_ps=now)
                )

        for launch in np.argsort(-launches.end_ps, kind="stable").tolist():
            if ends[launch] <= now:
                idle_from(ends[launch])
                parts.append(self._of_launch(launch))
                now = starts[launch]
        idle_from(min(starts))
        return CriticalPath(self._profile, PathStretches.concat(parts[::-1]))

    def has_any(self, launches: Ints) -> bool:
        """Whether any of these launches has events."""
        return any(launch in self._last for launch in launches.tolist())

    def of_launches(self, launches: Ints) -> CriticalPath:
        return CriticalPath(self._profile, PathStretches.concat(map(self._of_launch, launches.tolist())))

    def _of_launch(self, launch: int) -> PathStretches:
        if launch not in self._walked:
            self._walked[launch] = self._walk(launch)
        return self._walked[launch]

    def _walk(self, launch: int) -> PathStretches:
        """The path of one launch. `now` goes back from its end to its start."""
        taken, freed, end, last_to_end, cause, gap_before, needs_result, only_waits = self._columns
        first = int(self._profile.launches.start_ps[launch])
        now = first + int(self._profile.launches.duration_ps[launch])
        rows, met_at = list[tuple[int, int, int, int]](), dict[int, int]()

        def back_to(time: int, event: int, is_latency: int = 0) -> None:
            nonlocal now
            if time < now:
                rows.append((event, is_latency, time, now))
                now = time

        event, gap, is_awaited = self._last.get(launch, UNKNOWN), self._gap, True
        while event >= 0:
            if is_awaited:
                event = last_to_end[event]
            if met_at.get(event) == now:
                break
            met_at[event] = now
            if end[event] + _ROUNDING_PS < now:
                back_to(end[event], gap)
            if freed[event] + _ROUNDING_PS < now:
                back_to(freed[event], event, is_latency=1)
            if not only_waits[event]:
                back_to(taken[event], event)
            event, gap, is_awaited = cause[event], gap_before[event], bool(needs_result[event])
        back_to(first, self._gap)
        return PathStretches.of_rows(rows[::-1])

    def _causes(self) -> _Causes:
        profile, lanes, taken, freed = self._profile, self._lanes, self._taken_ps, self._freed_ps
        events, role = profile.events, profile.labels.role[profile.events.label]
        on_scalar = lanes.pipe == Pipe.S
        holds = freed > taken  # it keeps its pipe for some time
        shows = events.end_ps > events.start_ps  # it has a length on the timeline
        follows = (lanes.before >= 0) & (freed[lanes.before] + _ROUNDING_PS >= taken)
        released = (lanes.source >= 0) & holds
        is_barrier = (role == Role.BARRIER) & holds
        drains_all = is_barrier & on_scalar  # it waits for every pipe of its core
        drains_own = is_barrier & ~on_scalar & (lanes.before >= 0)

        # On its core: the scalar event that issued it, the last event to end before it was taken, and the
        # last event of another pipe than the scalar unit to end before it did.
        issuer, made_room, drained = (np.full(len(events), UNKNOWN) for _ in range(3))
        for rows in lanes.cores:
            scalar, timed = rows[on_scalar[rows] & holds[rows]], rows[shows[rows]]
            issuer[rows] = _latest(scalar, taken, taken[rows] - 1)
            made_room[rows] = _latest(timed, events.end_ps, taken[rows] + _ROUNDING_PS)
            drained[rows] = _latest(
                timed[~on_scalar[timed]], events.end_ps, events.end_ps[rows] + _ROUNDING_PS
            )
        for rows in self._teams_in_waves():  # a core starts its next block when its whole team has finished
            waited = rows[events.end_ps[made_room[rows]] + _ROUNDING_PS < taken[rows]]
            waited = waited[made_room[waited] >= 0]
            made_room[waited] = _latest(rows[shows[rows]], events.end_ps, taken[waited] - _ROUNDING_PS)

        drains_all &= (drained >= 0) & (events.end_ps[drained] > taken)
        drains_own &= events.end_ps[lanes.before] > taken
        is_issued = ~on_scalar & (issuer >= 0)
        cause = np.select(
            [released, drains_all, drains_own | follows, is_issued],
            [lanes.source, drained, lanes.before, issuer],
            made_room,
        )
        only_waits = released | drains_all | drains_own

        core_of_lane = profile.lanes.core * len(CoreKind) + profile.lanes.kind
        crosses = released & (core_of_lane[events.lane] != core_of_lane[events.lane[lanes.source]])
        gap = np.full(len(events), self._gap)
        if profile.program:  # within a core, the time that a flag takes belongs to its wait
            gap = np.select([crosses, only_waits], [_Gap.BETWEEN_CORES, np.arange(len(events))], gap)
        needs_result = only_waits | ~(follows | is_issued)
        return _Causes(cause, gap, needs_result, only_waits)

    def _teams_in_waves(self) -> Iterator[Ints]:
        """The events of each Cube core with its Vector cores, in mixed launches of more blocks than cores."""
        profile = self._profile
        for index, launch in enumerate(profile.program.launches if profile.program else ()):
            kinds = Counter(block.kind for block in launch.blocks)
            if len(kinds) == 1 or not profile.chip or kinds[CoreKind.CUBE] <= profile.chip.cores.cube:
                continue
            rows = np.flatnonzero(profile.events.launch == index)
            lanes = profile.lanes.take(profile.events.lane[rows])
            vectors_per_team = kinds[CoreKind.VECTOR] // kinds[CoreKind.CUBE]
            team_of = lanes.core // np.where(lanes.kind == CoreKind.CUBE, 1, vectors_per_team)
            yield from (rows[team_of == team] for team in np.unique(team_of))


def _in_us(times_ps: Counter[str]) -> dict[str, float]:
    return {name: ps / PS_PER_US for name, ps in times_ps.most_common()}


def _latest(rows: Ints, times: Ints, limits: Ints) -> Ints:
    """For each limit, the one of `rows` with the latest time that is not after the limit, or -1."""
    rows = rows[np.argsort(times[rows], kind="stable")]
    return np.append(rows, UNKNOWN)[np.searchsorted(times[rows], limits, "right") - 1]
