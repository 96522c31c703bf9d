// The scratch of the reductions, of CumSum, and of the calls that sort.
#pragma once

#include "shapes.h"

namespace AscendC::aicprof_scratch {

// The largest power of 2 that is at most `count`, or with `isBelow` less than it. It is at least 1.
inline uint32_t power_within(uint32_t count, bool isBelow)
{
    uint32_t power = 1;
    while (2 * power + (isBelow ? 1 : 0) <= count) power *= 2;
    return power;
}

enum class Reduction { SUM, EXTREME, PRODUCT };

inline uint32_t reduction_scratch(Reduction how, const ge::Shape& shape, ge::DataType type,
                                  AscendC::ReducePattern pattern, bool reuses)
{
    const uint32_t rows = axis_of(shape, 0), columns = axis_of(shape, 1), size = ge::GetSizeByDataType(type);
    const uint32_t row = columns * size;
    if (pattern == AscendC::ReducePattern::RA)
        return reuses ? 0 : power_within(rows, true) * rounded(row, BLOCK);
    if (size == 1) return 2 * rounded(row, BLOCK) + rows * BLOCK;
    const uint32_t folded = power_within(columns, rows > 1) * size;
    if (how == Reduction::PRODUCT) return REPEAT + (reuses ? 0 : std::max(folded, BLOCK) + rows * BLOCK);
    if (reuses || row <= BLOCK) return 0;
    if (how == Reduction::SUM) return row > REPEAT ? rows * folded : 0;
    return rows * (row < REPEAT ? BLOCK : REPEAT);
}

}  // namespace AscendC::aicprof_scratch

namespace AscendC {

#define AICPROF_REDUCE(Name, how)                                                       \
    inline void Name(const ge::Shape& shape, ge::DataType type, ReducePattern pattern,  \
                     bool /* isSrcInnerPad */, bool reuses, AICPROF_SIZES)              \
    {                                                                                   \
        using namespace AscendC::aicprof_scratch;                                               \
        most = least = reduction_scratch(Reduction::how, shape, type, pattern, reuses); \
    }
AICPROF_REDUCE(GetReduceSumMaxMinTmpSize, SUM)
AICPROF_REDUCE(GetReduceMeanMaxMinTmpSize, SUM)
AICPROF_REDUCE(GetReduceMaxMaxMinTmpSize, EXTREME)
AICPROF_REDUCE(GetReduceMinMaxMinTmpSize, EXTREME)
AICPROF_REDUCE(GetReduceAnyMaxMinTmpSize, EXTREME)
AICPROF_REDUCE(GetReduceAllMaxMinTmpSize, EXTREME)
AICPROF_REDUCE(GetReduceProdMaxMinTmpSize, PRODUCT)
#undef AICPROF_REDUCE

inline void GetReduceXorSumMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    most = least = (reuses ? 2 : 3) * std::max(size_of(shape) * size, REPEAT);
}
inline void GetSumMaxMinTmpSize(uint32_t count, uint32_t size, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    most = least = rounded(parts_of(count * size, REPEAT) * size, BLOCK);
}
inline void GetMeanMaxMinTmpSize(uint32_t count, uint32_t size, uint32_t sumSize, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t floats = sumSize > size ? rounded(count, BLOCK / size) * FLOAT : 0;
    most = least = floats + rounded(parts_of(count * std::max(size, sumSize), REPEAT), BLOCK);
}

inline void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool alongRows, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    if (alongRows) {  // it transposes 16 rows at a time
        const uint32_t row = columns_of(shape) * (size == FLOAT ? 8 : 6);
        most = rounded(rows_of(shape), 16) * row, least = 16 * row;
    } else {
        most = least = size == FLOAT ? 0 : size_of(shape) * FLOAT;
    }
}

inline uint32_t GetConcatTmpSize(const AscendC::aicprof_scratch::Platform&, uint32_t, uint32_t) { return 0; }
inline uint32_t GetSortTmpSize(const AscendC::aicprof_scratch::Platform&, uint32_t count, uint32_t)
{
    return 8 * count;
}

// The Sort that takes this config is only on the 950, but hosts that serve both chips name it.
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};
inline void GetSortMaxMinTmpSize(const ge::Shape& shape, ge::DataType, ge::DataType, bool, const SortConfig&,
                                 AICPROF_SIZES)
{
    most = least = 8 * AscendC::aicprof_scratch::size_of(shape);
}

inline bool GetTopKMaxMinTmpSize(const AscendC::aicprof_scratch::Platform&, int32_t columns, int32_t rows, bool,
                                 bool hasIndices, TopKMode mode, bool largest, uint32_t, AICPROF_SIZES)
{
    const int32_t indexBytes = hasIndices ? 0 : 4;
    if (mode == TopKMode::TOPK_NORMAL) {
        most = least = columns * (16 + indexBytes);
    } else {
        most = least = rows * columns * ((largest ? 8 : 12) + indexBytes) + 64;
    }
    return true;
}
inline bool TopKTilingFunc(const AscendC::aicprof_scratch::Platform& platform, int32_t columns, int32_t rows, int32_t,
                           uint32_t size, bool hasIndices, TopKMode mode, bool largest, TopkTiling& tiling)
{
    uint32_t most, least;
    if (!size) return false;
    GetTopKMaxMinTmpSize(platform, columns, rows, false, hasIndices, mode, largest, size, most, least);
    tiling.tmpLocalSize = least / size, tiling.allDataSize = rows * columns;
    return true;
}

}  // namespace AscendC
