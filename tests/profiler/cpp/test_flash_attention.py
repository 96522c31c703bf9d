import aicprof
from tests.rig import finding


def test_the_example_is_right_and_gains_when_the_cube_core_works_ahead():
    """Its own main checks the result."""
    in_turns, ahead = (aicprof.run("flash_attention", {"HEADS": 1, "AHEAD": steps}) for steps in (0, 1))
    assert in_turns.program.hazards == ahead.program.hazards == ()
    assert finding(in_turns, "core-waits").status == "warn"
    before_us, after_us = (aicprof.analyze(profile, price=False).duration_us for profile in (in_turns, ahead))
    assert after_us < 0.8 * before_us
