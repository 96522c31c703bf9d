// What a tiling function and shape inference are given. operator_host.cpp fills it in.
#pragma once

#include "../tiling/platform/platform_infos.h"
#include "attributes.h"
#include "shapes.h"

namespace AscendC {}

namespace gert {

struct TilingData {
    void* GetData() { return bytes_.data(); }
    const void* GetData() const { return bytes_.data(); }
    size_t GetCapacity() const { return bytes_.size(); }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    template <typename T>
    ge::graphStatus Append(const T* values, size_t count)
    {
        if (size_ + count * sizeof(T) > bytes_.size()) return ge::GRAPH_FAILED;
        std::memcpy(&bytes_[size_], values, count * sizeof(T));
        return size_ += count * sizeof(T), ge::GRAPH_SUCCESS;
    }
    template <typename T>
    ge::graphStatus Append(const T& value)
    {
        return Append(&value, 1);
    }
    std::string bytes_ = std::string(1 << 18, '\0');
    size_t size_ = 0;
};

// The tensors of one input or output of the definition: none if it is left out, and several if it is a list.
struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return start_; }
    size_t GetInstanceNum() const { return count_; }
    size_t start_, count_;
};

// A plain index counts tensors, and as in an aclnn call an optional input that is left out keeps its place.
// The index of a Required, Optional or Dynamic call counts the inputs of the definition.
struct Node {
    const Node* GetComputeNodeInfo() const { return this; }
    const RuntimeAttrs* GetAttrs() const { return &attrs_; }
    const char* GetNodeName() const { return name_; }
    const char* GetNodeType() const { return name_; }
    size_t GetComputeNodeInputNum() const { return inputs_.size(); }
    size_t GetComputeNodeOutputNum() const { return outputs_.size(); }
    size_t GetInputsNum() const { return inputs_.size(); }
    size_t GetOutputsNum() const { return outputs_.size(); }
    size_t GetIrInputsNum() const { return inputPlaces_.size(); }
    size_t GetIrOutputsNum() const { return outputPlaces_.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const { return at(inputPlaces_, index); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const { return at(outputPlaces_, index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const { return at(inputPlaces_, index); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const { return at(outputPlaces_, index); }

    const Tensor* GetInputTensor(size_t index) const
    {
        return index < inputs_.size() && inputs_[index].isShaped_ ? &inputs_[index] : nullptr;
    }
    const Tensor* GetDynamicInputTensor(size_t index, size_t member) const
    {
        const AnchorInstanceInfo* place = GetInputInstanceInfo(index);
        return place && member < place->count_ ? &inputs_[place->start_ + member] : nullptr;
    }
    const Tensor* GetRequiredInputTensor(size_t index) const { return GetDynamicInputTensor(index, 0); }
    const Tensor* GetOptionalInputTensor(size_t index) const { return GetDynamicInputTensor(index, 0); }
    const Tensor* GetOutputDesc(size_t index) const { return at(outputs_, index); }
    const Tensor* GetInputTdInfo(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetOutputTdInfo(size_t index) const { return GetOutputDesc(index); }

// The four ways to ask for an input, each giving what `of` makes of the tensor or of a null pointer.
#define AICPROF_INPUT_CALLS(What, of)                                                           \
    auto GetInput##What(size_t index) const { return of(GetInputTensor(index)); }               \
    auto GetDynamicInput##What(size_t index, size_t member) const                               \
    {                                                                                           \
        return of(GetDynamicInputTensor(index, member));                                        \
    }                                                                                           \
    auto GetRequiredInput##What(size_t index) const { return GetDynamicInput##What(index, 0); } \
    auto GetOptionalInput##What(size_t index) const { return GetDynamicInput##What(index, 0); }
    AICPROF_INPUT_CALLS(Desc, static_cast<const Tensor*>)

    template <typename T>
    static const T* at(const std::vector<T>& all, size_t index)
    {
        return index < all.size() ? &all[index] : nullptr;
    }

    const char* name_ = "";
    std::vector<Tensor> inputs_, outputs_;
    std::vector<AnchorInstanceInfo> inputPlaces_, outputPlaces_;
    RuntimeAttrs attrs_;
};
using ComputeNodeInfo = Node;
using ExtendedKernelContext = Node;

struct InferShapeContext : Node {
    static const Shape* shape_of(const Tensor* tensor) { return tensor ? &tensor->origin_ : nullptr; }
    AICPROF_INPUT_CALLS(Shape, shape_of)
    // What is inferred for an output that the operator lacks, as the vendor's template does, goes nowhere.
    Shape* GetOutputShape(size_t index)
    {
        if (index >= outputs_.size()) return &spare_;
        outputs_[index].isShaped_ = true;
        return &outputs_[index].origin_;
    }
    Shape spare_;
};

struct InferDataTypeContext : Node {
    static ge::DataType type_of(const Tensor* tensor) { return tensor ? tensor->type_ : ge::DT_UNDEFINED; }
    AICPROF_INPUT_CALLS(DataType, type_of)
    ge::DataType GetOutputDataType(size_t index) const { return type_of(GetOutputDesc(index)); }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        if (index < outputs_.size()) outputs_[index].type_ = type;
        return ge::GRAPH_SUCCESS;
    }
};

// Only a graph with open sizes asks for ranges, so code that takes this is compiled and never run.
struct InferShapeRangeContext : Node {
    using Ranges = Range<Shape>;
    const Ranges* GetInputShapeRange(size_t) const { return nullptr; }
    const Ranges* GetOptionalInputShapeRange(size_t) const { return nullptr; }
    const Ranges* GetDynamicInputShapeRange(size_t, size_t) const { return nullptr; }
    Ranges* GetOutputShapeRange(size_t) { return nullptr; }
};

struct NodeOnChip : Node {
    fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }
    mutable fe::PlatFormInfos platform_;
    void* compileInfo_ = nullptr;
};

struct TilingParseContext : NodeOnChip {
    template <typename T>
    T* GetCompiledInfo()
    {
        return static_cast<T*>(compileInfo_);
    }
    const char* GetCompiledJson() const { return "{}"; }  // only operators in TBE have one
};

struct TilingContext : NodeOnChip {
    template <typename T = void>
    const T* GetCompileInfo() const
    {
        return static_cast<const T*>(compileInfo_);
    }
    AICPROF_INPUT_CALLS(Shape, static_cast<const StorageShape*>)
    const StorageShape* GetOutputShape(size_t index) const { return GetOutputDesc(index); }

    // Every tensor is contiguous here. CANN gives such a tensor no strides, and an offset of -1.
    static const Stride* stride_of(const Tensor*) { return nullptr; }
    static int64_t offset_of(const Tensor*) { return -1; }
    AICPROF_INPUT_CALLS(Stride, stride_of)
    AICPROF_INPUT_CALLS(Offset, offset_of)
    const Stride* GetOutputStride(size_t index) const { return stride_of(GetOutputDesc(index)); }
    int64_t GetOutputOffset(size_t index) const { return offset_of(GetOutputDesc(index)); }
    bool InputIsView(size_t index) const { return GetInputStride(index); }
    bool RequiredInputIsView(size_t index) const { return GetRequiredInputStride(index); }
    bool OptionalInputIsView(size_t index) const { return GetOptionalInputStride(index); }
    bool DynamicInputIsView(size_t index, size_t member) const
    {
        return GetDynamicInputStride(index, member);
    }
    bool OutputIsView(size_t index) const { return GetOutputStride(index); }

    TilingData* GetRawTilingData() const { return &tiling_; }
    template <typename T>
    T* GetTilingData()
    {
        tiling_.size_ = sizeof(T);
        return static_cast<T*>(tiling_.GetData());
    }
    ge::graphStatus SetBlockDim(uint32_t blocks, const char* file = __builtin_FILE(),
                                int line = __builtin_LINE())
    {
        blocks_ = blocks, blocksFile_ = file, blocksLine_ = line;
        return ge::GRAPH_SUCCESS;
    }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks, const char* file = __builtin_FILE(),
                                     int line = __builtin_LINE())
    {
        return SetBlockDim(blocks, file, line);
    }
    uint32_t GetBlockDim() const { return blocks_; }
    uint32_t GetSimdNumBlocks() const { return blocks_; }
    ge::graphStatus SetTilingKey(uint64_t key) { return key_ = key, ge::GRAPH_SUCCESS; }
    uint64_t GetTilingKey() const { return key_; }
    size_t* GetWorkspaceSizes(size_t count) { return workspaceCount_ = count, workspaces_; }
    size_t GetWorkspaceNum() const { return workspaceCount_; }
    int32_t GetDeterministic() const { return 0; }                     // which is the frameworks' default
    int32_t GetDeterministicLevel() const { return 0; }
    ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }  // outputs start as zeros anyway
    // A launch has the chip to itself here, and only chips with SIMT divide their local memory.
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }

    mutable TilingData tiling_;
    uint32_t blocks_ = 0;
    const char* blocksFile_ = "";  // where that was set
    int blocksLine_ = 0;
    uint64_t key_ = 0;
    size_t workspaces_[16] = {}, workspaceCount_ = 0;
};
#undef AICPROF_INPUT_CALLS

}  // namespace gert
