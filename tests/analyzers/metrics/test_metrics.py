import pytest

import aicprof
from aicprof.analyzers.metrics.glossary import MEANINGS
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Counters, Events, Labels, Lanes, Launches, Profile, Source

US = 10**6


@pytest.fixture(scope="module")
def analysis():
    """At 1 cycle a µs. Core 0 copies over 0-60, computes over 40-80, and writes over 80-100."""
    busy = {"mte2": [60, 30, 10], "vec": [40, 20, 10], "mte3": [20, 0, 0], "scalar": [5, 5, 5]}
    counters = Counters(
        launch=[0, 0, 1],
        kind=CoreKind.VECTOR,
        core=[0, 1, 0],
        cycles=[100, 50, 50],
        time_us=[100, 50, 50],
        bank_conflict_cycles=[4, 0, 0],
        group_conflict_cycles=[10, 0, 0],
        gm_bytes=[90e6, 30e6, 60e6],
        **{f"{pipe}_{unit}": values for pipe, values in busy.items() for unit in ("cycles", "us")},
    )
    lanes = Lanes(
        kind=CoreKind.VECTOR, core=[0, 0, 0, 1, 1], pipe=[Pipe.MTE2, Pipe.V, Pipe.MTE3, Pipe.MTE2, Pipe.V]
    )
    spans = [(0, 60), (0, 40), (40, 80), (80, 100), (0, 30), (30, 50), (150, 160), (150, 160)]
    events = Events(
        launch=[0, 0, 0, 0, 0, 0, 1, 1],
        lane=[0, 1, 1, 2, 3, 4, 0, 1],
        label=[0, 1, 0, 0, 0, 0, 0, 0],
        start_ps=[start * US for start, _ in spans],
        end_ps=[end * US for _, end in spans],
    )
    launches = Launches(name=["a", "b"], start_ps=[0, 150 * US], duration_ps=[120 * US, 50 * US])
    labels = Labels(name=["work", "wait"], role=[Role.WORK, Role.WAIT])
    return aicprof.analyze(
        Profile(Source("test", True), launches, counters, lanes, labels, events, chip=load_chip())
    )


@pytest.mark.parametrize(
    ("name", "whole", "first_launch", "first_core"),
    [
        ("aiv_mte2_ratio", 100 / 200, 90 / 150, 0.6),
        ("mte2_ratio", 100 / 200, 90 / 150, 0.6),
        ("aiv_time_us", 75 + 50, 75, 100),
        ("aiv_vec_time_us", 30 + 10, 30, 40),
        ("parallelism", 190 / 200, 170 / 150, 1.2),
        ("parallelism_limit", 190 / 100, 170 / 90, 2),
        ("overlap_ratio", (20 + 0 + 10) / (40 + 20 + 10), 20 / 60, 20 / 40),
        ("aiv_vec_bank_cflt_ratio", 4 / 200, 4 / 150, 0.04),
        ("aiv_vec_bankgroup_cflt_ratio", 10 / 200, 10 / 150, 0.1),
        ("bank_conflict_ratio", 14 / 70, 14 / 60, 14 / 40),
        ("gm_bandwidth_gb_s", 900, 1000, 750),
        ("bandwidth_ratio", 900 / 1800, 1000 / 1800, 750 / 1800),
    ],
)
def test_each_metric_for_the_profile_a_launch_and_a_core(analysis, name, whole, first_launch, first_core):
    found = analysis.metrics[name], analysis.kernels[name][0], analysis.cores[name][0]
    assert found == pytest.approx((whole, first_launch, first_core))


def test_the_duration_runs_from_the_first_start_to_the_last_end(analysis):
    assert (analysis.duration_us, *analysis.breakdown_us) == (200, 170, 0, 0, 30)


def test_every_metric_has_a_meaning_and_every_null_a_reason(analysis):
    assert MEANINGS.keys() == {"duration_us", *analysis.metrics}
    assert analysis.null_reasons.keys() == {name for name, value in analysis.metrics.items() if value is None}
    assert analysis.null_reasons["aic_mte2_ratio"] == "no Cube core ran"
