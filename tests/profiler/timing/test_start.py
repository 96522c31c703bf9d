"""What a core does before its first instruction, and the vendor's code behind each call."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip
from tests.rig import launch, ub

CHIP = load_chip()
FETCH = CHIP.task.fetch


def one_call(trips=1):
    for _ in range(trips):
        ac.exp(ub(0, 64), ub(0, 64), 64)


def three_calls():
    ac.exp(ub(0, 64), ub(0, 64), 64)
    ac.ln(ub(0, 64), ub(0, 64), 64)
    ac.exp(ub(0, 64), ub(0, 64), 64)


def fetch_ns(body, *args, **options):
    return 1000 * launch(body, *args, **options).launches.fetch_us[0]


def test_the_wait_for_code_follows_the_places_in_the_source_and_not_the_trips():
    assert fetch_ns(one_call) == pytest.approx(FETCH.code_bytes.call / 1024 * FETCH.kib_ns, abs=0.01)
    assert fetch_ns(one_call, 100) == fetch_ns(one_call)
    assert fetch_ns(three_calls) == pytest.approx(3 * fetch_ns(one_call), abs=0.01)


def test_a_few_cores_share_the_misses_and_many_wait_for_each_other():
    one, four, all_cores = (fetch_ns(one_call, blocks=blocks) for blocks in (1, 4, 48))
    assert four < one / 2 < one < all_cores


def test_code_is_nearer_within_an_application_and_is_there_in_a_loop():
    cold, dirty, warm = (fetch_ns(one_call, l2=l2) for l2 in ("cold", "dirty", "warm"))
    assert (dirty, warm) == (pytest.approx(FETCH.from_l2 * cold, abs=0.01), 0)


def test_only_the_first_block_of_a_core_waits_for_code():
    def cold_adds_us(blocks):
        cold, warm = (launch(one_call, blocks=blocks, l2=l2) for l2 in ("cold", "warm"))
        return aicprof.analyze(cold).duration_us - aicprof.analyze(warm).duration_us

    assert cold_adds_us(4 * 48) == pytest.approx(cold_adds_us(48), abs=0.001)


def test_the_wait_for_code_is_start_up_and_no_scalar_time():
    cold, warm = (launch(three_calls, l2=l2) for l2 in ("cold", "warm"))
    assert cold.counters.scalar_us - warm.counters.scalar_us == pytest.approx(
        CHIP.task.cold.prologue_ns / 1000
    )
    task = CHIP.task.with_cold()
    start_us = (task.start_ns + task.prologue_ns) / 1000 + cold.launches.fetch_us[0]
    assert aicprof.analyze(cold).bound_by.time_of("start-up") == pytest.approx(start_us, abs=0.001)


def test_a_cold_mixed_launch_waits_for_each_of_its_ai_cores():
    profile = aicprof.run(lambda: ac.kernel(mix=(1, 2))(lambda: None)[10]())
    assert profile.launches.fetch_us[0] == pytest.approx(10 * FETCH.mixed_ns / 1000)


def test_a_tensor_of_a_pipe_costs_the_scalar_unit_more_than_one_at_a_fixed_address():
    def kernel(has_pipe):
        tensor = ac.TPipe().buffer(ac.VECCALC, 64, np.float32) if has_pipe else ub(0, 64)
        for _ in range(10):
            ac.duplicate(tensor, 0, 64)

    fixed, of_pipe = (launch(kernel, has_pipe).counters.scalar_cycles[0] for has_pipe in (False, True))
    calls = CHIP.scalar.call_cycles
    assert of_pipe - fixed == pytest.approx(calls.buffer + 10 * calls.tensor, abs=0.01)
