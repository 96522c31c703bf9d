// Ascend C, as aicprof runs it. Each call passes its arguments and the user's line to the engine, and
// computes nothing.
#pragma once

#include "aicprof/library/by_rows.h"
#include "aicprof/basic/copies.h"
#include "aicprof/basic/cube.h"
#include "aicprof/library/high_level.h"
#include "aicprof/basic/instruments.h"
#include "aicprof/basic/internals.h"
#include "aicprof/intrinsics/all.h"
#include "aicprof/library/normalising.h"
#include "aicprof/library/quantising.h"
#include "aicprof/basic/queues.h"
#include "aicprof/library/rearranging.h"
#include "aicprof/basic/reductions.h"
#include "aicprof/basic/shuffles.h"
#include "aicprof/library/softmax.h"
#include "aicprof/basic/sync.h"
#include "aicprof/tensor_lists.h"
#include "aicprof/basic/vector.h"

using AscendC::int4b_t;  // only here, as PTO has a type of that name too

#ifdef AICPROF_OPERATOR_KERNEL  // which is read before any header of the kernel's own
#include "aicprof/without_limits.h"
#endif
