// RmsNorm, LayerNorm and their kin. Each comes with a scratch buffer, and without.
#pragma once

#include "high_level.h"
#include "library_tilings.h"

namespace aicprof {

template <typename Tiling>
Sizes sizes_of(const Tiling& tiling)
{
    return {tiling.bLength * tiling.sLength, tiling.hLength, tiling.originalHLength};
}

}  // namespace aicprof

namespace AscendC {

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM;
struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
    bool isInplace = false;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec;
};

#define AICPROF_BOTH(buffer, work)                                                                           \
    template <typename T, bool isBasicBlock = false>                                                         \
    void RmsNorm(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(T) gamma,                                  \
                 AICPROF_SPREAD buffer aicprof::Same<T> epsilon, const RmsNormTiling& shape, AICPROF_AT)     \
    {                                                                                                        \
        aicprof::call(at, "RmsNorm", dst, src, gamma, aicprof::Scalar{epsilon},                              \
                      shape.bLength * shape.sLength, shape.hLength, shape.originalHLength, work,             \
                      isBasicBlock);                                                                         \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void LayerNorm(AICPROF_IN(T) dst, AICPROF_IN(T) mean, AICPROF_IN(T) variance, AICPROF_IN(T) src,         \
                   AICPROF_IN(T) gamma, AICPROF_IN(T) beta, AICPROF_SPREAD buffer aicprof::Same<T> epsilon,  \
                   const LayerNormTiling& shape, AICPROF_AT)                                                 \
    {                                                                                                        \
        aicprof::call(at, "LayerNorm", dst, src, gamma, beta, aicprof::Scalar{epsilon},                      \
                      aicprof::sizes_of(shape), mean, variance, nullptr, work, nullptr, isReuseSource);      \
    }                                                                                                        \
    template <typename U, typename T, bool isReuseSource = false,                                            \
              const LayerNormConfig& config = LNCFG_NORM>                                                    \
    void LayerNorm(AICPROF_IN(T) dst, AICPROF_IN(float) mean, AICPROF_IN(float) second, AICPROF_IN(T) src,   \
                   AICPROF_IN(U) gamma, AICPROF_IN(U) beta, float epsilon,                                   \
                   AICPROF_SPREAD buffer const LayerNormPara& p, const LayerNormSeparateTiling&, AICPROF_AT) \
    {                                                                                                        \
        using aicprof::Maybe;                                                                                \
        const bool all = !config.isOnlyOutput;                                                               \
        aicprof::call(at, "LayerNorm", dst, src, Maybe{gamma, !config.isNoGamma},                            \
                      Maybe{beta, !config.isNoBeta}, aicprof::Scalar{epsilon},                               \
                      aicprof::Sizes{p.aLength, p.rLengthWithPadding, p.rLength}, Maybe{mean, all},          \
                      Maybe{second, all && !config.isOutputRstd}, Maybe{second, all && config.isOutputRstd}, \
                      work);                                                                                 \
    }                                                                                                        \
    template <typename U, typename T, bool isReuseSource = false,                                            \
              const NormalizeConfig& config = NLCFG_NORM>                                                    \
    void Normalize(AICPROF_IN(T) dst, AICPROF_IN(float) rstd, AICPROF_IN(float) mean,                        \
                   AICPROF_IN(float) variance, AICPROF_IN(T) src, AICPROF_IN(U) gamma, AICPROF_IN(U) beta,   \
                   AICPROF_SPREAD buffer float epsilon, const NormalizePara& p, AICPROF_AT)                  \
    {                                                                                                        \
        using aicprof::Maybe;                                                                                \
        static_assert(config.reducePattern == ReducePattern::AR, "Normalize takes only the pattern AR");     \
        if (config.aLength != -1 && config.aLength != static_cast<int32_t>(p.aLength))                       \
            aicprof::call(at, "Fault",                                                                       \
                          AICPROF_TEXT("Normalize has another aLength in its config than in its para"));     \
        aicprof::call(at, "Normalize", dst, src, Maybe{gamma, !config.isNoGamma},                            \
                      Maybe{beta, !config.isNoBeta}, aicprof::Scalar{epsilon},                               \
                      aicprof::Sizes{p.aLength, p.rLengthWithPadding, p.rLength}, mean, variance,            \
                      Maybe{rstd, !config.isOnlyOutput}, work);                                              \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false>                             \
    void DeepNorm(AICPROF_IN(T) dst, AICPROF_IN(T) mean, AICPROF_IN(T) variance, AICPROF_IN(T) src,          \
                  AICPROF_IN(T) gx, AICPROF_IN(T) beta, AICPROF_IN(T) gamma,                                 \
                  AICPROF_SPREAD buffer aicprof::Same<T> alpha, aicprof::Same<T> epsilon,                    \
                  const DeepNormTiling& shape, AICPROF_AT)                                                   \
    {                                                                                                        \
        aicprof::call(at, "DeepNorm", dst, src, gamma, beta, aicprof::Scalar{epsilon},                       \
                      aicprof::sizes_of(shape), mean, variance, nullptr, work, aicprof::Scalar{alpha}, gx,   \
                      isReuseSource, isBasicBlock);                                                          \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void LayerNormGrad(AICPROF_IN(T) dx, AICPROF_IN(T) normalised, AICPROF_IN(T) dy, AICPROF_IN(T) x,        \
                       AICPROF_IN(T) variance, AICPROF_IN(T) mean, AICPROF_IN(T) gamma,                      \
                       AICPROF_SPREAD buffer aicprof::Same<T> epsilon, const LayerNormGradTiling& shape,     \
                       const LayerNormGradShapeInfo& format = {}, AICPROF_AT)                                \
    {                                                                                                        \
        if (format.dataFormat != DataFormat::ND)                                                             \
            aicprof::call(at, "Fault", AICPROF_TEXT("LayerNormGrad takes only the format ND"));              \
        aicprof::call(at, "LayerNormGrad", dx, normalised, dy, x, variance, mean, gamma,                     \
                      aicprof::Scalar{epsilon}, aicprof::sizes_of(shape), work, isReuseSource);              \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void LayerNormGradBeta(AICPROF_IN(T) dGamma, AICPROF_IN(T) dBeta, AICPROF_IN(T) normalised,              \
                           AICPROF_IN(T) dy, AICPROF_SPREAD buffer const LayerNormGradBetaTiling& shape,     \
                           AICPROF_AT)                                                                       \
    {                                                                                                        \
        aicprof::call(at, "LayerNormGradBeta", dGamma, dBeta, normalised, dy, shape.bLength * shape.sLength, \
                      shape.hLength, work, isReuseSource);                                                   \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false>                             \
    void BatchNorm(AICPROF_IN(T) dst, AICPROF_IN(T) mean, AICPROF_IN(T) variance, AICPROF_IN(T) src,         \
                   AICPROF_IN(T) gamma, AICPROF_IN(T) beta, AICPROF_SPREAD buffer aicprof::Same<T> epsilon,  \
                   const BatchNormTiling& shape, AICPROF_AT)                                                 \
    {                                                                                                        \
        aicprof::call(at, "BatchNorm", dst, src, gamma, beta, aicprof::Scalar{epsilon},                      \
                      shape.originalBLength, shape.meanVarSize, mean, variance, work, isBasicBlock);         \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void GroupNorm(AICPROF_IN(T) dst, AICPROF_IN(T) mean, AICPROF_IN(T) variance, AICPROF_IN(T) src,         \
                   AICPROF_IN(T) gamma, AICPROF_IN(T) beta, AICPROF_SPREAD buffer aicprof::Same<T> epsilon,  \
                   const GroupNormTiling& shape, AICPROF_AT)                                                 \
    {                                                                                                        \
        aicprof::call(at, "GroupNorm", dst, src, gamma, beta, aicprof::Scalar{epsilon},                      \
                      aicprof::Sizes{shape.n, shape.c, shape.hw}, shape.g, mean, variance, work,             \
                      isReuseSource);                                                                        \
    }                                                                                                        \
    template <typename T, typename U, bool isReuseSource = false,                                            \
              const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG>                                      \
    void WelfordUpdate(AICPROF_IN(U) mean, AICPROF_IN(U) squares, AICPROF_IN(U) oldMean,                     \
                       AICPROF_IN(U) oldSquares, AICPROF_IN(T) x,                                            \
                       AICPROF_SPREAD buffer const WelfordUpdateParam& p, AICPROF_AT)                        \
    {                                                                                                        \
        const uint32_t shape[] = {p.rnLength, p.abLength};                                                   \
        aicprof::call(at, "WelfordUpdate", mean, squares, oldMean, oldSquares, x, p.abComputeLength,         \
                      aicprof::Scalar{p.nRec}, work, isReuseSource, aicprof::Each{shape, 2},                 \
                      config.isInplace);                                                                     \
    }                                                                                                        \
    template <bool isReuseSource = false>                                                                    \
    void WelfordFinalize(AICPROF_IN(float) mean, AICPROF_IN(float) variance, AICPROF_IN(float) means,        \
                         AICPROF_IN(float) squares, AICPROF_SPREAD buffer const WelfordFinalizePara& p,      \
                         AICPROF_AT)                                                                         \
    {                                                                                                        \
        const uint32_t counts[] = {p.rnLength, p.headCount, p.headCountLength, p.tailCount,                  \
                                   p.tailCountLength};                                                       \
        aicprof::call(at, "WelfordFinalizeByCounts", mean, variance, means, squares,                         \
                      aicprof::Each{counts, 5}, p.abLength, aicprof::Scalar{p.rRec}, work);                  \
    }                                                                                                        \
    template <bool isReuseSource = false>                                                                    \
    void WelfordFinalize(AICPROF_IN(float) mean, AICPROF_IN(float) variance, AICPROF_IN(float) means,        \
                         AICPROF_IN(float) squares, AICPROF_IN(int32_t) counts,                              \
                         AICPROF_SPREAD buffer const WelfordFinalizePara& p, AICPROF_AT)                     \
    {                                                                                                        \
        aicprof::call(at, "WelfordFinalize", mean, variance, means, squares, counts, p.abLength,             \
                      aicprof::Scalar{p.rRec}, work);                                                        \
    }
AICPROF_BOTH((), nullptr)
AICPROF_BOTH((AICPROF_WORK work, ), aicprof::Work{work})
#undef AICPROF_BOTH

}  // namespace AscendC
