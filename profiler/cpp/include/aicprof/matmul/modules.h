// A policy's own modules, which put A and B into L1 in place of the library, and what they may ask of it.
#pragma once

#include "fetching.h"

// A module reaches another through the class that derives from both, which it knows as IMPL.
#define MATMUL_MODULE(Name) aicprof_module_##Name()
#define MATMUL_USE_MODULE(Name) \
    auto MATMUL_MODULE(Name) const { return ::aicprof::matmul::whole_of<IMPL>(this)->module_##Name(); }
#define MATMUL_USE_MODULE_ON(Name, tag) \
    auto MATMUL_MODULE(Name) const { return ::aicprof::matmul::whole_of<IMPL>(this)->template module_##Name<tag>(); }

namespace aicprof::matmul {

template <typename Whole, typename Module>
Whole* whole_of(const Module* module)
{
    return static_cast<Whole*>(const_cast<Module*>(module));
}

// The modules MatmulTensorInfo, CopyCubeInParams and DataCopyUtils of one operand. Its height and width are
// those of the product's formula, or with `turned`, those of its transpose.
template <typename Form, bool isA>
struct AboutInput {
    using T = typename Form::template Input<isA>::T;
    AboutInput* operator->() { return this; }

    template <bool = false>
    void SetGlobalTensor(const GlobalTensor<T>& tensor, bool transposed)
    {
        source().global = tensor, source().isTransposed = transposed;
    }
    template <bool = false>
    GlobalTensor<T> GetGlobalTensor() const
    {
        return source().global;
    }
    LocalTensor<T> GetLocalTensor() const { return source().inL1; }

#define AICPROF_BOTH_SIDES(Height, Width, outer, k) \
    template <bool turned = false, bool...>    \
    int32_t Height() const                     \
    {                                          \
        return isA != turned ? (outer) : (k);  \
    }                                          \
    template <bool turned = false, bool...>    \
    int32_t Width() const                      \
    {                                          \
        return Height<!turned>();              \
    }
    AICPROF_BOTH_SIDES(GetOrgHeight, GetOrgWidth, size().wholeOuter, size().wholeK)
    AICPROF_BOTH_SIDES(GetSingleHeight, GetSingleWidth, size().outer, size().k)
    AICPROF_BOTH_SIDES(GetBaseHeight, GetBaseWidth, base(), r.t.baseK)
    AICPROF_BOTH_SIDES(GetTotalRow, GetTotalCol, parts(size().outer, base()), parts(size().k, r.t.baseK))
#undef AICPROF_BOTH_SIDES
    int32_t GetBufferSize() const { return aligned(base(), Form::UNIT) * aligned(r.t.baseK, Form::UNIT); }
    int32_t GetDepth() const { return isA ? r.t.depthA1 : r.t.depthB1; }
    bool IsTranspose() const { return source().isTransposed; }
    template <bool = false>
    bool IsKRowDirec() const
    {
        return InL1<Form, isA>::k_is_rows(source());
    }

    // `row` and `column` count tiles, and `height` and `width` elements.
    template <bool = false>
    void CopyTileToCube(const LocalTensor<T>& to, int32_t row, int32_t column, int32_t height, int32_t width,
                        AICPROF_AT)
    {
        const Part part = isA ? Part{row * base(), column * r.t.baseK, height, width}
                              : Part{column * base(), row * r.t.baseK, width, height};
        InL1<Form, isA>::bring(at, to, r, part);
    }

    Source<T>& source() const { return r.template source<isA>(); }
    Extent size() const { return r.template extent<isA>(); }
    int32_t base() const { return isA ? r.t.baseM : r.t.baseN; }
    Request<Form>& r;
};

// The modules MatmulShapeInfo, MatmulShapeTiling and MatmulUserDefineInfo.
template <typename Form>
struct AboutProduct {
    const AboutProduct* operator->() const { return this; }
    const AboutProduct& GetTiling() const { return *this; }
#define AICPROF_GETTER(Name, value) \
    template <bool...>              \
    auto Name() const               \
    {                               \
        return r.value;             \
    }
    // clang-format off
    AICPROF_GETTER(GetOrgM, t.M) AICPROF_GETTER(GetOrgN, t.N) AICPROF_GETTER(GetOrgKa, t.Ka)
    AICPROF_GETTER(GetOrgKb, t.Kb) AICPROF_GETTER(GetOrgKc, columnsOfC)
    AICPROF_GETTER(GetSingleCoreM, single.m) AICPROF_GETTER(GetSingleCoreN, single.n)
    AICPROF_GETTER(GetSingleCoreK, single.k)
    AICPROF_GETTER(IsTransposeA, a.isTransposed) AICPROF_GETTER(IsTransposeB, b.isTransposed)
    AICPROF_GETTER(GetBaseM, t.baseM) AICPROF_GETTER(GetBaseN, t.baseN) AICPROF_GETTER(GetBaseK, t.baseK)
    AICPROF_GETTER(GetStepM, t.stepM) AICPROF_GETTER(GetStepN, t.stepN) AICPROF_GETTER(GetStepKa, t.stepKa)
    AICPROF_GETTER(GetStepKb, t.stepKb) AICPROF_GETTER(GetDepthA1, t.depthA1)
    AICPROF_GETTER(GetDepthB1, t.depthB1) AICPROF_GETTER(GetIterateOrder, t.iterateOrder)
    AICPROF_GETTER(GetUserDefineInfo, userInfo) AICPROF_GETTER(GetSelfDefineData, userData)
#undef AICPROF_GETTER
    const Request<Form>& r;
    // clang-format on
};

template <typename Form>
class Modules : public Form::Policy::Context,
                public Form::Policy::CopyCubeInA,
                public Form::Policy::CopyCubeInB,
                public Form::Policy::CubeInBufferA,
                public Form::Policy::CubeInBufferB {
    using Policy = typename Form::Policy;
    template <bool isA>
    using CopyIn = typename Form::template CopyCubeIn<isA>;

public:
    using CallBack = typename Form::Callbacks;

    auto module_Context() { return static_cast<typename Policy::Context*>(this); }
    AboutProduct<Form> module_MatmulShapeInfo() { return {*request_}; }
    AboutProduct<Form> module_MatmulShapeTiling() { return {*request_}; }
    AboutProduct<Form> module_MatmulUserDefineInfo() { return {*request_}; }
    template <InputTypeTag tag>
    auto module_CubeInBuffer()
    {
        using Buffer = std::conditional_t<tag == InputTypeTag::A, typename Policy::CubeInBufferA,
                                          typename Policy::CubeInBufferB>;
        return static_cast<Buffer*>(this);
    }
#define AICPROF_ABOUT_INPUT(Name)                              \
    template <InputTypeTag tag>                                \
    AboutInput<Form, tag == InputTypeTag::A> module_##Name()   \
    {                                                          \
        return {*request_};                                    \
    }
    AICPROF_ABOUT_INPUT(MatmulTensorInfo)
    AICPROF_ABOUT_INPUT(CopyCubeInParams)
    AICPROF_ABOUT_INPUT(DataCopyUtils)
#undef AICPROF_ABOUT_INPUT

    // What follows is the library's side: it calls each CopyCubeIn where the Norm template does.
    void init_modules(Request<Form>& r)
    {
        request_ = &r, serials_[0] = serials_[1] = 0;
        for_each([](auto& module, bool) { module.Init(); });
    }
    void start_tile(Request<Form>& r)
    {
        request_ = &r;
        const Tile& tile = r.tiles[0];
        const int32_t band = r.goes_by_rows() ? tile.row / (r.t.baseM * r.t.stepM)
                                              : tile.column / (r.t.baseN * r.t.stepN);
        const int32_t line = r.goes_by_rows() ? tile.column : tile.row;
        if (r.reached > 0)
            for_each([&](auto& module, bool isA) {
                if (band != band_ || (isA != r.goes_by_rows() && line != line_)) module.Reset();
            });
        band_ = band, line_ = line, isOpen_ = true;
    }
    template <bool isA>
    auto load_tile(const Tile& tile, int32_t k)
    {
        Request<Form>& r = *request_;
        auto& module = static_cast<CopyIn<isA>&>(*this);
        const auto source = r.template source<isA>();
        if (source.serial != serials_[isA] && source.isInL1) module.SetInput(source.inL1, source.isTransposed);
        if (source.serial != serials_[isA] && !source.isInL1) module.SetInput(source.global, source.isTransposed);
        serials_[isA] = source.serial;
        const int32_t step = k / r.t.baseK, deep = least(r.t.baseK, r.single.k - k);
        return isA ? module.LoadData(tile.row / r.t.baseM, step, tile.rows, deep)
                   : module.LoadData(step, tile.column / r.t.baseN, deep, tile.columns);
    }
    template <bool isA, typename T>
    void clear_tile(const LocalTensor<T>& inL1, const Tile& tile, int32_t k)
    {
        const TCubeTiling& t = request_->t;
        static_cast<CopyIn<isA>&>(*this).ClearLoadData(inL1, isA ? tile.row / t.baseM : k / t.baseK,
                                                       isA ? k / t.baseK : tile.column / t.baseN);
    }
    void end_modules(Request<Form>& r)
    {
        request_ = &r;
        if (isOpen_) for_each([](auto& module, bool) { module.Destroy(); });
        isOpen_ = false, serials_[0] = serials_[1] = 0;
    }

private:
    template <typename Action>
    void for_each([[maybe_unused]] const Action& action)
    {
        if constexpr (IS_USERS<CopyIn<true>>) action(static_cast<CopyIn<true>&>(*this), true);
        if constexpr (IS_USERS<CopyIn<false>>) action(static_cast<CopyIn<false>&>(*this), false);
    }

    Request<Form>* request_ = nullptr;
    uint32_t serials_[2] = {};
    int32_t band_ = 0, line_ = 0;
    bool isOpen_ = false;
};

}  // namespace aicprof::matmul
