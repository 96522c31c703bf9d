"""`Sin`, `Cos` and `Tan`."""

import math
from collections.abc import Callable

from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.recording.tensors import LocalTensor

# π in parts that have few enough bits for their whole multiples to be exact (Cody and Waite).
_PI_PARTS = (3.140625, 9.67502593994140625e-4, math.pi - 3.140625 - 9.67502593994140625e-4)
SINE_SERIES = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(5, -1, -1))


def _sine(quarter_turns: int) -> Callable[..., None]:
    def formula(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
        k, rest, other = scratch
        do(vector.muls, k, x, 1 / math.pi)
        if quarter_turns:
            do(vector.adds, k, k, 0.5)
        do(cast, k, k, RoundMode.CAST_RINT)
        for index, part in enumerate(_PI_PARTS):
            do(vector.muls, other, k, part)
            do(vector.sub, rest, rest if index else x, other)
        if quarter_turns:
            do(vector.adds, rest, rest, math.pi / 2)
        do(vector.muls, other, k, 0.5)  # the sign is 1 + 4 floor(k / 2) − 2 k
        do(cast, other, other, RoundMode.CAST_FLOOR)
        do(vector.muls, other, other, 4)
        do(vector.muls, k, k, -2)
        do(vector.add, k, k, other)
        do(vector.adds, k, k, 1)
        do(vector.mul, other, rest, rest)
        do.polynomial(y, other, SINE_SERIES)
        do(vector.mul, y, y, rest)
        do(vector.mul, y, y, k)

    return formula


def _tan(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """The cosine is the sine of what is left to 90°, which stays exact near there."""
    k, rest, other, sine = scratch
    do(vector.muls, k, x, 1 / math.pi)
    do(cast, k, k, RoundMode.CAST_RINT)
    for index, part in enumerate(_PI_PARTS):
        do(vector.muls, other, k, part)
        do(vector.sub, rest, rest if index else x, other)
    do(vector.absolute, k, rest)
    do(vector.muls, k, k, -1)
    do(vector.adds, k, k, _PI_PARTS[0] / 2)
    do(vector.adds, k, k, (math.pi - _PI_PARTS[0]) / 2)
    for into, angle in ((sine, rest), (rest, k)):
        do(vector.mul, other, angle, angle)
        do.polynomial(into, other, SINE_SERIES)
        do(vector.mul, into, into, angle)
    do(vector.div, y, sine, rest)


ROWS = (
    Composition("Sin", _sine(0), 3, wide=True),
    Composition("Cos", _sine(1), 3, wide=True),
    Composition("Tan", _tan, 4, wide=True),
)
