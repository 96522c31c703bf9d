"""A profile narrowed to some of its launches. Times keep their origin."""

import fnmatch
import re
from difflib import get_close_matches
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.model.application import CallTotals
from aicprof.profiler.model.profile import Launches, Links, Profile
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints

_Criterion = Literal["step", "device", "kernel"]
_MOST_STEPS_LISTED = 20
_TABLES_BY_LAUNCH = ("counters", "events", "marks", "readings", "transfers", "instruction_sums")


def of_step(profile: Profile, step: int) -> Profile:
    launches, source = profile.launches, profile.source.name
    chosen = launches.step == step
    if step >= 0 and chosen.any():
        return _narrowed(profile, chosen, "step", step)
    steps = np.unique(launches.step[launches.step >= 0])[:_MOST_STEPS_LISTED]
    if not len(steps):
        raise InputError(
            Message("there is no step {step}: {source} marks no steps", step=step, source=source)
        )
    raise InputError(
        Message(
            "there is no step {step}: {source} has steps {steps}",
            step=step,
            source=source,
            steps=listed(steps),
        )
    )


def of_device(profile: Profile, device: int) -> Profile:
    return _narrowed(profile, profile.launches.device == device, "device", device)


def of_kernels(profile: Profile, pattern: str) -> Profile:
    """Keeps the launches whose name or type contains `pattern`."""
    chosen = named(profile, f"*{pattern}*")
    if not chosen.any():
        raise InputError(
            Message(
                "no kernel of {source} has {pattern!r} in its name or type",
                source=profile.source.name,
                pattern=pattern,
            )
        )
    return _narrowed(profile, chosen, "kernel", pattern)


def of_named(profile: Profile, pattern: str) -> Profile:
    """Keeps the launches whose whole name or type matches `pattern`."""
    chosen = named(profile, pattern)
    if not chosen.any():
        nearest = get_close_matches(pattern, set(profile.launches.name), 2, cutoff=0)
        if len(nearest) == 2:
            suggestion = Message("{first} or {second}", first=nearest[0], second=nearest[1])
        else:
            suggestion = listed(nearest)
        raise InputError(
            Message(
                "{source} has no kernel {pattern!r}. Did you mean {suggestion}? * is any text",
                source=profile.source.name,
                pattern=pattern,
                suggestion=suggestion,
            )
        )
    return _narrowed(profile, chosen, "kernel", pattern)


def named(profile: Profile, pattern: str) -> Bools:
    """Which launches have this name or type, in any letter case. `*` stands for any text."""
    launches = profile.launches
    matches = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    names_and_types = zip(launches.name, launches.type, strict=True)
    return np.array([bool(matches(name) or matches(op_type)) for name, op_type in names_and_types], bool)


def _narrowed(profile: Profile, chosen: Bools, by: _Criterion, value: object) -> Profile:
    """Keeps the `chosen` launches, and the rows of all other tables that belong to them."""
    source = replace(profile.source, only=profile.source.only | {str(by): str(value)})
    if chosen.all():
        return replace(profile, source=source)
    launches = profile.launches.take(chosen)
    program = profile.program
    if program is not None:
        program = _with_launches(program, chosen)
    hazards = profile.hazards and tuple(
        hazard for hazard in profile.hazards if hazard.kernel in launches.name
    )
    narrowed = replace(
        profile,
        source=source,
        launches=launches,
        links=_links_of(profile, chosen),
        program=program,
        hazards=hazards,
        **_tables_of(profile, chosen),
    )
    return _with_host_narrowed(narrowed, by)


def _with_launches(program: Program, chosen: Bools) -> Program:
    """The program with only the chosen launches. Their instructions keep their numbers."""
    launches = tuple(program.launches[index] for index in np.flatnonzero(chosen))
    edges = np.sort([(block.start, block.stop) for launch in launches for block in launch.blocks], axis=None)

    def is_kept(instructions: Ints) -> Bools:
        is_within_a_block: Bools = np.searchsorted(edges, instructions, "right") % 2 == 1
        return is_within_a_block

    polls, rewrites = program.polls, program.rewrites
    return replace(
        program,
        calls=(),
        launches=launches,
        polls=polls.take(is_kept(polls.instruction)),
        rewrites=rewrites and rewrites.take(is_kept(rewrites.instruction)),
    )


def _tables_of(profile: Profile, chosen: Bools) -> dict[str, Any]:
    """The tables that have a column `launch`, by name, with only the rows of the chosen launches."""
    new_launch = _renumbering(chosen)
    tables = {}
    for name in _TABLES_BY_LAUNCH:
        table = getattr(profile, name)
        if len(table):
            kept = table.take(chosen[table.launch])
            tables[name] = kept.replace(launch=new_launch[kept.launch])
    return tables


def _links_of(profile: Profile, chosen: Bools) -> Links:
    new_event = _renumbering(chosen[profile.events.launch])
    links = profile.links.replace(
        source=new_event[profile.links.source], target=new_event[profile.links.target]
    )
    return links.take(links.target >= 0)


def _with_host_narrowed(profile: Profile, by: _Criterion) -> Profile:
    """Keeps the spans, arrows and samples from the time of the profile's launches.

    For chosen kernels, the only spans that stay are the calls that launched them.
    """
    launches, spans, arrows, samples = profile.launches, profile.spans, profile.arrows, profile.samples
    launching_spans = _launching_spans(launches)
    first_ps = np.append(spans.start_ps[launching_spans], launches.start_ps).min()
    last_ps = launches.end_ps.max()

    kept_spans = (spans.end_ps >= first_ps) & (spans.start_ps <= last_ps)
    kept_arrows = (first_ps <= arrows.from_ps) & (arrows.to_ps <= last_ps)
    kept_samples = (first_ps <= samples.time_ps) & (samples.time_ps <= last_ps)
    if by == "kernel":
        kept_spans.fill(False)
        kept_arrows.fill(False)
    elif by == "device":
        devices = (UNKNOWN, launches.device[0])
        kept_spans &= np.isin(profile.tracks.device[spans.track], devices)
        kept_samples &= np.isin(samples.device, devices)
    kept_spans[launching_spans] = True

    new_span = _renumbering(kept_spans)
    return replace(
        profile,
        launches=launches.replace(call=new_span[launches.call], operator=new_span[launches.operator]),
        spans=spans.take(kept_spans),
        arrows=arrows.take(kept_arrows),
        samples=samples.take(kept_samples),
        call_totals=CallTotals(),
    )


def _launching_spans(launches: Launches) -> Ints:
    spans = np.append(launches.call, launches.operator)
    return spans[spans >= 0]


def _renumbering(kept: Bools) -> Ints:
    """The new number of each row, or `UNKNOWN` if it is not kept. A spare entry maps `UNKNOWN` to itself."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, UNKNOWN), UNKNOWN)
