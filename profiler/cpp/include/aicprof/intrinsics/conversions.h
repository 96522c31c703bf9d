// The Vector instructions that convert. A last letter of r, f, c, a, z or o says how they round.
#pragma once

#include "arithmetic.h"

// The name gives the types, so a pointer to void will do where two elements share a byte.
#define AICPROF_CONVERSION(name, mode, From, To)                                                   \
    template <typename = void>                                                                     \
    void name(void* dst, const void* src, AICPROF_UNARY_PARAMETERS, AICPROF_AT)                    \
    {                                                                                              \
        aicprof::call(at, "Cast", AICPROF_UB(aicprof::pointer_to<To>(dst)),                        \
                      AICPROF_UB(aicprof::pointer_to<From>(src)), AscendC::RoundMode::CAST_##mode, \
                      AICPROF_UNARY_SHAPE);                                                        \
    }
#define AICPROF_ROUNDINGS(name, From, To)        \
    AICPROF_CONVERSION(name##r, RINT, From, To)  \
    AICPROF_CONVERSION(name##f, FLOOR, From, To) \
    AICPROF_CONVERSION(name##c, CEIL, From, To)  \
    AICPROF_CONVERSION(name##a, ROUND, From, To) \
    AICPROF_CONVERSION(name##z, TRUNC, From, To)

// Each row has the intrinsic, the C API's name for it, and the two types. PLAIN has no letter, and ROUNDED
// has each of the five.
#define AICPROF_CONVERSIONS(PLAIN, ROUNDED)                          \
    PLAIN(vconv_f162f32, asc_half2float, half, float)                \
    PLAIN(vconv_bf162f32, asc_bfloat162float, bfloat16_t, float)     \
    PLAIN(vconv_s42f16, asc_int42half, aicprof::Int4, half)          \
    PLAIN(vconv_s82f16, asc_int82half, int8_t, half)                 \
    PLAIN(vconv_u82f16, asc_uint82half, uint8_t, half)               \
    PLAIN(vconv_s162f32, asc_int162float, int16_t, float)            \
    PLAIN(vconv_s322s16, asc_int322int16, int32_t, int16_t)          \
    PLAIN(vconv_s322s64, asc_int322int64, int32_t, int64_t)          \
    PLAIN(vconv_s642s32, asc_int642int32, int64_t, int32_t)          \
    PLAIN(vconv_deq, asc_deq_int322half, int32_t, half)              \
    PLAIN(vconv_f322f16, asc_float2half, float, half)                \
    ROUNDED(vconv_f322f16, asc_float2half, float, half)              \
    PLAIN(vconv_f162s4, asc_half2int4, half, aicprof::Int4)          \
    ROUNDED(vconv_f162s4, asc_half2int4, half, aicprof::Int4)        \
    PLAIN(vconv_f162s8, asc_half2int8, half, int8_t)                 \
    ROUNDED(vconv_f162s8, asc_half2int8, half, int8_t)               \
    PLAIN(vconv_f162u8, asc_half2uint8, half, uint8_t)               \
    ROUNDED(vconv_f162u8, asc_half2uint8, half, uint8_t)             \
    PLAIN(vconv_s162f16, asc_int162half, int16_t, half)              \
    ROUNDED(vconv_s162f16, asc_int162half, int16_t, half)            \
    PLAIN(vconv_s322f32, asc_int322float, int32_t, float)            \
    ROUNDED(vconv_s322f32, asc_int322float, int32_t, float)          \
    ROUNDED(vconv_f322bf16, asc_float2bfloat16, float, bfloat16_t)   \
    ROUNDED(vconv_f322f32, asc_float2float, float, float)            \
    ROUNDED(vconv_f322s16, asc_float2int16, float, int16_t)          \
    ROUNDED(vconv_f322s32, asc_float2int32, float, int32_t)          \
    ROUNDED(vconv_f322s64, asc_float2int64, float, int64_t)          \
    ROUNDED(vconv_f162s16, asc_half2int16, half, int16_t)            \
    ROUNDED(vconv_f162s32, asc_half2int32, half, int32_t)            \
    ROUNDED(vconv_bf162s32, asc_bfloat162int32, bfloat16_t, int32_t) \
    ROUNDED(vconv_s642f32, asc_int642float, int64_t, float)

#define AICPROF_PLAIN(name, inCApi, From, To) AICPROF_CONVERSION(name, NONE, From, To)
#define AICPROF_ROUNDED(name, inCApi, From, To) AICPROF_ROUNDINGS(name, From, To)
AICPROF_CONVERSIONS(AICPROF_PLAIN, AICPROF_ROUNDED)
AICPROF_CONVERSION(vconv_f322f16o, ODD, float, half)
#undef AICPROF_ROUNDED
#undef AICPROF_PLAIN
#undef AICPROF_ROUNDINGS
#undef AICPROF_CONVERSION

// From int16 to one half of each block of bytes, by one scale or by a table of 16.
#define AICPROF_INTRINSIC(name, byTable, intoHighHalf)                                            \
    template <typename T>                                                                         \
    void name(T* dst, int16_t* src, AICPROF_UNARY_PARAMETERS, AICPROF_AT)                         \
    {                                                                                             \
        aicprof::call(at, "CastDequant", AICPROF_UB(dst), AICPROF_UB(src), byTable, intoHighHalf, \
                      AICPROF_UNARY_SHAPE);                                                       \
    }
AICPROF_INTRINSIC(vconv_deqs162b8l, false, false)
AICPROF_INTRINSIC(vconv_deqs162b8h, false, true)
AICPROF_INTRINSIC(vconv_vdeqs162b8l, true, false)
AICPROF_INTRINSIC(vconv_vdeqs162b8h, true, true)
#undef AICPROF_INTRINSIC

// It takes a half, the word for one scale, or the address of a table in blocks.
template <typename T>
void set_deqscale(T scale, AICPROF_AT)
{
    if constexpr (std::is_integral_v<T>) {
        aicprof::call(at, "SetDeqScale", static_cast<uint64_t>(scale), "raw");
    } else {
        aicprof::call(at, "SetDeqScale", half(scale).bits, "half");
    }
}
