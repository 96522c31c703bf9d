"""What the timeline draws: a bar for each launch, and for each instruction or wait of each pipe."""

from typing import NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.kernels import busiest_pipe
from aicprof.analyzers.metrics import metrics_of
from aicprof.profiler.hardware import Pipe, core_name
from aicprof.profiler.profile import COMMUNICATION, PS_PER_US, Profile, Role
from aicprof.profiler.table import Floats, Ints, Table, Texts
from aicprof.profiler.trace.rows import lay_out
from aicprof.reports.palette import (
    COMMUNICATION_COLOUR,
    LAUNCH_COLOUR,
    MARK_COLOUR,
    PIPE_COLOURS,
    WAIT_COLOUR,
)

MAX_BARS = 100_000
_WORK_HEIGHT, _WAIT_HEIGHT = 0.8, 0.22


class Bars(Table):
    row: Ints
    start_us: Floats
    end_us: Floats
    height: Floats
    opacity: Floats
    colour: Texts
    name: Texts
    detail: Texts


class Timeline(NamedTuple):
    """`groups` are the rows at which a new core begins."""

    rows: list[str]
    groups: list[int]
    bars: Bars
    legend: dict[str, str]
    notes: list[str]
    simulated: bool


def timeline_bars(analysis: Analysis) -> Timeline | None:
    """None where no start times were recorded."""
    profile, launches, lanes = analysis.profile, analysis.profile.launches, analysis.profile.lanes
    if (
        not len(launches) + len(profile.spans)
        or (launches.start_ps < 0).any()
        or (launches.duration_ps < 0).any()
    ):
        return None
    rows, bars, legend = _launch_bars(analysis)
    if not len(profile.events):
        note = (
            "This profile has tasks only. A lane for each core and pipe needs aicprof run, "
            "at --level instruction."
        )
        return Timeline(rows, [], bars, legend, [note], profile.source.simulated)

    # A core's marks lie below its pipes, in as many rows as keep them apart.
    marks = profile.marks.take(slice(MAX_BARS))
    of_lanes = list(zip(lanes.kind.tolist(), lanes.core.tolist(), lanes.pipe.tolist(), strict=True))
    of_marks = list(
        zip(marks.kind.tolist(), marks.core.tolist(), (len(Pipe) + marks.depths()).tolist(), strict=True)
    )
    row_of = {place: row for row, place in enumerate(sorted({*of_lanes, *of_marks}), len(rows))}
    groups = [row for (_, _, pipe), row in row_of.items() if pipe == Pipe.S]
    rows += [
        f"{core_name(kind, core)} {Pipe(pipe).name if pipe < len(Pipe) else 'marks'}"
        for kind, core, pipe in row_of
    ]
    pipe_bars, notes = _pipe_bars(profile, np.array([row_of[place] for place in of_lanes]))
    mark_bars = Bars(
        row=[row_of[place] for place in of_marks],
        start_us=marks.start_ps / PS_PER_US,
        end_us=marks.end_ps / PS_PER_US,
        height=_WORK_HEIGHT,
        opacity=1,
        colour=MARK_COLOUR,
        name=marks.name,
        detail=marks.location,
    )
    legend |= {f"{pipe.name}: {pipe.job}": PIPE_COLOURS[pipe] for pipe in Pipe if pipe in lanes.pipe}
    legend |= {"waiting": WAIT_COLOUR} | ({"the kernel's own marks": MARK_COLOUR} if len(marks) else {})
    if len(marks) < len(profile.marks):
        notes.append(f"Only the first {len(marks):,} of {len(profile.marks):,} marks are drawn.")
    return Timeline(
        rows, groups, Bars.concat([bars, pipe_bars, mark_bars]), legend, notes, profile.source.simulated
    )


def _launch_bars(analysis: Analysis) -> tuple[list[str], Bars, dict[str, str]]:
    """With no lanes for pipes below it, a launch takes the colour of its busiest pipe."""
    profile, layout = analysis.profile, lay_out(analysis.profile)
    launches, by_pipe = profile.launches, not len(profile.events)
    colours, details = [], []
    legend: dict[str, str] = {}
    for index, metrics in enumerate(metrics_of(analysis.launch_metrics)):
        busiest, is_collective = busiest_pipe(metrics), launches.unit[index] == COMMUNICATION
        meaning, colour = (
            ("communication", COMMUNICATION_COLOUR) if is_collective else ("launch", LAUNCH_COLOUR)
        )
        if busiest and by_pipe:
            meaning, colour = f"mostly {busiest.pipe.name}: {busiest.pipe.job}", PIPE_COLOURS[busiest.pipe]
        legend[meaning] = colour
        colours.append(colour)
        use = f"{busiest.pipe.name} busy {busiest.ratio:.2f}" if busiest else ""
        details.append(
            ", ".join(filter(None, (launches.unit[index], use, launches.input_shapes[index][:80])))
        )
    placed = layout.bars
    bars = Bars(
        row=placed.row,
        start_us=placed.start_ps / PS_PER_US,
        end_us=placed.end_ps / PS_PER_US,
        height=_WORK_HEIGHT * 0.8**placed.depth,
        opacity=1,
        colour=colours + [WAIT_COLOUR] * len(profile.spans),
        name=placed.name,
        detail=details + [""] * len(profile.spans),
    )
    return (
        [" ".join(row).strip() for row in layout.rows],
        bars.take(slice(MAX_BARS)),
        dict(sorted(legend.items())),
    )


def _pipe_bars(profile: Profile, row_of_lane: Ints) -> tuple[Bars, list[str]]:
    labels, events = profile.labels, profile.events.take(profile.events.end_ps > profile.events.start_ps)
    is_work = labels.role[events.label] == Role.WORK
    colours = np.array([PIPE_COLOURS[pipe] for pipe in Pipe], object)[profile.lanes.pipe[events.lane]]
    details = labels.location + np.where(labels.inserted == 1, " (added by the compiler)", "").astype(object)
    bars = Bars(
        row=row_of_lane[events.lane],
        start_us=events.start_ps / PS_PER_US,
        end_us=events.end_ps / PS_PER_US,
        height=np.where(is_work, _WORK_HEIGHT, _WAIT_HEIGHT),
        opacity=1,
        colour=np.where(is_work, colours, WAIT_COLOUR),
        name=labels.name[events.label],
        detail=details[events.label],
    )
    if len(bars) <= MAX_BARS:
        return bars, []
    step_us = bars.end_us.max() * len(row_of_lane) / MAX_BARS
    note = (
        f"There are {len(bars):,} events, so waits are left out, "
        f"and work is merged in steps of {step_us:.3g} µs: "
        "the paler a bar, the less of it is busy. Profile a smaller input to see each instruction."
    )
    return _merged(bars.take(is_work), step_us), [note]


def _merged(bars: Bars, step_us: float) -> Bars:
    bars = bars.take(np.lexsort((bars.start_us, bars.row)))
    first = np.flatnonzero(
        np.append(True, (np.diff(bars.row) != 0) | (np.diff(bars.start_us // step_us) != 0))
    )
    counts, merged = np.diff(first, append=len(bars)), bars.take(first)
    end_us = np.maximum.reduceat(bars.end_us, first)
    busy = np.add.reduceat(bars.end_us - bars.start_us, first) / (end_us - merged.start_us)
    return merged.replace(
        end_us=end_us,
        opacity=np.clip(busy, 0.1, 1),
        name=np.where(counts > 1, [f"{count} instructions" for count in counts], merged.name),
        detail=np.where(counts > 1, [f"{share:.0%} busy" for share in busy], merged.detail),
    )
