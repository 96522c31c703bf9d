// Sums, maxima and minima.
#pragma once

#include "vector.h"

namespace AscendC {

AICPROF_ENUM(enum class, ReduceType, SUM, MAX, MIN)
AICPROF_ENUM(enum class, ReduceOrder, ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE,
             ORDER_ONLY_INDEX)

// The older names take a repeat count before the mask, or after it.
#define AICPROF_PARTS(Name, Head, part, how, Source, shape)                                                 \
    template <AICPROF_SPREAD Head, bool isSetMask = true>                                                   \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(Source) src, AICPROF_SPREAD shape, int32_t dstRepeat,           \
              int32_t srcBlock, int32_t srcRepeat, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,      \
              AICPROF_AT)                                                                                   \
    {                                                                                                       \
        aicprof::call(                                                                                      \
            at, "ReduceParts", dst, src, part, how, order,                                                  \
            aicprof::Masked{isSetMask, mask, repeat, aicprof::Strides{1, srcBlock, dstRepeat, srcRepeat}}); \
    }
#define AICPROF_MASK_FIRST (aicprof::Mask mask, int32_t repeat)
#define AICPROF_REPEAT_FIRST (int32_t repeat, aicprof::Mask mask)
AICPROF_PARTS(ReduceRepeat, (ReduceType how, typename T, typename U), "Whole", how, U, AICPROF_MASK_FIRST)
AICPROF_PARTS(ReduceDataBlock, (ReduceType how, typename T, typename U), "Block", how, U, AICPROF_MASK_FIRST)
AICPROF_PARTS(ReducePairElem, (ReduceType how, typename T, typename U), "Pair", how, U, AICPROF_MASK_FIRST)
AICPROF_PARTS(WholeReduceSum, (typename T), "Whole", "SUM", T, AICPROF_MASK_FIRST)
AICPROF_PARTS(WholeReduceMax, (typename T), "Whole", "MAX", T, AICPROF_MASK_FIRST)
AICPROF_PARTS(WholeReduceMin, (typename T), "Whole", "MIN", T, AICPROF_MASK_FIRST)
AICPROF_PARTS(BlockReduceSum, (typename T), "Block", "SUM", T, AICPROF_REPEAT_FIRST)
AICPROF_PARTS(BlockReduceMax, (typename T), "Block", "MAX", T, AICPROF_REPEAT_FIRST)
AICPROF_PARTS(BlockReduceMin, (typename T), "Block", "MIN", T, AICPROF_REPEAT_FIRST)
AICPROF_PARTS(PairReduceSum, (typename T), "Pair", "SUM", T, AICPROF_REPEAT_FIRST)
#undef AICPROF_PARTS
#undef AICPROF_MASK_FIRST
#undef AICPROF_REPEAT_FIRST

template <typename T, bool isSetMask = true>
void RepeatReduceSum(AICPROF_IN(T) dst, AICPROF_IN(T) src, int32_t repeat, int32_t mask, int32_t,
                     int32_t srcBlock, int32_t dstRepeat, int32_t srcRepeat, AICPROF_AT)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeat, dstRepeat, srcBlock, srcRepeat,
                                 ReduceOrder::ORDER_ONLY_VALUE, at);
}

#define AICPROF_WHOLE(Name)                                                                                 \
    template <typename T, bool isSetMask = true>                                                            \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(T) work, int32_t count, bool index = false,  \
              AICPROF_AT)                                                                                   \
    {                                                                                                       \
        aicprof::call(at, #Name, dst, src, work, index, aicprof::Count{count, isSetMask});                  \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(T) work, aicprof::Mask mask, int32_t repeat, \
              int32_t srcRepeat, bool index = false, AICPROF_AT)                                            \
    {                                                                                                       \
        aicprof::call(at, #Name, dst, src, work, index,                                                     \
                      aicprof::Masked{true, mask, repeat, aicprof::Strides{1, 1, 1, srcRepeat}});           \
    }
AICPROF_WHOLE(ReduceSum)
AICPROF_WHOLE(ReduceMax)
AICPROF_WHOLE(ReduceMin)
#undef AICPROF_WHOLE

// The sum that the count form of ReduceSum left.
inline int64_t GetAccVal(AICPROF_AT) { return aicprof::call(at, "GetAccVal"); }
template <typename T>
T GetAccVal(AICPROF_AT)
{
    return aicprof::from_low_bits<T>(GetAccVal(at));
}
template <typename T>
T GetReduceRepeatSumSpr(AICPROF_AT)
{
    return GetAccVal<T>(at);
}

// The extreme of all the repeats of the last maximum or minimum. The index is an unsigned integer's bits.
template <typename T>
void GetReduceRepeatMaxMinSpr(T& value, T& index, AICPROF_AT)
{
    const uint64_t word = aicprof::call(at, "GetReduceMaxMinCount", aicprof::type_name<T>());
    value = aicprof::from_low_bits<T>(word);
    index = aicprof::from_low_bits<T>(word >> 32);
}
template <typename T>
void GetReduceMaxMinCount(T& value, T& index, AICPROF_AT)
{
    GetReduceRepeatMaxMinSpr(value, index, at);
}

}  // namespace AscendC
