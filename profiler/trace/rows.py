"""Lays launches and spans out in rows, for whichever viewer draws them."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.profile import COMMUNICATION, Profile
from aicprof.profiler.model.table import UNKNOWN, Ints, Table, Texts

STREAMS = ""  # the group of the rows that hold launches


class TaskLane(NamedTuple):
    group: str
    name: str


class PlacedTasks(Table):
    """The launches in their order, and then the spans in theirs.

    A bar that overlaps another of its row without nesting in it goes to a further `layer`.
    """

    row: Ints
    name: Texts
    start_ps: Ints
    end_ps: Ints
    layer: Ints
    depth: Ints


class Layout(NamedTuple):
    rows: list[TaskLane]
    bars: PlacedTasks
    row_of_track: Ints


def lay_out(profile: Profile) -> Layout:
    """The host's rows come first. Launches with no start time are drawn end to end."""
    launches, tracks, spans = profile.launches, profile.tracks, profile.spans
    duration_ps = launches.duration_ps.clip(0)
    start_ps = np.where(launches.start_ps < 0, np.cumsum(duration_ps) - duration_ps, launches.start_ps)
    several = len({*launches.device.tolist(), *tracks.device.tolist()} - {UNKNOWN}) > 1

    def stream_row(device: int, is_collective: bool, stream: int) -> tuple[tuple[int, ...], TaskLane]:
        name = "Communication" if is_collective else f"Stream {stream}" if stream >= 0 else "Tasks"
        order = 1, device * several, is_collective, stream * (not is_collective)
        return order, TaskLane(STREAMS, f"Device {device} " * several + name)

    keys, key = np.unique(
        np.array([launches.device, launches.unit == COMMUNICATION, launches.stream]),
        axis=1,
        return_inverse=True,
    )
    groups = {group: order for order, group in enumerate(dict.fromkeys(tracks.group))}
    of_launches = [stream_row(*each) for each in keys.T.tolist()]
    of_tracks = [
        stream_row(device, False, stream)
        if stream >= 0
        else (
            (2 * (group in ("HCCL", "Communication")), groups[group], len(name), index),
            TaskLane(group or "Other", name),
        )
        for index, (group, name, device, stream) in enumerate(zip(*tracks.columns().values(), strict=True))
    ]
    numbers = {place: number for number, place in enumerate(sorted({*of_launches, *of_tracks}))}
    launch_rows, track_rows = (
        np.array([numbers[each] for each in own], np.int64) for own in (of_launches, of_tracks)
    )
    bars = PlacedTasks(
        row=np.append(launch_rows[key.ravel()], track_rows[spans.track]),
        name=np.append(launches.name, spans.name),
        start_ps=np.append(start_ps, spans.start_ps),
        end_ps=np.append(start_ps + duration_ps, spans.end_ps),
    )
    layer, depth = _nesting(bars.row, nanoseconds(bars.start_ps), nanoseconds(bars.end_ps))
    return Layout([row for _, row in numbers], bars.replace(layer=layer, depth=depth), track_rows)


def nanoseconds(ps: Ints) -> Ints:
    """Perfetto rounds a start and a duration to nanoseconds apart, and drops a slice that then overlaps."""
    return (ps + 500) // 1000


def _nesting(row: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    order = np.lexsort((-end, start, row))
    layers, depths, current, stacks = [], [], UNKNOWN, list[list[int]]()
    for own_row, begins, ends in zip(
        row[order].tolist(), start[order].tolist(), end[order].tolist(), strict=True
    ):
        if own_row != current:
            current, stacks = own_row, [[]]
        for layer, stack in enumerate(stacks):
            while stack and stack[-1] <= begins:
                stack.pop()
            if not stack or ends <= stack[-1]:
                layers.append(layer)
                depths.append(len(stack))
                stack.append(ends)
                break
            if stack is stacks[-1]:
                stacks.append([])
    place = np.argsort(order)
    return np.array(layers, np.int64)[place], np.array(depths, np.int64)[place]
