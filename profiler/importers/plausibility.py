"""Checks what a profiler recorded against itself. What cannot be true is left out, and a note says so."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.model.application import Spans
from aicprof.profiler.model.clock import conversion_clock_mhz
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.intervals import covered_within, union_length
from aicprof.profiler.model.profile import (
    COMMUNICATION,
    LONGEST_START_UP_US,
    PS_PER_US,
    Launches,
    Profile,
)
from aicprof.profiler.model.table import Bools, Floats

# Real core times pass their task's by up to 2%, and `msprof op` takes its tables from different replays.
_LONGER, _LONGER_US = 1.25, 5
_MOST_BUSY = 2  # a real pipe ratio can be a little over 1
_SAME_CLOCK = 0.03
_SAME_TOTAL, _SAME_TOTAL_US = 0.02, 10
_TIMES = ("time_us", *(f"{pipe.counter}_us" for pipe in Pipe))


def checked(profile: Profile) -> Profile:
    for check in (_without_impossible_rows, _without_zero_times, _with_real_clock):
        profile = check(profile)
    return profile


def overlap_misfits(launches: Launches, lanes: Spans) -> Iterator[str]:
    """Compares the tasks with the timeline's own overlap lanes, over the time that those cover."""
    if not len(lanes):
        return
    window = np.array([lanes.start_ps.min()]), np.array([lanes.end_ps.max()])
    for name, is_collective in (("Computing", False), ("Communication", True)):
        own, lane = launches.take((launches.unit == COMMUNICATION) == is_collective), lanes.name == name
        ours = int(covered_within(own.start_ps, own.end_ps, *window)[0]) / PS_PER_US
        theirs = union_length(lanes.start_ps[lane], lanes.end_ps[lane]) / PS_PER_US
        if abs(ours - theirs) > max(_SAME_TOTAL * theirs, _SAME_TOTAL_US):
            yield (
                f"The tasks give {ours:,.0f} µs of {name.lower()}, but the timeline's own Overlap Analysis "
                f"lane has {theirs:,.0f} µs. The figures here come from the tasks."
            )


def _noted(profile: Profile, rows: Bools, note: str) -> Profile:
    """`note` has a place for the launches that these rows of the counters belong to."""
    launches = np.unique(profile.counters.launch[rows])
    first = profile.launches.name[launches[0]]
    which = f"{len(launches):,} launches (the first is {first})" if len(launches) > 1 else first
    notes = (*profile.source.notes, note.replace("{}", which))
    return replace(profile, source=replace(profile.source, notes=notes))


def _task_us(profile: Profile) -> Floats:
    """For each row of the counters."""
    duration_ps = profile.launches.duration_ps[profile.counters.launch]
    return np.where(duration_ps < 0, np.nan, duration_ps / PS_PER_US)


def _without_impossible_rows(profile: Profile) -> Profile:
    counters = profile.counters
    longest_us = np.fmax.reduce([counters[name] for name in _TIMES])
    faults: dict[str, Bools] = {
        "a core time that is longer than the task": longest_us > _LONGER * _task_us(profile) + _LONGER_US,
        "a pipe that is busy for more cycles than its core has": np.fmax.reduce(counters.busy_cycles(*Pipe))
        > _MOST_BUSY * counters.cycles,
        "more hits in L2 than requests": counters.l2_hits > 1.001 * counters.l2_requests,
    }
    bad = np.zeros(len(counters), bool)
    for fault, rows in faults.items():
        if (rows & ~bad).any():
            profile = _noted(
                profile, rows & ~bad, f"The counters of {{}} show {fault}, so they are left out."
            )
        bad |= rows
    if not bad.any():
        return profile
    readings = profile.readings.take(~np.isin(profile.readings.launch, counters.launch[bad]))
    return replace(profile, counters=counters.take(~bad), readings=readings)


def _without_zero_times(profile: Profile) -> Profile:
    """msprof writes 0 where it does not know the clock or the number of blocks."""
    counters = profile.counters
    if not (rows := (counters.time_us == 0) & (counters.cycles > 0)).any():
        return profile
    note = "The counters of {} have cycles but a time of 0. Those times are left out; the ratios are kept."
    times = {name: np.where(rows, np.nan, counters[name]) for name in _TIMES}
    return replace(_noted(profile, rows, note), counters=counters.replace(**times))


def _with_real_clock(profile: Profile) -> Profile:
    """msprof turns cycles into times at a fixed clock, which may not be the clock that the chip ran at.

    That shows in a task of one block that runs alone: only its start-up can lie outside its core's time.
    """
    counters, launches = profile.counters, profile.launches
    own, task_us, used_mhz = launches.take(counters.launch), _task_us(profile), conversion_clock_mhz(profile)
    is_single = (own.blocks == 1) & (np.bincount(counters.launch)[counters.launch] == 1)
    unexplained_us = (1 - _SAME_CLOCK) * task_us - counters.time_us
    slowed = is_single & _runs_alone(launches)[counters.launch] & (unexplained_us > 2 * LONGEST_START_UP_US)
    if slowed.any():
        real_mhz, rated_mhz = (counters.cycles / each for each in (task_us, counters.time_us))
        clock, rated = launches.clock_mhz.copy(), launches.rated_mhz.copy()
        clock[counters.launch[slowed]] = real_mhz[slowed].round()
        rated[counters.launch[slowed]] = rated_mhz[slowed].round()
        note = (
            f"In {{}} the task lasts far longer than its one core. The clock was probably about "
            f"{np.median(real_mhz[slowed]):,.0f} MHz, and not the {np.median(rated_mhz[slowed]):,.0f} MHz at "
            "which msprof converts cycles. The core and pipe times are then too short; the ratios are right."
        )
        launches = launches.replace(clock_mhz=clock, rated_mhz=rated)
        return replace(_noted(profile, slowed, note), launches=launches)
    if (differs := abs(used_mhz / own.clock_mhz.clip(1) - 1) > _SAME_CLOCK).any():
        note = (
            f"In {{}} the cycles were converted at {np.median(used_mhz[differs]):,.0f} MHz, but the recorded "
            f"clock is {np.median(own.clock_mhz[differs]):,.0f} MHz. The core and pipe times may be wrong by "
            "that factor; the ratios are right."
        )
        return _noted(profile, differs, note)
    return profile


def _runs_alone(launches: Launches) -> Bools:
    """One that does not may have waited for a core. Launches with no start time ran one by one."""
    if (launches.start_ps < 0).any() or not len(launches):
        return np.ones(len(launches), bool)
    before = np.append(0, np.maximum.accumulate(launches.end_ps)[:-1])
    after = np.append(launches.start_ps[1:], launches.end_ps.max())
    alone: Bools = (before <= launches.start_ps) & (launches.end_ps <= after)
    return alone
