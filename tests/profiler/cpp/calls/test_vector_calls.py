"""The basic Vector and scalar calls compute what their pages say, and refuse what those forbid."""

import numpy as np
import pytest

from aicprof import KernelError
from tests.profiler.cpp.rig import ROW, Cases, in_ub

CASES = Cases(
    head="""
template <typename T>
LocalTensor<T> As(const LocalTensor<float>& tensor) { return tensor.ReinterpretCast<T>(); }
template <typename... Numbers>
void Store(const LocalTensor<float>& tensor, Numbers... numbers)
{
    int index = 0;
    (tensor.SetValue(index++, static_cast<float>(numbers)), ...);
}
constexpr auto RINT = RoundMode::CAST_RINT, NONE = RoundMode::CAST_NONE;
#include "aicprof/without_limits.h"
constexpr int64_t INT_MAX = 5, OWN_LIMIT = INT_MAX;
#include <climits>
static_assert(INT_MAX == 2147483647);

// Std's traits, each on an example of its kind.
template <typename Trait, typename Expected>
constexpr bool gives = Std::is_same<typename Trait::type, Expected>::value;
static_assert(gives<Std::add_const<int>, const int> && gives<Std::remove_const<const int>, int>);
static_assert(gives<Std::add_volatile<int>, volatile int> && gives<Std::remove_volatile<volatile int>, int>);
static_assert(gives<Std::add_cv<int>, const volatile int> && gives<Std::remove_cv<const volatile int>, int>);
static_assert(gives<Std::add_pointer<int>, int*> && gives<Std::remove_pointer<int*>, int>);
static_assert(gives<Std::add_lvalue_reference<int>, int&> && gives<Std::add_rvalue_reference<int>, int&&>);
static_assert(gives<Std::remove_reference<int&>, int> && gives<Std::remove_cvref<const int&>, int>);
static_assert(gives<Std::conditional<false, int, half>, half> && gives<Std::enable_if<true, int>, int>);
static_assert(Std::is_array<int[2]>() && Std::is_pointer<int*>() && Std::is_reference<int&>());
static_assert(Std::is_const<const int>() && Std::is_void<void>() && Std::is_convertible<half, float>());
static_assert(Std::is_floating_point<half>() && !Std::is_floating_point<bfloat16_t>());
static_assert(!Std::is_integral<half>() && !Std::is_base_of<half, bfloat16_t>());
static_assert(Std::is_constant<2, const Std::integral_constant<int, 2>&>());
static_assert(Std::is_same_v<Std::make_index_sequence<2>, Std::index_sequence<0, 1>>);
"""
)
LARGEST_HALF = 65504


def computes(name, code, expected, dtype=np.float32, result=None):
    """The rows hold whole numbers of `dtype`. `expected` gives the start of `z`, as `result`."""
    return pytest.param(CASES.add(in_ub(code)), expected, dtype, result or dtype, id=name)


def low_bits(row, count):
    return np.unpackbits(row.view(np.uint8), bitorder="little")[:count].astype(bool)


def in_half_blocks(values, others, high):
    blocks = others.view(values.dtype)[: 2 * len(values)].reshape(-1, 2, 16).copy()
    blocks[:, int(high)] = values.reshape(-1, 16)
    return blocks.ravel()


def transposition(element, dtype, kind, shape, axes):
    return computes(
        f"{kind} of {element}",
        "LocalTensor<uint8_t> work(TPosition::VECCALC, 16 * ROW, 8 * ROW);"
        f"Transpose(As<{element}>(z), As<{element}>(x), work, {{2, 3, 4, 8, TransposeType::{kind}}});",
        lambda x, y, z: x[:192].reshape(shape).transpose(axes).ravel(),
        dtype,
    )


RESULTS = [
    computes(
        "the type of a scalar may be named",
        "Mins<float, float>(z, x, 1, 64); LeakyRelu<float, float, true>(z[64], x, 0.5f, 64, 1, {});",
        lambda x, y, z: [*np.minimum(x[:64], 1), *np.where(x < 0, x / 2, x)[:64]],
    ),
    computes(
        "fused Relus and Reciprocal",
        "MulAddRelu(z, x, y, 64); SubRelu(z[64], x, y, 64); Duplicate(w, 4, 8); Reciprocal(z[128], w, 8);",
        lambda x, y, z: [*np.maximum(z * x + y, 0)[:64], *np.maximum(x - y, 0)[:64], *[0.25] * 8],
    ),
    computes(
        "a product of halves overflows before it is added",
        "Duplicate(As<half>(x), 256, 16); Duplicate(As<half>(z), -1000, 16);"
        "Axpy(As<half>(z), As<half>(x), half(256), 16);",
        lambda x, y, z: [np.inf] * 16,
        np.float16,
    ),
    computes(
        "Or and shifts",
        "Or(As<int16_t>(w), As<int16_t>(x), As<int16_t>(y), 128);"
        "ShiftRight<int16_t, int16_t>(As<int16_t>(z), As<int16_t>(w), 1, 128, 1, {}, true);",
        lambda x, y, z: ((x | y)[:128] + 1) >> 1,
        np.int16,
    ),
    computes(
        "a block stride of 0 in dst is one of 1",
        "Adds(z, x, 1, 64, 1, {0, 1, 8, 8});",
        lambda x, y, z: x[:64] + 1,
    ),
    computes(
        "NaN is not unequal to anything",
        "x.SetValue(0, NAN); x.SetValue(1, 20); Compares(As<uint8_t>(w), x, 7.5f, CMPMODE::NE, 64);"
        "Store(z, As<uint8_t>(w).GetValue(0));",
        lambda x, y, z: [0b11111110],
    ),
    computes(
        "Select by a comparison in the register",
        "Compare(x, y, CMPMODE::GT, 64, {}); GetCmpMask(z[128]);"
        "Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 2, {});",
        lambda x, y, z: np.where(np.tile((x > y)[:64], 2), x[:128], y[:128]),
    ),
    computes(
        "Select by bits in the register",
        "SetCmpMask(y); SetVectorMask<float>(60); Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {});"
        "ResetMask();",
        lambda x, y, z: [*np.where(low_bits(y, 60), x[:60], y[:60]), z[60]],
    ),
    computes(
        "Select of a scalar in the register",
        "Duplicate(w, 0.5f, 8); SetCmpMask(w); Select(z, As<uint8_t>(y), x, 2, {});",
        lambda x, y, z: np.where(low_bits(y, 128), x[:128], 0.5),
    ),
    *(
        computes(
            f"Select by {name} in the register",
            f"Duplicate(As<uint32_t>(w), {address}, 8); SetCmpMask(w);"
            "Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(z, x, y, 2, {});",
            lambda x, y, z: np.where(low_bits(y[8:], 128), x[:128], y[:128]),
        )
        for name, address in (
            ("an address", "y[8].GetPhyAddr()"),
            (
                "a pointer",
                "static_cast<uint32_t>(reinterpret_cast<int64_t>((__ubuf__ float*)y[8].GetPhyAddr()))",
            ),
        )
    ),
    computes(
        "CastDequant by one word",
        "SetDeqScale(20.0f, -3, true); CastDequant<int8_t, int16_t, false, true>(As<int8_t>(z), "
        "As<int16_t>(x), 160);",
        lambda x, y, z: in_half_blocks((x[:160] * 20 - 3).clip(-128, 127).astype(np.int8), z, high=True),
        np.int16,
        np.int8,
    ),
    computes(
        "CastDeq by a table",
        "VdeqInfo info; for (int i = 0; i < 16; ++i) info.vdeqScale[i] = i, info.vdeqOffset[i] = 100 + i;"
        "SetDeqScale(As<uint64_t>(w), info);"
        "CastDeq<uint8_t, int16_t, true, true, false>(As<uint8_t>(z), As<int16_t>(x), 128, 2, {});",
        lambda x, y, z: in_half_blocks(
            ((x[:256].reshape(-1, 16) + 1) * np.arange(16) + 100).clip(0, 255).astype(np.uint8).ravel(),
            z,
            False,
        ),
        np.int16,
        np.uint8,
    ),
    computes(
        "CastDequant of int32",
        "SetDeqScale(half(0.25)); CastDequant(As<half>(z), As<int32_t>(x), 100);",
        lambda x, y, z: x[:100] / 4,
        np.int32,
        np.float16,
    ),
    computes(
        "AddDeqRelu by count",
        "SetDeqScale(half(0.5)); AddDeqRelu(As<half>(z), As<int32_t>(x), As<int32_t>(y), 200);",
        lambda x, y, z: [*np.maximum(x + y, 0)[:200] / 2, z.view(np.float16)[200]],
        np.int32,
        np.float16,
    ),
    computes(
        "AddDeqRelu by mask",
        "SetDeqScale(half(2)); AddDeqRelu<true>(As<half>(z), As<int32_t>(x), As<int32_t>(y), 64, 3, {1, 1, "
        "1, 4, 8, 8});",
        lambda x, y, z: np.maximum(x + y, 0)[:192] * 2,
        np.int32,
        np.float16,
    ),
    *(
        computes(
            f"BilinearInterpolation with a weight for {elements} elements",
            "for (int i = 0; i < 32; ++i) As<uint32_t>(w).SetValue(i, 32 * (31 - i));"
            "auto weights = As<half>(y); weights.SetSize(32);"
            f"BilinearInterpolation(As<half>(z), As<half>(x), As<uint32_t>(w), weights, 128, 2, {by_block}, "
            f"1, 128, 2,"
            "As<uint8_t>(w[64]));",
            lambda x, y, z, elements=elements: (
                (x[:512].reshape(32, 16)[::-1].ravel() * y.repeat(elements)[:512])
                .reshape(2, 2, 128)
                .sum(1)
                .ravel()
            ),
            np.float16,
        )
        for by_block, elements in (("true", 16), ("false", 128))
    ),
    computes(
        "CreateVecIndex by bits",
        "uint64_t bits[] = {0x5555555555555555, 0}; CreateVecIndex(z, 3.0f, bits, 2, 1, 8);",
        lambda x, y, z: np.where(np.arange(128) % 2, z[:128], np.arange(3, 131)),
    ),
    computes(
        "the reductions by their new names",
        "ReduceRepeat<ReduceType::MIN>(z, x, 64, 8, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);"
        "ReduceDataBlock<ReduceType::SUM>(z[8], x, 64, 1, 1, 1, 8);"
        "ReducePairElem<ReduceType::SUM>(z[32], x, 64, 1, 1, 1, 8);",
        lambda x, y, z: [
            *x[:512].reshape(8, 64).min(1),
            *x[:64].reshape(8, 8).sum(1),
            *z[16:32],
            *x[:64].reshape(32, 2).sum(1),
        ],
    ),
    computes(
        "the registers of reductions",
        "x.SetValue(150, 12); ReduceRepeat<ReduceType::MAX>(w, x, 64, 3, 1, 1, 8); float value, index;"
        "GetReduceRepeatMaxMinSpr(value, index); ReduceSum(w, y, w, 100);"
        "Store(z, value, __builtin_bit_cast(uint32_t, index), GetReduceRepeatSumSpr<float>());",
        lambda x, y, z: [12, 150, y[:100].sum()],
    ),
    computes(
        "the index of a maximum counts the gaps between repeats",
        "x.SetValue(260, 12); ReduceMax(z, x, w, 64, 3, 16, true); "
        "z.SetValue(1, As<uint32_t>(z).GetValue(1));",
        lambda x, y, z: [12, 260],
    ),
    computes(
        "Sort32, and a merge that stops",
        "CreateVecIndex(x, 0.0f, 64); Sort32(w, x, As<uint32_t>(y), 2); "
        "uint16_t lengths[] = {32, 32, 0, 0}, n[4];"
        "MrgSort(y, MrgSortSrcList<float>(w, w[64], w, w), MrgSort4Info(lengths, true, 3, 1));"
        "GetMrgSortResult(n[0], n[1], n[2], n[3]); Store(z, n[0], n[1], y.GetValue(0), y.GetValue(62));",
        lambda x, y, z: [0, 32, 63, 32],
    ),
    computes(
        "Gatherb",
        "for (int i = 0; i < 8; ++i) As<uint32_t>(w).SetValue(i, 64 * i);"
        "Gatherb(As<uint32_t>(z), As<uint32_t>(x), As<uint32_t>(w), 1, {0, 8});",
        lambda x, y, z: x[:128].reshape(8, 16)[:, :8].ravel(),
    ),
    computes(
        "GatherMask with its mode named",
        "uint64_t kept; GatherMask<float, defaultGatherMaskMode>(z[8], x, 3, true, 10, {1, 2, 8, 0}, kept);"
        "Store(z, kept, GetGatherMaskRemainCount());",
        lambda x, y, z: [6, 6, *z[2:8], *x[:10:4], *x[64:74:4]],
    ),
    computes(
        "TransDataTo5HD by tensors of addresses",
        "auto to = As<uint64_t>(w), from = to[16]; for (int i = 0; i < 16; ++i)"
        "to.SetValue(i, z[8 * i].GetPhyAddr()), from.SetValue(i, x[8 * i].GetPhyAddr());"
        "TransDataTo5HD<half>(to, from, {}); Transpose(As<half>(z[128]), As<half>(y));",
        lambda x, y, z: [*x[:256].reshape(16, 16).T.ravel(), *y[:256].reshape(16, 16).T.ravel()],
        np.float16,
    ),
    *(
        transposition(element, dtype, *direction)
        for element, dtype in (("int8_t", np.int8), ("half", np.float16), ("float", np.float32))
        for direction in (
            ("TRANSPOSE_NCHW2NHWC", (2, 3, 32), (0, 2, 1)),
            ("TRANSPOSE_NHWC2NCHW", (2, 32, 3), (0, 2, 1)),
        )
    ),
    computes(
        "halves saturate once that is set",
        "Store(w, 1e9, -1e9, NAN); Cast(As<half>(z), w, NONE, 8); auto before = GetCtrlSpr<48, 48>();"
        "SetCtrlSpr<48, 48>(0); Cast(As<half>(z[8]), w, NONE, 8); Muls(As<half>(z[16]), As<half>(z), 1, 3);"
        "for (int i = 0; i < 3; ++i) As<half>(z)(3 + i) = As<half>(z)(16 + i), "
        "As<half>(z)(6 + i) = As<half>(z)(32 + i);"
        "As<half>(z)(9) = before; As<half>(z)(10) = GetSaturationFlag<SaturationMode::FLOAT>();",
        lambda x, y, z: [np.inf, -np.inf, np.nan, *[LARGEST_HALF, -LARGEST_HALF, 0] * 2, 1, 1],
        np.float16,
    ),
    computes(
        "a saturating sum of halves loses what overflowed",
        "Store(w, 60000, 60000, -30000, 96); Cast(As<half>(x), w, NONE, 4); AscendCUtils::SetOverflow(0);"
        "BlockReduceSum(As<half>(z), As<half>(x), 1, 4, 1, 1, 8);",
        lambda x, y, z: [np.float16(LARGEST_HALF - 29904)],
        np.float16,
    ),
    computes(
        "integers wrap or saturate, as is set",
        "Duplicate(w, 40000, 16); Cast(As<int16_t>(x), w, RINT, 16); "
        "Adds(As<int16_t>(z), As<int16_t>(x), 1, 16);"
        "SetSaturationFlag<SaturationMode::INT>(true); Adds(As<int16_t>(z[8]), As<int16_t>(x), 1, 16);"
        "SetSaturationFlag<SaturationMode::CAST>(false); Cast(As<int16_t>(z[16]), w, RINT, 16);",
        lambda x, y, z: np.repeat([-32768, 32767, 40000 - 65536], 16),
        np.int16,
    ),
    computes(
        "the scalar unit counts bits",
        "Store(z, GetBitCount<1>(0xF1), GetBitCount<0>(0xF1), GetSFFValue<1>(0x100), GetSFFValue<1>(0),"
        "CountLeadingZero(0x20), CountBitsCntSameAsSignBit(0x0100000000000020), "
        "CountBitsCntSameAsSignBit(-1),"
        "Cast(Cast(257.0f)));",
        lambda x, y, z: [5, 59, 8, -1, 58, 6, -1, 256],
    ),
    computes(
        "the facts of the core",
        "InitSocState(); uint32_t version; GetArchVersion(version); auto first = GetProgramCounter();"
        "Store(z, version, GetProgramCounter() > first, GetDataBlockSizeInBytes(), GetSubBlockNum(), "
        "GetTaskRatio());",
        lambda x, y, z: [0x220, 1, 32, 1, 1],
    ),
    computes(
        "Async runs only what is for this kind of core",
        "Async<EngineType::AIV, Store<int>>(z, 1); Async<EngineType::AIC, Store<int>>(z, 2);",
        lambda x, y, z: [1],
    ),
    computes(
        "Std, and a kernel's own INT_MAX",
        "auto pair = Std::make_tuple(2, 9.0f); uint8_t from[] = {1, 2}, to[2]; "
        "copy_data_align64(to, from, 2);"
        "Store(z, Std::get<0>(pair), Std::sqrt(Std::get<1>(pair)), Std::abs(-4), "
        "Std::is_floating_point_v<half>,"
        "Std::is_tuple_v<decltype(pair)>, Std::is_one_of_v<int, half, float>, "
        "Std::make_index_sequence<3>::size(),"
        "Std::max(1, 2), OWN_LIMIT, to[1]);",
        lambda x, y, z: [2, 3, 4, 1, 1, 0, 3, 2, 5, 2],
    ),
]

HAZARDS = [
    pytest.param(CASES.add(in_ub(code)), kind, words, id=words)
    for code, kind, words in [
        ("Adds(z, x, 1, 64, 1, {0, 1, 8, 8});", "discouraged", "dstBlkStride of 0"),
        (
            "Duplicate(As<uint32_t>(y), 4 * ROW, 8); Gather(z, w, As<uint32_t>(y), 0, 8);",
            "past-the-end",
            "4 B",
        ),
        ("Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {});", "unknown-mask", "has not set"),
        (
            "SetCmpMask(y); Select(w, As<uint8_t>(y), x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);"
            "Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {});",
            "unknown-mask",
            "an earlier Select",
        ),
        (
            "SetDeqScale(1.0f, 0, true); CastDequant(As<int8_t>(z), As<int16_t>(x), 16);",
            "invalid-argument",
            "for another conversion",
        ),
        (
            "SetDeqScale(1.0f, 0, true); CastDequant<uint8_t, int16_t, false>(As<uint8_t>(z), "
            "As<int16_t>(x), 16);",
            "invalid-argument",
            "signMode",
        ),
        (
            "WholeReduceMax(z, x, 64, 2, 1, 1, 16); float value, index; GetReduceMaxMinCount(value, index);",
            "invalid-argument",
            "with gaps",
        ),
        (
            "WholeReduceMax(z, x, 64, 2, 1, 1, 8); half value, index; GetReduceMaxMinCount(value, index);",
            "invalid-argument",
            "its own type",
        ),
        (
            "uint16_t lengths[] = {4, 4, 0, 0}; "
            "MrgSort(z, MrgSortSrcList<float>(x, x[8], x, x), {lengths, false, 3, 2});",
            "discouraged",
            "four lists",
        ),
        (
            "LocalTensor<float> fresh(TPosition::VECCALC, 16 * ROW, 8); SetCmpMask(fresh);"
            "Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {});",
            "unwritten-value",
            "SetCmpMask reads",
        ),
        (
            "LocalTensor<int16_t> fresh(TPosition::VECCALC, 16 * ROW, 16); SetDeqScale(1.0f, 0, true);"
            "CastDequant<int8_t, int16_t, false>(As<int8_t>(z), fresh, 16);",
            "unwritten-value",
            "CastDequant reads",
        ),
        (
            "LocalTensor<uint8_t> small(TPosition::VECCALC, 16 * ROW, 2048);"
            "Transpose(z, x, small, {1, 2, 1, 8, TransposeType::TRANSPOSE_NHWC2NCHW});",
            "scratch-too-small",
            "2560 B",
        ),
    ]
]

ERRORS = [
    pytest.param(CASES.add(in_ub(code)), words, id=words)
    for code, words in [
        ("Copy(z, x, 64, 1, {1, 1, 4096, 8});", "dstRepeatSize is 4096"),
        ("SetDeqScale(half(1)); AddDeqRelu(As<half>(z), x, y, 8);", "src0 to be int32"),
        (
            "Transpose(z, x, As<uint8_t>(w), {1, 2, 1, 4, TransposeType::TRANSPOSE_NCHW2NHWC});",
            "multiple of 8",
        ),
        ("Transpose(z, x, As<uint8_t>(w), {1, 2, 1, 8, TransposeType::TRANSPOSE_ND2ND_ONLY});", "ND2ND_ONLY"),
    ]
]


@pytest.mark.parametrize(("case", "expected", "dtype", "result"), RESULTS)
def test_a_call_computes_what_its_page_says(case, expected, dtype, result):
    shape = 4, ROW * 4 // np.dtype(dtype).itemsize
    rows = np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)
    wanted = expected(*rows[:3].copy())
    profile = CASES.run(case, rows)
    np.testing.assert_array_equal(rows[2].view(result)[: len(wanted)], wanted)
    assert not [hazard for hazard in profile.hazards if hazard.is_error]


@pytest.mark.parametrize(("case", "kind", "words"), HAZARDS)
def test_a_broken_constraint_is_a_hazard(case, kind, words):
    assert kind in [hazard.kind for hazard in CASES.run(case).hazards if words in hazard.message]


MAXIMUM_THEN_READ = CASES.add(in_ub("ReduceMax(w, x, y, 200); z.SetValue(0, w.GetValue(0));"))


def test_the_scalar_unit_may_read_a_maximum_with_no_flag():
    assert "race" not in [hazard.kind for hazard in CASES.run(MAXIMUM_THEN_READ, auto_sync=False).hazards]


@pytest.mark.parametrize(("case", "words"), ERRORS)
def test_a_call_that_cannot_run_stops_the_kernel(case, words):
    with pytest.raises(KernelError, match=words):
        CASES.run(case)
