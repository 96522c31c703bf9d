"""The costliest instructions and source lines, where a simulator's sums are all that the profile has."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.profile import InstructionSums


class Sum(NamedTuple):
    """Each figure is the mean over the cores, summed over launches. A line has no `pipe`."""

    name: str
    pipe: str | None
    calls: float
    cycles: float
    time_us: float | None


def by_instruction(sums: InstructionSums) -> list[Sum]:
    """Instructions of one name at different addresses may overlap, so their times are not added."""
    own = sums.take(sums.name != "")
    return [each._replace(time_us=None) for each in sorted(_means(own), key=lambda each: -each.cycles)]


def by_line(sums: InstructionSums) -> list[Sum]:
    own = sums.take(sums.location != "")
    return sorted(_means(own.replace(name=own.location)), key=lambda each: -(each.time_us or 0))


def _means(sums: InstructionSums) -> list[Sum]:
    numbers: dict[tuple[str, str], int] = {}
    keys = zip(sums.name, sums.pipe, strict=True)
    group = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    launches = [launch for launch, _ in {*zip(sums.launch.tolist(), sums.core, strict=True)}]
    cores = np.bincount(np.array(launches, np.int64))[sums.launch]
    columns = (
        np.bincount(group, np.nan_to_num(sums[name]).clip(0) / cores).tolist()
        for name in ("calls", "cycles", "time_us")
    )
    return [
        Sum(name, pipe or None, *figures) for (name, pipe), *figures in zip(numbers, *columns, strict=True)
    ]
