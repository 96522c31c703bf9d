// Gives back its tiling, and then its template's argument and its number of blocks.
#include "kernel_operator.h"
#include "echo_key.h"
using namespace AscendC;

template <int MARK>
__global__ __aicore__ void echo(GM_ADDR, GM_ADDR y, GM_ADDR, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(EchoTiling, data, tiling);
    if (GetBlockIdx() > 0) return;
    GlobalTensor<int32_t> to;
    to.SetGlobalBuffer((__gm__ int32_t*)y);
    for (int index = 0; index < 6; ++index) to.SetValue(index, data.words[index]);
    to.SetValue(6, MARK);
    to.SetValue(7, GetBlockNum());
}
