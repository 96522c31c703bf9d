"""Vector operations that work lane by lane. Each is one row here, and one in the chip's cost table.

Every one has two forms: `add(dst, a, b, count)`, and `add(dst, a, b, mask=, repeat=, params=)`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.ops.vector.repeats import (
    BinaryRepeatParams,
    Mask,
    RepeatParams,
    Repeats,
    UnaryRepeatParams,
    lane_by_lane,
)
from aicprof.profiler.recording.core import Plan, issue
from aicprof.profiler.recording.dtypes import NAMES, Array, DType, Number
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

SOURCE_NAMES = ((), ("src",), ("src0", "src1"))


def as_element(op: str, value: Number, dtype: DType) -> np.generic:
    if not isinstance(value, int | float | np.generic):
        raise KernelError(f"{op} needs a number here, not a {type(value).__name__}: read one with get_value")
    element: np.generic = dtype.type(value)
    return element


class Operation:
    """One that `accumulates` gets `dst` as its first source. It rounds once, and may widen halves."""

    def __init__(self, name: str, function: Callable[..., Any], accumulates: bool = False) -> None:
        self.name, self.function, self.accumulates = name, function, accumulates

    def __repr__(self) -> str:
        return f"<Vector operation {self.name}>"


def _plan(
    op: Operation,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: RepeatParams | None,
    dst: LocalTensor,
    *sources: LocalTensor,
) -> Plan | None:
    tensors = dict(zip(SOURCE_NAMES[len(sources)], sources, strict=True))
    if op.accumulates and expect_alike_in_ub(op.name, **tensors) != expect_alike_in_ub(op.name, dst=dst):
        variant = f"{NAMES[sources[0].dtype]}_to_{NAMES[dst.dtype]}"
    else:
        variant = NAMES[expect_alike_in_ub(op.name, dst=dst, **tensors)]
    repeats = Repeats(dst.dtype, count, mask, repeat, params)
    if not repeats.elements:
        return None
    into = repeats.walk("dst", dst, op.accumulates)
    walks = [repeats.walk(name, tensor) for name, tensor in tensors.items()]
    form = repeats.form(op.name, variant, into.operand, *(walk.operand for walk in walks))
    return Plan(form, lane_by_lane(op.function, into, *[into] * op.accumulates, *walks))


class Unary(Operation):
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
        issue(_plan, self, count, mask, repeat, params, dst, src)


class Binary(Operation):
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
        issue(_plan, self, count, mask, repeat, params, dst, src0, src1)


class WithScalar(Operation):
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
        issue(
            _plan, self, count, mask, repeat, params, dst, src, value=as_element(self.name, scalar, src.dtype)
        )


def _fused(a: Array, b: Array, c: Array) -> Array:
    return a.astype(np.float64) * b + c


add = Binary("Add", np.add)
sub = Binary("Sub", np.subtract)
mul = Binary("Mul", np.multiply)
div = Binary("Div", np.divide)
maximum = Binary("Max", np.maximum)
minimum = Binary("Min", np.minimum)
bitwise_and = Binary("And", np.bitwise_and)
bitwise_or = Binary("Or", np.bitwise_or)
add_relu = Binary("AddRelu", lambda a, b: np.maximum(a + b, 0))
sub_relu = Binary("SubRelu", lambda a, b: np.maximum(a - b, 0))

mul_add_dst = Binary("MulAddDst", lambda dst, a, b: _fused(a, b, dst), accumulates=True)
fused_mul_add = Binary("FusedMulAdd", _fused, accumulates=True)
mul_add_relu = Binary("MulAddRelu", lambda dst, a, b: np.maximum(_fused(dst, a, b), 0), accumulates=True)
axpy = WithScalar("Axpy", lambda dst, x, factor: _fused(x, factor, dst), accumulates=True)

adds = WithScalar("Adds", np.add)
muls = WithScalar("Muls", np.multiply)
maxs = WithScalar("Maxs", np.maximum)
mins = WithScalar("Mins", np.minimum)
leaky_relu = WithScalar("LeakyRelu", lambda x, slope: np.where(x >= 0, x, x * slope))
shift_left = WithScalar("ShiftLeft", np.left_shift)
shift_right = WithScalar("ShiftRight", np.right_shift)

exp = Unary("Exp", np.exp)
ln = Unary("Ln", np.log)
sqrt = Unary("Sqrt", np.sqrt)
rsqrt = Unary("Rsqrt", lambda x: 1 / np.sqrt(x, dtype=np.float32))
reciprocal = Unary("Reciprocal", np.reciprocal)
absolute = Unary("Abs", np.abs)
relu = Unary("Relu", lambda x: np.maximum(x, 0))
bitwise_not = Unary("Not", np.invert)
copy = Unary("Copy", lambda x: x)

_DUPLICATE = Operation("Duplicate", lambda scalar: scalar)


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
    issue(
        _plan, _DUPLICATE, count, mask, repeat, params, dst, value=as_element("Duplicate", scalar, dst.dtype)
    )
