#include "../shared/walk.h"

constexpr int FOR_ANOTHER_CHIP = 2;

extern "C" __global__ __aicore__ void abs_each(GM_ADDR x, GM_ADDR y, GM_ADDR seen, GM_ADDR, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    AscendC::ListTensorDesc inputs(x), outputs(y);
    if (TILING_KEY_IS(1)) {
        for (uint32_t each = 0; likely(each < inputs.GetSize()); ++each)
            Walk<DTYPE_Y, AscendC::Abs>(outputs.GetDataPtr<DTYPE_Y>(each), inputs.GetDataPtr<float>(each),
                                        data.counts[each]);
        *(__gm__ int32_t*)seen = inputs.GetSize();
    } else if (TILING_KEY_IS(FOR_ANOTHER_CHIP)) {
        ForAnotherChip();
        AscendC::Conv9D(x);
    }
}
