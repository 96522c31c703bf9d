"""A profile as Chrome trace events: launches on their streams, then a process for each core."""

from typing import Any

import numpy as np

from aicprof.profiler.hardware import Pipe, core_name
from aicprof.profiler.profile import Marks, Profile, Role
from aicprof.profiler.table import Ints

MAX_EVENTS = 100_000
_TASKS = 1  # the process id of the launches; the cores follow

TraceEvent = dict[str, Any]


def trace_events(profile: Profile) -> tuple[list[TraceEvent], str]:
    """The events, and a sentence on what they leave out, if anything."""
    events = profile.events
    start_ns, end_ns = _ns(events.start_ps), _ns(events.end_ps)
    shown, left_out = np.flatnonzero(end_ns > start_ns), ""
    if len(shown) > MAX_EVENTS:
        left_out = (
            f"only the first {MAX_EVENTS:,} of {len(shown):,} core events are drawn; "
            "aicprof itself reads all of them from this file"
        )
        shown = np.sort(shown[np.argsort(start_ns[shown], kind="stable")[:MAX_EVENTS]])

    result = _tasks(profile, left_out)
    lanes = list(zip(*(profile.lanes[name].tolist() for name in ("kind", "core", "pipe")), strict=True))
    pids = {core: pid for pid, core in enumerate(sorted({lane[:2] for lane in lanes}), _TASKS + 1)}
    places = [{"pid": pids[kind, core], "tid": pipe + 1} for kind, core, pipe in lanes]
    for core, pid in pids.items():
        result += _naming("process", {"pid": pid}, core_name(*core), pid)
    for place, (_, _, pipe) in zip(places, lanes, strict=True):
        result += _naming("thread", place, Pipe(pipe).name, pipe)

    labels = [
        {"name": name, "cat": Role(role).name.lower(), "args": _arguments(location, inserted)}
        for name, role, location, inserted in zip(*profile.labels.columns().values(), strict=True)
    ]
    columns = events.lane, events.label, start_ns / 1000, (end_ns - start_ns) / 1000
    for lane, label, start, duration in zip(*(each[shown].tolist() for each in columns), strict=True):
        result.append({"ph": "X", **places[lane], "ts": start, "dur": duration, **labels[label]})
    for number, ends in enumerate(_arrows(profile, shown)):
        # The tail lies just inside its slice, which ties it to that one and not the next.
        for phase, event, at_ns in zip("sf", ends, (end_ns[ends[0]] - 1, start_ns[ends[1]]), strict=True):
            flow = {"name": "flag", "cat": "flag", "id": number, "bp": "e"}
            result.append({"ph": phase, **places[events.lane[event]], "ts": int(at_ns) / 1000, **flow})
    return result + _marks(profile.marks.take(slice(MAX_EVENTS)), pids), left_out


def _marks(marks: Marks, pids: dict[tuple[int, int], int]) -> list[TraceEvent]:
    """Threads below the pipes of each core, as many as it takes to keep its ranges apart."""
    result, named = [], set()
    columns = (
        marks.kind,
        marks.core,
        marks.depths(),
        marks.name,
        marks.location,
        _ns(marks.start_ps),
        _ns(marks.end_ps),
    )
    for kind, core, depth, name, location, start, end in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        place = {"pid": pids[kind, core], "tid": len(Pipe) + 1 + depth}
        if (kind, core, depth) not in named:
            named.add((kind, core, depth))
            result += _naming("thread", place, "marks", len(Pipe) + depth)
        shape = {"ph": "X", "dur": (end - start) / 1000} if end > start else {"ph": "i", "s": "t"}
        result.append(
            {**shape, **place, "ts": start / 1000, "name": name, "cat": "mark", "args": {"line": location}}
        )
    return result


def _ns(ps: Ints) -> Ints:
    """Perfetto rounds a start and a duration to nanoseconds apart, and drops a slice that then overlaps."""
    return (ps + 500) // 1000


def _arrows(profile: Profile, shown: Ints) -> list[tuple[int, int]]:
    """From the slice before a set to the slice after the wait that it ended.

    A set takes no time, and Perfetto turns an arrow round if its head's slice began first, as a wait does.
    """
    events = profile.events
    links = profile.links.take(np.isin(profile.links.target, shown))
    position = events.lane * (_ns(events.end_ps).max(initial=0) + 1) + _ns(events.end_ps)
    ordered = shown[np.argsort(position[shown])]
    after_set, after_wait = (
        np.searchsorted(position[ordered], position[each], "right") for each in (links.source, links.target)
    )
    tails, heads = ordered[after_set - 1], ordered[after_wait % max(1, len(ordered))]
    found = (events.lane[tails] == events.lane[links.source]) & (
        events.lane[heads] == events.lane[links.target]
    )
    found &= (after_set > 0) & (after_wait < len(ordered))
    return list(zip(tails[found].tolist(), heads[found].tolist(), strict=True))


def _tasks(profile: Profile, left_out: str) -> list[TraceEvent]:
    launches = profile.launches
    title = "Launches" + " (simulated)" * profile.source.simulated + f": {left_out}" * bool(left_out)
    result = _naming("process", {"pid": _TASKS}, title, 0)
    streams = {stream: tid for tid, stream in enumerate(np.unique(launches.stream).tolist(), 1)}
    for stream, tid in streams.items():
        result += _naming(
            "thread", {"pid": _TASKS, "tid": tid}, f"Stream {stream}" if stream >= 0 else "Tasks", tid
        )
    # Launches with no start time are drawn end to end.
    start_ps = np.where(
        launches.start_ps < 0, np.cumsum(launches.duration_ps) - launches.duration_ps, launches.start_ps
    )
    start_ns, end_ns = _ns(start_ps), _ns(start_ps + launches.duration_ps)
    for index in np.flatnonzero(launches.duration_ps >= 0).tolist():
        result.append(
            {
                "ph": "X",
                "pid": _TASKS,
                "tid": streams[launches.stream[index]],
                "ts": int(start_ns[index]) / 1000,
                "dur": int(end_ns[index] - start_ns[index]) / 1000,
                "name": launches.name[index],
                "cat": "task",
                "args": {"unit": launches.unit[index], "blocks": int(launches.blocks[index])},
            }
        )
    return result


def _naming(kind: str, place: dict[str, int], name: str, order: int) -> list[TraceEvent]:
    return [
        {"ph": "M", **place, "name": f"{kind}_name", "args": {"name": name}},
        {"ph": "M", **place, "name": f"{kind}_sort_index", "args": {"sort_index": order}},
    ]


def _arguments(location: str, inserted: int) -> dict[str, str]:
    return ({"line": location} if location else {}) | ({"added_by": "compiler"} if inserted == 1 else {})
