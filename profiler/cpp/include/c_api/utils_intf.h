// The types and constants of the C API, and the macros that write its calls.
#pragma once

#include "../aicprof/intrinsics/all.h"

#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_NOT_AIC ASCEND_IS_NOT_AIC
#define ASC_IS_NOT_AIV ASCEND_IS_NOT_AIV

using AscendC::int4b_t;
using order_t = Order_t;

constexpr uint16_t ASC_C_API_DATABLOCK_NUM = 8, ASC_C_API_ONE_DATABLOCK_SIZE = 32;
constexpr uint8_t ASC_C_API_MRGSORT_ELEMENT_LEN = 4, ASC_VDEQ_SIZE = 16;

union asc_fill_value_config {
    uint64_t config = 0;
    struct {
        uint64_t repeat : 15, reserved1 : 1, blk_num : 15, reserved2 : 1, dst_gap : 15, reserved3 : 17;
    };
};
union asc_store_atomic_config {
    uint64_t config = 0;
    struct {
        uint64_t atomic_type : 3, atomic_op : 2, reserved1 : 59;
    };
};
union asc_load3d_v2_config {
    uint64_t config = 1 << 16;
    struct {
        uint64_t rpt_stride : 16, rpt_time : 8, rpt_mode : 1, reserved2 : 39;
    };
};
// As on the chip, the register takes the first of these for the width.
union asc_l13d_fmatrix_config {
    uint64_t config = 0;
    struct {
        uint16_t l1_height, l1_width;
        uint8_t padding_left_size, padding_right_size, padding_top_size, padding_bottom_size;
    };
};

// A call whose name ends in _sync also waits for all pipes.
#define AICPROF_C_SYNC(name)                                                   \
    template <typename... Arguments>                                           \
    auto name##_sync(Arguments&&... arguments) -> decltype(name(arguments...)) \
    {                                                                          \
        name(arguments..., aicprof::Site::of_caller());                        \
        pipe_barrier(PIPE_ALL, aicprof::Site::of_caller());                    \
    }

namespace aicprof {

// The call moves whole blocks, so the bytes that are left over are not copied.
inline uint16_t whole_blocks(Site at, uint32_t bytes)
{
    if (bytes % 32 || bytes / 32 > UINT16_MAX)
        call(at, "Hazard", "invalid-argument",
             AICPROF_TEXT("This copy takes a size of up to 65,535 whole blocks of 32 B. It drops the rest."),
             AICPROF_TEXT("Round the size up, or use a call whose name ends in _align."), "asc_copy_gm2ub");
    return bytes / 32;
}

}  // namespace aicprof

// A copy by rows, and by a size in bytes.
#define AICPROF_C_COPY(name, intrinsic)                                        \
    template <typename = void>                                                 \
    void name(void* dst, const void* src, AICPROF_ROW_PARAMETERS, AICPROF_AT)  \
    {                                                                          \
        intrinsic(dst, src, 0, AICPROF_ROW_ARGUMENTS, at);                     \
    }                                                                          \
    template <typename = void>                                                 \
    void name(void* dst, const void* src, uint32_t bytes, AICPROF_AT)          \
    {                                                                          \
        intrinsic(dst, src, 0, 1, aicprof::whole_blocks(at, bytes), 0, 0, at); \
    }
