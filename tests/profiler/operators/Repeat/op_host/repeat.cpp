// y = times × x, where `times` is an argument of the kernel's template.
#include "../op_kernel/repeat_key.h"
#include "log/log.h"
#include "register/op_def_registry.h"
#include "util/math_util.h"

struct Machine {
    uint32_t blocks;
};

static ge::graphStatus Parse(gert::TilingParseContext* context)
{
    context->GetCompiledInfo<Machine>()->blocks = Ops::Base::CeilDiv(3, 4);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context)
{
    int64_t times = *context->GetAttrs()->GetInt(0);
    OP_CHECK_IF(times == 0, OP_LOGE(context, "times is %ld", times), return ge::GRAPH_FAILED);
    context->GetTilingData<RepeatTiling>()->count = context->GetInputTensor(1)->GetShapeSize();
    context->SetBlockDim(context->GetCompileInfo<Machine>()->blocks);
    return ASCENDC_TPL_SEL_PARAM(context, context->GetRequiredInputDesc(1)->GetDataType(), std::abs(times),
                                 times < 0);
}

static ge::graphStatus Infer(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(1);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Repeat).Tiling(Tile).TilingParse<Machine>(Parse);
IMPL_OP_INFERSHAPE(Repeat).InferShape(Infer);

namespace ops {
struct Repeat : OpDef {
    explicit Repeat(const char* name) : OpDef(name)
    {
        Input("unused").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_INT32});
        Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Attr("times").Int();
    }
};
OP_ADD(Repeat);
}  // namespace ops
