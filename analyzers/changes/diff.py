"""What changed between two profiles."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes import parts
from aicprof.analyzers.changes.between import BETWEEN_KERNELS, lost_between_kernels
from aicprof.analyzers.changes.comparability import (
    advice_on_l2,
    obstacles,
    require_idle_chip_against_msprof_op,
)
from aicprof.analyzers.changes.kernels import (
    SIMULATED_FLOORS,
    Floors,
    KernelChange,
    kernel_changes,
    step_ratio,
)
from aicprof.analyzers.changes.parts import PartOfChange
from aicprof.analyzers.changes.work import differences_in_work
from aicprof.analyzers.checklist.findings import Finding
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.verdict import change_in_time
from aicprof.profiler.base.messages import EMPTY, Message, counted, listed, sentences, with_semicolons

_MOST_NAMED = 3  # kernels in one sentence
_ORIGINS = {  # by whether the base is simulated, and whether the new profile is
    (True, True): Message("simulated"),
    (False, False): Message("measured"),
    (True, False): Message("simulated against measured"),
    (False, True): Message("measured against simulated"),
}


class Delta(NamedTuple):
    """One figure in both profiles."""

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
    """`checklist` holds the rules whose status changed; `warnings` say why the two may not compare.

    `by_kernel`, `by_pipe`, `by_cause` and `by_line` each sum to the change in duration, or are empty. Of two
    jobs these are about the rank that is analysed in detail, and `ranks` and `regressions` about all.
    """

    def __init__(self, base: Analysis, new: Analysis, floors: Floors | None = None) -> None:
        require_idle_chip_against_msprof_op(base.profile, new.profile, Message("the base"))
        require_idle_chip_against_msprof_op(new.profile, base.profile, Message("the new trace"))
        self.base, self.new, self.given_floors = base, new, floors
        self.detailed_rank = new.profile.source.rank
        is_exact = base.profile.source.simulated and new.profile.source.simulated
        self.floors = SIMULATED_FLOORS if is_exact else floors or Floors()
        self.duration_us = Delta(base.duration_us, new.duration_us)
        self.metrics = {name: Delta(value, new.metrics[name]) for name, value in base.metrics.items()}
        pairs = zip(base.breakdown_us._fields, base.breakdown_us, new.breakdown_us, strict=True)
        self.breakdown_us = {name: Delta(before, after) for name, before, after in pairs}

    @cached_property
    def model_error(self) -> dict[str, Delta]:
        """Each time as measured, then as simulated. Empty unless just one side is simulated."""
        measured, simulated = sorted((self.base, self.new), key=lambda side: side.profile.source.simulated)
        if measured.profile.source.simulated or not simulated.profile.source.simulated:
            return {}
        times = {"duration_us": Delta(measured.duration_us, simulated.duration_us)} | {
            name: Delta(time, simulated.metrics[name])
            for name, time in measured.metrics.items()
            if name.endswith("_time_us")
        }
        return {name: time for name, time in times.items() if time.base and time.new is not None}

    @cached_property
    def checklist(self) -> list[FindingChange]:
        earlier = {finding.rule: finding for finding in self.base.findings}
        return [
            FindingChange(earlier[finding.rule], finding)
            for finding in self.new.findings
            if finding.rule in earlier and finding.status != earlier[finding.rule].status
        ]

    @cached_property
    def kernels(self) -> list[KernelChange]:
        if self.duration_us.change is None:
            return []
        return kernel_changes(self.base.profile, self.new.profile, self.floors)

    @cached_property
    def ranks(self) -> dict[int, "Diff"]:
        """A diff for each rank that both sides have. Empty unless one side has several."""
        if not self.base.job and not self.new.job:
            return {}
        before, after = self.base.by_rank, self.new.by_rank
        return {rank: Diff(before[rank], after[rank], self.given_floors) for rank in after if rank in before}

    def about_worst_rank(self) -> "Diff":
        """The same comparison, with the rank that loses most time to regressions as the one in detail."""
        lost_us = {
            rank: sum(change.change_us for change in regressions)
            for rank, diff in self.ranks.items()
            if (regressions := diff.regressions())
        }
        worst = max(lost_us, key=lost_us.__getitem__, default=None)
        if worst is None or worst == self.detailed_rank:
            return self
        base, new = (
            Analysis(side.by_rank[worst].profile, side.peers, side.priced) for side in (self.base, self.new)
        )
        diff = Diff(base, new, self.given_floors)
        diff.detailed_rank, diff.ranks, diff.obstacles = worst, self.ranks, self.obstacles
        return diff

    @cached_property
    def all_kernels(self) -> list[KernelChange]:
        """The changes of the kernels of every rank, the largest change first."""
        if not self.ranks:
            return self.kernels
        changes = (change._replace(rank=rank) for rank, diff in self.ranks.items() for change in diff.kernels)
        return sorted(changes, key=lambda change: -abs(change.change_us))

    @cached_property
    def between_kernels(self) -> list[KernelChange]:
        """A regression for each rank that loses time between its kernels."""
        if self.ranks:
            return [
                lost._replace(rank=rank) for rank, diff in self.ranks.items() for lost in diff.between_kernels
            ]
        lost = lost_between_kernels(self.base, self.new, self.floors)
        return [lost] if lost else []

    def regressions(self, communication: bool = False) -> list[KernelChange]:
        """Those of kernels, or else those of collectives, whose time mostly depends on other ranks."""
        changes = (*self.all_kernels, *self.between_kernels)
        return [change for change in changes if change.regression and change.communicates == communication]

    @cached_property
    def obstacles(self) -> list[Message]:
        """Why the absence of a regression proves nothing."""
        if not self.base.job and not self.new.job:
            return [*obstacles(self.base, self.new)]
        found = [
            Message("Rank {rank}: {note}", rank=rank, note=obstacle)
            for rank, diff in self.ranks.items()
            for obstacle in diff.obstacles
        ]
        if lone := [rank for rank in self.base.by_rank if rank not in self.ranks]:
            found.append(
                Message("Only the base has rank {ranks}: --rank compares one rank.", ranks=listed(lone))
            )
        if lone := [rank for rank in self.new.by_rank if rank not in self.ranks]:
            found.append(
                Message(
                    "Only the new profile has rank {ranks}: --rank compares one rank.", ranks=listed(lone)
                )
            )
        return found

    @cached_property
    def by_kernel(self) -> list[PartOfChange]:
        """A part for each of `kernels`, then one for the time between them."""
        found = [
            PartOfChange(kernel.name, kernel.base_us, kernel.new_us, kernel.change_us)
            for kernel in self.kernels
        ]
        base_us = (self.base.duration_us or 0) - sum(part.base_us for part in found)
        new_us = (self.new.duration_us or 0) - sum(part.new_us for part in found)
        if found and max(abs(base_us), abs(new_us)) > parts.ROUNDING_US:
            found.append(PartOfChange(BETWEEN_KERNELS, base_us, new_us, new_us - base_us))
        return found

    @cached_property
    def by_pipe(self) -> list[PartOfChange]:
        return parts.by_pipe(self.base, self.new)

    @cached_property
    def by_cause(self) -> list[PartOfChange]:
        return parts.by_cause(self.base, self.new)

    @cached_property
    def by_line(self) -> list[PartOfChange]:
        return parts.by_line(self.base, self.new)

    @property
    def verdict(self) -> Message:
        """How the duration changed."""
        base_us, new_us = self.duration_us
        if base_us is None or new_us is None:
            return Message("A duration was not recorded, so only the metrics can be compared.")
        base, new = self.base.profile.source, self.new.profile.source
        change, origin = change_in_time(base_us, new_us), _ORIGINS[base.simulated, new.simulated]
        if self.ranks and self.detailed_rank is not None:
            verdict = Message(
                "{change} ({origin}, rank {rank}).", change=change, origin=origin, rank=self.detailed_rank
            )
        else:
            verdict = Message("{change} ({origin}).", change=change, origin=origin)
        if base.model and new.model and base.model != new.model:
            caveat = Message(
                "The timing model changed from version {base} to {new}.", base=base.model, new=new.model
            )
            return sentences(caveat, verdict)
        return verdict

    @property
    def reason(self) -> Message:
        """The regressions, and the largest part of the change in each way of splitting it."""
        if not self.all_kernels:
            return EMPTY
        return sentences(
            self._which_kernels_regressed(),
            self._what_is_lost_between_kernels(),
            Message("Communication is slower.") if self.regressions(communication=True) else None,
            self._where_the_largest_change_is(),
        )

    def _which_kernels_regressed(self) -> Message:
        regressed = [change for change in self.regressions() if change not in self.between_kernels]
        if not regressed:
            return self._no_kernel_regressed()
        names = listed(map(kernel_label, regressed[:_MOST_NAMED]))
        if len(regressed) > _MOST_NAMED:
            names = Message("{names} and {more:,} more", names=names, more=len(regressed) - _MOST_NAMED)
        return counted(
            "{count:,} kernel regressed: {names}.",
            "{count:,} kernels regressed: {names}.",
            len(regressed),
            names=names,
        )

    def _no_kernel_regressed(self) -> Message:
        clause = Message("No kernel regressed")
        if self.ranks:
            clause = counted(
                "No kernel regressed on any of {count:,} rank",
                "No kernel regressed on any of {count:,} ranks",
                len(self.ranks),
            )
        if self.base.omissions or self.new.omissions or self.obstacles:
            return Message("{clause}, of those that could be compared.", clause=clause)
        return Message("{clause}.", clause=clause)

    def _what_is_lost_between_kernels(self) -> Message | None:
        if not self.between_kernels:
            return None
        worst = max(self.between_kernels, key=lambda lost: lost.change_us)
        if worst.rank is None:
            return Message(
                "The run regressed by {time} between its kernels: its streams overlap less, or the chip "
                "waits longer.",
                time=duration(worst.change_us),
            )
        return Message(
            "The run regressed by {time} between its kernels on rank {rank}: its streams overlap less, or "
            "the chip waits longer.",
            time=duration(worst.change_us),
            rank=worst.rank,
        )

    def _where_the_largest_change_is(self) -> Message | None:
        cause, line = self._largest_of(self.by_cause), self._largest_of(self.by_line)
        if cause and line:
            return Message(
                "The largest change by cause is in {cause}, and by line is in {line}.", cause=cause, line=line
            )
        if cause:
            return Message("The largest change by cause is in {cause}.", cause=cause)
        if line:
            return Message("The largest change by line is in {line}.", line=line)
        return None

    def _largest_of(self, split: list[PartOfChange]) -> Message | None:
        """The part that changed most in the direction of the whole, with its change."""
        direction = np.sign(self.duration_us.change or 0)
        if not split or not direction:
            return None
        largest = max(split, key=lambda part: direction * part.change_us)
        sign = "+" if direction > 0 else "-"
        return Message(
            "“{part}” ({change})", part=largest.label, change=sign + duration(abs(largest.change_us))
        )

    @property
    def warnings(self) -> list[Message]:
        base, new = self.base.profile, self.new.profile
        warnings = []
        if base.source.simulated != new.source.simulated:
            warnings.append(
                Message(
                    "One profile is simulated and the other measured, so the change includes the "
                    "model's error."
                )
            )
        if advice := advice_on_l2(self.base, self.new):
            warnings.append(advice)
        warnings += self.obstacles
        have_other_figures = base.chip and new.chip and base.chip != new.chip
        if base.source.chip == new.source.chip and have_other_figures and not self.obstacles:
            warnings.append(
                Message(
                    "The two ran on chips of one name, {chip}, with different figures.", chip=base.source.chip
                )
            )
        if (steps := step_ratio(base, new)) != 1:
            warnings.append(
                Message("The new profile covers {ratio:.3g} times as many steps as the base.", ratio=steps)
            )
        if differences := [*differences_in_work(self.base, self.new, self.kernels)]:
            warnings.append(
                Message("The two do different work: {differences}.", differences=with_semicolons(differences))
            )
        return warnings

    def __repr__(self) -> str:
        return f"<Diff: {self.verdict}>"


def kernel_label(change: KernelChange) -> Message:
    """The kernel's name, with its rank if it has one."""
    if change.rank is None:
        return Message("{text}", text=change.name)
    return Message("{kernel} on rank {rank}", kernel=change.name, rank=change.rank)
