"""`Copy` and `Duplicate`, which compute nothing. In C++ they take their strides in their own way."""

from aicprof.profiler.ops.vector.operation import Operation, Unary, as_element, plan
from aicprof.profiler.ops.vector.repeats import Mask, UnaryRepeatParams
from aicprof.profiler.ops.vector.unwritten_bits import in_place
from aicprof.profiler.recording.dtypes import Number
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.tensors import LocalTensor

copy = Unary("Copy", lambda x: x, is_arithmetic=False, bits=in_place)
_DUPLICATE = Operation("Duplicate", lambda scalar: scalar, is_arithmetic=False)


@repeatable
def duplicate(
    dst: LocalTensor,
    scalar: Number,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    """Fills `dst` with one value."""
    value = as_element("Duplicate", scalar, dst.dtype)
    issue(plan, _DUPLICATE, count, mask, repeat, params, dst, value=value)
