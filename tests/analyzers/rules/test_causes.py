"""A rule tries its fix before it passes, and the plan credits a gain to its cause."""

import aicprof
from tests.analyzers.rules.test_gains import scaled
from tests.rig import finding

SHORT = 48 * 4096 * 8


def test_half_the_cores_are_tried_where_copies_are_the_work_and_start_up_is_long():
    found = finding(scaled(SHORT, cores=48), "core-count")
    before_us, after_us = (aicprof.analyze(scaled(SHORT, cores)).duration_us for cores in (48, 24))
    assert found.gain_basis == "simulated"
    assert abs(found.gain_us - (before_us - after_us)) < 0.05 * before_us
    assert "Launch 24 blocks" in found.advice


def test_the_gain_of_equal_shares_is_not_credited_to_the_number_of_cores():
    analysis = aicprof.analyze(scaled(SHORT, cores=24, first_shares=2, exps=4))
    gains_us = {found.rule: found.gain_us for found in analysis.findings}
    assert gains_us["core-count"] > gains_us["core-balance"]
    assert analysis.plan.steps[0].rule == "core-balance"


def test_a_barrier_is_tried_though_overlap_seems_to_have_little_to_gain():
    flawed, cured = (scaled(1 << 16, cores=1, exps=40, barrier=barrier) for barrier in (1, 0))
    found = finding(flawed, "synchronisation")
    before_us, after_us = (aicprof.analyze(profile).duration_us for profile in (flawed, cured))
    assert found.gain_basis == "simulated"
    assert abs(found.gain_us - (before_us - after_us)) < 0.01 * before_us
