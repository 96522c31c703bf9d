// The scratch of the calls that work element by element. Each needs so many copies of its data, and can do
// with that many repeats.
#pragma once

#include "shapes.h"

namespace aicprof::library {

inline void copies_of(const ge::Shape& shape, uint32_t size, uint32_t copies, AICPROF_SIZES)
{
    least = copies * REPEAT;
    most = std::max(least, copies * size * size_of(shape));
}

// A Power of two tensors needs one copy fewer, unless it is of halves.
inline uint32_t power_copies(bool ofTwoTensors, bool ofIntegers, uint32_t size)
{
    if (ofIntegers) return ofTwoTensors ? 6 : 7;
    if (size == FLOAT) return ofTwoTensors ? 4 : 5;
    return 14;
}

}  // namespace aicprof::library

namespace AscendC {

#define AICPROF_FACTOR(Name, ofHalves, ofFloats)                                                 \
    inline void Get##Name##TmpBufferFactorSize(uint32_t size, uint32_t& copies, uint32_t& extra) \
    {                                                                                            \
        copies = size == sizeof(float) ? ofFloats : ofHalves, extra = 0;                         \
    }
// With isReuseSource, a source of floats stands for so many `reused` copies.
#define AICPROF_SCRATCH(Name, ofHalves, ofFloats, reused)                                                   \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES) \
    {                                                                                                       \
        const uint32_t copies = size == sizeof(float) ? ofFloats - (reuses ? reused : 0) : ofHalves;        \
        aicprof::library::copies_of(shape, size, copies, most, least);                                      \
    }
#define AICPROF_BOTH(Name, ofHalves, ofFloats, reused) \
    AICPROF_SCRATCH(Name, ofHalves, ofFloats, reused)  \
    AICPROF_FACTOR(Name, ofHalves, ofFloats)
AICPROF_BOTH(Acos, 6, 2, 0)
AICPROF_BOTH(Asin, 6, 2, 0)
AICPROF_BOTH(Asinh, 3, 3, 0)
AICPROF_BOTH(Atan, 12, 5, 0)
AICPROF_BOTH(Atanh, 4, 1, 0)
AICPROF_BOTH(Ceil, 2, 1, 0)
AICPROF_BOTH(Cos, 8, 3, 1)
AICPROF_BOTH(Cosh, 6, 2, 0)
AICPROF_BOTH(Digamma, 16, 7, 1)
AICPROF_BOTH(Erf, 8, 3, 0)
AICPROF_BOTH(Erfc, 16, 7, 0)
AICPROF_BOTH(Floor, 2, 0, 0)
AICPROF_BOTH(Fmod, 8, 1, 0)
AICPROF_BOTH(Frac, 4, 0, 0)
AICPROF_BOTH(GeGLU, 4, 0, 0)
AICPROF_BOTH(Log, 0, 0, 0)
AICPROF_BOTH(Log10, 0, 0, 0)
AICPROF_BOTH(Round, 1, 0, 0)
AICPROF_BOTH(Sign, 3, 3, 0)
AICPROF_BOTH(Sin, 8, 3, 1)
AICPROF_BOTH(Sinh, 4, 1, 0)
AICPROF_BOTH(SwiGLU, 6, 0, 0)
AICPROF_BOTH(Tan, 10, 4, 0)
AICPROF_BOTH(Tanh, 4, 1, 0)
AICPROF_BOTH(Trunc, 2, 1, 0)
AICPROF_BOTH(Xor, 1, 1, 0)
AICPROF_SCRATCH(Axpy, 4, 0, 0)
AICPROF_SCRATCH(Lgamma, 26, 8, 1)
AICPROF_SCRATCH(Sigmoid, 1, 1, 0)
AICPROF_FACTOR(Acosh, 2, 1)
AICPROF_FACTOR(Axpy, 4, 1)
AICPROF_FACTOR(Clamp, 1, 1)
AICPROF_FACTOR(Exp, 8, 3)
AICPROF_FACTOR(Lgamma, 13, 8)
AICPROF_FACTOR(Log2, 2, 0)
AICPROF_FACTOR(Mean, 1, 1)
#undef AICPROF_BOTH
#undef AICPROF_SCRATCH
#undef AICPROF_FACTOR

inline void GetAcoshMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    using namespace aicprof::library;
    copies_of(shape, size, FLOAT / size, most, least);
    most = std::max(most, REPEAT * size);
}
inline void GetClampMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    least = aicprof::library::REPEAT / size;
    most = std::max(least, aicprof::library::size_of(shape));
}
inline bool GetExpMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    const uint32_t ofFloats = reuses ? 2 : 3;
    aicprof::library::copies_of(shape, sizeof(float), size == sizeof(float) ? ofFloats : 4, most, least);
    return true;
}
inline void GetLog2MaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    aicprof::library::copies_of(shape, sizeof(float), size == sizeof(float) ? 0 : 1, most, least);
}
inline void GetReGluMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    aicprof::library::copies_of(shape, size, 6, most, least);
    if (size == sizeof(float)) most = least = aicprof::library::REPEAT;
}
inline void GetRoundMaxMinTmpSize(const aicprof::library::Platform&, const ge::Shape& shape, uint32_t size,
                                  bool reuses, AICPROF_SIZES)
{
    GetRoundMaxMinTmpSize(shape, size, reuses, most, least);
}
inline void GetRoundTmpBufferFactorSize(const aicprof::library::Platform&, uint32_t size, uint32_t& copies,
                                        uint32_t& extra)
{
    GetRoundTmpBufferFactorSize(size, copies, extra);
}
inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t size, AICPROF_SIZES, bool reuses)
{
    GetSwiGLUMaxMinTmpSize(shape, size, reuses, most, least);
}

inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t, AICPROF_SIZES)
{
    aicprof::library::copies_of(shape, sizeof(float), 3, most, least);
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 3 * aicprof::library::REPEAT; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t size)
{
    uint32_t most, least;
    GetGeluMaxMinTmpSize(shape, size, most, least);
    return most;
}

inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool powerIsTensor, bool ofIntegers, uint32_t size,
                                        uint32_t& copies, uint32_t& extra)
{
    copies = aicprof::library::power_copies(baseIsTensor && powerIsTensor, ofIntegers, size);
    extra = ofIntegers ? 0 : aicprof::library::REPEAT;
}
// A shape of {1} stands for a number.
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& power, bool ofIntegers,
                                  uint32_t size, bool, AICPROF_SIZES)
{
    using namespace aicprof::library;
    const auto isTensor = [](const ge::Shape& shape) {
        return shape.GetDimNum() != 1 || size_of(shape) != 1;
    };
    uint32_t copies, extra;
    GetPowerTmpBufferFactorSize(isTensor(base), isTensor(power), ofIntegers, size, copies, extra);
    const uint32_t lanes = REPEAT / FLOAT;
    least = copies * size * lanes + extra;
    most = copies * size * std::max(lanes, size_of(isTensor(base) ? base : power)) + extra;
}

inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, AICPROF_SIZES) { most = least = 0; }
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, AICPROF_SIZES) { most = least = 0; }
inline void GetArangeMaxMinTmpSize(AICPROF_SIZES) { most = least = 0; }
inline void GetArithProgressionMaxMinTmpSize(AICPROF_SIZES) { most = least = 0; }

}  // namespace AscendC
