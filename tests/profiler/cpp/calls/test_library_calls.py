"""The high-level calls from C++: their arguments arrive, and their host functions give the vendor's sizes."""

import math

import numpy as np
import pytest

from tests.profiler.cpp.calls.library_sizes import SCRATCH_SIZES
from tests.profiler.cpp.rig import ROW, Cases, in_ub

HEAD = """
#include "tiling/tiling_api.h"
using ge::DT_BF16, ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_INT8, ge::DT_UINT8;
ge::Shape Of(const std::vector<int64_t>& sizes) { return ge::Shape(sizes); }
const auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
constexpr SoftmaxConfig NARROW{false, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};
constexpr TransDataConfig TO_6D{DataFormat::NCDHW, DataFormat::NDC1HWC0};
constexpr AscendQuantConfig FIRST_64{64, 0, 0, 512};
template <typename T> LocalTensor<T> As(const LocalTensor<float>& tensor, uint32_t size) {
    LocalTensor<T> own = tensor.ReinterpretCast<T>();
    own.SetSize(size);
    return own;
}
#define TILING(Type, call) [] { Type tiling; call; return tiling; }()
#define THEN ; PipeBarrier<PIPE_V>();
"""
TILINGS = []


def tiling(struct, call):
    """The name of a tiling that the host has made."""
    TILINGS.append(f"const auto tiling{len(TILINGS)} = TILING({struct}, {call});\n")
    return f"tiling{len(TILINGS) - 1}"


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def unit(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 0.01)


def rows(x, count=8, columns=64):
    return x[: count * columns].reshape(count, columns)


def norm_gradient(x, dy):
    hat = unit(x, 1)
    return (dy - dy.mean(1, keepdims=True) - hat * (dy * hat).mean(1, keepdims=True)) / np.sqrt(
        x.var(1, keepdims=True) + 0.01
    )


SOFT = tiling("optiling::SoftMaxTiling", "SoftMaxTilingFunc(Of({8, 64}), 4, 2048, tiling)")
FLASH = tiling("SoftMaxTiling", "SoftMaxFlashTilingFunc(Of({8, 64}), 4, 8192, tiling, true)")
FLASH2 = tiling(
    "SoftMaxTiling", "SoftMaxFlashV2TilingFunc(Of({8, 64}), 4, 4, 4096, tiling, true, true, true)"
)
FLASH3 = tiling("SoftMaxTiling", "SoftMaxFlashV3TilingFunc(Of({8, 512}), 2, 4, 65536, tiling, false)")
GRAD = tiling("SoftMaxTiling", "SoftMaxGradTilingFunc(Of({8, 64}), 4, 4096, tiling)")
LOG = tiling("LogSoftMaxTiling", "LogSoftMaxTilingFunc(Of({8, 64}), 4, 2048, tiling)")
RMS = tiling("RmsNormTiling", "GetRmsNormTilingInfo(Of({2, 4, 64}), Of({2, 4, 64}), 4096, 4, tiling)")
LAYER = tiling("LayerNormTiling", "GetLayerNormNDTilingInfo(Of({2, 4, 64, 64}), 4096, 4, false, tiling)")
OLD_LAYER = tiling("LayerNormTiling", "GetLayerNormNDTillingInfo(Of({2, 4, 64, 64}), 4096, 4, false, tiling)")
RSTD = tiling(
    "LayerNormSeparateTiling", "GetLayerNormNDTilingInfo(Of({8, 64}), 4096, 4, false, true, tiling)"
)
BACK = tiling(
    "LayerNormGradTiling", "GetLayerNormGradNDTilingInfo(Of({2, 4, 64, 64}), 4096, 4, false, tiling)"
)
BETA = tiling(
    "LayerNormGradBetaTiling", "GetLayerNormGradBetaNDTilingInfo(Of({2, 4, 64, 64}), 4096, 4, false, tiling)"
)
DEEP = tiling(
    "DeepNormTiling", "GetDeepNormTilingInfo(Of({2, 4, 64}), Of({2, 4, 64}), 4096, 4, false, true, tiling)"
)
BATCH = tiling(
    "tiling::BatchNormTiling",
    "GetBatchNormNDTilingInfo(Of({8, 4, 16}), Of({8, 4, 16}), 4096, 4, false, tiling)",
)
GROUP = tiling("GroupNormTiling", "GetGroupNormNDTilingInfo(Of({2, 4, 8, 8}), 4096, 4, false, 2, tiling)")
TOP = tiling("TopkTiling", "TopKTilingFunc(chip, 64, 2, 8, 4, false, TopKMode::TOPK_NORMAL, true, tiling)")
PAD = tiling("PadTiling", "PadTilingFunc(Of({8, 7}), Of({8, 7}), 1024, 4, tiling)")
UNPAD = tiling("UnPadTiling", "UnPadTilingFunc(Of({8, 8}), 1024, 4, tiling)")
TURN = tiling("ConfusionTransposeTiling", "GetConfusionTransposeOnlyTilingInfo(Of({16, 32}), 0, 4, tiling)")
SWAP = tiling("ConfusionTransposeTiling", "GetTransposeTilingInfo(Of({1, 2, 32, 16}), 4096, 4, 1, tiling)")
SPLIT = tiling(
    "ConfusionTransposeTiling", "GetConfusionTransposeTilingInfo(Of({1, 2, 32, 8}), 4096, 4, 3, tiling)"
)
JOIN = tiling("ConfusionTransposeTiling", "GetTransposeTilingInfo(Of({1, 2, 32, 8}), 4096, 4, 5, tiling)")
SHAPE, ONES = "{8, 64, 8, 64}", "Duplicate(y, 1.0f, 64) THEN"
FRESH = (
    "Duplicate(w, 0.0f, 64); Duplicate(w[64], -9.0f, 64) THEN"  # the sums and the maxima before any column
)

# The code, and what it leaves at the start of z. x and y lie between 0.5 and 2.
RESULTS = {
    "SoftMax": (
        f"SoftMax<float, false, true>(z, w, w[64], x, {SOFT}, {SHAPE});",
        lambda x, y: softmax(rows(x)),
    ),
    "Sort": (
        """auto indices = As<uint32_t>(y, 64); LocalTensor<float> scores;
        ArithProgression(As<int32_t>(y, 64), 0, 1, 64) THEN Concat(scores, x, w, 4);
        Sort<float, true>(w, scores, indices, w[GetSortLen<float>(64)], 2) THEN
        Extract(z, indices, w[GetSortOffset<float>(32)], 1);""",
        lambda x, y: np.sort(x[:64])[31::-1],
    ),
    "SoftMax in NZ": (
        "SoftMax<float, false, false, true>(z, w, w[128], x, SoftMaxTiling(), {16, 32, 16, 32});",
        lambda x, y: np.hsplit(softmax(np.hstack(x[:512].reshape(2, 16, 16))), 2),
    ),
    "SimpleSoftMax": (
        f"Duplicate(w, 2.0f, 64) THEN SimpleSoftMax(z, w, w, x, {SOFT}, {SHAPE});",
        lambda x, y: np.exp(rows(x) - 2) / 2,
    ),
    "LogSoftMax": (
        f"LogSoftMax(z, w, w[64], x, As<uint8_t>(y, 2048), {LOG}, {SHAPE});",
        lambda x, y: np.log10(softmax(rows(x))),
    ),
    "SoftmaxFlash": (
        f"{FRESH} SoftmaxFlash<float, true>(z, w, w[64], x, w[128], w, w[64], {FLASH}, true, {SHAPE});",
        lambda x, y: softmax(rows(x)),
    ),
    "SoftmaxFlashV2 with the shape of its tensor": (
        f"""{FRESH} uint32_t shape[] = {{8, 64}}; x.SetShapeInfo(ShapeInfo(2, shape));
        SoftmaxFlashV2<float, true, true, true, false, NARROW>(
            x, z, w[64], x, w[128], w, w[64],
            SoftMaxFlashV2TilingFuncImpl(8, 64, 4, 4, 1024, true, true));""",
        lambda x, y: np.exp(rows(x) - rows(x).max(1, keepdims=True)).sum(1),
    ),
    "SoftmaxFlashV2 with its own maxima": (
        f"""{FRESH} SoftmaxFlashV2<float, true, true, false, false, NARROW>(
            x, z, w, w[64], x, w[128], w, w[64], As<uint8_t>(y, 4096), {FLASH2}, {SHAPE});""",
        lambda x, y: rows(x).max(1),
    ),
    "SoftmaxFlashV3": (
        f"""auto halves = As<half>(x, 4096); Duplicate(halves, half(3), 4096) THEN
        SoftmaxFlashV3<half, float>(halves, z, z[64], z[128], halves, As<half>(w, 128), w, w, w, {FLASH3},
                                    SoftMaxParams{{8, 512, 8, 512}});""",
        lambda x, y: np.repeat([3, 512, 3], 64),
    ),
    "SoftmaxGrad": (
        f"SoftmaxGrad(z, y, x, {GRAD}, false, {SHAPE});",
        lambda x, y: (rows(y) - rows(x * y).sum(1, keepdims=True)) * rows(x),
    ),
    "SoftmaxGradFront": (
        f"SoftmaxGradFront<float, true>(z, y, x, {GRAD}, {SHAPE});",
        lambda x, y: rows(x * y).sum(1).repeat(8),
    ),
    "AdjustSoftMaxRes": (
        """Duplicate(w, 1.0f, 8) THEN
        AdjustSoftMaxRes<float, float, false, 1>(z, w, 0x3f800000, 5, {8, 8, 8, 8});""",
        lambda x, y: np.full(64, 5),
    ),
    "RmsNorm": (
        f"RmsNorm<float, true>(z, x, y, 0.0f, {RMS});",
        lambda x, y: rows(x) / np.sqrt(rows(x * x).mean(1, keepdims=True)) * y[:64],
    ),
    "LayerNorm": (
        f"LayerNorm(z, w, w[8], x, y, y[64], 0.01f, {LAYER});",
        lambda x, y: unit(rows(x), 1) * y[:64] + y[64:128],
    ),
    "LayerNorm with rstd": (
        f"LayerNorm<float, float>(w, z, z[8], x, y, y, 0.01f, LayerNormPara{{8, 64, 64}}, {RSTD});",
        lambda x, y: [rows(x).mean(1), 1 / np.sqrt(rows(x).var(1) + 0.01)],
    ),
    "Normalize": (
        "Normalize<float, float>(z, w, y, y[8], x, y, y, 0.0f, NormalizePara{8, 64, 64});",
        lambda x, y: (rows(x) - y[:8, None]) / np.sqrt(y[8:16, None]) * y[:64] + y[:64],
    ),
    "LayerNormGrad": (
        f"""{ONES} LayerNorm(z, w, w[8], x, y, y, 0.01f, {OLD_LAYER}) THEN
        LayerNormGrad(z, z[512], x[512], x, w[8], w, y, 0.01f, {BACK}, LayerNormGradShapeInfo{{}});""",
        lambda x, y: norm_gradient(rows(x), rows(x[512:])),
    ),
    "LayerNormGradBeta": (
        f"LayerNormGradBeta(z, z[64], x, y, {BETA});",
        lambda x, y: [rows(x * y).sum(0), rows(y).sum(0)],
    ),
    "DeepNorm": (
        f"DeepNorm<float, false, true>(z, w, w[8], x, y, y[64], y, 2.0f, 0.01f, {DEEP});",
        lambda x, y: unit(rows(2 * x + y), 1) * y[:64] + y[64:128],
    ),
    "BatchNorm": (
        f"BatchNorm(z, w, w[64], x, y, y[8], 0.01f, {BATCH});",
        lambda x, y: unit(rows(x), 0) * y[:8, None] + y[8:16, None],
    ),
    "GroupNorm": (
        f"GroupNorm(z, w, w[8], x, y, y[8], 0.01f, {GROUP});",
        lambda x, y: unit(rows(x, 4, 128), 1).reshape(2, 4, 64) * y[:4, None] + y[8:12, None],
    ),
    "Welford": (
        """Duplicate(w, 0.0f, 128) THEN
        WelfordUpdate(w, w[64], w, w[64], x, WelfordUpdateParam{1, 64, 64, 1.0f}) THEN
        WelfordUpdate(w, w[64], w, w[64], x[64], WelfordUpdateParam{1, 64, 16, 0.5f}) THEN
        WelfordFinalize(z, z[8], w, w[64],
                        WelfordFinalizePara{2, 64, 2, 16, 1, 48, 1 / 64.0f, 1 / 80.0f});""",
        lambda x, y: [x[:80].mean(), *[0] * 7, x[:80].var()],
    ),
    "AscendQuant and AscendAntiQuant": (
        """AscendQuant<float, false, FIRST_64>(As<int8_t>(w, 64), x, As<uint8_t>(y, 512), 20.0f, 1.0f) THEN
        AscendAntiQuant<int8_t, bfloat16_t, false>(As<bfloat16_t>(w[64], 64), As<int8_t>(w, 64),
                                                   bfloat16_t(2), As<uint8_t>(y, 1024), 2) THEN
        Cast(z, As<bfloat16_t>(w[64], 64), RoundMode::CAST_NONE, 64);""",
        lambda x, y: 2 * (x[:64] * 20 + 1),
    ),
    "AscendDequant": (
        """Arange(As<int32_t>(w, 64), 0, 1, 64) THEN
        AscendDequant(z, As<int32_t>(w, 64), As<float>(y, 16), DequantParams{4, 16, 16});""",
        lambda x, y: np.arange(64).reshape(4, 16) * y[:16],
    ),
    "reductions": (
        """using namespace Pattern::Reduce; uint32_t shape[] = {8, 8};
        ReduceProd<float, AR>(z, x, shape, true); ReduceMean<float, RA>(z[8], x, shape, true);
        Floor(w, x, 64) THEN ClampMax(y, w, 1.0f, 64) THEN
        ReduceAny<float, AR>(z[16], y, shape, true); ReduceAll<float, RA>(z[24], y, shape, true);
        Sum(z[32], x, SumParams{8, 8, 7}); Mean(z[40], x, MeanParams{8, 8, 7});""",
        lambda x, y: [
            *(rows(x, 8, 8).prod(1), rows(x, 8, 8).mean(0)),
            *(rows(x >= 1, 8, 8).any(1), rows(x >= 1, 8, 8).all(0)),
            *(rows(x, 8, 8)[:, :7].sum(1), rows(x, 8, 8)[:, :7].mean(1)),
        ],
    ),
    "ReduceXorSum": (
        """auto a = As<int16_t>(w, 64); Duplicate<int16_t>(a, 6, 32); Duplicate<int16_t>(a[32], 3, 32) THEN
        ReduceXorSum(As<int16_t>(y, 16), a, a[32], 32) THEN
        Cast(z, As<int16_t>(y, 16), RoundMode::CAST_NONE, 1);""",
        lambda x, y: [32 * (6 ^ 3)],
    ),
    "CumSum": ("CumSum(z, w, x, CumSumInfo{8, 64});", lambda x, y: rows(x).cumsum(1)),
    "TopK": (
        f"""TopK(z, As<int32_t>(w, 16), x, LocalTensor<int32_t>(), LocalTensor<bool>(), 8, {TOP},
                 {{2, 64, 64}}, false);""",
        lambda x, y: np.sort(rows(x, 2))[:, :8],
    ),
    "SelectWithBytesMask": (
        """Arange(As<int32_t>(w, 32), 0, 1, 32) THEN
        SelectWithBytesMask<float, int32_t, false>(z, As<float>(x, 16), 7.0f, As<int32_t>(w, 32),
                                                   As<uint8_t>(y, 2048), {2, 8, 16});""",
        lambda x, y: [x[0], *[7] * 15],
    ),
    "DropOut": (
        """Duplicate<uint16_t>(As<uint16_t>(w, 32), 0x5555, 32) THEN DropOutBitModeInit(As<uint8_t>(y, 512));
        DropOut<float, true, DROPOUT_MODE_BIT_MISALIGN>(z, x, As<uint8_t>(w, 64), 0.5f, {2, 32, 32});""",
        lambda x, y: 2 * x[:64] * np.tile([1, 0], 32),
    ),
    "Pad and UnPad": (
        f"Pad(w, x, PadParams(1, 0, 9), {PAD}) THEN UnPad(z, w, UnPadParams(0, 2), {UNPAD});",
        lambda x, y: np.pad(rows(x, 8, 7), [(0, 0), (1, 0)], constant_values=9)[:, :6],
    ),
    "ConfusionTranspose": (
        f"ConfusionTranspose(z, x, TransposeType::TRANSPOSE_ND2ND_ONLY, {TURN});",
        lambda x, y: rows(x, 16, 32).T,
    ),
    "Transpose of heads and rows": (
        f"Transpose(z, x, As<uint8_t>(w, 4096), TransposeType::TRANSPOSE_NZ2ND_0213, {SWAP});",
        lambda x, y: x.reshape(2, 32, 16).swapaxes(0, 1),
    ),
    "Transpose that splits": (
        f"Transpose(z, x, TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N, {SPLIT});",
        lambda x, y: np.pad(np.hsplit(rows(x, 32, 16), 2), [(0, 0), (0, 0), (0, 8)]),
    ),
    "Transpose that joins": (
        f"Transpose(z, x, TransposeType::TRANSPOSE_NZ2ND_012_WITHOUT_N, {JOIN});",
        lambda x, y: np.hstack(x.reshape(2, 32, 16)[..., :8]),
    ),
    "TransData": (
        """Cast(As<half>(y, 256), x, RoundMode::CAST_NONE, 256) THEN
        auto from = MakeLayout(MakeShape(1, 16, 1, 4, 4), MakeStride());
        auto to = MakeLayout(MakeShape(1, 1, 1, 4, 4, 16), MakeStride());
        TransData<TO_6D>(As<half>(w, 256), As<half>(y, 256),
                         TransDataParams<decltype(from), decltype(to)>{from, to}) THEN
        Cast(z, As<half>(w, 256), RoundMode::CAST_NONE, 256);""",
        lambda x, y: rows(x, 16, 16).T.astype(np.float16),
    ),
    "Power of integers": (
        """Arange(As<int32_t>(w, 8), 0, 1, 8) THEN Power(As<int32_t>(y, 8), 3, As<int32_t>(w, 8)) THEN
        Cast(z, As<int32_t>(y, 8), RoundMode::CAST_NONE, 8);""",
        lambda x, y: 3 ** np.arange(8),
    ),
}
ELEMENTWISE = {
    "Acos(z, w, 64)": lambda x, y: np.arccos(x / 2),
    "Asin(z, w, 64)": lambda x, y: np.arcsin(x / 2),
    "Atanh(z, w, 64)": lambda x, y: np.arctanh(x / 2),
    "Asinh(z, x, 64)": lambda x, y: np.arcsinh(x),
    "Acosh(z, y[64], 64)": lambda x, y: np.arccosh(x + 1),
    "Atan(z, x, 64)": lambda x, y: np.arctan(x),
    "Sin(z, x, 64)": lambda x, y: np.sin(x),
    "Cos(z, x, 64)": lambda x, y: np.cos(x),
    "Tan(z, w, 64)": lambda x, y: np.tan(x / 2),
    "Sinh(z, x, 64)": lambda x, y: np.sinh(x),
    "Cosh(z, x, 64)": lambda x, y: np.cosh(x),
    "Erf(z, x, 64)": lambda x, y: [*map(math.erf, x)],
    "Erfc(z, x, 64)": lambda x, y: [*map(math.erfc, x)],
    "Lgamma(z, x, 64)": lambda x, y: [*map(math.lgamma, x)],
    "Digamma(z, x, 64)": lambda x, y: [(math.lgamma(at + 1e-6) - math.lgamma(at - 1e-6)) / 2e-6 for at in x],
    "Exp<float, 10, false>(z, x, 64)": lambda x, y: np.exp(x),
    "Log(z, x, 64)": lambda x, y: np.log(x),
    "Log2(z, x, 64)": lambda x, y: np.log2(x),
    "Log10(z, x, 64)": lambda x, y: np.log10(x),
    "Ceil(z, x, 64)": lambda x, y: np.ceil(x),
    "Round(z, x, 64)": lambda x, y: np.rint(x),
    "Trunc(z, x, 64)": lambda x, y: np.trunc(x),
    "Frac(z, x, 64)": lambda x, y: x % 1,
    "Sign(z, x, 64)": lambda x, y: np.sign(x),
    "Fmod(z, x, y, 64)": lambda x, y: np.fmod(x, y),
    "ClampMin(z, x, 1.0f, 64)": lambda x, y: np.maximum(x, 1),
    "Silu(z, x, 64)": lambda x, y: x / (1 + np.exp(-x)),
    "Swish(z, x, 64, 2.0f)": lambda x, y: x / (1 + np.exp(-2 * x)),
    "ReGlu(z, x, y, 64)": lambda x, y: x * y,
    "GeGLU(z, y, x, 64)": lambda x, y: y * x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x**3))),
    "Gelu<float, false, true>(z, x, 64)": lambda x, y: x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x**3))),
    "FasterGelu(z, x, 64)": lambda x, y: x / (1 + np.exp(-1.702 * x)),
    "FasterGeluV2(z, x, 64)": lambda x, y: x * (1 - 0.1444 * (0.7071 * x - 1.769) ** 2),
}
RESULTS["the calls that work element by element"] = (
    "Muls(w, x, 0.5f, 64); Adds(y[64], x, 1.0f, 64) THEN "
    + " THEN ".join(
        call.replace("(z,", f"(z[{16 * index}],").replace("64)", "16)").replace("64, 2", "16, 2")
        for index, call in enumerate(ELEMENTWISE)
    )
    + ";",
    lambda x, y: [expected(x[:16], y[:16]) for expected in ELEMENTWISE.values()],
)

SIZES = [
    *SCRATCH_SIZES,
    (
        f"most = IsBasicBlockInSoftMax({FLASH2}, 4), least = {SOFT}.get_splitM()",
        (1, 2048 // (4 * (8 + 64 + 64))),
    ),
]


@pytest.fixture(scope="module")
def launched():
    """One run of all cases, each on four rows of its own. The last case copies the host's sizes to z."""
    sizes = "".join(
        f"{{ uint32_t most = 0, least = 0; {call}; all.push_back(most); all.push_back(least); }}\n"
        for call, _ in SIZES
    )
    table = f"const auto sizes = [] {{ std::vector<float> all; {sizes} return all; }}();\n"
    cases = Cases(head=HEAD + "".join(TILINGS) + table)
    copy_sizes = f"for (int index = 0; index < {2 * len(SIZES)}; ++index) z.SetValue(index, sizes[index]);"
    for number, code in enumerate([*(code for code, _ in RESULTS.values()), copy_sizes]):
        cases.add(f"rows += {number} * 4 * ROW * sizeof(float); {in_ub(code)}")
    given = np.random.default_rng(0).integers(257, 1000, (2, ROW)) / 512  # each is exact as a half
    memory = np.zeros((len(RESULTS) + 1, 4, ROW), np.float32)
    memory[:, :2] = given
    profile = cases.run(-1, memory)
    return given, dict(zip([*RESULTS, "sizes"], memory[:, 2], strict=True)), profile


def test_no_call_has_an_error(launched):
    _, _, profile = launched
    assert [hazard.message for hazard in profile.hazards if hazard.severity == "error"] == []


@pytest.mark.parametrize("name", RESULTS)
def test_a_call_computes_what_its_page_says(launched, name):
    given, results, _ = launched
    expected = np.ravel(RESULTS[name][1](*given))
    error = 1.05 if "Quant " in name else 2e-5  # half of a whole number, which is then doubled
    np.testing.assert_allclose(results[name][: len(expected)], expected, rtol=1e-4, atol=error)


def test_the_host_functions_give_the_sizes_of_the_vendors_formulas(launched):
    _, results, _ = launched
    pairs = map(tuple, results["sizes"].reshape(-1, 2).tolist())
    assert dict(zip((code for code, _ in SIZES), pairs, strict=False)) == dict(SIZES)
