"""A suite's result as JSON and as JUnit XML. Both are always in English."""

from typing import Any

import msgspec

from aicprof.analyzers.gates.judging import Outcome
from aicprof.analyzers.suite import CaseResult, Problem, SuiteResult
from aicprof.profiler.base.output import plain
from aicprof.reports.json_document import SCHEMA, gate_document
from aicprof.reports.junit import TestCase, junit_of
from aicprof.reports.suite.summary import verdict, what_changed


def as_json(result: SuiteResult) -> str:
    document = {
        "schema": SCHEMA,
        "verdict": verdict(result),
        "passed": result.exit_status == 0,
        "base": result.base_commit,
        "cases": [*map(_case, result.cases)],
        "gone": result.gone,
        "idle_rules": result.idle_rules,
    }
    return msgspec.json.format(msgspec.json.encode(document, enc_hook=plain)).decode() + "\n"


def _case(case: CaseResult) -> dict[str, Any]:
    figures = case.figures
    return {
        "name": case.name,
        "status": case.status,
        "duration_us": case.duration_us,
        "base_duration_us": case.base_duration_us,
        "base": case.base,
        "base_fault": case.base_fault,
        "new": case.is_new,
        "reused": case.is_reused,
        "measured_us": case.measured_us,
        "model_error": case.model_error,
        "chip": figures and figures.chip,
        "duration_range_us": figures and figures.duration_range_us,
        "floor_us": figures and figures.floor_us,
        "bound": figures and figures.bound,
        "advice": _problem(figures.advice) if figures and figures.advice else None,
        "warnings": figures.warnings if figures else [],
        "problems": [*map(_problem, case.problems)],
        "changed_lines": case.changed_lines,
        "gate": gate_document(case.verdicts),
    }


def _problem(problem: Problem) -> dict[str, Any]:
    return {"rule": problem.rule, "message": problem.message, "location": problem.location or None}


def as_junit(result: SuiteResult) -> bytes:
    """A test for each case. One that is gone is there as skipped."""
    tests = [*map(_test, result.cases)]
    tests += (TestCase(name, "skipped", "the case is gone from the suite") for name in result.gone)
    tests += (TestCase(f"fail if {rule}", "error", "no case ran its kernel") for rule in result.idle_rules)
    return junit_of(tests, verdict(result))


def _test(case: CaseResult) -> TestCase:
    found = (
        f"{verdict.rule}: {verdict.message if isinstance(verdict, Outcome) else f'skipped: {verdict.reason}'}"
        for verdict in case.verdicts
    )
    reasons = [f"{problem.rule}: {problem.text}" for problem in case.problems]
    if not reasons:
        return TestCase(case.name)
    message = "\n".join((*reasons, what_changed(case) or "")).strip()
    return TestCase(case.name, "error" if case.status == "error" else "failure", message, "\n".join(found))
