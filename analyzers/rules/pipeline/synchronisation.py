"""Does the kernel wait more than its data needs it to?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.bound import WORTH_OVERLAPPING, bound_of, overlap_pays
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import beside_compute_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.analyzers.rules.scalar.scalar_waits import is_vector_wait
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.barriers import DropSync, ReduceSync, narrow_safely
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.strict_flags import needless_strict_flags
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import BETWEEN_CORES, Kind, Role

SEVERE = 0.3  # of core time that overlap could save
NOTABLE = 0.05  # of core time
IN_A_LOOP = 2  # times for each block


class _Stall(NamedTuple):
    """A barrier on all pipes, or a wait for a copy. Both stop the scalar unit, and so all issue."""

    name: str
    parent: str
    location: Location
    is_barrier: bool
    runs: int
    share: float  # of core time


def judge(kernel: Kernel) -> Judgement:
    if kernel.profile.program is None:
        return unknown(Message("flags and barriers"), COLLECT_INSTRUCTIONS)
    stalls = _stalls_in_loops(kernel)
    needless = [hazard for hazard in kernel.hazards if hazard.kind == "needless-sync" and not hazard.silenced]
    needless.sort(key=lambda hazard: -hazard.count)
    stricter = _stricter_waits(kernel)
    if stalls and (costly := _of_stalls(kernel, stalls, needless, stricter)):
        return costly
    if needless:
        return _of_needless_calls(kernel, needless, stricter)
    if stricter:  # no hazard names it, so the rule warns only if that gains
        first = stricter[0]
        return Judgement(Status.PASS, first.message, location=first.location, trials=(_instead(stricter),))
    if stalls:
        return _of_slight_stalls(kernel, stalls)
    barriers = sum(
        runs for form, runs in kernel.counts.items() if form.kind in (Kind.PIPE_BARRIER, Kind.SYNC_ALL)
    )
    return passed(
        counted(
            "The kernel has {count:,} barrier of its own, and nothing in a loop stalls issue.",
            "The kernel has {count:,} barriers of its own, and nothing in a loop stalls issue.",
            barriers,
        )
    )


def _stalls_in_loops(kernel: Kernel) -> list[_Stall]:
    """The costliest first. Waits for other cores and a library call's barriers do not count.

    They stop all issue too, but no flag can stand in for them.
    """
    labels = kernel.profile.labels
    runs, shares = kernel.scalar_stalls()
    can_be_replaced = ~np.isin(labels.kind, (*BETWEEN_CORES, Kind.SYNC_ALL)) & ~is_vector_wait(kernel)
    is_stall = np.isin(labels.role, (Role.WAIT, Role.BARRIER)) & can_be_replaced & (shares > 0)
    stalls = (
        _Stall(
            labels.name[label],
            labels.parent[label],
            labels.location[label],
            is_barrier=bool(labels.role[label] == Role.BARRIER),
            runs=int(runs[label]),
            share=float(shares[label]),
        )
        for label in np.flatnonzero(is_stall & (runs >= IN_A_LOOP * len(kernel.blocks)))
    )
    return sorted(stalls, key=lambda stall: -stall.share)


def _stricter_waits(kernel: Kernel) -> list[Hazard]:
    """The waits in loops that can go in place of the calls that the hazards name, the most frequent first."""
    if (known := kernel.profile.hazards) is None or kernel.profile.chip is None:
        return []
    if any(hazard.kind == "needless-sync" and hazard.silenced for hazard in kernel.hazards):
        return []  # the author has looked at the flags, and wants them
    least_runs = IN_A_LOOP * len(kernel.blocks)
    return needless_strict_flags(kernel.editor(), kernel.name, kernel.counts, known, least_runs)


def _of_stalls(
    kernel: Kernel, stalls: list[_Stall], needless: list[Hazard], stricter: list[Hazard]
) -> Judgement | None:
    """The judgement if the costliest stall keeps the pipes from an overlap that would pay."""
    worst, bound = stalls[0], bound_of(kernel)
    is_bound_by_latency = bound is not None and bool({Part.COPY_LATENCY, Part.SYNC_LATENCY} & {*bound.parts})
    would_pay = overlap_pays(kernel) or (is_bound_by_latency and worst.share >= WORTH_OVERLAPPING)
    if worst.share < NOTABLE or not would_pay or (loop := loop_around(kernel, worst.location)) is None:
        return None
    if needless and worst.is_barrier and not _can_go(kernel, worst.location, needless):
        return None  # the gain of the needless calls must not be credited to a barrier that has to stay
    if not worst.is_barrier and any(hazard.location == worst.location for hazard in (*needless, *stricter)):
        return None  # the wait can simply go, and that is simulated
    evidence = _how_long(worst)
    stake_us = sum(stall.share for stall in stalls) * kernel.time_us
    if not worst.is_barrier:
        advice = Message(
            "Issue the next tile's copy before this wait, or load these values once before {loop}.", loop=loop
        )
        return Judgement(Status.WARN, evidence, advice, worst.location, stake_us)
    status = Status.FAIL if kernel.hideable_share >= SEVERE else Status.WARN
    advice = Message("Replace it with a queue, or with a flag between the two pipes that share the data.")
    worst_first = sorted(needless, key=lambda hazard: hazard.location != worst.location)
    barriers = tuple(stall.location for stall in stalls if stall.is_barrier)
    trials = [Proposal(ReduceSync(tuple(worst_first), barriers), label=Message("fewer flags"))]
    waits = {form.location for form in kernel.counts if form.kind is Kind.WAIT_FLAG}
    if any(hazard.location in waits for hazard in needless):  # perhaps only the barrier makes them needless
        trials.append(Proposal(ReduceSync((), barriers), label=Message("the flags kept")))
    if stricter:
        trials.append(_instead(stricter))
    return Judgement(status, evidence, advice, worst.location, stake_us, tuple(trials))


def _of_slight_stalls(kernel: Kernel, stalls: list[_Stall]) -> Judgement:
    """It passes, unless the loop is faster in simulation with narrower barriers."""
    worst = stalls[0]
    if not worst.is_barrier or worst.share < NOTABLE:
        return passed(
            Message(
                "Issue stops {runs:,} times at {location}, but overlap has little to gain.",
                runs=worst.runs,
                location=worst.location,
            )
        )
    change = ReduceSync((), tuple(stall.location for stall in stalls if stall.is_barrier))
    return Judgement(Status.PASS, _how_long(worst), location=worst.location, trials=(Proposal(change),))


def _how_long(stall: _Stall) -> Message:
    return Message(
        "{stall} stops all issue {runs:,} times, for {share} of core time.",
        stall=_named(stall),
        runs=stall.runs,
        share=percent(stall.share),
    )


def _named(stall: _Stall) -> Message:
    if stall.is_barrier:
        return Message("A barrier on all pipes")
    if stall.parent:
        return Message(
            "A wait of the scalar unit ({name}, inside {call})", name=stall.name, call=stall.parent
        )
    return Message("A wait of the scalar unit ({name})", name=stall.name)


def _can_go(kernel: Kernel, barrier: Location, needless: Sequence[Hazard]) -> bool:
    is_needless = any(hazard.location == barrier for hazard in needless)
    return is_needless or narrow_safely(kernel.editor(), barrier) is not None


def _of_needless_calls(kernel: Kernel, needless: list[Hazard], stricter: list[Hazard]) -> Judgement:
    first, *others = needless
    facts = [first.message, counted("It runs {count:,} time.", "It runs {count:,} times.", first.count)]
    if others:
        facts.append(counted("Likewise {count:,} more call.", "Likewise {count:,} more calls.", len(others)))
    status = Status.WARN if first.count >= IN_A_LOOP * len(kernel.blocks) else Status.PASS
    trials = [Proposal(DropSync(tuple(needless)), label=Message("those calls removed"))]
    if stricter:
        facts.append(
            Message(
                "If they stay, {call} at {location} orders nothing.",
                call=stricter[0].sync,
                location=stricter[0].location,
            )
        )
        trials.append(_instead(stricter))
    return Judgement(status, sentences(*facts), first.advice, first.location, trials=tuple(trials))


def _instead(stricter: list[Hazard]) -> Proposal:
    change, location = DropSync(tuple(stricter)), stricter[0].location
    advice = sentences(
        change.words, Message("Keep the other flags and barriers, as they then order the data.")
    )
    return Proposal(change, advice, Message("the wait at {location} removed", location=location), location)


RULE = Rule("synchronisation", judge, order=30, can_fail=True, headroom_us=beside_compute_us)
