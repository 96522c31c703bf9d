// The 16-bit floats of CANN's host code.
#pragma once

#include "../aicprof/numbers.h"

namespace op {
using fp16_t = ::half;
using bfloat16 = ::bfloat16_t;
}  // namespace op

namespace Ops::Base {
using op::bfloat16, op::fp16_t;
}
