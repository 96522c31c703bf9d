"""The marks and ranges that a block made, with their times. A mark has the time at which its step starts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Form
from aicprof.profiler.timing.blocks import BlockRun

_UNSEEN = (Kind.CALL, Kind.RETURN)
_READINGS_SEARCHED = 16  # for the two that a metric is the difference of


class MarkedSpan(NamedTuple):
    """Times are cycles from the launch's start."""

    name: str
    location: Location
    start: float
    end: float


class MarkFinder:
    def __init__(self, actions: Sequence[Action]) -> None:
        self._actions = actions
        self._is_mark = np.array(
            [action.role is Role.MARK and action.form.kind not in _UNSEEN for action in actions], bool
        )

    def readings(self, run: BlockRun) -> list[float]:
        """The times at which the block read the clock."""
        return [time for form, time in self._marks(run) if form.kind is Kind.READ_CLOCK]

    def spans(self, run: BlockRun) -> Iterator[MarkedSpan]:
        """The block's marks and ranges. A range with no start, or no stop, reaches that end of the block."""
        open_ranges = defaultdict[str, list[MarkedSpan]](list)
        readings: list[float] = []
        for form, time in self._marks(run):
            name, location = form.label, form.location
            match form.kind:
                case Kind.READ_CLOCK:
                    readings.append(time)
                case Kind.MARK:
                    yield MarkedSpan(name, location, time, time)
                case Kind.RECORD_METRIC:
                    until_now = max(run.start, time - form.cycles), time
                    start, end = _readings_apart(readings, form.cycles) or until_now
                    yield MarkedSpan(name, location, start, end)
                case Kind.TRACE_START:
                    open_ranges[name].append(MarkedSpan(name, location, time, run.end))
                case Kind.TRACE_STOP if open_ranges[name]:
                    yield open_ranges[name].pop()._replace(end=time)
                case Kind.TRACE_STOP:
                    yield MarkedSpan(name, location, run.start, time)
        for never_stopped in open_ranges.values():
            yield from never_stopped

    def _marks(self, run: BlockRun) -> Iterator[tuple[Form, float]]:
        if not self._is_mark[run.timed.used].any():
            return
        action, started = run.timed.action, run.times().started
        for step in np.flatnonzero(self._is_mark[action]).tolist():
            yield self._actions[action[step]].form, float(started[step])


def _readings_apart(readings: Sequence[float], cycles: int) -> tuple[float, float] | None:
    """The latest two readings of the clock that lie `cycles` apart. A kernel rounds each to a whole cycle."""
    earlier = list(readings[-_READINGS_SEARCHED:])
    while earlier:
        end = earlier.pop()
        for start in reversed(earlier):
            if abs(end - start - cycles) <= 1:
                return start, end
    return None
