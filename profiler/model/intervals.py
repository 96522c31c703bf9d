"""The length of a union of intervals."""

import numpy as np

from aicprof.profiler.model.table import Floats, Ints


def covered(group: Ints, start: Ints, end: Ints, groups: int) -> Floats:
    """For each group, the time during which at least one of its intervals is open."""
    # The groups are laid end to end on one axis. A union stays the same if starts and ends are paired anew,
    # so each can be sorted by itself, which is much faster than sorting one by the other.
    first, last = np.full(groups, start.max(initial=0)), np.full(groups, end.min(initial=0))
    np.minimum.at(first, group, start)
    np.maximum.at(last, group, end)
    extents = (last - first).clip(0) + 1
    shift = (np.cumsum(extents) - extents - first)[group]
    starts, ends = np.sort(start + shift), np.sort(end + shift)
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    owners = np.repeat(np.arange(groups), np.bincount(group, minlength=groups))
    return np.bincount(owners, ends - starts, groups).astype(float)


def union_length(start: Ints, end: Ints) -> int:
    """The time during which at least one of the intervals is open."""
    return int(covered(np.zeros_like(start), start, end, 1)[0])


def covered_within(start: Ints, end: Ints, lows: Ints, highs: Ints) -> Ints:
    """For each window from `lows` to `highs`, the time in it during which one of the intervals is open."""
    if not len(start):
        return np.zeros(len(lows), np.int64)
    # Cut from each interval what earlier ones cover, so that none overlap.
    order = np.argsort(start)
    ends = np.maximum.accumulate(end[order])
    starts = np.maximum(start[order], np.append(start[order][0], ends[:-1]))
    lengths = ends - starts
    covered_before = np.cumsum(lengths) - lengths

    def covered_until(times: Ints) -> Ints:
        last = (np.searchsorted(starts, times, "right") - 1).clip(0)
        so_far: Ints = covered_before[last] + (np.minimum(times, ends[last]) - starts[last]).clip(0)
        return so_far

    return covered_until(highs) - covered_until(lows)
