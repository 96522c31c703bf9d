#pragma once
#include "register/tuning_tiling_registry.h"

namespace RuntimeKb {
uint32_t QueryBank(const void*, size_t, const std::string&, const std::string&, uint32_t,
                   tuningtiling::TuningTilingDefPtr&);
}
