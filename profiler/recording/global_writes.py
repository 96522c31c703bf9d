"""The writes of one launch to global memory, in the order of recording.

The checks of the scalar unit's cache, of polls and of rewrites read them, but in most launches none has to.
So a front end may hand over many at once, in a form that is unpacked only when they are asked for.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aicprof.profiler.model.program import Operand


class GlobalWrite(NamedTuple):
    """`number` and `horizon` are as in scalar/coherence.py, and `place` is that of the block.

    A copy has both an `instruction` and a `form`. A run of scalar accesses has no form. An access in that run
    which goes past the cache is also a write of its own, with no instruction.
    """

    number: int
    place: int
    horizon: int
    instruction: int | None
    operand: Operand
    offset: int
    form: int | None

    @property
    def start(self) -> int:
        """Its first byte in the buffer."""
        return self.offset + self.operand.offset


class GlobalWrites:
    """By a block's place, `counts` has how many of its instructions wrote, and `latest_starts` where."""

    def __init__(self) -> None:
        self.counts = Counter[int]()
        self.latest_starts: dict[int, int] = {}
        self._packed = defaultdict[int, list[Iterable[GlobalWrite]]](list)
        self._unpacked = defaultdict[int, list[GlobalWrite]](list)

    def add(self, write: GlobalWrite) -> None:
        self._packed[write.operand.buffer].append((write,))
        if write.instruction is not None:
            self.count(write.place, 1, write.start)

    def add_packed(self, buffer: int, writes: Iterable[GlobalWrite]) -> None:
        """Adds at least one write to a buffer. They are for the caller to `count`."""
        self._packed[buffer].append(writes)

    def count(self, place: int, instructions: int, latest_start: int) -> None:
        self.counts[place] += instructions
        self.latest_starts[place] = latest_start

    def has_any_to(self, buffer: int) -> bool:
        return buffer in self._packed

    def to(self, buffer: int) -> Sequence[GlobalWrite]:
        """All the writes to a buffer so far."""
        writes = self._unpacked[buffer]
        if packed := self._packed.get(buffer):
            for part in packed:
                writes += part
            packed.clear()
        return writes
