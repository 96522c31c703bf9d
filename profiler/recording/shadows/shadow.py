"""The shadow of a memory: for each bit, whether anything wrote it.

On a chip, memory starts with whatever an earlier task left. Here it starts as zeros, which hides that, so
each memory has a shadow of the same shape, as in MemorySanitizer. It is by the bit because `Compare` packs
the results of eight elements into a byte.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.recording.dtypes import Array

WRITTEN = 0xFF  # a byte of `Shadow.bits` whose bits are all written
UNTOUCHED = 0  # the origin of a byte that nothing has stored to
REGISTERS = -1  # stands for a buffer, in the cells of a core's registers

_WORDS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Cells(NamedTuple):
    """The elements `[..., pick]` of a strided array, which begins `start` bytes into its buffer's memory.

    In global memory, an instruction adds its own offset.
    """

    buffer: int
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] = (1,)
    itemsize: int = 1
    pick: Any = slice(None)

    def addresses(self) -> Array:
        """Where each element starts."""
        steps = zip(np.indices(self.shape, sparse=True), self.strides, strict=True)
        everywhere = np.asarray(self.start + sum(index * stride for index, stride in steps))
        return everywhere[..., self.pick]


def _zeros(size_bytes: int) -> Array:
    return np.zeros(size_bytes, np.uint8)


class Shadow:
    """`bits` are 1 where written. `origins` hold a number for each byte that has a 0 among them.

    Both start as zeros, so the part of a large allocation that is never used takes no memory.
    """

    __slots__ = ("bits", "origins", "planes")

    def __init__(self, size_bytes: int, zeros: Callable[[int], Array] = _zeros) -> None:
        self.planes = zeros(2 * size_bytes).reshape(2, size_bytes)
        self.bits, self.origins = self.planes

    def is_written(self, start: int, size_bytes: int) -> bool:
        return bool(self.bits[start : start + size_bytes].min(initial=WRITTEN) == WRITTEN)

    def marks(self, start: int, size_bytes: int) -> Array:
        """For each byte, 0 if it is written, 1 if nothing stored to it, or else the origin of its value."""
        part = slice(start, start + size_bytes)
        return np.where(self.bits[part] == WRITTEN, 0, np.maximum(self.origins[part], 1))

    def store(self, start: int, size_bytes: int, origin: int | None) -> None:
        """Marks bytes as written. With an origin, the value that is stored is itself unwritten."""
        self.bits[start : start + size_bytes] = WRITTEN if origin is None else 0
        if origin is not None:
            self.origins[start : start + size_bytes] = origin


def words_of(plane: Array, cells: Cells, offset: int = 0) -> Array:
    """A view on one plane of a shadow, with an unsigned word for each element, before `cells.pick`."""
    return np.ndarray(cells.shape, _WORDS[cells.itemsize], plane, cells.start + offset, cells.strides)
