"""The short report of an analysis, a diff or a sweep, which the terminal and Markdown share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.changes.diff import Diff
from aicprof.analyzers.gates.judging import Verdict
from aicprof.analyzers.tuning import Tuning
from aicprof.profiler.base.messages import Message, sentences
from aicprof.reports.sections import application, checklist, explanation, faults, metrics, overview
from aicprof.reports.sections import diff as diff_sections
from aicprof.reports.sections import tuning as tuning_sections
from aicprof.reports.sections.bound import time_by_part
from aicprof.reports.sections.checklist import Entry
from aicprof.reports.sections.faults import Errors
from aicprof.reports.sections.gate import gate
from aicprof.reports.sections.kernels import longest_kernels
from aicprof.reports.sections.patch import patch
from aicprof.reports.sections.plan import plan
from aicprof.reports.sections.section import Section

# The most rows of a table.
_TRIALS, _TRIALS_BY_SHAPE = 30, 3
_KERNELS, _RANKS, _ROWS, _FEW_ROWS = 10, 16, 8, 5


class Summary(NamedTuple):
    """The `errors` come before all else. The `bound`, the `plan` and the `checklist` precede the `sections`.

    `l2_states` has the times in the other states of L2, and the `rest` sums up what is left out.
    """

    heading: tuple[Message, ...]
    verdict: Message
    sections: Sequence[Section]
    checklist: Sequence[Entry] = ()
    gate: Section | None = None
    plan: Section | None = None
    rest: tuple[Message, ...] = ()
    bound: Section | None = None
    errors: Errors | None = None
    l2_states: Message | None = None
    patch: Section | None = None


def summarise(
    result: Analysis | Diff | Tuning,
    outcomes: Sequence[Verdict],
    all_counters: bool = False,
    is_short: bool = False,
) -> Summary:
    """With `is_short`, the summary of a simulated run has only what to act on."""
    if isinstance(result, Tuning):
        return _of_tuning(result)
    summary = _of_diff(result) if isinstance(result, Diff) else _of_analysis(result, all_counters, is_short)
    return summary._replace(gate=gate(outcomes))


def _of_tuning(tuning: Tuning) -> Summary:
    sections = tuning_sections.sections(tuning, _TRIALS_BY_SHAPE if tuning.shapes else _TRIALS)
    return Summary((tuning_sections.heading(tuning),), tuning_sections.verdict(tuning), sections)


def _of_diff(diff: Diff) -> Summary:
    heading = (
        Message("base: {origin}", origin=overview.origin(diff.base)),
        Message("new:  {origin}", origin=overview.origin(diff.new)),
    )
    verdict = sentences(diff.verdict, diff.reason)
    return Summary(heading, verdict, diff_sections.sections(diff, _KERNELS), errors=faults.errors(diff.new))


def _of_analysis(analysis: Analysis, all_counters: bool, is_short: bool) -> Summary:
    entries, errors = checklist.entries(analysis), faults.errors(analysis)
    # The errors at the top, or else the checklist, already show the first hazards.
    hazards_shown = len(errors.first) if errors else 1
    hazards = faults.hazards(analysis, _ROWS) if len(faults.faults(analysis)) > hazards_shown else None
    rest: tuple[Message, ...] = ()
    if is_short and analysis.profile.source.format == "aicprof":
        sections = [hazards, metrics.pipe_use(analysis), longest_kernels(analysis, _KERNELS)]
        entries = [entry for entry in entries if entry.finding.is_open]
        if errors:
            entries = [entry for entry in entries if entry.rules != ("races",)]
        minor = [entry for entry in entries if checklist.is_minor(analysis, entry.finding)]
        entries = [entry for entry in entries if entry not in minor]
        rest = tuple(checklist.left_out(analysis, minor))
    else:
        sections = [*_application_sections(analysis), *_kernel_sections(analysis), hazards]
        if all_counters:
            sections += metrics.cores(analysis)
            sections.append(application.other_readings(analysis, len(analysis.profile.readings)))
    return Summary(
        heading=(overview.origin(analysis, is_whole=False),),
        verdict=analysis.verdict,
        sections=[section for section in sections if section],
        checklist=entries,
        plan=plan(analysis, is_short),
        patch=patch(analysis),
        rest=rest,
        bound=time_by_part(analysis),
        errors=errors,
        l2_states=overview.other_l2_states(analysis),
    )


def _application_sections(analysis: Analysis) -> Iterator[Section | None]:
    yield application.ranks(analysis, _RANKS)
    yield overview.time_breakdown(analysis)
    yield application.steps(analysis, _ROWS)
    yield application.idle_causes(analysis, _ROWS)
    yield application.collectives(analysis, _ROWS)
    yield application.links(analysis, _ROWS)
    yield application.slices(analysis, _ROWS)


def _kernel_sections(analysis: Analysis) -> Iterator[Section | None]:
    yield application.summed_lines(analysis, _ROWS)
    yield application.summed_instructions(analysis, _ROWS)
    if len(analysis.profile.launches):
        yield metrics.pipe_use(analysis)
        yield metrics.overall(analysis)
    yield application.operator_types(analysis, _ROWS)
    yield application.models(analysis, _ROWS)
    yield longest_kernels(analysis, _KERNELS)
    yield explanation.critical_path(analysis, _FEW_ROWS)
    yield explanation.bubbles(analysis)
    yield explanation.floors(analysis, _FEW_ROWS)
    yield explanation.targets(analysis)
    if analysis.conflicts:
        yield faults.bank_conflicts(analysis, _FEW_ROWS)


def caveats(result: Analysis | Diff | Tuning) -> list[Message]:
    """What a reader must know before trusting the figures."""
    if isinstance(result, Tuning):
        return []
    if isinstance(result, Diff):
        return [
            *result.warnings,
            *(Message("base: {caveat}", caveat=caveat) for caveat in caveats(result.base)),
            *(Message("new: {caveat}", caveat=caveat) for caveat in caveats(result.new)),
        ]
    ranks = result.application.ranks.rows if result.application.ranks else []
    unread_ranks = (
        Message("Rank {rank} is left out: {problem}", rank=rank.rank, problem=rank.problem)
        for rank in ranks
        if rank.problem
    )
    return [*result.profile.source.notes, *unread_ranks, *faults.warnings(result)]
