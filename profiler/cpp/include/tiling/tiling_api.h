// The host's side of the high-level calls. The engine works out their tiling itself, so these only give
// sizes.
#pragma once

#include "../aicprof/softmax_tiling.h"
#include "../register/tilingdata_base.h"
#include "platform/platform_ascendc.h"

namespace optiling {
using ::SoftMaxTiling;
}

namespace AscendC {

// In floats: a row, and a block for its maximum and its sum, with a repeat to reduce in.
inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool)
{
    return static_cast<uint32_t>((shape.GetDim(shape.GetDimNum() - 1) + 8 + 64) * sizeof(float));
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t size, bool reuses)
{
    uint32_t bytes = GetSoftMaxMinTmpSize(shape, size, reuses);
    for (size_t axis = 0; axis + 1 < shape.GetDimNum(); ++axis)
        bytes *= static_cast<uint32_t>(shape.GetDim(axis));
    return bytes;
}
inline void SoftMaxTilingFunc(const ge::Shape&, uint32_t, uint32_t, SoftMaxTiling&) {}

}  // namespace AscendC
