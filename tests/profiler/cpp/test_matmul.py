from pathlib import Path

import numpy as np
import pytest

import aicprof

M, N, K = 97, 150, 200
TILING = {
    **{"M": M, "N": N, "Ka": K, "Kb": K, "singleCoreM": M, "singleCoreN": N, "singleCoreK": K},
    **{"baseM": 32, "baseN": 64, "baseK": 64, "depthA1": 4, "depthB1": 2, "stepKa": 2, "stepKb": 1},
    **{"stepM": 1, "stepN": 1, "iterateOrder": 0, "dbL0A": 2, "dbL0B": 2, "dbL0C": 2, "isBias": 1},
}


@pytest.mark.parametrize(
    ("kernel", "dtype", "result"),
    [
        ("product<half, float, CFG_MDL>", np.float16, np.float32),
        ("product<float, float, CFG_NORM>", np.float32, np.float32),
        ("product<int8_t, int32_t, CFG_MDL>", np.int8, np.int32),
    ],
)
def test_every_transposition_is_right_with_tails_and_has_no_hazard(kernel, dtype, result):
    source = Path(__file__).with_name("matmul.cpp")
    product, random = aicprof.load_kernel(source, kernel), np.random.default_rng(0)
    a, b, bias = (random.integers(-5, 6, shape) for shape in ((M, K), (K, N), N))
    for how in (0, 1 + 4, 2 + 8 + 16, 3 + 4 + 8):
        given = (
            np.ascontiguousarray(matrix.T if how & bit else matrix, dtype) for matrix, bit in ((a, 1), (b, 2))
        )
        c = np.ones((M, N), result)
        product[1](*given, bias.astype(result), c, how, TILING | {"iterateOrder": how % 2})
        np.testing.assert_array_equal(c, a @ b + bias * bool(how & 4) + how // 16)
        assert product.profile().hazards == ()


@pytest.fixture(scope="module")
def served():
    kernel = aicprof.load_kernel(Path(__file__).with_name("matmul_served.cpp"), "served")
    random = np.random.default_rng(1)
    a, b = (random.integers(-5, 6, shape).astype(np.float16) for shape in ((4 * 64, 96), (96, 48)))
    sizes = {"M": 64, "N": 48, "Ka": 96, "Kb": 96, "singleCoreM": 64, "singleCoreN": 48, "singleCoreK": 96}

    sizes |= {"ALayoutInfoS": 64, "ALayoutInfoD": 96, "CLayoutInfoS1": 64, "CLayoutInfoS2": 48}

    def run(how):
        c, room = np.zeros((2, 4 * 64, 48), np.float32)
        kernel[2](a, b, c, room, how, TILING | sizes | {"baseN": 48})
        return c, a.astype(float) @ b, kernel.profile()

    run.b = b
    return run


SERVED = {"tile by tile": 0, "all, then wait": 1, "ahead": 3, "a batch": 4, "B is shared": 10}
SERVED |= {"ahead, and the copy too": 15, "several batches": 16, "only the Cube core has a tiling": 18}


@pytest.mark.parametrize("how", SERVED.values(), ids=SERVED)
def test_a_cube_core_serves_both_of_its_vector_cores(served, how):
    c, right, profile = served(how)
    np.testing.assert_array_equal(c, right)
    assert profile.hazards == ()
    assert aicprof.analyze(profile, price=False).metrics["aic_mac_ratio"] > 0


def test_with_a_shared_operand_an_idle_vector_core_must_send_a_fake_request(served):
    c, right, profile = served(11)
    right.reshape(2, 2, -1)[:, 1] = 0
    np.testing.assert_array_equal(c, right)
    assert profile.hazards == ()
    assert [(hazard.kind, hazard.page) for hazard in served(12)[2].hazards] == [
        ("invalid-sync", "IterateAll")
    ]


def test_with_dual_masters_a_block_computes_one_product(served):
    c, right, profile = served(13)
    right[2 * 64 :] = 0
    np.testing.assert_array_equal(c, right)
    assert profile.hazards == ()


def test_a_goes_from_ub_into_tscm_and_c_stays_there_for_the_next_product(served):
    c, first, profile = served(14)
    np.testing.assert_array_equal(c, first @ served.b[:48])
    assert profile.hazards == ()


def test_operands_that_are_set_before_the_shape_never_reach_the_cube_core(served):
    assert [hazard.page for hazard in served(17)[2].hazards] == ["SetOrgShape"]


def test_a_result_that_is_read_with_no_wait_is_a_race(served):
    (race,) = (hazard for hazard in served(2)[2].hazards if "race" in hazard.kind)
    assert "Matmul" in race.message


def test_a_vector_core_that_never_registers_hangs_the_cube_core(served):
    with pytest.raises(aicprof.KernelError, match="Every Vector core must reach REGIST_MATMUL_OBJ"):
        served(5)


def test_a_wait_for_a_product_that_sends_no_answer_hangs(served):
    with pytest.raises(aicprof.KernelError, match="waitIterateAll"):
        served(6)


@pytest.mark.parametrize(("how", "expected"), [(7, ["flag-in-use"]), (8, [])])
def test_two_objects_take_the_flags_0_to_3(served, how, expected):
    assert [hazard.kind for hazard in served(how)[2].hazards if hazard.is_error] == expected


@pytest.mark.parametrize(
    ("config", "how", "changes", "pages"),
    [
        ("CFG_MDL", 4, {"isBias": 0}, ["SetBias"]),
        ("CFG_MDL", 0, {"Ka": 65536}, ["TCubeTiling"]),
        ("FOR_LONG_ROWS", 0, {"Ka": 65536}, []),
    ],
)
def test_a_bias_and_long_rows_must_be_announced(config, how, changes, pages):
    product = aicprof.load_kernel(Path(__file__).with_name("matmul.cpp"), f"product<half, float, {config}>")
    tiling = TILING | {"M": 2, "singleCoreM": 2} | changes
    a, b = np.ones((2, tiling["Ka"]), np.float16), np.ones((K, N), np.float16)
    product[1](a, b, np.ones(N, np.float32), np.ones((2, N), np.float32), how, tiling)
    assert [hazard.page for hazard in product.profile().hazards if hazard.is_error] == pages


def test_the_tiling_functions_answer_as_their_pages_say(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aicprof.run(Path(__file__).with_name("tilers.asc"))
    lines = (line.split(": ") for line in Path("answers.txt").read_text().splitlines())
    assert {question: int(answer) for question, answer in lines} == {
        "baseM of 100": -1,
        "baseM of 16 for 12 rows": 0,
        "baseM of 32 for 12 rows": -1,
        "cores down": 256 // 128,
        "cores across": 384 // 128,
        "stepKa % stepKb for 3 tiles": 0,
        "blocks for 47 slices": 24,
        "blocks for 49 slices": 0,
        "RmsNorm in 288 B": 1,  # a row of 64 floats, and a block
        "RmsNorm in 256 B": 0,
        "SoftMax of halves": 4 * (16 + 256 + 64),
        "splitM": 8,  # 10 of the 20 rows fit, which is rounded down to a multiple of 8
        "rangeM": 2,
        "tailM": 4,
    }


def test_a_field_of_the_tiling_is_set_from_outside_and_the_advice_names_it():
    shallow, tuned = (
        aicprof.analyze(
            aicprof.run("matmul_api", {"M": 768, "MATMUL_depthA1": depth}, data=False), price=False
        )
        for depth in (4, 8)
    )
    assert not any("changes nothing" in note for note in shallow.profile.source.notes)
    advice = {finding.rule: finding.advice for finding in shallow.findings}["matmul-tiling"]
    assert "depthA1=8" in advice
    assert tuned.duration_us < 0.95 * shallow.duration_us
    assert {form.parent for form in tuned.profile.program.forms if form.op == "Mmad"} == {"Matmul"}


def test_a_trace_holds_only_the_users_files_though_our_tiling_header_calls_the_engine():
    assert [*aicprof.run("matmul_api").files] == ["matmul_api.asc"]
