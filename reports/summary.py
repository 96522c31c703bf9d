"""The short report of an analysis or a diff, which the terminal and Markdown share."""

from collections.abc import Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.diff import Diff
from aicprof.analyzers.gates.judging import Outcome, Verdict
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.rules import Status
from aicprof.analyzers.rules.checklist import Finding
from aicprof.analyzers.tuning import Tuning
from aicprof.reports import application_sections as application
from aicprof.reports import diff_sections, fault_sections, sections, tuning_sections
from aicprof.reports import explanation_sections as explanation
from aicprof.reports.sections import Cell, Section

_TRIALS, _TRIALS_BY_SHAPE = 30, 3
_KERNELS, _CONFLICTS, _RANKS, _ROWS = 10, 5, 16, 8


class Summary(NamedTuple):
    heading: tuple[str, ...]
    verdict: str
    sections: list[Section]
    findings: Sequence[Finding]
    gate: Section | None


def summarise(
    result: Analysis | Diff | Tuning, outcomes: Sequence[Verdict], all_counters: bool = False
) -> Summary:
    if isinstance(result, Tuning):
        tables = tuning_sections.sections(result, _TRIALS_BY_SHAPE if result.shapes else _TRIALS)
        return Summary((tuning_sections.heading(result),), tuning_sections.verdict(result), tables, (), None)
    rows = tuple(
        (Cell("FAILED", "bad") if each.failed else "passed", each.rule, each.message)
        if isinstance(each, Outcome)
        else ("skipped", each.rule, each.reason)
        for each in outcomes
    )
    gate = Section("Gate", ("result", "fail if", "found"), "<<<", rows) if rows else None
    if isinstance(result, Diff):
        heading = f"base: {sections.origin(result.base)}", f"new:  {sections.origin(result.new)}"
        verdict = f"{result.verdict} {result.reason}".strip()
        return Summary(heading, verdict, diff_sections.sections(result, _KERNELS), (), gate)
    parts = (
        application.ranks(result, _RANKS),
        sections.time_breakdown(result),
        *(
            each(result, _ROWS)
            for each in (
                application.steps,
                application.idle_causes,
                application.collectives,
                application.links,
                application.slices,
                application.summed_lines,
                application.summed_instructions,
            )
        ),
        *(each(result) for each in (sections.pipe_use, sections.overall) if len(result.profile.launches)),
        *(each(result, _ROWS) for each in (application.operator_types, application.models)),
        sections.longest_kernels(result, _KERNELS),
        explanation.critical_path(result, _CONFLICTS),
        explanation.bubbles(result),
        explanation.floors(result, _CONFLICTS),
        explanation.targets(result),
        fault_sections.bank_conflicts(result, _CONFLICTS) if result.conflicts else None,
        fault_sections.hazards(result, _ROWS) if len(fault_sections.faults(result)) > 1 else None,
        *(
            [*sections.cores(result), application.other_readings(result, len(result.profile.readings))]
            if all_counters
            else []
        ),
    )
    return Summary(
        (sections.origin(result),),
        result.verdict,
        [each for each in parts if each],
        _listed(result.findings),
        gate,
    )


def _listed(findings: Sequence[Finding]) -> list[Finding]:
    """Rules that are unknown for one reason share an entry."""
    alike: dict[str, list[Finding]] = {}
    for each in findings:
        alike.setdefault(each.advice if each.status is Status.UNKNOWN else each.rule, []).append(each)
    return [
        first._replace(
            rule=", ".join(each.rule for each in (first, *others)),
            evidence=first.evidence
            if all(each.evidence == first.evidence for each in others)
            else "The profile does not record what these need.",
        )
        if others
        else first
        for first, *others in alike.values()
    ]


def worth(finding: Finding) -> str:
    if finding.gain_us is None:
        return ""
    if finding.gain_us < 0:
        return f"costs {duration(-finding.gain_us)}"
    return f"{'up to' if finding.gain_basis == 'at most' else 'gains'} {duration(finding.gain_us)}"


def advice(finding: Finding) -> str:
    unplayed = f" The gain is not estimated, because {finding.unplayed}." if finding.unplayed else ""
    return finding.advice + unplayed if finding.advises else ""


def caveats(result: Analysis | Diff | Tuning) -> list[str]:
    """What a reader must know before trusting the figures."""
    if isinstance(result, Tuning):
        return []
    if isinstance(result, Analysis):
        ranks = result.application.ranks.rows if result.application.ranks else []
        unread = (f"Rank {each.rank} is left out: {each.problem}" for each in ranks if each.problem)
        hazards = (each.text for each in result.profile.hazards or () if each.is_warning)
        return [*result.profile.source.notes, *unread, *hazards]
    return [
        *result.warnings,
        *(
            f"{side}: {note}"
            for side, each in (("base", result.base), ("new", result.new))
            for note in caveats(each)
        ),
    ]
