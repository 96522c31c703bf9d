extern "C" __global__ void abs_each(GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR) {}
