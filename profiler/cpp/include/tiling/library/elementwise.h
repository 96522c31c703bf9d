// The scratch of the calls that work element by element. Each needs so many copies of its data, and can do
// with that many repeats.
#pragma once

#include "shapes.h"

namespace AscendC::aicprof_scratch {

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

}  // namespace AscendC::aicprof_scratch

namespace AscendC {

// With isReuseSource, a source of floats stands for so many `reused` copies.
#define AICPROF_SCRATCH(Name, ofHalves, ofFloats, reused)                                            \
    inline void Name(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)              \
    {                                                                                                \
        const uint32_t copies = size == sizeof(float) ? ofFloats - (reuses ? reused : 0) : ofHalves; \
        AscendC::aicprof_scratch::copies_of(shape, size, copies, most, least);                               \
    }
AICPROF_SCRATCH(GetAcosMaxMinTmpSize, 6, 2, 0)
AICPROF_SCRATCH(GetAsinMaxMinTmpSize, 6, 2, 0)
AICPROF_SCRATCH(GetAsinhMaxMinTmpSize, 3, 3, 0)
AICPROF_SCRATCH(GetAtanMaxMinTmpSize, 12, 5, 0)
AICPROF_SCRATCH(GetAtanhMaxMinTmpSize, 4, 1, 0)
AICPROF_SCRATCH(GetAxpyMaxMinTmpSize, 4, 0, 0)
AICPROF_SCRATCH(GetCeilMaxMinTmpSize, 2, 1, 0)
AICPROF_SCRATCH(GetCosMaxMinTmpSize, 8, 3, 1)
AICPROF_SCRATCH(GetCoshMaxMinTmpSize, 6, 2, 0)
AICPROF_SCRATCH(GetDigammaMaxMinTmpSize, 16, 7, 1)
AICPROF_SCRATCH(GetErfMaxMinTmpSize, 8, 3, 0)
AICPROF_SCRATCH(GetErfcMaxMinTmpSize, 16, 7, 0)
AICPROF_SCRATCH(GetFloorMaxMinTmpSize, 2, 0, 0)
AICPROF_SCRATCH(GetFmodMaxMinTmpSize, 8, 1, 0)
AICPROF_SCRATCH(GetFracMaxMinTmpSize, 4, 0, 0)
AICPROF_SCRATCH(GetGeGLUMaxMinTmpSize, 4, 0, 0)
AICPROF_SCRATCH(GetLgammaMaxMinTmpSize, 26, 8, 1)
AICPROF_SCRATCH(GetLog10MaxMinTmpSize, 0, 0, 0)
AICPROF_SCRATCH(GetLogMaxMinTmpSize, 0, 0, 0)
AICPROF_SCRATCH(GetRoundMaxMinTmpSize, 1, 0, 0)
AICPROF_SCRATCH(GetSigmoidMaxMinTmpSize, 1, 1, 0)
AICPROF_SCRATCH(GetSignMaxMinTmpSize, 3, 3, 0)
AICPROF_SCRATCH(GetSinMaxMinTmpSize, 8, 3, 1)
AICPROF_SCRATCH(GetSinhMaxMinTmpSize, 4, 1, 0)
AICPROF_SCRATCH(GetSwiGLUMaxMinTmpSize, 6, 0, 0)
AICPROF_SCRATCH(GetTanMaxMinTmpSize, 10, 4, 0)
AICPROF_SCRATCH(GetTanhMaxMinTmpSize, 4, 1, 0)
AICPROF_SCRATCH(GetTruncMaxMinTmpSize, 2, 1, 0)
AICPROF_SCRATCH(GetXorMaxMinTmpSize, 1, 1, 0)
#undef AICPROF_SCRATCH

// The vendor's factors differ from its sizes for a few calls.
#define AICPROF_FACTOR(Name, ofHalves, ofFloats)                         \
    inline void Name(uint32_t size, uint32_t& copies, uint32_t& extra)   \
    {                                                                    \
        copies = size == sizeof(float) ? ofFloats : ofHalves, extra = 0; \
    }
AICPROF_FACTOR(GetAcosTmpBufferFactorSize, 6, 2)
AICPROF_FACTOR(GetAcoshTmpBufferFactorSize, 2, 1)
AICPROF_FACTOR(GetAsinTmpBufferFactorSize, 6, 2)
AICPROF_FACTOR(GetAsinhTmpBufferFactorSize, 3, 3)
AICPROF_FACTOR(GetAtanTmpBufferFactorSize, 12, 5)
AICPROF_FACTOR(GetAtanhTmpBufferFactorSize, 4, 1)
AICPROF_FACTOR(GetAxpyTmpBufferFactorSize, 4, 1)
AICPROF_FACTOR(GetCeilTmpBufferFactorSize, 2, 1)
AICPROF_FACTOR(GetClampTmpBufferFactorSize, 1, 1)
AICPROF_FACTOR(GetCosTmpBufferFactorSize, 8, 3)
AICPROF_FACTOR(GetCoshTmpBufferFactorSize, 6, 2)
AICPROF_FACTOR(GetDigammaTmpBufferFactorSize, 16, 7)
AICPROF_FACTOR(GetErfTmpBufferFactorSize, 8, 3)
AICPROF_FACTOR(GetErfcTmpBufferFactorSize, 16, 7)
AICPROF_FACTOR(GetExpTmpBufferFactorSize, 8, 3)
AICPROF_FACTOR(GetFloorTmpBufferFactorSize, 2, 0)
AICPROF_FACTOR(GetFmodTmpBufferFactorSize, 8, 1)
AICPROF_FACTOR(GetFracTmpBufferFactorSize, 4, 0)
AICPROF_FACTOR(GetGeGLUTmpBufferFactorSize, 4, 0)
AICPROF_FACTOR(GetLgammaTmpBufferFactorSize, 13, 8)
AICPROF_FACTOR(GetLog10TmpBufferFactorSize, 0, 0)
AICPROF_FACTOR(GetLog2TmpBufferFactorSize, 2, 0)
AICPROF_FACTOR(GetLogTmpBufferFactorSize, 0, 0)
AICPROF_FACTOR(GetMeanTmpBufferFactorSize, 1, 1)
AICPROF_FACTOR(GetRoundTmpBufferFactorSize, 1, 0)
AICPROF_FACTOR(GetSignTmpBufferFactorSize, 3, 3)
AICPROF_FACTOR(GetSinTmpBufferFactorSize, 8, 3)
AICPROF_FACTOR(GetSinhTmpBufferFactorSize, 4, 1)
AICPROF_FACTOR(GetSwiGLUTmpBufferFactorSize, 6, 0)
AICPROF_FACTOR(GetTanTmpBufferFactorSize, 10, 4)
AICPROF_FACTOR(GetTanhTmpBufferFactorSize, 4, 1)
AICPROF_FACTOR(GetTruncTmpBufferFactorSize, 2, 1)
AICPROF_FACTOR(GetXorTmpBufferFactorSize, 1, 1)
#undef AICPROF_FACTOR

inline void GetAcoshMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    copies_of(shape, size, FLOAT / size, most, least);
    most = std::max(most, REPEAT * size);
}
inline void GetClampMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    least = AscendC::aicprof_scratch::REPEAT / size;
    most = std::max(least, AscendC::aicprof_scratch::size_of(shape));
}
inline bool GetExpMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    const uint32_t ofFloats = reuses ? 2 : 3;
    AscendC::aicprof_scratch::copies_of(shape, sizeof(float), size == sizeof(float) ? ofFloats : 4, most, least);
    return true;
}
inline void GetLog2MaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    AscendC::aicprof_scratch::copies_of(shape, sizeof(float), size == sizeof(float) ? 0 : 1, most, least);
}
inline void GetReGluMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool, AICPROF_SIZES)
{
    AscendC::aicprof_scratch::copies_of(shape, size, 6, most, least);
    if (size == sizeof(float)) most = least = AscendC::aicprof_scratch::REPEAT;
}
inline void GetRoundMaxMinTmpSize(const AscendC::aicprof_scratch::Platform&, const ge::Shape& shape, uint32_t size,
                                  bool reuses, AICPROF_SIZES)
{
    GetRoundMaxMinTmpSize(shape, size, reuses, most, least);
}
inline void GetRoundTmpBufferFactorSize(const AscendC::aicprof_scratch::Platform&, uint32_t size, uint32_t& copies,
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
    AscendC::aicprof_scratch::copies_of(shape, sizeof(float), 3, most, least);
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 3 * AscendC::aicprof_scratch::REPEAT; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t size)
{
    uint32_t most, least;
    GetGeluMaxMinTmpSize(shape, size, most, least);
    return most;
}

inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool powerIsTensor, bool ofIntegers, uint32_t size,
                                        uint32_t& copies, uint32_t& extra)
{
    copies = AscendC::aicprof_scratch::power_copies(baseIsTensor && powerIsTensor, ofIntegers, size);
    extra = ofIntegers ? 0 : AscendC::aicprof_scratch::REPEAT;
}
// A shape of {1} stands for a number.
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& power, bool ofIntegers,
                                  uint32_t size, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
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
