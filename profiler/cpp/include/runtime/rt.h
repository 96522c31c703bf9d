// Of the runtime below ACL, programs use only the address for flags between cores.
#pragma once

#ifdef AICPROF_HOST
#include "../register/op_def_registry.h"
#else
#include "rt_ffts.h"
#endif
