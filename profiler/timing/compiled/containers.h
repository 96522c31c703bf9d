// The few containers that the loop needs. It uses no C++ library, so that it builds in a second.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" void* calloc(size_t count, size_t size);
extern "C" void free(void* memory);
extern "C" [[noreturn]] void abort();

inline void* operator new(size_t, void* place) noexcept { return place; }

template <typename T>
T* zeroed(int64_t count)
{
    void* memory = calloc(count + 1, sizeof(T));
    if (memory == nullptr) abort();
    return static_cast<T*>(memory);
}

template <typename T, typename... Arguments>
T* make(Arguments&&... arguments)
{
    return new (zeroed<T>(1)) T(arguments...);
}

template <typename T>
void destroy(T* object)
{
    if (object != nullptr) object->~T();
    free(object);
}

// Plain values, first in and first out. All bytes zero is an empty one.
template <typename T>
class Fifo {
public:
    Fifo() = default;
    Fifo(const Fifo&) = delete;
    ~Fifo() { free(ring); }

    bool empty() const { return first == after; }
    int64_t size() const { return after - first; }
    T& operator[](int64_t index) { return ring[(first + index) & (capacity - 1)]; }
    T pop() { return ring[first++ & (capacity - 1)]; }
    T pop_last() { return ring[--after & (capacity - 1)]; }
    void clear() { first = after; }

    void push(const T& value)
    {
        if (size() == capacity) grow();
        ring[after++ & (capacity - 1)] = value;
    }

private:
    __attribute__((noinline)) void grow()
    {
        const int64_t count = size(), larger = capacity == 0 ? 8 : 2 * capacity;
        T* moved = zeroed<T>(larger);
        for (int64_t index = 0; index < count; ++index) moved[index] = (*this)[index];
        free(ring);
        ring = moved, capacity = larger, first = 0, after = count;
    }

    T* ring = nullptr;
    int64_t capacity = 0, first = 0, after = 0;
};

// Plain values, the least first.
template <typename T>
class Heap {
public:
    bool empty() const { return values.empty(); }
    const T& least() { return values[0]; }
    Fifo<T>& all() { return values; }  // a change to them must keep their order

    void push(const T& value)
    {
        int64_t hole = values.size();
        values.push(value);
        for (; hole > 0 && value < values[(hole - 1) / 2]; hole = (hole - 1) / 2)
            values[hole] = values[(hole - 1) / 2];
        values[hole] = value;
    }

    T pop()
    {
        const T taken = values[0], last = values.pop_last();
        int64_t hole = 0;
        for (int64_t child = 1; child < values.size(); hole = child, child = 2 * child + 1) {
            if (child + 1 < values.size() && values[child + 1] < values[child]) ++child;
            if (!(values[child] < last)) break;
            values[hole] = values[child];
        }
        values[hole] = last;
        return taken;
    }

private:
    Fifo<T> values;
};
