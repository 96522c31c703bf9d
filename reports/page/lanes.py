"""What the timeline holds: groups of lanes, their bars, and counters. timeline_data.js reads it back."""

import base64
import gzip
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.timeline.counter_tracks import counter_tracks
from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.model.hardware import CoreKind, Pipe, core_name
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import PS_PER_US, Profile
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, Table
from aicprof.profiler.trace.rows import STREAMS, Layout, lay_out
from aicprof.reports.page.details import (
    Detail,
    Label,
    instruction_details,
    instruction_label,
    launch_labels,
    span_labels,
)
from aicprof.reports.palette import MARK_COLOUR

MAX_BARS = 2_000_000
CRITICAL, CONFLICT = 1, 2  # the bits of a bar's flags
_DEEP = 3  # lanes: a stream with more is a group of its own, which can be folded
_TASKS_FIRST, _CORES_LAST = 0, 1


class TimelineData(NamedTuple):
    """One profile's timeline. `for_scripts` is in the current language, and the rest is for the template."""

    title: Message
    is_simulated: bool
    notes: list[Message]
    colours: set[str]
    for_scripts: dict[str, Any]


class Lane(NamedTuple):
    """Lanes are drawn by rising `order`. That of a pipe has the name which its ratio goes by, as `pipe`."""

    order: tuple[int, ...]
    kind: Literal["stream", "task", "pipe", "marks"]
    group: str
    name: str
    pipe: str = ""


class Bars(Table):
    """`lane`, `label` and `detail` are the builder's numbers. `awaited` is the bar that it waited for.

    A launch has the number of its `kernel`, and the bar of the framework's `operator`.
    """

    lane: Ints
    start_ps: Ints
    end_ps: Ints
    label: Ints
    detail: Ints
    gm_offset: Ints
    awaited: Ints
    flags: Ints
    kernel: Ints
    operator: Ints


@dataclass
class _Builder:
    """Its methods give the number of each thing that they add. Equal labels and details are kept once."""

    lanes: list[Lane] = field(default_factory=list)
    labels: dict[Label, int] = field(default_factory=dict)
    details: dict[Detail, int] = field(default_factory=dict)
    parts: list[Bars] = field(default_factory=list)

    def add_lane(self, lane: Lane) -> int:
        self.lanes.append(lane)
        return len(self.lanes) - 1

    def add_labels(self, labels: Iterable[Label]) -> Ints:
        return np.array([self.labels.setdefault(label, len(self.labels)) for label in labels], np.int64)

    def add_details(self, details: Iterable[Detail]) -> Ints:
        return np.array([self.details.setdefault(detail, len(self.details)) for detail in details], np.int64)


def timeline_data(analysis: Analysis, title: Message, side: int) -> TimelineData | None:
    """None where no start times were recorded. `side` is 1 for the new profile of a diff, and else 0."""
    profile, launches = analysis.profile, analysis.profile.launches
    is_empty = not len(launches) and not len(profile.spans)
    if is_empty or (launches.start_ps < 0).any() or (launches.duration_ps < 0).any():
        return None
    builder = _Builder()
    _add_instructions(builder, analysis)
    _add_tasks(builder, analysis)
    _add_marks(builder, profile)
    bars = Bars.concat(builder.parts)
    is_drawn, notes = _bars_to_draw(bars, len(profile.events))
    lane_order = sorted(range(len(builder.lanes)), key=lambda lane: builder.lanes[lane].order)
    place_of_lane = np.argsort(lane_order)
    by_lane_and_time = np.lexsort(
        (bars.end_ps[is_drawn], bars.start_ps[is_drawn], place_of_lane[bars.lane[is_drawn]])
    )
    counts = np.bincount(bars.lane[is_drawn], minlength=len(builder.lanes)).tolist()
    for_scripts = {
        "title": translated(title),
        "side": side,
        "chosen": _chosen_us(profile),
        "lanes": [_lane_for_scripts(builder.lanes[lane], counts[lane]) for lane in lane_order],
        "labels": [label._replace(name=translated(label.name)) for label in builder.labels],
        "details": [_detail_for_scripts(detail) for detail in builder.details],
        "columns": _packed_columns(bars, np.flatnonzero(is_drawn)[by_lane_and_time]),
        "counters": [
            {"name": translated(name), "times": _packed(times_ps), "values": _packed(values)}
            for name, times_ps, values in counter_tracks(profile)
        ],
    }
    colours = {label.colour for label in builder.labels}
    return TimelineData(title, profile.source.simulated, notes, colours, for_scripts)


def _chosen_us(profile: Profile) -> tuple[float, float] | None:
    """The start and the end of the launches, if the profile was narrowed to a step or to some kernels."""
    launches = profile.launches
    if not profile.source.only or not len(launches):
        return None
    return int(launches.start_ps.min()) / PS_PER_US, int(launches.end_ps.max()) / PS_PER_US


def _bars_to_draw(bars: Bars, instructions: int) -> tuple[Bools, list[Message]]:
    """Whether each bar is drawn, and notes on what is missing. The bars of the `instructions` come first."""
    lengths_ps = bars.end_ps - bars.start_ps
    is_drawn = (lengths_ps > 0) | (np.arange(len(bars)) >= instructions)
    is_drawn[bars.awaited[bars.awaited >= 0]] = True  # such as the flag of another core
    notes = []
    if instant := int(np.count_nonzero(~is_drawn)):
        notes.append(
            counted(
                "{count:,} flag or wait takes no time, and is left out.",
                "{count:,} flags and waits take no time, and are left out.",
                instant,
            )
        )
    if (total := int(is_drawn.sum())) > MAX_BARS:
        longest_first = np.argsort(-np.where(is_drawn, lengths_ps, -1), kind="stable")
        is_drawn[longest_first[MAX_BARS:]] = False
        notes.append(
            Message(
                "Of {total:,} events, only the {shown:,} longest are here. aicprof export has them all.",
                total=total,
                shown=MAX_BARS,
            )
        )
    if not instructions:
        notes.append(
            Message(
                "This profile has tasks only. Lanes for cores and pipes need aicprof run, "
                "or msprof op simulator."
            )
        )
    return is_drawn, notes


def _add_instructions(builder: _Builder, analysis: Analysis) -> None:
    profile, order, path = analysis.profile, analysis.lane_order, analysis.critical_path
    if order is None or path is None:
        return
    events = profile.events
    places = zip(
        profile.lanes.kind.tolist(), profile.lanes.core.tolist(), profile.lanes.pipe.tolist(), strict=True
    )
    lanes = np.array(
        [builder.add_lane(_pipe_lane(CoreKind(kind), core, Pipe(pipe))) for kind, core, pipe in places]
    )
    # A label takes the colour of its pipe, so there is one for each pair of the two.
    pairs, pair_of_event = np.unique(events.label * len(Pipe) + order.pipe, return_inverse=True)
    labels = builder.add_labels(
        instruction_label(profile.labels, row, Pipe(pipe))
        for row, pipe in zip(*np.divmod(pairs, len(Pipe)), strict=True)
    )
    details = instruction_details(analysis)
    flags = np.where(details.has_conflict, CONFLICT, 0)
    flags[path.rows_in(events)] |= CRITICAL
    builder.parts.append(
        Bars(
            lane=lanes[events.lane],
            start_ps=events.start_ps,
            end_ps=events.end_ps,
            label=labels[pair_of_event],
            detail=builder.add_details(details.distinct)[details.number],
            gm_offset=details.gm_offset,
            awaited=_awaited(profile, order),
            flags=flags,
        )
    )


def _pipe_lane(kind: CoreKind, core: int, pipe: Pipe) -> Lane:
    order = _CORES_LAST, kind, core, pipe
    return Lane(order, "pipe", core_name(kind, core), pipe.name, pipe=f"{kind.prefix} {pipe.name}")


def _awaited(profile: Profile, order: LaneOrder) -> Ints:
    """For each event, the event that it waited for.

    Work has waited for the same as the latest wait before it, also if a barrier stands between them.
    """
    events = profile.events
    takes_time = events.end_ps > events.start_ps
    is_work = profile.labels.role[events.label] == Role.WORK
    awaited = np.where(takes_time, order.waited_for(np.arange(len(events))), UNKNOWN)
    # Another core may set its flag on a pipe that has done no work. Then the flag itself is what is awaited.
    is_across_cores = takes_time & (order.source >= 0) & (order.core[order.source] != order.core)
    awaited = np.where(is_across_cores & (awaited < 0), order.source, awaited)
    rows = np.concatenate([of_core[takes_time[of_core]] for of_core in order.cores])
    # A run is some waits and barriers of one lane, with the work that follows them.
    changes_lane = (np.diff(events.lane[rows]) != 0) | (np.diff(order.core[rows]) != 0)
    begins_run = np.append(True, is_work[rows[:-1]] | changes_lane)[: len(rows)]
    latest_wait = np.maximum.accumulate(np.where(begins_run | (awaited[rows] >= 0), np.arange(len(rows)), 0))
    awaited[rows] = awaited[rows[latest_wait]]
    # With no wait, a barrier held it until the work before it on its pipe had ended.
    held = rows[~begins_run & (awaited[rows] < 0) & is_work[rows]]
    awaited[held] = order.last_work[order.before[held]]
    return awaited


def _add_tasks(builder: _Builder, analysis: Analysis) -> None:
    """Adds the launches, and then the spans. A launch has waited for the call that made it."""
    profile, layout = analysis.profile, lay_out(analysis.profile)
    launch_count = len(profile.launches)
    labels, details = launch_labels(analysis)
    labels += span_labels(profile.spans)
    kernels = np.zeros(launch_count, np.int64)
    for number, kernel in enumerate(analysis.kernel_groups):
        kernels[kernel.launches] = number

    def bars_of_spans(spans: Ints) -> Ints:
        return np.where(spans < 0, UNKNOWN, len(profile.events) + launch_count + spans)

    def only_of_launches(column: Ints) -> Ints:
        return np.append(column, np.full(len(profile.spans), UNKNOWN))

    builder.parts.append(
        Bars(
            lane=_add_task_lanes(builder, layout),
            start_ps=layout.bars.start_ps,
            end_ps=layout.bars.end_ps,
            label=builder.add_labels(labels),
            detail=only_of_launches(builder.add_details(details)),
            awaited=only_of_launches(bars_of_spans(profile.launches.call)),
            kernel=only_of_launches(kernels),
            operator=only_of_launches(bars_of_spans(profile.launches.operator)),
        )
    )


def _add_task_lanes(builder: _Builder, layout: Layout) -> Ints:
    """Gives the lane of each bar. Those that nest or overlap go to further lanes below their row."""
    bars = layout.bars
    shape = len(layout.rows), bars.layer.max() + 1, bars.depth.max() + 1
    places, place_of_bar = np.unique(
        np.ravel_multi_index((bars.row, bars.layer, bars.depth), shape), return_inverse=True
    )
    rows, layers, depths = np.unravel_index(places, shape)
    lanes_in_row = np.bincount(rows)
    streams, lanes = Message("Streams"), []
    for row, layer, depth in zip(rows.tolist(), layers.tolist(), depths.tolist(), strict=True):
        order, whole_row = (_TASKS_FIRST, row, layer, depth), layout.rows[row]
        name = "" if layer or depth else whole_row.name
        if whole_row.group != STREAMS:
            lane = Lane(order, "task", whole_row.group, name)
        elif lanes_in_row[row] > _DEEP:
            lane = Lane(order, "task", whole_row.name, "")
        else:
            lane = Lane(order, "stream", streams, name)
        lanes.append(builder.add_lane(lane))
    return np.array(lanes)[place_of_bar]


def _add_marks(builder: _Builder, profile: Profile) -> None:
    marks = profile.marks
    places = list(zip(marks.kind.tolist(), marks.core.tolist(), marks.depths().tolist(), strict=True))
    lanes = {}
    for kind, core, depth in dict.fromkeys(places):
        below_pipes = _CORES_LAST, kind, core, len(Pipe) + depth
        lane = Lane(below_pipes, "marks", core_name(kind, core), Message("marks"))
        lanes[kind, core, depth] = builder.add_lane(lane)
    labels = builder.add_labels(
        Label(name, MARK_COLOUR, location) for name, location in zip(marks.name, marks.location, strict=True)
    )
    builder.parts.append(
        Bars(
            lane=[lanes[place] for place in places],
            start_ps=marks.start_ps,
            end_ps=marks.end_ps,
            label=labels,
        )
    )


def _lane_for_scripts(lane: Lane, bar_count: int) -> dict[str, object]:
    group, name = translated(lane.group), translated(lane.name)
    return {"kind": lane.kind, "group": group, "name": name, "pipe": lane.pipe, "count": bar_count}


def _detail_for_scripts(detail: Detail) -> dict[str, object]:
    facts = [(translated(fact.name), translated(fact.value)) for fact in detail.facts]
    return {"facts": facts, "bufferLines": detail.buffer_lines}


def _packed_columns(all_bars: Bars, drawn: Ints) -> dict[str, str]:
    """The columns of the `drawn` bars, in that order. Differences pack better than the values themselves."""
    bars, places = all_bars.take(drawn), np.arange(len(drawn))
    place_of_bar = np.full(len(all_bars) + 1, UNKNOWN)  # the last one is that of an unknown bar
    place_of_bar[drawn] = places

    def distances_to(others: Ints) -> Ints:
        return np.where(place_of_bar[others] < 0, 0, place_of_bar[others] - places)

    columns = {
        "start": np.diff(bars.start_ps, prepend=0),
        "length": bars.end_ps - bars.start_ps,
        "label": bars.label,
        "detail": bars.detail,
        "offset": _offset_steps(bars),
        "awaited": distances_to(bars.awaited),
        "operator": distances_to(bars.operator),
        "kernel": bars.kernel,
        "flags": bars.flags.clip(0),
    }
    return {name: _packed(column) for name, column in columns.items()}


def _offset_steps(bars: Bars) -> Ints:
    """Each bar's offset, less that of the bar before it with the same label. In a loop that is constant."""
    by_label = np.argsort(bars.label, kind="stable")
    offsets = bars.gm_offset[by_label]
    has_same_label = np.diff(bars.label[by_label]) == 0
    steps = np.zeros(len(bars), np.int64)
    steps[by_label] = offsets - np.append(0, np.where(has_same_label, offsets[:-1], 0))
    return steps


def _packed(column: np.ndarray) -> str:
    return base64.b64encode(gzip.compress(column.astype("<f8").tobytes(), 4, mtime=0)).decode()
