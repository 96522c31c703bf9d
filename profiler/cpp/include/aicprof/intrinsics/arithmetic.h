// The Vector instructions that work lane by lane. Each takes the mask that was set before it.
#pragma once

#include "../basic/pointers.h"
#include "../basic/vector.h"

#define AICPROF_AS_SET(repeat, ...) \
    aicprof::Masked { false, uint64_t{0}, repeat, __VA_ARGS__ }

// The repeats and strides of an instruction with one source: as parameters, as arguments, and for the engine.
#define AICPROF_UNARY_PARAMETERS \
    uint8_t repeat, uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat
#define AICPROF_UNARY_ARGUMENTS repeat, dstBlock, srcBlock, dstRepeat, srcRepeat
#define AICPROF_UNARY_SHAPE AICPROF_AS_SET(repeat, aicprof::Strides{dstBlock, srcBlock, dstRepeat, srcRepeat})
#define AICPROF_PACKED_UNARY(word) \
    word >> 56, word, word >> 16, aicprof::bit_field(word, 32, 8), aicprof::bit_field(word, 40, 8)

// The same with two sources.
#define AICPROF_BINARY_PARAMETERS                                                              \
    uint8_t repeat, uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat, \
        uint8_t src0Repeat, uint8_t src1Repeat
#define AICPROF_BINARY_ARGUMENTS repeat, dstBlock, src0Block, src1Block, dstRepeat, src0Repeat, src1Repeat
#define AICPROF_BINARY_STRIDES \
    AscendC::BinaryRepeatParams(dstBlock, src0Block, src1Block, dstRepeat, src0Repeat, src1Repeat)
#define AICPROF_BINARY_SHAPE AICPROF_AS_SET(repeat, AICPROF_BINARY_STRIDES)
#define AICPROF_PACKED_BINARY(word) \
    word >> 56, word, word >> 8, word >> 16, word >> 24, word >> 32, word >> 40

namespace aicprof {

// Some instructions end with switches that the vendor's library always leaves off.
inline void expect_off(Site at, const char* name, bool isOn)
{
    if (isOn)
        call(at, "Unsupported", AICPROF_TEXT("{call} with its last switches on"), TextField{"call", name});
}
// In a packed word they lie between the strides and the repeats.
constexpr bool has_switches(uint64_t word) { return bit_field(word, 48, 8) != 0; }

}  // namespace aicprof

inline void set_vector_mask(uint64_t high, uint64_t low, AICPROF_AT)
{
    AscendC::SetVectorMask<half>(high, low, at);
}
inline void set_mask_count(AICPROF_AT) { AscendC::SetMaskCount(at); }
inline void set_mask_norm(AICPROF_AT) { AscendC::SetMaskNorm(at); }

#define AICPROF_INTRINSIC(name, op)                                                                       \
    template <typename T, typename U, typename S>                                                         \
    void name(T* dst, U* src0, S* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)                            \
    {                                                                                                     \
        aicprof::call(at, op, AICPROF_UB(dst), AICPROF_UB(src0), AICPROF_UB(src1), AICPROF_BINARY_SHAPE); \
    }                                                                                                     \
    template <typename T, typename U, typename S>                                                         \
    void name(T* dst, U* src0, S* src1, AICPROF_BINARY_PARAMETERS, bool first, bool second = false,       \
              AICPROF_AT)                                                                                 \
    {                                                                                                     \
        aicprof::expect_off(at, #name, first || second);                                                  \
        name(dst, src0, src1, AICPROF_BINARY_ARGUMENTS, at);                                              \
    }                                                                                                     \
    template <typename T, typename U, typename S>                                                         \
    void name(T* dst, U* src0, S* src1, uint64_t word, bool first = false, AICPROF_AT)                    \
    {                                                                                                     \
        name(dst, src0, src1, AICPROF_PACKED_BINARY(word), first, aicprof::has_switches(word), at);       \
    }
AICPROF_INTRINSIC(vadd, "Add")
AICPROF_INTRINSIC(vsub, "Sub")
AICPROF_INTRINSIC(vmul, "Mul")
AICPROF_INTRINSIC(vdiv, "Div")
AICPROF_INTRINSIC(vmax, "Max")
AICPROF_INTRINSIC(vmin, "Min")
AICPROF_INTRINSIC(vand, "And")
AICPROF_INTRINSIC(vor, "Or")
AICPROF_INTRINSIC(vmla, "MulAddDst")
AICPROF_INTRINSIC(vmadd, "FusedMulAdd")
AICPROF_INTRINSIC(vmaddrelu, "MulAddRelu")
AICPROF_INTRINSIC(vaddrelu, "AddRelu")
AICPROF_INTRINSIC(vsubrelu, "SubRelu")
AICPROF_INTRINSIC(vmulconv_f162s8, "MulCast")
AICPROF_INTRINSIC(vmulconv_f162u8, "MulCast")
AICPROF_INTRINSIC(vaddreluconv_f162s8, "AddReluCast")
AICPROF_INTRINSIC(vaddreluconv_f322f16, "AddReluCast")
AICPROF_INTRINSIC(vaddreluconv_s162s8, "AddReluCast")
AICPROF_INTRINSIC(vsubreluconv_f162s8, "SubReluCast")
AICPROF_INTRINSIC(vsubreluconv_f322f16, "SubReluCast")
AICPROF_INTRINSIC(vsubreluconv_s162s8, "SubReluCast")
#undef AICPROF_INTRINSIC

#define AICPROF_INTRINSIC(name, op)                                                                      \
    template <typename T, typename U>                                                                    \
    void name(T* dst, U* src, aicprof::Same<U> value, AICPROF_UNARY_PARAMETERS, AICPROF_AT)              \
    {                                                                                                    \
        aicprof::call(at, op, AICPROF_UB(dst), AICPROF_UB(src), aicprof::Scalar{value},                  \
                      AICPROF_UNARY_SHAPE);                                                              \
    }                                                                                                    \
    template <typename T, typename U>                                                                    \
    void name(T* dst, U* src, aicprof::Same<U> value, AICPROF_UNARY_PARAMETERS, bool first, bool second, \
              AICPROF_AT)                                                                                \
    {                                                                                                    \
        aicprof::expect_off(at, #name, first || second);                                                 \
        name(dst, src, value, AICPROF_UNARY_ARGUMENTS, at);                                              \
    }                                                                                                    \
    template <typename T, typename U>                                                                    \
    void name(T* dst, U* src, aicprof::Same<U> value, uint64_t word, AICPROF_AT)                         \
    {                                                                                                    \
        name(dst, src, value, AICPROF_PACKED_UNARY(word), aicprof::has_switches(word), false, at);       \
    }
AICPROF_INTRINSIC(vadds, "Adds")
AICPROF_INTRINSIC(vmuls, "Muls")
AICPROF_INTRINSIC(vmaxs, "Maxs")
AICPROF_INTRINSIC(vmins, "Mins")
AICPROF_INTRINSIC(vaxpy, "Axpy")
AICPROF_INTRINSIC(vlrelu, "LeakyRelu")
AICPROF_INTRINSIC(vshl, "ShiftLeft")
#undef AICPROF_INTRINSIC

template <typename T>
void vshr(T* dst, T* src, aicprof::Same<T> bits, AICPROF_UNARY_PARAMETERS, bool rounds, AICPROF_AT)
{
    aicprof::call(at, rounds ? "ShiftRightRounded" : "ShiftRight", AICPROF_UB(dst), AICPROF_UB(src),
                  aicprof::Scalar{bits}, AICPROF_UNARY_SHAPE);
}

#define AICPROF_INTRINSIC(name, op)                                                   \
    template <typename T, typename U>                                                 \
    void name(T* dst, U* src, AICPROF_UNARY_PARAMETERS, AICPROF_AT)                   \
    {                                                                                 \
        aicprof::call(at, op, AICPROF_UB(dst), AICPROF_UB(src), AICPROF_UNARY_SHAPE); \
    }                                                                                 \
    template <typename T, typename U>                                                 \
    void name(T* dst, U* src, uint64_t word, AICPROF_AT)                              \
    {                                                                                 \
        aicprof::expect_off(at, #name, aicprof::has_switches(word));                  \
        name(dst, src, AICPROF_PACKED_UNARY(word), at);                               \
    }
AICPROF_INTRINSIC(vexp, "Exp")
AICPROF_INTRINSIC(vln, "Ln")
AICPROF_INTRINSIC(vabs, "Abs")
AICPROF_INTRINSIC(vrec, "Reciprocal")
AICPROF_INTRINSIC(vsqrt, "Sqrt")
AICPROF_INTRINSIC(vrsqrt, "Rsqrt")
AICPROF_INTRINSIC(vrelu, "Relu")
AICPROF_INTRINSIC(vnot, "Not")
AICPROF_INTRINSIC(vcopy, "Copy")
#undef AICPROF_INTRINSIC

template <typename T>
void vector_dup(T* dst, aicprof::Same<T> value, AICPROF_UNARY_PARAMETERS, AICPROF_AT)
{
    aicprof::call(at, "Duplicate", AICPROF_UB(dst), aicprof::Scalar{value}, AICPROF_UNARY_SHAPE);
}
