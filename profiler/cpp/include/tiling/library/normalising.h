// The scratch and the tilings of RmsNorm, LayerNorm and their kin.
#pragma once

#include "../../aicprof/library/softmax_tiling.h"
#include "shapes.h"

namespace AscendC::aicprof_scratch {

inline uint32_t in_floats(uint32_t count) { return rounded(count * FLOAT, BLOCK); }

// B × S, of a shape that starts with B, S and H.
inline uint32_t tokens_of(const ge::Shape& shape) { return axis_of(shape, 0) * axis_of(shape, 1); }

// Three copies of all rows, or of one, and the means and variances. A reused source of floats is one copy.
inline void norm_scratch(uint32_t rows, uint32_t columns, uint32_t size, bool reuses, AICPROF_SIZES)
{
    const uint32_t copies = reuses && size == FLOAT ? 2 : 3;
    most = copies * in_floats(rows * columns) + 2 * in_floats(rows);
    least = copies * in_floats(columns) + 2 * in_floats(rows);
}

inline bool is_padded_from(const ge::Shape& shape, const ge::Shape& original, uint32_t size)
{
    if (shape.GetDimNum() != 3 || original.GetDimNum() != 3) return false;
    if (shape.GetDim(0) != original.GetDim(0) || shape.GetDim(1) != original.GetDim(1)) return false;
    const uint32_t columns = columns_of(shape), used = columns_of(original);
    return used > 0 && used <= columns && columns * size % BLOCK == 0;
}

template <typename Tiling>
void take_shape(const ge::Shape& shape, uint32_t used, Tiling& tiling)
{
    tiling.bLength = axis_of(shape, 0), tiling.sLength = axis_of(shape, 1),
    tiling.hLength = axis_of(shape, 2);
    tiling.originalHLength = used;
}

// For a shape of {B, S, H, the H that is used}.
template <typename Tiling>
void take_shape(const ge::Shape& shape, Tiling& tiling)
{
    take_shape(shape, columns_of(shape), tiling);
}

}  // namespace AscendC::aicprof_scratch

namespace AscendC {

inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, AICPROF_SIZES,
                                    bool isBasicBlock = false)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = tokens_of(shape), columns = axis_of(shape, 2), copies = FLOAT / size;
    if (isBasicBlock && !(aicprof::is_basic_shape(rows, columns) && columns < 2048)) return false;
    most = FLOAT * (copies * rows * columns + rounded(rows, BLOCK / size));
    least = FLOAT * copies * columns + BLOCK;
    return true;
}
inline bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t room,
                                 uint32_t size, RmsNormTiling& tiling, bool isBasicBlock = false)
{
    using namespace AscendC::aicprof_scratch;
    uint32_t most, least;
    if (!is_padded_from(shape, original, size)) return false;
    if (!GetRmsNormMaxMinTmpSize(shape, size, most, least, isBasicBlock) || room < least) return false;
    take_shape(shape, columns_of(original), tiling);
    tiling.reciprocalOfHLength = 1.0f / static_cast<float>(tiling.originalHLength);
    return true;
}

inline void GetNormalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t weightSize, uint32_t size, bool,
                                      bool /* isComputeRstd */, bool /* isOnlyOutput */, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = axis_of(shape, 0), row = in_floats(rounded(axis_of(shape, 1), BLOCK / size));
    most = 2 * row * (1 + rounded(rows, 8));
    least = std::max(in_floats(rows), (weightSize == FLOAT ? 2 : 4) * row);
}

inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    norm_scratch(tokens_of(shape), axis_of(shape, 2), size, reuses, most, least);
}
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, bool givesRstd,
                                      bool isOnlyOutput, AICPROF_SIZES)
{
    GetNormalizeMaxMinTmpSize(shape, size, size, reuses, givesRstd, isOnlyOutput, most, least);
    const uint32_t variances = AscendC::aicprof_scratch::in_floats(AscendC::aicprof_scratch::axis_of(shape, 0));
    most += variances, least += variances;
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                     LayerNormTiling& tiling)
{
    AscendC::aicprof_scratch::take_shape(shape, tiling);
}
inline void GetLayerNormNDTillingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                      LayerNormTiling& tiling)
{
    AscendC::aicprof_scratch::take_shape(shape, tiling);
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling& tiling)
{
    tiling.aLength = AscendC::aicprof_scratch::axis_of(shape, 0),
    tiling.rLength = AscendC::aicprof_scratch::axis_of(shape, 1);
}

inline void GetLayerNormGradMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = tokens_of(shape), columns = axis_of(shape, 2), ofFloats = reuses ? 4 : 6;
    const uint32_t row = (size == FLOAT ? ofFloats : 9) * columns * size;
    most = std::max(rows, columns) * row, least = std::min(rows, columns) * row;
}
inline void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                         LayerNormGradTiling& tiling)
{
    AscendC::aicprof_scratch::take_shape(shape, tiling);
}
inline void GetLayerNormGradBetaMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    least = (size == FLOAT ? 2 : 4) * axis_of(shape, 2) * FLOAT;
    most = tokens_of(shape) * least;
}
inline void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                             LayerNormGradBetaTiling& tiling)
{
    AscendC::aicprof_scratch::take_shape(shape, tiling);
}

inline bool GetDeepNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, bool isBasicBlock,
                                     AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    if (isBasicBlock && !aicprof::is_basic_shape(tokens_of(shape), axis_of(shape, 2))) return false;
    GetLayerNormMaxMinTmpSize(shape, size, reuses, most, least);
    return true;
}
inline bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t room,
                                  uint32_t size, bool reuses, bool isBasicBlock, DeepNormTiling& tiling)
{
    using namespace AscendC::aicprof_scratch;
    uint32_t most, least;
    if (!is_padded_from(shape, original, size) || columns_of(shape) > 2040) return false;
    if (isBasicBlock && columns_of(shape) != columns_of(original)) return false;
    if (!GetDeepNormMaxMinTmpSize(shape, size, reuses, isBasicBlock, most, least) || room < least)
        return false;
    take_shape(shape, columns_of(original), tiling);
    return true;
}

inline bool GetBatchNormMaxMinTmpSize(const ge::Shape& shape, const ge::Shape& original, uint32_t size, bool,
                                      AICPROF_SIZES, bool isBasicBlock = false)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t rows = axis_of(original, 0), columns = axis_of(shape, 1) * axis_of(shape, 2);
    if (isBasicBlock && !aicprof::is_basic_shape(rows, columns)) return false;
    most = 3 * in_floats(rows * columns) + 2 * in_floats(columns);
    least = 3 * rows * (isBasicBlock ? REPEAT : BLOCK / size * FLOAT) + 2 * in_floats(columns);
    return true;
}
inline bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t room,
                                     uint32_t size, bool reuses, BatchNormTiling& tiling,
                                     bool isBasicBlock = false)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t columns = axis_of(shape, 1) * axis_of(shape, 2);
    uint32_t most, least;
    if (shape.GetDimNum() != 3 || original.GetDimNum() != 3 || columns * size % BLOCK) return false;
    if (!GetBatchNormMaxMinTmpSize(shape, original, size, reuses, most, least, isBasicBlock) || room < least)
        return false;
    tiling.originalBLength = axis_of(original, 0), tiling.meanVarSize = columns;
    return true;
}

inline void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t size, bool, uint32_t groups,
                                     GroupNormTiling& tiling)
{
    using namespace AscendC::aicprof_scratch;
    if (!groups) return;
    tiling.n = axis_of(shape, 0), tiling.c = axis_of(shape, 1),
    tiling.hw = axis_of(shape, 2) * axis_of(shape, 3);
    tiling.g = groups, tiling.d = tiling.c / groups;
    tiling.hwAlignSize = rounded(tiling.hw, BLOCK / size),
    tiling.dhwAlignSize = tiling.d * tiling.hwAlignSize;
}
inline void GetGroupNormMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, uint32_t groups,
                                      AICPROF_SIZES)
{
    GroupNormTiling tiling;
    GetGroupNormNDTilingInfo(shape, 0, size, reuses, groups, tiling);
    AscendC::aicprof_scratch::norm_scratch(tiling.n * groups, tiling.dhwAlignSize, size, reuses, most, least);
}

inline void GetWelfordUpdateMaxMinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t, bool reuses, bool,
                                          AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t ofFloats = reuses ? 1 : 2;
    least = (size == FLOAT ? ofFloats : 3) * REPEAT;
    most = parts_of(size_of(shape) * FLOAT, REPEAT) * least;
}
inline void GetWelfordFinalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    least = 4 * REPEAT;
    most = std::max(least, 2 * (REPEAT + size_of(shape) * FLOAT));
}

}  // namespace AscendC
