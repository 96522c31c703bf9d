"""The tuning checklist: every rule, judged over the kernels that matter."""

import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from itertools import chain, islice
from typing import Final, Literal, NamedTuple

from aicprof.analyzers import rules
from aicprof.analyzers.checklist.gains import Estimate, bounded, estimate_gain
from aicprof.analyzers.checklist.summing import VENDOR_PREFIX, KernelEstimate, sum_up
from aicprof.analyzers.checklist.trials import TrialResult, simulate_trials
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.rules import triton
from aicprof.analyzers.rules.advice import MarkedMessage, NoAdvice
from aicprof.analyzers.rules.rule import NOTHING_TO_CHANGE, Judgement, Rule, Status
from aicprof.profiler.base import progress
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, sentences

_MODULES = (import_module(file.name) for file in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}."))
RULES: list[Rule] = sorted(
    (module.RULE for module in _MODULES if hasattr(module, "RULE")), key=lambda rule: rule.order
)
MATTERS = 0.01  # of the time of all compute kernels

GainBasis = Literal["simulated", "at most"]
SIMULATED: Final = "simulated"
AT_MOST: Final = "at most"


class _NotPriced(MarkedMessage):
    """The reason for no estimate, where the user asked for none."""


NOT_PRICED = _NotPriced(Message("--no-price was given"))
_STAND_IN = Judgement(
    Status.UNKNOWN,
    Message("The kernel is aicprof's substitute for the vendor's."),
    Message("To judge this, profile it on a chip."),
)


class Finding(NamedTuple):
    """A row of the checklist. Its fields are the keys of the JSON, and the columns of the DataFrame.

    `gain_basis` is `at most` where `gain_us` is the time at stake, and `simulated` where the fix was
    simulated. `unplayed` says why a fix to a simulated kernel has no estimated gain.
    """

    rule: str
    status: Status
    evidence: Message
    advice: Message
    location: Location | None = None
    gain_us: float | None = None
    gain_basis: GainBasis | None = None
    worthwhile: bool | None = None
    unplayed: Message | None = None

    @property
    def advises(self) -> bool:
        return not isinstance(self.advice, NoAdvice)

    @property
    def is_unpriced(self) -> bool:
        """Whether its gain is not estimated only because the user asked for no estimates."""
        return isinstance(self.unplayed, _NotPriced)

    @property
    def is_of_compiler(self) -> bool:
        """Whether it is about what only the compiler of a Triton kernel decides."""
        return self.advice is triton.LEFT_TO_THE_COMPILER.advice

    @property
    def is_open(self) -> bool:
        """Whether the author should act on it."""
        return self.status.is_fault and self.worthwhile is not False and self.advises


def checklist(estimates: Mapping[str, Estimate], others: Mapping[str, Judgement]) -> list[Finding]:
    """The findings of the rules, and of the `others`, which are about the application.

    An error leads. Then come the simulated gains, and only then the mere bounds, as the real gain can be far
    below its bound. What is not worth doing is last.
    """
    by_rule = {**estimates} | {rule: estimates.get(rule, Estimate(other)) for rule, other in others.items()}
    findings = {rule: _finding(rule, estimate) for rule, estimate in by_rule.items()}
    for rule, estimate in estimates.items():
        if remedies := [findings[name] for name in estimate.judgement.remedies]:
            findings[rule] = _referring_to(findings[rule], remedies)
    on_correctness = {rule.name for rule in RULES if rule.checks_correctness}

    def place(finding: Finding) -> tuple[float, ...]:
        is_error = finding.rule in on_correctness and finding.status is Status.FAIL
        at_stake_us = 0 if finding.status is Status.PASS else _at_stake_us(by_rule[finding.rule])
        return (
            not is_error,
            finding.worthwhile is False,
            not finding.is_open,
            finding.gain_basis != SIMULATED,
            -at_stake_us,
            finding.status.rank,
        )

    return sorted(findings.values(), key=place)


def _at_stake_us(estimate: Estimate) -> float:
    """The simulated gain, or else the most that a fix can gain."""
    return float(estimate.judgement.stake_us or 0) if estimate.gain_us is None else estimate.gain_us


def _finding(rule: str, estimate: Estimate) -> Finding:
    judgement = estimate.judgement
    finding = Finding(
        rule,
        judgement.status,
        judgement.evidence,
        judgement.advice,
        judgement.location,
        worthwhile=estimate.worthwhile,
        unplayed=estimate.unplayed,
    )
    if estimate.gain_us is not None:
        return finding._replace(gain_us=estimate.gain_us, gain_basis=SIMULATED)
    if _at_stake_us(estimate) > 0 and not finding.is_unpriced:
        return finding._replace(gain_us=_at_stake_us(estimate), gain_basis=AT_MOST)
    return finding


def _referring_to(finding: Finding, remedies: Sequence[Finding]) -> Finding:
    """It names the remedies that are worth following. If all were judged and none is, it has no advice."""
    if useful := [remedy.rule for remedy in remedies if remedy.is_open]:
        return finding._replace(
            advice=sentences(finding.advice, Message("See {rules}.", rules=listed(useful)))
        )
    if any(remedy.status is Status.UNKNOWN for remedy in remedies):
        return finding
    evidence = sentences(finding.evidence, Message("No rule found a change to that which is worth making."))
    return finding._replace(evidence=evidence, advice=NOTHING_TO_CHANGE)


def estimates_of(kernels: Sequence[Kernel], parts: Breakdown, priced: bool) -> dict[str, Estimate]:
    """By rule. `kernels` come longest first."""
    estimates = _of_kernels(kernels, priced)
    for rule in RULES:
        if overall := rule.overall(kernels, parts):
            of_kernels = estimates.pop(rule.name)
            first = Estimate(overall.judgement) if overall.judgement else of_kernels
            estimates = {rule.name: first} | estimates
    return estimates


def _of_kernels(kernels: Sequence[Kernel], priced: bool) -> dict[str, Estimate]:
    computing = [kernel for kernel in kernels if kernel.computes]
    if not computing:
        nothing_to_judge = Estimate(_without_compute(has_communication=bool(kernels)))
        return {rule.name: nothing_to_judge for rule in RULES}
    total_us = sum(kernel.time_us for kernel in computing)
    shares = [kernel.time_us / total_us if total_us > 0 else 1 / len(computing) for kernel in computing]
    longest = computing[: max(1, sum(share >= MATTERS for share in shares))]
    has_hazards = bool(computing[0].profile.hazards)
    judged = {rule.name: computing if rule.checks_correctness and has_hazards else longest for rule in RULES}
    results = _estimates([(rule, kernel) for rule in RULES for kernel in judged[rule.name]], priced)
    estimates = {}
    for rule in RULES:
        by_kernel = [
            KernelEstimate(kernel, share, next(results))
            for kernel, share in zip(judged[rule.name], shares, strict=False)
        ]
        estimates[rule.name] = by_kernel[0].estimate if len(computing) == 1 else sum_up(rule, by_kernel)
    return estimates


def _without_compute(has_communication: bool) -> Judgement:
    if has_communication:
        evidence = Message("The profile holds only communication.")
    else:
        evidence = Message("The profile holds no task of an Ascend chip.")
    return Judgement(Status.UNKNOWN, evidence, Message("Profile a period in which kernels run."))


def _estimates(cases: Sequence[tuple[Rule, Kernel]], priced: bool) -> Iterator[Estimate]:
    """An estimate for each case. The trials of all cases are simulated together."""
    judgements = [_judged(rule, kernel) for rule, kernel in cases]
    trials_by_case = []
    for (_, kernel), judgement in zip(cases, judgements, strict=True):
        can_simulate = priced and kernel.profile.is_modelled and kernel.blocks
        trials_by_case.append([(kernel, trial.change) for trial in judgement.trials] if can_simulate else [])
    with progress.doing(Message("estimating the gains")):
        results = iter(simulate_trials([*chain(*trials_by_case)]))
    for (rule, kernel), judgement, trials in zip(cases, judgements, trials_by_case, strict=True):
        yield _estimate(rule, kernel, judgement, [*islice(results, len(trials))], priced)


def _judged(rule: Rule, kernel: Kernel) -> Judgement:
    if kernel.triton:
        return triton.judge(rule.name, kernel)
    is_stand_in = kernel.profile.is_modelled and kernel.host_call.startswith(VENDOR_PREFIX)
    return _STAND_IN if is_stand_in and rule.proposes_a_change else rule.judge(kernel)


def _estimate(
    rule: Rule, kernel: Kernel, judgement: Judgement, results: list[TrialResult], priced: bool
) -> Estimate:
    if not kernel.profile.is_modelled:
        return Estimate(judgement)
    unplayed = Message("it needs code that the trace does not hold") if priced else NOT_PRICED
    if results:
        estimate = estimate_gain(kernel, judgement, results, rule.seen_in_copies)
        if estimate.unplayed is None:
            return estimate._replace(judgement=estimate.judgement._replace(stake_us=None))
        unplayed = estimate.unplayed
    without_stake = judgement._replace(stake_us=None)
    if not judgement.status.is_fault or not rule.proposes_a_change:
        return Estimate(without_stake)
    if not kernel.blocks:
        return Estimate(without_stake, unplayed=unplayed)
    return bounded(rule, kernel, Estimate(judgement, unplayed=unplayed), priced)
