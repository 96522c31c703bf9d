"""The intrinsics, and the C API on top of them, compute what numpy does. One build serves them all."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy import float16, float32, int8, int16, int32, int64, uint8, uint16, uint32

from aicprof import InputError, KernelError
from tests.profiler.cpp.rig import ROW, Cases

CASES = Cases(
    kind="",
    head="""
#include "c_api/asc_simd.h"
template <typename T> T* Ub(uint64_t address) { return (__ubuf__ T*)address; }
template <typename... Numbers>
void Store(float* into, Numbers... numbers) { ((*into++ = static_cast<float>(numbers)), ...); }
#define EACH_OF_TWO 1, 1, 1, 1, 8, 8, 8
#define EACH_OF_ONE 1, 1, 1, 8, 8
""",
)

# Each input has 256 B. `f`, `h` and so on point to them, and `F`, `H` and so on are their values.
F = np.resize(np.array([2.5, -1.5, 0.25, 3.5, -2.75, 7, 1, -4.5, 6.25, 0.5, -3], float32), 64)
G = np.resize(np.array([1, 2, 4, 3.5, 8], float32), 64)
H, K, B = (
    np.resize(F, 128).astype(float16),
    np.resize(G, 128).astype(float16),
    np.resize(F, 128).astype(bfloat16),
)
S = np.resize(np.array([5, -7, 100, -33, 2049, 12, 1], int16), 128)
W, L = S[:64].astype(int32) * 8191, S[:32].astype(int64) * 8191
C, U = np.arange(-128, 128).astype(int8), np.arange(256).astype(uint8)
OFFSETS = (np.arange(64)[::-1] * 4).astype(uint32)
INPUTS = {"f": F, "g": G, "h": H, "k": K, "b": B, "s": S, "w": W, "l": L, "c": C, "u": U, "offsets": OFFSETS}
IN_CPP = {
    **{float32: "float", float16: "half", bfloat16: "bfloat16_t"},
    **{kind: f"{kind.__name__}_t" for kind in (int8, int16, int32, int64, uint8, uint16, uint32)},
}
RESULTS_AT, RESULT_BYTES, COUNT, PER_KERNEL = 4 * ROW, 128, 16, 96


class Call(NamedTuple):
    """`code` writes `expected` through the pointer `y`. It may use the 4 KiB at `t`."""

    code: str
    expected: np.ndarray


def by_count(name, operands, expected, dtype=None):
    return Call(
        f"{name}_sync(y, {operands}, {COUNT})", np.asarray(expected).astype(dtype or expected.dtype)[:COUNT]
    )


def from_scratch(code, expected):
    """For a call that writes more than a result holds."""
    return Call(f"{code}; asc_sync(); asc_copy_ub2ub(y, t, {max(32, expected.nbytes)})", expected)


def bits(outcomes):
    return np.packbits(outcomes, bitorder="little")


def numbers(code, *expected):
    return Call(code, np.array(expected, float32))


def half_away(values):
    return np.trunc(values + np.copysign(0.5, values))


def rounded(values, dtype, rounding):
    """Rounds to an integer, or to a number that has the bits of `dtype` in its fraction."""
    exact = values.astype(np.float64)
    if np.dtype(dtype).kind in "iu":
        return rounding(exact).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    if values.dtype == dtype:
        return rounding(exact).astype(dtype)
    step = 2 ** (np.frexp(exact)[1] - 1.0 - {float16: 10, bfloat16: 7, float32: 23}[dtype])
    return (rounding(exact / step) * step).astype(dtype)


ROUNDINGS = {"rn": np.rint, "rd": np.floor, "ru": np.ceil, "rna": half_away, "rz": np.trunc}
PLAIN_CONVERSIONS = [
    *[
        ("asc_half2float", "h", float32),
        ("asc_bfloat162float", "b", float32),
        ("asc_int82half", "c", float16),
    ],
    *[("asc_uint82half", "u", float16), ("asc_int162float", "s", float32), ("asc_int322int16", "w", int16)],
    *[("asc_int322int64", "w", int64), ("asc_int642int32", "l", int32), ("asc_float2half", "f", float16)],
    *[("asc_half2int8", "h", int8), ("asc_half2uint8", "h", uint8), ("asc_int162half", "s", float16)],
    ("asc_int322float", "w", float32),
]
ROUNDED_CONVERSIONS = [
    *PLAIN_CONVERSIONS[-5:],
    *[
        ("asc_float2bfloat16", "f", bfloat16),
        ("asc_float2float", "f", float32),
        ("asc_float2int16", "f", int16),
    ],
    *[("asc_float2int32", "f", int32), ("asc_float2int64", "f", int64), ("asc_half2int16", "h", int16)],
    *[("asc_half2int32", "h", int32), ("asc_bfloat162int32", "b", int32), ("asc_int642float", "l", float32)],
]
COMPARISONS = {"eq": F == G, "ne": F != G, "lt": F < G, "le": F <= G, "gt": F > G, "ge": F >= G}
WITH_ONE = {"eq": F == 1, "ne": F != 1, "lt": F < 1, "le": F <= 1, "gt": F > 1, "ge": F >= 1}
ORDER = np.argsort(-F[:32], kind="stable")
FULL = "asc_set_vector_mask(-1, -1); "
T_AS = "(__ubuf__ {}*)t".format
NIBBLES = np.rint(H[:64]).astype(int8) & 15

CALLS = [
    by_count("asc_add", "f, g", F + G),
    by_count("asc_sub", "f, g", F - G),
    by_count("asc_mul", "f, g", F * G),
    by_count("asc_div", "f, g", F / G),
    by_count("asc_max", "f, g", np.maximum(F, G)),
    by_count("asc_min", "f, g", np.minimum(F, G)),
    by_count("asc_and", "s, s + 16", S[:16] & S[16:32]),
    by_count("asc_or", "s, s + 16", S[:16] | S[16:32]),
    by_count("asc_add_relu", "f, g", np.maximum(F + G, 0)),
    by_count("asc_sub_relu", "f, g", np.maximum(F - G, 0), float16),
    by_count("asc_mul_cast_half2int8", "h, k", np.rint(H * K), int8),
    by_count("asc_mul_cast_half2uint8", "k, k", np.rint(K * K), uint8),
    Call("asc_copy_ub2ub_sync(y, g, 64); asc_fma(y, h, k, 16)", (F * G + G)[:16]),
    Call("asc_copy_ub2ub_sync(y, f, 64); asc_mul_add(y, f, g, 16)", (F * F + G)[:16]),
    Call("asc_copy_ub2ub_sync(y, g, 64); asc_mul_add_relu(y, f, g, 16)", np.maximum(G * F + G, 0)[:16]),
    Call("asc_copy_ub2ub_sync(y, g, 64); asc_axpy(y, f, 2, 16)", (2 * F + G)[:16]),
    by_count("asc_add_scalar", "f, 3", F + 3),
    by_count("asc_sub_scalar", "s, 3", S - 3),
    by_count("asc_mul_scalar", "f, 3", F * 3),
    by_count("asc_max_scalar", "f, 1", np.maximum(F, 1)),
    by_count("asc_min_scalar", "f, 1", np.minimum(F, 1)),
    by_count("asc_leakyrelu", "f, 0.5f", np.where(F < 0, F / 2, F)),
    by_count("asc_shiftleft", "offsets, 2", OFFSETS * 4),
    by_count("asc_shiftright", "s, 1", S // 2),
    by_count("asc_shiftright_round", "s, 1", (S + 1) // 2),
    by_count("asc_abs", "f", abs(F)),
    by_count("asc_exp", "f", np.exp(F)),
    by_count("asc_log", "g", np.log(G)),
    by_count("asc_not", "s", ~S),
    by_count("asc_rcp", "g", 1 / G),
    by_count("asc_relu", "f", np.maximum(F, 0)),
    by_count("asc_rsqrt", "g", 1 / np.sqrt(G)),
    by_count("asc_sqrt", "g", np.sqrt(G)),
    by_count("asc_copy", "w", W),
    by_count("asc_duplicate", "7", np.full(16, 7, int16)),
    by_count("asc_gather", "f, offsets", F[::-1]),
    *[by_count(name, src, rounded(INPUTS[src], dtype, np.rint)) for name, src, dtype in PLAIN_CONVERSIONS],
    *[
        by_count(f"{name}_{suffix}", src, rounded(INPUTS[src], dtype, rounding))
        for name, src, dtype in ROUNDED_CONVERSIONS
        for suffix, rounding in ROUNDINGS.items()
    ],
    Call("asc_duplicate_sync(t, 2048.5f, 8); asc_float2half_ro(y, t, 8)", np.full(8, 2050, float16)),
    Call("asc_half2int4((__ubuf__ int4b_t*)y, h, 64)", (NIBBLES[::2] | NIBBLES[1::2] << 4).view(uint8)),
    *[
        Call(
            f"asc_half2int4_{suffix}_sync({T_AS('int4b_t')}, h, 16); asc_int42half(y, {T_AS('int4b_t')}, 16)",
            rounding(H[:16]).astype(float16),
        )
        for suffix, rounding in ROUNDINGS.items()
    ],
    Call(
        "asc_set_deq_scale(half(1.0f / 1024)); asc_deq_int322half(y, w, 16)", (W[:16] / 1024).astype(float16)
    ),
    Call(
        """asc_set_deq_scale(2.0f, 1, true); asc_deq_int162b8_l_sync(y, s, 16);
        asc_deq_int162b8_h(y, s + 16, 16)""",
        (2 * S[:32] + 1).clip(-128, 127).astype(int8),
    ),
    Call(
        f"""float scales[16]; int16_t shifts[16]; bool signs[16];
        for (int lane = 0; lane < 16; ++lane) scales[lane] = 1, shifts[lane] = lane, signs[lane] = true;
        asc_set_deq_scale({T_AS("uint64_t")}, scales, shifts, signs); asc_sync();
        asc_vdeq_int162b8_l_sync(y, s, 16); asc_vdeq_int162b8_h(y, s + 16, 16)""",
        (S[:32] + np.arange(32) % 16).clip(-128, 127).astype(int8),
    ),
    *[Call(f"{FULL}asc_{how}(y, f, g, EACH_OF_TWO)", bits(holds)) for how, holds in COMPARISONS.items()],
    *[Call(f"{FULL}asc_{how}_scalar(y, f, 1, EACH_OF_ONE)", bits(holds)) for how, holds in WITH_ONE.items()],
    Call(f"{FULL}asc_lt_sync(f, g, EACH_OF_TWO); asc_get_cmp_mask(y)", bits(F < G)),
    Call(
        "asc_set_cmp_mask(u + 96); asc_sync(); asc_select(y, f, g, 16)",
        np.where(np.unpackbits(U[96:104], bitorder="little"), F, G)[:16],
    ),
    Call("asc_pair_reduce_sum(y, f, 16)", F[:16].reshape(8, 2).sum(1)),
    Call("asc_datablock_reduce_sum(y, f, 64)", F.reshape(8, 8).sum(1)),
    Call("asc_datablock_reduce_max(y, f, 64)", F.reshape(8, 8).max(1)),
    Call("asc_datablock_reduce_min(y, f, 64)", F.reshape(8, 8).min(1)),
    Call("asc_repeat_reduce_sum(y, f, 20)", F[:20].sum(keepdims=True)),
    *[
        Call(f"asc_repeat_reduce_{how}_{order}((__ubuf__ float*)y, f, 64)", np.array(words, uint32))
        for how, index in (("max", F.argmax()), ("min", F.argmin()))
        for value in [F.view(uint32)[index]]
        for order, words in {
            "value_index": [value, index],
            "index_value": [index, value],
            "only_value": [value],
            "only_index": [index],
        }.items()
    ],
    *[
        numbers(
            f"""{FULL}asc_repeat_reduce_{how}_only_value_sync(t, f, 1, 1, 1, 8); float value; uint32_t index;
            asc_get_reduce_{how}_cnt(value, index); Store(y, value, index)""",
            F[index],
            index,
        )
        for how, index in (("max", F.argmax()), ("min", F.argmin()))
    ],
    numbers(
        f"""{FULL}vcadd(t, f, 1, 1, 1, 8, true); asc_sync();
        Store(y, __builtin_bit_cast(float, int32_t(asc_get_acc_val())))""",
        F.sum(),
    ),
    from_scratch(f"asc_brcb({T_AS('uint32_t')}, offsets, 1, 8, 1)", OFFSETS[:4].repeat(8)),
    from_scratch(
        f"asc_transpose({T_AS('int16_t')}, (__ubuf__ int16_t*)h)", np.r_[H, K].reshape(16, 16).T[0].copy()
    ),
    from_scratch(
        """asc_duplicate_sync(Ub<uint32_t>(0x7000), 32, 8);
        asc_gather_datablock((__ubuf__ uint32_t*)t, offsets, Ub<uint32_t>(0x7000), 8, 1, 1)""",
        np.tile(OFFSETS[8:16], 2),
    ),
    from_scratch(f"asc_reduce({T_AS('uint32_t')}, offsets, offsets, 1, 1, 2, 8, 0)", OFFSETS[1::2]),
    from_scratch(
        f"asc_squeeze({T_AS('uint32_t')}, offsets, (__ubuf__ uint32_t*)(u + 96), 1, 1, 1, 0, 8, 8, 0)",
        OFFSETS[np.unpackbits(U[96:104], bitorder="little") == 1][:16],
    ),
    numbers(
        f"""asc_reduce_sync({T_AS("uint32_t")}, offsets, (__ubuf__ uint32_t*)(u + 96), 16);
        Store(y, asc_get_rsvd_count())""",
        (96).bit_count() + (97).bit_count(),
    ),
    *[
        from_scratch(
            f"""{kind}* from[16]; {kind}* into[16];
            for (int row = 0; row < 16;
            ++row) from[row] = Ub<{kind}>(32 * row), into[row] = Ub<{kind}>(0x6000 + 32 * row);
            asc_set_va_reg(VA0, into), asc_set_va_reg(VA1, into + 8);
            asc_set_va_reg(VA2, from), asc_set_va_reg(VA3, from + 8); {call}""",
            np.r_[F, G].view(dtype).reshape(16, -1)[:, column].copy(),
        )
        for kind, dtype, column, call in (
            ("float", float32, 0, "asc_transto5hd_b32(VA0, VA2, 1, 0, 0)"),
            ("int16_t", int16, 0, "asc_transto5hd_b16_sync(VA0, VA2, 1, 0, 0)"),
            ("int8_t", int8, 16, "asc_transto5hd_b8(VA0, VA2, 1, 0, 0, false, true)"),
        )
    ],
    from_scratch("asc_bitsort(t, f, offsets, 1)", np.c_[F.view(uint32)[ORDER], OFFSETS[ORDER]].ravel()[:32]),
    numbers(
        """asc_bitsort_sync(t, f, offsets, 1); asc_bitsort_sync(t + 64, g, offsets, 1);
        float* lists[] = {t, t + 64, nullptr, nullptr}; uint16_t taken[4];
        asc_mrgsort4_sync(t + 128, lists, 1, 32, 32, 0, 0, true, 3); asc_get_vms4_sr(taken);
        Store(y, taken[0], taken[1], t[128])""",
        (F[:32] >= G.min()).sum(),
        32,
        G.max(),
    ),
    from_scratch(
        "asc_set_copy_pad_val(9.0f); asc_copy_gm2ub_align(t, (float*)rows, 1, 20, 1, 2, 0, 0)",
        np.r_[9, F[:5], 9, 9].astype(float32),
    ),
    numbers(
        """Store(y, asc_clear_nthbit(7, 1), asc_set_nthbit(1, 4), asc_clz(1), asc_ffs(8), asc_ffz(3),
        asc_popc(7),
        asc_zero_bits_cnt(7), asc_sflbits(0x0f00000000000000))""",
        *(5, 17, 63, 3, 2, 3, 61, 3),
    ),
    numbers(
        """asc_set_ffts_base_addr(64); asc_set_store_atomic_config_v1(2, 0);
        asc_store_atomic_config atomic; asc_get_store_atomic_config(atomic); uint32_t version;
        asc_get_arch_ver(version);
        Store(y, asc_get_ffts_base_addr(), uint64_t{atomic.atomic_type}, asc_get_block_idx(),
        asc_get_block_num(),
        asc_get_sub_block_id(), asc_get_sub_block_num(), asc_get_core_id(), asc_get_phy_buf_addr(32), version,
        asc_get_icache_preload_status(), asc_get_program_counter() != 0)""",
        *(64, 2, 0, 1, 0, 1, 24, 32, 0x220, 0, 1),
    ),
    # The mask that a count has left has one bit, that of lane 3.
    Call(
        "asc_duplicate_sync(y, 0, 8); asc_add(y, f, g, EACH_OF_TWO)",
        np.where(np.arange(8) == 3, (F + G)[:8], 0),
    ),
    # A bit of CTRL is the same mode as the call that sets it.
    numbers("asc_set_mask_count(); Store(y, asc_get_ctrl() >> 56 & 1); asc_set_mask_norm()", 1),
    Call(
        """const int64_t before = asc_get_ctrl(); asc_set_ctrl(sbitset1(before, 59));
        asc_int322int16_sync(y, w, 16); asc_set_ctrl(before)""",
        W[:16].astype(int16),
    ),
    # Packed words.
    Call(
        "set_vector_mask(0, 0xFFFF); vsub(y, f, g, 1ull << 56 | 0x080808000101)", F[:16] - np.tile(G[:8], 2)
    ),
    Call("set_vector_mask(0, 0xFFFF); vabs(y, f, 1ull << 56 | 0x080800020001)", abs(np.r_[F[:8], F[16:24]])),
    Call("set_vector_mask(0, 0xFF); vmuls(y, f, 2, 1ull << 56 | 0x080800010001)", 2 * F[:8]),
    Call("copy_ubuf_to_ubuf(y, f, 2 << 4 | 1 << 16 | 1ull << 32)", np.r_[F[:8], F[16:24]]),
    # The low 32 bits of a pointer are its address in UB.
    Call(
        "set_vector_mask(0, 0xFF); uint32_t base = (uint64_t)g; vgather(y, offsets, base, 8, 1)", G[::-1][:8]
    ),
    Call(
        """*(__ubuf__ uint32_t*)t = (uint64_t)(u + 96); asc_sync(); set_cmpmask(t); asc_sync();
        set_vector_mask(0, 0xFF); vsel(y, f, g, EACH_OF_TWO, 2)""",
        np.where(np.unpackbits(U[96:97], bitorder="little"), F[:8], G[:8]),
    ),
]


def vector_kernel(calls):
    lines = [
        f"asc_init(); asc_copy_gm2ub_sync(Ub<float>(0), rows, {16 * ROW}); float* t = Ub<float>(0x6000);"
    ]
    for number, (name, values) in enumerate(INPUTS.items()):
        lines.append(f"[[maybe_unused]] auto {name} = Ub<{IN_CPP[values.dtype.type]}>({256 * number});")
    for number, call in enumerate(calls):
        pointer = f"Ub<{IN_CPP[call.expected.dtype.type]}>({RESULTS_AT + RESULT_BYTES * number})"
        lines.append(f"{{ auto y = {pointer}; {call.code}; asc_sync(); }}")
    return CASES.add("\n".join([*lines, f"asc_copy_ub2gm_sync(rows, Ub<float>(0), {16 * ROW}); (void)t;"]))


KERNELS = [vector_kernel(CALLS[first : first + PER_KERNEL]) for first in range(0, len(CALLS), PER_KERNEL)]


def as_rows(*arrays):
    """Global memory with these arrays end to end."""
    given = b"".join(array.tobytes() for array in arrays)
    return np.frombuffer(given.ljust(16 * ROW, b"\0"), uint8).copy()


def hazards_of(kernel, rows=None, **options):
    """Runs it, and returns each hazard's kind and line. These kernels wait more than they need to."""
    hazards = CASES.run(kernel, rows, auto_sync=False, **options).hazards
    ignored = ("needless-sync", "coarse-result")
    return [(hazard.kind, hazard.location) for hazard in hazards if hazard.kind not in ignored]


@functools.cache
def vector_results(kernel):
    rows = as_rows(*INPUTS.values())
    return rows, hazards_of(kernel, rows)


@pytest.mark.parametrize(
    "number", range(len(CALLS)), ids=[" ".join(call.code.split())[:60] for call in CALLS]
)
def test_a_vector_call_gives_what_numpy_does(number):
    rows, _ = vector_results(KERNELS[number // PER_KERNEL])
    expected, start = CALLS[number].expected, RESULTS_AT + RESULT_BYTES * (number % PER_KERNEL)
    actual = rows[start : start + expected.nbytes].view(expected.dtype)
    np.testing.assert_allclose(
        actual.astype(np.float64), expected.astype(np.float64), rtol=1e-7 * (expected.dtype == float32)
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_those_calls_have_no_hazard(kernel):
    assert vector_results(kernel)[1] == []


# A and B are 16 by 16, and each product goes to `out`.
A = (np.arange(256).reshape(16, 16) % 7 - 3).astype(float16)
RIGHT = (np.arange(256).reshape(16, 16) % 5 - 2).astype(float16)
BIAS = np.arange(16, dtype=float32)
PRODUCT = A.astype(float32) @ RIGHT.astype(float32)
ON_CUBE = """
    half *left = (half*)rows, *right = left + 256;
    __cbuf__ half a1[256]; __cbuf__ half b1[256]; __cbuf__ float more[64];
    __ca__ half a[256]; __cb__ half b[256]; __cc__ float c[256];
"""
LOADS = """
    asc_copy_gm2l1_nd2nz_sync(a1, left, 1, 16, 16, 0, 16, 16, 1, 0);
    asc_copy_gm2l1_sync(b1, right, 0, 1, 0, 0);
    asc_copy_gm2l1_sync(more, right + 256, 256);
    asc_copy_l12l0a_sync(a, a1, 0, 1, 0, 0); asc_copy_l12l0b_trans_sync(b, b1, 0, 1, 0, 0, false, 0);
    asc_set_l0c_copy_params(1, 0, 0); [[maybe_unused]] asc_fill_value_config one;
    one.repeat = 1, one.blk_num = 1;
"""
MULTIPLY = "asc_mmad_sync(c, a, b, 16, 16, 16, 0, false, false, true);"
WRITE = "asc_copy_l0c2gm_sync(out, c, 16, 16, 16, 16, 0, NoQuant, 0, false, true);"
IMAGE = "asc_l13d_fmatrix_config image; image.l1_height = 16, image.l1_width = 1;"
SCALE_OF_TWO = f"1ull << 46 | {float32(2).view(uint32)}"
AS_BYTES = "asc_copy_l0c2gm_sync((int8_t*)out, c, 16, 16, 16, 16, 0, {}, 0, false, true);".format
ON_THE_CUBE = [
    Call(MULTIPLY + WRITE, PRODUCT),
    Call(
        f"""asc_copy_gm2l0a_sync(a, right, 0, 1, 0, 0); asc_copy_gm2l0b_sync(b, left, 0, 1, 0, 0);
        {MULTIPLY}{WRITE}""",
        (RIGHT @ A.T).astype(float32),
    ),
    Call(
        f"""asc_copy_l12l0a_trans_sync(a, a1, 0, 1, 0, 0, false, 0);
        asc_copy_l12l0b_sync(b, b1, 0, 1, 0, 0); {MULTIPLY}{WRITE}""",
        (A.T @ RIGHT.T).astype(float32),
    ),
    Call(
        f"""{IMAGE} asc_set_l13d_fmatrix_b(image); image.l1_height = 15, image.padding_left_size = 1;
        asc_set_l13d_fmatrix(image); asc_set_l13d_padding(half(2)); asc_set_l13d_size(0);
        asc_load3d_v2_config once; asc_set_l13d_rpt(once);
        asc_copy_l12l0a_sync(a, a1, 16, 16, 0, 0, 1, 1, 1, 1, 1, 1, false, false, false, false, 16);
        img2colv2_cbuf_to_cb(b, b1, 16 | 16 << 16, 1 | 1 << 6 | 1 << 12 | 1 << 20 | 1 << 28 | 1ull << 36 |
        1ull << 47 | 16ull << 48);
        asc_sync(); {MULTIPLY}{WRITE}""",
        (np.r_[np.full((1, 16), 2), A[:15]] @ RIGHT).astype(float32),
    ),
    Call(
        f"asc_fill_l0a_sync(a, half(2), one); asc_fill_l0b_sync(b, 0x3C003C00u, one); {MULTIPLY}{WRITE}",
        np.full((16, 16), 32, float32),
    ),
    Call(
        "asc_fill_l1_sync(a1, half(3), one); asc_copy_l12gm_sync(out, a1, 1, 2, 0, 0);",
        np.r_[np.full(16, 3, float16), A[1]],
    ),
    # The high half of the pointer to C is the address of the biases.
    Call(
        """asc_copy_l12bt_sync(64, more, 0, 1, 1, 0, 0);
        mad((__cc__ float*)((uint64_t)c | 64ull << 32), a, b, 16 | 16 << 12 | 16 << 24 | 1ull << 62);
        asc_sync();
        copy_matrix_cc_to_gm(out, c, 16 << 4 | 16 << 16 | 16ull << 32, 16 | 1ull << 39 | 1ull << 43);""",
        np.maximum(PRODUCT + BIAS, 0),
    ),
    Call(
        f"""{MULTIPLY} asc_copy_l0c2l1_sync(a1, c, 16, 16, 16, 16, 0, 1, 0, false, false);
        asc_copy_l12gm_sync(out, a1, 1, 16, 0, 0);""",
        PRODUCT.astype(float16),
    ),
    Call(f"{MULTIPLY} asc_set_l0c_copy_prequant({SCALE_OF_TWO}); {AS_BYTES(24)}", (2 * PRODUCT).astype(int8)),
    Call(
        f"""{MULTIPLY} asc_copy_l12fb_sync((__fbuf__ void*)128, more + 16, 1, 1, 0, 0);
        asc_set_l0c2gm_config(0, 1, false);
        if (asc_get_l0c2gm_prequant() == 1 && !asc_get_l0c2gm_relu() && !asc_get_l0c2gm_unitflag())
            {AS_BYTES(23)}""",
        (2 * PRODUCT).astype(int8),
    ),
    Call(
        f"""asc_set_mmad_direction_m(), asc_set_mmad_direction_n();
        asc_enable_hf32(), asc_enable_hf32_trans(1);
        const bool wasOn = (asc_get_ctrl() >> 46 & 3) == 3; asc_set_fp32_mode(); {MULTIPLY}
        if (wasOn && (asc_get_ctrl() >> 46 & 1) == 0) {WRITE}""",
        PRODUCT,
    ),
    # Every byte is 0x11, and so every int4 is 1. Of the sparse B, each column has 32 values.
    Call(
        """asc_fill_l0a_sync(a, 0x11111111u, one); asc_fill_l0b_sync(b, 0x11111111u, one);
        auto sums = (__cc__ int32_t*)c;
        asc_mmad_s4_sync(sums, (__ca__ int4b_t*)a, (__cb__ int4b_t*)b, 16, 64, 16, 0, false, false, true);
        asc_copy_l0c2gm_sync((int32_t*)out, sums, 16, 16, 16, 16, 0, NoQuant, 0, false, true);""",
        np.full((16, 16), 64, int32),
    ),
    Call(
        """__ca__ int8_t wide[1024]; auto sums = (__cc__ int32_t*)c;
        one.blk_num = 2; asc_fill_l0a_sync(wide, 0x03030303u, one);
        one.blk_num = 16; asc_fill_l1_sync(b1, 0x02020202u, one); asc_fill_l1_sync(a1, 0u, one);
        asc_copy_l12l0b_sparse_sync((__cb__ int8_t*)b, (__cbuf__ int8_t*)b1, (__cbuf__ int8_t*)a1, 0, 1);
        asc_mmad_sparse_sync(sums, wide, (__cb__ int8_t*)b, 16, 64, 16, 0, false, true);
        asc_copy_l0c2gm_sync((int32_t*)out, sums, 16, 16, 16, 16, 0, NoQuant, 0, false, true);""",
        np.full((16, 16), 32 * 3 * 2, int32),
    ),
]
PRODUCTS_AT, PRODUCT_BYTES = 2048, 1024
CUBE_KERNEL = CASES.add(
    f"{ON_CUBE} for (int number = 0; number < {len(ON_THE_CUBE)}; ++number) {{ {LOADS}"
    f"float* out = (float*)(rows + {PRODUCTS_AT} + {PRODUCT_BYTES} * number);"
    + "".join(f"if (number == {number}) {{ {call.code} }}\n" for number, call in enumerate(ON_THE_CUBE))
    + "asc_sync(); }"
)


@functools.cache
def cube_results():
    scales = np.full(16, 1 << 46 | int(float32(2).view(uint32)), np.uint64)
    rows = as_rows(A, RIGHT, BIAS, scales)
    return rows, hazards_of(CUBE_KERNEL, rows)


@pytest.mark.parametrize("number", range(len(ON_THE_CUBE)))
def test_a_call_of_the_cube_gives_what_numpy_does(number):
    (rows, hazards), expected = cube_results(), ON_THE_CUBE[number].expected
    actual = rows[PRODUCTS_AT + PRODUCT_BYTES * number :][: expected.nbytes].view(expected.dtype)
    np.testing.assert_array_equal(actual, expected.ravel())
    assert hazards == []


ATOMICS = [
    (f"asc_set_atomic_{how}_{suffix}()", combine, np.arange(3, 11).astype(dtype))
    for how, combine in {"add": np.add, "max": np.maximum, "min": np.minimum}.items()
    for suffix, dtype in {
        **{"float": float32, "float16": float16, "bfloat": bfloat16},
        **{"int": int32, "int16": int16, "int8": int8},
    }.items()
] + [
    ("set_atomic_max(), set_atomic_f32()", np.maximum, np.arange(3, 11, dtype=float32)),
    ("set_atomic_s32(), set_atomic_add()", np.add, np.arange(3, 11, dtype=int32)),
    ("set_atomic_add()", lambda old, new: new, np.arange(3, 11, dtype=int32)),
]
ATOMIC = CASES.add(
    "asc_copy_gm2ub(Ub<float>(0), rows + 1024, 1024); asc_sync_mte2(0);"
    + "".join(
        f"""{call}; asc_copy_ub2gm_align(rows + {32 * number}, Ub<uint8_t>({32 * number}), {old.nbytes});
        asc_set_atomic_none(); asc_sync_mte3(0);\n"""
        for number, (call, _, old) in enumerate(ATOMICS)
    )
)


def test_an_atomic_copy_combines_with_what_is_there_once_it_has_a_type():
    rows = as_rows()
    for number, (_, _, old) in enumerate(ATOMICS):
        rows[32 * number :][: old.nbytes] = old.view(uint8)
        rows[1024 + 32 * number :][: old.nbytes] = old[::-1].copy().view(uint8)
    assert hazards_of(ATOMIC, rows) == []
    for number, (call, combine, old) in enumerate(ATOMICS):
        np.testing.assert_array_equal(
            rows[32 * number :][: old.nbytes].view(old.dtype), combine(old, old[::-1]), call
        )


# The second block copies what the first stored with its scalar unit, after each kind of flush.
FLUSHES = CASES.add("""
    auto words = (__gm__ uint32_t*)rows; asc_duplicate(Ub<float>(0), 0, 8);
    asc_sync_notify(PIPE_V, PIPE_S, EVENT_ID0), asc_sync_wait(PIPE_V, PIPE_S, EVENT_ID0),
    asc_sync_pipe(PIPE_V);
    asc_datacache_preload((__gm__ uint64_t*)rows, 8192), asc_icache_preload(nullptr, 1);
    for (int line = 0; line < 4; ++line) {
        if (asc_get_block_idx() == 0) {
            words[128 * line] = 7;
            if (line == 0) asc_dcci_single(words);
            if (line == 1) asc_dcci_entire_out();
            if (line == 2) asc_dcci_entire_all();
            if (line == 3) asc_dcci_entire_ub(), asc_dcci_entire_atomic(), asc_ub_dcci_single(Ub<float>(0));
        }
        asc_sync_data_barrier(DSB_DDR), asc_sync_vec();
        asc_sync_inter_arrive(PIPE_MTE3, 1), asc_sync_inter_wait(PIPE_S, 1);
        if (asc_get_block_idx() == 1 && line < 3) st_dev(ld_dev(words + 128 * line, 0), words + ROW,
        128 * line);
        if (asc_get_block_idx() == 1 && line == 3) asc_copy_gm2ub(Ub<float>(256), words + 384, 32);
    }""")


def test_only_a_flush_of_global_memory_shows_a_scalar_store_to_another_core():
    rows = as_rows()
    assert len(hazards_of(FLUSHES, rows, blocks=2)) == 1
    assert rows.view(uint32)[ROW : ROW + 96 : 32].tolist() == [7, 7, 7]


LOAD = "asc_copy_gm2ub_sync(Ub<float>(0), rows, 1024);"
MISUSES = CASES.add(f"""{LOAD} asc_duplicate_sync(Ub<uint32_t>(2048), 4, 8);
    asc_copy_gm2ub(Ub<float>(1024), rows, 40);  // a part of a block
    asc_sync_pipe(PIPE_S);
    asc_gather(Ub<float>(4096), Ub<float>(0), Ub<uint32_t>(2048), 8);
    asc_abs(Ub<float>(8192), Ub<float>(1024), 8);  // too early""")
OUTSIDE_UB = CASES.add("asc_duplicate(Ub<float>(1 << 20), 0, 8);")
SWITCHED = CASES.add(f"{LOAD} vadd(Ub<float>(0), Ub<float>(0), Ub<float>(0), EACH_OF_TWO, true, false);")


def test_a_misuse_is_a_hazard_and_a_gather_reads_only_as_far_as_its_offsets_reach():
    assert sorted(hazards_of(MISUSES)) == [
        ("invalid-argument", CASES.line_of("// a part of a block")),
        ("invalid-argument", CASES.line_of("asc_sync_pipe(PIPE_S)")),
        ("race", CASES.line_of("// too early")),
    ]


def test_a_pointer_outside_its_memory_and_a_switch_that_is_not_modelled_stop_the_run():
    with pytest.raises(KernelError, match="not in UB"):
        CASES.run(OUTSIDE_UB)
    with pytest.raises(InputError, match="vadd with its last switches on"):
        CASES.run(SWITCHED)
