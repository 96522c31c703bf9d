// half and bfloat16_t. They are structs, as _Float16 works with neither cout nor <cmath>.
#pragma once

#include <cmath>
#include <limits>

#include "engine.h"

namespace aicprof {

template <typename To, typename From>
constexpr To bits_of(From value)
{
    return __builtin_bit_cast(To, value);
}

template <typename T>
T from_low_bits(uint64_t word)
{
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &word, sizeof(T));
    return value;
}

// Arithmetic goes through float, and is rounded to the nearest when it is stored, or where both sides are of
// this type.
template <int fractionBits>
struct Float16 {
    uint16_t bits;

    Float16() = default;
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, double>>>
    [[gnu::always_inline]] constexpr Float16(T value) : bits(rounded(static_cast<double>(value)))
    {}

    [[gnu::always_inline]] constexpr operator float() const
    {
        uint32_t sign = static_cast<uint32_t>(bits >> 15) << 31, rest = (bits & 0x7FFFu)
                                                                        << (23 - fractionBits);
        if ((bits & INFINITE) == INFINITE) return bits_of<float>(sign | 0x7F800000u | rest);
        return bits_of<float>(sign | rest) * bits_of<float>((254u - BIAS) << 23);
    }

    constexpr Float16 operator-() const { return -static_cast<float>(*this); }
    constexpr Float16& operator+=(float other) { return *this = *this + other; }
    constexpr Float16& operator-=(float other) { return *this = *this - other; }
    constexpr Float16& operator*=(float other) { return *this = *this * other; }
    constexpr Float16& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int BIAS = (1 << (14 - fractionBits)) - 1;
    static constexpr uint16_t INFINITE = (2 * BIAS + 1) << fractionBits;

    [[gnu::always_inline]] static constexpr uint16_t rounded(double value)
    {
        uint64_t all = bits_of<uint64_t>(value), sign = all >> 48 & 0x8000,
                 fraction = (all << 12 >> 12) | 1ull << 52;
        int exponent = static_cast<int>(all >> 52 & 0x7FF) - 1023 + BIAS;
        if (value != value) return static_cast<uint16_t>(sign | 0x7FFF);
        if (exponent > 2 * BIAS) return static_cast<uint16_t>(sign | INFINITE);
        int dropped = 52 - fractionBits + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) return static_cast<uint16_t>(sign);
        uint64_t kept = (fraction + (1ull << (dropped - 1)) - 1 + (fraction >> dropped & 1)) >> dropped;
        return static_cast<uint16_t>(
            sign | (kept + (exponent < 1 ? 0 : static_cast<uint64_t>(exponent - 1) << fractionBits)));
    }
};

#define AICPROF_ARITHMETIC(op)                                   \
    template <int n>                                             \
    constexpr Float16<n> operator op(Float16<n> a, Float16<n> b) \
    {                                                            \
        return static_cast<float>(a) op static_cast<float>(b);   \
    }
AICPROF_ARITHMETIC(+)
AICPROF_ARITHMETIC(-)
AICPROF_ARITHMETIC(*)
AICPROF_ARITHMETIC(/)
#undef AICPROF_ARITHMETIC

struct Int4 {
    Int4() = default;
    constexpr Int4(int value) : pair(value & 0xF) {}
    uint8_t pair;
};
using int4b_t = Int4;

}  // namespace aicprof

using half = aicprof::Float16<10>;
using bfloat16_t = aicprof::Float16<7>;
using float16_t = half;
using float32_t = float;
// The small floats of later chips are plain bytes on these, so that code for both compiles.
using fp8_e5m2_t = uint8_t;
using fp8_e4m3fn_t = uint8_t;
using fp8_e8m0_t = uint8_t;
using fp4x2_e2m1_t = uint8_t;
using fp4x2_e1m2_t = uint8_t;

namespace aicprof {

// The type of a tensor's elements. It is specialised for a TensorTrait.
template <typename T>
struct ElementOf {
    using type = T;
};

// A parameter of that type, from which T is not deduced, so that 2 will do for a half.
template <typename T>
using Same = typename ElementOf<T>::type;

template <typename T>
constexpr const char* type_name()
{
    using Plain = std::remove_cv_t<Same<T>>;
    constexpr const char* integers[2][4] = {{"uint8", "uint16", "uint32", "uint64"},
                                            {"int8", "int16", "int32", "int64"}};
    if (std::is_same_v<Plain, half>) return "half";
    if (std::is_same_v<Plain, bfloat16_t>) return "bfloat16";
    if (std::is_same_v<Plain, int4b_t>) return "int4";
    if (std::is_same_v<Plain, float>) return "float";
    if (std::is_same_v<Plain, double>) return "uint64";  // which copies take too, and no arithmetic does
    return std::is_integral_v<Plain> ? integers[std::is_signed_v<Plain>][__builtin_ctz(sizeof(Plain)) % 4]
                                     : "other";
}

template <typename T>
constexpr uint64_t bytes_of(uint64_t elements)
{
    return std::is_same_v<Same<T>, int4b_t> ? elements / 2 : elements * sizeof(Same<T>);
}

// An element travels as its bits.
template <typename T>
struct Scalar {
    T value;
    void describe() const
    {
        uint64_t bits = 0;
        __builtin_memcpy(&bits, &value, sizeof(T));
        begin_list("Scalar");
        put(type_name<T>());
        put_scalar(bits);
        end_list();
    }
};
template <typename T>
Scalar(T) -> Scalar<T>;

}  // namespace aicprof
