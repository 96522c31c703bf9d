"""The one path by which a call of the kernel API becomes an instruction. plans.py explains planners."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ParamSpec, Protocol, TypeVar

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import VARIES
from aicprof.profiler.recording.core import current_core, running
from aicprof.profiler.recording.dtypes import DType
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.shadows.unwritten_number import value_of

COUNT_EVERY = 2**16  # instructions of a block: then their limit is checked, and progress is shown
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class GlobalWindow(Protocol):
    """What an instruction needs of its global tensor."""

    offset: int
    size_bytes: int
    dtype: DType

    def overrun(self, reach_bytes: int, writes: bool) -> None: ...


def issue(
    planner: Callable[..., Plan | None], *args: Hashable, gm: GlobalWindow | None = None, value: Any = None
) -> int | None:
    """Records and computes one instruction. Returns the index of its form, or None if there is nothing to do.

    `planner(*args)` is called only the first time. It returns None where the chip would do nothing. What may
    differ between passes is not among `args`: the global tensor `gm`, or the scalar `value`.

    Every call of every kernel passes through here, so the common case calls as few functions as it can.
    """
    core = running.core
    if core is None or running.ahead:
        core = current_core()
    registers = core.registers
    key = (core.site(), registers.parent, registers.mask_is_kept, planner, args)
    try:
        prepared = core.plans.get(key)
    except TypeError:
        raise _unhashable(args) from None
    if prepared is None:
        with core.report.holding() as reported:
            plan = planner(*args)
        if plan is None:
            return None
        prepared = core.plans[key] = core.prepare(plan, reported, None if gm is None else gm.dtype)
    if not prepared:
        return None

    form, gm_operand, forms = prepared.form, prepared.gm, core.forms
    for slot in prepared.slots:
        if slot.number in core.barred:
            core.use_barred(slot)
    for hazard in prepared.hazards:
        core.recorder.hazards[hazard] += 1
    offset = 0
    if gm is not None:
        if gm_operand and gm_operand.span > gm.size_bytes:
            gm.overrun(gm_operand.span, gm_operand.writes)
        value = offset = gm.offset
    elif value is not None:
        scalar = value_of(value)
        if core.recorder.scalars.setdefault(form, scalar) != scalar:
            core.recorder.scalars[form] = VARIES

    if core.scalar_run is not None:
        core.end_scalar_run()
    forms.append(form)
    core.offsets.append(offset)
    if not len(forms) % COUNT_EVERY:
        core.recorder.keep_count(len(forms))
    if prepared.compute is not None or gm_operand is not None:
        core.on_act(prepared, len(forms) - 1, value, offset)
    return form


def _unhashable(args: tuple[object, ...]) -> KernelError:
    type_name = next((type(arg).__name__ for arg in args if not isinstance(arg, Hashable)), "list")
    return KernelError(
        Message(
            "an argument is a {type}: give tensors and numbers, and a bit mask as a tuple of two words",
            type=type_name,
        )
    )


@contextlib.contextmanager
def parts_of(call: str) -> Iterator[None]:
    """Within it, instructions are recorded as parts of one call of the user's. The outermost call counts."""
    registers = current_core().registers
    outer = registers.parent
    registers.parent = outer or call
    try:
        yield
    finally:
        registers.parent = outer


def composite(call: str) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Marks a function as the implementation of one call that takes several instructions."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        @functools.wraps(function)
        def recorded(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            with parts_of(call):
                return function(*args, **keywords)

        return recorded

    return decorate
