// Flags and barriers, within a core and between cores, and the scalar unit's cache.
#pragma once

#include "../tensors.h"

namespace AscendC {

constexpr TEventID INVALID_TEVENTID = -1;

// It only keeps the compiler from moving accesses past it.
inline void Barrier() {}

inline void InitSocState(AICPROF_AT) { aicprof::call(at, "InitSocState"); }

template <HardEvent event>
void SetFlag(int32_t id, AICPROF_AT)
{
    aicprof::call(at, "SetFlag", event, id);
}
template <HardEvent event>
void WaitFlag(int32_t id, AICPROF_AT)
{
    aicprof::call(at, "WaitFlag", event, id);
}
template <pipe_t pipe>
void PipeBarrier(AICPROF_AT)
{
    aicprof::call(at, "PipeBarrier", pipe);
}

}  // namespace AscendC

inline void set_flag(pipe_t from, pipe_t to, int32_t id, AICPROF_AT)
{
    aicprof::call(at, "FlagBetween", true, from, to, id);
}
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, AICPROF_AT)
{
    aicprof::call(at, "FlagBetween", false, from, to, id);
}
inline void pipe_barrier(pipe_t pipe, AICPROF_AT) { aicprof::call(at, "PipeBarrier", pipe); }

namespace AscendC {

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id, AICPROF_AT) { set_flag(from, to, id, at); }
    void WaitFlag(TEventID id, AICPROF_AT) { wait_flag(from, to, id, at); }
};

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, AICPROF_AT)
{
    aicprof::call(at, "CrossCoreSetFlag", mode, pipe, id);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, AICPROF_AT)
{
    aicprof::call(at, "CrossCoreWaitFlag", id);
}
template <pipe_t pipe>
void NotifyEvent(uint16_t id, AICPROF_AT)
{
    CrossCoreSetFlag<2, pipe>(id, at);
}
template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t id, AICPROF_AT)
{
    CrossCoreWaitFlag<0, pipe>(id, at);
}
template <bool isAIVOnly = true>
void SyncAll(AICPROF_AT)
{
    aicprof::call(at, "SyncAll", isAIVOnly);
}

// Those that follow go through a workspace in global memory.
using Workspace_ = const GlobalTensor<int32_t>&;
using Flags_ = const LocalTensor<int32_t>&;

template <bool isAIVOnly = true>
void SyncAll(Workspace_ workspace, Flags_ ub, int32_t cores = 0, AICPROF_AT)
{
    aicprof::call(at, "SoftSyncAll", workspace, ub, cores, isAIVOnly);
}
template <bool isAIVOnly = true>
void IBSet(Workspace_ workspace, Flags_ ub, int32_t block, int32_t event, AICPROF_AT)
{
    aicprof::call(at, "IBFlip", workspace, ub, block, event, isAIVOnly, 1);
}
template <bool isAIVOnly = true>
void IBWait(Workspace_ workspace, Flags_ ub, int32_t block, int32_t event, AICPROF_AT)
{
    aicprof::call(at, "IBFlip", workspace, ub, block, event, isAIVOnly, 0);
}
inline void InitDetermineComputeWorkspace(Workspace_ workspace, Flags_ ub, AICPROF_AT)
{
    aicprof::call(at, "InitBlockOrder", workspace, ub);
}
inline void WaitPreBlock(Workspace_ workspace, Flags_ ub, AICPROF_AT)
{
    aicprof::call(at, "WaitPreBlock", workspace, ub);
}
inline void NotifyNextBlock(Workspace_ workspace, Flags_ ub, AICPROF_AT)
{
    aicprof::call(at, "NotifyNextBlock", workspace, ub);
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Each core reads a line of its own, which holds the count of arrivals and, 64 B on, the count of those let
// through.
template <PipeMode mode>
class GroupBarrier {
public:
    GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting)
        : arriving_(arriving), waiting_(waiting)
    {
        arrivals_.SetGlobalBuffer(reinterpret_cast<int32_t*>(workspace));
    }
    void Arrive(uint32_t index, AICPROF_AT)
    {
        if (arrived_ > 0)
            aicprof::call(at, "AwaitCount", arrivals_[index * LINE + PASSED], arrived_ * waiting_);
        aicprof::call(at, "CountUp", arrivals_, max(arriving_, waiting_), LINE * sizeof(int32_t));
        ++arrived_;
    }
    void Wait(uint32_t index, AICPROF_AT)
    {
        aicprof::call(at, "AwaitCount", arrivals_[index * LINE], ++waited_ * arriving_);
        aicprof::call(at, "CountUp", arrivals_[PASSED], max(arriving_, waiting_), LINE * sizeof(int32_t));
    }
    uint64_t GetWorkspaceLen() const { return max(arriving_, waiting_) * LINE * sizeof(int32_t); }

private:
    static constexpr uint32_t LINE = 512 / sizeof(int32_t), PASSED = 64 / sizeof(int32_t);
    GlobalTensor<int32_t> arrivals_;
    uint32_t arriving_, waiting_, arrived_ = 0, waited_ = 0;
};

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <typename T, CacheLine lines, DcciDst memory = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, AICPROF_AT)
{
    if (memory == DcciDst::CACHELINE_UB || memory == DcciDst::CACHELINE_ATOMIC) {
        aicprof::call(
            at, "Hazard", "invalid-argument",
            AICPROF_TEXT("DataCacheCleanAndInvalid with this DcciDst does nothing for global memory."),
            AICPROF_TEXT("Use DcciDst::CACHELINE_OUT."), "DataCacheCleanAndInvalid");
    } else {
        aicprof::call_on(tensor.address_, at, "InvalidateCache", lines == CacheLine::ENTIRE_DATA_CACHE);
    }
}
// On this chip the scalar unit reaches UB without its cache, so there is nothing to write back.
template <typename T, CacheLine, DcciDst memory>
void DataCacheCleanAndInvalid(const LocalTensor<T>&, AICPROF_AT)
{
    if (memory == DcciDst::CACHELINE_UB) return;
    aicprof::call(at, "Hazard", "invalid-argument",
                  AICPROF_TEXT("DataCacheCleanAndInvalid with this DcciDst is not for a local tensor."),
                  AICPROF_TEXT("Give it a global tensor, or use DcciDst::CACHELINE_UB."),
                  "DataCacheCleanAndInvalid");
}
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>& tensor, T offsetBytes, AICPROF_AT)
{
    if constexpr (std::is_same_v<T, int16_t> || std::is_same_v<T, int64_t>) {
        aicprof::call(at, "DataCachePreload", tensor, offsetBytes);
    } else {
        aicprof::call(at, "Hazard", "invalid-argument",
                      AICPROF_TEXT("DataCachePreload does nothing with an offset of this type."),
                      AICPROF_TEXT("Give it an int16_t or an int64_t."), "DataCachePreload");
    }
}
template <typename T>
T ReadGmByPassDCache(T* address, AICPROF_AT)
{
    aicprof::call_on(address, at, "BypassCache", sizeof(T), false);
    return *address;
}
template <typename T>
void WriteGmByPassDCache(T* address, aicprof::Same<T> value, AICPROF_AT)
{
    aicprof::call_on(address, at, "BypassCache", sizeof(T), true);
    *address = value;
}
template <MemDsbT>
void DataSyncBarrier(AICPROF_AT)
{
    PipeBarrier<PIPE_ALL>(at);
}

template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool = false>
void SetNextTaskStart(AICPROF_AT)
{
    aicprof::call(
        at, "Note",
        AICPROF_TEXT("SetNextTaskStart has no effect here: SuperKernel's early start is not modelled."));
}
template <bool = false>
void WaitPreTaskEnd(AICPROF_AT)
{
    aicprof::call(
        at, "Note",
        AICPROF_TEXT("WaitPreTaskEnd has no effect here: SuperKernel's early start is not modelled."));
}
inline void ICachePreLoad(int64_t length, AICPROF_AT) { aicprof::call(at, "ICachePreLoad", length); }
inline int64_t GetICachePreloadStatus() { return 0; }  // a preload takes no time here, so it has ended

// It turns atomic copies on too, with the operation that was last set. At first that is a sum.
template <typename T>
void SetAtomicType(AICPROF_AT)
{
    aicprof::call(at, "SetAtomicType", aicprof::type_name<T>());
}

}  // namespace AscendC
