// The tensor that a pointer stands for, so that a call on pointers is the same operation as one on tensors.
#pragma once

#include "copies.h"

namespace aicprof {

// The slot reaches to the end of the buffer that holds the address. Where the kernel declares no buffers,
// that is always the whole memory, and the engine is asked only once.
[[gnu::noinline]] inline Slot slot_at(Site at, Space space, uint64_t address)
{
    Slot& whole = place.wholeMemories[static_cast<int>(space)];
    if (address < whole.size) return whole;
    const int64_t index = call(at, "SlotAt", space, address, false);
    Slot slot = declared();
    slot.index = static_cast<int32_t>(index);
    if (slot.address == 0 && call(at, "IsOnlyBuffer", space, slot.size)) whole = slot;
    return slot;
}

template <Space space, typename T>
[[gnu::noinline]] AscendC::LocalTensor<std::remove_cv_t<T>> local_at(Site at, T* pointer)
{
    uint64_t address = reinterpret_cast<uintptr_t>(pointer);
    if (space == Space::UB && address >> 32) address -= place.starts[0];
    using P = AscendC::TPosition;
    constexpr P positions[] = {P::VECCALC, P::A1, P::A2, P::B2, P::CO1, P::C2, P::C2PIPE2GM};
    const Slot slot = slot_at(at, space, address);
    const Window window(slot, positions[static_cast<int>(space)], address - slot.address);
    return AscendC::LocalTensor<std::remove_cv_t<T>>(window);
}

template <typename T>
auto in_ub(Site at, T* pointer)
{
    return local_at<Space::UB>(at, pointer);
}

template <typename T>
AscendC::GlobalTensor<std::remove_cv_t<T>> in_gm(T* pointer)
{
    AscendC::GlobalTensor<std::remove_cv_t<T>> tensor;
    return tensor.SetGlobalBuffer(const_cast<std::remove_cv_t<T>*>(pointer)), tensor;
}

template <typename T = uint8_t>
T* pointer_to(const volatile void* pointer)
{
    return static_cast<T*>(const_cast<void*>(pointer));
}
template <typename T = uint8_t>
T* pointer_at(uint64_t address)
{
    return reinterpret_cast<T*>(address);
}

// An argument that names a mode. The compiler takes any enum for one, as well as a number.
struct Choice {
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    constexpr Choice(T given) : number(static_cast<uint8_t>(given))
    {}
    constexpr operator uint8_t() const { return number; }
    uint8_t number;
};

// A field of a register, or of a word into which an instruction's arguments are packed.
constexpr uint64_t bit_field(uint64_t word, int lowest, int width)
{
    return word >> lowest & ~uint64_t{0} >> (64 - width);
}

}  // namespace aicprof

#define AICPROF_LOCAL(space, pointer) aicprof::local_at<aicprof::Space::space>(at, pointer)
#define AICPROF_UB(pointer) AICPROF_LOCAL(UB, pointer)
