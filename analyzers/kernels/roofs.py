"""How near a kernel comes to the nearest roof: that of the Cube, of the Vector unit, or of memory."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.tensors import bytes_moved
from aicprof.analyzers.metrics.meter import time_name
from aicprof.profiler.chips.files import builtin_chips, load_chip
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import COMPUTE_PIPES, CoreKind, Pipe
from aicprof.profiler.model.profile import Profile

_SAME_CLOCK = 0.005


class Roof(NamedTuple):
    """`ratio` is the time that this roof alone needs, over the kernel's."""

    name: str
    ratio: float


def likely_chip(profile: Profile) -> Chip | None:
    """The profile's own, or the one with the clock and the number of cores on which most of its time ran."""
    counters = profile.counters
    if profile.chip or not len(counters):
        return profile.chip
    launches = profile.launches.take(counters.launch)
    rows = (
        (counters.core < 0)
        & (counters.time_us > 0)
        & (launches.blocks > 0)
        & (launches.unit == "AI_VECTOR_CORE")
    )
    if not rows.any():
        return None
    counts, group = np.unique(launches.blocks[rows], return_inverse=True)
    cores = counts[np.bincount(group, counters.time_us[rows]).argmax()]
    clock_mhz = (
        np.median((counters.cycles / counters.time_us.clip(1e-9))[rows & (launches.blocks == cores)]) / cores
    )
    chips = map(load_chip, builtin_chips())
    alike = (
        each
        for each in chips
        if each.cores.vector == cores and abs(clock_mhz / each.clock_mhz - 1) < _SAME_CLOCK
    )
    return next(alike, None)


def moved_bytes(kernel: Kernel) -> float:
    """From the counters, or else from the shapes. NaN if neither has it."""
    if len(kernel.counters) and not np.isnan(counted := kernel.counters.gm_bytes.sum()):
        return float(counted)
    launches = kernel.profile.launches
    sides = (
        zip(
            launches[f"{side}_shapes"][kernel.launches],
            launches[f"{side}_types"][kernel.launches],
            strict=True,
        )
        for side in ("input", "output")
    )
    return sum(
        count * bytes_moved(kernel.type, *each) for each, count in Counter(zip(*sides, strict=True)).items()
    )


def nearest_roof(kernel: Kernel, chip: Chip | None) -> Roof | None:
    """Where memory's roof is unknown, a kernel with no Cube work has only its busiest pipe to go by."""
    if kernel.busiest is None or not kernel.time_us > 0:
        return None
    floors_us: dict[str, float] = {}
    for kind in CoreKind:
        own = kernel.counters.take(kernel.counters.kind == kind)
        for pipe in COMPUTE_PIPES:
            if time_us := kernel.metrics.get(time_name(kind, pipe)):
                cycles = float(np.nansum(own.busy_cycles(pipe)))
                is_timed = not np.allclose(own.cycles, own.time_us * 1000)  # or its cycles are only ns
                floors_us[pipe.job] = (
                    cycles / chip.clock_mhz / chip.core_count(kind) if chip and is_timed else time_us
                )
    if chip and not np.isnan(size_bytes := moved_bytes(kernel)):
        floors_us["memory"] = size_bytes / chip.hbm.rated_gb_s / 1000
    elif Pipe.M.job not in floors_us:
        kind, pipe, _ = kernel.busiest
        floors_us.setdefault(
            pipe.job if pipe in COMPUTE_PIPES else pipe.name, kernel.metrics[time_name(kind, pipe)] or 0
        )
    name = max(floors_us, key=floors_us.__getitem__)
    return Roof(name, floors_us[name] / kernel.time_us) if floors_us[name] else None
