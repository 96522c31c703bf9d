"""A program, opened for changes to some of its launches.

Blocks that run the same forms are changed together, so a change costs what the distinct codes cost. A block's
addresses are unfolded only if the change adds, drops or moves an instruction that has one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode, assembled, work_of
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.code import Addresses, Listing, counts_of
from aicprof.profiler.model.hardware import Memory, round_up
from aicprof.profiler.model.loops import Folded, fold
from aicprof.profiler.model.program import Buffer, Form, Operand, Program, with_addresses
from aicprof.profiler.model.scalar_work import LineWork, WorkDone
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, spread
from aicprof.profiler.model.triton_call import TritonCall


class CannotSimulateError(InputError):
    """The recorded program does not show enough to make this change. The message is a clause on why."""


class PointlessError(CannotSimulateError):
    """The change cannot help this program, so it should not be advised."""


class BufferShape(NamedTuple):
    """The shape of a local buffer: so many `slots` of `size_bytes`."""

    slots: int
    size_bytes: int


class Places(NamedTuple):
    """The same instructions in each of a group of blocks that run the same forms."""

    group: list[EditedBlock]
    rows: Ints


class Replacement(NamedTuple):
    """The instructions at `rows` of a group, as in `Places`, run `forms`: one for each, or one for all."""

    group: list[EditedBlock]
    rows: Ints
    forms: Ints | int


class Editor:
    """`launches` holds the drafts of the chosen launches, which are the ones that a change works on."""

    def __init__(self, program: Program, chip: Chip, chosen: Iterable[int] | None = None) -> None:
        self._program, self.chip = program, chip
        self.forms = list(program.forms)
        self.buffers = list(program.buffers)
        self.works = list(program.works)
        self.products = [launch.products for launch in program.launches]
        self._tritons = [launch.triton for launch in program.launches]
        self.calls = list(program.calls)
        self._has_address = np.zeros(0, bool)
        self._last_addresses: dict[EditedCode, Addresses] = {}
        codes = [*map(EditedCode, program.codes)]
        self._drafts = [
            [
                EditedBlock(block, codes[block.code], program.addresses[block.addresses])
                for block in launch.blocks
            ]
            for launch in program.launches
        ]
        self.chosen = list(range(len(self._drafts)) if chosen is None else chosen)
        self.launches = [self._drafts[index] for index in self.chosen]

    @property
    def drafts(self) -> list[EditedBlock]:
        return [draft for launch in self.launches for draft in launch]

    @property
    def location(self) -> Location:
        """Where the first of the chosen launches is made."""
        return self._program.launches[self.chosen[0]].location

    @property
    def triton(self) -> TritonCall | None:
        """How the chosen launches are made, if they are of a Triton kernel."""
        return next((self._tritons[index] for index in self.chosen), None)

    def change_triton(self, **fields: object) -> None:
        """The grid follows the blocks by itself."""
        for index in self.chosen:
            if call := self._tritons[index]:
                self._tritons[index] = replace(call, **fields)

    def each_launch(self) -> Iterator[list[EditedBlock]]:
        """Yields the drafts of one launch at a time, for the caller to change in place.

        A launch that is like an earlier one is not yielded, but gets a copy of that one's result.
        """
        first_alike = self._program.first_alike()
        changed: dict[object, tuple[int, list[EditedBlock]]] = {}
        for index, drafts in zip(self.chosen, self.launches, strict=True):
            start = min(block.start for block in self._program.launches[index].blocks)
            key = first_alike[index], *((draft.code, draft.addresses) for draft in drafts)
            if key not in changed:
                yield drafts
                changed[key] = start, drafts
            else:
                first_start, results = changed[key]
                drafts[:] = (result.moved(start - first_start) for result in results)

    def alike(self) -> list[list[EditedBlock]]:
        """The drafts, in groups that run the same forms."""
        forms_of = {code: code.listing.form.tobytes() for code in self._codes}
        group_of: dict[bytes, list[EditedBlock]] = {}
        groups = {code: group_of.setdefault(forms, []) for code, forms in forms_of.items()}
        for draft in self.drafts:
            groups[draft.code].append(draft)
        return [*group_of.values()]

    @property
    def _codes(self) -> list[EditedCode]:
        return [*dict.fromkeys(draft.code for draft in self.drafts)]

    def work_counts(self, draft: EditedBlock) -> Ints:
        """How often the recorded block did each piece of scalar work, up to the last one that it did."""
        return counts_of(self._program.code_of(draft.block).works)

    def work_of(self, draft: EditedBlock) -> WorkDone:
        """The scalar work of a draft, with the rows that its instructions have now."""
        return work_of(self._program, self.forms, draft)

    def work_before(self, draft: EditedBlock, rows: slice) -> list[LineWork]:
        """The scalar work that came before these instructions when they were recorded."""
        done = self._program.code_of(draft.block).work
        works = done.work[np.isin(done.instruction, draft.code.origin[rows])].tolist()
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

    @cached_property
    def _ids(self) -> dict[Form, int]:
        return {form: index for index, form in enumerate(self.forms)}

    def used_forms(self) -> list[int]:
        """The indices of the forms that the chosen launches run."""
        return [*np.unique(np.concatenate([code.listing.used for code in self._codes])).tolist()]

    def replaced_forms(self) -> dict[Form, Form]:
        """For each recorded form in whose place another now runs, that other one."""
        now = np.arange(len(self._program.forms))
        last_drafts = {draft.code: draft for draft in reversed(self.drafts)}
        for draft in reversed(last_drafts.values()):
            origin = draft.code.origin
            now[self._program.forms_of(draft.block)[origin[origin >= 0]]] = draft.form[origin >= 0]
        return {self.forms[old]: self.forms[new] for old, new in enumerate(now.tolist()) if new != old}

    def where(self, test: Callable[[Form], object]) -> Bools:
        """For each form, whether it passes the test."""
        return np.array([bool(test(form)) for form in self.forms], bool)

    def listing(self, forms: Folded) -> Listing:
        """The listing that runs these of `forms`."""
        new_forms = self.forms[len(self._has_address) :]
        self._has_address = np.append(self._has_address, with_addresses(new_forms, self.buffers))
        return Listing.of(forms, self._has_address)

    def set_forms(self, group: Sequence[EditedBlock], forms: Folded) -> None:
        """Each instruction of these drafts, which run the same forms, gets another form.

        It keeps its address, so the new form must have a global operand if and only if the old one had.
        """
        if forms == group[0].listing.forms:
            return
        listing = self.listing(forms)
        codes = {
            code: EditedCode(listing, code.moved_from, code.work) for code in {draft.code for draft in group}
        }
        for draft in group:
            draft.code = codes[draft.code]

    def set_addresses(self, draft: EditedBlock, offsets: Ints) -> None:
        """`offsets` has one for each instruction with a global operand."""
        like = self._last_addresses.get(draft.code)
        draft.addresses = self._last_addresses[draft.code] = Addresses.of(offsets, draft.listing, like)

    def rewrite(self, group: Sequence[EditedBlock], rows: Ints, form: Ints, new_offset: int = 0) -> None:
        """These drafts, which run the same forms, now run `form`.

        Each instruction takes the place and the address of the one at its entry of `rows`. One whose entry is
        `UNKNOWN` is new, and has the address `new_offset` if it needs any.
        """
        old, new = group[0].listing, self.listing(fold(form))
        codes = {
            code: EditedCode(new, np.append(code.origin, UNKNOWN)[rows])
            for code in {draft.code for draft in group}
        }
        for draft in group:
            draft.code = codes[draft.code]
        if np.array_equal(rows[new.address_rows], old.address_rows):
            return
        place_of_address = np.full(len(old) + 1, UNKNOWN)  # the last is for `UNKNOWN`
        place_of_address[old.address_rows] = np.arange(len(old.address_rows))
        places = place_of_address[rows[new.address_rows]]
        for draft in group:
            self.set_addresses(draft, np.append(draft.addresses.unfold(), new_offset)[places])

    def keep(self, group: Sequence[EditedBlock], is_kept: Bools) -> None:
        """Drops the other instructions of these drafts, which run the same forms."""
        if not is_kept.all():
            self.rewrite(group, np.flatnonzero(is_kept), group[0].form[is_kept])

    def change_places(self, dropped: Sequence[Places] = (), replaced: Sequence[Replacement] = ()) -> None:
        """Removes some instructions, and gives others new forms. All rows count from before any removal."""
        groups = {id(group): group for group, _ in dropped} | {id(group): group for group, _, _ in replaced}
        forms = {key: group[0].form.copy() for key, group in groups.items()}
        is_kept = {key: np.ones(len(form), bool) for key, form in forms.items()}
        for group, rows in dropped:
            is_kept[id(group)][rows] = False
        for group, rows, new_forms in replaced:
            forms[id(group)][rows] = new_forms
        for key, group in groups.items():
            self.rewrite(group, np.flatnonzero(is_kept[key]), forms[key][is_kept[key]])

    def drop(self, test: Callable[[Form], object]) -> None:
        """Removes the instructions whose form passes the test."""
        is_dropped = self.where(test)
        for group in self.alike():
            self.keep(group, ~is_dropped[group[0].form])

    def change_forms(self, changed_form: Callable[[Form], Form]) -> bool:
        """Puts `changed_form(form)` in place of each form. Returns whether any changed.

        As in `set_forms`, a form must not gain or lose its global operands.
        """
        new_ids = np.arange(len(self.forms))
        for index in self.used_forms():
            new_ids[index] = self.form_id(changed_form(self.forms[index]))
        for group in self.alike():
            forms = group[0].listing.forms
            self.set_forms(group, Folded(new_ids[forms.values], forms.loops))
        return bool((new_ids != np.arange(len(new_ids))).any())

    def change_work(self, changed_line: Callable[[LineWork], LineWork]) -> None:
        """Puts `changed_line(line)` in place of the scalar work of each line."""
        self.works = [tuple(map(changed_line, work)) for work in self.works]

    def substitute(self, instead: Mapping[Form, Sequence[Form]]) -> None:
        """Wherever one of these forms runs, its list of forms runs instead."""
        new_ids = [[*map(self.form_id, instead.get(form, [form]))] for form in [*self.forms]]
        counts = np.array([*map(len, new_ids)], np.int64)
        all_ids, first = np.array([*chain(*new_ids)], np.int64), np.cumsum(counts) - counts
        is_replaced = self.where(instead.__contains__)
        for group in self.alike():
            if is_replaced[group[0].listing.used].any():
                rows, places = spread(first[group[0].form], counts[group[0].form])
                self.rewrite(group, rows, all_ids[places])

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
        program = assembled(self._program, self.forms, self._drafts)
        launches = []
        for old, launch, products, call in zip(
            self._program.launches, program.launches, self.products, self._tritons, strict=True
        ):
            if call and len(launch.blocks) != len(old.blocks):
                call = replace(call, grid=(call.programs * len(launch.blocks) // len(old.blocks), 1, 1))
            launches.append(replace(launch, products=products, triton=call))
        return replace(
            program,
            launches=tuple(launches),
            works=tuple(self.works),
            buffers=tuple(self.buffers),
            calls=tuple(self.calls),
        )
