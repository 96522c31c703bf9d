"""The steps from a kernel as it is towards its floor.

The fix that gains most is applied, the changed program is simulated, and the rules judge that one. This
repeats until no fix gains enough. The plan then explains the large parts of the critical path that are left.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from aicprof.analyzers.bound.result import GLOBAL_COPIES, Bound
from aicprof.analyzers.checklist.findings import AT_MOST, Finding
from aicprof.analyzers.checklist.gains import Estimate
from aicprof.analyzers.checklist.trials import SimulatedGain
from aicprof.analyzers.kernels.floor import Floor
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.rules.advice import MarkedMessage
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement
from aicprof.analyzers.timeline.critical_path import (
    BETWEEN_CORES,
    BETWEEN_LAUNCHES,
    START_UP,
    CriticalPath,
    Share,
)
from aicprof.profiler.base import progress
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.whatif import replay
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.simulation import simulate_program

MOST_STEPS = 8
LEAST_GAIN = WORTHWHILE / 2  # of the whole run, for a fix that is worthwhile for its own kernel
LARGE_PART = 0.1  # of the critical path
_FEW_PARTS = 3  # that are named where none is large
NO_RULE = Message("No rule explains it.")

_WITHOUT_A_LINE: dict[str, Message] = {
    START_UP: Message(
        "The task starts, and then its cores, one after another. Only fewer launches or cores help."
    ),
    BETWEEN_CORES: Message("Flags travel between cores. Only fewer of them help."),
    BETWEEN_LAUNCHES: Message("The device waits for the host, or for a copy."),
    Kind.ISSUE.op: Message(
        "The pipes wait while the scalar unit issues instructions. Only fewer, larger ones help."
    ),
}


class Analysed(Protocol):
    """What a plan needs of an `Analysis`."""

    profile: Profile
    duration_us: float | None
    kernel_groups: list[Kernel]

    @property
    def estimates(self) -> Mapping[str, Estimate]: ...
    @property
    def findings(self) -> list[Finding]: ...
    @property
    def critical_path(self) -> CriticalPath | None: ...
    @property
    def bound(self) -> Message: ...
    @property
    def bound_afterwards(self) -> Message: ...
    @property
    def bound_by(self) -> Bound | None: ...
    @property
    def floors(self) -> list[tuple[Kernel, Floor]]: ...


@dataclass(frozen=True)
class PlanStep:
    """`gain_us` counts after the steps before it, and `duration_us` is the time after this one."""

    rule: str
    advice: Message
    location: Location | None
    gain_us: float
    duration_us: float
    change: Change

    def _asdict(self) -> dict[str, object]:
        """The step as the JSON gives it, which is without its change."""
        return {name: value for name, value in vars(self).items() if name != "change"}


class _Unexplained(MarkedMessage):
    """Says what a part of the path is, where no rule and no limit of the chip accounts for it."""


class PathPart(NamedTuple):
    """The time of one line, or of one kind of gap, on a critical path, and why it is there."""

    location: Location | None
    what: str
    time_us: float
    why: Message

    @property
    def is_explained(self) -> bool:
        return not isinstance(self.why, _Unexplained)


class Untaken(NamedTuple):
    """A change that is no step of the plan. `gain_us` is None where the model cannot tell."""

    rule: str
    advice: Message
    location: Location | None
    gain_us: float | None

    @classmethod
    def of(cls, finding: Finding) -> "Untaken":
        return cls(finding.rule, finding.advice, finding.location, finding.gain_us)


class TuningPlan(NamedTuple):
    """`duration_us`, `bound` and the large parts that are `left` are those after the last step.

    `unexplained` has the large parts of the path before the first step that no rule explains, and that the
    steps hardly shorten. After the last step, the changes in `tried` were simulated and gain too little.
    Those in `unsimulated` could not be, and may gain a large part: their `gain_us` is a bound.
    """

    steps: list[PlanStep]
    duration_us: float
    floor_us: float
    left: list[PathPart]
    unexplained: list[PathPart]
    bound: Message
    bound_afterwards: Message  # the same, worded to follow the steps
    tried: list[Untaken]
    unsimulated: list[Untaken]


class _Fix(NamedTuple):
    rule: str
    judgement: Judgement
    trial: SimulatedGain


def plan_of(first: Analysed, analyse: Callable[[Profile], Analysed]) -> TuningPlan:
    if first.profile.source.has_older_times:
        first = analyse(replay(first.profile))  # every step uses today's model, so the start must too
    steps, last = _take_steps(first, analyse)
    return TuningPlan(
        steps,
        duration_us=last.duration_us or 0,
        floor_us=sum(floor.floor_us for _, floor in last.floors),
        left=path_parts(last, LARGE_PART) or path_parts(last, 0)[:_FEW_PARTS],
        unexplained=_unexplained(first, last, steps),
        bound=last.bound,
        bound_afterwards=last.bound_afterwards,
        tried=_tried(last),
        unsimulated=_unsimulated(last),
    )


def _tried(analysis: Analysed) -> list[Untaken]:
    simulated = {
        rule
        for rule, estimate in analysis.estimates.items()
        if estimate.judgement.trials and not estimate.unplayed and not estimate.best
    }
    return [
        Untaken.of(finding) for finding in analysis.findings if finding.rule in simulated and finding.advises
    ]


def _unsimulated(analysis: Analysed) -> list[Untaken]:
    least_us = LARGE_PART * (analysis.duration_us or 0)
    return [
        Untaken.of(finding)
        for finding in analysis.findings
        if finding.is_open
        and finding.unplayed
        and finding.gain_basis == AT_MOST
        and (finding.gain_us or 0) >= least_us
    ]


def _take_steps(
    analysis: Analysed, analyse: Callable[[Profile], Analysed]
) -> tuple[list[PlanStep], Analysed]:
    """The steps, and the analysis after the last of them."""
    steps: list[PlanStep] = []
    for _ in range(MOST_STEPS):
        profile, before_us = analysis.profile, analysis.duration_us or 0
        fix = best_fix(analysis)
        if fix is None or profile.chip is None or fix.trial.gain_us < LEAST_GAIN * before_us:
            break
        with progress.doing(Message("planning step {number}", number=len(steps) + 1)):
            analysis = analyse(
                simulate_program(fix.trial.program, profile.chip, profile.source, profile.files)
            )
        change, after_us = fix.trial.change, analysis.duration_us or 0
        if steps and change.replaces(steps[-1].change):  # the author can go straight to the later value
            before_us += steps.pop().gain_us
        gain_us = round(before_us - after_us, 4)
        steps.append(
            PlanStep(fix.rule, fix.judgement.advice, fix.judgement.location, gain_us, after_us, change)
        )
    return steps, analysis


def best_fix(analysis: Analysed) -> _Fix | None:
    """The worthwhile fix with the largest simulated gain, or a part of it that gives most of that gain."""
    fixes = [
        _Fix(rule, estimate.judgement, estimate.best)
        for rule, estimate in analysis.estimates.items()
        if estimate.best
    ]
    if (best := max(fixes, key=lambda fix: fix.trial.gain_us, default=None)) is None:
        return None
    parts = (fix for fix in fixes if best.trial.change.includes(fix.trial.change))
    return next((part for part in parts if 2 * part.trial.gain_us > best.trial.gain_us), best)


def _unexplained(first: Analysed, last: Analysed, steps: list[PlanStep]) -> list[PathPart]:
    left_us = {(part.location, part.what): part.time_us for part in path_parts(last, 0)}
    planned_lines = {step.location for step in steps}
    slight_us = LARGE_PART / 2 * (first.duration_us or 0)
    return [
        part
        for part in path_parts(first, LARGE_PART)
        if not part.is_explained
        and part.location not in planned_lines
        and left_us.get((part.location, part.what), 0) > part.time_us - slight_us
    ]


def path_parts(analysis: Analysed, least_share: float) -> list[PathPart]:
    """The parts of the critical path that take at least this share of it, the longest first."""
    if (path := analysis.critical_path) is None:
        return []
    by_place = defaultdict[tuple[Location | None, str], list[Share]](list)
    for share in path.by_line:
        by_place[share.location, "" if share.location else share.what].append(share)
    parts = []
    for shares in sorted(by_place.values(), key=_total_us, reverse=True):
        longest, time_us = shares[0], _total_us(shares)
        if time_us >= least_share * (analysis.duration_us or 0):
            why = _why(analysis, path, longest)
            parts.append(PathPart(longest.location, longest.what, round(time_us, 4), why))
    return parts


def _total_us(shares: list[Share]) -> float:
    return sum(share.time_us for share in shares)


def _why(analysis: Analysed, path: CriticalPath, share: Share) -> Message:
    if share.location is None and share.what in _WITHOUT_A_LINE:
        return _WITHOUT_A_LINE[share.what]
    for finding in analysis.findings:
        if finding.is_open and finding.gain_us and finding.location and finding.location == share.location:
            return Message("{rule}: {advice}", rule=finding.rule, advice=finding.advice)
    chip_part = _main_chip_part(path, share)
    bounds = analysis.bound_by.parts if analysis.bound_by else ()
    if chip_part in GLOBAL_COPIES and Part.MEMORY in bounds:
        return Message(
            "Memory is at its limit. Only less traffic helps: fuse kernels, or use a narrower type."
        )
    if chip_part in GLOBAL_COPIES and Part.SAME_ADDRESS in bounds:
        return Message("Several cores use the same lines of memory, and take turns at them.")
    if chip_part in GLOBAL_COPIES:
        hint = Message("It moves bytes that the kernel asks for, so only fewer of them help.")
    elif chip_part in (Part.COPY_LATENCY, Part.SYNC_LATENCY):
        hint = Message("It is mostly latency that the next step waits for, so fewer, larger steps help.")
    else:
        hint = Message(
            "It is work of {pipe} that the kernel asks for, so only less of it helps.", pipe=share.pipe
        )
    return _Unexplained(sentences(NO_RULE, hint))


def _main_chip_part(path: CriticalPath, share: Share) -> Part | None:
    """The part of the chip that accounts for most of this share's time."""
    time_ps = Counter[Part | None]()
    for piece in path.pieces:
        if (piece.location, piece.call) == (share.location, share.what):
            time_ps[piece.part] += round(piece.time_ps)
    return max(time_ps, key=time_ps.__getitem__)
