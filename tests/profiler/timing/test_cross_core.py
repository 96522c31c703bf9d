import threading

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.hardware import CoreKind
from tests.rig import cycles_of, finding, launch, ub

LATENCY = load_chip().task.cross_core_ns * 1.85
EVENT = ac.HardEvent


def mixed(body, *args, blocks=1, mix=(1, 2), **options):
    return aicprof.run(lambda: ac.kernel(mix=mix)(body)[blocks](*args), **options)


def ordered(event):
    ac.set_flag(event)
    ac.wait_flag(event)


def product_of_relu(a, b, c):
    """The Vector cores prepare A, the Cube core multiplies, and they add 1 to its result."""
    if ac.is_aiv():
        offset, local = ac.get_block_idx() * 256 // ac.get_task_ratio(), ub(0, 256)
        count = 256 // ac.get_task_ratio()
        for tensor, operation in ((a, ac.maxs), (c, ac.adds)):
            if tensor is c:
                ac.cross_core_wait_flag(1)
            ac.data_copy(local, tensor[offset:], count)
            ordered(EVENT.MTE2_V)
            operation(local, local, tensor is c, count)
            ordered(EVENT.V_MTE3)
            ac.data_copy(tensor[offset:], local, count)
            if tensor is a:
                ac.cross_core_set_flag(2, ac.PIPE_MTE3, 0)
        return
    pipe, offset = ac.TPipe(), ac.get_block_idx() * 256
    a1, b1, a2, b2, total = (pipe.buffer(at, 256, a.dtype) for at in (ac.A1, ac.B1, ac.A2, ac.B2, ac.CO1))
    ac.cross_core_wait_flag(0)
    for source, l1, l0 in ((a[offset:], a1, a2), (b, b1, b2)):
        ac.data_copy(l1, source, ac.Nd2NzParams(16, 16, 16, 16))
        ordered(EVENT.MTE2_MTE1)
        ac.load_data(l0, l1, ac.LoadData2DParams(0, 2))
    ordered(EVENT.MTE1_M)
    ac.mmad(total, a2, b2, ac.MmadParams(16, 16, 16))
    ordered(EVENT.M_FIX)
    ac.fixpipe(c[offset:], total, ac.FixpipeParams(16, 16, 16, 16))
    ac.cross_core_set_flag(2, ac.PIPE_FIX, 1)


def operands(blocks):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, (rows, 16)).astype(np.float32) for rows in (16 * blocks, 16))
    return a, b, np.zeros_like(a)


@pytest.mark.parametrize(("blocks", "mix"), [(1, (1, 2)), (3, (1, 2)), (3, (1, 1)), (30, (1, 2))])
def test_a_mixed_kernel_passes_data_both_ways(blocks, mix):
    a, b, c = operands(blocks)
    expected = np.maximum(a, 0) @ b.T + 1
    profile = mixed(product_of_relu, a, b, c, blocks=blocks, mix=mix)
    np.testing.assert_array_equal(c, expected)
    assert (profile.launches.unit[0], profile.launches.blocks[0]) == ("MIX_AIC", blocks)
    assert np.bincount(profile.counters.kind).tolist() == [min(blocks, 24) * cores for cores in mix]
    assert (profile.events.end_ps[profile.links.target] >= profile.events.end_ps[profile.links.source]).all()


def test_a_cube_core_waits_for_both_its_vector_cores_and_they_for_it(tmp_path):
    profile = mixed(product_of_relu, *operands(1))
    (cube_set, *vector_sets), (cube_wait, *vector_waits) = (
        cycles_of(profile, f"CrossCore{verb}Flag")[:, 1] for verb in ("Set", "Wait")
    )
    assert cube_wait == pytest.approx(max(vector_sets) + LATENCY, abs=0.01)
    assert vector_waits == pytest.approx([cube_set + LATENCY] * 2, abs=0.01)
    lane_kinds = profile.lanes.kind[profile.events.lane]
    assert np.count_nonzero(lane_kinds[profile.links.source] != lane_kinds[profile.links.target]) == 3

    metrics = aicprof.analyze(profile).metrics
    assert min(metrics["aic_mte2_ratio"], metrics["aiv_mte2_ratio"]) > 0
    aicprof.save(profile, tmp_path / "trace.json")
    assert aicprof.replay(aicprof.load(tmp_path / "trace.json")) == profile


def test_a_barrier_holds_every_core_until_the_slowest_and_local_memory_survives_it():
    def kernel(x):
        index, count, own = ac.get_block_idx(), ac.get_block_num(), ub(0, 4096)
        own.set_value(0, index)
        for _ in range(3):
            ac.exp(ub(0x10000, 4096), ub(0x10000, 4096), 4096 >> index)
            x.set_value(index, own.get_value(0))
            ac.sync_all()
            own.set_value(0, x.get_value((index + 1) % count))
            ac.sync_all()
        x.set_value(index, own.get_value(0))

    x = np.zeros(5, np.float32)
    profile = launch(kernel, x, blocks=5)
    assert x.tolist() == [3, 4, 0, 1, 2]
    released = cycles_of(profile, "CrossCoreWaitFlag")[:, 1].reshape(5, 6)
    last_set = cycles_of(profile, "CrossCoreSetFlag")[:, 1].reshape(5, 6).max(axis=0)
    np.testing.assert_allclose(released, np.tile(last_set + LATENCY, (5, 1)), atol=0.01)
    assert "barrier on all pipes" not in finding(profile, "synchronisation").evidence


@pytest.mark.parametrize(("aiv_only", "seen_by_cubes"), [(False, 4), (True, 0)])
def test_cube_cores_join_a_barrier_only_when_asked(aiv_only, seen_by_cubes):
    def kernel(marks, seen):
        if ac.is_aiv():
            marks.set_value(ac.get_block_idx(), 1)
        ac.sync_all(aiv_only)
        if ac.is_aic() and ac.get_block_idx() == 0:
            seen.set_value(0, sum(marks.get_value(block) for block in range(4)))

    seen = np.zeros(1, np.int32)
    mixed(kernel, np.zeros(4, np.int32), seen, blocks=2)
    assert seen[0] == seen_by_cubes


def test_mode_1_joins_only_the_two_vector_cores_of_a_block():
    def kernel(x):
        if ac.is_aiv() and ac.get_block_idx() < 2:
            x.set_value(ac.get_sub_block_idx(), 5 + ac.get_sub_block_idx())
            ac.cross_core_set_flag(1, ac.PIPE_MTE3, 3)
            ac.cross_core_wait_flag(3)
            x.set_value(2 + ac.get_sub_block_idx(), x.get_value(1 - ac.get_sub_block_idx()))

    x = np.zeros(4, np.int32)
    mixed(kernel, x, blocks=2)
    assert x.tolist() == [5, 6, 6, 5]


def skips_the_barrier():
    if ac.get_block_idx():
        ac.sync_all()


def fails_while_others_wait():
    if ac.get_block_idx() == 2:
        ub(0, 8)[9:]
    ac.sync_all()


@pytest.mark.parametrize(
    ("kernel", "blocks", "phrase"),
    [
        (skips_the_barrier, 4, "deadlock in block 1: .*2 more are waiting"),
        (fails_while_others_wait, 4, "out of bounds"),
        (lambda: ac.sync_all(), 49, "deadlock .* Launch at most 48 blocks"),
    ],
)
def test_a_fault_among_waiting_cores_is_one_message_and_leaves_no_thread(kernel, blocks, phrase):
    threads = threading.active_count()
    with pytest.raises(aicprof.KernelError, match=rf"test_cross_core.py:\d+: .*{phrase}"):
        launch(kernel, blocks=blocks)
    assert threading.active_count() == threads


def test_each_kind_of_core_has_only_its_own_memories():
    with pytest.raises(aicprof.KernelError, match="UB is on Vector cores, and this code runs on a Cube core"):
        mixed(lambda: ub(0, 8))


def test_a_kernel_may_name_one_kind_of_core():
    assert mixed(lambda: ac.sync_all(), blocks=2, mix=(1, 0)).counters.kind.tolist() == [CoreKind.CUBE] * 2
