// LoadImageToLocal, and the settings with which it prepares a picture.
#pragma once

#include "../basic/copies.h"

namespace AscendC {

enum class AippInputFormat : uint8_t { YUV420SP_U8 = 0, XRGB8888_U8 = 1, RGB888_U8 = 4, YUV400_U8 = 9 };

template <typename T>
struct AippPaddingParams {
    uint32_t paddingMode = 0;
    T paddingValueCh0 = 0, paddingValueCh1 = 0, paddingValueCh2 = 0, paddingValueCh3 = 0;
};
struct AippSwapParams {
    bool isSwapRB = false, isSwapUV = false, isSwapAX = false;
};
struct AippSingleLineParams {
    bool isSingleLineCopy = false;
};
struct AippDataTypeConvParams {
    uint8_t dtcMeanCh0 = 0, dtcMeanCh1 = 0, dtcMeanCh2 = 0;
    half dtcMinCh0 = 0, dtcMinCh1 = 0, dtcMinCh2 = 0, dtcVarCh0 = 1, dtcVarCh1 = 1, dtcVarCh2 = 1;
    uint32_t dtcRoundMode = 0;
};
template <typename T>
struct AippChannelPaddingParams {
    uint32_t cPaddingMode = 0;
    T cPaddingValue = 0;
};
struct AippColorSpaceConvParams {
    bool isEnableCsc = false;
    int16_t cscMatrixR0C0 = 0, cscMatrixR0C1 = 0, cscMatrixR0C2 = 0, cscMatrixR1C0 = 0, cscMatrixR1C1 = 0,
            cscMatrixR1C2 = 0, cscMatrixR2C0 = 0, cscMatrixR2C1 = 0, cscMatrixR2C2 = 0;
    uint8_t cscBiasIn0 = 0, cscBiasIn1 = 0, cscBiasIn2 = 0, cscBiasOut0 = 0, cscBiasOut1 = 0, cscBiasOut2 = 0;
};
template <typename T>
struct AippParams {
    AippPaddingParams<T> paddingParams;
    AippSwapParams swapParams;
    AippSingleLineParams singleLineParams;
    AippDataTypeConvParams dtcParams;
    AippChannelPaddingParams<T> cPaddingParams;
    AippColorSpaceConvParams cscParams;
};

template <typename T, typename U>
void SetAippFunctions(const GlobalTensor<T>& picture, const GlobalTensor<T>& chroma, AippInputFormat format,
                      const AippParams<U>& config, AICPROF_AT)
{
    using aicprof::Each, aicprof::Scalar;
    const auto& [padding, swaps, lines, conversion, channels, colours] = config;
    if (colours.isEnableCsc || conversion.dtcRoundMode)
        aicprof::call(at, "Unsupported", AICPROF_TEXT("AIPP's conversion of colours, or its dtcRoundMode"));
    const bool hasPlanes = format == AippInputFormat::YUV420SP_U8,
               hasX = format == AippInputFormat::XRGB8888_U8;
    const bool isRgb = hasX || format == AippInputFormat::RGB888_U8;
    const int red = hasX && swaps.isSwapAX, blue = red + 2;
    const int rgb[] = {swaps.isSwapRB ? blue : red, red + 1, swaps.isSwapRB ? red : blue};
    const int uv[] = {swaps.isSwapUV, !swaps.isSwapUV}, grey[] = {0};
    const Scalar<U> values[] = {{padding.paddingValueCh0},
                                {padding.paddingValueCh1},
                                {padding.paddingValueCh2},
                                {padding.paddingValueCh3}};
    const uint8_t mean[] = {conversion.dtcMeanCh0, conversion.dtcMeanCh1, conversion.dtcMeanCh2};
    const Scalar<half> least[] = {{conversion.dtcMinCh0}, {conversion.dtcMinCh1}, {conversion.dtcMinCh2}};
    const Scalar<half> factor[] = {{conversion.dtcVarCh0}, {conversion.dtcVarCh1}, {conversion.dtcVarCh2}};
    aicprof::call(at, "SetAippFunctions", picture, isRgb ? 3 + hasX : 1,
                  isRgb       ? Each{rgb, 3}
                  : hasPlanes ? Each{uv, 2}
                              : Each{grey, 1},
                  lines.isSingleLineCopy, padding.paddingMode, Each{values, 4}, Each{mean, 3}, Each{least, 3},
                  Each{factor, 3}, channels.cPaddingMode != 0, Scalar{channels.cPaddingValue});
    if (hasPlanes) aicprof::call(at, "SetAippChroma", chroma);
}
template <typename T, typename U>
void SetAippFunctions(const GlobalTensor<T>& picture, AippInputFormat format, const AippParams<U>& config,
                      AICPROF_AT)
{
    if (format == AippInputFormat::YUV420SP_U8)
        aicprof::call(at, "Fault", AICPROF_TEXT("a picture in YUV420SP has two planes: give both"));
    SetAippFunctions(picture, picture, format, config, at);
}

struct LoadImageToLocalParams {
    uint16_t horizSize = 0, vertSize = 0, horizStartPos = 0, vertStartPos = 0, srcHorizSize = 0;
    uint8_t topPadSize = 0, botPadSize = 0;
    uint16_t leftPadSize = 0, rightPadSize = 0;
    uint8_t sid = 0;

    LoadImageToLocalParams() {}
    LoadImageToLocalParams(uint16_t width, uint16_t height, uint16_t x, uint16_t y, uint16_t pictureWidth,
                           uint8_t top, uint8_t bottom, uint16_t left, uint16_t right)
        : horizSize(width),
          vertSize(height),
          horizStartPos(x),
          vertStartPos(y),
          srcHorizSize(pictureWidth),
          topPadSize(top),
          botPadSize(bottom),
          leftPadSize(left),
          rightPadSize(right)
    {}
    void describe() const
    {
        aicprof::list("Tuple", horizSize, vertSize, horizStartPos, vertStartPos, srcHorizSize, topPadSize,
                      botPadSize, leftPadSize, rightPadSize);
    }
};

template <typename T>
void LoadImageToLocal(const LocalTensor<T>& dst, const LoadImageToLocalParams& params, AICPROF_AT)
{
    aicprof::call(at, "LoadImageToLocal", dst, params);
}

}  // namespace AscendC
