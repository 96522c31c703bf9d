"""A kernel that places its tensors in one buffer, and sets its own flags, gets a plan that holds."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from tests.rig import finding, launch

UB_FLOATS = 49152


def exponentials(x, y, tile, sets, in_place, has_barrier, strict_flag):
    whole = ac.TPipe().buffer(ac.VECCALC, UB_FLOATS, np.float32)
    events = ac.HardEvent
    for turn in range(sets):
        ac.set_flag(events.MTE3_MTE2, turn)
    for index in range(x.size // tile):
        turn = index % sets
        a = whole[turn * UB_FLOATS // 2 :]
        b = a if in_place else a[tile:]
        ac.wait_flag(events.MTE3_MTE2, turn)
        ac.data_copy(a, x[index * tile :], tile)
        ac.set_flag(events.MTE2_V, turn)
        ac.wait_flag(events.MTE2_V, turn)
        ac.exp(b, a, tile)
        ac.set_flag(events.V_MTE3, turn)
        ac.wait_flag(events.V_MTE3, turn)
        ac.data_copy(y[index * tile :], b, tile)
        ac.set_flag(events.MTE3_MTE2, turn)
        if has_barrier:
            ac.pipe_barrier(ac.PIPE_ALL)
        if strict_flag:
            ac.set_flag(getattr(events, strict_flag), 3)
            ac.wait_flag(getattr(events, strict_flag), 3)
    for turn in range(sets):
        ac.wait_flag(events.MTE3_MTE2, turn)


def run(tile=4096, sets=2, in_place=False, has_barrier=False, strict_flag=""):
    x = np.zeros(4 * UB_FLOATS, np.float32)
    return launch(exponentials, x, x.copy(), tile, sets, in_place, has_barrier, strict_flag, l2="warm")


def assert_predicts(flawed, rule, cured):
    found = finding(flawed, rule)
    before_us, after_us = (aicprof.analyze(profile).duration_us for profile in (flawed, cured))
    assert found.gain_basis == "simulated"
    assert found.gain_us == pytest.approx(before_us - after_us, rel=0.05)
    return found.advice


@pytest.mark.parametrize(("in_place", "tensors"), [(True, 1), (False, 2)])
def test_a_second_set_of_tensors_gains_what_was_predicted(in_place, tensors):
    advice = assert_predicts(run(sets=1, in_place=in_place), "double-buffering", run(in_place=in_place))
    assert f"takes {tensors * 4096 * 4:,} B" in advice


def test_the_tile_is_halved_where_a_second_set_does_not_fit():
    advice = assert_predicts(run(UB_FLOATS // 2, sets=1), "double-buffering", run(UB_FLOATS // 4))
    assert advice.startswith("Halve the tile. Alternate")


def test_two_sets_are_not_advised_where_there_are_two():
    assert "lternate between two" not in finding(run(), "double-buffering").advice


def test_a_second_set_is_not_called_useless_because_of_a_barrier():
    found = finding(run(sets=1, has_barrier=True), "double-buffering")
    assert found.is_open
    assert "a barrier on all pipes" in found.unplayed


def test_a_small_tile_grows_within_a_buffer_that_takes_all_of_ub():
    advice = assert_predicts(run(tile=512), "tile-size", run(tile=4096))
    assert advice.startswith("Make the tile 8 times as large")
    assert "do not enlarge them" in advice


def test_a_barrier_goes_and_not_the_flags_that_it_makes_needless():
    advice = assert_predicts(run(has_barrier=True), "synchronisation", run())
    assert "WaitFlag" not in advice


@pytest.mark.parametrize("event", ["MTE3_MTE2", "MTE3_S"])
def test_a_strict_flag_goes_and_not_the_flags_that_it_makes_needless(event):
    advice = assert_predicts(run(strict_flag=event), "synchronisation", run())
    assert advice.startswith(f"Remove the WaitFlag {event}")
    assert "Keep the other flags" in advice


def test_a_strict_flag_that_the_data_needs_stays():
    def kernel(x, y):
        a, events = ac.TPipe().buffer(ac.VECCALC, 4096, np.float32), ac.HardEvent
        for start in range(0, x.size, 4096):
            ac.data_copy(a, x[start:], 4096)
            ac.set_flag(events.MTE2_MTE3)
            ac.wait_flag(events.MTE2_MTE3)
            ac.data_copy(y[start:], a, 4096)
            ac.set_flag(events.MTE3_MTE2)
            ac.wait_flag(events.MTE3_MTE2)

    found = finding(launch(kernel, *np.zeros((2, 8 * 4096), np.float32)), "synchronisation")
    assert (found.status, found.gain_us) == ("pass", None)
