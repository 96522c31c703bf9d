// The scratch of AscendQuant, AscendDequant and AscendAntiQuant.
#pragma once

#include "shapes.h"

namespace AscendC {

inline void GetAscendQuantMaxMinTmpSize(const ge::Shape& shape, uint32_t, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    least = 2 * REPEAT;
    most = std::max(least, rounded(2 * size_of(shape), BLOCK));
}
inline void GetAscendQuantTmpBufferFactorSize(uint32_t& copies, uint32_t& extra) { copies = 2, extra = 0; }

// A repeat, the scales and a block, and then one row or all of them.
inline void GetAscendDequantMaxMinTmpSize(const ge::Shape& shape, uint32_t, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t row = columns_of(shape) * FLOAT, fixed = REPEAT + row + BLOCK;
    most = fixed + rows_of(shape) * row, least = fixed + row;
}
// Here `extra` is in floats.
inline void GetAscendDequantTmpBufferFactorSize(const ge::Shape& shape, uint32_t& copies, uint32_t& extra)
{
    using namespace AscendC::aicprof_scratch;
    const bool isMatrix = shape.GetDimNum() == 2;
    copies = isMatrix ? 1 : 2;
    extra = (REPEAT + BLOCK) / FLOAT + (isMatrix ? columns_of(shape) : 0);
}

// Only a result of bfloat16 needs scratch: a copy of the source for one scale, and else a fixed size.
inline void GetAscendAntiQuantTmpBufferFactorSize(const ge::Shape& shape, const ge::Shape& scaleShape,
                                                  bool isTransposed, ge::DataType, ge::DataType resultType,
                                                  uint32_t& copies, uint32_t& extra)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t scales = size_of(scaleShape);
    copies = extra = 0;
    if (resultType == ge::DT_FLOAT16) return;
    if (scales == 1) {
        copies = 1;
    } else {
        extra =
            isTransposed ? scales * (REPEAT + 2 * BLOCK) : 2 * scales * FLOAT + axis_of(shape, 0) * REPEAT;
    }
}
inline void GetAscendAntiQuantMaxMinTmpSize(const ge::Shape& shape, const ge::Shape& scaleShape,
                                            bool isTransposed, ge::DataType type, ge::DataType resultType,
                                            AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    uint32_t copies, extra;
    GetAscendAntiQuantTmpBufferFactorSize(shape, scaleShape, isTransposed, type, resultType, copies, extra);
    most = copies * size_of(shape) * FLOAT + extra, least = copies * 4 * REPEAT + extra;
}
#define AICPROF_ONE_SIZE(Name, which)                                                                    \
    inline uint32_t Name(const ge::Shape& shape, const ge::Shape& scaleShape, bool isTransposed,         \
                         ge::DataType type, ge::DataType resultType)                                     \
    {                                                                                                    \
        uint32_t most, least;                                                                            \
        GetAscendAntiQuantMaxMinTmpSize(shape, scaleShape, isTransposed, type, resultType, most, least); \
        return which;                                                                                    \
    }
AICPROF_ONE_SIZE(GetAscendAntiQuantMaxTmpSize, most)
AICPROF_ONE_SIZE(GetAscendAntiQuantMinTmpSize, least)
#undef AICPROF_ONE_SIZE

}  // namespace AscendC
