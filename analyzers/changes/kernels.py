"""The change kernel by kernel, and which of it is more than noise."""

from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis, microseconds
from aicprof.analyzers.kernels import Kernel
from aicprof.profiler.table import Floats

REGRESSED, IMPROVED, WITHIN_NOISE, SAME, ADDED, GONE = (
    "regressed",
    "improved",
    "within noise",
    "same",
    "added",
    "gone",
)
_ONE_LAUNCH = 0.01  # of the time of all kernels: from here on, a single launch is judged by itself too


class Floors(NamedTuple):
    """A change must pass both. Between two ranks of one real job, an unchanged kernel of 115 µs moves by 12%,
    and one of 9 µs by 35%.
    """

    relative: float = 0.15
    absolute_us: float = 10


SIMULATED_FLOORS = Floors(0.01, 0.01)


class KernelChange(NamedTuple):
    """Times are summed over launches. `verdict` is about the time of a launch, whatever their number."""

    name: str
    type: str
    input_shapes: str
    communicates: bool
    base_launches: int
    new_launches: int
    base_us: float
    new_us: float
    change_us: float
    verdict: str


def kernel_changes(base: Analysis, new: Analysis, floors: Floors) -> list[KernelChange]:
    """The largest change first."""
    by_shape = all(any(each.shapes for each in side.kernel_groups) for side in (base, new))
    before, after = (_times(side, by_shape) for side in (base, new))
    if len(before) == len(after) == 1 and base.profile.source.simulated != new.profile.source.simulated:
        before = dict(zip(after, before.values(), strict=True))  # a chip gives a kernel another name
    none, changes = np.zeros(0), []
    total_us = {
        talks: sum(each.sum() for key, each in before.items() if key[3] == talks) for talks in (False, True)
    }
    for key in before | after:
        old, now = before.get(key, none), after.get(key, none)
        verdict = _verdict(old, now, floors, _ONE_LAUNCH * total_us[key[3]])
        times = float(old.sum()), float(now.sum())
        changes.append(KernelChange(*key, len(old), len(now), *times, times[1] - times[0], verdict))
    return sorted(changes, key=lambda each: -abs(each.change_us))


def _times(analysis: Analysis, by_shape: bool) -> dict[tuple[str, str, str, bool], Floats]:
    def key(kernel: Kernel) -> tuple[str, str, str, bool]:
        """A collective's name ends in numbers that differ from run to run."""
        name = kernel.name if kernel.computes else kernel.name.rstrip("_0123456789")
        return name, kernel.type * kernel.computes, kernel.shapes * by_shape, not kernel.computes

    launches: dict[tuple[str, str, str, bool], list[int]] = {}
    for kernel in analysis.kernel_groups:
        launches.setdefault(key(kernel), []).extend(kernel.launches.tolist())
    durations = microseconds(analysis.profile.launches.duration_ps)
    return {each: durations[sorted(rows)] for each, rows in launches.items()}


def _verdict(old: Floats, now: Floats, floors: Floors, notable_us: float) -> str:
    if not len(old) or not len(now):
        return ADDED if len(now) else GONE
    if np.array_equal(old, now):
        return SAME
    if _slower(old, now, floors, notable_us):
        return REGRESSED
    return IMPROVED if _slower(now, old, floors, notable_us) else WITHIN_NOISE


def _slower(old: Floats, now: Floats, floors: Floors, notable_us: float) -> bool:
    """Simulated launches differ for a reason, and not by chance, so their spread is no noise."""
    is_noisy, change = floors is not SIMULATED_FLOORS, now.mean() - old.mean()
    spread = is_noisy * np.sqrt((old.var() + now.var()) / 2)
    if (
        change > max(floors.relative * old.mean(), spread)
        and change * min(len(old), len(now)) > floors.absolute_us
    ):
        return True
    least = max(floors.absolute_us, floors.relative * old.max(), notable_us, is_noisy * 2 * old.std())
    return bool(len(old) == len(now) and change > 0 and now.max() - old.max() > least)
