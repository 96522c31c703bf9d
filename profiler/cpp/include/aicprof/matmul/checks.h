// What the vendor's pages forbid of a Matmul's settings, and what aicprof does not model of them.
#pragma once

#include "batches.h"

namespace aicprof::matmul {

inline void forbid(Site at, bool happens, const char* what, const char* advice, const char* page)
{
    if (happens) call(at, "Hazard", "invalid-argument", what, advice, page);
}
inline void discourage(Site at, bool happens, const char* what, const char* advice, const char* page)
{
    if (happens) call(at, "Hazard", "discouraged", what, advice, page);
}
inline void stop(Site at, bool happens, const char* why)
{
    if (happens) call(at, "Fault", why);
}

template <typename Form>
void refuse_what_is_not_modelled(Site at)
{
    using Policy = typename Form::Policy;
    constexpr MatmulConfig c = Form::CFG;
    auto refuse = [at](bool happens, const char* what) {
        if (happens) call(at, "Unsupported", what);
    };
    auto refuse_module = [at](bool isUsers, const char* name) {
        if (isUsers)
            call(at, "Unsupported", AICPROF_TEXT("a MatmulPolicy with its own {module}"), TextField{"module", name});
    };
    constexpr bool copiesA = IS_USERS<typename Policy::CopyCubeInA>, copiesB = IS_USERS<typename Policy::CopyCubeInB>;
    refuse_module(IS_USERS<typename Policy::Scheduler>, "Scheduler");
    refuse_module(IS_USERS<typename Policy::BatchScheduler>, "BatchScheduler");
    refuse_module(IS_USERS<typename Policy::BiasScheduler>, "BiasScheduler");
    refuse_module(IS_USERS<typename Policy::CopyCubeOut>, "CopyCubeOut");
    refuse_module(IS_USERS<typename Policy::CubeOutBuffer>, "CubeOutBuffer");
    refuse((IS_USERS<typename Policy::CubeInBufferA> && !copiesA) || (IS_USERS<typename Policy::CubeInBufferB> && !copiesB),
           AICPROF_TEXT("a MatmulPolicy with its own CubeInBuffer and the library's CopyCubeIn"));
    refuse((copiesA || copiesB) && (Form::IS_IN_STEPS || Form::IS_BATCH || Form::IS_OUTER_PRODUCT),
           AICPROF_TEXT("a MatmulPolicy with its own CopyCubeIn, together with MDL, a batch or OUTER_PRODUCT"));

    auto note = [at](bool happens, const char* option) {
        if (happens) call(at, "NotModelled", option);
    };
    note(c.doMTE2Preload > 2, "doMTE2Preload");
    note(c.isA2B2Shared, "isA2B2Shared");
    note(c.enableDoubleCache, "enableDoubleCache");
    note(c.enableStaticPadZeros, "enableStaticPadZeros");
    note(c.doBasicBlock || c.doSpecialBasicBlock, "BasicBlock");
    note(c.bmmOutMode != SINGLE_BATCH, "bmmOutMode");
}

// Of the template arguments and the tiling. It is called when the object gets its buffers.
template <typename Form>
void check_form(Site at, const TCubeTiling& t)
{
    using A = typename Form::A;
    using B = typename Form::B;
    using C = typename Form::C;
    using In = typename Form::In;
    constexpr MatmulConfig c = Form::CFG;
    constexpr bool isIntegral = sizeof(In) == 1, isNd = C::format == CubeFormat::ND || C::format == CubeFormat::ND_ALIGN;
    refuse_what_is_not_modelled<Form>(at);
    stop(at, !std::is_same_v<In, typename B::T>, AICPROF_TEXT("on this chip, A and B of a Matmul must have one type"));
    stop(at, isIntegral ? std::is_same_v<typename Form::Out, float> || std::is_same_v<typename Form::Out, bfloat16_t>
                        : std::is_same_v<typename Form::Out, int32_t>,
         AICPROF_TEXT("on this chip, Matmul makes int32, half or int8 from integers, and no int32 from floats"));
    stop(at,
         (A::format != CubeFormat::ND && A::format != CubeFormat::NZ && !Form::IS_ONE_ROW) ||
             (B::format != CubeFormat::ND && B::format != CubeFormat::NZ) || (!isNd && C::format != CubeFormat::NZ),
         AICPROF_TEXT("on this chip, Matmul's formats are ND and NZ; also VECTOR and SCALAR for A, and ND_ALIGN for C"));
    stop(at, PhyPosIsL0C(C::pos) && (isNd || !std::is_same_v<typename Form::Out, typename Form::Sum>),
         AICPROF_TEXT("a C in CO1 must have the format NZ, and the type float or int32"));
    stop(at, Form::IS_SPARSE && (!c.doMultiDataLoad || !std::is_same_v<In, int8_t> || t.baseK % 64),
         AICPROF_TEXT("a sparse Matmul needs int8, the MDL template, and a baseK that is a multiple of 64"));
    stop(at, Form::IS_N_BUFFER && (!c.doMultiDataLoad || !PhyPosIsGM(A::pos) || !PhyPosIsGM(B::pos)),
         AICPROF_TEXT("NBuffer33MatmulPolicy needs the MDL template, and A and B in global memory"));
    stop(at, c.isPartialOutput && (!c.doMultiDataLoad || Form::MOST_AT_ONCE > 1),
         AICPROF_TEXT("isPartialOutput needs the MDL template, and INNER_PRODUCT"));
    stop(at, Form::IS_BATCH && (!c.doNorm || Form::C0 == 64),
         AICPROF_TEXT("a Matmul of batches needs the Norm template, and cannot take int4"));

    forbid(at, c.enableRelu || c.intraBlockPartSum || c.isCO1Shared,
           AICPROF_TEXT("The MatmulConfig has enableRelu, intraBlockPartSum or isCO1Shared, which this chip lacks."),
           AICPROF_TEXT("Leave that setting off."), "MatmulConfig");
    forbid(at, c.isEnableChannelSplit && (isNd || !PhyPosIsGM(C::pos) || !std::is_same_v<typename Form::Out, float>),
           AICPROF_TEXT("isEnableChannelSplit is only for a C of floats, in NZ and in global memory."),
           AICPROF_TEXT("Leave that setting off."), "MatmulConfig");
    forbid(at, c.isA2B2Shared && bytes_of<In>(most(t.baseM, t.baseN) * t.baseK) > L0_BYTES / 2,
           AICPROF_TEXT("With isA2B2Shared, a tile of A or B has at most 32 KiB."), AICPROF_TEXT("Lower baseK."),
           "MatmulConfig");
    forbid(at, Form::IS_OUTER_PRODUCT && (c.iterateOrder == IterateOrder::UNDEF || !PhyPosIsGM(C::pos)),
           AICPROF_TEXT("OUTER_PRODUCT needs an iterateOrder in the MatmulConfig, and C in global memory."),
           AICPROF_TEXT("Use INNER_PRODUCT."), "MatmulConfig");
    const bool isBasic = c.doBasicBlock || c.doSpecialBasicBlock;
    forbid(at, isBasic && (int32_t(c.basicM) != t.baseM || int32_t(c.basicN) != t.baseN || int32_t(c.basicK) != t.baseK),
           AICPROF_TEXT("The base sizes of the BasicBlock template are not those of the tiling."),
           AICPROF_TEXT("Give SetFixSplit the same sizes."), "GetBasicConfig");
    forbid(at, isBasic && (isIntegral || Form::IS_ONE_ROW || Form::IS_OUTER_PRODUCT),
           AICPROF_TEXT("The BasicBlock template has no integers, no A of one row, and no OUTER_PRODUCT."),
           AICPROF_TEXT("Use the Norm template."), "MatmulConfig");
}

template <typename Form, bool isA>
void check_operand(Site at, Request<Form>& r)
{
    using Type = typename Form::template Input<isA>;
    const auto& source = r.template source<isA>();
    const Extent size = r.template extent<isA>();
    const char* page = isA ? "SetTensorA" : "SetTensorB";
    stop(at, source.serial == 0, AICPROF_TEXT("Matmul has no A or no B: call SetTensorA and SetTensorB first"));
    stop(at, PhyPosIsL1(Type::pos) && !source.isInL1,
         AICPROF_TEXT("the MatmulType of this operand says TSCM, but it was given in global memory or UB"));
    // The library follows the argument, but sizes its buffers by the type. That matters for odd fractals.
    const bool isOdd = (isA ? r.t.baseM : r.t.baseN) % Form::UNIT || r.t.baseK % Form::UNIT;
    (isOdd ? forbid : discourage)(at, source.isTransposed && !Type::isTrans,
                                  AICPROF_TEXT("A or B is transposed, but the ISTRANS of its MatmulType is false."),
                                  AICPROF_TEXT("Set ISTRANS to true."), page);
    stop(at, isA && source.isTransposed && (Form::C0 == 64 || Form::IS_ONE_ROW),
         AICPROF_TEXT("Matmul cannot transpose an A of int4, or an A of one row"));
    forbid(at, Form::C0 == 64 && Type::format == CubeFormat::ND && (source.isTransposed == isA ? size.outer : size.k) % 2,
           AICPROF_TEXT("A row of int4 has an odd number of elements, and Matmul copies only whole bytes."),
           AICPROF_TEXT("Pad the rows to an even length."), "MatmulType");
}

template <typename Form>
void check_steps(Site at, const Request<Form>& r)
{
    constexpr MatmulConfig c = Form::CFG;
    const TCubeTiling& t = r.t;
    const int32_t partsOfA = parts(r.single.k, t.baseK * t.stepKa), partsOfB = parts(r.single.k, t.baseK * t.stepKb);
    auto divide = [](int32_t one, int32_t other) { return one % other == 0 || other % one == 0; };
    forbid(at, !divide(partsOfA, partsOfB) && !divide(t.stepKa, t.stepKb),
           AICPROF_TEXT("With MDL, the steps of A and B along K must end together, and here they do not."),
           AICPROF_TEXT("Make one of stepKa and stepKb a multiple of the other."), "TCubeTiling");
    const bool isWideA = partsOfA > 1 && t.stepM > 1 && r.single.m > t.baseM && !r.a.isInL1;
    const bool isWideB = partsOfB > 1 && t.stepN > 1 && r.single.n > t.baseN && !r.b.isInL1 && !c.doSpecialMDL;
    discourage(at, isWideA || isWideB,
               AICPROF_TEXT("MDL has a stepM or a stepN above 1, though one step does not cover K. "
                            "It then copies the same tiles several times."),
               AICPROF_TEXT("Set stepM and stepN to 1."), "TCubeTiling");
    forbid(at, (c.doMTE2Preload == 1 && partsOfA > 1) || (c.doMTE2Preload == 2 && partsOfB > 1),
           AICPROF_TEXT("With doMTE2Preload, one step must cover K. On the chip, this reads old tiles in L1."),
           AICPROF_TEXT("Raise stepKa and stepKb, or set doMTE2Preload to 0."), "MatmulConfig");
    forbid(at, Form::IS_OUTER_PRODUCT && r.single.k > t.baseK,
           AICPROF_TEXT("With MDL or a batch, OUTER_PRODUCT needs a singleCoreK of at most baseK."),
           AICPROF_TEXT("Use INNER_PRODUCT."), "MatmulConfig");
    forbid(at, Form::IS_N_BUFFER && (r.single.m > least(t.stepM, 3) * t.baseM || partsOfA > 1 || partsOfB > 1),
           AICPROF_TEXT("NBuffer33MatmulPolicy keeps at most 3 by 3 tiles of A in L1, and this A has more."),
           AICPROF_TEXT("Give SetMatmulConfigParams the type N_BUFFER_33."), "MatmulPolicy");
}

// Of what the kernel has set since. It is called at the first tile of each product.
template <typename Form>
void check_product(Site at, Request<Form>& r)
{
    using Bias = typename Form::Bias::T;
    constexpr MatmulConfig c = Form::CFG;
    check_operand<Form, true>(at, r), check_operand<Form, false>(at, r);
    stop(at, r.single.k <= 0, AICPROF_TEXT("Matmul needs a singleCoreK above 0"));
    if (Form::IS_IN_STEPS) check_steps(at, r);
    stop(at, Form::IS_ONE_ROW && r.single.m != 1, AICPROF_TEXT("an A of the format VECTOR or SCALAR needs an M of 1"));
    stop(at, Form::IS_SPARSE && (!r.b.isTransposed || r.b.isInL1 || !r.sparseIndex.GetPhyAddr()),
         AICPROF_TEXT("a sparse Matmul needs a transposed B in global memory, and SetSparseIndex"));
    forbid(at, (c.doBasicBlock || c.doSpecialBasicBlock) && (r.single.m % r.t.baseM || r.single.n % r.t.baseN),
           AICPROF_TEXT("The BasicBlock template has no tails, but baseM or baseN does not divide this shape."),
           AICPROF_TEXT("Use the Norm template."), "GetBasicConfig");
    forbid(at, Form::IS_QUANTISED && !r.hasScale && !r.hasScales,
           AICPROF_TEXT("The type of C needs a scale, and Matmul has been given none."),
           AICPROF_TEXT("Call SetQuantScalar or SetQuantVector first."), "SetQuantScalar");
    if (!r.hasBias) return;
    stop(at,
         !std::is_same_v<Bias, typename Form::Sum> && !(std::is_same_v<Bias, half> && sizeof(typename Form::In) > 1),
         AICPROF_TEXT("Matmul takes a bias of int32 for int8, and else one of float or half"));
    forbid(at, !r.t.isBias && c.enableSetBias && !r.bias.isInL1,
           AICPROF_TEXT("Matmul has a bias from SetBias, but the isBias of its tiling is 0. "
                        "On the chip, it then has no buffer for the bias."),
           AICPROF_TEXT("Call EnableBias(true) before GetTiling."), "SetBias");
    forbid(at, !c.enableSetBias || c.isPartialOutput,
           AICPROF_TEXT("Matmul has a bias, but its config has isPartialOutput, or no enableSetBias. "
                        "On the chip, the bias is not added as it should be."),
           AICPROF_TEXT("Change the MatmulConfig."), "MatmulConfig");
}

template <typename Form>
void check_batch(Site at, const Request<Form>& r, const Batch& batch, bool isPacked)
{
    using A = typename Form::A;
    const Axes a = Axes::of_a(A::layout, r.t), b = Axes::of_b(Form::B::layout, r.t);
    const Results<Form> c(r, false);
    stop(at, !Form::IS_BATCH, AICPROF_TEXT("IterateBatch needs a LayoutMode in the MatmulType of A, B and C"));
    stop(at, least(batch.ofA, batch.ofB) <= 0 || batch.count() % least(batch.ofA, batch.ofB),
         AICPROF_TEXT("one of batchA and batchB must be a multiple of the other, and both must be above 0"));
    stop(at, (a.is_woven() && a.pitch() <= 0) || (b.is_woven() && b.pitch() <= 0) || (c.axes.is_woven() && c.pitch <= 0),
         AICPROF_TEXT("the tiling lacks the axes of BSNGD or SBNGD: call SetALayout, SetBLayout and SetCLayout"));
    forbid(at, (a.is_woven() && A::format == CubeFormat::NZ) || (b.is_woven() && Form::B::format == CubeFormat::NZ),
           AICPROF_TEXT("The layouts BSNGD and SBNGD are only for the format ND."),
           AICPROF_TEXT("Use BNGS1S2 or NORMAL."), "IterateBatch");
    forbid(at, c.axes.is_woven() && isPacked, AICPROF_TEXT("A C in BSNGD or SBNGD cannot have enSequentialWrite."),
           AICPROF_TEXT("Give false for enSequentialWrite."), "IterateBatch");
    forbid(at, Form::IS_OUTER_PRODUCT && r.single.k > r.t.baseK,
           AICPROF_TEXT("With MDL or a batch, OUTER_PRODUCT needs a singleCoreK of at most baseK."),
           AICPROF_TEXT("Use INNER_PRODUCT."), "MatmulConfig");
    forbid(at, Form::CFG.batchMode == BatchMode::SINGLE_LARGE_THAN_L1 && !Form::CFG.isBiasBatch && r.hasBias,
           AICPROF_TEXT("With SINGLE_LARGE_THAN_L1, each matrix of a batch must have a bias of its own."),
           AICPROF_TEXT("Set isBiasBatch to true."), "MatmulConfig");
}

}  // namespace aicprof::matmul
