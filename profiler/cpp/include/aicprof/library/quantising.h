// AscendQuant, AscendDequant and AscendAntiQuant. Each comes with a scratch buffer, and without.
#pragma once

#include "high_level.h"

namespace AscendC {

// Sizes that are known when the kernel is compiled. They take the place of the arguments.
struct AscendQuantConfig {
    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
struct DequantParams {
    uint32_t m, n, calCount;
};
struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

}  // namespace AscendC

namespace aicprof {

// `scales` is 0 for a scale that is a number.
template <const AscendC::AscendQuantConfig& config, typename... Operands, typename Scratch>
void quantise(Site at, uint32_t count, uint32_t scales, const Scratch& work, const Operands&... operands)
{
    if (config.calcCount && config.workLocalSize && (!scales || config.scaleCount)) {
        count = config.calcCount;
        scales = scales ? config.scaleCount : 0;
    }
    call(at, "AscendQuant", operands..., count, scales, work);
}

// One long row that holds the scales a whole number of times is taken as so many rows.
template <AscendC::DeQuantMode mode, typename T, typename Scale, typename Scratch>
void dequantise(Site at, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<int32_t>& src,
                const Scale& scale, AscendC::DequantParams p, const Scratch& work)
{
    const bool folds = p.m == 1 && p.calCount && p.calCount * sizeof(T) % 32 == 0 && p.n % p.calCount == 0;
    if (mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && folds)
        p = {p.n / p.calCount, p.calCount, p.calCount};
    call(at, "AscendDequant", dst, src, scale, p.m, p.n, p.calCount, work);
}

template <typename T>
uint32_t scale_count(const AscendC::LocalTensor<T>& scale, const AscendC::AntiQuantShapeInfo& shape)
{
    if (shape.scaleHeight && shape.scaleWidth) return shape.scaleHeight * shape.scaleWidth;
    const AscendC::ShapeInfo own = scale.GetShapeInfo();
    return own.shapeDim == 2 ? own.shape[0] * own.shape[1] : scale.GetSize();
}

}  // namespace aicprof

namespace AscendC {

#define AICPROF_QUANT                                 \
    template <typename T, bool isReuseSource = false, \
              const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
#define AICPROF_ANTIQUANT(buffer, work, parameters, scale, offset, scales)                      \
    template <typename U, typename T, bool isTransposed>                                        \
    void AscendAntiQuant(AICPROF_IN(T) dst, AICPROF_IN(U) src, AICPROF_SPREAD parameters,       \
                         AICPROF_SPREAD buffer uint32_t k,                                      \
                         [[maybe_unused]] const AntiQuantShapeInfo& p = {}, AICPROF_AT)         \
    {                                                                                           \
        aicprof::call(at, "AscendAntiQuant", dst, src, scale, offset, src.GetSize(), k, scales, \
                      isTransposed, work);                                                      \
    }
#define AICPROF_BOTH(buffer, work)                                                                         \
    AICPROF_QUANT void AscendQuant(AICPROF_IN(int8_t) dst, AICPROF_IN(T) src,                              \
                                   AICPROF_SPREAD buffer float scale, float offset, uint32_t count = 0,    \
                                   AICPROF_AT)                                                             \
    {                                                                                                      \
        aicprof::quantise<config>(at, count ? count : src.GetSize(), 0, work, dst, src,                    \
                                  aicprof::Scalar{scale}, aicprof::Scalar{offset});                        \
    }                                                                                                      \
    AICPROF_QUANT void AscendQuant(AICPROF_IN(int8_t) dst, AICPROF_IN(T) src,                              \
                                   AICPROF_SPREAD buffer AICPROF_IN(T) scale, aicprof::Same<T> offset,     \
                                   uint32_t scales = 0, uint32_t count = 0, AICPROF_AT)                    \
    {                                                                                                      \
        aicprof::quantise<config>(at, count ? count : src.GetSize(), scales ? scales : scale.GetSize(),    \
                                  work, dst, src, scale, aicprof::Scalar{offset});                         \
    }                                                                                                      \
    AICPROF_QUANT void AscendQuant(                                                                        \
        AICPROF_IN(int8_t) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer AICPROF_IN(T) scale,              \
        AICPROF_IN(T) offset, uint32_t scales = 0, uint32_t offsets = 0, uint32_t count = 0, AICPROF_AT)   \
    {                                                                                                      \
        if (scales != offsets)                                                                             \
            aicprof::call(at, "Fault", AICPROF_TEXT("AscendQuant needs as many offsets as scales"));       \
        aicprof::quantise<config>(at, count ? count : src.GetSize(), scales ? scales : scale.GetSize(),    \
                                  work, dst, src, scale, offset);                                          \
    }                                                                                                      \
    template <typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>             \
    void AscendDequant(AICPROF_IN(T) dst, AICPROF_IN(int32_t) src, AICPROF_IN(S) scale,                    \
                       AICPROF_SPREAD buffer DequantParams shape, AICPROF_AT)                              \
    {                                                                                                      \
        aicprof::dequantise<mode>(at, dst, src, scale, shape, work);                                       \
    }                                                                                                      \
    template <typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW,             \
              typename = std::enable_if_t<!std::is_base_of_v<aicprof::Window, S>>>                         \
    void AscendDequant(AICPROF_IN(T) dst, AICPROF_IN(int32_t) src, S scale,                                \
                       AICPROF_SPREAD buffer DequantParams shape, AICPROF_AT)                              \
    {                                                                                                      \
        aicprof::dequantise<mode>(at, dst, src, aicprof::Scalar{scale}, shape, work);                      \
    }                                                                                                      \
    template <typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>             \
    void AscendDequant(AICPROF_IN(T) dst, AICPROF_IN(int32_t) src, AICPROF_IN(S) scale,                    \
                       AICPROF_SPREAD buffer uint32_t count = 0, AICPROF_AT)                               \
    {                                                                                                      \
        const uint32_t all = count ? count : src.GetSize(), n = min(all, scale.GetSize());                 \
        if (!n || all % n)                                                                                 \
            aicprof::call(at, "Unsupported",                                                               \
                          AICPROF_TEXT("AscendDequant of a count that is not a multiple of its scales"));  \
        aicprof::dequantise<mode>(at, dst, src, scale, {all / n, n, n}, work);                             \
    }                                                                                                      \
    AICPROF_ANTIQUANT(buffer, work, (AICPROF_IN(T) offset, AICPROF_IN(T) scale), scale, offset,            \
                      aicprof::scale_count(scale, p))                                                      \
    AICPROF_ANTIQUANT(buffer, work, (AICPROF_IN(T) scale), scale, nullptr, aicprof::scale_count(scale, p)) \
    AICPROF_ANTIQUANT(buffer, work, (aicprof::Same<T> offset, aicprof::Same<T> scale),                     \
                      aicprof::Scalar{scale}, aicprof::Scalar{offset}, 0)
AICPROF_BOTH((), nullptr)
AICPROF_BOTH((AICPROF_WORK work, ), aicprof::Work{work})
AICPROF_ANTIQUANT((AICPROF_WORK work, ), aicprof::Work{work}, (aicprof::Same<T> scale),
                  aicprof::Scalar{scale}, nullptr, 0)
#undef AICPROF_BOTH
#undef AICPROF_ANTIQUANT
#undef AICPROF_QUANT

}  // namespace AscendC
