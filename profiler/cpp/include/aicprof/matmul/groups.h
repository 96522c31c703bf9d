// Groups of Cube cores that take a kernel's own messages from Vector cores, through queues in global memory.
// Both sides poll, so the checks between cores see every message.
#pragma once

#include "../basic/copies.h"
#include "../basic/queues.h"
#include "../basic/sync.h"

namespace AscendC {

enum class CubeMsgState : uint8_t { FREE, VALID, QUIT, FAKE };

// Each message starts with one, as its member `head`.
struct CubeGroupMsgHead {
    volatile CubeMsgState msgState = CubeMsgState::FREE;
    volatile uint8_t aivID = 0;
};

template <int32_t one, int32_t other>
struct IsEqual {};
template <int32_t same>
struct IsEqual<same, same> {
    using Type = void;
};

// Where the next group's queues start. It also holds the flag that guards a message on its way through UB.
class KfcWorkspace {
public:
    explicit KfcWorkspace(GM_ADDR workspace, AICPROF_AT) : next_(workspace), at_(at)
    {
        if (aicprof::call(at, "IsCube")) return;
        if (aicprof::call(at, "IsConnected"))
            aicprof::call(at, "Fault", AICPROF_TEXT("a kernel cannot have both KfcWorkspace and REGIST_MATMUL_OBJ"));
        event_ = GetTPipePtr(at)->AllocEventID<HardEvent::MTE3_S>(at), SetFlag<HardEvent::MTE3_S>(event_, at);
    }
    ~KfcWorkspace()
    {
        if (event_ < 0) return;
        WaitFlag<HardEvent::MTE3_S>(event_, at_), GetTPipePtr(at_)->ReleaseEventID<HardEvent::MTE3_S>(event_, at_);
    }
    GM_ADDR GetKfcWorkspace() const { return next_; }
    void UpdateKfcWorkspace(uint32_t bytes) { next_ += bytes; }

    // For CreateCubeResGroup.
    int8_t event() const { return event_; }
    void claim_cube_cores(aicprof::Site at, uint32_t first, uint32_t count)
    {
        const uint64_t cores = ((uint64_t{1} << count) - 1) << first;
        if (claimed_ & cores)
            aicprof::call(at, "Fault", AICPROF_TEXT("a Cube core can be in only one CubeResGroupHandle"));
        claimed_ |= cores;
    }

private:
    GM_ADDR next_;
    aicprof::Site at_;
    uint64_t claimed_ = 0;
    int8_t event_ = -1;
};

// Each Cube core has 4 rows of messages, with a column for each of its queues. It takes them row by row.
template <typename Message>
class CubeResGroupHandle {
    using Site = aicprof::Site;

public:
    CubeResGroupHandle() = default;
    // `first` and `size` count two for each Cube core.
    CubeResGroupHandle(GM_ADDR workspace, uint8_t first, uint8_t size, uint8_t queues, uint8_t event, AICPROF_AT)
        : start_(reinterpret_cast<Message*>(workspace)), firstCore_(first / 2), cores_(size / 2), queues_(queues),
          event_(event)
    {
        stop(at, sizeof(Message) % LINE, AICPROF_TEXT("the size of a group's message must be a multiple of 64 B"));
        stop(at, first % 2 || size % 2 || size == 0 || firstCore_ + cores_ > GetBlockNum(),
             AICPROF_TEXT("blockStart and blockSize must be even, and their sum at most twice the number of blocks"));
        width_ = (queues + cores_ - 1) / cores_;
        stop(at, (cores_ - 1) * width_ >= queues, AICPROF_TEXT("each Cube core of a group needs at least one queue"));
    }

    void AssignQueue(uint8_t queue, AICPROF_AT)
    {
        if (is_cube(at)) return;
        stop(at, queue >= queues_, AICPROF_TEXT("the number of a queue must be below the group's msgQueueSize"));
        column_ = queue % width_, row_ = 0, head_ = start_ + queue / width_ * ROWS * width_ + column_;
    }
    template <PipeMode mode = PipeMode::SCALAR_MODE>
    Message* AllocMessage(AICPROF_AT)
    {
        if (is_cube(at)) return head_;
        stop(at, head_ == nullptr, AICPROF_TEXT("this Vector core has no queue in the group: call AssignQueue first"));
        if (mode == PipeMode::MTE3_MODE) WaitFlag<HardEvent::MTE3_S>(event_, at);
        Message* message = head_ + row_ * width_;
        return await(at, message, CubeMsgState::FREE), row_ = (row_ + 1) % ROWS, message;
    }
    template <PipeMode mode = PipeMode::SCALAR_MODE>
    uint16_t PostMessage(Message* message, Message& content, AICPROF_AT)
    {
        if (is_cube(at)) return 0;
        uint64_t words[WORDS];
        __builtin_memcpy(words, static_cast<const void*>(&content), sizeof words);
        mode == PipeMode::MTE3_MODE ? send_through_ub(at, message, words) : send(at, message, words);
        return message - head_;
    }
    uint16_t PostFakeMsg(Message* message, AICPROF_AT)
    {
        if (is_cube(at)) return 0;
        return set_state(at, message, CubeMsgState::FAKE), message - head_;
    }
    void SetQuit(Message* message, AICPROF_AT)
    {
        if (!is_cube(at)) set_state(at, message, CubeMsgState::QUIT);
    }
    template <bool sync = true>
    bool Wait(uint16_t offset, AICPROF_AT)
    {
        if (is_cube(at)) return true;
        if (!sync) return state_of(at, head_ + offset) == CubeMsgState::FREE;
        return await(at, head_ + offset, CubeMsgState::FREE), true;
    }

    // It does not wait for the Cube's results. The callback does that first, if a Vector core reads them.
    uint16_t FreeMessage(Message* message, AICPROF_AT)
    {
        if (is_cube(at)) set_state(at, message, CubeMsgState::FREE);
        return message - head_;
    }
    uint16_t FreeMessage(Message* message, CubeMsgState awaited, AICPROF_AT)
    {
        stop(at, awaited == CubeMsgState::FREE || awaited == CubeMsgState::QUIT,
             AICPROF_TEXT("FreeMessage waits only for a message that is VALID or FAKE"));
        if (is_cube(at)) await(at, message, awaited);
        return FreeMessage(message, at);
    }
    void SetSkipMsg(uint8_t count, AICPROF_AT)
    {
        if (!is_cube(at)) return;
        stop(at, column_ + count >= own_queues(), AICPROF_TEXT("SetSkipMsg goes past the last queue of this Cube core"));
        column_ += count;
    }

    // For CreateCubeResGroup.
    uint32_t bytes() const { return cores_ * ROWS * width_ * sizeof(Message); }
    bool is_member(Site at) const { return is_cube(at) && own_place() >= 0 && own_place() < cores_; }
    // Gives each message to `take`, until every queue has quit.
    template <typename Take>
    void serve(Site at, const Take& take)
    {
        head_ = start_ + own_place() * ROWS * width_;
        uint64_t open = (uint64_t{1} << own_queues()) - 1;
        for (row_ = 0; open; row_ = (row_ + 1) % ROWS)
            for (column_ = 0; column_ < own_queues(); ++column_) {
                if (!(open >> column_ & 1)) continue;
                Message* message = head_ + row_ * width_ + column_;
                CubeMsgState state = CubeMsgState::FREE;
                while (state == CubeMsgState::FREE) state = state_of(at, message);
                state == CubeMsgState::QUIT ? void(open &= ~(uint64_t{1} << column_)) : take(message);
            }
    }

private:
    static constexpr int32_t ROWS = 4, LINE = 64, WORDS = sizeof(Message) / sizeof(uint64_t);
    static constexpr uint32_t END_OF_UB = 1600;  // which the library keeps for itself

    static bool is_cube(Site at) { return aicprof::call(at, "IsCube"); }
    static void stop(Site at, bool happens, const char* why)
    {
        if (happens) aicprof::call(at, "Fault", why);
    }
    int32_t own_place() const { return GetBlockIdx() - firstCore_; }
    int32_t own_queues() const { return min(width_, queues_ - own_place() * width_); }

    template <typename T>
    static GlobalTensor<T> as(Message* message)
    {
        return aicprof::in_gm(reinterpret_cast<T*>(message));
    }
    static void refresh(Site at, Message* message, int32_t line = 0)
    {
        DataCacheCleanAndInvalid<uint8_t, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(
            as<uint8_t>(message)[line * LINE], at);
    }
    static CubeMsgState state_of(Site at, Message* message)
    {
        return refresh(at, message), CubeMsgState(as<uint8_t>(message).GetValue(0, at));
    }
    static void await(Site at, Message* message, CubeMsgState state)
    {
        while (state_of(at, message) != state) {}
    }
    static void set_state(Site at, Message* message, CubeMsgState state)
    {
        as<uint8_t>(message).SetValue(0, uint8_t(state), at), refresh(at, message);
    }
    // The line with the state goes last.
    static void send(Site at, Message* message, const uint64_t* words)
    {
        for (int32_t word = WORDS - 1; word >= 0; --word) {
            as<uint64_t>(message).SetValue(word, words[word], at);
            if (word * 8 % LINE == 0) refresh(at, message, word * 8 / LINE);
        }
    }
    void send_through_ub(Site at, Message* message, const uint64_t* words) const
    {
        const LocalTensor<uint64_t> inUb(TPosition::VECCALC, TOTAL_UB_SIZE - END_OF_UB - sizeof(Message), WORDS, at);
        for (int32_t word = 0; word < WORDS; ++word) inUb.SetValue(word, words[word], at);
        aicprof::call(at, "LibraryHandOver", HardEvent::S_MTE3, 0), PipeBarrier<PIPE_MTE3>(at);
        DataCopy(as<uint64_t>(message), inUb, WORDS, at), SetFlag<HardEvent::MTE3_S>(event_, at);
    }

    // `head_` is the first message of a Vector core's queue, or of all the queues of a Cube core.
    Message *start_ = nullptr, *head_ = nullptr;
    int32_t firstCore_ = 0, cores_ = 0, queues_ = 0, event_ = 0, width_ = 1, row_ = 0, column_ = 0;
};

// A Cube core of the group returns only when all its queues have quit.
template <int group, typename Object, template <typename, typename> class Callback, typename Message>
CubeResGroupHandle<Message> CreateCubeResGroup(KfcWorkspace& workspace, uint8_t first, uint8_t size, uint8_t queues,
                                               GM_ADDR tiling, AICPROF_AT)
{
    CubeResGroupHandle<Message> handle(workspace.GetKfcWorkspace(), first, size, queues, workspace.event(), at);
    workspace.claim_cube_cores(at, first / 2, size / 2), workspace.UpdateKfcWorkspace(handle.bytes());
    if (!handle.is_member(at)) return handle;
    Object object;
    Callback<Object, Message> callback;
    callback.Init(callback, object, tiling);
    handle.serve(at, [&](Message* message) { callback.Call(object, message, handle); });
    return handle;
}

}  // namespace AscendC
