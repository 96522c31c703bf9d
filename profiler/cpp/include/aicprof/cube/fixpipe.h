// Copies out of L0C: Fixpipe, the DataCopy that is its bare instruction, and the registers of that.
#pragma once

#include "mmad.h"

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;  // only later chips have that path, and COLUMN_MAJOR
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    FixpipeParamsV220() {}
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu,
                      QuantMode_t mode = NoQuant, int64_t scale = 0, uint16_t matrices = 1,
                      uint16_t srcMatrix = 0, uint16_t dstMatrix = 0, uint8_t flag = 0, bool splits = false)
        : nSize(n),
          mSize(m),
          srcStride(src),
          ndNum(matrices),
          srcNdStride(srcMatrix),
          dstNdStride(dstMatrix),
          dstStride(dst),
          deqScalar(scale),
          quantPre(mode),
          unitFlag(flag),
          reluEn(relu),
          isChannelSplit(splits)
    {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0, ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint32_t dstStride = 0;
    uint64_t deqScalar = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t unitFlag = 0;
    bool reluEn = false, isChannelSplit = false;
};
using FixpipeParamsM300 = FixpipeParamsV220;

}  // namespace AscendC

namespace aicprof {

struct Fixing {
    const AscendC::FixpipeParamsV220& p;
    bool keepsFractals;
    void describe() const
    {
        list("FixpipeParams", p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluEn, p.quantPre, p.deqScalar,
             p.ndNum, p.srcNdStride, p.dstNdStride, p.unitFlag, p.isChannelSplit, keepsFractals);
    }
};

}  // namespace aicprof

namespace AscendC {

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params, AICPROF_AT)
{
    static_assert(!config.isToUB && config.format != CO2Layout::COLUMN_MAJOR,
                  "Fixpipe cannot write into UB, or column by column, on this chip");
    aicprof::call(at, "Fixpipe", dst, aicprof::in_l0c(at, src),
                  aicprof::Fixing{params, config.format == CO2Layout::NZ});
}
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename S = uint64_t,
          template <typename> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& scales,
             const FixpipeParamsV220& params, AICPROF_AT)
{
    static_assert(!config.isToUB && config.format != CO2Layout::COLUMN_MAJOR,
                  "Fixpipe cannot write into UB, or column by column, on this chip");
    static_assert(std::is_same_v<PrimT<S>, uint64_t>, "the scales of Fixpipe are uint64_t");
    aicprof::call(at, "Fixpipe", dst, aicprof::in_l0c(at, src),
                  aicprof::Fixing{params, config.format == CO2Layout::NZ}, scales);
}

// The older parameters, which count a burst for each column of fractals, in 32 B, and the gaps between those.
struct QuantParams {
    QuantParams(QuantMode_t mode = NoQuant, uint64_t scale = 0) : quantPre(mode), deqScalar(scale) {}
    QuantMode_t quantPre;
    uint64_t deqScalar;
};
struct Nz2NdParams {
    Nz2NdParams() {}
    Nz2NdParams(bool toRows, uint16_t matrices, uint16_t srcMatrix, uint16_t dstMatrix, uint16_t n)
        : nz2ndEn(toRows), ndNum(matrices), srcNdStride(srcMatrix), dstNdStride(dstMatrix), originalNSize(n)
    {}
    bool nz2ndEn = false;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};
template <typename T>
struct FixpipeParams {
    FixpipeParams() {}
    FixpipeParams(uint16_t bursts, uint16_t length, uint16_t src, uint32_t dst)
        : cburstNum(bursts), burstLen(length), srcStride(src), dstStride(dst)
    {}
    uint16_t cburstNum = 1, burstLen = 1, srcStride = 0;
    uint32_t dstStride = 0;
    QuantParams quantParams;
    Nz2NdParams nz2ndParams;
    bool reluEn = false;
    uint8_t unitFlag = 0;

    FixpipeParamsV220 newer_(uint32_t dstBytes) const
    {
        const Nz2NdParams& nd = nz2ndParams;
        const uint16_t rows = burstLen / 2, columns = nd.nz2ndEn ? nd.originalNSize : cburstNum * BLOCK_CUBE;
        return FixpipeParamsV220(columns, rows, srcStride * BLOCK_CUBE + AlignUp(rows, BLOCK_CUBE),
                                 nd.nz2ndEn ? dstStride : dstStride + burstLen * dstBytes / 4, reluEn,
                                 quantParams.quantPre, quantParams.deqScalar, nd.ndNum, nd.srcNdStride,
                                 nd.dstNdStride, unitFlag);
    }
};

template <typename T, typename U, typename S, template <typename> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParams<S>& p, AICPROF_AT)
{
    aicprof::call(at, "Fixpipe", dst, aicprof::in_l0c(at, src),
                  aicprof::Fixing{p.newer_(sizeof(PrimT<T>)), !p.nz2ndParams.nz2ndEn});
}
template <typename T, typename U, typename S, typename V, template <typename> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& scales,
             const FixpipeParams<V>& p, AICPROF_AT)
{
    aicprof::call(at, "Fixpipe", dst, aicprof::in_l0c(at, src),
                  aicprof::Fixing{p.newer_(sizeof(PrimT<T>)), !p.nz2ndParams.nz2ndEn}, scales);
}

// Fixpipe again, spelt as a DataCopy that takes the rest of its settings from the calls after it.
struct DataCopyCO12DstParams {
    DataCopyCO12DstParams() {}
    DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dst, uint16_t src, QuantMode_t mode, uint8_t relu,
                          bool splits, bool toRows)
        : nSize(n),
          mSize(m),
          srcStride(src),
          dstStride(dst),
          quantPre(mode),
          reluPre(relu),
          channelSplit(splits),
          nz2ndEn(toRows)
    {}
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t sid = 0, unitFlag = 0, reluPre = 0, clipReluPre = 0, eltWiseOp = 0;
    bool channelSplit = false, nz2ndEn = false;
};

template <typename T, typename U, template <typename> class Dst>
void DataCopy(const Dst<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, AICPROF_AT)
{
    if (p.reluPre > 1) aicprof::call(at, "Unsupported", AICPROF_TEXT("a reluPre other than 0 and 1"));
    if (p.clipReluPre || p.eltWiseOp)
        aicprof::call(at, "Unsupported", AICPROF_TEXT("clipReluPre or eltWiseOp, which only the 310B has"));
    FixpipeParamsV220 params(p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluPre, p.quantPre, 0, 1, 0, 0,
                             p.unitFlag, p.channelSplit);
    aicprof::call(at, "FixpipeAsSet", dst, aicprof::in_l0c(at, src),
                  aicprof::Fixing{params, !p.nz2ndEn});
}
inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t srcStride, uint16_t dstStride, AICPROF_AT)
{
    aicprof::call(at, "SetFixpipeMatrices", matrices, srcStride, dstStride);
}
inline void SetFixpipePreQuantFlag(uint64_t scale, AICPROF_AT)
{
    aicprof::call(at, "SetFixpipeScale", scale);
}
template <typename T, bool setsRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clearsUnitFlags = false, AICPROF_AT)
{
    if (setsRelu) aicprof::call(at, "Unsupported", AICPROF_TEXT("SetFixPipeConfig with a tensor for Relu"));
    if (scales.position() == TPosition::MAX)
        aicprof::call(at, "SetFixpipeScales", nullptr, clearsUnitFlags);
    else
        aicprof::call(at, "SetFixpipeScales", scales, clearsUnitFlags);
}
// The first tensor is reserved.
template <typename T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& scales, bool clearsUnitFlags = false,
                      AICPROF_AT)
{
    SetFixPipeConfig(scales, clearsUnitFlags, at);
}

// The library's internal forms, which take a register's bits.
inline void SetNdParaImpl(uint64_t word, AICPROF_AT)
{
    SetFixpipeNz2ndFlag(word & 0xFFFF, word >> 16 & 0xFFFF, word >> 32 & 0xFFFF, at);
}
inline void SetQuantPreImpl(uint64_t word, AICPROF_AT) { SetFixpipePreQuantFlag(word, at); }

}  // namespace AscendC
