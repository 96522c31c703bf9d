"""What the timeline holds: groups of lanes, their bars, and counters. timeline_data.js reads it back."""

import base64
import gzip
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.timeline.counter_tracks import counter_tracks
from aicprof.analyzers.timeline.lane_order import LaneOrder
from aicprof.profiler.model.hardware import CoreKind, Pipe, core_name
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.table import UNKNOWN, Ints, Table
from aicprof.profiler.trace.rows import STREAMS, lay_out
from aicprof.reports.page.details import Label, instruction_details, launch_labels
from aicprof.reports.palette import HOST_COLOUR, MARK_COLOUR, PIPE_COLOURS, WAIT_COLOUR

_DEEP = 3  # lanes: a stream with more is a group of its own, which can be folded
MAX_BARS = 2_000_000
CRITICAL, CONFLICT = 1, 2


class Bars(Table):
    """`label` and `detail` are places in lists of text. `awaited` is the bar that it waited for.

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
    lanes: list[dict[str, Any]] = field(default_factory=list)
    labels: dict[Label, int] = field(default_factory=dict)
    details: dict[str, int] = field(default_factory=dict)
    parts: list[Bars] = field(default_factory=list)

    def lane(self, order: tuple[int, ...], group: str, name: str, **more: object) -> int:
        self.lanes.append({"order": order, "group": group, "name": name, **more})
        return len(self.lanes) - 1

    def labelled(self, labels: Iterable[Label]) -> Ints:
        return np.array([self.labels.setdefault(each, len(self.labels)) for each in labels], np.int64)

    def detailed(self, texts: Iterable[str]) -> Ints:
        return np.array([self.details.setdefault(each, len(self.details)) for each in texts], np.int64)


def timeline_data(analysis: Analysis) -> dict[str, Any] | None:
    """None where no start times were recorded."""
    profile, launches, builder = analysis.profile, analysis.profile.launches, _Builder()
    if (
        not len(launches) + len(profile.spans)
        or (launches.start_ps < 0).any()
        or (launches.duration_ps < 0).any()
    ):
        return None
    _add_instructions(builder, analysis)
    _add_tasks(builder, analysis)
    _add_marks(builder, profile)
    bars, notes = Bars.concat(builder.parts), []
    place = np.argsort(sorted(range(len(builder.lanes)), key=lambda each: builder.lanes[each]["order"]))
    lengths = bars.end_ps - bars.start_ps
    kept = (lengths > 0) | (np.arange(len(bars)) >= len(profile.events))
    if not kept.all():
        notes.append(f"{np.count_nonzero(~kept):,} flags and waits take no time, and are left out.")
    if (count := int(kept.sum())) > MAX_BARS:
        kept[np.argsort(-np.where(kept, lengths, -1), kind="stable")[MAX_BARS:]] = False
        notes.append(
            f"Of {count:,} events, only the {MAX_BARS:,} longest are here. aicprof export has them all."
        )
    if not len(profile.events):
        notes.append(
            "This profile has tasks only. Lanes for cores and pipes need aicprof run, or msprof op simulator."
        )
    order = np.flatnonzero(kept)[np.lexsort((bars.start_ps[kept], place[bars.lane[kept]]))]
    row = np.full(len(bars) + 1, UNKNOWN)
    row[order] = np.arange(len(order))
    bars = bars.take(order)
    columns = {
        "start": np.diff(bars.start_ps, prepend=0),
        "length": bars.end_ps - bars.start_ps,
        "label": bars.label,
        "detail": bars.detail,
        "offset": _deltas_by_label(bars),
        **{
            name: np.where(row[bars[name]] < 0, 0, row[bars[name]] - np.arange(len(bars)))
            for name in ("awaited", "operator")
        },
        "kernel": bars.kernel,
        "flags": bars.flags.clip(0),
    }
    counts = np.bincount(bars.lane, minlength=len(builder.lanes)).tolist()
    lanes = [builder.lanes[each] | {"count": counts[each], "order": None} for each in np.argsort(place)]
    return {
        "origin": "simulated" if profile.source.simulated else "measured",
        "lanes": lanes,
        "labels": [*builder.labels],
        "details": [*builder.details],
        "columns": {name: _packed(column) for name, column in columns.items()},
        "counters": [
            {"name": name, "times": _packed(times), "values": _packed(values)}
            for name, times, values in counter_tracks(profile)
        ],
        "notes": notes,
    }


def _add_instructions(builder: _Builder, analysis: Analysis) -> None:
    profile, order, path = analysis.profile, analysis.lane_order, analysis.critical_path
    if order is None or path is None:
        return
    events, labels = profile.events, profile.labels
    lanes = np.array(
        [
            builder.lane(
                (2, kind, core, pipe),
                core_name(kind, core),
                Pipe(pipe).name,
                pipe=f"{CoreKind(kind).prefix} {Pipe(pipe).name}",
            )
            for kind, core, pipe in zip(
                *(each.tolist() for each in profile.lanes.columns().values()), strict=True
            )
        ]
    )
    keys, key = np.unique(events.label * len(Pipe) + order.pipe, return_inverse=True)
    distinct = builder.labelled(
        (
            f"{labels.parent[label]}: " * (labels.parent[label] not in ("", labels.name[label]))
            + labels.name[label]
            + " (added by the compiler)" * int(labels.inserted[label] == 1),
            labels.location[label],
            WAIT_COLOUR if (waits := bool(labels.role[label] != Role.WORK)) else PIPE_COLOURS[Pipe(pipe)],
            waits,
            labels.callers[label],
        )
        for label, pipe in zip(*np.divmod(keys, len(Pipe)), strict=True)
    )
    texts, text, gm_offset, conflicts = instruction_details(analysis)
    flags = conflicts * CONFLICT
    flags[path.stretches.event[path.stretches.event >= 0]] |= CRITICAL
    builder.parts.append(
        Bars(
            lane=lanes[events.lane],
            start_ps=events.start_ps,
            end_ps=events.end_ps,
            label=distinct[key],
            detail=builder.detailed(texts)[text],
            gm_offset=gm_offset,
            awaited=_awaited(profile, order),
            flags=flags,
        )
    )


def _awaited(profile: Profile, order: LaneOrder) -> Ints:
    """Work has waited for the same as the latest wait before it, also if a barrier stands between them."""
    events = profile.events
    lasts, works = events.end_ps > events.start_ps, profile.labels.role[events.label] == Role.WORK
    own = np.where(lasts, order.waited_for(np.arange(len(events))), UNKNOWN)
    rows = np.concatenate([each[lasts[each]] for each in order.cores])
    begins = np.append(
        True, works[rows[:-1]] | (np.diff(events.lane[rows]) != 0) | (np.diff(order.core[rows]) != 0)
    )
    latest = np.maximum.accumulate(np.where(begins[: len(rows)] | (own[rows] >= 0), np.arange(len(rows)), 0))
    own[rows] = own[rows[latest]]
    # With no wait, a barrier held it until the work before it on its pipe had ended.
    held = rows[1:][~begins[1:] & (own[rows[1:]] < 0) & works[rows[1:]]]
    own[held] = order.last_work[order.before[held]]
    return own


def _add_tasks(builder: _Builder, analysis: Analysis) -> None:
    """Spans that nest or overlap go to further lanes. A launch has waited for the call that made it."""
    profile, layout = analysis.profile, lay_out(analysis.profile)
    placed, launches = layout.bars, len(profile.launches)
    shape = len(layout.rows), placed.layer.max() + 1, placed.depth.max() + 1
    keys, key = np.unique(
        np.ravel_multi_index((placed.row, placed.layer, placed.depth), shape), return_inverse=True
    )
    depths = np.bincount(keys // (shape[1] * shape[2]))
    lanes = []
    for row, layer, depth in np.transpose(np.unravel_index(keys, shape)).tolist():
        group, name = layout.rows[row]
        is_apart = group == STREAMS and depths[row] > _DEEP
        group = name if is_apart else "Streams" if group == STREAMS else group
        lanes.append(builder.lane((0, row, layer, depth), group, "" if layer or depth or is_apart else name))
    labels, details = launch_labels(analysis)
    kernels, no_spans = np.zeros(launches, np.int64), np.full(len(profile.spans), UNKNOWN)
    for number, kernel in enumerate(analysis.kernel_groups):
        kernels[kernel.launches] = number
    calls, operators = (
        np.append(np.where(spans < 0, UNKNOWN, len(profile.events) + launches + spans), no_spans)
        for spans in (profile.launches.call, profile.launches.operator)
    )
    builder.parts.append(
        Bars(
            lane=np.array(lanes)[key],
            start_ps=placed.start_ps,
            end_ps=placed.end_ps,
            label=np.append(
                builder.labelled(labels),
                builder.labelled((each, "", HOST_COLOUR, False, "") for each in profile.spans.name),
            ),
            detail=np.append(builder.detailed(details), no_spans),
            awaited=calls,
            kernel=np.append(kernels, no_spans),
            operator=operators,
        )
    )


def _add_marks(builder: _Builder, profile: Profile) -> None:
    marks = profile.marks
    places = [*zip(marks.kind.tolist(), marks.core.tolist(), marks.depths().tolist(), strict=True)]
    lanes = {
        (kind, core, depth): builder.lane((2, kind, core, len(Pipe) + depth), core_name(kind, core), "marks")
        for kind, core, depth in dict.fromkeys(places)
    }
    labels = builder.labelled(
        (*each, MARK_COLOUR, False, "") for each in zip(marks.name, marks.location, strict=True)
    )
    builder.parts.append(
        Bars(
            lane=[lanes[each] for each in places], start_ps=marks.start_ps, end_ps=marks.end_ps, label=labels
        )
    )


def _deltas_by_label(bars: Bars) -> Ints:
    """From the bar before with the same label: in a loop that is constant, and so packs to nothing."""
    order, deltas = np.argsort(bars.label, kind="stable"), np.zeros(len(bars), np.int64)
    offsets = bars.gm_offset[order]
    deltas[order] = offsets - np.append(0, offsets[:-1] * (np.diff(bars.label[order]) == 0))
    return deltas


def _packed(column: np.ndarray) -> str:
    return base64.b64encode(gzip.compress(column.astype("<f8").tobytes(), 4, mtime=0)).decode()
