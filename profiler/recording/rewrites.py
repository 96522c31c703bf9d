"""Notices a write to global memory that only repeats what the launch has written there: any order will do."""

import mmap

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.hardware import BLOCK_BYTES, ceil_div
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.dtypes import Array

_WRITTEN = np.uint16(256)  # added to each byte, so that 0 stands for none


class _Written:
    """Of one buffer. Most writes meet no other, so they wait in a list until one may."""

    def __init__(self, size_bytes: int) -> None:
        self._waiting = list[tuple[int, int, Array]]()
        # A byte for each block. It is mapped, so that a short launch on a large buffer does not clear it all.
        self._touched = mmap.mmap(-1, size_bytes // BLOCK_BYTES + 1, mmap.MAP_PRIVATE)
        self._bytes: NDArray[np.uint16] | None = None

    def repeats(self, data: Array, start: int, operand: Operand) -> bool:
        rows = np.ndarray((operand.repeats, operand.size_bytes), np.uint8, data, start, (operand.stride, 1))
        self._waiting.append((start, operand.stride, rows.copy()))
        first, after = start // BLOCK_BYTES, ceil_div(start + operand.span, BLOCK_BYTES)
        is_alone = self._touched.find(b"\1", first, after) < 0
        self._touched[first:after] = b"\1" * (after - first)
        if is_alone:
            return False
        if self._bytes is None:
            self._bytes = np.zeros(len(data), np.uint16)
        for at, stride, values in self._waiting:
            kept: NDArray[np.uint16] = np.ndarray(
                values.shape, np.uint16, self._bytes, 2 * at, (2 * stride, 2)
            )
            before, now = kept.copy(), values + _WRITTEN
            kept[...] = now
        self._waiting.clear()
        return bool(np.count_nonzero(before) and ((before == now) | (before == 0)).all())


class RewriteWatch:
    """Of one launch. `found` holds a block's place, and the instruction's number in it."""

    def __init__(self, memory: dict[int, Array]) -> None:
        self._memory, self._written = memory, dict[int, _Written]()
        self.found: list[tuple[int, int]] = []

    def after_write(self, place: int, instruction: int, operand: Operand, offset: int) -> None:
        data, start = self._memory[operand.buffer], offset + operand.offset
        if operand.buffer not in self._written:
            self._written[operand.buffer] = _Written(len(data))
        if start + operand.span <= len(data) and self._written[operand.buffer].repeats(data, start, operand):
            self.found.append((place, instruction))
