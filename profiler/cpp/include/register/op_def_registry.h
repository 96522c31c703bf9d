// An operator's definition: its tensors, its attributes, its functions and its chips.
#pragma once

#include <deque>

#include "op_cpu_def.h"
#include "op_impl_registry.h"
#include "tilingdata_base.h"
#include "tuning_bank.h"

// Only a graph asks an operator whether it supports a node, so such a function is never run.
namespace ge {
class Operator;
}
namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&,
                                                  ge::AscendString&);
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const char*, const char*, const void*) {}
};
}  // namespace optiling
#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class CommentSection { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    ScalarType type;
    double value;
};

struct OpParamDef {
    OpParamDef& ParamType(Option given) { return option = given, *this; }
    OpParamDef& DataType(std::vector<ge::DataType> given) { return types = given, *this; }
    OpParamDef& DataTypeList(std::vector<ge::DataType> given) { return anyType = true, DataType(given); }
    OpParamDef& Format(std::vector<ge::Format> given) { return formats = given, *this; }
    OpParamDef& FormatList(std::vector<ge::Format> given) { return anyFormat = true, Format(given); }
    OpParamDef& Follow(const char* other, FollowType what = FollowType::ALL)
    {
        if (what == FollowType::ALL || what == FollowType::DTYPE) typeOf = other;
        if (what == FollowType::ALL || what == FollowType::SHAPE) shapeOf = other;
        return *this;
    }
    OpParamDef& To(const char* other) { return typeOf = types.empty() ? other : "", *this; }
    OpParamDef& To(ge::DataType type) { return types.empty() ? DataTypeList({type}) : *this; }
    OpParamDef& InitValue(uint64_t value) { return initial = {static_cast<double>(value)}, *this; }
    OpParamDef& InitValue(const ScalarVar& value) { return initial = {value.value}, *this; }
    OpParamDef& InitValue(const std::vector<ScalarVar>& values)
    {
        for (const ScalarVar& scalar : values) initial.push_back(scalar.value);
        return *this;
    }
    OpParamDef& OutputShapeDependOnCompute() { return form = "shaped by the kernel", *this; }
    OpParamDef& Scalar() { return form = "scalar", *this; }
    OpParamDef& ScalarList() { return form = "scalars", *this; }
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL) { return form = "values", *this; }
    OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    AICPROF_PASS(OpParamDef, AutoContiguous)
    AICPROF_PASS(OpParamDef, IgnoreContiguous)
    AICPROF_PASS(OpParamDef, Version)
    AICPROF_PASS(OpParamDef, Comment)

    std::string name, typeOf, shapeOf, form = "tensor";
    Option option = REQUIRED;
    std::vector<ge::DataType> types;
    std::vector<ge::Format> formats;
    bool anyType = false, anyFormat = false;
    std::vector<double> initial;
};

struct OpAttrDef {
    OpAttrDef& AttrType(Option given) { return option = given, *this; }
    OpAttrDef& Int() { return set<int64_t>("int", {}); }
    OpAttrDef& Int(int64_t value) { return set("int", std::vector{value}); }
    OpAttrDef& Float() { return set<float>("float", {}); }
    OpAttrDef& Float(float value) { return set("float", std::vector{value}); }
    OpAttrDef& Bool() { return set<uint8_t>("bool", {}); }
    OpAttrDef& Bool(bool value) { return set("bool", std::vector<uint8_t>{value}); }
    OpAttrDef& String(const char* value = "")
    {
        return set("string", std::vector(value, value + std::strlen(value)));
    }
    OpAttrDef& ListInt(std::vector<int64_t> values = {}) { return set("list of int", values); }
    OpAttrDef& ListFloat(std::vector<float> values = {}) { return set("list of float", values); }
    OpAttrDef& ListBool(std::vector<bool> values = {})
    {
        return set("list of bool", std::vector<uint8_t>(values.begin(), values.end()));
    }
    AICPROF_PASS(OpAttrDef, Version)
    AICPROF_PASS(OpAttrDef, Comment)

    template <typename T>
    OpAttrDef& set(const char* given, const std::vector<T>& values)
    {
        kind = given;
        bytes.assign(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
        return *this;
    }

    std::string name, kind = "int", bytes;
    Option option = REQUIRED;
};

struct OpTensors {
    OpParamDef& Input(const char* name) { return named(inputs_, name); }
    OpParamDef& Output(const char* name) { return named(outputs_, name); }

    template <typename T>
    static T& named(std::deque<T>& all, const std::string& name)
    {
        for (T& item : all) {
            if (item.name == name) return item;
        }
        all.emplace_back().name = name;
        return all.back();
    }

    std::deque<OpParamDef> inputs_, outputs_;
};

// What differs on one chip.
struct OpAICoreConfig : OpTensors {
    OpAICoreConfig(const char* /* the chip is named again when this is added */ = nullptr) {}
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) { return extras_[key] = value, *this; }
    AICPROF_PASS(OpAICoreConfig, DynamicCompileStaticFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicFormatFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicRankSupportFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicShapeSupportFlag)
    AICPROF_PASS(OpAICoreConfig, NeedCheckSupportFlag)
    AICPROF_PASS(OpAICoreConfig, PrecisionReduceFlag)

    std::map<std::string, std::string> extras_;
};

struct OpAICoreDef {
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function)
    {
        return tiling = function, *this;
    }
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {})
    {
        return configs[soc] = config, *this;
    }
    const void* GetCheckSupport() const { return nullptr; }
    const void* GetOpSelectFormat() const { return nullptr; }
    AICPROF_PASS(OpAICoreDef, SetCheckSupport)
    AICPROF_PASS(OpAICoreDef, SetOpSelectFormat)
    AICPROF_PASS(OpAICoreDef, SetOpSpecInfo)
    AICPROF_PASS(OpAICoreDef, SetOpSupportInfo)
    AICPROF_PASS(OpAICoreDef, SetParamGeneralize)
    AICPROF_PASS(OpAICoreDef, LaunchWithZeroEleOutputTensors)

    gert::OpImplRegisterV2::TilingKernelFunc tiling = nullptr;
    std::map<std::string, OpAICoreConfig> configs;
};

class OpDef : public OpTensors {
public:
    explicit OpDef(const char* name) : name_(name) {}
    OpAttrDef& Attr(const char* name) { return named(attrs_, name); }
    OpAICoreDef& AICore() { return core_; }
    OpAICPUDef& AICPU() { return cpu_; }
    OpHostCPUDef& HostCPU() { return cpu_; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function)
    {
        return aicprof::op::functions_of(name_).InferShape(function), *this;
    }
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc function)
    {
        return aicprof::op::functions_of(name_).InferDataType(function), *this;
    }
    AICPROF_PASS(OpDef, SetInferShapeRange)
    AICPROF_PASS(OpDef, FormatMatchMode)
    AICPROF_PASS(OpDef, EnableFallBack)
    AICPROF_PASS(OpDef, Comment)

    const char* name_;
    std::deque<OpAttrDef> attrs_;
    OpAICoreDef core_;
    OpCpuDef cpu_;
};

}  // namespace ops

namespace aicprof::op {

// They are made in main, as a definition may read constants that stand after it.
inline std::vector<ops::OpDef (*)()> definitions;

struct AddedConfig {
    const char *op, *soc;
    ops::OpAICoreConfig (*make)();
};
inline std::vector<AddedConfig> addedConfigs;

}  // namespace aicprof::op

#define REGISTER_OP_AICORE_CONFIG(Name, soc, ...) \
    AICPROF_AT_START =                            \
        ::aicprof::op::addedConfigs.emplace_back(::aicprof::op::AddedConfig{#Name, #soc, __VA_ARGS__})
#define OP_ADD(Name, ...) \
    AICPROF_AT_START = ::aicprof::op::definitions.emplace_back([]() -> ::ops::OpDef { return Name(#Name); })
