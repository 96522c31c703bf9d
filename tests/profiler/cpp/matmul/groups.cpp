// One Cube core, in a group, doubles numbers for the four Vector cores of two blocks.
#include "lib/matmul_intf.h"
using namespace AscendC;

struct Note {
    CubeGroupMsgHead head;
    uint8_t skipped;
    int32_t value;
    int32_t* result;
    uint64_t padding[6];
};
struct Nothing {};

template <typename Object, typename Message>
struct Doubler {
    static void Init(Doubler&, Object&, GM_ADDR) {}
    static void Call(Object&, Message* note, CubeResGroupHandle<Message>& group)
    {
        const int skipped = note->skipped;
        auto result = aicprof::in_gm(note->result);
        result.SetValue(0, 2 * note->value);
        DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(result);
        group.FreeMessage(note);
        for (int fake = 1; fake <= skipped; ++fake) group.FreeMessage(note + fake, CubeMsgState::FAKE);
        group.SetSkipMsg(skipped);
    }
};

enum How { BY_SCALAR, BY_MTE3, MERGED, OVERLAPPING, NO_QUIT };
constexpr int QUEUES = 4, ROUNDS = 6, LINE = 16;

__global__ __mix__(1, 2) void doubled(int32_t* results, GM_ADDR workspace, int how)
{
    TPipe pipe;
    KfcWorkspace before(workspace);
    before.UpdateKfcWorkspace(64);
    auto group = CreateCubeResGroup<1, Nothing, Doubler, Note>(before, 2, 2, QUEUES, nullptr);
    if (how == OVERLAPPING) CreateCubeResGroup<2, Nothing, Doubler, Note>(before, 0, 4, QUEUES, nullptr);
    if ASCEND_IS_AIC return;
    const int own = GetBlockIdx();
    group.AssignQueue(own);
    for (int round = 0; round < ROUNDS; ++round) {
        const int number = own * ROUNDS + round;
        Note note{{CubeMsgState::VALID, uint8_t(own)}, how == MERGED, number + 1, results + number * LINE, {}};
        if (how == BY_MTE3) {
            group.PostMessage<PipeMode::MTE3_MODE>(group.AllocMessage<PipeMode::MTE3_MODE>(), note);
        } else if (how == MERGED && own % 2) {
            group.Wait(group.PostFakeMsg(group.AllocMessage()));
        } else {
            group.Wait(group.PostMessage(group.AllocMessage(), note));
        }
    }
    if (how != NO_QUIT) group.SetQuit(group.AllocMessage());
}
