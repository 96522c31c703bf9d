// Copies as many rows of `x` as a float says: one in `limits`, or one that passes through `y` first.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void steered(GM_ADDR limits, GM_ADDR x, GM_ADDR y, int byPointer)
{
    GlobalTensor<float> limitsIn, in, out;
    limitsIn.SetGlobalBuffer((__gm__ float*)limits);
    in.SetGlobalBuffer((__gm__ float*)x);
    out.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> row(TPosition::VECCALC, 0, 64);
    DataCopy(row, limitsIn, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, row, 8);
    PipeBarrier<PIPE_ALL>();
    const int rows = byPointer ? *(__gm__ float*)y : row.GetValue(0);
    for (int index = 1; index <= rows; ++index) {
        PipeBarrier<PIPE_ALL>();
        DataCopy(row, in[64 * index], 64);
        PipeBarrier<PIPE_ALL>();
        DataCopy(out[64 * index], row, 64);
    }
}
