// The host's side of the high-level calls: how much scratch each needs, and its tiling. The sizes are the
// vendor's for the 2201. Apart from the softmax family, a tiling gets only the fields that hold the shape.
#pragma once

// A kernel includes this only for the structs, which it has already.
#ifndef AICPROF_OPERATOR_KERNEL
#include "../register/tilingdata_base.h"
#include "library/elementwise.h"
#include "library/normalising.h"
#include "library/quantising.h"
#include "library/rearranging.h"
#include "library/reducing.h"
#include "library/softmax.h"
#include "matmul_tiling.h"
#endif

namespace optiling {
AICPROF_LIBRARY_TILINGS
}
