"""What each line of the source costs, with the functions that it calls."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aicprof.analyzers.timeline.bubbles import Bubbles
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.profiler.base.location import Location
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import Floats


@dataclass
class LineCost:
    """Work and stalls are for the mean core, and conflicts summed over cores. `pipe` works most.

    A line that `calls` a function of the kernel includes that function's cost.
    """

    work_us: float = 0
    stall_us: float = 0
    critical_us: float = 0
    conflict_cycles: float = 0
    pipe: Pipe | None = None
    calls: bool = False


def line_costs(
    profile: Profile, bubbles: Bubbles, path: CriticalPath, conflicts: Iterable[tuple[Form, float]]
) -> dict[Location, LineCost]:
    """The cost of each line. `conflicts` are the cycles that each form loses to bank conflicts in all."""
    labels, stalls_us = profile.labels, bubbles.stall_us_by_label
    on_path = path.stretches.take(path.stretches.event >= 0)
    times_us = (on_path.end_ps - on_path.start_ps) / PS_PER_US
    critical_us = np.bincount(path.events.label[on_path.event], times_us, len(labels))

    costs = defaultdict[Location, LineCost](LineCost)
    work_by_pipe_us = defaultdict[Location, Floats](lambda: np.zeros(len(Pipe)))
    for label, work_us in enumerate(_work_by_label_and_pipe_us(profile)):
        own_line = labels.location[label]
        callers = map(Location.parse, labels.callers[label].split("\n"))
        for location in dict.fromkeys([own_line, *callers]):
            cost = costs[location]
            work_by_pipe_us[location] += work_us
            cost.stall_us += float(stalls_us[label])
            cost.critical_us += float(critical_us[label])
            cost.calls |= location != own_line
    for location, times_us in work_by_pipe_us.items():
        if times_us.any():
            costs[location].work_us = float(times_us.sum())
            costs[location].pipe = Pipe(int(times_us.argmax()))
    for form, cycles in conflicts:
        for location in {form.location, *form.callers}:
            costs[location].conflict_cycles += cycles
    return {location: cost for location, cost in costs.items() if location}


def _work_by_label_and_pipe_us(profile: Profile) -> Floats:
    """The work of the mean core, with a row for each label and a column for each pipe."""
    labels, lanes, counters = profile.labels, profile.lanes, profile.counters
    work = profile.events.take(labels.role[profile.events.label] == Role.WORK)
    core_counts = np.bincount(counters.launch * len(CoreKind) + counters.kind)
    cores = core_counts[work.launch * len(CoreKind) + lanes.kind[work.lane]]
    times_us = (work.end_ps - work.start_ps) / PS_PER_US / cores
    cells = work.label * len(Pipe) + lanes.pipe[work.lane]
    return np.bincount(cells, times_us, len(labels) * len(Pipe)).astype(float).reshape(-1, len(Pipe))
