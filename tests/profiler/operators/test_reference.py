import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

import aicprof
from aicprof.commands.main import main
from aicprof.profiler.operators.comparison import Tolerance, difference, rounding_hint
from aicprof.profiler.operators.interface.call_values import CallValues, save_tensor
from aicprof.profiler.operators.interface.inputs import tensor_of
from aicprof.profiler.operators.reference import Reference

pytestmark = pytest.mark.usefixtures("folder")
PROJECT = [str(Path(__file__).with_name("Scale")), "--input", "x=x.npy", "--attr", "offsets=1,4"]
KERNEL = [
    str(Path(__file__).parents[2] / "examples" / "scale.cpp"),
    *("--launch", "scale<float>", "--blocks", "1", "--arg", "x.npy", "--arg", "float32:2x32:7..7"),
    *("--arg", "3", "--arg", '{"length": 64, "tile": 32}'),
]
X = np.arange(64, dtype=np.float32).reshape(2, 32)


def run(source, *arguments):
    np.save("x.npy", X)
    Path("ref.py").write_text(source)
    return CliRunner().invoke(main, ["run", *arguments, "--no-price"], catch_exceptions=False)


def compared(source, values):
    Path("ref.py").write_text(source)
    return Reference("ref.py:f").compare(values)


def test_an_operator_is_saved_and_compared_with_its_given_and_default_attributes():
    source = "def f(x, factor, offsets, how):\n assert how == 'tiles'\n return factor * x + sum(offsets)"
    result = run(source, *PROJECT, "--reference", "ref.py:f", "--save-outputs", "out")
    assert (result.exit_code, "the outputs match ref.py:f: `y` agrees" in result.stderr) == (0, True)
    np.testing.assert_array_equal(np.load("out/y.npy"), 2 * X + 5)


def test_a_kernel_with_no_host_gives_its_arguments_as_they_were_and_saves_what_it_writes():
    source = "def f(x, y, factor, tiling):\n return {'y': x * factor + (y - 7) * tiling['tile']}"
    result = run(source, *KERNEL, "--reference", "ref.py:f", "--save-outputs", "out")
    assert (result.exit_code, [path.name for path in Path("out").iterdir()]) == (0, ["y.npy"])
    np.testing.assert_array_equal(np.load("out/y.npy"), 3 * X)


def test_a_mismatch_exits_1_after_the_reports_and_says_where():
    source = "def f(x):\n y = 3 * x\n y[0, 2] += 1\n y[1, 0] += 4\n return y"
    result = run(source, *KERNEL, "--reference", "ref.py:f", "--format", "json", "--sarif", "out.sarif")
    assert result.exit_code == 1
    assert "The outputs do not match ref.py:f." in json.loads(result.stdout)["source"]["notes"]
    for text in (result.stderr, Path("out.sarif").read_text()):
        assert "2 of 64 elements of `y` (float32) are wrong" in text
    assert "First: y[0, 2] is 6.0, expected 7.0, off by 1." in result.stderr
    assert "Worst: y[1, 0] is 96.0, expected 100.0, off by 4." in result.stderr


@pytest.mark.parametrize(
    ("source", "arguments", "why"),
    [
        ("", ["gelu", "--save-outputs", "out"], "are for an operator project"),
        ("", ["add_cpp", "--reference", "ref.py:f"], "are for an operator project"),
        ("", [*PROJECT, "--no-data", "--save-outputs", "out"], "no outputs with --no-data"),
        ("", [*PROJECT, "--reference", "ref.py"], "write it as FILE.py:FUNCTION"),
        ("", [*PROJECT, "--reference", "other.py:f"], "other.py, does not exist"),
        ("def g(): pass", [*PROJECT, "--reference", "ref.py:f"], "has no function f: it has g"),
        ("\ndef f(:", [*PROJECT, "--reference", "ref.py:f"], "ref.py:2: "),
    ],
)
def test_a_bad_call_is_refused(source, arguments, why):
    result = run(source, *arguments)
    assert (result.exit_code, result.stdout, why in result.stderr) == (2, "", True)


ONES = np.ones(2, np.int32)
VALUES = CallValues({"x": ONES, "bias": None}, {"y": ONES, "parts": [ONES, ONES]}, {})


@pytest.mark.parametrize(
    ("returned", "matches", "words"),
    [
        ("x, [x, x]", True, "`parts[1]` agrees exactly"),
        ("{'parts': bias, 'y': x}", True, "`y` agrees exactly"),
        ("x", False, "has 2 outputs (y, parts), and the reference gives 1"),
        ("x, [x]", False, "`parts` has 2 tensors"),
        ("x[:1], None", False, "has the shape (2,), and the reference gives (1,)"),
        ("{'y': x}", False, "does not give parts"),
        ("{'z': x}", False, "`z`, which is not an output"),
    ],
)
def test_what_is_returned_is_paired_with_the_outputs(returned, matches, words):
    outcome = compared(f"def f(x, bias): return {returned}", VALUES)
    assert (outcome.matches, words in outcome.message) == (matches, True)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("def f(x):\n return 1 / 0", "ref.py:2: the reference raised ZeroDivisionError"),
        ("def f(x):\n raise SystemExit(0)", "ref.py:2: the reference raised SystemExit"),
        ("def f(z): pass", "ref.py:1: the reference takes z, which this call does not have: it has x, bias"),
        ("def f(x): pass", "nothing to compare"),
        ("def f(x): return None, None", "nothing to compare"),
        ("def f(x): return 'one', None", "gives a str for `y`"),
    ],
)
def test_a_fault_of_the_reference_is_bad_input(source, why):
    with pytest.raises(aicprof.InputError, match=why):
        compared(source, VALUES)


@pytest.mark.parametrize(
    ("dtype", "actual", "expected", "matches"),
    [
        (np.int64, [2**60], [2**60 + 1], False),
        (np.int32, [1], [1.25], False),
        (ml_dtypes.int4, [-3], [-3], True),
        (np.float32, [np.nan, np.inf], [np.nan, np.inf], True),
        (np.float32, [np.nan], [1], False),
        (np.float32, [1], [np.inf], False),
        (np.float32, [1.002], [1], False),
        (np.float16, [1.002], [1], True),
        (np.float16, [np.inf], [70000], True),
        (np.float16, [0], [1e-4], False),
        (ml_dtypes.bfloat16, [1.01], [1], True),
        (ml_dtypes.bfloat16, [1.1], [1], False),
    ],
)
def test_the_tolerance_suits_the_type(dtype, actual, expected, matches):
    actual, expected = np.array(actual, dtype), np.array(expected)
    assert (difference("y", actual, expected, Tolerance.of(actual.dtype, expected)) is None) == matches


@pytest.mark.parametrize(("row", "matches"), [(0, True), (1, False)])
def test_terms_that_cancel_may_leave_an_error_that_suits_their_own_row(row, matches):
    expected = np.repeat([[0.5], [0.01], [0.01]], 16, axis=1)
    expected[:, 0] = 0
    actual = expected.astype(ml_dtypes.bfloat16)
    actual[row, 0] = 0.002  # one rounding of 0.5, and a fifth of 0.01
    assert (difference("y", actual, expected, Tolerance.of(actual.dtype, expected)) is None) == matches


def test_a_float32_output_that_was_rounded_on_the_way_is_told_how_to_pass():
    exact = np.array([1 / 3, 2 / 3])
    rounded = (exact * 1.001).astype(np.float32)
    assert difference("y", rounded, exact, Tolerance.of(rounded.dtype, exact))
    assert "return `y` as float16" in rounding_hint("y", rounded, exact)
    as_told = exact.astype(np.float16)
    assert difference("y", rounded, as_told, Tolerance.of(rounded.dtype, as_told)) is None
    assert rounding_hint("y", rounded * 1.1, exact) is None


def test_bfloat16_can_be_returned_and_is_saved_for_both_input_and_numpy():
    tensor = X.astype(ml_dtypes.bfloat16)
    assert compared("def f(x): return x", CallValues({"x": tensor}, {"y": tensor}, {})).matches
    save_tensor(Path("y.npy"), tensor)
    for loaded in (tensor_of("x", "y.npy"), np.load("y.npy").view(ml_dtypes.bfloat16)):
        assert (loaded.dtype, loaded.tolist()) == (tensor.dtype, X.tolist())
