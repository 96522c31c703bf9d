"""The verdict names what sets the time, on kernels whose time can be worked out by hand."""

import json

import numpy as np
import pytest

import aicprof
from aicprof import acl
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.profile import PS_PER_US, Counters, Launches, Profile, Source
from tests.rig import MHZ, finding, launch, source_at, ub

CHIP = load_chip("910b1")
COLD = CHIP.task.with_cold()


def bound(profile):
    return json.loads(aicprof.render(aicprof.analyze(profile, price=False), "json"))["bound"]


def exps(count):
    for _ in range(count):
        ac.exp(ub(0, 8192), ub(0, 8192), 8192)


@pytest.mark.parametrize("level", ["instruction", "task"])
def test_a_scalar_unit_that_only_starts_up_is_not_the_bound(level):
    analysis = aicprof.analyze(launch(exps, 1, level=level))
    assert analysis.metrics["aiv_scalar_ratio"] > 0.7
    assert "It is bound by task start-up," in analysis.verdict
    start_us = (COLD.start_ns + COLD.prologue_ns) / 1000 + analysis.profile.launches.fetch_us[0]
    assert analysis.bound_by.time_of("start-up") == pytest.approx(start_us, abs=0.001)


@pytest.mark.parametrize("level", ["instruction", "task"])
def test_one_core_with_all_the_work_is_called_that_and_not_start_up(level):
    verdict = aicprof.analyze(
        launch(lambda: exps(100 * (ac.get_block_idx() == 0)), blocks=8, level=level)
    ).verdict
    assert "bound by V (Vector)" in verdict
    assert "unequal work: 7 of the 8 Vector cores have none" in verdict
    assert "start-up" not in verdict


def test_idle_cores_are_not_averaged_with_one_that_has_half_the_work():
    passes = [100, 50, 0, 0, 0, 0, 0, 0]
    verdict = aicprof.analyze(launch(lambda: exps(passes[ac.get_block_idx()]), blocks=8)).verdict
    assert "unequal work: 6 of the 8 Vector cores have none" in verdict


@pytest.mark.parametrize("level", ["instruction", "task"])
def test_vector_cores_with_no_work_do_not_vote(level):
    @ac.kernel(mix=(1, 2))
    def loads(x):
        if ac.is_aic():
            for offset in range(0, x.size, 16384):
                ac.data_copy(ac.LocalTensor(ac.A1, 0, 16384, x.dtype), x[offset:], 16384)

    profile = aicprof.run(lambda: loads[1](np.zeros(1 << 20, np.float16)), level=level, l2="warm")
    analysis = aicprof.analyze(profile)
    assert analysis.metrics["aiv_scalar_ratio"] == pytest.approx(1)
    assert "It is bound by MTE2 (copies in)," in analysis.verdict
    assert "The Vector cores have no work" in aicprof.render(analysis, short=True)


def test_unequal_work_is_no_reason_on_a_kind_of_core_that_nothing_waits_for():
    @ac.kernel(mix=(1, 2))
    def loads(x):
        if ac.is_aic():
            for offset in range(0, x.size, 16384):
                ac.data_copy(ac.LocalTensor(ac.A1, 0, 16384, x.dtype), x[offset:], 16384)
        elif ac.get_block_idx() == 0:
            exps(70)

    analysis = aicprof.analyze(aicprof.run(lambda: loads[2](np.zeros(1 << 20, np.float16))), price=False)
    assert analysis.cores.query("core == 'aiv0'").aiv_time_us.item() > analysis.metrics["aicore_time_us"] / 2
    assert "It is bound by MTE2 (copies in) of the Cube cores" in analysis.verdict
    assert "unequal work" not in analysis.verdict


def test_copies_on_both_kinds_of_core_are_not_all_given_to_the_kind_with_more():
    @ac.kernel(mix=(1, 1))
    def in_turn(x):
        position, copies = (ac.A1, 48) if ac.is_aic() else (ac.VECCALC, 12)
        if ac.is_aic():
            ac.cross_core_wait_flag(0)
        for copy in range(copies):
            ac.data_copy(ac.LocalTensor(position, 0, 16384, x.dtype), x[copy * 16384 :], 16384)
        if ac.is_aiv():
            ac.cross_core_set_flag(2, ac.PIPE_MTE2, 0)

    analysis = aicprof.analyze(aicprof.run(lambda: in_turn[1](np.zeros(1 << 20, np.float16))), price=False)
    assert analysis.metrics["aic_mte2_time_us"] > 2 * analysis.metrics["aiv_mte2_time_us"]
    assert "It is bound by MTE2 (copies in), which" in analysis.verdict


def test_short_copies_that_are_each_waited_for_are_bound_by_their_latency():
    def chain(x):
        for row in range(100):
            ac.data_copy(ub(0, 8), x[row * 128 :], 8)
            ac.pipe_barrier(ac.PIPE_ALL)

    found = bound(launch(chain, np.zeros(100 * 128, np.float32)))
    latency_us = 100 * (CHIP.paths["gm_to_ub"].latency_ns + CHIP.hbm.latency_ns) / 1000
    assert found["parts"] == ["copy-latency"]
    assert found["critical_path_us"]["copy-latency"] == pytest.approx(latency_us, abs=0.001)
    assert found["gain_at_twice_the_speed_us"]["copy-latency"] == pytest.approx(latency_us / 2, abs=0.001)


def test_a_pipe_that_looks_full_with_overlapping_latencies_does_not_hide_the_scalar_unit():
    """Each call is issued in over 13 cycles and holds V for under 6, but its result takes 20 more."""

    def short_calls():
        tensor = ac.TPipe().buffer(ac.VECCALC, 500 * 64, ac.float32)
        for index in range(5000):
            ac.absolute(tensor[index % 500 * 64 :], tensor[index % 500 * 64 :], 64)

    analysis = aicprof.analyze(launch(short_calls, auto_sync=False), price=False)
    assert analysis.metrics["aiv_vec_ratio"] > 0.85
    assert "It is bound by S (scalar)," in analysis.verdict
    assert "loop" not in finding(analysis, "bound").advice


def test_two_pipes_that_are_both_full_are_named_together():
    """An Exp of 8192 floats holds V for 258 cycles, and a copy of 5504 floats holds MTE2 as long."""

    def both(x):
        for _ in range(400):
            ac.data_copy(ub(0x10000, 5504), x, 5504)
            ac.exp(ub(0, 8192), ub(0, 8192), 8192)

    found = bound(launch(both, np.zeros(5504, np.float32), l2="warm", auto_sync=False))
    assert set(found["parts"]) == {"V", "MTE2"}
    assert found["gain_of_the_first_two_us"] == pytest.approx(400 * 128 / MHZ, rel=0.02)


def test_cores_that_write_into_one_line_are_told_so_and_not_to_change_their_order():
    def results(y):
        for _ in range(16):
            ac.data_copy_pad(y[ac.get_block_idx() :], ub(0, 8), 1)

    analysis = aicprof.analyze(launch(results, np.zeros(48, np.float32), blocks=48))
    assert "bound by contention for the same lines of memory" in analysis.verdict
    assert "whole lines to write" in finding(analysis, "same-address").advice


def test_start_up_that_takes_most_of_the_time_is_named_though_cores_would_collide_without_it():
    def results(y):
        for step in range(16):
            ac.data_copy_pad(y[step * 128 + ac.get_block_idx() :], ub(0, 8), 1)

    assert bound(launch(results, np.zeros(16 * 128, np.float32), blocks=48))["parts"][0] == "start-up"


def test_start_up_that_saves_little_alone_is_named_with_the_part_that_takes_its_gain():
    def results(x, y):
        ac.data_copy(ub(0, 128), x[ac.get_block_idx() * 128 :], 128)
        ac.pipe_barrier(ac.PIPE_ALL)
        for row in range(2):
            ac.data_copy_pad(y[row * 128 + ac.get_block_idx() :], ub(0, 8), 1)

    profile = launch(results, *np.zeros((2, 48 * 128), np.float32), blocks=48)
    found = bound(profile)
    half_us = found["critical_path_us"]["start-up"] / 2
    assert found["parts"] == ["start-up", "same-address"]
    assert found["gain_at_twice_the_speed_us"]["start-up"] < half_us / 2
    assert found["gain_of_the_first_two_us"] == pytest.approx(half_us, rel=0.1)
    assert "data_copy_pad" in source_at(profile, finding(profile, "same-address").location)


def test_many_short_kernels_outweigh_the_longest_one():
    def main():
        ac.kernel(exps)[1](30)
        for index in range(8):
            body = lambda: exps(1)  # noqa: E731
            body.__name__ = f"short{index}"
            ac.kernel(body)[1]()

    verdict = aicprof.analyze(aicprof.run(main), price=False).verdict
    assert "The run is bound by task start-up," in verdict
    assert verdict.partition("The longest kernel, exps,")[2].count("bound by V (Vector)") == 1


def test_a_host_that_launches_more_slowly_than_the_kernel_runs_is_the_bound():
    """A launch takes the host 5 µs, and the kernel about 4."""

    def main():
        acl.init()
        acl.set_device(0)
        stream, kernel = acl.create_stream(), ac.kernel(exps)
        for _ in range(30):
            kernel[1, stream](20)
        acl.synchronize_stream(stream)

    analysis = aicprof.analyze(aicprof.run(main), price=False)
    assert "The run is bound by" in analysis.verdict
    assert "host" in analysis.bound_by.parts
    assert "host" in finding(analysis, "bound").advice


def test_the_next_block_of_a_mixed_kernel_waits_for_its_team_and_not_for_start_up():
    @ac.kernel(mix=(1, 1))
    def waves(x):
        block = ac.get_block_idx()
        if not ac.is_aic() and block < 24:
            exps(100)
        elif ac.is_aic():
            for _ in range(40 if block >= 24 else 1):
                ac.data_copy(ac.LocalTensor(ac.A1, 0, 256, x.dtype), x[block * 256 :], 256)

    path = aicprof.analyze(aicprof.run(lambda: waves[48](np.zeros(48 * 256, np.float16)))).critical_path
    assert path.by_part["V"] == pytest.approx(100 * 256 / MHZ, rel=0.01)


def test_whatif_takes_the_parts_that_a_verdict_names():
    profile = launch(exps, 1)
    before, after = (
        aicprof.analyze(run) for run in (profile, aicprof.whatif(profile, speed={"start-up": 4}))
    )
    start_us = (COLD.start_ns + COLD.prologue_ns) / 1000 + profile.launches.fetch_us[0]
    assert before.duration_us - after.duration_us == pytest.approx(0.75 * start_us, abs=0.001)


def test_a_single_element_access_gets_no_advice_about_a_loop():
    def scaled(x, factor):
        ac.data_copy(ub(0, 2048), x, 2048)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.muls(ub(0, 2048), ub(0, 2048), factor.get_value(0), 2048)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(x, ub(0, 2048), 2048)

    analysis = aicprof.analyze(launch(scaled, np.ones(2048, np.float32), np.ones(1, np.float32), l2="warm"))
    assert finding(analysis, "scalar-loops").status == "pass"
    assert not any("loop" in found.advice for found in analysis.findings if found.is_open)


def test_advice_about_a_loop_names_the_loop_even_where_it_is_in_the_caller():
    def store(tile, index):
        tile.set_value(index, 0)

    def kernel():
        for index in range(2000):
            store(ub(0, 2000), index)

    profile = launch(kernel)
    for rule in ("scalar-loops", "bound"):
        header = finding(profile, rule).advice.partition("the loop at ")[2].split()[0].rstrip(",")
        assert source_at(profile, header).strip() == "for index in range(2000):"


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_an_error_comes_before_all_else(format):
    def racing(x):
        ac.data_copy(ub(0, 64), x, 64)
        ac.exp(ub(0x1000, 64), ub(0, 64), 64)

    text = aicprof.render(launch(racing, np.zeros(64, np.float32)), format, short=True)
    assert text.lstrip("*").startswith("1 error")
    assert text.index("race") < text.index("(simulated)")


def measured(duration_us, *kinds, blocks=24):
    """Each kind of core is its time, and the ratio of each pipe that works."""
    pipes = ("scalar", "mte2", "mte1", "vec", "mac", "fixpipe", "mte3")
    columns = {
        f"{pipe}_{unit}": [time_us * ratios.get(pipe, 0) * scale for _, time_us, ratios in kinds]
        for pipe in pipes
        for unit, scale in (("us", 1), ("cycles", MHZ))
    }
    times_us = np.array([time_us for _, time_us, _ in kinds])
    counters = Counters(
        launch=0, kind=[kind for kind, *_ in kinds], time_us=times_us, cycles=times_us * MHZ, **columns
    )
    launches = Launches(name=["k"], start_ps=0, duration_ps=duration_us * PS_PER_US, blocks=blocks)
    return aicprof.analyze(Profile(Source("msprof", False), launches, counters)).bound


CUBE, VECTOR = CoreKind


@pytest.mark.parametrize(
    ("duration_us", "kinds", "said"),
    [
        (
            100,
            [(CUBE, 98, {"mac": 0.9, "mte2": 0.5}), (VECTOR, 98, {"scalar": 1})],
            "It is bound by M (Cube),",
        ),
        (100, [(CUBE, 98, {"mac": 0.9}), (VECTOR, 3, {"vec": 0.99})], "It is bound by M (Cube),"),
        (100, [(CUBE, 98, {"mac": 0.9, "mte2": 0.95})], "It is bound by MTE2 (copies in) and by M (Cube)."),
        (100, [(VECTOR, 98, {"mte2": 0.7, "vec": 0.1})], "It is bound by MTE2 (copies in),"),
        (100, [(VECTOR, 98, {"mte2": 0.45, "vec": 0.4})], "It saturates no pipe"),
        (100, [(VECTOR, 98, {"scalar": 0.95, "mte2": 0.1})], "It is bound by S (scalar),"),
        (100, [(CUBE, 98, {"scalar": 0.95, "mac": 0.2}), (VECTOR, 98, {"vec": 0.5})], "may only be waiting"),
        (3, [(VECTOR, 1, {"scalar": 0.9, "mte2": 0.2})], "It is bound by task start-up,"),
        (25, [(VECTOR, 5, {"vec": 0.9})], "mean core at work for only 20%"),
    ],
)
def test_counters_alone_name_only_what_they_show(duration_us, kinds, said):
    assert said in measured(duration_us, *kinds)
