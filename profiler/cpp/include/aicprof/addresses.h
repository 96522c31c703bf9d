// Where a local tensor lies: the memory of each position, and the address that a tensor carries.
#pragma once

#include "names.h"

namespace AscendC {

constexpr Hardware GetPhyType(TPosition position)
{
    using P = TPosition;
    switch (position) {
        case P::GM:
        case P::CO2:
            return Hardware::GM;
        case P::A1:
        case P::B1:
        case P::C1:
        case P::SPM:
        case P::TSCM:
            return Hardware::L1;
        case P::A2:
            return Hardware::L0A;
        case P::B2:
            return Hardware::L0B;
        case P::CO1:
            return Hardware::L0C;
        case P::C2:
            return Hardware::BIAS;
        case P::C2PIPE2GM:
            return Hardware::FIXBUF;
        default:
            return Hardware::UB;
    }
}

constexpr TPosition GetDefaultPosition(Hardware hardware)
{
    using P = TPosition;
    constexpr P positions[] = {P::MAX, P::VECCALC, P::A1, P::A2, P::B2, P::CO1, P::C2, P::C2PIPE2GM, P::MAX};
    return positions[static_cast<int>(hardware)];
}

// What a queue at one position goes from, or to.
constexpr TPosition GetBufferLogicPos(TPosition position, bool isSource)
{
    using P = TPosition;
    switch (position) {
        case P::VECIN:
        case P::A1:
        case P::B1:
        case P::C1:
            return isSource ? P::GM : position;
        case P::A2:
        case P::B2:
        case P::C2:
        case P::C2PIPE2GM:
            return isSource ? P::A1 : position;
        case P::VECOUT:
        case P::CO1:
            return isSource ? position : P::GM;
        default:
            return position;
    }
}

// Which of a queue's two ends holds its buffers.
constexpr TPosition GetPosition(TPosition from, TPosition to)
{
    return GetPhyType(to) == Hardware::GM ? from : to;
}
constexpr Hardware GetBufferPos(TPosition from, TPosition to) { return GetPhyType(GetPosition(from, to)); }

using TBufHandle = uint8_t*;  // here, the bytes of a slot

// Kernels read and write the first four fields themselves. The others say which slot those stood for when a
// call last set them. bufferAddr is wider than on the chip, so that an index that is too large shows as that.
struct TBuffAddr {
    uint32_t dataLen = 0;
    uint64_t bufferAddr = 0;
    TBufHandle bufferHandle = nullptr;
    uint8_t logicPos = static_cast<uint8_t>(TPosition::MAX);

    TPosition slotPosition_ = TPosition::MAX;
    aicprof::Slot slot_;
    uint64_t offset_ = 0;
};

}  // namespace AscendC

namespace aicprof {

// A buffer for an address that the kernel has put together. With no size, it reaches to its memory's end.
Slot slot_by_address(AscendC::TPosition position, uint64_t address, uint64_t bytes);
void forget_slots_by_address();  // as a block begins

}  // namespace aicprof
