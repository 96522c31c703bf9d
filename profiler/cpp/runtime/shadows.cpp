// The scalar unit's loads and stores, in the shadows of UB and global memory. recording/shadows/shadow.py has
// those.
#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"
#include "messages.h"

namespace aicprof {

bool hasShadows;

namespace {

constexpr uint8_t WRITTEN = 0xFF;

// The origins of its bytes follow their bits.
struct Shadowed {
    uintptr_t start, size;
    uint8_t* bits;
    bool holds(uintptr_t address, uint64_t count) const
    {
        return address - start < size && count <= size - (address - start);
    }
};
std::map<uintptr_t, Shadowed> allocations;
__thread Shadowed ub, lastAllocation;

struct Bytes {
    uint8_t *bits, *origins;  // null for other memory, such as the stack
};

Bytes shadow_at(uintptr_t address, uint64_t size)
{
    const Shadowed* found = &ub;
    if (!found->holds(address, size) && !(found = &lastAllocation)->holds(address, size)) {
        auto after = is_on_blocks_stack(address) ? allocations.begin() : allocations.upper_bound(address);
        if (after == allocations.begin() || !(--after)->second.holds(address, size)) return {};
        lastAllocation = after->second;
    }
    uint8_t* bits = found->bits + (address - found->start);
    return {bits, bits + found->size};
}

template <typename... Arguments>
int64_t tell(const char* name, const Arguments&... arguments)
{
    const Site at = Site::of_caller();
    list(at.file, at.line, name, arguments...);
    return send();
}

// A word of which only some bits are written is most often a mask, and the kernel tests only those bits. So
// its mark is never reported, and only says how to store the word again. Such marks are below all others.
struct Partial {
    uint64_t size, value, bits;
    uint8_t origin;
};
Partial partials[1 << ORIGIN_SHIFT];
uint32_t partialsMade;

uint64_t word_at(const void* address, uint64_t size)
{
    uint64_t word = 0;
    std::memcpy(&word, address, size);
    return word;
}

}  // namespace

Mark mark_in_shadow(uintptr_t address, uint64_t size, Mark known)
{
    const auto [bits, origins] = shadow_at(address, size);
    if (bits == nullptr) return 0;
    const uint64_t first =
        std::find_if(bits, bits + size, [](uint8_t byte) { return byte != WRITTEN; }) - bits;
    if (first == size) return 0;
    uint8_t origin = origins[first] != 0 ? origins[first] : known >> ORIGIN_SHIFT;
    if (origin == 0) origin = tell_aside([&] { return put_beside(address), tell("ReadUnwritten", size); });
    if (size > sizeof(uint64_t) || word_at(bits, size) == 0) return origin << ORIGIN_SHIFT;
    const Mark mark = 1 + partialsMade++ % (std::size(partials) - 1);
    partials[mark] = {size, word_at(reinterpret_cast<void*>(address), size), word_at(bits, size), origin};
    return mark;
}

bool store_in_shadow(uintptr_t address, uint64_t size, Mark mark)
{
    const auto [bits, origins] = shadow_at(address, size);
    if (bits == nullptr) return false;
    uint8_t origin = mark > 0 ? mark >> ORIGIN_SHIFT : 0;
    std::memset(bits, origin != 0 ? 0 : WRITTEN, size);
    if (mark > 0 && origin == 0) {
        const Partial& word = partials[mark];
        if (word.size == size && word.value == word_at(reinterpret_cast<void*>(address), size)) {
            std::memcpy(bits, &word.bits, size);
            origin = word.origin;
        }
    }
    if (origin != 0) {
        std::memset(origins, origin, size);
        tell("StoredUnwritten");
    }
    return true;
}

void report_unwritten(Mark mark, Use use)
{
    if (mark >> ORIGIN_SHIFT != 0) tell("UsedUnwritten", mark >> ORIGIN_SHIFT, use == Use::branch);
}

void put_scalar(uint64_t bits)
{
    const Mark origin = aicprof_passed.arguments[0] >> ORIGIN_SHIFT;
    put_integer(bits, false);
    if (origin > 0) put_integer(origin, false);
}

// The mark of a division's result. On the host, a divisor of 0 traps.
extern "C" Mark aicprof_divided(int32_t isByZero)
{
    if (!isByZero) return 0;
    if (place.count == 0) return std::raise(SIGFPE);
    return static_cast<Mark>(tell_aside([] { return tell("DividedByZero"); })) << ORIGIN_SHIFT;
}

// With no bits, the allocation is freed.
extern "C" void aicprof_shadow_allocation(uintptr_t start, uintptr_t size, uint8_t* bits)
{
    if (bits == nullptr) {
        allocations.erase(start);
    } else {
        allocations[start] = {start, size, bits};
    }
}

// As a block begins.
extern "C" void aicprof_shadow_ub(uintptr_t start, uintptr_t size, uint8_t* bits)
{
    hasShadows = true;
    ub = {start, size, bits};
    lastAllocation = {};
}

}  // namespace aicprof
