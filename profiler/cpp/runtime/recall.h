// Calls that the engine has answered before are repeated here, without it. process/recall/ explains them.
#pragma once

#include <cstdint>
#include <string_view>

namespace aicprof {

// What a repeated call needs of its core. process/recall/native.py has its twin.
struct RecallingCore {
    int32_t* cells;
    uint8_t *ub, *ubBits;    // with data
    uint8_t* marks;          // without data
    const uint8_t* watched;  // as in recording/scalar/coherence.py
    int64_t recorded;        // the instructions of its block, apart from those in the journal
    int64_t room;            // how many the journal may hold
    int64_t hasScalarRun;    // which the next instruction ends
};
extern __thread RecallingCore* recallingCore;  // null while no call may be repeated

// Repeats a call, and gives true. Otherwise the engine must answer it.
bool recall(std::string_view message, uint64_t beside, int64_t& reply);

}  // namespace aicprof
