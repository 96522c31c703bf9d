"""In a mixed kernel, do the Cube and the Vector cores take turns, where they could work at once?"""

from collections import Counter

import numpy as np

from aicprof.analyzers.bound.wording import unequal_cores, unequal_work
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.busiest import SATURATED
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.metrics.meter import ratio_name, waiting_ratio
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.advice import is_called
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, listed, sentences
from aicprof.profiler.edits.stages import deeper_pipeline
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.table import Floats

NOTABLE = 0.1  # of core time
_OVERLAPPED = 0.25  # cores that work at once for this share of their time do not take turns


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("flags between cores"), COLLECT_INSTRUCTIONS)
    blocks = Counter(block.kind for block in kernel.blocks)
    if len(blocks) == 1:
        return passed(Message("The kernel has only one kind of core."))
    waits = {kind: _waits_by_label(kernel, kind) for kind in CoreKind}
    # The scalar unit waits while its pipes still work, so a wait counts only as far as they are idle.
    idle = {kind: min(waits[kind].sum(), 1 - _busiest_pipe_ratio(kernel, kind)) for kind in CoreKind}
    evidence = Message(
        "Cube cores wait for others for {cube_share} of their time, and Vector cores for {vector_share}.",
        cube_share=percent(idle[CoreKind.CUBE]),
        vector_share=percent(idle[CoreKind.VECTOR]),
    )
    waiting = [kind for kind in CoreKind if idle[kind] >= NOTABLE]
    evidence = sentences(evidence, *(_longest_wait(kernel, kind, waits[kind]) for kind in waiting))
    is_one_to_one = blocks[CoreKind.CUBE] == blocks[CoreKind.VECTOR]
    if (
        is_one_to_one
        and idle[CoreKind.CUBE] >= NOTABLE
        and (kernel.metrics["aiv_vec_ratio"] or 0) >= SATURATED
    ):
        advice = Message(
            "Declare the kernel __mix__(1, 2), and give each of the two Vector cores half of a tile."
        )
        stake_us = min(idle[CoreKind.CUBE], 0.5) * kernel.time_us
        return Judgement(Status.WARN, evidence, advice, kernel.location, stake_us)
    if len(waiting) == 1:
        other = CoreKind.VECTOR if waiting == [CoreKind.CUBE] else CoreKind.CUBE
        evidence = sentences(evidence, Message("So the {kind} cores set the pace.", kind=other.label))
    if not waiting or min(idle.values()) < WORTHWHILE:
        return passed(evidence)
    if balance := unequal_cores(kernel):
        return passed(evidence, Message("They wait for the busiest core."), unequal_work(balance))
    location = kernel.profile.labels.location[int(waits[CoreKind.VECTOR].argmax())]
    if kernel.runs_by_line[location] < 2:
        return passed(evidence, Message("Each waits only once, so there is no next tile to start."))
    asks_ahead = _works_before_waiting(kernel, location) or is_called(kernel, "WaitIterateAll")
    change = deeper_pipeline(kernel.editor(), location, asks_ahead)
    judgement = Judgement(Status.PASS, evidence, location=location, trials=(Proposal(change),))
    if len(waiting) == 1:
        return judgement
    at_once = sum(_busiest_pipe_ratio(kernel, kind) for kind in CoreKind) - 1
    if at_once >= _OVERLAPPED:
        overlap = Message("They already work at once for at least {share} of it.", share=percent(at_once))
        return judgement._replace(evidence=sentences(evidence, overlap))
    return judgement._replace(
        status=Status.WARN,
        evidence=sentences(evidence, Message("So they take turns.")),
        advice=change.words,
        stake_us=min(idle.values()) * kernel.time_us,
    )


def _longest_wait(kernel: Kernel, kind: CoreKind, waits: Floats) -> Message:
    labels, worst = kernel.profile.labels, int(waits.argmax())
    location = labels.location[worst]
    if call := labels.parent[worst]:
        return Message(
            "{kind} cores wait longest at {location}, inside {call}.",
            kind=kind.label,
            location=location,
            call=call,
        )
    forms = (form for form in kernel.counts if form.kind is Kind.CROSS_CORE_WAIT_FLAG)
    ids = sorted({form.flag.id for form in forms if form.flag and form.location == location})
    return counted(
        "{kind} cores wait longest at {location}, for flag {ids}.",
        "{kind} cores wait longest at {location}, for flags {ids}.",
        len(ids),
        kind=kind.label,
        location=location,
        ids=listed(ids),
    )


def _waits_by_label(kernel: Kernel, kind: CoreKind) -> Floats:
    """For each label, the share of their time for which these cores wait there for other cores."""
    _, shares = kernel.scalar_stalls(kind)
    return np.where(kernel.profile.labels.kind == Kind.CROSS_CORE_WAIT_FLAG, shares, 0)


def _works_before_waiting(kernel: Kernel, location: Location) -> bool:
    """Whether, in a Vector core, Vector work mostly lies between a request and the wait on that line."""
    program = kernel.profile.program
    if program is None:
        return False
    works = np.array([form.pipe is Pipe.V and form.role is Role.WORK for form in program.forms])
    asks = np.array([form.kind is Kind.CROSS_CORE_SET_FLAG for form in program.forms])
    waits = np.array(
        [form.kind is Kind.CROSS_CORE_WAIT_FLAG and form.location == location for form in program.forms]
    )
    codes = [program.code_of(block) for block in kernel.blocks if block.kind is CoreKind.VECTOR]
    relevant = {code: code.form[(works | asks | waits)[code.form]] for code in set(codes)}
    forms = np.concatenate([relevant[code] for code in codes])
    before_waits = forms[:-1][waits[forms[1:]]]
    return bool(works[before_waits].sum() > asks[before_waits].sum())


def _busiest_pipe_ratio(kernel: Kernel, kind: CoreKind) -> float:
    metrics, pipes = kernel.metrics, set(kind.pipes) - {Pipe.S}
    return max((metrics[ratio_name(kind, pipe)] or 0) - waiting_ratio(metrics, pipe) for pipe in pipes)


RULE = Rule("core-waits", judge, order=32)
