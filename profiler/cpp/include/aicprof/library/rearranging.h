// TopK, DropOut, Pad, UnPad, TransData and the Transpose that takes a tiling. Each comes with a scratch
// buffer, and without.
#pragma once

#include <utility>

#include "high_level.h"
#include "library_tilings.h"
#include "../basic/shuffles.h"

namespace aicprof {

// A format of TransData, and a tuple of its sizes.
template <typename Shape>
struct Format {
    AscendC::DataFormat format;
    const Shape& shape;

    template <size_t... axis>
    void put_sizes(std::index_sequence<axis...>) const
    {
        using std::get;
        list("Tuple", static_cast<int>(format), static_cast<int64_t>(get<axis>(shape))...);
    }
    void describe() const { put_sizes(std::make_index_sequence<std::tuple_size<Shape>::value>()); }
};
template <typename Shape>
Format(AscendC::DataFormat, const Shape&) -> Format<Shape>;

}  // namespace aicprof

namespace AscendC {

struct TopKInfo {
    int32_t outter = 1, inner, n;
};
struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
struct PadParams {
    PadParams() {}
    PadParams(uint16_t left, uint16_t right, int32_t value) : leftPad(left), rightPad(right), padValue(value)
    {}
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams {
    UnPadParams() {}
    UnPadParams(uint16_t left, uint16_t right) : leftPad(left), rightPad(right) {}
    uint16_t leftPad = 0, rightPad = 0;  // the reference says that leftPad has no effect
};

template <typename From, typename To>
struct TransDataParams {
    From srcLayout;
    To dstLayout;
};

// This is not in the reference, but attention kernels use it.
template <typename T = uint8_t>
void DropOutBitModeInit(AICPROF_IN(T) work = {}, AICPROF_AT)
{
    aicprof::call(at, "DropOutBitModeInit", aicprof::Work{work.template ReinterpretCast<uint8_t>()});
}

#define AICPROF_BOTH(buffer, passed, work)                                                                  \
    template <typename T, bool hasIndices = false, bool hasFinished = false, bool isReuseSource = false,    \
              TopKMode mode = TopKMode::TOPK_NORMAL>                                                        \
    void TopK(AICPROF_IN(T) values, AICPROF_IN(int32_t) indices, AICPROF_IN(T) src,                         \
              AICPROF_IN(int32_t) srcIndices, AICPROF_IN(bool) finished, AICPROF_SPREAD buffer int32_t k,   \
              const TopkTiling&, const TopKInfo& p, bool largest = true, AICPROF_AT)                        \
    {                                                                                                       \
        const aicprof::Sizes shape{uint32_t(p.outter), uint32_t(p.inner), uint32_t(p.n)};                   \
        aicprof::call(at, "TopK", values, aicprof::Maybe{indices, indices.GetSize() > 0}, src, k, shape,    \
                      largest, aicprof::Maybe{srcIndices, hasIndices},                                      \
                      aicprof::Maybe{finished, hasFinished}, work, mode == TopKMode::TOPK_NSMALL);          \
    }                                                                                                       \
    template <typename T, bool isInitBitMode = false, uint32_t mode = 0>                                    \
    void DropOut(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(uint8_t) mask,                            \
                 AICPROF_SPREAD buffer float keep, const DropOutShapeInfo& p, AICPROF_AT)                   \
    {                                                                                                       \
        aicprof::call(at, "DropOut", dst, src, mask, aicprof::Scalar{keep}, p.firstAxis, p.srcLastAxis,     \
                      p.maskLastAxis, work, mode, isInitBitMode);                                           \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Pad(AICPROF_IN(T) dst, AICPROF_IN(T) src, const PadParams& p,                                      \
             AICPROF_SPREAD buffer const PadTiling& shape, AICPROF_AT)                                      \
    {                                                                                                       \
        aicprof::call(at, "Pad", dst, src,                                                                  \
                      aicprof::Sizes{shape.srcHeight, shape.srcWidth, shape.srcOriWidth}, p.leftPad,        \
                      p.rightPad, p.padValue, work);                                                        \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void UnPad(AICPROF_IN(T) dst, AICPROF_IN(T) src, const UnPadParams& p,                                  \
               AICPROF_SPREAD buffer const UnPadTiling& shape, AICPROF_AT)                                  \
    {                                                                                                       \
        aicprof::call(at, "UnPad", dst, src, shape.srcHeight, shape.srcWidth, p.rightPad);                  \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Transpose(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer TransposeType how,           \
                   const ConfusionTransposeTiling& shape, AICPROF_AT)                                       \
    {                                                                                                       \
        const uint32_t params[] = {shape.param1, shape.param2, shape.param3,                                \
                                   shape.param4, shape.param6, shape.param9};                               \
        aicprof::call(at, "TransposeByTiling", how, dst, src, work, aicprof::Each{params, 6});              \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void ConfusionTranspose(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer TransposeType how,  \
                            const ConfusionTransposeTiling& shape, AICPROF_AT)                              \
    {                                                                                                       \
        Transpose(dst, src, AICPROF_SPREAD passed how, shape, at);                                          \
    }                                                                                                       \
    template <const TransDataConfig& config, typename T, typename U, typename S>                            \
    void TransData(AICPROF_IN(T) dst, AICPROF_IN(T) src,                                                    \
                   AICPROF_SPREAD buffer const TransDataParams<U, S>& p, AICPROF_AT)                        \
    {                                                                                                       \
        aicprof::call(at, "TransData", dst, src, aicprof::Format{config.srcFormat, p.srcLayout.GetShape()}, \
                      aicprof::Format{config.dstFormat, p.dstLayout.GetShape()}, work);                     \
    }
AICPROF_BOTH((), (), nullptr)
AICPROF_BOTH(([[maybe_unused]] AICPROF_WORK work, ), (work, ), aicprof::Work{work})
#undef AICPROF_BOTH

}  // namespace AscendC
