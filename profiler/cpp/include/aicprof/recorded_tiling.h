// Sets the size of a tiling that the user gave against the struct that the kernel reads from it.
#pragma once

#include "engine.h"

#ifdef AICPROF_RECORDED_TILING_BYTES
// A host may pad its tiling to 8 B.
#define AICPROF_CHECK_TILING(Struct)                                                  \
    if constexpr (AICPROF_RECORDED_TILING_BYTES < sizeof(Struct) ||                   \
                  AICPROF_RECORDED_TILING_BYTES > (sizeof(Struct) + 7) / 8 * 8) {     \
        ::aicprof::call(::aicprof::Site::here(), "TilingSizeDiffers", sizeof(Struct), \
                        AICPROF_RECORDED_TILING_BYTES);                               \
    }
#else
#define AICPROF_CHECK_TILING(Struct)
#endif
