// UB and the Cube core meet only in global memory, in the library's part of the workspace.
#pragma once

#include "../basic/copies.h"
#include "buffers.h"

namespace aicprof::matmul {

// The place of one matrix there. It grows with the tensors that pass through it.
class Stage {
public:
    template <typename T>
    GlobalTensor<T> room_for(Site at, const LocalTensor<T>& tensor)
    {
        if (bytes_ < tensor.GetLength()) start_ = call(at, "MatmulWorkspace", bytes_ = tensor.GetLength());
        return in_gm(reinterpret_cast<T*>(start_));
    }
    template <typename T>
    GlobalTensor<T> copy_of(Site at, const LocalTensor<T>& tensor)
    {
        const Within within(at);
        const GlobalTensor<T> to = room_for(at, tensor);
        hand_over(at, HardEvent::V_MTE3);
        return DataCopy(to, tensor, DataCopyParams(1, tensor.GetLength() / 32, 0, 0), at), to;
    }

private:
    uintptr_t start_ = 0;
    uint32_t bytes_ = 0;
};

// Rows of C. In UB each starts at a block, and zeros fill its last block. Pitches are in elements.
struct Rows {
    int64_t count, width, pitch, pitchInUb;
};

template <typename T>
void copy_into_ub(Site at, const LocalTensor<T>& to, const GlobalTensor<T>& from, const Rows& rows)
{
    constexpr int64_t block = 32 / sizeof(T);
    const int64_t padded = aligned(rows.width, block), gapInUb = (rows.pitchInUb - padded) / block;
    if (padded == rows.width && rows.pitch % block == 0) {
        DataCopy(to, from, DataCopyParams(rows.count, padded / block, (rows.pitch - padded) / block, gapInUb), at);
    } else {
        const DataCopyExtParams shape(rows.count, rows.width * sizeof(T), (rows.pitch - rows.width) * sizeof(T),
                                      gapInUb, 0);
        DataCopyPad(to, from, shape, DataCopyPadExtParams<T>(true, 0, padded - rows.width, T(0)), at);
    }
}

}  // namespace aicprof::matmul
