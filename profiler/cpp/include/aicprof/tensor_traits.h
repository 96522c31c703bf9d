// Tensors whose type also names a position and a layout. To a call, each is a tensor of its plain elements.
#pragma once

#include "coordinates.h"
#include "tensors.h"

namespace AscendC {

template <typename T, TPosition position = TPosition::GM, typename LayoutType = Layout<Shape<>, Stride<>>>
struct TensorTrait {
    using LiteType = T;
    using LiteLayoutType = LayoutType;
    static constexpr TPosition tPos = position;

    constexpr TensorTrait(const LayoutType& layout = {}) : layout_(layout) {}
    constexpr LayoutType& GetLayout() { return layout_; }
    constexpr const LayoutType& GetLayout() const { return layout_; }
    constexpr void SetLayout(const LayoutType& layout) { layout_ = layout; }
    constexpr decltype(auto) GetShape() const { return layout_.GetShape(); }
    constexpr decltype(auto) GetStride() const { return layout_.GetStride(); }

private:
    LayoutType layout_;
};

template <typename T, TPosition position, typename LayoutType>
constexpr TensorTrait<T, position, LayoutType> MakeTensorTrait(const LayoutType& layout)
{
    return layout;
}

template <typename T>
struct is_tensorTrait : std::false_type {};
template <typename T, TPosition position, typename LayoutType>
struct is_tensorTrait<TensorTrait<T, position, LayoutType>> : std::true_type {};
template <typename T>
constexpr bool is_tensorTrait_v = is_tensorTrait<T>::value;

}  // namespace AscendC

namespace aicprof {

template <typename T, AscendC::TPosition position, typename Layout>
struct ElementOf<AscendC::TensorTrait<T, position, Layout>> {
    using type = T;
};

template <typename Trait>
struct WithTrait {
    Trait& GetTensorTrait() { return trait_; }
    const Trait& GetTensorTrait() const { return trait_; }
    void SetTensorTrait(const Trait& trait) { trait_ = trait; }

private:
    Trait trait_;
};

}  // namespace aicprof

namespace AscendC {

template <typename T, TPosition where, typename LayoutType>
class LocalTensor<TensorTrait<T, where, LayoutType>>
    : public LocalTensor<T>, public aicprof::WithTrait<TensorTrait<T, where, LayoutType>> {
public:
    LocalTensor() {}
    explicit LocalTensor(const aicprof::Window& window) : LocalTensor<T>(window) {}
    LocalTensor(uint32_t address, AICPROF_AT) : LocalTensor<T>(where, address, LayoutType::size, at) {}
    LocalTensor(uint32_t address, const LayoutType& layout, AICPROF_AT)
        : LocalTensor<T>(where, address, layout.GetSize(), at)
    {
        this->SetTensorTrait(layout);
    }

    LocalTensor operator[](uint32_t index) const
    {
        LocalTensor rest = *this;
        rest.skip(aicprof::bytes_of<T>(index));
        return rest;
    }
};

template <typename T, TPosition where, typename LayoutType>
class GlobalTensor<TensorTrait<T, where, LayoutType>>
    : public GlobalTensor<T>, public aicprof::WithTrait<TensorTrait<T, where, LayoutType>> {
public:
    GlobalTensor operator[](uint64_t index) const
    {
        GlobalTensor rest = *this;
        rest.SetAddr(index);
        return rest;
    }
};

}  // namespace AscendC
