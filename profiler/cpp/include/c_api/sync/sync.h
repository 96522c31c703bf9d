#pragma once

#include "../utils_intf.h"

inline void asc_sync(AICPROF_AT) { pipe_barrier(PIPE_ALL, at); }
inline void asc_sync_vec(AICPROF_AT) { pipe_barrier(PIPE_ALL, at); }
inline void asc_sync_pipe(pipe_t pipe, AICPROF_AT)
{
    if (pipe == PIPE_S)
        aicprof::call(at, "Hazard", "invalid-argument", AICPROF_TEXT("asc_sync_pipe does not take PIPE_S."),
                      AICPROF_TEXT("Remove it: the scalar unit keeps its own order."), "asc_sync_pipe");
    pipe_barrier(pipe, at);
}
inline void asc_sync_notify(pipe_t from, pipe_t to, int32_t id, AICPROF_AT) { set_flag(from, to, id, at); }
inline void asc_sync_wait(pipe_t from, pipe_t to, int32_t id, AICPROF_AT) { wait_flag(from, to, id, at); }
inline void asc_sync_data_barrier(mem_dsb_t memory, AICPROF_AT) { dsb(memory, at); }

// The other pipe for copies, the Vector unit and the pipe itself wait for the pipe's earlier work.
#define AICPROF_C_AFTER(name, pipe, other)                               \
    inline void name(int id, AICPROF_AT)                                 \
    {                                                                    \
        set_flag(pipe, other, id, at), set_flag(pipe, PIPE_V, id, at);   \
        wait_flag(pipe, other, id, at), wait_flag(pipe, PIPE_V, id, at); \
        pipe_barrier(pipe, at);                                          \
    }
AICPROF_C_AFTER(asc_sync_mte2, PIPE_MTE2, PIPE_MTE3)
AICPROF_C_AFTER(asc_sync_mte3, PIPE_MTE3, PIPE_MTE2)
#undef AICPROF_C_AFTER

// On this chip a wait holds the scalar unit, and so every pipe, whichever it names.
#define AICPROF_C_BETWEEN_CORES(name, mode)                        \
    inline void name##_arrive(pipe_t pipe, int64_t id, AICPROF_AT) \
    {                                                              \
        aicprof::call(at, "CrossCoreSetFlag", mode, pipe, id);     \
    }                                                              \
    inline void name##_wait(pipe_t, int64_t id, AICPROF_AT) { wait_flag_dev(id, at); }
AICPROF_C_BETWEEN_CORES(asc_sync_inter, 0)
AICPROF_C_BETWEEN_CORES(asc_sync_subblock, 1)
AICPROF_C_BETWEEN_CORES(asc_sync_block, 2)
#undef AICPROF_C_BETWEEN_CORES
