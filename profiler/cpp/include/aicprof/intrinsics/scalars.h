// What the scalar unit computes on bits, and the registers that tell it about its core.
#pragma once

#include "../basic/instruments.h"
#include "../basic/scalars.h"

constexpr uint64_t sbitset0(uint64_t word, int64_t bit) { return word & ~(uint64_t{1} << bit); }
constexpr uint64_t sbitset1(uint64_t word, int64_t bit) { return word | uint64_t{1} << bit; }
inline int64_t bcnt0(uint64_t word) { return AscendC::GetBitCount<0>(word); }
inline int64_t bcnt1(uint64_t word) { return AscendC::GetBitCount<1>(word); }
inline int64_t sff0(uint64_t word) { return AscendC::GetSFFValue<0>(word); }
inline int64_t sff1(uint64_t word) { return AscendC::GetSFFValue<1>(word); }
inline int64_t clz(uint64_t word) { return AscendC::CountLeadingZero(word); }
inline int64_t sflbits(int64_t word) { return AscendC::CountBitsCntSameAsSignBit(word); }

// The parts have 16 bits each, the lowest first.
constexpr uint64_t get_imm(uint64_t first, uint64_t second = 0, uint64_t third = 0, uint64_t fourth = 0)
{
    return first | second << 16 | third << 32 | fourth << 48;
}

#define AICPROF_INTRINSIC(name, To, MODE) \
    inline To name(float value) { return AscendC::ScalarCast<float, To, AscendC::RoundMode::MODE>(value); }
AICPROF_INTRINSIC(conv_f322f16o, half, CAST_ODD)
AICPROF_INTRINSIC(conv_f322s32r, int32_t, CAST_RINT)
AICPROF_INTRINSIC(conv_f322s32f, int32_t, CAST_FLOOR)
AICPROF_INTRINSIC(conv_f322s32c, int32_t, CAST_CEIL)
AICPROF_INTRINSIC(conv_f322s32a, int32_t, CAST_ROUND)
#undef AICPROF_INTRINSIC

// The engine has the bits that it models. The others are only kept.
inline int64_t get_ctrl(AICPROF_AT)
{
    return aicprof::call(at, "GetControl", aicprof::place.latches.control);
}
inline void set_ctrl(uint64_t word, AICPROF_AT)
{
    aicprof::place.latches.control = word;
    aicprof::call(at, "SetControl", word);
}

inline int64_t get_coreid(AICPROF_AT) { return aicprof::call(at, "GetCoreId"); }
inline int64_t get_sys_cnt(AICPROF_AT) { return AscendC::GetSystemCycle(at); }
inline int64_t get_pc(AICPROF_AT) { return AscendC::GetProgramCounter(at); }
inline int64_t get_arch_ver(AICPROF_AT)
{
    uint32_t version;
    AscendC::GetArchVersion(version, at);
    return int64_t{version} << 32;
}
inline void trap(AICPROF_AT) { AscendC::Trap(at); }

namespace cce {
using ::printf;
}
