"""The waits and barriers of the scalar unit, which stop all issue.

Those with which library calls drain the pipes are left out, as the author cannot remove them.
"""

import numpy as np

from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Floats, Ints, Table


class ScalarStalls(Table):
    """How often, and how long in all, the cores of one `kind` wait at a label in a launch.

    There may be several rows for the same three, which add up.
    """

    launch: Ints
    kind: Ints
    label: Ints
    count: Ints
    time_ps: Floats


def scalar_stalls(profile: Profile) -> ScalarStalls:
    labels, lanes = profile.labels, profile.lanes
    shape = len(profile.launches), len(CoreKind), max(1, len(labels))
    sums = []
    is_stall = np.isin(labels.role, (Role.WAIT, Role.BARRIER)) & (labels.kind != Kind.DRAIN)
    for stalls in profile.events.parts(is_stall, lanes.pipe == Pipe.S):
        keys = np.ravel_multi_index((stalls.launch, lanes.kind[stalls.lane], stalls.label), shape)
        keys, group, count = np.unique(keys, return_inverse=True, return_counts=True)
        launch, kind, label = np.unravel_index(keys, shape)
        time_ps = np.bincount(group, stalls.end_ps - stalls.start_ps)
        sums.append(ScalarStalls(launch=launch, kind=kind, label=label, count=count, time_ps=time_ps))
    return ScalarStalls.concat(sums)
