// Matmul's room in L1 and L0C, and the flags that guard each buffer.
#pragma once

#include "../basic/queues.h"
#include "types.h"

namespace aicprof::matmul {

// What is recorded while it lives is a part of one call of the user's.
struct Within {
    explicit Within(Site at) : site(at) { call(at, "Within", "Matmul"); }
    ~Within() { call(site, "Within", ""); }
    Site site;
};

// The second pipe waits for all that the first has been given. The library's flags take no id of the kernel's.
inline void hand_over(Site at, HardEvent event, uint32_t number = 0)
{
    call(at, "LibraryHandOver", event, number);
}

// One flag for each of several buffers, and which of them are set. `first` keeps them apart from other flags.
template <HardEvent event>
struct Flags {
    void set(Site at, int32_t slot)
    {
        call(at, "LibraryFlag", true, event, first + slot), pending |= uint64_t{1} << slot;
    }
    void wait(Site at, int32_t slot)
    {
        if (pending >> slot & 1) call(at, "LibraryFlag", false, event, first + slot);
        pending &= ~(uint64_t{1} << slot);
    }
    void wait_for_all(Site at)
    {
        for (int32_t slot = 0; pending; ++slot) wait(at, slot);
    }
    uint32_t first = 0;
    uint64_t pending = 0;
};
constexpr int32_t MOST_SLOTS = 64;

// The objects of one core take turns, so the buffers of each start at the same place: at the TPipe's next
// address when the first came.
struct Room {
    template <typename T, TPosition position>
    LocalTensor<T> take(Site at, uint32_t size)
    {
        constexpr bool inL0c = position == TPosition::CO1;
        const uint32_t bytes = AlignUp(size, inL0c ? 1024 : 32), end = next[inL0c] += bytes;
        uint32_t &start = pipe->matmuls_.start[inL0c], &taken = pipe->matmuls_.size[inL0c];
        const uint32_t more = end > taken ? call(at, "InitBufPool", position, end - taken) : 0;
        if (taken == 0) start = more;
        uint32_t address = start + end - bytes;
        if (end > taken && more != start + taken) {  // a buffer of the kernel's lies between
            call(at, "InitBufPool", position, bytes - (end - taken));
            address = more, next[inL0c] -= bytes;
        }
        taken = max(taken, next[inL0c]);
        return LocalTensor<uint8_t>(position, address, bytes, at).template ReinterpretCast<T>();
    }
    void empty_l1() { next[0] = 0; }

    TPipe* pipe = nullptr;
    uint32_t next[2] = {};
};

// A buffer of L1 for the bias or the scales of one tile. It is made when it is first needed.
template <HardEvent filled, HardEvent freed>
class RowBuffer {
public:
    template <typename T>
    LocalTensor<T> fetch(Site at, Room& room, const GlobalTensor<T>& row, int32_t columns, int32_t baseN)
    {
        if (buffer_.GetSize() == 0) {
            buffer_ = room.take<uint16_t, TPosition::C1>(at, AlignUp(baseN, 64) * sizeof(T));
            freed_.first = buffer_.GetPhyAddr();
        }
        freed_.wait(at, 0);
        const uint16_t halves = columns * sizeof(T) / 2;
        const auto from = in_gm(reinterpret_cast<uint16_t*>(row.GetPhyAddr()));
        DataCopy(buffer_, from, Nd2NzParams(1, 1, halves, 0, halves, 1, 1, 0), at);
        hand_over(at, filled, freed_.first);
        return buffer_.template ReinterpretCast<T>();
    }
    void release(Site at) { freed_.set(at, 0); }
    void drain(Site at) { freed_.wait_for_all(at); }

private:
    LocalTensor<uint16_t> buffer_;
    Flags<freed> freed_;
};

}  // namespace aicprof::matmul
