import math

import numpy as np
import pytest

from aicprof.profiler.library import rows
from aicprof.profiler.library.compositions import COMPOSITIONS
from tests.rig import on_ub


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FORMULAS = {
    "Sigmoid": sigmoid,
    "Silu": lambda x: x * sigmoid(x),
    "Gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "FasterGelu": lambda x: x * sigmoid(1.702 * x),
    "Erf": np.vectorize(math.erf),
    "Erfc": np.vectorize(math.erfc),
    "Round": np.rint,
    "Frac": lambda x: x - np.trunc(x),
    **{
        name: getattr(np, name.lower())
        for name in [
            "Tanh",
            "Sin",
            "Cos",
            "Sinh",
            "Cosh",
            "Log",
            "Log2",
            "Log10",
            "Floor",
            "Ceil",
            "Trunc",
            "Sign",
        ]
    },
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-6), (np.float16, 4e-3)])
@pytest.mark.parametrize("work_bytes", [0, 1024], ids=["in spare UB", "in parts"])
def test_a_composition_agrees_with_its_formula(name, dtype, error, work_bytes):
    x = np.linspace(0.01 if "Log" in name else -8, 8, 1001).astype(dtype)
    y, work = np.zeros_like(x), np.zeros(work_bytes or 32, np.uint8)
    on_ub(lambda y, x, work: COMPOSITIONS[name](y, x, 1001, work=work if work_bytes else None), y, x, work)
    np.testing.assert_allclose(y, FORMULAS[name](x.astype(float)), rtol=error, atol=error)


def test_xor_is_made_of_and_or_and_not():
    a, b, c = np.random.default_rng(0).integers(0, 2**16, (3, 300), np.uint16)
    on_ub(lambda c, a, b: COMPOSITIONS["Xor"](c, a, 300, b), c, a, b)
    np.testing.assert_array_equal(c, a ^ b)


@pytest.mark.parametrize(("count", "columns", "used"), [(3, 16, 9), (300, 32, 32), (5, 208, 200)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float16, 1e-3)])
def test_softmax_gives_each_row_its_maximum_and_its_sum(count, columns, used, dtype, error):
    x = np.random.default_rng(0).normal(0, 3, (count, columns)).astype(dtype)
    y, (sums, maxima) = np.zeros_like(x), np.zeros((2, count, 32 // x.itemsize), dtype)
    on_ub(lambda *tensors: rows.softmax(*tensors, count, columns, used, None), y, sums, maxima, x)
    largest = x[:, :used].max(1, keepdims=True)
    powers = np.exp(x[:, :used].astype(float) - largest)
    np.testing.assert_allclose(y[:, :used], powers / powers.sum(1, keepdims=True), atol=error)
    np.testing.assert_allclose(sums[:, -1], powers.sum(1), rtol=error)
    np.testing.assert_array_equal(maxima[:, :1], largest)


@pytest.mark.parametrize("shape", [(1, 80), (300, 1)])
def test_broadcast_repeats_a_row_or_a_column(shape):
    x, y = np.arange(max(shape), dtype=np.float32).reshape(shape), np.zeros((300, 80), np.float32)
    padded = np.resize(x, 304)
    on_ub(lambda y, x: rows.broadcast(y, x, (300, 80), shape, shape.index(1)), y, padded)
    np.testing.assert_array_equal(y, np.broadcast_to(x, y.shape))
