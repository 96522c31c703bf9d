// The Vector instructions that reduce, and the registers in which they leave a result.
#pragma once

#include "../basic/reductions.h"
#include "arithmetic.h"

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

#define AICPROF_REDUCTION_PARAMETERS uint8_t repeat, uint16_t dstRepeat, uint16_t srcBlock, uint16_t srcRepeat
#define AICPROF_REDUCTION_ARGUMENTS repeat, dstRepeat, srcBlock, srcRepeat
#define AICPROF_REDUCTION_SHAPE AICPROF_AS_SET(repeat, aicprof::Strides{1, srcBlock, dstRepeat, srcRepeat})

// The last argument is an Order_t. That of vcadd says instead whether the sum goes to a register.
#define AICPROF_INTRINSIC(name, part, how, canAccumulate)                                    \
    template <typename T>                                                                    \
    void name(T* dst, T* src, AICPROF_REDUCTION_PARAMETERS, int mode = 0, AICPROF_AT)        \
    {                                                                                        \
        if (canAccumulate && mode) {                                                         \
            aicprof::call(at, "AccumulateSum", AICPROF_UB(src), AICPROF_REDUCTION_SHAPE);    \
        } else {                                                                             \
            aicprof::call(at, "ReduceParts", AICPROF_UB(dst), AICPROF_UB(src), part, how,    \
                          static_cast<AscendC::ReduceOrder>(mode), AICPROF_REDUCTION_SHAPE); \
        }                                                                                    \
    }
AICPROF_INTRINSIC(vcadd, "Whole", "SUM", true)
AICPROF_INTRINSIC(vcmax, "Whole", "MAX", false)
AICPROF_INTRINSIC(vcmin, "Whole", "MIN", false)
AICPROF_INTRINSIC(vcgadd, "Block", "SUM", false)
AICPROF_INTRINSIC(vcgmax, "Block", "MAX", false)
AICPROF_INTRINSIC(vcgmin, "Block", "MIN", false)
AICPROF_INTRINSIC(vcpadd, "Pair", "SUM", false)
#undef AICPROF_INTRINSIC

inline int64_t get_acc_val(AICPROF_AT) { return aicprof::call(at, "GetAccVal"); }
inline int64_t get_max_min_cnt(AICPROF_AT) { return aicprof::call(at, "GetReduceMaxMinCount", nullptr); }
