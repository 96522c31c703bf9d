// The Vector operations that work lane by lane, and the mask that they share.
#pragma once

#include "../tensors.h"
#include "scalars.h"

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };
AICPROF_ENUM(enum class, CMPMODE, LT, GT, EQ, LE, GE, NE)
AICPROF_ENUM(enum class, SELMODE, VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE)

// Fields that the reference lists as reserved. No call reads them.
struct ReservedRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    bool repeatStrideMode = false, strideSizeMode = false;
};

struct UnaryRepeatParams : ReservedRepeatParams {
    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat)
    {}
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    void describe() const
    {
        aicprof::list("UnaryRepeatParams", dstBlkStride, srcBlkStride, dstRepStride, srcRepStride);
    }
};

struct BinaryRepeatParams : ReservedRepeatParams {
    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat,
                                 uint8_t src0Repeat, uint8_t src1Repeat)
        : dstBlkStride(dstBlock),
          src0BlkStride(src0Block),
          src1BlkStride(src1Block),
          dstRepStride(dstRepeat),
          src0RepStride(src0Repeat),
          src1RepStride(src1Repeat)
    {}
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;
    void describe() const
    {
        aicprof::list("BinaryRepeatParams", dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride,
                      src0RepStride, src1RepStride);
    }
};

struct CopyRepeatParams {
    constexpr CopyRepeatParams() {}
    constexpr CopyRepeatParams(uint16_t dst, uint16_t src, uint16_t dstRepeat, uint16_t srcRepeat)
        : dstStride(dst), srcStride(src), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat)
    {}
    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
    void describe() const
    {
        aicprof::list("UnaryRepeatParams", dstStride, srcStride, dstRepeatSize, srcRepeatSize);
    }
};

}  // namespace AscendC

namespace aicprof {

// A number of leading elements, or two words of bits.
struct Mask {
    template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, uint64_t>>>
    Mask(Number count) : words{static_cast<uint64_t>(count), 0}, isBits(false)
    {}
    Mask(const uint64_t* bits) : words{bits[0], bits[1]}, isBits(true) {}
    uint64_t words[2];
    bool isBits;
    void describe() const { isBits ? put(Each{words, 2}) : put(words[0]); }
};

template <typename Strides>
struct Masked {
    bool setsMask;
    Mask mask;
    int32_t repeat;
    Strides strides;
    void describe() const { list("Masked", setsMask, mask, repeat, strides); }
};
template <typename Strides>
Masked(bool, Mask, int32_t, Strides) -> Masked<Strides>;

struct ConvertedCount {
    ConvertedCount(int32_t count) : value(count) {}
    int32_t value;
};

// Strides that a call takes one by one, some of them wider than UnaryRepeatParams holds.
struct Strides {
    int32_t dstBlock, srcBlock, dstRepeat, srcRepeat;
    void describe() const { list("UnaryRepeatParams", dstBlock, srcBlock, dstRepeat, srcRepeat); }
};

}  // namespace aicprof

#define AICPROF_SPREAD(...) __VA_ARGS__

// The count form and the mask form of one operation.
#define AICPROF_VECTOR(Name, op, Types, Params, parameters, arguments)                                      \
    template <AICPROF_SPREAD Types, bool isSetMask = true>                                                  \
    void Name(AICPROF_SPREAD parameters, int32_t count, AICPROF_AT)                                         \
    {                                                                                                       \
        aicprof::call(at, op, AICPROF_SPREAD arguments, aicprof::Count{count, isSetMask});                  \
    }                                                                                                       \
    template <AICPROF_SPREAD Types, bool isSetMask = true>                                                  \
    void Name(AICPROF_SPREAD parameters, aicprof::Mask mask, uint8_t repeat, const Params& strides,         \
              AICPROF_AT)                                                                                   \
    {                                                                                                       \
        aicprof::call(at, op, AICPROF_SPREAD arguments, aicprof::Masked{isSetMask, mask, repeat, strides}); \
    }
// Kernels give operations to their templates as pointers to functions, whose type lacks our last parameter.
// No call picks this form, as only the type of such a pointer gives R.
#define AICPROF_ADDRESSABLE(Name)                                                 \
    template <typename T = void, auto... flags, typename R, typename... Operands> \
    R Name(Operands... operands)                                                  \
    {                                                                             \
        if constexpr (std::is_void_v<T>) {                                        \
            Name(operands..., aicprof::Site::of_caller());                        \
        } else {                                                                  \
            Name<T, flags...>(operands..., aicprof::Site::of_caller());           \
        }                                                                         \
    }
#define AICPROF_IN(Type) const LocalTensor<Type>&
// The shapes of the rows of operations.h. `Types` names T, the type of dst; `U` is that of the sources.
#define AICPROF_UNARY(Name, op, Types, U)                                                                  \
    AICPROF_VECTOR(Name, op, Types, UnaryRepeatParams, (AICPROF_IN(T) dst, AICPROF_IN(U) src), (dst, src)) \
    AICPROF_ADDRESSABLE(Name)
#define AICPROF_BINARY(Name, op, Types, U)                                                         \
    AICPROF_VECTOR(Name, op, Types, BinaryRepeatParams,                                            \
                   (AICPROF_IN(T) dst, AICPROF_IN(U) src0, AICPROF_IN(U) src1), (dst, src0, src1)) \
    AICPROF_ADDRESSABLE(Name)
#define AICPROF_WITHSCALAR(Name, op, Types, U)                             \
    AICPROF_VECTOR(Name, op, Types, UnaryRepeatParams,                     \
                   (AICPROF_IN(T) dst, AICPROF_IN(U) src, PrimT<U> value), \
                   (dst, src, aicprof::Scalar{value}))                     \
    AICPROF_ADDRESSABLE(Name)
// A kernel may also name the type of the scalar, which is that of the elements.
#define AICPROF_NAMED_SCALAR std::enable_if_t<std::is_same_v<PrimT<T>, Number>, Number>
#define AICPROF_NAMING_SCALAR(Name, op)                                                \
    AICPROF_VECTOR(Name, op, (typename T, typename Number), UnaryRepeatParams,         \
                   (AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_NAMED_SCALAR value), \
                   (dst, src, aicprof::Scalar{value}))

namespace AscendC {

#include "operations.h"

template <typename T, bool isSetMask = true>
void Copy(AICPROF_IN(T) dst, AICPROF_IN(T) src, aicprof::Mask mask, uint8_t repeat,
          const CopyRepeatParams& strides, AICPROF_AT)
{
    aicprof::call(at, "Copy", dst, src, aicprof::Masked{isSetMask, mask, repeat, strides});
}
// Only later chips have this form, so kernels for ours write their own. That one fits a call better.
template <typename T, bool isSetMask = true>
void Copy(AICPROF_IN(T) dst, AICPROF_IN(T) src, aicprof::ConvertedCount count, AICPROF_AT)
{
    aicprof::call(at, "Copy", dst, src, aicprof::Count{count.value, isSetMask});
}
AICPROF_VECTOR(Cast, "Cast", (typename T, typename U), UnaryRepeatParams,
               (AICPROF_IN(T) dst, AICPROF_IN(U) src, RoundMode mode), (dst, src, mode))
AICPROF_VECTOR(Compare, "Compare", (typename T, typename U), BinaryRepeatParams,
               (AICPROF_IN(U) dst, AICPROF_IN(T) src0, AICPROF_IN(T) src1, CMPMODE mode),
               (dst, src0, src1, mode))
AICPROF_VECTOR(CompareScalar, "CompareScalar", (typename T, typename U), UnaryRepeatParams,
               (AICPROF_IN(U) dst, AICPROF_IN(T) src, PrimT<T> value, CMPMODE mode),
               (dst, src, aicprof::Scalar{value}, mode))
AICPROF_VECTOR(Compares, "CompareScalar", (typename T, typename U), UnaryRepeatParams,
               (AICPROF_IN(U) dst, AICPROF_IN(T) src, PrimT<T> value, CMPMODE mode),
               (dst, src, aicprof::Scalar{value}, mode))
AICPROF_VECTOR(Select, "Select", (typename T, typename U), BinaryRepeatParams,
               (AICPROF_IN(T) dst, AICPROF_IN(U) bits, AICPROF_IN(T) src0, AICPROF_IN(T) src1, SELMODE mode),
               (dst, bits, src0, src1, mode))
AICPROF_VECTOR(Select, "Select", (typename T, typename U), BinaryRepeatParams,
               (AICPROF_IN(T) dst, AICPROF_IN(U) bits, AICPROF_IN(T) src0, PrimT<T> value, SELMODE mode),
               (dst, bits, src0, aicprof::Scalar{value}, mode))

template <typename T, bool isSetMask = true>
void ShiftRight(AICPROF_IN(T) dst, AICPROF_IN(T) src, PrimT<T> bits, aicprof::Mask mask, uint8_t repeat,
                const UnaryRepeatParams& strides, bool rounds, AICPROF_AT)
{
    aicprof::call(at, rounds ? "ShiftRightRounded" : "ShiftRight", dst, src, aicprof::Scalar{bits},
                  aicprof::Masked{isSetMask, mask, repeat, strides});
}
template <typename T, typename Number, bool isSetMask = true>
void ShiftRight(AICPROF_IN(T) dst, AICPROF_IN(T) src, AICPROF_NAMED_SCALAR bits, aicprof::Mask mask,
                uint8_t repeat, const UnaryRepeatParams& strides, bool rounds, AICPROF_AT)
{
    ShiftRight<T, isSetMask>(dst, src, bits, mask, repeat, strides, rounds, at);
}

template <typename T, bool isSetMask = true>
void Compare(AICPROF_IN(T) src0, AICPROF_IN(T) src1, CMPMODE mode, aicprof::Mask mask,
             const BinaryRepeatParams& strides, AICPROF_AT)
{
    aicprof::call(at, "CompareToRegister", src0, src1, mode, aicprof::Masked{isSetMask, mask, 1, strides});
}
template <typename T>
void GetCmpMask(AICPROF_IN(T) dst, AICPROF_AT)
{
    aicprof::call(at, "GetCmpMask", dst);
}
template <typename T>
void SetCmpMask(AICPROF_IN(T) src, AICPROF_AT)
{
    aicprof::call(at, "SetCmpMask", src);
}

// These take the mask as it was set, and one operand from the register of comparisons.
template <typename T, SELMODE mode>
void Select(AICPROF_IN(T) dst, AICPROF_IN(T) src0, AICPROF_IN(T) src1, uint8_t repeat,
            const BinaryRepeatParams& strides, AICPROF_AT)
{
    static_assert(mode != SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  "with a scalar, call Select(dst, selMask, src0, ...)");
    aicprof::call(at, "SelectByRegister", dst, src0, src1, mode, aicprof::Masked{false, 0, repeat, strides});
}
template <typename T, typename U>
void Select(AICPROF_IN(T) dst, AICPROF_IN(U) bits, AICPROF_IN(T) src0, uint8_t repeat,
            const BinaryRepeatParams& strides, AICPROF_AT)
{
    aicprof::call(at, "SelectByRegister", dst, src0, bits, SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  aicprof::Masked{false, 0, repeat, strides});
}

template <typename T>
void Duplicate(AICPROF_IN(T) dst, PrimT<T> value, int32_t count, AICPROF_AT)
{
    aicprof::call(at, "Duplicate", dst, aicprof::Scalar{value}, aicprof::Count{count});
}
template <typename T, bool isSetMask = true>
void Duplicate(AICPROF_IN(T) dst, PrimT<T> value, aicprof::Mask mask, uint8_t repeat, uint16_t blockStride,
               uint8_t repeatStride, AICPROF_AT)
{
    aicprof::call(
        at, "Duplicate", dst, aicprof::Scalar{value},
        aicprof::Masked{isSetMask, mask, repeat, aicprof::Strides{blockStride, 1, repeatStride, 8}});
}

template <typename T>
void CreateVecIndex(AICPROF_IN(T) dst, PrimT<T> first, uint32_t count, AICPROF_AT)
{
    aicprof::call(at, "CreateVecIndex", dst, aicprof::Scalar{first}, count);
}
template <typename T>
void CreateVecIndex(AICPROF_IN(T) dst, PrimT<T> first, uint64_t mask, uint8_t repeat, uint16_t blockStride,
                    uint8_t repeatStride, AICPROF_AT)
{
    aicprof::call(at, "CreateVecIndex", dst, aicprof::Scalar{first}, mask ? repeat : 0, blockStride,
                  repeatStride, mask);
}
template <typename T, typename Word>
void CreateVecIndex(AICPROF_IN(T) dst, PrimT<T> first, Word* bits, uint8_t repeat, uint16_t blockStride,
                    uint8_t repeatStride, AICPROF_AT)
{
    aicprof::call(at, "CreateVecIndexByBits", dst, aicprof::Scalar{first},
                  aicprof::Masked{true, bits, repeat, aicprof::Strides{blockStride, 1, repeatStride, 8}});
}

inline void SetMaskCount(AICPROF_AT) { aicprof::call(at, "SetMaskMode", true); }
inline void SetMaskNorm(AICPROF_AT) { aicprof::call(at, "SetMaskMode", false); }
template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, AICPROF_AT)
{
    aicprof::call(at, "SetVectorMask", low, high);
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count, AICPROF_AT)
{
    aicprof::call(at, mode == MaskMode::COUNTER ? "SetVectorMask" : "SetLeadingMask", count);
}
inline void ResetMask(AICPROF_AT) { SetVectorMask<half>(FULL_MASK, FULL_MASK, at); }

}  // namespace AscendC
