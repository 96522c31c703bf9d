// Keeps the buffers that stand for addresses which a kernel has put together, so that each is made only once.
#include "../include/aicprof/addresses.h"

#include <map>
#include <tuple>

#include "../include/aicprof/marks.h"

namespace aicprof {
namespace {

thread_local std::map<std::tuple<AscendC::TPosition, uint64_t, uint64_t>, Slot> known;

}  // namespace

Slot slot_by_address(AscendC::TPosition position, uint64_t address, uint64_t bytes)
{
    const auto [entry, isNew] = known.try_emplace({position, address, bytes});
    if (isNew) {
        const Site at = Site::of_caller();
        tell_aside([&] { return list(at.file, at.line, "TensorAt", position, address, bytes), send(); });
        entry->second = declared();
    }
    return entry->second;
}

void forget_slots_by_address() { known.clear(); }

}  // namespace aicprof
