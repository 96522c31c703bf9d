"""What each line of the source costs, with the functions that it calls."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aicprof.analyzers.timeline.bubbles import Bubbles
from aicprof.analyzers.timeline.critical_path import CriticalPath
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import Floats, Ints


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
) -> dict[str, LineCost]:
    """`conflicts` are the cycles that each form loses in all."""
    labels, lanes, counters = profile.labels, profile.lanes, profile.counters

    def by_label(events: Ints, times_us: Floats) -> Floats:
        known = events >= 0
        return np.bincount(profile.events.label[events[known]], times_us[known], len(labels)).astype(float)

    work = profile.events.take(labels.role[profile.events.label] == Role.WORK)
    cores = np.bincount(counters.launch * len(CoreKind) + counters.kind)
    weights = (
        (work.end_ps - work.start_ps) / PS_PER_US / cores[work.launch * len(CoreKind) + lanes.kind[work.lane]]
    )
    works = np.bincount(work.label * len(Pipe) + lanes.pipe[work.lane], weights, len(labels) * len(Pipe))
    stalls = by_label(bubbles.stretches.holder, bubbles.weights)
    critical = by_label(path.stretches.event, (path.stretches.end_ps - path.stretches.start_ps) / PS_PER_US)
    costs, by_pipe = (
        defaultdict[str, LineCost](LineCost),
        defaultdict[str, Floats](lambda: np.zeros(len(Pipe))),
    )
    for label, own in enumerate(works.reshape(-1, len(Pipe))):
        for location in dict.fromkeys([labels.location[label], *labels.callers[label].split("\n")]):
            cost = costs[location]
            by_pipe[location] += own
            cost.stall_us += float(stalls[label])
            cost.critical_us += float(critical[label])
            cost.calls |= location != labels.location[label]
    for location, times_us in by_pipe.items():
        if times_us.any():
            costs[location].work_us, costs[location].pipe = (
                float(times_us.sum()),
                Pipe(int(times_us.argmax())),
            )
    for form, cycles in conflicts:
        for location in {form.location, *form.callers}:
            costs[location].conflict_cycles += cycles
    return {location: cost for location, cost in costs.items() if location}
