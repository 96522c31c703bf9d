#pragma once

#include "../utils_intf.h"

AICPROF_C_COPY(asc_copy_gm2ub, copy_gm_to_ubuf)
AICPROF_C_COPY(asc_copy_ub2gm, copy_ubuf_to_gm)
AICPROF_C_COPY(asc_copy_ub2ub, copy_ubuf_to_ubuf)
AICPROF_C_SYNC(asc_copy_gm2ub)
AICPROF_C_SYNC(asc_copy_ub2gm)
AICPROF_C_SYNC(asc_copy_ub2ub)

#define AICPROF_C_ALIGNED(name, intrinsic)                                                \
    template <typename T>                                                                 \
    void name(T* dst, const aicprof::Same<T>* src, AICPROF_PADDED_PARAMETERS, AICPROF_AT) \
    {                                                                                     \
        if constexpr (sizeof(T) == 1)                                                     \
            intrinsic##_b8(dst, src, 0, rows, bytes, left, right, srcGap, dstGap, at);    \
        if constexpr (sizeof(T) == 2)                                                     \
            intrinsic##_b16(dst, src, 0, rows, bytes, left, right, srcGap, dstGap, at);   \
        if constexpr (sizeof(T) >= 4)                                                     \
            intrinsic##_b32(dst, src, 0, rows, bytes, left, right, srcGap, dstGap, at);   \
    }                                                                                     \
    template <typename T>                                                                 \
    void name(T* dst, const aicprof::Same<T>* src, uint32_t bytes, AICPROF_AT)            \
    {                                                                                     \
        name(dst, src, 1, bytes, 0, 0, 0, 0, at);                                         \
    }                                                                                     \
    AICPROF_C_SYNC(name)
AICPROF_C_ALIGNED(asc_copy_gm2ub_align, copy_gm_to_ubuf_align)
AICPROF_C_ALIGNED(asc_copy_ub2gm_align, copy_ubuf_to_gm_align)
#undef AICPROF_C_ALIGNED

template <typename T>
void asc_set_copy_pad_val(T value, AICPROF_AT)
{
    static_assert(sizeof(T) <= 4, "the value to pad with has at most 32 bits");
    AscendC::SetPadValue(value, at);
}
