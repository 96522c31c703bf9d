// The other way to give an operator its functions: beside its definition, and not within it.
#pragma once

#include "contexts.h"

// A setting that changes nothing in how one call of the kernel runs.
#define AICPROF_PASS(Self, name) \
    template <typename... Any>   \
    Self& name(const Any&...)    \
    {                            \
        return *this;            \
    }

namespace gert {
enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

struct OpImplRegisterV2 {
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = ge::graphStatus (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
};
}  // namespace gert

namespace aicprof::op {

struct Functions {
    Functions& InferShape(ge::graphStatus (*function)(gert::InferShapeContext*))
    {
        return inferShape = function, *this;
    }
    Functions& InferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*))
    {
        return inferType = function, *this;
    }
    Functions& Tiling(ge::graphStatus (*function)(gert::TilingContext*), size_t = 0)
    {
        return tiling = function, *this;
    }
    template <typename Info>
    Functions& TilingParse(ge::graphStatus (*function)(gert::TilingParseContext*))
    {
        return parse = function, compileInfo = new Info(), *this;
    }
    // The values of every input are at hand here.
    Functions& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    Functions& TilingInputsDataDependency(std::initializer_list<int32_t>,
                                          std::initializer_list<gert::TilingPlacement> = {})
    {
        return *this;
    }
    Functions& HostInputs(std::initializer_list<int32_t>) { return *this; }
    Functions& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    AICPROF_PASS(Functions, InferShapeRange)
    AICPROF_PASS(Functions, InferOutDataTypeSameWithFirstInput)
    AICPROF_PASS(Functions, GenSimplifiedKey)
    AICPROF_PASS(Functions, PrivateAttr)

    ge::graphStatus (*inferShape)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*inferType)(gert::InferDataTypeContext*) = nullptr;
    ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    void* compileInfo = nullptr;
};

// In a function, as files register with it in any order.
inline Functions& functions_of(const std::string& name)
{
    static std::map<std::string, Functions> all;
    return all[name];
}

}  // namespace aicprof::op

#define AICPROF_JOINED(a, b) a##b
#define AICPROF_NUMBERED(name, number) AICPROF_JOINED(name, number)
#define AICPROF_AT_START [[maybe_unused]] static const auto& AICPROF_NUMBERED(aicprof_at_start_, __COUNTER__)
#define IMPL_OP(Name) AICPROF_AT_START = ::aicprof::op::functions_of(#Name)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP
#define DEVICE_IMPL_OP_OPTILING IMPL_OP
