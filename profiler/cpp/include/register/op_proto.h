// An operator's prototype for graphs. A call of its kernel needs none, so the declaration is read and
// dropped.
#pragma once

#include "contexts.h"

namespace aicprof::op {
struct Prototype {
    constexpr Prototype part() const { return {}; }
};
}  // namespace aicprof::op

#define REG_OP(Name) \
    [[maybe_unused]] constexpr auto aicprof_prototype_##Name = ::aicprof::op::Prototype {}
#define INPUT(...) part()
#define OPTIONAL_INPUT INPUT
#define DYNAMIC_INPUT INPUT
#define OUTPUT INPUT
#define DYNAMIC_OUTPUT INPUT
#define ATTR INPUT
#define REQUIRED_ATTR INPUT
#define DATATYPE INPUT
#define OP_END_FACTORY_REG(Name) part();
