"""Says whether a launch's loop can take other tiles, and writes blocks that have them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.layouts import AS_RECORDED, GrownTensors
from aicprof.profiler.edits.tiles import Tiles
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.model.code import Addresses, Listing
from aicprof.profiler.model.hardware import COPY_PIPES, Memory, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.loops import Folded, Repeat, fold
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Ints

_MANY_TILES = 16


class _UbAccess(NamedTuple):
    place: int  # in the body
    start: int
    end: int
    reads: bool
    writes: bool


class TileLoop(Tiles):
    """The loop over tiles of a launch whose blocks do not work together."""

    def __init__(self, editor: Editor, drafts: Sequence[EditedBlock]) -> None:
        _require_separate_blocks(editor, drafts)
        super().__init__(editor, drafts)
        self._new_codes: dict[tuple[Listing, Listing], EditedCode] = {}

    @cached_property
    def is_scalable(self) -> bool:
        """Whether a tile is Vector work on contiguous bytes, so that any other length will do."""
        is_contiguous = all(operand.span == operand.total_bytes for operand in self.operands)
        return is_contiguous and self._kinds.isdisjoint((Kind.SCALAR, Kind.CUBE))

    @property
    def is_flat(self) -> bool:
        """Whether it is scalable and its tiles are contiguous in global memory, so that any cut will do."""
        return self.is_scalable and self.are_contiguous

    @property
    def has_gaps(self) -> bool:
        """Whether a tile is Vector work on rows with gaps between them."""
        has_gaps = any(operand.span > operand.total_bytes for operand in self.operands)
        return has_gaps and self._kinds.isdisjoint((Kind.SCALAR, Kind.CUBE))

    def cannot_recut(self) -> CannotSimulateError:
        """The reason why a loop that is not flat cannot be cut into other tiles."""
        if Kind.CUBE in self._kinds:
            cause = Message("a tile has work for the Cube")
        elif Kind.SCALAR in self._kinds:
            cause = Message("the scalar unit reads or writes elements of a tile")
        elif not self.is_scalable:
            cause = Message("a tile consists of rows with gaps between them")
        else:
            cause = Message("some copies do not start where those of the tile before them end")
        return CannotSimulateError(
            Message("{cause}, so the trace does not show what other tiles would do", cause=cause)
        )

    def require_no_scan(self) -> None:
        """A scan, such as a running sum, stores in each pass what it carries from one pass to the next."""
        if self._stores_each_pass and max(self.passes) > 1 and self._carries_a_result():
            raise CannotSimulateError(
                Message("each tile builds on the result of the one before it, so another cut needs new code")
            )

    def require_no_rows(self) -> None:
        """A pass that waits for a reduction, and stores something, is one row of several."""
        flags = (form.flag for form in self._first_pass if form.flag)
        waits_for_vector = any((flag.source, flag.target) == (Pipe.V, Pipe.S) for flag in flags)
        if waits_for_vector and self._stores_each_pass:
            raise CannotSimulateError(
                Message(
                    "each tile is a row with a reduction of its own, "
                    "so another tile needs new code for its rows"
                )
            )

    def require_uniform(self) -> None:
        if len(self._distinct_sizes) > 1:
            raise CannotSimulateError(Message("the tiles differ in size, and are not contiguous"))

    def require_independent(self) -> None:
        """A loop that stores nothing sums its tiles for a later store, which blocks can share if atomic."""
        later_stores = self._stores(self.model.form[self.body(self._model_place).stop :])
        are_atomic = all(store.reads for store in later_stores)
        if not self._stores(self.used_forms) and not are_atomic:
            raise CannotSimulateError(
                Message(
                    "a block's tiles all go into one result, "
                    "so more blocks would need new code to combine their results"
                )
            )

    def require_alike(self) -> None:
        """Each block that has work must do the same around its loop as the model."""
        is_work = self.editor.where(lambda form: form.role is Role.WORK)

        def work_around(place: int) -> list[int]:
            forms = np.delete(self.drafts[place].form, self.body(place))
            return [*self._site[forms[is_work[forms]]].tolist()]

        usual, unusual_blocks = work_around(self._model_place), 0
        blocks = Counter(draft.listing for draft in self.drafts)
        for listing, place in {draft.listing: place for place, draft in enumerate(self.drafts)}.items():
            work = work_around(place)
            if (self.passes[place] or work) and work != usual:
                unusual_blocks += blocks[listing]
        # Triton fills the last tile beyond its mask. Among many, that one hardly counts.
        is_a_tail = self.editor.triton and unusual_blocks == 1 and sum(self.passes) >= _MANY_TILES
        if unusual_blocks and not is_a_tail:
            raise CannotSimulateError(Message("its blocks do not all run the same loop over tiles"))

    def written(self, tile_bytes: Ints, grown: GrownTensors = AS_RECORDED, after: int = 0) -> Listing:
        """The passes for new tiles of these sizes.

        They follow `after` other passes, in tensors that have `grown`.
        """
        models = self._turns[(after + np.arange(len(tile_bytes))) % len(self._turns)]
        size_limit = int(tile_bytes.max(initial=0)) + 1
        cases, case_of = np.unique(models * size_limit + tile_bytes, return_inverse=True)
        bodies = []
        for case in cases.tolist():
            tile, size_bytes = divmod(case, size_limit)
            bodies.append([*map(self.editor.form_id, self._scaled_pass(tile, size_bytes, grown))])
        by_case = np.array(bodies, np.int64).reshape(-1, self.length)
        return self.editor.listing(_rows_in_turn(by_case, case_of))

    def addresses_for(self, passes: Listing, copy_offsets: Folded) -> Folded:
        """The addresses of new passes whose copies start at these offsets. Any other access has 0."""
        if all(self.editor.forms[index].pipe in COPY_PIPES for index in passes.addressed):
            return copy_offsets
        offsets = np.zeros(len(passes.address_rows), np.int64)
        offsets[np.isin(passes.address_rows % self.length, self._copies)] = copy_offsets.unfold()
        return Folded(offsets)

    def new_block(self, index: int, passes: Listing, copy_offsets: Folded) -> EditedBlock:
        """A block with these passes. Around them it does what that block did, or else what the model did."""
        place = index if index < len(self.drafts) and self.passes[index] else self._model_place
        old, body = self.drafts[place], self.body(place)
        if (key := (old.listing, passes)) not in self._new_codes:
            parts = fold(old.form[: body.start]), passes.forms, fold(old.form[body.stop :])
            self._new_codes[key] = EditedCode.new(self.editor.listing(Folded.join(map(Repeat, parts))))
        offsets = self.addresses_for(passes, copy_offsets)
        first, after = old.listing.address_rows.searchsorted((body.start, body.stop))
        if after - first < len(old.addresses):
            around = old.addresses.unfold()
            parts = Folded(around[:first]), offsets, Folded(around[after:])
            offsets = Folded.join(map(Repeat, parts))
        return EditedBlock(replace(old.block, index=index), self._new_codes[key], Addresses(offsets))

    def _scaled_pass(self, tile: int, size_bytes: int, grown: GrownTensors) -> list[Form]:
        """The forms of that recorded tile, for one of this size."""
        share = size_bytes / int(self.tile_bytes[tile])
        forms = (self.editor.forms[index] for index in self._forms_of(tile))
        if self.editor.triton:  # its masks shorten only the copies
            return [
                _scaled(form, share if form.pipe in COPY_PIPES else grown.growth, grown) for form in forms
            ]
        return [_scaled(form, share, grown) for form in forms]

    @cached_property
    def _kinds(self) -> set[Kind]:
        return {self.editor.forms[index].kind for index in self.used_forms}

    @cached_property
    def _first_pass(self) -> list[Form]:
        return [self.editor.forms[index] for index in self._forms_of(0)]

    @cached_property
    def _stores_each_pass(self) -> bool:
        return bool(self._stores(self._forms_of(0)))

    @cached_property
    def _turns(self) -> Ints:
        """The model's first tiles, until it is back at the buffers and flags that it began with."""
        tiles = np.arange(*self._first_tiles[self._model_place : self._model_place + 2], dtype=np.int64)

        def resources(tile: int) -> list[object]:
            forms = (self.editor.forms[index] for index in self._forms_of(tile))
            return [
                (form.flag, [(operand.buffer, operand.slot, operand.offset) for operand in form.operands])
                for form in forms
            ]

        at_first = resources(tiles[0])
        returns = (turn for turn in range(1, len(tiles)) if resources(tiles[turn]) == at_first)
        return tiles[: next(returns, len(tiles))]

    def _carries_a_result(self) -> bool:
        """Whether a pass reads bytes of UB before it writes them, and so reads what the last pass wrote."""
        accesses = [
            _UbAccess(
                place,
                start := self.editor.address(operand),
                start + operand.span,
                operand.reads,
                operand.writes,
            )
            for place, form in enumerate(self._first_pass)
            for operand in form.operands
            if self.editor.memory_of(operand) is Memory.UB
        ]
        writes = [access for access in accesses if access.writes]
        for read in (access for access in accesses if access.reads):
            writers = [write.place for write in writes if write.start < read.end and read.start < write.end]
            if writers and min(writers) >= read.place:
                return True
        return False

    def _stores(self, form_ids: Ints) -> list[Operand]:
        """The global operands that these forms write."""
        operands = (self.editor.gm_operand(self.editor.forms[index]) for index in np.unique(form_ids))
        return [operand for operand in operands if operand and operand.writes]


def _rows_in_turn(table: Ints, rows: Ints) -> Folded:
    """These rows of the table, end to end. A loop over the rows is a loop of the result."""

    def with_rows(folded: Folded) -> Folded:
        if not folded.loops:
            return fold(table[folded.values].ravel())
        return Folded.join(Repeat(with_rows(body), trips) for body, trips, _ in folded.parts())

    return with_rows(fold(rows))


def _require_separate_blocks(editor: Editor, drafts: Sequence[EditedBlock]) -> None:
    if len({draft.block.kind for draft in drafts}) > 1:
        raise CannotSimulateError(
            Message("it has Cube and Vector cores, so its tiles cannot be moved one by one")
        )
    crosses_cores = editor.where(lambda form: Action(form, Role.WORK).crosses_cores)
    if any(crosses_cores[draft.listing.used].any() for draft in drafts):
        raise CannotSimulateError(
            Message("it has flags between cores, so its tiles cannot be moved one by one")
        )


def _scaled(form: Form, share: float, grown: GrownTensors) -> Form:
    """The form for `share` times as much data, in tensors that have `grown`."""
    if form.role is not Role.WORK or share == grown.growth == 1:
        return form
    elements = ceil(form.elements * share)
    fills_its_repeats = form.lanes and form.repeats == ceil_div(form.elements, form.lanes)
    repeats = ceil_div(elements, form.lanes) if fills_its_repeats else ceil(form.repeats * share)

    def scaled(operand: Operand) -> Operand:
        offset, span = grown.offset_of(operand), ceil(operand.span * share)
        repeats_with_form = operand.repeats == form.repeats
        if form.pipe in COPY_PIPES and operand.span == operand.total_bytes:
            return replace(
                operand, offset=offset, span=span, size_bytes=span, repeats=1, stride=0, starts=(0,)
            )
        if operand.stride:
            own_repeats = repeats if repeats_with_form else ceil(operand.repeats * share)
            return replace(operand, offset=offset, span=span, repeats=own_repeats)
        return replace(operand, offset=offset, repeats=repeats if repeats_with_form else operand.repeats)

    return replace(form, operands=tuple(map(scaled, form.operands)), repeats=repeats, elements=elements)
