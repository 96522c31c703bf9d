// How a call reaches the engine: as a JSON list of the user's file and line, the call's name, its arguments,
// the scalar work before it, and the return addresses that lead to it. An argument that is not a number or a
// text is a list too, which starts with its kind.
// bindings/wire.py reads them. What differs on every pass, such as a global address,
// travels beside the message, so that the engine reads each distinct message once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace aicprof {

// A type of its own, so that no argument of the user's converts to it.
class Site {
public:
    static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return Site(file, line);
    }
    // The innermost of the user's lines on the stack.
    static constexpr Site of_caller() { return Site("", -1); }
    const char* file;
    int line;

private:
    constexpr explicit Site(const char* inFile, int atLine) : file(inFile), line(atLine) {}
};
#define AICPROF_AT ::aicprof::Site at = ::aicprof::Site::here()

// An enum that travels as the name of its value.
#define AICPROF_ENUM(kind, Name, ...) \
    kind Name : uint8_t{__VA_ARGS__}; \
    constexpr const char* aicprof_names(Name) { return #__VA_ARGS__; }

// A kind, a word and the names of an enum must be literals.
void begin_list(const char* kind);
void end_list();
void put_word(const char* word);
void put_integer(uint64_t magnitude, bool negative);
void put_scalar(uint64_t bits);  // an operand, which may be an unwritten value
void put_text(const char* text);
void put_name(const char* names, int index);
void put_beside(uint64_t value);
int64_t send(bool withWork = false);

template <typename T>
void put(const T& value)
{
    if constexpr (std::is_same_v<T, bool>) {
        put_word(value ? "true" : "false");
    } else if constexpr (std::is_null_pointer_v<T>) {
        put_word("null");
    } else if constexpr (std::is_unsigned_v<T>) {
        put_integer(value, false);
    } else if constexpr (std::is_integral_v<T>) {
        put_integer(value < 0 ? -static_cast<uint64_t>(value) : value, value < 0);
    } else if constexpr (std::is_enum_v<T>) {
        put_name(aicprof_names(value), static_cast<int>(value));
    } else if constexpr (std::is_same_v<std::decay_t<const T>, const char*>) {
        put_text(value);
    } else if constexpr (std::is_pointer_v<T>) {
        put_integer(reinterpret_cast<uintptr_t>(value), false);
    } else {
        value.describe();
    }
}

template <typename... Values>
void list(const char* kind, const Values&... values)
{
    begin_list(kind);
    (put(values), ...);
    end_list();
}

template <typename T>
struct Each {
    const T* values;
    size_t count;
    void describe() const
    {
        begin_list("Tuple");
        for (size_t index = 0; index < count; ++index) put(values[index]);
        end_list();
    }
};
template <typename T>
Each(const T*, size_t) -> Each<T>;

// Marks a text for the user, so that scripts/catalogues.py collects it for translation. It is a template:
// each {name} in it takes the value of a TextField that follows it in the call. A bare name needs no mark.
#define AICPROF_TEXT(literal) literal

struct TextField {
    const char *name, *value;
    void describe() const { list("Tuple", name, value); }
};

// One slot of a buffer in local memory. The engine owns its bytes.
struct Slot {
    int32_t buffer = -1;
    int32_t index = 0;
    uint8_t* data = nullptr;
    uint32_t address = 0;
    uint32_t size = 0;
};
Slot declared();  // the first slot of the buffer that the last call made

// GetValue and SetValue read and write memory themselves. Only the first access to a slot in a run of them
// goes to the engine; the others are counted here, and reported before the next call.
struct Run {
    int32_t buffer, index;
    bool writes;
    uint64_t first, end;  // of the piece that is still growing
    uint64_t accesses;
};
constexpr int MOST_RUNS = 32;
struct Runs {
    Run open[MOST_RUNS];
    int count;
};
extern __thread Runs runs;

AICPROF_ENUM(enum class, Through, call, reference, pointer)

void begin_run(Site at, const Slot& slot, uint64_t offset, uint32_t size, bool writes);
void begin_piece(int run, uint64_t offset);
void touch_global(Site at, const void* address, uint64_t size, bool writes, Through how = Through::call);
void lend(Site at, const Slot* slot, void* element, uint32_t size);
bool use_loan(const void* element, bool writes);  // false if it is none
void report_accesses();

void put_work();  // the scalar work since the last call
void forget_work(const int64_t* changes);
extern __thread bool isLate;  // an access is being reported after its call has returned

inline void touch(Site at, const Slot& slot, uint64_t offset, uint32_t size, bool writes)
{
    Runs& own = runs;
    for (int index = 0; index < own.count && offset + size <= slot.size; ++index) {
        Run& run = own.open[index];
        if (run.buffer == slot.buffer && run.index == slot.index && run.writes == writes) {
            if (offset > run.end || offset + size < run.first) begin_piece(index, offset);
            run.first = offset < run.first ? offset : run.first;
            run.end = offset + size > run.end ? offset + size : run.end;
            ++run.accesses;
            return;
        }
    }
    begin_run(at, slot, offset, size, writes);
}

template <typename... Arguments>
int64_t call(Site at, const char* name, const Arguments&... arguments)
{
    report_accesses();
    list(at.file, at.line, name, arguments...);
    return send(true);
}

// For a call whose address differs on every pass.
template <typename... Arguments>
int64_t call_on(const volatile void* address, Site at, const char* name, const Arguments&... arguments)
{
    report_accesses();
    put_beside(reinterpret_cast<uintptr_t>(address));
    return call(at, name, arguments...);
}
}  // namespace aicprof
