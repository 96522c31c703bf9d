// Fractals into L1, L0A and L0B: LoadData in 2-D, its other forms, and Fill.
#pragma once

#include "../basic/copies.h"

namespace AscendC {

struct LoadData2DParams {
    LoadData2DParams() {}
    LoadData2DParams(uint16_t start, uint8_t repeat, uint16_t stride, uint8_t, uint16_t gap, bool transposes,
                     uint8_t mode)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          repeatTimes(repeat),
          addrMode(mode),
          ifTranspose(transposes)
    {}
    uint16_t startIndex = 0, srcStride = 0, dstGap = 0;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
    bool ifTranspose = false;
    void describe() const
    {
        aicprof::list("LoadData2DParams", startIndex, repeatTimes, srcStride, dstGap, ifTranspose,
                      addrMode != 0);
    }
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() {}
    LoadData2dTransposeParams(uint16_t start, uint8_t repeat, uint16_t stride, uint16_t gap,
                              uint16_t fractalGap, uint8_t mode = 0)
        : startIndex(start),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fractalGap),
          repeatTimes(repeat),
          addrMode(mode)
    {}
    uint16_t startIndex = 0, srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t repeatTimes = 0, addrMode = 0;
    void describe() const
    {
        aicprof::list("LoadData2dTransposeParams", startIndex, repeatTimes, srcStride, dstGap, dstFracGap,
                      addrMode != 0);
    }
};

template <typename T, template <typename> class Src>
void LoadData(const LocalTensor<T>& dst, const Src<T>& src, const LoadData2DParams& params, AICPROF_AT)
{
    // The vendor's library passes addrMode on only from global memory to L1.
    LoadData2DParams sent = params;
    const auto target = static_cast<TPosition>(dst.GetPosition());
    if (sent.addrMode != 0 && (target == TPosition::A2 || target == TPosition::B2)) {
        aicprof::call(at, "Hazard", "discouraged",
                      AICPROF_TEXT("addrMode has no effect on a LoadData into L0A or L0B."),
                      AICPROF_TEXT("Leave it at 0."), "LoadData");
        sent.addrMode = 0;
    }
    aicprof::call(at, "LoadData", dst, src, sent);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, AICPROF_AT)
{
    aicprof::call(at, "LoadDataWithTranspose", dst, src, params);
}

template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices,
                        const LoadData2DParams& params, AICPROF_AT)
{
    static_assert(std::is_same_v<PrimT<T>, int8_t> && std::is_same_v<PrimT<U>, uint8_t>,
                  "LoadDataWithSparse takes int8_t, with indices in uint8_t");
    aicprof::call(at, "LoadDataWithSparse", dst, src, indices, params.startIndex, params.repeatTimes);
}

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() {}
    InitConstValueParams(uint16_t repeat, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeat), blockNum(blocks), dstGap(gap), initValue(value)
    {}
    InitConstValueParams(uint16_t repeat, T value) : repeatTimes(repeat), initValue(value) {}
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};

template <typename T, typename U = PrimT<T>>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<aicprof::Same<U>>& p, AICPROF_AT)
{
    aicprof::call(at, "Fill", dst, aicprof::Scalar{p.initValue}, p.repeatTimes, p.blockNum, p.dstGap);
}
template <typename T, typename U = PrimT<T>>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<aicprof::Same<U>>& params,
                    AICPROF_AT)
{
    Fill(dst, params, at);
}

}  // namespace AscendC
