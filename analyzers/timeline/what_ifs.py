"""What a run would gain if some parts of the chip were twice as fast."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property, partial

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.own_process import is_own_process
from aicprof.profiler.base.workers import runs_at_once, side_by_side
from aicprof.profiler.edits.speeds import Part, faster
from aicprof.profiler.edits.whatif import program_and_chip
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Launches, Profile, Source
from aicprof.profiler.model.program import Program
from aicprof.profiler.timing.launches import Simulator
from aicprof.profiler.timing.requests import RequestFinder
from aicprof.profiler.timing.tables import timed_profile

FACTOR = 2
_MOST_AT_ONCE = 3  # most verdicts need no more simulations
_PROGRESS = Message("finding what sets the time")


class WhatIfs:
    """Each what-if is simulated once, when it is first asked for, and answers for every kernel."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._launches: dict[frozenset[Part], Launches] = {}
        if not (profile.source.has_older_times or profile.source.only):  # then it would take another time
            self._launches[frozenset()] = profile.launches

    def gain(self, parts: Collection[Part], kernel: str | None = None) -> float:
        """The share of time that faster `parts` save: in the launches of `kernel`, or else in the run."""

        def time_us(launches: Launches) -> float:
            if kernel is None:
                return duration_us(launches) or 0
            return duration_us(launches.take(launches.name == kernel), whole=False) or 0

        before_us, after_us = time_us(self._timed(frozenset())), time_us(self._timed(frozenset(parts)))
        return 1 - after_us / before_us if before_us else 0

    def prepare(self, parts: Sequence[Part]) -> None:
        """For a large program, a command simulates the first of these and the likely next side by side."""
        program = self._profile.program
        if program is None or frozenset(parts[:1]) in self._launches or not is_own_process():
            return
        at_once = min(runs_at_once(program.instruction_count), os.cpu_count() or 1, _MOST_AT_ONCE)
        cases = [case for part in parts if (case := frozenset([part])) not in self._launches][:at_once]
        with progress.doing(_PROGRESS):
            timed = side_by_side(
                partial(_launches_with, program_and_chip(self._profile), self._profile.source),
                cases,
                at_once,
                Message("what-ifs"),
            )
        self._launches.update(zip(cases, timed, strict=True))

    @cached_property
    def has_shared_lines(self) -> bool:
        """Whether two blocks of a launch have copies that start in one line of memory."""
        program, chip = program_and_chip(self._profile)
        finder = RequestFinder(program, chip)
        distinct_launches = (program.launches[index] for index in {*program.first_alike()})
        return any((finder.of(launch).sharers > 1).any() for launch in distinct_launches)

    def profile_with(self, part: Part) -> Profile:
        """The run on a chip where this part is faster, with its timeline."""
        with progress.doing(_PROGRESS):
            simulator = _simulator_with(program_and_chip(self._profile), frozenset([part]))
            return timed_profile(simulator, self._profile.source, {}, with_events=True)

    def _timed(self, parts: frozenset[Part]) -> Launches:
        if parts not in self._launches:
            with progress.doing(_PROGRESS):
                self._launches[parts] = _launches_with(
                    program_and_chip(self._profile), self._profile.source, parts
                )
        return self._launches[parts]


def _launches_with(run: tuple[Program, Chip], source: Source, faster_parts: frozenset[Part]) -> Launches:
    """The times of the launches on a chip where these parts are faster."""
    return timed_profile(_simulator_with(run, faster_parts), source, {}, with_events=False).launches


def _simulator_with(run: tuple[Program, Chip], faster_parts: frozenset[Part]) -> Simulator:
    program, chip = run
    for part in faster_parts:
        chip = faster(chip, part, FACTOR)
    return Simulator(program.reordered(program.order_made), chip)
