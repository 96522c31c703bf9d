"""What changed between two profiles."""

from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist import Finding
from aicprof.analyzers.verdict import change_in_time


class Change(NamedTuple):
    base: float | None
    new: float | None

    @property
    def change(self) -> float | None:
        return None if self.base is None or self.new is None else self.new - self.base

    @property
    def percent(self) -> float | None:
        """None where it has no meaning: on a null, or from 0 to something else."""
        if self.change == 0:
            return 0.0
        return 100 * self.change / self.base if self.change is not None and self.base else None


class FindingChange(NamedTuple):
    base: Finding
    new: Finding


class Diff:
    """`checklist` holds the rules whose status changed; `warnings` say why the two may not compare."""

    def __init__(self, base: Analysis, new: Analysis) -> None:
        self.base, self.new = base, new
        self.duration_us = Change(base.duration_us, new.duration_us)
        self.metrics = {name: Change(value, new.metrics[name]) for name, value in base.metrics.items()}
        parts = zip(base.breakdown_us._fields, base.breakdown_us, new.breakdown_us, strict=True)
        self.breakdown_us = {name: Change(before, after) for name, before, after in parts}
        earlier = {finding.rule: finding for finding in base.findings}
        self.checklist = [
            FindingChange(earlier[each.rule], each)
            for each in new.findings
            if each.status != earlier.get(each.rule, each).status
        ]

    @property
    def warnings(self) -> list[str]:
        base, new = self.base.profile, self.new.profile
        if base.source.simulated != new.source.simulated:
            return [
                "One profile is simulated and the other measured, so the change includes the model's error."
            ]
        warnings = []
        if (
            base.source.chip
            and new.source.chip
            and (base.chip, base.source.chip) != (new.chip, new.source.chip)
        ):
            warnings.append(f"The two ran on different chips: {base.source.chip} and {new.source.chip}.")
        if base.source.l2 and new.source.l2 and base.source.l2 != new.source.l2:
            warnings.append(
                f"The base started with a {base.source.l2} L2, and the new one with a {new.source.l2} one."
            )
        return warnings

    @property
    def verdict(self) -> str:
        before, after = self.duration_us
        if before is None or after is None:
            return "A duration was not recorded, so only the metrics can be compared."
        kinds = [
            "simulated" if each.profile.source.simulated else "measured" for each in (self.base, self.new)
        ]
        label = " against ".join(dict.fromkeys(kinds))
        return f"{change_in_time(before, after)} ({label})."

    def __repr__(self) -> str:
        return f"<Diff: {self.verdict}>"
