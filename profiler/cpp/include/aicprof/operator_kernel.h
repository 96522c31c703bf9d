// What the vendor's build gives the kernel of an operator project, beside its tiling structs and types.
#pragma once

#include "../acl/acl.h"  // for the launcher that many keep beside their kernel
#include "../kernel_operator.h"

#define AICPROF_OPERATOR_KERNEL

// Macros, as kernels compare them in #if.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27

// Reading the tiling is a part of every task's start, which the chip's file has a figure for.
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name;                                           \
    __builtin_memcpy(static_cast<void*>(&name), address, sizeof name)
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(AicprofTilingData, name, address)
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    auto name = reinterpret_cast<const Struct*>(address)->member
#define REGISTER_TILING_DEFAULT(Struct) using AicprofTilingData [[maybe_unused]] = Struct
#define REGISTER_TILING_FOR_TILINGKEY(...)  // the kernel names that struct again as it reads it
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
