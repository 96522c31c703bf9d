"""Computing, communication and idle time, step by step."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.metrics.breakdown import breakdown
from aicprof.profiler.model.profile import PS_PER_US, Launches


class Step(NamedTuple):
    """As in `step_trace_time.csv`, a step lasts until the first task of the next one."""

    device: int | None
    step: int
    launches: int
    duration_us: float
    computing_us: float
    communication_us: float
    overlapped_us: float
    free_us: float


def by_step(launches: Launches) -> list[Step]:
    launches = launches.take(launches.step >= 0)
    launches = launches.take(np.lexsort((launches.step, launches.device)))
    firsts = np.flatnonzero(np.diff([launches.device, launches.step], prepend=-2).any(axis=0))
    parts = [launches.take(slice(*each)) for each in pairwise([*firsts, len(launches)])]
    steps = []
    for own, following in zip(parts, [*parts[1:], None], strict=False):
        computing, communication, overlapped, free = (each or 0.0 for each in breakdown(own))
        device, step = int(own.device[0]), int(own.step[0])
        if following and (following.device[0], following.step[0]) == (device, step + 1):
            free += max(0, int(following.start_ps.min() - own.end_ps.max())) / PS_PER_US
        whole = computing + communication - overlapped + free
        times = whole, computing, communication, overlapped, free
        steps.append(Step(device if device >= 0 else None, step, len(own), *times))
    return steps
