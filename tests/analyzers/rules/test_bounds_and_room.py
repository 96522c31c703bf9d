"""A bound holds where its change lowers the floor, and padding is tried where UB is full."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.examples import matmul
from aicprof.reports.sections.plan import plan
from tests.rig import finding, launch

ROWS_OF_FULL_TILE = 96  # of 512 B: four such buffers fill UB


def duration_us(profile):
    return aicprof.analyze(profile).duration_us


def test_the_bound_of_a_small_block_of_c_is_no_less_than_what_a_large_one_gains(monkeypatch):
    def run():
        return aicprof.run(lambda: matmul.main(m=128, n=512, k=4096, cores=1), data=False, l2="warm")

    large = run()
    monkeypatch.setattr(matmul, "TILE_N", 32)
    small = run()
    found = finding(small, "cube-use")
    assert found.gain_basis == "at most"
    assert duration_us(small) > found.gain_us >= duration_us(small) - duration_us(large) > duration_us(large)


def by_columns(x, y, rows, pad):
    pipe, tile, pitch = ac.TPipe(), rows * 128, 16 + pad
    inputs, outputs = (pipe.queue(at, 2, rows * pitch * 8, x.dtype) for at in (ac.VECIN, ac.VECOUT))
    params = ac.UnaryRepeatParams(src_blk_stride=pitch, src_rep_stride=8 * pitch)
    for start in range(0, x.size, tile):
        ac.data_copy(a := inputs.alloc(), x[start:], tile)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        for column in range(16):
            ac.copy(b[column * rows * 8 :], a[column * 8 :], mask=64, repeat=rows // 8, params=params)
        outputs.enque(b)
        inputs.free(a)
        ac.data_copy(y[start:], b := outputs.deque(), tile)
        outputs.free(b)


def test_padding_that_does_not_fit_is_simulated_in_half_the_tile():
    x = np.zeros(16 * ROWS_OF_FULL_TILE * 128, np.float32)
    full = launch(by_columns, x, x.copy(), ROWS_OF_FULL_TILE, 0, l2="warm")
    padded = launch(by_columns, x, x.copy(), ROWS_OF_FULL_TILE // 2, 1, l2="warm")
    found = finding(full, "bank-conflicts")
    assert "Halve the tile. Pad each row by 32 B" in found.advice
    assert (found.gain_basis, found.worthwhile) == ("simulated", True)
    gained_us = duration_us(full) - duration_us(padded)
    assert found.gain_us == pytest.approx(gained_us, abs=0.05 * duration_us(full))


def test_a_change_that_gains_nothing_is_not_said_to_gain_zero_percent():
    def kernel(x):
        ac.pipe_barrier(ac.PIPE_MTE3)
        ac.data_copy(a := ac.TPipe().buffer(ac.VECCALC, 8192, x.dtype), x, 8192)
        ac.pipe_barrier(ac.PIPE_ALL)
        for _ in range(200):
            ac.exp(a, a, 8192)

    advice = finding(launch(kernel, np.zeros(8192, np.float32)), "synchronisation").advice
    assert advice.startswith("Not worth doing, as the time would stay the same")


def test_the_rows_of_an_empty_plan_do_not_begin_in_lower_case():
    analysis = aicprof.analyze(
        launch(lambda: ac.duplicate(ac.TPipe().buffer(ac.VECCALC, 64, np.float32), 1, 64))
    )
    texts = [row[-1] for row in plan(analysis).rows]
    assert any("of the critical path is start-up" in text for text in texts)
    assert not any(text[0].islower() for text in texts)


def test_a_host_that_is_only_next_in_line_is_not_given_a_share_of_the_path():
    evidence = finding(aicprof.run("streams", data=False), "bound").evidence
    assert "goes on V (Vector)" in evidence
    assert "of the host too" in evidence
