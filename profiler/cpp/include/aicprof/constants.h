// Ascend C's constants. Kernels open its namespace beside constants of their own, so a name that the vendor
// lacks on these chips must not be here. Each has the vendor's type, as templates deduce it.
#pragma once

#include <cstddef>

#include "block_sizes.h"

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr int32_t K_MAX_DIM = 8, HALF_FACTOR = 2, DOUBLE_FACTOR = 2;

// Elements.
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint32_t INT4_TWO = 2, INT4_BIT_NUM = 4;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;  // a float's bits

// Blocks and fractals.
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8;
constexpr int32_t DEFAULT_C0_SIZE = 32, BYTE_PER_FRACTAL = 512;

// Repeats.
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REDUCE_DST_REP_STRIDE = 1,
                  MAX_REPEAT_TIMES = 255, ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256,
                  B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4,
                  ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint32_t HALF_REPEAT_SIZE = 128, ONE_REPEAT_HALF_SIZE = 128, FLOAT_REPEAT_SIZE = 64,
                   ONE_REPEAT_FLOAT_SIZE = 64, MAX_REPEAT_HALF_SIZE = HALF_REPEAT_SIZE * MAX_REPEAT_TIMES,
                   MAX_REPEAT_FLOAT_SIZE = FLOAT_REPEAT_SIZE * MAX_REPEAT_TIMES;

// Masks.
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0}, FULL_MASK = ~uint64_t{0};
constexpr int32_t FULL_MASK_LEN = 128, HALF_MASK_LEN = 64;

// The arguments of single calls.
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0, PAD_SIZE = 4,
                  MRG_SORT_ELEMENT_LEN = 4, VDEQ_TENSOR_SIZE = 16;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, MIN_BLOCK_LEN = 1;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8, BRCB_MAX_REPEAT_SIZE = BRCB_BROADCAST_NUMBER * MAX_REPEAT_TIMES;
constexpr uint32_t REDUCEV2_MODE_ONE = 1, REDUCEV2_MODE_TWO = 2, REDUCEV2_MODE_THREE = 3,
                   REDUCEV2_MODE_SEVEN = 7;
constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2, DROPOUT_MODE_BIT_ALIGN = 3,
                   DROPOUT_MODE_BIT_MISALIGN = 4;
constexpr int32_t CTRL_46_BIT = 46, CTRL_47_BIT = 47, CTRL_48_BIT = 48, CTRL_53_BIT = 53;

// Memories. The sizes of UB and L1, which differ between chips, are in basic/internals.h.
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = 184 << 10;
constexpr uint32_t TMP_UB_SIZE = 8 << 10, TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10,
                   TOTAL_L0C_SIZE = 128 << 10, CACHE_LINE_SIZE = 64;
constexpr size_t RESERVED_WORKSPACE = 16 << 20;

// The ids of SyncAll's flags. Older kernels declare these names themselves, and theirs then hide ours.
namespace sync_ids {
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
}
using namespace sync_ids;

}  // namespace AscendC
