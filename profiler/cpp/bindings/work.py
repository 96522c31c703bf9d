"""Reads the scalar work that a call brings with it. instrumenting/counting.py wrote its descriptions."""

import ctypes
import functools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from aicprof.profiler.base.location import Location
from aicprof.profiler.model.scalar_work import CLASSES, LineWork, ScalarWork

Frames = tuple[tuple[str, int], ...]


def read_work(sent: Sequence[int], lines_of: Callable[[Frames], Sequence[Location]]) -> ScalarWork:
    """Returns the work by line. `sent` alternates the address of a description and how often it ran."""
    totals = defaultdict[Frames, Counter[str]](Counter)
    for address, times in zip(sent[::2], sent[1::2], strict=True):
        for frames, operations in _described(address):
            totals[frames].update({name: count * times for name, count in operations.items()})
            totals[frames]["code_size"] += sum(operations.get(name, 0) for name in CLASSES)
    work = []
    for frames, operations in totals.items():
        location, *callers = lines_of(frames)
        work.append(LineWork(location, tuple(callers), **operations))
    return tuple(work)


@functools.cache
def _described(address: int) -> list[tuple[Frames, dict[str, int]]]:
    return [(tuple(map(tuple, frames)), counts) for frames, counts in json.loads(ctypes.string_at(address))]
