"""Tensors at addresses of the kernel's own, pools, and queues that are used against their rules."""

import numpy as np
import pytest

from aicprof import KernelError
from tests.profiler.cpp.rig import ROW, Cases, in_ub

HEAD = """
#include <tuple>
#define ALL PipeBarrier<PIPE_ALL>();
#define IN(row) At<float>(rows, row)
#define QUEUE(depth, count) TPipe pipe; TQue<TPosition::VECIN, depth> queue; \\
    pipe.InitBuffer(queue, count, 256);
#define FILL(name, row) auto name = queue.AllocTensor<float>(); DataCopy(name, IN(row), 64);
#define SHOW(tensor, row) ALL DataCopy(IN(row), tensor, 64); ALL
#define PUT(index, value) IN(3).SetValue(index, static_cast<float>(value));
constexpr TQueConfig TWO_BUFFERS{false, false, false, 0, 2};
class SpacedPool {  // it leaves a gap after each buffer
    EXTERN_IMPL_BUFPOOL(SpacedPool, TPosition::VECCALC, 4);
    template <typename Queue> void InitBuffer(Queue& queue, uint8_t count, uint32_t bytes) {
        queue.InitStartBufHandle(GetBufHandle(GetCurBufSize()), count, bytes);
        for (uint8_t index = 0; index < count; ++index) {
            queue.InitBufHandle(this, index, GetBufHandle(index), GetCurAddr(), bytes);
            SetCurAddr(GetCurAddr() + 2 * bytes), SetCurBufSize(GetCurBufSize() + 1);
        }
    }
};
"""
CASES = Cases("__mix__(0, 1)", HEAD)
START = np.arange(4 * ROW, dtype=np.float32).reshape(4, ROW)


def run(case):
    """The rows afterwards, and the kinds of the hazards that are no notes."""
    rows = START.copy()
    hazards = CASES.run(case, rows).hazards
    return rows, {hazard.kind for hazard in hazards if hazard.is_error or hazard.is_warning}


BY_HAND = CASES.add("""
    LocalTensor<uint8_t> ub;
    ub.InitBuffer(1024, 4096);
    ub.address_.logicPos = static_cast<uint8_t>(TPosition::VECIN);
    DataCopy(ub[256].ReinterpretCast<float>(), IN(0), 64);
    TBuffAddr address;
    address.logicPos = static_cast<uint8_t>(TPosition::VECOUT);
    address.bufferAddr = 1280;
    LocalTensor<float> same, later;
    same.SetAddr(address);
    SHOW(same, 1)
    later.SetAddrWithOffset(same, 8);
    PUT(0, later.GetValue(1)) PUT(1, later.GetPhyAddr())
    TPipe pipe;
    PUT(2, (pipe.GetAbsAddr<TPosition::VECCALC, float>(1312, 8)(2)))
""")


def test_tensors_that_are_made_from_one_address_share_its_bytes():
    rows, hazards = run(BY_HAND)
    assert rows[1, :64].tolist() == START[0, :64].tolist()
    assert rows[3, :3].tolist() == [9, 1280 + 32, 10]
    assert not hazards


KEPT_ADDRESS = CASES.add("""
    QUEUE(1, 2) FILL(first, 0) FILL(second, 1)
    second.SetUserTag(7);
    queue.EnQue(second.GetBufferHandle());
    LocalTensor<float> again;
    again.SetAddr(queue.GetBufferAddr(queue.DeQue()));
    SHOW(again, 2)
    PUT(0, again.GetUserTag()) PUT(1, first.GetUserTag()) PUT(2, again.address_.bufferAddr)
    queue.FreeTensor(again[8]), queue.FreeTensor(first);
    queue.FreeAllEvent();
    PUT(3, queue.HasIdleBuffer())
    const uint32_t shape[] = {3, 5};
    PUT(4, GetShapeSize(ShapeInfo(2, shape)))
    Barrier();
""")


def test_an_address_and_a_tag_pass_through_a_queue():
    rows, hazards = run(KEPT_ADDRESS)
    assert rows[2, :64].tolist() == START[1, :64].tolist()
    assert rows[3, :5].tolist() == [7, -1, 256, 1, 15]
    assert not hazards


SCATTERED = CASES.add("""
    TPipe pipe; TQue<TPosition::VECIN, 2, &TWO_BUFFERS> queue;
    pipe.InitBuffer(queue, std::make_tuple(4096, 256), std::make_tuple(512, 288));
    FILL(first, 0) queue.EnQue(first); FILL(second, 1) queue.EnQue(second);
    first = queue.DeQue<float>(), second = queue.DeQue<float>();
    Add(first, first, second, 64);
    SHOW(first, 2) PUT(0, first.GetPhyAddr()) PUT(1, second.GetPhyAddr()) PUT(2, second.GetSize())
""")


def test_the_buffers_of_a_queue_may_lie_anywhere():
    rows, hazards = run(SCATTERED)
    assert rows[2, :64].tolist() == (START[0] + START[1])[:64].tolist()
    assert rows[3, :3].tolist() == [4096, 512, 288 / 4]
    assert not hazards


IN_PLACE = CASES.add("""
    QUEUE(0, 2) LocalTensor<float> first, second;
    queue.AllocTensor(first), queue.AllocTensor(second);
    DataCopy(first, IN(0), 64), queue.EnQue(first);
    DataCopy(second, IN(1), 64), queue.EnQue(second);
    queue.DeQue(second), Muls(second, second, 2.0f, 64), queue.DeQue(first);
    SHOW(second, 2)
    pipe.DestroyWithoutPipeAll();
""")


def test_a_queue_of_depth_0_waits_for_the_tensor_that_it_is_given():
    rows, hazards = run(IN_PLACE)
    assert rows[2, :64].tolist() == (2 * START[1, :64]).tolist()
    assert not hazards


THROUGH_VECCALC = CASES.add("""
    TPipe pipe; TQue<TPosition::VECCALC, 1> queue; pipe.InitBuffer(queue, 1, 256);
    FILL(tile, 0) queue.EnQue(tile); DataCopy(IN(2), queue.DeQue<float>(), 64);
""")


def test_a_queue_at_veccalc_orders_a_copy_out_after_a_copy_in():
    assert not run(THROUGH_VECCALC)[1]


TAKEN_TWICE = CASES.add("""
    QUEUE(1, 2) FILL(tile, 0) queue.EnQue(tile); queue.DeQue<float>();
    SHOW(queue.DeQue<float>(), 2)
""")
NEVER_TAKEN = CASES.add("""
    QUEUE(1, 1)
    { FILL(tile, 1) queue.EnQue(tile); ALL queue.FreeTensor(tile); }
    FILL(tile, 0) queue.EnQue(tile); tile = queue.DeQue<float>(); Muls(tile, tile, 1.0f, 64); SHOW(tile, 2)
""")
FREED_TWICE = CASES.add("""
    QUEUE(1, 1)
    { FILL(tile, 1) queue.EnQue(tile); queue.FreeTensor(queue.DeQue<float>());
      Muls(tile, tile, 1.0f, 64); queue.FreeTensor(tile); }
    FILL(tile, 0) SHOW(tile, 2)
""")
PUSHED_OUT = CASES.add("""
    QUEUE(1, 2) FILL(first, 1) queue.EnQue(first); FILL(second, 0) queue.EnQue(second);
    SHOW(queue.DeQue<float>(), 2)
""")
OF_ANOTHER = CASES.add("""
    QUEUE(1, 1) TBuf<> plain; pipe.InitBuffer(plain, 256); DataCopy(plain.Get<float>(), IN(0), 64);
    queue.EnQue(plain.Get<float>());
    auto tile = queue.DeQue<float>(); Muls(tile, tile, 1.0f, 64); SHOW(tile, 2)
""")


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        (TAKEN_TWICE, {"queue-misuse"}),
        (NEVER_TAKEN, {"queue-misuse"}),
        (FREED_TWICE, {"queue-misuse", "use-after-free"}),
        (PUSHED_OUT, {"queue-overflow"}),
        (OF_ANOTHER, {"discouraged"}),
    ],
)
def test_a_misused_queue_gives_the_tensor_that_the_chip_gives_and_keeps_its_order(case, kinds):
    rows, hazards = run(case)
    assert rows[2, :64].tolist() == START[0, :64].tolist()
    assert hazards == kinds


TAKEN_UNORDERED = CASES.add("""
    QUEUE(1, 1) FILL(tile, 0) queue.EnQue(tile); queue.DeQue<float>(); ALL
    DataCopy(tile, IN(1), 64); tile = queue.DeQue<float>(); Muls(tile, tile, 2.0f, 64); SHOW(tile, 2)
""")


def test_a_deque_of_an_empty_queue_waits_for_nothing():
    assert run(TAKEN_UNORDERED)[1] == {"queue-misuse", "race"}


POOL = """
    TPipe pipe; TBuf<> before, inside; TBufPool<TPosition::VECCALC> pool;
    pipe.InitBuffer(before, 64); pipe.InitBufPool(pool, 512); {}
    PUT(0, inside.Get<float>().GetPhyAddr())
"""


@pytest.mark.parametrize(
    ("case", "address", "kinds"),
    [
        (CASES.add(POOL.format("pool.InitBuffer(inside, 512);")), 64, set()),
        (CASES.add(POOL.format("pool.InitBuffer(inside, 544);")), 64, {"invalid-argument"}),
        (CASES.add(POOL.format("pool.Reset(); pool.InitBuffer(inside, 32);")), 0, {"discouraged"}),
        (CASES.add(POOL.format("pipe.InitBuffer(inside, 0);")), 64 + 512, set()),
    ],
)
def test_buffers_lie_where_the_chip_puts_them(case, address, kinds):
    rows, hazards = run(case)
    assert (rows[3, 0], hazards) == (address, kinds)


SPILL = """
    QUEUE(1, 1) FILL(tile, 0) pipe.InitSpmBuffer(IN(1), {});
    pipe.WriteSpmBuffer(tile, 64, 16); Duplicate(tile, 0.0f, 64);
    pipe.ReadSpmBuffer(tile, DataCopyParams(1, 8, 0, 0), 16); DataCopy(IN(2), tile, 64);
"""


@pytest.mark.parametrize(
    ("case", "kinds"),
    [(CASES.add(SPILL.format(320)), set()), (CASES.add(SPILL.format(288)), {"invalid-argument"})],
)
def test_the_spm_buffer_keeps_a_tensor_and_orders_its_own_copies(case, kinds):
    rows, hazards = run(case)
    assert rows[1, 16:80].tolist() == rows[2, :64].tolist() == START[0, :64].tolist()
    assert hazards == kinds


OPERATORS = CASES.add(
    in_ub("""
    auto bits = w.ReinterpretCast<uint8_t>();
    Duplicate(y, 9.0f, 64); x.SetSize(64); bits = x < y; ALL
    auto nibbles = z.ReinterpretCast<int4b_t>();
    nibbles.SetValue(0, bits.ReinterpretCast<int4b_t>().GetValue(1));
    nibbles.SetValue(1, bits.ReinterpretCast<int4b_t>().GetValue(2));
""")
)


def test_a_comparison_of_tensors_gives_bits_and_int4_elements_are_halves_of_bytes():
    rows, _ = run(OPERATORS)
    assert rows[3].view(np.uint8)[:8].tolist() == np.packbits(START[0, :64] < 9, bitorder="little").tolist()
    assert (
        rows[2].view(np.uint8)[0] == 0x1F
    )  # the elements 4 to 7 are all less, and of 8 to 11 only the first


ATOMIC_TYPE = CASES.add("""
    QUEUE(1, 1) FILL(tile, 0)
    SetAtomicType<float>(); SHOW(tile, 1)
    SetAtomicMax<half>(); SetAtomicNone(); SetAtomicType<float>(); SHOW(tile, 2) SetAtomicNone();
""")


def test_setting_the_atomic_type_turns_on_the_last_operation_which_is_a_sum_at_first():
    rows, _ = run(ATOMIC_TYPE)
    assert rows[1, :64].tolist() == (START[0] + START[1])[:64].tolist()
    assert rows[2, :64].tolist() == np.maximum(START[0], START[2])[:64].tolist()


PRELOADED = """
    QUEUE(1, 1) FILL(tile, 0) DataCachePreload(At<uint64_t>(rows, 1), int64_t{{{}}}); SHOW(tile, 1)
    DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_UB>(tile);
    PUT(0, IN(1).GetValue(0) + GetICachePreloadStatus())
"""


@pytest.mark.parametrize(
    ("case", "kinds"),
    [(CASES.add(PRELOADED.format(0)), {"stale-read"}), (CASES.add(PRELOADED.format(64)), set())],
)
def test_a_line_that_was_preloaded_goes_stale(case, kinds):
    assert run(case)[1] == kinds


NOWHERE = CASES.add("LocalTensor<float> far; far.InitBuffer(1 << 20, 8); far.SetValue(0, 1);")


def test_an_address_outside_its_memory_is_a_fault():
    with pytest.raises(KernelError, match="UB overflows"):
        run(NOWHERE)


QUERIES = CASES.add("""
    QUEUE(2, 2) FILL(tile, 0)
    PUT(0, queue.HasTensorInQue()) queue.EnQue(tile);
    PUT(1, queue.HasTensorInQue()) PUT(2, queue.GetTensorCountInQue()) PUT(3, queue.VacantInQue())
    const TEventID id = GetTPipePtr()->AllocEventID<HardEvent::MTE2_V>();
    pipe.ReleaseEventID<HardEvent::MTE2_V>(id);
    PUT(4, id) PUT(5, pipe.FetchEventID(HardEvent::MTE2_V))
    TBuf<> plain; pipe.InitBuffer(plain, 128);
    auto part = plain.GetWithOffset<half>(8, 64);
    PUT(6, part.GetPhyAddr()) PUT(7, part.GetLength()) PUT(8, part.GetPosition() == int(TPosition::VECCALC))
    const uint32_t shape[] = {2, 4};
    part.SetBufferLen(6), part.SetShapeInfo(ShapeInfo(2, shape));
    PUT(9, part.GetSize()) PUT(10, part.GetShapeInfo().shape[1])
    PopStackBuffer<half, TPosition::LCM>(part);
    PUT(11, part.GetPhyAddr())
""")


def test_queues_and_tensors_tell_their_state():
    rows, _ = run(QUERIES)
    assert rows[3, :6].tolist() == [0, 1, 1, 1, 1, 1]  # the queue holds the id 0
    assert rows[3, 6:12].tolist() == [512 + 64, 16, 1, 3, 4, 512 + 128]


OWN_POOL = CASES.add("""
    TPipe pipe; TBufPool<TPosition::VECCALC> first; SpacedPool pool; TQue<TPosition::VECIN, 1> queue;
    TBuf<> before; pipe.InitBuffer(before, 32);
    pipe.InitBufPool(first, 2048), pipe.InitBufPool(pool, 1024, first), pool.InitBuffer(queue, 2, 256);
    FILL(one, 0) FILL(other, 1) PUT(0, one.GetPhyAddr()) PUT(1, other.GetPhyAddr())
    PUT(2, pool.GetCurBufSize()) SHOW(other, 2)
""")


def test_a_pool_of_the_users_own_places_the_buffers_of_a_queue():
    rows, hazards = run(OWN_POOL)
    assert rows[3, :3].tolist() == [32, 32 + 512, 2]
    assert rows[2, :64].tolist() == START[1, :64].tolist()
    assert not hazards


# Each block doubles a number and adds its own index, so the result shows their order.
TAKING_TURNS = """
    TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 512);
    auto ub = buffer.Get<int32_t>(); auto flags = At<int32_t>(rows, 0);
    const int32_t me = GetBlockIdx();
    {}
    WriteGmByPassDCache(IN(1).GetPhyAddr(), 2 * ReadGmByPassDCache(IN(1).GetPhyAddr()) + me);
    DataSyncBarrier<MemDsbT::DDR>();
    {}
"""
BACKWARDS = ("if (me < 2) IBWait(flags, ub, me + 1, 0);", "if (me > 0) IBSet(flags, ub, me, 0);")
FORWARDS = (
    "InitDetermineComputeWorkspace(flags, ub); SyncAll(); WaitPreBlock(flags, ub);",
    "NotifyNextBlock(flags, ub);",
)


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        (CASES.add(TAKING_TURNS.format(*BACKWARDS)), 2 * 4 + 1 * 2 + 0),
        (CASES.add(TAKING_TURNS.format(*FORWARDS)), 0 * 4 + 1 * 2 + 2),
    ],
)
def test_blocks_take_turns_through_global_memory(case, wanted):
    rows = np.zeros((4, ROW), np.float32)
    assert not [hazard for hazard in CASES.run(case, rows, blocks=3).hazards if hazard.is_error]
    assert rows[1, 0] == wanted


LEAST = CASES.add("""
    QUEUE(1, 1) FILL(tile, 0) TQueSync<PIPE_MTE2, PIPE_MTE3> copied; copied.SetFlag(0), copied.WaitFlag(0);
    auto past = IN(2); past.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    SetAtomicMin<float>(); DataCopy(IN(1), tile[8], 8); DisableDmaAtomic(); DataCopy(past, tile, 8);
    uint16_t type, operation;
    SetStoreAtomicConfig<AtomicDtype::ATOMIC_S32, AtomicOp::ATOMIC_SUM>();
    GetStoreAtomicConfig(type, operation);
    PUT(0, type) PUT(1, operation)
""")


def test_copies_are_atomic_until_that_is_disabled_and_the_config_of_stores_reads_back():
    rows, hazards = run(LEAST)
    assert rows[1, :8].tolist() == np.minimum(START[0, 8:16], START[1, :8]).tolist()
    assert rows[2, :8].tolist() == START[0, :8].tolist()
    assert (rows[3, :2].tolist(), hazards) == ([4, 0], set())


MARKED = CASES.add("""
    asc_prof_start(); PrintTimeStamp(65536); asc_prof_stop();
    MetricsProfStart(); asc_time_stamp(65537); MetricsProfStop();
    ascendc_assert(GetBlockNum() == 1, "one block");
    PRINTF("%d block\\n", 1);
""")


def test_stamps_and_ranges_are_marks_of_the_timeline(capfd):
    names = sorted(CASES.run(MARKED).marks.name)
    assert names == ["65536 (0x10000)", "65537 (0x10001)", "MetricsProf", "MetricsProf"]
    assert "1 block" in "".join(capfd.readouterr())


NESTED_PIPES = CASES.add("""
    TPipe outer;
    TBuf<TPosition::VECCALC> first, second, third;
    {
        TPipe inner;
        inner.InitBuffer(first, 128 * 1024);
    }
    outer.InitBuffer(second, 128 * 1024);
    GetTPipePtr()->InitBuffer(third, 256);
    PUT(0, second.Get<float>().GetPhyAddr()) PUT(1, third.Get<float>().GetPhyAddr())
""")


def test_what_an_inner_pipe_handed_out_is_free_for_the_outer_one():
    rows, hazards = run(NESTED_PIPES)
    assert rows[3, :2].tolist() == [0, 128 * 1024]
    assert hazards <= {"discouraged"}
