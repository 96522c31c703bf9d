"""In a mixed kernel, do the Cube and the Vector cores take turns, where they could work at once?"""

from collections import Counter

import numpy as np

from aicprof.analyzers.bound.wording import unequal_cores, unequal_work
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.busiest import SATURATED
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.metrics.meter import ratio_name, waiting_ratio
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.stages import RunAhead
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.table import Floats

NOTABLE = 0.1  # of core time
_OVERLAPPED = 0.25  # cores that work at once for this share of their time do not take turns
_ASK_EARLIER = Message(
    "Ask for the next product before you work on the last: call IterateAll<false> into a second slot of the "
    "workspace, and WaitIterateAll when you need it. Tile by tile, use Iterate<false>."
)
_ASK_FURTHER_AHEAD = Message(
    "The kernel already works between asking for a product and waiting for it, but not for long enough. "
    "Ask one more product ahead, into another slot of the workspace."
)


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
    if min(idle.values()) < NOTABLE:
        return passed(evidence)
    if balance := unequal_cores(kernel):
        return passed(evidence, Message("They wait for the busiest core."), unequal_work(balance))
    at_once = sum(_busiest_pipe_ratio(kernel, kind) for kind in CoreKind) - 1
    if at_once >= _OVERLAPPED:
        overlap = Message("They already work at once for at least {share} of it.", share=percent(at_once))
        return passed(evidence, overlap)
    labels, worst = kernel.profile.labels, int(waits[CoreKind.VECTOR].argmax())
    location = labels.location[worst]
    if kernel.runs_by_line[location] < 2:
        return passed(evidence, Message("Each waits only once, so there is no next tile to start."))
    change = RunAhead(location=location)
    advice = change.words
    if labels.parent[worst] == "Matmul":
        advice = _ASK_FURTHER_AHEAD if _works_before_waiting(kernel, location) else _ASK_EARLIER
    return Judgement(
        Status.WARN,
        sentences(evidence, Message("So they take turns.")),
        advice,
        location,
        stake_us=min(idle.values()) * kernel.time_us,
        trials=(Proposal(change),),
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
