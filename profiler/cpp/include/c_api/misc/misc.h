#pragma once

#include "../utils_intf.h"

inline void asc_init(AICPROF_AT) { AscendC::InitSocState(at); }
