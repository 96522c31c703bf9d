#pragma once

#include "../utils_intf.h"

inline void asc_dcci_single(void* address, AICPROF_AT)
{
    dcci(address, SINGLE_CACHE_LINE, CACHELINE_OUT, at);
}
inline void asc_ub_dcci_single(void* address, AICPROF_AT)
{
    dcci(address, SINGLE_CACHE_LINE, CACHELINE_UB, at);
}
inline void asc_dcci_entire_all(AICPROF_AT) { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_ALL, at); }
inline void asc_dcci_entire_ub(AICPROF_AT) { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_UB, at); }
inline void asc_dcci_entire_out(AICPROF_AT) { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_OUT, at); }
inline void asc_dcci_entire_atomic(AICPROF_AT) { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_ATOMIC, at); }

inline void asc_datacache_preload(uint64_t* address, int64_t offset, AICPROF_AT)
{
    dc_preload(address, offset, at);
}
inline void asc_icache_preload(const void* address, int64_t length, AICPROF_AT)
{
    preload(address, length, at);
}
inline int64_t asc_get_icache_preload_status() { return get_icache_prl_st(); }
