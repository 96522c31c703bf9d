"""`Lgamma` and `Digamma`. Each computes every case for every element, and then chooses among them."""

import functools
import math
from collections.abc import Callable

import numpy as np

from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.library.formulas.trigonometry import SINE_SERIES
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.comparisons import CmpMode
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.tensors import LocalTensor

# Up to 6, ln Γ(x) is (x − root) P(x − middle) on each of these ranges, so that it is exact near its roots.
# On the first it is that for x + 1, less ln x.
_PIECES = ((0.0, 0.5, 0), (0.5, 1.5, 1), (1.5, 3.0, 2), (3.0, 6.0, 2))  # from, to, and the root
_STIRLING = (1 / 1260, -1 / 360, 1 / 12)  # in 1 / x², over x
_DIGAMMA_SERIES = (-1 / 12, 691 / 32760, -1 / 132, 1 / 240, -1 / 252, 1 / 120, -1 / 12, 0)  # in 1 / x²
_DIGAMMA_SHIFT = 10  # the series is for x + 10


@functools.cache
def _fitted(low: float, high: float, root: int, degree: int) -> list[float]:
    """The coefficients of P, the highest power first: it interpolates at Chebyshev's points."""
    angles = (np.arange(degree + 1) + 0.5) * math.pi / (degree + 1)
    offsets = np.cos(angles) * (high - low) / 2
    values = [math.lgamma(x if low else x + 1) / (x - root) for x in offsets + (low + high) / 2]
    return [*np.polyfit(offsets, values, degree).tolist()]


def _sine_of_half_turns(do: OperationChain, y: LocalTensor, turns: LocalTensor, square: LocalTensor) -> None:
    """Puts sin(π turns) into `y`, for turns from −1/2 to 1/2. It changes `turns`."""
    do(vector.muls, turns, turns, math.pi)
    do(vector.mul, square, turns, turns)
    do.polynomial(y, square, SINE_SERIES)
    do(vector.mul, y, y, turns)


def _lgamma(degree: int) -> Callable[..., None]:
    """`degree` must be odd, so that no point of the fit is a root."""

    def formula(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
        given, size, result, piece, other, spare, logarithm = scratch
        bits = spare.reinterpret_cast(uint8)
        do(moves.copy, given, x)
        do(vector.absolute, size, x)
        do(vector.ln, logarithm, size)
        do(moves.duplicate, other, 1)
        do(vector.div, other, other, size)
        do(vector.mul, piece, other, other)
        do.polynomial(result, piece, _STIRLING)
        do(vector.mul, result, result, other)
        do(vector.adds, piece, size, -0.5)
        do(vector.adds, other, logarithm, -1)
        do(vector.mul_add_dst, result, piece, other)
        do(vector.adds, result, result, (math.log(2 * math.pi) - 1) / 2)
        for low, high, root in reversed(_PIECES):
            do(vector.adds, other, size, -(low + high) / 2)
            do.polynomial(piece, other, _fitted(low, high, root, degree))
            do(vector.adds, other, size, -root)
            do(vector.mul, piece, piece, other)
            if not low:
                do(vector.sub, piece, piece, logarithm)
            do.choose(result, (size, CmpMode.LT, high), piece, result, bits)
        # Γ(−x) Γ(x) = −π / (x sin πx)
        do(cast, other, size, RoundMode.CAST_RINT)
        do(vector.sub, other, size, other)
        _sine_of_half_turns(do, piece, other, spare)
        do(vector.absolute, piece, piece)
        do(vector.ln, piece, piece)
        do(vector.add, piece, piece, logarithm)
        do(vector.add, piece, piece, result)
        do(vector.muls, piece, piece, -1)
        do(vector.adds, piece, piece, math.log(math.pi))
        do.choose(result, (given, CmpMode.LT, 0), piece, result, bits)
        do.choose(y, (size, CmpMode.EQ, math.inf), size, result, bits)

    return formula


def _digamma_of_positive(
    do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]
) -> None:
    ones, term, square = scratch
    do(vector.adds, term, x, _DIGAMMA_SHIFT)
    do(vector.div, square, ones, term)
    do(vector.ln, term, term)
    do(vector.axpy, term, square, -0.5)
    do(vector.mul, square, square, square)
    do.polynomial(y, square, _DIGAMMA_SERIES)
    do(vector.add, y, y, term)
    for step in reversed(range(_DIGAMMA_SHIFT)):
        do(vector.adds, term, x, step)
        do(vector.div, term, ones, term)
        do(vector.sub, y, y, term)


def _digamma(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """ψ(x) = ψ(1 − x) − π cot πx. At 0 it is −∞, and at the other poles NaN."""
    given, positive, reflected, ones, rest, other = scratch
    do(moves.copy, given, x)
    do(moves.duplicate, ones, 1)
    do(vector.sub, positive, ones, x)
    _digamma_of_positive(do, reflected, positive, [ones, rest, other])
    _digamma_of_positive(do, positive, given, [ones, rest, other])
    sine, cosine, bits = ones, y, other.reinterpret_cast(uint8)
    do(cast, rest, given, RoundMode.CAST_RINT)
    do(vector.sub, rest, given, rest)
    do(vector.absolute, sine, rest)
    do(vector.muls, sine, sine, -1)
    do(vector.adds, sine, sine, 0.5)
    _sine_of_half_turns(do, cosine, sine, other)
    _sine_of_half_turns(do, sine, rest, other)
    do(vector.div, cosine, cosine, sine)
    do(vector.axpy, reflected, cosine, -math.pi)
    do.choose(reflected, (sine, CmpMode.NE, 0), reflected, math.nan, bits)
    do.choose(y, (given, CmpMode.LT, 0), reflected, positive, bits)


ROWS = (
    Composition("Lgamma", _lgamma(13), 7, wide=True, formula_for_halves=_lgamma(7)),
    Composition("Digamma", _digamma, 6, wide=True),
)
