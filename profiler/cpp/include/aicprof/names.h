// Ascend C's macros and enums, and what a kernel can ask about where it runs.
#pragma once

// Not <cfloat>: the vendor's headers do not bring it, and so kernels declare a FLT_MAX of their own.
#include "constants.h"
#include "data_formats.h"
#include "launch.h"
#include "standard.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif
#define GM_ADDR uint8_t*
#define UB_ADDR uint8_t*
#define ASCENDC_SHAPE(dimensions, ...) \
    dimensions, (const uint32_t[]) { __VA_ARGS__ }
#ifdef __DAV_C220_CUBE__
#define SPLIT_CORE_CUBE
#endif
#ifdef __DAV_C220_VEC__
#define SPLIT_CORE_VEC
#endif
#define KERNEL_LOG(...)    // only the vendor's debugger for CPUs prints it
#define __bf16 bfloat16_t  // they are one type on the chip
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)

AICPROF_ENUM(enum, pipe_t, PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX)
// Kernels pack these into words, so each has the chip's number. Some are only on later chips.
AICPROF_ENUM(enum, QuantMode_t, NoQuant, F322F16, VQF322HIF8_PRE, QF322HIF8_PRE, VQF322HIF8_PRE_HYBRID,
             QF322HIF8_PRE_HYBRID, AttachF16Mul, QuantMode7_, VREQ8, REQ8, VDEQF16, DEQF16, VSHIFTS322S16,
             SHIFTS322S16, VQF322F32_PRE, QF322F32_PRE, F322BF16, VQF162B8_PRE, QF162B8_PRE, VQF162S4_PRE,
             QF162S4_PRE, VREQ4, REQ4, VQF322B8_PRE, QF322B8_PRE, VQF322S4_PRE, QF322S4_PRE, VDEQS16, DEQS16,
             VQF162S16_PRE, QF162S16_PRE, VQF322F16_PRE, QF322F16_PRE, VQF322BF16_PRE, QF322BF16_PRE,
             VQS322BF16_PRE, QS322BF16_PRE)
enum event_t : int32_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7
};

extern __thread int64_t block_idx, block_num;  // of the block, whichever of its cores asks
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
inline int64_t get_subblockid() { return aicprof::place.index % aicprof::place.ratio; }
inline int64_t get_subblockdim() { return aicprof::place.ratio; }

namespace aicprof {
inline uint8_t* workspace = nullptr;
}
inline uint8_t* GetSysWorkSpacePtr() { return aicprof::workspace; }

namespace AscendC {

using ::fp8_e8m0_t, ::GetSysWorkSpacePtr, aicprof::int4b_t;
using TEventID = int8_t;
using TTagType = int32_t;

AICPROF_ENUM(enum class, TPosition, GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, SPM, TSCM,
             C2PIPE2GM, C2PIPE2LOCAL, MAX, LCM = VECCALC, SHM = SPM)
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
AICPROF_ENUM(enum class, HardEvent, MTE2_MTE1, MTE1_MTE2, MTE1_M, M_MTE1, MTE2_V, V_MTE2, MTE3_V, V_MTE3, M_V,
             V_M, V_V, MTE3_MTE1, MTE1_MTE3, MTE1_V, MTE2_M, M_MTE2, V_MTE1, M_FIX, FIX_M, MTE3_MTE2,
             MTE2_MTE3, S_V, V_S, S_MTE2, MTE2_S, S_MTE3, MTE3_S, MTE2_FIX, FIX_MTE2, FIX_S, M_S, FIX_MTE3,
             MTE1_FIX, FIX_MTE1, FIX_FIX, MAX)

inline int64_t GetBlockIdx() { return aicprof::place.index; }
inline int64_t GetBlockNum() { return aicprof::place.count; }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return aicprof::place.ratio; }
inline int64_t GetTaskRatio() { return aicprof::place.ratio; }
inline int64_t GetTaskRation() { return aicprof::place.ratio; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// The first 16 MiB of a workspace are the system's. An operator's kernel is given only what follows them.
inline uint8_t* GetUserWorkspace(uint8_t* workspace)
{
#ifdef AICPROF_KERNEL
    return workspace;
#else
    return workspace == aicprof::workspace ? workspace + RESERVED_WORKSPACE : workspace;
#endif
}
inline void SetSysWorkspace(uint8_t* workspace) { aicprof::workspace = workspace; }
inline void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }

}  // namespace AscendC

namespace matmul {}

#if defined(__DAV_CUBE__)
constexpr int32_t g_coreType = AscendC::AIC;
#elif defined(__DAV_VEC__)
constexpr int32_t g_coreType = AscendC::AIV;
#else
constexpr int32_t g_coreType = AscendC::MIX;
#endif
