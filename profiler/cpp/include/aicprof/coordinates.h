// Tuples, and layouts that turn a coordinate into an offset. Only those with no nesting are here.
#pragma once

#include <tuple>

namespace AscendC {

namespace Std {
using std::forward, std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element, std::tuple_size;
}

#define AICPROF_TUPLE(Name)                      \
    template <typename... T>                     \
    using Name = std::tuple<T...>;               \
    template <typename... T>                     \
    constexpr Name<T...> Make##Name(T... values) \
    {                                            \
        return {values...};                      \
    }
AICPROF_TUPLE(Shape)
AICPROF_TUPLE(Stride)
AICPROF_TUPLE(Coord)
#undef AICPROF_TUPLE

template <typename Sizes, typename Steps>
struct Layout {
    constexpr const Sizes& GetShape() const { return shape; }
    constexpr const Steps& GetStride() const { return stride; }
    template <typename... T>
    constexpr auto operator()(const Coord<T...>& place) const
    {
        return offset(place, std::index_sequence_for<T...>());
    }
    template <typename Place, size_t... axis>
    constexpr auto offset(const Place& place, std::index_sequence<axis...>) const
    {
        return (... + (std::get<axis>(place) * std::get<axis>(stride)));
    }
    Sizes shape;
    Steps stride;
};

template <typename Sizes, typename Steps>
constexpr Layout<Sizes, Steps> MakeLayout(const Sizes& shape, const Steps& stride)
{
    return {shape, stride};
}

}  // namespace AscendC
