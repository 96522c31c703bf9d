"""Chrome Trace Event JSON as columns, whoever wrote it. Times are µs, whatever `displayTimeUnit` says."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import EMPTY, Message, counted, verbatim
from aicprof.profiler.importers.chrome_times import NO_TIME, EventTimes
from aicprof.profiler.model.profile import MAX_PS, PS_PER_US
from aicprof.profiler.model.table import Floats, Ints, Table, Texts, matches

Args = TypeVar("Args")
Id = str | int | float | None  # a number in one event, and a string in the next

_BATCH = 20_000  # events that are Python objects at once
_MOST_CUTS = 12  # closing braces to try, from the end of a file that was cut off
_NOTHING = Raw(b"{}")
_NAMINGS = ("process_name", "thread_name", "process_labels")

# What an event is, by its phase `ph`.
_IGNORED, _NAMING, _VALUE, _SLICE, _BEGIN_OR_END, _FLOW = range(6)
_KINDS = {
    "M": _NAMING,
    "C": _VALUE,
    **dict.fromkeys("XiI", _SLICE),
    **dict.fromkeys("BEbe", _BEGIN_OR_END),
    **dict.fromkeys("stf", _FLOW),
}


class _Event(Struct, gc=False):
    ph: str
    name: str = ""
    cat: str | None = ""
    pid: Id = None
    tid: Id = None
    id: Id = None
    ts: Raw = NO_TIME
    dur: float = 0
    args: Raw = _NOTHING


class _Arguments(Struct):
    args: Raw = _NOTHING


class _Document(Struct, rename="camel"):
    trace_events: list[Raw]
    other_data: Any = None


class _Begin(Struct, gc=False):
    """A slice that has not ended yet. `place` is that of its event in the file."""

    event: _Event
    place: int
    time_ps: int


class Slices(Table):
    """`event` is a slice's place in the file, for `ChromeTrace.args`."""

    thread: Ints
    name: Texts
    category: Texts
    start_ps: Ints
    end_ps: Ints
    event: Ints


class Flows(Table):
    name: Texts
    from_thread: Ints
    from_ps: Ints
    to_thread: Ints
    to_ps: Ints


class _FlowEnds(Table):
    """Where flows start, and the places that they lead to. `flow` is a number for a category and an id."""

    flow: Ints
    is_start: Ints
    name: Texts
    thread: Ints
    time_ps: Ints


class Values(Table):
    thread: Ints
    name: Texts
    key: Texts
    time_ps: Ints
    value: Floats


class Threads(Table):
    """`process` and `name` are those of the metadata, or else the ids."""

    process: Texts
    label: Texts
    tid: Texts
    name: Texts


class ChromeTrace:
    """Reads the files of one timeline, each a name and its bytes. Times count from `origin_ps`.

    Each of its `notes` is about events that are missing.
    """

    def __init__(self, files: Iterable[tuple[str, bytes]]) -> None:
        self.notes: list[Message] = []
        self._raw: list[Raw] = []
        self._threads = _ThreadNumbers()
        self._names: dict[tuple[str, str, str], str] = {}
        self._texts = _Texts()
        self._times = EventTimes()
        self._slices: list[Slices] = []
        self._values: list[Values] = []
        self._begun: dict[tuple[int, Id], list[_Begin]] = defaultdict(list)
        self._flow_ends: list[_FlowEnds] = []
        self._flow_numbers = defaultdict[tuple[str, str], int](count().__next__)
        self._bad_events, self._first_problem = 0, EMPTY  # of the file that is being read
        for name, content in files:
            self._add_file(name, content)
        if unended := sum(map(len, self._begun.values())):
            self.notes.append(
                counted(
                    "{count:,} slice of the timeline begins and never ends, and is left out.",
                    "{count:,} slices of the timeline begin and never end, and are left out.",
                    unended,
                )
            )
        self.origin_ps = self._times.origin_ps
        self.slices = Slices.concat(self._slices)
        self.values = Values.concat(self._values)
        self.flows = _paired(_FlowEnds.concat(self._flow_ends))
        self.threads = self._named_threads()
        self._slices.clear()
        self._values.clear()
        self._flow_ends.clear()
        self._flow_numbers.clear()

    def args(self, slices: Slices, kind: type[Args]) -> list[Args]:
        """Returns the `args` of each slice, decoded as `kind`."""
        outer, inner = msgspec.json.Decoder(_Arguments), msgspec.json.Decoder(kind, strict=False)
        try:
            return [inner.decode(outer.decode(self._raw[place]).args) for place in slices.event.tolist()]
        except msgspec.DecodeError as error:
            raise InputError(
                Message("the timeline has an event with bad args ({error}): export it again", error=error)
            ) from error

    def _add_file(self, name: str, content: bytes) -> None:
        first = len(self._raw)
        self._raw += self._raw_events(name, content)
        self._bad_events = 0
        for start in range(first, len(self._raw), _BATCH):
            progress.show(
                Message("reading {name}", name=Path(name).name), start - first, len(self._raw) - first
            )
            self._add_batch(start, self._decoded(start, min(start + _BATCH, len(self._raw))))
        if self._bad_events:
            self.notes.append(
                counted(
                    "{name}: {count:,} event is left out. The first: {problem}.",
                    "{name}: {count:,} events are left out. The first: {problem}.",
                    self._bad_events,
                    name=name,
                    problem=self._first_problem,
                )
            )

    def _leave_out(self, place: int, reason: Message, events: int = 1) -> None:
        """Counts bad events, of which the first is at `place`."""
        if not self._bad_events:
            self._first_problem = Message("event {number}: {reason}", number=place + 1, reason=reason)
        self._bad_events += events

    def _raw_events(self, name: str, content: bytes) -> list[Raw]:
        if not content or content.isspace():
            raise InputError(Message("{name} is empty: export it again", name=name))
        decoder = msgspec.json.Decoder(list[Raw] | _Document)
        try:
            document = decoder.decode(content)
        except RecursionError as error:
            raise InputError(
                Message("{name} is nested too deeply to be a timeline: give a trace", name=name)
            ) from error
        except msgspec.ValidationError as error:
            raise InputError(
                Message(
                    "{name} is JSON, but not a timeline ({error}): give a trace, or its folder",
                    name=name,
                    error=error,
                )
            ) from error
        except msgspec.DecodeError as error:
            is_cut_off = "truncated" in str(error)  # msgspec has no type of error for this
            if not is_cut_off or (document := _whole_part(content, decoder)) is None:
                raise InputError(
                    Message(
                        "{name} is not plain JSON ({error}, at {excerpt!r}): save it "
                        "with no comment, NaN or trailing comma, or name it .gz if it is gzip",
                        name=name,
                        error=error,
                        excerpt=_around(content, str(error)),
                    )
                ) from error
            self.notes.append(
                Message(
                    "{name} was cut off in mid-write. Only the events before the cut are read.", name=name
                )
            )
        if isinstance(document, _Document) and isinstance(document.other_data, dict):
            self.notes += map(verbatim, document.other_data.get("incomplete") or ())  # our export has these
        events: list[Raw] = document if isinstance(document, list) else document.trace_events
        return events

    def _decoded(self, start: int, stop: int) -> list[_Event]:
        """Returns these events, with a blank for each bad one. It finds those by halving the batch."""
        try:
            return msgspec.json.decode(
                b"[%b]" % b",".join(self._raw[start:stop]), type=list[_Event], strict=False
            )
        except msgspec.DecodeError as error:
            if stop - start > 1:
                middle = (start + stop) // 2
                return self._decoded(start, middle) + self._decoded(middle, stop)
            self._leave_out(start, verbatim(str(error).replace("$[0].", "")))
            return [_Event("")]

    def _add_batch(self, first: int, batch: list[_Event]) -> None:
        """From here on, `map` does the work for each event: a Python loop would double the time to read."""
        events = np.fromiter(batch, object)
        phases = map(attrgetter("ph"), batch)
        kinds = np.frombuffer(bytes(map(_KINDS.get, phases, repeat(_IGNORED))), np.uint8)
        for event in events[kinds == _NAMING]:
            self._add_name(event)
        for kind, add in (
            (_SLICE, self._add_slices),
            (_BEGIN_OR_END, self._add_begins_and_ends),
            (_VALUE, self._add_values),
            (_FLOW, self._add_flows),
        ):
            if len(rows := np.flatnonzero(kinds == kind)):
                add(*self._with_sound_times(first + rows, events[rows].tolist()))

    def _with_sound_times(self, places: Ints, events: list[_Event]) -> tuple[list[_Event], Slices]:
        """Returns the events that have a sound time, and the same events as slices."""
        start_ps = self._times.since_origin_ps([*map(attrgetter("ts"), events)])
        length_ps = np.fromiter(map(attrgetter("dur"), events), float).clip(-1, MAX_PS) * PS_PER_US
        sound = (abs(start_ps) < MAX_PS / 2) & (length_ps >= 0) & (length_ps < MAX_PS / 2)
        if len(bad := places[~sound]):
            self._leave_out(int(bad[0]), Message("its time is missing or damaged"), len(bad))
            events = [*compress(events, sound)]
        thread_of, text_of = self._threads.__getitem__, self._texts.__getitem__
        return events, Slices(
            thread=np.fromiter(map(thread_of, map(attrgetter("pid", "tid"), events)), np.int64),
            name=np.fromiter(map(text_of, map(attrgetter("name"), events)), object),
            category=np.fromiter(map(text_of, map(attrgetter("cat"), events)), object),
            start_ps=np.rint(start_ps[sound]),
            end_ps=np.rint(start_ps[sound]) + np.rint(length_ps[sound]),
            event=places[sound],
        )

    def _add_name(self, event: _Event) -> None:
        if event.name in _NAMINGS and (given := _fields(event.args)):
            tid = str(event.tid) if event.name == "thread_name" else ""
            self._names[event.name, str(event.pid), tid] = str(given.get("name", given.get("labels", "")))

    def _add_slices(self, _: Sequence[_Event], slices: Slices) -> None:
        self._slices.append(slices)

    def _add_begins_and_ends(self, events: Sequence[_Event], moments: Slices) -> None:
        """An end closes the latest slice of its thread, or of its id if it has one."""
        rows = []
        not_begun = Message("it ends a slice that has not begun")
        columns = (moments.thread.tolist(), moments.start_ps.tolist(), moments.event.tolist())
        for event, thread, time_ps, place in zip(events, *columns, strict=True):
            begun = self._begun[thread, event.id]
            if event.ph in "Bb":
                begun.append(_Begin(event, place, time_ps))
            elif begun and begun[-1].time_ps <= time_ps:
                begin = begun.pop()
                name, category = begin.event.name, begin.event.cat or ""
                rows.append((thread, name, category, begin.time_ps, time_ps, begin.place))
            else:
                self._leave_out(place, not_begun)
        self._slices.append(Slices.of_rows(rows))

    def _add_values(self, events: Sequence[_Event], moments: Slices) -> None:
        """Counters repeat themselves, so each distinct `args` is read once."""
        distinct_args = defaultdict[bytes, int](count().__next__)
        all_args = map(bytes, map(attrgetter("args"), events))
        args_of_event = np.fromiter(map(distinct_args.__getitem__, all_args), np.int64)
        rows = [
            (number, self._texts[key], value)
            for number, args in enumerate(distinct_args)
            for key, value in _fields(args).items()
            if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**64)
        ]
        if rows:
            args_of_row, keys, values = zip(*rows, strict=True)
            event, row = matches(np.array(args_of_row), args_of_event)
            sampled, found = moments.take(event), Values(key=keys, value=values).take(row)
            self._values.append(
                found.replace(thread=sampled.thread, name=sampled.name, time_ps=sampled.start_ps)
            )

    def _add_flows(self, events: Sequence[_Event], moments: Slices) -> None:
        flows = zip(moments.category.tolist(), map(str, map(attrgetter("id"), events)), strict=True)
        ends = _FlowEnds(
            flow=np.fromiter(map(self._flow_numbers.__getitem__, flows), np.int64),
            is_start=[event.ph == "s" for event in events],
            name=np.where(moments.category == "", moments.name, moments.category),
            thread=moments.thread,
            time_ps=moments.start_ps,
        )
        self._flow_ends.append(ends)

    def _named_threads(self) -> Threads:
        names, ids = self._names, list(self._threads.distinct)
        return Threads(
            process=[names.get(("process_name", pid, ""), pid) for pid, _ in ids],
            label=[names.get(("process_labels", pid, ""), "") for pid, _ in ids],
            tid=[tid for _, tid in ids],
            name=[names.get(("thread_name", pid, tid), tid) for pid, tid in ids],
        )


class _Texts(dict[str | None, str]):
    """One object for each text, however often it comes."""

    def __missing__(self, text: str | None) -> str:
        return self.setdefault(text, text or "")


class _ThreadNumbers(dict[tuple[Id, Id], int]):
    """A number for each pair of `pid` and `tid`, whether the file gives those as numbers or as strings."""

    def __init__(self) -> None:
        self.distinct: dict[tuple[str, str], int] = {}

    def __missing__(self, key: tuple[Id, Id]) -> int:
        self[key] = self.distinct.setdefault((str(key[0]), str(key[1])), len(self.distinct))
        return self[key]


def _paired(ends: _FlowEnds) -> Flows:
    """Returns a row for each head that has a start. Where an id is used again, the n-th takes the n-th."""
    starts, heads = ends.take(ends.is_start == 1), ends.take(ends.is_start == 0)
    starts = starts.take(np.lexsort((starts.time_ps, starts.flow)))
    heads = heads.take(np.isin(heads.flow, starts.flow))
    heads = heads.take(np.argsort(heads.flow, kind="stable"))
    place_in_flow = np.arange(len(heads)) - np.searchsorted(heads.flow, heads.flow)
    first_start = np.searchsorted(starts.flow, heads.flow)
    last_start = np.searchsorted(starts.flow, heads.flow, "right") - 1
    starts = starts.take(np.minimum(first_start + place_in_flow, last_start))
    return Flows(
        name=heads.name,
        from_thread=starts.thread,
        from_ps=starts.time_ps,
        to_thread=heads.thread,
        to_ps=heads.time_ps,
    )


def _fields(args: Raw | bytes) -> dict[str, Any]:
    """Returns the members of a JSON object, and none for anything else."""
    try:
        fields = msgspec.json.decode(args)
    except msgspec.DecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _around(content: bytes, complaint: str) -> bytes:
    """Returns the bytes around the place that the decoder complains of."""
    place = int(found[1]) if (found := re.search(r"byte (\d+)", complaint)) else 0
    return content[max(place - 12, 0) : place + 12]


def _whole_part(content: bytes, decoder: "msgspec.json.Decoder[Any]") -> Any:
    """Returns the document of a file that was cut off, up to its last whole event, or else None."""
    closing = b"]" if content[:64].lstrip().startswith(b"[") else b"]}"
    end = len(content)
    for _ in range(_MOST_CUTS):
        if (end := content.rfind(b"}", 0, end)) < 0:
            break
        try:
            return decoder.decode(b"".join((memoryview(content)[: end + 1], closing)))
        except msgspec.DecodeError:
            continue
    return None
