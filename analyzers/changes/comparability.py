"""Why two profiles may not be compared. A gate on their difference then cannot pass."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.kernels import step_ratio
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.clock import conversion_clock_mhz
from aicprof.profiler.model.profile import COMMUNICATION, Profile

_SAME_CLOCK = 0.02
_MANY_KERNELS = 10  # with fewer, the number of blocks says little about the chip
_REORDERED = 0.05  # of the launches: those of different streams may swap places from run to run

_L2_STATES = {"warm": Message("warm"), "cold": Message("cold"), "dirty": Message("dirty")}


def require_idle_chip_against_msprof_op(simulated: Profile, measured: Profile, name: str) -> None:
    """msprof op empties L2 before it measures a launch, so the difference would not be the model's error."""
    if measured.source.format != "msprof_op" or measured.source.simulated:
        return
    if simulated.source.l2 in ("warm", "dirty"):
        raise InputError(
            Message(
                "{trace} was recorded with --l2 {state}, but msprof op measures each launch on an idle chip: "
                "record it with --l2 cold",
                trace=name,
                state=simulated.source.l2,
            )
        )
    if (simulated.launches.cold == 0).any():
        raise InputError(
            Message(
                "{trace} launches a kernel again, which then finds the chip warm, but msprof op measures "
                "each launch on an idle chip: record one launch of each kernel",
                trace=name,
            )
        )


def advice_on_l2(base: Analysis, new: Analysis) -> Message | None:
    """A warning, if a run that did not start dirty is set against what may be a task of an application.

    The measured profile then has more kernels than the simulated one, or it was narrowed to some.
    """
    measured, simulated = sorted((base, new), key=lambda side: side.profile.source.simulated)
    source, state = measured.profile.source, simulated.profile.source.l2
    if source.simulated or source.format == "msprof_op" or state in (None, "dirty"):
        return None
    if "kernel" not in source.only and len(measured.kernel_groups) <= len(simulated.kernel_groups):
        return None
    return Message(
        "The simulated run was recorded with --l2 {state}. If the measured task ran within an application, "
        "it found L2 full of other tasks' data: record the run with --l2 dirty.",
        state=state,
    )


def obstacles(base: Analysis, new: Analysis) -> Iterator[Message]:
    """Each reason why the two may not be compared."""
    before, after = base.profile.source, new.profile.source
    if before.model and after.model and before.model != after.model:
        yield Message(
            "The two were simulated with different versions of the timing model, {base} and {new}, so the "
            "change is not only the kernel's. Record both with one aicprof.",
            base=before.model,
            new=after.model,
        )
    elif before.model and after.model and before.uncounted != after.uncounted:
        yield Message(
            "Scalar arithmetic was counted in only one of the two. Record both with the same compiler."
        )
    if different_chips := _different_chips(base, new):
        yield different_chips
    if before.l2 and after.l2 and before.l2 != after.l2:
        yield Message(
            "The base started with a {base} L2, and the new one with a {new} one.",
            base=_L2_STATES[before.l2],
            new=_L2_STATES[after.l2],
        )
    if not after.simulated and not before.simulated and (missing := _missing_end(base.profile, new.profile)):
        yield Message(
            "The new profile seems to be cut short: it lacks the last {missing:,} of the base's kernel "
            "launches. If they were removed on purpose, record a new base.",
            missing=missing,
        )


def _different_chips(base: Analysis, new: Analysis) -> Message | None:
    """A sentence, if the chips differ. Most real profiles name none, but its clock and cores still show."""
    base_chip, new_chip = base.profile.source.chip, new.profile.source.chip
    has_many_kernels = min(len(base.kernel_groups), len(new.kernel_groups)) >= _MANY_KERNELS
    if not (base_chip and new_chip) and has_many_kernels:
        base_chip, new_chip = (side.roofs_chip.name if side.roofs_chip else None for side in (base, new))
    if base_chip and new_chip and base_chip != new_chip:
        return Message("The two ran on different chips: {base} and {new}.", base=base_chip, new=new_chip)
    if base.profile.source.simulated or new.profile.source.simulated:
        return None
    base_mhz, new_mhz = _clock_mhz(base.profile), _clock_mhz(new.profile)
    if abs(new_mhz / base_mhz - 1) > _SAME_CLOCK:
        return Message(
            "The two ran on different chips: one at {base_mhz:,.0f} MHz, and one at {new_mhz:,.0f} MHz.",
            base_mhz=base_mhz,
            new_mhz=new_mhz,
        )
    return None


def _clock_mhz(profile: Profile) -> float:
    for mhz in (conversion_clock_mhz(profile), profile.launches.clock_mhz):
        if (mhz > 0).any():
            return float(np.median(mhz[mhz > 0]))
    return np.nan


def _missing_end(base: Profile, new: Profile) -> int:
    """How many launches the new profile lacks, if it is the base's beginning and nothing else."""
    before, after = (side.launches.name[side.launches.unit != COMMUNICATION] for side in (base, new))
    missing = round(len(before) * min(1, step_ratio(base, new))) - len(after)
    strangers = (Counter(after) - Counter(before[: len(after)])).total()
    is_beginning = strangers <= _REORDERED * min(len(after), missing)
    return missing if missing > 0 and is_beginning else 0
