// The instructions that fill L0A, L0B and the Cube unit's tables, and the registers that they read.
#pragma once

#include "../basic/cube.h"
#include "copies.h"

namespace __cce_scalar {
enum addr_cal_mode_t { inc, dec };
}
using __cce_scalar::addr_cal_mode_t, __cce_scalar::inc;  // not dec, which would hide that of iostream

#define AICPROF_FRACTAL_PARAMETERS uint16_t first, uint8_t repeat, uint16_t srcStride, uint16_t dstGap
#define AICPROF_FRACTAL_ARGUMENTS first, repeat, srcStride, dstGap

#define AICPROF_INTRINSIC(name, space)                                                                      \
    template <typename T>                                                                                   \
    void name(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, uint8_t sid, bool transposes, uint8_t decrements, \
              AICPROF_AT)                                                                                   \
    {                                                                                                       \
        aicprof::call(                                                                                      \
            at, "LoadData", AICPROF_LOCAL(space, dst), AICPROF_LOCAL(L1, src),                              \
            AscendC::LoadData2DParams(first, repeat, srcStride, sid, dstGap, transposes, decrements));      \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void name(T* dst, T* src, uint16_t first, uint8_t repeat, uint16_t srcStride, uint8_t sid,              \
              bool transposes, AICPROF_AT)                                                                  \
    {                                                                                                       \
        name(dst, src, first, repeat, srcStride, 0, sid, transposes, inc, at);                              \
    }                                                                                                       \
    template <typename T = aicprof::Int4>                                                                   \
    void name##_s4(void* dst, void* src, AICPROF_FRACTAL_PARAMETERS, uint8_t sid, bool transposes,          \
                   uint8_t decrements, AICPROF_AT)                                                          \
    {                                                                                                       \
        name(static_cast<T*>(dst), static_cast<T*>(src), AICPROF_FRACTAL_ARGUMENTS, sid, transposes,        \
             decrements, at);                                                                               \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void name##_transpose(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, bool decrements, uint16_t fractalGap, \
                          AICPROF_AT)                                                                       \
    {                                                                                                       \
        const AscendC::LoadData2dTransposeParams shape(AICPROF_FRACTAL_ARGUMENTS, fractalGap, decrements);  \
        AscendC::LoadDataWithTranspose(AICPROF_LOCAL(space, dst), AICPROF_LOCAL(L1, src), shape, at);       \
    }
AICPROF_INTRINSIC(load_cbuf_to_ca, L0A)
AICPROF_INTRINSIC(load_cbuf_to_cb, L0B)
#undef AICPROF_INTRINSIC

template <typename T = aicprof::Int4>
void load_cbuf_to_cb_transpose_s4(void* dst, void* src, AICPROF_FRACTAL_PARAMETERS, bool decrements,
                                  uint16_t fractalGap, AICPROF_AT)
{
    load_cbuf_to_cb_transpose(static_cast<T*>(dst), static_cast<T*>(src), AICPROF_FRACTAL_ARGUMENTS,
                              decrements, fractalGap, at);
}

#define AICPROF_INTRINSIC(name, space)                                                                      \
    template <typename T>                                                                                   \
    void name(T* dst, const aicprof::Same<T>* src, AICPROF_FRACTAL_PARAMETERS, uint8_t sid,                 \
              uint8_t decrements, AICPROF_AT)                                                               \
    {                                                                                                       \
        aicprof::call(at, "LoadData", AICPROF_LOCAL(space, dst), aicprof::in_gm(src),                       \
                      AscendC::LoadData2DParams(first, repeat, srcStride, sid, dstGap, false, decrements)); \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void name(T* dst, const aicprof::Same<T>* src, uint16_t first, uint8_t repeat, uint16_t srcStride,      \
              uint8_t sid, AICPROF_AT)                                                                      \
    {                                                                                                       \
        name(dst, src, first, repeat, srcStride, 0, sid, inc, at);                                          \
    }                                                                                                       \
    template <typename T = aicprof::Int4>                                                                   \
    void name##_s4(void* dst, const void* src, AICPROF_FRACTAL_PARAMETERS, uint8_t sid, uint8_t decrements, \
                   AICPROF_AT)                                                                              \
    {                                                                                                       \
        name(static_cast<T*>(dst), static_cast<const T*>(src), AICPROF_FRACTAL_ARGUMENTS, sid, decrements,  \
             at);                                                                                           \
    }
AICPROF_INTRINSIC(load_gm_to_ca, L0A)
AICPROF_INTRINSIC(load_gm_to_cb, L0B)
AICPROF_INTRINSIC(load_gm_to_cbuf, L1)
#undef AICPROF_INTRINSIC

// The high half of `src` is the address of the indices.
template <typename T>
void load_cbuf_to_cb_sp(T* dst, T* src, uint16_t first, uint8_t repeat, AICPROF_AT)
{
    const uint64_t both = reinterpret_cast<uintptr_t>(src);
    aicprof::call(at, "LoadDataWithSparse", AICPROF_LOCAL(L0B, dst),
                  AICPROF_LOCAL(L1, aicprof::pointer_at<T>(both & UINT32_MAX)),
                  AICPROF_LOCAL(L1, aicprof::pointer_at(both >> 32)), first, repeat);
}

#define AICPROF_IMAGE_PARAMETERS                                                                             \
    uint16_t k, uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t tapsW,   \
        uint8_t tapsH, uint8_t spreadW, uint8_t spreadH, bool wide, bool tall, bool transposes, bool second, \
        uint16_t channels
#define AICPROF_IMAGE_ARGUMENTS                                                                         \
    k, m, kStart, mStart, stepW, stepH, tapsW, tapsH, spreadW, spreadH, wide, tall, transposes, second, \
        channels
#define AICPROF_INTRINSIC(name, space)                                                                       \
    template <typename T>                                                                                    \
    void name(T* dst, T* src, AICPROF_IMAGE_PARAMETERS, AICPROF_AT)                                          \
    {                                                                                                        \
        const uint8_t inRegister[4] = {};                                                                    \
        const AscendC::LoadData3DParamsV2<T> shape(inRegister, 0, 0, channels, k, m, kStart, mStart, stepW,  \
                                                   stepH, tapsW, tapsH, spreadW, spreadH, transposes, false, \
                                                   T{}, wide, tall);                                         \
        aicprof::call(at, "LoadImage", AICPROF_LOCAL(space, dst), AICPROF_LOCAL(L1, src), shape, false,      \
                      false, second);                                                                        \
    }                                                                                                        \
    template <typename T>                                                                                    \
    void name(T* dst, T* src, uint64_t extents, uint64_t word, AICPROF_AT)                                   \
    {                                                                                                        \
        name(dst, src, extents, extents >> 16, extents >> 32, extents >> 48, word & 63, word >> 6 & 63,      \
             word >> 12, word >> 20, word >> 28, word >> 36, word >> 44 & 1, word >> 45 & 1, word >> 46 & 1, \
             word >> 47 & 1, word >> 48, at);                                                                \
    }
AICPROF_INTRINSIC(img2colv2_cbuf_to_ca, L0A)
AICPROF_INTRINSIC(img2colv2_cbuf_to_cb, L0B)
#undef AICPROF_INTRINSIC

template <typename T = aicprof::Int4>
void img2colv2_cbuf_to_ca_s4(void* dst, void* src, AICPROF_IMAGE_PARAMETERS, AICPROF_AT)
{
    img2colv2_cbuf_to_ca(static_cast<T*>(dst), static_cast<T*>(src), AICPROF_IMAGE_ARGUMENTS, at);
}

// The word has the image's width, its height, and a byte for each side's padding.
#define AICPROF_INTRINSIC(name, SIDE)                                                          \
    inline void name(uint64_t word, AICPROF_AT)                                                \
    {                                                                                          \
        const uint8_t pads[] = {uint8_t(word >> 32), uint8_t(word >> 40), uint8_t(word >> 48), \
                                uint8_t(word >> 56)};                                          \
        AscendC::SetFmatrix(word >> 16, word, pads, AscendC::FmatrixMode::SIDE, at);           \
    }
AICPROF_INTRINSIC(set_fmatrix, FMATRIX_LEFT)
AICPROF_INTRINSIC(set_fmatrix_b, FMATRIX_RIGHT)
#undef AICPROF_INTRINSIC

inline void set_padding(uint64_t bits, AICPROF_AT)
{
    AscendC::SetLoadDataPaddingValue(static_cast<uint32_t>(bits), at);
}
inline void set_l3d_rpt(uint64_t word, AICPROF_AT)
{
    AscendC::SetLoadDataRepeat(AscendC::LoadDataRepeatParam(word, word >> 16, word >> 24 & 1), at);
}
inline void set_l1_3d_size(uint64_t bytes, AICPROF_AT) { AscendC::SetLoadDataBoundary(bytes, at); }

namespace aicprof {

// It writes the value's bits, whatever the elements are. The word has the repeats, the blocks and the gap.
template <Space space, typename Value>
void fill_with_bits(Site at, void* dst, uint64_t word, Value value)
{
    static_assert(sizeof(Value) == 2 || sizeof(Value) == 4, "the value to fill with has 16 or 32 bits");
    call(at, "Fill", local_at<space>(at, static_cast<Value*>(dst)), Scalar{value}, bit_field(word, 0, 15),
         bit_field(word, 16, 15), bit_field(word, 32, 15));
}

}  // namespace aicprof

#define AICPROF_INTRINSIC(name, space)                                                 \
    template <typename Value>                                                          \
    void name(void* dst, uint64_t word, Value value, AICPROF_AT)                       \
    {                                                                                  \
        aicprof::fill_with_bits<aicprof::Space::space>(at, dst, word, value);          \
    }                                                                                  \
    template <typename Value = bfloat16_t>                                             \
    void name##_bf16(void* dst, uint64_t word, aicprof::Same<Value> value, AICPROF_AT) \
    {                                                                                  \
        name(dst, word, value, at);                                                    \
    }                                                                                  \
    template <typename Value = half>                                                   \
    void name##_h(void* dst, uint64_t word, aicprof::Same<Value> value, AICPROF_AT)    \
    {                                                                                  \
        name(dst, word, value, at);                                                    \
    }                                                                                  \
    template <typename Value = uint32_t>                                               \
    void name##_ui(void* dst, uint64_t word, aicprof::Same<Value> value, AICPROF_AT)   \
    {                                                                                  \
        name(dst, word, value, at);                                                    \
    }
AICPROF_INTRINSIC(create_cbuf_matrix, L1)
AICPROF_INTRINSIC(create_ca_matrix, L0A)
AICPROF_INTRINSIC(create_cb_matrix, L0B)
#undef AICPROF_INTRINSIC

// `dst` is an address in the table of biases. With `widens`, halves become floats.
template <typename Address>
void copy_cbuf_to_bt(Address dst, const void* src, uint16_t widens, AICPROF_ROW_PARAMETERS, AICPROF_AT)
{
    const auto table = AICPROF_LOCAL(BT, aicprof::pointer_at<float>((uint64_t)dst));
    const AscendC::DataCopyParams shape(AICPROF_ROW_ARGUMENTS);
    if (widens) {
        aicprof::call(at, "DataCopy", table, AICPROF_LOCAL(L1, static_cast<const half*>(src)), shape);
    } else {
        aicprof::call(at, "DataCopy", table, AICPROF_LOCAL(L1, static_cast<const float*>(src)), shape);
    }
}
template <typename T = uint64_t>
void copy_cbuf_to_fbuf(void* dst, const void* src, AICPROF_ROW_PARAMETERS, AICPROF_AT)
{
    AscendC::DataCopy(AICPROF_LOCAL(FB, static_cast<T*>(dst)), AICPROF_LOCAL(L1, static_cast<const T*>(src)),
                      AscendC::DataCopyParams(AICPROF_ROW_ARGUMENTS), at);
}
