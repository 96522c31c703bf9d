// The high-level calls that reduce the rows or the columns of a matrix, or sum along them.
#pragma once

#include "high_level.h"
#include "library_tilings.h"

namespace AscendC {

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm{};  // only the 950 has a choice
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

struct SumParams {
    uint32_t outter = 1, inner, n;
};
struct MeanParams {
    uint32_t outter = 1, inner, n;
};

// A is an axis that stays, and R one that is reduced.
namespace Pattern::Reduce {
struct AR {
    static constexpr bool ALONG_ROWS = true;
};
struct RA {
    static constexpr bool ALONG_ROWS = false;
};
}  // namespace Pattern::Reduce

#define AICPROF_REDUCE(Name, How, buffer, work)                                                         \
    template <typename T, typename Axes, bool isReuseSource = false, bool alongRows = Axes::ALONG_ROWS> \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer const uint32_t shape[],       \
              bool isPadded, AICPROF_AT)                                                                \
    {                                                                                                   \
        aicprof::call(at, "ReduceByPattern", #How, alongRows, dst, src, shape[0], shape[1], isPadded,   \
                      isReuseSource, work);                                                             \
    }

// Each comes with a scratch buffer, and without.
#define AICPROF_BOTH(buffer, work)                                                                           \
    template <typename T, const CumSumConfig& config = defaultCumSumConfig>                                  \
    void CumSum(AICPROF_IN(T) dst, AICPROF_IN(T) lastRow, AICPROF_IN(T) src,                                 \
                AICPROF_SPREAD buffer const CumSumInfo& shape, AICPROF_AT)                                   \
    {                                                                                                        \
        aicprof::call(at, "CumSum", dst, src, shape.outter, shape.inner, config.isLastAxis,                  \
                      aicprof::Maybe{lastRow, config.outputLastRow}, work);                                  \
    }                                                                                                        \
    template <typename T, int32_t = -1, bool isReuseSource = false, bool isBasicBlock = false>               \
    void Sum(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer const SumParams& shape, AICPROF_AT) \
    {                                                                                                        \
        aicprof::call(at, "SumRows", dst, src, shape.outter, shape.inner, shape.n, work);                    \
    }                                                                                                        \
    template <typename T, typename Sums = T, bool isReuseSource = false, bool isBasicBlock = false,          \
              int32_t = -1>                                                                                  \
    void Mean(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer const MeanParams& shape,           \
              AICPROF_AT)                                                                                    \
    {                                                                                                        \
        static_assert(sizeof(Sums) >= sizeof(T), "the accType of Mean may not be coarser than its data");    \
        aicprof::call(at, "MeanRows", dst, src, shape.outter, shape.inner, shape.n, work,                    \
                      std::is_same_v<Sums, float>);                                                          \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void ReduceXorSum(AICPROF_IN(T) dst, AICPROF_IN(T) src0, AICPROF_IN(T) src1,                             \
                      AICPROF_SPREAD buffer uint32_t count, AICPROF_AT)                                      \
    {                                                                                                        \
        aicprof::call(at, "ReduceXorSum", dst, src0, src1, count, work, isReuseSource);                      \
    }                                                                                                        \
    AICPROF_REDUCE(ReduceSum, Sum, buffer, work)                                                             \
    AICPROF_REDUCE(ReduceMean, Mean, buffer, work)                                                           \
    AICPROF_REDUCE(ReduceMax, Max, buffer, work)                                                             \
    AICPROF_REDUCE(ReduceMin, Min, buffer, work)                                                             \
    AICPROF_REDUCE(ReduceProd, Prod, buffer, work)                                                           \
    AICPROF_REDUCE(ReduceAny, Any, buffer, work)                                                             \
    AICPROF_REDUCE(ReduceAll, All, buffer, work)
AICPROF_BOTH((), nullptr)
AICPROF_BOTH((AICPROF_WORK work, ), aicprof::Work{work})
#undef AICPROF_BOTH
#undef AICPROF_REDUCE

}  // namespace AscendC
