"""`Power`, `Fmod`, and `Exp` with a series."""

import math

from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode
from aicprof.profiler.ops.vector.reductions import reduce_sum
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number, float32, int32, uint8
from aicprof.profiler.recording.tensors import LocalTensor


def _power(
    do: OperationChain,
    y: LocalTensor,
    x: LocalTensor | Number,
    scratch: list[LocalTensor],
    exponent: LocalTensor | Number,
) -> None:
    """exp(e ln |x|), with the cases of C's `pow`."""
    base, power, result, other, spare = scratch
    bits = spare.reinterpret_cast(uint8)

    def keep_where(
        values: LocalTensor, mode: CmpMode, bound: float, into: LocalTensor, otherwise: LocalTensor | float
    ) -> None:
        do.choose(into, (values, mode, bound), into, otherwise, bits)

    for into, given in ((base, x), (power, exponent)):
        if isinstance(given, LocalTensor):
            do(vector.adds, into, given, 0)
        else:
            do(moves.duplicate, into, given)
    if y.dtype == int32:
        _power_of_integers(do, y, scratch)
        return
    do(vector.absolute, result, base)
    do(vector.ln, result, result)
    do(vector.mul, result, result, power)
    do(vector.exp, result, result)
    # This gives 1 for an even power, −1 for an odd one, and a value between them for all others.
    do(vector.muls, other, power, 0.5)
    do(cast, y, other, RoundMode.CAST_FLOOR)
    do(vector.sub, other, other, y)
    do(vector.muls, y, other, -4)
    do(vector.adds, y, y, 1)
    do(vector.absolute, other, y)
    keep_where(other, CmpMode.EQ, 1, y, math.nan)
    do(vector.absolute, other, power)
    keep_where(other, CmpMode.NE, math.inf, y, 1)
    keep_where(base, CmpMode.LT, 0, y, 1)
    do(vector.mul, y, y, result)
    do(moves.duplicate, other, 1)
    do.choose(y, (power, CmpMode.EQ, 0), other, y, bits)
    do.choose(y, (base, CmpMode.EQ, 1), other, y, bits)


def _power_of_integers(do: OperationChain, y: LocalTensor, scratch: list[LocalTensor]) -> None:
    """Squares and multiplies until no power has a bit left, so the time depends on the largest power."""
    base, power, factor, bit, spare = scratch
    floats, ones = spare.reinterpret_cast(float32), bit.reinterpret_cast(float32)
    current_core().require_data(Message("Power of integers"))
    # A negative power takes the whole part of 1 / base as its base.
    do(cast, floats, base, RoundMode.CAST_NONE)
    do(moves.duplicate, ones, 1)
    do(vector.div, floats, ones, floats)
    do(cast, factor, floats, RoundMode.CAST_TRUNC)
    do(vector.shift_right, bit, power, 31)  # −1 where the power is negative
    do(vector.sub, factor, base, factor)
    do(vector.mul, factor, factor, bit)
    do(vector.add, base, base, factor)
    do(vector.muls, bit, power, -1)
    do(vector.maximum, power, power, bit)
    do(moves.duplicate, y, 1)
    while True:
        do(cast, floats, power, RoundMode.CAST_NONE)
        do(reduce_sum, floats, floats, floats)
        if not floats.get_value(0) > 0:
            return
        do(vector.shift_right, spare, power, 1)
        do(vector.muls, bit, spare, -2)
        do(vector.add, bit, bit, power)
        do(moves.copy, power, spare)
        do(vector.adds, factor, base, -1)  # the base where the bit is set, and else 1
        do(vector.mul, factor, factor, bit)
        do(vector.adds, factor, factor, 1)
        do(vector.mul, y, y, factor)
        do(vector.mul, base, base, base)


def _fmod(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], divisor: LocalTensor
) -> None:
    (multiple,) = scratch
    do(vector.div, multiple, x, divisor)
    do(cast, multiple, multiple, RoundMode.CAST_TRUNC)
    do(vector.mul, multiple, multiple, divisor)
    do(vector.sub, y, x, multiple)


def _exp(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], terms: Number
) -> None:
    """The Vector unit's Exp for the whole part of x, and a series of so many terms for the rest."""
    if not terms:
        do(vector.exp, y, x)
        return
    whole, rest = scratch
    do(vector.mins, rest, x, 100)
    do(vector.maxs, rest, rest, -120)
    do(cast, whole, rest, RoundMode.CAST_FLOOR)
    do(vector.sub, rest, rest, whole)
    do(vector.exp, whole, whole)
    do.polynomial(y, rest, [1 / math.factorial(power) for power in range(int(terms), -1, -1)])
    do(vector.mul, y, y, whole)


POWER_OF_SCALAR = Composition(
    "Power", lambda do, y, x, scratch, base: _power(do, y, base, scratch, x), 5, wide=True
)
ROWS = (
    Composition("Power", _power, 5, wide=True),
    Composition("Fmod", _fmod, 1, wide=True),
    Composition("Exp", _exp, 2, wide=True),
)
