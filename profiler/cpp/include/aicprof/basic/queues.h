// TPipe and TBufPool, which lay out the queues and buffers of a kernel.
#pragma once

#include "buffers.h"

namespace aicprof {

inline uint32_t whole_blocks(uint32_t bytes) { return AscendC::AlignUp(bytes, AscendC::ONE_BLK_SIZE); }

// A stretch of a TPipe's memory, which hands out buffers from its start.
struct Pool {
    uint32_t start_ = 0, next_ = 0, size_ = 0, buffers_ = 0;
    uint32_t startBeforeReset_ = 0;

    uint32_t take(Site at, uint64_t bytes)
    {
        if (startBeforeReset_ != 0) call(at, "PoolMoved", startBeforeReset_);
        if (next_ - start_ + bytes > size_) call(at, "PoolOverflow", bytes, next_ - start_, size_);
        next_ += static_cast<uint32_t>(bytes);
        return static_cast<uint32_t>(next_ - bytes);
    }
    void cover(uint32_t start, uint32_t bytes)
    {
        start_ = next_ = start;
        size_ = bytes;
        startBeforeReset_ = 0;
    }
    // As on the chip, it gets all of the other pool, whatever it asks for.
    void share(Site at, const Pool& other, uint32_t bytes)
    {
        Pool whole = other;
        whole.next_ = whole.start_;
        cover(whole.take(at, bytes), other.size_);
    }
    // The vendor's library forgets where the pool lies, so that it then hands out buffers from address 0.
    void reset(Site at, AscendC::TPosition position)
    {
        call(at, "ResetPool", position, start_, next_);
        if (start_ != 0) startBeforeReset_ = start_;
        start_ = next_ = buffers_ = 0;
    }
};

template <typename One, typename Other>
void expect_one_memory(Site at)
{
    if constexpr (AscendC::GetPhyType(One::poolPos) != AscendC::GetPhyType(Other::poolPos))
        call(at, "Hazard", "invalid-argument", AICPROF_TEXT("These two pools are in different memories."),
             AICPROF_TEXT("Give them positions in one memory."), "InitBufPool");
}

}  // namespace aicprof

namespace AscendC {

#define EXTERN_IMPL_BUFPOOL(Name, position, mostBuffers)                     \
public:                                                                      \
    static constexpr AscendC::TPosition poolPos = position;                  \
    aicprof::Pool pool_;                                                     \
    void Init() { pool_ = {}; }                                              \
    void Reset(AICPROF_AT) { pool_.reset(at, poolPos); }                     \
    AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }            \
    uint32_t GetCurAddr() { return pool_.next_; }                            \
    void SetCurAddr(uint32_t address) { pool_.next_ = address; }             \
    uint8_t GetCurBufSize() { return static_cast<uint8_t>(pool_.buffers_); } \
    void SetCurBufSize(uint8_t count) { pool_.buffers_ = count; }            \
    static constexpr int bufIDSize = mostBuffers

template <TPosition position, uint32_t mostBuffers = 4>
class TBufPool {
    static_assert(GetPhyType(position) == Hardware::UB || GetPhyType(position) == Hardware::L1,
                  "a TBufPool lies in UB or in L1");
    EXTERN_IMPL_BUFPOOL(TBufPool, position, mostBuffers);

    template <typename Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, AICPROF_AT)
    {
        if ((pool_.buffers_ += count) > mostBuffers) {
            aicprof::call(
                at, "Hazard", "too-many-buffers",
                AICPROF_TEXT("This TBufPool has no room to record more buffers."),
                AICPROF_TEXT("Raise its second template argument, which is 4 by default and 16 at most."),
                "TBufPool InitBuffer");
        }
        if constexpr (Queue::hardware_ != GetPhyType(position)) {
            aicprof::call(at, "Hazard", "invalid-argument",
                          AICPROF_TEXT("This buffer is in another memory than its pool."),
                          AICPROF_TEXT("Give them positions in one memory."), "TBufPool InitBuffer");
        }
        queue.place(at, count, bytes, pool_.take(at, uint64_t{count} * aicprof::whole_blocks(bytes)));
        return true;
    }
    template <TPosition where>
    bool InitBuffer(TBuf<where>& buffer, uint32_t bytes, AICPROF_AT)
    {
        return InitBuffer(buffer, 1, bytes, at);
    }
    template <typename Inner>
    bool InitBufPool(Inner& inner, uint32_t bytes, AICPROF_AT)
    {
        aicprof::expect_one_memory<Inner, TBufPool>(at);
        inner.pool_.cover(pool_.take(at, aicprof::whole_blocks(bytes)), aicprof::whole_blocks(bytes));
        return true;
    }
    template <typename Inner, typename Shared, typename = decltype(Shared::poolPos)>
    bool InitBufPool(Inner& inner, uint32_t bytes, Shared& shared, AICPROF_AT)
    {
        aicprof::expect_one_memory<Inner, Shared>(at);
        inner.pool_.share(at, shared.pool_, aicprof::whole_blocks(bytes));
        return true;
    }
};

class TPipe {
public:
    TPipe(AICPROF_AT) { Init(at); }
    ~TPipe()
    {
        if (aicprof::place.pipe != this) return;
        if (outer_ != nullptr) destroy(aicprof::Site::of_caller(), true);
        else aicprof::place.pipeIsLive = false;
    }
    void Init(AICPROF_AT)
    {
        const bool hasAnother = aicprof::place.pipeIsLive && aicprof::place.pipe != this;
        aicprof::call(at, "InitPipe", hasAnother);
        if (hasAnother) outer_ = aicprof::place.pipe;
        aicprof::place.pipe = this, matmuls_ = {};
        aicprof::place.pipeIsLive = true;
    }
    void Destroy(AICPROF_AT) { destroy(at, true); }
    void DestroyWithoutPipeAll(AICPROF_AT) { destroy(at, false); }
    void Reset(AICPROF_AT) { aicprof::call(at, "ResetPipe"), matmuls_ = {}; }

    template <typename Queue>
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, AICPROF_AT)
    {
        queue.place(at, count, bytes, nullptr);
        return true;
    }
    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t bytes, AICPROF_AT)
    {
        return InitBuffer(buffer, 1, bytes, at);
    }
    // Each tuple is the address and the size of one buffer.
    template <typename Queue, template <typename...> class Tuple, typename U, typename V, typename... Others>
    bool InitBuffer(Queue& queue, const Tuple<U, V>& first, const Others&... others)
    {
        constexpr aicprof::Site at = aicprof::Site::of_caller();
        const auto add = [](const auto& tuple) {
            const auto& [address, bytes] = tuple;
            aicprof::call(aicprof::Site::of_caller(), "AddSlot", uint32_t(address), uint32_t(bytes));
        };
        add(first), (add(others), ...);
        queue.place_on_added_slots(at, 1 + sizeof...(others));
        return true;
    }
    template <typename Inner>
    bool InitBufPool(Inner& inner, uint32_t bytes, AICPROF_AT)
    {
        bytes = aicprof::whole_blocks(bytes);
        inner.pool_.cover(static_cast<uint32_t>(aicprof::call(at, "InitBufPool", Inner::poolPos, bytes)),
                          bytes);
        return true;
    }
    template <typename Inner, typename Shared, typename = decltype(Shared::poolPos)>
    bool InitBufPool(Inner& inner, uint32_t bytes, Shared& shared, AICPROF_AT)
    {
        aicprof::expect_one_memory<Inner, Shared>(at);
        inner.pool_.share(at, shared.pool_, aicprof::whole_blocks(bytes));
        return true;
    }

    template <TPosition position>
    TBuffAddr GetAbsAddr(int32_t address, int32_t bytes) const
    {
        return GetAbsAddr<position, uint8_t>(address, bytes).address_;
    }
    template <TPosition position, typename T>
    LocalTensor<T> GetAbsAddr(int32_t address, int32_t size) const
    {
        LocalTensor<T> tensor;
        tensor.address_.logicPos = static_cast<uint8_t>(position);
        tensor.InitBuffer(address, size);
        return tensor;
    }

    TEventID FetchEventID(HardEvent event, AICPROF_AT)
    {
        return static_cast<TEventID>(aicprof::call(at, "FetchEventID", event));
    }
    template <HardEvent event>
    TEventID FetchEventID(AICPROF_AT)
    {
        return FetchEventID(event, at);
    }
    template <HardEvent event>
    TEventID AllocEventID(AICPROF_AT)
    {
        return static_cast<TEventID>(aicprof::call(at, "AllocEventID", event));
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id, AICPROF_AT)
    {
        aicprof::call(at, "ReleaseEventID", event, id);
    }

    // The SPM buffer is global memory for what UB has no room for. `what` is a count or a DataCopyParams. As
    // in the vendor's library, an offset counts elements, though the reference says bytes.
    template <typename T>
    void InitSpmBuffer(const GlobalTensor<T>& workspace, int32_t bytes)
    {
        spm_ = workspace.GetPhyAddr(), spmBytes_ = bytes;
    }
    template <typename T, typename What>
    void WriteSpmBuffer(const LocalTensor<T>& tensor, const What& what, int32_t offset = 0, AICPROF_AT)
    {
        spill(at, "WriteSpmBuffer", tensor, what, offset);
    }
    template <typename T, typename What>
    void ReadSpmBuffer(const LocalTensor<T>& tensor, const What& what, int32_t offset = 0, AICPROF_AT)
    {
        spill(at, "ReadSpmBuffer", tensor, what, offset);
    }

    // What its Matmul objects share of L1 and L0C, and the one that has that now.
    struct {
        uint32_t start[2], size[2];
        void* user;
        void (*leave)(void*, aicprof::Site);
    } matmuls_;

private:
    void destroy(aicprof::Site at, bool drains)
    {
        aicprof::call(at, "DestroyPipe", drains);
        aicprof::place.pipeIsLive = outer_ != nullptr;
        if (outer_ == nullptr) return;
        aicprof::call(at, "ResumePipe");
        aicprof::place.pipe = std::exchange(outer_, nullptr);
    }
    template <typename T, typename What>
    void spill(aicprof::Site at, const char* name, const LocalTensor<T>& tensor, What what, int32_t offset)
    {
        if (spm_ == nullptr)
            aicprof::call(at, "Fault", AICPROF_TEXT("the TPipe has no SPM buffer: call InitSpmBuffer first"));
        if constexpr (std::is_integral_v<What>) {
            if (what == 0) what = static_cast<What>(GetShapeSize(tensor.GetShapeInfo()));
        }
        GlobalTensor<T> spm;
        spm.SetGlobalBuffer(static_cast<T*>(spm_) + offset);
        aicprof::call(at, name, spm, tensor, what, spmBytes_ - int64_t{offset} * int64_t{sizeof(T)});
    }

    void* spm_ = nullptr;
    int32_t spmBytes_ = 0;
    void* outer_ = nullptr;  // the TPipe that was in use when this one began
};

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor, AICPROF_AT)
{
    static_assert(GetPhyType(position) == Hardware::UB, "PopStackBuffer is supported only for UB");
    aicprof::call(at, "PopStackBuffer");
    tensor.SetAddr(aicprof::Window(aicprof::declared(), position).address_);
    return true;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(AICPROF_AT)
{
    if (aicprof::place.pipe == nullptr)
        aicprof::call(at, "Fault", AICPROF_TEXT("GetTPipePtr finds no TPipe: make one in the kernel first"));
    return static_cast<AscendC::TPipe*>(aicprof::place.pipe);
}
namespace AscendC {
using ::GetTPipePtr;
}
