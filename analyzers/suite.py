"""What a suite found for each of its cases. aicprof/suites runs it."""

import os
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from aicprof.analyzers.gates.judging import Verdict
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, located

CaseStatus = Literal["pass", "fail", "error"]


class Problem(NamedTuple):
    """`rule` is a gate's, a kind of hazard, `wrong-result` or `fault`. The location starts at the repository.

    It `is_error` where `aicprof run` would exit with 2: the case could not be run, or could not be judged.
    """

    rule: str
    message: Message
    location: Location = NOWHERE
    is_error: bool = False

    @property
    def text(self) -> Message:
        return located(self.location, self.message)


class BaseState(StrEnum):
    SAME = "same"  # all that the case reads is the same, so one run serves both
    CHANGED = "changed"
    NEW = "new"  # the base lacks its kernel
    BROKEN = "broken"  # on the base it stops, is wrong, or has a hazard that is an error


class CaseFigures(NamedTuple):
    """`advice` is the first step of the plan, or else the first open finding."""

    chip: str
    duration_us: float
    duration_range_us: tuple[float, float] | None
    floor_us: float | None
    bound: str | None
    advice: Problem | None
    warnings: Sequence[Message]


class CaseResult(NamedTuple):
    """A case that stopped has no `figures`. One with problems has the lines that differ from the base's."""

    name: str
    figures: CaseFigures | None
    problems: Sequence[Problem] = ()
    verdicts: Sequence[Verdict] = ()
    is_reused: bool = False
    measured_us: float | None = None
    base: BaseState | None = None
    base_duration_us: float | None = None
    base_fault: Message | None = None
    is_new: bool = False
    changed_lines: Sequence[Location] = ()

    @property
    def status(self) -> CaseStatus:
        if not self.problems:
            return "pass"
        return "error" if all(problem.is_error for problem in self.problems) else "fail"

    @property
    def duration_us(self) -> float | None:
        return self.figures.duration_us if self.figures else None

    @property
    def change(self) -> float | None:
        """Against the base, as a fraction."""
        return _excess(self.duration_us, self.base_duration_us)

    @property
    def model_error(self) -> float | None:
        return _excess(self.duration_us, self.measured_us)


class SuiteResult(NamedTuple):
    """`gone` are the cases that only the base's suite has. An `idle_rule` names a kernel that no case ran."""

    name: str
    root: Path
    base: str | None
    base_commit: str | None
    cases: Sequence[CaseResult]
    gone: Sequence[str] = ()
    idle_rules: Sequence[str] = ()

    @property
    def exit_status(self) -> int:
        statuses = {case.status for case in self.cases}
        if "fail" in statuses:
            return 1
        return 2 if "error" in statuses or self.idle_rules else 0


def located_in(folder: str, location: Location) -> Location:
    """A location that starts at a kernel's folder, from where that folder's own path starts."""
    return Location(os.path.normpath(Path(folder, location.file)), location.line) if location else location


def _excess(value: float | None, reference: float | None) -> float | None:
    return value / reference - 1 if value is not None and reference else None
