// The queues and buffers that a TPipe or a TBufPool lays out.
#pragma once

#include "../tensor_traits.h"

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};
constexpr TQueConfig GetTQueConfig(int32_t mask) { return {(mask & 1) != 0, (mask & 2) != 0, (mask & 4) != 0}; }
constexpr TQueConfig GetTQueConfig(const TQueConfig* config) { return *config; }

}  // namespace AscendC

namespace aicprof {

// What queues and plain buffers have in common.
struct Buffer {
    Slot first_;
    AscendC::TPosition position_ = AscendC::TPosition::MAX;

    void take_declared(AscendC::TPosition position) { first_ = declared(), position_ = position; }

    // A queue's call answers with the index of one of its slots. For a slot that does not follow the first in
    // memory, it answers with a number below 0, by which the engine knows it.
    template <typename T>
    AscendC::LocalTensor<T> tensor(Site at, int64_t index) const
    {
        Slot slot = first_;
        if (index < 0) {
            const auto own = static_cast<int32_t>(call(at, "SlotOfAnswer", index));
            slot = declared(), slot.index = own;
        } else {
            slot.index = static_cast<int32_t>(index);
            slot.data += index * slot.size;
            slot.address += static_cast<uint32_t>(index) * slot.size;
        }
        return AscendC::LocalTensor<T>(Window(slot, position_));
    }
};

}  // namespace aicprof

namespace AscendC {

// A queue of depth 0 hands over tensors that the kernel keeps, and has no order of its own.
template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind : public aicprof::Buffer {
public:
    static constexpr TQueConfig config = GetTQueConfig(mask);
    static constexpr Hardware hardware_ = GetBufferPos(from, to);

    // With no address, the engine takes the next one of the TPipe.
    template <typename Address>
    void place(aicprof::Site at, uint32_t count, uint32_t bytes, Address address)
    {
        check_config(at, count, bytes);
        queue_ = aicprof::call(at, "InitQueue", from, to, depth, count, bytes, address, config.scmBlockGroup);
        take_declared(GetPosition(from, to));
    }
    // Each of its buffers has an address and a size of its own, which AddSlot has sent.
    void place_on_added_slots(aicprof::Site at, uint32_t count)
    {
        check_config(at, count, config.bufferLen);
        queue_ = aicprof::call(at, "InitQueueOfSlots", from, to, depth);
        take_declared(GetPosition(from, to));
    }

    template <typename T>
    LocalTensor<T> AllocTensor(AICPROF_AT)
    {
        static_assert(depth != 0, "a queue of depth 0 has only AllocTensor(tensor)");
        return tensor<T>(at, aicprof::call(at, "AllocTensor", queue_));
    }
    template <typename T>
    void AllocTensor(LocalTensor<T>& into, AICPROF_AT)
    {
        static_assert(depth == 0, "AllocTensor(tensor) needs a queue of depth 0");
        into.SetAddr(tensor<T>(at, aicprof::call(at, "AllocTensor", queue_)).address_);
    }

    template <typename T>
    bool EnQue(const LocalTensor<T>& given, AICPROF_AT)
    {
        aicprof::call(at, "EnQue", queue_, given);
        return true;
    }
    template <TPosition source, TPosition target, typename T>
    bool EnQue(const LocalTensor<T>& given, AICPROF_AT)
    {
        aicprof::call(at, "EnQue", queue_, given, source, target);
        return true;
    }

    template <typename T>
    LocalTensor<T> DeQue(AICPROF_AT)
    {
        static_assert(depth != 0, "a queue of depth 0 has only DeQue(tensor)");
        return tensor<T>(at, aicprof::call(at, "DeQue", queue_));
    }
    template <TPosition source, TPosition target, typename T>
    LocalTensor<T> DeQue(AICPROF_AT)
    {
        static_assert(depth != 0, "a queue of depth 0 has only DeQue(tensor)");
        return tensor<T>(at, aicprof::call(at, "DeQue", queue_, source, target));
    }
    template <typename T>
    void DeQue(LocalTensor<T>& given, AICPROF_AT)
    {
        static_assert(depth == 0, "DeQue(tensor) needs a queue of depth 0");
        aicprof::call(at, "DeQueInPlace", queue_, given);
    }

    template <typename T>
    void FreeTensor(const LocalTensor<T>& given, AICPROF_AT)
    {
        aicprof::call(at, "FreeTensor", queue_, given);
    }

    bool EnQue(TBufHandle buffer, AICPROF_AT) { return EnQue(of_handle(at, buffer), at); }
    TBufHandle DeQue(AICPROF_AT) { return DeQue<uint8_t>(at).GetBufferHandle(); }
    void FreeBuffer(TBufHandle buffer, AICPROF_AT) { FreeTensor(of_handle(at, buffer), at); }
    TBuffAddr GetBufferAddr(TBufHandle buffer, AICPROF_AT) { return of_handle(at, buffer).address_; }

    int32_t GetTensorCountInQue(AICPROF_AT) { return occupancy(at, 0); }
    bool HasTensorInQue(AICPROF_AT) { return occupancy(at, 0) > 0; }
    bool VacantInQue(AICPROF_AT) { return occupancy(at, 0) < depth; }
    bool HasIdleBuffer(AICPROF_AT) { return occupancy(at, 1) > 0; }
    void FreeAllEvent(AICPROF_AT) { aicprof::call(at, "FreeAllEvent", queue_); }

    // For a pool of the user's own.
    void InitStartBufHandle(TBufHandle, uint8_t count, uint32_t) { count_ = count; }
    template <typename UsersPool>
    void InitBufHandle(UsersPool*, uint32_t index, TBufHandle, uint32_t address, uint32_t bytes, AICPROF_AT)
    {
        aicprof::call(at, "AddSlot", address, bytes);
        if (index + 1 == count_) place_on_added_slots(at, count_);
    }

private:
    static void check_config(aicprof::Site at, uint32_t count, uint32_t bytes)
    {
        if constexpr (config.enableLoopQueue)
            aicprof::call(at, "Note", AICPROF_TEXT("enableLoopQueue of a TQueConfig is not modelled."));
        if constexpr (config.bufferNumber != 0 || config.bufferLen != 0)
            aicprof::call(at, "CheckQueueConfig", config.bufferNumber, config.bufferLen, count, bytes);
    }
    int32_t occupancy(aicprof::Site at, int which) const
    {
        static_assert(depth != 0, "a queue of depth 0 does not count its tensors");
        return static_cast<int32_t>(aicprof::call(at, "Occupancy", queue_, which));
    }
    LocalTensor<uint8_t> of_handle(aicprof::Site at, TBufHandle buffer) const
    {
        const int64_t distance = buffer - first_.data;
        return tensor<uint8_t>(at, aicprof::call(at, "SlotOfHandle", queue_, distance));
    }

    int64_t queue_ = -1;
    uint32_t count_ = 0;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue
    : public TQueBind<GetBufferLogicPos(position, true), GetBufferLogicPos(position, false), depth, mask> {};

template <TPosition position = TPosition::LCM>
class TBuf : public aicprof::Buffer {
public:
    static constexpr Hardware hardware_ = GetPhyType(position);

    template <typename Address>
    void place(aicprof::Site at, uint32_t, uint32_t bytes, Address address)
    {
        aicprof::call(at, "InitBuffer", position, bytes, address);
        take_declared(position);
    }

    template <typename T>
    LocalTensor<T> Get() const
    {
        return LocalTensor<T>(aicprof::Window(first_, position_));
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t size) const
    {
        return GetWithOffset<T>(size, 0);
    }
    // A size that does not fit is only a note in the tensor. What counts is how far a call then reaches.
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t offsetBytes) const
    {
        LocalTensor<T> part(aicprof::Window(first_, position_, offsetBytes));
        part.SetSize(size);
        return part;
    }
    TBuffAddr GetBufferAddr(TBufHandle) const { return Get<uint8_t>().address_; }

    // A TBuf has the calls of a queue, and they synchronise nothing.
    template <typename T>
    LocalTensor<T> AllocTensor() const
    {
        return Get<T>();
    }
    template <typename T>
    LocalTensor<T> DeQue() const
    {
        return Get<T>();
    }
    template <typename T>
    void EnQue(const LocalTensor<T>&) const
    {}
    template <typename T>
    void FreeTensor(const LocalTensor<T>&) const
    {}
    bool EnQue(TBufHandle) const { return true; }
    TBufHandle DeQue() const { return first_.data; }
    void FreeBuffer(TBufHandle) const {}

    // For a pool of the user's own. InitBufHandle gives the address and the size.
    void InitStartBufHandle(TBufHandle, uint8_t count, uint32_t, AICPROF_AT)
    {
        if (count == 1) return;
        aicprof::call(at, "Hazard", "invalid-argument", AICPROF_TEXT("A TBuf has only one buffer."),
                      AICPROF_TEXT("Give InitStartBufHandle a count of 1, or use a TQue."),
                      "InitStartBufHandle");
    }
    template <typename UsersPool>
    void InitBufHandle(UsersPool*, uint32_t, TBufHandle, uint32_t address, uint32_t bytes, AICPROF_AT)
    {
        place(at, 1, bytes, address);
    }
};

}  // namespace AscendC
