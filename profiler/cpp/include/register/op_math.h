// The rounding that operators take from the vendor's libraries, in either half.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace Ops::Base {

template <typename T>
constexpr T FloorDiv(T value, T unit)
{
    return unit == 0 ? value : value / unit;
}
template <typename T>
constexpr T CeilDiv(T value, T unit)
{
    return unit == 0 ? value : value / unit + (value % unit != 0 && (value > 0) == (unit > 0));
}
template <typename T>
constexpr T FloorAlign(T value, T unit)
{
    return FloorDiv(value, unit) * unit;
}
template <typename T>
constexpr T CeilAlign(T value, T unit)
{
    return CeilDiv(value, unit) * unit;
}
template <typename T>
bool IsFloatEqual(T a, T b)
{
    return a == b || std::fabs(a - b) <= std::numeric_limits<T>::epsilon();
}

// A host gives its context to these, and a kernel gives nothing.
constexpr uint32_t GetUbBlockSize(const void* = nullptr) { return 32; }
constexpr uint32_t GetVRegSize(const void* = nullptr) { return 256; }

}  // namespace Ops::Base
