"""What flags and polls between cores make sure of: a vector clock for each wait."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from aicprof.profiler.hazards.order import NO_STEP, Known
from aicprof.profiler.hazards.sharing import Accesses, Pairs
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.cross_core import CrossCoreFlags, CrossCoreMode, teams
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Flag, Form, Launch, Program
from aicprof.profiler.model.table import Bools, Ints


class CrossOrder:
    """The order between the blocks of one launch. Blocks are known by their places.

    A wait for another core stops the scalar unit, so all later steps of its block know what the wait knows.
    The steps of a block from one such wait to the next are an *epoch*. In epoch 0, nothing is known.

    `progress` has a number for each epoch. It grows along every chain of waits, so it sorts all steps.
    `telling` has, by block, the steps that other blocks wait for. `polled` has those of them that are writes
    to global memory, as a place and a step.
    """

    def __init__(
        self,
        program: Program,
        launch: Launch,
        actions: Sequence[Action],
        steps: Sequence[Steps],
        known_of: Callable[[int], Known],
    ) -> None:
        """`known_of` gives the order within a block. It is asked only for blocks that tell others."""
        self._actions, self._steps, self._known_of = actions, steps, known_of
        self._flags, self._members = CrossCoreFlags[Known](launch.members), launch.members
        self._team = {place: team[0] for team in teams(launch.members) for place in team}
        self._polls = {
            (place, steps[place].step_of(poll)): [
                (writer, steps[writer].step_of(write)) for writer, write in writes
            ]
            for place, polls in program.polls_of(launch).items()
            for poll, writes in polls.items()
        }
        self.polled = {write for writes in self._polls.values() for write in writes}
        of_stream = {stream: _crossing_steps(stream) for stream in set(steps)}
        crossing_steps = [set(of_stream[stream]) for stream in steps]
        for place, step in self.polled:
            crossing_steps[place].add(step)
        self.telling: dict[int, list[int]] = {}
        self._clocks: list[Known] = [np.full((len(steps), len(Pipe)), NO_STEP, np.int32)]  # of each epoch
        self._waits: dict[int, tuple[Ints, Ints]] = {}  # by block: their steps, and the epochs around them
        self._last_set: dict[tuple[int, int], Form] = {}  # by receiver and flag id
        self._told: dict[Hashable, Known] = {}  # what a polled write, or one round of a flag, passes on
        running = [self._follow(place, sorted(own)) for place, own in enumerate(crossing_steps) if own]
        self._moves, moves_before = 0, -1
        while moves_before < self._moves:  # until all have ended, or are stuck
            moves_before = self._moves
            running = [follower for follower in running if next(follower, False)]

        self._latest = np.array(self._clocks)
        self.progress: Ints = self._latest.sum(axis=(1, 2), dtype=np.int64)
        # The scalar unit has ended a step before it issues the next to any pipe.
        self._latest[:, :, Pipe.S] = functools.reduce(np.maximum, np.moveaxis(self._latest, 2, 0))
        self._clocks.clear()
        self._told.clear()

    def waits_for_others(self, place: int) -> bool:
        return place in self._waits

    def epochs(self, place: int, steps: Ints) -> Ints:
        """The epoch of each of these steps of a block."""
        if place not in self._waits:
            return np.zeros(len(steps), np.int64)
        waits, epochs = self._waits[place]
        return epochs[waits.searchsorted(steps)]

    def unordered(self, accesses: Accesses, pairs: Pairs) -> Pairs:
        """The pairs that waits for other cores do not put in order, either way round."""
        if not self._waits:
            return pairs
        pairs = pairs.where(~self._is_before(accesses, pairs.first, pairs.then))
        return pairs.where(~self._is_before(accesses, pairs.then, pairs.first))

    def _is_before(self, accesses: Accesses, first: Ints, then: Ints) -> Bools:
        clock = accesses.epoch[then] * len(self._steps) + accesses.block[first]
        return self._latest.take(clock * len(Pipe) + accesses.pipe[first]) >= accesses.step[first]

    def never_taken(self) -> Counter[Form]:
        """For each flag whose counter is above 0 at the end, its last set, with how many are left."""
        return Counter(
            self._last_set[place, flag_id]
            for (place, flag_id), left in self._flags.counters()
            if (place, flag_id) in self._last_set
            for _ in range(left)
        )

    def _follow(self, place: int, steps: list[int]) -> Iterator[bool]:
        """Works out the clocks of one block. It yields whenever it must wait for another block."""
        rounds = Counter[Hashable]()
        clock, waits, epochs = self._clocks[0], [], [0]
        for step, index in zip(steps, self._steps[place].action[steps].tolist(), strict=True):
            action = self._actions[index]
            flag = action.form.flag
            if action.role is Role.WAIT:
                if flag:
                    while not self._flags.is_ready(place, flag.id):
                        yield True
                    told = [self._flags.take(place, flag.id)]
                else:
                    writes = self._polls.get((place, step), [])
                    while not all(write in self._told for write in writes):
                        yield True
                    told = [self._told[write] for write in writes]
                clock = functools.reduce(np.maximum, told, clock)
                waits.append(step)
                epochs.append(len(self._clocks))
                self._clocks.append(clock)
            else:
                passed_on = clock.copy()
                passed_on[place] = np.maximum(clock[place], self._known_of(place)[step])
                passed_on[place, action.pipe] = step
                self.telling.setdefault(place, []).append(step)
                if flag is None:
                    self._told[place, step] = passed_on
                else:
                    self._set(place, action.form, flag, passed_on, rounds)
            self._moves += 1
        if waits:
            self._waits[place] = np.array(waits), np.array(epochs)

    def _set(self, place: int, form: Form, flag: Flag, clock: Known, rounds: Counter[Hashable]) -> None:
        """Sets a flag. Its wait learns what all who set it in this round know. `rounds` are this block's."""
        kind, _ = self._members[place]
        team = None if flag.mode == CrossCoreMode.ALL_OF_A_KIND else self._team[place]
        channel = flag.mode, flag.id, team, kind
        rounds[channel] += 1
        joined = self._told.setdefault((channel, rounds[channel]), clock)
        np.maximum(joined, clock, out=joined)
        for receiver in self._flags.set(place, flag.mode or 0, flag.id, joined):
            if flag.mode != CrossCoreMode.MESSAGE:  # an answer need not be waited for
                self._last_set[receiver, flag.id] = form


def _crossing_steps(steps: Steps) -> list[int]:
    """The steps that set or wait for something between cores."""
    crosses = steps.table.crosses_cores[steps.folded.values]
    return [*np.flatnonzero(steps.folded.repeated(crosses)).tolist()] if crosses.any() else []
