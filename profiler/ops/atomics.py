"""While an atomic mode is set, a copy to global memory combines its elements with those that are there."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.ops.support import require_call, require_type
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array, element_type
from aicprof.profiler.recording.flows import Flow, ScalarArgument
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.state.registers import Atomic
from aicprof.profiler.recording.tensors import GlobalArray

_How = Literal["add", "max", "min"]
_COMBINE: dict[_How, np.ufunc] = {"add": np.add, "max": np.maximum, "min": np.minimum}
_TYPES = ("int8", "int16", "half", "bfloat16", "int32", "float")  # those of the API reference


def set_atomic(how: _How | None, dtype: DTypeLike = np.float32) -> None:
    """Sets how later copies combine with global memory. `None` goes back to plain copies."""
    element = element_type(dtype)
    if NAMES[element] not in _TYPES:
        raise KernelError(
            Message(
                "the chip has no atomic copy of {dtype}: use {types}", dtype=element, types=listed(_TYPES)
            )
        )
    core = current_core()
    if how is None:
        core.set_mode("atomic", None)
        return
    call = f"SetAtomic{how.title()}"
    require_call(call)
    require_type(call, NAMES[element])
    core.registers.atomic_combine = _COMBINE[how]
    core.set_mode("atomic", Atomic(_COMBINE[how], element))


def set_atomic_type(dtype: DTypeLike) -> None:
    """Makes later copies atomic, with the operation that was last set."""
    combine = current_core().registers.atomic_combine
    set_atomic(next(how for how, ufunc in _COMBINE.items() if ufunc is combine), dtype)


def set_atomic_operation(how: _How) -> None:
    """Sets the operation alone. It applies once a type has made copies atomic."""
    core = current_core()
    require_call(f"SetAtomic{how.title()}")
    core.registers.atomic_combine = _COMBINE[how]
    if atomic := core.registers.atomic:
        core.set_mode("atomic", atomic._replace(combine=_COMBINE[how]))


def atomically(
    atomic: Atomic, planner: Callable[..., Plan | None], dst: GlobalArray, *args: object
) -> Plan | None:
    """The plan of `planner`'s copy, changed so that it combines with what `dst` holds."""
    plan = planner(dst, *args)
    if plan is None or plan.compute is None:
        return plan
    copy = plan.compute
    target, *sources = plan.form.operands
    if target.size_bytes % atomic.dtype.itemsize:
        raise KernelError(
            Message(
                "rows of {size_bytes} B hold no whole {dtype}: set the copy's own type as atomic",
                size_bytes=target.size_bytes,
                dtype=atomic.dtype,
            )
        )

    def compute(offset: int) -> None:
        shape, strides = (target.repeats, target.size_bytes), (target.stride, 1)
        rows: Array = np.ndarray(shape, np.uint8, dst.data, offset, strides).view(atomic.dtype)
        before = rows.copy()
        copy(offset)
        atomic.combine(before, rows, out=rows)

    (flow,) = plan.flows
    target_cells = dst.rows(target, atomic.dtype.itemsize)

    def rule(scalar: ScalarArgument, in_target: Array, *in_sources: Array) -> Array:
        copied = flow.rule(scalar, *in_sources)
        in_bytes = copied.repeat(flow.into.itemsize, -1) if copied.dtype == bool else copied.view(np.uint8)
        unwritten: Array = (in_bytes.view(in_target.dtype) | in_target) != 0
        return unwritten

    form = replace(plan.form, operands=(replace(target, reads=True), *sources))
    return Plan(form, compute, [Flow(target_cells, (target_cells, *flow.sources), rule)])
