"""Builds and loads the inner loop. The structs here mirror those in its headers, which explain them."""

import ctypes
import functools
from ctypes import c_bool, c_double, c_int8, c_int32, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from aicprof.profiler.base.zig import own_library
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.table import Floats

_FOLDER = Path(__file__).parent
_DROPS_FINER_BITS = 1.5 * 2**32
_Cycles = TypeVar("_Cycles", float, Floats)


class Behaviour(ctypes.Structure):
    _fields_ = (
        ("cycles", c_double),
        ("latency", c_double),
        ("channel", c_int32),
        ("pipe", c_int8),
        ("role", c_int8),
        ("reaches_memory", c_bool),
        ("crosses_cores", c_bool),
        ("awaits_mmad", c_bool),
    )


class CoreFigures(ctypes.Structure):
    _fields_ = (
        ("flag_cycles", c_double),
        ("barrier_cycles", c_double),
        ("wake_cycles", c_double),
        ("queue_depth", c_int64 * len(Pipe)),
        ("behaviours", c_void_p),
        ("channel_count", c_int64),
        ("starts_set", c_void_p),
    )


class BlockSteps(ctypes.Structure):
    _fields_ = (
        ("count", c_int64),
        ("action", c_void_p),
        ("issue_cycles", c_void_p),
        ("early_cycles", c_void_p),
        ("most_early_cycles", c_double),
        ("is_polled", c_void_p),
        ("last_step", c_int64 * len(Pipe)),
        ("issues_eagerly", c_bool),
    )


class BlockTotals(ctypes.Structure):
    _fields_ = (
        ("busy_cycles", c_double * len(Pipe)),
        ("fixpipe_wait_cycles", c_double),
        ("l2_hit_bytes", c_double),
        ("hbm_bytes", c_double),
    )


class Transfer(ctypes.Structure):
    _fields_ = (
        ("size_bytes", c_double),
        ("fetched_bytes", c_double),
        ("missed_bytes", c_double),
        ("hit_cycles", c_double),
        ("miss_cycles", c_double),
        ("least_hbm_cycles", c_double),
        ("turn_cycles", c_double),
        ("sectors", c_void_p),
        ("sector_count", c_int64),
        ("in_line", c_int64),
        ("runs", c_void_p),
        ("run_count", c_int64),
        ("reads", c_bool),
        ("writes", c_bool),
        ("bypasses_l2", c_bool),
    )


class SharedFigures(ctypes.Structure):
    _fields_ = (
        ("l2_bytes", c_int64),
        ("sector_bytes", c_int64),
        ("l2_bytes_per_cycle", c_double),
        ("hbm_bytes_per_cycle", c_double),
        ("miss_latency", c_double),
        ("write_wait", c_double),
        ("read_wait", c_double),
        ("turnaround", c_double),
    )


class LaunchLines(ctypes.Structure):
    _fields_ = (("line_bytes", c_int64), ("of_shape", c_void_p), ("is_shared", c_void_p))


class BlockRequests(ctypes.Structure):
    _fields_ = (
        ("lines", c_void_p),
        ("count", c_int64),
        ("shape", c_void_p),
        ("gm_offset", c_void_p),
        ("transfers", c_void_p),
        ("transfer_of_key", c_void_p),
        ("served", c_void_p),
    )


class ReportKind(IntEnum):
    NOTHING = 0
    PAUSES = 1
    SIGNALS = 2
    WAITS = 3
    ENDS = 4


class Report(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("block", c_int32), ("step", c_int64), ("time", c_double))


_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, and then the arguments
    "new_memory": (c_void_p, c_void_p),
    "delete_memory": (None, c_void_p),
    "fill_count": (c_int64, c_void_p),
    "note_requests": (None, c_void_p, c_void_p, c_void_p),
    "warm": (None, c_void_p, c_void_p),
    "fill_with_others": (None, c_void_p, c_double),
    "new_cores": (c_void_p, c_void_p, c_void_p, c_int64, c_bool),
    "skipped_copies": (c_int64, c_void_p),
    "delete_cores": (None, c_void_p),
    "start_block": (None, c_void_p, c_int64, c_void_p, c_void_p, c_double, c_void_p),
    "end_wait": (None, c_void_p, c_int64, c_double),
    "run_cores": (c_int32, c_void_p, c_double, c_void_p),
    "unfold_block": (None, c_void_p, c_void_p, c_double, c_void_p, c_void_p, c_int64, c_void_p),
}


def on_grid(cycles: _Cycles) -> _Cycles:
    """The nearest time on the grid that clock.h explains. Every time that the loop is given must be on it."""
    return (cycles + _DROPS_FINER_BITS) - _DROPS_FINER_BITS


def pointer(array: NDArray[Any] | None) -> int | None:
    """The address of a contiguous array, which the caller must keep alive while the loop uses it."""
    if array is None:
        return None
    assert array.flags.c_contiguous
    return array.ctypes.data


@functools.cache
def inner_loop() -> ctypes.CDLL:
    """The library. The first run after an installation builds it, which takes a second or two."""
    with own_library(_FOLDER / "library.cpp") as library:
        return _loaded(library)


def _loaded(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
