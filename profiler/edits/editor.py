"""A program, opened for changes to some of its launches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.hardware import Memory, round_up
from aicprof.profiler.model.program import Block, Buffer, Form, Operand, Polls, Program, with_addresses
from aicprof.profiler.model.scalar_work import LineWork, WorkDone
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, spread


class CannotSimulateError(InputError):
    """The recorded program does not show enough to make this change. The message is a clause on why."""


class PointlessError(CannotSimulateError):
    """The change cannot help this program, so it should not be advised."""


class BufferShape(NamedTuple):
    """The shape of a local buffer: so many `slots` of `size_bytes`."""

    slots: int
    size_bytes: int


@dataclass
class EditedBlock:
    """The draft of a block. `origin` is each instruction's place in the recorded program, or `UNKNOWN`."""

    block: Block
    form: Ints
    gm_offset: Ints
    origin: Ints

    @classmethod
    def new(cls, block: Block, form: Ints, gm_offset: Ints) -> "EditedBlock":
        return cls(block, form, gm_offset, np.full(len(form), UNKNOWN))

    def moved(self, distance: int) -> "EditedBlock":
        """A copy, for a launch that was recorded so many instructions later."""
        block = replace(self.block, start=self.block.start + distance, stop=self.block.stop + distance)
        origin = np.where(self.origin >= 0, self.origin + distance, self.origin)
        return EditedBlock(block, self.form.copy(), self.gm_offset.copy(), origin)

    def keep(self, rows: Bools | Ints) -> None:
        self.form, self.gm_offset, self.origin = self.form[rows], self.gm_offset[rows], self.origin[rows]

    def insert(self, places: Ints | int, forms: Sequence[int]) -> None:
        """Inserts these forms before each of the places."""
        rows = np.repeat(places, len(forms))
        self.form = np.insert(self.form, rows, np.resize(np.array(forms, np.int64), len(rows)))
        self.gm_offset = np.insert(self.gm_offset, rows, 0)
        self.origin = np.insert(self.origin, rows, UNKNOWN)


class Places(NamedTuple):
    """The same instructions in each of a group of blocks that run the same forms."""

    group: list[EditedBlock]
    rows: Ints


def drop_places(places: Iterable[Places]) -> None:
    """Removes these instructions. All rows count from before the first removal."""
    dropped: dict[int, tuple[EditedBlock, Bools]] = {}
    for group, rows in places:
        for draft in group:
            _, is_dropped = dropped.setdefault(id(draft), (draft, np.zeros(len(draft.form), bool)))
            is_dropped[rows] = True
    for draft, is_dropped in dropped.values():
        draft.keep(~is_dropped)


class Editor:
    """`launches` holds the drafts of the chosen launches, which are the ones that a change works on."""

    def __init__(self, program: Program, chip: Chip, chosen: Iterable[int] | None = None) -> None:
        self._program, self.chip = program, chip
        self.forms = list(program.forms)
        self.buffers = list(program.buffers)
        self.works = list(program.works)
        self._ids = {form: index for index, form in enumerate(self.forms)}
        origins = np.arange(program.instruction_count)
        self._recorded_form = np.zeros(len(origins), np.int64)
        in_order = sorted(program.blocks, key=lambda block: block.start)
        self._done = WorkDone.concat(
            program.code_of(block).work.shifted(block.start, "instruction") for block in in_order
        )

        def draft_of(block: Block) -> EditedBlock:
            rows = slice(block.start, block.stop)
            self._recorded_form[rows] = program.forms_of(block)
            return EditedBlock(block, program.forms_of(block), program.offsets_of(block), origins[rows])

        self._drafts = [[draft_of(block) for block in launch.blocks] for launch in program.launches]
        self.chosen = list(range(len(self._drafts)) if chosen is None else chosen)
        self.launches = [self._drafts[index] for index in self.chosen]

    @property
    def drafts(self) -> list[EditedBlock]:
        return [draft for launch in self.launches for draft in launch]

    def each_launch(self) -> Iterator[list[EditedBlock]]:
        """Yields the drafts of one launch at a time, for the caller to change in place.

        A launch that is like an earlier one is not yielded, but gets a copy of that one's result.
        """
        first_alike = self._program.first_alike()
        changed: dict[object, tuple[int, list[EditedBlock]]] = {}
        for index, drafts in zip(self.chosen, self.launches, strict=True):
            start = min(block.start for block in self._program.launches[index].blocks)
            key = first_alike[index], *((draft.form.tobytes(), draft.gm_offset.tobytes()) for draft in drafts)
            if key not in changed:
                yield drafts
                changed[key] = start, drafts
            else:
                first_start, results = changed[key]
                drafts[:] = (result.moved(start - first_start) for result in results)

    def alike(self) -> list[list[EditedBlock]]:
        """The drafts, in groups that run the same forms."""
        groups: dict[bytes, list[EditedBlock]] = {}
        for draft in self.drafts:
            groups.setdefault(draft.form.tobytes(), []).append(draft)
        return [*groups.values()]

    def work_of(self, draft: EditedBlock) -> Ints:
        """The pieces of scalar work that the block did when it was recorded."""
        done = self._done
        first, after = np.searchsorted(done.instruction, (draft.block.start, draft.block.stop))
        return done.work[first:after]

    def work_before(self, origins: Ints) -> list[LineWork]:
        """The scalar work that came before these instructions of the recorded program."""
        done = self._done
        works = done.work[np.isin(done.instruction, origins)].tolist()
        return [line for work in works for line in self.works[work]]

    def address(self, operand: Operand) -> int:
        return self.buffers[operand.buffer].address_of(operand)

    def memory_of(self, operand: Operand) -> Memory:
        return self.buffers[operand.buffer].memory

    def is_global(self, operand: Operand) -> bool:
        return self.buffers[operand.buffer].kind == "global"

    def gm_operand(self, form: Form) -> Operand | None:
        return next(filter(self.is_global, form.operands), None)

    def free_bytes(self, draft: EditedBlock, memory: Memory) -> int:
        """The room above the block's last buffer in this memory."""
        declared = (self.buffers[index] for index in draft.block.buffers)
        end = max((buffer.end for buffer in declared if buffer.memory is memory), default=0)
        return self.chip.memory(memory).size_bytes - end

    def form_id(self, form: Form) -> int:
        """Its index in `forms`, to which a new one is added."""
        if form not in self._ids:
            self._ids[form] = len(self.forms)
            self.forms.append(form)
        return self._ids[form]

    def used_forms(self) -> list[int]:
        """The indices of the forms that the chosen launches run."""
        runs = np.bincount(np.concatenate([draft.form for draft in self.drafts]))
        return [*np.flatnonzero(runs).tolist()]

    def replaced_forms(self) -> dict[Form, Form]:
        """For each recorded form in whose place another now runs, that other one."""
        now = np.arange(len(self._program.forms))
        for draft in self.drafts:
            is_recorded = draft.origin >= 0
            now[self._recorded_form[draft.origin[is_recorded]]] = draft.form[is_recorded]
        return {self.forms[old]: self.forms[new] for old, new in enumerate(now.tolist()) if new != old}

    def where(self, test: Callable[[Form], object]) -> Bools:
        """For each form, whether it passes the test."""
        return np.array([bool(test(form)) for form in self.forms], bool)

    def drop(self, test: Callable[[Form], object]) -> None:
        """Removes the instructions whose form passes the test."""
        is_dropped = self.where(test)
        for draft in self.drafts:
            draft.keep(~is_dropped[draft.form])

    def change_forms(self, changed_form: Callable[[Form], Form]) -> bool:
        """Puts `changed_form(form)` in place of each form. Returns whether any changed."""
        new_ids = np.arange(len(self.forms))
        for index in self.used_forms():
            new_ids[index] = self.form_id(changed_form(self.forms[index]))
        for draft in self.drafts:
            draft.form = new_ids[draft.form]
        return bool((new_ids != np.arange(len(new_ids))).any())

    def change_work(self, changed_line: Callable[[LineWork], LineWork]) -> None:
        """Puts `changed_line(line)` in place of the scalar work of each line."""
        self.works = [tuple(map(changed_line, work)) for work in self.works]

    def substitute(self, instead: Mapping[Form, Sequence[Form]]) -> None:
        """Wherever one of these forms runs, its list of forms runs instead."""
        new_ids = [[*map(self.form_id, instead.get(form, [form]))] for form in [*self.forms]]
        counts = np.array([*map(len, new_ids)], np.int64)
        all_ids, first = np.array([*chain(*new_ids)], np.int64), np.cumsum(counts) - counts
        for draft in self.drafts:
            rows, places = spread(first[draft.form], counts[draft.form])
            draft.keep(rows)
            draft.form = all_ids[places]

    def resize(self, shapes: Mapping[int, BufferShape]) -> None:
        """Gives local buffers another shape. Later buffers move; a static one moves only if it must."""
        placed: dict[int, Buffer] = {}
        for declared in dict.fromkeys(draft.block.buffers for draft in self.drafts):
            for memory in {self.buffers[index].memory for index in declared} - {Memory.GM}:
                indices = [index for index in declared if self.buffers[index].memory is memory]
                placed |= self._laid_out(memory, indices, shapes)
        for index, buffer in placed.items():
            self.buffers[index] = buffer

    def _laid_out(
        self, memory: Memory, indices: list[int], shapes: Mapping[int, BufferShape]
    ) -> dict[int, Buffer]:
        """The buffers that one block declares in this memory, with their new shapes and addresses."""
        figures = self.chip.memory(memory)
        placed: dict[int, Buffer] = {}
        for index in sorted(indices, key=lambda index: self.buffers[index].address):
            old = self.buffers[index]
            count, size_bytes = shapes.get(index, BufferShape(old.count, old.size_bytes))
            if size_bytes != old.size_bytes:
                size_bytes = round_up(size_bytes, figures.align_bytes)
            below = [other for other in placed if self.buffers[other].end <= old.address]
            old_floor = max((self.buffers[other].end for other in below), default=0)
            new_floor = max((placed[other].end for other in below), default=0)
            if old.kind == "static":
                address = max(old.address, new_floor)
            else:
                address = old.address + new_floor - old_floor
            placed[index] = replace(old, address=address, count=count, size_bytes=size_bytes)
        excess = max(buffer.end for buffer in placed.values()) - figures.size_bytes
        if excess > 0:
            raise CannotSimulateError(
                Message("{memory} would overflow by {size_bytes:,} B", memory=memory, size_bytes=excess)
            )
        return placed

    def program(self) -> Program:
        """The whole program, with the changes that were made so far."""
        all_drafts = [*chain(*self._drafts)]
        form = np.concatenate([draft.form for draft in all_drafts])
        origin = np.concatenate([draft.origin for draft in all_drafts])
        is_used = np.bincount(form, minlength=len(self.forms)) > 0
        forms, new_id = tuple(self.forms[index] for index in np.flatnonzero(is_used)), np.cumsum(is_used) - 1
        has_address, done = with_addresses(forms, self.buffers), self._work_done(form, origin)
        launches, start, tables = [], 0, CodeTables()
        for launch, drafts in zip(self._program.launches, self._drafts, strict=True):
            blocks = []
            for draft in drafts:
                stop = start + len(draft.form)
                work = done.take(slice(*done.instruction.searchsorted((start, stop))))
                code, addresses = tables.add(
                    new_id[draft.form], draft.gm_offset, work.shifted(-start, "instruction"), has_address
                )
                blocks.append(replace(draft.block, start=start, stop=stop, code=code, addresses=addresses))
                start = stop
            launches.append(replace(launch, blocks=tuple(blocks)))
        new_place = np.full(len(self._recorded_form) + 1, UNKNOWN)  # the last is for `UNKNOWN`
        new_place[origin] = np.arange(len(origin))
        old_polls = self._program.polls
        polls = Polls(instruction=new_place[old_polls.instruction], write=new_place[old_polls.write])
        if (rewrites := self._program.rewrites) is not None:
            moved = new_place[rewrites.instruction]
            rewrites = rewrites.replace(instruction=moved[moved >= 0])
        return replace(
            self._program,
            rewrites=rewrites,
            works=tuple(self.works),
            launches=tuple(launches),
            codes=tuple(tables.codes),
            addresses=tuple(tables.addresses),
            forms=forms,
            buffers=tuple(self.buffers),
            polls=polls.take((polls.instruction >= 0) & (polls.write >= 0)),
        )

    def _work_done(self, form_ids: Ints, origin: Ints) -> WorkDone:
        """An instruction keeps its scalar work. A new one has that of the middle recorded run of its call."""
        if not len(done := self._done):
            return done
        calls: dict[object, int] = {}
        keys = ((form.kind, form.op, form.location, form.callers) for form in self.forms)
        call_of = np.array([calls.setdefault(key, len(calls)) for key in keys], np.int64)
        recorded_calls = call_of[self._recorded_form]
        by_call = np.append(np.argsort(recorded_calls, kind="stable"), UNKNOWN)
        runs = np.bincount(recorded_calls, minlength=len(calls))
        middle_run = by_call[np.where(runs, np.cumsum(runs) - runs + runs // 2, -1)]
        is_same_call = (origin >= 0) & (np.append(recorded_calls, UNKNOWN)[origin] == call_of[form_ids])
        model = np.where(is_same_call, origin, middle_run[call_of[form_ids]])
        first = np.searchsorted(done.instruction, model, "left")
        after = np.searchsorted(done.instruction, model, "right")
        instruction, rows = spread(first, after - first)
        return WorkDone(instruction=instruction, work=done.work[rows])
