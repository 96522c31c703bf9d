"""Smaller tiles of C for a kernel on the basic calls, whose blocks have one tile each or none.

A new tile runs the instructions of the tile that it is cut from, with fewer bytes and fractals in each.
Where an operand is loaded into L0 in strips of one fractal, it has fewer of those loads.
"""

import dataclasses
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, PointlessError
from aicprof.profiler.edits.matmul.forms import with_runs
from aicprof.profiler.edits.matmul.schedule import SIDES, A, B
from aicprof.profiler.edits.matmul.tiling import SUM_BYTES
from aicprof.profiler.model.hardware import FRACTAL_ROWS, CoreKind, Memory, Pipe, ceil_div, round_up
from aicprof.profiler.model.kinds import BETWEEN_CORES, Kind
from aicprof.profiler.model.loops import Folded
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Ints

_NOT_ONE_TILE = Message("its blocks do not each make one tile of C from A and B, and nothing else")
_SIDE_OF = {Memory.L0A: A, Memory.L0B: B}
_LENGTHS = 32, 64, 128, 256  # of a new side, which so has whole blocks of any type from 8 bits on


@dataclass(frozen=True)
class CutTilesOfC(ChangeAtLine):
    """Gives at most `most_blocks` blocks a tile each. The change as made has its sides, and those before."""

    most_blocks: int
    sides: tuple[int, ...] = ()
    before: tuple[int, ...] = ()

    def apply(self, editor: Editor) -> Change:
        made = {self._cut(editor, drafts) for drafts in editor.each_launch()}
        if len(made) > 1:
            raise CannotSimulateError(Message("its launches have products of different shapes"))
        return made.pop()

    @property
    def words(self) -> Message:
        if not self.sides:
            return Message("Make the tiles of C smaller, so that more blocks have one.")
        sides = zip("MN", self.sides, self.before, strict=True)
        return Message(
            "Lower the sides of a tile of C to {sides}, so that more blocks have one. "
            "In catlass, they are in the tile shapes for L1 and L0.",
            sides=listed(f"{name}={length}" for name, length, before in sides if length < before),
        )

    @property
    def setting(self) -> Hashable:
        return CutTilesOfC, self.location

    def _cut(self, editor: Editor, drafts: list[EditedBlock]) -> "CutTilesOfC":
        tiles = lone_tiles(editor, drafts)
        before = tuple(max(tile.lengths[side] for tile in tiles) for side in SIDES)
        sides = _best_sides(tiles, before, min(self.most_blocks, len(drafts)))
        idle = next(draft for draft in drafts if not len(draft.addresses))
        busy = [tile.part(spans) for tile in tiles for spans in tile.cuts(sides)]
        drafts[:] = (
            EditedBlock(replace(draft.block, index=index), draft.code, draft.addresses)
            for index, draft in enumerate(busy + [idle] * (len(drafts) - len(busy)))
        )
        return dataclasses.replace(self, sides=sides, before=before)


def lone_tiles(editor: Editor, drafts: list[EditedBlock]) -> list["LoneTile"]:
    """The tile of each block that has work. Raises `CannotSimulateError` unless half of them have none."""
    busy = [draft for draft in drafts if len(draft.addresses)]
    if not 0 < 2 * len(busy) <= len(drafts):
        raise PointlessError(Message("most blocks have a tile of C already"))
    if any(draft.block.kind is not CoreKind.CUBE for draft in drafts):
        raise CannotSimulateError(_NOT_ONE_TILE)
    return [LoneTile(editor, draft) for draft in busy]


def _best_sides(tiles: list["LoneTile"], before: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Those with which a block copies least. Of two such, the wider one has the longer rows."""

    def choices(side: int) -> list[int]:
        is_uncut = len({tile.starts[side] for tile in tiles}) == 1
        shorter = (length for length in _LENGTHS if length < before[side])
        return [before[side], *(length for length in shorter if is_uncut or before[side] % length == 0)]

    fitting = (
        sides
        for sides in itertools.product(*map(choices, SIDES))
        if sides != before and sum(len(tile.cuts(sides)) for tile in tiles) <= most
    )
    if best := min(fitting, key=lambda sides: (sum(sides), sides[A]), default=None):
        return best
    raise PointlessError(Message("no smaller tiles of C fit the blocks"))


class _Cut(NamedTuple):
    """`length` rows or columns from `start` on, of the `whole` that the old tile has."""

    start: int
    length: int
    whole: int

    def share(self, amount: int) -> int:
        return ceil_div(amount * self.length, self.whole)

    def share_in_fractals(self, amount: int) -> int:
        return ceil_div(amount * ceil_div(self.length, FRACTAL_ROWS), ceil_div(self.whole, FRACTAL_ROWS))


class LoneTile:
    """A block's only tile of C. For A and for B, it has a length, and the offset where its copies start."""

    def __init__(self, editor: Editor, draft: EditedBlock) -> None:
        self._editor, self._draft = editor, draft
        self._forms = {index: editor.forms[index] for index in draft.listing.used.tolist()}
        self._addressed, self._offsets = draft.listing.address_forms, draft.addresses.unfold()
        self._side_of = self._sides_of_copies()
        self._store = self._forms[int(self._addressed[-1])]
        sums = {form.operands[0].span for form in self._forms.values() if form.kind is Kind.CUBE}
        c, rows = self._store.operands[0], self._store.repeats
        is_plain = not any(form.is_of_matmul or form.kind in BETWEEN_CORES for form in self._forms.values())
        stores_once = self._store.pipe is Pipe.FIX and np.isin(self._addressed[:-1], [*self._side_of]).all()
        if not (is_plain and stores_once and len(sums) == 1 and c.repeats == rows):
            raise CannotSimulateError(_NOT_ONE_TILE)
        padded_columns = sums.pop() // SUM_BYTES // round_up(rows, FRACTAL_ROWS)
        self._element_bytes = 1 << (ceil_div(c.size_bytes, padded_columns) - 1).bit_length()
        self.lengths = rows, c.size_bytes // self._element_bytes
        self.starts, self._in_repeats = zip(*map(self._layout, SIDES), strict=True)
        self._strips = [self._loads_in_strips(side) for side in SIDES]

    def cuts(self, sides: tuple[int, ...]) -> list[tuple[_Cut, ...]]:
        """The rows and the columns of each new tile."""
        along = (
            [_Cut(start, min(side, whole - start), whole) for start in range(0, whole, side)]
            for side, whole in zip(sides, self.lengths, strict=True)
        )
        return [*itertools.product(*along)]

    def part(self, cuts: tuple[_Cut, ...]) -> EditedBlock:
        editor, old = self._editor, self._draft
        new_ids, shifts = np.arange(len(editor.forms)), np.zeros(len(editor.forms), np.int64)
        for index, form in self._forms.items():
            new_form, shifts[index] = self._smaller(index, form, cuts)
            new_ids[index] = editor.form_id(new_form)
        draft, forms = EditedBlock(old.block, old.code, old.addresses), old.listing.forms
        editor.set_forms([draft], Folded(new_ids[forms.values], forms.loops))
        editor.set_addresses(draft, self._offsets + shifts[self._addressed])
        is_kept = np.ones(len(old.listing), bool)
        for strips, cut in zip(self._strips, cuts, strict=True):
            if strips is not None:
                is_kept[strips[:, ceil_div(cut.length, FRACTAL_ROWS) :]] = False
        editor.keep([draft], is_kept)
        return draft

    def _loaded_side(self, form: Form) -> int | None:
        """The operand that this form loads into L0, if any."""
        if form.pipe is Pipe.MTE1 and form.kind is Kind.COPY:
            return _SIDE_OF.get(self._editor.memory_of(form.operands[0]))
        return None

    def _loads_in_strips(self, side: int) -> Ints | None:
        """The loads of each Mmad, if there is one for each fractal along the tile's side."""
        loads = [index for index, form in self._forms.items() if self._loaded_side(form) == side]
        mmads = [index for index, form in self._forms.items() if form.kind is Kind.CUBE]
        rows, strips = (
            np.flatnonzero(np.isin(self._draft.form, loads)),
            ceil_div(self.lengths[side], FRACTAL_ROWS),
        )
        return (
            rows.reshape(-1, strips) if len(rows) == strips * np.isin(self._draft.form, mmads).sum() else None
        )

    def _sides_of_copies(self) -> dict[int, int]:
        """The operand of each form that copies into L1, as the loads from there show."""
        editor, sides = self._editor, {}
        loads = {
            editor.address(form.operands[1]): self._loaded_side(form)
            for form in self._forms.values()
            if form.pipe is Pipe.MTE1 and len(form.operands) == len(SIDES)
        }
        for index, form in self._forms.items():
            if form.pipe is Pipe.MTE2 and form.kind is Kind.COPY:
                side = loads.get(editor.address(form.operands[0]))
                if side is None or editor.gm_operand(form) is None:
                    raise CannotSimulateError(_NOT_ONE_TILE)
                sides[index] = side
        if {*sides.values()} != {*SIDES}:
            raise CannotSimulateError(_NOT_ONE_TILE)
        return sides

    def _layout(self, side: int) -> tuple[int, bool]:
        """Its first offset, and whether the tile's side runs across the repeats of a copy, or within each."""
        own = np.isin(self._addressed, [index for index, of in self._side_of.items() if of == side])
        offsets, copy = np.unique(self._offsets[own]), self._forms[int(self._addressed[own][0])]
        source = copy.operands[1]
        has_a_repeat_each = source.repeats == self.lengths[side]
        # K runs the other way, and the next copy shows which way that is.
        in_repeats = bool(offsets[1] - offsets[0] < source.stride) if len(offsets) > 1 else has_a_repeat_each
        if in_repeats and copy.path.endswith("_nz") and not has_a_repeat_each:
            raise CannotSimulateError(_NOT_ONE_TILE)
        return int(offsets[0]), in_repeats

    def _smaller(self, index: int, form: Form, cuts: tuple[_Cut, ...]) -> tuple[Form, int]:
        """The form for a new tile, and how far its global operand moves."""
        rows, columns = cuts
        if (side := self._side_of.get(index)) is not None:
            cut, (target, source) = cuts[side], form.operands
            if self._in_repeats[side]:
                shift = source.repeats * cut.start // cut.whole * source.stride
                source = with_runs(source, cut.share(source.repeats), source.size_bytes)
                return replace(form, operands=(target, source), repeats=cut.share(form.repeats)), shift
            shift = source.size_bytes * cut.start // cut.whole
            source = with_runs(source, source.repeats, cut.share(source.size_bytes))
            return replace(form, operands=(target, source)), shift
        if form == self._store:
            c = with_runs(form.operands[0], rows.length, columns.length * self._element_bytes)
            shift = rows.start * c.stride + columns.start * self._element_bytes
            return replace(form, operands=(c, *form.operands[1:]), repeats=rows.length), shift
        if form.kind is Kind.CUBE:
            sums = _shrunk(_shrunk(form.operands[0], rows), columns)
            fractals = rows.share_in_fractals(columns.share_in_fractals(form.repeats))
            elements = rows.share(columns.share(form.elements))
            return replace(form, operands=(sums, *form.operands[1:]), repeats=fractals, elements=elements), 0
        if (side := self._loaded_side(form)) is not None and self._strips[side] is None:
            return replace(form, operands=(_shrunk(form.operands[0], cuts[side]), *form.operands[1:])), 0
        return form, 0


def _shrunk(operand: Operand, cut: _Cut) -> Operand:
    return with_runs(operand, operand.repeats, cut.share_in_fractals(operand.size_bytes))
