"""The vendor's high-level math and activation calls, as sequences of basic Vector operations.

They take about as many steps of each kind as the vendor's library, but are not its code.
"""

import math
from collections.abc import Callable

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.library.formulas import gammas, inverses, powers, trigonometry
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode, compare_scalar, select
from aicprof.profiler.recording.dtypes import Number, uint8
from aicprof.profiler.recording.tensors import LocalTensor


def _one_plus_exp(do: OperationChain, y: LocalTensor, x: LocalTensor, factor: float) -> None:
    do(vector.muls, y, x, factor)
    do(vector.exp, y, y)
    do(vector.adds, y, y, 1)


def _sigmoid(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    (denominator,) = scratch
    _one_plus_exp(do, denominator, x, -1)
    do(moves.duplicate, y, 1)
    do(vector.div, y, y, denominator)


def _swish(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], beta: Number = 1
) -> None:
    """With no scratch tensor, `y` must not be `x`, as in the vendor's library."""
    if not scratch and y.address == x.address:
        raise KernelError(
            Message("dst and src are the same memory, which this call does not allow: give it another dst")
        )
    denominator = scratch[0] if scratch else y
    _one_plus_exp(do, denominator, x, -float(beta))
    do.divide(y, x, denominator)


def _swiglu(
    do: OperationChain,
    y: LocalTensor,
    x: LocalTensor,
    scratch: list[LocalTensor],
    gate: LocalTensor,
    beta: Number,
) -> None:
    (swish,) = scratch
    _swish(do, swish, gate, scratch, beta)
    do(vector.mul, y, x, swish)


def _gelu(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """x / (1 + exp(−u)) with u = √(8/π) (x + 0.044715 x³), arranged so that no exponent is positive."""
    u, numerator = scratch
    do(vector.mul, u, x, x)
    do(vector.mul, u, u, x)
    do(vector.muls, u, u, 0.044715)
    do(vector.add, u, u, x)
    do(vector.muls, u, u, math.sqrt(8 / math.pi))
    do(vector.mins, numerator, u, 0)
    do(vector.exp, numerator, numerator)
    do(vector.absolute, u, u)
    _one_plus_exp(do, u, u, -1)
    do.divide(u, x, u)
    do(vector.mul, y, u, numerator)


def _faster_gelu_v2(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """x (sgn(x) (a (min(|x| / √2, b) − b)² + 1/2) + 1/2), with the page's a and b."""
    curve, sign, size = scratch
    do(vector.muls, curve, x, 0.7071)
    do(vector.absolute, curve, curve)
    do(vector.mins, curve, curve, 1.769)
    do(vector.adds, curve, curve, -1.769)
    do(vector.mul, curve, curve, curve)
    do(vector.muls, curve, curve, -0.1444)
    do(vector.adds, curve, curve, 0.5)
    do(vector.adds, sign, x, 1e-12)
    do(vector.absolute, size, sign)
    do.divide(sign, sign, size)
    do(vector.mul, curve, curve, sign)
    do(vector.adds, curve, curve, 0.5)
    do(vector.mul, y, x, curve)


def _tanh(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    (power,) = scratch
    do(vector.mins, power, x, 9)  # from here on a float's tanh is 1
    do(vector.maxs, power, power, -9)
    do(vector.muls, power, power, 2)
    do(vector.exp, power, power)
    do(vector.adds, y, power, -1)
    do(vector.adds, power, power, 1)
    do(vector.div, y, y, power)


# erf(x) is x P(x²) / Q(x²) within 2e-8 up to this bound: a least-squares fit, with Q's leading term 1.
_ERF_BOUND = 3.92
_ERF_P = (0.0535365699, 7.53395513, 100.940694, 1390.98783, 5045.84867, 29620.0656)
_ERF_Q = (1.0, 31.0439593, 397.066515, 3015.12432, 13221.7614, 26250.1027)


def _erf(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    square, p, q = scratch
    do(vector.mins, y, x, _ERF_BOUND)
    do(vector.maxs, y, y, -_ERF_BOUND)
    do(vector.mul, square, y, y)
    do.polynomial(p, square, _ERF_P)
    do(vector.mul, p, p, y)
    do.polynomial(q, square, _ERF_Q)
    do(vector.div, y, p, q)


# erfc(x) is exp(-x²) P(x) / Q(x) from 0 to 10, within 3e-6 of its value: a least-squares fit.
_ERFC_P = (0.00840958277, 0.0814931545, 0.365801348, 0.938044989, 1.3827814, 1.0)
_ERFC_Q = (0.014905777, 0.144438641, 0.655878338, 1.73429305, 2.77158634, 2.51116056, 1.0)


def _erfc(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    size, sign, p, q = scratch
    do(vector.mins, y, x, 10)
    do(vector.maxs, y, y, -10)
    do(vector.absolute, size, y)
    do(vector.adds, sign, size, 1e-30)
    do(vector.div, sign, y, sign)
    do.polynomial(p, size, _ERFC_P)
    do.polynomial(q, size, _ERFC_Q)
    do(vector.div, p, p, q)
    do(vector.mul, q, size, size)
    do(vector.muls, q, q, -1)
    do(vector.exp, q, q)
    do(vector.mul, p, p, q)
    do(vector.mul, p, p, sign)  # erfc(-x) is 2 - erfc(x)
    do(vector.muls, sign, sign, -1)
    do(vector.adds, sign, sign, 1)
    do(vector.add, y, p, sign)


def _geglu(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], gate: LocalTensor
) -> None:
    (gelu,) = scratch
    do(vector.mul, gelu, gate, gate)
    do(vector.adds, gelu, gelu, 1 / 0.044715)
    do(vector.mul, gelu, gelu, gate)
    _one_plus_exp(do, gelu, gelu, -0.044715 * math.sqrt(8 / math.pi))
    do(vector.div, gelu, gate, gelu)
    do(vector.mul, y, x, gelu)


def _reglu(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], gate: LocalTensor
) -> None:
    (relu,) = scratch
    do(vector.maxs, relu, gate, 0)
    do(vector.mul, y, x, relu)


def _axpy(
    do: OperationChain,
    y: LocalTensor,
    x: LocalTensor,
    scratch: list[LocalTensor],
    other: LocalTensor,
    factor: Number,
) -> None:
    """`x` is dst as it was."""
    (product,) = scratch
    do(vector.muls, product, other, float(factor))
    do(vector.add, y, x, product)


def _hyperbolic(combine: Callable[..., None]) -> Callable[..., None]:
    def formula(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
        (falling,) = scratch
        do(vector.muls, falling, x, -1)
        for into, exponent in ((falling, falling), (y, x)):  # halved in the exponent, which overflows later
            do(vector.adds, into, exponent, -math.log(2))
            do(vector.exp, into, into)
        do(combine, y, y, falling)

    return formula


def _logarithm(base: float) -> Callable[..., None]:
    def formula(do: OperationChain, y: LocalTensor, x: LocalTensor, _: list[LocalTensor]) -> None:
        do(vector.ln, y, x)
        do(vector.muls, y, y, 1 / math.log(base))

    return formula


def _rounding(name: str, mode: RoundMode) -> Composition:
    return Composition(name, lambda do, y, x, _: do(cast, y, x, mode), wide=True)


def _fraction(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    (whole,) = scratch
    do(cast, whole, x, RoundMode.CAST_TRUNC)
    do(vector.sub, y, x, whole)


def _sign(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """NaN is neither above nor below 0, and so gives 0."""
    copy, bits = scratch[0], scratch[1].reinterpret_cast(uint8)
    in_whole_repeats = do.in_whole_repeats(x.dtype)
    do(vector.adds, copy, x, 0)
    do(moves.duplicate, y, 1)
    in_whole_repeats(compare_scalar, bits, copy, 0, CmpMode.GT)
    do(select, y, bits, y, 0)
    in_whole_repeats(compare_scalar, bits, copy, 0, CmpMode.LT)
    do(moves.duplicate, copy, -1)
    do(select, y, bits, copy, y)


def exclusive_or(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor], other: LocalTensor
) -> None:
    (not_both,) = scratch
    do(vector.bitwise_and, not_both, x, other)
    do(vector.bitwise_or, y, x, other)
    do(vector.bitwise_not, not_both, not_both)
    do(vector.bitwise_and, y, y, not_both)


COMPOSITIONS = {
    composition.name: composition
    for composition in (
        Composition("Sigmoid", _sigmoid, 1),
        Composition("Silu", _swish),
        Composition("Swish", _swish),
        Composition("SwiGLU", _swiglu, 1),
        Composition("Gelu", _gelu, 2),
        Composition("FasterGelu", lambda do, y, x, scratch: _swish(do, y, x, scratch, 1.702), 1),
        Composition("FasterGeluV2", _faster_gelu_v2, 3, wide=True),
        Composition("Tanh", _tanh, 1, wide=True),
        Composition("Erf", _erf, 3, wide=True),
        Composition("Erfc", _erfc, 4, wide=True),
        Composition("Sinh", _hyperbolic(vector.sub), 1, wide=True),
        Composition("Cosh", _hyperbolic(vector.add), 1, wide=True),
        Composition("Log", lambda do, y, x, _: do(vector.ln, y, x)),
        Composition("Log2", _logarithm(2), wide=True),
        Composition("Log10", _logarithm(10)),
        Composition("ClampMax", lambda do, y, x, _, bound: do(vector.mins, y, x, bound)),
        Composition("ClampMin", lambda do, y, x, _, bound: do(vector.maxs, y, x, bound)),
        _rounding("Floor", RoundMode.CAST_FLOOR),
        _rounding("Ceil", RoundMode.CAST_CEIL),
        _rounding("Round", RoundMode.CAST_RINT),
        _rounding("Trunc", RoundMode.CAST_TRUNC),
        Composition("Frac", _fraction, 1, wide=True),
        Composition("Sign", _sign, 2),
        Composition("Xor", exclusive_or, 1),
        Composition("GeGLU", _geglu, 1, wide=True),
        Composition("ReGlu", _reglu, 1, wide=True),
        Composition("Axpy", _axpy, 1, wide=True),
        *gammas.ROWS,
        *trigonometry.ROWS,
        *inverses.ROWS,
        *powers.ROWS,
    )
} | {"PowerOfScalar": powers.POWER_OF_SCALAR}
