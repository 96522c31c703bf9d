#pragma once

#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Extent)  // a kernel has a struct of this name too
TILING_DATA_FIELD_DEF(uint8_t, other);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(ExtentOp, Extent)

class Saver {
public:
    static void Save(TilingDef& tiling, gert::TilingContext* context);
};
}  // namespace optiling
