"""How far a simulated time may be from the chip's, by the kind of launch."""

import numpy as np

from aicprof.analyzers.quantities import duration
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.program import L2State
from aicprof.profiler.model.table import Floats

SHORT_US = 10
_MOST_ASSUMED = 0.2  # of the duration: the time between launches, which comes from assumed costs
# Measured Triton kernels take this long for each set of a flag between cores, by any core (docs/accuracy.md).
FLAG_US = 0.019
_NOTABLE = 0.1  # of the duration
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
    return float(low), float(max(high, duration_us + _longer_for_flags_us(profile).sum()))


def limit_of_flags(profile: Profile, duration_us: float | None) -> Message | None:
    """Says so if Triton kernels set flags between cores faster than measured ones do."""
    if not profile.is_modelled or not duration_us:
        return None
    longer_us = float(_longer_for_flags_us(profile).sum())
    if longer_us < _NOTABLE * duration_us:
        return None
    return Message(
        "Expect about {time} on a chip, as measured Triton kernels pass one flag between cores in {ns} ns. "
        "The simulation lacks that limit, so larger blocks gain more than it shows.",
        time=duration(duration_us + longer_us),
        ns=round(FLAG_US * 1000),
    )


def _rows_of_triton(profile: Profile) -> set[int]:
    launches = profile.program.launches if profile.program else ()
    return {row for row, launch in enumerate(launches) if launch.triton}


def _longer_for_flags_us(profile: Profile) -> Floats:
    """For each launch of a Triton kernel, by how much its flags alone would outlast it."""
    program, longer_us = profile.program, np.zeros(len(profile.launches))
    if program and (rows := _rows_of_triton(profile)):
        is_set = np.array([form.kind is Kind.CROSS_CORE_SET_FLAG for form in program.forms], bool)
        for row in rows:
            flags = program.form_counts(program.launches[row].blocks)[is_set].sum()
            longer_us[row] = max(0, flags * FLAG_US - profile.launches.duration_ps[row] / PS_PER_US)
    return longer_us
