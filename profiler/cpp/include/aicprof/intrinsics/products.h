// The Cube unit's products, the copies that take them out of L0C, and the registers that those read.
#pragma once

#include "../basic/cube.h"
#include "../basic/pointers.h"

#define AICPROF_SIDES uint16_t m, uint16_t k, uint16_t n

namespace aicprof {

// The high half of `c` is the address of the biases in their table.
template <typename T, typename U>
void multiply_at(Site at, const char* name, T* c, U* a, U* b, const AscendC::MmadParams& shape)
{
    const uint64_t both = reinterpret_cast<uintptr_t>(c);
    const auto result = AICPROF_LOCAL(L0C, pointer_at<T>(both & UINT32_MAX));
    const auto left = AICPROF_LOCAL(L0A, a), right = AICPROF_LOCAL(L0B, b);
    if (shape.cmatrixSource && !shape.cmatrixInitVal) {
        call(at, name, result, left, right, shape, AICPROF_LOCAL(BT, pointer_at<T>(both >> 32)));
    } else {
        call(at, name, result, left, right, shape);
    }
}

}  // namespace aicprof

template <typename T, typename U>
void mad(T* c, U* a, U* b, AICPROF_SIDES, uint8_t unitFlag, bool alignsK, bool fromTable, bool fromZero,
         AICPROF_AT)
{
    AscendC::MmadParams shape(m, n, k, unitFlag, fromTable, fromZero);
    shape.kDirectionAlign = alignsK;
    aicprof::multiply_at(at, "Mmad", c, a, b, shape);
}
template <typename T, typename U>
void mad(T* c, U* a, U* b, uint64_t biases, AICPROF_SIDES, uint8_t unitFlag, bool alignsK, bool fromTable,
         bool fromZero, AICPROF_AT)
{
    T* both = aicprof::pointer_at<T>(biases << 32 | reinterpret_cast<uintptr_t>(c));
    mad(both, a, b, m, k, n, unitFlag, alignsK, fromTable, fromZero, at);
}
// The first offset is reserved, and the second counts only with `offsetsWeights`.
template <typename T, typename U>
void mad(T* c, U* a, U* b, AICPROF_SIDES, uint8_t, uint8_t, uint8_t unitFlag, bool alignsK,
         bool offsetsWeights, bool fromTable, bool fromZero, AICPROF_AT)
{
    if (offsetsWeights) aicprof::call(at, "Unsupported", AICPROF_TEXT("mad with an offset for the weights"));
    mad(c, a, b, m, k, n, unitFlag, alignsK, fromTable, fromZero, at);
}
template <typename T, typename U>
void mad(T* c, U* a, U* b, uint64_t word, AICPROF_AT)
{
    using aicprof::bit_field;
    if (bit_field(word, 36, 19) || bit_field(word, 57, 5))
        aicprof::call(at, "Unsupported",
                      AICPROF_TEXT("mad with any of the bits 36 to 54 or 57 to 61 of its word"));
    mad(c, a, b, bit_field(word, 0, 12), bit_field(word, 12, 12), bit_field(word, 24, 12),
        bit_field(word, 55, 2), false, bit_field(word, 62, 1), bit_field(word, 63, 1), at);
}
template <typename T, typename... Rest>
void mad_s4(T* c, void* a, void* b, Rest... rest)
{
    mad(c, static_cast<aicprof::Int4*>(a), static_cast<aicprof::Int4*>(b), rest...,
        aicprof::Site::of_caller());
}
template <typename T, typename U>
void mad_sp(T* c, U* a, U* b, AICPROF_SIDES, uint8_t unitFlag, bool fromTable, bool fromZero, AICPROF_AT)
{
    aicprof::multiply_at(at, "MmadWithSparse", c, a, b, {m, n, k, unitFlag, fromTable, fromZero});
}

#define AICPROF_RESULT_PARAMETERS                                                             \
    uint16_t n, uint16_t m, uint32_t dstStride, uint16_t srcStride, aicprof::Choice unitFlag, \
        aicprof::Choice mode, aicprof::Choice relu, bool splits, bool toRows
#define AICPROF_RESULT_ARGUMENTS n, m, dstStride, srcStride, unitFlag, mode, relu, splits, toRows
#define AICPROF_INTRINSIC(name, target)                                                                    \
    template <typename T, typename U>                                                                      \
    void name(T* dst, U* src, uint8_t, AICPROF_RESULT_PARAMETERS, AICPROF_AT)                              \
    {                                                                                                      \
        AscendC::DataCopyCO12DstParams shape(n, m, dstStride, srcStride,                                   \
                                             static_cast<QuantMode_t>(mode.number), relu, splits, toRows); \
        shape.unitFlag = unitFlag;                                                                         \
        AscendC::DataCopy(target, AICPROF_LOCAL(L0C, src), shape, at);                                     \
    }                                                                                                      \
    template <typename T, typename U>                                                                      \
    void name(T* dst, U* src, uint64_t sizes, uint64_t word, AICPROF_AT)                                   \
    {                                                                                                      \
        using aicprof::bit_field;                                                                          \
        name(dst, src, 0, bit_field(sizes, 4, 12), sizes >> 16, sizes >> 32, word, bit_field(word, 32, 2), \
             bit_field(word, 29, 1) << 5 | bit_field(word, 34, 5), bit_field(word, 39, 3),                 \
             bit_field(word, 42, 1), bit_field(word, 43, 1), at);                                          \
    }
AICPROF_INTRINSIC(copy_matrix_cc_to_gm, aicprof::in_gm(dst))
AICPROF_INTRINSIC(copy_matrix_cc_to_cbuf, AICPROF_LOCAL(L1, dst))
#undef AICPROF_INTRINSIC

inline void set_nd_para(uint64_t word, AICPROF_AT)
{
    using aicprof::bit_field;
    aicprof::call(at, "SetFixpipeMatrices", bit_field(word, 0, 16), bit_field(word, 16, 16),
                  bit_field(word, 32, 16));
}
inline void set_quant_pre(uint64_t word, AICPROF_AT) { AscendC::SetFixpipePreQuantFlag(word, at); }

// Its second byte is the address of the scales, in units of 128 B. Its top bit clears the unit flags.
template <typename T = uint64_t>
void set_fpc(uint64_t word, AICPROF_AT)
{
    aicprof::place.latches.fixpipe = word;
    T* scales = aicprof::pointer_at<T>(aicprof::bit_field(word, 8, 8) * 128);
    aicprof::call(at, "SetFixpipeScales", AICPROF_LOCAL(FB, scales), word >> 63 != 0);
}
inline int64_t get_fpc() { return aicprof::place.latches.fixpipe; }
