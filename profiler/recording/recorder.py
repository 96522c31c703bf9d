"""Collects the launches of one run into a `Program`.

The recorder outlives every launch. It gives each distinct form, buffer and piece of scalar work an index, and
keeps the distinct codes and addresses of the blocks. It also holds what a run has apart from its
cores: global memory, the host's streams, and the warnings and hazards so far.
"""

import bisect
import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.limits import INSTRUCTIONS
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, verbatim
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.code import CodeTables, offset_ranges
from aicprof.profiler.model.hardware import CoreKind, Memory
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import (
    Block,
    Buffer,
    Form,
    Instructions,
    L2State,
    Launch,
    Polls,
    Program,
    Rewrites,
)
from aicprof.profiler.model.scalar_work import ScalarWork, WorkDone
from aicprof.profiler.model.traffic import named
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.host.outputs import OutputBuffer, OutputLog
from aicprof.profiler.recording.host.streams import DEFAULT_STREAM, HostRuntime, Region
from aicprof.profiler.recording.modes import ModesLeft
from aicprof.profiler.recording.reserved_ub import hazards_by_use
from aicprof.profiler.recording.shadows.uncomputed import GlobalMarks
from aicprof.profiler.recording.shadows.unwritten import Unwritten
from aicprof.profiler.recording.sites import Site

_THIS_RUN = Message("this run")


class Settings(NamedTuple):
    auto_sync: bool = True  # whether the compiler adds synchronisation
    l2: L2State = "cold"  # how the program finds the chip
    computes: bool = True  # False for --no-data
    # Without data: the marks of the values that are computed all the same (shadows/uncomputed.py), and the
    # names of the buffers that another operator should have filled.
    kept: frozenset[int] = frozenset()
    uncomputed_inputs: frozenset[str] = frozenset()
    keeps_outputs: bool = False  # whether the recording gets `outputs`
    is_trial: bool = False  # one of many runs, so that no time is spent on explaining its failure


class Recording(NamedTuple):
    """What a front end returns. `files` holds source text by file name."""

    name: str
    params: dict[str, str]
    program: Program
    files: dict[str, str]
    warnings: tuple[Message, ...]
    unused_params: tuple[str, ...] = ()
    incomplete: tuple[Message, ...] = ()  # why launches may be missing
    sources: tuple[Path, ...] = ()  # every file that was compiled or imported
    outputs: tuple[OutputBuffer, ...] = ()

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


def _are_triton(launches: Sequence[Launch]) -> bool:
    """Those have all their flags and barriers already."""
    return bool(launches) and all(launch.triton for launch in launches)


class Recorder:
    """Records one run. `site` returns the user's line of the call that is being recorded."""

    def __init__(self, chip: Chip, site: Callable[[], Site], settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.chip = chip
        self.site = site
        self.computes = self.settings.computes
        self.uncomputed: dict[int, GlobalMarks] = {}  # without data, for each allocation
        self.unwritten = Unwritten(site, lambda hazard: self.hazards.update([hazard]))
        self.outputs = OutputLog()
        self.modes_left: ModesLeft = {}
        self.buffers: list[Buffer] = []
        self.blocks_recorded = "", 0, 0  # of the current launch: its kernel, those done, and all
        self.launches: list[Launch] = []
        self.polls: list[tuple[int, int]] = []  # a poll, and a write that it saw
        self.rewrites: list[int] = []
        self.counts_work = False
        self.works: list[ScalarWork] = []
        self.scalars: dict[int, object] = {}  # the scalar argument of each form, or `VARIES`
        self._work_ids: dict[ScalarWork, int] = {}
        self.memory: dict[int, Array] = {}  # the bytes of each allocation
        self.instruction_count = 0  # of the blocks that have ended
        self._tables = CodeTables()
        self.warnings: dict[Location, Message] = {}
        self.notes: dict[Message, None] = {}  # an ordered set
        self.omissions: list[Message] = []  # why launches may be missing
        self.hazards = Counter[Hazard]()
        self.files: dict[str, str] = {}
        self.host = HostRuntime(self.locate, self._warn_at)
        self._forms: dict[Form, int] = {}
        self._sites: list[Site] = []  # of each form
        self._has_address = bytearray()  # for each form, whether it has a global operand
        self._buffers: dict[Buffer, int] = {}
        self._allocations: dict[int, Allocation] = {}  # by the id of the array
        self._adopted: dict[tuple[object, int], tuple[int, Array | None]] = {}  # the array is kept alive
        self._allocation_numbers = itertools.count()
        self._last_blocks: object = None  # the codes and addresses that `_last_regions` were found for
        self._last_regions: list[Region] = []

    def locate(self) -> Location:
        """The line that is being recorded."""
        return self.site().location

    def form_id(self, form: Form) -> int:
        """The index of a form. A new form is added."""
        index = self._forms.setdefault(form, len(self._forms))
        if index == len(self._sites):
            self._sites.append(Site(form.location, form.callers))
            self._has_address.append(
                any(self.buffers[operand.buffer].memory is Memory.GM for operand in form.operands)
            )
        return index

    def add_block(
        self, kind: CoreKind, index: int, buffers: tuple[int, ...], instructions: Instructions, work: WorkDone
    ) -> Block:
        """Takes the instructions of a block that has ended. Those of `work` count from the block's start."""
        start = self.instruction_count
        self.instruction_count += len(instructions)
        return Block(kind, index, start, self.instruction_count, buffers, *self._stored(instructions, work))

    def _stored(self, instructions: Instructions, work: WorkDone) -> tuple[int, int]:
        """The indices of the code and the addresses of these instructions."""
        has_address = np.array(self._has_address, bool)
        return self._tables.add(instructions.form, instructions.gm_offset, work, has_address)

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
                self.uncomputed[buffer_id] = GlobalMarks(whole.nbytes)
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
        elif source is None:
            self.uncomputed[buffer].fill(at, size_bytes, 0)
        else:
            marks = self.uncomputed[source].settled()[start : start + size_bytes]
            self.uncomputed[buffer].settled()[at : at + size_bytes] = marks

    def host_takes(self, buffer: int, start: int, size_bytes: int, is_copy: bool = True) -> None:
        """Checks the bytes of a result: the host copies them back, or they are its own array."""
        kernel = self.launches[-1].name if self.launches else ""
        self.unwritten.is_result(buffer, start, size_bytes, named(self.buffers[buffer]), kernel, is_copy)
        if is_copy:
            self.outputs.copied_back(buffer, start + size_bytes)

    def keep_count(self, in_this_block: int) -> None:
        """Shows progress, and stops a run that has too many instructions."""
        count = self.instruction_count + in_this_block
        INSTRUCTIONS.check(count, _THIS_RUN)
        kernel, done, total = self.blocks_recorded
        if done:
            progress.show(Message("recording {kernel}", kernel=kernel), done, total)
        else:
            progress.show(
                counted("recording: {count:,} instruction", "recording: {count:,} instructions", count)
            )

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
        notes = [*self.notes]
        has_triton = any(launch.triton for launch in self.launches)
        if self.settings.auto_sync and has_triton and not _are_triton(self.launches):
            notes.append(
                Message(
                    "Beside other kernels, a Triton kernel is timed with the synchronisation that they get "
                    "from their compiler: profile it alone, or give --no-auto-sync."
                )
            )
        return (*warnings, *notes)

    def insert(self, insertions: Sequence[Insertion]) -> None:
        """Puts instructions into the last launch, and moves all that refers to the later ones."""
        launch = self.launches[-1]
        blocks = launch.blocks
        # Blocks are numbered in the order in which they ended.
        places_in_order = sorted(
            range(len(blocks)), key=lambda place: (blocks[place].start, blocks[place].stop)
        )
        rank = {place: index for index, place in enumerate(places_in_order)}
        insertions = sorted(insertions, key=lambda insertion: (rank[insertion.place], insertion.before))
        rows = [blocks[insertion.place].start + insertion.before for insertion in insertions]
        new_forms = [self.form_id(insertion.form) for insertion in insertions]

        def moved(instruction: int) -> int:
            return instruction + bisect.bisect(rows, instruction)

        self.rewrites[:] = map(moved, self.rewrites)
        self.polls[:] = ((moved(poll), moved(write)) for poll, write in self.polls)

        added = defaultdict[int, list[tuple[int, int]]](list)
        for insertion, form in zip(insertions, new_forms, strict=True):
            added[insertion.place].append((insertion.before, form))
        grown, shift = list(blocks), 0
        for place in places_in_order:
            block = self._with_inserted(blocks[place], added[place]) if added[place] else blocks[place]
            grown[place] = replace(block, start=block.start + shift, stop=block.stop + shift)
            shift += len(added[place])
        self.instruction_count += shift
        self.launches[-1] = replace(launch, blocks=tuple(grown))

    def _with_inserted(self, block: Block, added: Sequence[tuple[int, int]]) -> Block:
        """The block with more instructions: each is the row that it goes before, and its form."""
        rows, forms = np.array(added, np.int64).T
        code = self._tables.codes[block.code]
        offsets = np.zeros(len(code), np.int64)
        offsets[code.address_rows] = self._tables.addresses[block.addresses].unfold()
        instructions = Instructions(
            form=np.insert(code.form, rows, forms), gm_offset=np.insert(offsets, rows, 0)
        )
        work = code.work.shifted(np.searchsorted(rows, code.work.instruction, "right"), "instruction")
        code_id, addresses_id = self._stored(instructions, work)
        return replace(block, stop=block.stop + len(rows), code=code_id, addresses=addresses_id)

    def queue_launch(self, call: str, stream: int) -> None:
        """Puts the last launch on a stream, with the range of each allocation that it reads or writes."""
        regions = self._regions(self.launches[-1]) if self.host.is_used else []
        self.host.launched(call, len(self.launches) - 1, stream, regions)
        if self.settings.keeps_outputs:
            for region in self._regions(self.launches[-1]):
                is_on_device = region.owner in self.unwritten.shadows
                self.outputs.touched(region, self.memory.get(region.owner), is_on_device)

    def _regions(self, launch: Launch) -> list[Region]:
        """For each allocation, the range that the launch reads, and the range that it writes."""
        codes, addresses = self._tables.codes, self._tables.addresses
        blocks = {(codes[block.code], addresses[block.addresses]) for block in launch.blocks}
        if blocks == self._last_blocks:  # a host often repeats one launch
            return self._last_regions
        forms = list(self._forms)
        regions: dict[tuple[int, bool], Region] = {}
        for form_id, (lowest_offset, highest_offset) in offset_ranges(blocks).items():
            for operand in forms[form_id].operands:
                buffer = self.buffers[operand.buffer]
                if buffer.kind != "global":
                    continue
                low = lowest_offset + operand.offset
                high = highest_offset + operand.offset + operand.span
                key = operand.buffer, operand.writes
                if key in regions:
                    low, high = min(low, regions[key].start), max(high, regions[key].end)
                regions[key] = Region(operand.buffer, buffer.name, low, high, operand.writes)
        self._last_blocks, self._last_regions = blocks, [*regions.values()]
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
        if self.settings.auto_sync and not program.auto_sync and not _are_triton(program.launches):
            self.note(
                Message(
                    "An operator whose build turns the compiler's synchronisation off is timed with it on "
                    "here: give --no-auto-sync."
                )
            )
        buffer_ids = [self._adopt_buffer(buffer, same or {}) for buffer in program.buffers]
        first = self.instruction_count
        stored = self._adopt_instructions(program, buffer_ids)
        self.files |= files
        self.hazards.update({replace(hazard, count=0): hazard.count for hazard in program.hazards})

        def moved(block: Block) -> Block:
            buffers = tuple(buffer_ids[buffer] for buffer in block.buffers)
            start, stop = block.start + first, block.stop + first
            return Block(block.kind, block.index, start, stop, buffers, *stored[block.code, block.addresses])

        call, stream = queued
        for launch in program.launches:
            self.launches.append(replace(launch, blocks=tuple(map(moved, launch.blocks))))
            self.queue_launch(call or launch.name, stream)

    def _adopt_buffer(self, buffer: Buffer, same: Mapping[str, int]) -> int:
        if buffer.kind != "global":
            return self.buffer_id(buffer)
        return same[buffer.name] if buffer.name in same else self._new_global_buffer(buffer)

    def _adopt_instructions(
        self, program: Program, buffer_ids: Sequence[int]
    ) -> dict[tuple[int, int], tuple[int, int]]:
        """Appends another program's instructions, with their polls, rewrites and scalar work.

        Returns the indices here of each pair of a code and addresses there.
        """

        def form_id(form: Form) -> int:
            operands = tuple(replace(operand, buffer=buffer_ids[operand.buffer]) for operand in form.operands)
            return self.form_id(replace(form, operands=operands))

        form_ids = np.array([*map(form_id, program.forms)], np.int64)
        first = self.instruction_count
        self.instruction_count += program.instruction_count
        polls = program.polls.shifted(first, "instruction", "write")
        self.polls += zip(polls.instruction.tolist(), polls.write.tolist(), strict=True)
        if program.rewrites:
            self.rewrites += (program.rewrites.instruction + first).tolist()
        self.counts_work |= program.counts_work
        work_ids = np.array([*map(self.work_id, program.works)], np.int64)
        stored = {}
        for pair, block in {(block.code, block.addresses): block for block in program.blocks}.items():
            instructions, work = program.instructions_of(block), program.code_of(block).work
            stored[pair] = self._stored(
                instructions.replace(form=form_ids[instructions.form]), work.replace(work=work_ids[work.work])
            )
        return stored

    def program(self) -> Program:
        """All that has been recorded so far."""
        forms = tuple(
            replace(form, scalar=str(self.scalars[index])) if index in self.scalars else form
            for index, form in enumerate(self._forms)
        )
        program = Program(
            launches=tuple(self.launches),
            codes=tuple(self._tables.codes),
            addresses=tuple(self._tables.addresses),
            forms=forms,
            buffers=tuple(self.buffers),
            auto_sync=self.settings.auto_sync and not _are_triton(self.launches),
            l2=self.settings.l2,
            polls=Polls.of_rows(self.polls),
            rewrites=Rewrites(instruction=self.rewrites) if self.computes else None,
            calls=tuple(self.host.calls) if self.host.is_used else (),
            works=tuple(self.works),
            counts_work=self.counts_work,
            hazards=tuple(replace(hazard, count=count) for hazard, count in self.hazards.items()),
        )
        return replace(program, hazards=tuple(hazards_by_use(program, self.chip)))

    @contextlib.contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Forgets the launches that are recorded within it, and puts global memory back."""
        arrays = [
            *(allocation.array for allocation in self._allocations.values()),
            *(marks.settled() for marks in self.uncomputed.values()),
            *(shadow.planes for shadow in self.unwritten.shadows.values()),
        ]
        contents = [live.copy() for live in arrays]
        logs: tuple[MutableSequence[Any], ...] = (
            self.launches,
            self.polls,
            self.rewrites,
            self._sites,
            self._has_address,
        )
        lengths = [len(log) for log in logs]
        forms, hazards = dict(self._forms), self.hazards.copy()
        scalars, modes_left = dict(self.scalars), self.modes_left
        instruction_count, table_sizes = self.instruction_count, self._tables.sizes
        yield
        self.instruction_count = instruction_count
        self._tables.forget_after(*table_sizes)
        for marks in self.uncomputed.values():
            marks.settled()
        for live, content in zip(arrays, contents, strict=True):
            live[...] = content
        for log, length in zip(logs, lengths, strict=True):
            del log[length:]
        self._forms, self.hazards = forms, hazards
        self.scalars, self.modes_left = scalars, modes_left
