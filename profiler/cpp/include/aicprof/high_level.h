// The high-level math and activation calls. Each may be given a scratch buffer; otherwise it takes spare
// UB.
#pragma once

#include "softmax_tiling.h"
#include "vector.h"

#define AICPROF_WORK const LocalTensor<uint8_t>&

namespace aicprof {

// Unlike other tensors, a scratch buffer ends at its size, as a call takes all of it.
struct Work {
    const AscendC::LocalTensor<uint8_t>& tensor;
    void describe() const { list("Sized", tensor, tensor.GetSize()); }
};

}  // namespace aicprof

namespace AscendC {

#define AICPROF_MATH(Name, Flags, wide, other)                                                          \
    template <typename T, AICPROF_SPREAD Flags>                                                         \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_WORK work, uint32_t count, AICPROF_AT)      \
    {                                                                                                   \
        aicprof::call(at, "Compose", #Name, wide, other, aicprof::Work{work}, dst, src, count);         \
    }                                                                                                   \
    template <typename T, AICPROF_SPREAD Flags>                                                         \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, uint32_t count, AICPROF_AT)                         \
    {                                                                                                   \
        aicprof::call(at, "Compose", #Name, wide, other, nullptr, dst, src, count);                     \
    }                                                                                                   \
    template <typename T, AICPROF_SPREAD Flags>                                                         \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_WORK work, AICPROF_AT)                      \
    {                                                                                                   \
        aicprof::call(at, "Compose", #Name, wide, other, aicprof::Work{work}, dst, src, src.GetSize()); \
    }                                                                                                   \
    template <typename T, AICPROF_SPREAD Flags>                                                         \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_AT)                                         \
    {                                                                                                   \
        aicprof::call(at, "Compose", #Name, wide, other, nullptr, dst, src, src.GetSize());             \
    }                                                                                                   \
    AICPROF_ADDRESSABLE(Name)
#define AICPROF_PLAIN_MATH(Name) AICPROF_MATH(Name, (bool isReuseSource = false), false, isReuseSource)
AICPROF_PLAIN_MATH(Sigmoid)
AICPROF_PLAIN_MATH(Silu)
AICPROF_PLAIN_MATH(Tanh)
AICPROF_PLAIN_MATH(Erf)
AICPROF_PLAIN_MATH(Erfc)
AICPROF_PLAIN_MATH(Sin)
AICPROF_PLAIN_MATH(Cos)
AICPROF_PLAIN_MATH(Sinh)
AICPROF_PLAIN_MATH(Cosh)
AICPROF_PLAIN_MATH(Log)
AICPROF_PLAIN_MATH(Log2)
AICPROF_PLAIN_MATH(Log10)
AICPROF_PLAIN_MATH(Floor)
AICPROF_PLAIN_MATH(Ceil)
AICPROF_PLAIN_MATH(Round)
AICPROF_PLAIN_MATH(Trunc)
AICPROF_PLAIN_MATH(Frac)
AICPROF_PLAIN_MATH(Sign)
AICPROF_MATH(Gelu, (bool highPrecision = false, bool highPerformance = false), highPrecision, highPerformance)
AICPROF_MATH(FasterGelu, (bool highPrecision = false, bool highPerformance = false), highPrecision,
             highPerformance)
#undef AICPROF_PLAIN_MATH
#undef AICPROF_MATH

// Those with more operands, which stand before the buffer or after it.
#define AICPROF_MATH(Name, before, after, arguments)                                                         \
    template <typename T, bool isReuseSource = false>                                                        \
    void Name(AICPROF_IN(T) dst, AICPROF_SPREAD before, AICPROF_WORK work, AICPROF_SPREAD after, AICPROF_AT) \
    {                                                                                                        \
        aicprof::call(at, "Compose", #Name, false, false, aicprof::Work{work}, dst, src, count,              \
                      AICPROF_SPREAD arguments);                                                             \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void Name(AICPROF_IN(T) dst, AICPROF_SPREAD before, AICPROF_SPREAD after, AICPROF_AT)                    \
    {                                                                                                        \
        aicprof::call(at, "Compose", #Name, false, false, nullptr, dst, src, count,                          \
                      AICPROF_SPREAD arguments);                                                             \
    }
AICPROF_MATH(ClampMax, (AICPROF_IN(T) src), (aicprof::Same<T> bound, uint32_t count),
             (aicprof::Scalar{bound}))
AICPROF_MATH(ClampMin, (AICPROF_IN(T) src), (aicprof::Same<T> bound, uint32_t count),
             (aicprof::Scalar{bound}))
AICPROF_MATH(Swish, (AICPROF_IN(T) src), (uint32_t count, aicprof::Same<T> beta), (aicprof::Scalar{beta}))
AICPROF_MATH(SwiGLU, (AICPROF_IN(T) src, AICPROF_IN(T) gate, float beta), (uint32_t count),
             (gate, aicprof::Scalar{beta}))
AICPROF_MATH(Xor, (AICPROF_IN(T) src, AICPROF_IN(T) other), (uint32_t count), (other))
#undef AICPROF_MATH

template <typename T, int32_t dims, int32_t axis, typename Work>
void BroadcastOf_(aicprof::Site at, AICPROF_IN(T) dst, AICPROF_IN(T) src, const uint32_t to[],
                  const uint32_t from[], Work work)
{
    static_assert((dims == 1 || dims == 2) && axis >= 0 && axis < dims, "Broadcast takes one or two axes");
    const uint32_t shapes[] = {dims == 1 ? 1 : to[0], to[dims - 1], dims == 1 ? 1 : from[0], from[dims - 1]};
    aicprof::call(at, "Broadcast", dst, src, aicprof::Each{shapes, 2}, aicprof::Each{shapes + 2, 2},
                  dims == 1 ? 1 : axis, work);
}
template <typename T, int32_t dims, int32_t axis, bool isReuseSource = false>
void Broadcast(AICPROF_IN(T) dst, AICPROF_IN(T) src, const uint32_t dstShape[], const uint32_t srcShape[],
               AICPROF_AT)
{
    BroadcastOf_<T, dims, axis>(at, dst, src, dstShape, srcShape, nullptr);
}
template <typename T, int32_t dims, int32_t axis, bool isReuseSource = false>
void Broadcast(AICPROF_IN(T) dst, AICPROF_IN(T) src, const uint32_t dstShape[], const uint32_t srcShape[],
               AICPROF_WORK work, AICPROF_AT)
{
    BroadcastOf_<T, dims, axis>(at, dst, src, dstShape, srcShape, aicprof::Work{work});
}
#define BroadCast Broadcast

template <typename T>
void ArithProgression(AICPROF_IN(T) dst, aicprof::Same<T> first, aicprof::Same<T> step, int32_t count,
                      AICPROF_AT)
{
    aicprof::call(at, "ArithProgression", dst, aicprof::Scalar{first}, aicprof::Scalar{step}, count);
}
template <typename T>
void Arange(AICPROF_IN(T) dst, aicprof::Same<T> first, aicprof::Same<T> step, int32_t count, AICPROF_AT)
{
    ArithProgression(dst, first, step, count, at);
}

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

template <typename T, typename Results, typename Work>
void SoftMaxOf_(aicprof::Site at, AICPROF_IN(T) dst, Results sums, Results maxima, AICPROF_IN(T) src,
                Work work, SoftMaxShapeInfo shape)
{
    const ShapeInfo& own = src.shapeInfo_;
    if (shape.srcK == 0 && own.shapeDim > 0) {
        shape = {1, own.shape[own.shapeDim - 1], 1, own.originalShape[own.originalShapeDim - 1]};
        for (int dim = 0; dim + 1 < own.shapeDim; ++dim) shape.srcM *= own.shape[dim];
    }
    aicprof::call(at, "SoftMax", dst, sums, maxima, src, shape.srcM, shape.srcK, shape.oriSrcK, work);
}

#define AICPROF_SOFTMAX(parameters, sums, maxima, work)                                          \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false, typename R = T> \
    void SoftMax(AICPROF_IN(T) dst, AICPROF_SPREAD parameters, const SoftMaxTiling&,             \
                 const SoftMaxShapeInfo& shape = {}, AICPROF_AT)                                 \
    {                                                                                            \
        SoftMaxOf_(at, dst, sums, maxima, src, work, shape);                                     \
    }
AICPROF_SOFTMAX((AICPROF_IN(T) src), nullptr, nullptr, nullptr)
AICPROF_SOFTMAX((AICPROF_IN(T) src, AICPROF_WORK work), nullptr, nullptr, aicprof::Work{work})
AICPROF_SOFTMAX((AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src), sums, maxima, nullptr)
AICPROF_SOFTMAX((AICPROF_IN(R) sums, AICPROF_IN(R) maxima, AICPROF_IN(T) src, AICPROF_WORK work), sums,
                maxima, aicprof::Work{work})
#undef AICPROF_SOFTMAX

}  // namespace AscendC
