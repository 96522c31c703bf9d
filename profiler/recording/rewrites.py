"""Notices writes to global memory that only repeat what their launch writes there anyway.

Such writes need no order with each other, so the check for races lets them pass.
"""

import mmap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.hardware import BLOCK_BYTES, ceil_div
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.dtypes import Array

# The history of a byte has its value, and says whether it was written, written again, and ever changed.
_VALUE, _WRITTEN, _MET, _CHANGED = map(np.uint16, (0xFF, 0x100, 0x200, 0x400))


class _Write(NamedTuple):
    """`place` is that of its block, and `start` its first byte in the buffer."""

    place: int
    instruction: int
    operand: Operand
    start: int

    def rows_in(self, memory: Array) -> Array:
        """Its part of an array that has an element for each byte of the buffer."""
        operand, width = self.operand, memory.itemsize
        shape, strides = (operand.repeats, operand.size_bytes), (width * operand.stride, width)
        return np.ndarray(shape, memory.dtype, memory, width * self.start, strides)


class _Written:
    """What a launch has written to one buffer.

    Most writes overlap no other. So they wait in a list, and are laid out byte by byte only when one may.
    """

    def __init__(self, data: Array) -> None:
        self._data = data
        self._waiting = list[tuple[_Write, Array]]()  # each with its bytes
        # A byte for each block. It is mapped, so that a short launch on a large buffer does not clear it all.
        self._touched = mmap.mmap(-1, len(data) // BLOCK_BYTES + 1, mmap.MAP_PRIVATE)
        self._history: NDArray[np.uint16] | None = None
        self._first_writes: list[_Write] = []  # they met no earlier write
        self._repeating: list[_Write] = []  # they met some, and changed none of their bytes

    def note(self, write: _Write) -> None:
        """Notes a write that is already in the buffer."""
        end = write.start + write.operand.span
        if end > len(self._data):
            return
        self._waiting.append((write, write.rows_in(self._data).copy()))
        first_block, end_block = write.start // BLOCK_BYTES, ceil_div(end, BLOCK_BYTES)
        is_alone = self._touched.find(b"\1", first_block, end_block) < 0
        self._touched[first_block:end_block] = b"\1" * (end_block - first_block)
        if not is_alone:
            self._lay_out()

    def rewrites(self) -> Iterator[_Write]:
        """The writes that repeat an earlier one, and those that later ones only ever repeat."""
        yield from self._repeating
        if self._repeating and self._history is not None:
            for write in self._first_writes:
                flags = np.bitwise_or.reduce(write.rows_in(self._history), axis=None)
                if flags & _MET and not flags & _CHANGED:
                    yield write

    def _lay_out(self) -> None:
        if self._history is None:
            self._history = np.zeros(len(self._data), np.uint16)
        for write, values in self._waiting:
            history = write.rows_in(self._history)
            if not history.any():
                self._first_writes.append(write)
                history[...] = values | _WRITTEN
                continue
            met = history != 0
            changed = met & (history & _VALUE != values)
            if not changed.any():
                self._repeating.append(write)
            history[...] = history & _CHANGED | values | _WRITTEN | met * _MET | changed * _CHANGED
        self._waiting.clear()


class RewriteWatch:
    """Watches one launch."""

    def __init__(self, memory: dict[int, Array]) -> None:
        self._memory, self._written = memory, dict[int, _Written]()

    def after_write(self, place: int, instruction: int, operand: Operand, offset: int) -> None:
        if operand.buffer not in self._written:
            self._written[operand.buffer] = _Written(self._memory[operand.buffer])
        self._written[operand.buffer].note(_Write(place, instruction, operand, offset + operand.offset))

    def found(self) -> list[tuple[int, int]]:
        """Each such write, as a block's place and its instruction.

        Cores that take turns are recorded in any order, so the first of two equal writes is among them too.
        """
        writes = (write for written in self._written.values() for write in written.rewrites())
        return [(write.place, write.instruction) for write in writes]
