// Most of these have a form by repeats, which is the intrinsic, and a form by a count.
#pragma once

#include "../../aicprof/basic/dequantising.h"
#include "../utils_intf.h"

namespace aicprof {

// Stands around an instruction that is given a count. It leaves the count in the mask, in normal mode.
struct Counted {
    Counted(Site at, uint32_t count) : site(at) { set_mask_count(at), set_vector_mask(0, count, at); }
    ~Counted() { set_mask_norm(site); }
    Site site;
};

// The blocks that T takes in a repeat whose other elements are of U.
template <typename T, typename U>
constexpr uint8_t BLOCKS_BESIDE = bytes_of<T>(2) < bytes_of<U>(2) ? 8 * bytes_of<T>(2) / bytes_of<U>(2) : 8;

}  // namespace aicprof

inline void asc_set_mask_count(AICPROF_AT) { set_mask_count(at); }
inline void asc_set_mask_norm(AICPROF_AT) { set_mask_norm(at); }
inline void asc_set_vector_mask(uint64_t high, uint64_t low, AICPROF_AT) { set_vector_mask(high, low, at); }

// Writes the form by a count from the form by repeats, which is given `packed` after the operands.
#define AICPROF_C_COUNTED(name, Types, parameters, operands, packed) \
    template <AICPROF_SPREAD Types>                                  \
    void name(AICPROF_SPREAD parameters, uint32_t count, AICPROF_AT) \
    {                                                                \
        const aicprof::Counted mask(at, count);                      \
        name(AICPROF_SPREAD operands, AICPROF_SPREAD packed, at);    \
    }                                                                \
    AICPROF_C_SYNC(name)
#define AICPROF_C_UNARY(name, Types, To, From, ...)                     \
    template <AICPROF_SPREAD Types>                                     \
    void name(To* dst, From* src, AICPROF_UNARY_PARAMETERS, AICPROF_AT) \
    {                                                                   \
        __VA_ARGS__(dst, src, AICPROF_UNARY_ARGUMENTS, at);             \
    }                                                                   \
    AICPROF_C_COUNTED(name, Types, (To * dst, From * src), (dst, src),  \
                      (1, 1, 1, aicprof::BLOCKS_BESIDE<To, From>, aicprof::BLOCKS_BESIDE<From, To>))

#define AICPROF_C_ONE(name, intrinsic) AICPROF_C_UNARY(name, (typename T), T, T, intrinsic)
AICPROF_C_ONE(asc_abs, vabs)
AICPROF_C_ONE(asc_exp, vexp)
AICPROF_C_ONE(asc_log, vln)
AICPROF_C_ONE(asc_not, vnot)
AICPROF_C_ONE(asc_rcp, vrec)
AICPROF_C_ONE(asc_relu, vrelu)
AICPROF_C_ONE(asc_rsqrt, vrsqrt)
AICPROF_C_ONE(asc_sqrt, vsqrt)
AICPROF_C_ONE(asc_copy, vcopy)
#undef AICPROF_C_ONE

#define AICPROF_C_PLAIN(intrinsic, name, From, To) \
    AICPROF_C_UNARY(name, (typename = void), To, From, intrinsic)
#define AICPROF_C_ROUNDED(intrinsic, name, From, To)    \
    AICPROF_C_PLAIN(intrinsic##r, name##_rn, From, To)  \
    AICPROF_C_PLAIN(intrinsic##f, name##_rd, From, To)  \
    AICPROF_C_PLAIN(intrinsic##c, name##_ru, From, To)  \
    AICPROF_C_PLAIN(intrinsic##a, name##_rna, From, To) \
    AICPROF_C_PLAIN(intrinsic##z, name##_rz, From, To)
AICPROF_CONVERSIONS(AICPROF_C_PLAIN, AICPROF_C_ROUNDED)
AICPROF_C_PLAIN(vconv_f322f16o, asc_float2half_ro, float, half)
#undef AICPROF_C_ROUNDED
#undef AICPROF_C_PLAIN
#undef AICPROF_C_UNARY

#define AICPROF_C_DEQUANTISING(name, intrinsic)                           \
    template <typename T>                                                 \
    void name(T* dst, int16_t* src, AICPROF_UNARY_PARAMETERS, AICPROF_AT) \
    {                                                                     \
        intrinsic(dst, src, AICPROF_UNARY_ARGUMENTS, at);                 \
    }                                                                     \
    AICPROF_C_COUNTED(name, (typename T), (T * dst, int16_t* src), (dst, src), (1, 1, 1, 8, 8))
AICPROF_C_DEQUANTISING(asc_deq_int162b8_l, vconv_deqs162b8l)
AICPROF_C_DEQUANTISING(asc_deq_int162b8_h, vconv_deqs162b8h)
AICPROF_C_DEQUANTISING(asc_vdeq_int162b8_l, vconv_vdeqs162b8l)
AICPROF_C_DEQUANTISING(asc_vdeq_int162b8_h, vconv_vdeqs162b8h)
#undef AICPROF_C_DEQUANTISING

inline void asc_set_deq_scale(half scale, AICPROF_AT) { AscendC::SetDeqScale(scale, at); }
inline void asc_set_deq_scale(float scale, int16_t offset, bool isSigned, AICPROF_AT)
{
    AscendC::SetDeqScale(scale, offset, isSigned, at);
}
inline void asc_set_deq_scale(uint64_t* table, float scales[], int16_t offsets[], bool signs[], AICPROF_AT)
{
    AscendC::SetDeqScale(AICPROF_UB(table), AscendC::VdeqInfo(scales, offsets, signs), at);
}

// T is the type of dst, and U that of the sources.
#define AICPROF_C_TWO(name, ...)                                                                        \
    template <typename T, typename U>                                                                   \
    void name(T* dst, U* src0, U* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)                          \
    {                                                                                                   \
        __VA_ARGS__;                                                                                    \
    }                                                                                                   \
    AICPROF_C_COUNTED(name, (typename T, typename U), (T * dst, U * src0, U * src1), (dst, src0, src1), \
                      (1, 1, 1, 1, aicprof::BLOCKS_BESIDE<T, U>, aicprof::BLOCKS_BESIDE<U, T>,          \
                       aicprof::BLOCKS_BESIDE<U, T>))
#define AICPROF_C_AS(intrinsic) intrinsic(dst, src0, src1, AICPROF_BINARY_ARGUMENTS, at)
#define AICPROF_C_MAY_NARROW(op)                                                                \
    aicprof::call(at, std::is_same_v<T, U> ? op : op "Cast", AICPROF_UB(dst), AICPROF_UB(src0), \
                  AICPROF_UB(src1), AICPROF_BINARY_SHAPE)
AICPROF_C_TWO(asc_add, AICPROF_C_AS(vadd))
AICPROF_C_TWO(asc_sub, AICPROF_C_AS(vsub))
AICPROF_C_TWO(asc_mul, AICPROF_C_AS(vmul))
AICPROF_C_TWO(asc_div, AICPROF_C_AS(vdiv))
AICPROF_C_TWO(asc_max, AICPROF_C_AS(vmax))
AICPROF_C_TWO(asc_min, AICPROF_C_AS(vmin))
AICPROF_C_TWO(asc_and, AICPROF_C_AS(vand))
AICPROF_C_TWO(asc_or, AICPROF_C_AS(vor))
AICPROF_C_TWO(asc_fma, AICPROF_C_AS(vmla))
AICPROF_C_TWO(asc_mul_add, AICPROF_C_AS(vmadd))
AICPROF_C_TWO(asc_mul_add_relu, AICPROF_C_AS(vmaddrelu))
AICPROF_C_TWO(asc_mul_cast_half2int8, AICPROF_C_AS(vmulconv_f162s8))
AICPROF_C_TWO(asc_mul_cast_half2uint8, AICPROF_C_AS(vmulconv_f162u8))
AICPROF_C_TWO(asc_add_relu, AICPROF_C_MAY_NARROW("AddRelu"))
AICPROF_C_TWO(asc_sub_relu, AICPROF_C_MAY_NARROW("SubRelu"))
AICPROF_C_TWO(asc_select, vsel(dst, src0, src1, AICPROF_BINARY_ARGUMENTS, 0, at))
#undef AICPROF_C_MAY_NARROW
#undef AICPROF_C_AS
#undef AICPROF_C_TWO

#define AICPROF_C_SCALAR(name, ...)                                                               \
    template <typename T, typename U>                                                             \
    void name(T* dst, U* src, aicprof::Same<U> value, AICPROF_UNARY_PARAMETERS, AICPROF_AT)       \
    {                                                                                             \
        __VA_ARGS__;                                                                              \
    }                                                                                             \
    AICPROF_C_COUNTED(name, (typename T, typename U), (T * dst, U * src, aicprof::Same<U> value), \
                      (dst, src, value), (1, 1, 1, 8, aicprof::BLOCKS_BESIDE<U, T>))
#define AICPROF_C_AS(intrinsic) intrinsic(dst, src, value, AICPROF_UNARY_ARGUMENTS, at)
AICPROF_C_SCALAR(asc_add_scalar, AICPROF_C_AS(vadds))
AICPROF_C_SCALAR(asc_mul_scalar, AICPROF_C_AS(vmuls))
AICPROF_C_SCALAR(asc_max_scalar, AICPROF_C_AS(vmaxs))
AICPROF_C_SCALAR(asc_min_scalar, AICPROF_C_AS(vmins))
AICPROF_C_SCALAR(asc_axpy, AICPROF_C_AS(vaxpy))
AICPROF_C_SCALAR(asc_leakyrelu, AICPROF_C_AS(vlrelu))
AICPROF_C_SCALAR(asc_shiftleft, AICPROF_C_AS(vshl))
AICPROF_C_SCALAR(asc_shiftright, vshr(dst, src, value, AICPROF_UNARY_ARGUMENTS, false, at))
AICPROF_C_SCALAR(asc_shiftright_round, vshr(dst, src, value, AICPROF_UNARY_ARGUMENTS, true, at))
// As in the vendor's library, the value is negated as a float, which rounds a large int32_t.
AICPROF_C_SCALAR(asc_sub_scalar,
                 vadds(dst, src, static_cast<U>(0 - static_cast<float>(value)), AICPROF_UNARY_ARGUMENTS, at))
#undef AICPROF_C_AS
#undef AICPROF_C_SCALAR

template <typename T>
void asc_duplicate(T* dst, aicprof::Same<T> value, uint8_t repeat, uint16_t dstBlock, uint16_t dstRepeat,
                   AICPROF_AT)
{
    vector_dup(dst, value, repeat, dstBlock, 1, dstRepeat, 0, at);
}
AICPROF_C_COUNTED(asc_duplicate, (typename T), (T * dst, aicprof::Same<T> value), (dst, value), (1, 1, 8))

#define AICPROF_C_COMPARISON(how)                                                                   \
    template <typename T>                                                                           \
    void asc_##how(T* src0, T* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)                         \
    {                                                                                               \
        vcmp_##how(src0, src1, AICPROF_BINARY_ARGUMENTS, at);                                       \
    }                                                                                               \
    template <typename T>                                                                           \
    void asc_##how(uint8_t* dst, T* src0, T* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)           \
    {                                                                                               \
        vcmpv_##how(dst, src0, src1, AICPROF_BINARY_ARGUMENTS, at);                                 \
    }                                                                                               \
    template <typename T>                                                                           \
    void asc_##how##_scalar(uint8_t* dst, T* src, aicprof::Same<T> value, AICPROF_UNARY_PARAMETERS, \
                            AICPROF_AT)                                                             \
    {                                                                                               \
        vcmpvs_##how(dst, src, value, AICPROF_UNARY_ARGUMENTS, at);                                 \
    }                                                                                               \
    AICPROF_C_SYNC(asc_##how)                                                                       \
    AICPROF_C_SYNC(asc_##how##_scalar)
AICPROF_C_COMPARISON(eq)
AICPROF_C_COMPARISON(ne)
AICPROF_C_COMPARISON(lt)
AICPROF_C_COMPARISON(le)
AICPROF_C_COMPARISON(gt)
AICPROF_C_COMPARISON(ge)
#undef AICPROF_C_COMPARISON
inline void asc_get_cmp_mask(void* dst, AICPROF_AT) { get_cmpmask(dst, at); }
inline void asc_set_cmp_mask(void* src, AICPROF_AT) { set_cmpmask(src, at); }

#define AICPROF_C_REDUCTION(name, intrinsic, order)                     \
    template <typename T>                                               \
    void name(T* dst, T* src, AICPROF_REDUCTION_PARAMETERS, AICPROF_AT) \
    {                                                                   \
        intrinsic(dst, src, AICPROF_REDUCTION_ARGUMENTS, order, at);    \
    }                                                                   \
    AICPROF_C_COUNTED(name, (typename T), (T * dst, T * src), (dst, src), (1, 1, 1, 8))
#define AICPROF_C_EXTREME(how)                                                       \
    AICPROF_C_REDUCTION(asc_datablock_reduce_##how, vcg##how, 0)                     \
    AICPROF_C_REDUCTION(asc_repeat_reduce_##how##_value_index, vc##how, VALUE_INDEX) \
    AICPROF_C_REDUCTION(asc_repeat_reduce_##how##_index_value, vc##how, INDEX_VALUE) \
    AICPROF_C_REDUCTION(asc_repeat_reduce_##how##_only_value, vc##how, ONLY_VALUE)   \
    AICPROF_C_REDUCTION(asc_repeat_reduce_##how##_only_index, vc##how, ONLY_INDEX)   \
    template <typename T>                                                            \
    void asc_get_reduce_##how##_cnt(T& value, uint32_t& index, AICPROF_AT)           \
    {                                                                                \
        const uint64_t word = get_max_min_cnt(at);                                   \
        value = aicprof::from_low_bits<T>(word), index = word >> 32;                 \
    }
AICPROF_C_EXTREME(max)
AICPROF_C_EXTREME(min)
AICPROF_C_REDUCTION(asc_pair_reduce_sum, vcpadd, 0)
AICPROF_C_REDUCTION(asc_datablock_reduce_sum, vcgadd, 0)
AICPROF_C_REDUCTION(asc_repeat_reduce_sum, vcadd, 0)
#undef AICPROF_C_EXTREME
#undef AICPROF_C_REDUCTION
inline int64_t asc_get_acc_val(AICPROF_AT) { return get_acc_val(at); }

#include "shuffles.h"
