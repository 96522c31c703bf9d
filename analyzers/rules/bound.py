"""Is what bounds the kernel a limit of the chip, or one that the kernel can lift?"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from aicprof.analyzers.bound import bound_of, bound_of_run
from aicprof.analyzers.bound.outside_kernels import TimeShares, mostly_outside_kernels
from aicprof.analyzers.bound.result import Bound
from aicprof.analyzers.bound.wording import may_only_wait, name_of, unequal_cores, unequal_work
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.breakdown import Breakdown, duration_us
from aicprof.analyzers.metrics.busiest import SATURATED
from aicprof.analyzers.metrics.glossary import COLLECT_BYTES, COLLECT_PIPES
from aicprof.analyzers.metrics.meter import ratio_name
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules import bound_remedies as remedies
from aicprof.analyzers.rules.rule import Judgement, Overall, Rule, Status, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind

_MOST_CORES = 0.75  # of the chip's: a kernel on more of them is not told to take the rest
_MOSTLY_UNEXPLAINED = 0.5  # of the task's time


def judge(kernel: Kernel) -> Judgement:
    if (bound := bound_of(kernel)) is None:
        return unknown(Message("how busy each pipe is"), COLLECT_PIPES)
    evidence, part = _evidence(kernel, bound), bound.first
    if doubt := _if_cores_only_wait(kernel, bound, evidence):
        return doubt
    if part is None:
        return Judgement(Status.WARN, evidence, remedies.OVERLAP_THE_PIPES, remedies=remedies.RULES_ON_WAITS)
    if part is Part.START_UP:
        return _of_start_up(kernel, bound, evidence)
    if part is Part.S:
        status = Status.FAIL if bound.share(part) >= SATURATED else Status.WARN
        advice, location = _for_scalar_unit(kernel, bound)
        return Judgement(status, evidence, advice, location, remedies=remedies.RULES_ON_SCALAR_WORK)
    if part is Part.SYNC_LATENCY and bound.location(part) in kernel.short_of_scratch:
        advice = Message("This call works in many short parts, and each waits for the one before.")
        return Judgement(Status.WARN, evidence, advice, bound.location(part), remedies=("scratch-room",))
    if part.pipe is not None and (more_cores := _more_cores(kernel, evidence)):
        return more_cores
    if part not in remedies.BY_PART and kernel.memory_share is None:
        advice = Message(
            "A busy copy pipe is not a fault if memory is at its limit. To judge that, {how}.",
            how=COLLECT_BYTES,
        )
        return Judgement(Status.UNKNOWN, evidence, advice)
    remedy = remedies.BY_PART.get(part, remedies.FOR_COPY_PIPES)
    advice = remedy.advice
    if bound.together_us and (second := remedies.BY_PART.get(bound.parts[1])):
        advice = sentences(
            advice, Message("That gains little unless this changes too: {advice}", advice=second.advice)
        )
    return Judgement(remedy.status, evidence, advice, bound.location(part), remedies=remedy.rules)


def _if_cores_only_wait(kernel: Kernel, bound: Bound, evidence: Message) -> Judgement | None:
    """The judgement if the busiest pipe may not be what sets the time."""
    if kernel.unexplained_share > _MOSTLY_UNEXPLAINED:
        cause = Message(
            "But the mean core runs for only {share} of the task.", share=percent(kernel.running_share)
        )
        stake_us = kernel.unexplained_share * kernel.time_us
        return Judgement(
            Status.WARN, sentences(evidence, cause), remedies.LOOK_AT_THE_CORES, stake_us=stake_us
        )
    if may_only_wait(kernel, bound):
        cause = Message("It may only be waiting for the other cores.")
        advice = Message("To tell its work from its waits, use aicprof run or msprof op simulator.")
        return Judgement(Status.UNKNOWN, sentences(evidence, cause), advice)
    if location := kernel.waits_for_the_clock:
        cause = Message(
            "It reads the clock again and again at {location}, so it waits for a time to pass.",
            location=location,
        )
        return Judgement(Status.PASS, sentences(evidence, cause), location=location)
    return None


def _evidence(kernel: Kernel, bound: Bound) -> Message:
    facts = []
    if bound.path:
        facts.append(_first_on_the_path(bound))
    elif busiest := kernel.busiest:
        metric = ratio_name(busiest.kind, busiest.pipe)
        facts.append(
            Message(
                "{pipe} is the busiest pipe: {metric} is {ratio:.2f}.",
                pipe=name_of(Part.of(busiest.pipe)),
                metric=metric,
                ratio=kernel.metrics[metric],
            )
        )
        if Part.START_UP in bound.parts:
            share = percent(bound.share(Part.START_UP))
            facts.append(Message("Start-up takes {share} of the task's time.", share=share))
    copies_matter = any(part in bound.parts for part in (Part.MEMORY, Part.MTE2, Part.MTE3, Part.FIX))
    if copies_matter and kernel.memory_share is not None:
        share = percent(kernel.memory_share)
        facts.append(Message("Over the whole task, memory moves {share} of what it can.", share=share))
    return sentences(*facts)


def _first_on_the_path(bound: Bound) -> Message:
    """The evidence on the first part, and on the second if they only gain together."""
    first = _on_the_path(bound, bound.parts[0])
    if not bound.together_us:
        return first
    second, gain = name_of(bound.parts[1], bound), duration(bound.together_us)
    return sentences(first, Message("With {part} too, it would save {gain}.", part=second, gain=gain))


def _on_the_path(bound: Bound, part: Part) -> Message:
    name, share = name_of(part, bound), percent(bound.share(part))
    if not bound.time_of(part):  # the path of an older trace does not show latency
        clause = Message("It is bound by {part}", part=name)
    elif part in (Part.MEMORY, Part.SAME_ADDRESS):
        clause = Message(
            "Copies take {share} of the critical path, and are held up by {part}", share=share, part=name
        )
    else:
        clause = Message("{share} of the critical path goes on {part}", share=share, part=name)
    if (gain_us := bound.gains_us.get(part)) is None:
        return Message("{clause}.", clause=clause)
    return Message(
        "{clause}: at twice the speed, that would save {gain}.", clause=clause, gain=duration(max(0, gain_us))
    )


def _of_start_up(kernel: Kernel, bound: Bound, evidence: Message) -> Judgement:
    if _runs_in_waves(kernel):
        advice = remedies.LAUNCH_FEWER_BLOCKS
        return Judgement(Status.WARN, evidence, advice, kernel.location, remedies=("core-count",))
    if cold_us := _cold_start_us(kernel):
        first_launch = Message(
            "Only a kernel's first launch pays {time} of the start-up, to fetch its code.",
            time=duration(cold_us),
        )
        evidence = sentences(evidence, first_launch)
    stake_us = bound.time_of(Part.START_UP)
    return Judgement(Status.WARN, evidence, remedies.LENGTHEN_THE_TASK, kernel.location, stake_us)


def _runs_in_waves(kernel: Kernel) -> bool:
    """Whether it has more blocks than the chip has cores."""
    chip = kernel.profile.chip
    if chip is None or not len(kernel.counters):
        return False
    cores = chip.core_count(CoreKind(kernel.counters.kind.min()))
    return int(kernel.profile.launches.blocks[kernel.launches].max()) > cores


def _cold_start_us(kernel: Kernel) -> float:
    """What a launch pays for being its kernel's first. 0 unless all of these pay it, on an idle chip."""
    chip, launches = kernel.profile.chip, kernel.profile.launches.take(kernel.launches)
    if chip is None or kernel.profile.source.l2 == "dirty" or not (launches.cold == 1).all():
        return 0
    cold = chip.task.cold
    cores = len(kernel.counters) / len(launches)
    fixed_us = (cold.start_ns + cold.prologue_ns + (cores - 1) * cold.per_core_ns) / 1000
    return fixed_us + kernel.fetch_us / len(launches)


def _for_scalar_unit(kernel: Kernel, bound: Bound) -> tuple[Message, Location | None]:
    """The advice and its line, by what the scalar unit does on the path."""
    location = bound.location(Part.S)
    if not bound.path or kernel.profile.program is None:
        return remedies.LOOK_AT_SCALAR_WORK, location
    time_ps = Counter[str]()
    for piece in bound.pieces(Part.S):
        time_ps[piece.name] += round(piece.time_ps)
    if max(time_ps, key=time_ps.__getitem__) == Kind.ISSUE.op:
        return Message("The scalar unit cannot issue fast enough: make fewer calls, each on more data."), None
    if (loop := loop_around(kernel, location)) is None:
        return Message("Compute these values on the host, and pass them in the tiling."), location
    return Message("Take scalar work out of {loop}, or do it with Vector instructions.", loop=loop), location


def _more_cores(kernel: Kernel, evidence: Message) -> Judgement | None:
    """The judgement if a pipe is the limit, and other cores have one to spare."""
    if balance := unequal_cores(kernel):
        evidence, advice = sentences(evidence, unequal_work(balance)), remedies.SHARE_THE_WORK
        return Judgement(Status.WARN, evidence, advice, kernel.location, remedies=("core-balance",))
    chip, counters = kernel.profile.chip, kernel.counters
    if chip is None or (counters.core < 0).any():
        return None
    kind = CoreKind(counters.kind.min())
    used, available = int(np.bincount(counters.launch[counters.kind == kind]).max()), chip.core_count(kind)
    if used > _MOST_CORES * available:
        return None
    few_cores = Message(
        "It runs on {used} of {available} {kind} cores.", used=used, available=available, kind=kind.label
    )
    evidence, advice = sentences(evidence, few_cores), remedies.LAUNCH_MORE_BLOCKS
    return Judgement(Status.WARN, evidence, advice, kernel.location, remedies=("core-count",))


def _overall(kernels: Sequence[Kernel], parts: Breakdown) -> Overall | None:
    """The time between kernels outweighs anything within them. So does start-up."""
    if shares := mostly_outside_kernels(parts):
        return Overall(_outside_kernels(shares))
    if not kernels:
        return None
    run = bound_of_run(kernels, duration_us(kernels[0].profile.launches)) if parts.free else None
    if run and Part.HOST in run.parts:
        is_next_in_line = run.together_us and run.parts[1] is Part.HOST  # and so hardly on the path yet
        evidence = _first_on_the_path(run) if is_next_in_line else _on_the_path(run, Part.HOST)
        return Overall(Judgement(Status.WARN, evidence, remedies.LOOK_AT_THE_HOST))
    bound = bound_of(kernels[0])
    return Overall() if bound and bound.first is Part.START_UP else None


def _outside_kernels(shares: TimeShares) -> Judgement:
    evidence = Message(
        "The chip computes for {computing} of the time, only communicates for {communicating}, "
        "and idles for {idle}.",
        computing=percent(shares.computing),
        communicating=percent(shares.only_communicating),
        idle=percent(shares.idle),
    )
    if shares.only_communicating > shares.idle:
        where_to_look = Message(
            "Look for a slow rank that this one waits for, and overlap the collectives with compute."
        )
    else:
        where_to_look = remedies.LOOK_AT_THE_HOST
    return Judgement(Status.WARN, evidence, sentences(Message("Faster kernels gain little."), where_to_look))


RULE = Rule("bound", judge, order=160, can_fail=True, proposes_a_change=False, overall=_overall)
