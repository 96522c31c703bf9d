"""Every run here also passes the example's own check against numpy."""

import pytest

import aicprof
from sample_traces.write import SAMPLES
from tests.rig import ROOT, finding


@pytest.mark.parametrize("n", [1, 15, 16, 4097, 100_003])
@pytest.mark.parametrize(("tile", "buffers", "cores"), [(4096, 2, 8), (1000, 1, 3), (77, 3, 50)])
def test_add_moves_every_element_once_for_any_n(n, tile, buffers, cores):
    profile = aicprof.run("add", {"n": n, "tile": tile, "buffers": buffers, "cores": cores})
    assert profile.counters.gm_bytes.sum() == 3 * 2 * n


def test_double_buffering_cuts_gelu_by_at_least_30_percent():
    change = aicprof.diff(*(aicprof.run("gelu", {"buffers": count}) for count in (1, 2)))
    assert change.duration_us.percent <= -30
    assert (change.base.findings[1].rule, finding(change.new, "double-buffering").status) == (
        "double-buffering",
        "pass",
    )


def test_padding_takes_transposes_conflicts_from_over_half_to_under_a_quarter():
    plain, padded = (aicprof.analyze(aicprof.run("transpose", {"pad": pad})) for pad in (0, 1))
    assert plain.metrics["bank_conflict_ratio"] > 0.5
    assert padded.metrics["bank_conflict_ratio"] < 0.25
    assert padded.duration_us < plain.duration_us
    assert (finding(plain, "bank-conflicts").status, finding(padded, "bank-conflicts").status) == (
        "fail",
        "pass",
    )


def test_softmax_takes_a_last_tile_of_fewer_rows():
    profile = aicprof.run("softmax", {"rows": 77, "cols": 192, "tile_rows": 20})
    assert profile.counters.gm_bytes.sum() == 2 * 77 * 192 * 4


def test_matmul_runs_on_cube_cores_at_a_fractal_a_cycle():
    analysis = aicprof.analyze(aicprof.run("matmul"))
    assert analysis.profile.counters.mac_cycles.sum() == pytest.approx(64**3, rel=0.05)
    assert 0 < analysis.metrics["aic_mte2_ratio"] < 1
    assert analysis.metrics["aiv_mte2_ratio"] is None


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_trace_is_what_the_engine_writes_today(name):
    assert aicprof.load(ROOT / "sample_traces" / f"{name}.json") == aicprof.run(*SAMPLES[name])
