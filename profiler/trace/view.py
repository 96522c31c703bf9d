"""A profile as Chrome trace events: those of its tasks, then a process for each core."""

from pathlib import Path

import numpy as np

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_json
from aicprof.profiler.model.hardware import Pipe, core_name
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.profile import Labels, Marks, Profile
from aicprof.profiler.model.table import Ints
from aicprof.profiler.trace.chrome_events import TraceEvent, as_rows, naming
from aicprof.profiler.trace.rows import nanoseconds
from aicprof.profiler.trace.task_view import TaskView

MAX_EVENTS = 100_000


def write_perfetto(profile: Profile, path: Path) -> Path:
    events, _ = trace_events(profile, whole=True)
    write_json(
        path,
        {
            "traceEvents": events,
            "displayTimeUnit": "ns",
            "otherData": {"simulated": profile.source.simulated, "incomplete": profile.source.incomplete},
        },
    )
    return path


def trace_events(profile: Profile, whole: bool = False) -> tuple[list[TraceEvent], str]:
    """Returns the events, and a sentence for the file on what they leave out, if anything."""
    tasks, events = TaskView(profile), profile.events
    most = None if whole else MAX_EVENTS
    start_ns = nanoseconds(events.start_ps - tasks.origin_ps)
    end_ns = nanoseconds(events.end_ps - tasks.origin_ps)
    shown, left_out = np.flatnonzero(end_ns > start_ns), ""
    if most and (count := max(len(shown), len(profile.spans), len(profile.samples))) > most:
        left_out = (
            f"only the first {most:,} of {count:,} events are drawn; aicprof export --to perfetto writes all"
        )
        shown = np.sort(shown[np.argsort(start_ns[shown], kind="stable")[:most]])
    result = list(tasks.events(most, left_out))

    lanes = list(as_rows(profile.lanes.kind, profile.lanes.core, profile.lanes.pipe))
    cores = sorted({(kind, core) for kind, core, _ in lanes})
    pids = {core: pid for pid, core in enumerate(cores, tasks.last_pid + 1)}
    places = [{"pid": pids[kind, core], "tid": pipe + 1} for kind, core, pipe in lanes]
    for (kind, core), pid in pids.items():
        result += naming("process", {"pid": pid}, core_name(kind, core), pid)
    for place, (_, _, pipe) in zip(places, lanes, strict=True):
        result += naming("thread", place, Pipe(pipe).name, pipe)

    descriptions = _descriptions(profile.labels)
    columns = events.lane, events.label, start_ns / 1000, (end_ns - start_ns) / 1000
    bars = as_rows(*(column[shown] for column in columns))
    for lane, label, start_us, duration_us in progress.through(
        bars, len(shown), Message("writing the events")
    ):
        result.append({"ph": "X", **places[lane], "ts": start_us, "dur": duration_us, **descriptions[label]})

    tails, heads = _arrows(profile, shown)
    # The tail lies just inside its slice, which ties it to that one and not the next.
    arrows = as_rows(events.lane[tails], end_ns[tails] - 1, events.lane[heads], start_ns[heads])
    for number, (tail_lane, tail_ns, head_lane, head_ns) in enumerate(arrows):
        flow = {"name": "flag", "cat": "flag", "id": number, "bp": "e"}
        result.append({"ph": "s", **places[tail_lane], "ts": tail_ns / 1000, **flow})
        result.append({"ph": "f", **places[head_lane], "ts": head_ns / 1000, **flow})

    marks = profile.marks.take(slice(most)).shifted(-tasks.origin_ps, "start_ps", "end_ps")
    return result + _marks(marks, pids), left_out


def _marks(marks: Marks, pids: dict[tuple[int, int], int]) -> list[TraceEvent]:
    """Returns the marks on threads below the pipes of each core: as many as keep its ranges apart."""
    result, named = [], set()
    times_ns = nanoseconds(marks.start_ps), nanoseconds(marks.end_ps)
    for kind, core, depth, name, location, start_ns, end_ns in as_rows(
        marks.kind, marks.core, marks.depths(), marks.name, marks.location, *times_ns
    ):
        place = {"pid": pids[kind, core], "tid": len(Pipe) + 1 + depth}
        if (kind, core, depth) not in named:
            named.add((kind, core, depth))
            result += naming("thread", place, "marks", len(Pipe) + depth)
        shape = {"ph": "X", "dur": (end_ns - start_ns) / 1000} if end_ns > start_ns else {"ph": "i", "s": "t"}
        result.append(
            {**shape, **place, "ts": start_ns / 1000, "name": name, "cat": "mark", "args": {"line": location}}
        )
    return result


def _arrows(profile: Profile, shown: Ints) -> tuple[Ints, Ints]:
    """Returns the events at the tails and the heads: the slice before a set, and the slice after its wait.

    A set takes no time, and Perfetto turns an arrow round if its head's slice began first, as a wait does.
    """
    events = profile.events
    links = profile.links.take(np.isin(profile.links.target, shown))
    end_ns = nanoseconds(events.end_ps)
    position = events.lane * (end_ns.max(initial=0) + 1) + end_ns  # orders by lane, and then by time
    ordered = shown[np.argsort(position[shown])]
    after_set = np.searchsorted(position[ordered], position[links.source], "right")
    after_wait = np.searchsorted(position[ordered], position[links.target], "right")
    tails, heads = ordered[after_set - 1], ordered[after_wait % max(1, len(ordered))]
    has_tail = (after_set > 0) & (events.lane[tails] == events.lane[links.source])
    has_head = (after_wait < len(ordered)) & (events.lane[heads] == events.lane[links.target])
    return tails[has_tail & has_head], heads[has_tail & has_head]


def _descriptions(labels: Labels) -> list[TraceEvent]:
    """Returns the name, the category and the arguments that the events of each label get."""
    descriptions = []
    for name, role, location, inserted, parent, callers in as_rows(
        labels.name, labels.role, labels.location, labels.inserted, labels.parent, labels.callers
    ):
        facts = {
            "line": str(location),  # a `Location` would cost a call of the encoder's hook for each event
            "called_from": callers.replace("\n", ", "),
            "part_of": parent,
            "added_by": "compiler" if inserted == 1 else "",
        }
        args = {key: fact for key, fact in facts.items() if fact}
        descriptions.append({"name": name, "cat": Role(role).name.lower(), "args": args})
    return descriptions
