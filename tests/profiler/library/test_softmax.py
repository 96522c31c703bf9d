"""The softmax family, in each of its layouts."""

import numpy as np
import pytest

from aicprof import library
from aicprof.library import SoftmaxLayout
from tests.profiler.library.rig import drawn, from_nz, run_cleanly, to_nz

FLOAT, HALF = np.float32, np.float16
BASIC, NARROW = SoftmaxLayout(is_basic_block=True), SoftmaxLayout(one_value_per_row=True)
# Rows, their length, the part used, and the layout: one for each way to reduce a row.
SHAPES = [
    (5, 48, 41, SoftmaxLayout()),
    (3, 80, 70, SoftmaxLayout(tiled_rows=2)),
    (16, 272, 259, SoftmaxLayout()),
    (2, 656, 650, SoftmaxLayout()),
    (2, 2064, 2060, SoftmaxLayout()),
    (8, 128, 128, BASIC),
    (8, 512, 512, BASIC),
    (8, 1024, 1024, BASIC),
    (16, 48, 37, SoftmaxLayout(nz_rows=16)),
    (16, 16, 9, SoftmaxLayout(nz_rows=16, tiled_rows=3)),
]
TYPES = pytest.mark.parametrize(("dtype", "sum_type"), [(FLOAT, FLOAT), (HALF, HALF), (HALF, FLOAT)])


def stored(matrix, layout):
    return to_nz(matrix) if layout.nz_rows else matrix.copy()


def loaded(matrix, layout):
    return from_nz(matrix) if layout.nz_rows else matrix


def statistic(values, dtype, layout):
    """A block for each value, unless the layout has none."""
    return np.repeat(
        np.asarray(values, dtype)[:, None], 1 if layout.one_value_per_row else 32 // dtype().itemsize, 1
    )


def assert_close(actual, expected, dtype):
    expected = np.broadcast_to(expected, actual.shape)
    np.testing.assert_allclose(actual, expected, rtol=5e-3 if dtype == HALF else 1e-5, atol=1e-6)


@TYPES
@pytest.mark.parametrize(("rows", "columns", "used", "layout"), SHAPES)
def test_softmax_and_the_one_that_is_given_its_statistics(rows, columns, used, layout, dtype, sum_type):
    x = drawn((rows, columns), dtype)
    x[:, used:] = 3  # more than any that is used
    y, z, given = (stored(x, layout) for _ in range(3))
    sums, maxima = (statistic(np.zeros(rows), sum_type, layout) for _ in range(2))

    def body(y, z, sums, maxima, x):
        library.softmax(y, sums, maxima, x, rows, columns, used, layout=layout)
        library.simple_softmax(z, sums, maxima, x, rows, columns, used, layout=layout)

    run_cleanly(body, y, z, sums, maxima, given)
    highest = x[:, :used].max(1, keepdims=True).astype(float)
    powers = np.exp(x[:, :used] - highest)
    assert_close(maxima, highest, FLOAT)
    assert_close(sums, powers.sum(1, keepdims=True), sum_type)
    for result in (y, z):
        assert_close(loaded(result, layout)[:, :used], powers / powers.sum(1, keepdims=True), dtype)


@TYPES
@pytest.mark.parametrize(
    ("rows", "columns", "used", "layout", "divides"),
    [
        (*SHAPES[1], False),
        (*SHAPES[1], True),
        (*SHAPES[6], False),
        (*SHAPES[8], False),
        (19, 208, 200, NARROW._replace(tiled_rows=16), False),
        (8, 64, 40, NARROW, False),
    ],
)
def test_the_flash_softmax_updates_its_statistics_in_place(
    rows, columns, used, layout, divides, dtype, sum_type
):
    first, x = drawn((2, rows, columns), dtype)
    x *= np.linspace(0.5, 1.5, rows)[:, None].astype(dtype)  # so that either part may have the maximum
    a, b = stored(first, layout), stored(x, layout)
    sums, maxima, own = (statistic(np.zeros(rows), sum_type, layout) for _ in range(3))
    factors = statistic(np.zeros(rows), dtype, layout)

    def body(a, b, sums, maxima, factors, own):
        shape, options = (rows, columns, used), {"layout": layout, "divides": divides}
        library.softmax_flash(a, sums, maxima, a, *shape, **options)
        library.softmax_flash(
            b, sums, maxima, b, *shape, None, (factors, sums, maxima), own_maxima=own, **options
        )

    run_cleanly(body, a, b, sums, maxima, factors, own)
    first, x = first[:, :used].astype(float), x[:, :used].astype(float)
    old, highest = first.max(1, keepdims=True), np.hstack([first, x]).max(1, keepdims=True)
    kept = np.exp(first - highest).sum(1, keepdims=True)
    total = kept + np.exp(x - highest).sum(1, keepdims=True)
    assert_close(own, x.max(1, keepdims=True), FLOAT)
    assert_close(maxima, highest, FLOAT)
    assert_close(sums, total, sum_type)
    assert_close(factors, kept / total if divides else np.exp(old - highest), dtype)
    assert_close(loaded(b, layout)[:, :used], np.exp(x - highest) / (total if divides else 1), dtype)


def test_the_flash_softmax_of_floats_works_in_72_floats_for_each_row():
    x, work = drawn((8, 256)), np.zeros(8 * 72 * 4, np.uint8)
    sums, maxima, factors = np.ones((3, 8, 8), FLOAT)

    def body(x, sums, maxima, factors, work):
        library.softmax_flash(x, sums, maxima, x, 8, 256, 256, work, (factors, sums, maxima))

    profile = run_cleanly(body, x, sums, maxima, factors, work)
    assert [*profile.labels.name[profile.events.label]].count("Exp") == 2  # the factors, and all of x


@pytest.mark.parametrize("dtype", [FLOAT, HALF])
@pytest.mark.parametrize(("rows", "columns", "used", "layout"), [SHAPES[0], SHAPES[6], SHAPES[8]])
def test_the_gradient_of_softmax_and_its_sum(rows, columns, used, layout, dtype):
    x, grad = drawn((2, rows, columns), dtype)
    y, front = stored(x, layout), statistic(np.zeros(rows), dtype, layout)

    def body(y, front, grad, x):
        library.softmax_grad(y, grad, x, rows, columns, used, layout=layout)
        library.softmax_grad(front, grad, x, rows, columns, used, front=True, layout=layout)

    run_cleanly(body, y, front, stored(grad, layout), stored(x, layout))
    x, grad = x[:, :used].astype(float), grad[:, :used].astype(float)
    total, tolerance = (
        (x * grad).sum(1, keepdims=True),
        {"atol": 1e-4, "rtol": 2e-3 if dtype == HALF else 1e-5},
    )
    np.testing.assert_allclose(front, np.broadcast_to(total, front.shape), **tolerance)
    np.testing.assert_allclose(loaded(y, layout)[:, :used], (grad - total) * x, **tolerance)


@pytest.mark.parametrize("layout", [SoftmaxLayout(nz_rows=16), NARROW])
def test_rows_with_a_given_maximum_are_filled(layout):
    x, highest = drawn((16, 32)), np.arange(16) % 5
    y = stored(x, layout)
    one = int(FLOAT(1).view(np.uint32))
    run_cleanly(
        lambda *given: library.adjust_softmax(*given, one, 7, 16, 32, layout),
        y,
        statistic(highest, FLOAT, layout),
    )
    np.testing.assert_array_equal(loaded(y, layout), np.where(highest[:, None] == 1, 7, x))


def test_the_third_version_shifts_each_part_of_a_row_by_its_mean():
    parts, gain = drawn((2, 8, 512), HALF), 0.9375 / (1 - 0.9375)
    a, b = parts.copy()
    (means, sums, maxima), factors = np.zeros((3, 8, 8), FLOAT), np.zeros((8, 16), HALF)

    def body(a, b, means, sums, maxima, factors):
        library.softmax_flash_shifted(a, means, sums, maxima, a, 8, 512, 0.9375)
        library.softmax_flash_shifted(
            b, means, sums, maxima, b, 8, 512, 0.9375, None, (factors, sums, maxima), means, 2
        )

    run_cleanly(body, a, b, means, sums, maxima, factors)
    eighths = parts.astype(float).reshape(2, 8, 8, 64)
    # Each eighth gets back its mean times the gain, and all are measured from the mean of both parts.
    mean = eighths.mean((0, 2, 3))[:, None]
    first, second = (eighths + gain * (eighths.mean(3, keepdims=True) - mean[..., None])).reshape(2, 8, 512)
    highest = np.hstack([first, second]).max(1, keepdims=True)
    assert_close(means, mean, HALF)
    assert_close(maxima, highest, HALF)
    assert_close(sums, np.exp(np.hstack([first, second]) - highest).sum(1, keepdims=True), HALF)
    assert_close(factors, np.exp(first.max(1, keepdims=True) - highest), HALF)
    assert_close(a, np.exp(first - first.max(1, keepdims=True)), HALF)
    assert_close(b, np.exp(second - highest), HALF)
