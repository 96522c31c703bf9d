"""A profile narrowed to some of its launches. Times keep their origin."""

import fnmatch
import re
from difflib import get_close_matches

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.model.application import CallTotals
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints


def of_step(profile: Profile, step: int) -> Profile:
    rows, steps = profile.launches.step == step, np.unique(profile.launches.step[profile.launches.step >= 0])
    if step < 0 or not rows.any():
        has = f"has steps {', '.join(map(str, steps[:20]))}" if len(steps) else "marks no steps"
        raise InputError(f"there is no step {step}: {profile.source.name} {has}")
    return _narrowed(profile, rows, "step", step)


def of_device(profile: Profile, device: int) -> Profile:
    return _narrowed(profile, profile.launches.device == device, "device", device)


def of_kernels(profile: Profile, pattern: str) -> Profile:
    """Those whose name or type holds `pattern`."""
    if not (rows := named(profile, f"*{pattern}*")).any():
        raise InputError(f"no kernel of {profile.source.name} has {pattern!r} in its name or type")
    return _narrowed(profile, rows, "kernel", pattern)


def of_named(profile: Profile, pattern: str) -> Profile:
    if not (rows := named(profile, pattern)).any():
        nearest = " or ".join(get_close_matches(pattern, set(profile.launches.name), 2, cutoff=0))
        raise InputError(
            f"{profile.source.name} has no kernel {pattern!r}. Did you mean {nearest}? * is any text"
        )
    return _narrowed(profile, rows, "kernel", pattern)


def named(profile: Profile, pattern: str) -> Bools:
    """The launches of this name or type, in any letter case. `*` stands for any text."""
    launches, matches = profile.launches, re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    return np.array(
        [any(map(matches, each)) for each in zip(launches.name, launches.type, strict=True)], bool
    )


def _renumbering(kept: Bools) -> Ints:
    """It maps -1 to -1 too."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, UNKNOWN), UNKNOWN)


def _narrowed(profile: Profile, rows: Bools, by: str, value: object) -> Profile:
    source = replace(profile.source, only=profile.source.only | {by: str(value)})
    if rows.all():
        return replace(profile, source=source)
    launches, launch, spans = profile.launches.take(rows), _renumbering(rows), profile.spans
    tables = {
        name: table.take(rows[table["launch"]]).replace(launch=launch[table["launch"]][rows[table["launch"]]])
        for name in ("counters", "events", "marks", "readings", "transfers", "instruction_sums")
        if len(table := getattr(profile, name))
    }
    event = _renumbering(rows[profile.events.launch])
    links = profile.links.replace(source=event[profile.links.source], target=event[profile.links.target])

    hosts = np.append(launches.call, launches.operator)
    first, last = np.append(spans.start_ps[hosts[hosts >= 0]], launches.start_ps).min(), launches.end_ps.max()
    kept = (spans.end_ps >= first) & (spans.start_ps <= last) & (by != "kernel")
    if by == "device":
        kept &= np.isin(profile.tracks.device[spans.track], (UNKNOWN, launches.device[0]))
    kept[hosts[hosts >= 0]] = True
    span, arrows, samples = _renumbering(kept), profile.arrows, profile.samples
    sampled = (first <= samples.time_ps) & (samples.time_ps <= last)
    if (program := profile.program) is not None:
        program = replace(
            program, calls=(), launches=tuple(program.launches[each] for each in np.flatnonzero(rows))
        )
    return replace(
        profile,
        source=source,
        launches=launches.replace(call=span[launches.call], operator=span[launches.operator]),
        links=links.take(links.target >= 0),
        spans=spans.take(kept),
        arrows=arrows.take((first <= arrows.from_ps) & (arrows.to_ps <= last) & (by != "kernel")),
        samples=samples.take(
            sampled & (np.isin(samples.device, (UNKNOWN, launches.device[0])) | (by != "device"))
        ),
        call_totals=CallTotals(),
        program=program,
        hazards=profile.hazards and tuple(each for each in profile.hazards if each.kernel in launches.name),
        **tables,
    )
