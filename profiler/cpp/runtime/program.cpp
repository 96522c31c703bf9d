// What the user's program and the engine share, in the one process that runs both.
// process/runtime_library.py loads it.
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <vector>

#include "../include/aicprof/addresses.h"
#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"
#include "../include/aicprof/numbers.h"
#include "messages.h"
#include "recall.h"

__thread int64_t block_idx, block_num;

namespace aicprof {

__thread Place place;

namespace {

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

// False if the build for Cube cores lacks the launch.
extern "C" bool aicprof_run_block(const Launch* launch, bool onCube, int64_t index, int64_t count,
                                  int64_t ratio, const int64_t* changes, RecallingCore* core)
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
    set_block_frame(__builtin_frame_address(0));
    recallingCore = core;
    run(launch->body);
    set_block_frame(nullptr);
    recallingCore = nullptr;
    call(Site::here("", 0), "EndBlock");
    forget_marks();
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
    programFrame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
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
