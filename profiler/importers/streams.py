"""The tasks of a device's streams, whichever file lists them. Only kernels and collectives are launches."""

import numpy as np

from aicprof.profiler.importers.draft import Draft
from aicprof.profiler.importers.names import each_name, task_activity
from aicprof.profiler.model.application import Activity, Spans, Tracks
from aicprof.profiler.model.profile import Launches
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints

DEVICE = "Ascend Hardware"


def add_stream_tasks(draft: Draft, tasks: Launches, in_collective: Bools) -> Ints:
    """Adds tasks other than launches as spans, and gives the track of each. `unit` is their type."""
    keys, track = np.unique(np.array([tasks.device, tasks.stream]), axis=1, return_inverse=True)
    track = track.ravel() + len(draft.tracks)
    tracks = Tracks(group=DEVICE, name=[f"Stream {each}" for each in keys[1]], device=keys[0], stream=keys[1])
    names = np.where(tasks.name == "", tasks.unit, tasks.name)
    activity = np.where(in_collective, Activity.OTHER, each_name(task_activity, tasks.unit + " " + names))

    # A stream starts a graph, and then waits to be told that it has ended.
    order = np.lexsort((tasks.start_ps, track))
    after_start = order[1:][(names[order[:-1]] == "MODEL_EXECUTE") & (np.diff(track[order]) == 0)]
    activity[after_start[names[after_start] == "NOTIFY_WAIT"]] = Activity.GRAPH
    activity[names == "MODEL_EXECUTE"] = Activity.GRAPH

    end_ps = tasks.start_ps + tasks.duration_ps
    spans = Spans(track=track, name=names, activity=activity, start_ps=tasks.start_ps, end_ps=end_ps)
    draft.tracks, draft.spans = Tracks.concat([draft.tracks, tracks]), Spans.concat([draft.spans, spans])
    return track


def outermost(spans: Spans, among: Bools, track: Ints, time_ps: Ints) -> Ints:
    """For each moment on a track: the outermost of those spans that holds it, or -1."""
    found = np.full(len(track), UNKNOWN)
    for each in np.unique(track[track >= 0]).tolist():
        rows, asking = np.flatnonzero(among & (spans.track == each)), np.flatnonzero(track == each)
        if len(rows):
            rows = rows[np.lexsort((-spans.end_ps[rows], spans.start_ps[rows]))]
            reach = np.maximum.accumulate(spans.end_ps[rows])
            first = rows[np.searchsorted(reach, time_ps[asking]).clip(max=len(rows) - 1)]
            holds = (spans.start_ps[first] <= time_ps[asking]) & (time_ps[asking] <= spans.end_ps[first])
            found[asking[holds]] = first[holds]
    return found


def host_call(spans: Spans, track: Ints, time_ps: Ints) -> Ints:
    return outermost(spans, np.isin(spans.activity, (Activity.CALL, Activity.HOST_COPY)), track, time_ps)


def host_operator(spans: Spans, track: Ints, time_ps: Ints) -> Ints:
    """One that people wrote, such as `aten::conv2d`, is preferred to the ranges around it."""
    operators = spans.activity == Activity.OPERATOR
    written = each_name(lambda name: "::" in name and not name.startswith("autograd::"), spans.name, bool)
    found = outermost(spans, operators & (written > 0), track, time_ps)
    return np.where(found >= 0, found, outermost(spans, operators, track, time_ps))
