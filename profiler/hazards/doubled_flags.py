"""Judges a flag that is set again before, in program order, a wait has taken its earlier set.

The reference leaves a second set of a flag that is still up undefined. But pipes run behind the scalar unit,
so the wait is often there already, and takes the first set before the second arrives. Kernels in production
rely on that. It holds if the waiting pipe has nothing else left to do, while the setting pipe still has work.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards.order import Known, Stream
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Flag
from aicprof.profiler.model.table import Ints

_KINDS = ("flag-set-twice", "flag-in-use")
_NEVER = np.iinfo(np.int64).max  # the wait of a set that has none
_RELIES_ON_TIMING = Message(
    "This SetFlag shares its id with another set, and no wait stands between the two. The reference leaves "
    "that undefined. Here the waiting pipe is idle by then, so it likely takes the first set in time."
)


class _Pending(NamedTuple):
    """The steps of a set and of its wait."""

    set: int
    wait: int


def judged(hazard: Hazard, actions: Sequence[Action], streams: Sequence[tuple[Stream, Known]]) -> Hazard:
    """Returns the hazard, or only a warning if it is about a flag whose first set is always taken in time."""
    if hazard.kind not in _KINDS:
        return hazard
    verdicts = (
        _is_taken_in_time(stream, known, action.flag, first, second)
        for index, action in enumerate(actions)
        if action.flag and action.form.kind is Kind.SET_FLAG
        if (action.form.location, action.form.callers) == (hazard.location, hazard.callers)
        for stream, known in streams
        for first, second in _overlapping(actions, stream, index, action.flag)
    )
    if next(verdicts, False) and all(verdicts):
        return replace(hazard, kind="discouraged", message=_RELIES_ON_TIMING)
    return hazard


def _overlapping(
    actions: Sequence[Action], stream: Stream, index: int, flag: Flag
) -> Iterator[tuple[_Pending, _Pending]]:
    """Each set of this action, paired with any that may have its id meanwhile. The earlier comes first.

    The id that a queue takes is not kept, so every queue between the same two pipes counts.
    """
    steps = stream.steps
    may_share = [
        number
        for number, other in enumerate(actions)
        if other.role is Role.SET and other.flag and other.channel is not None
        if (other.flag.source, other.flag.target) == (flag.source, flag.target)
        if other.flag == flag or other.form.kind in (Kind.EN_QUE, Kind.FREE_TENSOR)
    ]
    waits = np.flatnonzero(steps.partner >= 0)
    wait_of = np.full(len(steps.action), _NEVER)
    wait_of[steps.partner[waits]] = waits
    sets = np.flatnonzero(np.isin(steps.action, may_share))
    for own in np.flatnonzero(steps.action == index).tolist():
        for other in sets[(sets != own) & (sets < wait_of[own]) & (wait_of[sets] > own)].tolist():
            first, second = sorted((own, other))
            yield _Pending(first, int(wait_of[first])), _Pending(second, int(wait_of[second]))


def _is_taken_in_time(stream: Stream, known: Known, flag: Flag, first: _Pending, second: _Pending) -> bool:
    """The chip gives the first set to the first wait, whichever set that wait was written for."""
    early_wait, late_wait = sorted((first.wait, second.wait))
    if late_wait == _NEVER:
        return False
    holding = [Role.WAIT, Role.BARRIER]
    source_work = _steps(stream, flag.source, [Role.WORK], 0, second.set)
    target_steps = _steps(stream, flag.target, [Role.WORK, *holding], 0, early_wait)
    scalar_steps = np.flatnonzero(stream.pipe[:early_wait] == Pipe.S)
    seen_to_end = known[scalar_steps[-1], flag.source] if len(scalar_steps) else -1
    source_is_busy = flag.source is not Pipe.S and source_work.max(initial=-1) > seen_to_end
    target_is_idle = flag.target is Pipe.S or target_steps.max(initial=-1) <= known[second.set, flag.target]
    is_issued_at_once = not len(_steps(stream, Pipe.S, holding, second.set, early_wait))
    lets_work_start_early = (
        second.wait < first.wait
        and source_work.max(initial=-1) > first.set
        and len(_steps(stream, flag.target, [Role.WORK], early_wait, late_wait))
    )
    return bool(source_is_busy and target_is_idle and is_issued_at_once and not lets_work_start_early)


def _steps(stream: Stream, pipe: Pipe, roles: Sequence[Role], start: int, end: int) -> Ints:
    return start + np.flatnonzero((stream.pipe[start:end] == pipe) & np.isin(stream.role[start:end], roles))
