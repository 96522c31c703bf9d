"""Do many cores ask for one line of global memory at once? They are served one after the other."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.kernels.spacing import share_an_order
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.tiling import Stagger
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import Events, Profile
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.table import Ints
from aicprof.profiler.timing.requests import global_buffers

_COSTLY = 0.05  # of the time, which shorter turns would save
CROWD = 8  # cores
NOTABLE = 0.25  # of the copies


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown(Message("the address of each copy"), COLLECT_INSTRUCTIONS)
    bound, what_ifs = bound_of(kernel), kernel.timeline.what_ifs
    no_crowd = passed(Message("No line of global memory is requested by {count} cores at once.", count=CROWD))
    if what_ifs and not what_ifs.has_shared_lines:
        return no_crowd
    profile, launches = kernel.profile, kernel.launches
    is_hidden = bound is not None and bound.behind_start_up is Part.SAME_ADDRESS
    if is_hidden and what_ifs:
        profile = what_ifs.profile_with(Part.START_UP)
        launches = np.flatnonzero(profile.launches.name == kernel.name)
    form_ids, times_ps, sharers = _copies(profile, program, launches, chip.lines.size_bytes)
    saved_us = bound.gains_us.get(Part.SAME_ADDRESS, 0) if bound else 0
    is_costly = bound is not None and (
        Part.SAME_ADDRESS in bound.parts or saved_us >= _COSTLY * kernel.time_us
    )
    crowd = min(CROWD, max(2, int(sharers.max(initial=0)))) if is_costly else CROWD
    if not (is_crowded := sharers >= crowd).any():
        return no_crowd
    share = float(is_crowded.mean())
    evidence = Message(
        "{share} of the copies meet {cores:.0f} cores at one address.",
        share=percent(share),
        cores=sharers[is_crowded].mean(),
    )
    if is_hidden:
        evidence = sentences(evidence, Message("That is so once start-up is twice as fast."))
    if share < NOTABLE and not is_costly:
        return passed(evidence)
    line_on_path = bound.location(Part.SAME_ADDRESS) if bound and is_costly else None
    by_form_ps = np.bincount(form_ids[is_crowded], times_ps[is_crowded])
    longest_first = sorted(np.unique(form_ids[is_crowded]).tolist(), key=lambda index: -by_form_ps[index])
    meeting = [program.forms[index] for index in longest_first]
    worst = next((form for form in meeting if form.location == line_on_path), meeting[0])
    location = worst.location
    if any(operand.writes for operand in program.global_operands(worst)):
        advice = Message(
            "Several cores write into one line of {size_bytes} B, and take turns at it. "
            "Give each core whole lines to write, or let fewer cores each write more.",
            size_bytes=chip.lines.size_bytes,
        )
        return Judgement(Status.WARN, evidence, advice, location, kernel.time_us, part=Part.SAME_ADDRESS)
    if (loop := loop_around(kernel, location)) is None:
        return passed(evidence, Message("They are in no loop of the kernel's own, whose order could change."))
    if not share_an_order(kernel, worst):
        advice = Message(
            "The cores do not go through these addresses in one order, so another order would not keep them "
            "apart. If the data that they share fits on a core, let each core load it once, in large copies."
        )
        return Judgement(Status.WARN, evidence, advice, location, kernel.time_us, part=Part.SAME_ADDRESS)
    advice = Message("In {loop}, start block b of n at tile b × tiles / n, and wrap around.", loop=loop)
    judgement = fix(Status.WARN, evidence, advice, location, Stagger(location=location))
    return judgement._replace(part=Part.SAME_ADDRESS)


class _Copies(NamedTuple):
    """`sharers` is how many cores, its own included, have a copy that starts in its line while it runs."""

    form_ids: Ints
    times_ps: Ints
    sharers: Ints


def _copies(profile: Profile, program: Program, launches: Ints, line_bytes: int) -> _Copies:
    buffer_of = global_buffers(program)
    pipes = {form.pipe for form in compress(program.forms, buffer_of >= 0)}
    may_be_global = np.array([pipe in pipes for pipe in profile.lanes.pipe.tolist()], bool)
    events = Events.concat(profile.events.parts(profile.labels.kind == Kind.COPY, may_be_global))
    is_global = buffer_of[program.forms_at(events.instruction)] >= 0
    events = events.take(np.isin(events.launch, launches) & is_global)
    forms, offsets = program.forms_at(events.instruction), program.offsets_at(events.instruction)
    line_keys = offsets // line_bytes * len(program.buffers) + buffer_of[forms]
    _, line = np.unique(line_keys, return_inverse=True)
    _, moment = np.unique(np.append(events.start_ps, events.end_ps), return_inverse=True)
    # On one axis, with a stretch of its own for each line, so that only copies of one line overlap.
    start, end = line * len(moment) + moment.reshape(2, -1)
    core = profile.lanes.core[events.lane] * len(CoreKind) + profile.lanes.kind[events.lane]
    return _Copies(forms, events.end_ps - events.start_ps, _cores_that_overlap(start, end, core))


def _cores_that_overlap(start: Ints, end: Ints, core: Ints) -> Ints:
    """For each interval, how many different cores have one that overlaps it."""
    by_start, by_end = np.argsort(start), np.argsort(end)
    begun_before_its_end = np.searchsorted(start[by_start], end)
    over_by_its_start = np.searchsorted(end[by_end], start, "right")
    cores = np.ones_like(start)
    meets = begun_before_its_end - over_by_its_start > 1
    begun, over = begun_before_its_end[meets], over_by_its_start[meets]
    starters, enders = core[by_start], core[by_end]
    counts = np.zeros_like(begun)
    for number in np.unique(core[meets]):
        own_starts, own_ends = (np.append(0, np.cumsum(order == number)) for order in (starters, enders))
        counts += own_starts[begun] > own_ends[over]
    cores[meets] = counts
    return cores


RULE = Rule("same-address", judge, order=100, seen_in_copies=False)
