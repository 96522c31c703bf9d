"""Why each copy or compute pipe stands idle, stretch by stretch. With its work, they fill its core's time."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.profile import PS_PER_US, Events, Profile
from aicprof.profiler.model.table import UNKNOWN, Ints, Table, spread

_CoreTimesUs = dict[tuple[int, int, int], float]  # by launch, kind and core
_OUTER = -2  # as a holder: before a block's first work on the pipe, or after its last


class StallCause(IntEnum):
    INSTRUCTION = 0
    NO_BUFFER = 1
    BARRIER = 2
    ISSUE = 3
    FILL_AND_DRAIN = 4

    @property
    def label(self) -> Message:
        return _LABELS[self]


_LABELS = {
    StallCause.INSTRUCTION: Message("instruction"),
    StallCause.NO_BUFFER: Message("no free buffer"),
    StallCause.BARRIER: Message("barrier"),
    StallCause.ISSUE: Message("issue"),
    StallCause.FILL_AND_DRAIN: Message("fill and drain"),
}


class IdleStretches(Table):
    """`holder` is the wait, barrier or scalar work that held the pipe, and `awaited` the work behind it."""

    launch: Ints
    lane: Ints
    start_ps: Ints
    end_ps: Ints
    cause: Ints
    holder: Ints
    awaited: Ints


class _Pieces(NamedTuple):
    """Idle stretches of one lane, each with the event that held the pipe."""

    start_ps: Ints
    end_ps: Ints
    holder: Ints


def idle_stretches(profile: Profile) -> Iterator[tuple[Events, IdleStretches]]:
    """All the idle stretches, for some cores at a time. Each part comes with the events that it names."""
    counters = profile.counters
    cores = zip(counters.launch, counters.kind, counters.core, strict=True)
    core_us = dict(zip(cores, counters.time_us, strict=True))
    block_starts = np.sort([block.start for block in profile.program.blocks] if profile.program else [0])
    for events, links in profile.events.by_cores(profile.links):
        part = replace(profile, events=events, links=links)
        yield events, _IdleFinder(part, core_us, block_starts).stretches


class _IdleFinder:
    def __init__(self, profile: Profile, core_us: _CoreTimesUs, block_starts: Ints) -> None:
        self._profile, self._core_us = profile, core_us
        self._lanes = lanes = LaneOrder(profile)
        events, labels = profile.events, profile.labels
        self._role, self._is_issue = labels.role[events.label], (labels.kind == Kind.ISSUE)[events.label]
        self._block = np.searchsorted(block_starts, events.instruction, "right")
        by_lane = [columns for rows in lanes.cores for columns in self._of_core(rows)]
        launch, lane, start, end, holder = np.hstack([np.zeros((5, 0), np.int64), *by_lane])
        idle = IdleStretches(launch=launch, lane=lane, start_ps=start, end_ps=end, holder=holder)
        self.stretches = self._with_causes(idle.take(end > start))

    def _of_core(self, rows: Ints) -> Iterator[Ints]:
        """For each working pipe of the core with these events, its idle stretches.

        They are an array with five rows: launch, lane, start, end and holder.
        """
        events, lanes, pipe_of = self._profile.events, self._profile.lanes, self._lanes.pipe[rows]
        launch, some_lane = events.launch[rows[0]], events.lane[rows[0]]
        core_us = np.nan_to_num(self._core_us[launch, lanes.kind[some_lane], lanes.core[some_lane]])
        last_ps = events.end_ps[rows].max()
        first_ps = min(events.start_ps[rows].min(), last_ps - round(core_us * PS_PER_US))
        lasting = events.end_ps[rows] > events.start_ps[rows]
        scalar_holders = rows[(pipe_of == Pipe.S) & lasting & ~self._is_issue[rows]]
        if self._profile.program is None:  # the vendor's simulator shows issue as scalar work
            scalar_holders = scalar_holders[self._role[scalar_holders] != Role.WORK]

        for pipe in np.unique(pipe_of[pipe_of != Pipe.S]):
            own = rows[(pipe_of == pipe) & lasting]
            is_work = self._role[own] == Role.WORK
            work = own[is_work]
            if not len(work):
                continue
            start, end = np.append(first_ps, events.end_ps[work]), np.append(events.start_ps[work], last_ps)
            is_outer = np.diff(self._block[work], prepend=UNKNOWN, append=UNKNOWN) != 0
            outer = _Pieces(start[is_outer], end[is_outer], np.full(is_outer.sum(), _OUTER))
            in_own_waits, rest = self._cut(start[~is_outer], end[~is_outer], own[~is_work])
            held_by_scalar, in_issue = self._cut(rest.start_ps, rest.end_ps, scalar_holders)
            pieces = np.hstack([in_own_waits, held_by_scalar, in_issue, outer])
            launch_and_lane = np.full((2, pieces.shape[1]), [[launch], [events.lane[work[0]]]])
            yield np.vstack([launch_and_lane, pieces])

    def _cut(self, start: Ints, end: Ints, holders: Ints) -> tuple[_Pieces, _Pieces]:
        """The pieces of these stretches that one of `holders` covers, and the pieces that none does."""
        events = self._profile.events
        start, end = start[end > start], end[end > start]
        # The edges cut time into segments: the even ones lie between holders, and the odd ones within one.
        edges = np.maximum.accumulate(
            np.column_stack([events.start_ps[holders], events.end_ps[holders]]).ravel()
        )
        first_segment = np.searchsorted(edges, start, "right")
        stretch, segment = spread(first_segment, np.searchsorted(edges, end) - first_segment + 1)
        edges = np.concatenate([[start.min(initial=0)], edges, [end.max(initial=0)]])
        holder = np.where(segment % 2, np.append(holders, UNKNOWN)[segment // 2], UNKNOWN)
        start, end = np.maximum(start[stretch], edges[segment]), np.minimum(end[stretch], edges[segment + 1])
        held = holder >= 0
        return _Pieces(start[held], end[held], holder[held]), _Pieces(start[~held], end[~held], holder[~held])

    def _with_causes(self, idle: IdleStretches) -> IdleStretches:
        lanes, holder = self._lanes, idle.holder.clip(UNKNOWN)
        role, source = self._role[holder], lanes.source[holder]
        # Pipes are numbered as data flows, so a flag from a later one gives a buffer back.
        frees = (source >= 0) & (lanes.pipe[source] > lanes.pipe[holder]) & (lanes.pipe[holder] != Pipe.S)
        frees |= (self._profile.labels.kind == Kind.ALLOC_TENSOR)[self._profile.events.label[holder]]
        cause = np.select(
            [idle.holder == _OUTER, holder < 0, role == Role.BARRIER, frees],
            [StallCause.FILL_AND_DRAIN, StallCause.ISSUE, StallCause.BARRIER, StallCause.NO_BUFFER],
            StallCause.INSTRUCTION,
        )
        awaited = np.where(holder < 0, UNKNOWN, np.where(role == Role.WORK, holder, lanes.waited_for(holder)))
        return idle.replace(cause=cause, holder=holder, awaited=awaited)
