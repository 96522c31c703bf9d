// What the vendor's build gives the kernel of an operator project, beside its tiling structs and types.
#pragma once

#define AICPROF_OPERATOR_KERNEL

#include "../acl/acl.h"  // for the launcher that many keep beside their kernel
#include "../kernel_operator.h"
#include "matmul/tiling.h"
#include "recorded_tiling.h"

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
#define DT_COMPLEX128 17
#define DT_BF16 27
#define DT_UNDEFINED 28
#define DT_INT4 29
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41
#define C_DT_FLOAT DT_FLOAT
#define C_DT_FLOAT16 DT_FLOAT16
#define C_DT_INT8 DT_INT8
#define C_DT_INT32 DT_INT32
#define C_DT_UINT8 DT_UINT8
#define C_DT_INT16 DT_INT16
#define C_DT_UINT16 DT_UINT16
#define C_DT_UINT32 DT_UINT32
#define C_DT_INT64 DT_INT64
#define C_DT_UINT64 DT_UINT64
#define C_DT_DOUBLE DT_DOUBLE
#define C_DT_BOOL DT_BOOL
#define C_DT_COMPLEX64 DT_COMPLEX64
#define C_DT_COMPLEX128 DT_COMPLEX128
#define C_DT_BF16 DT_BF16
#define C_DT_INT4 DT_INT4
#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_NC1HWC0 3
#define FORMAT_FRACTAL_Z 4
#define FORMAT_NDHWC 27
#define FORMAT_FRACTAL_NZ 29
#define FORMAT_NCDHW 30
#define FORMAT_NDC1HWC0 32

// As in the vendor's build, the whole struct is copied. Each of its lines misses the scalar unit's cache.
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    AICPROF_CHECK_TILING(Struct)                           \
    Struct name;                                           \
    __builtin_memcpy(static_cast<void*>(&name), address, sizeof name);
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(AicprofTilingData, name, address)
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    AICPROF_CHECK_TILING(Struct)                              \
    auto name = reinterpret_cast<const Struct*>(address)->member
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) \
    AICPROF_CHECK_TILING(Struct)                               \
    const Struct* name = reinterpret_cast<const Struct*>(address)
#define __tiling_data_ptr__ const
#define COPY_TILING_WITH_STRUCT(Struct, member, name) \
    const Struct name##_copy = member;                \
    const Struct* name = &name##_copy
#define COPY_TILING_WITH_ARRAY(Element, count, member, name)   \
    Element name##_copy[count];                                \
    __builtin_memcpy(name##_copy, member, sizeof name##_copy); \
    const Element(*name)[count] = &name##_copy
#define REGISTER_NONE_TILING
#define REGISTER_TILING_DEFAULT(Struct) using AicprofTilingData [[maybe_unused]] = Struct
#define REGISTER_TILING_FOR_TILINGKEY(...)  // the kernel names that struct again as it reads it
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
// Any of up to eight keys. Each test is spelt out, as pruning reads them.
#define AICPROF_KEYS_1(key) TILING_KEY_IS(key)
#define AICPROF_KEYS_2(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_1(__VA_ARGS__)
#define AICPROF_KEYS_3(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_2(__VA_ARGS__)
#define AICPROF_KEYS_4(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_3(__VA_ARGS__)
#define AICPROF_KEYS_5(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_4(__VA_ARGS__)
#define AICPROF_KEYS_6(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_5(__VA_ARGS__)
#define AICPROF_KEYS_7(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_6(__VA_ARGS__)
#define AICPROF_KEYS_8(key, ...) TILING_KEY_IS(key) || AICPROF_KEYS_7(__VA_ARGS__)
#define AICPROF_KEYS(k1, k2, k3, k4, k5, k6, k7, k8, count, ...) AICPROF_KEYS_##count
#define TILING_KEY_LIST(...) (AICPROF_KEYS(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)(__VA_ARGS__))

#define KERNEL_TASK_TYPE(key, type)     \
    if (TILING_KEY_IS(key)) {           \
        KERNEL_TASK_TYPE_DEFAULT(type); \
    }
