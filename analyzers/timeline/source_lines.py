"""What each line of the source costs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.timeline.bubbles import Bubbles
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import PS_PER_US, Profile, Role


@dataclass
class LineCost:
    """Work and stalls are for the mean core, and conflicts summed over cores. `pipe` works most."""

    work_us: float = 0
    stall_us: float = 0
    critical_us: float = 0
    conflict_cycles: float = 0
    pipe: Pipe | None = None


def line_costs(
    profile: Profile, bubbles: Bubbles, path: CriticalPath, conflicts: Iterable[Conflict]
) -> dict[str, LineCost]:
    costs = defaultdict[str, LineCost](LineCost)
    labels, lanes, counters = profile.labels, profile.lanes, profile.counters
    work = profile.events.take(labels.role[profile.events.label] == Role.WORK)
    cores = np.bincount(counters.launch * len(CoreKind) + counters.kind)[
        work.launch * len(CoreKind) + lanes.kind[work.lane]
    ]
    times = np.bincount(
        work.label * len(Pipe) + lanes.pipe[work.lane], (work.end_ps - work.start_ps) / PS_PER_US / cores
    )
    for key in np.argsort(times)[np.count_nonzero(times == 0) :].tolist():
        cost = costs[labels.location[key // len(Pipe)]]
        cost.work_us, cost.pipe = cost.work_us + float(times[key]), Pipe(key % len(Pipe))
    for bubble in bubbles.rows:
        costs[bubble.location or ""].stall_us += bubble.time_us
    for share in path.by_line:
        costs[share.location or ""].critical_us += share.time_us
    for conflict in conflicts:
        costs[conflict.location].conflict_cycles += conflict.cycles
    return {location: cost for location, cost in costs.items() if location}
