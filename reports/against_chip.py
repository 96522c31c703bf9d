"""A measured task beside its simulation, as text, Markdown or JSON."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from aicprof.analyzers.changes.against_chip import AlikeTasks, ChipComparison, TimePair
from aicprof.analyzers.quantities import duration, duration_range
from aicprof.profiler.base.messages import Message, counted, in_context, sentences
from aicprof.profiler.base.output import plain
from aicprof.reports.escaping import printable
from aicprof.reports.json_document import SCHEMA
from aicprof.reports.markdown import as_markdown
from aicprof.reports.sections import overview
from aicprof.reports.sections.section import (
    COUNT,
    INPUT_SHAPES,
    NULL,
    PIPE,
    TOTAL_US,
    Column,
    Row,
    Section,
    figures,
    microseconds,
)
from aicprof.reports.summary import Summary
from aicprof.reports.terminal import as_text

_MOST_GROUPS = 20


def render(comparison: ChipComparison, format: Literal["text", "json", "markdown"], colour: bool) -> str:
    """The command stands on a line of its own, which is never wrapped, so that it can be copied."""
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(_document(comparison), enc_hook=plain)).decode() + "\n"
    command, summary = printable(comparison.command), _summary(comparison)
    if format == "markdown":
        return f"    {command}\n\n{as_markdown(summary, [*warnings(comparison)])}"
    return f"{command}\n\n{as_text(summary, colour)}"


def warnings(comparison: ChipComparison) -> Iterator[Message]:
    simulated = comparison.simulated.profile
    yield from comparison.measured.profile.source.notes
    yield from simulated.source.notes
    if errors := sum(hazard.is_error for hazard in simulated.hazards or ()):
        yield counted(
            "The kernel has {count:,} hazard that is an error. `aicprof run` shows it.",
            "The kernel has {count:,} hazards that are errors. `aicprof run` shows them.",
            errors,
        )


def _summary(comparison: ChipComparison) -> Summary:
    durations_us = comparison.measured.durations_us
    measured = counted(
        "measured: {count:,} task of {source}",
        "measured: the median of {count:,} tasks of {source}, which took {range}",
        len(durations_us),
        source=comparison.measured.profile.source.name,
        range=duration_range(min(durations_us), max(durations_us)),
    )
    simulated = Message("simulated: {origin}", origin=overview.origin(comparison.simulated))
    sections = [_times(comparison)]
    if comparison.assumptions:
        sections.append(Section("assumptions", Message("Assumptions"), notes=(*comparison.assumptions,)))
    if len(comparison.groups) > 1:
        sections.append(_groups(comparison))
    return Summary((measured, simulated), _verdict(comparison), sections)


def _verdict(comparison: ChipComparison) -> Message:
    times = Message(
        "Measured {measured}, simulated {simulated}: the error is {error}.",
        measured=duration(comparison.measured.median_us),
        simulated=duration(comparison.simulated.duration_us or 0),
        error=_error(comparison.task),
    )
    range_us = comparison.simulated.duration_range_us
    if range_us is None:
        reason = comparison.simulated.null_reasons["duration_range_us"]
        place = Message("The model gives no range for this launch: {reason}.", reason=reason)
    elif comparison.is_in_range:
        place = Message(
            "The measured time is within the simulated range, {range}.", range=duration_range(*range_us)
        )
    else:
        place = Message(
            "The measured time is outside the simulated range, {range}.", range=duration_range(*range_us)
        )
    if not comparison.mismatches:
        return sentences(times, place)
    return sentences(
        Message("The simulated launch is not the measured one."), *comparison.mismatches, times, place
    )


def _error(pair: TimePair) -> str:
    return NULL if pair.error is None else f"{pair.error:+z.1%}"


def _times(comparison: ChipComparison) -> Section:
    pairs = [*comparison.times()]
    rows: list[Row] = []
    for pair in pairs:
        core = Message("task") if pair.kind is None else pair.kind.label
        pipe: str = ""
        if pair.pipe is not None:
            pipe = Message("{pipe} ({job})", pipe=pair.pipe.name, job=pair.pipe.job)
        elif pair.kind is not None:
            pipe = Message("whole core")
        rows.append(
            (core, pipe, microseconds(pair.measured_us), microseconds(pair.simulated_us), _error(pair))
        )
    columns = (
        Column(""),
        PIPE,
        figures(Message("measured µs")),
        figures(Message("simulated µs")),
        figures(in_context("of the model", "error")),
    )
    notes = [Message("The times of cores and pipes are means over the cores of a kind.")]
    if all(pair.measured_us is None for pair in pairs if pair.pipe is not None):
        notes.append(
            Message("The profile has no times of pipes: record it with --aic-metrics=PipeUtilization.")
        )
    return Section("times", Message("Times"), columns, tuple(rows), tuple(notes))


def _groups(comparison: ChipComparison) -> Section:
    rows = tuple(
        (
            str(pick),
            group.first.input_shapes[0],
            group.first.input_types[0],
            str(group.blocks or NULL),
            f"{len(group.rows):,}",
            microseconds(sum(group.durations_us)),
        )
        for pick, group in enumerate(comparison.groups[:_MOST_GROUPS], 1)
    )
    columns = (
        figures("--pick"),
        INPUT_SHAPES,
        Column(Message("types")),
        figures(Message("blocks")),
        COUNT,
        TOTAL_US,
    )
    notes = [
        Message(
            "Number {pick} of {count:,} was compared. Number 1 has the most time, and --pick takes another.",
            pick=comparison.pick,
            count=len(comparison.groups),
        )
    ]
    if len(rows) < len(comparison.groups):
        notes.append(Message("The JSON output lists them all."))
    return Section("shapes", Message("The operator's shapes"), columns, rows, tuple(notes))


def _document(comparison: ChipComparison) -> dict[str, Any]:
    times = [
        {
            "core_kind": None if pair.kind is None else pair.kind.prefix,
            "pipe": None if pair.pipe is None else pair.pipe.name,
            "measured_us": pair.measured_us,
            "simulated_us": pair.simulated_us,
            "error": pair.error,
        }
        for pair in comparison.times()
    ]
    return {
        "schema": SCHEMA,
        "measured": comparison.measured.profile.source,
        "simulated": comparison.simulated.profile.source,
        "command": comparison.command,
        "verdict": _verdict(comparison),
        "times": times,
        "duration_range_us": comparison.simulated.duration_range_us,
        "in_range": comparison.is_in_range,
        "assumptions": comparison.assumptions,
        "mismatches": comparison.mismatches,
        "pick": comparison.pick,
        "shapes": [*map(_group_document, comparison.groups)],
    }


def _group_document(group: AlikeTasks) -> dict[str, Any]:
    texts = ("name", "input_shapes", "input_types", "input_formats", "output_shapes")
    return {
        **{name: group.first[name][0] for name in texts},
        "blocks": group.blocks,
        "launches": len(group.rows),
        "median_us": group.median_us,
        "total_us": sum(group.durations_us),
    }
