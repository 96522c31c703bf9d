// The other way to give an operator its functions: beside its definition, and not within it.
#pragma once

#include "contexts.h"

namespace aicprof::op {

struct Functions {
    Functions& InferShape(ge::graphStatus (*function)(gert::InferShapeContext*))
    {
        return inferShape = function, *this;
    }
    Functions& InferDataType(ge::graphStatus (*)(gert::InferDataTypeContext*)) { return *this; }
    Functions& Tiling(ge::graphStatus (*function)(gert::TilingContext*), size_t = 0)
    {
        return tiling = function, *this;
    }
    template <typename Info>
    Functions& TilingParse(ge::graphStatus (*function)(gert::TilingParseContext*))
    {
        return parse = function, compileInfo = new Info(), *this;
    }
    Functions& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    Functions& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }

    ge::graphStatus (*inferShape)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    void* compileInfo = nullptr;
};
inline std::map<std::string, Functions> functions;

}  // namespace aicprof::op

#define AICPROF_FUNCTIONS(what, Name) \
    [[maybe_unused]] static auto& aicprof_##what##_##Name = ::aicprof::op::functions[#Name]
#define IMPL_OP(Name) AICPROF_FUNCTIONS(both, Name)
#define IMPL_OP_INFERSHAPE(Name) AICPROF_FUNCTIONS(inference, Name)
#define DEVICE_IMPL_OP_OPTILING(Name) AICPROF_FUNCTIONS(device, Name)
#define IMPL_OP_OPTILING(Name) AICPROF_FUNCTIONS(tiling, Name)
