"""Marks a large part of a shadow as written, without taking memory for it.

The host fills most allocations whole, and their shadows then never change. So all such pages are private
mappings of one small file of written bits, and a page is copied only if something stores to it.
"""

import ctypes
import functools
import mmap
import tempfile
from typing import IO

import numpy as np

from aicprof.profiler.model.hardware import round_up
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.shadows.shadow import WRITTEN

PIECE_BYTES = 1 << 20
_MOST_PIECES = 4096  # of one fill, as a process may have only about 65,000 mappings
_MAP_FIXED = 0x10

_map = ctypes.CDLL(None).mmap
_map.restype = ctypes.c_size_t
_map.argtypes = (ctypes.c_size_t, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)


def mapped_zeros(size_bytes: int) -> Array:
    """Memory that `fill_written` may be given parts of."""
    return np.frombuffer(mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE), np.uint8)


def fill_written(bits: Array) -> None:
    """Sets all these bits."""
    start = bits.ctypes.data
    first = done = round_up(start, mmap.PAGESIZE) - start
    access, sharing = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
    for _ in range(min((len(bits) - first) // PIECE_BYTES, _MOST_PIECES)):
        if _map(start + done, PIECE_BYTES, access, sharing, _written_piece().fileno(), 0) != start + done:
            break
        done += PIECE_BYTES
    bits[:first] = bits[done:] = WRITTEN


@functools.cache
def _written_piece() -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
    file.write(bytes([WRITTEN]) * PIECE_BYTES)
    file.flush()
    return file
