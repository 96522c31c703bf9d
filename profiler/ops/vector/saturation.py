"""What becomes of a result that its type cannot hold. The core has three switches, named by `SaturationMode`.

FLOAT: an infinite half or bfloat16 becomes the largest finite one, and NaN becomes 0. Floats are left alone.
INT: integer arithmetic stops at the ends of its type, and does not wrap round.
CAST: so does a conversion to an integer. Only this one is on at first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from aicprof.profiler.ops.support import require_call
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, bfloat16, half

_LARGEST = {half: 65504.0, bfloat16: (2 - 2**-7) * 2.0**127}  # of the floats that can saturate


def set_saturation(mode: str, saturates: bool) -> None:
    require_call("SetSaturationFlag")
    registers = current_core().registers.vector
    registers.saturating = registers.saturating | {mode} if saturates else registers.saturating - {mode}


def is_saturating(mode: str) -> bool:
    return mode in current_core().registers.vector.saturating


def saturated(values: Array) -> Array:
    """The results of some arithmetic on floats, as the switch FLOAT leaves them."""
    if not is_saturating("FLOAT") or values.dtype not in _LARGEST:
        return values
    largest = _LARGEST[values.dtype]
    finite: Array = np.nan_to_num(values.astype(np.float32), posinf=largest, neginf=-largest)
    return finite.astype(values.dtype)


def with_saturation(function: Callable[..., Any], dtype: DType) -> Callable[..., Any]:
    """Returns arithmetic whose result is of `dtype`, as it is under the switches of the moment."""
    if dtype in _LARGEST:
        return lambda *operands: saturated(function(*operands).astype(dtype, copy=False))
    if dtype.kind != "i":
        return function
    limits = np.iinfo(dtype)

    def integers(*operands: Array) -> Any:
        if not is_saturating("INT"):
            return function(*operands)
        return function(*(operand.astype(np.int64) for operand in operands)).clip(limits.min, limits.max)

    return integers
