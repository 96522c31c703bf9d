"""Notices writes to global memory that only repeat what their launch writes there anyway.

Such writes need no order with each other, so the check for races lets them pass.
"""

import mmap
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.hardware import BLOCK_BYTES, ceil_div
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.global_writes import GlobalWrite, GlobalWrites

# The history of a byte has its value, and says whether it was written, written again, and ever changed.
_VALUE, _WRITTEN, _MET, _CHANGED = map(np.uint16, (0xFF, 0x100, 0x200, 0x400))


def _rows_in(memory: Array, write: GlobalWrite) -> Array:
    """A write's part of an array that has an element for each byte of the buffer."""
    operand, width = write.operand, memory.itemsize
    shape, strides = (operand.repeats, operand.size_bytes), (width * operand.stride, width)
    return np.ndarray(shape, memory.dtype, memory, width * write.start, strides)


class WrittenBuffer:
    """What a launch has written to one buffer.

    Most writes are *alone*: their span has no block that is `touched` already. Such a write only sets those
    blocks to 1, and puts its bytes into `first_values`, which C++ can do too. The writes are laid out byte by
    byte only when one is not alone.
    """

    def __init__(self, buffer: int, data: Array, writes: GlobalWrites) -> None:
        self._buffer, self._data, self._writes = buffer, data, writes
        # It is mapped, so that a short launch on a large buffer does not clear it all.
        self.touched = mmap.mmap(-1, len(data) // BLOCK_BYTES + 1, mmap.MAP_PRIVATE)
        self.first_values = np.empty(len(data), np.uint8)
        self._laid_out = 0  # how many of the buffer's writes
        self._history: NDArray[np.uint16] | None = None
        self._first_writes: list[GlobalWrite] = []  # they met no earlier write
        self._repeating: list[GlobalWrite] = []  # they met some, and changed none of their bytes

    def note(self, write: GlobalWrite) -> None:
        """Notes the launch's latest write, which is already in the buffer."""
        if not self._counts(write):
            return
        first_block = write.start // BLOCK_BYTES
        end_block = ceil_div(write.start + write.operand.span, BLOCK_BYTES)
        is_alone = self.touched.find(b"\1", first_block, end_block) < 0
        self.touched[first_block:end_block] = b"\1" * (end_block - first_block)
        if is_alone:
            _rows_in(self.first_values, write)[...] = _rows_in(self._data, write)
            return
        writes = self._writes.to(self._buffer)
        for earlier in filter(self._counts, writes[self._laid_out : -1]):
            self._lay_out(earlier, self.first_values)
        self._lay_out(write, self._data)
        self._laid_out = len(writes)

    def rewrites(self) -> Iterator[GlobalWrite]:
        """The writes that repeat an earlier one, and those that later ones only ever repeat."""
        yield from self._repeating
        if self._repeating and self._history is not None:
            for write in self._first_writes:
                flags = np.bitwise_or.reduce(_rows_in(self._history, write), axis=None)
                if flags & _MET and not flags & _CHANGED:
                    yield write

    def _counts(self, write: GlobalWrite) -> bool:
        return write.instruction is not None and write.start + write.operand.span <= len(self._data)

    def _lay_out(self, write: GlobalWrite, memory: Array) -> None:
        """`memory` holds the bytes that it wrote."""
        if self._history is None:
            self._history = np.zeros(len(self._data), np.uint16)
        history, values = _rows_in(self._history, write), _rows_in(memory, write)
        if not history.any():
            self._first_writes.append(write)
            history[...] = values | _WRITTEN
            return
        met = history != 0
        changed = met & (history & _VALUE != values)
        if not changed.any():
            self._repeating.append(write)
        history[...] = history & _CHANGED | values | _WRITTEN | met * _MET | changed * _CHANGED


class RewriteWatch:
    """Watches one launch."""

    def __init__(self, memory: dict[int, Array], writes: GlobalWrites) -> None:
        self._memory, self._writes, self._written = memory, writes, dict[int, WrittenBuffer]()

    def of(self, buffer: int) -> WrittenBuffer:
        if buffer not in self._written:
            self._written[buffer] = WrittenBuffer(buffer, self._memory[buffer], self._writes)
        return self._written[buffer]

    def found(self) -> list[tuple[int, int]]:
        """Each such write, as a block's place and its instruction.

        Cores that take turns are recorded in any order, so the first of two equal writes is among them too.
        """
        writes = (write for written in self._written.values() for write in written.rewrites())
        return [(write.place, write.instruction) for write in writes if write.instruction is not None]
