// CANN's own log. Errors are printed, and no other level is.
#pragma once

#include "standard.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_NULL 4
#define DLOG_EVENT 16
#define MSG_LENGTH 1024
// The vendor's CMake functions define these, for the start of each line of the log.
#ifndef OPS_UTILS_LOG_SUB_MOD_NAME
#define OPS_UTILS_LOG_SUB_MOD_NAME ""
#endif
#ifndef OPS_UTILS_LOG_PACKAGE_TYPE
#define OPS_UTILS_LOG_PACKAGE_TYPE ""
#endif
enum { DLOG_TYPE_DEBUG, DLOG_TYPE_SECURITY, DLOG_TYPE_RUN };
enum { GE = 45, TILING = 59, OP = 63 };

namespace aicprof::op {

template <typename... Any>
void ignore(const Any&...)
{}

template <typename... Values>
void log_error(const char* format, Values... values)
{
    int (*const untyped)(const char*, ...) = ::printf;
    untyped(format, values...), std::puts("");
}

}  // namespace aicprof::op

inline int32_t CheckLogLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }
inline int32_t AlogCheckDebugLevel(uint32_t, int32_t level) { return level == DLOG_ERROR; }
template <typename... Values>
void DlogRecord(int32_t, int32_t level, const char* format, Values... values)
{
    if (level == DLOG_ERROR) aicprof::op::log_error(format, values...);
}
template <typename... Values>
int32_t AlogRecord(uint32_t, uint32_t, int32_t level, const char* format, Values... values)
{
    return DlogRecord(0, level, format, values...), 0;
}

#define dlog_error(module, ...) ::aicprof::op::log_error(__VA_ARGS__)
#define dlog_warn(...) ::aicprof::op::ignore(__VA_ARGS__)
#define dlog_info dlog_warn
#define dlog_debug dlog_warn
// These say again, to the framework, what was logged.
#define REPORT_INNER_ERR_MSG(...) ((void)0)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
#define REPORT_PREDEFINED_ERR_MSG REPORT_INNER_ERR_MSG
