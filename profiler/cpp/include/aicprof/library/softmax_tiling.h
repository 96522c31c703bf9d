// How many rows the softmax family takes at once. Both a host and a kernel can work that out.
#pragma once

#include "library_tilings.h"

namespace aicprof {

constexpr uint32_t BASIC_ROWS = 8, BASIC_COLUMNS = 64;

constexpr bool is_basic_shape(uint32_t rows, uint32_t columns)
{
    return rows % BASIC_ROWS == 0 && columns % BASIC_COLUMNS == 0;
}

// The rows of a group where so many `fit`. If there are several groups, that is a multiple of `unit`.
constexpr uint32_t rows_of_group(uint32_t rows, uint32_t fit, uint32_t unit = BASIC_ROWS)
{
    if (fit >= rows) return rows;
    return fit > unit ? fit - fit % unit : fit;
}

// Groups of basic blocks are all alike, and each has fewer than 2^14 elements.
constexpr uint32_t rows_of_basic_group(uint32_t rows, uint32_t columns, uint32_t fit)
{
    uint32_t taken = fit < rows ? fit : rows;
    if (taken <= BASIC_ROWS || !is_basic_shape(rows, columns)) return taken;
    taken -= taken % BASIC_ROWS;
    while (rows % taken) taken -= BASIC_ROWS;
    while (taken * columns >= 1 << 14) taken /= 2;
    return taken;
}

// `size` is that of an element of the sums and maxima.
template <typename Tiling = SoftMaxTiling>
constexpr Tiling softmax_tiling(uint32_t rows, uint32_t columns, uint32_t size, uint32_t taken)
{
    const uint32_t block = 32 / size;
    Tiling tiling;
    tiling.srcM = tiling.outMaxM = rows;
    tiling.srcK = tiling.splitK = columns;
    tiling.outMaxK = tiling.reduceK = block;
    tiling.splitM = tiling.reduceM = taken;
    tiling.rangeM = taken ? rows / taken : 0;
    tiling.tailM = taken ? rows % taken : 0;
    tiling.srcSize = rows * columns, tiling.outMaxSize = rows * block;
    tiling.splitSize = taken * columns, tiling.reduceSize = taken * block;
    tiling.tailSplitSize = tiling.tailM * columns, tiling.tailReduceSize = tiling.tailM * block;
    return tiling;
}

// The floats of scratch that SoftmaxFlashV2 takes for a row.
constexpr uint32_t flash_row_floats(uint32_t columns, uint32_t size, uint32_t sumSize, bool isBasicBlock)
{
    const uint32_t block = 32 / sumSize;
    if (size != 2) return block + BASIC_COLUMNS;
    return (isBasicBlock ? 1 : 2) * block + columns + BASIC_COLUMNS;
}

// Without the broadcast, the statistics of each group must start on a block.
constexpr uint32_t flash_row_unit(uint32_t size, bool withoutBroadcast)
{
    return withoutBroadcast && size == 2 ? 2 * BASIC_ROWS : BASIC_ROWS;
}

}  // namespace aicprof
