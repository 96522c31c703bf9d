// The scratch and the tilings of the softmax family. Each call needs so many floats for a row.
#pragma once

#include "../../aicprof/library/softmax_tiling.h"
#include "shapes.h"

namespace AscendC::aicprof_scratch {

using aicprof::flash_row_floats, aicprof::flash_row_unit, aicprof::is_basic_shape, aicprof::rows_of_basic_group,
    aicprof::rows_of_group, aicprof::softmax_tiling;

// Where the vendor's functions refuse their arguments, they give a size of 0 and leave the tiling alone.
inline bool is_valid(const ge::Shape& shape, uint32_t size)
{
    return size_of(shape) && (size == 2 || size == 4);
}

// The bytes for a row that takes so many `blocks` and `copies`, and perhaps a repeat of partial results.
inline uint32_t row_bytes(const ge::Shape& shape, uint32_t size, uint32_t blocks, uint32_t copies,
                          bool hasPartials = true)
{
    if (!is_valid(shape, size)) return 0;
    return FLOAT * (blocks * BLOCK / size + copies * columns_of(shape)) + (hasPartials ? REPEAT : 0);
}

template <typename Tiling>
void tile_softmax(const ge::Shape& shape, uint32_t size, uint32_t room, uint32_t rowBytes, Tiling& tiling)
{
    if (!rowBytes) return;
    const uint32_t rows = rows_of(shape), columns = columns_of(shape);
    const uint32_t fit = rows_of_group(rows, room / rowBytes);
    tiling = softmax_tiling<Tiling>(rows, columns, size, rows_of_basic_group(rows, columns, fit));
}

// A basic block of 1024 columns has two repeats of partial results.
inline uint32_t flash_row_bytes(const ge::Shape& shape, uint32_t size, uint32_t sumSize, bool isBasic)
{
    if (!is_valid(shape, size) || !is_valid(shape, sumSize)) return 0;
    const uint32_t columns = columns_of(shape);
    return FLOAT * flash_row_floats(columns, size, sumSize, isBasic) +
           (isBasic && columns == 1024 ? REPEAT : 0);
}

}  // namespace AscendC::aicprof_scratch

namespace AscendC {

#define AICPROF_SOFTMAX(Least, Most, Tile, Tiling)                                            \
    inline uint32_t Least(const ge::Shape& shape, uint32_t size, bool)                        \
    {                                                                                         \
        return AscendC::aicprof_scratch::row_bytes(shape, size, 1, 1);                                \
    }                                                                                         \
    inline uint32_t Most(const ge::Shape& shape, uint32_t size, bool reuses)                  \
    {                                                                                         \
        return AscendC::aicprof_scratch::rows_of(shape) * Least(shape, size, reuses);                 \
    }                                                                                         \
    inline void Tile(const ge::Shape& shape, uint32_t size, uint32_t room, Tiling& tiling)    \
    {                                                                                         \
        AscendC::aicprof_scratch::tile_softmax(shape, size, room, Least(shape, size, false), tiling); \
    }
AICPROF_SOFTMAX(GetSoftMaxMinTmpSize, GetSoftMaxMaxTmpSize, SoftMaxTilingFunc, SoftMaxTiling)
AICPROF_SOFTMAX(GetLogSoftMaxMinTmpSize, GetLogSoftMaxMaxTmpSize, LogSoftMaxTilingFunc, LogSoftMaxTiling)
#undef AICPROF_SOFTMAX

inline uint32_t GetSoftMaxFlashMinTmpSize(const ge::Shape& shape, uint32_t size, bool isUpdate, bool)
{
    using AscendC::aicprof_scratch::row_bytes;
    return isUpdate ? row_bytes(shape, size, 4, 2, false) : row_bytes(shape, size, 1, 1);
}
inline uint32_t GetSoftMaxGradMinTmpSize(const ge::Shape& shape, uint32_t size, bool isFront, bool)
{
    using AscendC::aicprof_scratch::row_bytes;
    return size == 2 ? row_bytes(shape, size, 2, 3) : row_bytes(shape, size, isFront ? 1 : 2, 1);
}
// `option` is isUpdate, or isFront.
#define AICPROF_SOFTMAX(Least, Most, Tile)                                                        \
    inline uint32_t Most(const ge::Shape& shape, uint32_t size, bool option, bool reuses)         \
    {                                                                                             \
        return AscendC::aicprof_scratch::rows_of(shape) * Least(shape, size, option, reuses);             \
    }                                                                                             \
    inline void Tile(const ge::Shape& shape, uint32_t size, uint32_t room, SoftMaxTiling& tiling, \
                     bool option = false)                                                         \
    {                                                                                             \
        const uint32_t rowBytes = Least(shape, size, option, false);                              \
        AscendC::aicprof_scratch::tile_softmax(shape, size, room, rowBytes, tiling);                      \
    }
AICPROF_SOFTMAX(GetSoftMaxFlashMinTmpSize, GetSoftMaxFlashMaxTmpSize, SoftMaxFlashTilingFunc)
AICPROF_SOFTMAX(GetSoftMaxGradMinTmpSize, GetSoftMaxGradMaxTmpSize, SoftMaxGradTilingFunc)
#undef AICPROF_SOFTMAX

inline uint32_t GetSoftMaxFlashV2MinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t sumSize, bool,
                                            bool isBasicBlock = false, bool withoutBroadcast = false)
{
    using namespace AscendC::aicprof_scratch;
    const bool isBasic = isBasicBlock && columns_of(shape) % aicprof::BASIC_COLUMNS == 0;
    uint32_t rows = isBasic ? aicprof::BASIC_ROWS : 1;
    if (withoutBroadcast && size) rows = std::min(BLOCK / size, rows_of(shape));
    return rows * flash_row_bytes(shape, size, sumSize, isBasic);
}
inline uint32_t GetSoftMaxFlashV2MaxTmpSize(const ge::Shape& shape, uint32_t size, uint32_t sumSize, bool,
                                            bool isBasicBlock = false, bool = false)
{
    using namespace AscendC::aicprof_scratch;
    uint32_t rows = rows_of(shape);
    const bool isBasic = isBasicBlock && aicprof::is_basic_shape(rows, columns_of(shape));
    while (isBasic && rows * columns_of(shape) >= 1 << 14) rows /= 2;
    return rows * flash_row_bytes(shape, size, sumSize, isBasic);
}
inline void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t size, uint32_t sumSize, uint32_t room,
                                     SoftMaxTiling& tiling, bool, bool isBasicBlock = false,
                                     bool withoutBroadcast = false)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = rows_of(shape), columns = columns_of(shape);
    const bool isBasic = isBasicBlock && is_basic_shape(rows, columns);
    const uint32_t rowBytes = flash_row_bytes(shape, size, sumSize, isBasic);
    if (!rowBytes) return;
    const uint32_t fit = isBasic ? rows_of_basic_group(rows, columns, room / rowBytes) : room / rowBytes;
    tiling = softmax_tiling(rows, columns, sumSize,
                            rows_of_group(rows, fit, flash_row_unit(size, withoutBroadcast)));
}

inline void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t sumSize,
                                           AICPROF_SIZES, bool, bool = false)
{
    if (size != 2) return;
    least = AscendC::aicprof_scratch::row_bytes(shape, sumSize, 5, 2);
    most = AscendC::aicprof_scratch::rows_of(shape) * least;
}
inline void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t size, uint32_t sumSize, uint32_t room,
                                     SoftMaxTiling& tiling, bool, bool = false)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = rows_of(shape), rowBytes = row_bytes(shape, sumSize, 5, 2);
    if (size == 2 && rowBytes)
        tiling =
            softmax_tiling(rows, columns_of(shape), sumSize, rows_of_group(rows, room / rowBytes));
}

inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t size = 2)
{
    return tiling.tailM == 0 && tiling.srcK % 64 == 0 && tiling.srcK * size >= 256 && tiling.srcK < 2048;
}

}  // namespace AscendC
