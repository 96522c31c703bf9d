// y = the sum of the rows of x, which has 8 columns. `flaw` chooses what the kernel forgets.
#include "register/op_def_registry.h"
#include "platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

// Host code uses these unasked, as CANN's headers have them.
static_assert(sizeof(matmul_tiling::half) == 8 && std::is_same_v<ge::string, std::string>);

namespace optiling {
BEGIN_TILING_DATA_DEF(TotalTiling)
TILING_DATA_FIELD_DEF(int32_t, flaw);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Total, TotalTiling)

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const gert::Stride* stride = context->GetRequiredInputStride(0);
    if (context->InputIsView(0) || (stride && stride->GetStride(0) != 8)) return ge::GRAPH_FAILED;
    TotalTiling tiling;
    tiling.set_flaw(*context->GetAttrs()->GetInt(0));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(context->GetInputShape(0)->GetStorageShape().GetDim(0));
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 1024;
    return ge::GRAPH_SUCCESS;
}
}  // namespace optiling

namespace ops {
class Total : public OpDef {
public:
    explicit Total(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Attr("flaw").AttrType(OPTIONAL).Int(0);
        SetInferShape([](gert::InferShapeContext* context) {
            *context->GetOutputShape(0) = gert::Shape({8});
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Total);
}  // namespace ops
