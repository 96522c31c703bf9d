// DataCopy and DataCopyPad, and the atomic modes that change what they write.
#pragma once

#include "../tensors.h"

namespace AscendC {

struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t length, uint16_t src, uint16_t dst)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst)
    {}
    uint16_t blockCount = 1, blockLen = 0;
    union {
        uint16_t srcStride = 0, srcGap;
    };
    union {
        uint16_t dstStride = 0, dstGap;
    };
    void describe() const { aicprof::list("DataCopyParams", blockCount, blockLen, srcStride, dstStride); }
};

struct DataCopyExtParams {
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t count, uint32_t length, uint32_t src, uint32_t dst, uint32_t)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst)
    {}
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
    void describe() const { aicprof::list("DataCopyExtParams", blockCount, blockLen, srcStride, dstStride); }
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value)
    {}
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
    void describe() const
    {
        using Sent = std::conditional_t<std::is_same_v<T, aicprof::Int4>, uint8_t, T>;
        aicprof::list("DataCopyPadExtParams", isPad, leftPadding, rightPadding,
                      aicprof::Scalar{aicprof::bits_of<Sent>(paddingValue)});
    }
};
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {  // its value is an element's bits
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

struct Nd2NzParams {
    Nd2NzParams() {}
    Nd2NzParams(uint16_t matrices, uint16_t n, uint16_t d, uint16_t srcMatrix, uint16_t srcD,
                uint16_t c0Stride, uint16_t nStride, uint16_t dstMatrix)
        : ndNum(matrices),
          nValue(n),
          dValue(d),
          srcNdMatrixStride(srcMatrix),
          srcDValue(srcD),
          dstNzC0Stride(c0Stride),
          dstNzNStride(nStride),
          dstNzMatrixStride(dstMatrix)
    {}
    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0, dstNzC0Stride = 0,
             dstNzNStride = 0, dstNzMatrixStride = 0;
    void describe() const
    {
        aicprof::list("Nd2NzParams", nValue, dValue, srcDValue, dstNzC0Stride, dstNzNStride, ndNum,
                      srcNdMatrixStride, dstNzMatrixStride);
    }
};

struct Nz2NdParamsFull {
    Nz2NdParamsFull() {}
    Nz2NdParamsFull(uint16_t matrices, uint16_t n, uint16_t d, uint16_t srcMatrix, uint16_t srcN,
                    uint16_t dstD, uint16_t dstMatrix)
        : ndNum(matrices),
          nValue(n),
          dValue(d),
          srcNdMatrixStride(srcMatrix),
          srcNStride(srcN),
          dstDStride(dstD),
          dstNdMatrixStride(dstMatrix)
    {}
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0,
             dstNdMatrixStride = 1;
    void describe() const
    {
        aicprof::list("Nz2NdParams", ndNum, nValue, dValue, srcNdMatrixStride, srcNStride, dstDStride,
                      dstNdMatrixStride);
    }
};

struct SliceInfo {
    SliceInfo() {}
    SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t extent = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(extent)
    {}
    uint32_t startIndex = 0, endIndex = ONE_BLK_SIZE - 1, stride = 0, burstLen = ONE_BLK_SIZE, shapeValue = 0;
    void describe() const { aicprof::list("SliceInfo", startIndex, endIndex, stride, burstLen, shapeValue); }
};

#define AICPROF_COPY(Name, Dst, Src, Size)                                        \
    template <typename T>                                                         \
    void Name(const Dst<T>& dst, const Src<T>& src, const Size& size, AICPROF_AT) \
    {                                                                             \
        aicprof::call(at, #Name, dst, src, size);                                 \
    }
AICPROF_COPY(DataCopy, LocalTensor, GlobalTensor, uint32_t)
AICPROF_COPY(DataCopy, GlobalTensor, LocalTensor, uint32_t)
AICPROF_COPY(DataCopy, LocalTensor, LocalTensor, uint32_t)
AICPROF_COPY(DataCopy, LocalTensor, GlobalTensor, DataCopyParams)
AICPROF_COPY(DataCopy, GlobalTensor, LocalTensor, DataCopyParams)
AICPROF_COPY(DataCopy, LocalTensor, LocalTensor, DataCopyParams)
AICPROF_COPY(DataCopy, LocalTensor, GlobalTensor, Nd2NzParams)
AICPROF_COPY(DataCopy, LocalTensor, LocalTensor, Nd2NzParams)
AICPROF_COPY(DataCopy, GlobalTensor, LocalTensor, Nz2NdParamsFull)
AICPROF_COPY(DataCopyPad, GlobalTensor, LocalTensor, DataCopyExtParams)
#undef AICPROF_COPY

// Only a bias changes its type on the way.
template <typename T, typename U>
void DataCopy(const LocalTensor<T>& bias, const LocalTensor<U>& src, const DataCopyParams& rows, AICPROF_AT)
{
    aicprof::call(at, "DataCopy", bias, src, rows);
}

// These steer the paths between L0C and UB, which only older chips have. On other paths they have no effect.
enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL,
    BLOCK_MODE_MATRIX,
    BLOCK_MODE_VECTOR,
    BLOCK_MODE_SMALL_CHANNEL,
    BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    int padMode = 0;
    uint64_t padValue = 0, deqTensorAddr = 0;

    DataCopyEnhancedParams() {}
    DataCopyEnhancedParams(BlockMode mode, DeqScale scale, uint64_t factor, uint8_t store, bool relu, int pad,
                           uint64_t padding)
        : blockMode(mode),
          deqScale(scale),
          deqValue(factor),
          sidStoreMode(store),
          isRelu(relu),
          padMode(pad),
          padValue(padding)
    {}
};
template <typename T, typename U, template <typename> class Dst, template <typename> class Src>
void DataCopy(const Dst<T>& dst, const Src<U>& src, const DataCopyParams& rows, const DataCopyEnhancedParams&,
              AICPROF_AT)
{
    aicprof::call(at, "DataCopy", dst, src, rows);
}

template <typename T, template <typename> class Dst, template <typename> class Src>
void DataCopy(const Dst<T>& dst, const Src<T>& src, const SliceInfo dstAxes[], const SliceInfo srcAxes[],
              uint32_t dims = 1, AICPROF_AT)
{
    SliceInfo into[K_MAX_DIM], from[K_MAX_DIM];
    if (dims > K_MAX_DIM) aicprof::call(at, "Fault", AICPROF_TEXT("a slice has at most 8 axes"));
    for (uint32_t dim = 0; dim < dims; ++dim) {
        into[dim] = dstAxes[dim];
        from[dim] = srcAxes[dim];
        if (srcAxes[0].shapeValue != 0) continue;
        into[dim].shapeValue = dst.shapeInfo_.shape[dim];
        from[dim].shapeValue = src.shapeInfo_.shape[dim];
    }
    aicprof::call(at, "DataCopySlices", dst, src, aicprof::Each{into, dims}, aicprof::Each{from, dims});
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& rows,
                 const DataCopyPadExtParams<aicprof::Same<PrimT<T>>>& pad, AICPROF_AT)
{
    aicprof::call(at, "DataCopyPad", dst, src, rows, pad);
}

// With DataCopyParams, DataCopyPad still counts in bytes.
template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& rows,
                 const DataCopyPadParams& pad, AICPROF_AT)
{
    aicprof::call(at, "DataCopyPad", dst, src,
                  DataCopyExtParams{rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride, 0}, pad);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows,
                 AICPROF_AT)
{
    DataCopyPad(dst, src,
                DataCopyExtParams{rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride, 0}, at);
}

// From UB to L1: `rows` go to global memory, and `matrix` comes back from there.
template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& rows,
                 const Nd2NzParams& matrix, AICPROF_AT)
{
    aicprof::call(at, "DataCopyPadToL1", dst, src, rows, matrix);
}
template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows,
                 const Nd2NzParams& matrix, AICPROF_AT)
{
    DataCopyPad(dst, src,
                DataCopyExtParams{rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride, 0}, matrix,
                at);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value, AICPROF_AT)
{
    aicprof::call(at, "SetPadValue", aicprof::Scalar{value});
}

template <typename T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t size, aicprof::Same<T> value = 0, AICPROF_AT)
{
    aicprof::call(at, "InitOutput", dst, size, aicprof::Scalar{value});
}
template <typename T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t size, aicprof::Same<T> value, AICPROF_AT)
{
    aicprof::call(at, "InitOutput", dst, size, aicprof::Scalar{value});
}
template <typename T>
void Fill(const GlobalTensor<T>& dst, uint64_t size, aicprof::Same<T> value, AICPROF_AT)
{
    InitGlobalMemory(dst, size, value, at);
}

#define AICPROF_ATOMIC(Name, how)                                     \
    template <typename T>                                             \
    void Name(AICPROF_AT)                                             \
    {                                                                 \
        aicprof::call(at, "SetAtomic", how, aicprof::type_name<T>()); \
    }
AICPROF_ATOMIC(SetAtomicAdd, "add")
AICPROF_ATOMIC(SetAtomicMax, "max")
AICPROF_ATOMIC(SetAtomicMin, "min")
#undef AICPROF_ATOMIC
inline void DisableDmaAtomic(AICPROF_AT) { aicprof::call(at, "SetAtomic", nullptr, "float"); }
inline void SetAtomicNone(AICPROF_AT) { DisableDmaAtomic(at); }

}  // namespace AscendC
