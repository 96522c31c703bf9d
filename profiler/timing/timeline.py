"""The timeline of simulated launches. It keeps the runs of their blocks, and makes bars of them on demand."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.folded_timeline import FoldedTimeline
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import Events, Labels, Lanes, Links, Marks
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints
from aicprof.profiler.timing.bars import BarMaker, links_within
from aicprof.profiler.timing.blocks import BlockRun, TimedSteps
from aicprof.profiler.timing.launches import Placement, Simulator
from aicprof.profiler.timing.marks import MarkFinder

_PART_EVENTS = 1 << 15  # enough to make the cost of a call to numpy small, and few enough to stay in a cache


class PlacedLaunch(NamedTuple):
    """`row` is its row of `Launches`."""

    row: int
    start_ps: int
    placements: Sequence[Placement]


class _PlacedBlock(NamedTuple):
    launch: PlacedLaunch
    place: int
    lanes: tuple[int, ...]  # by pipe

    @property
    def run(self) -> BlockRun:
        return self.launch.placements[self.place].run

    @property
    def ai_core(self) -> int:
        return self.launch.placements[self.place].ai_core


class SimulatedTimeline(FoldedTimeline):
    """Its events stand launch by launch, in the order given, and then block by block."""

    def __init__(self, simulator: Simulator, launches: Sequence[PlacedLaunch]) -> None:
        actions = simulator.lowering.actions
        self._bars, self._mark_finder = (
            BarMaker(simulator.program, simulator.chip, actions),
            MarkFinder(actions),
        )
        self._lane_rows: dict[tuple[CoreKind, int, int], int] = {}
        lanes_of = functools.cache(self._lanes_by_pipe)
        self._launches = [
            [
                _PlacedBlock(launch, place, lanes_of(placement.kind, placement.core, placement.run.timed))
                for place, placement in enumerate(launch.placements)
                if len(placement.run.timed.action)
            ]
            for launch in launches
        ]
        self._blocks = [block for blocks in self._launches for block in blocks]
        # Launches that are alike share their runs, whose bars are then made once.
        self._shares_runs = len({block.run for block in self._blocks}) < len(self._blocks)

    def lanes(self) -> Lanes:
        return Lanes.of_rows(self._lane_rows)

    def labels(self) -> Labels:
        return self._bars.labels()

    def marks(self) -> Marks:
        rows = []
        for block in self._blocks:
            launch, placement = block.launch, block.launch.placements[block.place]
            for span in self._mark_finder.spans(placement.run):
                times_ps = launch.start_ps + self._bars.ps(np.array([span.start, span.end]))
                rows.append((launch.row, placement.kind, placement.core, span.name, span.location, *times_ps))
        return Marks.of_rows(rows)

    def unfold(self) -> tuple[Events, Links]:
        return self._unfolded(self._blocks)

    def by_cores(self) -> Iterator[tuple[Events, Links]]:
        part, count = list[_PlacedBlock](), 0
        for blocks in self._launches:
            for group in _linked_groups(blocks):
                part += group
                count += sum(len(block.run.timed.action) for block in group)
                if count >= _PART_EVENTS:
                    yield self._unfolded(part)
                    part, count = [], 0
        if part:
            yield self._unfolded(part)

    def behind_the_ends(self) -> tuple[Events, Links]:
        return self._unfolded([block for blocks in self._launches for block in self._behind_the_end(blocks)])

    def starts_ps(self) -> tuple[Ints, Ints]:
        return self._starts_ps

    @functools.cached_property
    def _starts_ps(self) -> tuple[Ints, Ints]:
        launches = [block.launch for block in self._blocks]
        runs = [block.run for block in self._blocks]
        first_issue = np.array([run.timed.issue.cycles[0] for run in runs])
        first_issued = np.array([run.first_issue for run in runs]) + first_issue
        starts_ps = self._bars.ps(first_issued - first_issue)
        starts_ps += np.array([launch.start_ps for launch in launches], np.int64)
        return np.array([launch.row for launch in launches], np.int64), starts_ps

    def parts(self, labels: Bools, lanes: Bools) -> Iterator[Events]:
        is_chosen_lane = np.append(lanes, False)  # the last is for a pipe that has no lane
        chosen_steps = functools.cache(
            lambda timed, pipes: self._bars.chosen_steps(timed, labels, np.array(pipes))
        )

        def chosen_bars(run: BlockRun, pipes: tuple[bool, ...]) -> Events:
            if pipes[Pipe.S] and self._bars.has_scalar_bars(labels):
                bars = self._bars.all_bars(run)
                return bars.take(labels[bars.label] & np.array(pipes)[bars.lane])
            steps, bars = chosen_steps(run.timed, pipes)
            if not len(steps):
                return bars
            times = run.times()
            return bars.replace(
                start_ps=self._bars.ps(times.started[steps]), end_ps=self._bars.ps(times.ended[steps])
            )

        bars_of = self._once_for_alike_launches(chosen_bars)
        pipes_of = functools.cache(lambda own_lanes: tuple(is_chosen_lane[[*own_lanes]].tolist()))
        part, count = list[tuple[_PlacedBlock, Events]](), 0
        for block in self._blocks:
            bars = bars_of(block.run, pipes_of(block.lanes))
            part.append((block, bars))
            count += len(bars)
            if count >= _PART_EVENTS:
                yield _joined(part)
                part, count = [], 0
        yield _joined(part)

    def _lanes_by_pipe(self, kind: CoreKind, core: int, timed: TimedSteps) -> tuple[int, ...]:
        """The row of `Lanes` for each pipe, or `UNKNOWN` for one that the block does not use."""
        used = {Pipe.S, *timed.pipe_of_action[timed.used].tolist()}
        rows = self._lane_rows
        return tuple(
            rows.setdefault((kind, core, pipe), len(rows)) if pipe in used else UNKNOWN for pipe in Pipe
        )

    def _once_for_alike_launches(self, bars_of: Callable[..., Events]) -> Callable[..., Events]:
        return functools.cache(bars_of) if self._shares_runs else bars_of

    def _behind_the_end(self, blocks: Sequence[_PlacedBlock]) -> Iterable[_PlacedBlock]:
        """Of one launch: the blocks of the AI Core that ends last, and of those that these wait for."""
        if len(blocks) < 2:
            return blocks
        ends_ps = self._bars.ps(np.array([block.run.end for block in blocks]))
        last = blocks[np.flatnonzero(ends_ps == ends_ps.max())[-1]]
        reached = _reached(last.ai_core, _awaited_cores(blocks))
        return (block for block in blocks if block.ai_core in reached)

    def _unfolded(self, blocks: Sequence[_PlacedBlock]) -> tuple[Events, Links]:
        """With each block, those that it waits for must be given too."""
        bars_of, links_of = self._once_for_alike_launches(self._bars.all_bars), functools.cache(links_within)
        bars = [bars_of(block.run) for block in blocks]
        first_events = np.cumsum([0, *map(len, bars)]).tolist()
        first_event = {
            (block.launch.row, block.place): first for block, first in zip(blocks, first_events, strict=False)
        }
        within = [links_of(block.run.timed) for block in blocks]
        shifts = np.repeat(first_events[:-1], [len(links) for links in within]).astype(np.int64)
        between = Links.of_rows(
            (first_event[block.launch.row, signal.block] + signal.step, first + step)
            for block, first in zip(blocks, first_events, strict=False)
            for step, signal in block.run.signalled.items()
        )
        links = Links.concat([Links.concat(within).shifted(shifts, "source", "target"), between])
        return _joined([*zip(blocks, bars, strict=True)]), links


def _awaited_cores(blocks: Sequence[_PlacedBlock]) -> dict[int, set[int]]:
    """For each AI Core of one launch, those whose flags or writes it has waited for."""
    awaited = defaultdict[int, set[int]](set)
    for block in blocks:
        placements = block.launch.placements
        awaited[block.ai_core] |= {
            placements[signal.block].ai_core for signal in block.run.signalled.values()
        }
    return awaited


def _reached(first: int, leads_to: Mapping[int, set[int]]) -> set[int]:
    reached, waiting = set[int](), {first}
    while waiting:
        reached.add(ai_core := waiting.pop())
        waiting |= leads_to[ai_core] - reached
    return reached


def _linked_groups(blocks: Sequence[_PlacedBlock]) -> Iterator[list[_PlacedBlock]]:
    """The blocks of one launch, in groups of AI Cores that wait for no core of another group."""
    linked = _awaited_cores(blocks)
    for ai_core, awaited in [*linked.items()]:
        for other in [*awaited]:
            linked[other].add(ai_core)
    left = set(linked)
    while left:
        group = _reached(min(left), linked)
        left -= group
        yield [block for block in blocks if block.ai_core in group]


def _joined(blocks: Sequence[tuple[_PlacedBlock, Events]]) -> Events:
    """The bars of these blocks, as events of the whole run."""
    if not blocks:
        return Events()
    origins = [
        (block.launch.row, block.launch.start_ps, block.launch.placements[block.place].block.start)
        for block, _ in blocks
    ]
    counts = [len(bars) for _, bars in blocks]
    launch, start_ps, instruction = (np.repeat(column, counts) for column in zip(*origins, strict=True))
    lanes = np.array([block.lanes for block, _ in blocks]).ravel()
    first_lane = np.repeat(np.arange(len(blocks)) * len(Pipe), counts)
    events = Events.concat(bars for _, bars in blocks)
    return events.replace(
        launch=launch,
        lane=lanes[first_lane + events.lane],
        start_ps=events.start_ps + start_ps,
        end_ps=events.end_ps + start_ps,
        instruction=events.instruction + instruction,
    )
