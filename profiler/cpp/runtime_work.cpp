// Counts the stretches of scalar work that building/counting.py has marked, until the next call takes them.
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "include/aicprof/launch.h"

namespace aicprof {
namespace {

struct Work {
    uint32_t hint;  // where it last stood in `done`
    char text[1];
};
struct Done {
    Work* work;
    uint64_t times;
};
thread_local std::vector<Done> done;

// The scalar unit's cache, as pointers into global memory use it.
constexpr uintptr_t LINE_BYTES = 64, LINES = 512, PAGE_BYTES = 4096;
__thread uintptr_t cached[LINES];
thread_local std::unordered_map<uintptr_t, bool> globalPages;

}  // namespace

void forget_work()
{
    done.clear();
    globalPages.clear();
    std::fill_n(cached, LINES, 0);
}

void put_work()
{
    for (const Done& each : done) put(reinterpret_cast<uintptr_t>(each.work->text)), put(each.times);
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

extern "C" void aicprof_reach(const void* pointer, Work* miss)
{
    if (place.count == 0) return;
    auto address = reinterpret_cast<uintptr_t>(pointer);
    uintptr_t line = address / LINE_BYTES, &held = cached[line % LINES];
    bool onStack = address - reinterpret_cast<uintptr_t>(&address) < 1 << 16;
    if (onStack || held == line || is_lent(pointer)) return;
    auto [page, isNew] = globalPages.try_emplace(address / PAGE_BYTES);
    if (isNew) {
        put_beside(address);
        list("", 0, "IsGlobal");
        page->second = send() != 0;
    }
    if (!page->second) return;
    held = line;
    aicprof_count(miss);
}

}  // namespace aicprof
