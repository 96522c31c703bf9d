// What the scalar unit computes itself, and the modes and facts of the core that it sets and reads.
#pragma once

#include "../names.h"

namespace AscendC {

AICPROF_ENUM(enum class, RoundMode, CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC,
             CAST_ODD)
AICPROF_ENUM(enum class, SaturationMode, FLOAT, FLOAT8, INT, CAST)
enum class EngineType : int32_t { AIC = 1, AIV = 2 };

template <int bit>
int64_t GetBitCount(uint64_t value)
{
    static_assert(bit == 0 || bit == 1, "a bit is 0 or 1");
    return __builtin_popcountll(bit ? value : ~value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value)
{
    static_assert(bit == 0 || bit == 1, "a bit is 0 or 1");
    return __builtin_ffsll(static_cast<long long>(bit ? value : ~value)) - 1;
}
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t value)
{
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <typename T, typename U, RoundMode mode>
U Cast(T value)
{
    static_assert(std::is_same_v<T, float>, "a scalar cast takes a float");
    if constexpr (std::is_same_v<U, half>) {
        static_assert(mode == RoundMode::CAST_ODD, "a scalar is cast to half only with CAST_ODD");
        half near = value;
        if (near != value && value == value && near.bits % 2 == 0)
            near.bits += std::fabs(near) < std::fabs(value) ? 1 : -1;
        return near;
    } else {
        static_assert(
            std::is_same_v<U, int32_t> && mode >= RoundMode::CAST_RINT && mode <= RoundMode::CAST_ROUND,
            "a scalar is cast to int32_t with CAST_RINT, CAST_FLOOR, CAST_CEIL or CAST_ROUND");
        const double whole = mode == RoundMode::CAST_RINT    ? std::nearbyint(value)
                             : mode == RoundMode::CAST_FLOOR ? std::floor(value)
                             : mode == RoundMode::CAST_CEIL  ? std::ceil(value)
                                                             : std::round(value);
        return whole == whole ? static_cast<U>(max(min(whole, INT32_MAX), INT32_MIN)) : 0;
    }
}
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }
void Cast(int) = delete;  // the reference asks for a float or a bfloat16_t

// The names of these before CANN 9.
template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value)
{
    return GetBitCount<bit>(value);
}
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value)
{
    return GetSFFValue<bit>(value);
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
template <typename T, typename U, RoundMode mode>
U ScalarCast(T value)
{
    return Cast<T, U, mode>(value);
}
inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <SaturationMode mode>
void SetSaturationFlag(bool saturates, AICPROF_AT)
{
    static_assert(mode != SaturationMode::FLOAT8, "this chip has no 8-bit floats");
    aicprof::call(at, "SetSaturationFlag", mode, saturates);
}
template <SaturationMode mode>
bool GetSaturationFlag(AICPROF_AT)
{
    static_assert(mode != SaturationMode::FLOAT8, "this chip has no 8-bit floats");
    return aicprof::call(at, "GetSaturationFlag", mode);
}

// The bit is 0 where floats saturate.
template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t bit, AICPROF_AT)
{
    static_assert(first == CTRL_48_BIT && last == CTRL_48_BIT, "on this chip, SetCtrlSpr takes only bit 48");
    if (bit != 0 && bit != 1)
        aicprof::call(at, "Fault", AICPROF_TEXT("SetCtrlSpr sets one bit here: give it 0 or 1"));
    SetSaturationFlag<SaturationMode::FLOAT>(bit == 0, at);
}
template <int8_t first, int8_t last>
int64_t GetCtrlSpr(AICPROF_AT)
{
    static_assert(first == CTRL_48_BIT && last == CTRL_48_BIT, "on this chip, GetCtrlSpr takes only bit 48");
    return !GetSaturationFlag<SaturationMode::FLOAT>(at);
}

// The digits of __CCE_AICORE__, as hexadecimal ones.
inline void GetArchVersion(uint32_t& version, AICPROF_AT)
{
    aicprof::call(at, "Note",
                  AICPROF_TEXT("GetArchVersion gives the digits of __CCE_AICORE__, as in 0x220. "
                               "The reference does not say what a chip gives."));
    version = __CCE_AICORE__ / 100 << 8 | __CCE_AICORE__ / 10 % 10 << 4 | __CCE_AICORE__ % 10;
}

[[gnu::noinline]] inline int64_t GetProgramCounter(AICPROF_AT)
{
    aicprof::call(at, "Note",
                  AICPROF_TEXT("GetProgramCounter gives an address in the code for this computer, and not in "
                               "that for the chip."));
    return reinterpret_cast<intptr_t>(__builtin_return_address(0));
}

template <EngineType engine, auto function, typename... Arguments>
void Async([[maybe_unused]] Arguments... arguments)
{
    if constexpr (g_coreType == MIX || g_coreType == static_cast<int32_t>(engine)) function(arguments...);
}

}  // namespace AscendC
