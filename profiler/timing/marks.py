"""The marks and ranges that a block made, with their times."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.profile import Role
from aicprof.profiler.program import Form
from aicprof.profiler.timing.actions import Action
from aicprof.profiler.timing.pipes import BlockRun


class Span(NamedTuple):
    """Times are cycles from the launch's start."""

    name: str
    location: str
    start: float
    end: float


class MarkFinder:
    def __init__(self, actions: Sequence[Action]) -> None:
        self._actions = actions
        self._is_mark = np.array([action.role is Role.MARK for action in actions], bool)

    def readings(self, run: BlockRun) -> list[float]:
        return [time for form, time in self._marks(run) if form.op == "ReadClock"]

    def spans(self, run: BlockRun) -> Iterator[Span]:
        """A range that lacks its start or its stop reaches to that end of the block."""
        opened: dict[str, list[Span]] = defaultdict(list)
        for form, time in self._marks(run):
            name, so_far = form.variant, Span(form.variant, form.location, run.start, time)
            match form.op:
                case "Mark" | "RecordMetric":
                    yield so_far._replace(start=max(run.start, time - form.elements))
                case "TraceStart":
                    opened[name].append(Span(name, form.location, time, run.end))
                case "TraceStop":
                    yield opened[name].pop()._replace(end=time) if opened[name] else so_far
        for unfinished in opened.values():
            yield from unfinished

    def _marks(self, run: BlockRun) -> Iterator[tuple[Form, float]]:
        for step in np.flatnonzero(self._is_mark[run.steps.action]).tolist():
            yield self._actions[run.steps.action[step]].form, run.started[step]
