// Flags between cores, atomic copies, and the scalar unit's caches. set_flag and its kin are in basic/sync.h.
#pragma once

#include "../basic/pointers.h"
#include "../basic/sync.h"

inline void set_ffts_base_addr(uint64_t address) { aicprof::place.latches.flagBase = address; }
inline int64_t get_ffts_base_addr() { return aicprof::place.latches.flagBase; }

inline void ffts_cross_core_sync(pipe_t pipe, uint64_t word, AICPROF_AT)
{
    aicprof::call(at, "CrossCoreSetFlag", aicprof::bit_field(word, 4, 2), pipe,
                  aicprof::bit_field(word, 8, 4));
}
inline void wait_flag_dev(int64_t id, AICPROF_AT) { AscendC::CrossCoreWaitFlag(id, at); }

enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
inline void dsb(mem_dsb_t, AICPROF_AT) { AscendC::DataSyncBarrier<AscendC::MemDsbT::ALL>(at); }

// A copy is atomic once it has a type. The operation is a sum unless another was set.
inline void set_atomic_none(AICPROF_AT) { AscendC::SetAtomicNone(at); }
inline void set_atomic_add(AICPROF_AT) { aicprof::call(at, "SetAtomicOperation", "add"); }
inline void set_atomic_max(AICPROF_AT) { aicprof::call(at, "SetAtomicOperation", "max"); }
inline void set_atomic_min(AICPROF_AT) { aicprof::call(at, "SetAtomicOperation", "min"); }
inline void set_atomic_f32(AICPROF_AT) { AscendC::SetAtomicType<float>(at); }
inline void set_atomic_f16(AICPROF_AT) { AscendC::SetAtomicType<half>(at); }
inline void set_atomic_bf16(AICPROF_AT) { AscendC::SetAtomicType<bfloat16_t>(at); }
inline void set_atomic_s32(AICPROF_AT) { AscendC::SetAtomicType<int32_t>(at); }
inline void set_atomic_s16(AICPROF_AT) { AscendC::SetAtomicType<int16_t>(at); }
inline void set_atomic_s8(AICPROF_AT) { AscendC::SetAtomicType<int8_t>(at); }

// These steer only st_atomic.
enum atomic_type_t { ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 };
enum atomic_op_t { ATOMIC_SUM };
inline void set_st_atomic_cfg(uint64_t word) { aicprof::place.latches.atomicStores = word; }
inline void set_st_atomic_cfg(atomic_type_t type, atomic_op_t how) { set_st_atomic_cfg(how << 3 | type); }
inline int64_t get_st_atomic_cfg() { return aicprof::place.latches.atomicStores; }

namespace AscendC {

enum class AtomicDtype {
    ATOMIC_NONE,
    ATOMIC_F32,
    ATOMIC_F16,
    ATOMIC_S16,
    ATOMIC_S32,
    ATOMIC_S8,
    ATOMIC_BF16
};
enum class AtomicOp { ATOMIC_SUM };
template <AtomicDtype type, AtomicOp how>
void SetStoreAtomicConfig()
{
    set_st_atomic_cfg(static_cast<atomic_type_t>(type), static_cast<atomic_op_t>(how));
}
inline void GetStoreAtomicConfig(uint16_t& type, uint16_t& how)
{
    type = aicprof::bit_field(get_st_atomic_cfg(), 0, 3), how = aicprof::bit_field(get_st_atomic_cfg(), 3, 2);
}

}  // namespace AscendC

// Template libraries name it in functions that are always compiled.
template <typename T>
void st_atomic(T, T*, AICPROF_AT)
{
    aicprof::call(at, "Unsupported", "st_atomic");
}

// These go past the scalar unit's cache. The offset is in bytes.
template <typename T>
uint64_t ld_dev(T* address, int16_t offset, AICPROF_AT)
{
    return AscendC::ReadGmByPassDCache(aicprof::pointer_to<T>(aicprof::pointer_to(address) + offset), at);
}
template <typename T>
void st_dev(aicprof::Same<T> value, T* address, int16_t offset, AICPROF_AT)
{
    AscendC::WriteGmByPassDCache(aicprof::pointer_to<T>(aicprof::pointer_to(address) + offset), value, at);
}

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// The scalar unit reaches UB without its cache, so only the lines of global memory matter.
inline void dcci(const volatile void* pointer, uint64_t entire, uint64_t memory = CACHELINE_ALL, AICPROF_AT)
{
    const uint64_t address = reinterpret_cast<uintptr_t>(pointer);
    const bool isInUb = address >> 32 == 0 || address >> 32 == aicprof::place.starts[0] >> 32;
    if (memory != CACHELINE_ALL && memory != CACHELINE_OUT) return;
    if (entire) {
        aicprof::call(at, "InvalidateWholeCache");
    } else if (!isInUb) {
        aicprof::call_on(pointer, at, "InvalidateCache", false);
    }
}
template <typename T>
void dc_preload(T* address, int64_t offsetBytes, AICPROF_AT)
{
    AscendC::DataCachePreload(aicprof::in_gm(aicprof::pointer_to<uint64_t>(address)), offsetBytes, at);
}
inline void preload(const void*, int64_t length, AICPROF_AT) { AscendC::ICachePreLoad(length, at); }
inline void icache_preload(int64_t length, AICPROF_AT) { AscendC::ICachePreLoad(length, at); }
inline int64_t get_icache_prl_st() { return AscendC::GetICachePreloadStatus(); }
