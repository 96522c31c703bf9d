"""What one call leaves in a core for later ones. Each block starts with them fresh."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.recording.dtypes import Array, DType

FULL_MASK = 2**128 - 1


class Atomic(NamedTuple):
    combine: np.ufunc
    dtype: DType


class UnitFlag(NamedTuple):
    """Bytes of L0C that `Mmad` has handed to `Fixpipe`, or the other way, and that are not yet taken."""

    event: str
    start: int
    end: int


@dataclass
class Registers:
    mask: int = FULL_MASK
    mask_counts: bool = False  # whether `mask` is a number of elements, and not a bit for each
    atomic: Atomic | None = None
    pad_bytes: bytes | None = None
    compared: Array = field(default_factory=lambda: np.zeros(16, np.uint8))
    reduced: Any = 0  # the last whole sum, or the index of the last maximum or minimum
    gathered: int = 0
    unit_flags: list[UnitFlag] = field(default_factory=list)
    fixpipe: dict[str, Any] = field(default_factory=dict)
