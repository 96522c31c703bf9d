"""Simulated time, for a kernel that reads the clock while it is recorded.

Such a launch is rehearsed with made-up readings and timed. Then it is recorded again, from the same memory,
with the times that the rehearsal found.
"""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import Program
from aicprof.profiler.ops.marks import read_clock
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.recorder import Recorder

ClockReadings = dict[int, list[float]]  # for each block of a launch, in cycles from the first launch's start
_RELATIVE_TOLERANCE, _TOLERANCE_CYCLES = 0.01, 1  # of the time between two readings
_READINGS_FOR_PACE = 16


class Clock:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._expected: ClockReadings = {}
        self._given: list[ClockReadings] = []  # for each launch
        self._now = 0.0

    def cycles(self) -> float:
        """The running block's next reading of the clock.

        Past the readings that were timed, they go on at the pace of the last ones. If none was timed, each
        is a system tick later than the last, so that a loop on them ends.
        """
        read_clock()
        chip, place = self._recorder.chip, current_core().place
        given = self._given[-1].setdefault(place, [])
        expected = self._expected.get(place, [])
        if len(given) < len(expected):
            reading = expected[len(given)]
        else:
            tick_cycles = chip.clock_mhz / (chip.system_counter_mhz or chip.clock_mhz)
            previous = given[-1] if given else self._now
            reading = previous + (_pace(expected[-_READINGS_FOR_PACE:]) or tick_cycles)
        given.append(reading)
        return reading

    def system_ticks(self) -> int:
        """The next reading, in ticks of the system counter."""
        chip = self._recorder.chip
        cycles = self.cycles()
        counter_mhz = chip.system_counter_mhz or chip.lacks("system_counter_mhz")
        return int(cycles * counter_mhz / chip.clock_mhz)

    def rehearse(self, launch: Callable[[], None]) -> None:
        """Runs and times a launch to find its readings. The real launch must follow."""
        self._expected = {}
        self._given.append({})
        with self._recorder.rehearsing():
            launch()
            program = replace(self._recorder.program(), calls=())  # the host has not queued it yet
        if len(program.launches) - 1 in program.cold_launches:
            readings, self._now = self._timed(program, 0)
        else:  # a kernel that has run before is timed on its own, so that many launches stay cheap
            alone = replace(program, launches=program.launches[-1:], l2="warm")
            readings, self._now = self._timed(alone, self._now)
        self._expected = readings[-1]
        self._given[-1] = {}

    def check(self) -> None:
        """Adds a note for each launch whose readings disagree with the timeline of the whole run."""
        if not any(self._given):
            return
        actual, _ = self._timed(self._recorder.program(), 0)
        for launch, given, timed in zip(self._recorder.launches, self._given, actual, strict=True):
            if not all(_intervals_agree(readings, timed[place]) for place, readings in given.items()):
                self._recorder.note(
                    Message(
                        "The times that {kernel} read from the clock differ from its timeline: what it "
                        "does depends on them, or on what other launches leave in L2. If it only prints "
                        "them, trust the timeline. If it waits for them, its time is not known.",
                        kernel=launch.name,
                    )
                )

    def _timed(self, program: Program, origin: float) -> tuple[list[ClockReadings], float]:
        """The readings of each launch, and when the last one ends."""
        # Few kernels read the clock, and the process that records needs no timing otherwise.
        from aicprof.profiler.timing.launches import Simulator  # noqa: PLC0415
        from aicprof.profiler.timing.marks import MarkFinder  # noqa: PLC0415

        simulator = Simulator(program, self._recorder.chip)
        finder, readings = MarkFinder(simulator.lowering.actions), []
        for placements in simulator.launches():
            readings.append(
                {
                    place: [origin + time for time in finder.readings(placement.run)]
                    for place, placement in enumerate(placements)
                }
            )
            origin += max(placement.run.end for placement in placements)
        return readings, origin


def _pace(readings: list[float]) -> float:
    """The mean cycles from one reading to the next, or 0 if there are fewer than two."""
    if len(readings) < 2:
        return 0
    return (readings[-1] - readings[0]) / (len(readings) - 1)


def _intervals_agree(given: list[float], timed: list[float]) -> bool:
    return np.allclose(np.diff(given), np.diff(timed), rtol=_RELATIVE_TOLERANCE, atol=_TOLERANCE_CYCLES)
