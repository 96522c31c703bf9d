"""The time of the launches, summed by operator type, by unit, by compiled model or by host operator."""

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from aicprof.profiler.model.profile import PS_PER_US, Launches
from aicprof.profiler.model.table import Ints, Texts

Key = TypeVar("Key", bound=Hashable)

# With no type recorded, a name still holds it: aclnnMm_CastAiCore_Cast, trans_TransData_21, Conv2D1.
_TYPE_IN_NAME = re.compile(r"aclnn.*_(\w+)|trans_([A-Za-z]+)_\d+|(hcom_[A-Za-z]+_).*|(.*?)(?:(?<!V)\d+)?")


class Total(NamedTuple):
    """`share` is of the time of all that were summed."""

    launches: int
    total_us: float
    min_us: float
    mean_us: float
    max_us: float
    share: float


def operator_types(launches: Launches) -> Texts:
    matches = {name: _TYPE_IN_NAME.fullmatch(name) for name in set(launches.name[launches.type == ""])}
    known = {name: "".join(match.groups("")) if match else name for name, match in matches.items()}
    return np.array(
        [each or known[name] for each, name in zip(launches.type, launches.name, strict=True)], object
    )


def totals(keys: Iterable[Key], duration_ps: Ints) -> dict[Key, Total]:
    """The longest first."""
    numbers: dict[Key, int] = {}
    group = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    if not numbers:
        return {}
    times, counts = duration_ps[np.argsort(group, kind="stable")], np.bincount(group)
    sums, least, most = (
        each.reduceat(times, np.cumsum(counts) - counts) / PS_PER_US
        for each in (np.add, np.minimum, np.maximum)
    )
    columns = counts, sums, least, sums / counts, most, sums / (sums.sum() or 1)
    rows = zip(numbers, zip(*(each.tolist() for each in columns), strict=True), strict=True)
    return {key: Total(*row) for key, row in sorted(rows, key=lambda each: -each[1][1])}
