"""Skipping the periods of a steady state must give the times of running every one, to the last bit."""

import pickle

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.timing import timeline
from aicprof.profiler.timing.launches import Simulator
from tests.profiler.timing.looping import TROUBLES, looping_run
from tests.rig import launch, ub


def timed(profile):
    """All that the runs of the first launch hold, and the share of their copies that was skipped."""
    simulator = Simulator(profile.program, profile.chip)
    runs = [placement.run for placement in next(simulator.launches())]
    results = [(run.end, run.served.tobytes(), bytes(run.totals), run.signalled) for run in runs]
    return results, simulator.skipped_copies / sum(len(run.served) for run in runs)


@pytest.mark.parametrize("seed", range(3 * len(TROUBLES)))
def test_times_are_those_of_timing_every_instruction(seed, tmp_path):
    profile = looping_run(seed, tmp_path)
    results, _ = timed(profile)
    with unfolded():
        assert timed(profile) == (results, 0)
        every_event = aicprof.replay(profile).events.columns()
    assert all(np.array_equal(profile.events[name], column) for name, column in every_event.items())


@pytest.mark.parametrize("l2_tiles", [10_000, 1000])
def test_most_of_a_regular_loop_is_skipped_also_where_l2_fills_part_of_the_way(l2_tiles, tmp_path):
    def kernel(x):
        for tile in range(ac.get_block_idx(), 2000, 2):
            ac.data_copy(x[tile * 2048 :], ub(0, 2048), 2048)

    (tmp_path / "chip.toml").write_text(f'extends = "910b1"\nl2.size_bytes = {l2_tiles * 8192}')
    profile = launch(
        kernel, np.zeros(2000 * 2048, np.float32), blocks=2, chip=tmp_path / "chip.toml", data=False
    )
    assert profile.counters.hbm_bytes.sum() == max(0, 2000 - l2_tiles) * 8192
    _, skipped_share = timed(profile)
    assert skipped_share > 0.8


@pytest.mark.parametrize("seed", range(50, 50 + len(TROUBLES)))
def test_a_folded_timeline_gives_the_analysis_of_the_whole_one(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "_PART_EVENTS", 500)
    folded = looping_run(seed, tmp_path)
    first = aicprof.analyze(folded, price=False)
    report, path = aicprof.render(first, "json"), first.critical_path
    assert "whole" not in vars(folded.events._timeline)

    whole = replace(folded, events=folded.events.take(slice(None)), links=folded.links.take(slice(None)))
    second = aicprof.analyze(whole, price=False)
    assert aicprof.render(second, "json") == report
    assert path.rows_in(whole.events).tolist() == second.critical_path.rows_in(whole.events).tolist()
    assert pickle.loads(pickle.dumps(folded)) == whole
