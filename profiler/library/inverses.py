"""The inverse functions of trigonometry. Each writes `y` last, as that may be `x`."""

import math

from aicprof.profiler.library.chains import Composition, OperationChain, T
from aicprof.profiler.ops.vector import elementwise as v

# Taylor series over x, in x², the highest power first.
_ASIN = [math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(8, -1, -1)]
_ATAN = [(-1) ** n / (2 * n + 1) for n in range(5, -1, -1)]


def _asin(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    """From 1/2 on, it is π/2 − 2 asin √((1 − x) / 2)."""
    size, square, near, far = t
    do(v.absolute, size, x)
    do(v.mul, square, x, x)
    do.polynomial(near, square, _ASIN)
    do(v.mul, near, near, size)
    do(v.muls, square, size, -0.5)
    do(v.adds, square, square, 0.5)
    do.polynomial(far, square, _ASIN)
    do(v.sqrt, square, square)
    do(v.mul, far, far, square)
    do(v.muls, far, far, -2)
    do(v.adds, far, far, math.pi / 2)
    do.blend(near, far, square, size, 0.5)
    do.sign(far, x, size)
    do(v.mul, y, near, far)


def _acos(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    _asin(do, y, x, t)
    do(v.muls, y, y, -1)
    do(v.adds, y, y, math.pi / 2)


def _atan(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    """By the series around the nearest of 0°, 30°, 60° and 90°."""
    size, z, square, term, angle = t
    do(v.absolute, size, x)
    do(v.mins, size, size, 1e18)
    for centre in (each * math.pi / 6 for each in range(4)):
        if centre:
            do(v.muls, z, size, math.cos(centre))
            do(v.adds, z, z, -math.sin(centre))
            do(v.muls, term, size, math.sin(centre))
            do(v.adds, term, term, math.cos(centre))
            do(v.div, z, z, term)
            do(v.maxs, z, z, -1)
        do(v.mins, z, z if centre else size, 1)
        do(v.mul, square, z, z)
        do.polynomial(term, square, _ATAN)
        do(v.mul, term if centre else angle, term, z)
        if centre:
            do(v.adds, term, term, centre)
            do.blend(angle, term, z, size, math.tan(centre - math.pi / 12))
    do(v.mins, z, x, 1e18)
    do(v.maxs, z, z, -1e18)
    do.sign(term, z, size)
    do(v.mul, y, angle, term)


def _asinh(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    size, root, sign = t
    do(v.absolute, size, x)
    do.sign(sign, x, size)
    do(v.mul, root, x, x)
    do(v.adds, root, root, 1)
    do(v.sqrt, root, root)
    do(v.add, root, root, size)
    do(v.ln, root, root)
    do(v.mul, y, root, sign)


def _acosh(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    do(v.mul, t[0], x, x)
    do(v.adds, t[0], t[0], -1)
    do(v.sqrt, t[0], t[0])
    do(v.add, y, t[0], x)
    do(v.ln, y, y)


def _atanh(do: OperationChain, y: T, x: T, t: list[T]) -> None:
    do(v.muls, t[0], x, -1)
    do(v.adds, t[0], t[0], 1)
    do(v.adds, y, x, 1)
    do(v.div, y, y, t[0])
    do(v.ln, y, y)
    do(v.muls, y, y, 0.5)


ROWS = (
    Composition("Asin", _asin, 4, wide=True),
    Composition("Acos", _acos, 4, wide=True),
    Composition("Atan", _atan, 5, wide=True),
    Composition("Asinh", _asinh, 3, wide=True),
    Composition("Acosh", _acosh, 1, wide=True),
    Composition("Atanh", _atanh, 1, wide=True),
)
