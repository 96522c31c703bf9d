// The tiling structs of high-level calls, which are the same on a host and in a kernel. They have the
// vendor's fields, so that a tiling that was recorded on a chip can be read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../data_formats.h"

#define AICPROF_ONE(type, name)              \
    type name = 0;                           \
    type get_##name() const { return name; } \
    void set_##name(type value) { name = value; }
#define AICPROF_TWO(type, a, b) AICPROF_ONE(type, a) AICPROF_ONE(type, b)
#define AICPROF_FOUR(type, a, b, c, d) AICPROF_TWO(type, a, b) AICPROF_TWO(type, c, d)
#define AICPROF_SAVING                                                               \
    size_t GetDataSize() const { return sizeof(*this); }                             \
    void SaveToBuffer(void* buffer, size_t room) const                               \
    {                                                                                \
        __builtin_memcpy(buffer, this, room < sizeof(*this) ? room : sizeof(*this)); \
    }
#define AICPROF_SOFTMAX_FIELDS                                      \
    AICPROF_FOUR(uint32_t, srcM, srcK, srcSize, outMaxM)            \
    AICPROF_FOUR(uint32_t, outMaxK, outMaxSize, splitM, splitK)     \
    AICPROF_FOUR(uint32_t, splitSize, reduceM, reduceK, reduceSize) \
    AICPROF_FOUR(uint32_t, rangeM, tailM, tailSplitSize, tailReduceSize)
#define AICPROF_PARTS_FIELDS                                                                           \
    AICPROF_FOUR(uint32_t, inputXSize, meanVarSize, numberOfTmpBuf, meanTmpTensorPos)                  \
    AICPROF_FOUR(uint32_t, meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize) \
    AICPROF_FOUR(uint32_t, oneTmpSize, firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos)          \
    AICPROF_FOUR(uint32_t, loopRound, inputRoundSize, inputTailSize, inputTailPos)                     \
    AICPROF_FOUR(uint32_t, meanVarRoundSize, meanVarTailSize, meanVarTailPos, bshCurLength)            \
    AICPROF_ONE(uint32_t, bsCurLength)
#define AICPROF_LAYER_NORM_FIELDS                                      \
    AICPROF_FOUR(uint32_t, bLength, sLength, hLength, originalHLength) \
    AICPROF_PARTS_FIELDS                                               \
    AICPROF_ONE(float, lastDimValueBack)

struct SoftMaxTiling {
    AICPROF_SOFTMAX_FIELDS
    AICPROF_SAVING
};
struct LogSoftMaxTiling {
    AICPROF_SOFTMAX_FIELDS
    AICPROF_SAVING
};
struct RmsNormTiling {
    AICPROF_FOUR(uint32_t, bLength, sLength, hLength, originalHLength)
    AICPROF_ONE(float, reciprocalOfHLength)
    AICPROF_FOUR(uint32_t, mainBshLength, mainBsLength, mainBsLengthAlign, loopRound)
    AICPROF_TWO(uint32_t, inputTailPos, tailBshLength)
    AICPROF_ONE(uint32_t, tailBsLength)
    AICPROF_SAVING
};
struct LayerNormTiling {
    AICPROF_LAYER_NORM_FIELDS
    AICPROF_SAVING
};
struct DeepNormTiling {
    AICPROF_LAYER_NORM_FIELDS
    AICPROF_SAVING
};
struct LayerNormSeparateTiling {
    AICPROF_FOUR(uint32_t, aLength, rLength, halfAddRepeatTimes, rHeadLength)
    AICPROF_TWO(float, k2Rec, k2RRec)
    AICPROF_FOUR(uint32_t, inputXSize, meanVarSize, numberOfTmpBuf, varianceTmpTensorPos)
    AICPROF_FOUR(uint32_t, varianceTmpTensorSize, tmpBufSize, oneTmpSize, firstTmpStartPos)
    AICPROF_FOUR(uint32_t, secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize)
    AICPROF_FOUR(uint32_t, inputTailSize, inputTailPos, meanVarRoundSize, meanVarTailSize)
    AICPROF_TWO(uint32_t, meanVarTailPos, arCurLength)
    AICPROF_ONE(uint32_t, aCurLength)
    AICPROF_ONE(float, rValueBack)
    AICPROF_SAVING
};
struct LayerNormGradTiling {
    AICPROF_FOUR(uint32_t, stackBufferSize, bLength, sLength, hLength)
    AICPROF_FOUR(uint32_t, originalHLength, oneCalSize, nohCalSize, loopNum)
    AICPROF_FOUR(uint32_t, tailSize, nohTailSize, tmpTensorBSHPos, tmpTensorBSHSize)
    AICPROF_FOUR(uint32_t, pdVarTensorPos, pdVarTensorSize, pdMeanTensorPos, pdMeanTensorSize)
    AICPROF_FOUR(uint32_t, x1TensorPos, x1TensorSize, x2TensorPos, x2TensorSize)
    AICPROF_FOUR(uint32_t, x3TensorPos, x3TensorSize, tmpTensorPos, tmpTensorSize)
    AICPROF_FOUR(uint32_t, tmpTensor1Pos, tmpTensor1Size, tmpTensor2Pos, tmpTensor2Size)
    AICPROF_TWO(uint32_t, lastDimValueBack, lastDimValueBackMulTwo)
    AICPROF_SAVING
};
struct LayerNormGradBetaTiling {
    AICPROF_FOUR(uint32_t, stackBufferSize, bLength, sLength, hLength)
    AICPROF_FOUR(uint32_t, originalHLength, bshLength, bsLength, oneCalSize)
    AICPROF_FOUR(uint32_t, numberOfTmpBuf, loopRound, inputTailSize, inputTailPos)
    AICPROF_FOUR(uint32_t, bsTailSize, bshCurLength, bsCurLength, gammaTempTensorPos)
    AICPROF_FOUR(uint32_t, betaTempTensorPos, inputDyTmpTensorPos, resForGammaTmpTensorPos, reserved)
    AICPROF_SAVING
};
struct BatchNormTiling {
    AICPROF_FOUR(uint32_t, originalBLength, meanVarSize, meanTmpTensorPos, varianceTmpTensorPos)
    AICPROF_FOUR(uint32_t, tmpBufSize, oneTmpSize, firstTmpStartPos, secondTmpStartPos)
    AICPROF_FOUR(uint32_t, thirdTmpStartPos, loopRound, inputTailSize, inputTailPos)
    AICPROF_FOUR(uint32_t, meanVarTailSize, meanVarTailPos, bshCurLength, shCurLength)
    AICPROF_ONE(float, firstDimValueBack)
    AICPROF_TWO(uint32_t, castHalfRepStride, shCurLengthBlockNum)
    AICPROF_ONE(uint32_t, castHalfOutRepStride)
    AICPROF_SAVING
};
struct GroupNormTiling {
    AICPROF_FOUR(uint32_t, n, c, hw, g)
    AICPROF_TWO(uint32_t, d, hwAlignSize)
    AICPROF_ONE(uint32_t, dhwAlignSize)
    AICPROF_PARTS_FIELDS
    AICPROF_ONE(float, factor)
    AICPROF_ONE(bool, smallShape)
    AICPROF_SAVING
};
struct PadTiling {
    AICPROF_FOUR(uint32_t, srcHeight, srcWidth, srcOriWidth, widthWithoutLastBlock)
    AICPROF_FOUR(uint32_t, blocksPerRow, heightTiling, heightFractal, heightFractalTail)
    AICPROF_FOUR(uint32_t, mainLoopOffset, tailBlockOffset, tmpBuffer1BlockNum, tmpBuffer1RowNum)
    AICPROF_FOUR(uint32_t, tmpBuffer2Offset, widthTiling, widthFractal, widthFractalTail)
    AICPROF_FOUR(uint32_t, widthFractalTailAlingned, brcbTiling, brcbFractal, brcbFractalTail)
    AICPROF_TWO(uint32_t, maxRepeatTimes, brcbTilingRepeatTimes)
    AICPROF_TWO(uint32_t, brcbTilingRepeatTimesTail, brcbFractalTailRepeatTimes)
    AICPROF_TWO(uint32_t, brcbFractalTailRepeatTimesTail, reserved)
    AICPROF_SAVING
};
struct UnPadTiling {
    AICPROF_FOUR(uint32_t, srcHeight, srcWidth, tmpBuffer1BlockNum, tmpBuffer1RowNum)
    AICPROF_FOUR(uint32_t, tmpBuffer2Offset, widthTiling, widthFractal, widthFractalTail)
    AICPROF_SAVING
};
struct ConfusionTransposeTiling {
    AICPROF_FOUR(uint32_t, param0, param1, param2, param3)
    AICPROF_FOUR(uint32_t, param4, param5, param6, param7)
    AICPROF_FOUR(uint32_t, param8, param9, param10, param11)
    AICPROF_FOUR(uint32_t, param12, param13, param14, param15)
    AICPROF_TWO(uint32_t, param16, param17)
    AICPROF_SAVING
};
struct TopkTiling {
    AICPROF_TWO(int32_t, tmpLocalSize, allDataSize)
    AICPROF_ONE(int32_t, innerDataSize)
    AICPROF_ONE(uint32_t, sortRepeat)
    AICPROF_FOUR(int32_t, mrgSortRepeat, kAlignFourBytes, kAlignTwoBytes, maskOffset)
    AICPROF_TWO(int32_t, maskVreducev2FourBytes, maskVreducev2TwoBytes)
    AICPROF_TWO(int32_t, mrgSortSrc1offset, mrgSortSrc2offset)
    AICPROF_TWO(int32_t, mrgSortSrc3offset, mrgSortTwoQueueSrc1Offset)
    AICPROF_TWO(int32_t, mrgFourQueueTailPara1, mrgFourQueueTailPara2)
    AICPROF_ONE(int32_t, srcIndexOffset)
    AICPROF_ONE(uint32_t, copyUbToUbBlockCount)
    AICPROF_TWO(int32_t, topkMrgSrc1MaskSizeOffset, topkNSmallSrcIndexOffset)
    AICPROF_FOUR(uint32_t, vreduceValMask0, vreduceValMask1, vreduceIdxMask0, vreduceIdxMask1)
    AICPROF_TWO(uint16_t, vreducehalfValMask0, vreducehalfValMask1)
    AICPROF_TWO(uint16_t, vreducehalfValMask2, vreducehalfValMask3)
    AICPROF_TWO(uint16_t, vreducehalfValMask4, vreducehalfValMask5)
    AICPROF_TWO(uint16_t, vreducehalfValMask6, vreducehalfValMask7)
    AICPROF_SAVING
};

#undef AICPROF_LAYER_NORM_FIELDS
#undef AICPROF_PARTS_FIELDS
#undef AICPROF_SOFTMAX_FIELDS
#undef AICPROF_SAVING
#undef AICPROF_FOUR
#undef AICPROF_TWO
#undef AICPROF_ONE

#define AICPROF_LIBRARY_TILINGS                                                                         \
    using ::BatchNormTiling, ::ConfusionTransposeTiling, ::DeepNormTiling, ::GroupNormTiling,           \
        ::LayerNormGradBetaTiling, ::LayerNormGradTiling, ::LayerNormSeparateTiling, ::LayerNormTiling, \
        ::LogSoftMaxTiling, ::PadTiling, ::RmsNormTiling, ::SoftMaxTiling, ::TopkTiling, ::UnPadTiling;

namespace AscendC {
enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};
namespace tiling {
AICPROF_LIBRARY_TILINGS
}
}  // namespace AscendC
