"""The headers pass each argument to its place in the engine."""

import numpy as np
import pytest

import aicprof
from aicprof import KernelError
from tests.profiler.cpp.rig import ROW, Cases, in_ub
from tests.rig import finding, source_at

VECTOR, CUBE, MIXED = Cases(), Cases("__cube__"), Cases("__mix__(1, 2)")


def small_integers(dtype=np.float32):
    return np.random.default_rng(0).integers(-9, 10, (4, ROW * 4 // np.dtype(dtype).itemsize)).astype(dtype)


def vector(code, expected):
    """`expected` gives the start of `z` from `x`, `y` and `z`."""
    return pytest.param(VECTOR.add(in_ub(code)), expected, id=code[:40])


def every(period, first, values, others):
    return np.where(np.arange(len(values)) % period < first, values, others[: len(values)])


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        vector("Sub(z, x, y, 100);", lambda x, y, z: [*(x - y)[:100], z[100]]),
        vector("Duplicate(z, *(const float*)&F32_NEG_INF, 8);", lambda x, y, z: [-np.inf] * 8),
        vector("Duplicate(z, *(const float*)&F32_INF, 8);", lambda x, y, z: [np.inf] * 8),
        vector("Duplicate(z, *(const float*)&F32_NAN, 8);", lambda x, y, z: [np.nan] * 8),
        vector("constexpr float FLT_MAX = 3; Duplicate(z, FLT_MAX, 8);", lambda x, y, z: [3] * 8),
        vector("Duplicate(z, float(IsSameType<__bf16, bfloat16_t>::value), 8);", lambda x, y, z: [1] * 8),
        *(
            vector(
                f"SetVectorMask<float>(64); {name}IntrinsicsImpl((float*)z.GetPhyAddr(), "
                "(float*)x.GetPhyAddr(), 2, 1, 1, 8); ResetMask();",
                lambda x, y, z, reduce=reduce, group=group: reduce(x[:128].reshape(-1, group), axis=1),
            )
            for name, reduce, group in (
                ("BlockReduceSum", np.sum, 8),
                ("BlockReduceMax", np.max, 8),
                ("BlockReduceMin", np.min, 8),
                ("PairReduceSum", np.sum, 2),
            )
        ),
        vector(
            "SetVectorMask<float>(10); DuplicateIntrinsicsImpl((float*)z.GetPhyAddr(), 5.0f, 2, 1, 8); "
            "ResetMask();",
            lambda x, y, z: every(64, 10, np.full(128, 5), z),
        ),
        vector("Maxs(z, x, 2, ROW);", lambda x, y, z: np.maximum(x, 2)),
        vector("Axpy(z, x, 3.0f, ROW);", lambda x, y, z: z + 3 * x),
        vector("FusedMulAdd(z, x, y, ROW);", lambda x, y, z: z * x + y),
        vector("MulAddDst(z, x, y, ROW);", lambda x, y, z: x * y + z),
        vector("z.SetSize(64); z = x * y;", lambda x, y, z: [*(x * y)[:64], z[64]]),
        vector("Add(z, x, y, 10, 2, {1, 1, 1, 8, 8, 8});", lambda x, y, z: every(64, 10, (x + y)[:128], z)),
        vector(
            "uint64_t bits[] = {0x5555555555555555, 0}; Abs(z, x, bits, 1, {});",
            lambda x, y, z: every(2, 1, abs(x)[:64], z),
        ),
        vector(
            "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(70);"
            "Add<float, false>(z, x, y, MASK_PLACEHOLDER, 1, {}); SetMaskNorm();",
            lambda x, y, z: [*(x + y)[:70], z[70]],
        ),
        vector(
            "Muls(w, x, 0.25f, 64); auto n = w.ReinterpretCast<int32_t>();"
            "Cast(n, w, RoundMode::CAST_FLOOR, 64); Cast(z, n, RoundMode::CAST_NONE, 64);",
            lambda x, y, z: x[:64] // 4,
        ),
        vector(
            "auto bits = w.ReinterpretCast<uint8_t>(); Compare(bits, x, y, CMPMODE::LT, 128);"
            "Select(z, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 128);",
            lambda x, y, z: np.minimum(x, y)[:128],
        ),
        vector("ArithProgression(z, 2, -0.5f, 150);", lambda x, y, z: [*(2 - np.arange(150) / 2), z[150]]),
        vector(
            "AscendCUtils::SetMask<float>(AscendCUtils::GetC0Count(4));"
            "Add<float, false>(z, x, y, MASK_PLACEHOLDER, 1, {}); ResetMask();",
            lambda x, y, z: [*(x + y)[:8], z[8]],
        ),
        vector(
            "DataCopyGM2UBImpl((float*)z.GetPhyAddr(), (float*)rows + ROW, DataCopyParams{1, 2, 0, 0});",
            lambda x, y, z: [*y[:16], z[16]],
        ),
        vector(
            "z.SetValue(0, ScalarCast<float, int32_t, RoundMode::CAST_RINT>(2.5f));"
            "z.SetValue(1, ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f));"
            "z.SetValue(2, Cast<float, half, RoundMode::CAST_ODD>(2048.5f));",
            lambda x, y, z: [2, -3, 2050],
        ),
        vector(
            "uint32_t to[] = {20, 5}, from[] = {20, 1}; Broadcast<float, 2, 1>(z, x, to, from);",
            lambda x, y, z: x[:20].repeat(5),
        ),
        vector(
            "uint32_t to[] = {9, 70}, from[] = {1, 70}; Broadcast<float, 2, 0>(z, x, to, from);",
            lambda x, y, z: np.tile(x[:70], 9),
        ),
        vector("Power(z, 2.0f, x, 100);", lambda x, y, z: 2 ** x[:100]),
        vector("Power(z, x, 3.0f, w.ReinterpretCast<uint8_t>(), 100);", lambda x, y, z: x[:100] ** 3),
        vector("Exp<float, 12, false>(z, x, 100);", lambda x, y, z: np.exp(x[:100])),
        vector(
            "uint32_t shape[] = {5, 24}; ReduceMax<float, Pattern::Reduce::RA>(z, x, shape, true);",
            lambda x, y, z: x[:120].reshape(5, 24).max(0),
        ),
        vector("Sum(z, x, {4, 16, 10});", lambda x, y, z: x[:64].reshape(4, 16)[:, :10].sum(1)),
        vector(
            "for (int i = 0; i < 8; ++i) w.SetValue(2 * i, i < 4 ? 9 - 2 * i : 12 - 3 * (i - 4));"
            "uint16_t lengths[] = {4, 4, 0, 0}; uint32_t n[4];"
            "MrgSort<float, true>(y, {w, w[8], w, w}, lengths, n, 3, 1);"
            "z.SetValue(0, n[0]); z.SetValue(1, n[1]);",
            lambda x, y, z: [4, 3],
        ),
        vector(
            "auto* to = reinterpret_cast<__ubuf__ float*>(z.GetPhyAddr());"
            "to[1] = *(__ubuf__ float*)x.GetPhyAddr(5) + ((const __ubuf__ float*)get_imm(4096))[2];",
            lambda x, y, z: [z[0], x[5] + y[2]],
        ),
        vector(
            "auto at = [](int row) { return (__ubuf__ float*)uint64_t(4096 * row); }; set_vector_mask(0, 7);"
            "vmul(at(2), at(0), at(1), 2, 1, 1, 1, 8, 8, 8); pipe_barrier(PIPE_V);"
            "vadds(at(2), at(2), 0.5f, 2, 1, 1, 8, 8); pipe_barrier(PIPE_V);"
            "vconv_f322f32c(at(2), at(2), 2, 1, 1, 8, 8); ResetMask();",
            lambda x, y, z: every(64, 3, (x * y + 1)[:128], z),
        ),
        vector("ReduceSum(z, x, w, 1000);", lambda x, y, z: [x[:1000].sum()]),
        vector(
            "ReduceMax(z, x, w, 200, true); z.SetValue(1, z.ReinterpretCast<uint32_t>().GetValue(1));",
            lambda x, y, z: [x[:200].max(), x[:200].argmax()],
        ),
        vector("WholeReduceSum(z, x, 64, 4, 1, 1, 8);", lambda x, y, z: x[:256].reshape(4, 64).sum(1)),
        vector("BlockReduceMax(z, x, 2, 64, 1, 1, 8);", lambda x, y, z: x[:128].reshape(16, 8).max(1)),
        vector("Brcb(z, x, 2, {1, 8});", lambda x, y, z: x[:16].repeat(8)),
        vector("Copy(z, x, 64, 2, {1, 1, 8, 0});", lambda x, y, z: np.tile(x[:64], 2)),
        vector(
            "auto at = w.ReinterpretCast<uint32_t>(); for (int i = 0; i < 8; ++i) at(i) = 28 - 4 * i;"
            "Gather(z, x, at, 32, 8);",
            lambda x, y, z: x[15:7:-1],
        ),
        vector(
            "uint64_t kept; GatherMask(z, x, 2, false, 0, {1, 2, 8, 0}, kept); z(64) = kept;",
            lambda x, y, z: [*x[1:128:2], 64],
        ),
        vector(
            "uint64_t kept; GatherMask(z, x, 2, false, 0, {1, 2, 8, 0}, kept);"
            "z(0) = AscendCUtils::GetRsvdCnt(); z(1) = GetScalarBitcodeValue(1.0f);"
            "z(2) = GetScalarBitcodeValue<uint32_t, float>(0x40400000);"
            "z(3) = GetScalarBitcodeToHalf(0xC000);",
            lambda x, y, z: [64, 0x3F800000, 3, -2],
        ),
        vector("CreateVecIndex(z, 5.0f, 200);", lambda x, y, z: np.arange(5, 205)),
        vector("Sigmoid(z, x, ROW);", lambda x, y, z: 1 / (1 + np.exp(-x))),
        vector("Tanh(z, x, w.ReinterpretCast<uint8_t>(), ROW);", lambda x, y, z: np.tanh(x)),
        vector("ClampMax(z, x, 3.0f, ROW);", lambda x, y, z: np.minimum(x, 3)),
        vector("SwiGLU(z, x, y, 0.5f, ROW);", lambda x, y, z: x * y / (1 + np.exp(-y / 2))),
        vector(
            "SoftMax(z, x, SoftMaxTiling{}, {8, 128, 8, 128});",
            lambda x, y, z: (np.exp(x).reshape(8, -1) / np.exp(x).reshape(8, -1).sum(1)[:, None]).ravel(),
        ),
        vector(
            "uint32_t to[] = {8, 16}, from[] = {8, 1}; Broadcast<float, 2, 1>(z, x, to, from);",
            lambda x, y, z: x[:8].repeat(16),
        ),
        vector(
            "DataCopyPad(z, At<float>(rows, 1), {2, 12, 4, 0, 0}, {true, 1, 4, 7.0f});",
            lambda x, y, z: [7, *y[:3], 7, 7, 7, 7, 7, *y[4:7], 7, 7, 7, 7],
        ),
        vector("DataCopy(z, At<float>(rows, 1), {2, 1, 1, 0});", lambda x, y, z: [*y[:8], *y[16:24]]),
        vector(
            "Fill(At<float>(rows, 3), 8, 5.0f); PipeBarrier<PIPE_ALL>(); DataCopy(z, At<float>(rows, 3), 8);",
            lambda x, y, z: [5] * 8,
        ),
        vector("z(0) = half(0.1f); z(1) = bfloat16_t(257);", lambda x, y, z: [np.float16(0.1), 256]),
    ],
)
def test_a_call_computes_what_numpy_does(case, expected):
    rows = small_integers()
    wanted = expected(*rows[:3].copy())
    VECTOR.run(case, rows)
    np.testing.assert_allclose(rows[2, : len(wanted)], wanted, rtol=1e-6)


def test_a_kernel_in_both_languages_has_the_same_bytes_and_vector_time():
    python = aicprof.run("add", {"n": 100_003, "tile": 2048, "buffers": 3})
    cpp = aicprof.run("add_cpp", {"LENGTH": 100_003, "TILE": 2048, "BUFFER_NUM": 3})
    for counter in ("gm_bytes", "vec_cycles"):
        assert getattr(cpp.counters, counter).tolist() == getattr(python.counters, counter).tolist()


ATOMIC = VECTOR.add("""
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 2, 256);
    auto local = queue.AllocTensor<float>();
    DataCopy(local, At<float>(rows, 0)[64 * GetBlockIdx()], 64);
    queue.EnQue(local);
    local = queue.DeQue<float>();
    SetAtomicAdd<float>();
    DataCopy(At<float>(rows, 1), local, 64);
    SetAtomicNone();
    queue.FreeTensor(local);""")


def test_blocks_add_into_one_row_atomically():
    rows = small_integers()
    wanted = rows[1, :64] + rows[0, :256].reshape(4, 64).sum(0)
    VECTOR.run(ATOMIC, rows, blocks=4)
    np.testing.assert_array_equal(rows[1, :64], wanted)


LAYOUT = VECTOR.add("""
    TPipe pipe;
    TBuf<TPosition::VECCALC> first, second, third;
    TBufPool<TPosition::VECCALC> pool;
    pipe.InitBuffer(first, 100);
    pipe.InitBufPool(pool, 512);
    pool.InitBuffer(second, 64);
    pool.InitBuffer(third, 64);
    LocalMemAllocator<Hardware::UB> allocator;
    allocator.Alloc<half, 17>();
    auto out = At<int32_t>(rows, 0);
    out.SetValue(0, second.Get<half>().GetPhyAddr());
    out.SetValue(1, third.Get<half>()[16].GetPhyAddr());
    out.SetValue(2, allocator.Alloc<float>(8).GetPhyAddr());""")


def test_a_pipe_rounds_buffers_up_to_whole_blocks_and_an_allocator_does_not():
    rows = small_integers(np.int32)
    VECTOR.run(LAYOUT, rows)
    assert rows[0, :3].tolist() == [128, 128 + 64 + 32, 17 * 2]


PIPES_IN_TURN = VECTOR.add("""
    for (int turn = 0; turn < 4; ++turn) {
        TPipe pipe;
        TBuf<TPosition::VECCALC> buffer;
        pipe.InitBuffer(buffer, 4 * ROW);
        DataCopy(buffer.Get<float>()[turn * 64], At<float>(rows, turn), 64);
        pipe.Destroy();
    }""")


def test_the_barrier_within_destroy_is_timed_but_not_the_authors_to_remove():
    profile = VECTOR.run(PIPES_IN_TURN)
    assert (profile.labels.name[profile.events.label] == "Drain").sum() >= 4
    assert (profile.hazards, finding(profile, "synchronisation").status) == ((), "pass")


def after_a_barrier(barrier):
    return VECTOR.add(f"""
    LocalTensor<int32_t> own(TPosition::VECCALC, 0, 8), flags(TPosition::VECCALC, 256, 64);
    Duplicate(own, static_cast<int32_t>(GetBlockIdx()) + 1, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(At<int32_t>(rows, 0)[8 * GetBlockIdx()], own, 8);
    {barrier};
    DataCopy(own, At<int32_t>(rows, 0)[8 * ((GetBlockIdx() + 1) % GetBlockNum())], 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(At<int32_t>(rows, 1)[8 * GetBlockIdx()], own, 8);""")


@pytest.mark.parametrize(
    "case",
    [
        after_a_barrier("SyncAll()"),
        after_a_barrier("SyncAll(At<int32_t>(rows, 3), flags)"),
        after_a_barrier("CrossCoreSetFlag<0, PIPE_MTE3>(1); CrossCoreWaitFlag(1)"),
        after_a_barrier(
            "PipeBarrier<PIPE_ALL>(); auto done = At<int32_t>(rows, 3);"
            "WriteGmByPassDCache(done.GetPhyAddr(16 * GetBlockIdx()), 1);"
            "for (int b = 0; b < 4; ++b) while (!ReadGmByPassDCache(done.GetPhyAddr(16 * b))) {}"
        ),
    ],
    ids=["hardware", "workspace", "flags", "polling"],
)
def test_after_a_barrier_each_block_sees_what_the_next_one_wrote(case):
    rows = np.zeros((4, ROW), np.int32)
    profile = VECTOR.run(case, rows, blocks=4)
    assert rows[1, :32:8].tolist() == [2, 3, 4, 1]
    copies = profile.events.take(profile.labels.name[profile.events.label] == "DataCopy")
    lines = np.array([source_at(profile, location) for location in profile.labels.location[copies.label]])
    store, load = (copies.take(np.char.find(lines, code) >= 0) for code in ("rows, 0)[8 * G", "DataCopy(own"))
    assert load.start_ps.min() >= store.end_ps.max()


PRODUCT = """
    LocalTensor<half> a1(TPosition::A1, 0, 256), b1(TPosition::B1, 512, 256);
    LocalTensor<half> a2(TPosition::A2, 0, 256), b2(TPosition::B2, 0, 256);
    LocalTensor<float> c(TPosition::CO1, 0, 256);
    DataCopy(a1, At<half>(rows, 0), Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
    DataCopy(b1, At<half>(rows, 1), Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
    PipeBarrier<PIPE_ALL>();
    LoadData(a2, a1, LoadData2DParams(0, 1, 1, 0, 0, false, 0));
    LoadData(b2, b1, LoadData2DParams(0, 1, 1, 0, 0, true, 0));
    PipeBarrier<PIPE_ALL>();
    Mmad(c, a2, b2, MmadParams(16, 16, 16, 3, false, true));
    Fixpipe(At<half>(rows, 2), c, FixpipeParamsV220(16, 16, 16, 16, false, F322F16, 0, 1, 0, 0, 3));"""
ON_CUBE = CUBE.add(PRODUCT)
NEVER_ASSIGNED = CUBE.add(PRODUCT.replace("Mmad(c,", "c = LocalTensor<float>(); Mmad(c,"))
FUSED = MIXED.add(f"""
    if ASCEND_IS_AIC {{ {PRODUCT}
        CrossCoreSetFlag<2, PIPE_FIX>(0);
    }}
#ifdef __DAV_C220_VEC__
    LocalTensor<half> part(TPosition::VECCALC, 0, 128);
    CrossCoreWaitFlag(0);
    DataCopy(part, At<half>(rows, 2)[128 * GetSubBlockIdx()], 128);
    PipeBarrier<PIPE_ALL>();
    Relu(part, part, 128);
    PipeBarrier<PIPE_ALL>();
    DataCopy(At<half>(rows, 3)[128 * GetSubBlockIdx()], part, 128);
#endif""")


FILLED = CUBE.add("""
    LocalTensor<half> a(TPosition::A1, 0, 256);
    DataCopy(a, At<half>(rows, 0), 256);
    PipeBarrier<PIPE_ALL>();
    InitConstValue(a, {2, 1, 2, 7});
    PipeBarrier<PIPE_ALL>();
    DataCopy(At<half>(rows, 1), a, 256);""")


def test_blocks_of_l1_are_filled_with_a_value():
    rows = small_integers(np.float16)
    assert aicprof.render(aicprof.analyze(CUBE.run(FILLED, rows)))
    np.testing.assert_array_equal(rows[1, :112], [*every(48, 16, np.full(96, 7), rows[0]), *rows[0, 96:112]])


HF32 = CUBE.add("""
    LocalTensor<float> a(TPosition::A2, 0, 128), b(TPosition::B2, 0, 128), c(TPosition::CO1, 0, 256);
    LoadData(a, At<float>(rows, 0), {0, 1, 1, 0, 0, false, 0});
    LoadData(b, At<float>(rows, 1), {0, 1, 1, 0, 0, false, 0});
    PipeBarrier<PIPE_ALL>(), SetHF32Mode(HF32Mode::ENABLE);
    Mmad(c, a, b, {16, 16, 8, 0, false, true}), PipeBarrier<PIPE_ALL>();
    Fixpipe(At<float>(rows, 2), c, FixpipeParamsV220(16, 16, 16, 16, false));""")


def test_hf32_rounds_the_operands_to_11_bits():
    rows = np.zeros((4, ROW), np.float32)
    rows[0, ::8], rows[1, :128] = 1, np.repeat(1 + np.arange(16) / 4096, 8)
    CUBE.run(HF32, rows)
    assert ((rows[2, :8] - 1) * 4096).tolist() == [0, 0, 2, 4, 4, 4, 6, 8]


RAW = CUBE.add("""
    auto* l1 = (__cbuf__ half*)get_imm(0);
    auto* a = (__ca__ half*)get_imm(0);
    auto* b = (__cb__ half*)get_imm(0);
    auto* c = (__cc__ float*)get_imm(0);
    for (int row : {0, 1})
        copy_gm_to_cbuf_multi_nd2nz_b16(l1 + 256 * row, (half*)rows + 2 * ROW * row,
                                        0, 1, 16, 16, 0, 16, 16, 1, 0);
    set_flag(PIPE_MTE2, PIPE_MTE1, 0), wait_flag(PIPE_MTE2, PIPE_MTE1, 0);
    load_cbuf_to_ca(a, l1, 0, 1, 1, 0, 0, false, 0), load_cbuf_to_cb(b, l1, 1, 1, 1, 0, 0, true, 0);
    set_flag(PIPE_MTE1, PIPE_M, 0), wait_flag(PIPE_MTE1, PIPE_M, 0);
    mad(c, a, b, 16, 16, 16, 3, false, false, true), set_nd_para(1);
    copy_matrix_cc_to_gm((half*)rows + 4 * ROW, c, 0, 16, 16, 16, 16, 3, F322F16, 0, false, true);""")


def test_a_product_in_intrinsics_is_right_and_has_no_hazard():
    rows = small_integers(np.float16)
    assert not CUBE.run(RAW, rows).hazards
    np.testing.assert_array_equal(rows[2, :256], product_of(rows))


C_API = Cases(head='#include "c_api/asc_simd.h"\n')
IN_ARRAYS = [
    C_API.add(f"""
    __ubuf__ float x[64];
    __ubuf__ float y[2][32];
    asc_copy_gm2ub{sync}(x, rows, sizeof x);
    for (float& element : y[1]) element = x[3];
    asc_sync();
    asc_add(x, x, x, 1, 1, 1, 1, 8, 8, 8), asc_sync();
    asc_mul_scalar_sync(y[0], x, 3, 32);
    asc_copy_ub2gm_sync(rows + 4 * ROW, y, sizeof y);""")
    for sync in ("_sync", "")
]


def test_the_c_api_works_on_arrays_in_ub_and_a_pointer_is_checked_for_races():
    rows = small_integers()
    assert not C_API.run(IN_ARRAYS[0], rows, auto_sync=False).hazards
    np.testing.assert_array_equal(rows[1, :33], [*6 * rows[0, :32], rows[0, 3]])
    assert [hazard.kind for hazard in C_API.run(IN_ARRAYS[1], auto_sync=False).hazards] == ["race"]


def product_of(rows):
    return (rows[0, :256].reshape(16, 16) @ rows[1, :256].reshape(16, 16)).ravel()


def test_the_cube_multiplies_and_a_unit_flag_orders_fixpipe():
    rows = small_integers(np.float16)
    profile = CUBE.run(ON_CUBE, rows)
    np.testing.assert_array_equal(rows[2, :256], product_of(rows))
    names = profile.labels.name[profile.events.label]
    assert profile.events.start_ps[names == "Fixpipe"] >= profile.events.end_ps[names == "Mmad"]


def test_a_result_that_was_never_assigned_lies_at_the_start_of_l0c_with_a_warning():
    rows = small_integers(np.float16)
    profile = CUBE.run(NEVER_ASSIGNED, rows)
    np.testing.assert_array_equal(rows[2, :256], product_of(rows))
    assert [hazard.kind for hazard in profile.hazards if "never assigned" in hazard.message] == [
        "discouraged"
    ] * 2


def test_a_mixed_kernel_is_built_for_each_kind_of_core():
    rows = small_integers(np.float16)
    profile = MIXED.run(FUSED, rows)
    np.testing.assert_array_equal(rows[3, :256], np.maximum(product_of(rows), 0))
    assert sorted(profile.counters.kind) == [0, 1, 1]


def fault(code, message):
    return pytest.param(VECTOR.add(in_ub(code)), code, message, id=code[:40])


@pytest.mark.parametrize(
    ("case", "code", "message"),
    [
        fault("Add(z[1], x, y, 8);", "dst is misaligned"),
        fault("x.GetValue(1 << 20);", "out of bounds"),
        fault("DataCopy(At<float>(rows, 3), all, 2 * ROW);", "out of bounds"),
        fault("TQue<TPosition::VECIN, 1> bare; bare.AllocTensor<half>();", "give it some with InitBuffer"),
        fault("TPipe p; TBuf<> big; p.InitBuffer(big, 1 << 20);", "UB overflows"),
        fault("TPipe p; TQue<TPosition::VECIN, 1> q; p.InitBuffer(q, 1, 32); q.DeQue<half>();", "DeQue"),
        fault("WaitFlag<HardEvent::MTE2_V>(3);", "deadlock"),
        fault("assert(GetBlockNum() == 2);", "the assertion `GetBlockNum\\(\\) == 2` failed"),
        fault("GlobalTensor<float> unset; DataCopy(x, unset, 8);", "call SetGlobalBuffer first"),
        fault("void* p; aclrtMallocHost(&p, 8);", "a kernel cannot call it"),
    ],
)
def test_a_fault_names_the_users_line(case, code, message):
    with pytest.raises(KernelError, match=message) as caught:
        VECTOR.run(case)
    assert VECTOR.line_of(code) in str(caught.value)


IN_PLACE = VECTOR.add(
    in_ub("uint32_t to[] = {4, 16}, from[] = {1, 16}; Broadcast<float, 2, 0>(z, z, to, from);")
)


def test_a_row_that_is_broadcast_onto_itself_is_no_error():
    rows = small_integers()
    assert [hazard.kind for hazard in VECTOR.run(IN_PLACE, rows).hazards] == ["discouraged"]
    np.testing.assert_array_equal(rows[2, :64], np.tile(small_integers()[2, :16], 4))
