"""A program starts on an idle chip, and warms it as it runs."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from tests.rig import ROOT, ub

COLD = load_chip().task.cold
X = np.zeros(4096, np.float32)


@ac.kernel
def read(x):
    ac.data_copy(ub(0, 2048), x[ac.get_block_idx() * 2048 :], 2048)


@ac.kernel
def read_again(x):
    ac.data_copy(ub(0, 2048), x[ac.get_block_idx() * 2048 :], 2048)


def loop():
    for _ in range(3):
        read[2](X)


def test_by_default_only_the_first_launch_of_a_loop_reads_from_hbm():
    profile = aicprof.run(loop)
    assert profile.source.l2 == "cold"
    assert np.bincount(profile.counters.launch, profile.counters.hbm_bytes).tolist() == [X.nbytes, 0, 0]


def test_the_later_launches_of_a_loop_take_as_long_as_a_warm_launch():
    looped, warm = aicprof.run(loop), aicprof.run(lambda: read[2](X), l2="warm")
    first, *later = looped.launches.duration_ps.tolist()
    assert first == aicprof.run(lambda: read[2](X)).launches.duration_ps[0]
    assert later == [warm.launches.duration_ps[0]] * 2
    assert looped.counters.scalar_cycles[-2:].tolist() == warm.counters.scalar_cycles.tolist()
    assert aicprof.replay(looped).launches == looped.launches


def test_another_kernel_finds_the_data_in_l2_but_fetches_its_own_code():
    profile = aicprof.run(lambda: [kernel[2](X) for kernel in (read, read_again, read_again)])
    _, fetching, warm = profile.launches.duration_ps
    assert profile.launches.cold.tolist() == [1, 1, 0]
    fetch_ns = COLD.start_ns + COLD.per_core_ns + COLD.prologue_ns + 1000 * profile.launches.fetch_us[1]
    assert fetching - warm == pytest.approx(1000 * fetch_ns, abs=2)


def test_a_loop_over_a_loaded_kernel_warms_itself_too():
    cold, warm = (
        aicprof.load_kernel(ROOT / "tests/examples/scale.cpp", "scale<float>", **options)
        for options in ({}, {"l2": "warm"})
    )
    arguments = X, np.empty_like(X), 2.0, {"length": 4096, "tile": 2048}
    looped = aicprof.run(lambda: [cold[1](*arguments) for _ in range(2)])
    warm[1](*arguments)
    assert looped.launches.duration_ps.tolist() == [
        kernel.profile().launches.duration_ps[0] for kernel in (cold, warm)
    ]
