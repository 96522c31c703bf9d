// Ascend C, as aicprof runs it. Each call passes its arguments and the user's line to the engine, and
// computes nothing.
#pragma once

#include "aicprof/by_rows.h"
#include "aicprof/copies.h"
#include "aicprof/cube.h"
#include "aicprof/high_level.h"
#include "aicprof/instruments.h"
#include "aicprof/internals.h"
#include "aicprof/intrinsics.h"
#include "aicprof/normalising.h"
#include "aicprof/quantising.h"
#include "aicprof/queues.h"
#include "aicprof/rearranging.h"
#include "aicprof/reductions.h"
#include "aicprof/shuffles.h"
#include "aicprof/sync.h"
#include "aicprof/tensor_lists.h"
#include "aicprof/vector.h"
