// The functions that calls.py takes in place of the library's: locks, printing and assertions.
// None is inlined, so that what they do is not counted as the kernel's scalar work.
#pragma once

namespace hivm {

// A lock holds the number of the block whose turn it is. An access past the cache is one that orders blocks.
inline int64_t* turn_of(Memref<1> lock) { return reinterpret_cast<int64_t*>(lock.aligned) + lock.offset; }

HIVM_APART inline void lock(Memref<1> which, int64_t block, AICPROF_AT)
{
    while (AscendC::ReadGmByPassDCache(turn_of(which), at) != block) continue;
}

HIVM_APART inline void unlock(Memref<1> which, int64_t block, AICPROF_AT)
{
    pipe_barrier(PIPE_ALL, at);
    AscendC::WriteGmByPassDCache(turn_of(which), block + 1, at);
}

// A block that never took the lock must still pass it on.
HIVM_APART inline void free_lock_var(Memref<1> which, int64_t block, AICPROF_AT)
{
    pipe_barrier(PIPE_ALL, at);
    if (AscendC::ReadGmByPassDCache(turn_of(which), at) > block) return;
    lock(which, block, at);
    unlock(which, block, at);
}

// The tensor has a bit for each bool.
template <typename T, int rank>
T element(const Memref<rank>& tensor, int64_t place)
{
    if constexpr (std::is_same_v<T, bool>) {
        return tensor.aligned[place / 8] >> place % 8 & 1;
    } else {
        return reinterpret_cast<T*>(tensor.aligned)[place];
    }
}

template <typename T>
void print_number(T value, bool inHex)
{
    if constexpr (std::is_same_v<T, bool>) {
        std::fputs(value ? "True" : "False", stdout);
    } else if constexpr (std::is_integral_v<T>) {
        const unsigned long long bits = std::make_unsigned_t<T>(value);
        if (inHex || std::is_unsigned_v<T>) {
            std::printf(inHex ? "0x%llx" : "%llu", bits);
        } else {
            std::printf("%lld", static_cast<long long>(value));
        }
    } else {
        std::printf(inHex ? "%a" : "%g", double{static_cast<float>(value)});
    }
}

template <typename T, int rank>
void print_axis(const Memref<rank>& tensor, int axis, int64_t place, bool inHex)
{
    if (axis == rank) return print_number(element<T>(tensor, place), inHex);
    std::fputs("[", stdout);
    for (int64_t index = 0; index < tensor.sizes[axis]; ++index) {
        if (index) std::fputs(", ", stdout);
        print_axis<T>(tensor, axis + 1, place + index * tensor.strides[axis], inHex);
    }
    std::fputs("]", stdout);
}

// `value` is a memref or a scalar.
template <typename T, typename Value>
HIVM_APART void print(const char* prefix, int64_t length, Value value, bool inHex, AICPROF_AT)
{
    pipe_barrier(PIPE_ALL, at);
    std::printf("block %d:%.*s", int(get_block_idx()), int(length), prefix);
    if constexpr (std::is_class_v<Value>) {
        print_axis<T>(value, 0, value.offset, inHex);
    } else if constexpr (std::is_integral_v<T>) {
        print_number(static_cast<T>(value), inHex);
    } else {
        print_number(static_cast<float>(value), inHex);
    }
    std::fputs("\n", stdout);
    std::fflush(stdout);
}

template <typename T, int rank>
bool holds(const Memref<rank>& tensor, int axis, int64_t place)
{
    if (axis == rank) return element<T>(tensor, place);
    for (int64_t index = 0; index < tensor.sizes[axis]; ++index)
        if (!holds<T>(tensor, axis + 1, place + index * tensor.strides[axis])) return false;
    return true;
}

template <typename T, typename Value>
HIVM_APART void check(const char* message, int64_t, Value value, AICPROF_AT)
{
    pipe_barrier(PIPE_ALL, at);
    if constexpr (std::is_class_v<Value>) {
        if (holds<T>(value, 0, value.offset)) return;
    } else if (value) {
        return;
    }
    aicprof::call(at, "Assertion", message);
}

}  // namespace hivm
