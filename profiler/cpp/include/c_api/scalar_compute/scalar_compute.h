#pragma once

#include "../utils_intf.h"

inline uint64_t asc_clear_nthbit(uint64_t word, int64_t bit) { return sbitset0(word, bit); }
inline uint64_t asc_set_nthbit(uint64_t word, int64_t bit) { return sbitset1(word, bit); }
inline int64_t asc_clz(uint64_t word) { return clz(word); }
inline int64_t asc_ffs(uint64_t word) { return sff1(word); }
inline int64_t asc_ffz(uint64_t word) { return sff0(word); }
inline int64_t asc_popc(uint64_t word) { return bcnt1(word); }
inline int64_t asc_zero_bits_cnt(uint64_t word) { return bcnt0(word); }
inline int64_t asc_sflbits(int64_t word) { return sflbits(word); }
