import math

import numpy as np
import pytest

from aicprof.profiler.library import filters, reducing, rows, sorting
from aicprof.profiler.library.formulas.compositions import COMPOSITIONS
from aicprof.profiler.library.norms import layers
from aicprof.profiler.library.softmax import flash, plain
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


@pytest.mark.parametrize(
    ("count", "columns", "used"), [(3, 16, 9), (300, 32, 32), (5, 208, 200), (1, 17000, 16990)]
)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float16, 1e-3)])
def test_softmax_gives_each_row_its_maximum_and_its_sum(count, columns, used, dtype, error):
    x = np.random.default_rng(0).normal(0, 3, (count, columns)).astype(dtype)
    y, (sums, maxima) = np.zeros_like(x), np.zeros((2, count, 32 // x.itemsize), dtype)
    on_ub(lambda *tensors: plain.softmax(*tensors, count, columns, used, None), y, sums, maxima, x)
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


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("Asin", -1, 1),
        ("Acos", -1, 1),
        ("Atan", -50, 50),
        ("Atan", -2, 2),
        ("Tan", -7, 7),
        ("Asinh", -9, 9),
        ("Acosh", 1, 9),
        ("Atanh", -0.99, 0.99),
    ],
)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (np.float16, 2e-3)])
def test_trigonometry_agrees_with_numpy_even_in_place(name, low, high, dtype, error):
    x = np.linspace(low, high, 1001).astype(dtype)
    expected = getattr(np, name.lower())(x.astype(float))
    on_ub(lambda x: COMPOSITIONS[name](x, x, 1001), x)
    np.testing.assert_allclose(x, expected, rtol=error, atol=error)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("Power", np.power),
        ("Fmod", np.fmod),
        ("ReGlu", lambda a, b: a * np.maximum(b, 0)),
        ("GeGLU", lambda a, b: a * FORMULAS["Gelu"](b)),
    ],
)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-6), (np.float16, 1e-3)])
def test_a_call_with_two_sources_agrees_with_numpy(name, formula, dtype, error):
    a, b = (
        grid.ravel().astype(dtype) for grid in np.meshgrid(np.arange(-3, 3.5, 0.5), np.arange(-3, 3.25, 0.25))
    )
    y = np.zeros_like(a)
    on_ub(lambda y, a, b: COMPOSITIONS[name](y, a, a.size, b), y, a, b)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, formula(a.astype(float), b.astype(float)), rtol=error, atol=error)


def matrix(rows, columns, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(0, 1, (rows, columns)).astype(dtype)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (np.float16, 4e-3)])
def test_flash_softmax_over_two_parts_is_the_softmax_of_both(dtype, error):
    x, y = [matrix(9, 80, dtype, seed) for seed in (0, 1)], np.zeros((2, 9, 80), dtype)
    sums, maxima, factors = np.zeros((3, 9, 32 // x[0].itemsize), dtype)

    def body(y0, y1, x0, x1, sums, maxima, factors):
        flash.softmax_flash(y0, sums, maxima, x0, 9, 80, 80)
        flash.softmax_flash(y1, sums, maxima, x1, 9, 80, 80, None, (factors, sums, maxima))

    on_ub(body, *y, *x, sums, maxima, factors)
    powers = np.exp(np.hstack(x).astype(float))
    result = np.hstack([y[0] * factors[:, :1], y[1]]) / sums[:, :1]
    np.testing.assert_allclose(result, powers / powers.sum(1, keepdims=True), rtol=error, atol=1e-6)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (np.float16, 2e-2)])
@pytest.mark.parametrize(("count", "columns"), [(5, 96), (2, 2560)])
def test_the_gradient_of_softmax_and_rms_norm(count, columns, dtype, error):
    x, g, (y, z) = (
        matrix(count, columns, dtype) / 8,
        matrix(count, columns, dtype, 1),
        np.zeros((2, count, columns), dtype),
    )

    def body(y, z, g, x):
        plain.softmax_grad(y, g, x, count, columns, columns)
        layers.rms_norm(z, x, g, 0.01, count, columns, columns)

    on_ub(body, y, z, g, x)
    x, g = x.astype(float), g.astype(float)
    np.testing.assert_allclose(y, (g - (g * x).sum(1, keepdims=True)) * x, atol=error)
    np.testing.assert_allclose(z, x / np.sqrt((x * x).mean(1, keepdims=True) + 0.01) * g[0], atol=error)


@pytest.mark.parametrize("how", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize(("count", "columns", "used"), [(1, 16, 9), (7, 144, 130), (3, 4096, 4000)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float16, 4e-2)])
def test_rows_and_columns_are_reduced(how, count, columns, used, dtype, error):
    x, of_rows, of_columns = matrix(count, columns, dtype), np.zeros(16, dtype), np.zeros(columns, dtype)

    def body(x, of_rows, of_columns):
        reducing.reduce_rows(how, of_rows, x, count, columns, used)
        reducing.reduce_columns(how, of_columns, x, count, columns, used)

    on_ub(body, x, of_rows, of_columns)
    reduce, x = getattr(np, how.lower()), x[:, :used].astype(float)
    np.testing.assert_allclose(of_rows[:count], reduce(x, 1), atol=error)
    np.testing.assert_allclose(of_columns[:used], reduce(x, 0), atol=error)


@pytest.mark.parametrize("repeat", [1, 2, 5, 17, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_sort_gives_the_highest_score_first_with_its_index(repeat, dtype):
    x, order = matrix(repeat, 32, dtype).ravel(), np.arange(32 * repeat, dtype=np.uint32)
    expected, (pairs, work) = np.argsort(-x, kind="stable"), np.zeros((2, x.size * 8 // x.itemsize), dtype)
    scores = np.zeros_like(x)

    def body(x, order, pairs, work, scores):
        sorting.sort(pairs, x, order, work, repeat)
        sorting.extract(scores, order, pairs, repeat)

    on_ub(body, x, order, pairs, work, scores)
    assert (order.tolist(), scores.tolist()) == (expected.tolist(), x[expected].tolist())


@pytest.mark.parametrize("mask_columns", [160, 192])
def test_a_mask_of_bytes_chooses(mask_columns):
    x, mask, (y, z) = (
        matrix(3, 160),
        (matrix(3, mask_columns, seed=1) > 0).view(np.uint8),
        np.zeros((2, 3, 160), np.float32),
    )

    def body(y, z, x, mask):
        filters.select_by_bytes(y, x, 7, mask, 3, 160, mask_columns)
        filters.select_by_bytes(z, 7, x, mask, 3, 160, mask_columns)

    on_ub(body, y, z, x, mask)
    np.testing.assert_array_equal([y, z], [np.where(mask[:, :160], 7, x), np.where(mask[:, :160], x, 7)])
