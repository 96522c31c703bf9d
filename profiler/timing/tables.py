"""Times a program, and writes down what happened as the tables of a `Profile`.

Launches are simulated in the order in which the host made them. On several streams they may start in another
order, and that is the one in which a profile has them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.cross_core import teams
from aicprof.profiler.model.folded_timeline import FoldedEvents, FoldedLinks
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.profile import MAX_PS, PS_PER_US, Counters, Launches, Profile, Source
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.table import UNKNOWN
from aicprof.profiler.timing.counters import CounterReader
from aicprof.profiler.timing.launches import Placement, Simulator
from aicprof.profiler.timing.streams import SHARING_NOTE, LaunchPlace, Schedule
from aicprof.profiler.timing.timeline import PlacedLaunch, SimulatedTimeline

_TASK_TYPES = {  # msprof's, by the kinds of core that a launch uses
    frozenset([CoreKind.CUBE]): "AI_CORE",
    frozenset([CoreKind.VECTOR]): "AI_VECTOR_CORE",
    frozenset(CoreKind): "MIX_AIC",
}


class _Scheduled(NamedTuple):
    """A launch in time. Its blocks are on the cores of the chip that it was given."""

    place: LaunchPlace
    duration_ps: int
    placements: list[Placement]


def timed_profile(
    simulator: Simulator, source: Source, files: Mapping[str, str], with_events: bool
) -> Profile:
    """The profile of the simulator's program, whose launches must be in the order in which they were made.

    Without `with_events`, it has no timeline, files or program. Hazards are not looked for.
    """
    program, chip = simulator.program, simulator.chip
    schedule, counter_reader = Schedule(program, chip), CounterReader(simulator)
    places, durations_ps, fetches_us, counters, placements = [], [], [], [], []
    for launch in _scheduled(simulator, schedule):
        places.append(launch.place)
        durations_ps.append(launch.duration_ps)
        fetches_us.append(max(placed.run.fetch_cycles for placed in launch.placements) / chip.clock_mhz)
        counters.append(counter_reader.of(launch.placements))
        if with_events:
            placements.append(launch.placements)
    tracks, spans = schedule.finish()

    origin_ps = min(place.start_ps for place in places)
    start_order = np.argsort([place.start_ps for place in places], kind="stable")
    launches = (
        _launches(program, places, durations_ps, origin_ps).replace(fetch_us=fetches_us).take(start_order)
    )
    notes = (*source.notes, SHARING_NOTE) if _any_overlap(launches) else source.notes
    profile = Profile(
        replace(source, notes=tuple(dict.fromkeys(notes))),
        launches,
        _numbered([counters[index] for index in start_order]),
        chip=chip,
        tracks=tracks,
        spans=spans.shifted(-origin_ps, "start_ps", "end_ps"),
    )
    if not with_events:
        return profile
    rows, starts_ps = np.argsort(start_order).tolist(), (place.start_ps - origin_ps for place in places)
    timeline = SimulatedTimeline(simulator, [*map(PlacedLaunch, rows, starts_ps, placements)])
    return replace(
        profile,
        lanes=timeline.lanes(),
        labels=timeline.labels(),
        events=FoldedEvents(timeline),
        links=FoldedLinks(timeline),
        marks=timeline.marks(),
        files=dict(files),
        program=program.reordered(start_order.tolist()),
    )


def times_us(program: Program, chip: Chip) -> tuple[float, float]:
    """The time from the first launch's start to the last one's end, and the sum of the launches' times.

    It makes no tables, and so is faster than `timed_profile`.
    """
    program = program.reordered(program.order_made)
    launches = _scheduled(Simulator(program, chip), Schedule(program, chip))
    start_ps, duration_ps = np.array([(launch.place.start_ps, launch.duration_ps) for launch in launches]).T
    whole_ps = (start_ps + duration_ps).max() - start_ps.min()
    return int(whole_ps) / PS_PER_US, int(duration_ps.sum()) / PS_PER_US


def event_times_ps(program: Program, chip: Chip) -> dict[int, int]:
    """When each of the host's events last happened."""
    schedule = Schedule(program, chip)
    for _ in _scheduled(Simulator(program, chip), schedule):
        pass
    schedule.finish()
    return schedule.event_ps


def _scheduled(simulator: Simulator, schedule: Schedule) -> Iterator[_Scheduled]:
    """Simulates each launch, and places it in time."""
    ps_per_cycle = PS_PER_US / simulator.chip.clock_mhz
    for placements in simulator.launches():
        duration_ps = round(max(placement.run.end for placement in placements) * ps_per_cycle)
        if duration_ps > MAX_PS / 2:
            raise InputError(
                Message(
                    "on chip {chip} this takes weeks: check the units of its figures",
                    chip=simulator.chip.name,
                )
            )
        cores_needed: dict[CoreKind, int] = {}
        for placement in placements:
            cores_needed[placement.kind] = max(placement.core + 1, cores_needed.get(placement.kind, 0))
        place = schedule.place(cores_needed, duration_ps)
        on_chip = [
            placement._replace(core=place.cores[placement.kind][placement.core]) for placement in placements
        ]
        yield _Scheduled(place, duration_ps, on_chip)


def _launches(
    program: Program, places: Sequence[LaunchPlace], durations_ps: Sequence[int], origin_ps: int
) -> Launches:
    """A row for each launch, in the program's order, with times from `origin_ps`."""
    names = [launch.name for launch in program.launches]
    cold_launches = program.cold_launches
    return Launches(
        name=names,
        type=names,
        unit=[_TASK_TYPES[frozenset(block.kind for block in launch.blocks)] for launch in program.launches],
        start_ps=[place.start_ps - origin_ps for place in places],
        duration_ps=durations_ps,
        blocks=[len(teams(launch.members)) for launch in program.launches],
        device=0,
        stream=[place.stream for place in places],
        call=[place.call for place in places],
        queued_ps=[UNKNOWN if place.call == UNKNOWN else place.queued_ps - origin_ps for place in places],
        cold=[index in cold_launches for index in range(len(names))],
    )


def _numbered(of_launches: Sequence[Counters]) -> Counters:
    """The counters of all launches as one table, with the column `launch` filled in."""
    launch = np.repeat(np.arange(len(of_launches)), [len(counters) for counters in of_launches])
    return Counters.concat(of_launches).replace(launch=launch)


def _any_overlap(launches: Launches) -> bool:
    """Whether a launch starts before an earlier one has ended."""
    latest_end_ps = np.maximum.accumulate(launches.end_ps)
    return bool((launches.start_ps[1:] < latest_end_ps[:-1]).any())
