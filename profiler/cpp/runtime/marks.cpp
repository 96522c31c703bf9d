// Keeps the marks of values in memory, and hears of those that are used. marks.h says what they mean.
#include <atomic>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"
#include "messages.h"

extern "C" {
__thread aicprof::Passed aicprof_passed;
__thread const void* aicprof_originals[16];  // of the structs that a call takes by value
}

namespace aicprof {

__thread bool hasMarkedArguments;

namespace {

// The engine and the C library write memory unseen, so a mark holds only while its bytes are the same.
struct Held {
    Mark mark;
    uint32_t size;
    uint64_t bytes;
};
thread_local std::map<uintptr_t, Held> held;
__thread bool holdsAny;
// Nearly every load and store asks, and a thread's own variable takes several times as long to read.
std::atomic<int> threadsThatHold;

void set_holds_any(bool holds)
{
    if (holds != holdsAny) threadsThatHold += holds ? 1 : -1;
    holdsAny = holds;
}

// Most loads and stores are of the stack, which has no shadow. That of the main thread is quick to tell.
bool has_no_mark(uintptr_t address)
{
    constexpr uintptr_t SURELY_STACK_BYTES = 1 << 20;
    return threadsThatHold == 0 && (!hasShadows || programFrame - address < SURELY_STACK_BYTES);
}

thread_local std::vector<std::pair<Mark, size_t>> markedArguments;  // with their places in the message

uint64_t bytes_at(uintptr_t address, uint32_t size)
{
    uint64_t bytes = 0;
    std::memcpy(&bytes, reinterpret_cast<const void*>(address), size);
    return bytes;
}

auto first_within(uintptr_t address)
{
    auto first = held.lower_bound(address);
    const bool reachesIn =
        first != held.begin() && address - std::prev(first)->first < std::prev(first)->second.size;
    return reachesIn ? std::prev(first) : first;
}

void erase(uintptr_t address, uint64_t size)
{
    if (!holdsAny || size == 0) return;
    held.erase(first_within(address), held.lower_bound(address + size));
    set_holds_any(!held.empty());
}

void hold(uintptr_t address, uint32_t size, Mark mark)
{
    held[address] = {mark, size, bytes_at(address, size)};
    set_holds_any(true);
}

// These two are not inlined, so that a load or a store with no mark saves no registers.
[[gnu::noinline]] Mark mark_at(uintptr_t address, uint32_t size)
{
    if (place.count == 0) return 0;
    if (const Mark mark = mark_in_shadow(address, size)) return mark;
    if (!holdsAny) return 0;
    for (auto entry = first_within(address); entry != held.end() && entry->first < address + size; ++entry) {
        const auto& [start, value] = *entry;
        const bool isWhole = start == address && value.size == size;
        if ((isWhole || value.mark > 0) && bytes_at(start, value.size) == value.bytes) return value.mark;
    }
    return 0;
}

[[gnu::noinline]] void store_mark(uintptr_t address, uint32_t size, Mark mark)
{
    erase(address, size);
    if (place.count == 0) return;
    const bool isShadowed = store_in_shadow(address, size, mark);
    if (mark < 0 || (mark > 0 && !isShadowed)) hold(address, size, mark);
}

// `call` is as for `report_wrap`.
void reached(Mark mark, Use use, const std::string& call)
{
    if (mark > 0) report_unwritten(mark, use);
    if (mark < 0 && use != Use::branch) report_wrap(mark, call);
}

}  // namespace

void forget_marks()
{
    held.clear();
    set_holds_any(false);
    aicprof_passed = {};
}

void report_marked_arguments()
{
    for (const auto& argument : std::exchange(markedArguments, {})) {
        const std::string call = message_as_json(argument.second);
        tell_aside([&] { return reached(argument.first, Use::argument, call), 0; });
    }
}

extern "C" void aicprof_used(Mark mark, Use use)
{
    if (mark == 0 || place.count == 0) return;
    if (use == Use::argument && message_size() != 0) {
        markedArguments.emplace_back(mark, message_size());
        hasMarkedArguments = true;
    } else {
        tell_aside([&] { return reached(mark, use == Use::argument ? Use::address : use, ""), 0; });
    }
}

extern "C" Mark aicprof_loaded(uintptr_t address, uint32_t size)
{
    return has_no_mark(address) ? 0 : mark_at(address, size);
}

extern "C" void aicprof_stored(uintptr_t address, uint32_t size, Mark mark)
{
    if (mark != 0 || !has_no_mark(address)) store_mark(address, size, mark);
}

// With no source, the bytes were filled.
extern "C" void aicprof_copied(uintptr_t to, uintptr_t from, uint64_t size)
{
    if ((has_no_mark(to) && (from == 0 || has_no_mark(from))) || place.count == 0) return;
    if (const Mark first = from != 0 ? mark_in_shadow(from, size) : 0) {
        for (uint64_t byte = 0; byte < size; ++byte)
            aicprof_stored(to + byte, 1, mark_in_shadow(from + byte, 1, first));
        return;
    }
    store_in_shadow(to, size, 0);
    if (!holdsAny) return;
    std::vector<std::pair<uintptr_t, Held>> moved;
    if (from != 0) moved.assign(held.lower_bound(from), held.lower_bound(from + size));
    erase(to, size);
    for (const auto& [start, value] : moved) {
        const uintptr_t copy = start - from + to;
        if (start + value.size <= from + size && bytes_at(copy, value.size) == value.bytes)
            aicprof_stored(copy, value.size, value.mark);
    }
}

// A function returns, and its variables lie between its frame and this one.
extern "C" void aicprof_leaving(uintptr_t frame)
{
    if (threadsThatHold == 0) return;
    const auto own = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    erase(own, frame - own);
}

}  // namespace aicprof
