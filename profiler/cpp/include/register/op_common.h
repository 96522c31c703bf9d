// The logging, checks and rounding that host code takes from the vendor's libraries of operators.
#pragma once

#include "op_def_registry.h"

namespace aicprof::op {

template <typename... Any>
void ignore(const Any&...)
{}

template <typename Who, typename... Values>
void log_error(const Who&, const char* format, Values... values)
{
    int (*const untyped)(const char*, ...) = ::printf;
    untyped(format, values...), std::puts("");
}

}  // namespace aicprof::op

#define OP_LOGD(...) ::aicprof::op::ignore(__VA_ARGS__)
#define OP_LOGI OP_LOGD
#define OP_LOGW OP_LOGD
#define OP_LOGE(...) ::aicprof::op::log_error(__VA_ARGS__)
#define OP_CHECK_IF(condition, log, then) \
    do {                                  \
        if (condition) {                  \
            log;                          \
            then;                         \
        }                                 \
    } while (false)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)

#define EOK 0
inline int memset_s(void* to, size_t room, int value, size_t size)
{
    return std::memset(to, value, std::min(room, size)), size > room;
}
inline int memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return std::memcpy(to, from, std::min(room, size)), size > room;
}

namespace Ops::Base {

template <typename T>
T FloorDiv(T value, T unit)
{
    return unit == 0 ? value : value / unit;
}
template <typename T>
T CeilDiv(T value, T unit)
{
    return unit == 0 ? value : value / unit + (value % unit != 0);
}
template <typename T>
T FloorAlign(T value, T unit)
{
    return FloorDiv(value, unit) * unit;
}
template <typename T>
T CeilAlign(T value, T unit)
{
    return CeilDiv(value, unit) * unit;
}
template <typename Context>
uint32_t GetUbBlockSize(Context*)
{
    return 32;
}

}  // namespace Ops::Base
