"""The inverse functions of trigonometry. Each writes `y` last, as that may be `x`."""

import math

from aicprof.profiler.library.chains import Composition, OperationChain
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.recording.tensors import LocalTensor

# Taylor series over x, in x², the highest power first.
_ASIN = [math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(8, -1, -1)]
_ATAN = [(-1) ** n / (2 * n + 1) for n in range(5, -1, -1)]


def _asin(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """From 1/2 on, it is π/2 − 2 asin √((1 − x) / 2)."""
    size, square, near, far = scratch
    do(vector.absolute, size, x)
    do(vector.mul, square, x, x)
    do.polynomial(near, square, _ASIN)
    do(vector.mul, near, near, size)
    do(vector.muls, square, size, -0.5)
    do(vector.adds, square, square, 0.5)
    do.polynomial(far, square, _ASIN)
    do(vector.sqrt, square, square)
    do(vector.mul, far, far, square)
    do(vector.muls, far, far, -2)
    do(vector.adds, far, far, math.pi / 2)
    do.blend(near, far, square, size, 0.5)
    do.sign(far, x, size)
    do(vector.mul, y, near, far)


def _acos(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    _asin(do, y, x, scratch)
    do(vector.muls, y, y, -1)
    do(vector.adds, y, y, math.pi / 2)


def _atan(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    """By the series around the nearest of 0°, 30°, 60° and 90°."""
    size, z, square, term, angle = scratch
    do(vector.absolute, size, x)
    do(vector.mins, size, size, 1e18)
    for centre in (step * math.pi / 6 for step in range(4)):
        if centre:
            do(vector.muls, z, size, math.cos(centre))
            do(vector.adds, z, z, -math.sin(centre))
            do(vector.muls, term, size, math.sin(centre))
            do(vector.adds, term, term, math.cos(centre))
            do(vector.div, z, z, term)
            do(vector.maxs, z, z, -1)
        do(vector.mins, z, z if centre else size, 1)
        do(vector.mul, square, z, z)
        do.polynomial(term, square, _ATAN)
        do(vector.mul, term if centre else angle, term, z)
        if centre:
            do(vector.adds, term, term, centre)
            do.blend(angle, term, z, size, math.tan(centre - math.pi / 12))
    do(vector.mins, z, x, 1e18)
    do(vector.maxs, z, z, -1e18)
    do.sign(term, z, size)
    do(vector.mul, y, angle, term)


def _asinh(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    size, root, sign = scratch
    do(vector.absolute, size, x)
    do.sign(sign, x, size)
    do(vector.mul, root, x, x)
    do(vector.adds, root, root, 1)
    do(vector.sqrt, root, root)
    do(vector.add, root, root, size)
    do(vector.ln, root, root)
    do(vector.mul, y, root, sign)


def _acosh(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    (root,) = scratch
    do(vector.mul, root, x, x)
    do(vector.adds, root, root, -1)
    do(vector.sqrt, root, root)
    do(vector.add, y, root, x)
    do(vector.ln, y, y)


def _atanh(do: OperationChain, y: LocalTensor, x: LocalTensor, scratch: list[LocalTensor]) -> None:
    (denominator,) = scratch
    do(vector.muls, denominator, x, -1)
    do(vector.adds, denominator, denominator, 1)
    do(vector.adds, y, x, 1)
    do(vector.div, y, y, denominator)
    do(vector.ln, y, y)
    do(vector.muls, y, y, 0.5)


ROWS = (
    Composition("Asin", _asin, 4, wide=True),
    Composition("Acos", _acos, 4, wide=True),
    Composition("Atan", _atan, 5, wide=True),
    Composition("Asinh", _asinh, 3, wide=True),
    Composition("Acosh", _acosh, 1, wide=True),
    Composition("Atanh", _atanh, 1, wide=True),
)
