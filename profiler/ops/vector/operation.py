"""The shapes of a regular Vector operation: one that works lane by lane.

Every one has two forms: `add(dst, a, b, count)`, and `add(dst, a, b, mask=, repeat=, params=)`.
"""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.ops.vector.casts import RoundMode, convert
from aicprof.profiler.ops.vector.repeats import (
    BinaryRepeatParams,
    Mask,
    RepeatParams,
    Repeats,
    UnaryRepeatParams,
    lane_by_lane,
    vector_form,
    widest,
)
from aicprof.profiler.ops.vector.saturation import with_saturation
from aicprof.profiler.ops.vector.unwritten_bits import BitRule
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array, DType, Number
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.shadows.unwritten_number import UnwrittenNumber
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_one_type

SOURCE_NAMES = ((), ("src",), ("src0", "src1"))  # by the number of sources
_CHAINING_TYPES = ("half", "float", "int32")  # those for which `Operation.chains` holds


def as_element(op: str, value: Number | UnwrittenNumber, dtype: DType) -> np.generic | UnwrittenNumber:
    """A call's scalar as an element of `dtype`. An unwritten one stays unwritten."""
    if isinstance(value, UnwrittenNumber):
        return value.like(dtype.type(value.value))
    if not isinstance(value, int | float | np.generic):
        raise KernelError(
            Message(
                "{op} needs a number here, not a {type}: read one with get_value",
                op=op,
                type=type(value).__name__,
            )
        )
    element: np.generic = dtype.type(value)
    return element


@dataclass(eq=False, repr=False)
class Operation:
    """Its types and cycles are those that the chip file lists for its name, and those of `types`."""

    name: str
    function: Callable[..., Any]
    _: KW_ONLY
    accumulates: bool = False  # `dst` is its first source too
    converts: bool = False  # `dst` may have another type. Unless it accumulates, the result is rounded once
    cost_class: str = ""  # the operation whose cycles `types` take
    types: tuple[str, ...] = ()  # unless they are among the architecture's `missing_types`
    is_arithmetic: bool = True  # otherwise it moves or combines bits, and nothing saturates
    chains: bool = False  # with a repeat stride of 0, `src1` may be what the repeat before it wrote
    bitwise: bool = False  # the architecture's `bitwise_counts_16_bits` applies to it
    precise_alternative: Message | None = None  # given if the chip's result is much coarser than its type
    bits: BitRule | None = None  # which bits of the result are unwritten, unless that is whole elements
    aliases: tuple[str, ...] = ()  # its other names in C++

    def __repr__(self) -> str:
        return f"<Vector operation {self.name}>"


def plan(
    op: Operation,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: RepeatParams | None,
    dst: LocalTensor,
    *sources: LocalTensor,
) -> Plan | None:
    if op.bitwise and count is not None and _is_counted_in_16_bits(dst.dtype):
        _report_16_bit_count(op.name, dst.dtype)
        src0, src1 = sources
        expect_one_type(op.name, dst=dst.dtype, src0=src0.dtype, src1=src1.dtype)
        dst = dst.reinterpret_cast(np.uint16)
        sources = (src0.reinterpret_cast(np.uint16), src1.reinterpret_cast(np.uint16))
    tensors = dict(zip(SOURCE_NAMES[len(sources)], sources, strict=True))
    if op.converts:
        src_type = expect_alike_in_ub(op.name, **tensors)
        expect_alike_in_ub(op.name, dst=dst)
    else:
        src_type = expect_alike_in_ub(op.name, dst=dst, **tensors)
    variant = NAMES[src_type] if src_type == dst.dtype else f"{NAMES[src_type]}_to_{NAMES[dst.dtype]}"
    repeats = Repeats(widest(src_type, dst.dtype), count, mask, repeat, params)
    if not repeats.elements:
        return None
    target = repeats.walk("dst", dst, op.accumulates)
    walks = [repeats.walk(name, tensor) for name, tensor in tensors.items()]
    target.check_against(op.name, *walks, chains=op.chains and variant in _CHAINING_TYPES)
    core = current_core()
    if op.precise_alternative and core.recorder.computes and not core.parent:
        _report_coarse_result(op.name, variant, op.precise_alternative)
    operands = [target.operand, *(walk.operand for walk in walks)]
    form = vector_form(
        op.name, variant, operands, repeats.repeats, repeats.lanes, repeats.elements, op.cost_class, op.types
    )
    function = op.function
    if op.converts and not op.accumulates:
        function = functools.partial(_converted, function, dst.dtype)
    elif op.is_arithmetic:
        function = with_saturation(function, dst.dtype)
    read = [target, *walks] if op.accumulates else walks
    return lane_by_lane(repeats.masked(form), function, target, *read, bits=op.bits)


def _is_counted_in_16_bits(dtype: DType) -> bool:
    """Whether a bitwise call takes its count as one of 16-bit elements, though `dtype` has another size."""
    is_other_integer = dtype.kind in "iu" and dtype.itemsize in (1, 4)
    return is_other_integer and current_core().architecture.bitwise_counts_16_bits


def _report_16_bit_count(op: str, dtype: DType) -> None:
    if dtype.itemsize == 4:
        message = Message(
            "{op} has no 32-bit form. It counts 16-bit elements, so it does only half of these.", op=op
        )
        advice = Message("Use ReinterpretCast to 16 bits, with twice the count.")
    else:
        message = Message(
            "{op} has no 8-bit form. It counts 16-bit elements, so it does twice as many.", op=op
        )
        advice = Message("Use ReinterpretCast to 16 bits, with half the count.")
    current_core().report("discouraged", message, advice, op)


def _report_coarse_result(op: str, variant: str, alternative: Message) -> None:
    message = Message(
        "{op} is exact here, but on the chip it is off by over {tolerance}. "
        "A check that passes here may fail there.",
        op=op,
        tolerance="0.1%" if variant == "half" else "0.01%",
    )
    advice = Message("Where that matters, use {alternative}.", alternative=alternative)
    current_core().report("coarse-result", message, advice, op)


def _converted(function: Callable[..., Array], dtype: DType, *values: Array) -> Array:
    return convert(function(*(operand.astype(np.float64) for operand in values)), dtype, RoundMode.CAST_RINT)


class Unary(Operation):
    @repeatable
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        *,
        mask: Mask | None = None,
        repeat: int = 1,
        params: UnaryRepeatParams | None = None,
    ) -> None:
        issue(plan, self, count, mask, repeat, params, dst, src)


class Binary(Operation):
    @repeatable
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: int | None = None,
        *,
        mask: Mask | None = None,
        repeat: int = 1,
        params: BinaryRepeatParams | None = None,
    ) -> None:
        issue(plan, self, count, mask, repeat, params, dst, src0, src1)


class WithScalar(Operation):
    @repeatable
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        scalar: Number,
        count: int | None = None,
        *,
        mask: Mask | None = None,
        repeat: int = 1,
        params: UnaryRepeatParams | None = None,
    ) -> None:
        value = as_element(self.name, scalar, src.dtype)
        issue(plan, self, count, mask, repeat, params, dst, src, value=value)
