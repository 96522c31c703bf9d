"""What a piece of advice is worth: its simulated gain or, failing that, the most that it can gain."""

from collections.abc import Sequence
from math import floor
from typing import NamedTuple

from aicprof.analyzers.bound import bound_of, is_bound_only_by
from aicprof.analyzers.bound.result import GLOBAL_COPIES, WITHIN_COPIES
from aicprof.analyzers.checklist.trials import SimulatedGain, TrialResult
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import above_floor_us, on_its_cores_us
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement, Proposal, Rule, Status, passed
from aicprof.analyzers.timeline.what_ifs import FACTOR
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.editor import CannotSimulateError, PointlessError

_AS_GOOD = 0.01  # of the kernel's time: an earlier trial asks less of the author
_NO_CHANGE = 0.0005  # of the kernel's time: less would be written as 0.0%


class Estimate(NamedTuple):
    """`unplayed` says why the advice was not simulated. `best` is its best trial, if that is worthwhile."""

    judgement: Judgement
    gain_us: float | None = None
    worthwhile: bool | None = None
    unplayed: Message | None = None
    best: SimulatedGain | None = None


def estimate_gain(
    kernel: Kernel, judgement: Judgement, results: Sequence[TrialResult], seen_in_copies: bool
) -> Estimate:
    """The judgement with the advice and the gain of its best trial. There is a result for each trial."""
    simulated = [
        (trial, result)
        for trial, result in zip(judgement.trials, results, strict=True)
        if isinstance(result, SimulatedGain)
    ]
    if not simulated:
        return _without_a_gain(
            judgement, [result for result in results if isinstance(result, CannotSimulateError)]
        )
    most_us, margin_us = max(result.own_us for _, result in simulated), _AS_GOOD * kernel.time_us
    trial, best = next((trial, result) for trial, result in simulated if result.own_us >= most_us - margin_us)
    evidence = sentences(judgement.evidence, _compared(judgement.trials, results))
    if abs(best.own_us - best.gain_us) > margin_us:
        difference = Message(
            "The launches change by {own} and the whole run by {whole}, "
            "as they wait for the host or a copy, or run side by side.",
            own=duration(abs(best.own_us)),
            whole=duration(abs(best.gain_us)),
        )
        evidence = sentences(evidence, difference)
    least_us = WORTHWHILE * kernel.time_us
    worthwhile, advice = best.own_us >= least_us, trial.advice or best.change.words
    judgement = judgement._replace(
        status=_status_after(judgement.status, worthwhile),
        evidence=evidence,
        advice=advice,
        location=trial.location or judgement.location,
    )
    if worthwhile:
        return Estimate(judgement, best.gain_us, worthwhile=True, best=best)
    if abs(best.own_us) < least_us and (reason := _blind_spot(kernel, seen_in_copies)):
        advice = Message(
            "The model sees little gain, but it cannot tell, because {reason}. Try it on a chip: {advice}",
            reason=reason,
            advice=advice,
        )
        return Estimate(judgement._replace(advice=advice))
    share = percent(abs(best.own_us) / kernel.time_us)
    if abs(best.own_us) < _NO_CHANGE * kernel.time_us:
        advice = _changes_nothing(advice)
    elif best.own_us >= 0:
        advice = Message(
            "Not worth doing, as it would gain only {share}: {advice}", share=share, advice=advice
        )
    else:
        advice = Message("Not worth doing, as it would cost {share}: {advice}", share=share, advice=advice)
    return Estimate(judgement._replace(advice=advice), best.gain_us, worthwhile=False)


def _changes_nothing(advice: Message) -> Message:
    return Message("Not worth doing, as the time would stay the same: {advice}", advice=advice)


def _without_a_gain(judgement: Judgement, refusals: Sequence[CannotSimulateError]) -> Estimate:
    reason = refusals[0].message
    if all(isinstance(refusal, PointlessError) for refusal in refusals):
        return Estimate(passed(judgement.evidence, Message("No change helps, as {reason}.", reason=reason)))
    return Estimate(judgement, unplayed=reason)


def _status_after(status: Status, worthwhile: bool) -> Status:
    """A rule that passed warns if one of its trials pays. One that failed only warns if none does."""
    if worthwhile and status is Status.PASS:
        return Status.WARN
    if not worthwhile and status is Status.FAIL:
        return Status.WARN
    return status


def _blind_spot(kernel: Kernel, seen_in_copies: bool) -> Message | None:
    """Why the model may miss a gain. docs/accuracy.md has the steps that gain on a chip, and not here."""
    if kernel.profile.source.uncounted:
        return Message("scalar arithmetic was not counted")
    if not seen_in_copies and is_bound_only_by(kernel, *GLOBAL_COPIES, *WITHIN_COPIES):
        return Message("it misses such gains in kernels that are bound by copies")
    return None


def _compared(trials: Sequence[Proposal], results: Sequence[TrialResult]) -> Message | None:
    """A sentence on each of several trials. Of those that cannot be simulated, only the first has one."""
    if len(trials) == 1:
        return None
    outcomes, has_refusal = [], False
    for trial, result in zip(trials, results, strict=True):
        if isinstance(result, SimulatedGain):
            time = duration(abs(result.own_us))
            if result.own_us >= 0:
                outcomes.append(Message("With {trial} it gains {time}.", trial=trial.label, time=time))
            else:
                outcomes.append(Message("With {trial} it costs {time}.", trial=trial.label, time=time))
        elif not has_refusal:
            has_refusal = True
            outcomes.append(
                Message(
                    "With {trial} there is no estimate, as {reason}.",
                    trial=trial.label,
                    reason=result.message,
                )
            )
    return sentences(*outcomes)


def bounded(rule: Rule, kernel: Kernel, estimate: Estimate, priced: bool) -> Estimate:
    """The estimate of a fix that was not simulated, with the most that it can gain as its stake."""
    stake_us = _stake_us(rule, kernel, estimate.judgement, priced)
    judgement = estimate.judgement._replace(stake_us=floor(stake_us * 10_000) / 10_000)
    if stake_us >= WORTHWHILE * kernel.time_us or kernel.profile.source.uncounted:
        return estimate._replace(judgement=judgement)
    if stake_us < _NO_CHANGE * kernel.time_us:
        advice = _changes_nothing(judgement.advice)
    else:
        advice = Message(
            "Not worth doing, as it would gain at most {share}: {advice}",
            share=percent(stake_us / kernel.time_us),
            advice=judgement.advice,
        )
    return estimate._replace(
        judgement=judgement._replace(status=Status.WARN, advice=advice), worthwhile=False
    )


def _stake_us(rule: Rule, kernel: Kernel, judgement: Judgement, priced: bool) -> float:
    """The least of all the limits on the gain."""
    limits_us = []
    if judgement.stake_us is not None:
        limits_us.append(judgement.stake_us)
    if rule.headroom_us:
        limits_us.append(rule.headroom_us(kernel))
    if not limits_us:
        path = kernel.path.by_line if kernel.path else []
        limits_us.append(sum(share.time_us for share in path if share.location == judgement.location))
    if judgement.part and (bound := bound_of(kernel)):
        limits_us.append(bound.time_of(judgement.part))
    if judgement.part and priced and (what_ifs := kernel.timeline.what_ifs):
        # Each doubling of the part's speed saves at most half as much as the last.
        first_doubling_us = what_ifs.gain([judgement.part], kernel.name) * kernel.time_us
        limits_us.append(first_doubling_us * FACTOR / (FACTOR - 1))
    if judgement.location != kernel.location:
        limits_us.append(on_its_cores_us(kernel, judgement.location))
    if not rule.headroom_us:  # a rule's own headroom knows whether its change lowers the floor
        limits_us.append(above_floor_us(kernel))
    return max(0, min(limits_us))
