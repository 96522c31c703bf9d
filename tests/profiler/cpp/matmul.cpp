#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
using namespace AscendC;

template <typename T>
using InGm = MatmulType<TPosition::GM, CubeFormat::ND, T, true>;

constexpr MatmulConfig FOR_LONG_ROWS = GetMDLConfig(true);

// `how` has a bit each for: A transposed, B transposed, a bias, tile by tile, and added to C.
template <typename T, typename Sum, const MatmulConfig& config>
__global__ __cube__ void product(T* a, T* b, Sum* bias, Sum* c, int how, TCubeTiling tiling)
{
    TPipe pipe;
    Matmul<InGm<T>, InGm<T>, InGm<Sum>, InGm<Sum>, config> mm;
    REGIST_MATMUL_OBJ(&pipe, nullptr, mm, &tiling);
    mm.SetTensorA(aicprof::in_gm(a), how & 1);
    mm.SetTensorB(aicprof::in_gm(b), how & 2);
    if (how & 4) mm.SetBias(aicprof::in_gm(bias));
    if (how & 8) {
        while (mm.Iterate()) mm.GetTensorC(aicprof::in_gm(c), how / 16);
    } else {
        mm.IterateAll(aicprof::in_gm(c), how / 16);
    }
    mm.End();
}
