"""Do the cores have equal work? A launch lasts as long as its slowest."""

import numpy as np

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.bound.wording import unequal_work
from aicprof.analyzers.kernels.balance import COPYING, SCALAR_WORK, UNEVEN, Balance, balance_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules.advice import Advice
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.tiling import ShareEvenly
from aicprof.profiler.model.kinds import Role

SEVERE = 0.4  # of the slowest core's time, which equal work could save
_ALONE = 0.25  # of the busiest core's work: if all others have less, that core has a step of its own
_SERVE_ALTERNATELY = Advice(
    Message(
        "They probably wait in turn for the other kind of core. Let that core serve them alternately, "
        "tile by tile, so that neither waits until the other has finished."
    ),
    Message(
        "they probably wait in turn for the other kind of core. Let that core serve them alternately, "
        "tile by tile, so that neither waits until the other has finished."
    ),
)


def judge(kernel: Kernel) -> Judgement:
    if not (balances := balance_of(kernel)):
        return unknown(Message("each core's own time"), Message("profile this kernel with msprof op"))
    judgements = [_of_one_kind(kernel, balance, is_mixed=len(balances) > 1) for balance in balances]
    worst, *others = sorted(judgements, key=lambda judgement: judgement.status.rank)
    return worst._replace(evidence=sentences(worst.evidence, *(other.evidence for other in others)))


def _of_one_kind(kernel: Kernel, balance: Balance, is_mixed: bool) -> Judgement:
    if balance.cores == 1:
        return passed(
            Message("One {kind} core ran, so there is nothing to balance.", kind=balance.kind.label)
        )
    evidence = _times_of_the_cores(balance)
    if balance.in_time < UNEVEN:
        return passed(evidence)
    above_mean_us = balance.in_time * kernel.slowest_core_us
    if balance.in_work < UNEVEN and is_mixed:
        evidence = sentences(evidence, Message("Their work is even, so they wait."))
        return Judgement(Status.WARN, evidence, _SERVE_ALTERNATELY, kernel.location, above_mean_us)
    if balance.in_work < UNEVEN:
        return passed(evidence, Message("Their work is even; they differ in their waits for memory."))
    evidence = sentences(evidence, unequal_work(balance))
    if is_mixed:
        cores = Message("{count} {kind} cores", count=balance.cores, kind=balance.kind.label)
    else:
        cores = Message("{count} blocks", count=balance.cores)
    if balance.idle:
        advice = Advice(
            Message(
                "Share the work equally among the {cores}. If there are too few tiles, make them smaller.",
                cores=cores,
            ),
            Message(
                "share the work equally among the {cores}. If there are too few tiles, make them smaller.",
                cores=cores,
            ),
        )
    elif line := _line_of_the_lone_step(kernel, balance):
        advice = Advice(
            Message(
                "One core does this step alone. Share it among the {cores}, or make it cheaper.", cores=cores
            ),
            Message(
                "one core does this step alone. Share it among the {cores}, or make it cheaper.", cores=cores
            ),
        )
        return Judgement(Status.WARN, evidence, advice, line, above_mean_us)
    elif _one_core_has_nearly_all(balance):
        advice = Advice(
            Message("Share the {work} among the {cores}.", work=balance.only_in, cores=cores),
            Message("share the {work} among the {cores}.", work=balance.only_in, cores=cores),
        )
    else:
        advice = Advice(
            Message(
                "Give each of the {cores} an equal range of the data, with a shorter last tile. "
                "Where tiles cannot be cut, give each an equal number of them.",
                cores=cores,
            ),
            Message(
                "give each of the {cores} an equal range of the data, with a shorter last tile. "
                "Where tiles cannot be cut, give each an equal number of them.",
                cores=cores,
            ),
        )
    status = Status.FAIL if balance.shortfall >= SEVERE else Status.WARN
    change = ShareEvenly(location=kernel.location or NOWHERE)
    return fix(status, evidence, advice, kernel.location, change)._replace(stake_us=above_mean_us)


def _times_of_the_cores(balance: Balance) -> Message:
    cores = Message("{count} {kind} cores", count=balance.cores, kind=balance.kind.label)
    least, most = duration(balance.least_us), duration(balance.most_us)
    if balance.in_time >= UNEVEN and balance.least_us > (1 - balance.in_time) * balance.most_us:
        return Message("{cores} wait for each other, and take up to {most}.", cores=cores, most=most)
    if least == most:
        return Message("{cores} take {time} each.", cores=cores, time=most)
    return Message(
        "{cores} take from {least} to {most}, and the mean is {share} short of the slowest.",
        cores=cores,
        least=least,
        most=most,
        share=percent(balance.in_time),
    )


def _one_core_has_nearly_all(balance: Balance) -> bool:
    """Of one kind of work."""
    return bool(balance.only_in) and balance.light == balance.cores - 1 and balance.light_share < _ALONE


def _line_of_the_lone_step(kernel: Kernel, balance: Balance) -> Location | None:
    """Where one core does a step that the others do not, such as the last part of a reduction."""
    if line := _line_that_one_core_runs(kernel, balance):
        return line
    if not _one_core_has_nearly_all(balance):
        return None
    bound = bound_of(kernel)
    if bound is None or balance.only_in is COPYING:
        return None
    return bound.location(Part.S if balance.only_in is SCALAR_WORK else Part.V)


def _line_that_one_core_runs(kernel: Kernel, balance: Balance) -> Location | None:
    """The longest of the lines that only one core runs, if they explain most of the unequal work."""
    profile, lanes = kernel.profile, kernel.profile.lanes
    if (program := profile.program) is None:
        return None
    numbers: dict[Location, int] = {}
    line_of_form = np.array([numbers.setdefault(form.location, len(numbers)) for form in program.forms])
    shape = int(lanes.core.max(initial=0)) + 1, len(numbers)
    times_ps, works = np.zeros(shape), np.zeros(shape[0], bool)
    for events in kernel.events(profile.labels.role == Role.WORK, lanes.kind == balance.kind):
        core, line = lanes.core[events.lane], line_of_form[program.forms_at(events.instruction)]
        cells = np.ravel_multi_index((core, line), shape)
        times_ps += np.bincount(cells, events.end_ps - events.start_ps, times_ps.size).reshape(shape)
        works[core] = True
    if len(times_ps := times_ps[works]) < 2:
        return None

    # The time of a copy includes its wait for memory, so the core with most time may not have most work.
    alone_ps = np.where(np.count_nonzero(times_ps, axis=0) == 1, times_ps, 0)
    lone = int(alone_ps.sum(axis=1).argmax())
    by_core_ps = times_ps.sum(axis=1)
    extra_ps = by_core_ps.max() - np.median(np.delete(by_core_ps, lone))
    if 2 * alone_ps[lone].sum() <= extra_ps or by_core_ps[lone] <= np.median(by_core_ps):
        return None
    return list(numbers)[int(alone_ps[lone].argmax())] or None


RULE = Rule("core-balance", judge, order=50, can_fail=True)
