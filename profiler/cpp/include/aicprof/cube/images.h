// LoadData in 3-D, which unfolds an image, and the registers that it reads.
#pragma once

#include "../basic/copies.h"

namespace AscendC {

template <typename T>
struct LoadData3DParamsV2 {
    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t pads[4], uint16_t h, uint16_t w, uint16_t channels, uint16_t k,
                       uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH,
                       uint8_t tapsW, uint8_t tapsH, uint8_t spreadW, uint8_t spreadH, bool transposes,
                       bool smallK, T padding, bool wide = false, bool tall = false, bool second = false)
        : padList{pads[0], pads[1], pads[2], pads[3]},
          l1H(h),
          l1W(w),
          channelSize(channels),
          kExtension(k),
          mExtension(m),
          kStartPt(kStart),
          mStartPt(mStart),
          strideW(stepW),
          strideH(stepH),
          filterW(tapsW),
          filterH(tapsH),
          dilationFilterW(spreadW),
          dilationFilterH(spreadH),
          enTranspose(transposes),
          enSmallK(smallK),
          filterSizeW(wide),
          filterSizeH(tall),
          fMatrixCtrl(second),
          padValue(padding)
    {}
    uint8_t padList[4] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    T padValue{};
    void describe() const
    {
        aicprof::list("LoadData3DParams", l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt,
                      strideW, strideH, filterW + 256 * filterSizeW, filterH + 256 * filterSizeH,
                      dilationFilterW, dilationFilterH, enTranspose, aicprof::Scalar{padValue},
                      aicprof::Each{padList, 4});
    }
};

// `extConfig` has 16 bits each of kExtension, mExtension, kStartPt and mStartPt. `filterConfig` has 8 bits
// each of the width and the height of the stride, of the filter and of the dilation.
struct LoadData3DParamsV2Pro {
    LoadData3DParamsV2Pro() {}
    LoadData3DParamsV2Pro(uint16_t channels, bool transposes, bool smallK, bool wide, bool tall, bool second,
                          uint64_t extents, uint64_t filter)
        : channelSize(channels),
          enTranspose(transposes),
          enSmallK(smallK),
          filterSizeW(wide),
          filterSizeH(tall),
          fMatrixCtrl(second),
          extConfig(extents),
          filterConfig(filter)
    {}
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;
};

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

// enSmallK has no effect on these chips.
template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG,
          typename U = PrimT<T>>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<aicprof::Same<U>>& params, AICPROF_AT)
{
    aicprof::call(at, "LoadImage", dst, src, params, config.isSetFMatrix, config.isSetPadding,
                  params.fMatrixCtrl);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& given,
              AICPROF_AT)
{
    LoadData3DParamsV2<PrimT<T>> p;
    const uint64_t extents = given.extConfig, filter = given.filterConfig;
    p.channelSize = given.channelSize, p.enTranspose = given.enTranspose;
    p.filterSizeW = given.filterSizeW, p.filterSizeH = given.filterSizeH;
    p.kExtension = extents & 0xFFFF, p.mExtension = extents >> 16 & 0xFFFF;
    p.kStartPt = extents >> 32 & 0xFFFF, p.mStartPt = extents >> 48;
    p.strideW = filter & 0xFF, p.strideH = filter >> 8 & 0xFF;
    p.filterW = filter >> 16 & 0xFF, p.filterH = filter >> 24 & 0xFF;
    p.dilationFilterW = filter >> 32 & 0xFF, p.dilationFilterH = filter >> 40 & 0xFF;
    aicprof::call(at, "LoadImage", dst, src, p, false, false, given.fMatrixCtrl);
}

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t pads[4], FmatrixMode side, AICPROF_AT)
{
    aicprof::call(at, "SetFmatrix", height, width, aicprof::Each{pads, 4},
                  side == FmatrixMode::FMATRIX_RIGHT);
}

template <typename T>
void SetLoadDataPaddingValue(T value, AICPROF_AT)
{
    aicprof::call(at, "SetLoadDataPaddingValue", aicprof::Scalar{value});
}

struct LoadDataRepeatParam {
    LoadDataRepeatParam() {}
    LoadDataRepeatParam(uint16_t stride, uint8_t times, uint8_t mode)
        : repeatStride(stride), repeatTime(times), repeatMode(mode)
    {}
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0, reserved = 0;
};
inline void SetLoadDataRepeat(const LoadDataRepeatParam& params, AICPROF_AT)
{
    aicprof::call(at, "SetLoadDataRepeat", params.repeatStride, params.repeatTime, params.repeatMode);
}
inline void SetLoadDataBoundary(uint32_t bytes, AICPROF_AT)
{
    aicprof::call(at, "SetLoadDataBoundary", bytes);
}

// The library's internal forms, which its own operators use.
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t pads[4], AICPROF_AT)
{
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_LEFT, at);
}
inline void Load3DSetFMatrixBCal(uint16_t height, uint16_t width, const uint8_t pads[4], AICPROF_AT)
{
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_RIGHT, at);
}
template <typename T>
void Load3DSetPaddingCal(T value, AICPROF_AT)
{
    SetLoadDataPaddingValue(value, at);
}
template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG>
void LoadDataImpl(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                  const LoadData3DParamsV2<aicprof::Same<PrimT<T>>>& params, AICPROF_AT)
{
    LoadData<T, config>(dst, src, params, at);
}

}  // namespace AscendC
