"""What a timeline of instructions shows: the critical path, idle pipes, and the cost of each line."""

from functools import cached_property

from aicprof.analyzers.timeline.critical_path import CriticalPath, PathFinder
from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.analyzers.timeline.scalar_stalls import ScalarStalls, scalar_stalls
from aicprof.analyzers.timeline.what_ifs import WhatIfs
from aicprof.profiler.model.profile import Profile


class Timeline:
    """What the kernels of one profile share. Each property is worked out once, or is None without data."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @cached_property
    def lane_order(self) -> LaneOrder | None:
        return LaneOrder(self._profile) if self._profile.events else None

    @cached_property
    def paths(self) -> PathFinder | None:
        return PathFinder(self._profile) if self._profile.events else None

    @cached_property
    def critical_path(self) -> CriticalPath | None:
        return self.paths.of_run() if self.paths else None

    @cached_property
    def scalar_stalls(self) -> ScalarStalls:
        return scalar_stalls(self._profile)

    @cached_property
    def what_ifs(self) -> WhatIfs | None:
        return WhatIfs(self._profile) if self._profile.program and self._profile.chip else None
