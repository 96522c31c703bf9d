// The high-level math and activation calls. Each may be given a scratch buffer; otherwise it takes spare
// UB.
#pragma once

#include "../basic/vector.h"

#define AICPROF_WORK const LocalTensor<uint8_t>&

namespace aicprof {

// A tensor that a template argument may leave out.
template <typename T>
struct Maybe {
    const AscendC::LocalTensor<T>& tensor;
    bool isGiven;
    void describe() const { isGiven ? put(tensor) : put(nullptr); }
};
template <typename T>
Maybe(const AscendC::LocalTensor<T>&, bool) -> Maybe<T>;

struct Sizes {
    uint32_t rows, columns, used;
    void describe() const { list("Tuple", rows, columns, used); }
};

// Unlike other tensors, a scratch buffer ends at its size, as a call takes all of it.
struct Work {
    const AscendC::LocalTensor<uint8_t>& tensor;
    void describe() const { tensor.GetSize() ? list("Sized", tensor, tensor.GetSize()) : put(nullptr); }
};

// highPrecision, highPerformance and isReuseSource.
struct Modes {
    bool isWide = false, isFast = false, reusesSource = false;
    void describe() const { list("Tuple", isWide, isFast, reusesSource); }
};

template <typename T>
auto source(const T& value)
{
    if constexpr (std::is_base_of_v<Window, T>) {
        return value;
    } else {
        return Scalar{value};
    }
}

template <typename T, typename Other>
void with_two(Site at, const char* op, const AscendC::LocalTensor<uint8_t>& work,
              const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, uint32_t count,
              const Other& other)
{
    // The steps of a Power of integers depend on its data.
    call(at, std::is_same_v<T, int32_t> ? "ComposeByData" : "Compose", op, Modes{}, Work{work}, dst, src,
         count, source(other));
}

}  // namespace aicprof

namespace AscendC {

#define AICPROF_MATH(Name, Flags, modes)                                                           \
    template <typename T, AICPROF_SPREAD Flags>                                                    \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_WORK work, uint32_t count, AICPROF_AT) \
    {                                                                                              \
        aicprof::call(at, "Compose", #Name, modes, aicprof::Work{work}, dst, src, count);          \
    }                                                                                              \
    template <typename T, AICPROF_SPREAD Flags>                                                    \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, uint32_t count, AICPROF_AT)                    \
    {                                                                                              \
        aicprof::call(at, "Compose", #Name, modes, nullptr, dst, src, count);                      \
    }                                                                                              \
    template <typename T, AICPROF_SPREAD Flags>                                                    \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_WORK work, AICPROF_AT)                 \
    {                                                                                              \
        aicprof::call(at, "Compose", #Name, modes, aicprof::Work{work}, dst, src, src.GetSize());  \
    }                                                                                              \
    template <typename T, AICPROF_SPREAD Flags>                                                    \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_AT)                                    \
    {                                                                                              \
        aicprof::call(at, "Compose", #Name, modes, nullptr, dst, src, src.GetSize());              \
    }                                                                                              \
    AICPROF_ADDRESSABLE(Name)
#define AICPROF_PLAIN_MATH(Name) \
    AICPROF_MATH(Name, (bool isReuseSource = false), (aicprof::Modes{false, false, isReuseSource}))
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
AICPROF_PLAIN_MATH(Tan)
AICPROF_PLAIN_MATH(Asin)
AICPROF_PLAIN_MATH(Acos)
AICPROF_PLAIN_MATH(Atan)
AICPROF_PLAIN_MATH(Asinh)
AICPROF_PLAIN_MATH(Acosh)
AICPROF_PLAIN_MATH(Atanh)
AICPROF_PLAIN_MATH(Lgamma)
AICPROF_PLAIN_MATH(Digamma)
#define AICPROF_GELU(Name)                                                         \
    AICPROF_MATH(Name, (bool highPrecision = false, bool highPerformance = false), \
                 (aicprof::Modes{highPrecision, highPerformance}))
AICPROF_GELU(Gelu)
AICPROF_GELU(FasterGelu)
AICPROF_GELU(FasterGeluV2)
#undef AICPROF_GELU
#undef AICPROF_PLAIN_MATH
#undef AICPROF_MATH

// Those with more operands, which stand before the buffer or after it.
#define AICPROF_MATH(Name, before, after, arguments)                                                         \
    template <typename T, bool isReuseSource = false>                                                        \
    void Name(AICPROF_IN(T) dst, AICPROF_SPREAD before, AICPROF_WORK work, AICPROF_SPREAD after, AICPROF_AT) \
    {                                                                                                        \
        aicprof::call(at, "Compose", #Name, aicprof::Modes{}, aicprof::Work{work}, dst, src, count,          \
                      AICPROF_SPREAD arguments);                                                             \
    }                                                                                                        \
    template <typename T, bool isReuseSource = false>                                                        \
    void Name(AICPROF_IN(T) dst, AICPROF_SPREAD before, AICPROF_SPREAD after, AICPROF_AT)                    \
    {                                                                                                        \
        aicprof::call(at, "Compose", #Name, aicprof::Modes{}, nullptr, dst, src, count,                      \
                      AICPROF_SPREAD arguments);                                                             \
    }
AICPROF_MATH(ClampMax, (AICPROF_IN(T) src), (aicprof::Same<T> bound, uint32_t count),
             (aicprof::Scalar{bound}))
AICPROF_MATH(ClampMin, (AICPROF_IN(T) src), (aicprof::Same<T> bound, uint32_t count),
             (aicprof::Scalar{bound}))
AICPROF_MATH(Swish, (AICPROF_IN(T) src), (uint32_t count, aicprof::Same<T> beta), (aicprof::Scalar{beta}))
AICPROF_MATH(SwiGLU, (AICPROF_IN(T) src, AICPROF_IN(T) gate, float beta), (uint32_t count),
             (gate, aicprof::Scalar{beta}))
#undef AICPROF_MATH

template <typename T, bool isReuseSource = false>
void SwiGLU(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_IN(T) gate, float beta, AICPROF_WORK work = {},
            AICPROF_AT)
{
    SwiGLU(dst, src, gate, beta, work, src.GetSize(), at);
}

// Those with two sources. One of them may be a number.
#define AICPROF_MATH(Name, op, Flags, first, second)                                           \
    template <typename T, AICPROF_SPREAD Flags>                                                \
    void Name(AICPROF_IN(T) dst, first, second, AICPROF_WORK work, uint32_t count, AICPROF_AT) \
    {                                                                                          \
        aicprof::with_two(at, op, work, dst, src, count, other);                               \
    }                                                                                          \
    template <typename T, AICPROF_SPREAD Flags>                                                \
    void Name(AICPROF_IN(T) dst, first, second, uint32_t count, AICPROF_AT)                    \
    {                                                                                          \
        aicprof::with_two(at, op, LocalTensor<uint8_t>(), dst, src, count, other);             \
    }                                                                                          \
    template <typename T, AICPROF_SPREAD Flags>                                                \
    void Name(AICPROF_IN(T) dst, first, second, AICPROF_WORK work, AICPROF_AT)                 \
    {                                                                                          \
        aicprof::with_two(at, op, work, dst, src, src.GetSize(), other);                       \
    }                                                                                          \
    template <typename T, AICPROF_SPREAD Flags>                                                \
    void Name(AICPROF_IN(T) dst, first, second, AICPROF_AT)                                    \
    {                                                                                          \
        aicprof::with_two(at, op, LocalTensor<uint8_t>(), dst, src, src.GetSize(), other);     \
    }
AICPROF_MATH(Xor, "Xor", (bool = false), AICPROF_IN(T) src, AICPROF_IN(T) other)
AICPROF_MATH(GeGLU, "GeGLU", (bool = false), AICPROF_IN(T) src, AICPROF_IN(T) other)
AICPROF_MATH(ReGlu, "ReGlu", (bool = false), AICPROF_IN(T) src, AICPROF_IN(T) other)
AICPROF_MATH(Fmod, "Fmod", (bool = false), AICPROF_IN(T) src, AICPROF_IN(T) other)
AICPROF_MATH(Power, "Power", (bool = false), AICPROF_IN(T) src, AICPROF_IN(T) other)
AICPROF_MATH(Power, "Power", (bool = false), AICPROF_IN(T) src, aicprof::Same<T> other)
AICPROF_MATH(Power, "PowerOfScalar", (bool = false), aicprof::Same<T> other, AICPROF_IN(T) src)
AICPROF_ADDRESSABLE(Power)
#undef AICPROF_MATH

template <typename T, uint8_t terms, bool isReuseSource = false>
void Exp(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_WORK work, uint32_t count, AICPROF_AT)
{
    const aicprof::Modes modes{false, false, isReuseSource && terms};
    aicprof::call(at, "Compose", "Exp", modes, terms ? aicprof::Work{work} : aicprof::Work{{}}, dst, src,
                  count, terms);
}
template <typename T, uint8_t terms, bool isReuseSource>
void Exp(AICPROF_IN(T) dst, AICPROF_IN(T) src, uint32_t count, AICPROF_AT)
{
    Exp<T, terms, isReuseSource>(dst, src, LocalTensor<uint8_t>(), count, at);
}
template <typename T, typename U, bool isReuseSource = false>
void Axpy(AICPROF_IN(T) dst, AICPROF_IN(U) src, aicprof::Same<U> factor, AICPROF_WORK work, uint32_t count,
          AICPROF_AT)
{
    if constexpr (std::is_same_v<T, half>) {
        aicprof::call(at, "Compose", "Axpy", aicprof::Modes{}, aicprof::Work{work}, dst, dst, count, src,
                      aicprof::Scalar{factor});
    } else {
        Axpy(dst, src, factor, count, at);
    }
}

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
template <typename T, typename U, bool isReuseMask = true, typename A, typename B>
void SelectWithBytesMask(AICPROF_IN(T) dst, const A& src0, const B& src1, AICPROF_IN(U) mask,
                         AICPROF_WORK work, const SelectWithBytesMaskShapeInfo& shape, AICPROF_AT)
{
    uint32_t size = 0;
    if constexpr (std::is_base_of_v<aicprof::Window, A>) {
        size = src0.GetSize();
    } else {
        size = src1.GetSize();
    }
    aicprof::call(at, "SelectWithBytesMask", dst, aicprof::source(src0), aicprof::source(src1), mask,
                  shape.firstAxis, shape.srcLastAxis, shape.maskLastAxis, aicprof::Work{work}, isReuseMask,
                  size);
}
template <typename T, typename U, bool isReuseMask = true, typename A, typename B>
void Select(AICPROF_IN(T) dst, const A& src0, const B& src1, AICPROF_IN(U) mask, AICPROF_WORK work,
            const SelectWithBytesMaskShapeInfo& shape, AICPROF_AT)
{
    SelectWithBytesMask<T, U, isReuseMask>(dst, src0, src1, mask, work, shape, at);
}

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

}  // namespace AscendC
