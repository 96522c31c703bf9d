from pathlib import Path

import numpy as np
import pytest

import aicprof

M, N, K = 97, 150, 200
TILING = {
    **{"M": M, "N": N, "Ka": K, "Kb": K, "singleCoreM": M, "singleCoreN": N, "singleCoreK": K},
    **{"baseM": 32, "baseN": 64, "baseK": 64, "depthA1": 4, "depthB1": 2, "stepKa": 2, "stepKb": 1},
    **{"stepM": 1, "stepN": 2, "iterateOrder": 0, "dbL0A": 2, "dbL0B": 2, "dbL0C": 2},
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
        given = (np.ascontiguousarray(each.T if how & bit else each, dtype) for each, bit in ((a, 1), (b, 2)))
        c = np.ones((M, N), result)
        product[1](*given, bias.astype(result), c, how, TILING | {"iterateOrder": how % 2})
        np.testing.assert_array_equal(c, a @ b + bias * bool(how & 4) + how // 16)
        assert product.profile().hazards == ()


def test_the_tiling_drives_the_time():
    tuned, shallow, small = (
        aicprof.analyze(aicprof.run("matmul_api", each), price=False)
        for each in ({}, {"STEP": 1}, {"BASE_M": 32})
    )
    assert tuned.duration_us * 1.05 < min(shallow.duration_us, small.duration_us)
    assert {each.parent for each in tuned.profile.program.forms if each.op == "Mmad"} == {"Matmul"}
