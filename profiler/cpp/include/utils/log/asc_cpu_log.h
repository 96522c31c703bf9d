// The logs of a tiling function. As with the vendor's default level, only errors are shown.
#pragma once

#include "../../register/op_log.h"

#define ASC_CPU_LOG_ERROR(...) ::aicprof::op::log_error(__VA_ARGS__)
#define ASC_CPU_LOG_WARNING OP_LOGD
#define ASC_CPU_LOG_INFO OP_LOGD
#define ASC_CPU_LOG_DEBUG OP_LOGD
