// An input or output that is a list of tensors. profiler/operators/interface/layouts.py writes its description.
#pragma once

#include "tensors.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* sizes) { sizes_ = sizes; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return sizes_[axis]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const
    {
        GlobalTensor<T> tensor;
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) size *= sizes_[axis];
        return tensor.SetGlobalBuffer(data_, size), tensor;
    }

    uint64_t* sizes_ = nullptr;
    uint32_t rank_ = 0, index_ = 0;
    T* data_ = nullptr;
};

// Its first word is the offset of the tensors' addresses. Before those, each tensor has a word with its rank
// and its index, and then its sizes. The first has the count in place of its index.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t = ~0u, uint32_t = ~0u) { Init(data); }
    void Init(void* data, uint32_t = ~0u, uint32_t = ~0u)
    {
        words_.SetGlobalBuffer(static_cast<uint64_t*>(data));
    }
    template <typename T>
    T* GetDataPtr(uint32_t index, AICPROF_AT) const
    {
        return reinterpret_cast<T*>(words_.GetValue(words_.GetValue(0, at) / sizeof(uint64_t) + index, at));
    }
    uint32_t GetSize(AICPROF_AT) const { return words_.GetValue(1, at) >> 32; }
    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, AICPROF_AT) const
    {
        desc.rank_ = words_.GetValue(1, at);  // the vendor's library takes all to have the same
        desc.index_ = index, desc.data_ = GetDataPtr<T>(index, at);
        const uint64_t first = 2 + index * (1 + max(desc.rank_, 1u));
        for (uint32_t axis = 0; desc.sizes_ && axis < desc.rank_; ++axis)
            desc.sizes_[axis] = words_.GetValue(first + axis, at);
    }

private:
    GlobalTensor<uint64_t> words_;
};

}  // namespace AscendC
