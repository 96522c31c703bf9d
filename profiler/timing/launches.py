"""Simulates the launches of a program, one after the other.

The cores of a launch start one after another. Each AI Core runs one *team* at a time: a single block, or in a
mixed kernel a Cube block with its Vector blocks. Where teams outnumber the cores, a core takes the next one
when it is free. All that one launch leaves to the next is the content of L2.
"""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

import simpy

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.cross_core import teams
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Block, Form, Launch, Program
from aicprof.profiler.timing.blocks import Behaviours, BlockRun, TimedSteps
from aicprof.profiler.timing.compiled.library import on_grid
from aicprof.profiler.timing.cores import Process, RunningCores
from aicprof.profiler.timing.costs import Cost, cost_of
from aicprof.profiler.timing.deadlock import StuckBlock, deadlock
from aicprof.profiler.timing.issue import IssueCosts
from aicprof.profiler.timing.memory import GlobalMemory
from aicprof.profiler.timing.requests import RequestFinder, Requests
from aicprof.profiler.timing.signals import Signals
from aicprof.profiler.timing.start import LaunchStart
from aicprof.profiler.timing.unit_flags import Overlaps


class Placement(NamedTuple):
    """A block, the core that it ran on, and its times. `ai_core` is the same for all blocks of a team."""

    block: Block
    kind: CoreKind
    core: int
    ai_core: int
    run: BlockRun


class _Outcome(NamedTuple):
    placements: list[Placement]  # in the order of the launch's blocks
    overflows: list[Form]  # for each set that found the counter of its flag full


class Simulator:
    """`costs` has an entry for each of `lowering.actions`.

    `overflows` counts the sets that took the counter of a flag between cores past its range, by the
    kernel's name and the set's form. `skipped_copies` counts the copies in the periods of steady states that
    were skipped. Both grow as `launches` runs. A `finder` of the same program saves listing its copies again.
    """

    def __init__(self, program: Program, chip: Chip, finder: RequestFinder | None = None) -> None:
        self.program, self.chip = program, chip
        self._finder = finder or RequestFinder(program, chip)
        self.skipped_copies = 0
        self.overflows = Counter[tuple[str, Form]]()
        self.lowering = Lowering(program, chip)
        actions = self.lowering.actions
        self.costs = [
            cost_of(chip, program, action.form) if action.role is Role.WORK else Cost() for action in actions
        ]
        self.behaviours = Behaviours(self.lowering.table, self.costs)
        self._issue_costs = IssueCosts(program, chip, actions)
        self._overlaps = Overlaps(chip, actions, self.costs)
        self._timed_steps: dict[tuple[CoreKind, int], TimedSteps] = {}

    def timed_steps(self, block: Block) -> TimedSteps:
        key = block.kind, block.code
        if key not in self._timed_steps:
            steps = self.lowering.steps(block)
            issue = self._issue_costs.of(block, steps)
            self._timed_steps[key] = TimedSteps(steps, issue, self.behaviours, self._overlaps.of(steps))
        return self._timed_steps[key]

    def launches(self) -> Iterator[list[Placement]]:
        """Each launch's blocks in their own order, with times in cycles from that launch's start.

        A launch that is like an earlier one has that one's times, if L2 has taken in nothing since then.
        The first launch of a kernel on an idle chip is like no other, as it fetches the kernel's code.
        """
        program = self.program
        first_alike, cold_launches = program.first_alike(), program.cold_launches
        alike_count = Counter(first_alike)
        requests_of = self._finder.of
        memory = GlobalMemory(self.chip, program)
        if program.l2 == "warm":
            memory.warm((program.launches[first], requests_of(first)) for first in first_alike)
        elif program.l2 == "dirty":
            memory.fill_as_in_an_application(program.launches[0], requests_of(0))

        reusable: dict[int, _Outcome] = {}
        for index, (launch, first) in enumerate(zip(program.launches, first_alike, strict=True)):
            is_cold = index in cold_launches
            fills_before = memory.fill_count
            outcome = (
                reusable.get(first) or _LaunchRun(self, launch, requests_of(first), memory, is_cold).run()
            )
            if memory.fill_count != fills_before:
                reusable.clear()
            elif alike_count[first] > 1 and not is_cold and not is_unfolded():
                reusable[first] = outcome
            self.overflows.update((launch.name, form) for form in outcome.overflows)
            yield [
                alike._replace(block=block)
                for block, alike in zip(launch.blocks, outcome.placements, strict=True)
            ]


class _LaunchRun:
    """One launch, in a SimPy environment of its own."""

    def __init__(
        self, simulator: Simulator, launch: Launch, requests: Requests, memory: GlobalMemory, is_cold: bool
    ) -> None:
        self._simulator, self._launch = simulator, launch
        self._chip = chip = simulator.chip
        self._env = env = simpy.Environment()
        self._signals = Signals(
            env,
            launch.members,
            latency_cycles=on_grid(chip.cycles(chip.task.cross_core_ns)),
            interval_cycles=on_grid(chip.cycles(chip.task.triton_flag_ns)) if launch.triton else 0,
        )
        self._cores = RunningCores(
            env,
            self._signals,
            simulator.lowering.actions,
            simulator.behaviours.on(chip),
            memory,
            requests,
            simulator.program.polls_of(launch),
        )
        self._copy_count = sum(len(copies.shape) for copies in requests.blocks)
        self._waiting_teams = deque(teams(launch.members))
        team_size = len(self._waiting_teams[0])
        self._blocks_per_team = Counter(block.kind for block in launch.blocks[:team_size])
        self._at_once = chip.at_once(block.kind for block in launch.blocks)
        self._core_count = min(len(self._waiting_teams), self._at_once)
        cold_share = chip.task.cold_share(simulator.program.l2) if is_cold else 0
        self._start = LaunchStart(
            simulator.program, chip, self._blocks_per_team, self._core_count, cold_share
        )
        self._placements: dict[int, Placement] = {}  # by the block's place in the launch
        self._activity = Message("timing {kernel}", kernel=launch.name)

    def run(self) -> _Outcome:
        """Raises `KernelError` if a block never ends."""
        actions = self._simulator.lowering.actions
        for core in range(self._core_count):
            self._env.process(self._ai_core(core, self._waiting_teams.popleft(), self._start.of_core(core)))
        progress.show(self._activity)
        self._simulator.skipped_copies += self._cores.run(
            lambda served: progress.show(self._activity, served, self._copy_count)
        )

        stuck = [
            StuckBlock(placement.block, placement.run, actions)
            for placement in self._placements.values()
            if not placement.run.has_ended
        ]
        if stuck:
            raise deadlock(stuck, self._at_once if self._waiting_teams else None)
        placements = [self._placements[place] for place in range(len(self._placements))]
        overflows = [
            actions[placements[signal.block].run.timed.action[signal.step]].form
            for signal in self._signals.overflows()
        ]
        return _Outcome(placements, overflows)

    def _ai_core(self, core: int, team: list[int], now: float) -> Process:
        """Runs its first team, and then the next waiting one whenever all blocks of the last have ended."""
        env = self._env
        while team:
            yield env.all_of([self._start_block(place, core, now) for place in team])
            now = max(self._placements[place].run.end for place in team)
            yield env.timeout(max(0, now - env.now))
            team = self._waiting_teams.popleft() if self._waiting_teams else []

    def _start_block(self, place: int, ai_core: int, now: float) -> simpy.Event:
        """Returns the event that fires once the time of the block's end is known."""
        block = self._launch.blocks[place]
        start = self._start.of_block(block, now)
        run, end_is_known = self._cores.start(place, self._simulator.timed_steps(block), start)
        per_team = self._blocks_per_team[block.kind]
        core = ai_core * per_team + block.index % per_team
        self._placements[place] = Placement(block, self._chip.core_kind(block.kind), core, ai_core, run)
        return end_is_known
