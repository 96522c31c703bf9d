// Preloaded into the process of a case, and so into all that it starts. It notes each path that they use.
//
// An entry is a letter, a whole path and a zero byte. It is appended to the file that AICPROF_ACCESSES names.
// accesses.py explains the letters. No header is included, so that one build serves every version of glibc.

extern "C" {
void* dlsym(void* handle, const char* name);
char* getenv(const char* name);
int* __errno_location();
long write(int file, const void* bytes, unsigned long size);
int close(int file);
int snprintf(char* text, unsigned long size, const char* format, ...);
char* strchr(const char* text, int letter);
}

namespace {

constexpr int kWorkingFolder = -100;
constexpr int kWriteOnly = 01, kAccessMode = 03, kExclusive = 0200, kTruncate = 01000, kAppend = 02000;
constexpr int kCloseOnExec = 02000000;
constexpr int kLongestPath = 4096;

template <typename Result, typename... Arguments>
Result InLibc(const char* name, Arguments... arguments)
{
    void* next_library = reinterpret_cast<void*>(-1L);
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(next_library, name))(arguments...);
}

void Note(char letter, const char* path, int folder = kWorkingFolder)
{
    const char* log = getenv("AICPROF_ACCESSES");
    if (!log || !*log || !path || !*path) {
        return;
    }
    int callers_errno = *__errno_location();
    char entry[2 * kLongestPath + 2];
    long size = 1;
    entry[0] = letter;
    if (*path != '/') {
        char link[32];
        snprintf(link, sizeof link, folder == kWorkingFolder ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
        long length = InLibc<long>("readlink", link, entry + size, long{kLongestPath - 1});
        size += length < 0 ? 0 : length;
        entry[0] = length < 0 ? '?' : letter;
        entry[size++] = '/';
    }
    for (int place = 0; path[place] && place < kLongestPath; ++place) {
        entry[size++] = path[place];
    }
    entry[size++] = 0;
    int file = InLibc<int>("open", log, kWriteOnly | kAppend | kCloseOnExec);
    write(file, entry, size);
    close(file);
    *__errno_location() = callers_errno;
}

char OfFlags(int flags)
{
    if (flags & (kTruncate | kExclusive)) {
        return 'w';
    }
    return (flags & kAccessMode) == kWriteOnly ? 'a' : 'r';
}

char OfMode(const char* mode) { return *mode == 'r' || (*mode == 'a' && strchr(mode, '+')) ? 'r' : *mode; }

}  // namespace

// Arguments that are only passed on are `long`, as each has a register of its own.
#define WRAPPER(Result, name, letter, path, folder)                                                    \
    extern "C" __attribute__((visibility("default"))) Result name(long first, long second, long third, \
                                                                  long fourth, long fifth)             \
    {                                                                                                  \
        Result result = InLibc<Result>(#name, first, second, third, fourth, fifth);                    \
        Note(letter, reinterpret_cast<const char*>(path), static_cast<int>(folder));                   \
        return result;                                                                                 \
    }
#define OPENS(name) WRAPPER(int, name, result < 0 ? 'p' : OfFlags(second), first, kWorkingFolder)
#define OPENS_AT(name) WRAPPER(int, name, result < 0 ? 'p' : OfFlags(third), second, first)
#define OPENS_STREAM(name) \
    WRAPPER(void*, name, result ? OfMode(reinterpret_cast<const char*>(second)) : 'p', first, kWorkingFolder)
#define RUNS(name)                                                                               \
    extern "C" __attribute__((visibility("default"))) int name(const char* path, long arguments, \
                                                               long environment)                 \
    {                                                                                            \
        Note('p', path);                                                                         \
        return InLibc<int>(#name, path, arguments, environment);                                 \
    }

// clang-format off
OPENS(open) OPENS(open64) OPENS(__open_2) OPENS(__open64_2)
OPENS_AT(openat) OPENS_AT(openat64) OPENS_AT(__openat_2) OPENS_AT(__openat64_2)
OPENS_STREAM(fopen) OPENS_STREAM(fopen64) OPENS_STREAM(freopen) OPENS_STREAM(freopen64)
RUNS(execv) RUNS(execve) RUNS(execvp)
WRAPPER(int, posix_spawn, 'p', second, kWorkingFolder)
WRAPPER(int, stat, 'p', first, kWorkingFolder)
WRAPPER(int, stat64, 'p', first, kWorkingFolder)
WRAPPER(int, __xstat, 'p', second, kWorkingFolder)
WRAPPER(int, __xstat64, 'p', second, kWorkingFolder)
WRAPPER(int, access, 'p', first, kWorkingFolder)
WRAPPER(int, fstatat, 'p', second, first)
WRAPPER(int, fstatat64, 'p', second, first)
WRAPPER(int, faccessat, 'p', second, first)
WRAPPER(int, statx, 'p', second, first)
WRAPPER(long, readlink, 'k', first, kWorkingFolder)
WRAPPER(void*, opendir, 'l', first, kWorkingFolder)
WRAPPER(int, scandir, 'l', first, kWorkingFolder)
WRAPPER(int, scandir64, 'l', first, kWorkingFolder)
WRAPPER(int, glob, '?', first, kWorkingFolder)
WRAPPER(int, glob64, '?', first, kWorkingFolder)
WRAPPER(int, nftw, '?', first, kWorkingFolder)
    // clang-format on
