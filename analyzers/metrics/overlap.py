"""How much of a core's copying is hidden behind its computing, or the other way round."""

import numpy as np

from aicprof.profiler.model.hardware import COMPUTE_PIPES, COPY_PIPES, CoreKind
from aicprof.profiler.model.intervals import covered
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Floats


def overlap_ps(profile: Profile) -> tuple[Floats, Floats]:
    """For each row of the counters: the time of copying and computing at once, and the lesser one's time."""
    counters, lanes = profile.counters, profile.lanes
    if not profile.events:
        return np.full(len(counters), np.nan), np.full(len(counters), np.nan)
    cores = counters.core.max() + 1
    row_keys = (counters.launch * len(CoreKind) + counters.kind) * cores + counters.core
    order, core_of_lane = np.argsort(row_keys), lanes.kind * cores + lanes.core
    computes, copies = np.isin(lanes.pipe, COMPUTE_PIPES), np.isin(lanes.pipe, COPY_PIPES)
    computing, copying, either = np.zeros((3, len(counters)))
    for work in profile.events.parts(profile.labels.role == Role.WORK, computes | copies):
        keys = work.launch * (len(CoreKind) * cores) + core_of_lane[work.lane]
        rows = order[np.searchsorted(row_keys[order], keys)]
        for busy_ps, is_chosen in ((computing, computes[work.lane]), (copying, copies[work.lane])):
            busy_ps += covered(
                rows[is_chosen], work.start_ps[is_chosen], work.end_ps[is_chosen], len(counters)
            )
        either += covered(rows, work.start_ps, work.end_ps, len(counters))
    return computing + copying - either, np.minimum(computing, copying)
