"""The checklist's rules, one to a file. Each judges one kernel, and gives its evidence."""

from enum import StrEnum
from typing import NamedTuple

NOTHING_TO_CHANGE = "Nothing to change."


class Status(StrEnum):
    """From the most pressing to the least."""

    FAIL = "fail"
    WARN = "warn"
    UNKNOWN = "unknown"
    PASS = "pass"


class Judgement(NamedTuple):
    """An unknown one says, as its advice, what to collect. `stake_us` is the most that a fix can gain."""

    status: Status
    evidence: str
    advice: str = NOTHING_TO_CHANGE
    location: str | None = None
    stake_us: float | None = None


def unknown(missing: str, how: str) -> Judgement:
    return Judgement(Status.UNKNOWN, f"The profile does not record {missing}.", f"To judge this, {how}.")
