// y = factor × x. As in many PyTorch extensions, the file has a kernel, its launcher and its binding.
#include <torch/extension.h>

#include "kernel_operator.h"

struct ScaleTiling {
    uint32_t length;  // of each block's part
    uint32_t tile;
};

template <typename T>
__global__ __vector__ void scale(__gm__ T* x, __gm__ T* y, float factor, ScaleTiling tiling)
{
    using namespace AscendC;
    GlobalTensor<T> from, to;
    from.SetGlobalBuffer(x + GetBlockIdx() * tiling.length);
    to.SetGlobalBuffer(y + GetBlockIdx() * tiling.length);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 2, tiling.tile * sizeof(T));
    pipe.InitBuffer(out, 2, tiling.tile * sizeof(T));
    for (uint32_t first = 0; first < tiling.length; first += tiling.tile) {
        LocalTensor<T> a = in.AllocTensor<T>();
        DataCopy(a, from[first], tiling.tile);
        in.EnQue(a);
        a = in.DeQue<T>();
        LocalTensor<T> b = out.AllocTensor<T>();
        Muls(b, a, static_cast<T>(factor), tiling.tile);
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<T>();
        DataCopy(to[first], b, tiling.tile);
        out.FreeTensor(b);
    }
}

at::Tensor run_scale(const at::Tensor& x, double factor)
{
    at::Tensor y = at::empty_like(x);
    const ScaleTiling tiling{static_cast<uint32_t>(x.numel() / 8), 4096};
    scale<half><<<8, nullptr, c10_npu::getCurrentNPUStream().stream()>>>((half*)x.data_ptr(),
                                                                         (half*)y.data_ptr(), factor, tiling);
    return y;
}

PYBIND11_MODULE(scale, module) { module.def("scale", &run_scale); }
