"""Arrays that a kernel reaches through addresses which it loads, such as those of `data_ptr()`.

The kernel runs on copies in another process. So a table in the launch's first buffer says where each of the
caller's ranges went, and hivm.h looks up each pointer that is made from an integer.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.operators.interface.inputs import as_array
from aicprof.profiler.recording.dtypes import Array

BY_ADDRESS = "by_address"  # the keyword of a launch
HINT = Message(
    "This kernel makes pointers from integers. If those are the addresses of arrays, give the arrays to the "
    "launch, as in by_address=[a, b]"
)


class Addressed(NamedTuple):
    """`start` is the address that the caller knows, also where `array` is a copy."""

    start: int
    array: Array


def addressed(tensors: object) -> dict[str, Addressed]:
    """By the name of each one's buffer."""
    if not isinstance(tensors, list | tuple) or not all(hasattr(tensor, "__dlpack__") for tensor in tensors):
        raise InputError(Message("by_address takes a list of arrays"))
    arrays = {f"{BY_ADDRESS}[{place}]": tensor for place, tensor in enumerate(tensors)}
    arrays = {name: as_array(name, tensor) for name, tensor in arrays.items()}
    return {name: Addressed(byte_bounds(array)[0], array) for name, array in arrays.items()}


def arrays_of(given: Mapping[str, Any]) -> dict[str, Array]:
    return {name: known.array for name, known in given.get(BY_ADDRESS, {}).items()}


def table(given: Mapping[str, Any], pointers: Mapping[str, int]) -> bytes:
    """The number of rows, and for each array its start, its size and its word in `pointers`."""
    rows = []
    for name, known in given.get(BY_ADDRESS, {}).items():
        low, high = byte_bounds(known.array)
        rows.append((known.start, high - low, pointers[name]))
    return np.int64(len(rows)).tobytes() + np.array(rows, np.int64).tobytes()
