// The conversions that multiply by a scale from a register.
#pragma once

#include "vector.h"

namespace aicprof {

// The scale, the offset and the sign of one conversion to 8 bits, as the register holds them.
constexpr uint64_t deq_word(float scale, int16_t offset, bool isSigned)
{
    return uint64_t{isSigned} << 46 | static_cast<uint64_t>(offset & 0x1FF) << 37 | bits_of<uint32_t>(scale);
}

}  // namespace aicprof

namespace AscendC {

struct VdeqInfo {
    VdeqInfo() {}
    VdeqInfo(const float scales[VDEQ_TENSOR_SIZE], const int16_t offsets[VDEQ_TENSOR_SIZE],
             const bool signs[VDEQ_TENSOR_SIZE])
    {
        for (int lane = 0; lane < VDEQ_TENSOR_SIZE; ++lane) {
            vdeqScale[lane] = scales[lane];
            vdeqOffset[lane] = offsets[lane];
            vdeqSignMode[lane] = signs[lane];
        }
    }
    float vdeqScale[VDEQ_TENSOR_SIZE] = {};
    int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
    bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};
};

inline void SetDeqScale(half scale, AICPROF_AT) { aicprof::call(at, "SetDeqScale", scale.bits, "half"); }
inline void SetDeqScale(float scale, int16_t offset, bool isSigned, AICPROF_AT)
{
    aicprof::call(at, "SetDeqScale", aicprof::deq_word(scale, offset, isSigned), "word");
}
template <typename T>
void SetDeqScale(AICPROF_IN(T) table, const VdeqInfo& info, AICPROF_AT)
{
    static_assert(std::is_same_v<PrimT<T>, uint64_t>, "SetDeqScale takes a tensor of uint64_t");
    for (int lane = 0; lane < VDEQ_TENSOR_SIZE; ++lane) {
        table.SetValue(
            lane, aicprof::deq_word(info.vdeqScale[lane], info.vdeqOffset[lane], info.vdeqSignMode[lane]),
            at);
    }
    aicprof::call(at, "SetDeqTable", table);
}

#define AICPROF_CAST_DEQUANT(Name)                                                                        \
    template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>                        \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(U) src, uint32_t count, AICPROF_AT)                           \
    {                                                                                                     \
        aicprof::call(at, "CastDequant", dst, src, isVecDeq, halfBlock, aicprof::Count{count});           \
    }                                                                                                     \
    template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true> \
    void Name(AICPROF_IN(T) dst, AICPROF_IN(U) src, aicprof::Mask mask, uint8_t repeat,                   \
              const UnaryRepeatParams& strides, AICPROF_AT)                                               \
    {                                                                                                     \
        aicprof::call(at, "CastDequant", dst, src, isVecDeq, halfBlock,                                   \
                      aicprof::Masked{isSetMask, mask, repeat, strides});                                 \
    }
AICPROF_CAST_DEQUANT(CastDequant)
AICPROF_CAST_DEQUANT(CastDeq)
#undef AICPROF_CAST_DEQUANT

AICPROF_VECTOR(AddDeqRelu, "AddDeqRelu", (typename T, typename U), BinaryRepeatParams,
               (AICPROF_IN(T) dst, AICPROF_IN(U) src0, AICPROF_IN(U) src1), (dst, src0, src1))
template <bool isSetMask>
void AddDeqRelu(AICPROF_IN(half) dst, AICPROF_IN(int32_t) src0, AICPROF_IN(int32_t) src1, aicprof::Mask mask,
                uint8_t repeat, const BinaryRepeatParams& strides, AICPROF_AT)
{
    AddDeqRelu<half, int32_t, isSetMask>(dst, src0, src1, mask, repeat, strides, at);
}

}  // namespace AscendC
