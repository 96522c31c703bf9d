import re
from pathlib import Path

import numpy as np
import pytest

import aicprof

SOURCE = Path(__file__).with_name("on_cube.cpp")
FORMS = re.findall(r"\w+", re.search(r"enum Form \{(.*?)\}", SOURCE.read_text(), re.S)[1])
A_TRANSPOSED, B_TRANSPOSED, BIASED = 1, 2, 4
TILES = {
    **{"baseM": 32, "baseN": 32, "baseK": 32, "depthA1": 4, "depthB1": 2, "stepKa": 2, "stepKb": 1},
    **{"stepM": 1, "stepN": 1, "dbL0A": 2, "dbL0B": 2, "dbL0C": 2, "isBias": 1, "iterateOrder": 0},
    # Every launch names the same fields, so that all share one build.
    **{f"{matrix}LayoutInfo{axis}": 0 for matrix in "AB" for axis in "BSNGD"},
    **{f"CLayoutInfo{axis}": 0 for axis in ("B", "S1", "N", "G", "S2")},
}
ALL_OF_K = {"stepKa": 3, "stepKb": 3, "depthA1": 6, "depthB1": 6}
M, N, K = 70, 75, 90  # three tiles each, the last a tail


def numbers(*shape, dtype=np.float16):
    return np.random.default_rng(sum(shape)).integers(-5, 6, shape).astype(dtype)


A, B, BIAS = numbers(M, K), numbers(K, N), numbers(N, dtype=np.float32)
PRODUCT = A.astype(float) @ B


@pytest.fixture(scope="module")
def run():
    kernel = aicprof.load_kernel(SOURCE, "on_cube")

    def launch(form, a=A, b=B, extra=BIAS, c=None, how=0, shape=(M, N, K), blocks=1, **fields):
        m, n, k = shape
        sizes = {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
        c = np.zeros((m, n), np.float32) if c is None else c
        arrays = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in (a, b, extra, c))
        kernel[blocks](*arrays, FORMS.index(form), how, TILES | sizes | fields)
        return c, kernel.profile()

    return launch


def instructions(profile):
    """Their forms, in the order in which the first block issued them."""
    program = profile.program
    return [program.forms[form] for form in program.forms_at(np.arange(program.instruction_count))]


def copies_into(profile, memory):
    return sum(f"to_{memory}" in form.path for form in instructions(profile))


@pytest.mark.parametrize(
    ("form", "fields"),
    [
        ("NORM", {"stepN": 2}),
        ("MDL", ALL_OF_K | {"stepM": 2, "stepN": 2, "depthA1": 12, "iterateOrder": 1}),
        ("PRELOAD", ALL_OF_K),
        ("SPECIAL_MDL", {"stepN": 2, "depthB1": 4}),
        ("OUTER_PRODUCT", {"stepN": 2}),
        ("CONSTANT_BASES", {"baseM": 0, "baseN": 0, "baseK": 0}),
        ("N_BUFFER", ALL_OF_K | {"stepM": 3, "depthA1": 9}),
    ],
)
def test_each_template_gives_the_product_with_a_bias_and_tails(run, form, fields):
    for how, a, b in ((BIASED, A, B), (BIASED | A_TRANSPOSED | B_TRANSPOSED, A.T, B.T)):
        c, profile = run(form, a, b, how=how, **fields)
        np.testing.assert_array_equal(c, PRODUCT + BIAS)
        assert profile.hazards == ()


@pytest.mark.parametrize(
    ("form", "fields", "copies"),
    [
        ("MDL", {}, 9 * (2 + 3)),  # for each tile of C, two steps of A and three of B
        ("MDL", ALL_OF_K, 9 + 3),  # B stays while a column of tiles is made
        ("MDL", ALL_OF_K | {"stepM": 3, "depthA1": 9}, 1 + 3),
        ("N_BUFFER", ALL_OF_K | {"stepM": 3, "depthA1": 9}, 3 + 3),
    ],
)
def test_the_steps_decide_how_often_l1_is_filled(run, form, fields, copies):
    assert copies_into(run(form, **fields)[1], "l1") == copies


def test_an_outer_product_loads_a_once_for_two_tiles(run):
    assert copies_into(run("NORM", stepN=2)[1], "l0a") == 9 * 3
    assert copies_into(run("OUTER_PRODUCT", stepN=2)[1], "l0a") == 6 * 3


def test_a_preload_copies_the_next_columns_of_b_before_the_first_mmad(run):
    def before_first_mmad(form):
        forms = instructions(run(form, **ALL_OF_K)[1])
        first = next(index for index, form in enumerate(forms) if form.op == "Mmad")
        return sum("to_l1" in form.path for form in forms[:first])

    assert (before_first_mmad("MDL"), before_first_mmad("PRELOAD")) == (2, 3)


def test_cores_that_start_at_different_places_along_k_get_the_same_product(run):
    c, profile = run("REORDER", c=np.zeros((2, M, N), np.float32), how=BIASED, blocks=2)
    np.testing.assert_array_equal(c, [PRODUCT + BIAS] * 2)
    assert profile.hazards == ()


def test_a_triangular_policy_leaves_the_tiles_below_the_diagonal(run):
    rows, columns = np.indices((M, N)) // 32
    np.testing.assert_array_equal(run("UPPER")[0], np.where(rows > columns, 0, PRODUCT))


@pytest.mark.parametrize(("form", "row"), [("ONE_ROW", A[0]), ("SCALAR", np.full(K, 2))])
def test_a_may_be_one_row_or_one_number(run, form, row):
    c, profile = run(form, A[0], shape=(1, N, K))
    np.testing.assert_array_equal(c[0], row.astype(float) @ B)
    assert profile.hazards == ()


def test_a_sparse_b_has_two_of_each_four_values_along_k(run):
    n, k = 48, 256
    a, values = numbers(M, k, dtype=np.int8), numbers(n, k // 4, 2, dtype=np.int8)
    random = np.random.default_rng(2)
    first = random.integers(0, 3, (n, k // 4))
    second = random.integers(first, 3)  # it counts from the second of the four
    b = np.zeros((n, k // 4, 4), int)
    np.put_along_axis(b, np.stack([first, second + 1], -1), values, -1)
    nibbles = first | second << 2
    index = (nibbles[:, ::2] | nibbles[:, 1::2] << 4).astype(np.uint8).reshape(n, -1, 8).swapaxes(0, 1)
    c = np.zeros((M, n), np.int32)
    _, profile = run("SPARSE", a, values, index, c, B_TRANSPOSED, (M, n, k), baseK=64, stepKb=2, depthB1=4)
    np.testing.assert_array_equal(c, a @ b.reshape(n, k).T)
    assert profile.hazards == ()


def test_a_channel_split_gives_columns_of_8_floats_and_is_no_fault_under_the_usual_settings(run):
    c, profile = run("SPLIT", A[:64], B[:, :64], shape=(64, 64, K))
    np.testing.assert_array_equal(c.reshape(8, 64, 8).swapaxes(0, 1).reshape(64, 64), PRODUCT[:64, :64])
    assert profile.hazards == ()


def test_integers_are_scaled_by_column_with_unit_flags_and_a_tail_of_half_a_square(run):
    scales = (2.0 ** (np.arange(N) % 3 - 1)).astype(np.float32)
    words, c = scales.view(np.uint32).astype(np.uint64), np.zeros((M, N), np.float16)
    _, profile = run("QUANTISED", A.astype(np.int8), B.astype(np.int8), words, c)
    np.testing.assert_array_equal(c, PRODUCT * scales)
    assert profile.hazards == ()


def test_a_callback_copies_each_tile_out(run):
    c, profile = run("CALLBACK", c=np.zeros((M, N + 8), np.float32))
    np.testing.assert_array_equal(c[:, :N], PRODUCT)
    assert profile.hazards == ()


def test_a_policys_own_module_brings_the_tiles_of_a(run):
    c, profile = run("MODULE", shape=(64, N, K))
    np.testing.assert_array_equal(c, np.vstack([PRODUCT[32:64], PRODUCT[:32]]))
    assert profile.hazards == ()


def test_a_module_that_would_not_run_is_refused_by_its_name(run):
    with pytest.raises(aicprof.InputError, match="its own Scheduler"):
        run("SCHEDULER")


def test_products_add_up_in_l0c_and_take_the_bias_once(run):
    c, profile = run("ADDED_UP", how=BIASED, baseM=80, baseN=80, dbL0C=1)
    np.testing.assert_array_equal(c, 2 * PRODUCT + BIAS)
    assert profile.hazards == ()


def test_a_batch_repeats_the_shorter_operand_and_brings_each_matrix_once(run):
    a, b, bias = numbers(4, M, K), numbers(2, K, N), numbers(4, N, dtype=np.float32)
    c = np.zeros((4, M, N), np.float32)
    _, profile = run("BATCH", a, b, bias, c, BIASED, ALayoutInfoB=4, BLayoutInfoB=2)
    np.testing.assert_array_equal(c, a.astype(float) @ b.repeat(2, 0) + bias[:, None])
    assert profile.hazards == ()
    assert copies_into(run("BATCH", a, b, c=c, ALayoutInfoB=4, BLayoutInfoB=2)[1], "l1") == 4 + 2


@pytest.mark.parametrize("groups_of_c", [3, 1])
def test_the_groups_of_a_head_share_its_keys_and_may_be_added_up(run, groups_of_c):
    queries, keys = numbers(20, 2, 3, 48), numbers(40, 2, 1, 48)
    axes = {
        f"{matrix}LayoutInfo{axis}": size
        for matrix, names, sizes in (
            ("A", "BSNGD", (1, *queries.shape)),
            ("B", "BSNGD", (1, *keys.shape)),
            ("C", ("B", "S1", "N", "G", "S2"), (1, 20, 2, groups_of_c, 40)),
        )
        for axis, size in zip(names, sizes, strict=True)
    }
    c = np.zeros((2, groups_of_c, 20, 40), np.float32)
    _, profile = run("HEADS", queries, keys, c=c, how=B_TRANSPOSED, shape=(20, 40, 48), **axes)
    scores = np.einsum("sngd,tnd->ngst", queries.astype(float), keys[:, :, 0])
    np.testing.assert_array_equal(c, scores if groups_of_c > 1 else scores.sum(1, keepdims=True))
    assert profile.hazards == ()


@pytest.mark.parametrize(
    ("form", "fields", "kind", "page"),
    [
        ("ADDED_UP_WITH_UNIT_FLAG", {"baseM": 80, "baseN": 80}, "invalid-sync", "Iterate"),
        ("NO_END", {}, "discouraged", "End"),
        ("AGAIN", {}, "invalid-argument", "IterateAll"),
        ("UNSCALED", {}, "invalid-argument", "SetQuantScalar"),
        ("PRELOAD", {}, "invalid-argument", "MatmulConfig"),
        ("N_BUFFER", ALL_OF_K | {"stepM": 2}, "invalid-argument", "MatmulPolicy"),
        ("MDL", {"stepN": 2, "depthB1": 4}, "discouraged", "TCubeTiling"),
        ("MDL", {"baseK": 16, "stepKa": 2, "stepKb": 3, "depthB1": 6}, "invalid-argument", "TCubeTiling"),
    ],
)
def test_misuse_is_reported_with_the_page_that_forbids_it(run, form, fields, kind, page):
    assert [(hazard.kind, hazard.page) for hazard in run(form, **fields)[1].hazards] == [(kind, page)]


def test_tiles_that_overflow_half_of_l0_cannot_be_double_buffered(run):
    a, b = numbers(144, 128), numbers(128, 16)
    _, profile = run("NORM", a, b, shape=(144, 16, 128), baseM=144, baseK=128)
    assert [hazard.page for hazard in profile.hazards if hazard.is_error] == ["TCubeTiling"]
