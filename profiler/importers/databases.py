"""`msprof_*.db` and `ascend_pytorch_profiler_*.db`. Names are keys into `STRING_IDS`, and times are ns."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.importers import names
from aicprof.profiler.importers.collectives import Pieces, add_pieces
from aicprof.profiler.importers.counter_columns import task_counters
from aicprof.profiler.importers.draft import Draft
from aicprof.profiler.importers.side_tables import framework_memory
from aicprof.profiler.importers.sqlite import Database, Rows
from aicprof.profiler.importers.streams import add_stream_tasks, host_call, host_operator
from aicprof.profiler.model.application import (
    ALLOCATED,
    CLOCK,
    DEVICE_MEMORY,
    PROCESS_MEMORY,
    RESERVED,
    Activity,
    Samples,
    Spans,
    Tracks,
)
from aicprof.profiler.model.profile import COMMUNICATION, MAX_PS, PS_PER_US, Launches
from aicprof.profiler.model.table import UNKNOWN, Floats, Ints, Texts

_PS_PER_NS, _MIB = 1000, 2**20
_OPERATOR = 50001  # the type of a framework's operator, in ENUM_API_TYPE
# A database holds times in ns and bandwidths in B/s, with no unit (msprof, `unified_pmu_processor.cpp`).
_UNITS = ((re.compile(r"_time$"), "(us)", 1000), (re.compile(r"_bw(_[a-z]+)?$"), "(GB/s)", 2**30))
_TENSORS = {
    "input_shapes": "inputShapes",
    "input_types": "inputDataTypes",
    "input_formats": "inputFormats",
    "output_shapes": "outputShapes",
    "output_types": "outputDataTypes",
    "output_formats": "outputFormats",
}


def read_database(path: Path) -> Draft:
    with Database(path) as database:
        if not len(tasks := database.table("TASK")):
            raise InputError(
                f"{path} has no task in a table TASK: give msprof_*.db or ascend_pytorch_profiler_*.db"
            )
        return _Reader(database, tasks).read()


def _rows_of(keys: Ints, wanted: Ints) -> Ints:
    """The first row that has each key, or -1."""
    first = dict(zip(keys.tolist()[::-1], range(len(keys) - 1, -1, -1), strict=True)) | {UNKNOWN: UNKNOWN}
    return np.array([first.get(key, UNKNOWN) for key in wanted.tolist()], np.int64)


def _pick(column: Ints, rows: Ints) -> Ints:
    picked: Ints = np.append(column, UNKNOWN)[rows]
    return picked


class _Pmu:
    """`TASK_PMU_INFO` has a row for each task and counter. This gives it the columns of a task table."""

    def __init__(self, rows: Rows, strings: dict[int, str], launch: Ints, count: int) -> None:
        counters, values, self._count = rows.named(strings, "name"), rows.numbers("value"), count
        self._columns: dict[str, Floats] = {}
        for counter in dict.fromkeys(counters):
            own = (counters == counter) & (launch >= 0)
            unit, scale = next((each[1:] for each in _UNITS if each[0].search(counter)), ("", 1))
            column = self._columns[counter.replace("_total_time", "_time") + unit] = np.full(count, np.nan)
            column[launch[own]] = values[own] / scale
        self.header, self.notes = list(self._columns), list[str]()

    def numbers(self, *names: str) -> Floats:
        found = (self._columns[name].copy() for name in names if name in self._columns)
        return next(found, np.full(self._count, np.nan))


class _Reader:
    def __init__(self, database: Database, tasks: Rows) -> None:
        self._database, self._strings, self._tasks = database, database.strings, tasks
        self._origin_ns = int(np.median(tasks.integers("startNs")))
        self._draft = Draft("database", self._origin_ns * _PS_PER_NS)
        self._ids, self._connections = tasks.integers("globalTaskId"), tasks.integers("connectionId")

    def read(self) -> Draft:
        draft, database, rows = self._draft, self._database, self._tasks
        if (log := Path(f"{database.path}-wal")).exists() and log.stat().st_size:
            draft.notes.append(f"{log.name} is not read: the database was copied while it was open.")
        start_ps, end_ps = self._ps(rows.integers("startNs")), self._ps(rows.integers("endNs"))
        if (end_ps < start_ps).any():
            raise InputError(f"{database.path}: a task ends before it starts. Export it again")
        tasks = Launches(
            unit=rows.named(self._strings, "taskType"),
            start_ps=start_ps,
            duration_ps=end_ps - start_ps,
            device=rows.integers("deviceId"),
            stream=rows.integers("streamId"),
            task=rows.integers("taskId"),
            model=names.model_ids(rows.integers("modelId")),
        )
        computing, pieces = database.table("COMPUTE_TASK_INFO"), database.table("COMMUNICATION_TASK_INFO")
        info = _rows_of(computing.integers("globalTaskId"), self._ids)
        operations = database.table("COMMUNICATION_OP")
        kernels = self._kernels(tasks.take(info >= 0), computing, info[info >= 0])
        draft.launches = Launches.concat([kernels, self._collectives(tasks, operations)])
        add_stream_tasks(
            draft, tasks.take(info < 0), np.isin(self._ids[info < 0], pieces.integers("globalTaskId"))
        )
        self._add_host(np.append(self._connections[info >= 0], operations.integers("connectionId")))

        counted = database.table("TASK_PMU_INFO")
        launch = _rows_of(self._ids[info >= 0], counted.integers("globalTaskId"))
        draft.counters, draft.readings = task_counters(_Pmu(counted, self._strings, launch, len(kernels)))
        self._add_pieces(
            tasks, pieces, _rows_of(operations.integers("opId"), pieces.integers("opId")), len(kernels)
        )
        draft.samples = Samples.concat(self._samples())
        return draft

    def _is_near(self, ns: Ints) -> Ints:
        return (abs(ns - self._origin_ns) < MAX_PS // 2 // _PS_PER_NS).astype(np.int64)

    def _ps(self, ns: Ints) -> Ints:
        if not self._is_near(ns).all():
            raise InputError(f"{self._database.path}: its tasks lie weeks apart, so a time is damaged")
        return (ns - self._origin_ns) * _PS_PER_NS

    def _near(self, table: str, *times: Ints) -> tuple[Ints, ...]:
        """The rows that are of this run, and their times."""
        rows = np.flatnonzero(np.prod([self._is_near(each) for each in times], axis=0))
        if lost := len(times[0]) - len(rows):
            self._draft.notes.append(f"{lost:,} rows of {table} lie weeks from the tasks, and are left out.")
        return rows, *(self._ps(each[rows]) for each in times)

    def _kernels(self, tasks: Launches, computing: Rows, rows: Ints) -> Launches:
        def texts(column: str) -> Texts:
            return computing.named(self._strings, column)[rows]

        return tasks.replace(
            name=texts("name"),
            type=texts("opType"),
            unit=[names.unit_of(*each) for each in zip(texts("taskType"), texts("name"), strict=True)],
            blocks=computing.integers(*names.BLOCKS)[rows],
            **{name: [each.strip('"') for each in texts(column)] for name, column in _TENSORS.items()},
        )

    def _collectives(self, tasks: Launches, operations: Rows) -> Launches:
        start_ps, end_ps = self._ps(operations.integers("startNs")), self._ps(operations.integers("endNs"))
        task, device = (
            _rows_of(self._connections, operations.integers("connectionId")),
            operations.integers("deviceId"),
        )
        return Launches(
            name=operations.named(self._strings, "opName"),
            type=operations.named(self._strings, "opType"),
            unit=COMMUNICATION,
            start_ps=start_ps,
            duration_ps=(end_ps - start_ps).clip(0),
            device=np.where(device >= 0, device, np.where(task >= 0, tasks.device[task], tasks.device[0])),
        )

    def _add_pieces(self, tasks: Launches, pieces: Rows, operation: Ints, first: int) -> None:
        task = _rows_of(self._ids, pieces.integers("globalTaskId"))
        table = Pieces(
            launch=first + operation,
            name=pieces.named(self._strings, "taskType"),
            link=pieces.named(self._database.meanings("ENUM_HCCL_LINK_TYPE") or self._strings, "linkType"),
            size_bytes=pieces.integers("size"),
            plane=pieces.integers("planeId"),
            duration_us=tasks.duration_ps[task] / PS_PER_US,
        )
        add_pieces(self._draft, table.take((operation >= 0) & (task >= 0)))

    def _add_spans(self, group: str, rows: Rows, name: Texts, activity: Ints) -> Ints:
        """Gives the span of each row, or -1."""
        draft = self._draft
        kept, start_ps, end_ps = self._near(group, rows.integers("startNs"), rows.integers("endNs"))
        threads, track = np.unique(rows.integers("globalTid")[kept], return_inverse=True)
        tracks = Tracks(
            group=group, name=[f"Thread {each % 2**32}" if each >= 0 else group for each in threads.tolist()]
        )
        spans = Spans(
            track=len(draft.tracks) + track,
            name=name[kept],
            activity=activity[kept],
            start_ps=start_ps,
            end_ps=np.maximum(start_ps, end_ps),
        )
        span = np.full(len(rows), UNKNOWN)
        span[kept] = len(draft.spans) + np.arange(len(kept))
        draft.tracks, draft.spans = Tracks.concat([draft.tracks, tracks]), Spans.concat([draft.spans, spans])
        return span

    def _add_host(self, connections: Ints) -> None:
        database, draft = self._database, self._draft
        framework, calls = database.table("PYTORCH_API"), database.table("CANN_API")
        name, is_operator = framework.named(self._strings, "name"), framework.integers("type") == _OPERATOR
        activity = np.where(is_operator, names.each_name(names.operator_activity, name), Activity.OTHER)
        operators = self._add_spans("Python", framework, name, activity)
        name = calls.named(self._strings, "name")
        call = self._add_spans("CANN", calls, name, names.each_name(names.call_activity, name))
        marks, steps = database.table("MSTX_EVENTS"), database.table("STEP_TIME")
        self._add_spans(
            "MSTX", marks, marks.named(self._strings, "message"), np.full(len(marks), Activity.OTHER)
        )
        if Activity.STEP not in activity:
            name = np.array(
                [f"ProfilerStep#{abs(each) % 10**15}" for each in steps.integers("id").tolist()], object
            )
            self._add_spans("Steps", steps, name, np.full(len(steps), Activity.STEP))

        # An operator has a list of connections. That of the innermost holds those of its launches.
        lists, spans = database.table("CONNECTION_IDS"), draft.spans
        innermost = is_operator & names.each_name(
            lambda each: "::" not in each, framework.named(self._strings, "name"), bool
        )
        own = np.where(innermost, framework.integers("connectionId"), UNKNOWN)
        listed = _rows_of(own, lists.integers("id"))
        keys = np.where(listed >= 0, lists.integers("connectionId"), UNKNOWN)
        operator = _pick(operators, _pick(listed, _rows_of(keys, connections)))
        call = _pick(call, _rows_of(calls.integers("connectionId"), connections))
        queued_ps = np.where(call >= 0, _pick(spans.end_ps, call), _pick(spans.start_ps, operator))
        draft.launches = draft.launches.replace(
            operator=host_operator(spans, _pick(spans.track, operator), _pick(spans.start_ps, operator)),
            call=host_call(spans, _pick(spans.track, call), _pick(spans.start_ps, call)),
            queued_ps=np.minimum(queued_ps, draft.launches.start_ps),
        )

    def _samples(self) -> Iterator[Samples]:
        def samples(table: str, series: str | Texts, column: str, scale: float = 1) -> Samples:
            kept, time_ps = self._near(table, rows.integers("timestampNs", "timestamp"))
            return Samples(
                series=np.broadcast_to(np.array(series, object), len(rows))[kept],
                device=rows.integers("deviceId")[kept],
                time_ps=time_ps,
                value=rows.numbers(column)[kept] / scale,
            )

        rows = self._database.table("AICORE_FREQ")
        yield samples("AICORE_FREQ", CLOCK, "freq")
        rows = self._database.table("NPU_MEM")
        whose = np.where(rows.named(self._strings, "type") == "app", PROCESS_MEMORY, DEVICE_MEMORY)
        yield samples("NPU_MEM", whose.astype(object), "hbm", _MIB)
        rows = self._database.table("HBM")
        series = "HBM: HBM " + rows.texts("hbmId") + "/" + rows.named(self._strings, "type") + ", MB/s"
        yield samples("HBM", series, "bandwidth", _MIB)
        rows = self._database.table("MEMORY_RECORD")
        whole = framework_memory(rows.named(self._strings, "component"))
        for name, column in ((ALLOCATED, "totalAllocated"), (RESERVED, "totalReserved")):
            every = samples("MEMORY_RECORD", np.where(whole, name, "").astype(object), column, _MIB)
            yield every.take(every.series != "")
