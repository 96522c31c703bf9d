// What the user's program and the engine share, in the one process that runs both.
// process/runtime_library.py loads it.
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
#include <utility>
#include <vector>

#include "../include/aicprof/addresses.h"
#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"
#include "../include/aicprof/numbers.h"

__thread int64_t block_idx, block_num;

extern "C" {
int64_t (*aicprof_engine)(const char* message, uint64_t beside);
bool (*aicprof_act)(int64_t call, uint64_t beside);
int64_t aicprof_reply[4];
int32_t aicprof_reply_origin;
}

namespace aicprof {

__thread bool isLate;
__thread Place place;

namespace {

thread_local std::string message;
__thread uint64_t beside;

__thread const void* blockFrame;  // the frame that runs the kernel's block, which all the kernel's lie below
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

// The calls that the block is expected to make from here on. trails.py explains them.
struct Trail {
    int64_t done, count;
    const char* const* messages;
    const int64_t* replies;
    const bool* acts;
};
__thread Trail trail;

struct Answer {
    const char* name;
    int cube, vector;
    bool isPlain;
};
__thread Answer* asking;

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
    for (int depth = 2; depth < count; ++depth) {  // past this handler and the kernel's return to it
        Dl_info where;
        if (dladdr(frames[depth], &where) == 0) continue;
        long offset = static_cast<char*>(frames[depth]) - static_cast<char*>(where.dli_fbase);
        dprintf(crashFile, "%lx %s\n", offset - (depth > 2),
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
    std::string& out = message += '"';
    while (text != nullptr && *text != '\0') {
        const char* plain = text;
        while (static_cast<unsigned char>(*text) >= ' ' && *text != '"' && *text != '\\') ++text;
        out.append(plain, text - plain);
        char escaped[16];
        if (*text != '\0') out.append(escaped, std::snprintf(escaped, sizeof escaped, "\\u%04x", *text++));
    }
    out += "\",";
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

size_t message_size() { return message.size(); }

int64_t tell_aside(const std::function<int64_t()>& sends)
{
    const uint64_t itsBeside = beside;
    const bool hadMarkedArguments = std::exchange(hasMarkedArguments, false);
    std::string waiting = std::exchange(message, {});
    const int64_t reply = sends();
    message.swap(waiting), beside = itsBeside, hasMarkedArguments = hadMarkedArguments;
    return reply;
}

int64_t send(bool withWork)
{
    if (std::exchange(hasMarkedArguments, false))
        tell_aside([waiting = message] { return report_marked_arguments(waiting), 0; });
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
    Trail& own = trail;
    const bool isExpected = own.done < own.count && std::strcmp(sent.c_str(), own.messages[own.done]) == 0;
    if (isExpected && (!own.acts[own.done] || aicprof_act(own.done, beside))) return own.replies[own.done++];
    const int64_t reply = aicprof_engine(sent.c_str(), beside);
    aicprof_passed.result = std::exchange(aicprof_reply_origin, 0) << ORIGIN_SHIFT;
    return reply;
}

Slot declared()
{
    const int64_t* reply = aicprof_reply;
    return {static_cast<int32_t>(reply[0]), 0, reinterpret_cast<uint8_t*>(reply[1]),
            static_cast<uint32_t>(reply[2]), static_cast<uint32_t>(reply[3])};
}

bool only_asked(const char* name, int cube, int vector, bool isPlain)
{
    if (asking != nullptr) *asking = {name, cube, vector, isPlain};
    return asking != nullptr;
}

void start(Site at, const Launch& launch, int64_t blocks, const void* stream)
{
    Answer answer = {};
    asking = &answer;
    launch.run(launch.body);
    asking = nullptr;
    put_beside(reinterpret_cast<uintptr_t>(&launch));
    call(at, "Launch", answer.name, answer.cube, answer.vector, answer.isPlain, blocks, stream);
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

extern "C" void aicprof_follow(int count, const char* const* messages, const int64_t* replies,
                               const bool* acts)
{
    trail = {0, count, messages, replies, acts};
}

// Gives how many calls were on the trail.
extern "C" int aicprof_leave() { return std::exchange(trail, {}).done; }

// False if the build for Cube cores lacks the launch.
extern "C" bool aicprof_run_block(const Launch* launch, bool onCube, int64_t index, int64_t count,
                                  int64_t ratio, const int64_t* changes)
{
    auto run = launch->run;
    if (onCube) {
        const auto& twins = launches[true][launch->id];
        if (twins.size() != launches[false][launch->id].size()) return false;
        run = twins[launch->ordinal];
    }
    give_signal_stack();
    place = {};
    place.index = index, place.count = count, place.ratio = ratio;
    block_idx = index / ratio;
    block_num = count;
    forget_work(changes);
    forget_marks();
    forget_slots_by_address();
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
        call(Site::here("", 0), "Fault", AICPROF_TEXT("{text}"), TextField{"text", dlerror()});
    }
    std::exit(reinterpret_cast<int (*)(int, char**, char**)>(dlsym(program, "main"))(argc, argv, environ));
}
