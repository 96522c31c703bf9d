"""What a rule is, and what it gives. The checklist finds every file below this folder that has a `RULE`."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.rules.advice import NoAdvice
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import EMPTY, Message, sentences
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.speeds import Part

NOTHING_TO_CHANGE = NoAdvice(Message("Nothing to change."))
WORTHWHILE = 0.02  # of the kernel's time: less is within the model's error on a change


class Status(StrEnum):
    """From the most pressing to the least."""

    FAIL = "fail"
    WARN = "warn"
    UNKNOWN = "unknown"
    PASS = "pass"

    @property
    def rank(self) -> int:
        """0 for the most pressing."""
        return list(Status).index(self)

    @property
    def is_fault(self) -> bool:
        return self in (Status.FAIL, Status.WARN)


class Proposal(NamedTuple):
    """A change to simulate. Without `advice` of its own, the advice is the words of the change as made.

    `label` tells it from a rule's other trials. It has a `location` if that is not the judgement's.
    """

    change: Change
    advice: Message | None = None
    label: Message = EMPTY
    location: Location | None = None


class Judgement(NamedTuple):
    """What a rule finds. If the status is unknown, the advice says what to collect.

    `trials` are simulated, and the best one gives the advice and its gain. If none can be, `stake_us` is the
    most that a fix can gain. Without it, that is the rule's headroom, or the time of its line on the critical
    path. The time of its `part` on that path caps a stake. So does the rule's headroom, or else the kernel's
    distance from its floor.

    `remedies` are the names of other rules, whose advice this one only sums up.
    """

    status: Status
    evidence: Message
    advice: Message = NOTHING_TO_CHANGE
    location: Location | None = None
    stake_us: float | None = None
    trials: tuple[Proposal, ...] = ()
    part: Part | None = None
    remedies: tuple[str, ...] = ()


class Overall(NamedTuple):
    """Puts a rule's finding first among equals. A `judgement` replaces the one about the kernels."""

    judgement: Judgement | None = None


class Rule(NamedTuple):
    """People gate on `name`. Among equal findings a lower `order` goes first: a cause before its symptom."""

    name: str
    judge: Callable[[Kernel], Judgement]
    order: int
    can_fail: bool = False  # or else it only warns
    proposes_a_change: bool = True  # to the code, whose gain can be estimated
    checks_correctness: bool = False  # a fault then counts even in the shortest kernel, and leads the list
    seen_in_copies: bool = True  # whether the model is known to see its gains where copies are the bound
    headroom_us: Callable[[Kernel], float] | None = None  # the stake, if its change goes beyond one line
    overall: Callable[[Sequence[Kernel], Breakdown], Overall | None] = lambda *_: None


def fix(
    status: Status, evidence: Message, advice: Message, location: Location | None, change: Change
) -> Judgement:
    """A judgement with one trial, which has the same advice."""
    return Judgement(status, evidence, advice, location, trials=(Proposal(change, advice),))


def passed(*evidence: Message | None) -> Judgement:
    """A judgement with nothing to change, from the sentences of its evidence."""
    return Judgement(Status.PASS, sentences(*evidence))


def unknown(missing: Message, how_to_collect: Message) -> Judgement:
    evidence = Message("The profile does not record {missing}.", missing=missing)
    return Judgement(Status.UNKNOWN, evidence, Message("To judge this, {how}.", how=how_to_collect))
