"""Judges a flag that is set again before, in program order, a wait has taken its earlier set.

The reference leaves a second set of a flag that is still up undefined. But pipes run behind the scalar unit,
so the wait is often there already, and takes the first set before the second arrives. Kernels in production
rely on that. It holds if the waiting pipe has nothing else left to do, while the setting pipe still has work.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards.order import NO_STEP, Order
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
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


class _Stream:
    """The steps of a block, with a quick way to find the last of a kind."""

    def __init__(self, order: Order) -> None:
        self.steps, self.known = order.steps, order.known
        self._of_kind: dict[tuple[Pipe, tuple[Role, ...]], Ints] = {}

    def last_before(self, end: int, pipe: Pipe, *roles: Role) -> int:
        """The pipe's last step before `end` that has one of these roles, or `NO_STEP`."""
        if (pipe, roles) not in self._of_kind:
            is_of_kind = (self.steps.pipe == pipe) & np.isin(self.steps.role, roles)
            self._of_kind[pipe, roles] = np.append(NO_STEP, np.flatnonzero(is_of_kind))
        steps = self._of_kind[pipe, roles]
        return int(steps[steps.searchsorted(end) - 1])


def judged(hazard: Hazard, actions: Sequence[Action], orders: Callable[[], Sequence[Order]]) -> Hazard:
    """Returns the hazard, or only a warning if it is about a flag whose first set is always taken in time.

    `orders` gives the order of each distinct block.
    """
    if hazard.kind not in _KINDS:
        return hazard
    streams = [_Stream(order) for order in orders()]
    verdicts = (
        _is_taken_in_time(stream, action.flag, first, second)
        for index, action in enumerate(actions)
        if action.flag and action.form.kind is Kind.SET_FLAG
        if (action.form.location, action.form.callers) == (hazard.location, hazard.callers)
        for stream in streams
        for first, second in _overlapping(actions, stream.steps, index, action.flag)
    )
    if next(verdicts, False) and all(verdicts):
        return replace(hazard, kind="discouraged", message=_RELIES_ON_TIMING)
    return hazard


def _overlapping(
    actions: Sequence[Action], steps: Steps, index: int, flag: Flag
) -> Iterator[tuple[_Pending, _Pending]]:
    """Each set of this action, paired with any that may have its id meanwhile. The earlier comes first.

    The id that a queue takes is not kept, so every queue between the same two pipes counts.
    """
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
    all_taken_by = np.maximum.accumulate(wait_of[sets])
    for own in np.flatnonzero(steps.action == index).tolist():
        near = sets[all_taken_by.searchsorted(own, "right") : sets.searchsorted(wait_of[own])]
        for other in near[(near != own) & (wait_of[near] > own)].tolist():
            first, second = sorted((own, other))
            yield _Pending(first, int(wait_of[first])), _Pending(second, int(wait_of[second]))


def _is_taken_in_time(stream: _Stream, flag: Flag, first: _Pending, second: _Pending) -> bool:
    """The chip gives the first set to the first wait, whichever set that wait was written for."""
    early_wait, late_wait = sorted((first.wait, second.wait))
    if late_wait == _NEVER:
        return False
    holding = Role.WAIT, Role.BARRIER
    source_work = stream.last_before(second.set, flag.source, Role.WORK)
    target_step = stream.last_before(early_wait, flag.target, Role.WORK, *holding)
    scalar_step = stream.last_before(early_wait, Pipe.S, *Role)
    seen_to_end = NO_STEP if scalar_step == NO_STEP else stream.known[scalar_step, flag.source]
    source_is_busy = flag.source is not Pipe.S and source_work > seen_to_end
    target_is_idle = flag.target is Pipe.S or target_step <= stream.known[second.set, flag.target]
    is_issued_at_once = stream.last_before(early_wait, Pipe.S, *holding) < second.set
    lets_work_start_early = (
        second.wait < first.wait
        and source_work > first.set
        and stream.last_before(late_wait, flag.target, Role.WORK) >= early_wait
    )
    return bool(source_is_busy and target_is_idle and is_issued_at_once and not lets_work_start_early)
