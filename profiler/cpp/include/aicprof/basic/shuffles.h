// Vector operations that move elements between lanes: broadcast, transposition, gathering and sorting.
#pragma once

#include "vector.h"

namespace AscendC {

struct BrcbRepeatParams : ReservedRepeatParams {
    constexpr BrcbRepeatParams() {}
    constexpr BrcbRepeatParams(uint16_t block, uint16_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
    uint8_t src0BlkStride = 1, src1BlkStride = 1, src0RepStride = 8, src1RepStride = 8;  // reserved too
};
struct GatherRepeatParams : BrcbRepeatParams {
    using BrcbRepeatParams::BrcbRepeatParams;
};

template <typename T>
void Brcb(AICPROF_IN(T) dst, AICPROF_IN(T) src, uint8_t repeat, const BrcbRepeatParams& strides, AICPROF_AT)
{
    aicprof::call(at, "Brcb", dst, src, repeat, strides.dstBlkStride, strides.dstRepStride);
}

template <typename T>
void Transpose(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_AT)
{
    aicprof::call(at, "Transpose", dst, src);
}

AICPROF_ENUM(enum class, TransposeType, TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213,
             TRANSPOSE_NZ2NZ_012_WITH_N, TRANSPOSE_NZ2ND_012_WITH_N, TRANSPOSE_NZ2ND_012_WITHOUT_N,
             TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY, TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM,
             TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW)

struct TransposeParamsExt {
    constexpr TransposeParamsExt() {}
    constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type)
    {}
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

template <typename T>
void Transpose(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(uint8_t) work, const TransposeParamsExt& p,
               AICPROF_AT)
{
    aicprof::call(at, "TransposeImages", dst, src, work, p.transposeType, p.nSize, p.cSize,
                  p.hSize * p.wSize);
}

struct TransDataTo5HDParams {
    constexpr TransDataTo5HDParams() {}
    constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeat, uint16_t dstRepeat,
                                   uint16_t srcRepeat)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(repeat),
          dstRepStride(dstRepeat),
          srcRepStride(srcRepeat)
    {}
    bool dstHighHalf = false, srcHighHalf = false;  // for 8-bit elements alone
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& p, AICPROF_AT)
{
    aicprof::call(at, "TransDataTo5HD", aicprof::Each{dst, 16}, aicprof::Each{src, 16}, p.repeatTimes,
                  p.dstRepStride, p.srcRepStride, p.dstHighHalf, p.srcHighHalf);
}
template <typename T>
void TransDataTo5HD(const uint64_t dst[], const uint64_t src[], const TransDataTo5HDParams& p, AICPROF_AT)
{
    aicprof::call(at, "TransDataTo5HDAt", aicprof::type_name<T>(), aicprof::Each{dst, 16},
                  aicprof::Each{src, 16}, p.repeatTimes, p.dstRepStride, p.srcRepStride, p.dstHighHalf,
                  p.srcHighHalf);
}
template <typename T>
void TransDataTo5HD(AICPROF_IN(uint64_t) dst, AICPROF_IN(uint64_t) src, const TransDataTo5HDParams& p,
                    AICPROF_AT)
{
    aicprof::call(at, "TransDataTo5HDListed", aicprof::type_name<T>(), dst, src, p.repeatTimes,
                  p.dstRepStride, p.srcRepStride, p.dstHighHalf, p.srcHighHalf);
}

template <typename T>
void Gather(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(uint32_t) offsets, uint32_t base, uint32_t count,
            AICPROF_AT)
{
    aicprof::call(at, "Gather", dst, src, offsets, base, aicprof::Count{count});
}
template <typename T>
void Gather(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(uint32_t) offsets, uint32_t base,
            aicprof::Mask mask, uint8_t repeat, uint16_t dstRepeat, AICPROF_AT)
{
    aicprof::call(at, "Gather", dst, src, offsets, base,
                  aicprof::Masked{true, mask, repeat, aicprof::Strides{1, 1, dstRepeat, 8}});
}
template <typename T>
void Gatherb(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(uint32_t) offsets, uint8_t repeat,
             const GatherRepeatParams& strides, AICPROF_AT)
{
    aicprof::call(at, "Gatherb", dst, src, offsets, repeat,
                  aicprof::Strides{strides.dstBlkStride, 1, strides.dstRepStride, 8});
}

template <typename T>
void BilinearInterpolation(AICPROF_IN(T) dst, AICPROF_IN(T) src0, AICPROF_IN(uint32_t) offsets,
                           AICPROF_IN(T) src1, aicprof::Mask mask, uint8_t terms, bool weighsBlocks,
                           uint16_t dstBlock, uint16_t dstPitch, uint8_t sums, AICPROF_IN(uint8_t) work,
                           AICPROF_AT)
{
    aicprof::call(at, "BilinearInterpolation", dst, src0, offsets, src1, work, src1.GetSize(), terms,
                  weighsBlocks, dstPitch,
                  aicprof::Masked{true, mask, sums, aicprof::Strides{dstBlock, 1, 8, 8}});
}

// The reference reserves this parameter of GatherMask.
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2,
                         defaultGahterMaskMode = defaultGatherMaskMode;  // the vendor has both spellings

struct GatherMaskParams {
    constexpr GatherMaskParams() {}
    constexpr GatherMaskParams(uint8_t block, uint16_t repeat, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(block),
          repeatTimes(repeat),
          src0RepeatStride(src0Repeat),
          src1RepeatStride(src1Repeat)
    {}
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
    void describe() const
    {
        aicprof::list("GatherMaskParams", src0BlockStride, repeatTimes, src0RepeatStride, src1RepeatStride);
    }
};

template <typename T, typename U, GatherMaskMode = defaultGatherMaskMode>
void GatherMask(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(U) bits, bool counts, uint32_t count,
                const GatherMaskParams& strides, uint64_t& kept, AICPROF_AT)
{
    kept = aicprof::call(at, "GatherMask", dst, src, bits, strides, counts, count);
}
template <typename T, GatherMaskMode = defaultGatherMaskMode>
void GatherMask(AICPROF_IN(T) dst, AICPROF_IN(T) src, uint8_t pattern, bool counts, uint32_t count,
                const GatherMaskParams& strides, uint64_t& kept, AICPROF_AT)
{
    kept = aicprof::call(at, "GatherMask", dst, src, pattern, strides, counts, count);
}
inline int64_t GetGatherMaskRemainCount(AICPROF_AT) { return aicprof::call(at, "GetGatherMaskRemainCount"); }

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[4], bool suspends, uint16_t valid, uint16_t repeat)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspends),
          validBit(valid),
          repeatTimes(static_cast<uint8_t>(repeat))
    {}
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(AICPROF_IN(T) a, AICPROF_IN(T) b, AICPROF_IN(T) c, AICPROF_IN(T) d)
        : src1(a), src2(b), src3(c), src4(d)
    {}
    LocalTensor<T> src1, src2, src3, src4;
};

template <typename T>
void Sort32(AICPROF_IN(T) dst, AICPROF_IN(T) scores, AICPROF_IN(uint32_t) indices, int32_t repeat, AICPROF_AT)
{
    aicprof::call(at, "Sort32", dst, scores, indices, repeat);
}
template <typename T>
void MrgSort(AICPROF_IN(T) dst, const MrgSortSrcList<T>& src, const MrgSort4Info& p, AICPROF_AT)
{
    if (p.ifExhaustedSuspension && p.repeatTimes != 1)
        aicprof::call(at, "Unsupported",
                      AICPROF_TEXT("MrgSort with ifExhaustedSuspension and several repeats"));
    if (p.validBit != 3 && p.validBit != 7 && p.validBit != 15)
        aicprof::call(
            at, "Fault",
            AICPROF_TEXT("MrgSort takes the first two, three or four lists: give a validBit of 3, 7 or 15"));
    const LocalTensor<T> runs[] = {src.src1, src.src2, src.src3, src.src4};
    size_t count = __builtin_popcount(p.validBit & 15);
    const aicprof::Each<LocalTensor<T>> lists{runs, count};
    const aicprof::Each<uint16_t> lengths{p.elementLengths, count};
    p.ifExhaustedSuspension ? aicprof::call(at, "MrgSortUntilExhausted", dst, lists, lengths)
                            : aicprof::call(at, "MrgSort", dst, lists, lengths, p.repeatTimes);
}
template <typename Count>
void GetMrgSortResult(Count& first, Count& second, Count& third, Count& fourth, AICPROF_AT)
{
    const uint64_t counts = aicprof::call(at, "GetMrgSortResult");
    first = counts & 0xFFFF, second = counts >> 16 & 0xFFFF, third = counts >> 32 & 0xFFFF,
    fourth = counts >> 48;
}
template <typename T, bool isExhaustedSuspension = false>
void MrgSort(AICPROF_IN(T) dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validBit, int32_t repeat, AICPROF_AT)
{
    MrgSort(dst, src, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeat), at);
    if (isExhaustedSuspension) GetMrgSortResult(taken[0], taken[1], taken[2], taken[3], at);
}

// On these chips a score needs no record of its own before it is sorted.
template <typename T>
void Concat(LocalTensor<T>& scores, AICPROF_IN(T) src, AICPROF_IN(T), int32_t)
{
    scores = src;
}
template <typename T, bool isFullSort>
void Sort(AICPROF_IN(T) dst, AICPROF_IN(T) scores, AICPROF_IN(uint32_t) indices, AICPROF_IN(T) work,
          int32_t repeat, AICPROF_AT)
{
    aicprof::call(at, "Sort", dst, scores, indices, isFullSort && repeat > 1 ? work : dst, repeat,
                  isFullSort);
}
template <typename T>
void Extract(AICPROF_IN(T) scores, AICPROF_IN(uint32_t) indices, AICPROF_IN(T) pairs, int32_t repeat,
             AICPROF_AT)
{
    aicprof::call(at, "Extract", scores, indices, pairs, repeat);
}
template <typename T>
constexpr uint32_t GetSortLen(uint32_t pairs)
{
    return pairs * 8 / sizeof(T);
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t pairs)
{
    return GetSortLen<T>(pairs);
}

}  // namespace AscendC
