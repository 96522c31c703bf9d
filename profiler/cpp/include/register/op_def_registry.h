// An operator's definition: its tensors, its attributes, its functions and its chips.
#pragma once

#include <deque>

#include "op_impl_registry.h"
#include "tilingdata_base.h"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };
enum class DependScope { ALL, TILING };

// A setting that changes nothing in how one call of the kernel runs.
#define AICPROF_PASS(Self, name) \
    template <typename... Any>   \
    Self& name(const Any&...)    \
    {                            \
        return *this;            \
    }

struct OpParamDef {
    OpParamDef& ParamType(Option given) { return option = given, *this; }
    OpParamDef& DataType(std::vector<ge::DataType> given) { return types = given, *this; }
    OpParamDef& DataTypeList(std::vector<ge::DataType> given) { return DataType(given); }
    OpParamDef& Format(std::vector<ge::Format> given) { return formats = given, *this; }
    OpParamDef& FormatList(std::vector<ge::Format> given) { return Format(given); }
    OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    AICPROF_PASS(OpParamDef, ValueDepend)
    AICPROF_PASS(OpParamDef, AutoContiguous)
    AICPROF_PASS(OpParamDef, IgnoreContiguous)

    std::string name;
    Option option = REQUIRED;
    std::vector<ge::DataType> types;
    std::vector<ge::Format> formats;
};

struct OpAttrDef {
    OpAttrDef& AttrType(Option given) { return option = given, *this; }
    OpAttrDef& Int(int64_t value = 0) { return set("int", std::vector{value}); }
    OpAttrDef& Float(float value = 0) { return set("float", std::vector{value}); }
    OpAttrDef& Bool(bool value = false) { return set("bool", std::vector<uint8_t>{value}); }
    OpAttrDef& String(const char* value = "")
    {
        return set("string", std::vector(value, value + std::strlen(value)));
    }
    OpAttrDef& ListInt(std::vector<int64_t> values = {}) { return set("list of int", values); }
    OpAttrDef& ListFloat(std::vector<float> values = {}) { return set("list of float", values); }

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

struct OpAICoreConfig {
    AICPROF_PASS(OpAICoreConfig, DynamicCompileStaticFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicFormatFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicRankSupportFlag)
    AICPROF_PASS(OpAICoreConfig, DynamicShapeSupportFlag)
    AICPROF_PASS(OpAICoreConfig, NeedCheckSupportFlag)
    AICPROF_PASS(OpAICoreConfig, PrecisionReduceFlag)
    AICPROF_PASS(OpAICoreConfig, ExtendCfgInfo)
};
#undef AICPROF_PASS

struct OpAICoreDef {
    OpAICoreDef& SetTiling(ge::graphStatus (*function)(gert::TilingContext*))
    {
        return tiling = function, *this;
    }
    OpAICoreDef& AddConfig(const char* /* read from the source */, const OpAICoreConfig& = {})
    {
        return *this;
    }

    ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
};

class OpDef {
public:
    explicit OpDef(const char* name) : name_(name) {}
    OpParamDef& Input(const char* name) { return named(inputs_, name); }
    OpParamDef& Output(const char* name) { return named(outputs_, name); }
    OpAttrDef& Attr(const char* name) { return named(attrs_, name); }
    OpAICoreDef& AICore() { return core_; }
    OpDef& SetInferShape(ge::graphStatus (*function)(gert::InferShapeContext*))
    {
        return inferShape_ = function, *this;
    }
    OpDef& SetInferDataType(ge::graphStatus (*)(gert::InferDataTypeContext*)) { return *this; }

    const char* name_;
    std::deque<OpParamDef> inputs_, outputs_;
    std::deque<OpAttrDef> attrs_;
    OpAICoreDef core_;
    ge::graphStatus (*inferShape_)(gert::InferShapeContext*) = nullptr;

private:
    template <typename T>
    static T& named(std::deque<T>& all, const char* name)
    {
        for (T& each : all) {
            if (each.name == name) return each;
        }
        all.emplace_back().name = name;
        return all.back();
    }
};

}  // namespace ops

namespace aicprof::op {
inline std::vector<ops::OpDef> definitions;
}

#define OP_ADD(Name, ...) \
    static const bool aicprof_added_##Name = (::aicprof::op::definitions.push_back(Name(#Name)), true)
