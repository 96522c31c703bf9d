"""The sections that say why a kernel takes its time, and how much less it could take."""

from collections import defaultdict
from collections.abc import Sequence

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.kernels.floor import Target, targets_of
from aicprof.analyzers.quantities import duration, percent, size
from aicprof.analyzers.timeline.bubbles import Bubble
from aicprof.analyzers.timeline.critical_path import Share
from aicprof.analyzers.timeline.idle import StallCause
from aicprof.profiler.base.messages import Message, counted, listed
from aicprof.reports.sections.section import (
    KERNEL,
    LINE,
    METRIC,
    PIPE,
    SHARE,
    TIME_US,
    Cell,
    Column,
    Row,
    Section,
    figures,
    microseconds,
)
from aicprof.reports.sections.source_lines import line_link


def critical_path(analysis: Analysis, most: int) -> Section | None:
    path, whole_us = analysis.critical_path, analysis.duration_us
    if path is None or not whole_us:
        return None

    def time_cells(time_us: float) -> Row:
        return microseconds(time_us), percent(time_us / whole_us)

    # A row that sums up the others is of no use for a single one.
    shown = path.by_line if len(path.by_line) <= most + 1 else path.by_line[:most]
    rows: list[Row] = [
        (
            line_link(share.location),
            _call_with_parts(share),
            "" if share.pipe == share.what else share.pipe,
            *time_cells(share.time_us),
        )
        for share in shown
    ]
    if others := path.by_line[len(shown) :]:
        label = counted("{count} other", "{count} others", len(others))
        rows.append(("", label, "", *time_cells(sum(share.time_us for share in others))))
    by_pipe = listed(
        Message("{pipe} {share}", pipe=pipe, share=percent(time_us / whole_us))
        for pipe, time_us in path.by_pipe.items()
    )
    columns = LINE, Column(Message("what")), PIPE, TIME_US, SHARE
    note = Message("By pipe, each with its latency: {shares}.", shares=by_pipe)
    return Section("critical-path", Message("Critical path"), columns, tuple(rows), (note,))


def _call_with_parts(share: Share) -> Cell:
    parts = (
        Message("{instruction}: {time}", instruction=instruction, time=duration(time_us))
        for instruction, time_us in share.parts.items()
    )
    return Cell(share.what, parts=tuple(parts))


def bubbles(analysis: Analysis) -> Section | None:
    if analysis.bubbles is None or not analysis.bubbles.rows:
        return None
    by_pipe = defaultdict[str, list[Bubble]](list)
    for bubble in analysis.bubbles.rows:
        by_pipe[f"{bubble.core_kind} {bubble.pipe}"].append(bubble)
    rows = tuple(
        (pipe, *(_idle_time(of_pipe, cause) for cause in StallCause), _longest_wait(of_pipe))
        for pipe, of_pipe in by_pipe.items()
    )
    columns = PIPE, *(figures(cause.label) for cause in StallCause), Column(Message("waits longest for"))
    note = Message("In µs for the mean core.")
    return Section("why-the-pipes-idle", Message("Why the pipes idle"), columns, rows, (note,))


def _idle_time(bubbles: Sequence[Bubble], cause: StallCause) -> str:
    time_us = sum(bubble.time_us for bubble in bubbles if bubble.cause == cause.label)
    return microseconds(time_us) if time_us else ""


def _longest_wait(bubbles: Sequence[Bubble]) -> str:
    """What the first bubble that has a line waits for. They come longest first."""
    for bubble in bubbles:
        if bubble.location:
            return Message(
                "{what} at {location}",
                what=bubble.waits_for or bubble.cause,
                location=bubble.waits_for_location or bubble.location,
            )
    return ""


def floors(analysis: Analysis, most: int) -> Section | None:
    if not analysis.floors:
        return None
    rows = tuple(
        (
            kernel.name,
            size(floor.gm_bytes),
            "" if floor.intensity is None else f"{floor.intensity:.3g}",
            floor.bound,
            microseconds(floor.floor_us),
            f"{kernel.time_us / floor.floor_us:.2f}×" if floor.floor_us else "",
        )
        for kernel, floor in analysis.floors[:most]
    )
    columns = (
        KERNEL,
        figures(Message("moves")),
        figures(Message("ops a byte")),
        Column(Message("lowest roof")),
        figures(Message("floor µs")),
        figures(Message("takes")),
    )
    _, first_floor = analysis.floors[0]
    note = Message(
        "The floor is the least time for these bytes and operations: the lowest roof, with all cores, "
        "plus {time} to start.",
        time=duration(first_floor.start_us),
    )
    return Section("roofline-and-floor", Message("Roofline and floor"), columns, rows, (note,))


def targets(analysis: Analysis) -> Section | None:
    longest = next((kernel for kernel in analysis.kernel_groups if kernel.computes), None)
    if longest is None or not (found := targets_of(longest)):
        return None
    rows = tuple(
        (
            target.metric,
            f"{target.value:.2f}",
            f"{target.target:.2f}",
            f"{target.reachable:.2f}",
            _verdict(target),
        )
        for target in found
    )
    columns = (
        METRIC,
        figures(Message("now")),
        figures(Message("target")),
        figures(Message("reachable")),
        Column(Message("verdict")),
    )
    notes = []
    if len(analysis.kernel_groups) > 1:
        notes.append(Message("Of the longest kernel, {kernel}.", kernel=longest.name))
    return Section("common-targets", Message("Common targets"), columns, rows, tuple(notes))


def _verdict(target: Target) -> Message:
    if target.value >= target.target:
        return Message("met")
    if target.reachable >= target.target:
        return Message("overlap can reach it")
    return Message("out of reach for this work")
