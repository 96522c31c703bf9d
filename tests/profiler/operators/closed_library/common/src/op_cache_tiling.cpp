// A stub, as repositories keep for their tests.
#include "op_cache_tiling.h"

bool optiling::TilingPrepareForOpCache(gert::TilingContext*) { return false; }
