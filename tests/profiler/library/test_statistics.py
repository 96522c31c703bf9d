"""Reductions by a pattern, `BatchNorm`, `GroupNorm` and `AscendAntiQuant`."""

import ml_dtypes
import numpy as np
import pytest

from aicprof import library
from aicprof.profiler.library.reducing import reduce_by_pattern
from aicprof.profiler.recording.dtypes import int4, pack_int4
from tests.profiler.library.rig import drawn, kinds, on_ub, run_cleanly

TYPES = pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float16, 2e-2)])


@pytest.mark.parametrize("along_rows", [True, False])
@pytest.mark.parametrize(
    ("rows", "used", "reuses"),
    [(1, 5, False), (11, 70, False), (3, 300, True), (2, 2100, False), (11, 8, True), (35, 32, False)],
)
@pytest.mark.parametrize(
    ("how", "dtype"),
    [
        ("Sum", "f4"),
        ("Mean", "f4"),
        ("Max", "f2"),
        ("Min", "f4"),
        ("Prod", "f4"),
        ("Any", "u1"),
        ("All", "u1"),
        ("All", "f4"),
    ],
)
def test_a_reduction_by_a_pattern_leaves_out_the_padding(how, dtype, rows, used, reuses, along_rows):
    random, block = np.random.default_rng(0), 32 // np.dtype(dtype).itemsize
    x = np.full((rows, used + -used % block), 0 if how in ("All", "Min") else 9, dtype)
    if how in ("Any", "All"):  # about half of the results are true
        x[:, :used] = (random.random((rows, used)) < 0.7 / (used if along_rows else rows)) == (how == "Any")
    else:
        x[:, :used] = random.uniform(0.9, 1.1, (rows, used))
    expected = getattr(np, how.lower())(x[:, :used].astype(float), axis=int(along_rows))
    y = np.zeros(len(expected) + 1, dtype)

    def body(y, x):
        reduce_by_pattern(how, along_rows, y, x, rows, used, True, reuses, None)

    found = kinds(on_ub(body, y, x))
    assert reuses or found == []  # the rig copies out the source that was given up
    np.testing.assert_allclose(y[:-1], expected, rtol=1e-4)


@pytest.mark.parametrize(("high", "count"), [(64, 200), (30000, 100)])
def test_a_sum_of_xor_saturates(high, count):
    a, b = np.random.default_rng(0).integers(0, high, (2, count), np.int16)
    y = np.zeros(16, np.int16)
    run_cleanly(lambda y, a, b: library.sum_of_xor(y, a, b, count), y, a, b)
    assert y[0] == min(32767, (a ^ b).sum())


@TYPES
@pytest.mark.parametrize("room", [4096, 1024])
def test_batch_norm_works_down_the_columns(room, dtype, error):
    x, (gamma, beta) = drawn((3, 48), dtype), drawn((2, 16), dtype, 1)
    y, (mean, variance) = np.zeros_like(x), np.zeros((2, 48), dtype)

    def body(y, x, gamma, beta, mean, variance, work):
        library.batch_norm(y, x, gamma, beta, 0.01, 3, 48, mean, variance, work)

    run_cleanly(body, y, x, gamma, beta, mean, variance, np.zeros(room, np.uint8))
    x = x.astype(float)
    np.testing.assert_allclose([mean, variance], [x.mean(0), x.var(0)], atol=error)
    unit = (x - x.mean(0)) / np.sqrt(x.var(0) + 0.01)
    np.testing.assert_allclose(y, unit * gamma[:3, None] + beta[:3, None], atol=error)


@TYPES
@pytest.mark.parametrize("pixels", [32, 27])
def test_group_norm_divides_by_the_pixels_of_a_group(pixels, dtype, error):
    x, (gamma, beta) = drawn((2, 6, 32), dtype), drawn((2, 16), dtype, 1)
    x[..., pixels:] = 0
    y, (mean, variance) = np.zeros_like(x), np.zeros((2, 4), dtype)
    run_cleanly(
        lambda *given: library.group_norm(*given[:4], 0.01, (2, 6, pixels), 2, *given[4:]),
        y,
        x,
        gamma,
        beta,
        mean,
        variance,
    )
    groups = x[..., :pixels].astype(float).reshape(4, -1)
    np.testing.assert_allclose([mean, variance], [groups.mean(1), groups.var(1)], atol=error)
    unit = (groups - groups.mean(1, keepdims=True)) / np.sqrt(groups.var(1, keepdims=True) + 0.01)
    np.testing.assert_allclose(
        y[..., :pixels], unit.reshape(2, 6, -1) * gamma[:6, None] + beta[:6, None], atol=error
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("scale_shape", "transposed", "packs"),
    [
        ((), False, True),
        ((1, 128), False, False),
        ((2, 128), False, True),
        ((20, 1), True, False),
        ((20, 2), True, True),
    ],
)
def test_each_group_of_whole_numbers_has_its_scale_and_offset(scale_shape, transposed, packs, dtype):
    random = np.random.default_rng(0)
    x, y = random.integers(-8, 8, (20, 128), np.int8), np.zeros((20, 128), dtype)
    scale, offset = random.integers(-4, 5, (2, *(scale_shape or (1, 1))))
    groups = scale.shape[transposed]

    def body(y, x, scales, offsets, work):
        scales, offsets = (scales, offsets) if scale_shape else (scale.item(), offset.item())
        x = x.reinterpret_cast(int4 if packs else np.int8)
        library.antiquantise(y, x, scales, offsets, 20, 128, groups, transposed, work)

    run_cleanly(
        body,
        y,
        pack_int4(x) if packs else x,
        scale.astype(dtype),
        offset.astype(dtype),
        np.zeros(4096, np.uint8),
    )
    each_element = np.ones((20 // len(scale), 128 // scale.shape[1]))
    np.testing.assert_array_equal(
        y.astype(float), np.kron(scale, each_element) * (x + np.kron(offset, each_element))
    )
