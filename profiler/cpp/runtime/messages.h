// What the rest of the runtime needs of messages.cpp. The kernel's side of it is in engine.h.
#pragma once

#include <cstdint>
#include <string_view>

extern "C" int64_t (*aicprof_engine)(const char* message, uint64_t beside);
extern "C" int64_t aicprof_reply[4];

namespace aicprof {

extern __thread const void*
    blockFrame;  // the frame that runs the kernel's block, which all the kernel's lie below

void set_block_frame(const void* frame);  // null as the block ends

extern uintptr_t programFrame;  // the frame on the main thread that runs the whole program

// Whether it is in a frame of the block that this thread runs.
inline bool is_on_blocks_stack(uintptr_t address)
{
    return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) <= address &&
           address < reinterpret_cast<uintptr_t>(blockFrame);
}

std::string_view message_being_answered();

}  // namespace aicprof
