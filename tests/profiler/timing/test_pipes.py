"""Expected times are arithmetic on the figures of 910b1.toml."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from tests.rig import cycles_of, launch, ub

CHIP = load_chip()
ISSUE, FLAG, CALLS = CHIP.scalar.issue_cycles, CHIP.scalar.flag_cycles, CHIP.scalar.call_cycles
PROLOGUE = CHIP.cycles(CHIP.task.prologue_ns)
EVENT = ac.HardEvent
X = np.zeros(1 << 16, np.float32)


def near(value):
    return pytest.approx(value, abs=0.01)


def test_pipes_run_side_by_side_unless_a_flag_orders_them():
    def kernel(x, ordered):
        ac.data_copy(ub(0, 4096), x, 4096)
        if ordered:
            ac.set_flag(EVENT.MTE2_V)
            ac.wait_flag(EVENT.MTE2_V)
        ac.absolute(ub(0, 4096), ub(0, 4096), 4096)

    for ordered in (False, True):
        profile = launch(kernel, X, ordered)
        (copy,), (compute,) = cycles_of(profile, "DataCopy"), cycles_of(profile, "Abs")
        assert compute[0] == near(copy[1] + FLAG if ordered else copy[0] + ISSUE + CALLS.vector)
        assert profile.counters.vec_cycles[0] == near(22 + 64)  # waiting is not busy


def test_copies_that_follow_each_other_pay_one_latency():
    def kernel(x, copies, barrier):
        for index in range(copies):
            ac.data_copy(ub(index * 16384, 4096), x[index * 4096 :], 4096)
            if barrier:
                ac.pipe_barrier(ac.PIPE_MTE2)

    one, four, apart = (
        launch(kernel, X, *case, l2="warm").counters.mte2_cycles[0]
        for case in ((1, False), (4, False), (4, True))
    )
    latency = CHIP.cycles(CHIP.paths["gm_to_ub"].latency_ns)
    assert four == near(4 * one - 3 * latency)
    assert apart == near(4 * one)


def test_a_barrier_on_all_pipes_holds_what_follows():
    def kernel(x):
        ac.data_copy(ub(0, 4096), x, 4096)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.duplicate(ub(0x10000, 64), 0, 64)

    profile = launch(kernel, X)
    assert cycles_of(profile, "Duplicate")[0, 0] == near(
        cycles_of(profile, "DataCopy")[0, 1] + CHIP.scalar.wake_cycles + ISSUE + CALLS.vector
    )


def test_a_wait_may_be_issued_before_its_set():
    def kernel(x):
        ac.wait_flag(EVENT.MTE2_V)
        ac.data_copy(ub(0, 4096), x, 4096)
        ac.set_flag(EVENT.MTE2_V)

    profile = launch(kernel, X)
    assert cycles_of(profile, "WaitFlag MTE2_V")[0, 1] == near(cycles_of(profile, "DataCopy")[0, 1] + FLAG)


@pytest.mark.parametrize("buffers", [1, 2, 3])
def test_a_queue_lets_its_producer_run_as_many_tiles_ahead_as_it_has_buffers(buffers):
    def kernel(x):
        tiles = ac.TPipe().queue(ac.VECIN, buffers, 8192, ac.half)
        for _ in range(5):
            a = tiles.alloc()
            ac.data_copy(a, x, 16)
            tiles.enque(a)
            a = tiles.deque()
            for _ in range(8):
                ac.exp(a, a, 8192)
            tiles.free(a)

    profile = launch(kernel, np.zeros(16, np.float16))
    assert cycles_of(profile, "DataCopy")[buffers, 0] == near(cycles_of(profile, "Exp")[7, 1] + FLAG)


def test_a_full_cube_queue_stops_all_issue():
    def kernel(x, count):
        pipe = ac.TPipe()
        a, b, l1 = (pipe.buffer(at, 4096, ac.half) for at in (ac.A2, ac.B2, ac.A1))
        total = pipe.buffer(ac.CO1, 4096, ac.float32)
        for _ in range(count):
            ac.mmad(total, a, b, ac.MmadParams(64, 64, 64))
        ac.data_copy(l1, x, 16)

    profile = launch(kernel, np.zeros(16, np.float16), 40)
    assert cycles_of(profile, "DataCopy")[0, 0] == near(
        cycles_of(profile, "Mmad")[40 - 32 - 1, 1] + 2 * ISSUE + CALLS.copy + CALLS.tensor
    )


def test_blocks_beyond_the_cores_wait_for_a_free_one():
    def kernel():
        for _ in range(40):
            ac.exp(ub(0, 32768), ub(0, 32768), 32768)

    once, twice = launch(kernel, blocks=48), launch(kernel, blocks=96)
    assert len(twice.counters) == 48
    np.testing.assert_allclose(twice.counters.vec_cycles, 2 * once.counters.vec_cycles)


def test_the_scalar_unit_pays_for_each_access_and_once_for_each_line_of_global_memory():
    def kernel(x):
        for index in range(64):  # 4 lines of 64 B, each access in an instruction of its own
            ac.duplicate(ub(0, 8), x.get_value(index), 8)

    issue, misses = (
        (128 + 63) * ISSUE + 64 * CALLS.vector,
        4 * CHIP.cycles(CHIP.scalar.cache_miss_ns),
    )  # 63 barriers
    expected = PROLOGUE + issue + 64 * 11.3 + misses
    assert launch(kernel, X, l2="warm").counters.scalar_cycles[0] == near(expected)


def test_launches_follow_each_other():
    kernel = ac.kernel(lambda: ac.duplicate(ub(0, 64), 0, 64))
    profile = aicprof.run(lambda: (kernel[1](), kernel[4]()))
    launches = profile.launches
    assert launches.start_ps.tolist() == [0, launches.duration_ps[0]]
    assert profile.events.start_ps[profile.events.launch == 1].min() > launches.start_ps[1]
    assert profile.counters.launch.tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("example", ["add", "gelu", "softmax", "transpose", "matmul"])
def test_the_timeline_and_the_counters_tell_one_story(example):
    profile = aicprof.run(example, l2="warm")
    events, lanes = profile.events, profile.lanes
    for lane in range(len(lanes)):
        own = events.take(events.lane == lane)
        own = own.take(np.lexsort((own.end_ps, own.start_ps)))
        assert (own.start_ps[1:] >= own.end_ps[:-1] - 1).all()
        assert (np.diff(own.instruction[own.end_ps > own.start_ps]) >= 0).all()
        busy_us = (own.end_ps - own.start_ps)[profile.labels.role[own.label] == Role.WORK].sum() / 1e6
        busy_us += CHIP.task.prologue_ns / 1000 * (lanes.pipe[lane] == Pipe.S)  # which has no event
        assert busy_us == pytest.approx(
            profile.counters[f"{Pipe(lanes.pipe[lane]).counter}_us"][lanes.core[lane]], rel=1e-3
        )
    assert (events.end_ps[profile.links.target] >= events.end_ps[profile.links.source]).all()
    assert events.end_ps.max() == profile.launches.duration_ps[0]


def test_a_vector_result_reaches_the_scalar_unit_after_a_delay():
    def kernel():
        ac.duplicate(ub(0, 4096), 1, 4096)
        ub(0, 4096).get_value(0)

    profile = launch(kernel)
    waited = cycles_of(profile, "GetValue/SetValue")[0, 0] - cycles_of(profile, "Duplicate")[0, 1]
    assert waited == near(CHIP.scalar.wake_cycles + ISSUE)


def test_a_lone_launch_starts_more_slowly_and_replays_to_the_same_time():
    warm, cold = (launch(lambda: ac.duplicate(ub(0, 64), 0, 64), blocks=3, l2=l2) for l2 in ("warm", "cold"))
    extra = CHIP.task.cold
    added_ps = 1000 * (extra.start_ns + 2 * extra.per_core_ns + extra.prologue_ns)
    added_ps += 1e6 * cold.launches.fetch_us[0]
    assert cold.launches.duration_ps[0] - warm.launches.duration_ps[0] == pytest.approx(added_ps, abs=2)
    assert aicprof.replay(cold).launches == cold.launches


@pytest.mark.parametrize(("chip", "barriers"), [("910b1", 1), ("310b", 0)])
def test_a_barrier_between_independent_vector_instructions_is_nothing_on_the_310b(chip, barriers):
    def kernel():
        ac.duplicate(ub(0, 64), 0, 64)
        ac.pipe_barrier(ac.PIPE_V)
        ac.duplicate(ub(256, 64), 0, 64)

    assert launch(kernel, chip=chip).program.instruction_count == 2 + barriers


def test_fixpipes_wait_at_a_unit_flag_is_in_its_ratio_but_is_not_taken_for_the_bound():
    def kernel(x):
        pipe = ac.TPipe()
        a, b = (pipe.buffer(at, 128 * 128, ac.half) for at in (ac.A2, ac.B2))
        total = pipe.buffer(ac.CO1, 128 * 128, ac.float32)
        for step in range(30):
            ac.mmad(total, a, b, ac.MmadParams(128, 128, 128, step == 0, unit_flag=3 if step == 29 else 2))
        ac.fixpipe(x, total, ac.FixpipeParams(128, 128, 128, 128, unit_flag=3))

    profile = launch(kernel, np.zeros(128 * 128, np.float32), l2="warm", level="task", data=False)
    analysis = aicprof.analyze(profile)
    metrics = analysis.metrics
    assert metrics["aic_fixpipe_ratio"] > 0.9
    assert metrics["aic_fixpipe_ratio"] - metrics["aic_fixpipe_wait_ratio"] < 0.1
    assert metrics["parallelism"] < 1.1
    assert analysis.bound_by.parts == ("M",)
