// A block's copies to and from global memory. requests.py explains the structs, and library.py mirrors them.
#pragma once

#include "block.h"
#include "l2.h"

constexpr int64_t NOT_SHARED = -1;

// The lines of the buffers of a launch, numbered end to end.
struct LaunchLines {
    uint64_t line_bytes;
    const uint64_t (*of_shape)[2];  // the first line of the buffer of each shape, and its last within that
    uint8_t* is_shared;             // a bit for each line
};

struct BlockRequests {
    const LaunchLines* lines;
    int64_t count;
    const int64_t *shape, *gm_offset;
    const Transfer* transfers;
    const int32_t* transfer_of_key;
    Served* served;  // it is filled in

    // Its shape, and where in a line it starts.
    uint64_t key(int64_t request) const
    {
        return shape[request] * lines->line_bytes + gm_offset[request] % lines->line_bytes;
    }

    const Transfer& transfer_of(int64_t request) const { return transfers[transfer_of_key[key(request)]]; }

    uint64_t line(int64_t request) const
    {
        const auto [first, last] = lines->of_shape[shape[request]];
        const uint64_t within = gm_offset[request] / lines->line_bytes;
        return first + (within < last ? within : last);
    }

    // Only a copy that starts in the same line as one of another block can meet it there.
    int64_t shared_line(int64_t request) const
    {
        const uint64_t number = line(request);
        return has(lines->is_shared, number) ? static_cast<int64_t>(number) : NOT_SHARED;
    }

    // Marks the keys that it uses, and the lines that it shares with the blocks that were noted before it.
    void note(bool* is_used_key, uint8_t* is_earlier_line) const
    {
        for (int64_t request = 0; request < count; ++request) {
            is_used_key[key(request)] = true;
            if (has(is_earlier_line, line(request))) add(lines->is_shared, line(request));
        }
        for (int64_t request = 0; request < count; ++request) add(is_earlier_line, line(request));
    }

private:
    static bool has(const uint8_t* bits, uint64_t number) { return bits[number / 8] >> number % 8 & 1; }
    static void add(uint8_t* bits, uint64_t number) { bits[number / 8] |= 1 << number % 8; }
};
