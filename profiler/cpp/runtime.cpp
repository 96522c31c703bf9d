// What the user's program and the engine share, in the one process that runs both. child.py loads it.
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "include/aicprof/launch.h"
#include "include/aicprof/numbers.h"

__thread int64_t block_idx, block_num;

extern "C" {
int64_t (*aicprof_engine)(const char* message, uint64_t beside);
int64_t aicprof_reply[4];
}

namespace aicprof {

__thread Runs runs;
__thread Place place;

namespace {

thread_local std::string message;
__thread uint64_t beside;

__thread const void* blockFrame;  // the frame that runs the kernel's block, which all the kernel's lie below
__thread bool isLate;             // an access is being reported after its call has returned

// Ends the message with the return addresses that lead from the kernel to here. stacks.py finds their lines.
__attribute__((always_inline)) inline void put_stack()
{
    struct Frame {
        const Frame* outer;
        uintptr_t returnAddress;
    };
    auto frame = static_cast<const Frame*>(__builtin_frame_address(0));
    for (int depth = 0; !isLate && frame < blockFrame && frame < frame->outer && depth < 64; ++depth) {
        put_integer(frame->returnAddress, false);
        frame = frame->outer;
    }
    if (message.back() == ',') message.pop_back();
    message += "]]";
}

struct Answer {
    const char* name;
    int cube, vector;
};
__thread Answer* asking;

// What operator() gives is a plain reference. It counts as written if it has changed a few accesses later.
struct Loan {
    Site at;
    Slot slot;
    bool isLocal;
    void* element;
    uint32_t size;
    uint64_t before;
};
constexpr size_t MOST_LOANS = 64;
thread_local std::vector<Loan> loans;

void settle(size_t count)
{
    isLate = true;
    for (size_t each = 0; each < count; ++each) {
        const Loan& loan = loans[each];
        bool written = std::memcmp(loan.element, &loan.before, loan.size) != 0;
        if (loan.isLocal) {
            touch(loan.at, loan.slot, static_cast<uint8_t*>(loan.element) - loan.slot.data, loan.size,
                  written);
        } else {
            put_beside(reinterpret_cast<uintptr_t>(loan.element));
            list(loan.at.file, loan.at.line, "TouchGlobal", loan.size, written, true);
            send();
        }
    }
    isLate = false;
    loans.erase(loans.begin(), loans.begin() + count);
}

// Only the first access to a line of the scalar unit's cache goes to the engine, which says how long a line
// is if the others may be counted here.
struct Line {
    uintptr_t start, size, first, end, last;
    uint64_t accesses;
    bool writes, gaps;
};
constexpr size_t MOST_LINES = 8;
thread_local std::vector<Line> lines;

void report_line(size_t index)
{
    Line line = lines[index];
    lines.erase(lines.begin() + index);
    if (line.accesses == 0) return;
    put_beside(line.first);
    list("", 0, "TouchGlobalMore", line.end - line.first, line.writes, line.accesses, line.gaps);
    send();
}

void report_runs()
{
    for (int each = 0; each < runs.count; ++each) {
        const Run& run = runs.open[each];
        if (run.accesses == 0) continue;
        list("", 0, "TouchMore", run.buffer, run.index, run.first, run.end - run.first, run.writes,
             run.accesses, run.gaps);
        send();
    }
    runs.count = 0;
}

bool loadingCubeBuild;
std::map<uint64_t, std::vector<void (*)(void*)>>
    launches[2];  // of the first build, and of that for Cube cores
int crashFile;

// Writes the signal, the address that it names, and each frame as a library and an offset. The supervisor
// explains them.
void report_crash(int signal, siginfo_t* info, void*)
{
    constexpr int most = 256;
    void* frames[most];
    int count = backtrace(frames, most);
    // An address that no memory could have comes as a null one.
    unsigned long address =
        info->si_code == SI_KERNEL ? ~0ul : reinterpret_cast<unsigned long>(info->si_addr);
    dprintf(crashFile, "%d %lu %d\n", signal, address, place.count != 0);
    for (int each = 2; each < count; ++each) {  // past this handler and the kernel's return to it
        Dl_info where;
        if (dladdr(frames[each], &where) == 0) continue;
        long offset = static_cast<char*>(frames[each]) - static_cast<char*>(where.dli_fbase);
        dprintf(crashFile, "%lx %s\n", offset - (each > 2),
                where.dli_fname);  // a return address is past its call
    }
    _exit(128 + signal);
}

// So that the handler also runs when the stack has overflowed.
void give_signal_stack()
{
    constexpr size_t size = 1 << 16;
    thread_local std::vector<char> memory;
    if (!memory.empty()) return;
    memory.resize(size);
    stack_t stack = {memory.data(), 0, size};
    sigaltstack(&stack, nullptr);
}

}  // namespace

void put_word(const char* word) { (message += word) += ','; }

void put_integer(uint64_t magnitude, bool negative)
{
    char digits[24] = "-";
    message.append(digits, std::to_chars(digits + negative, digits + sizeof digits, magnitude).ptr) += ',';
}

void put_text(const char* text)
{
    message += '"';
    for (const char* each = text; each != nullptr && *each != '\0'; ++each) {
        if (static_cast<unsigned char>(*each) >= ' ' && *each != '"' && *each != '\\') {
            message += *each;
        } else {
            char escaped[16];
            message.append(escaped, std::snprintf(escaped, sizeof escaped, "\\u%04x", *each));
        }
    }
    message += "\",";
}

void put_name(const char* names, int index)
{
    for (; index > 0 && *names != '\0'; --index) {
        names += std::strcspn(names, ",");
        names += std::strspn(names, ", ");
    }
    (message += '"').append(names, std::strcspn(names, ", ")) += "\",";
}

void put_beside(uint64_t value) { beside = value; }

void begin_list(const char* kind)
{
    message += '[';
    put_text(kind);
}

void end_list()
{
    message.back() = ']';
    message += ',';
}

int64_t send(bool withWork)
{
    // The engine copies it at once, and a launch sends more before this call returns.
    thread_local std::string sent;
    message.pop_back();
    message.pop_back();
    message += ",[";
    if (withWork) put_work();
    if (message.back() == ',') message.pop_back();
    message += "],[";
    put_stack();
    sent.swap(message);
    message.clear();
    return aicprof_engine(sent.c_str(), beside);
}

Slot declared()
{
    const int64_t* reply = aicprof_reply;
    return {static_cast<int32_t>(reply[0]), 0, reinterpret_cast<uint8_t*>(reply[1]),
            static_cast<uint32_t>(reply[2]), static_cast<uint32_t>(reply[3])};
}

void begin_run(Site at, const Slot& slot, uint64_t offset, uint32_t size, bool writes)
{
    if (runs.count == MOST_RUNS) report_runs();
    put_beside(offset);
    list(at.file, at.line, "Touch", slot.buffer, slot.index, size, writes);
    if (send() != 0)
        runs.open[runs.count++] = {slot.buffer, slot.index, writes, false, offset, offset + size, 0};
}

void touch_global(Site at, const void* element, uint32_t size, bool writes)
{
    auto address = reinterpret_cast<uintptr_t>(element);
    for (size_t each = lines.size(); each-- > 0;) {
        Line& line = lines[each];
        if (address - line.start >= line.size) {
            if (line.end == address && line.writes == writes)
                report_line(each);  // so that the engine sees no gap
            continue;
        }
        // The engine sees a read that follows a write, and one that is repeated, as by a loop that waits.
        if (line.writes == writes && address != line.last && address + size <= line.start + line.size) {
            line.gaps |= address > line.end || address + size < line.first;
            line.first = std::min(line.first, address);
            line.end = std::max(line.end, address + size);
            line.last = address;
            ++line.accesses;
            return;
        }
        if (line.writes || !writes) report_line(each);
    }
    if (lines.size() == MOST_LINES) report_line(0);
    put_beside(address);
    list(at.file, at.line, "TouchGlobal", size, writes, false);
    if (uintptr_t length = send()) {
        lines.push_back(
            {address / length * length, length, address, address + size, address, 0, writes, false});
    }
}

void lend(Site at, const Slot* slot, void* element, uint32_t size)
{
    if (loans.size() == MOST_LOANS) settle(MOST_LOANS / 2);
    loans.push_back({at, slot ? *slot : Slot{}, slot != nullptr, element, size, 0});
    std::memcpy(&loans.back().before, element, size);
}

bool is_lent(const void* element)
{
    return std::any_of(loans.rbegin(), loans.rend(), [&](const Loan& each) { return each.element == element; });
}

void report_accesses()
{
    if (!loans.empty()) settle(loans.size());
    while (!lines.empty()) report_line(0);
    report_runs();
}

bool only_asked(const char* name, int cube, int vector)
{
    if (asking != nullptr) *asking = {name, cube, vector};
    return asking != nullptr;
}

void start(Site at, const Launch& launch, int64_t blocks, const void* stream)
{
    Answer answer = {};
    asking = &answer;
    launch.run(launch.body);
    asking = nullptr;
    put_beside(reinterpret_cast<uintptr_t>(&launch));
    call(at, "Launch", answer.name, answer.cube, answer.vector, blocks, stream);
}

int enlist(uint64_t id, void (*run)(void*))
{
    auto& instances = launches[loadingCubeBuild][id];
    instances.push_back(run);
    return static_cast<int>(instances.size()) - 1;
}

uint16_t to_half(float value) { return half(value).bits; }
float from_half(uint16_t bits) { return bits_of<half>(bits); }

}  // namespace aicprof

using namespace aicprof;

// The linker sends the program's calls of the C library's clock() here. In a kernel it counts cycles.
extern "C" std::clock_t __wrap_clock()
{
    return place.count != 0 ? call(Site::here("", 0), "GetClockCycle") : std::clock();
}

// False if the build for Cube cores lacks the launch.
extern "C" bool aicprof_run_block(const Launch* launch, bool onCube, int64_t index, int64_t count,
                                  int64_t ratio)
{
    auto run = launch->run;
    if (onCube) {
        const auto& twins = launches[true][launch->id];
        if (twins.size() != launches[false][launch->id].size()) return false;
        run = twins[launch->ordinal];
    }
    give_signal_stack();
    place = {index, count, ratio, nullptr};
    block_idx = index / ratio;
    block_num = count;
    forget_work();
    blockFrame = __builtin_frame_address(0);
    run(launch->body);
    blockFrame = nullptr;
    call(Site::here("", 0), "EndBlock");
    place = {};
    return true;
}

// Never returns: the program ends the process, and the engine hears of that as a last call.
extern "C" void aicprof_run_program(const char* library, const char* cubeLibrary, int argc, char** argv,
                                    int file)
{
    void* warm[1];
    backtrace(warm, 1);  // its first call loads a library, which a handler must not
    crashFile = file;
    give_signal_stack();
    struct sigaction action = {};
    action.sa_sigaction = report_crash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGUSR1})
        sigaction(signal, &action, nullptr);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::atexit([] { aicprof_engine(R"(["",0,"Exit",[],[]])", 0); });

    void* program = dlopen(library, RTLD_NOW);
    loadingCubeBuild = true;
    if (program == nullptr || (*cubeLibrary != '\0' && dlopen(cubeLibrary, RTLD_NOW) == nullptr)) {
        call(Site::here("", 0), "Fault", static_cast<const char*>(dlerror()));
    }
    std::exit(reinterpret_cast<int (*)(int, char**, char**)>(dlsym(program, "main"))(argc, argv, environ));
}
