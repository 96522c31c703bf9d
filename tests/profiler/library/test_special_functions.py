"""The gamma functions, `Power` of integers, and the forms of GELU."""

import math

import ml_dtypes
import numpy as np
import pytest

from aicprof import library
from tests.profiler.library.rig import drawn, run_cleanly

TYPES = pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float16, 2e-3)])
AWAY_FROM_POLES = np.concatenate([np.geomspace(1e-3, 3000, 150), np.arange(-9.875, 0, 0.25), [1, 2]])


def computed(function, x, *extra, **options):
    y = np.zeros_like(x)
    run_cleanly(lambda y, x, *extra: function(y, x, x.size, *extra, **options), y, x, *extra)
    return y


@TYPES
def test_lgamma_agrees_with_the_standard_library(dtype, error):
    x = AWAY_FROM_POLES.astype(dtype)
    expected = [math.lgamma(value) for value in x.tolist()]
    np.testing.assert_allclose(computed(library.lgamma, x), expected, rtol=error, atol=error / 10)


@TYPES
def test_digamma_is_the_slope_of_lgamma(dtype, error):
    x = AWAY_FROM_POLES.astype(dtype)
    expected = [(math.lgamma(value + 1e-7) - math.lgamma(value - 1e-7)) / 2e-7 for value in x.tolist()]
    np.testing.assert_allclose(computed(library.digamma, x), expected, rtol=error, atol=error)


def test_the_gamma_functions_at_their_poles():
    x = np.array([0, -1, -7, np.inf, -np.inf, np.nan], np.float32)
    np.testing.assert_array_equal(computed(library.lgamma, x), [*[np.inf] * 5, np.nan])
    np.testing.assert_array_equal(
        computed(library.digamma, x), [-np.inf, np.nan, np.nan, np.inf, np.nan, np.nan]
    )


def test_a_power_of_integers_is_exact_and_a_negative_one_is_cut_to_a_whole_number():
    pairs = [
        (3, 19),
        (-2, 31),
        (7, 0),
        (0, 0),
        (0, 5),
        (-5, 3),
        (1, -4),
        (-1, -3),
        (-1, -2),
        (2, -1),
        (-9, -2),
    ]
    base, power = np.array(pairs, np.int32).T.copy()
    assert computed(library.power, base, power).tolist() == [int(a**b) for a, b in pairs]


@TYPES
@pytest.mark.parametrize("fast", [False, True])
def test_the_second_faster_gelu_follows_its_formula(fast, dtype, error):
    x = np.arange(-4, 4, 0.125).astype(dtype)
    curve = 0.5 - 0.1444 * (np.minimum(np.abs(0.7071 * x.astype(float)), 1.769) - 1.769) ** 2
    np.testing.assert_allclose(
        computed(library.faster_gelu_v2, x, fast=fast), x * (np.sign(x) * curve + 0.5), atol=error
    )


@pytest.mark.parametrize(("fast", "division"), [(False, "Div"), (True, "Reciprocal")])
def test_a_fast_gelu_takes_the_reciprocal_in_place_of_a_division(fast, division):
    x, y = drawn(64), np.zeros(64, np.float32)
    profile = run_cleanly(lambda y, x: library.faster_gelu(y, x, 64, fast=fast), y, x)
    assert {"Div", "Reciprocal"} & {*profile.labels.name} == {division}
    np.testing.assert_allclose(y, x / (1 + np.exp(-1.702 * x)), rtol=1e-5)


def test_reglu_takes_bfloat16():
    x, gate = np.random.default_rng(0).integers(-9, 9, (2, 64)).astype(ml_dtypes.bfloat16)
    expected = x.astype(float) * np.maximum(gate.astype(float), 0)
    np.testing.assert_array_equal(computed(library.reglu, x, gate).astype(float), expected)


def test_a_power_with_nan_is_nan_unless_the_other_operand_settles_it():
    base, power = np.array([[np.nan, 2, np.nan, 1], [2, np.nan, 0, np.nan]], np.float32)
    np.testing.assert_array_equal(computed(library.power, base, power), [np.nan, np.nan, 1, 1])
