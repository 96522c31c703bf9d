"""The vendor's high-level math and activation calls, as sequences of basic Vector operations.

They take about as many steps of each kind as the vendor's library, but are not its code.
"""

import math
from collections.abc import Callable

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library import inverses, powers
from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.model.hardware import REPEAT_BYTES, round_up
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.dtypes import Number, uint8
from aicprof.profiler.recording.tensors import LocalTensor

T = LocalTensor


def _one_plus_exp(do: OperationChain, y: T, x: T, factor: float) -> None:
    do(v.muls, y, x, factor)
    do(v.exp, y, y)
    do(v.adds, y, y, 1)


def _sigmoid(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    _one_plus_exp(do, t[0], x, -1)
    do(moves.duplicate, y, 1)
    do(v.div, y, y, t[0])


def _swish(do: OperationChain, y: T, x: T, t: list[T], beta: Number = 1) -> None:
    """With no scratch tensor, `y` must not be `x`, as in the vendor's library."""
    if not t and y.address == x.address:
        raise KernelError(
            "dst and src are the same memory, which this call does not allow: give it another dst"
        )
    _one_plus_exp(do, (t or [y])[0], x, -float(beta))
    do(v.div, y, x, (t or [y])[0])


def _swiglu(do: OperationChain, y: T, x: T, t: list[T], gate: T, beta: Number) -> None:
    _swish(do, t[0], gate, t, beta)
    do(v.mul, y, x, t[0])


def _gelu(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    """x / (1 + exp(−u)) with u = √(8/π) (x + 0.044715 x³), arranged so that no exponent is positive."""
    u, numerator = t
    do(v.mul, u, x, x)
    do(v.mul, u, u, x)
    do(v.muls, u, u, 0.044715)
    do(v.add, u, u, x)
    do(v.muls, u, u, math.sqrt(8 / math.pi))
    do(v.mins, numerator, u, 0)
    do(v.exp, numerator, numerator)
    do(v.absolute, u, u)
    _one_plus_exp(do, u, u, -1)
    do(v.div, u, x, u)
    do(v.mul, y, u, numerator)


def _tanh(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    do(v.mins, t[0], x, 9)  # from here on a float's tanh is 1
    do(v.maxs, t[0], t[0], -9)
    do(v.muls, t[0], t[0], 2)
    do(v.exp, t[0], t[0])
    do(v.adds, y, t[0], -1)
    do(v.adds, t[0], t[0], 1)
    do(v.div, y, y, t[0])


# erf(x) is x P(x²) / Q(x²) within 2e-8 up to this bound: a least-squares fit, with Q's leading term 1.
_ERF_BOUND = 3.92
_ERF_P = (0.0535365699, 7.53395513, 100.940694, 1390.98783, 5045.84867, 29620.0656)
_ERF_Q = (1.0, 31.0439593, 397.066515, 3015.12432, 13221.7614, 26250.1027)


def _erf(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    square, p, q = t
    do(v.mins, y, x, _ERF_BOUND)
    do(v.maxs, y, y, -_ERF_BOUND)
    do(v.mul, square, y, y)
    do.polynomial(p, square, _ERF_P)
    do(v.mul, p, p, y)
    do.polynomial(q, square, _ERF_Q)
    do(v.div, y, p, q)


# erfc(x) is exp(-x²) P(x) / Q(x) from 0 to 10, within 3e-6 of its value: a least-squares fit.
_ERFC_P = (0.00840958277, 0.0814931545, 0.365801348, 0.938044989, 1.3827814, 1.0)
_ERFC_Q = (0.014905777, 0.144438641, 0.655878338, 1.73429305, 2.77158634, 2.51116056, 1.0)


def _erfc(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    size, sign, p, q = t
    do(v.mins, y, x, 10)
    do(v.maxs, y, y, -10)
    do(v.absolute, size, y)
    do(v.adds, sign, size, 1e-30)
    do(v.div, sign, y, sign)
    do.polynomial(p, size, _ERFC_P)
    do.polynomial(q, size, _ERFC_Q)
    do(v.div, p, p, q)
    do(v.mul, q, size, size)
    do(v.muls, q, q, -1)
    do(v.exp, q, q)
    do(v.mul, p, p, q)
    do(v.mul, p, p, sign)  # erfc(-x) is 2 - erfc(x)
    do(v.muls, sign, sign, -1)
    do(v.adds, sign, sign, 1)
    do(v.add, y, p, sign)


# π in parts that have few enough bits for their whole multiples to be exact (Cody and Waite).
_PI_PARTS = (3.140625, 9.67502593994140625e-4, math.pi - 3.140625 - 9.67502593994140625e-4)
_SINE = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(5, -1, -1))


def _sine(quarter_turns: int) -> Callable[..., None]:
    def formula(do: OperationChain, y: T, x: T, t: list[T]) -> None:
        k, rest, other = t
        do(v.muls, k, x, 1 / math.pi)
        if quarter_turns:
            do(v.adds, k, k, 0.5)
        do(cast, k, k, RoundMode.CAST_RINT)
        for index, part in enumerate(_PI_PARTS):
            do(v.muls, other, k, part)
            do(v.sub, rest, rest if index else x, other)
        if quarter_turns:
            do(v.adds, rest, rest, math.pi / 2)
        do(v.muls, other, k, 0.5)  # the sign is 1 + 4 floor(k / 2) − 2 k
        do(cast, other, other, RoundMode.CAST_FLOOR)
        do(v.muls, other, other, 4)
        do(v.muls, k, k, -2)
        do(v.add, k, k, other)
        do(v.adds, k, k, 1)
        do(v.mul, other, rest, rest)
        do.polynomial(y, other, _SINE)
        do(v.mul, y, y, rest)
        do(v.mul, y, y, k)

    return formula


def _tan(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    """The cosine is the sine of what is left to 90°, which stays exact near there."""
    k, rest, other, sine = t
    do(v.muls, k, x, 1 / math.pi)
    do(cast, k, k, RoundMode.CAST_RINT)
    for index, part in enumerate(_PI_PARTS):
        do(v.muls, other, k, part)
        do(v.sub, rest, rest if index else x, other)
    do(v.absolute, k, rest)
    do(v.muls, k, k, -1)
    do(v.adds, k, k, _PI_PARTS[0] / 2)
    do(v.adds, k, k, (math.pi - _PI_PARTS[0]) / 2)
    for into, angle in ((sine, rest), (rest, k)):
        do(v.mul, other, angle, angle)
        do.polynomial(into, other, _SINE)
        do(v.mul, into, into, angle)
    do(v.div, y, sine, rest)


def _geglu(do: OperationChain, y: T, x: T, t: list[T], gate: T) -> None:
    do(v.mul, t[0], gate, gate)
    do(v.adds, t[0], t[0], 1 / 0.044715)
    do(v.mul, t[0], t[0], gate)
    _one_plus_exp(do, t[0], t[0], -0.044715 * math.sqrt(8 / math.pi))
    do(v.div, t[0], gate, t[0])
    do(v.mul, y, x, t[0])


def _reglu(do: OperationChain, y: T, x: T, t: list[T], gate: T) -> None:
    do(v.maxs, t[0], gate, 0)
    do(v.mul, y, x, t[0])


def _axpy(do: OperationChain, y: T, x: T, t: list[T], other: T, factor: Number) -> None:
    """`x` is dst as it was."""
    do(v.muls, t[0], other, float(factor))
    do(v.add, y, x, t[0])


def _hyperbolic(combine: Callable[..., None]) -> Callable[..., None]:
    def formula(do: OperationChain, y: T, x: T, t: list[T]) -> None:
        do(v.muls, t[0], x, -1)
        for into, outof in ((t[0], t[0]), (y, x)):  # halved in the exponent, which overflows later
            do(v.adds, into, outof, -math.log(2))
            do(v.exp, into, into)
        do(combine, y, y, t[0])

    return formula


def _logarithm(base: float) -> Callable[..., None]:
    def formula(do: OperationChain, y: T, x: T, _: list[T]) -> None:
        do(v.ln, y, x)
        do(v.muls, y, y, 1 / math.log(base))

    return formula


def _rounding(name: str, mode: RoundMode) -> Composition:
    return Composition(name, lambda do, y, x, _: do(cast, y, x, mode), wide=True)


def _fraction(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    do(cast, t[0], x, RoundMode.CAST_TRUNC)
    do(v.sub, y, x, t[0])


def _sign(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    copy, bits = t[0], t[1].reinterpret_cast(uint8)
    whole = OperationChain(
        round_up(do.count, REPEAT_BYTES // x.dtype.itemsize)
    )  # Compare takes whole repeats
    do(v.adds, copy, x, 0)
    do(moves.duplicate, y, 0)
    for mode, value in ((CmpMode.LE, 1), (CmpMode.GE, -1)):
        whole(compare_scalar, bits, copy, 0, mode)
        do(select, y, bits, y, value)


def _xor(do: OperationChain, y: T, x: T, t: list[T], other: T) -> None:
    do(v.bitwise_and, t[0], x, other)
    do(v.bitwise_or, y, x, other)
    do(v.bitwise_not, t[0], t[0])
    do(v.bitwise_and, y, y, t[0])


COMPOSITIONS = {
    each.name: each
    for each in (
        Composition("Sigmoid", _sigmoid, 1),
        Composition("Silu", _swish),
        Composition("Swish", _swish),
        Composition("SwiGLU", _swiglu, 1),
        Composition("Gelu", _gelu, 2),
        Composition("FasterGelu", lambda do, y, x, t: _swish(do, y, x, t, 1.702), 1),
        Composition("Tanh", _tanh, 1, wide=True),
        Composition("Erf", _erf, 3, wide=True),
        Composition("Erfc", _erfc, 4, wide=True),
        Composition("Sin", _sine(0), 3, wide=True),
        Composition("Cos", _sine(1), 3, wide=True),
        Composition("Sinh", _hyperbolic(v.sub), 1, wide=True),
        Composition("Cosh", _hyperbolic(v.add), 1, wide=True),
        Composition("Log", lambda do, y, x, _: do(v.ln, y, x)),
        Composition("Log2", _logarithm(2), wide=True),
        Composition("Log10", _logarithm(10)),
        Composition("ClampMax", lambda do, y, x, _, bound: do(v.mins, y, x, bound)),
        Composition("ClampMin", lambda do, y, x, _, bound: do(v.maxs, y, x, bound)),
        _rounding("Floor", RoundMode.CAST_FLOOR),
        _rounding("Ceil", RoundMode.CAST_CEIL),
        _rounding("Round", RoundMode.CAST_RINT),
        _rounding("Trunc", RoundMode.CAST_TRUNC),
        Composition("Frac", _fraction, 1, wide=True),
        Composition("Sign", _sign, 2),
        Composition("Xor", _xor, 1),
        Composition("Tan", _tan, 4, wide=True),
        Composition("GeGLU", _geglu, 1, wide=True),
        Composition("ReGlu", _reglu, 1, wide=True),
        Composition("Axpy", _axpy, 1, wide=True),
        *inverses.ROWS,
        *powers.ROWS,
    )
} | {"PowerOfScalar": powers.POWER_OF_SCALAR}
