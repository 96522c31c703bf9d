"""An `OPPROF_*` folder: for each launch its tables, its `visualize_data.bin`, or a simulator's traces."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_json, read_text
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.chips.files import builtin_chips, load_chip
from aicprof.profiler.importers.chrome import ChromeTrace
from aicprof.profiler.importers.opprof.launch_files import LaunchFiles
from aicprof.profiler.importers.opprof.operator_tables import read_operator_tables
from aicprof.profiler.importers.opprof.simulator import CORE_NAME, read_simulator
from aicprof.profiler.importers.opprof.simulator_sums import read_simulator_sums
from aicprof.profiler.importers.opprof.visualize import Visualization
from aicprof.profiler.model.profile import (
    Counters,
    Events,
    InstructionSums,
    Labels,
    Lanes,
    Launches,
    Links,
    Marks,
    Profile,
    Readings,
    Source,
)
from aicprof.profiler.model.table import UNKNOWN, Ints, Table
from aicprof.profiler.trace.msprof_names import EXPORT_NOTE


def read_operator_run(launches: Sequence[LaunchFiles], name: str, folder: Path) -> Profile:
    profile = _joined([_read_launch(files) for files in launches])
    source = replace(profile.source, name=name)
    if (folder / EXPORT_NOTE).exists():
        # Its first line says where the figures come from, and each other line what is missing.
        lost = [verbatim(line) for line in read_text(folder / EXPORT_NOTE).splitlines()[1:]]
        notes, incomplete = (*lost, *source.notes), (*lost, *source.incomplete)
        source = replace(source, simulated=True, format="aicprof_export", notes=notes, incomplete=incomplete)
    return replace(profile, source=source)


def _read_launch(files: LaunchFiles) -> Profile:
    if files.visualization is None:
        return _from_best_files(files, None)
    try:
        visualization = Visualization(files.visualization)
    except InputError as error:
        if not (files.tables or files.traces or files.sums):
            raise
        note = Message("{problem}. It is left out.", problem=error.text)
        return _with_notes(_from_best_files(files, None), [note])
    return _with_sources_and_chip(_from_best_files(files, visualization), visualization)


def _from_best_files(files: LaunchFiles, visualization: Visualization | None) -> Profile:
    """Tables and traces say the most. Without them comes the visualization, and last the simulator's sums."""
    timelines = _timelines(files, visualization)
    traced = read_simulator(timelines, files.name) if timelines else None
    if files.tables:
        tables = read_operator_tables(files.tables)
        if traced:
            return _with_timeline(tables, traced)
        if files.sums:
            return replace(
                tables, instruction_sums=read_simulator_sums(files.sums, files.name).instruction_sums
            )
        return tables
    if traced:
        return traced
    if visualization and (launch := visualization.launch) is not None:
        counters = visualization.counters.replace(launch=0)
        return Profile(
            Source("msprof_op", simulated=False),
            launch.replace(start_ps=0),
            counters,
            readings=visualization.readings,
        )
    if files.sums:
        return read_simulator_sums(files.sums, files.name)
    raise InputError(Message("{path} gives no duration: export it again", path=files.visualization))


def _timelines(files: LaunchFiles, visualization: Visualization | None) -> dict[str, ChromeTrace]:
    """Returns the simulator's traces by their folders' names. One of all cores replaces those of each."""
    of_all_cores = [path for path in files.traces if not CORE_NAME.fullmatch(path.parent.name)]
    if paths := of_all_cores or files.traces:
        return {
            path.parent.name: ChromeTrace([(str(path), read_json(path, may_be_cut=True))]) for path in paths
        }
    if visualization and visualization.trace:
        return {"": ChromeTrace([(str(files.visualization), visualization.trace)])}
    return {}


def _with_sources_and_chip(profile: Profile, visualization: Visualization) -> Profile:
    used = {location.file for location in profile.labels.location}
    files = {name: text for name, text in visualization.files.items() if name in used}
    chip_name = visualization.soc.lower().removeprefix("ascend")
    chip = load_chip(chip_name) if chip_name in builtin_chips() else profile.chip
    source = replace(profile.source, chip=chip_name or None)
    return _with_notes(replace(profile, files=files, chip=chip, source=source), visualization.notes)


def _with_notes(profile: Profile, notes: Iterable[Message]) -> Profile:
    return replace(profile, source=replace(profile.source, notes=(*profile.source.notes, *notes)))


def _with_timeline(tables: Profile, traced: Profile) -> Profile:
    """Returns the figures of the tables, with the instructions of the trace if that fits them."""

    def cores(profile: Profile) -> set[tuple[int, int]]:
        return {*zip(profile.counters.kind, profile.counters.core, strict=True)}

    if not cores(traced) <= cores(tables) or tables.launches.duration_ps[0] < traced.launches.duration_ps[0]:
        return tables
    return replace(traced, launches=tables.launches, counters=tables.counters, readings=tables.readings)


def _joined(parts: Sequence[Profile]) -> Profile:
    """Returns one profile of all launches. They have start times only if all have instructions to draw."""
    if len(parts) == 1:
        return parts[0]
    notes = [note for part in parts for note in part.source.notes]
    notes.append(Message("msprof op records no start times: the duration is the sum over the launches."))
    lost = tuple(note for part in parts for note in part.source.incomplete)
    profile = Profile(
        replace(parts[0].source, notes=tuple(dict.fromkeys(notes)), incomplete=lost),
        Launches.concat(part.launches for part in parts).replace(start_ps=UNKNOWN),
        Counters.concat(part.counters.replace(launch=launch) for launch, part in enumerate(parts)),
        readings=Readings.concat(part.readings.replace(launch=launch) for launch, part in enumerate(parts)),
        chip=parts[0].chip,
        instruction_sums=InstructionSums.concat(
            part.instruction_sums.replace(launch=launch) for launch, part in enumerate(parts)
        ),
    )
    return _end_to_end(profile, parts) if all(len(part.events) for part in parts) else profile


def _end_to_end(profile: Profile, parts: Sequence[Profile]) -> Profile:
    """Returns the profile with the instructions of its parts, one launch after the other."""
    starts_ps = np.cumsum(profile.launches.duration_ps) - profile.launches.duration_ps
    all_lanes = Lanes.concat(part.lanes for part in parts)
    (kinds, cores, pipes), merged_lane = np.unique(
        np.array([all_lanes.kind, all_lanes.core, all_lanes.pipe]), axis=1, return_inverse=True
    )
    first_lane = _first_rows(part.lanes for part in parts)
    first_label = _first_rows(part.labels for part in parts)
    first_event = _first_rows(part.events for part in parts)
    events, links, marks = [], [], []
    for launch, part in enumerate(parts):
        lane = merged_lane.ravel()[first_lane[launch] + part.events.lane]
        label = first_label[launch] + part.events.label
        later_events = part.events.shifted(starts_ps[launch], "start_ps", "end_ps")
        events.append(later_events.replace(launch=launch, lane=lane, label=label))
        links.append(part.links.shifted(first_event[launch], "source", "target"))
        marks.append(part.marks.shifted(starts_ps[launch], "start_ps", "end_ps").replace(launch=launch))
    return replace(
        profile,
        launches=profile.launches.replace(start_ps=starts_ps),
        lanes=Lanes(kind=kinds, core=cores, pipe=pipes),
        labels=Labels.concat(part.labels for part in parts),
        events=Events.concat(events),
        links=Links.concat(links),
        marks=Marks.concat(marks),
        files={name: text for part in parts for name, text in part.files.items()},
    )


def _first_rows(tables: Iterable[Table]) -> Ints:
    """Returns the row at which each table starts once they are concatenated."""
    return np.cumsum([0, *map(len, tables)])
