"""How far a simulated time may be from the chip's, by the kind of launch."""

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import L2State

SHORT_US = 10
_MOST_ASSUMED = 0.2  # of the duration: the time between launches, which comes from assumed costs
KINDS = {  # by its key in the table `ranges` of a chip file
    "application": Message("a launch within an application"),
    "warm": Message("a warm Vector kernel"),
    "short": Message("a launch of under {limit} µs", limit=SHORT_US),
    "vector": Message("a Vector kernel"),
    "cube": Message("a Cube kernel"),
    "mixed": Message("a mixed kernel"),
    "triton": Message("a Triton kernel on one kind of core"),
    "triton_mixed": Message("a mixed Triton kernel"),
}
_KIND_OF_UNIT = {"AI_VECTOR_CORE": "vector", "AI_CORE": "cube", "MIX_AIC": "mixed"}


def kind_of(duration_us: float, unit: str, l2: L2State | None, is_triton: bool = False) -> str:
    """The key in `KINDS` of a simulated launch. `unit` is as in `Launches`."""
    if is_triton:
        return "triton_mixed" if unit == "MIX_AIC" else "triton"
    if l2 == "dirty":
        return "application"
    if l2 == "warm" and unit == "AI_VECTOR_CORE":  # no other kind was measured warm
        return "warm"
    # No mixed launch that was measured is short.
    return "short" if duration_us < SHORT_US and unit != "MIX_AIC" else _KIND_OF_UNIT[unit]


def duration_range_us(profile: Profile, duration_us: float | None) -> tuple[float, float] | Message | None:
    """What a simulated run would probably take on a chip, or why that is not known. None for any other run.

    The time between launches is taken as exact.
    """
    chip, launches = profile.chip, profile.launches
    if not profile.is_modelled or not chip or not duration_us:
        return None
    if profile.source.uncounted:
        return Message("scalar arithmetic was not counted")
    times_us = launches.duration_ps / PS_PER_US
    of_triton = _rows_of_triton(profile)
    kinds = [
        kind_of(time_us, launches.unit[row], profile.source.l2, row in of_triton)
        for row, time_us in enumerate(times_us)
    ]
    if not chip.ranges:
        return Message("there are too few measurements of the chip {chip}", chip=chip.name)
    if unchecked := [kind for kind in kinds if kind not in chip.ranges]:
        return Message(
            "{kind} has not been measured on the chip {chip}", kind=KINDS[unchecked[0]], chip=chip.name
        )
    if times_us.sum() < (1 - _MOST_ASSUMED) * duration_us:
        return Message("much of it lies between launches, where the costs are assumed")
    factors = np.array([chip.ranges[kind] for kind in kinds])
    low, high = duration_us + times_us @ (factors - 1) * min(1, duration_us / times_us.sum())
    return float(low), float(high)


def _rows_of_triton(profile: Profile) -> set[int]:
    launches = profile.program.launches if profile.program else ()
    return {row for row, launch in enumerate(launches) if launch.triton}
