// What a tiling function and shape inference are given. operator_host.cpp fills it in.
#pragma once

#include "shapes.h"

namespace fe {
struct PlatFormInfos;
}

namespace gert {

struct ContinuousVector {
    size_t GetSize() const { return count_; }
    const void* GetData() const { return bytes_.data(); }
    size_t count_ = 0;
    std::string bytes_;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

struct RuntimeAttrs {
    struct Value : ContinuousVector {
        bool isList = false;
    };

    size_t GetAttrNum() const { return values_.size(); }
    template <typename T>
    const T* GetAttrPointer(size_t index) const
    {
        if (index >= values_.size()) return nullptr;
        const Value& value = values_[index];
        return static_cast<const T*>(value.isList ? static_cast<const ContinuousVector*>(&value)
                                                  : value.GetData());
    }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    const auto* GetListInt(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }
    const auto* GetListFloat(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }

    std::vector<Value> values_;
};

struct TilingData {
    void* GetData() { return bytes_.data(); }
    size_t GetCapacity() const { return bytes_.size(); }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    std::string bytes_ = std::string(1 << 16, '\0');
    size_t size_ = 0;
};

struct Node {
    const RuntimeAttrs* GetAttrs() const { return &attrs_; }
    const char* GetNodeName() const { return name_; }
    const char* GetNodeType() const { return name_; }
    size_t GetComputeNodeInputNum() const { return inputs_.size(); }
    size_t GetComputeNodeOutputNum() const { return outputs_.size(); }
    const Tensor* GetInputTensor(size_t index) const
    {
        return index < inputs_.size() && inputs_[index].given_ ? &inputs_[index] : nullptr;
    }
    const Tensor* GetRequiredInputTensor(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetOptionalInputTensor(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetInputDesc(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetRequiredInputDesc(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetOptionalInputDesc(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetOutputDesc(size_t index) const
    {
        return index < outputs_.size() ? &outputs_[index] : nullptr;
    }

    const char* name_ = "";
    std::vector<Tensor> inputs_, outputs_;
    RuntimeAttrs attrs_;
};

struct InferShapeContext : Node {
    const Shape* GetInputShape(size_t index) const
    {
        return GetInputTensor(index) ? &inputs_[index].shape_ : nullptr;
    }
    const Shape* GetRequiredInputShape(size_t index) const { return GetInputShape(index); }
    const Shape* GetOptionalInputShape(size_t index) const { return GetInputShape(index); }
    // What is inferred for an output that the operator lacks, as the vendor's template does, goes nowhere.
    Shape* GetOutputShape(size_t index)
    {
        if (index >= outputs_.size()) return &spare_;
        outputs_[index].given_ = true;
        return &outputs_[index].shape_;
    }
    Shape spare_;
};

struct InferDataTypeContext : Node {
    ge::DataType GetInputDataType(size_t index) const { return inputs_.at(index).type_; }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        if (index < outputs_.size()) outputs_[index].type_ = type;
        return ge::GRAPH_SUCCESS;
    }
};

struct TilingParseContext : Node {
    fe::PlatFormInfos* GetPlatformInfo() const { return (fe::PlatFormInfos*)this; }
    template <typename T>
    T* GetCompiledInfo()
    {
        return static_cast<T*>(compileInfo_);
    }
    void* compileInfo_ = nullptr;
};

struct TilingContext : TilingParseContext {
    template <typename T = void>
    const T* GetCompileInfo() const
    {
        return static_cast<const T*>(compileInfo_);
    }
    const StorageShape* GetInputShape(size_t index) const { return GetInputTensor(index); }
    const StorageShape* GetRequiredInputShape(size_t index) const { return GetInputTensor(index); }
    const StorageShape* GetOptionalInputShape(size_t index) const { return GetInputTensor(index); }
    const StorageShape* GetOutputShape(size_t index) const { return GetOutputDesc(index); }
    TilingData* GetRawTilingData() { return &tiling_; }
    template <typename T>
    T* GetTilingData()
    {
        tiling_.size_ = sizeof(T);
        return static_cast<T*>(tiling_.GetData());
    }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return blocks_ = blocks, ge::GRAPH_SUCCESS; }
    uint32_t GetBlockDim() const { return blocks_; }
    ge::graphStatus SetTilingKey(uint64_t key) { return key_ = key, ge::GRAPH_SUCCESS; }
    uint64_t GetTilingKey() const { return key_; }
    size_t* GetWorkspaceSizes(size_t) { return workspaces_; }
    ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }  // outputs start as zeros anyway
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }

    TilingData tiling_;
    uint32_t blocks_ = 0;
    uint64_t key_ = 0;
    size_t workspaces_[16] = {};
};

}  // namespace gert
