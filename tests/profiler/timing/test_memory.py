"""L2 is cut to 1 MiB where a test must overflow it."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from tests.rig import launch, ub

TILE = 16384  # floats: 64 KiB
MIB = 2**20
CHIP = load_chip()
MISS = CHIP.lines.miss_cycles


@pytest.fixture
def small_l2(tmp_path):
    (tmp_path / "small.toml").write_text(f'extends = "910b1"\nl2.size_bytes = {MIB}')
    return tmp_path / "small.toml"


def floats(size_bytes):
    return np.zeros(size_bytes // 4, np.float32)


def stream(x, writes=False, bypass=False):
    if bypass:
        x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
    for offset in range(ac.get_block_idx() * TILE, x.size, ac.get_block_num() * TILE):
        ends = ub(0, TILE), x[offset:]
        ac.data_copy(*(ends[::-1] if writes else ends), TILE)


@pytest.mark.parametrize(
    ("l2", "cores", "gb_s"),
    [
        ("cold", 1, 512 / MISS * 1.85),
        ("cold", 4, 4 * 512 / MISS * 1.85),
        ("cold", 48, 1470),
        ("warm", 1, CHIP.paths["gm_to_ub"].bytes_per_cycle * 1.85),
        ("warm", 48, CHIP.l2.gb_s),
    ],
)
def test_cores_add_bandwidth_until_what_they_share_is_the_limit(l2, cores, gb_s):
    profile = launch(stream, floats(192 * MIB), blocks=cores, l2=l2, data=False)
    assert aicprof.analyze(profile).metrics["gm_bandwidth_gb_s"] == pytest.approx(gb_s, rel=0.1)
    assert profile.source.l2 == l2
    assert f"with a {l2} L2" in aicprof.render(profile)


@pytest.mark.parametrize(
    ("size_mib", "l2", "writes", "bypass", "hit_mib", "hbm_mib"),
    [
        (1, "warm", False, False, 1, 0),
        (1, "cold", False, False, 0, 1),
        (3, "warm", False, False, 0, 3),
        (1, "warm", False, True, 0, 1),
        (1, "cold", True, False, 0, 0),
        (3, "cold", True, False, 0, 2),
        (3, "warm", True, False, 0, 2),
        (1, "warm", True, False, 1, 0),
        (1, "warm", True, True, 0, 1),
    ],
    ids=[
        *("what fits stays", "cold is empty", "a stream evicts itself", "a bypassed read is never kept"),
        *(
            "a write fetches nothing",
            "only evicted writes reach HBM",
            "the earlier run's writes are already in HBM",
        ),
        *("a dirty line is written again for free", "a bypassed write goes straight out"),
    ],
)
def test_what_hits_l2_and_what_reaches_hbm(small_l2, size_mib, l2, writes, bypass, hit_mib, hbm_mib):
    counters = launch(stream, floats(size_mib * MIB), writes, bypass, chip=small_l2, l2=l2).counters
    assert (counters.l2_hit_bytes.sum(), counters.hbm_bytes.sum()) == (hit_mib * MIB, hbm_mib * MIB)


def test_l2_carries_over_from_launch_to_launch(small_l2):
    x, y, kernel = floats(MIB), floats(MIB), ac.kernel(stream)[1]
    counters = aicprof.run(lambda: (kernel(x), kernel(x, True), kernel(y)), chip=small_l2, l2="cold").counters
    assert (counters.l2_hit_bytes / MIB).tolist() == [0, 1, 0]
    assert (counters.hbm_bytes / MIB).tolist() == [1, 0, 2]  # y's read evicts x, which the second made dirty


def test_a_copy_that_hits_in_part_fetches_only_the_rest_and_dirties_it_all(small_l2):
    def kernel(x, y):
        ac.data_copy(ub(0, TILE), x, TILE // 4)
        ac.data_copy(ub(0, TILE), x, TILE // 2)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(x, ub(0, TILE), TILE)
        ac.pipe_barrier(ac.PIPE_ALL)
        stream(y)

    counters = launch(kernel, floats(MIB), floats(MIB), chip=small_l2, l2="cold").counters
    assert counters.l2_hit_bytes[0] == 4 * (TILE // 4 + TILE // 2)
    assert counters.hbm_bytes[0] == 4 * TILE // 2 + MIB + 4 * TILE  # x fetched, y fetched, x written back


def test_a_hint_reaches_later_slices_and_no_other_block():
    def kernel(x):
        if ac.get_block_idx() == 0:
            x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
        ac.data_copy(ub(0, 128), x[ac.get_block_idx() * 128 :], 128)

    assert launch(kernel, floats(1024), blocks=2, l2="warm").counters.hbm_bytes.tolist() == [512, 0]


@pytest.mark.parametrize(
    ("start", "row_bytes", "fetched_bytes"),
    [(0, 2048, 2048), (8, 2048, 2560), (0, 32, 128), (0, 160, 256), (96, 64, 256)],
)
@pytest.mark.parametrize("bypass", [False, True])
def test_rows_are_fetched_in_whole_lines_and_short_ones_only_past_l2(start, row_bytes, fetched_bytes, bypass):
    def kernel(x):
        if bypass:
            x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
        params = ac.DataCopyExtParams(10, row_bytes, src_gap=4096 - row_bytes)
        ac.data_copy_pad(ub(0, TILE), x[start // 4 :], params)

    assert launch(kernel, floats(MIB)).counters.hbm_bytes[0] == 10 * max(fetched_bytes, 0 if bypass else 512)


def test_a_short_read_brings_its_whole_line_so_the_next_ones_hit():
    def kernel(x):
        for offset in range(0, 128, 16):
            ac.data_copy(ub(4 * offset, 16), x[offset:], 16)

    counters = launch(kernel, floats(MIB)).counters
    assert (counters.hbm_bytes[0], counters.l2_hit_bytes[0]) == (512, 7 * 64)


def test_l2_keeps_what_is_used_again_while_a_stream_passes(small_l2):
    def kernel(hot, x):
        for offset in range(0, x.size, TILE):
            ac.data_copy(ub(0, TILE), hot[offset % hot.size :], TILE)
            ac.data_copy(ub(4 * TILE, TILE), x[offset:], TILE)

    hbm_bytes = launch(kernel, floats(MIB // 4), floats(16 * MIB), chip=small_l2).counters.hbm_bytes[0]
    assert hbm_bytes < 18 * MIB  # in the order of arrival alone, `hot` would come 21 times, for 21 MiB


def test_rows_that_start_within_a_block_are_written_one_after_the_other():
    def write_cycles(row_bytes):
        params = ac.DataCopyExtParams(100, row_bytes)
        profile = launch(lambda x: ac.data_copy_pad(x, ub(0, TILE), params), floats(MIB), l2="warm")
        return profile.counters.mte3_cycles[0] - CHIP.paths["ub_to_gm"].latency_ns * 1.85

    assert write_cycles(200) == pytest.approx(100 * CHIP.paths["ub_to_gm"].unaligned_row_cycles, rel=0.01)
    assert write_cycles(224) < write_cycles(200) / 10


def test_rows_that_start_within_a_block_go_from_nd_to_nz_at_16_bytes_a_cycle():
    def read_cycles(pitch):
        def kernel(x):
            ac.data_copy(ac.LocalTensor(ac.A1, 0, 64 * 256, ac.half), x, ac.Nd2NzParams(64, 256, pitch, 64))

        profile = launch(kernel, np.zeros(MIB, np.float16), l2="warm")
        return profile.counters.mte2_cycles[0] - CHIP.paths["gm_to_l1_nz"].latency_ns * 1.85

    assert read_cycles(1023) == pytest.approx(64 * 512 / 16, rel=0.01)
    assert read_cycles(1024) < read_cycles(1023) / 4


@pytest.mark.parametrize("in_place", [False, True])
def test_within_an_application_only_the_first_input_is_in_l2_unless_it_is_a_state(in_place):
    def kernel(x, y, z):
        stream(x)
        stream(y)
        ac.pipe_barrier(ac.PIPE_ALL)
        stream(x if in_place else z, writes=True)

    counters = launch(kernel, floats(MIB), floats(MIB), floats(MIB), l2="dirty").counters
    read_mib = 2 if in_place else 1
    # Two MiB come into L2 either way, and each pushes out the writes of other tasks.
    assert counters.hbm_bytes[0] / MIB == pytest.approx(read_mib + 2 * CHIP.l2.dirty_share, rel=0.01)


@pytest.mark.parametrize(
    ("bypass", "cycles"), [(False, MISS), (True, MISS - 384 / CHIP.paths["gm_to_ub"].bytes_per_cycle)]
)
def test_past_l2_a_short_line_saves_only_the_time_of_its_missing_bytes_on_the_link(bypass, cycles):
    def kernel(x):
        if bypass:
            x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
        ac.data_copy(ub(0, TILE), x, ac.DataCopyParams(100, 4, src_gap=28))

    busy = launch(kernel, floats(MIB), l2="cold").counters.mte2_cycles[0]
    assert busy == pytest.approx(
        100 * cycles + (CHIP.paths["gm_to_ub"].latency_ns + CHIP.hbm.latency_ns) * 1.85
    )


def read_and_write(x, y, bypass):
    if bypass:
        x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
    for offset in range(ac.get_block_idx() * TILE, x.size, ac.get_block_num() * TILE):
        ac.data_copy(ub(0, TILE), x[offset:], TILE)
        ac.data_copy(y[offset:], ub(4 * TILE, TILE), TILE)


def test_hbm_is_slower_where_writes_mix_with_reads(small_l2):
    x, y = floats(96 * MIB), floats(96 * MIB)
    profile = launch(read_and_write, x, y, False, blocks=48, chip=small_l2, l2="cold", data=False)
    hbm_us = (96 + 95 * (1 + CHIP.hbm.turnaround)) * MIB / 1470e3  # 1 MiB stays in L2
    assert aicprof.analyze(profile).duration_us == pytest.approx(hbm_us, rel=0.05)


def test_a_write_that_l2_takes_waits_longer_behind_reads_that_bypass_it():
    def write_cycles(bypass):
        profile = launch(
            read_and_write, floats(24 * MIB), floats(24 * MIB), bypass, blocks=48, l2="cold", data=False
        )
        return profile.counters.mte3_cycles.mean()

    assert write_cycles(False) < write_cycles(True)


def test_cores_of_a_lone_launch_meet_as_those_of_a_warm_one_do():
    def kernel(x):
        x.set_l2_cache_hint(ac.CacheMode.CACHE_MODE_DISABLE)
        for offset in range(0, 64 * 128 * 256, 128 * 256):
            ac.data_copy(ub(0, TILE), x[offset:], ac.DataCopyParams(128, 4, src_gap=28))

    warm, cold = (
        launch(kernel, floats(9 * MIB), blocks=48, l2=l2).counters.mte2_cycles for l2 in ("warm", "cold")
    )
    assert cold == pytest.approx(warm)


def meeting(x, spread, dummies=0):
    for _ in range(ac.get_block_idx() * dummies):
        ac.data_copy(ub(0, 8), x[8192 + ac.get_block_idx() * 128 :], 8)
    ac.sync_all()
    ac.trace_start("loop")
    for index in range(48):
        ac.data_copy(ub(0, 128), x[(index + spread * ac.get_block_idx()) % 48 * 128 :], 128)
    ac.pipe_barrier(ac.PIPE_ALL)
    ac.trace_stop("loop")


def loop_cycles(*how):
    marks = launch(meeting, floats(MIB), *how, blocks=48).marks
    return (marks.end_ps - marks.start_ps).mean() * CHIP.clock_mhz / 1e6


def test_cores_that_read_one_line_at_once_take_turns():
    turns = 48 * 48 * CHIP.lines.turns.read_cycles  # 48 copies, each with a turn for every core
    assert loop_cycles(0) == pytest.approx(turns, rel=0.01)
    assert loop_cycles(1) < turns / 20


def test_cores_meet_by_time_so_earlier_copies_change_nothing():
    assert loop_cycles(0, 1) == pytest.approx(loop_cycles(0), rel=0.01)


def test_copies_reach_memory_in_order_of_time_though_pipes_run_ahead():
    """Block 0 is simulated first, and runs up to its copy at once. Block 1 gets there sooner on the chip."""

    def kernel(x):
        for _ in range(200 * (1 - ac.get_block_idx())):
            ac.duplicate(ub(0, TILE), 0, TILE)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(ub(0, TILE), x, TILE)

    counters = launch(kernel, floats(4 * TILE), blocks=2, l2="cold").counters
    assert counters.hbm_bytes.tolist() == [0, 4 * TILE]


def test_converting_to_nz_is_slower_than_a_plain_copy():
    def kernel(x, size):
        ac.data_copy(ac.LocalTensor(ac.A1, 0, 64 * 128, x.dtype), x, size)

    plain, converted = (
        launch(kernel, floats(MIB), size, l2="warm").counters.mte2_us[0]
        for size in (64 * 128, ac.Nd2NzParams(64, 128, 128, 64))
    )
    assert plain == pytest.approx(
        32 * 1024 / (147.37 * 2**30) * 1e6, rel=0.1
    )  # the vendor's rates for 32 KiB
    # The vendor's table has 70.10 GiB/s for this. docs/accuracy.md says why ours is faster.
    assert 1.4 * plain < converted < 32 * 1024 / (70.10 * 2**30) * 1e6


def to_l1(x, size):
    for _ in range(4):
        ac.data_copy(ac.LocalTensor(ac.A1, 0, 32768, x.dtype), x, size)
        ac.pipe_barrier(ac.PIPE_MTE2)


def mte2_cycles(size):
    """Of one copy of halves to L1 that is waited for, with its data in L2."""
    return launch(to_l1, np.zeros(MIB, np.float16), size, l2="warm").counters.mte2_cycles[0] / 4


def test_adjacent_rows_of_32_bytes_take_about_3_6_times_as_long_to_nz_as_one_piece():
    # tile-ai/tilelang-ascend reports 1,128 µs against 313. The rule was chosen with that in view.
    rows = mte2_cycles(ac.Nd2NzParams(2048, 16, 16, 2048))
    assert rows / mte2_cycles(2048 * 16) == pytest.approx(1128 / 313, rel=0.1)


@pytest.mark.parametrize(
    ("width", "pitch", "row_cycles"),
    [(16, 16, 1), (16, 32, 2.9), (32, 32, 2.9 / 2), (16, 64, 2.9), (16, 512, 2.9), (64, 64, 2.9)],
)
def test_rows_to_nz_share_a_request_for_128_bytes_only_where_they_have_no_gap(width, pitch, row_cycles):
    latency = CHIP.cycles(CHIP.paths["gm_to_l1_nz"].latency_ns)
    cycles = mte2_cycles(ac.Nd2NzParams(512, width, pitch, 512))
    assert cycles == pytest.approx(512 * row_cycles + latency, rel=0.01)


def test_a_load_and_a_store_that_are_ready_at_once_go_in_program_order_whichever_flag_was_set_first():
    """Here that choice decides the steady state once L2 is full, and with it an eighth of the time."""

    def kernel(x, y, frees_first):
        pipe = ac.TPipe()
        loads, stores = (pipe.queue(position, 2, 1024, x.dtype) for position in (ac.VECIN, ac.VECOUT))
        for offset in range(0, x.size, 1024):
            ac.data_copy(loaded := loads.alloc(), x[offset:], 1024)
            loads.enque(loaded)
            loaded, result = loads.deque(), stores.alloc()
            ac.muls(result, loaded, 2, 1024)
            if frees_first:
                loads.free(loaded)
            stores.enque(result)
            if not frees_first:
                loads.free(loaded)
            ac.data_copy(y[offset:], result := stores.deque(), 1024)
            stores.free(result)

    one, other = (
        launch(kernel, floats(6 * MIB), floats(6 * MIB), frees_first, chip="310b").launches.duration_ps[0]
        for frees_first in (True, False)
    )
    assert one == pytest.approx(other, rel=1e-3)
