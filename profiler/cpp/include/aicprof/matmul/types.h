// The other template arguments of Matmul: the types of its matrices, its callbacks and its policy.
#pragma once

#include "../tensors.h"
#include "config.h"

namespace AscendC {

template <TPosition where, CubeFormat how, typename Element, bool transposes = false,
          LayoutMode batches = LayoutMode::NONE, bool isShared = false, TPosition from = TPosition::GM>
struct MatmulType {
    static constexpr TPosition pos = where, srcPos = from;
    static constexpr CubeFormat format = how;
    static constexpr LayoutMode layout = batches;
    static constexpr bool isTrans = transposes, ibShare = isShared;
    using T = Element;
};

// B with two values of every four along K, and an index that says which.
template <TPosition where, TPosition whereIndex, CubeFormat how, typename Element, bool transposes = false,
          LayoutMode batches = LayoutMode::NONE, bool isShared = false>
struct SparseMatmulType : MatmulType<where, how, Element, transposes, batches, isShared> {
    static constexpr TPosition indexPosition = whereIndex;
};
template <typename Type, typename = void>
struct HasSparseIndex : std::false_type {};
template <typename Type>
struct HasSparseIndex<Type, std::void_t<decltype(Type::indexPosition)>> : std::true_type {};

enum class InputTypeTag : uint8_t { A, B, C };
template <typename Type, typename InL1 = typename Type::T>
struct MatmulInputAType : Type {
    using TRANS_T = InL1;
    static constexpr InputTypeTag TAG = InputTypeTag::A;
};
template <typename Type, typename InL1 = typename Type::T>
struct MatmulInputBType : Type {
    using TRANS_T = InL1;
    static constexpr InputTypeTag TAG = InputTypeTag::B;
};

template <typename T>
struct GetMmDstType {
    using Type = std::conditional_t<sizeof(T) == 1, int32_t, float>;
};

constexpr bool PhyPosIsGM(TPosition where) { return where == TPosition::GM || where == TPosition::CO2; }
constexpr bool PhyPosIsL0C(TPosition where) { return where == TPosition::CO1; }
constexpr bool PhyPosIsL1(TPosition where)
{
    using P = TPosition;
    return where == P::A1 || where == P::B1 || where == P::C1 || where == P::SPM || where == P::TSCM;
}
constexpr bool PhyPosIsUB(TPosition where)
{
    return where == TPosition::VECIN || where == TPosition::VECOUT || where == TPosition::VECCALC;
}

template <auto out = nullptr, auto a = nullptr, auto b = nullptr>
struct MatmulCallBackFunc {
    static constexpr auto DataCopyOutPtr = out;
    static constexpr auto CopyA1Ptr = a;
    static constexpr auto CopyB1Ptr = b;
};

// What a callback that copies C out learns of the tile: `cBurstNum` columns of fractals, each of `burstLen`
// blocks. `curM` and `curN` count tiles.
struct DataCopyOutParams {
    uint8_t quantMode = 0;
    uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
    uint32_t dstStride = 0;
    uint16_t oriNSize = 0;
    bool enUnitFlag = false;
    uint64_t quantScalar = 0;
    int curM = 0, curN = 0;
    uint64_t cbufWorkspaceAddr = 0;
};

enum class PolicyType { MATMUL_DEFAULT, MATMUL_NBUFFER_33, MATMUL_UPPER_TRIANGULAR, MATMUL_LOWER_TRIANGULAR };

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;

namespace Detail {

// In place of a module that the policy leaves to the library. The number keeps the base classes apart.
struct UsualModule {};
template <int number>
struct Usual : UsualModule {};

template <const auto& CONFIG, typename Whole, typename A, typename B, typename C, typename Bias>
struct MatmulPolicy {
    static constexpr PolicyType POLICY_TYPE = PolicyType::MATMUL_DEFAULT;
    using L0cT = typename GetMmDstType<typename A::T>::Type;
    using UserDefDataType = uint64_t;
    using Context = Usual<0>;
    using CopyCubeInA = Usual<1>;
    using CopyCubeInB = Usual<2>;
    using CubeInBufferA = Usual<3>;
    using CubeInBufferB = Usual<4>;
    using CopyCubeOut = UsualModule;
    using CubeOutBuffer = UsualModule;
    using Scheduler = UsualModule;
    using BatchScheduler = UsualModule;
    using BiasScheduler = UsualModule;
};
#define AICPROF_POLICY(Name, type)                                  \
    template <const auto& CONFIG, typename... Types>                \
    struct Name : MatmulPolicy<CONFIG, Types...> {                  \
        static constexpr PolicyType POLICY_TYPE = PolicyType::type; \
    };
AICPROF_POLICY(TrianUpperMatmulPolicy, MATMUL_UPPER_TRIANGULAR)
AICPROF_POLICY(TrianLowerMatmulPolicy, MATMUL_LOWER_TRIANGULAR)
AICPROF_POLICY(NBuffer33MatmulPolicy, MATMUL_NBUFFER_33)
#undef AICPROF_POLICY

}  // namespace Detail
}  // namespace Impl
}  // namespace AscendC

#define MATMUL_POLICY_TEMPLATE_OF(Name) \
    template <const auto&, typename...> \
    class Name
#define MATMUL_POLICY_DEFAULT_OF(Default) MATMUL_POLICY_TEMPLATE_OF(MATMUL_POLICY) = AscendC::Impl::Detail::Default

#define AICPROF_MATMUL_PARAMETERS                                                         \
    typename A, typename B, typename C, typename Bias = C, const auto& CONFIG = CFG_NORM, \
             typename Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)
#define AICPROF_MATMUL_ARGUMENTS A, B, C, Bias, CONFIG, Callbacks, MATMUL_POLICY

namespace aicprof::matmul {

using namespace AscendC;

template <typename Form>
class Modules;

template <typename Module>
constexpr bool IS_USERS = !std::is_base_of_v<AscendC::Impl::Detail::UsualModule, Module>;
template <auto callback>
constexpr bool IS_GIVEN = !std::is_null_pointer_v<decltype(callback)>;

// All the template arguments of one Matmul, and what follows from them.
template <typename OfA, typename OfB, typename OfC, typename OfBias, const auto& CONFIG, typename Given,
          MATMUL_POLICY_TEMPLATE_OF(Chosen)>
struct FormOf {
    using A = OfA;
    using B = OfB;
    using C = OfC;
    using Bias = OfBias;
    using Callbacks = Given;
    using Policy = Chosen<CONFIG, Modules<FormOf>, A, B, C, Bias>;
    using In = typename A::T;
    using Out = typename C::T;
    using Sum = typename GetMmDstType<In>::Type;
    template <bool isA>
    using Input = std::conditional_t<isA, A, B>;
    template <bool isA>
    using CopyCubeIn = std::conditional_t<isA, typename Policy::CopyCubeInA, typename Policy::CopyCubeInB>;

    static constexpr auto GIVEN = CONFIG;
    static constexpr MatmulConfig CFG = ToMatmulConfig(CONFIG);
    static constexpr PolicyType POLICY = Policy::POLICY_TYPE;
    static constexpr bool IS_CONSTANT = std::is_base_of_v<TCubeTiling, std::decay_t<decltype(CONFIG)>>;
    static constexpr bool IS_IN_STEPS = CFG.doMultiDataLoad || CFG.doSpecialMDL;
    static constexpr bool IS_N_BUFFER = POLICY == PolicyType::MATMUL_NBUFFER_33;
    static constexpr bool IS_OUTER_PRODUCT = CFG.scheduleType == ScheduleType::OUTER_PRODUCT;
    static constexpr bool IS_BATCH = A::layout != LayoutMode::NONE;
    static constexpr bool IS_SPARSE = HasSparseIndex<B>::value;
    static constexpr bool IS_ONE_ROW = A::format == CubeFormat::VECTOR || A::format == CubeFormat::SCALAR;
    static constexpr bool IS_QUANTISED = sizeof(Out) == 1 || (sizeof(In) == 1 && sizeof(Out) == 2);
    static constexpr bool SHARES_BOTH = A::ibShare && B::ibShare;
    static constexpr int32_t MOST_AT_ONCE = IS_OUTER_PRODUCT || CFG.doSpecialMDL ? 2 : 1;  // tiles in L0C

    // Elements in a block of 32 B, and in the longer side of a fractal.
    static constexpr int32_t C0 = 256 / bytes_of<In>(8), UNIT = most(C0, 16);
};

}  // namespace aicprof::matmul
