"""The tuning checklist: every rule, judged over the kernels that matter."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.quantities import percent, plural
from aicprof.analyzers.rules import (
    NOTHING_TO_CHANGE,
    Judgement,
    Status,
    bank_conflicts,
    bound,
    buffer_use,
    core_balance,
    core_count,
    cube_use,
    double_buffering,
    l2,
    races,
    same_address,
    scalar_loops,
    shape,
    synchronisation,
    tile_size,
)
from aicprof.analyzers.rules.pricing import Price, price
from aicprof.profiler.base import progress

# People gate on these names. Among findings of one status, a cause stands before its symptom.
RULES: dict[str, Callable[[Kernel], Judgement]] = {
    "races": races.judge,
    "scalar-loops": scalar_loops.judge_body,
    "synchronisation": synchronisation.judge,
    "core-count": core_count.judge,
    "core-balance": core_balance.judge,
    "double-buffering": double_buffering.judge,
    "tile-size": tile_size.judge,
    "l2-bypass": l2.judge_bypass,
    "l2-reuse": l2.judge_reuse,
    "same-address": same_address.judge,
    "tails": scalar_loops.judge_tail,
    "cube-use": cube_use.judge,
    "bank-conflicts": bank_conflicts.judge,
    "shape": shape.judge,
    "buffer-use": buffer_use.judge,
    "bound": bound.judge,
}
CAN_FAIL = (  # the others only warn
    *("races", "scalar-loops", "synchronisation", "core-balance", "double-buffering", "tile-size"),
    *("bank-conflicts", "bound"),
)
MATTERS = 0.01  # of the time of all compute kernels
FAILS_THE_PROFILE = 0.1  # of that time: failing kernels that take less only warn
_NOT_ABOUT_A_CHANGE = ("races", "bound")
_LIBRARY = "aclnn"
_NOT_YOURS = (
    "This kernel is the vendor's: try another shape or type, a fused operator or a newer CANN, before you "
    "write your own."
)
_STAND_IN = Judgement(
    Status.UNKNOWN,
    "The kernel is aicprof's stand-in for the vendor's.",
    "To judge this, profile it on a chip.",
)


class Finding(NamedTuple):
    """`gain_basis` is `at most` where `gain_us` is the time at stake, and `simulated` where the fix was
    played. `unplayed` says why a fix to a simulated kernel has no price.
    """

    rule: str
    status: Status
    evidence: str
    advice: str
    location: str | None = None
    gain_us: float | None = None
    gain_basis: str | None = None
    worthwhile: bool | None = None
    unplayed: str | None = None

    @property
    def advises(self) -> bool:
        return self.advice != NOTHING_TO_CHANGE


def checklist(
    kernels: Sequence[Kernel], parts: Breakdown, others: Mapping[str, Judgement], priced: bool
) -> list[Finding]:
    """`kernels` come longest first, and `others` are about the application. A race leads; then the gain."""
    prices = _of_kernels(kernels, priced)
    if between := bound.between_kernels(parts):  # which outweighs anything within them
        prices["bound"] = Price(between.judgement)
    if between or (kernels and kernels[0].mostly_start_up):  # it then leads the unpriced findings
        prices = {"bound": prices["bound"]} | prices
    findings = []
    for rule, (judgement, gain_us, *rest) in (
        prices | {rule: Price(each) for rule, each in others.items()}
    ).items():
        basis = None if gain_us is None else "simulated"
        if gain_us is None and (judgement.stake_us or 0) > 0:
            gain_us, basis = float(judgement.stake_us or 0), "at most"
        findings.append(Finding._make((rule, *judgement[:4], gain_us, basis, *rest)))
    return sorted(
        findings,
        key=lambda each: (
            (each.rule, each.status) != ("races", Status.FAIL),
            each.gain_us is None,
            -(each.gain_us or 0),
            list(Status).index(each.status),
        ),
    )


def _judged(rule: str, kernel: Kernel, priced: bool) -> Price:
    """Beside simulated gains, a time at stake would mislead."""
    if not kernel.profile.is_modelled:
        return Price(RULES[rule](kernel))
    if kernel.host_call.startswith(_LIBRARY) and rule not in _NOT_ABOUT_A_CHANGE:
        return Price(_STAND_IN)
    judgement = RULES[rule](kernel)._replace(stake_us=None)
    if priced and kernel.blocks and judgement.trials:
        with progress.doing(f"pricing {rule}"):
            return price(kernel, judgement)
    if judgement.status in (Status.PASS, Status.UNKNOWN) or rule in _NOT_ABOUT_A_CHANGE:
        return Price(judgement)
    if not priced:
        return Price(judgement, unplayed="--no-price was given")
    return Price(judgement, unplayed="it needs code that the trace does not hold")


def _of_kernels(kernels: Sequence[Kernel], priced: bool) -> dict[str, Price]:
    computing = [kernel for kernel in kernels if kernel.computes]
    if not computing:
        evidence = f"The profile holds {'only communication' if kernels else 'no task of an Ascend chip'}."
        return dict.fromkeys(
            RULES, Price(Judgement(Status.UNKNOWN, evidence, "Profile a stretch in which kernels run."))
        )
    total_us = sum(kernel.time_us for kernel in computing)
    shares = [kernel.time_us / total_us if total_us > 0 else 1 / len(computing) for kernel in computing]
    judged = computing[: max(1, sum(share >= MATTERS for share in shares))]
    prices = {}
    for rule in RULES:
        chosen = computing if rule == "races" and computing[0].profile.hazards else judged
        each = [_judged(rule, kernel, priced) for kernel in chosen]
        prices[rule] = each[0] if len(computing) == 1 else _sum_up(rule, each, chosen, shares)
    return prices


def _sum_up(rule: str, prices: list[Price], kernels: list[Kernel], shares: list[float]) -> Price:
    """Speaks of the kernel at fault that gains most, or is longest. Else the status of most time wins."""
    rows = list(zip((each.judgement for each in prices), kernels, shares, strict=False))
    price_of = {id(kernel): each for kernel, each in zip(kernels, prices, strict=True)}
    rows.sort(key=lambda row: -(price_of[id(row[1])].gain_us or 0))

    def having(*statuses: Status) -> list[tuple[Judgement, Kernel, float]]:
        return [row for row in rows if row[0].status in statuses]

    def share_of(*statuses: Status) -> float:
        return sum(share for _, _, share in having(*statuses))

    if share_of(Status.FAIL) >= FAILS_THE_PROFILE or (rule == "races" and having(Status.FAIL)):
        status, chosen = Status.FAIL, having(Status.FAIL)
    elif chosen := having(Status.FAIL, Status.WARN):
        status = Status.WARN
    else:
        status = max((Status.UNKNOWN, Status.PASS), key=share_of)
        chosen = having(status)
    (judgement, kernel, share), *others = chosen
    if status is Status.UNKNOWN and others and all(each == judgement for each, _, _ in others):
        return Price(judgement)
    evidence = f"{kernel.name} ({percent(share)} of compute time): {judgement.evidence}"
    if others:
        evidence += (
            f" Likewise {plural(len(others), 'more kernel')} ({percent(sum(row[2] for row in others))})."
        )
    if status is not Status.UNKNOWN and having(Status.UNKNOWN):
        evidence += f" Undecided for {percent(share_of(Status.UNKNOWN))}."
    if status in (Status.FAIL, Status.WARN) and not kernel.profile.source.simulated:
        own = f"If the kernel is your own: {judgement.advice[0].lower()}{judgement.advice[1:]}"
        judgement = judgement._replace(advice=_NOT_YOURS if kernel.name.startswith(_LIBRARY) else own)
    stake_us = sum(each.stake_us or 0 for each, _, _ in having(Status.FAIL, Status.WARN))
    summed = judgement._replace(status=status, evidence=evidence, stake_us=stake_us)
    return price_of[id(kernel)]._replace(judgement=summed)
