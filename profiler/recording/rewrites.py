"""Notices a write to global memory that only repeats what the launch has written there: any order will do."""

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.program import Operand
from aicprof.profiler.recording.dtypes import Array

_WRITTEN = np.uint16(256)  # added to each byte, so that 0 stands for none


class RewriteWatch:
    """Of one launch. `found` holds a block's place, and the instruction's number in it."""

    def __init__(self, memory: dict[int, Array]) -> None:
        self._memory = memory
        self._written: dict[int, NDArray[np.uint16]] = {}
        self.found: list[tuple[int, int]] = []

    def after_write(self, place: int, instruction: int, operand: Operand, offset: int) -> None:
        data, rows, start = self._memory[operand.buffer], operand.repeats, offset + operand.offset
        if (written := self._written.get(operand.buffer)) is None:
            written = self._written[operand.buffer] = np.zeros(len(data), np.uint16)
        if start + operand.span > len(data):
            return
        shape = rows, operand.size_bytes
        before: NDArray[np.uint16] = np.ndarray(shape, np.uint16, written, 2 * start, (2 * operand.stride, 2))
        now = np.ndarray(shape, np.uint8, data, start, (operand.stride, 1)) + _WRITTEN
        if np.count_nonzero(before) and ((before == now) | (before == 0)).all():
            self.found.append((place, instruction))
        before[...] = now
