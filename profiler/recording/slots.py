"""The bytes behind a local tensor. A queue with two buffers has two slots, and any other buffer has one."""

from collections.abc import Hashable
from typing import Any

from aicprof.profiler.model.program import Buffer
from aicprof.profiler.recording.dtypes import Array

SLOTS_OF_A_BUFFER = 1 << 16  # more than any memory has room for


class Slot:
    """One slot of a local buffer. Its `number` is the same on every core.

    `uncomputed` is as in shadows/uncomputed.py. `tensors` keeps the windows that were made on the slot.
    """

    __slots__ = ("address", "buffer", "buffer_id", "data", "index", "number", "tensors", "uncomputed")

    def __init__(
        self, buffer: Buffer, buffer_id: int, index: int, memory: Array, uncomputed: Array | None
    ) -> None:
        self.buffer, self.buffer_id, self.index = buffer, buffer_id, index
        self.number = buffer_id * SLOTS_OF_A_BUFFER + index
        self.address = buffer.address + index * buffer.size_bytes
        self.data = memory[self.address :]  # to the end of the memory, for a lenient launch
        self.uncomputed = None if uncomputed is None else uncomputed[self.address :]
        self.tensors: dict[Hashable, Any] = {}
