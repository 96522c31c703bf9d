// Parts of the vendor's library that its reference leaves out, and that its own operators use.
#pragma once

#include "../intrinsics/all.h"
#include "dequantising.h"
#include "pointers.h"
#include "shuffles.h"

// The vendor's build declares this beside an operator's tiling structs.
inline void copy_data_align64(uint8_t* dst, const uint8_t* src, uint64_t bytes)
{
    __builtin_memcpy(dst, src, bytes);
}

// Unlike ICachePreLoad, it has no limit in the reference, and kernels ask for a whole cache with it.
#define PRELOAD(length)                              \
    ::aicprof::call(::aicprof::Site::here(), "Note", \
                    AICPROF_TEXT("PRELOAD saves no time here: the instruction cache is not modelled."))

namespace AscendC {

constexpr uint32_t TOTAL_UB_SIZE = AICPROF_TOTAL_UB_BYTES, TOTAL_L1_SIZE = AICPROF_TOTAL_L1_BYTES;

// It tells the vendor's memory checker of a buffer, and does nothing in other builds.
template <typename T>
void OOMCheckAddrRange(T*, uint64_t)
{}

inline void SetSyncBaseAddr(uint64_t) {}  // the flags between cores need no address here

// The bits of a scalar, as another type. Bytes that the scalar lacks are 0.
template <typename T, typename U = uint64_t>
U GetScalarBitcodeValue(T value)
{
    U result{};
    __builtin_memcpy(static_cast<void*>(&result), &value, sizeof(T) < sizeof(U) ? sizeof(T) : sizeof(U));
    return result;
}
template <typename T>
half GetScalarBitcodeToHalf(T value)
{
    return GetScalarBitcodeValue<T, half>(value);
}

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * 8; }
    static void SetOverflow(uint64_t overflows, AICPROF_AT)
    {
        SetSaturationFlag<SaturationMode::FLOAT>(overflows != 1, at);
    }
    static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
    static constexpr int32_t GetC0Count(int32_t bytes) { return ONE_BLK_SIZE / bytes; }
    static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }
    static int64_t GetRsvdCnt(AICPROF_AT) { return get_rsvd_cnt(at); }

    template <typename T, bool isSetMask = true>
    static void SetMask(uint64_t high, uint64_t low, AICPROF_AT)
    {
        if (isSetMask) SetVectorMask<T>(high, low, at);
    }
    template <typename T, bool isSetMask = true>
    static void SetMask(int32_t count, AICPROF_AT)
    {
        if (isSetMask) SetVectorMask<T>(min(count, 128), at);
    }
    template <typename T>
    static void SetMaskCount(AICPROF_AT)
    {
        AscendC::SetMaskCount(at);
    }
    template <typename T>
    static void SetMaskNorm(AICPROF_AT)
    {
        AscendC::SetMaskNorm(at);
    }
    static void ResetMask(AICPROF_AT) { AscendC::ResetMask(at); }
};

template <typename T, typename Rows, typename Pad>
void DataCopyPadGm2UBImpl(T* dst, T* src, const Rows& rows, const Pad& pad, AICPROF_AT)
{
    DataCopyPad(aicprof::in_ub(at, dst), aicprof::in_gm(src), rows, pad, at);
}
template <typename T, typename Rows>
void DataCopyPadUB2GMImpl(T* dst, T* src, const Rows& rows, AICPROF_AT)
{
    DataCopyPad(aicprof::in_gm(dst), aicprof::in_ub(at, src), rows, at);
}
template <typename T>
void DataCopyGM2UBImpl(T* dst, T* src, const DataCopyParams& rows, AICPROF_AT)
{
    DataCopy(aicprof::in_ub(at, dst), aicprof::in_gm(src), rows, at);
}
template <typename T>
void DataCopyUB2GMImpl(T* dst, T* src, const DataCopyParams& rows, AICPROF_AT)
{
    DataCopy(aicprof::in_gm(dst), aicprof::in_ub(at, src), rows, at);
}
template <typename T>
void TransDataTo5HDImpl(T* const dst[], T* const src[], const TransDataTo5HDParams& params, AICPROF_AT)
{
    uint64_t into[16], from[16];
    for (int row = 0; row < 16; ++row)
        into[row] = reinterpret_cast<uintptr_t>(dst[row]), from[row] = reinterpret_cast<uintptr_t>(src[row]);
    TransDataTo5HD<T>(into, from, params, at);
}

// Each of these is one instruction, with the mask that was set before it.
#define AICPROF_REDUCTION(Name, intrinsic)                                                            \
    template <typename T>                                                                             \
    void Name(T* dst, T* src, int32_t repeat, int32_t dstRepeat, int32_t srcBlock, int32_t srcRepeat, \
              AICPROF_AT)                                                                             \
    {                                                                                                 \
        intrinsic(dst, src, repeat, dstRepeat, srcBlock, srcRepeat, 0, at);                           \
    }
AICPROF_REDUCTION(BlockReduceSumIntrinsicsImpl, vcgadd)
AICPROF_REDUCTION(BlockReduceMaxIntrinsicsImpl, vcgmax)
AICPROF_REDUCTION(BlockReduceMinIntrinsicsImpl, vcgmin)
AICPROF_REDUCTION(PairReduceSumIntrinsicsImpl, vcpadd)
#undef AICPROF_REDUCTION

template <typename T>
void DuplicateImpl(T* dst, aicprof::Same<T> value, int32_t count, AICPROF_AT)
{
    Duplicate(aicprof::in_ub(at, dst), value, count, at);
}
template <typename T>
void DuplicateIntrinsicsImpl(T* dst, T value, uint8_t repeat, uint16_t dstBlock, uint8_t dstRepeat,
                             AICPROF_AT)
{
    vector_dup(dst, value, repeat, dstBlock, 1, dstRepeat, 0, at);
}

}  // namespace AscendC
