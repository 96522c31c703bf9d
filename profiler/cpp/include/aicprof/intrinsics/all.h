// The compiler's own calls, below Ascend C. The vendor's compiler knows them with no header.
#pragma once

#include "arithmetic.h"
#include "comparisons.h"
#include "conversions.h"
#include "copies.h"
#include "loads.h"
#include "products.h"
#include "reductions.h"
#include "scalars.h"
#include "shuffles.h"
#include "sync.h"

// These mark the functions and the arguments of tiles, for a mode in which the compiler places those itself.
#define __tf__
#define __in__
#define __out__
#define __cce_get_tile_ptr(tile) (tile)
