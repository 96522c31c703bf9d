// What the host functions of all high-level calls share.
#pragma once

#include <algorithm>

#include "../../aicprof/library/library_tilings.h"
#include "../../register/shapes.h"
#include "../platform/platform_ascendc.h"

namespace AscendC {
using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
}  // namespace AscendC

// It lies within AscendC, so that a function there which uses it never meets a global name of the user's.
namespace AscendC::aicprof_scratch {

using Platform = platform_ascendc::PlatformAscendC;
constexpr uint32_t BLOCK = 32, REPEAT = 256, FLOAT = 4;  // in bytes

constexpr uint32_t parts_of(uint32_t size, uint32_t unit) { return (size + unit - 1) / unit; }
constexpr uint32_t rounded(uint32_t size, uint32_t unit) { return parts_of(size, unit) * unit; }

inline uint32_t size_of(const ge::Shape& shape) { return static_cast<uint32_t>(shape.GetShapeSize()); }
inline uint32_t axis_of(const ge::Shape& shape, size_t axis)
{
    return static_cast<uint32_t>(shape.GetDim(axis));
}
inline uint32_t columns_of(const ge::Shape& shape) { return axis_of(shape, shape.GetDimNum() - 1); }
inline uint32_t rows_of(const ge::Shape& shape) { return size_of(shape) / std::max(columns_of(shape), 1u); }

}  // namespace AscendC::aicprof_scratch

// The last two parameters of most functions.
#define AICPROF_SIZES uint32_t &most, uint32_t &least
