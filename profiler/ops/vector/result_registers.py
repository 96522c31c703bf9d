"""The registers in which Vector instructions leave a result for the scalar unit."""

from typing import Any

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType
from aicprof.profiler.recording.flows import COUNTED, EXTREME, REDUCED

_COUNT_BITS = 16


def accumulated_bits() -> Any:
    """`GetAccVal`: the bits of the last whole sum."""
    core = current_core()
    require_call("GetAccVal")
    core.require_data("GetAccVal", REDUCED)
    bits = int.from_bytes(np.asarray(core.registers.results.reduced).tobytes(), "little")
    return core.shadows.number(bits, REDUCED)


def extreme_bits(dtype: DType | None) -> Any:
    """The bits of the last maximum or minimum, which should be of `dtype`, and from bit 32 on its index."""
    core, call = current_core(), "GetReduceRepeatMaxMinSpr"
    require_call("GetReduceMaxMinCount")
    core.require_data(call, EXTREME)
    extreme = core.registers.results.extreme
    if extreme is None or (dtype is not None and dtype != extreme.dtype):
        message = Message("{call} follows no maximum or minimum of its own type.", call=call)
        advice = Message("Call it after ReduceRepeat, ReduceMax or ReduceMin, with the type of their dst.")
        core.report("invalid-argument", message, advice, call)
    # The limit is that of Ascend C's call. The vendor's library uses the bare intrinsic in counter mode.
    elif dtype is not None and not extreme.is_promised:
        message = Message("{call} follows a reduction with gaps, or in counter mode.", call=call)
        advice = Message("Use a srcBlkStride of 1, a srcRepStride of 8 and the normal mask, or read its dst.")
        core.report("invalid-argument", message, advice, call)
    return core.shadows.number(extreme.word() if extreme else 0, EXTREME)


def gathered_count() -> Any:
    """How many elements the last `GatherMask` kept."""
    core = current_core()
    return core.shadows.number(core.registers.results.gathered, COUNTED)


def merged_counts() -> Any:
    """`GetMrgSortResult`: how many elements the last merge took from each list, packed into one word."""
    core = current_core()
    counts = sum(count << _COUNT_BITS * place for place, count in enumerate(core.registers.results.merged))
    return core.shadows.number(counts, COUNTED)
