"""The L2 cache: which bytes of global memory it holds, and which of those are dirty.

It holds sectors of the shortest line's size, and evicts what came in first, a copy's worth at a time.
A write stays in it, and reaches HBM only when its sector is evicted.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Operand, Program
from aicprof.profiler.model.table import Ints
from aicprof.profiler.timing.lines import global_rows

Sectors = slice | Ints
States = NDArray[np.uint8]
_ABSENT, _CLEAN, _DIRTY = range(3)


class L2Cache:
    def __init__(self, chip: Chip, program: Program) -> None:
        self.sector_bytes = chip.lines.min_bytes
        self._room = chip.l2.size_bytes // self.sector_bytes
        self._fills: deque[tuple[States, Sectors]] = deque()
        self.fill_count = 0
        self._states = {
            index: np.zeros(buffer.size_bytes // self.sector_bytes + 1, np.uint8)
            for index, buffer in enumerate(program.buffers)
            if buffer.kind == "global"
        }

    def sectors(self, operand: Operand, gm_offset: int) -> Sectors:
        """Those that start within a row, or else the one that holds it.

        So a tile finds nothing of the line that its neighbour fetched in part, as on the chip.
        """
        starts, row_bytes = global_rows(operand, gm_offset)
        after = (starts + row_bytes - 1) // self.sector_bytes + 1
        first = np.minimum(-(-starts // self.sector_bytes), after - 1)
        if len(starts) == 1:
            return slice(int(first[0]), int(after[0]))
        covered = first[:, None] + np.arange((after - first).max())
        return np.unique(covered[covered < after[:, None]])

    def write_back(self) -> None:
        for states in self._states.values():
            np.minimum(states, _CLEAN, out=states)

    def access(self, operand: Operand, base: int, sectors: Sectors) -> tuple[float, int]:
        """Gives the share that missed, and the dirty bytes evicted. `sectors` count from byte `base`."""
        states = self._states[operand.buffer][base // self.sector_bytes :]
        found = states[sectors].tobytes()  # bytes count far faster than a small array does
        misses, state = found.count(_ABSENT), _DIRTY if operand.writes else _CLEAN
        missing = sectors
        if 0 < misses < len(found):
            each = np.r_[sectors]
            missing = each[states[each] == _ABSENT]
        if operand.writes and misses < len(found):
            states[sectors] = _DIRTY
        if not misses:
            return 0, 0
        if operand.bypasses_l2:
            states[missing] = _ABSENT
            return misses / len(found), 0

        states[missing] = state
        self._fills.append((states, missing))
        self._room -= misses
        self.fill_count += 1
        dirty = 0
        while self._room < 0:
            states, oldest = self._fills.popleft()
            evicted = states[oldest].tobytes()
            states[oldest] = _ABSENT
            self._room += len(evicted)
            dirty += evicted.count(_DIRTY)
        return misses / len(found), dirty * self.sector_bytes
