"""What Vector calls leave in a core for later calls, apart from the mask."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from aicprof.profiler.recording.dtypes import Array, DType

# How the register of scales was set: with one half, with one word for 8-bit results, with the address of 16
# such words, or as raw bits that may be any of these.
DeqForm = Literal["half", "word", "table", "raw"]


class DeqScale(NamedTuple):
    word: int
    form: DeqForm


class Extreme(NamedTuple):
    """The last maximum or minimum of whole repeats. `word` works out its bits, if a kernel asks for them."""

    dtype: DType
    is_promised: bool  # the reference promises it only for a contiguous source, and not in counter mode
    word: Callable[[], int]


@dataclass
class VectorRegisters:
    # The names of `SaturationMode` that are on. By default only conversions to integers saturate.
    saturating: frozenset[str] = frozenset({"CAST"})
    deq_scale: DeqScale | None = None
    compared_by: str = ""  # the call that last wrote the register of comparisons


@dataclass
class ResultRegisters:
    """These hold data, as memory does."""

    compared: Array = field(default_factory=lambda: np.zeros(16, np.uint8))
    reduced: Any = 0  # the last whole sum, or the index of the last maximum or minimum
    gathered: int = 0
    merged: list[int] = field(default_factory=lambda: [0] * 4)
    extreme: Extreme | None = None
