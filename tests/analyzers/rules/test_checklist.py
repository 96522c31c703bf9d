"""Each rule fires on a kernel with its flaw, and passes once its advice is followed."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from tests.rig import finding, launch, source_at, ub


def pipeline(x, tile=8192, buffers=2, spare=0, each_tile=None, shift=0, passes=2):
    pipe = ac.TPipe()
    tiles = pipe.queue(ac.VECIN, buffers, tile, x.dtype)
    unused = spare and pipe.buffer(ac.VECCALC, spare, x.dtype)
    for offset in range(shift, x.size - tile, tile):
        a = tiles.alloc()
        ac.data_copy(a, x[offset:], tile)
        tiles.enque(a)
        a = tiles.deque()
        for _ in range(passes):
            ac.exp(a, a, tile)
        if each_tile:
            each_tile(a)
        tiles.free(a)
    return unused


def run(**settings):
    return launch(lambda x: pipeline(x, **settings), np.zeros(1 << 19, np.float32))


def barrier(a):
    ac.pipe_barrier(ac.PIPE_ALL)


def scalar_read(a):
    a.get_value(0)


def scalar_loop(a):
    for index in range(512):
        a.set_value(index, 0)


def needless_barrier(a):
    ac.duplicate(ub(0x20000, 64), 0, 64)
    ac.pipe_barrier(ac.PIPE_V)  # needless
    ac.duplicate(ub(0x21000, 64), 0, 64)
    ac.pipe_barrier(ac.PIPE_V)
    ac.add(ub(0x20000, 64), ub(0x20000, 64), ub(0x21000, 64), 64)
    ac.pipe_barrier(ac.PIPE_V)


def short_rows(a):
    ac.duplicate(a, 0, mask=8, repeat=255, params=ac.UnaryRepeatParams(dst_rep_stride=1))


@pytest.mark.parametrize(
    ("rule", "flaw", "cure", "line", "advice"),
    [
        ("double-buffering", {"buffers": 1}, {"buffers": 3}, "pipe.queue", "2 buffers"),
        ("buffer-use", {"buffers": 1, "tile": 32768}, {"tile": 16384}, "pipe.queue", "Halve the tile"),
        ("buffer-use", {"spare": 30000}, {}, "unused =", "Shrink"),
        ("tile-size", {"tile": 512}, {"tile": 4096}, "data_copy", "8 times as large"),
        ("synchronisation", {"each_tile": barrier}, {}, "PIPE_ALL", "Replace it"),
        ("synchronisation", {"each_tile": scalar_read}, {}, "get_value", "Issue the next tile"),
        ("synchronisation", {"each_tile": needless_barrier}, {}, "# needless", "Remove"),
        ("shape", {"tile": 256, "shift": 8}, {"tile": 256}, "data_copy", "512 B"),
        ("shape", {"each_tile": short_rows}, {}, "mask=8", "Fill each repeat"),
    ],
)
def test_a_flaw_is_found_at_its_line(rule, flaw, cure, line, advice):
    flawed = run(**flaw)
    found = finding(aicprof.analyze(flawed, price=False), rule)
    assert found.status in ("warn", "fail")
    assert line in source_at(flawed, found.location)
    assert advice in found.advice
    assert finding(aicprof.analyze(run(**cure), price=False), rule).status == "pass"


@pytest.mark.parametrize(("kib", "status"), [(160, "warn"), (192, "pass")])
def test_a_buffer_that_stands_for_all_of_ub_is_not_called_too_large(kib, status):
    def kernel(x):
        tile = ac.TPipe().buffer(ac.VECCALC, kib * 256, x.dtype)
        for offset in range(0, x.size, 512):
            ac.data_copy(tile, x[offset:], 512)
            ac.pipe_barrier(ac.PIPE_ALL)

    profile = launch(kernel, np.zeros(16 * 512, np.float32))
    assert finding(aicprof.analyze(profile, price=False), "buffer-use").status == status


def test_small_copies_are_not_credited_with_the_time_of_large_ones():
    def kernel(x):
        for tile in range(16):
            ac.data_copy(ub(0, 32768), x[tile * 32768 :], 32768)
            for row in range(2):
                ac.data_copy(ub(0x20000 + 256 * row, 64), x[(2 * tile + row) * 1024 :], 64)

    profile = launch(kernel, np.zeros(16 * 32768, np.float32))
    found = finding(profile, "tile-size")
    large_copies_us = 16 * 32768 * 4 / profile.chip.paths["gm_to_ub"].bytes_per_cycle / profile.chip.clock_mhz
    assert (found.gain_us or 0) < profile.launches.duration_ps[0] / 1e6 - 0.9 * large_copies_us


def test_a_scalar_loop_is_the_bound():
    profile = run(each_tile=scalar_loop, passes=0)
    found = finding(profile, "bound")
    assert (found.status, "S (scalar)" in found.evidence) == ("fail", True)
    assert "set_value" in source_at(profile, found.location)


def test_a_saturated_pipe_on_few_cores_asks_for_more_and_they_help():
    few, more = (aicprof.analyze(aicprof.run("gelu", {"cores": cores})) for cores in (2, 8))
    assert "2 of 48" in finding(few, "bound").evidence
    assert more.duration_us < few.duration_us / 3


@pytest.mark.parametrize("params", [{"n": 64}, {"n": 64 * 480, "tile": 64, "cores": 480}])
def test_tiny_blocks_are_bound_by_their_start(params):
    assert "start-up" in aicprof.analyze(aicprof.run("add", params)).verdict


def test_tiles_that_the_cores_do_not_divide_unbalance_them():
    uneven, even = (aicprof.run("gelu", {"n": tiles * 8192, "cores": 8}, l2="warm") for tiles in (17, 16))
    assert "7 of the 8 Vector cores have on average 67%" in finding(uneven, "core-balance").evidence
    assert (finding(uneven, "core-balance").status, finding(even, "core-balance").status) == ("warn", "pass")


def test_a_tile_is_never_advised_to_outgrow_a_cores_share():
    profile = aicprof.run("add", {"n": 12 * 256, "tile": 256, "buffers": 1, "cores": 1})
    assert "12 times as large" in finding(profile, "tile-size").advice


def test_small_copies_that_hide_behind_compute_are_tried_as_fewer_calls_may_gain():
    small, large = (run(tile=tile, passes=12) for tile in (2048, 4096))
    found = finding(small, "tile-size")
    before_us, after_us = (aicprof.analyze(profile).duration_us for profile in (small, large))
    assert "hide behind V" in found.evidence
    assert found.gain_us == pytest.approx(before_us - after_us, rel=0.1)


def test_what_needs_instructions_is_unknown_at_task_level_and_says_what_to_collect():
    findings = aicprof.analyze(aicprof.run("gelu", level="task")).findings
    undecided = [found for found in findings if found.status == "unknown"]
    assert {found.rule for found in undecided} == {
        "buffer-use",
        "scratch-room",
        "tile-size",
        "synchronisation",
        "shape",
        "scalar-loops",
        "core-count",
        "l2-bypass",
        "l2-reuse",
        "same-address",
        "tails",
        *("scalar-waits", "scalar-arithmetic", "global-elements", "core-waits", "matmul-tiling"),
        *("repeated-loads", "needless-calls", "fusable-calls", "short-calls", "repeated-masks"),
    }
    assert all("--level instruction" in found.advice for found in undecided)


def test_of_several_kernels_the_one_at_fault_is_named():
    x = np.zeros(1 << 19, np.float32)

    def good(x):
        pipeline(x)

    def poor(x):
        pipeline(x, buffers=1)

    profile = aicprof.run(lambda: (ac.kernel(good)[1](x), ac.kernel(poor)[1](x)))
    assert finding(profile, "double-buffering").evidence.startswith("poor (")


def test_a_kernel_that_does_nothing_gets_a_checklist_with_every_rule():
    rules = set(aicprof.analyze(launch(lambda: None)).checklist.rule)
    assert rules >= {
        "buffer-use",
        "tile-size",
        "bank-conflicts",
        "double-buffering",
        "synchronisation",
        "shape",
        "core-balance",
        "bound",
    }
