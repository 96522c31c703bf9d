"""What the pages of the high-level calls promise and forbid."""

import numpy as np
import pytest

import aicprof
from aicprof import library
from aicprof.profiler.library import summing
from aicprof.profiler.library.constraints import check_basic_block
from aicprof.profiler.library.formulas.compositions import COMPOSITIONS
from aicprof.profiler.library.reducing import reduce_by_pattern
from tests.profiler.library.rig import kinds, on_ub


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("k", [2, 8, 11, 16])
def test_small_top_k_packs_its_rows_and_takes_indices_for_each(dtype, k):
    x = np.random.default_rng(0).permutation(128).reshape(4, 32).astype(dtype)
    given = np.arange(1000, 1128, dtype=np.int32).reshape(4, 32)
    x[:, 20:] = -np.inf
    values, indices = np.zeros((4, k), dtype), np.zeros((4, k), np.int32)

    def body(values, indices, x, given):
        library.top_k(values, indices, x, k, (4, 32, 20), src_indices=given, small=True)

    assert kinds(on_ub(body, values, indices, x, given)) == []
    order = np.argsort(-x[:, :20])[:, :k]
    np.testing.assert_array_equal(values, np.take_along_axis(x, order, 1))
    np.testing.assert_array_equal(indices, np.take_along_axis(given, order, 1))


@pytest.mark.parametrize(("largest", "expected"), [(True, [5, 40, 63, 62]), (False, [5, 40, 0, 1])])
def test_nan_comes_first_in_top_k_in_either_order(largest, expected):
    x, values, indices = np.arange(64, dtype=np.float32), np.zeros(4, np.float32), np.zeros(4, np.int32)
    x[[5, 40]], x[63] = np.nan, np.inf
    on_ub(lambda *tensors: library.top_k(*tensors, 4, (1, 64, 64), largest), values, indices, x)
    assert indices.tolist() == expected


def test_top_k_with_no_memory_for_its_indices_gives_the_values_and_a_warning():
    x, values = np.arange(64, dtype=np.float32), np.zeros(4, np.float32)
    found = kinds(on_ub(lambda values, x: library.top_k(values, None, x, 4, (1, 64, 64)), values, x))
    assert (values.tolist(), found) == ([63, 62, 61, 60], ["discouraged"])


def test_a_sum_of_halves_rounds_at_each_step():
    x, y = np.array([2048] + [1] * 127, np.float16), np.zeros(16, np.float16)
    on_ub(lambda y, x: summing.sum_rows(y, x, 1, 128, 128), y, x)
    assert y[0] == 2048 + 126  # 2048 + 1 rounds to 2048, and the other ones arrive in even sums


@pytest.mark.parametrize(("in_floats", "expected"), [(False, np.inf), (True, 100)])
def test_a_mean_of_halves_overflows_unless_it_is_summed_in_floats(in_floats, expected):
    x, y = np.full(1024, 100, np.float16), np.zeros(16, np.float16)
    on_ub(lambda y, x: summing.mean_rows(y, x, 1, 1024, 1024, None, in_floats), y, x)
    assert y[0] == expected


@pytest.mark.parametrize(("rows", "columns", "used"), [(9, 8, 5), (3, 136, 130), (2, 17000, 16999)])
def test_a_sum_leaves_out_the_padding(rows, columns, used):
    x, y = np.random.default_rng(0).integers(-9, 9, (rows, columns)).astype(np.float32), np.zeros(rows, "f4")
    assert kinds(on_ub(lambda y, x: summing.sum_rows(y, x, rows, columns, used), y, x)) == []
    np.testing.assert_array_equal(y, x[:, :used].sum(1))


def test_the_sign_of_nan_is_zero():
    x, y = np.array([np.nan, -np.inf, -2, 0, 3, np.inf], np.float32), np.ones(6, np.float32)
    on_ub(lambda y, x: COMPOSITIONS["Sign"](y, x, 6), y, x)
    assert y.tolist() == [0, -1, -1, 0, 1, 1]


@pytest.mark.parametrize("reuses", [False, True])
def test_a_source_that_may_be_reused_is_unwritten_afterwards(reuses):
    x, y = np.ones((8, 64), np.float32), np.zeros(64, np.float32)

    def body(y, x):
        reduce_by_pattern("Sum", False, y, x, 8, 64, True, reuses, None)
        COMPOSITIONS["Log"](y, x, 64)

    assert any(kind.startswith("unwritten") for kind in kinds(on_ub(body, y, x))) == reuses


def test_a_sum_by_a_pattern_takes_no_halves():
    x, y = np.ones((2, 8, 16), np.float16)
    with pytest.raises(aicprof.KernelError, match="does not take half: cast src to one of float"):
        on_ub(lambda y, x: reduce_by_pattern("Sum", True, y, x, 8, 16, True, False, None), y, x)


@pytest.mark.parametrize(("used", "kind"), [(16, "discouraged"), (13, "invalid-argument")])
def test_rows_that_are_not_padded_are_an_error_where_they_need_padding(used, kind):
    x, y = np.ones((2, 8, 16), np.float32)
    profile = on_ub(lambda y, x: reduce_by_pattern("Max", True, y, x, 8, used, False, False, None), y, x)
    assert kinds(profile) == [kind]


@pytest.mark.parametrize(
    ("size_bytes", "expected"),
    [(4 * (8 + 256 + 64), []), (1280, ["discouraged"]), (224, ["scratch-too-small"])],
)
def test_softmax_needs_scratch_for_one_row(size_bytes, expected):
    (x, y), work = np.ones((2, 256), np.float32), np.zeros(size_bytes, np.uint8)
    profile = on_ub(lambda y, x, work: library.softmax(y, None, None, x, 1, 256, 256, work), y, x, work)
    assert kinds(profile) == expected


def test_the_result_of_rms_norm_may_not_be_gamma():
    x, y = np.ones((2, 64), np.float32)
    assert kinds(on_ub(lambda y, x: library.rms_norm(y, x, y, 1e-6, 1, 64, 64), y, x)) == ["overlap"]


@pytest.mark.parametrize(
    ("rows", "columns", "itemsize", "expected"),
    [
        (8, 64, 4, []),
        (3, 64, 4, ["discouraged"]),
        (8, 64, 2, ["discouraged"]),
        (8, 72, 4, ["invalid-argument"]),
        (8, 2048, 4, ["invalid-argument"]),
    ],
)
def test_a_basic_block_has_a_certain_shape(rows, columns, itemsize, expected):
    profile = on_ub(
        lambda _: check_basic_block("SoftMax", rows, columns, itemsize, True), np.zeros(8, np.float32)
    )
    assert kinds(profile) == expected


def bytes_of(tensor, size):
    return tensor.reinterpret_cast(np.uint8)[:size]


# Each call gets x, y and w, which are 1024 floats each.
BROKEN_RULES = {
    "a result on a part of its source": (lambda x, y, w: library.tanh(x[8:], x, 8 + 8), "overlap"),
    "a result on its source": (lambda x, y, w: library.sigmoid(x, x, 64), "discouraged"),
    "a result on the second source": (lambda x, y, w: library.geglu(y, x, 64, y), "discouraged"),
    "scratch on the source": (lambda x, y, w: library.erf(y, x, 64, work=bytes_of(x, 768)), "overlap"),
    "less than a block for each copy": (
        lambda x, y, w: library.erfc(y, x, 64, work=bytes_of(w, 6 * 32)),
        "scratch-too-small",
    ),
    "less than a repeat for each copy": (
        lambda x, y, w: library.erfc(y, x, 64, work=bytes_of(w, 6 * 256)),
        "discouraged",
    ),
    "LayerNorm with room for two rows": (
        lambda x, y, w: library.layer_norm(y, x, None, None, 0, (1, 64, 64), work=bytes_of(w, 512)),
        "scratch-too-small",
    ),
    "a tiling for more rows than the scratch holds": (
        lambda x, y, w: library.softmax(
            y, None, None, x, 8, 128, 128, bytes_of(w, 1024), library.SoftmaxLayout(tiled_rows=8)
        ),
        "scratch-too-small",
    ),
    "a row to repeat that is not whole blocks": (
        lambda x, y, w: library.broadcast(y, x, (4, 12), (1, 12), 0),
        "invalid-argument",
    ),
    "a left pad on whole blocks": (
        lambda x, y, w: library.pad(y, x, (2, 16, 12), 1, 3, 0),
        "invalid-argument",
    ),
    "a transposition of 24 rows": (
        lambda x, y, w: library.transpose_matrix(y, x, 24, 16),
        "invalid-argument",
    ),
    "a keepProb above 1": (
        lambda x, y, w: library.dropout(y, x, bytes_of(w, 64), 2, 1, 64, 64),
        "invalid-argument",
    ),
}


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_broken_rule_of_a_page_is_reported(rule):
    body, kind = BROKEN_RULES[rule]
    assert set(kinds(on_ub(body, *np.ones((3, 1024), np.float32)))) == {kind}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x, y: library.bitwise_xor(y, x, 8, x), "Xor does not take float"),
        (
            lambda x, y: library.top_k(y, y[64:], x, 4, (1, 40, 40)),
            "inner of TopK is 40: make it a multiple of 32",
        ),
        (lambda x, y: library.sort(y, x, x, y, 256), "repeatTime of Sort is 256: make it at most 255"),
        (
            lambda x, y: library.welford_finalize(y, y[8:], x, x[64:], (1, 1, 12), 12, 1),
            "abLength of Welford",
        ),
        (
            lambda x, y: library.dequantise(
                y.reinterpret_cast("f2"), x.reinterpret_cast("i4"), 2.0, 1, 16, 16
            ),
            "gives halves for scales of uint64",
        ),
        (
            lambda x, y: library.normalize(y, x, x.reinterpret_cast("f2")[512:], None, 0, (1, 8, 8), x, x),
            "coarser",
        ),
    ],
)
def test_a_call_that_cannot_work_stops_the_run(body, words):
    with pytest.raises(aicprof.KernelError, match=words):
        on_ub(body, *np.ones((2, 1024), np.float32))


@pytest.mark.parametrize(("dtype", "is_lost"), [(np.float32, True), (np.float16, False)])
def test_sin_reuses_only_a_source_of_floats(dtype, is_lost):
    def body(y, x):
        library.sin(y, x, 64, reuses_source=True)
        library.log(y, x, 64)

    found = kinds(on_ub(body, *np.ones((2, 64), dtype)))
    assert any(kind.startswith("unwritten") for kind in found) == is_lost
