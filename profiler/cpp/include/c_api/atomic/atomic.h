#pragma once

#include "../utils_intf.h"

#define AICPROF_C_ATOMIC(suffix, Type)                                                       \
    inline void asc_set_atomic_add_##suffix(AICPROF_AT) { AscendC::SetAtomicAdd<Type>(at); } \
    inline void asc_set_atomic_max_##suffix(AICPROF_AT) { AscendC::SetAtomicMax<Type>(at); } \
    inline void asc_set_atomic_min_##suffix(AICPROF_AT) { AscendC::SetAtomicMin<Type>(at); }
AICPROF_C_ATOMIC(float, float)
AICPROF_C_ATOMIC(float16, half)
AICPROF_C_ATOMIC(bfloat, bfloat16_t)
AICPROF_C_ATOMIC(int, int32_t)
AICPROF_C_ATOMIC(int16, int16_t)
AICPROF_C_ATOMIC(int8, int8_t)
#undef AICPROF_C_ATOMIC
inline void asc_set_atomic_none(AICPROF_AT) { set_atomic_none(at); }

inline void asc_set_store_atomic_config_v1(uint16_t type, uint16_t how)
{
    set_st_atomic_cfg((how & 3) << 3 | (type & 7));
}
inline void asc_get_store_atomic_config(asc_store_atomic_config& into) { into.config = get_st_atomic_cfg(); }
