"""The Cube's calls, as C++ spells them. tests/profiler/ops/cube has what they mean in detail."""

import numpy as np
import pytest

from tests.profiler.cpp.rig import ROW, Cases

_HEAD = """
#define THEN PipeBarrier<PIPE_ALL>();
#define BUFFERS(T, Result) \\
    [[maybe_unused]] LocalTensor<T> l1(TPosition::A1, 0, 4096), a(TPosition::A2, 0, 1024); \\
    [[maybe_unused]] LocalTensor<T> b(TPosition::B2, 0, 1024); \\
    [[maybe_unused]] LocalTensor<Result> c(TPosition::CO1, 0, 512); \\
    DataCopy(l1, At<T>(rows, 0), 4096 / sizeof(T)); THEN
constexpr IsResetLoad3dConfig AS_SET{false, false};
constexpr auto NESTED = MakeLayout(MakeShape(MakeShape(2, 4), MakeShape(3, 5)),
    MakeStride(MakeStride(3, 6), MakeStride(1, 24)));
static_assert(Crd2Idx(MakeCoord(11, 12), NESTED) == 1 * 3 + 5 * 6 + 0 * 1 + 4 * 24);
static_assert(Crd2Idx(MakeCoord(1, 2, 3), MakeShape(3, 4, 5), MakeStride(20, 5, 1)) == 20 + 10 + 3);
constexpr Layout<Shape<int, int>, Stride<int, int>> ROWS({4, 2}, {8, 1});
static_assert(ROWS.layout()(MakeCoord(3, 1)) == 25 && ROWS.GetSize() == 32 &&
    is_layout<Layout<Shape<>, Stride<>>>::value);
static_assert(Std::get<0>(ROWS.GetShape()) == 4 && Std::get<0>(ROWS.GetStride<1>()) == 1 &&
    !is_layout<int>::value);
"""
CASES = Cases("__cube__", _HEAD)
_HALVES = "BUFFERS(half, float) LoadData(a, l1, LoadData2DParams(0, 1, 1, 0, 0, false, 0));"
_TIMES_B = (
    "LoadDataWithTranspose(b, l1, {1, 1, 1, 0, 0}); THEN Mmad(c, a, b, {16, 16, 16, 0, false, true}); THEN"
)
_BYTES = """BUFFERS(int8_t, int32_t) LoadData(a, l1, LoadData2DParams(0, 2, 1, 0, 0, false, 0));
    LoadData(b, l1, LoadData2DParams(2, 1, 1, 0, 0, false, 0)); THEN
    Mmad(c, a, b, {16, 16, 32, 0, false, true}); THEN"""


def case(name, body, dtype, result_type, expected):
    """`expected` takes row 0 as `dtype`, and gives the start of row 3."""
    return pytest.param(CASES.add(body), dtype, result_type, expected, id=name)


def product(x):
    return x[:256].reshape(16, 16) @ x[256:512].reshape(16, 16)


def byte_product(x):
    return x[:512].reshape(16, 32).astype(int) @ x[1024:1536].reshape(16, 32).T


def sparse_product(x):
    """Each byte of indices is 0x44: the first pair takes the places 0 and 2, and so does the second."""
    a = np.hstack(x[:1024].reshape(2, 16, 32)).astype(int)
    return a[:, ::2] @ x[1024:1536].reshape(16, 32).T


def rgb_picture(x):
    crop = x[: 3 * 6 * 3].reshape(3, 6, 3)[1:, 2:4, ::-1]
    mirrored = np.pad((crop - [1, 2, 3] - 0.5) * 2, ((1, 0), (2, 0), (0, 0)), "symmetric")
    return np.pad(mirrored, ((0, 0), (0, 0), (0, 1)), constant_values=9)[:3]


def yuv_picture(x):
    chroma = x[64:72].reshape(2, 2, 2)[..., ::-1].repeat(2, 0).repeat(2, 1)
    pixels = np.dstack([x[:16].reshape(4, 4).astype(int) - 5, chroma, np.zeros((4, 4))])
    return np.concatenate([pixels, np.broadcast_to([1, 2, 3, 4], (4, 2, 4))], axis=1)


CALLS = [
    case(
        "the older FixpipeParams",
        f"""{_HALVES} SetMMRowMajor(); SetMMColumnMajor(); {_TIMES_B}
        FixpipeParams<float> p(1, 32, 0, 16); p.nz2ndParams = {{true, 1, 0, 0, 16}};
        p.quantParams = {{F322F16}};
        Fixpipe(At<half>(rows, 3), c, p);""",
        np.float16,
        np.float16,
        product,
    ),
    case(
        "through L1, with Relu",
        f"""{_HALVES} {_TIMES_B} Fixpipe(l1, c, FixpipeParamsV220(16, 16, 16, 16, true, F322F16)); THEN
        DataCopy(At<half>(rows, 3), l1, DataCopyParams(1, 16, 0, 0), DataCopyEnhancedParams());""",
        np.float16,
        np.float16,
        lambda x: np.maximum(product(x), 0),
    ),
    case(
        "a bias of halves",
        f"""{_HALVES} LocalTensor<float> bias(TPosition::C2, 0, 32); DataCopy(bias, l1, {{1, 1, 0, 0}});
        {_TIMES_B}
        MmadImpl(c, a, b, {{16, 16, 16, 0, true, false}}); THEN SetNdParaImpl(1);
        DataCopy(At<float>(rows, 3), c, DataCopyCO12DstParams(16, 16, 16, 16, NoQuant, 0, false, true));""",
        np.float16,
        np.float32,
        lambda x: product(x) + x[:16],
    ),
    case(
        "the registers of a 3-D load",
        f"""BUFFERS(half, float) const uint8_t pads[] = {{2, 0, 0, 0}};
        SetFmatrix(1, 14, pads, FmatrixMode::FMATRIX_LEFT); SetLoadDataPaddingValue(half(3));
        SetLoadDataRepeat({{0, 1, 0}}); SetLoadDataBoundary(0);
        LoadData3DParamsV2<half> p; p.channelSize = p.kExtension = p.mExtension = 16;
        LoadData<half, AS_SET>(a, l1, p);
        {_TIMES_B} Fixpipe(At<float>(rows, 3), c, {{16, 16, 16, 16, false}});""",
        np.float16,
        np.float32,
        lambda x: product(np.r_[[3] * 32, x[:224], x[256:512]]),
    ),
    case(
        "a filter in the packed form",
        f"""BUFFERS(half, float) const uint8_t pads[4] = {{}}; Load3DSetFMatrixCal(1, 32, pads);
        LoadData(a, l1, LoadData3DParamsV2Pro(16, false, false, false, false, false, 16 << 16 | 16,
        0x010101010102));
        {_TIMES_B} Fixpipe(At<float>(rows, 3), c, FixpipeParamsV220(16, 16, 16, 16, false));""",
        np.float16,
        np.float32,
        lambda x: x[:512].reshape(32, 16)[::2] @ x[256:512].reshape(16, 16),
    ),
    case(
        "one scale in a register",
        f"""{_BYTES} SetFixpipeNz2ndFlag(1, 0, 0); SetFixpipePreQuantFlag(0x3F000000);
        DataCopy(At<half>(rows, 3), c, DataCopyCO12DstParams(16, 16, 16, 16, DEQF16, 0, false, true));""",
        np.int8,
        np.float16,
        lambda x: byte_product(x) / 2,
    ),
    case(
        "scales in the Fixpipe buffer",
        f"""{_BYTES} LocalTensor<uint64_t> scales(TPosition::C2PIPE2GM, 0, 16), none;
        Fill(l1.ReinterpretCast<float>(), {{1, 4, 0, 2.0f}}); THEN
        DataCopy(scales, l1.ReinterpretCast<uint64_t>(), 16);
        SetFixPipeConfig(none, scales); Fixpipe(At<half>(rows, 3), c, FixpipeParamsV220(16, 16, 16, 16,
        false, VDEQF16));""",
        np.int8,
        np.float16,
        lambda x: byte_product(x) * 2,
    ),
    case(
        "a sparse B",
        f"""{_BYTES} LocalTensor<uint8_t> indices(TPosition::B1, 8192, 128);
        Fill(indices.ReinterpretCast<uint16_t>(), {{1, 4, 0, 0x4444}}); THEN
        LoadDataWithSparse(b, l1[1024], indices, LoadData2DParams(0, 1, 0, 0, 0, false, 0)); THEN
        MmadWithSparse(c, a, b, {{16, 16, 64, 0, false, true}}); THEN
        Fixpipe(At<int32_t>(rows, 3), c, FixpipeParamsV220(16, 16, 16, 16, false));""",
        np.int8,
        np.int32,
        sparse_product,
    ),
    case(
        "HF32 with ties to zero",
        """BUFFERS(float, float) Fill(a, {1, 1, 0, 1.0f + 3.0f / 4096}); Fill(b, {1, 1, 0, 1.0f}); THEN
        SetHF32Mode(HF32Mode::ENABLE); SetHF32TransMode(HF32TransMode::NEAREST_ZERO);
        Mmad(c, a, b, {16, 16, 1, 0, false, true}); SetHF32Mode(HF32Mode::DISABLE); THEN
        Fixpipe(At<float>(rows, 3), c, FixpipeParamsV220(16, 16, 16, 16, false));""",
        np.float32,
        np.float32,
        lambda _: np.full(256, 1 + 2 / 4096),
    ),
    case(
        "a picture in RGB",
        """BUFFERS(half, float) AippParams<half> p; p.swapParams.isSwapRB = true;
        p.paddingParams.paddingMode = 3;
        p.dtcParams = {1, 2, 3, 0.5, 0.5, 0.5, 2, 2, 2}; p.cPaddingParams = {1, 9};
        SetAippFunctions(At<uint8_t>(rows, 0), AippInputFormat::RGB888_U8, p);
        LoadImageToLocal(l1, {2, 2, 2, 1, 6, 1, 0, 2, 0}); THEN DataCopy(At<half>(rows, 3), l1, 48);""",
        np.uint8,
        np.float16,
        rgb_picture,
    ),
    case(
        "a picture in two planes",
        """BUFFERS(int8_t, float) AippParams<int8_t> p; p.swapParams.isSwapUV = true;
        p.paddingParams = {0, 1, 2, 3, 4};
        p.dtcParams.dtcMeanCh0 = 5; p.cPaddingParams = {1, 0};
        SetAippFunctions(At<uint8_t>(rows, 0), At<uint8_t>(rows, 0)[64], AippInputFormat::YUV420SP_U8, p);
        LoadImageToLocal(l1, {4, 4, 0, 0, 4, 0, 0, 0, 2}); THEN DataCopy(At<int8_t>(rows, 3), l1, 96);""",
        np.uint8,
        np.int8,
        yuv_picture,
    ),
]

# A list of two tensors of 2 × 3 and 4 × 5, as the runtime lays it out, and then its second entry.
LIST = CASES.add("""auto words = At<uint64_t>(rows, 0), out = At<uint64_t>(rows, 3);
    uint64_t sizes[2]; TensorDesc<float> second; second.SetShapeAddr(sizes);
    ListTensorDesc(words.GetPhyAddr()).GetDesc(second, 1);
    const uint64_t found[] = {second.GetDim(), second.GetIndex(), second.GetShape(1),
    second.GetDataObj().GetSize()};
    for (int at = 0; at < 4; ++at) out.SetValue(at, found[at]);
    DataCacheCleanAndInvalid<uint64_t, CacheLine::ENTIRE_DATA_CACHE>(out);""")


@pytest.mark.parametrize(("number", "dtype", "result_type", "expected"), CALLS)
def test_a_call_computes_what_numpy_does(number, dtype, result_type, expected):
    rows = np.zeros((4, 4 * ROW // np.dtype(dtype).itemsize), dtype)
    rows[0] = np.random.default_rng(0).integers(0 if dtype == np.uint8 else -4, 5, rows.shape[1])
    profile = CASES.run(number, rows)
    wanted = expected(rows[0]).ravel()
    np.testing.assert_array_equal(rows[3].view(result_type)[: wanted.size], wanted)
    assert [hazard.text for hazard in profile.hazards if hazard.severity != "note"] == []


def test_a_list_describes_each_of_its_tensors():
    rows = np.zeros((4, ROW // 2), np.uint64)
    rows[0, :9] = [7 * 8, 2 << 32 | 2, 2, 3, 1 << 32 | 2, 4, 5, 0, 0]
    CASES.run(LIST, rows)
    assert rows[3, :4].tolist() == [2, 1, 5, 20]


def test_a_copy_that_gives_no_padding_takes_that_of_the_register():
    cases = Cases()
    number = cases.add("""LocalTensor<float> x(TPosition::VECCALC, 0, 8); SetPadValue(7.0f);
    DataCopyPad(x, At<float>(rows, 0), DataCopyExtParams{1, 20, 0, 0, 0}, {false, 1, 2, 0});
    PipeBarrier<PIPE_ALL>(); DataCopy(At<float>(rows, 3), x, 8);""")
    rows = np.ones((4, ROW), np.float32)
    assert not cases.run(number, rows).hazards
    assert list(rows[3, :8]) == [7, 1, 1, 1, 1, 1, 7, 7]
