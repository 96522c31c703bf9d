#include "kernel_operator.h"
#include "line_key.h"

struct Extent {
    uint32_t count;
};

template <bool IS_FINISHED>
struct Unfinished {
    float sign()
    {
        if constexpr (IS_FINISHED) return this->neverDeclared;
        return this->one;
    }
    float one = 1;
};

template <int NEGATES, int TYPE, int LAYOUT, int CORES>
__global__ __aicore__ void line(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling)
{
    REGISTER_NONE_TILING;
    GET_TILING_DATA_PTR_WITH_STRUCT(LineTiling, data, tiling);
    GET_TILING_DATA_MEMBER(Extent, count, count, tiling);
    COPY_TILING_WITH_STRUCT(Slope, data->slope, slope);
    COPY_TILING_WITH_ARRAY(int64_t, 2, data->offsets, offsets);
    // The type's code is 0 and the layout's is 2, above the one bit of NEGATES.
    const float sign = TILING_KEY_LIST(1, 3, 1 + (2 << 9)) ? -1 : Unfinished<false>().sign();
    AscendC::GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x);
    to.SetGlobalBuffer((__gm__ float*)y);
    for (uint32_t index = 0; index < count; ++index)
        to.SetValue(index, sign * (slope->value * from.GetValue(index) + (*offsets)[0] + (*offsets)[1]));
}
