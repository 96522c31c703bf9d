"""How long a simulated run takes from each state in which it can find L2."""

from functools import partial

from msgspec.structs import replace

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.workers import runs_at_once, side_by_side
from aicprof.profiler.edits.whatif import program_and_chip
from aicprof.profiler.model.chip import MODEL
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import L2_STATES, L2State
from aicprof.profiler.timing.tables import times_us

_TITLE = Message("simulation of the other states of L2")


def duration_by_l2_us(profile: Profile) -> dict[L2State, float] | None:
    """The run's own state has the profile's duration, and the other two are simulated.

    None unless simulating the profile again would give its own times: it must hold its whole program, and
    come from today's timing model.
    """
    own_us = duration_us(profile.launches)
    if own_us is None or profile.program is None or profile.source.only or profile.source.model != MODEL:
        return None
    program, chip = program_and_chip(profile)
    others = [replace(program, l2=state) for state in L2_STATES if state != program.l2]
    with progress.doing(_TITLE):
        times = side_by_side(
            partial(times_us, chip=chip), others, runs_at_once(program.instruction_count), _TITLE
        )
    by_state = {other.l2: run_us for other, (run_us, _) in zip(others, times, strict=True)}
    return {state: by_state.get(state, own_us) for state in L2_STATES}
