// What the C++ of a Triton kernel builds on: MLIR's memref, and the instructions of the vendor's library.
#pragma once

#include "aicprof/intrinsics/all.h"
#include "aicprof/marks.h"

#undef __bf16  // the library passes the compiler's own type

// A weak function is never inlined. The attribute for that would make each call an event of the recording.
#define HIVM_APART [[gnu::weak]]

// Not inlined, so that the library's code has the user's line, and the unpacking is not counted as its work.
#define HIVM_INSTRUCTION(Result, name, parameters, ...)                  \
    extern "C" HIVM_APART Result name parameters                         \
    {                                                                    \
        using namespace hivm;                                            \
        [[maybe_unused]] constexpr Site at = aicprof::Site::of_caller(); \
        __VA_ARGS__                                                      \
    }

// The arguments of our intrinsics, from the words into which the library packs them.
#define HIVM_BINARY(word) AICPROF_PACKED_BINARY(uint64_t(word))
#define HIVM_UNARY(word) bit_field(word, 56, 8), word, word >> 16, dst_repeat(word), bit_field(word, 40, 12)
#define HIVM_REDUCTION(word) bit_field(word, 56, 8), word, word >> 16, word >> 32
#define HIVM_PATTERN(word)                                                                              \
    bit_field(word, 0, 8) | bit_field(word, 56, 8) << 8, word >> 8, bit_field(word, 16, 8), word >> 24, \
        word >> 40
#define HIVM_LISTED(dst, src, word) ub_addr8_t(dst), ub_addr8_t(src), bit_field(word, 56, 8), word, word >> 16
#define HIVM_PADDED(word, gaps)                                                                            \
    bit_field(word, 4, 12), bit_field(word, 16, 21), bit_field(word, 48, 6), bit_field(word, 54, 6), gaps, \
        gaps >> 32
#define HIVM_ND(word, strides)                                                                         \
    bit_field(word, 4, 12), word >> 16, word >> 32, word >> 48, strides, strides >> 16, strides >> 32, \
        strides >> 48
#define HIVM_FRACTALS(word) word, word >> 16, word >> 24, word >> 44

// The chip does not trap on a division by zero, and lanes outside a mask may hold any divisor.
#define HIVM_DIVIDED(left, operator, right) ((right) == 0 ? -1 : (left) operator(right))

namespace hivm {

using aicprof::bit_field, aicprof::Site;

// As the library takes it. The offset and the strides count elements.
template <int rank>
struct Memref {
    char *allocated, *aligned;
    int64_t offset, sizes[rank ? rank : 1], strides[rank ? rank : 1];
};

// The library writes the mask in two halves, and atomics and the mask's mode as bits of CTRL.
struct Registers {
    uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};
    bool maskIsNew = false;
    uint64_t control = 0;
    int64_t toCompare = 0;  // no register: the elements that are left of the tensors that are being compared
};
inline thread_local Registers registers;
constexpr int ATOMIC_TYPE_BIT = 6, ATOMIC_OPERATION_BIT = 9, COUNTER_MODE_BIT = 56;

// Returns where UB lies in this process. A Cube core has none. On the chip each address is a constant, so the
// library's checks of alignment cost nothing. With this alignment, they fold here too.
[[gnu::assume_aligned(uint64_t{1} << 32)]] HIVM_APART inline char* begin_block(bool hasUb, AICPROF_AT)
{
    registers = {};
    return hasUb ? reinterpret_cast<char*>(aicprof::in_this_process(at, 0)) : nullptr;
}

inline void set_mask_word(int64_t which, uint64_t word)
{
    registers.mask[which] = word;
    registers.maskIsNew = true;
}

inline void give_mask(Site at)
{
    if (std::exchange(registers.maskIsNew, false)) set_vector_mask(registers.mask[1], registers.mask[0], at);
}

inline void set_atomic(uint64_t type, uint64_t operation, Site at)
{
    constexpr void (*types[])(Site) = {set_atomic_none, set_atomic_f32, set_atomic_f16,  set_atomic_s16,
                                       set_atomic_s32,  set_atomic_s8,  set_atomic_bf16, set_atomic_none};
    constexpr void (*operations[])(Site) = {set_atomic_add, set_atomic_max, set_atomic_min, set_atomic_add};
    operations[operation](at);
    types[type](at);
}

HIVM_APART inline void set_control(uint64_t word, AICPROF_AT)
{
    constexpr uint64_t atomic = uint64_t{0x1F} << ATOMIC_TYPE_BIT, counts = uint64_t{1} << COUNTER_MODE_BIT;
    const uint64_t changed = std::exchange(registers.control, word) ^ word;
    if (changed & ~atomic & ~counts) set_ctrl(word & ~atomic, at);
    if (changed & counts) word& counts ? set_mask_count(at) : set_mask_norm(at);
    if (changed & atomic)
        set_atomic(bit_field(word, ATOMIC_TYPE_BIT, 3), bit_field(word, ATOMIC_OPERATION_BIT, 2), at);
}

HIVM_APART inline void set_control_bit(int bit, bool isSet, AICPROF_AT)
{
    set_control(isSet ? sbitset1(registers.control, bit) : sbitset0(registers.control, bit), at);
}

inline void set_block_addresses(int64_t first, uint64_t one, uint64_t next)
{
    aicprof::place.latches.blockAddresses[first] = one & UINT32_MAX;
    aicprof::place.latches.blockAddresses[first + 1] = next & UINT32_MAX;
}

constexpr pipe_t pipe_numbered(int64_t number) { return number > PIPE_ALL ? PIPE_FIX : pipe_t(number); }
constexpr uint16_t dst_repeat(uint64_t word) { return bit_field(word, 32, 8) | bit_field(word, 52, 4) << 8; }

// The scalar of an instruction. A whole number comes in 64 bits, and a float as the compiler's own type.
template <typename T, typename Given>
T as(Given given)
{
    if constexpr (std::is_integral_v<Given>) {
        return static_cast<T>(given);
    } else {
        return aicprof::bits_of<T>(given);
    }
}

// Where the library compares on the scalar unit, it sets single bits, for which it reads each byte first.
HIVM_APART inline void begin_comparing(char* bits, int64_t first, int64_t count)
{
    registers.toCompare = count;
    aicprof::store_in_shadow(reinterpret_cast<uintptr_t>(bits + first / 8), (first % 8 + count + 7) / 8, 0);
}
HIVM_APART inline void end_comparing() { registers.toCompare = 0; }

// The chip compares whole repeats, and so reads on into other tensors. Nothing uses those bits, so the engine
// is given only the tensor's own blocks: the rest would seem to race. The library's operands have no gaps.
template <typename T, typename Other>
void compare(void* dst, T* src, Other other, const char* mode, uint64_t word, Site at)
{
    const bool counts = registers.control >> COUNTER_MODE_BIT & 1;
    int64_t elements = counts ? registers.mask[0] : bit_field(word, 56, 8) * 256 / sizeof(T);
    if (registers.toCompare) {
        if (elements > registers.toCompare) elements = registers.toCompare;
        registers.toCompare -= elements;
    }
    auto bits = aicprof::pointer_to(dst);
    if constexpr (std::is_pointer_v<Other>) {
        aicprof::call(at, "CompareBlocks", AICPROF_UB(bits), AICPROF_UB(src), AICPROF_UB(other), mode,
                      elements);
    } else {
        aicprof::call(at, "CompareBlocks", AICPROF_UB(bits), AICPROF_UB(src), aicprof::Scalar{other}, mode,
                      elements);
    }
}

template <typename Result, typename Factor>
void multiply(void* c, void* a, void* b, uint64_t word, Site at)
{
    mad(static_cast<Result*>(c), static_cast<Factor*>(a), static_cast<Factor*>(b), bit_field(word, 0, 12),
        bit_field(word, 12, 12), bit_field(word, 24, 12), bit_field(word, 55, 2), bit_field(word, 58, 1),
        bit_field(word, 62, 1), bit_field(word, 63, 1), at);
}

template <typename To, typename From>
void fix(void* dst, void* src, uint64_t sizes, uint64_t word, Site at)
{
    copy_matrix_cc_to_gm(static_cast<To*>(dst), static_cast<From*>(src), sizes, word, at);
}

// `addresses` has those of the four lists, in units of 8 B.
template <typename T>
void merge(T* dst, uint64_t addresses, uint64_t lengths, uint64_t word, Site at)
{
    T* lists[4];
    for (int list = 0; list < 4; ++list)
        lists[list] = aicprof::pointer_at<T>(bit_field(addresses, 16 * list, 16) * 8);
    vmrgsort4(dst, lists, lengths, word, at);
}

// The arguments of a launch, as kernel.py writes them in the first buffer. The table of addresses.py follows.
inline uint8_t** launched;
inline int tableStart, buffersUsed;
inline void note_table(uint8_t** buffers, int place) { launched = buffers, tableStart = place; }

template <typename T>
T number_in(uint8_t** buffers, int place)
{
    return aicprof::from_low_bits<T>(reinterpret_cast<uint64_t*>(buffers[0])[place]);
}
inline char* pointer_in(uint8_t** buffers, int place)
{
    const uint64_t word = number_in<uint64_t>(buffers, place);
    const int buffer = word & 0xFFFF;
    if (buffer >= buffersUsed) buffersUsed = buffer + 1;
    return reinterpret_cast<char*>(buffers[buffer] + (word >> 16));
}

constexpr int64_t MARGIN_BYTES = 4096;  // a page, as in bindings/device_memory.py

// The compiler may load what a mask leaves out, and so start a little before an array. The engine has memory
// there once it is asked for it.
inline void* readable(void* source, Site at)
{
    for (int buffer = 0; buffer < buffersUsed; ++buffer) {
        const uintptr_t before = uintptr_t(launched[buffer]) - uintptr_t(source);
        if (before > 0 && before <= MARGIN_BYTES) aicprof::call_on(source, at, "IsGlobal");
    }
    return source;
}

// The pointer for an integer. The compiler may have added an offset that a mask leaves out, so the nearest
// array is taken. One that is near none was made from a pointer of ours.
HIVM_APART inline char* global_at(int64_t address)
{
    const int64_t* table = reinterpret_cast<int64_t*>(launched[0]) + tableStart;
    char* pointer = reinterpret_cast<char*>(address);
    int64_t nearest = MARGIN_BYTES;
    for (int64_t row = 0; row < table[0]; ++row) {
        const int64_t offset = address - table[3 * row + 1], size = table[3 * row + 2];
        const int64_t distance = offset < 0 ? -offset : offset < size ? 0 : offset - size + 1;
        if (distance >= nearest) continue;
        nearest = distance;
        pointer = pointer_in(launched, tableStart + 3 * row + 3) + offset;
    }
    return pointer;
}

// The compiler asks for this where the kernel also writes that array.
template <typename T>
HIVM_APART T load_past_cache(T* element, AICPROF_AT)
{
    aicprof::call_on(readable(element, at), at, "BypassCache", sizeof(T), false);
    return *element;
}

inline void unsupported(const char* name, AICPROF_AT) { aicprof::call(at, "Unsupported", name); }

}  // namespace hivm

#include "own_functions.h"

// Machine code for a bfloat16 calls this, and the pinned compiler's own library lacks it.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] _Float16 __truncsfbf2(float value)
{
    return aicprof::bits_of<_Float16>(bfloat16_t(value));  // it is returned in the same register
}
