// The types, shapes and tensors that an operator's host code works with.
#pragma once

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "../aicprof/graph_types.h"

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
using ::aicprof::graph::DataType, ::aicprof::graph::Format;
using namespace ::aicprof::graph;

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        length = GetSizeByDataType(type);
        return true;
    }
};

class Shape {
public:
    Shape() {}
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }
    std::vector<int64_t> GetDims() const { return dims_; }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() {}
    Shape(std::initializer_list<int64_t> dims)
    {
        for (int64_t each : dims) AppendDim(each);
    }
    size_t GetDimNum() const { return count_; }
    void SetDimNum(size_t count) { count_ = std::min(count, kMaxDimNum); }
    int64_t GetDim(size_t index) const { return index < kMaxDimNum ? dims_[index] : kInvalidDimValue; }
    void SetDim(size_t index, int64_t size)
    {
        if (index < kMaxDimNum) dims_[index] = size;
    }
    Shape& AppendDim(int64_t size)
    {
        if (count_ < kMaxDimNum) dims_[count_++] = size;
        return *this;
    }
    int64_t& operator[](size_t index) { return dims_[index]; }
    const int64_t& operator[](size_t index) const { return dims_[index]; }
    bool IsScalar() const { return count_ == 0; }
    void SetScalar() { count_ = 0; }
    int64_t GetShapeSize() const
    {
        int64_t size = 1;
        for (size_t index = 0; index < count_; ++index) size *= dims_[index];
        return size;
    }
    bool operator==(const Shape& other) const
    {
        return std::equal(dims_, dims_ + count_, other.dims_, other.dims_ + other.count_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t count_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

// Only plain layouts are run, so the shape in memory is the original one.
struct StorageShape {
    const Shape& GetOriginShape() const { return shape_; }
    const Shape& GetStorageShape() const { return shape_; }
    Shape shape_;
};

struct Tensor : StorageShape {
    const StorageShape& GetShape() const { return *this; }
    int64_t GetShapeSize() const { return shape_.GetShapeSize(); }
    size_t GetSize() const { return GetShapeSize() * ge::GetSizeByDataType(type_); }
    ge::DataType GetDataType() const { return type_; }
    ge::Format GetStorageFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_; }
    template <typename T>
    const T* GetData() const
    {
        return reinterpret_cast<const T*>(data_.data());
    }
    const void* GetAddr() const { return data_.data(); }

    bool given_ = false;
    ge::DataType type_ = ge::DT_UNDEFINED;
    ge::Format format_ = ge::FORMAT_ND;
    std::string data_;
};
using CompileTimeTensorDesc = Tensor;

}  // namespace gert
