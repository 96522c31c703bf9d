"""The code that makes one pipe wait for another, spelt as the file around it spells such code."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.places import Place
from aicprof.patches.lines.statements import ParsedFile
from aicprof.profiler.edits.barriers import PipeOrder
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Program
from aicprof.profiler.recording.state.event_ids import FIRST_RESERVED


class _Spelling(NamedTuple):
    barrier: str
    set: str
    wait: str


_PYTHON = _Spelling(
    "{api}pipe_barrier({api}PIPE_{source})",
    "{api}set_flag({api}HardEvent.{source}_{target}, {id})",
    "{api}wait_flag({api}HardEvent.{source}_{target}, {id})",
)
_ASCEND_C = _Spelling(
    "{api}PipeBarrier<PIPE_{source}>();",
    "{api}SetFlag<{api}HardEvent::{source}_{target}>({id});",
    "{api}WaitFlag<{api}HardEvent::{source}_{target}>({id});",
)
_INTRINSICS = _Spelling(
    "pipe_barrier(PIPE_{source});",
    "set_flag(PIPE_{source}, PIPE_{target}, {id});",
    "wait_flag(PIPE_{source}, PIPE_{target}, {id});",
)
_C_API = _Spelling(
    "asc_sync_pipe(PIPE_{source});",
    "asc_sync_notify(PIPE_{source}, PIPE_{target}, {id});",
    "asc_sync_wait(PIPE_{source}, PIPE_{target}, {id});",
)

# The calls that are one barrier, one set or one wait. Each set stands at the same index as its wait.
CALLS = {
    Kind.PIPE_BARRIER: ("PipeBarrier", "pipe_barrier", "asc_sync", "asc_sync_pipe"),
    Kind.SET_FLAG: ("SetFlag", "set_flag", "asc_sync_notify"),
    Kind.WAIT_FLAG: ("WaitFlag", "wait_flag", "asc_sync_wait"),
}
FETCHES = ("FetchEventID", "fetch_event_id")


def barrier_on(file: ParsedFile, pipe: str) -> str:
    return _spelling(file).barrier.format(api=file.api, source=pipe)


def ways_to_order(program: Program, place: Place, orders: Sequence[PipeOrder]) -> Iterator[list[str]]:
    """Lines that keep these orders at a place. Each wait follows its set at once, so no flag stays set.

    A queue knows nothing of ids that are written as numbers, and the TPipe knows nothing of them either. So
    the ids come from the TPipe where there is one, and else they are numbers that the kernel does not use.
    """
    flags = [order for order in orders if order.source is not order.target]
    file = place.file
    if not flags:
        yield _lines(file, orders, {})
        return
    has_pipe = program.buffers_from_pipe(range(len(program.buffers))) > 0
    if has_pipe and (fetched := _with_fetched_ids(place, orders, flags)):
        yield fetched
    free = {order: _unused_ids(program, order) for order in flags}
    if all(free.values()):
        prefix = "EVENT_ID" if isinstance(file, CppFile) else ""
        choose = max if has_pipe else min  # queues take the lowest ids
        yield _lines(file, orders, {order: f"{prefix}{choose(ids)}" for order, ids in free.items()})


def _with_fetched_ids(place: Place, orders: Sequence[PipeOrder], flags: Sequence[PipeOrder]) -> list[str]:
    """Returns no lines if the TPipe is out of reach."""
    file, api = place.file, place.file.api
    events = {order: f"{order.source.name}_{order.target.name}" for order in flags}
    if isinstance(file, CppFile):
        names = {
            order: file.unused_name(f"event{events[order].title().replace('_', 'To')}") for order in flags
        }
        fetches = [
            f"{api}TEventID {names[order]} = GetTPipePtr()->FetchEventID({api}HardEvent::{event});"
            for order, event in events.items()
        ]
        calls = _written(_ASCEND_C, file, orders, names)
        return ["{", *(f"\t{line}" for line in (*fetches, *calls)), "}"]
    pipe = _python_pipe(place)
    if pipe is None:
        return []
    names = {order: file.unused_name(f"{event.lower()}_id") for order, event in events.items()}
    fetches = [f"{names[order]} = {pipe}.fetch_event_id({api}HardEvent.{events[order]})" for order in flags]
    return [*fetches, *_lines(file, orders, names)]


def _python_pipe(place: Place) -> str | None:
    """The variable that holds the TPipe, if the statement can see it."""
    for statement in place.file.statements:
        made = statement.calls_one_of("TPipe") and re.match(r"([\w.]+) *=", place.file[statement])
        if made and (function := statement.function):
            scope = function.parent if made[1].startswith("self.") else function
            if scope and scope.holds(place.statement):
                return made[1]
    return None


def _unused_ids(program: Program, order: PipeOrder) -> set[int]:
    flags = (form.flag for form in program.forms if form.kind is Kind.SET_FLAG and form.flag)
    return set(range(FIRST_RESERVED)) - {flag.id for flag in flags if (flag.source, flag.target) == order}


def _lines(file: ParsedFile, orders: Sequence[PipeOrder], ids: dict[PipeOrder, str]) -> list[str]:
    return _written(_spelling(file), file, orders, ids)


def _written(
    spelling: _Spelling, file: ParsedFile, orders: Sequence[PipeOrder], ids: dict[PipeOrder, str]
) -> list[str]:
    return [
        call.format(api=file.api, source=order.source.name, target=order.target.name, id=ids.get(order))
        for order in orders
        for call in ((spelling.set, spelling.wait) if order in ids else (spelling.barrier,))
    ]


def _spelling(file: ParsedFile) -> _Spelling:
    if not isinstance(file, CppFile):
        return _PYTHON
    words = set(file.words)
    if words & {"PipeBarrier", "SetFlag"}:
        return _ASCEND_C
    if words & {"pipe_barrier", "set_flag"}:
        return _INTRINSICS
    return _C_API if any(word.startswith("asc_sync") for word in words) else _ASCEND_C
