"""Launches, the host's spans, their arrows and sampled counters as Chrome trace events."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.trace.rows import STREAMS, lay_out, nanoseconds

TraceEvent = dict[str, Any]
Place = dict[str, int]


def naming(kind: str, place: Place, name: str, order: int) -> list[TraceEvent]:
    return [
        {"ph": "M", **place, "name": f"{kind}_name", "args": {"name": name}},
        {"ph": "M", **place, "name": f"{kind}_sort_index", "args": {"sort_index": order}},
    ]


class TaskView:
    """Times count from the first thing that happened. Its processes take the ids up to `last_pid`."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._layout = profile, lay_out(profile)
        bars = self._layout.bars
        self.origin_ps = int(np.append(bars.start_ps, profile.samples.time_ps).min()) // 1000 * 1000
        groups = dict.fromkeys(
            [STREAMS] * bool(len(profile.launches)) + [row.group for row in self._layout.rows]
        )
        self._pids = {group: pid for pid, group in enumerate(groups, 1)}
        self.last_pid = len(groups) + bool(len(profile.samples))
        threads = np.unique(np.array([bars.row, bars.layer]), axis=1).T.tolist()
        self._places = {
            (row, layer): {"pid": self._pids[self._layout.rows[row].group], "tid": tid}
            for tid, (row, layer) in enumerate(threads, 1)
        }

    def events(self, most: int | None, left_out: str) -> Iterator[TraceEvent]:
        """`most` limits the spans and the samples."""
        rows, bars, profile = self._layout.rows, self._layout.bars, self._profile
        title = "Launches" + " (simulated)" * profile.source.simulated + f": {left_out}" * bool(left_out)
        orders = {row.group: order for order, row in enumerate(rows, -len(rows))}
        for group, pid in self._pids.items():
            yield from naming("process", {"pid": pid}, group or title, orders[group])
        for (row, _), place in self._places.items():
            yield from naming("thread", place, rows[row].name, place["tid"])

        count = len(profile.launches)
        shown = np.append(
            np.flatnonzero(profile.launches.duration_ps >= 0), count + np.arange(len(profile.spans))[:most]
        )
        start_ns, end_ns = (nanoseconds(each - self.origin_ps) for each in (bars.start_ps, bars.end_ps))
        shown = shown[np.lexsort((bars.depth[shown], start_ns[shown]))]
        columns = bars.row, bars.layer, bars.name, start_ns / 1000, (end_ns - start_ns) / 1000
        kinds, activity = [each.name.lower() for each in Activity], profile.spans.activity.tolist()
        for index, row, layer, name, start, length in zip(
            shown.tolist(), *(each[shown].tolist() for each in columns), strict=True
        ):
            about = (
                {"cat": "task", "args": self._arguments(index)}
                if index < count
                else {"cat": kinds[activity[index - count]]}
            )
            yield {"ph": "X", **self._places[row, layer], "ts": start, "dur": length, "name": name, **about}
        if most is None or len(profile.spans) <= most:
            yield from self._arrows()
        if len(samples := profile.samples.take(slice(most))):
            yield from naming("process", {"pid": self.last_pid}, "Counters", 0)
            several = len(np.unique(samples.device[samples.device >= 0])) > 1
            for series, device, time_ps, value in zip(
                *(each.tolist() for each in samples.columns().values()), strict=True
            ):
                name = f"Device {device} {series}" if several else series
                yield {
                    "ph": "C",
                    "pid": self.last_pid,
                    "name": name,
                    "ts": self._us(time_ps),
                    "args": {"value": value},
                }

    def _us(self, time_ps: int) -> float:
        return max(0, (int(time_ps) - self.origin_ps + 500) // 1000) / 1000

    def _arguments(self, index: int) -> dict[str, Any]:
        launches = self._profile.launches
        known = {
            name: text for name in ("type", "input_shapes", "input_types") if (text := launches[name][index])
        }
        known |= {
            name: int(launches[name][index]) for name in ("step", "model") if launches[name][index] >= 0
        }
        return {"unit": launches.unit[index], "blocks": int(launches.blocks[index])} | known

    def _arrows(self) -> Iterator[TraceEvent]:
        launches, bars, track = self._profile.launches, self._layout.bars, self._layout.row_of_track.tolist()
        ends = [
            (name, (track[source], 0), source_ps, (track[target], 0), target_ps)
            for name, source, source_ps, target, target_ps in zip(
                *(each.tolist() for each in self._profile.arrows.columns().values()), strict=True
            )
        ]
        places, starts = (
            list(zip(bars.row.tolist(), bars.layer.tolist(), strict=True)),
            bars.start_ps.tolist(),
        )
        for name in ("operator", "call"):
            for launch in np.flatnonzero(launches[name] >= 0).tolist():
                host = len(launches) + launches[name][launch]
                ends.append((name, places[host], starts[host], places[launch], starts[launch]))
        for number, (name, source, source_ps, target, target_ps) in enumerate(ends):
            if source in self._places and target in self._places:
                flow = {"name": name, "cat": "host", "id": 2**32 + number, "bp": "e"}  # apart from the flags'
                yield {"ph": "s", **self._places[source], "ts": self._us(source_ps), **flow}
                yield {"ph": "f", **self._places[target], "ts": self._us(target_ps), **flow}
