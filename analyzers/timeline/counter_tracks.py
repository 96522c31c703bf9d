"""Quantities over time: those that were sampled, and those that a timeline of instructions gives."""

from collections.abc import Iterator

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.application import series_title
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import Floats, Ints

_STEPS = 2000
_MOST_SERIES = 24

Track = tuple[Message, Ints, Floats]  # its title, times in ps, and the value that holds from each time on


def counter_tracks(profile: Profile) -> Iterator[Track]:
    yield from _sampled(profile)
    if bandwidth := _global_memory_bandwidth(profile):
        yield bandwidth


def _sampled(profile: Profile) -> Iterator[Track]:
    samples = profile.samples.take(np.argsort(profile.samples.time_ps, kind="stable"))
    series = [*dict.fromkeys(zip(samples.series, samples.device.tolist(), strict=True))]
    for name, device in series[:_MOST_SERIES]:
        own = samples.take((samples.series == name) & (samples.device == device))
        title = series_title(name)
        if sum(other == name for other, _ in series) > 1:
            title = Message("{title}, device {device}", title=title, device=device)
        yield title, own.time_ps, np.nan_to_num(own.value)


def _global_memory_bandwidth(profile: Profile) -> Track | None:
    """Each copy is taken to move its bytes at an even rate."""
    program = profile.program
    if program is None or not len(profile.events):
        return None
    work = profile.events.take(profile.labels.role[profile.events.label] == Role.WORK)
    copies = work.take(np.isin(profile.lanes.pipe[work.lane], COPY_PIPES) & (work.end_ps > work.start_ps))
    form_bytes = np.array(
        [sum(operand.total_bytes for operand in program.global_operands(form)) for form in program.forms]
    )
    rates = form_bytes[program.forms_at(copies.instruction)] / (copies.end_ps - copies.start_ps)
    if not rates.any():
        return None
    changes_ps = np.append(copies.start_ps, copies.end_ps)
    order = np.argsort(changes_ps)
    times_ps, total_rates = changes_ps[order], np.cumsum(np.append(rates, -rates)[order])
    moved_bytes = np.append(0, np.cumsum(total_rates[:-1] * np.diff(times_ps)))
    edges_ps = np.unique(np.linspace(times_ps.min(), times_ps.max(), _STEPS).astype(np.int64))
    gb_s = np.diff(np.interp(edges_ps, times_ps, moved_bytes)) / np.diff(edges_ps) * 1000
    return Message("global memory, GB/s"), edges_ps, np.append(gb_s.clip(0).round(), 0)
