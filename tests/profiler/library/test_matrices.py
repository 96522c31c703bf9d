"""The high-level calls on matrices, by their public names."""

import numpy as np
import pytest

from aicprof import ascendc as ac
from aicprof import library
from tests.rig import finding, launch, on_ub

TYPES = pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float16, 2e-2)])


def drawn(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, shape).astype(dtype)


def test_every_public_name_exists():
    assert all(callable(getattr(library, name)) for name in library.__all__)


@TYPES
@pytest.mark.parametrize(("rows", "columns", "used"), [(5, 80, 70), (20, 16, 16)])
def test_layer_norm_and_normalize(rows, columns, used, dtype, error):
    x, (gamma, beta) = drawn((rows, columns), dtype), drawn((2, columns), dtype, 1)
    (y, z), (mean, variance) = np.zeros((2, rows, columns), dtype), np.zeros((2, 32), dtype)

    def body(y, z, mean, variance, x, gamma, beta):
        library.layer_norm(y, x, gamma, beta, 0.01, (rows, columns, used), mean, variance)
        library.normalize(z, x, gamma, None, 0.01, (rows, columns, used), mean, variance)

    on_ub(body, y, z, mean, variance, x, gamma, beta)
    x = x[:, :used].astype(float)
    scaled = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.01) * gamma[:used]
    np.testing.assert_allclose(y[:, :used], scaled + beta[:used], atol=error)
    np.testing.assert_allclose(z[:, :used], scaled, atol=error)
    np.testing.assert_allclose([mean[:rows], variance[:rows]], [x.mean(1), x.var(1)], atol=error)


@TYPES
def test_the_gradients_of_layer_norm(dtype, error):
    (x, dy), gamma = drawn((2, 16, 32), dtype), drawn(32, dtype, 1)
    mean, variance = x.astype(float).mean(1), x.astype(float).var(1)
    (dx, unit), (d_gamma, d_beta) = np.zeros((2, 16, 32), dtype), np.zeros((2, 32), dtype)

    def body(dx, unit, d_gamma, d_beta, dy, *given):
        library.layer_norm_grad(dx, unit, dy, *given, 0.01, (16, 32, 32))
        library.layer_norm_grad_beta(d_gamma, d_beta, unit, dy, 16, 32)

    on_ub(body, dx, unit, d_gamma, d_beta, dy, x, variance.astype(dtype), mean.astype(dtype), gamma)
    rstd = 1 / np.sqrt(variance + 0.01)[:, None]
    hat, g = (x - mean[:, None]) * rstd, dy * gamma.astype(float)
    right = rstd * (g - g.mean(1, keepdims=True) - hat * (g * hat).mean(1, keepdims=True))
    np.testing.assert_allclose(dx, right, atol=error)
    np.testing.assert_allclose([d_gamma, d_beta], [(dy * hat).sum(0), dy.astype(float).sum(0)], atol=error)


def test_welford_gives_the_mean_and_the_variance_of_all_parts():
    x, (means, squares), (mean, variance) = drawn((3, 40)), np.zeros((2, 40), np.float32), drawn((2, 8))

    def body(mean, variance, means, squares, x):
        for part in range(3):
            library.welford_update(means, squares, means, squares, x[40 * part :], 40, 1 / (part + 1))
        library.welford_finalize(mean, variance, means, squares, (3, 3, 40), 40, 1 / 120)

    on_ub(body, mean, variance, means, squares, x)
    np.testing.assert_allclose([mean[0], variance[0]], [x.mean(), x.var()], atol=1e-5)


@TYPES
@pytest.mark.parametrize(("rows", "columns"), [(3, 16), (21, 48)])
@pytest.mark.parametrize("along_rows", [True, False])
def test_cumulative_sums(rows, columns, along_rows, dtype, error):
    x, y, last = drawn((rows, columns), dtype), np.zeros((rows, columns), dtype), np.zeros(columns, dtype)
    on_ub(lambda y, last, x: library.cumulative_sum(y, x, rows, columns, along_rows, last), y, last, x)
    np.testing.assert_allclose(y, x.astype(float).cumsum(int(along_rows)), atol=error)
    np.testing.assert_array_equal(last, y[-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("largest", [True, False])
def test_top_k_sorts_the_padding_too_as_the_chip_does(dtype, largest):
    x = np.random.default_rng(0).permutation(3 * 160).reshape(3, 160).astype(dtype)
    values, indices = np.zeros((3, 48), dtype), np.zeros((3, 48), np.int32)
    on_ub(lambda *tensors: library.top_k(*tensors, 48, (3, 160, 150), largest), values, indices, x)
    np.testing.assert_array_equal(indices, np.argsort(x * (-1 if largest else 1))[:, :48])
    np.testing.assert_array_equal(values, np.take_along_axis(x, indices, 1))


def test_quantisation_by_column_there_and_back():
    x, scale = np.random.default_rng(0).integers(-20, 20, (5, 64)), np.tile([1.0, 2, 4, 0.5], 16)
    small, halves, floats = (np.zeros((5, 64), dtype) for dtype in (np.int8, np.float16, np.float32))

    def body(small, halves, floats, x, whole, scale, half_scale):
        library.quantise(small, x, scale, 3, 5 * 64, 64)
        library.antiquantise(halves, small, half_scale, -3, 5, 64)
        library.dequantise(floats, whole, scale, 5, 64, 64)

    given = x.astype(np.float32), x.astype(np.int32), scale.astype(np.float32), (1 / scale).astype(np.float16)
    on_ub(body, small, halves, floats, *given)
    np.testing.assert_array_equal(small, np.rint(x * scale + 3))
    np.testing.assert_array_equal(halves, (small - 3.0) / scale)
    np.testing.assert_array_equal(floats, x * scale)


@pytest.mark.parametrize("by_bits", [True, False])
def test_dropout_scales_what_it_keeps(by_bits):
    x, y = drawn((2, 256)), np.zeros((2, 256), np.float32)
    kept = np.random.default_rng(1).integers(0, 2, (2, 256), np.uint8)
    mask = np.packbits(kept, 1, "little") if by_bits else kept
    on_ub(lambda y, x, own: library.dropout(y, x, own, 0.5, 2, 256, mask.shape[1]), y, x, mask)
    np.testing.assert_array_equal(y, 2 * x * kept)


def test_rows_are_padded_and_packed_again():
    x, padded, packed = drawn((8, 13)), np.zeros((8, 16), np.float32), np.zeros((8, 14), np.float32)

    def body(padded, packed, x):
        library.pad(padded, x, (8, 13, 13), 1, 2, 7)
        library.unpad(packed, padded, 8, 16, 2)

    on_ub(body, padded, packed, x)
    np.testing.assert_array_equal(padded, np.pad(x, ((0, 0), (1, 2)), constant_values=7))
    np.testing.assert_array_equal(packed, padded[:, :14])


def test_softmax_from_known_sums_and_a_row_that_is_all_masked():
    x, (y, z), (sums, maxima) = drawn((4, 32)), np.zeros((2, 4, 32), np.float32), drawn((2, 4, 8))
    x[2], found = -3e38, []

    def body(y, z, sums, maxima, x):
        library.softmax(y, sums, maxima, x, 4, 32, 32)
        library.simple_softmax(z, sums, maxima, x, 4, 32, 32)
        found.append(library.adjust_softmax(z, maxima, int(np.float32(-3e38).view(np.uint32)), 0, 4, 32))

    on_ub(body, y, z, sums, maxima, x)
    powers = np.exp(x[[0, 1, 3]])
    np.testing.assert_allclose(z[[0, 1, 3]], powers / powers.sum(1, keepdims=True), rtol=1e-5)
    assert found == [True]
    assert not z[2].any()


def product(tiling, m=100, n=150, k=1000, dtype=np.float16):
    a, b = (np.rint(drawn(shape, dtype, 1)) for shape in ((m, k), (k, n)))
    c = np.zeros((m, n), np.float32)
    profile = launch(
        lambda *t: library.Matmul(ac.TPipe(), tiling, np.dtype(dtype)).iterate_all(*t, (m, n, k)), c, a, b
    )
    np.testing.assert_array_equal(c, a.astype(float) @ b)
    assert not [hazard for hazard in profile.hazards if hazard.kind == "race"]
    return profile


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_python_kernel_multiplies_with_tails(dtype):
    assert product(library.MatmulTiling(32, 64, 32, 3, 2, 6, 4), dtype=dtype).program.launches[0].products


@pytest.mark.parametrize(
    ("slow", "advice", "followed"),
    [
        ((32, 32, 64, 4, 4, 8, 8), "base_m=112, base_n=160, base_k=64", (112, 160, 64, 4, 4, 8, 8)),
        ((112, 160, 64, 4, 4, 4, 4), "depth_a=8, depth_b=8", (112, 160, 64, 4, 4, 8, 8)),
    ],
)
def test_the_advice_on_a_tiling_pays(slow, advice, followed):
    before, after = (product(library.MatmulTiling(*tiling)) for tiling in (slow, followed))
    found = finding(before, "matmul-tiling")
    assert advice in found.advice
    before_us, after_us = (profile.launches.duration_ps[0] / 1e6 for profile in (before, after))
    assert found.gain_us == pytest.approx(before_us - after_us, abs=0.02 * before_us)
    assert after.launches.duration_ps[0] < 0.92 * before.launches.duration_ps[0]
