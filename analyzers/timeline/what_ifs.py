"""What a run would gain if some parts of the chip were twice as fast."""

from collections.abc import Collection
from functools import cached_property

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.speeds import Part, faster
from aicprof.profiler.edits.whatif import program_and_chip
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.profile import Launches, Profile
from aicprof.profiler.model.program import Program
from aicprof.profiler.timing.launches import Simulator
from aicprof.profiler.timing.requests import RequestFinder
from aicprof.profiler.timing.tables import timed_profile

FACTOR = 2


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

    @cached_property
    def has_shared_lines(self) -> bool:
        """Whether two blocks of a launch have copies that start in one line of memory."""
        program, _, finder = self._run
        return any(finder.of(launch).has_shared_lines for launch in {*program.first_alike()})

    def profile_with(self, part: Part) -> Profile:
        """The run on a chip where this part is faster, with its timeline."""
        return self._simulated(frozenset([part]), with_events=True)

    @cached_property
    def _run(self) -> tuple[Program, Chip, RequestFinder]:
        """What all what-ifs start from. A faster part changes no copy."""
        program, chip = program_and_chip(self._profile)
        program = program.reordered(program.order_made)
        return program, chip, RequestFinder(program, chip)

    def _timed(self, parts: frozenset[Part]) -> Launches:
        if parts not in self._launches:
            self._launches[parts] = self._simulated(parts, with_events=False).launches
        return self._launches[parts]

    def _simulated(self, faster_parts: frozenset[Part], with_events: bool) -> Profile:
        program, chip, finder = self._run
        for part in faster_parts:
            chip = faster(chip, part, FACTOR)
        with progress.doing(Message("finding what sets the time")):
            simulator = Simulator(program, chip, finder)
            return timed_profile(simulator, self._profile.source, {}, with_events)
