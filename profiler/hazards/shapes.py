"""The bytes that accesses touch. Accesses to the same bytes are to one *region*: a shape at an address."""

import numpy as np

from aicprof.profiler.hazards.sharing import require_few
from aicprof.profiler.model.program import Operand
from aicprof.profiler.model.table import Ints, spread

SPACE_BITS = 42  # each memory, and each global allocation, gets addresses of its own


class Shapes:
    """Numbers the patterns of bytes that operands touch, wherever those start."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._ranges: list[tuple[Ints, Ints]] = []

    def number_of(self, operand: Operand) -> int:
        key = (
            operand.span,
            operand.size_bytes,
            operand.repeats,
            operand.stride,
            operand.starts,
            operand.pieces,
        )
        if key not in self._numbers:
            self._numbers[key] = len(self._ranges)
            self._ranges.append(operand.ranges())
        return self._numbers[key]

    def outline(self, shape: int) -> tuple[int, int]:
        """From where to where a shape reaches."""
        starts, ends = self._ranges[shape]
        return int(starts.min(initial=0)), int(ends.max(initial=0))

    def ranges(self, shape: Ints, address: Ints) -> tuple[Ints, Ints, Ints]:
        """The contiguous ranges of these regions: the region that each belongs to, its start and its end."""
        starts, ends = zip(*self._ranges, strict=True)
        counts = np.array([*map(len, starts)])
        require_few(counts[shape].sum())
        region, piece = spread((np.cumsum(counts) - counts)[shape], counts[shape])
        base = address[region]
        return region, base + np.concatenate(starts)[piece], base + np.concatenate(ends)[piece]
