"""The change by pipe, by cause of waiting, and by source line."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.application.idle import CLAUSES, IdleCause
from aicprof.analyzers.changes.between import BETWEEN_KERNELS
from aicprof.analyzers.changes.lines import moved_lines
from aicprof.analyzers.metrics.busiest import busiest_pipe
from aicprof.analyzers.metrics.meter import CORE_TIME, time_name, waiting_ratio
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind, Pipe

TimesByName = Mapping[str, float]
ROUNDING_US = 1e-4
_LEFT_OUT = Message("launches that are left out")
_IDLE_NAMES = {cause: f"idle: {cause}" for cause in IdleCause}
_IDLE_LABELS = {name: Message("idle: {cause}", cause=CLAUSES[cause]) for cause, name in _IDLE_NAMES.items()}


class PartOfChange(NamedTuple):
    """`name` is that of a kernel or a pipe, a `Location`, or a `Message`."""

    name: str
    base_us: float
    new_us: float
    change_us: float

    @property
    def label(self) -> str:
        """The name for people. Scripts know a cause of idling by its key, and people by its meaning."""
        return _IDLE_LABELS.get(self.name, self.name)


def by_pipe(base: Analysis, new: Analysis) -> list[PartOfChange]:
    """Along the critical path. With no timeline of the pipes, each kernel counts for its busiest."""
    if base.critical_path and new.critical_path:
        return _parts(base, new, lambda side: side.critical_path.by_pipe if side.critical_path else {})
    return _parts(base, new, _by_busiest_pipe, rest=BETWEEN_KERNELS)


def _by_busiest_pipe(side: Analysis) -> TimesByName:
    times_us: dict[str, float] = defaultdict(float)
    for kernel in side.kernel_groups:
        if not kernel.computes:
            name = Message("communication")
        elif kernel.busiest:
            name = Message("kernels bound by {pipe}", pipe=kernel.busiest.pipe.name)
        else:
            name = Message("kernels with no counters")
        times_us[name] += kernel.time_us
    return times_us


def by_cause(base: Analysis, new: Analysis) -> list[PartOfChange]:
    """The work and the waits of the base's busiest pipe or, with no timeline of the pipes, of the device."""
    busiest = busiest_pipe(base.metrics)
    if busiest and base.bubbles and new.bubbles:
        of_pipe = partial(_of_pipe, busiest.kind, busiest.pipe)
        return _parts(base, new, of_pipe, rest=Message("start-up, and all else"))
    return _parts(base, new, _of_device, rest=Message("idle"))


def _of_pipe(kind: CoreKind, pipe: Pipe, side: Analysis) -> TimesByName:
    times_us: dict[str, float] = defaultdict(float)
    metrics = side.metrics
    waits_us = waiting_ratio(metrics, pipe) * (metrics[CORE_TIME[kind]] or 0)
    times_us[Message("{pipe} works", pipe=pipe.name)] = (metrics[time_name(kind, pipe)] or 0) - waits_us
    for bubble in side.bubbles.rows if side.bubbles else ():
        if (bubble.core_kind, bubble.pipe) == (kind.prefix, pipe.name):
            times_us[Message("{pipe} waits: {cause}", pipe=pipe.name, cause=bubble.cause)] += bubble.time_us
    return times_us | _idle(side)


def _of_device(side: Analysis) -> TimesByName:
    breakdown = side.breakdown_us
    busy_us: dict[str, float] = {
        Message("computing"): breakdown.computing or 0,
        Message("communication alone"): (breakdown.communication or 0) - (breakdown.overlapped or 0),
    }
    return busy_us | _idle(side)


def _idle(side: Analysis) -> dict[str, float]:
    idle = side.application.idle
    return {_IDLE_NAMES[cause]: time_us for cause, time_us in idle.by_cause_us.items()} if idle else {}


def by_line(base: Analysis, new: Analysis) -> list[PartOfChange]:
    """Along the critical path. A line goes by its number in the new source, if it is still there."""
    if not (base.critical_path and new.critical_path):
        return []
    moved = moved_lines(base.profile.files, new.profile.files)

    def of_lines(side: Analysis) -> TimesByName:
        times_us: dict[str, float] = defaultdict(float)
        for share in side.critical_path.by_line if side.critical_path else ():
            name = share.location or share.what
            if side is base and share.location in moved:
                name = moved[share.location]
            times_us[name] += share.time_us
        return times_us

    return _parts(base, new, of_lines)


def _parts(
    base: Analysis, new: Analysis, split: Callable[[Analysis], TimesByName], rest: Message = _LEFT_OUT
) -> list[PartOfChange]:
    """The change in each part, the largest first. `rest` names what the split leaves of the duration."""
    if base.duration_us is None or new.duration_us is None:
        return []
    before, after = dict(split(base)), dict(split(new))
    for times_us, whole_us in ((before, base.duration_us), (after, new.duration_us)):
        left_us = whole_us - sum(times_us.values())
        if abs(left_us) > ROUNDING_US:
            times_us[rest] = left_us
    parts = []
    for name in before | after:
        base_us, new_us = before.get(name, 0), after.get(name, 0)
        if base_us or new_us:
            parts.append(PartOfChange(name, base_us, new_us, new_us - base_us))
    return sorted(parts, key=lambda part: -abs(part.change_us))
