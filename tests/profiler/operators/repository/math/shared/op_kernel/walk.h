#pragma once
#include "kernel_operator.h"

using Step = void(const AscendC::LocalTensor<float>&, const AscendC::LocalTensor<float>&, const int32_t&);

template <typename Out, Step* step>
void Walk(__gm__ Out* to, __gm__ float* from, uint32_t count)
{
    using namespace AscendC;
    GlobalTensor<float> source;
    GlobalTensor<Out> target;
    source.SetGlobalBuffer(from), target.SetGlobalBuffer(to);
    LocalTensor<float> x(TPosition::VECCALC, 0, 1024);
    LocalTensor<Out> y(TPosition::VECCALC, 4096, 1024);
    DataCopyPad(x, source, DataCopyExtParams{1, count * 4, 0, 0, 0}, {}), PipeBarrier<PIPE_ALL>();
    step(x, x, count), PipeBarrier<PIPE_ALL>();
    Adds(x, x, SHIFT, count), PipeBarrier<PIPE_ALL>();
    Cast(y, x, RoundMode::CAST_RINT, count), PipeBarrier<PIPE_ALL>();
    DataCopyPad(target, y, DataCopyExtParams{1, count * uint32_t(sizeof(Out)), 0, 0, 0}),
        PipeBarrier<PIPE_ALL>();
}

inline void ForAnotherChip() { AscendC::MicroAPI::RegTensor<float> unused; }
