// Counts the stretches of scalar work that instrumenting/counting.py has marked, until the next call takes
// them.
#include <algorithm>
#include <deque>
#include <unordered_map>
#include <vector>

#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"
#include "messages.h"

namespace aicprof {

struct Work {
    uint32_t hint;  // where it last stood in `done`
    char text[1];
};
extern "C" void aicprof_count(Work* work);

namespace {

struct Done {
    Work* work;
    uint64_t times;
};
thread_local std::vector<Done> done;

// The scalar unit's cache, as pointers into global memory use it. The engine knows of the reads in `seen`,
// and needs to hear of them again only after one of its `changes`. The oldest line leaves first, so what
// misses does not depend on where this machine has put the buffers.
struct Cached {
    uint64_t seen;
    int64_t changes;
};
constexpr uintptr_t LINE_BYTES = 64, LINES = 512, PAGE_BYTES = 4096;
thread_local std::unordered_map<uintptr_t, Cached> cached;
thread_local std::deque<uintptr_t> oldestFirst;
__thread const int64_t* changes;
thread_local std::unordered_map<uintptr_t, bool> globalPages;

// The buffers of UB that pointers have reached.
constexpr uintptr_t MOST_UB_BYTES = 256 << 10;
thread_local std::vector<Slot> reached;

bool reach_ub(Site at, uintptr_t offset, uint64_t size, bool writes)
{
    auto holds = [&](const Slot& known) { return offset - known.address < known.size; };
    auto slot = std::find_if(reached.begin(), reached.end(), holds);
    if (slot == reached.end()) {
        const int64_t index = call(at, "SlotAt", Space::UB, offset, true);  // below 0 past the end of UB
        if (index < 0) return false;
        slot = reached.insert(slot, declared());
        slot->index = static_cast<int32_t>(index);
    }
    const uint64_t width = std::min<uint64_t>(size & -size, 8);
    for (uint64_t done = 0; done < size; done += width)
        touch(at, *slot, offset - slot->address + done, width, writes);
    return true;
}

bool is_global(uintptr_t address)
{
    auto [page, isNew] = globalPages.try_emplace(address / PAGE_BYTES);
    if (isNew) {
        put_beside(address);
        list("", 0, "IsGlobal");
        page->second = send() != 0;
    }
    return page->second;
}

Cached& cached_line(uintptr_t line, Work* miss)
{
    auto [held, isNew] = cached.try_emplace(line, Cached{0, *changes});
    if (!isNew) return held->second;
    aicprof_count(miss);
    oldestFirst.push_back(line);
    if (oldestFirst.size() > LINES) cached.erase(oldestFirst.front()), oldestFirst.pop_front();
    return held->second;
}

}  // namespace

void forget_work(const int64_t* ofLaunch)
{
    changes = ofLaunch;
    done.clear();
    globalPages.clear();
    reached.clear();
    cached.clear(), oldestFirst.clear();
}

void put_work()
{
    for (const Done& stretch : done) put(reinterpret_cast<uintptr_t>(stretch.work->text)), put(stretch.times);
    done.clear();
}

extern "C" void aicprof_count(Work* work)
{
    if (place.count == 0) return;
    std::vector<Done>& own = done;
    if (work->hint >= own.size() || own[work->hint].work != work) {
        work->hint = own.size();
        own.push_back({work, 0});
    }
    ++own[work->hint].times;
}

extern "C" void aicprof_reach(const void* pointer, uint64_t size, int writes, const char* file, int number,
                              Work* miss)
{
    if (place.count == 0 || size == 0) return;
    auto address = reinterpret_cast<uintptr_t>(pointer);
    if (is_on_blocks_stack(address)) return;
    if (writes) store_in_shadow(address, size, 0);  // also for the types that carry no mark
    if (use_loan(pointer, writes)) return;
    const uintptr_t inUb = address - place.starts[0];
    if (place.starts[0] && inUb < MOST_UB_BYTES && reach_ub(Site::here(file, number), inUb, size, writes))
        return;
    if (!is_global(address)) return;
    const uintptr_t line = address / LINE_BYTES, within = address % LINE_BYTES;
    for (uintptr_t later = (address + size - 1) / LINE_BYTES; later > line; --later) cached_line(later, miss);
    Cached& held = cached_line(line, miss);
    if (held.changes != *changes) held = {0, *changes};
    if (!writes && within + size <= LINE_BYTES) {
        const uint64_t bytes = ~uint64_t{0} >> (64 - size) << within;
        if ((bytes & ~held.seen) == 0) return;
        held.seen |= bytes;
    }
    touch_global(Site::here(file, number), pointer, size, writes, Through::pointer);
}

}  // namespace aicprof
