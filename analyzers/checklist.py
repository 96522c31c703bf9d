"""The tuning checklist: every rule, judged over the kernels that matter."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from aicprof.analyzers.breakdown import Breakdown
from aicprof.analyzers.kernels import Kernel
from aicprof.analyzers.quantities import percent, plural
from aicprof.analyzers.rules import (
    NOTHING_TO_CHANGE,
    Judgement,
    Status,
    bank_conflicts,
    bound,
    buffer_use,
    core_balance,
    double_buffering,
    shape,
    synchronisation,
    tile_size,
)

# People gate on these names. Among findings of one status, a cause stands before its symptom.
RULES: dict[str, Callable[[Kernel], Judgement]] = {
    "synchronisation": synchronisation.judge,
    "core-balance": core_balance.judge,
    "double-buffering": double_buffering.judge,
    "tile-size": tile_size.judge,
    "bank-conflicts": bank_conflicts.judge,
    "shape": shape.judge,
    "buffer-use": buffer_use.judge,
    "bound": bound.judge,
}
MATTERS = 0.01  # of the time of all compute kernels
FAILS_THE_PROFILE = 0.1  # of that time: failing kernels that take less only warn
_LIBRARY = "aclnn"
_NOT_YOURS = (
    "This kernel is the vendor's: try another shape or type, a fused operator or a newer CANN, before you "
    "write your own."
)


class Finding(NamedTuple):
    """`gain_basis` is `at most` where `gain_us` is the time at stake, and `simulated` where the fix was
    played.
    """

    rule: str
    status: Status
    evidence: str
    advice: str
    location: str | None = None
    gain_us: float | None = None
    gain_basis: str | None = None

    @property
    def advises(self) -> bool:
        return self.advice != NOTHING_TO_CHANGE


def checklist(kernels: Sequence[Kernel], parts: Breakdown, others: Mapping[str, Judgement]) -> list[Finding]:
    """`kernels` come longest first, and `others` are about the application. The largest comes first."""
    judgements = _of_kernels(kernels)
    if between := bound.between_kernels(parts):  # which outweighs anything within them
        judgements = {"bound": between.judgement} | {
            rule: each for rule, each in judgements.items() if rule != "bound"
        }
    findings = []
    for rule, (*fields, stake_us) in (judgements | dict(others)).items():
        known = stake_us is not None and stake_us > 0
        findings.append(
            Finding._make(
                (rule, *fields, float(stake_us or 0) if known else None, "at most" if known else None)
            )
        )
    return sorted(findings, key=lambda finding: (-(finding.gain_us or 0), list(Status).index(finding.status)))


def _of_kernels(kernels: Sequence[Kernel]) -> dict[str, Judgement]:
    computing = [kernel for kernel in kernels if kernel.computes]
    if not computing:
        evidence = f"The profile holds {'only communication' if kernels else 'no task of an Ascend chip'}."
        return dict.fromkeys(
            RULES, Judgement(Status.UNKNOWN, evidence, "Profile a stretch in which kernels run.")
        )
    total_us = sum(kernel.time_us for kernel in computing)
    shares = [kernel.time_us / total_us if total_us > 0 else 1 / len(computing) for kernel in computing]
    judged = computing[: max(1, sum(share >= MATTERS for share in shares))]
    by_rule = {rule: [judge(kernel) for kernel in judged] for rule, judge in RULES.items()}
    return {
        rule: each[0] if len(computing) == 1 else _sum_up(each, judged, shares)
        for rule, each in by_rule.items()
    }


def _sum_up(judgements: list[Judgement], kernels: list[Kernel], shares: list[float]) -> Judgement:
    """Speaks of the longest kernel at fault. With no fault, the status that covers more time wins."""
    rows = list(zip(judgements, kernels, shares, strict=False))

    def having(*statuses: Status) -> list[tuple[Judgement, Kernel, float]]:
        return [row for row in rows if row[0].status in statuses]

    def share_of(*statuses: Status) -> float:
        return sum(share for _, _, share in having(*statuses))

    if share_of(Status.FAIL) >= FAILS_THE_PROFILE:
        status, chosen = Status.FAIL, having(Status.FAIL)
    elif chosen := having(Status.FAIL, Status.WARN):
        status = Status.WARN
    else:
        status = max((Status.UNKNOWN, Status.PASS), key=share_of)
        chosen = having(status)
    (judgement, kernel, share), *others = chosen
    if status is Status.UNKNOWN and others and all(each == judgement for each, _, _ in others):
        return judgement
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
    return judgement._replace(status=status, evidence=evidence, stake_us=stake_us)
