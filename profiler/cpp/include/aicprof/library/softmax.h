// SoftMax and its family. The first template argument need not be the type of the data.
#pragma once

#include "high_level.h"
#include "softmax_tiling.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};
struct SoftMaxParams {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
    float alpha = 0.9375f;
};
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

// These are not in the reference, but kernels that have a softmax of their own use them.
constexpr uint8_t SOFTMAX_BASIC_TILE_NUM = 8, SOFTMAX_COMPUTE_DIM = 2;
constexpr uint32_t FLOAT_NUM_PER_BLK = 8, HALF_NUM_PER_BLK = 16, SCALAR_STACK_DEPTH = 8,
                   SOFTMAX_SHAPE_NZ_BASIC_COUNT = 16;
struct LastAxisShapeND {
    uint32_t m, k;
};
struct ReduceLastND {
    uint32_t originalSrcM, originalSrcK, srcM, srcK, dstM, dstK;
};

// Here the room is in floats, and in the documented function in bytes.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFuncImpl(uint32_t rows, uint32_t columns, uint32_t size,
                                                     uint32_t sumSize, uint32_t room,
                                                     bool /* isUpdate */ = false, bool isBasicBlock = false,
                                                     bool isNz = false, bool withoutBroadcast = false)
{
    const bool isBasic = isBasicBlock && !isNz && aicprof::is_basic_shape(rows, columns);
    uint32_t fit = room / (isNz ? 48 + columns : aicprof::flash_row_floats(columns, size, sumSize, isBasic));
    if (isBasic) fit = aicprof::rows_of_basic_group(rows, columns, fit);
    const uint32_t taken = aicprof::rows_of_group(rows, fit, aicprof::flash_row_unit(size, withoutBroadcast));
    return aicprof::softmax_tiling(rows, columns, sumSize, taken);
}
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t size,
                                                 uint32_t sumSize, uint32_t room, bool isUpdate = false,
                                                 bool isBasicBlock = false, bool isNz = false,
                                                 bool withoutBroadcast = false)
{
    return SoftMaxFlashV2TilingFuncImpl(shape.srcM, shape.srcK, size, sumSize, room / sizeof(float), isUpdate,
                                        isBasicBlock, isNz, withoutBroadcast);
}

}  // namespace AscendC

namespace aicprof {

// All that says how a call goes through its rows. bindings/calls/softmax.py reads it.
struct SoftmaxRows {
    template <typename Tiling>
    SoftmaxRows(const Shaped& src, const AscendC::SoftMaxShapeInfo& given, const Tiling& tiling, bool basic,
                bool nz, const AscendC::SoftmaxConfig& options = AscendC::SOFTMAX_DEFAULT_CFG)
        : shape(given),
          tiled{tiling.srcM, tiling.srcK, tiling.splitM, tiling.rangeM * tiling.splitM + tiling.tailM},
          isBasicBlock(basic),
          isNz(nz),
          config(options)
    {
        const AscendC::ShapeInfo own = src.GetShapeInfo();
        if ((shape.srcM && shape.srcK) || !own.shapeDim || !own.originalShapeDim) return;
        shape = {1, own.shape[own.shapeDim - 1], 1, own.originalShape[own.originalShapeDim - 1]};
        for (int dim = 0; dim + 1 < own.shapeDim; ++dim) shape.srcM *= own.shape[dim];
        for (int dim = 0; dim + 1 < own.originalShapeDim; ++dim) shape.oriSrcM *= own.originalShape[dim];
    }
    void describe() const
    {
        list("Tuple", shape.srcM, shape.srcK, shape.oriSrcM, shape.oriSrcK, tiled[0], tiled[1], tiled[2],
             tiled[3], isBasicBlock, isNz, config.isCheckTiling, config.oriSrcM, config.oriSrcK,
             config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC);
    }

    AscendC::SoftMaxShapeInfo shape;
    uint32_t tiled[4];
    bool isBasicBlock, isNz;
    AscendC::SoftmaxConfig config;
};

// The statistics of the columns before these, if the call updates them.
template <typename T, typename R>
struct Earlier {
    bool isUpdate;
    const AscendC::LocalTensor<T>& factors;
    const AscendC::LocalTensor<R>&sums, &maxima;
    void describe() const { isUpdate ? list("Tuple", factors, sums, maxima) : put(nullptr); }
};

}  // namespace aicprof

namespace AscendC {

#define AICPROF_CONFIG const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG
#define AICPROF_TILED const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, AICPROF_AT
#define AICPROF_FLASH_OPERANDS                                                          \
    AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src, AICPROF_IN(T) factors, \
        AICPROF_IN(R) oldSums, AICPROF_IN(R) oldMaxima

// Each comes with a scratch buffer, and without.
#define AICPROF_BOTH(buffer, work)                                                                           \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false, AICPROF_CONFIG>             \
    void SoftMax(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_SPREAD buffer AICPROF_TILED)                  \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, false, config);                    \
        aicprof::call(at, "SoftMax", rows, work, dst, nullptr, nullptr, src);                                \
    }                                                                                                        \
    template <typename = void, bool isReuseSource = false, bool isBasicBlock = false, bool isNz = false,     \
              AICPROF_CONFIG, typename T, typename R>                                                        \
    void SoftMax(AICPROF_IN(T) dst, AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src,             \
                 AICPROF_SPREAD buffer AICPROF_TILED)                                                        \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, isNz, config);                     \
        aicprof::call(at, "SoftMax", rows, work, dst, sums, maxima, src);                                    \
    }                                                                                                        \
    template <typename = void, bool isReuseSource = false, bool isBasicBlock = false, bool isNz = false,     \
              AICPROF_CONFIG, typename T, typename R>                                                        \
    void SimpleSoftMax(AICPROF_IN(T) dst, AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src,       \
                       AICPROF_SPREAD buffer AICPROF_TILED)                                                  \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, isNz, config);                     \
        aicprof::call(at, "SimpleSoftMax", rows, work, dst, sums, maxima, src);                              \
    }                                                                                                        \
    template <typename = void, bool isReuseSource = false, bool isBasicBlock = false, typename T,            \
              typename R>                                                                                    \
    void SoftmaxFlash(AICPROF_IN(T) dst, AICPROF_FLASH_OPERANDS,                                             \
                      AICPROF_SPREAD buffer const SoftMaxTiling& tiling, bool isUpdate = false,              \
                      const SoftMaxShapeInfo& shape = {}, AICPROF_AT)                                        \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, false);                            \
        aicprof::call(at, "SoftmaxFlash", rows, work, dst, sums, maxima, src,                                \
                      aicprof::Earlier<T, R>{isUpdate, factors, oldSums, oldMaxima});                        \
    }                                                                                                        \
    template <typename = void, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false, \
              bool isNz = false, AICPROF_CONFIG, typename T, typename R>                                     \
    void SoftmaxFlashV2(AICPROF_IN(T) dst, AICPROF_FLASH_OPERANDS, AICPROF_SPREAD buffer AICPROF_TILED)      \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, isNz, config);                     \
        aicprof::call(at, "SoftmaxFlashV2", rows, work, dst, sums, maxima, src,                              \
                      aicprof::Earlier<T, R>{isUpdate, factors, oldSums, oldMaxima});                        \
    }                                                                                                        \
    template <typename = void, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false, \
              bool isNz = false, AICPROF_CONFIG, typename T, typename R>                                     \
    void SoftmaxFlashV2(AICPROF_IN(T) dst, AICPROF_IN(R) ownMaxima, AICPROF_FLASH_OPERANDS,                  \
                        AICPROF_SPREAD buffer AICPROF_TILED)                                                 \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, false, config);                    \
        aicprof::call(at, "SoftmaxFlashV2WithMaxima", rows, work, dst, sums, maxima, src,                    \
                      aicprof::Earlier<T, R>{isUpdate, factors, oldSums, oldMaxima},                         \
                      aicprof::Maybe{ownMaxima, isUpdate});                                                  \
    }                                                                                                        \
    template <typename T, typename R, bool isUpdate = false, bool isReuseSource = false,                     \
              bool isBasicBlock = false, bool isNz = false, AICPROF_CONFIG>                                  \
    void SoftmaxFlashV3(                                                                                     \
        AICPROF_IN(T) dst, AICPROF_IN(R) means, AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src, \
        AICPROF_IN(T) factors, AICPROF_IN(R) oldMeans, AICPROF_IN(R) oldSums, AICPROF_IN(R) oldMaxima,       \
        AICPROF_SPREAD buffer const SoftMaxTiling& tiling, const SoftMaxParams& p, AICPROF_AT)               \
    {                                                                                                        \
        static_assert(std::is_same_v<R, float>, "the means, sums and maxima of SoftmaxFlashV3 are floats");  \
        const aicprof::SoftmaxRows rows(src, {p.srcM, p.srcK, p.oriSrcM, p.oriSrcK}, tiling, false, false);  \
        aicprof::call(at, "SoftmaxFlashV3", rows, work, dst, means, sums, maxima, src,                       \
                      aicprof::Earlier<T, R>{isUpdate, factors, oldSums, oldMaxima},                         \
                      aicprof::Maybe{oldMeans, isUpdate}, aicprof::Scalar{p.alpha}, p.loopCnt,               \
                      p.splitMeanCnt);                                                                       \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false, bool isNz = false>                                     \
    void SoftmaxGrad(AICPROF_IN(T) dst, AICPROF_IN(T) grad, AICPROF_IN(T) src,                               \
                     AICPROF_SPREAD buffer const SoftMaxTiling& tiling, bool isFront = false,                \
                     const SoftMaxShapeInfo& shape = {}, AICPROF_AT)                                         \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, false, isNz);                                    \
        aicprof::call(at, isFront ? "SoftmaxGradFront" : "SoftmaxGrad", rows, work, dst, grad, src);         \
    }                                                                                                        \
    template <typename T, bool isBasicBlock = false, bool isNz = false>                                      \
    void SoftmaxGradFront(AICPROF_IN(T) dst, AICPROF_IN(T) grad, AICPROF_IN(T) src,                          \
                          AICPROF_SPREAD buffer AICPROF_TILED)                                               \
    {                                                                                                        \
        const aicprof::SoftmaxRows rows(src, shape, tiling, isBasicBlock, isNz);                             \
        aicprof::call(at, "SoftmaxGradFront", rows, work, dst, grad, src);                                   \
    }
AICPROF_BOTH((), nullptr)
AICPROF_BOTH((AICPROF_WORK work, ), aicprof::Work{work})
#undef AICPROF_BOTH
#undef AICPROF_FLASH_OPERANDS
#undef AICPROF_TILED
#undef AICPROF_CONFIG

template <typename T, bool isReuseSource = false, bool isNz = false>
void LogSoftMax(AICPROF_IN(T) dst, AICPROF_IN(T) sums, AICPROF_IN(T) maxima, AICPROF_IN(T) src,
                AICPROF_WORK work, const LogSoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {},
                AICPROF_AT)
{
    const aicprof::SoftmaxRows rows(src, shape, tiling, false, isNz);
    aicprof::call(at, "LogSoftMax", rows, aicprof::Work{work}, dst, sums, maxima, src);
}

template <typename T, typename R, bool isNz = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(AICPROF_IN(T) result, AICPROF_IN(R) maxima, uint32_t bits, aicprof::Same<T> value,
                      const SoftMaxShapeInfo& shape, AICPROF_AT)
{
    return aicprof::call(at, "AdjustSoftMaxRes", result, maxima, bits, aicprof::Scalar{value}, shape.srcM,
                         shape.srcK, isNz, stepSizeMode != 0);
}

}  // namespace AscendC
