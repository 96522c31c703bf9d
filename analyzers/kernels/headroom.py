"""The most that a change to a simulated kernel's whole loop can gain: all but what the change must leave.

The busy time of a pipe is no such limit. It holds latency, which calls that overlap hide.
"""

import numpy as np

from aicprof.analyzers.kernels.element_accesses import scalar_work
from aicprof.analyzers.kernels.floor import floor_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.profile import PS_PER_US


def after_start_us(kernel: Kernel) -> float:
    """For a change that takes calls away. That lowers the floor, and saves their issue too."""
    return kernel.time_us - kernel.start_up_us


def above_floor_us(kernel: Kernel) -> float:
    """For a change that may use any number of cores."""
    return _above(kernel, own_cores=False)


def above_own_floor_us(kernel: Kernel) -> float:
    """For a change on the same cores."""
    return _above(kernel)


def beside_elements_us(kernel: Kernel) -> float:
    """For a change on the same cores that leaves every element access."""
    return _above(kernel, scalar_work(kernel, in_tail=False).share * kernel.slowest_core_us)


def beside_compute_us(kernel: Kernel) -> float:
    """For a change on the same cores that leaves those, and every Vector and Cube instruction too."""
    return min(beside_elements_us(kernel), without_elements_us(kernel))


def without_elements_us(kernel: Kernel) -> float:
    """For a change on the same cores that leaves every Vector and Cube instruction, but no element access.

    That gains more than the scalar unit's own time: its waits go too, and copies can then overlap.
    """
    on_path_us = kernel.path.by_part if kernel.path else {}
    return _above(kernel, max(on_path_us.get(part, 0) for part in (Part.V, Part.M)))


def on_its_cores_us(kernel: Kernel, location: Location | None) -> float:
    """For a change at this line of a mixed kernel: the other kind of core keeps its part of the path."""
    program = kernel.profile.program
    if program is None or kernel.path is None:
        return kernel.time_us
    is_there = np.array([form.location == location for form in program.forms])
    kinds = {block.kind for block in kernel.blocks if is_there[program.code_of(block).used].any()}
    others = {block.kind for block in kernel.blocks} - kinds if kinds else set()
    kept_ps = sum(piece.time_ps for piece in kernel.path.pieces if piece.core_kind in others)
    if not kept_ps:
        return kernel.time_us
    start_us = max(kernel.start_up_us, kernel.path.by_part.get(Part.START_UP, 0))
    return max(0, kernel.time_us - start_us - kept_ps / PS_PER_US)


def _above(kernel: Kernel, kept_us: float = 0, own_cores: bool = True) -> float:
    """The kernel's time above its floor or, if that is less, above its start and the time that is kept."""
    floor = floor_of(kernel, own_cores)
    assert floor is not None
    start_us = floor.start_us
    if own_cores and kernel.path:  # the last core still starts as late as now
        start_us = max(start_us, kernel.path.by_part.get(Part.START_UP, 0))
    return max(0, kernel.time_us - max(floor.floor_us, start_us + kept_us))
