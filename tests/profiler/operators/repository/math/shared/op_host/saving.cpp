#include "saver.h"

void optiling::Saver::Save(TilingDef& tiling, gert::TilingContext* context)
{
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
}
