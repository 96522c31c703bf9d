#pragma once

#include "../utils_intf.h"

// With two pointers of one of its types, asc_copy_gm2l1 takes fractals. With any others it takes rows.
AICPROF_C_COPY(asc_copy_gm2l1, copy_gm_to_cbuf)
template <typename T, typename = std::enable_if_t<AscendC::SupportType<T, half, bfloat16_t, float, int8_t,
                                                                       uint8_t, int32_t, uint32_t>()>>
void asc_copy_gm2l1(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, AICPROF_AT)
{
    load_gm_to_cbuf(dst, src, AICPROF_FRACTAL_ARGUMENTS, 0, inc, at);
}
AICPROF_C_SYNC(asc_copy_gm2l1)

template <typename T>
void asc_copy_gm2l1_nd2nz(T* dst, T* src, AICPROF_ND_PARAMETERS, AICPROF_AT)
{
    AscendC::DataCopy(AICPROF_LOCAL(L1, dst), aicprof::in_gm(src), AscendC::Nd2NzParams(AICPROF_ND_ARGUMENTS),
                      at);
}
AICPROF_C_SYNC(asc_copy_gm2l1_nd2nz)

inline void asc_copy_l12gm(void* dst, const void* src, AICPROF_ROW_PARAMETERS, AICPROF_AT)
{
    copy_cbuf_to_gm(dst, src, 0, AICPROF_ROW_ARGUMENTS, at);
}
AICPROF_C_SYNC(asc_copy_l12gm)

#define AICPROF_C_LOADS(side)                                                                              \
    template <typename T>                                                                                  \
    void asc_copy_gm2l0##side(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, AICPROF_AT)                      \
    {                                                                                                      \
        load_gm_to_c##side(dst, src, AICPROF_FRACTAL_ARGUMENTS, 0, inc, at);                               \
    }                                                                                                      \
    template <typename T>                                                                                  \
    void asc_copy_l12l0##side(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, AICPROF_AT)                      \
    {                                                                                                      \
        load_cbuf_to_c##side(dst, src, AICPROF_FRACTAL_ARGUMENTS, 0, false, inc, at);                      \
    }                                                                                                      \
    template <typename T>                                                                                  \
    void asc_copy_l12l0##side(T* dst, T* src, AICPROF_IMAGE_PARAMETERS, AICPROF_AT)                        \
    {                                                                                                      \
        img2colv2_cbuf_to_c##side(dst, src, AICPROF_IMAGE_ARGUMENTS, at);                                  \
    }                                                                                                      \
    template <typename T>                                                                                  \
    void asc_copy_l12l0##side##_trans(T* dst, T* src, AICPROF_FRACTAL_PARAMETERS, bool decrements,         \
                                      uint16_t fractalGap, AICPROF_AT)                                     \
    {                                                                                                      \
        load_cbuf_to_c##side##_transpose(dst, src, AICPROF_FRACTAL_ARGUMENTS, decrements, fractalGap, at); \
    }                                                                                                      \
    AICPROF_C_SYNC(asc_copy_gm2l0##side)                                                                   \
    AICPROF_C_SYNC(asc_copy_l12l0##side)                                                                   \
    AICPROF_C_SYNC(asc_copy_l12l0##side##_trans)
AICPROF_C_LOADS(a)
AICPROF_C_LOADS(b)
#undef AICPROF_C_LOADS

inline void asc_copy_l12l0b_sparse(int8_t* dst, int8_t* src, int8_t* indices, uint16_t first, uint8_t repeat,
                                   AICPROF_AT)
{
    const uint64_t both = reinterpret_cast<uintptr_t>(indices) << 32 | reinterpret_cast<uintptr_t>(src);
    load_cbuf_to_cb_sp(dst, aicprof::pointer_at<int8_t>(both), first, repeat, at);
}
AICPROF_C_SYNC(asc_copy_l12l0b_sparse)

// By a size, these two give the instruction a length in blocks of 32 B, which it takes for its larger units.
inline void asc_copy_l12bt(uint64_t dst, const void* src, uint16_t widens, AICPROF_ROW_PARAMETERS, AICPROF_AT)
{
    copy_cbuf_to_bt(dst, src, widens, AICPROF_ROW_ARGUMENTS, at);
}
inline void asc_copy_l12bt(uint64_t dst, const void* src, uint32_t bytes, AICPROF_AT)
{
    copy_cbuf_to_bt(dst, src, 0, 1, aicprof::whole_blocks(at, bytes), 0, 0, at);
}
inline void asc_copy_l12fb(void* dst, const void* src, AICPROF_ROW_PARAMETERS, AICPROF_AT)
{
    copy_cbuf_to_fbuf(dst, src, AICPROF_ROW_ARGUMENTS, at);
}
inline void asc_copy_l12fb(void* dst, const void* src, uint32_t bytes, AICPROF_AT)
{
    copy_cbuf_to_fbuf(dst, src, 1, aicprof::whole_blocks(at, bytes), 0, 0, at);
}
AICPROF_C_SYNC(asc_copy_l12bt)
AICPROF_C_SYNC(asc_copy_l12fb)

#define AICPROF_C_FILL(name, intrinsic)                                               \
    template <typename Value>                                                         \
    void name(void* dst, Value value, const asc_fill_value_config& shape, AICPROF_AT) \
    {                                                                                 \
        intrinsic(dst, shape.config, value, at);                                      \
    }                                                                                 \
    AICPROF_C_SYNC(name)
AICPROF_C_FILL(asc_fill_l1, create_cbuf_matrix)
AICPROF_C_FILL(asc_fill_l0a, create_ca_matrix)
AICPROF_C_FILL(asc_fill_l0b, create_cb_matrix)
#undef AICPROF_C_FILL

#define AICPROF_C_RESULT(name, intrinsic)                                              \
    template <typename T, typename U, typename = std::enable_if_t<!std::is_void_v<T>>> \
    void name(T* dst, U* src, AICPROF_RESULT_PARAMETERS, AICPROF_AT)                   \
    {                                                                                  \
        intrinsic(dst, src, 0, AICPROF_RESULT_ARGUMENTS, at);                          \
    }                                                                                  \
    AICPROF_C_SYNC(name)
AICPROF_C_RESULT(asc_copy_l0c2gm, copy_matrix_cc_to_gm)
AICPROF_C_RESULT(asc_copy_l0c2l1, copy_matrix_cc_to_cbuf)
#undef AICPROF_C_RESULT

inline void asc_set_l0c_copy_params(uint16_t matrices, uint16_t srcStride, uint16_t dstStride, AICPROF_AT)
{
    AscendC::SetFixpipeNz2ndFlag(matrices, srcStride, dstStride, at);
}
inline void asc_set_l0c_copy_prequant(uint64_t word, AICPROF_AT) { set_quant_pre(word, at); }

inline void asc_set_l13d_fmatrix(const asc_l13d_fmatrix_config& image, AICPROF_AT)
{
    set_fmatrix(image.config, at);
}
inline void asc_set_l13d_fmatrix_b(const asc_l13d_fmatrix_config& image, AICPROF_AT)
{
    set_fmatrix_b(image.config, at);
}
inline void asc_set_l13d_rpt(const asc_load3d_v2_config& repeats, AICPROF_AT)
{
    set_l3d_rpt(repeats.config, at);
}
inline void asc_set_l13d_size(uint64_t bytes, AICPROF_AT) { set_l1_3d_size(bytes, at); }
inline void asc_set_l13d_padding(uint64_t byte, AICPROF_AT) { set_padding(byte << 8 | (byte & 0xFF), at); }
template <typename T, typename = std::enable_if_t<sizeof(T) == 2>>
void asc_set_l13d_padding(T value, AICPROF_AT)
{
    AscendC::SetLoadDataPaddingValue(value, at);
}
