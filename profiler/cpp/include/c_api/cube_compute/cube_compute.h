#pragma once

#include "../utils_intf.h"

#define AICPROF_C_PRODUCT(name, Element)                                                               \
    template <typename T, typename U>                                                                  \
    void name(T* c, Element* a, U* b, AICPROF_SIDES, uint8_t unitFlag, bool alignsK, bool fromTable,   \
              bool fromZero, AICPROF_AT)                                                               \
    {                                                                                                  \
        mad(c, a, b, m, k, n, unitFlag, alignsK, fromTable, fromZero, at);                             \
    }                                                                                                  \
    template <typename T, typename U>                                                                  \
    void name(T* c, Element* a, U* b, AICPROF_SIDES, uint8_t featureOffset, uint8_t maskOffset,        \
              uint8_t unitFlag, bool alignsK, bool offsetsWeights, bool fromTable, bool fromZero,      \
              AICPROF_AT)                                                                              \
    {                                                                                                  \
        mad(c, a, b, m, k, n, featureOffset, maskOffset, unitFlag, alignsK, offsetsWeights, fromTable, \
            fromZero, at);                                                                             \
    }                                                                                                  \
    AICPROF_C_SYNC(name)
AICPROF_C_PRODUCT(asc_mmad, U)
AICPROF_C_PRODUCT(asc_mmad_s4, int4b_t)
#undef AICPROF_C_PRODUCT

inline void asc_mmad_sparse(int32_t* c, int8_t* a, int8_t* b, AICPROF_SIDES, uint8_t unitFlag, bool fromTable,
                            bool fromZero, AICPROF_AT)
{
    mad_sp(c, a, b, m, k, n, unitFlag, fromTable, fromZero, at);
}
AICPROF_C_SYNC(asc_mmad_sparse)

inline void asc_enable_hf32(AICPROF_AT) { AscendC::SetHF32Mode(true, at); }
inline void asc_set_fp32_mode(AICPROF_AT) { AscendC::SetHF32Mode(false, at); }
inline void asc_enable_hf32_trans(uint32_t mode, AICPROF_AT)
{
    if (mode > 1) aicprof::call(at, "Fault", AICPROF_TEXT("asc_enable_hf32_trans has the modes 0 and 1"));
    AscendC::SetHF32TransMode(mode, at);
}
inline void asc_set_mmad_direction_m(AICPROF_AT) { AscendC::SetMMLayoutTransform(false, at); }
inline void asc_set_mmad_direction_n(AICPROF_AT) { AscendC::SetMMLayoutTransform(true, at); }

// As on the chip, the register keeps only the lowest byte of each address.
inline void asc_set_l0c2gm_config(uint64_t relu, uint64_t scales, bool unitFlag, AICPROF_AT)
{
    set_fpc(uint64_t{unitFlag} << 63 | (scales & 0xFF) << 8 | (relu & 0xFF), at);
}
inline uint64_t asc_get_l0c2gm_relu() { return aicprof::bit_field(get_fpc(), 0, 8); }
inline uint64_t asc_get_l0c2gm_prequant() { return aicprof::bit_field(get_fpc(), 8, 8); }
inline uint64_t asc_get_l0c2gm_unitflag() { return aicprof::bit_field(get_fpc(), 63, 1); }
