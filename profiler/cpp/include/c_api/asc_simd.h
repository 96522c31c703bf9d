// The C API: the intrinsics under other names. Its headers have the vendor's paths.
#pragma once

#include "atomic/atomic.h"
#include "cache_ctrl/cache_ctrl.h"
#include "cube_compute/cube_compute.h"
#include "cube_datamove/cube_datamove.h"
#include "misc/misc.h"
#include "scalar_compute/scalar_compute.h"
#include "sync/sync.h"
#include "sys_var/sys_var.h"
#include "vector_compute/vector_compute.h"
#include "vector_datamove/vector_datamove.h"
