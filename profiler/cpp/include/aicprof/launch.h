// What the vendor's compiler knows without a header: qualifiers, and launches. Every file starts with it.
// __global__, the kinds of core, __ubuf__ and its kin, and <<<...>>> are left to rewriting/dialect.py.
#pragma once

#include <ctime>
#include <utility>

#include "engine.h"

#define __aicore__
#define __host__
#define __host_aicore__
#define __gm__
#define __fbuf__
#define __biasbuf__
#define __BLOCK_LOCAL__
#define __forceinline__ inline
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __schedmode__(...)

namespace aicprof {

AICPROF_ENUM(enum class, Space, UB, L1, L0A, L0B, L0C, BT, FB)

// Where the running block is. A block keeps its thread while it waits for another.
struct Place {
    int64_t index = 0, count = 0, ratio = 0;
    void* pipe = nullptr;
    bool pipeIsLive = false;
    uintptr_t starts[1] = {};  // of UB in this process, once a pointer into it has been made
    Slot wholeMemories[7];     // by their Space, where the kernel declares no buffers
    // The registers that only hold what intrinsics pass to each other.
    struct {
        uint64_t blockAddresses[64], control, fixpipe, flagBase, atomicStores;
    } latches = {};
};
extern __thread Place place;

[[gnu::noinline]] inline uintptr_t in_this_process(Site at, uintptr_t address)
{
    if (address >> 32 || place.count == 0) return address;
    if (place.starts[0] == 0) place.starts[0] = call(at, "MemoryStart", Space::UB);
    return place.starts[0] + address;
}

// A pointer into a local memory is its address on the chip. Only UB can be read and written through one, so
// a cast to such a pointer adds where UB lies in this process. That leaves its low 32 bits as they are.
template <Space space>
struct Pointer {
    template <typename T>
    Pointer(T value, AICPROF_AT) : address((uintptr_t)value)
    {
        if constexpr (space == Space::UB && !std::is_null_pointer_v<T>)
            address = in_this_process(at, address);
    }
    template <typename T>
    operator T*() const
    {
        return reinterpret_cast<T*>(address);
    }
    uintptr_t address;
};
template <Space space, typename To>
To pointer_cast(Pointer<space> pointer)
{
    return pointer;
}

// One that is declared in local memory. `id` is that of the declaration.
template <Space space, typename Array>
Array& array_in(uint64_t id, AICPROF_AT)
{
    return *static_cast<Array*>(Pointer<space>(call(at, "StaticArray", space, id, sizeof(Array)), at));
}

// Stands first in a function that is not inlined.
struct NotInlined {
    NotInlined(AICPROF_AT) : site(at)
    {
        if (place.count != 0) call(site, "CallOrReturn", true);
    }
    ~NotInlined()
    {
        if (place.count != 0) call(site, "CallOrReturn", false);
    }
    Site site;
};

// Stands in a host half for statements that did not compile.
[[noreturn]] inline void left_out(const char* label)
{
    call(Site::here("", 0), "LeftOut", label);
    __builtin_trap();
}

// rewriting/constants.py puts these around a constant that is narrowed.
template <typename Narrow, typename T>
constexpr bool loses(T value)
{
    if constexpr (std::is_integral_v<T> && sizeof(T) > sizeof(Narrow)) {
        return value > 0 && static_cast<T>(static_cast<Narrow>(value)) != value;
    } else {
        return false;
    }
}
template <typename T>
constexpr T unfolded(T value) noexcept
{
    return value;
}

// Stands for a member that did not compile. No value converts to it.
struct Missing {
    explicit constexpr Missing() = default;
};

// Stands in a kernel for a branch that was taken to be for another tiling key.
inline void for_another_key(AICPROF_AT)
{
    call(at, "Unsupported", AICPROF_TEXT("a TILING_KEY_IS whose argument changes, as a variable's or by -D"));
}

struct Launch {
    void (*run)(void*);
    void* body;
    uint64_t id;
    int ordinal;
};

// Each kernel begins with this. A launch first calls it only to learn its name and its kinds of core.
bool only_asked(const char* name, int cube, int vector, bool isPlain = false);
void start(Site at, const Launch& launch, int64_t blocks, const void* stream);

// Source that tells Cube from Vector cores when it is compiled is built for each. A launch finds its twin in
// the other build by its place in the source, and by its order among the instances of that.
int enlist(uint64_t id, void (*run)(void*));

template <typename Body>
void run_body(void* body)
{
    (*static_cast<Body*>(body))();
}

template <uint64_t id, typename Body>
struct Enlisted {
    static inline const int ordinal = enlist(id, run_body<Body>);
};

// An argument that may also become any pointer, as a half* or a 0 does where a kernel takes a GM_ADDR.
template <typename T>
struct Loose {
    T value;
    operator T() const { return value; }
    template <typename To>
    operator To*() const
    {
        return reinterpret_cast<To*>((uintptr_t)value);
    }
};

template <typename T>
auto loosened(T value)
{
    if constexpr (std::is_pointer_v<T> || std::is_integral_v<T>) {
        return Loose<T>{value};
    } else {
        return value;
    }
}

// `fits` only says whether the kernel takes the arguments as they are; `kernel` calls it.
template <uint64_t id, typename Fits, typename Kernel>
auto launch(Site at, Fits, Kernel kernel, int64_t blocks, const void* /* l2 */ = nullptr,
            const void* stream = nullptr)
{
    return [=](auto... arguments) {
        auto body = [&] {
            if constexpr (std::is_invocable_v<Fits, decltype(arguments)...>) {
                kernel(arguments...);
            } else {
                kernel(loosened(arguments)...);
            }
        };
        start(at, {run_body<decltype(body)>, &body, id, Enlisted<id, decltype(body)>::ordinal}, blocks,
              stream);
    };
}

// ACLRT_LAUNCH_KERNEL reaches a kernel in another file by its name alone, so its arguments travel untyped.
struct Untyped {
    const void* pointer = nullptr;
    long double number = 0;

    template <typename T>
    Untyped(T value)
    {
        if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
            number = static_cast<long double>(value);
        } else {
            pointer = value;
        }
    }

    template <typename T>
    T as() const
    {
        if constexpr (std::is_pointer_v<T>) {
            return static_cast<T>(const_cast<void*>(pointer));
        } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
            return static_cast<T>(number);
        } else {
            return *static_cast<const T*>(pointer);
        }
    }
};

struct NamedLaunch {
    Site at;
    int64_t blocks;
    const void* stream;
    const Untyped* arguments;
    size_t count;
};

template <typename... Parameters, size_t... index>
void call_untyped(void (*kernel)(Parameters...), [[maybe_unused]] const Untyped* arguments,
                  std::index_sequence<index...>)
{
    kernel(arguments[index].template as<Parameters>()...);
}

template <uint64_t id, auto kernel, typename... Parameters>
void launch_named(const NamedLaunch& given, void (*)(Parameters...))
{
    if (given.count != sizeof...(Parameters))
        call(given.at, "Fault", AICPROF_TEXT("the launch gives the kernel the wrong number of arguments"));
    auto body = [&] { call_untyped(kernel, given.arguments, std::index_sequence_for<Parameters...>{}); };
    start(given.at, {run_body<decltype(body)>, &body, id, Enlisted<id, decltype(body)>::ordinal},
          given.blocks, given.stream);
}

inline auto by_name(Site at, void (*entry)(const NamedLaunch&))
{
    return [=](int64_t blocks, const void* stream, auto... arguments) {
        const Untyped given[] = {arguments..., nullptr};
        entry({at, blocks, stream, given, sizeof...(arguments)});
        return uint32_t{0};
    };
}

}  // namespace aicprof
