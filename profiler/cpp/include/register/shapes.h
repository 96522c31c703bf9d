// The types, shapes and tensors that an operator's host code works with.
#pragma once

#include "../aicprof/graph_types.h"
#include "secure_c.h"
#include "standard.h"

#define VAR_UNUSED __attribute__((unused))
#define AICPROF_EACH(name, number, bits) C_DT_##name = number,
enum C_DataType { AICPROF_DATA_TYPES(AICPROF_EACH) };
#undef AICPROF_EACH
#define AICPROF_EACH(name, number) C_FORMAT_##name = number,
enum C_Format { AICPROF_FORMATS(AICPROF_EACH) };
#undef AICPROF_EACH

namespace aicprof::graph {  // beside the types of their arguments, as host code calls them without `ge::`

constexpr int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
constexpr int64_t GetSizeInBytes(int64_t count, DataType type) { return (count * bits_in(type) + 7) / 8; }

}  // namespace aicprof::graph

namespace ge {

using std::function, std::string, std::vector;  // as in CANN
using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649,
                      GRAPH_NULL_PTR = 50331538, GRAPH_PARAM_OUT_OF_RANGE = 50331644;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
using ::aicprof::graph::DataType, ::aicprof::graph::Format;
using namespace ::aicprof::graph;

struct AscendString {
    AscendString(const char* text = "") : text_(text) {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    std::string text_;
};

// The types that a prototype allows for a tensor.
struct TensorType {
    explicit TensorType(DataType type) : types_{type} {}
    TensorType(std::initializer_list<DataType> types) : types_(types) {}
    std::vector<DataType> types_;
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        return length = GetSizeByDataType(type), bits_in(type) > 0;
    }
    static std::string DataTypeToSerialString(DataType type)
    {
#define AICPROF_EACH(name, number, bits) type == number ? "DT_" #name:
        return AICPROF_DATA_TYPES(AICPROF_EACH) "DT_UNDEFINED";
#undef AICPROF_EACH
    }
    static std::string FormatToSerialString(Format format)
    {
#define AICPROF_EACH(name, number) format == number ? #name:
        return AICPROF_FORMATS(AICPROF_EACH) "RESERVED";
#undef AICPROF_EACH
    }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
};

class Shape {
public:
    Shape() {}
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }
    graphStatus SetDim(size_t index, int64_t size)
    {
        if (index >= dims_.size()) return GRAPH_FAILED;
        return dims_[index] = size, GRAPH_SUCCESS;
    }
    std::vector<int64_t> GetDims() const { return dims_; }
    int64_t GetShapeSize() const
    {
        return std::accumulate(dims_.begin(), dims_.end(), int64_t{!dims_.empty()}, std::multiplies<>());
    }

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
        for (int64_t dim : dims) AppendDim(dim);
    }
    size_t GetDimNum() const { return count_; }
    void SetDimNum(size_t count) { count_ = std::min(count, kMaxDimNum); }
    int64_t GetDim(size_t index) const { return index < kMaxDimNum ? dims_[index] : kInvalidDimValue; }
    void SetDim(size_t index, int64_t size)
    {
        if (index < kMaxDimNum) dims_[index] = size, count_ = std::max(count_, index + 1);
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

// The strides of a view, in elements.
struct Stride : Shape {
    using Shape::Shape;
    int64_t GetStride(size_t index) const { return GetDim(index); }
    void SetStride(size_t index, int64_t stride) { SetDim(index, stride); }
    Stride& AppendStride(int64_t stride)
    {
        AppendDim(stride);
        return *this;
    }
};

// The shape that the caller means, and the one in memory.
struct StorageShape {
    StorageShape() {}
    StorageShape(std::initializer_list<int64_t> origin, std::initializer_list<int64_t> storage)
        : origin_(origin), storage_(storage)
    {}
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    const Shape& GetShape() const { return storage_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const
    {
        return origin_ == other.origin_ && storage_ == other.storage_;
    }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format GetStorageFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_ == ge::FORMAT_FRACTAL_NZ ? ge::FORMAT_ND : format_; }
    ge::Format format_ = ge::FORMAT_ND;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };
struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement where) { return where == kOnHost || where == kFollowing; }
    static bool IsOnDevice(TensorPlacement where) { return where == kOnDeviceHbm || where == kOnDeviceP2p; }
};

struct Tensor : StorageShape, StorageFormat {
    const StorageShape& GetShape() const { return *this; }
    const StorageFormat& GetFormat() const { return *this; }
    int64_t GetShapeSize() const { return storage_.GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type_); }
    ge::DataType GetDataType() const { return type_; }
    template <typename T>
    const T* GetData() const
    {
        return reinterpret_cast<const T*>(data_);
    }
    const void* GetAddr() const { return data_; }
    TensorPlacement GetPlacement() const { return data_ ? kOnHost : kOnDeviceHbm; }  // inputs are at hand here

    bool isShaped_ = false;
    ge::DataType type_ = ge::DT_UNDEFINED;
    const char* data_ = nullptr;
};
using CompileTimeTensorDesc = Tensor;

template <typename T>
struct Range {
    T* GetMin() const { return least_; }
    T* GetMax() const { return most_; }
    void SetMin(T* least) { least_ = least; }
    void SetMax(T* most) { most_ = most; }
    T *least_ = nullptr, *most_ = nullptr;
};

}  // namespace gert
