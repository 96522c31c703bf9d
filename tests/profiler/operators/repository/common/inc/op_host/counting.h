#pragma once
#include "base/alog_pub.h"
#include "platform/soc_spec.h"
#include "runtime/infer_shape_context.h"
#include "toolchain/slog.h"
#include "util/shape_util.h"

uint32_t CountOf(const gert::StorageShape* shape);
