#include "math/floor.h"  // one of the short names, which brings all of the API
using namespace AscendC;

enum Flaw { NONE, WORKSPACE_NOT_CLEARED, ADDS_TO_THE_OUTPUT, STORES_TOO_FEW, PAST_THE_WORKSPACE };

extern "C" __global__ __aicore__ void total(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    GlobalTensor<float> rows, result, sum;
    rows.SetGlobalBuffer((__gm__ float*)x);
    result.SetGlobalBuffer((__gm__ float*)y);
    sum.SetGlobalBuffer((__gm__ float*)GetUserWorkspace(workspace) + (data.flaw == PAST_THE_WORKSPACE ? 256 : 248));
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 32);
    auto row = buffer.Get<float>();
    Duplicate(row, 0.0f, 8);
    PipeBarrier<PIPE_ALL>();
    if (GetBlockIdx() == 0 && data.flaw != WORKSPACE_NOT_CLEARED) DataCopy(sum, row, 8);
    SyncAll();
    DataCopy(row, rows[GetBlockIdx() * 8], 8);
    PipeBarrier<PIPE_ALL>();
    SetAtomicAdd<float>();
    DataCopy(data.flaw == ADDS_TO_THE_OUTPUT ? result : sum, row, 8);
    SetAtomicNone();
    SyncAll();
    if (GetBlockIdx() != 0 || data.flaw == ADDS_TO_THE_OUTPUT) return;
    DataCopy(row, sum, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(result, row, DataCopyExtParams{1, data.flaw == STORES_TOO_FEW ? 20u : 32u, 0, 0, 0});
}
