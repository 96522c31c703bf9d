"""`Power`, `Fmod`, and `Exp` with a series."""

import math

from aicprof.profiler.library.chains import Composition, OperationChain, T
from aicprof.profiler.model.hardware import REPEAT_BYTES, round_up
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.dtypes import Number, uint8
from aicprof.profiler.recording.tensors import LocalTensor


def _power(do: OperationChain, y: T, x: T | Number, t: list[T], exponent: T | Number) -> None:
    """exp(e ln |x|), with the cases of C's `pow`."""
    base, power, result, other, bits = *t[:4], t[4].reinterpret_cast(uint8)
    whole = OperationChain(
        round_up(do.count, REPEAT_BYTES // y.dtype.itemsize)
    )  # Compare takes whole repeats

    def keep_where(values: T, mode: CmpMode, bound: float, into: T, otherwise: T | float) -> None:
        whole(compare_scalar, bits, values, bound, mode)
        do(select, into, bits, into, otherwise)

    for into, given in ((base, x), (power, exponent)):
        if isinstance(given, LocalTensor):
            do(v.adds, into, given, 0)
        else:
            do(moves.duplicate, into, given)
    do(v.absolute, result, base)
    do(v.ln, result, result)
    do(v.mul, result, result, power)
    do(v.exp, result, result)
    do(v.muls, other, power, 0.5)  # 1 for an even power, −1 for an odd one, and between them for all others
    do(cast, y, other, RoundMode.CAST_FLOOR)
    do(v.sub, other, other, y)
    do(v.muls, y, other, -4)
    do(v.adds, y, y, 1)
    do(v.absolute, other, y)
    keep_where(other, CmpMode.EQ, 1, y, math.nan)
    do(v.absolute, other, power)
    keep_where(other, CmpMode.NE, math.inf, y, 1)
    keep_where(base, CmpMode.LT, 0, y, 1)
    do(v.mul, y, y, result)
    keep_where(power, CmpMode.NE, 0, y, 1)
    keep_where(base, CmpMode.NE, 1, y, 1)


def _fmod(do: OperationChain, y: T, x: T, t: list[T], divisor: T) -> None:
    do(v.div, t[0], x, divisor)
    do(cast, t[0], t[0], RoundMode.CAST_TRUNC)
    do(v.mul, t[0], t[0], divisor)
    do(v.sub, y, x, t[0])


def _exp(do: OperationChain, y: T, x: T, t: list[T], terms: Number) -> None:
    """The Vector unit's own for the whole part of x, and a series of so many terms for the rest."""
    if not terms:
        do(v.exp, y, x)
        return
    whole, rest = t
    do(v.mins, rest, x, 100)
    do(v.maxs, rest, rest, -120)
    do(cast, whole, rest, RoundMode.CAST_FLOOR)
    do(v.sub, rest, rest, whole)
    do(v.exp, whole, whole)
    do.polynomial(y, rest, [1 / math.factorial(each) for each in range(int(terms), -1, -1)])
    do(v.mul, y, y, whole)


POWER_OF_SCALAR = Composition("Power", lambda do, y, x, t, base: _power(do, y, base, t, x), 5, wide=True)
ROWS = (
    Composition("Power", _power, 5, wide=True),
    Composition("Fmod", _fmod, 1, wide=True),
    Composition("Exp", _exp, 2, wide=True),
)
