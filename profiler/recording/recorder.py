"""Collects the launches of one run into a `Program`.

The recorder outlives every launch. It gives each distinct form, buffer and piece of scalar work an index, and
keeps the growing columns of instructions that refer to them. It also holds what a run has apart from its
cores: global memory, the host's streams, and the warnings and hazards so far.
"""

import bisect
import contextlib
import itertools
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.limits import INSTRUCTIONS
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, verbatim
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Block, Buffer, Form, Instructions, Launch, Polls, Program, Rewrites
from aicprof.profiler.model.scalar_work import ScalarWork, WorkDone
from aicprof.profiler.model.traffic import named
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.host.streams import DEFAULT_STREAM, HostRuntime, Region
from aicprof.profiler.recording.modes import ModesLeft
from aicprof.profiler.recording.reserved_ub import hazards_by_use
from aicprof.profiler.recording.shadows.unwritten import Unwritten
from aicprof.profiler.recording.sites import Site

_THIS_RUN = Message("this run")


class Settings(NamedTuple):
    auto_sync: bool = True  # whether the compiler adds synchronisation
    warm_l2: bool = False  # whether the kernel has run before
    computes: bool = True  # False for --no-data
    # Without data: the marks of the values that are computed all the same (shadows/uncomputed.py), and the
    # names of the buffers that another operator should have filled.
    kept: frozenset[int] = frozenset()
    uncomputed_inputs: frozenset[str] = frozenset()


class Recording(NamedTuple):
    """What a front end returns. `files` holds source text by file name."""

    name: str
    params: dict[str, str]
    program: Program
    files: dict[str, str]
    warnings: tuple[Message, ...]
    unused_params: tuple[str, ...] = ()
    incomplete: tuple[Message, ...] = ()  # why launches may be missing

    @property
    def all_warnings(self) -> tuple[Message, ...]:
        unused = (
            Message("-D {name} changes nothing: the source has no {name}.", name=name)
            for name in self.unused_params
        )
        return (*unused, *self.warnings)

    @property
    def clues(self) -> tuple[Message, ...]:
        """The hazards and warnings, which may explain a wrong result."""
        return *(hazard.text for hazard in self.program.hazards), *self.all_warnings


class Allocation(NamedTuple):
    buffer: int
    array: Array  # kept alive, so that no later array takes its id


class Insertion(NamedTuple):
    """An instruction to put into the block at `place`, before that block's instruction `before`."""

    place: int
    before: int
    form: Form


class Recorder:
    """Records one run. `site` returns the user's line of the call that is being recorded."""

    def __init__(self, chip: Chip, site: Callable[[], Site], settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.chip = chip
        self.site = site
        self.computes = self.settings.computes
        self.uncomputed: dict[int, Array] = {}  # without data: a mark for each byte of each allocation
        self.unwritten = Unwritten(site, lambda hazard: self.hazards.update([hazard]))
        self.modes_left: ModesLeft = {}
        self.buffers: list[Buffer] = []
        self.launches: list[Launch] = []
        self.polls: list[tuple[int, int]] = []  # a poll, and a write that it saw
        self.rewrites: list[int] = []
        self.counts_work = False
        self.works: list[ScalarWork] = []
        self.scalars: dict[int, object] = {}  # the scalar argument of each form, or `VARIES`
        self.work_places, self.work_column = array("q"), array("q")  # an instruction, and the work before it
        self._work_ids: dict[ScalarWork, int] = {}
        self.memory: dict[int, Array] = {}  # the bytes of each allocation
        self.form_column = array("q")
        self.offset_column = array("q")
        self.warnings: dict[Location, Message] = {}
        self.notes: dict[Message, None] = {}  # an ordered set
        self.omissions: list[Message] = []  # why launches may be missing
        self.hazards = Counter[Hazard]()
        self.files: dict[str, str] = {}
        self.host = HostRuntime(self.locate, self._warn_at)
        self._forms: dict[Form, int] = {}
        self._sites: list[Site] = []  # of each form
        self._buffers: dict[Buffer, int] = {}
        self._allocations: dict[int, Allocation] = {}  # by the id of the array
        self._adopted: dict[tuple[object, int], tuple[int, Array | None]] = {}  # the array is kept alive
        self._allocation_numbers = itertools.count()
        self._last_columns: object = None  # the instructions that `_last_regions` were found for
        self._last_regions: list[Region] = []

    def locate(self) -> Location:
        """The line that is being recorded."""
        return self.site().location

    def form_id(self, form: Form) -> int:
        """The index of a form. A new form is added."""
        index = self._forms.setdefault(form, len(self._forms))
        if index == len(self._sites):
            self._sites.append(Site(form.location, form.callers))
        return index

    def form_at(self, index: int) -> Form:
        return next(itertools.islice(self._forms, index, None))

    def site_of(self, form: int) -> Site:
        return self._sites[form]

    def work_id(self, work: ScalarWork) -> int:
        """The index of a piece of scalar work. A new piece is added."""
        if work not in self._work_ids:
            self._work_ids[work] = len(self.works)
            self.works.append(work)
        return self._work_ids[work]

    def buffer_id(self, buffer: Buffer) -> int:
        """The index of a buffer. A new buffer is added."""
        index = self._buffers.setdefault(buffer, len(self._buffers))
        if index == len(self.buffers):
            self.buffers.append(buffer)
        return index

    def allocation(self, name: str, whole: Array) -> int:
        """The index of the global buffer that stands for a host array.

        `name` is a parameter's name, or a message that says where the array was allocated.
        """
        if id(whole) not in self._allocations:
            name = name if isinstance(name, Message) else verbatim(name)
            buffer_id = self._new_global_buffer(Buffer("global", name, Memory.GM, 0, whole.nbytes))
            self._allocations[id(whole)] = Allocation(buffer_id, whole)
            self.memory[buffer_id] = whole.reshape(-1, order="A").view(np.uint8)
            if not self.computes:
                self.uncomputed[buffer_id] = np.zeros(whole.nbytes, np.uint8)
        return self._allocations[id(whole)].buffer

    def _new_global_buffer(self, like: Buffer) -> int:
        """Adds a buffer that equals no other: its address is its number among the allocations."""
        return self.buffer_id(replace(like, address=next(self._allocation_numbers)))

    def release(self, whole: Array) -> None:
        """To be called for an allocation that no launch will use again."""
        if (allocation := self._allocations.pop(id(whole), None)) is not None:
            self.uncomputed.pop(allocation.buffer, None)
            self.unwritten.shadows.pop(allocation.buffer, None)
            del self.memory[allocation.buffer]

    def host_copies(self, buffer: int, at: int, source: int | None, start: int, size_bytes: int) -> None:
        """The host copies bytes into a global buffer: from `start` in another, or from its own memory."""
        if self.computes:
            self.unwritten.copied(buffer, at, source, start, size_bytes)
        else:
            marks = 0 if source is None else self.uncomputed[source][start : start + size_bytes]
            self.uncomputed[buffer][at : at + size_bytes] = marks

    def host_takes(self, buffer: int, start: int, size_bytes: int, is_copy: bool = True) -> None:
        """Checks the bytes of a result: the host copies them back, or they are its own array."""
        kernel = self.launches[-1].name if self.launches else ""
        self.unwritten.is_result(buffer, start, size_bytes, named(self.buffers[buffer]), kernel, is_copy)

    def keep_count(self, in_this_block: int) -> None:
        """Shows progress, and stops a run that has too many instructions."""
        count = len(self.form_column) + in_this_block
        INSTRUCTIONS.check(count, _THIS_RUN)
        progress.show(counted("recording: {count:,} instruction", "recording: {count:,} instructions", count))

    def warn(self, message: Message) -> None:
        """Warns about the line that is being recorded. Only the first warning for a line is kept."""
        self._warn_at(self.locate(), message)

    def _warn_at(self, location: Location, message: Message) -> None:
        self.warnings.setdefault(location, message)

    def note(self, message: Message) -> None:
        """Notes a limit of the model that this run has met, wherever that was."""
        self.notes[message] = None

    def remarks(self) -> tuple[Message, ...]:
        """The warnings, each after its line, and then the notes."""
        warnings = (
            Message("{location}: {message}", location=location, message=message)
            for location, message in self.warnings.items()
        )
        return (*warnings, *self.notes)

    def insert(self, insertions: Sequence[Insertion]) -> None:
        """Puts instructions into the last launch, and moves all that refers to the later ones."""
        launch = self.launches[-1]
        blocks = launch.blocks
        # Blocks stand in the columns in the order in which they ended.
        places_in_order = sorted(
            range(len(blocks)), key=lambda place: (blocks[place].start, blocks[place].stop)
        )
        rank = {place: index for index, place in enumerate(places_in_order)}
        insertions = sorted(insertions, key=lambda insertion: (rank[insertion.place], insertion.before))
        rows = [blocks[insertion.place].start + insertion.before for insertion in insertions]
        _insert_into(self.form_column, rows, [self.form_id(insertion.form) for insertion in insertions])
        _insert_into(self.offset_column, rows, [0] * len(rows))

        def moved(instruction: int) -> int:
            return instruction + bisect.bisect(rows, instruction)

        self.rewrites[:] = map(moved, self.rewrites)
        self.polls[:] = ((moved(poll), moved(write)) for poll, write in self.polls)
        self.work_places[:] = array("q", map(moved, self.work_places))

        added = Counter(insertion.place for insertion in insertions)
        grown, shift = list(blocks), 0
        for place in places_in_order:
            block = blocks[place]
            grown[place] = replace(block, start=block.start + shift, stop=block.stop + shift + added[place])
            shift += added[place]
        self.launches[-1] = replace(launch, blocks=tuple(grown))

    def queue_launch(self, call: str, stream: int) -> None:
        """Puts the last launch on a stream, with the range of each allocation that it reads or writes."""
        start = min(block.start for block in self.launches[-1].blocks)
        regions = self._regions(start) if self.host.is_used else []
        self.host.launched(call, len(self.launches) - 1, stream, regions)

    def _regions(self, start: int) -> list[Region]:
        """For each allocation, the range that the instructions from `start` on read, and that they write."""
        columns = self.form_column[start:], self.offset_column[start:]
        if columns == self._last_columns:  # a host often repeats one launch
            return self._last_regions
        form_ids, offsets = (np.array(column, np.int64) for column in columns)
        forms = list(self._forms)
        lowest_offset = np.full(len(forms), offsets.max(initial=0))
        highest_offset = np.full(len(forms), offsets.min(initial=0))
        np.minimum.at(lowest_offset, form_ids, offsets)
        np.maximum.at(highest_offset, form_ids, offsets)
        regions: dict[tuple[int, bool], Region] = {}
        for form_id in np.flatnonzero(np.bincount(form_ids)).tolist():
            for operand in forms[form_id].operands:
                buffer = self.buffers[operand.buffer]
                if buffer.kind != "global":
                    continue
                low = int(lowest_offset[form_id]) + operand.offset
                high = int(highest_offset[form_id]) + operand.offset + operand.span
                key = operand.buffer, operand.writes
                if key in regions:
                    low, high = min(low, regions[key].start), max(high, regions[key].end)
                regions[key] = Region(operand.buffer, buffer.name, low, high, operand.writes)
        self._last_columns, self._last_regions = columns, [*regions.values()]
        return self._last_regions

    @contextlib.contextmanager
    def noting_failure(self, name: str, location: Location) -> Iterator[None]:
        """Notes that a launch failed within it, as the host may catch the error and go on."""
        try:
            yield
        except Exception:
            self.omissions.append(
                Message(
                    "This run is incomplete: the launch of {kernel} at {location} failed.",
                    kernel=name,
                    location=location,
                )
            )
            raise

    def lasting_buffers(self, program: Program, arrays: Mapping[str, Array]) -> dict[str, int]:
        """This run's buffer for each global buffer of another program, by name. It is for `adopt`.

        So that L2 carries over, an array is the same buffer in every launch that is given it. The other
        buffers, such as a workspace, are the same in every launch of one kernel.
        """
        ids: dict[str, int] = {}
        for buffer in program.buffers:
            if buffer.kind != "global":
                continue
            given = arrays.get(buffer.name)
            owner = (program.launches[0].name, buffer.name) if given is None else given.ctypes.data
            key = owner, buffer.size_bytes
            if key not in self._adopted:
                self._adopted[key] = self._new_global_buffer(buffer), given
            ids[buffer.name], _ = self._adopted[key]
        return ids

    def adopt(
        self,
        program: Program,
        files: Mapping[str, str],
        chip: Chip,
        same: Mapping[str, int] | None = None,
        queued: tuple[str, int] = ("", DEFAULT_STREAM),
    ) -> None:
        """Takes in the launches that another process recorded.

        Their global buffers become new ones, apart from those that `same` maps by name to this run's.
        `queued` is the host's call that launched them, and its stream.
        """
        if chip != self.chip:
            self.omissions.append(
                Message(
                    "An operator that was built for the {chip} is left out: profile with that chip.",
                    chip=chip.name,
                )
            )
            return
        if self.settings.auto_sync and not program.auto_sync:
            self.note(
                Message(
                    "An operator whose build turns the compiler's synchronisation off is timed with it on "
                    "here: give --no-auto-sync."
                )
            )
        buffer_ids = [self._adopt_buffer(buffer, same or {}) for buffer in program.buffers]
        first = len(self.form_column)
        self._adopt_instructions(program, buffer_ids)
        self.files |= files
        self.hazards.update({replace(hazard, count=0): hazard.count for hazard in program.hazards})

        def moved(block: Block) -> Block:
            buffers = tuple(buffer_ids[buffer] for buffer in block.buffers)
            return replace(block, start=block.start + first, stop=block.stop + first, buffers=buffers)

        call, stream = queued
        for launch in program.launches:
            self.launches.append(replace(launch, blocks=tuple(map(moved, launch.blocks))))
            self.queue_launch(call or launch.name, stream)

    def _adopt_buffer(self, buffer: Buffer, same: Mapping[str, int]) -> int:
        if buffer.kind != "global":
            return self.buffer_id(buffer)
        return same[buffer.name] if buffer.name in same else self._new_global_buffer(buffer)

    def _adopt_instructions(self, program: Program, buffer_ids: Sequence[int]) -> None:
        """Appends another program's instructions, with their polls, rewrites and scalar work."""

        def form_id(form: Form) -> int:
            operands = tuple(replace(operand, buffer=buffer_ids[operand.buffer]) for operand in form.operands)
            return self.form_id(replace(form, operands=operands))

        form_ids = np.array([*map(form_id, program.forms)], np.int64)
        first = len(self.form_column)
        self.form_column.extend(form_ids[program.instructions.form].tolist())
        self.offset_column.extend(program.instructions.gm_offset.tolist())
        polls = program.polls.shifted(first, "instruction", "write")
        self.polls += zip(polls.instruction.tolist(), polls.write.tolist(), strict=True)
        if program.rewrites:
            self.rewrites += (program.rewrites.instruction + first).tolist()
        if (done := program.work_done) is not None:
            self.counts_work = True
            work_ids = np.array([*map(self.work_id, program.works)], np.int64)
            self.work_places.extend((done.instruction + first).tolist())
            self.work_column.extend(work_ids[done.work].tolist())

    def program(self) -> Program:
        """All that has been recorded so far."""
        forms = tuple(
            replace(form, scalar=str(self.scalars[index])) if index in self.scalars else form
            for index, form in enumerate(self._forms)
        )
        work_done = WorkDone(instruction=np.array(self.work_places), work=np.array(self.work_column))
        program = Program(
            launches=tuple(self.launches),
            instructions=Instructions(
                form=np.array(self.form_column), gm_offset=np.array(self.offset_column)
            ),
            forms=forms,
            buffers=tuple(self.buffers),
            auto_sync=self.settings.auto_sync,
            warm_l2=self.settings.warm_l2,
            polls=Polls.of_rows(self.polls),
            rewrites=Rewrites(instruction=self.rewrites) if self.computes else None,
            calls=tuple(self.host.calls) if self.host.is_used else (),
            works=tuple(self.works),
            work_done=work_done if self.counts_work else None,
            hazards=tuple(replace(hazard, count=count) for hazard, count in self.hazards.items()),
        )
        return replace(program, hazards=tuple(hazards_by_use(program, self.chip)))

    @contextlib.contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Forgets the launches that are recorded within it, and puts global memory back."""
        arrays = [
            *(allocation.array for allocation in self._allocations.values()),
            *self.uncomputed.values(),
            *(shadow.planes for shadow in self.unwritten.shadows.values()),
        ]
        contents = [live.copy() for live in arrays]
        logs: tuple[MutableSequence[Any], ...] = (
            self.launches,
            self.polls,
            self.rewrites,
            self.work_places,
            self.work_column,
            self.form_column,
            self.offset_column,
            self._sites,
        )
        lengths = [len(log) for log in logs]
        forms, hazards = dict(self._forms), self.hazards.copy()
        scalars, modes_left = dict(self.scalars), self.modes_left
        yield
        for live, content in zip(arrays, contents, strict=True):
            live[...] = content
        for log, length in zip(logs, lengths, strict=True):
            del log[length:]
        self._forms, self.hazards = forms, hazards
        self.scalars, self.modes_left = scalars, modes_left


def _insert_into(column: "array[int]", rows: Sequence[int], values: Sequence[int]) -> None:
    """Puts each value before its row. The rows are sorted, and only the column's tail is copied."""
    first = rows[0]
    tail = np.insert(column[first:], np.subtract(rows, first), values)
    column[first:] = array("q", tail.tobytes())
