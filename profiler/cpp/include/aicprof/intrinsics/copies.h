// The copies of rows between global memory, UB and L1. Their `sid` is reserved.
#pragma once

#include "../basic/pointers.h"

enum pad_t {
    PAD_NONE,
    PAD_MODE1,
    PAD_MODE2,
    PAD_MODE3,
    PAD_MODE4,
    PAD_MODE5,
    PAD_MODE6,
    PAD_MODE7,
    PAD_MODE8
};

#define AICPROF_BYTES(space, pointer) AICPROF_LOCAL(space, aicprof::pointer_to(pointer))
#define AICPROF_GLOBAL_BYTES(pointer) aicprof::in_gm(aicprof::pointer_to(pointer))
#define AICPROF_ROW_PARAMETERS uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap
#define AICPROF_ROW_ARGUMENTS rows, blocks, srcGap, dstGap
#define AICPROF_PACKED_ROWS(word) aicprof::bit_field(word, 4, 12), word >> 16, word >> 32, word >> 48

// These are templates so that only a kernel that calls one has to compile it.
#define AICPROF_INTRINSIC(name, to, from)                                                \
    template <typename = void>                                                           \
    void name(void* dst, const void* src, uint8_t, AICPROF_ROW_PARAMETERS, AICPROF_AT)   \
    {                                                                                    \
        AscendC::DataCopy(to, from, AscendC::DataCopyParams(AICPROF_ROW_ARGUMENTS), at); \
    }                                                                                    \
    template <typename = void>                                                           \
    void name(void* dst, const void* src, uint64_t word, AICPROF_AT)                     \
    {                                                                                    \
        name(dst, src, 0, AICPROF_PACKED_ROWS(word), at);                                \
    }
AICPROF_INTRINSIC(copy_gm_to_ubuf, AICPROF_BYTES(UB, dst), AICPROF_GLOBAL_BYTES(src))
AICPROF_INTRINSIC(copy_ubuf_to_gm, AICPROF_GLOBAL_BYTES(dst), AICPROF_BYTES(UB, src))
AICPROF_INTRINSIC(copy_ubuf_to_ubuf, AICPROF_BYTES(UB, dst), AICPROF_BYTES(UB, src))
AICPROF_INTRINSIC(copy_gm_to_cbuf, AICPROF_BYTES(L1, dst), AICPROF_GLOBAL_BYTES(src))
AICPROF_INTRINSIC(copy_cbuf_to_gm, AICPROF_GLOBAL_BYTES(dst), AICPROF_BYTES(L1, src))
#undef AICPROF_INTRINSIC

template <typename = void>
void copy_gm_to_cbuf(void* dst, const void* src, uint8_t sid, AICPROF_ROW_PARAMETERS, int padMode, AICPROF_AT)
{
    if (padMode != PAD_NONE)
        aicprof::call(at, "Unsupported", AICPROF_TEXT("{call} with padding"),
                      aicprof::TextField{"call", "copy_gm_to_cbuf"});
    copy_gm_to_cbuf(dst, src, sid, AICPROF_ROW_ARGUMENTS, at);
}
template <typename = void>
void copy_gm_to_cbuf(void* dst, const void* src, uint64_t word, pad_t padMode, AICPROF_AT)
{
    copy_gm_to_cbuf(dst, src, 0, AICPROF_PACKED_ROWS(word), padMode, at);
}

inline void set_mov_pad_val(uint64_t bits, AICPROF_AT)
{
    AscendC::SetPadValue(static_cast<uint32_t>(bits), at);
}

#define AICPROF_PADDED_PARAMETERS \
    uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right, uint32_t srcGap, uint32_t dstGap
#define AICPROF_INTRINSIC(bits)                                                                            \
    template <typename T = uint##bits##_t>                                                                 \
    void copy_gm_to_ubuf_align_b##bits(void* dst, const void* src, uint8_t, AICPROF_PADDED_PARAMETERS,     \
                                       AICPROF_AT)                                                         \
    {                                                                                                      \
        AscendC::DataCopyPad(AICPROF_UB(static_cast<T*>(dst)), aicprof::in_gm(static_cast<const T*>(src)), \
                             AscendC::DataCopyExtParams{rows, bytes, srcGap, dstGap, 0},                   \
                             AscendC::DataCopyPadExtParams<T>{false, left, right, 0}, at);                 \
    }                                                                                                      \
    template <typename T = uint##bits##_t>                                                                 \
    void copy_ubuf_to_gm_align_b##bits(void* dst, const void* src, uint8_t, AICPROF_PADDED_PARAMETERS,     \
                                       AICPROF_AT)                                                         \
    {                                                                                                      \
        if (left || right)                                                                                 \
            aicprof::call(at, "Unsupported", AICPROF_TEXT("{call} with padding"),                          \
                          aicprof::TextField{"call", "copy_ubuf_to_gm_align_b" #bits});                    \
        AscendC::DataCopyPad(aicprof::in_gm(static_cast<T*>(dst)), AICPROF_UB(static_cast<const T*>(src)), \
                             AscendC::DataCopyExtParams{rows, bytes, srcGap, dstGap, 0}, at);              \
    }
AICPROF_INTRINSIC(8)
AICPROF_INTRINSIC(16)
AICPROF_INTRINSIC(32)
#undef AICPROF_INTRINSIC

#define AICPROF_ND_PARAMETERS                                                                        \
    uint16_t matrices, uint16_t n, uint16_t d, uint16_t srcMatrix, uint16_t srcD, uint16_t c0Stride, \
        uint16_t nStride, uint16_t dstMatrix
#define AICPROF_ND_ARGUMENTS matrices, n, d, srcMatrix, srcD, c0Stride, nStride, dstMatrix
#define AICPROF_INTRINSIC(name, Element)                                              \
    template <typename T = Element>                                                   \
    void name(void* dst, const void* src, uint8_t, AICPROF_ND_PARAMETERS, AICPROF_AT) \
    {                                                                                 \
        AscendC::DataCopy(AICPROF_LOCAL(L1, static_cast<T*>(dst)),                    \
                          aicprof::in_gm(static_cast<const T*>(src)),                 \
                          AscendC::Nd2NzParams(AICPROF_ND_ARGUMENTS), at);            \
    }
AICPROF_INTRINSIC(copy_gm_to_cbuf_multi_nd2nz_b8, int8_t)
AICPROF_INTRINSIC(copy_gm_to_cbuf_multi_nd2nz_b16, int16_t)
AICPROF_INTRINSIC(copy_gm_to_cbuf_multi_nd2nz_b32s, int32_t)
#undef AICPROF_INTRINSIC
