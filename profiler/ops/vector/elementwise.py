"""The regular Vector operations, one in each row.

After a change, run `python scripts/write_operations.py`. It writes the names of `aicprof.ascendc`, the C++
overloads and the table in the docs.
"""

from typing import Any

import numpy as np

from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.ops.vector import shifts
from aicprof.profiler.ops.vector.operation import Binary, Unary, WithScalar
from aicprof.profiler.ops.vector.saturation import saturated
from aicprof.profiler.ops.vector.unwritten_bits import in_place, of_and, of_or, of_product, of_shift, of_sum
from aicprof.profiler.recording.dtypes import Array


def _add_relu(a: Array, b: Array) -> Any:
    return np.maximum(a + b, 0)


def _sub_relu(a: Array, b: Array) -> Any:
    return np.maximum(a - b, 0)


def _multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c`. The product is rounded to the type of `c`: the reference promises no more precision."""
    total: Array = saturated(a.astype(c.dtype, copy=False) * b) + c
    return total


add = Binary("Add", np.add, chains=True, bits=of_sum)
sub = Binary("Sub", np.subtract, chains=True, bits=of_sum)
mul = Binary("Mul", np.multiply, chains=True, bits=of_product)
div = Binary("Div", np.divide)
maximum = Binary("Max", np.maximum, chains=True)
minimum = Binary("Min", np.minimum, chains=True)
bitwise_and = Binary("And", np.bitwise_and, bitwise=True, is_arithmetic=False, bits=of_and)
bitwise_or = Binary("Or", np.bitwise_or, bitwise=True, is_arithmetic=False, bits=of_or)
add_relu = Binary("AddRelu", _add_relu, chains=True)
sub_relu = Binary("SubRelu", _sub_relu, chains=True)

_TO_BYTES = ("half_to_int8", "half_to_uint8")
_NARROWED = ("half_to_int8", "float_to_half", "int16_to_int8")
mul_cast = Binary("MulCast", np.multiply, converts=True, cost_class="Mul", types=_TO_BYTES)
add_relu_cast = Binary("AddReluCast", _add_relu, converts=True, cost_class="AddRelu", types=_NARROWED)
sub_relu_cast = Binary("SubReluCast", _sub_relu, converts=True, cost_class="SubRelu", types=_NARROWED)

mul_add_dst = Binary("MulAddDst", lambda dst, a, b: _multiply_add(a, b, dst), accumulates=True, converts=True)
fused_mul_add = Binary("FusedMulAdd", _multiply_add, accumulates=True)
mul_add_relu = Binary(
    "MulAddRelu",
    lambda dst, a, b: np.maximum(_multiply_add(dst, a, b), 0),
    accumulates=True,
    aliases=("FusedMulAddRelu",),
)
axpy = WithScalar(
    "Axpy", lambda dst, x, factor: _multiply_add(x, factor, dst), accumulates=True, converts=True
)

adds = WithScalar("Adds", np.add, bits=of_sum)
muls = WithScalar("Muls", np.multiply, bits=of_product)
maxs = WithScalar("Maxs", np.maximum)
mins = WithScalar("Mins", np.minimum)
leaky_relu = WithScalar("LeakyRelu", lambda x, slope: np.where(np.signbit(x), x * slope, x))
shift_left = WithScalar("ShiftLeft", shifts.left, is_arithmetic=False, bits=of_shift(np.left_shift))
shift_right = WithScalar("ShiftRight", shifts.right, is_arithmetic=False, bits=of_shift(np.right_shift))

exp = Unary("Exp", np.exp)
ln = Unary("Ln", np.log)
sqrt = Unary("Sqrt", np.sqrt)
rsqrt = Unary(
    "Rsqrt", lambda x: 1 / np.sqrt(x, dtype=np.float32), precise_alternative=Message("Sqrt and Div")
)
reciprocal = Unary("Reciprocal", np.reciprocal, precise_alternative=verbatim("Div"))
absolute = Unary("Abs", np.abs)
relu = Unary("Relu", lambda x: np.maximum(x, 0))
bitwise_not = Unary("Not", np.invert, is_arithmetic=False, bits=in_place)

ROWS = {name: row for name, row in dict(globals()).items() if isinstance(row, Unary | Binary | WithScalar)}
