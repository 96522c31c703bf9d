"""Calls of the library's host functions, each with the `most` and the `least` that the vendor's gives."""

SCRATCH_SIZES = []
# By call: so many copies of 1024 floats, or of a repeat.
COPIES = {"Acos": 2, "Acosh": 1, "Asin": 2, "Asinh": 3, "Atan": 5, "Atanh": 1, "Ceil": 1, "Cos": 3, "Cosh": 2}
COPIES |= {
    "Digamma": 7,
    "Erf": 3,
    "Erfc": 7,
    "Exp": 3,
    "Floor": 0,
    "Fmod": 1,
    "Frac": 0,
    "GeGLU": 0,
    "Lgamma": 8,
}
COPIES |= {
    "Log": 0,
    "Log2": 0,
    "Log10": 0,
    "Sign": 3,
    "Sin": 3,
    "Sinh": 1,
    "Tan": 4,
    "Tanh": 1,
    "Trunc": 1,
    "Xor": 1,
}
for call, copies in COPIES.items():
    SCRATCH_SIZES.append(
        (f"Get{call}MaxMinTmpSize(Of({{1024}}), 4, false, most, least)", (copies * 4096, copies * 256))
    )
    SCRATCH_SIZES.append((f"Get{call}TmpBufferFactorSize(4, most, least)", (copies, 0)))
MATRIX, BOTH = "Of({20, 256})", "most, least"


def one_each(call, arguments):
    return f"most = Get{call}MaxTmpSize({arguments}), least = Get{call}MinTmpSize({arguments})"


def by_rows(floats):
    """The sizes for 20 rows and for one, where each takes so many floats."""
    return 20 * 4 * floats, 4 * floats


SCRATCH_SIZES += [
    (f"GetAxpyMaxMinTmpSize(Of({{1024}}), 2, false, {BOTH})", (4 * 2048, 4 * 256)),
    (f"GetAxpyTmpBufferFactorSize(2, {BOTH})", (4, 0)),
    (f"GetClampMaxMinTmpSize(Of({{1024}}), 4, false, {BOTH})", (1024, 64)),
    (f"GetClampTmpBufferFactorSize(4, {BOTH})", (1, 0)),
    (f"GetRoundMaxMinTmpSize(chip, Of({{1024}}), 2, false, {BOTH})", (2048, 256)),
    (f"GetRoundTmpBufferFactorSize(chip, 2, {BOTH})", (1, 0)),
    (f"GetPowerMaxMinTmpSize(Of({{1024}}), Of({{1}}), true, 4, false, {BOTH})", (7 * 4096, 7 * 256)),
    (f"GetPowerTmpBufferFactorSize(true, true, false, 4, {BOTH})", (4, 256)),
    (f"GetSigmoidMaxMinTmpSize(Of({{1024}}), 2, false, {BOTH})", (2048, 256)),
    (f"GetReGluMaxMinTmpSize(Of({{1024}}), 4, false, {BOTH})", (256, 256)),
    (f"GetSwiGLUMaxMinTmpSize(Of({{1024}}), 2, {BOTH}, false)", (6 * 2048, 6 * 256)),
    (f"GetSwiGLUTmpBufferFactorSize(2, {BOTH})", (6, 0)),
    (f"GetGeluMaxMinTmpSize(Of({{1024}}), 2, {BOTH})", (3 * 4096, 3 * 256)),
    (one_each("Gelu", "Of({1024}), 2"), (3 * 4096, 3 * 256)),
    *(
        (f"most = 1; {call}({MATRIX}, 4, false, {BOTH})", (0, 0))
        for call in ("GetSiluTmpSize", "GetSwishTmpSize")
    ),
    *((f"most = 1; Get{call}MaxMinTmpSize({BOTH})", (0, 0)) for call in ("Arange", "ArithProgression")),
    (one_each("SoftMax", f"{MATRIX}, 2, false"), by_rows(16 + 256 + 64)),
    (one_each("LogSoftMax", f"{MATRIX}, 4, false"), by_rows(8 + 256 + 64)),
    (one_each("SoftMaxFlash", f"{MATRIX}, 4, true, false"), by_rows(4 * 8 + 2 * 256)),
    (one_each("SoftMaxGrad", f"{MATRIX}, 2, false, false"), by_rows(2 * 16 + 3 * 256 + 64)),
    (one_each("SoftMaxFlashV2", f"{MATRIX}, 4, 4, true"), by_rows(8 + 64)),
    (one_each("SoftMaxFlashV2", "Of({32, 1024}), 4, 4, true, true"), (8 * 4 * 136, 8 * 4 * 136)),
    (f"GetSoftMaxFlashV3MaxMinTmpSize({MATRIX}, 2, 4, {BOTH}, true)", by_rows(5 * 8 + 2 * 256 + 64)),
    ("most = SoftMaxFlashV2TilingFunc({64, 64, 64, 64}, 4, 4, 30 * 288).splitM", (24, 0)),
    (f"GetRmsNormMaxMinTmpSize(Of({{2, 10, 256}}), 4, {BOTH})", (4 * (20 * 256 + 24), 4 * (256 + 8))),
    *(
        (
            f"Get{call}MaxMinTmpSize(Of({{2, 10, 256}}), 4, true, {flag}{BOTH})",
            (2 * 20 * 1024 + 192, 2 * 1024 + 192),
        )
        for call, flag in (("LayerNorm", ""), ("DeepNorm", "false, "))
    ),
    (f"GetNormalizeMaxMinTmpSize({MATRIX}, 2, 2, false, true, false, {BOTH})", (2 * 25 * 1024, 4 * 1024)),
    (f"GetLayerNormGradMaxMinTmpSize(Of({{2, 10, 32, 32}}), 4, false, {BOTH})", (6 * 32 * 128, 6 * 20 * 128)),
    (f"GetLayerNormGradBetaMaxMinTmpSize(Of({{2, 10, 32, 32}}), 4, false, {BOTH})", by_rows(2 * 32)),
    (
        f"GetBatchNormMaxMinTmpSize(Of({{8, 4, 16}}), Of({{8, 4, 16}}), 4, false, {BOTH})",
        (26 * 256, 24 * 32 + 512),
    ),
    (f"GetGroupNormMaxMinTmpSize(Of({{2, 4, 8, 8}}), 4, false, 2, {BOTH})", (3 * 2048 + 64, 3 * 512 + 64)),
    (f"GetWelfordUpdateMaxMinTmpSize(Of({{1, 2048}}), 4, 4, false, false, {BOTH})", (2048 // 64 * 512, 512)),
    (f"GetWelfordFinalizeMaxMinTmpSize(Of({{256}}), 4, false, {BOTH})", (512 + 2 * 1024, 1024)),
    (f"GetAscendQuantMaxMinTmpSize({MATRIX}, 4, {BOTH})", (20 * 512, 512)),
    (f"GetAscendQuantTmpBufferFactorSize({BOTH})", (2, 0)),
    (f"GetAscendDequantMaxMinTmpSize({MATRIX}, 4, {BOTH})", (288 + 21 * 1024, 288 + 2 * 1024)),
    (f"GetAscendDequantTmpBufferFactorSize({MATRIX}, {BOTH})", (1, 72 + 256)),
    (
        f"GetAscendAntiQuantMaxMinTmpSize({MATRIX}, Of({{1}}), false, DT_INT8, DT_BF16, {BOTH})",
        (20 * 1024, 1024),
    ),
    (one_each("AscendAntiQuant", f"{MATRIX}, Of({{20, 1}}), true, DT_INT8, DT_BF16"), (20 * 320, 20 * 320)),
    (
        f"GetAscendAntiQuantTmpBufferFactorSize({MATRIX}, Of({{256}}), false, DT_INT8, DT_BF16, {BOTH})",
        (0, 2048 + 20 * 256),
    ),
    *(
        (
            f"GetReduce{how}MaxMinTmpSize({MATRIX}, {dtype}, ReducePattern::{axes}, true, false, {BOTH})",
            (size, size),
        )
        for how, dtype, axes, size in (
            ("Sum", "DT_FLOAT", "AR", 20 * 128 * 4),
            ("Mean", "DT_FLOAT", "RA", 16 * 1024),
            ("Max", "DT_FLOAT16", "AR", 20 * 256),
            ("Min", "DT_FLOAT16", "RA", 16 * 512),
            ("Prod", "DT_FLOAT", "AR", 256 + 512 + 20 * 32),
            ("Any", "DT_UINT8", "AR", 512 + 20 * 32),
            ("All", "DT_UINT8", "RA", 16 * 256),
        )
    ),
    (f"GetReduceXorSumMaxMinTmpSize(Of({{1024}}), 2, false, {BOTH})", (3 * 2048, 3 * 2048)),
    (f"GetSumMaxMinTmpSize(1000, 4, false, {BOTH})", (16 * 4, 16 * 4)),
    (f"GetMeanMaxMinTmpSize(1024, 2, 4, false, {BOTH})", (4096 + 32, 4096 + 32)),
    (f"GetMeanTmpBufferFactorSize(4, {BOTH})", (1, 0)),
    (f"GetCumSumMaxMinTmpSize({MATRIX}, 4, true, false, {BOTH})", (2 * 32 * 1024, 2 * 16 * 1024)),
    (f"GetSortMaxMinTmpSize(Of({{64}}), DT_FLOAT, DT_FLOAT, false, {{}}, {BOTH})", (8 * 64, 8 * 64)),
    ("most = GetSortTmpSize(chip, 64, 2), least = GetConcatTmpSize(chip, 64, 2)", (8 * 64, 0)),
    (
        f"GetTopKMaxMinTmpSize(chip, 64, 2, false, false, TopKMode::TOPK_NORMAL, true, 4, {BOTH})",
        (20 * 64, 20 * 64),
    ),
    (f"GetDropOutMaxMinTmpSize({MATRIX}, 4, false, {BOTH})", (2 * 20 * 1024, 512)),
    (one_each("DropOut", f"{MATRIX}, 4, false"), (2 * 20 * 1024, 512)),
    *(
        (code, (20 * 512 + 512, 2 * 4096 + 512))
        for call in ("Select", "SelectWithBytesMask")
        for arguments in [f"{MATRIX}, Of({{1}}), 4, {MATRIX}, 1, false"]
        for code in (one_each(call, arguments), f"Get{call}MaxMinTmpSize({arguments}, {BOTH})")
    ),
    (f"GetPadMaxMinTmpSize(Of({{16, 15}}), 2, {BOTH})", (15 * 1024, 1024)),
    (f"most = 1; GetUnPadMaxMinTmpSize(chip, {MATRIX}, 2, {BOTH})", (0, 0)),
    (f"GetBroadCastMaxMinTmpSize(chip, Of({{20, 1}}), {MATRIX}, 4, false, {BOTH})", (24 * 32, 8 * 32)),
    (f"GetTransposeMaxMinTmpSize(Of({{1, 2, 40, 16}}), 2, 1, {BOTH})", (3 * 512, 512)),
    (f"GetConfusionTransposeMaxMinTmpSize(Of({{1, 2, 40, 16}}), 2, 4, {BOTH})", (1024, 1024)),
    (
        f"GetTransDataMaxMinTmpSize(chip, Of({{1, 16, 2, 4, 4}}), Of({{1, 2, 1, 4, 4, 16}}), "
        f"DT_FLOAT16, TO_6D, {BOTH})",
        (17 * 64, 17 * 64),
    ),
]
