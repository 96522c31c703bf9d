"""Writes the instructions of a Cube core again, with other tilings for its products."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.matmul.forms import Forms, Models
from aicprof.profiler.edits.matmul.reading import MatmulJob, ProductRun
from aicprof.profiler.edits.matmul.schedule import SIDES, Held, MmadStep, Tile, tiles_of
from aicprof.profiler.edits.matmul.tiling import WholeTiling, is_in_python
from aicprof.profiler.model.code import Addresses
from aicprof.profiler.model.hardware import EVENT_IDS, FRACTAL_ROWS, SMALL_MMAD, Memory, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import fold
from aicprof.profiler.model.product import STEP_CYCLES, Product
from aicprof.profiler.model.program import Flag
from aicprof.profiler.model.scalar_work import LineWork, WorkDone
from aicprof.profiler.model.table import UNKNOWN, Ints

_QUEUE_CALLS_OF_A_STEP = 8  # in Python's Matmul: four for each of L0A and L0B
_BIAS, _SCALES = 2, 3  # their buffers in L1, after those of A and B
_BIAS_TABLE = 2  # its flag, after those of the halves of L0


class Written(NamedTuple):
    """Each address is `shift` bytes from that of the recorded instruction `anchor`."""

    code: EditedCode
    buffers: tuple[int, ...]
    anchor: Ints
    shift: Ints

    def block(self, draft: EditedBlock, offsets: Ints, index: int) -> EditedBlock:
        """The block with this index, from one whose recorded instructions have these offsets."""
        addresses = Addresses.of(offsets[self.anchor] + self.shift, self.code.listing, like=None)
        return EditedBlock(replace(draft.block, index=index, buffers=self.buffers), self.code, addresses)


def _flag(source: Pipe, target: Pipe, number: int = 0, in_pieces: bool = False) -> Flag:
    return Flag(source, target, EVENT_IDS + 1 + number, in_pieces=in_pieces)


def _l1_flags(buffer: int, slot: int, reader: Pipe = Pipe.MTE1) -> tuple[Flag, Flag]:
    """The flags that say that a slot in L1 is filled, and that it is free."""
    number = slot * (_SCALES + 1) + buffer
    return _flag(Pipe.MTE2, reader, number), _flag(reader, Pipe.MTE2, number)


class Writer:
    """Writes one block. What is not Matmul's keeps its place between the products, or between their tiles."""

    def __init__(self, editor: Editor, draft: EditedBlock, jobs: Ints) -> None:
        self._editor, self._draft, self._jobs = editor, draft, jobs[draft.form]
        self._others = np.flatnonzero(self._jobs == MatmulJob.NONE)
        own_forms = (editor.forms[index] for index in draft.listing.used if jobs[index] != MatmulJob.NONE)
        self._old_buffers = {
            operand.buffer
            for form in own_forms
            for operand in form.operands
            if editor.memory_of(operand) not in (Memory.GM, Memory.BT)
        }
        self._known: dict[object, Forms] = {}
        self._out: list[tuple[int, int, int, int]] = []  # a form, its origin, its anchor and its shift
        self._step_works: list[tuple[int, int]] = []
        self._new_row, self._passed = np.zeros(len(draft.listing), np.int64), 0
        self._raised: dict[Flag, None] = {}
        self._in_use: dict[int, int] = {}  # the slot of A and of B
        self._copies, self._steps, self._tiles = [0, 0], 0, 0

    def write(self, runs: Sequence[ProductRun], changed: Callable[[Product], Product]) -> Written:
        for run, following in zip(runs, [*runs[1:], None], strict=True):
            self._run, self._forms = run, self._forms_for(run, changed(run.product))
            self._write_run()
            if (
                not following
                or run.is_drained
                or WholeTiling.of(following.product) != WholeTiling.of(run.product)
            ):
                self._drain()
        self._pass_to(len(self._jobs))
        form, origin, anchor, shift = np.array(self._out, np.int64).T
        listing = self._editor.listing(fold(form))
        buffers = set(self._draft.block.buffers) - self._old_buffers
        buffers = buffers.union(*(forms.buffers for forms in self._known.values()))
        code, rows = EditedCode(listing, origin, self._work()), listing.address_rows
        return Written(code, tuple(sorted(buffers)), anchor[rows], shift[rows])

    def _forms_for(self, run: ProductRun, product: Product) -> Forms:
        editor = self._editor
        ids = self._draft.form[[*run.copies, *run.loads, run.mmad, run.tiles[0][1]]].tolist()
        if (key := (product, run.layouts, *ids)) not in self._known:
            *copies, load_a, load_b, mmad, store = (editor.forms[index] for index in ids)
            columns = min(run.product.base_n, run.product.n)
            old = (editor.buffers[index] for index in self._old_buffers)
            l1_start = min(buffer.address for buffer in old if buffer.memory is Memory.L1)
            models = Models(tuple(copies), (load_a, load_b), mmad, store, columns)
            self._known[key] = Forms(editor, product, run.layouts, models, l1_start)
        return self._known[key]

    def _write_run(self) -> None:
        run, product = self._run, self._forms.product
        is_same = WholeTiling.of(product).tiles_of_c == WholeTiling.of(run.product).tiles_of_c
        is_same = is_same and (product.m, product.n) == (run.product.m, run.product.n)
        self._first_copies, step_work = [*self._copies], self._step_work()
        for number, tile in enumerate(tiles_of(product)):
            start, store = run.tiles[number if is_same else 0]
            self._pass_to(start)
            self._tiles += 1
            slot = self._tiles % 2 if product.doubles_l0c and not run.has_unit_flag else 0
            self._wait(_flag(Pipe.FIX, Pipe.M, slot))
            for step in tile.steps:
                self._step_works.append((len(self._out), step_work))
                self._write_step(tile, step, slot)
            self._pass_to(store)
            self._write_store(tile, slot, store, is_same)
            if not run.is_whole:
                self._leave_l0()
        self._leave_l0()

    def _write_step(self, tile: Tile, step: MmadStep, slot: int) -> None:
        run, forms = self._run, self._forms
        slots = [self._fetch(side, step.held[side]) for side in SIDES]
        self._steps += 1
        half = self._steps % 2 if forms.product.doubles_l0 else 0
        self._wait(_flag(Pipe.M, Pipe.MTE1, half))
        for side, across in zip(SIDES, (tile.rows, tile.columns), strict=True):
            self._wait(_l1_flags(side, slots[side])[0])
            for load in forms.loads(side, slots[side], half, across, step.deep):
                self._add(load)
        is_first = step is tile.steps[0]
        if is_biased := is_first and run.bias != UNKNOWN:
            is_free = self._fetch_row(run.bias, tile, _BIAS, Pipe.MTE1)
            self._wait(_flag(Pipe.M, Pipe.MTE1, _BIAS_TABLE))
            self._add(forms.load_bias(int(self._draft.form[run.bias_load]), tile.columns))
            self._set(is_free)
        self._hand_over(_flag(Pipe.MTE1, Pipe.M))
        self._wait(_flag(Pipe.FIX, Pipe.M, in_pieces=True))
        self._add(forms.mmad(slot, half, tile.rows, tile.columns, step.deep, not is_first))
        if run.has_unit_flag and step is tile.steps[-1]:
            self._set(_flag(Pipe.M, Pipe.FIX, in_pieces=True))
        if ceil_div(tile.rows, FRACTAL_ROWS) * ceil_div(tile.columns, FRACTAL_ROWS) < SMALL_MMAD:
            self._add(forms.barrier(Pipe.M))
        self._set(_flag(Pipe.M, Pipe.MTE1, half))
        if is_biased:
            self._set(_flag(Pipe.M, Pipe.MTE1, _BIAS_TABLE))

    def _fetch(self, side: int, held: Held) -> int:
        """Returns the slot in L1 that has the piece."""
        forms, piece = self._forms, held.piece
        slot = (self._first_copies[side] + held.copy) % forms.slots[side]
        is_filled, is_free = _l1_flags(side, slot)
        if held.is_new or self._in_use.get(side) != slot:
            self._leave_l1(side)
            self._wait(is_free)
        if held.is_new:
            shift = forms.layouts[side].offset(forms.product, piece.outer, piece.k)
            self._add(forms.copy(side, slot, piece.across, piece.deep), self._run.copies[side], shift)
            self._set(is_filled)
            self._copies[side] += 1
        self._in_use[side] = slot
        return slot

    def _fetch_row(self, recorded: int, tile: Tile, buffer: int, reader: Pipe) -> Flag:
        """Copies the tile's bias or scales. Returns the flag that gives their buffer back."""
        model, (is_filled, is_free) = int(self._draft.form[recorded]), _l1_flags(buffer, 0, reader)
        self._wait(is_free)
        copy = self._forms.copy_row(model, tile.columns, buffer == _SCALES)
        self._add(copy, recorded, tile.column * self._forms.column_bytes(model))
        self._hand_over(is_filled)
        return is_free

    def _write_store(self, tile: Tile, slot: int, recorded: int, is_same: bool) -> None:
        run, forms = self._run, self._forms
        if not run.has_unit_flag:
            self._hand_over(_flag(Pipe.M, Pipe.FIX, slot))
        is_free = self._fetch_row(run.scales, tile, _SCALES, Pipe.FIX) if run.scales != UNKNOWN else None
        self._add(forms.barrier(Pipe.FIX))
        self._wait(_flag(Pipe.M, Pipe.FIX, in_pieces=True))
        if is_same:
            self._add(forms.store(slot, tile.rows, tile.columns, int(self._draft.form[recorded])), recorded)
        else:
            shift = tile.row * forms.pitch_bytes + tile.column * forms.element_bytes
            self._add(forms.store(slot, tile.rows, tile.columns, None), recorded, shift)
        self._set(_flag(Pipe.FIX, Pipe.M, slot, run.has_unit_flag))
        if is_free:
            self._set(is_free)

    def _leave_l0(self) -> None:
        """The kernel may use L0 itself after any call."""
        if not is_in_python(self._run.product):
            for flag in [flag for flag in self._raised if flag.target is Pipe.MTE1]:
                self._wait(flag)

    def _leave_l1(self, side: int) -> None:
        if side in self._in_use:
            self._set(_l1_flags(side, self._in_use.pop(side))[1])

    def _drain(self) -> None:
        for side in SIDES:
            self._leave_l1(side)
        for flag in [flag for flag in self._raised if not flag.in_pieces]:
            self._wait(flag)
        if self._run.has_unit_flag:
            self._hand_over(_flag(Pipe.FIX, Pipe.M))

    def _add(self, form: int, anchor: int = 0, shift: int = 0) -> None:
        self._out.append((form, UNKNOWN, anchor, shift))

    def _set(self, flag: Flag) -> None:
        self._add(self._forms.flag(Kind.SET_FLAG, flag))
        self._raised[flag] = None

    def _wait(self, flag: Flag) -> None:
        """Waits only for a flag that has been set."""
        if flag in self._raised:
            self._add(self._forms.flag(Kind.WAIT_FLAG, flag))
            del self._raised[flag]

    def _hand_over(self, flag: Flag) -> None:
        self._set(flag)
        self._wait(flag)

    def _pass_to(self, stop: int) -> None:
        """Takes over the recorded instructions before this row that are not Matmul's."""
        for row in self._others[slice(*self._others.searchsorted((self._passed, stop)))].tolist():
            self._new_row[self._passed : row + 1], self._passed = len(self._out), row + 1
            self._out.append((int(self._draft.form[row]), int(self._draft.code.origin[row]), row, 0))
        self._new_row[self._passed : stop + 1], self._passed = len(self._out), max(self._passed, stop + 1)

    def _step_work(self) -> int:
        """The index of the library's scalar work for one Mmad."""
        editor, product = self._editor, self._forms.product
        cycles, mmad = STEP_CYCLES[product.kind], editor.forms[self._draft.form[self._run.mmad]]
        if is_in_python(product):
            cycles += round(_QUEUE_CALLS_OF_A_STEP * editor.chip.scalar.call_cycles.queue)
        work = (LineWork(mmad.location, mmad.callers, library=cycles),)
        if work not in editor.works:
            editor.works.append(work)
        return editor.works.index(work)

    def _work(self) -> WorkDone:
        """The kernel's own scalar work, and the library's for the new steps."""
        done = self._editor.work_of(self._draft)
        is_library = np.array([all(line.library for line in work) for work in self._editor.works], bool)
        done = done.take(~is_library[done.work] | (self._jobs[done.instruction] == MatmulJob.NONE))
        step_rows, step_works = np.array(self._step_works, np.int64).T
        rows = np.append(self._new_row[done.instruction].clip(max=len(self._out) - 1), step_rows)
        order = np.argsort(rows, kind="stable")
        return WorkDone(instruction=rows[order], work=np.append(done.work, step_works)[order])
