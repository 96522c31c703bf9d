"""The arithmetic of `ShiftLeft` and `ShiftRight`."""

from typing import Any

import numpy as np

from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array


def left(x: Array, bits: Any) -> Any:
    """A signed element keeps its sign bit."""
    shifted = np.left_shift(x, _checked("ShiftLeft", x, bits))
    if x.dtype.kind == "u" or not ((shifted ^ x) < 0).any():
        return shifted
    current_core().recorder.note(
        "ShiftLeft keeps the sign bit of a signed element, as the reference says. To shift into that bit, "
        "use "
        "an unsigned type."
    )
    return shifted ^ (shifted ^ x) & np.iinfo(x.dtype).min


def right(x: Array, bits: Any) -> Any:
    return np.right_shift(x, _checked("ShiftRight", x, bits))


def right_rounded(x: Array, bits: Any) -> Any:
    """It adds the last bit that was shifted out of a signed element."""
    return right(x, bits) + (x >> bits - 1 & 1 if bits and x.dtype.kind == "i" else 0)


def _checked(op: str, x: Array, bits: Any) -> Any:
    if not 0 <= bits <= (most := 8 * x.dtype.itemsize):
        message = f"{op} shifts by a number of bits outside 0 to {most}, which is undefined on the chip."
        current_core().report("invalid-argument", message, "Keep it in that range.", op)
    return bits
