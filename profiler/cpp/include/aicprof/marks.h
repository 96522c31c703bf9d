// In a kernel each scalar has a mark, which instrumenting/marks.py makes follow it through registers, memory and
// calls. 0 is no mark. One below 0 says that the value has wrapped or was narrowed, and ends where a mask, a
// remainder or a comparison makes that harmless. One above 0 names the read of unwritten bytes, or the
// division by 0, that the value came from. It passes through every operation.
#pragma once

#include <functional>
#include <string>

#include "engine.h"

namespace aicprof {

using Mark = int32_t;
constexpr int ORIGIN_SHIFT = 16;  // the mark of an unwritten value is its origin, shifted by this

// A function of the runtime may read the marks of its arguments here, and give one to its result.
struct Passed {
    Mark result, arguments[15];
};

enum class Use { branch, address, argument };
enum class Step { add, sub, mul, shl, roundDown, abs, udiv, sdiv, zext, sext, narrow, giveUp };

void forget_marks();  // as a block begins, and as it ends

// An argument's mark waits until its message is whole.
size_t message_size();
extern __thread bool hasMarkedArguments;
void report_marked_arguments();
std::string message_as_json(size_t marker);  // with `{}` where the message had that size

// `call` is the message in which `{}` stands before the value, or empty for an access to an element.
void report_wrap(Mark mark, const std::string& call);

// UB and global memory keep the marks above 0 in their shadows. Other memory has none, and gives 0 or false.
// Bytes that nothing has stored to get their origin from the engine, unless it is `known`.
Mark mark_in_shadow(uintptr_t address, uint64_t size, Mark known = 0);
bool store_in_shadow(uintptr_t address, uint64_t size, Mark mark);
extern bool hasShadows;  // a run without data has none
void report_unwritten(Mark mark, Use use);

// For a message that is sent while another may be half written.
int64_t tell_aside(const std::function<int64_t()>& sends);

}  // namespace aicprof

extern "C" __thread aicprof::Passed aicprof_passed;
