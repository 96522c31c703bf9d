"""Runs a whole suite, and puts together what is known of each case."""

import os
from collections.abc import Sequence
from pathlib import Path

from aicprof.analyzers.gates.judging import Outcome, Skipped
from aicprof.analyzers.gates.rules import parse_rule
from aicprof.analyzers.suite import BaseState, CaseResult, Problem, SuiteResult
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.reports.sarif import Result
from aicprof.suites.base import BaseFiles
from aicprof.suites.changed_lines import changed_lines
from aicprof.suites.facts import Checkout, States
from aicprof.suites.file import Suite, read_suite
from aicprof.suites.judging import Gate
from aicprof.suites.running import NOT_RUN, PreparedCase, Progress, Runner

_WHY_NOT_COMPARED = {
    None: Message("it is about a change, and --base was not given"),
    BaseState.NEW: Message("the case is new"),
    BaseState.BROKEN: Message("the base is broken"),
}


class SuiteRun:
    """`base` is the revision as the user wrote it, and its commit."""

    def __init__(
        self,
        suite: Suite,
        cases: Sequence[PreparedCase],
        head: Checkout,
        base: tuple[str, str] | None,
        runner: Runner,
    ) -> None:
        self._suite, self._root, self._base = suite, head.root, base
        self.cases = [*map(Progress, cases, runner.run(cases, States(head)))]
        self._base_states: States | None = None
        self._base_names: list[str] | None = None
        if base:
            files = BaseFiles(head, base[1], runner.scratch)
            self._base_states = States(files.checkout)
            self._base_names = _names_in(
                Path(files.checkout.place_of(head.name_of(str(suite.path.resolve()))))
            )
            runner.run_base(self.cases, files, self._base_states)
        runner.judge(self.cases)
        self.result = self._result()

    def sarif_results(self) -> list[Result]:
        """Each once, with the names of its cases. Locations start at the root of the repository."""
        cases_of: dict[Result, list[str]] = {}
        for case, result in zip(self.cases, self.result.cases, strict=True):
            found = [*case.report.results] if case.report else []
            known = {finding.rule for finding in found if finding.level == "error"}
            found += (
                self._as_result(problem, result) for problem in result.problems if problem.rule not in known
            )
            for finding in found:
                cases_of.setdefault(finding, []).append(result.name)
        return [
            finding._replace(text=f"{', '.join(names)}: {finding.text}")
            for finding, names in cases_of.items()
        ]

    def _as_result(self, problem: Problem, case: CaseResult) -> Result:
        """A change is shown on the line that made it, which a pull request has in view."""
        suite_file = Location(os.path.relpath(self._suite.path.resolve(), self._root))
        first, *others = (*case.changed_lines[:1], *filter(None, [problem.location]), suite_file)
        related = others[0] if others[1:] else Location()
        return Result(problem.rule, problem.rule, "error", problem.message, first, related)

    def _result(self) -> SuiteResult:
        results = [*map(self._result_of, self.cases)]
        names = {result.name for result in results}
        return SuiteResult(
            name=self._suite.path.name,
            root=self._root,
            base=self._base[0] if self._base else None,
            base_commit=self._base[1] if self._base else None,
            cases=results,
            gone=[name for name in self._base_names or () if name not in names],
            idle_rules=[rule for rule in self._suite.rules if _names_no_kernel(rule, results)],
        )

    def _result_of(self, case: Progress) -> CaseResult:
        name, report, comparison = case.prepared.case.name, case.report, case.comparison
        state, base_problem = case.base_state, case.base.problem if case.base else None
        base_us, base_fault = None, base_problem.text if base_problem else None
        change = None
        if comparison and comparison.fault:
            state, base_us, base_fault = BaseState.BROKEN, comparison.base_duration_us, comparison.fault
        elif comparison:
            base_us, change = comparison.base_duration_us, comparison.gate
        elif report and state is BaseState.SAME:
            base_us, change = report.figures.duration_us, report.if_unchanged
        problems = [case.head.problem] if case.head.problem else []
        verdicts = []
        if report:
            change = change or _skipped_changes(case, state)
            problems += (*report.faults, *report.gate.problems, *change.problems)
            verdicts = [*report.gate.verdicts, *change.verdicts]
        changed: list[Location] = []
        if problems and case.head.dependencies and self._base_states and state is not BaseState.NEW:
            changed = [*dict.fromkeys(changed_lines(case.head.dependencies, self._root, self._base_states))]
        return CaseResult(
            name=name,
            figures=report.figures if report else None,
            problems=problems,
            verdicts=verdicts,
            is_reused=case.head.is_reused,
            measured_us=case.prepared.case.measured_us,
            base=state,
            base_duration_us=base_us,
            base_fault=base_fault,
            is_new=state is BaseState.NEW or (self._base_names is not None and name not in self._base_names),
            changed_lines=changed,
        )


def _skipped_changes(case: Progress, state: BaseState | None) -> Gate:
    judging = case.prepared.judging
    rules = (
        rule for rule in dict.fromkeys((*judging.own, *judging.shared)) if parse_rule(rule, True).compares
    )
    if case.base and case.base.problem and case.base.problem.rule == NOT_RUN:
        why = Message("It cannot be judged, as the base was not run: {why}", why=case.base.problem.message)
        return Gate([], [Problem(rule, why, is_error=True) for rule in rules])
    return Gate([Skipped(rule, _WHY_NOT_COMPARED[state]) for rule in rules if state in _WHY_NOT_COMPARED], [])


def _names_in(suite_file: Path) -> list[str] | None:
    """The cases of the base's own suite. None if it has none that can be read."""
    try:
        return [case.name for case in read_suite(suite_file, read_text(suite_file)).cases]
    except (OSError, InputError):
        return None


def _names_no_kernel(text: str, results: Sequence[CaseResult]) -> bool:
    """Whether all cases ran, and none of them had the rule's kernel."""
    rule = parse_rule(text, comparing=True)
    if not rule.kernel or not all(result.figures for result in results):
        return False
    if rule.compares and not all(result.base in (BaseState.SAME, BaseState.CHANGED) for result in results):
        return False
    verdicts = (verdict for result in results for verdict in result.verdicts)
    return not any(isinstance(verdict, Outcome) and verdict.rule == text for verdict in verdicts)
