"""Quantities over time: those that were sampled, and those that a timeline of instructions gives."""

from collections.abc import Iterator

import numpy as np

from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Floats, Ints

_STEPS = 2000
_MOST_SERIES = 24


def counter_tracks(profile: Profile) -> Iterator[tuple[str, Ints, Floats]]:
    """Each has a name, and values that hold from their times on."""
    samples = profile.samples.take(np.argsort(profile.samples.time_ps, kind="stable"))
    series = [*dict.fromkeys(zip(samples.series, samples.device.tolist(), strict=True))]
    for name, device in series[:_MOST_SERIES]:
        own = samples.take((samples.series == name) & (samples.device == device))
        is_shared = sum(other == name for other, _ in series) > 1
        yield name + f", device {device}" * is_shared, own.time_ps, np.nan_to_num(own.value)
    if (program := profile.program) is None or not len(profile.events):
        return
    work = profile.events.take(profile.labels.role[profile.events.label] == Role.WORK)
    copies = work.take(np.isin(profile.lanes.pipe[work.lane], COPY_PIPES) & (work.end_ps > work.start_ps))
    sizes = np.array(
        [sum(each.total_bytes for each in program.global_operands(form)) for form in program.forms]
    )
    rates = sizes[program.instructions.form[copies.instruction]] / (copies.end_ps - copies.start_ps)
    if rates.any():
        times = np.append(copies.start_ps, copies.end_ps)
        order = np.argsort(times)
        moved = np.append(
            0, np.cumsum(np.cumsum(np.append(rates, -rates)[order])[:-1] * np.diff(times[order]))
        )
        edges = np.unique(np.linspace(times.min(), times.max(), _STEPS).astype(np.int64))
        gb_s = np.diff(np.interp(edges, times[order], moved)) / np.diff(edges) * 1000
        yield "global memory, GB/s", edges, np.append(gb_s.clip(0).round(), 0)
