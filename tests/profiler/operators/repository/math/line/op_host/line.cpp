// y = slope × x + offsets[0] + offsets[1], which is negated if the sign's name is "minus".
#include "../../shared/op_host/saver.h"
#include "../op_kernel/line_key.h"
#include "register/op_config_registry.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Slope)
TILING_DATA_FIELD_DEF(float, value);
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(LineTiling)
TILING_DATA_FIELD_DEF(uint32_t, count);
TILING_DATA_FIELD_DEF_STRUCT(Slope, slope);
TILING_DATA_FIELD_DEF_ARR(int64_t, 2, offsets);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(Line, LineTiling)

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const gert::RuntimeAttrs* attributes = context->GetAttrs();
    if (attributes->GetListInt(1) == nullptr) return ge::GRAPH_FAILED;
    LineTiling tiling;
    tiling.set_count(context->GetInputTensor(0)->GetShapeSize());
    tiling.slope.set_value(*attributes->GetFloat(0));
    tiling.set_offsets(attributes->GetListInt(1)->GetData());
    Saver::Save(tiling, context);
    const bool negates = attributes->GetAttrNum() > 2 && std::string(attributes->GetStr(2)) == "minus";
    context->SetTilingKey(GET_TPL_TILING_KEY(negates, ge::DT_FLOAT, ge::FORMAT_ND, ASCENDC_TPL_AIV_ONLY));
    return context->SetBlockDim(1);
}

static ge::graphStatus ForGraphs(const ge::Operator&, ge::AscendString&) { return ge::GRAPH_FAILED; }
}  // namespace optiling

namespace ops {
struct Line : OpDef {
    explicit Line(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT16}).AutoContiguous().IgnoreContiguous().Version(1).Comment("any");
        Output("y").Follow("x");
        Comment(CommentSection::BRIEF, "a line").EnableFallBack().FormatMatchMode(FormatCheckOption::STRICT);
        AICore().SetTiling(optiling::Tile).AddConfig("ascend950").LaunchWithZeroEleOutputTensors(true);
        AICore().SetCheckSupport(optiling::ForGraphs).SetOpSelectFormat(optiling::ForGraphs);
        AICore().SetOpSpecInfo(optiling::ForGraphs).SetOpSupportInfo(optiling::ForGraphs);
        AICore().SetParamGeneralize(nullptr);
        AICPU().Engine("AICPU").ComputeCost("100").FlagAsync(false).FlagPartial(false).UserDefined(true);
        HostCPU().KernelSo("line.so").FunctionName("Run").OpkernelLib("own").ExtendCfgInfo("key", "value");
    }
};
OP_ADD(Line);

REGISTER_OP_AICORE_CONFIG(Line, ascend910b, []() {
    OpAICoreConfig config("ascend910b");
    config.Input("x").DataType({ge::DT_FLOAT}).UnknownShapeFormat({ge::FORMAT_ND}).ValueDepend(OPTIONAL);
    config.Input("x").DataTypeForBinQuery({ge::DT_FLOAT}).FormatForBinQuery({ge::FORMAT_ND});
    config.DynamicCompileStaticFlag(true).DynamicFormatFlag(true).DynamicRankSupportFlag(true);
    config.DynamicShapeSupportFlag(true).NeedCheckSupportFlag(false).PrecisionReduceFlag(true);
    return config;
});
}  // namespace ops
