"""The jobs that analyse a run, judge its gates, and compare it with the base's. Each also makes a page."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.bound.wording import short_names
from aicprof.analyzers.changes.diff import Diff
from aicprof.analyzers.checklist.findings import Finding
from aicprof.analyzers.gates.judging import Outcome, Skipped, Verdict, check, why_skipped
from aicprof.analyzers.gates.rules import parse_rule
from aicprof.analyzers.plan import PlanStep
from aicprof.analyzers.suite import CaseFigures, Problem, located_in
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.language import Language, speaking
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.hazards.silencing import silenced
from aicprof.profiler.model.hardware import Pipe
from aicprof.reports.sarif import Result, results_of
from aicprof.suites import store
from aicprof.suites.jobs import Job, Run

PAGE = ".page"  # ends the name of the file beside a result that has its page


class Judging(NamedTuple):
    """How a case is judged. A `shared` rule is skipped where it does not apply, but never its `own`."""

    own: tuple[str, ...]
    shared: tuple[str, ...]
    ignore: tuple[str, ...]
    price: bool
    language: Language


class Gate(NamedTuple):
    """`problems` has the rules that failed, and those that could not be judged."""

    verdicts: list[Verdict]
    problems: list[Problem]


class CaseReport(NamedTuple):
    """`faults` are wrong results and hazards. `if_unchanged` has the rules on a change for an equal base.

    Locations start at the root of the repository.
    """

    figures: CaseFigures
    faults: list[Problem]
    gate: Gate
    if_unchanged: Gate
    results: list[Result]


class CaseComparison(NamedTuple):
    """A base that has a `fault` has a time, but no rule is judged against it."""

    base_duration_us: float | None
    fault: Message | None
    gate: Gate


@dataclass(frozen=True)
class _JudgingJob(Job):
    run: Path
    judging: Judging
    modules = ("aicprof.reports.page",)

    def _loaded(self, path: Path) -> tuple[Run, Analysis]:
        run: Run = store.load(path)
        assert run.profile is not None  # one that stopped is not kept
        return run, Analysis(silenced(run.profile, self.judging.ignore), priced=self.judging.price)

    def _save(self, result: object, shown: Analysis | Diff, gate: Gate) -> None:
        from aicprof.reports.page import as_page

        with speaking(self.judging.language):
            store.save(self.result.with_suffix(PAGE), as_page(shown, gate.verdicts, in_site=True))
        store.save(self.result, result)


@dataclass(frozen=True)
class ReportJob(_JudgingJob):
    def do(self) -> None:
        run, analysis = self._loaded(self.run)
        gate = _gate(analysis, self.judging, run.folder)
        results = [
            result._replace(
                location=located_in(run.folder, result.location),
                other_location=located_in(run.folder, result.other_location),
            )
            for result in results_of(analysis)
        ]
        unchanged = _gate(Diff(analysis, analysis), self.judging, run.folder)
        report = CaseReport(
            _figures(analysis, run.folder), [*_faults(run, analysis)], gate, unchanged, results
        )
        self._save(report, analysis, gate)


@dataclass(frozen=True)
class CompareJob(_JudgingJob):
    base_run: Path

    def do(self) -> None:
        (run, analysis), (base_run, base) = self._loaded(self.run), self._loaded(self.base_run)
        # An `ignore` names today's line, and the base may have the same hazard on another.
        hazards = analysis.profile.hazards or ()
        accepted = {(hazard.kind, hazard.location.file) for hazard in hazards if hazard.silenced}
        diff, fault = Diff(base, analysis), next(_faults(base_run, base, accepted), None)
        gate = Gate([], []) if fault else _gate(diff, self.judging, run.folder)
        self._save(CaseComparison(base.duration_us, fault.message if fault else None, gate), diff, gate)


def _faults(run: Run, analysis: Analysis, accepted: Collection[tuple[str, str]] = ()) -> Iterator[Problem]:
    """`accepted` has pairs of a kind of hazard and a file."""
    for hazard in analysis.profile.hazards or ():
        if hazard.is_error and (hazard.kind, hazard.location.file) not in accepted:
            yield Problem(
                hazard.kind, sentences(hazard.message, hazard.fix), located_in(run.folder, hazard.location)
            )
    if run.failure:
        yield Problem("wrong-result", run.failure.message, located_in(run.folder, _last_store(analysis)))
    for omission in analysis.omissions:
        yield Problem("incomplete", omission, is_error=True)


def _last_store(analysis: Analysis) -> Location:
    """The line of the last copy out, from which a search for a wrong result can start."""
    forms = analysis.profile.program.forms if analysis.profile.program else ()
    stores = [form for form in forms if form.pipe in (Pipe.MTE3, Pipe.FIX) and form.path.endswith("_gm")]
    return stores[-1].location if stores else NOWHERE


def _gate(subject: Analysis | Diff, judging: Judging, folder: str) -> Gate:
    """Judges the rules on a change for a diff, and the others for an analysis."""
    gate = Gate([], [])
    for text in dict.fromkeys((*judging.own, *judging.shared)):
        rule = parse_rule(text, comparing=True)
        if rule.compares != isinstance(subject, Diff):
            continue
        if text not in judging.own and (reason := why_skipped(rule, subject)):
            gate.verdicts.append(Skipped(text, reason))
            continue
        try:
            outcome = check(rule, subject)
        except InputError as error:
            gate.problems.append(Problem(text, error.text, is_error=True))
            continue
        gate.verdicts.append(outcome)
        if outcome.failed:
            message, location = _explained(outcome, rule.metric, subject)
            gate.problems.append(Problem(text, message, located_in(folder, location)))
    return gate


def _explained(outcome: Outcome, metric: str, subject: Analysis | Diff) -> tuple[Message, Location]:
    """Why a rule failed, and the line that has most to do with it."""
    if isinstance(subject, Analysis):
        of_rule = (finding.location for finding in subject.findings if finding.rule == metric)
        bound = subject.bound_by
        of_bound = bound.location(bound.first) if bound and bound.first else None
        return outcome.message, _first((*of_rule, of_bound))
    worse = [new for old, new in subject.checklist if new.is_open and not old.is_open]
    worse.sort(key=lambda finding: -(finding.gain_us or 0))
    slower = (part.name for part in subject.by_line if part.change_us > 0)
    location = _first((*slower, *(finding.location for finding in worse[:1])))
    news = (
        Message("New, {rule}: {advice}", rule=finding.rule, advice=finding.advice) for finding in worse[:1]
    )
    why = subject.reason if metric == "regressions" else Message("{clause}.", clause=outcome.message)
    return sentences(subject.verdict, why, *news), location


def _first(places: Iterable[object]) -> Location:
    return next((place for place in places if isinstance(place, Location) and place), NOWHERE)


def _figures(analysis: Analysis, folder: str) -> CaseFigures:
    bound, steps = analysis.bound_by, analysis.plan.steps if analysis.plan else []
    advised: list[PlanStep | Finding] = [*steps, *(found for found in analysis.findings if found.is_open)]
    return CaseFigures(
        chip=analysis.profile.source.chip or "",
        duration_us=analysis.duration_us or 0,
        duration_range_us=analysis.duration_range_us,
        floor_us=sum(floor.floor_us for _, floor in analysis.floors) or None,
        bound=short_names(bound) if bound and bound.first else None,
        advice=next(
            (
                Problem(first.rule, first.advice, located_in(folder, first.location or NOWHERE))
                for first in advised
            ),
            None,
        ),
        warnings=analysis.profile.source.notes,
    )
