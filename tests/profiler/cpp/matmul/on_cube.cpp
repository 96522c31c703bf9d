// Matmul in each of its forms, on a Cube core that runs the kernel itself. `form` picks one.
#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
using namespace AscendC;

template <typename T, CubeFormat format = CubeFormat::ND, LayoutMode layout = LayoutMode::NONE>
using InGm = MatmulType<TPosition::GM, format, T, true, layout>;
using Half = InGm<half>;
using Float = InGm<float>;
using NoCallbacks = MatmulCallBackFunc<>;

template <typename T>
GlobalTensor<T> as(GM_ADDR address)
{
    return aicprof::in_gm(reinterpret_cast<T*>(address));
}

constexpr MatmulConfig in_pairs(IterateOrder order)
{
    return GetNormalConfig(false, false, false, BatchMode::NONE, true, order, ScheduleType::OUTER_PRODUCT);
}
constexpr MatmulConfig with(MatmulConfig config, bool MatmulConfig::*field, bool value)
{
    return config.*field = value, config;
}
constexpr MatmulConfig PRELOADS = GetMDLConfig(false, false, 2), SPECIAL = GetSpecialMDLConfig(),
                       PAIRS = in_pairs(IterateOrder::ORDER_M),
                       REORDERS = with(CFG_MDL, &MatmulConfig::enableKdimReorderLoad, true),
                       SPLITS = with(CFG_NORM, &MatmulConfig::isEnableChannelSplit, true),
                       NO_UNIT_FLAG = with(CFG_NORM, &MatmulConfig::enUnitFlag, false);
constexpr auto BASES = GetMatmulApiTiling<Half, Half, Float, Float>(
    GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{0, 0, 0, 32, 32, 32}));

// It adds the user's word to the stride of the rows.
void copy_out(const void* to, const LocalTensor<int8_t>& c, const void* told, uint64_t more, uint64_t)
{
    const auto* tile = static_cast<const DataCopyOutParams*>(told);
    const uint16_t rows = tile->burstLen / 2;
    FixpipeParamsV220 shape(tile->oriNSize, rows, AlignUp(rows, 16), tile->dstStride + more, false);
    shape.unitFlag = tile->enUnitFlag ? 3 : 0;
    Fixpipe(as<float>((GM_ADDR)to)[tile->curM * 32 * more], c.ReinterpretCast<float>(), shape);
}

// A module that brings each tile of A through a queue of its own, and takes the rows of tiles in reverse.
template <typename IMPL, typename Input>
class Backwards {
    MATMUL_USE_MODULE(Context);
    MATMUL_USE_MODULE_ON(MatmulTensorInfo, Input::TAG);
    MATMUL_USE_MODULE_ON(CopyCubeInParams, Input::TAG);
    MATMUL_USE_MODULE_ON(DataCopyUtils, Input::TAG);

public:
    void Init() { GetTPipePtr()->InitBuffer(MATMUL_MODULE(Context)->queue, 2, MATMUL_MODULE(CopyCubeInParams)->GetBufferSize() * 2); }
    void SetInput(const LocalTensor<half>&, bool) {}
    void SetInput(const GlobalTensor<half>& a, bool transposed)
    {
        MATMUL_MODULE(MatmulTensorInfo)->template SetGlobalTensor<false>(a, transposed);
    }
    LocalTensor<half> LoadData(int32_t row, int32_t column, int32_t height, int32_t width)
    {
        auto& queue = MATMUL_MODULE(Context)->queue;
        const auto tile = queue.template AllocTensor<half>();
        const int32_t mirrored = MATMUL_MODULE(CopyCubeInParams)->GetTotalRow() - 1 - row;
        MATMUL_MODULE(DataCopyUtils)->CopyTileToCube(tile, mirrored, column, height, width);
        return queue.EnQue(tile), queue.template DeQue<half>();
    }
    void ClearLoadData(const LocalTensor<half>& tile, int32_t, int32_t) { MATMUL_MODULE(Context)->queue.FreeTensor(tile); }
    void Reset() {}
    void Destroy() {}
};
struct Shared {
    TQue<TPosition::A1, 1> queue;
};
template <const auto& CONFIG, typename IMPL, typename A, typename B, typename C, typename Bias>
struct OwnCopies : Impl::Detail::MatmulPolicy<CONFIG, IMPL, A, B, C, Bias> {
    using Context = Shared;
    using CopyCubeInA = Backwards<IMPL, MatmulInputAType<A>>;
};
template <const auto& CONFIG, typename... Types>
struct OwnScheduler : Impl::Detail::MatmulPolicy<CONFIG, Types...> {
    using Scheduler = Shared;
};

struct Given {
    GM_ADDR a;
    GM_ADDR b;
    GM_ADDR extra;  // a bias, scales or an index
    GM_ADDR c;
    int how;        // a bit each for: A transposed, B transposed, and a bias
    const TCubeTiling& t;

    template <typename Object>
    void start(Object& mm) const
    {
        mm.Init(&t);
        mm.SetTensorA(as<typename Object::AType::T>(a), how & 1);
        mm.SetTensorB(as<typename Object::BType::T>(b), how & 2);
        if (how & 4) mm.SetBias(as<typename Object::BiasType::T>(extra));
    }
    template <typename Object>
    void finish(Object& mm) const
    {
        mm.IterateAll(as<typename Object::CType::T>(c)), mm.End();
    }
    template <typename Object>
    void all() const
    {
        Object mm;
        start(mm), finish(mm);
    }
    // The same product twice, added up in L0C.
    template <typename Object>
    void twice() const
    {
        Object mm;
        start(mm), mm.Iterate(), mm.SetTensorA(as<half>(a)), mm.Iterate(true);
        mm.GetTensorC(as<float>(c)), mm.End();
    }
    template <LayoutMode layout, LayoutMode ofC>
    void batch() const
    {
        Matmul<InGm<half, CubeFormat::ND, layout>, InGm<half, CubeFormat::ND, layout>, InGm<float, CubeFormat::ND, ofC>, Float> mm;
        start(mm);
        const bool isNormal = layout == LayoutMode::NORMAL;
        mm.SetBatchNum(isNormal ? t.ALayoutInfoB : t.ALayoutInfoN * t.ALayoutInfoG,
                       isNormal ? t.BLayoutInfoB : t.BLayoutInfoN * t.BLayoutInfoG);
        mm.IterateBatch(as<float>(c), false, 0, false), mm.End();
    }
};

enum Form {
    NORM, MDL, PRELOAD, SPECIAL_MDL, OUTER_PRODUCT, REORDER, CONSTANT_BASES, N_BUFFER, UPPER, SPLIT,
    ONE_ROW, SCALAR, SPARSE, QUANTISED, UNSCALED, CALLBACK, MODULE, SCHEDULER,
    ADDED_UP, ADDED_UP_WITH_UNIT_FLAG, NO_END, AGAIN, BATCH, HEADS
};

__global__ __cube__ void on_cube(GM_ADDR a, GM_ADDR b, GM_ADDR extra, GM_ADDR c, int form, int how, TCubeTiling t)
{
    using namespace Impl::Detail;
    using Bytes = InGm<int8_t>;
    using Words = InGm<int32_t>;
    using Norm = Matmul<Half, Half, Float>;
    using Mdl = Matmul<Half, Half, Float, Float, CFG_MDL>;
    TPipe pipe;
    const Given given{a, b, extra, c + GetBlockIdx() * t.M * t.N * sizeof(float), how, t};
    if (form == NORM) given.all<Norm>();
    if (form == MDL) given.all<Mdl>();
    if (form == PRELOAD) given.all<Matmul<Half, Half, Float, Float, PRELOADS>>();
    if (form == SPECIAL_MDL) given.all<Matmul<Half, Half, Float, Float, SPECIAL>>();
    if (form == OUTER_PRODUCT) given.all<Matmul<Half, Half, Float, Float, PAIRS>>();
    if (form == REORDER) given.all<Matmul<Half, Half, Float, Float, REORDERS>>();
    if (form == CONSTANT_BASES) given.all<Matmul<Half, Half, Float, Float, BASES>>();
    if (form == N_BUFFER) given.all<Matmul<Half, Half, Float, Float, CFG_MDL, NoCallbacks, NBuffer33MatmulPolicy>>();
    if (form == UPPER) given.all<Matmul<Half, Half, Float, Float, CFG_NORM, NoCallbacks, TrianUpperMatmulPolicy>>();
    if (form == SPLIT) given.all<Matmul<Half, Half, InGm<float, CubeFormat::NZ>, Float, SPLITS>>();
    if (form == ONE_ROW) given.all<Matmul<InGm<half, CubeFormat::VECTOR>, Half, Float, Float, CFG_MDL>>();
    if (form == MODULE) given.all<Matmul<Half, Half, Float, Float, CFG_NORM, NoCallbacks, OwnCopies>>();
    if (form == SCHEDULER) Matmul<Half, Half, Float, Float, CFG_NORM, NoCallbacks, OwnScheduler>().Init(&t);
    if (form == ADDED_UP) given.twice<Matmul<Half, Half, Float, Float, NO_UNIT_FLAG>>();
    if (form == ADDED_UP_WITH_UNIT_FLAG) given.twice<Norm>();
    if (form == BATCH) given.batch<LayoutMode::NORMAL, LayoutMode::NORMAL>();
    if (form == HEADS) given.batch<LayoutMode::BSNGD, LayoutMode::BNGS1S2>();
    if (form == SCALAR) {
        Matmul<InGm<half, CubeFormat::SCALAR>, Half, Float> mm;
        given.start(mm), mm.SetTensorA(half(2)), given.finish(mm);
    }
    if (form == SPARSE) {
        Matmul<Bytes, SparseMatmulType<TPosition::GM, TPosition::GM, CubeFormat::ND, int8_t, true>, Words, Words, CFG_MDL> mm;
        given.start(mm), mm.SetSparseIndex(as<uint8_t>(extra)), given.finish(mm);
    }
    if (form == QUANTISED || form == UNSCALED) {
        Matmul<Bytes, Bytes, Half, Words> mm;
        given.start(mm);
        if (form == QUANTISED) mm.SetQuantVector(as<uint64_t>(extra));
        given.finish(mm);
    }
    if (form == CALLBACK) {
        Matmul<Half, Half, Float, Float, CFG_NORM, MatmulCallBackFunc<copy_out>> mm;
        given.start(mm), mm.SetUserDefInfo(8), given.finish(mm);
    }
    if (form == NO_END || form == AGAIN) {
        Norm first;
        given.start(first), first.IterateAll(as<float>(c)), PipeBarrier<PIPE_FIX>();
        form == AGAIN ? given.finish(first) : given.all<Mdl>();
    }
}
