"""Finds the barriers and flags without which all data would still be in order."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.hazards.order import NO_STEP, Order
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.loops import Folded
from aicprof.profiler.model.table import Bools, Ints

_FIRST_STEPS = 2000  # a block mostly shows within these that it needs a flag, which saves a look at the rest


class _Required(NamedTuple):
    """Each step of `then`, which rise, must know that the step `first` of `pipe` has ended."""

    order: Order
    then: Ints
    pipe: Ints
    first: Ints

    def holds_without(self, removed: Bools) -> bool:
        return bool((self.order.known_without(removed, self.then, self.pipe) >= self.first).all())

    def at_start(self) -> "_Required | None":
        """The same for the first steps. It is None if the block is short, or those wait for later ones."""
        steps = self.order.steps
        if len(steps.action) < 3 * _FIRST_STEPS or steps.partner[:_FIRST_STEPS].max() >= _FIRST_STEPS:
            return None
        order = Order(Steps(Folded(steps.action[:_FIRST_STEPS]), steps.table))
        rows = slice(self.then.searchsorted(_FIRST_STEPS))
        return _Required(order, self.then[rows], self.pipe[rows], self.first[rows])


class Needs:
    """What the synchronisation of one stream of steps achieves, and so must go on achieving."""

    def __init__(self, steps: Steps) -> None:
        self.steps, self.order = steps, Order(steps)
        self._shared = np.full((len(steps.action), len(Pipe)), NO_STEP, np.int32)  # in the form of `Known`
        self._is_telling = steps.role == Role.MARK  # a mark reads the clock

    def add(self, first: Ints, then: Ints) -> Bools:
        """Notes that each step of `first` shares data with that of `then`. Returns which are in order.

        They may be so either way round, as a wait may stand before its set.
        """
        known, pipe = self.order.known, self.steps.pipe
        cell = then * len(Pipe) + pipe[first]
        is_ordered: Bools = known.take(cell) >= first
        np.maximum.at(self._shared.ravel(), cell, np.where(is_ordered, first, NO_STEP).astype(np.int32))
        rest = np.flatnonzero(~is_ordered)
        first, then = first[rest], then[rest]
        is_ordered[rest] = known.take(first * len(Pipe) + pipe[then]) >= then
        return is_ordered

    def add_telling(self, steps: Sequence[int]) -> None:
        """Other blocks wait for these steps, so they must go on knowing all that they know."""
        self._is_telling[steps] = True

    def required(self) -> _Required:
        latest = self._shared.copy()
        latest[self.steps.pipe == Pipe.S, Pipe.S] = NO_STEP  # the scalar unit keeps its own order
        latest[self._is_telling] = self.order.known[self._is_telling]
        cells = np.flatnonzero(latest != NO_STEP)
        then, pipe = np.divmod(cells, len(Pipe))
        return _Required(self.order, then, pipe, latest.take(cells).astype(np.int64))


class SyncCall(NamedTuple):
    """A call in the source. One line may hold several, as a template does."""

    location: Location
    name: str


class Needless(NamedTuple):
    """Calls that must be removed together: a barrier, or some waits with all the sets that they take."""

    calls: dict[SyncCall, Bools]  # for each barrier or wait, a mask of its actions
    sets: list[SyncCall]


def needless(actions: Sequence[Action], needs: Sequence[Needs]) -> Iterator[Needless]:
    """The groups of calls that can be removed. All can go at once: each is judged without those before it.

    A barrier with no work after it is not reported. It costs nothing, and the vendor asks for one at the end.
    """
    candidates = [index for index, action in enumerate(actions) if _is_candidate(action)]
    actions_of: dict[SyncCall, list[int]] = {}
    for index in sorted(candidates, key=lambda index: _precedence(actions[index])):
        actions_of.setdefault(_call(actions[index]), []).append(index)
    if not actions_of:
        return
    # Older traces name no parent. There, a call on a line that also does work is a part of a library call.
    working_lines = {action.form.location for action in actions if action.role is Role.WORK}
    checks = [_Check(of_stream) for of_stream in needs]
    pairs = {pair for of_stream in needs for pair in waits_and_sets(of_stream.steps)}
    sets_taken = {
        call: {_call(actions[its_set]) for wait, its_set in pairs if wait in own_actions}
        for call, own_actions in actions_of.items()
    }
    removed = np.zeros(len(actions), bool)
    for group, sets in _sharing_sets(sets_taken):
        if any(call.location in working_lines for call in group):
            continue
        masks = {call: np.isin(np.arange(len(actions)), actions_of[call]) for call in group}
        in_group = np.any([*masks.values()], axis=0)
        affected = [check for check in checks if check.has(in_group)]
        if not any(check.works_after(in_group) for check in affected):
            continue
        without = removed | in_group
        to_hold = [*(check.at_start for check in affected), *(check.required for check in affected)]
        if all(required.holds_without(without) for required in to_hold if required):
            removed = without
            yield Needless(masks, sorted(sets))


def _call(action: Action) -> SyncCall:
    return SyncCall(action.form.location, action.name)


def _is_candidate(action: Action) -> bool:
    """Whether it is a barrier or a wait that the user wrote."""
    form = action.form
    if action.inserted or form.parent:
        return False
    if form.kind is Kind.WAIT_FLAG:
        return form.flag is not None and form.flag.is_kernels_own
    return form.kind is Kind.PIPE_BARRIER


def _precedence(action: Action) -> tuple[bool, bool, SyncCall]:
    """A sort key. Of two calls that can replace each other the costlier should go, so it comes first.

    The order is barriers on all pipes, barriers on one pipe, and waits.
    """
    return action.form.kind is not Kind.PIPE_BARRIER, action.form.pipe is not None, _call(action)


def waits_and_sets(steps: Steps) -> Iterator[tuple[int, int]]:
    """The distinct pairs of a wait's action and the action of a set that it takes."""
    action, partner = steps.action, steps.partner
    waits, base = np.flatnonzero(partner >= 0), int(action.max(initial=0)) + 1
    packed_pairs = action[waits] * base + action[partner[waits]]
    return (divmod(packed, base) for packed in set(packed_pairs.tolist()))


def _sharing_sets(
    sets_taken: dict[SyncCall, set[SyncCall]],
) -> Iterator[tuple[list[SyncCall], set[SyncCall]]]:
    """Groups the waits that take the same sets, and yields each group with its sets.

    A set that stayed without one of its waits would let the others through too early.
    """
    left = list(sets_taken)
    while left:
        group = [left.pop(0)]
        sets = set(sets_taken[group[0]])
        while joining := [call for call in left if sets_taken[call] & sets]:
            group += joining
            left = [call for call in left if call not in joining]
            sets.update(*(sets_taken[call] for call in joining))
        yield group, sets


class _Check:
    """What is asked of one stream to tell whether it can do without some actions, given as a mask."""

    def __init__(self, needs: Needs) -> None:
        self._needs, self._steps = needs, needs.steps
        self._used = np.flatnonzero(np.bincount(needs.steps.folded.values))

    def has(self, actions: Bools) -> bool:
        """Whether the stream runs any of these actions."""
        return bool(actions[self._used].any())

    def works_after(self, actions: Bools) -> bool:
        """Whether the stream does any work after the first of these actions."""
        first_step = actions[self._steps.action].argmax()
        return bool((self._steps.role[first_step:] == Role.WORK).any())

    @cached_property
    def required(self) -> _Required:
        return self._needs.required()

    @cached_property
    def at_start(self) -> _Required | None:
        return self.required.at_start()
