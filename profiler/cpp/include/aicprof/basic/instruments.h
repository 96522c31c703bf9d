// Printing, assertions, marks for the timeline, and the clock.
#pragma once

#include <cassert>
#include <cstdio>

#include "debugging.h"

namespace aicprof {

template <typename T>
auto printable(T value)
{
    if constexpr (std::is_class_v<T>) {
        return static_cast<double>(value);
    } else {
        return value;
    }
}

// The chip's printf takes a half, and takes any integer for any of its conversions.
template <typename... Values>
int print(const char* format, Values... values)
{
    int (*const untyped)(const char*, ...) = ::printf;
    return untyped(format, printable(values)...);
}

template <typename... Values>
void failed(Site at, const char* condition, Values... message)
{
    if constexpr (sizeof...(Values) > 0) print(message...);
    call(at, "Assertion", condition);
}

}  // namespace aicprof

template <typename... Values, typename = std::enable_if_t<(std::is_class_v<Values> || ...)>>
int printf(const char* format, Values... values)
{
    return aicprof::print(format, values...);
}

#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::aicprof::failed(::aicprof::Site::here(), #condition, ##__VA_ARGS__))
#undef assert
#define assert ascendc_assert
#define ASSERT_MSG ascendc_assert
// As on the chip, these are for debugging builds alone.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#define DEBUG_CODE(...)

namespace AscendC {

using ::printf;
template <typename... Values>
void PRINTF(const char* format, Values... values)
{
    if constexpr (aicprof::DUMPS) aicprof::print(format, values...);
}

inline void Trap(AICPROF_AT) { aicprof::call(at, "Fault", AICPROF_TEXT("the kernel called Trap")); }

inline int64_t GetSystemCycle(AICPROF_AT) { return aicprof::call(at, "GetSystemCycle"); }
inline uint64_t GetClockCycle(AICPROF_AT) { return aicprof::call(at, "GetClockCycle"); }

inline void RecordMetric(const char* name, uint64_t cycles, AICPROF_AT)
{
    aicprof::call(at, "RecordMetric", name, cycles);
}
inline void PrintTimeStamp(uint32_t id, AICPROF_AT) { aicprof::call(at, "Mark", id); }
template <pipe_t = PIPE_S>
void MarkStamp(uint16_t id, AICPROF_AT)
{
    PrintTimeStamp(id, at);
}
template <pipe_t, uint16_t id>
void MarkStamp(AICPROF_AT)
{
    PrintTimeStamp(id, at);
}
inline void MetricsProfStart(AICPROF_AT) { aicprof::call(at, "TraceStart", "MetricsProf"); }
inline void MetricsProfStop(AICPROF_AT) { aicprof::call(at, "TraceStop", "MetricsProf"); }

}  // namespace AscendC

inline void asc_time_stamp(uint32_t id, AICPROF_AT) { AscendC::PrintTimeStamp(id, at); }
template <pipe_t = PIPE_S>
void asc_mark_stamp(uint16_t id, AICPROF_AT)
{
    AscendC::PrintTimeStamp(id, at);
}
inline void asc_prof_start(AICPROF_AT) { AscendC::MetricsProfStart(at); }
inline void asc_prof_stop(AICPROF_AT) { AscendC::MetricsProfStop(at); }

// SuperKernel joins kernels only in a graph of PyTorch. Here the functions that it would call are only built.
#define __sk__
#define SK_BIND(kernel, capabilities, ...) \
    static_assert(std::tuple_size_v<decltype(std::make_tuple(__VA_ARGS__))> <= 4, "SK_BIND takes at most 4")
namespace sk {

struct SkSystemArgs {
    uint16_t skBlockIdx, skNumBlocks;
    uint16_t SkGetBlockIdx() const { return skBlockIdx; }
    uint16_t SkGetNumBlocks() const { return skNumBlocks; }
};

}  // namespace sk

// An id may follow a pipe, which this chip ignores.
#define TRACE_START(...) ::aicprof::trace(::aicprof::Site::here(), "TraceStart", __VA_ARGS__)
#define TRACE_STOP(...) ::aicprof::trace(::aicprof::Site::here(), "TraceStop", __VA_ARGS__)
namespace aicprof {

template <typename Id>
void trace(Site at, const char* end, Id id)
{
    call(at, end, static_cast<uint32_t>(id));
}
template <typename Id>
void trace(Site at, const char* end, pipe_t, Id id)
{
    trace(at, end, id);
}

}  // namespace aicprof
