// Tuples, and layouts that turn a coordinate into an offset.
#pragma once

#include "standard.h"

namespace AscendC {

template <typename... T>
using Shape = std::tuple<T...>;
template <typename... T>
using Stride = std::tuple<T...>;
template <typename... T>
using Coord = std::tuple<T...>;

template <typename... T>
constexpr Shape<T...> MakeShape(const T&... values)
{
    return {values...};
}
template <typename... T>
constexpr Stride<T...> MakeStride(const T&... values)
{
    return {values...};
}
template <typename... T>
constexpr Coord<T...> MakeCoord(const T&... values)
{
    return {values...};
}

}  // namespace AscendC

namespace aicprof {

// An axis is a number, or a tuple of axes.
template <typename Axis>
constexpr auto elements_of(const Axis& axis)
{
    if constexpr (AscendC::Std::is_tuple_v<Axis>)
        return std::apply([](const auto&... parts) { return (1 * ... * elements_of(parts)); }, axis);
    else
        return +axis;
}

// A number for a tuple of axes counts through the first of them fastest.
template <size_t axis = 0, typename Place, typename Sizes, typename Steps>
constexpr auto offset_of(const Place& place, const Sizes& shape, const Steps& stride)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) {
        return place * stride;
    } else {
        static_assert(std::tuple_size_v<Sizes> == std::tuple_size_v<Steps>,
                      "shape and stride differ in rank");
        constexpr bool isLast = axis + 1 == std::tuple_size_v<Sizes>;
        const auto& size = std::get<axis>(shape);
        const auto& step = std::get<axis>(stride);
        if constexpr (AscendC::Std::is_tuple_v<Place>) {
            static_assert(std::tuple_size_v<Place> == std::tuple_size_v<Sizes>,
                          "coord and shape differ in rank");
            const auto own = offset_of(std::get<axis>(place), size, step);
            if constexpr (isLast)
                return own;
            else
                return own + offset_of<axis + 1>(place, shape, stride);
        } else if constexpr (isLast) {
            return offset_of(place, size, step);
        } else {
            const auto count = elements_of(size);
            return offset_of(place % count, size, step) + offset_of<axis + 1>(place / count, shape, stride);
        }
    }
}

// The farthest that any axis reaches.
template <size_t axis = 0, typename Sizes, typename Steps>
constexpr size_t reach_of(const Sizes& shape, const Steps& stride)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) {
        return shape * stride;
    } else if constexpr (axis == std::tuple_size_v<Sizes>) {
        return 0;
    } else {
        const size_t own = reach_of(std::get<axis>(shape), std::get<axis>(stride));
        const size_t others = reach_of<axis + 1>(shape, stride);
        return own > others ? own : others;
    }
}

}  // namespace aicprof

namespace AscendC {

template <typename Sizes, typename Steps>
class Layout {
    static_assert(Std::is_tuple_v<Sizes> && Std::is_tuple_v<Steps>, "a shape and a stride are tuples");

public:
    static constexpr size_t size = aicprof::reach_of(Sizes{}, Steps{});  // where all its numbers are Std::Int

    constexpr Layout(const Sizes& shape = {}, const Steps& stride = {}) : shape_(shape), stride_(stride) {}
    constexpr const Layout& layout() const { return *this; }
    constexpr uint32_t GetSize() const { return aicprof::reach_of(shape_, stride_); }
    template <size_t... axes>
    constexpr decltype(auto) GetShape() const
    {
        return part<axes...>(shape_);
    }
    template <size_t... axes>
    constexpr decltype(auto) GetStride() const
    {
        return part<axes...>(stride_);
    }
    template <typename Place>
    constexpr auto operator()(const Place& place) const
    {
        return aicprof::offset_of(place, shape_, stride_);
    }

private:
    template <size_t... axes, typename All>
    static constexpr decltype(auto) part(const All& all)
    {
        if constexpr (sizeof...(axes) == 0)
            return all;
        else
            return std::make_tuple(std::get<axes>(all)...);
    }

    Sizes shape_;
    Steps stride_;
};

template <typename Sizes, typename Steps>
constexpr Layout<Sizes, Steps> MakeLayout(const Sizes& shape, const Steps& stride)
{
    return {shape, stride};
}

template <typename T>
struct is_layout : std::false_type {};
template <typename Sizes, typename Steps>
struct is_layout<Layout<Sizes, Steps>> : std::true_type {};
template <typename T>
constexpr bool is_layout_v = is_layout<T>::value;

template <typename Place, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const Place& place, const Sizes& shape, const Steps& stride)
{
    return aicprof::offset_of(place, shape, stride);
}
template <typename Place, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const Place& place, const Layout<Sizes, Steps>& layout)
{
    return layout(place);
}

}  // namespace AscendC
