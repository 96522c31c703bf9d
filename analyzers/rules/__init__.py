"""The checklist's rules, one to a file. Each judges one kernel, and gives its evidence."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from aicprof.profiler.edits.editor import Editor

NOTHING_TO_CHANGE = "Nothing to change."


class Status(StrEnum):
    """From the most pressing to the least."""

    FAIL = "fail"
    WARN = "warn"
    UNKNOWN = "unknown"
    PASS = "pass"


Edit = Callable[[Editor], object]  # it may give better advice, as text


class Trial(NamedTuple):
    """Advice, and the change that it makes to the program. `label` tells it from a rule's other trials."""

    advice: str
    edit: Edit
    label: str = ""


class Judgement(NamedTuple):
    """An unknown one says, as its advice, what to collect. `stake_us` is the most that a fix can gain."""

    status: Status
    evidence: str
    advice: str = NOTHING_TO_CHANGE
    location: str | None = None
    stake_us: float | None = None
    trials: tuple[Trial, ...] = ()


def fix(status: Status, evidence: str, advice: str, location: str | None, edit: Edit) -> Judgement:
    return Judgement(status, evidence, advice, location, trials=(Trial(advice, edit),))


def unknown(missing: str, how: str) -> Judgement:
    return Judgement(Status.UNKNOWN, f"The profile does not record {missing}.", f"To judge this, {how}.")
