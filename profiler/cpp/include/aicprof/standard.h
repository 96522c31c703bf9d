// The part of C++'s library that a kernel has, as AscendC::Std, and Ascend C's older traits.
#pragma once

#include <tuple>
#include <utility>

#include "numbers.h"

// Less specialised than std's or the user's own, which are preferred where they fit.
template <typename A, typename B, typename... None>  // the pack lets a user's own function win
constexpr std::enable_if_t<sizeof...(None) == 0, std::common_type_t<A, B>> min(const A& a, const B& b,
                                                                               None...)
{
    return static_cast<std::common_type_t<A, B>>(b) < static_cast<std::common_type_t<A, B>>(a) ? b : a;
}
template <typename A, typename B, typename... None>  // the pack lets a user's own function win
constexpr std::enable_if_t<sizeof...(None) == 0, std::common_type_t<A, B>> max(const A& a, const B& b,
                                                                               None...)
{
    return static_cast<std::common_type_t<A, B>>(a) < static_cast<std::common_type_t<A, B>>(b) ? b : a;
}

namespace AscendC::Std {

using ::max, ::min;
// clang-format off
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::decay, std::decay_t,
    std::remove_const, std::remove_const_t, std::remove_volatile, std::remove_volatile_t, std::remove_cv,
    std::remove_cv_t, std::remove_reference, std::remove_reference_t, std::remove_pointer,
    std::remove_pointer_t, std::remove_extent, std::remove_extent_t, std::add_const, std::add_const_t,
    std::add_volatile, std::add_volatile_t, std::add_cv, std::add_cv_t, std::add_pointer, std::add_pointer_t,
    std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_rvalue_reference,
    std::add_rvalue_reference_t;
using std::is_same, std::is_same_v, std::is_void, std::is_void_v, std::is_integral, std::is_integral_v,
    std::is_array, std::is_array_v, std::is_pointer, std::is_pointer_v, std::is_reference,
    std::is_reference_v, std::is_lvalue_reference, std::is_lvalue_reference_v, std::is_rvalue_reference,
    std::is_rvalue_reference_v, std::is_const, std::is_const_v, std::is_class, std::is_class_v, std::is_union,
    std::is_union_v, std::is_function, std::is_function_v, std::is_base_of, std::is_base_of_v,
    std::is_convertible, std::is_convertible_v;
using std::integral_constant, std::bool_constant, std::true_type, std::false_type, std::index_sequence,
    std::make_index_sequence, std::declval, std::forward, std::move;
using std::tuple, std::tuple_element, std::tuple_size, std::tuple_size_v, std::get, std::make_tuple, std::tie,
    std::forward_as_tuple, std::ignore;
// clang-format on

template <typename T, T... values>
using IntegerSequence = std::integer_sequence<T, values...>;
template <typename T, T count>
using MakeIntegerSequence = std::make_integer_sequence<T, count>;
template <size_t value>
using Int = integral_constant<size_t, value>;

template <typename T>
struct remove_cvref : remove_cv<remove_reference_t<T>> {};
template <typename T>
using remove_cvref_t = typename remove_cvref<T>::type;

template <typename A, typename B>
using IsSame = bool_constant<is_same_v<A, B>>;
template <typename A, typename B>
using IsNotSame = bool_constant<!is_same_v<A, B>>;
template <typename...>
constexpr bool always_false_v = false;

template <typename T, typename... Others>
constexpr bool is_one_of_v = (is_same_v<T, Others> || ...);
template <typename T, typename... Others>
struct is_one_of : bool_constant<is_one_of_v<T, Others...>> {};

// The reference counts half, and not bfloat16_t.
template <typename T>
constexpr bool is_floating_point_v = std::is_floating_point_v<T> || is_same_v<remove_cv_t<T>, half>;
template <typename T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <typename T, typename = void>
struct is_tuple : false_type {};
template <typename T>
struct is_tuple<T, std::void_t<decltype(tuple_size<T>::value)>> : true_type {};
template <typename T>
constexpr bool is_tuple_v = is_tuple<T>::value;

template <auto value, typename T, typename = remove_cvref_t<T>>
struct is_constant : false_type {};
template <auto value, typename T, typename Number, Number held>
struct is_constant<value, T, integral_constant<Number, held>> : bool_constant<held == value> {};

template <typename T>
T sqrt(T value)
{
    return static_cast<T>(std::sqrt(value));
}
template <typename T>
T abs(T value)
{
    return static_cast<T>(std::abs(value));
}
template <typename A, typename B>
constexpr auto ceil_division(const A& a, const B& b)
{
    return (a + b - 1) / b;
}
template <typename A, typename B>
constexpr auto ceil_align(const A& a, const B& b)
{
    return ceil_division(a, b) * b;
}

}  // namespace AscendC::Std

namespace AscendC {

using TrueType = std::true_type;
using FalseType = std::false_type;
template <typename A, typename B>
struct IsSameType : std::is_same<A, B> {};
template <bool condition, typename A, typename B>
struct Conditional : std::conditional<condition, A, B> {};
template <typename T>
using PrimT = aicprof::Same<T>;

template <typename T>
struct SizeOfBits {
    static constexpr uint32_t value = aicprof::bytes_of<std::remove_cv_t<T>>(8);
};
template <typename T, typename... Others>
constexpr bool SupportType()
{
    return Std::is_one_of_v<T, Others...>;
}
template <typename T, int... sizes>
constexpr bool SupportBytes()
{
    return ((sizeof(T) == sizes) || ...);
}

}  // namespace AscendC
