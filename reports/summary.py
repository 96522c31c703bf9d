"""The short report of an analysis or a diff, which the terminal and Markdown share."""

from collections.abc import Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.checklist import Finding
from aicprof.analyzers.diff import Diff
from aicprof.analyzers.gates import Outcome
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.rules import Status
from aicprof.reports import application_sections as application
from aicprof.reports import sections
from aicprof.reports.sections import Section

_KERNELS, _CONFLICTS, _RANKS, _ROWS = 10, 5, 16, 8


class Summary(NamedTuple):
    heading: tuple[str, ...]
    verdict: str
    sections: list[Section]
    findings: Sequence[Finding]
    gate: Section | None


def summarise(result: Analysis | Diff, outcomes: Sequence[Outcome]) -> Summary:
    rows = tuple(("FAILED" if each.failed else "passed", each.rule, each.message) for each in outcomes)
    gate = Section("Gate", ("result", "fail if", "found"), "<<<", rows) if rows else None
    if isinstance(result, Diff):
        heading = f"base: {sections.origin(result.base)}", f"new:  {sections.origin(result.new)}"
        return Summary(
            heading, result.verdict, [sections.changes(result), sections.checklist_changes(result)], (), gate
        )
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
            )
        ),
        *(each(result) for each in (sections.pipe_use, sections.overall) if len(result.profile.launches)),
        *(each(result, _ROWS) for each in (application.operator_types, application.models)),
        sections.longest_kernels(result, _KERNELS),
        sections.bank_conflicts(result, _CONFLICTS) if result.conflicts else None,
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
            evidence="The profile does not record what these need.",
        )
        if others
        else first
        for first, *others in alike.values()
    ]


def worth(finding: Finding) -> str:
    if finding.gain_us is None:
        return ""
    return f"{'up to' if finding.gain_basis == 'at most' else 'gains'} {duration(finding.gain_us)}"


def caveats(result: Analysis | Diff) -> list[str]:
    """What a reader must know before trusting the figures."""
    if isinstance(result, Analysis):
        ranks = result.application.ranks.rows if result.application.ranks else []
        unread = (f"Rank {each.rank} is left out: {each.problem}" for each in ranks if each.problem)
        return [*result.profile.source.notes, *unread]
    return [
        *result.warnings,
        *(
            f"{side}: {note}"
            for side, each in (("base", result.base), ("new", result.new))
            for note in caveats(each)
        ),
    ]
