#include "lib/matmul_intf.h"
using namespace AscendC;
using aicprof::in_gm;

template <TPosition position, typename T, LayoutMode layout = LayoutMode::NONE>
using In = MatmulType<position, CubeFormat::ND, T, false, layout>;
using Half = In<TPosition::GM, half>;
using Float = In<TPosition::GM, float>;

using SharedHalf = MatmulType<TPosition::GM, CubeFormat::ND, half, false, LayoutMode::NONE, true>;
using InTscm = MatmulType<TPosition::TSCM, CubeFormat::NZ, half>;

constexpr MatmulConfig with(MatmulConfig config, bool MatmulConfig::*field) { return config.*field = true, config; }
constexpr MatmulConfig DUAL = with(CFG_NORM, &MatmulConfig::enableMixDualMaster),
                       BATCHES = with(CFG_NORM, &MatmulConfig::isNBatch);

// The second Vector core of a block asks for its product, sends a fake request, or does neither.
void share_b(TPipe& pipe, half* a, half* b, float* c, int how, const TCubeTiling& t)
{
    Matmul<Half, SharedHalf, Float, Float, CFG_IBSHARE_NORM> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
    const bool isSecond = GetSubBlockIdx() == 1;
    for (int round = 0; round < (how == 12 && isSecond ? 0 : 2); ++round) {
        mm.SetTensorA(in_gm(a + GetBlockIdx() * t.M * t.Ka)), mm.SetTensorB(in_gm(b));
        mm.IterateAll(in_gm(c + GetBlockIdx() * t.M * t.N), 0, false, false, how == 11 && isSecond);
    }
    mm.End();
}

// All three cores of a block run these lines, for the block's one product.
void as_equals(TPipe& pipe, half* a, half* b, float* c, const TCubeTiling& t)
{
    Matmul<SharedHalf, SharedHalf, Float, Float, DUAL> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
    const int block = GetBlockIdx() / GetTaskRation();
    mm.SetTensorA(in_gm(a + block * t.M * t.Ka)), mm.SetTensorB(in_gm(b));
    mm.IterateAll(in_gm(c + block * t.M * t.N)), mm.End();
}

// A goes from UB into TSCM. Its product with B stays there, and is multiplied by the first rows of B.
void through_tscm(TPipe& pipe, half* a, half* b, float* c, const TCubeTiling& t)
{
    Matmul<InTscm, Half, InTscm, Float> first;
    Matmul<InTscm, Half, Float> second;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), first, &t, second, &t);
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> inUb;
    TSCM<TPosition::VECOUT> forA, forC;
    const int size = t.M * t.Ka;
    pipe.InitBuffer(inUb, 1, 2 * size), pipe.InitBuffer(forA, 1, 2 * size), pipe.InitBuffer(forC, 1, 2 * size);
    auto rows = inUb.AllocTensor<half>(), ofA = forA.AllocTensor<half>(), ofC = forC.AllocTensor<half>();
    DataCopy(rows, in_gm(a + GetBlockIdx() * size), size), inUb.EnQue(rows), rows = inUb.DeQue<half>();
    DataCopy(ofA, rows, Nd2NzParams(1, t.M, t.Ka, 0, t.Ka, t.M, 1, 0)), forA.EnQue(ofA);
    first.SetTensorA(forA.DeQue<half>()), first.SetTensorB(in_gm(b)), first.IterateAll(ofC), first.End();
    second.SetTail(t.M, t.N, t.N), second.SetTensorA(ofC), second.SetTensorB(in_gm(b));
    second.IterateAll(in_gm(c + GetBlockIdx() * t.M * t.N)), second.End();
    inUb.FreeTensor(rows), forA.FreeTensor(ofA), forC.FreeTensor(ofC);
}

// Each Vector core takes its own rows of A. `how` says which calls it makes.
__global__ __aicore__ void served(half* a, half* b, float* c, float* room, int how, TCubeTiling t)
{
    TPipe pipe;
    if (how >= 10 && how <= 12) return share_b(pipe, a, b, c, how, t);
    if (how == 13) return as_equals(pipe, a, b, c, t);
    if (how == 14) return through_tscm(pipe, a, b, c, t);
    Matmul<Half, Half, Float> mm;
    Matmul<In<TPosition::GM, half, LayoutMode::NORMAL>, In<TPosition::GM, half, LayoutMode::NORMAL>,
           In<TPosition::GM, float, LayoutMode::NORMAL>, Float, BATCHES> batches;
    if (how == 5 && g_coreType == AIV && GetBlockIdx() == 1) return;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, how == 18 && g_coreType == AIV ? nullptr : &t, batches, &t);
    const int size = t.M * t.N;
    const auto own = in_gm(c + GetBlockIdx() * size);
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, size * sizeof(float));
    mm.SetTensorA(in_gm(a + GetBlockIdx() * t.M * t.Ka)), mm.SetTensorB(in_gm(b));
    if (how == 0 || how == 18) {
        while (mm.Iterate()) mm.GetTensorC(own);
    } else if (how == 1 || how == 2) {  // through a place in global memory, with and without the wait
        const auto between = in_gm(room + GetBlockIdx() * size);
        mm.IterateAll<false>(between, 0, false, true);
        if (how == 1) mm.WaitIterateAll();
        auto tile = queue.AllocTensor<float>();
        DataCopy(tile, between, size), queue.EnQue(tile), tile = queue.DeQue<float>();
        DataCopy(own, tile, size), queue.FreeTensor(tile);
    } else if (how == 3 || how == 15) {
        mm.SetWorkspace(in_gm(room + GetBlockIdx() * size));
        for (int done = 0; mm.Iterate<false>(); done += t.baseM * t.N) {
            auto tile = queue.AllocTensor<float>();
            how == 3 ? mm.GetTensorC<false>(tile) : (mm.AsyncGetTensorC(tile), mm.WaitGetTensorC());
            queue.EnQue(tile), tile = queue.DeQue<float>();
            DataCopy(own[done], tile, t.baseM * t.N), queue.FreeTensor(tile);
        }
    } else if (how == 4 && GetBlockIdx() == 0) {
        batches.SetTensorA(in_gm(a)), batches.SetTensorB(in_gm(b));
        batches.IterateBatch(own, 2 * GetBlockNum(), 1, false);
    } else if (how == 16 && GetBlockIdx() == 0) {  // four batches of one matrix, which come through UB
        batches.SetWorkspace(in_gm(room)), batches.SetTensorA(in_gm(a)), batches.SetTensorB(in_gm(b));
        batches.IterateNBatch<false>(4, 1, 1, false);
        for (int done = 0; done < 4; ++done) {
            auto matrix = queue.AllocTensor<float>();
            done % 2 ? batches.GetBatchC<false>(matrix, 1, 1) : batches.GetBatchTensorC<false>(matrix, 1, 1);
            queue.EnQue(matrix), matrix = queue.DeQue<float>();
            DataCopy(own[done * size], matrix, size), queue.FreeTensor(matrix);
        }
    } else if (how == 17) {
        mm.SetOrgShape(t.M, t.N, t.Ka), mm.IterateAll(own);
    } else if (how == 6) {
        mm.IterateAll<false>(own), mm.WaitIterateAll();
    } else if (how == 7 || how == 8) {  // the flags 3 and 4
        CrossCoreSetFlag<1, PIPE_MTE3>(how - 4), CrossCoreWaitFlag(how - 4);
    }
    mm.End();
}
