"""Finds a launch's loop over tiles in its instructions, and lists the tiles."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.code import Listing
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Operand
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints


class _Passes(NamedTuple):
    """The passes of one listing. `form` has a row for each, and the other two a row of its copies."""

    form: Ints
    size_bytes: Ints
    address_places: Ints  # among the addresses of a block


class Tiles:
    """A *tile* is one pass. `gm_offset` and `size_bytes` have a row for each tile, in order of block.

    Their columns are the copies of a pass that touch global memory. `model` is the block with the most
    passes. A block's *place* is its index in `drafts`.
    """

    def __init__(self, editor: Editor, drafts: Sequence[EditedBlock]) -> None:
        self.editor, self.drafts = editor, drafts
        self._gm = [editor.gm_operand(form) if form.pipe in COPY_PIPES else None for form in editor.forms]
        sites: dict[object, int] = {}
        keys = (
            (form.location, form.pipe, gm and gm.buffer)
            for form, gm in zip(editor.forms, self._gm, strict=True)
        )
        self._site = np.array([sites.setdefault(key, len(sites)) for key in keys])
        self._is_copy = is_copy = np.array([operand is not None for operand in self._gm])
        self._copied_bytes = np.array([operand.total_bytes if operand else 0 for operand in self._gm])
        listings = dict.fromkeys(draft.listing for draft in drafts)
        copies = {listing: listing.counts @ is_copy[: len(listing.counts)] for listing in listings}
        self._model_place = max(range(len(drafts)), key=lambda place: copies[drafts[place].listing])
        self.model = drafts[self._model_place]
        self.first, self.length = _period(self._site[self.model.form], is_copy[self.model.form])
        body = self.model.form[self.first : self.first + self.length]
        self._copies = np.flatnonzero(is_copy[body])
        self._by_listing = {listing: self._passes_of(listing, self._site[body]) for listing in listings}
        self._by_place = [self._by_listing[draft.listing] for draft in drafts]
        self.passes = [len(passes.form) for passes in self._by_place]
        self._first_tiles = np.cumsum([0, *self.passes])

    @cached_property
    def block(self) -> Ints:
        """For each tile, the place of its block."""
        return np.repeat(np.arange(len(self.drafts)), self.passes)

    @cached_property
    def gm_offset(self) -> Ints:
        return np.concatenate([self.offsets_of(place) for place in range(len(self.drafts))])

    @cached_property
    def size_bytes(self) -> Ints:
        return np.concatenate([passes.size_bytes for passes in self._by_place])

    @cached_property
    def copy_bytes(self) -> Ints:
        """The most bytes that each copy of a pass moves."""
        return np.array([max(sizes) for sizes in zip(*self._distinct_sizes, strict=True)])

    @cached_property
    def block_bytes(self) -> list[int]:
        """For each block, the sum of `tile_bytes`."""
        sums = {listing: int(passes.size_bytes[:, 0].sum()) for listing, passes in self._by_listing.items()}
        return [sums[draft.listing] for draft in self.drafts]

    @cached_property
    def used_forms(self) -> Ints:
        """The distinct forms of all passes."""
        counts = (
            np.bincount(passes.form.ravel(), minlength=len(self._gm)) for passes in self._by_listing.values()
        )
        return np.flatnonzero(sum(counts))

    def offsets_of(self, place: int) -> Ints:
        """The rows of `gm_offset` that belong to that block."""
        return self.drafts[place].addresses.unfold()[self._by_place[place].address_places]

    def reorder(self, place: int, order: Ints) -> None:
        """That block takes its tiles in this order."""
        draft, places = self.drafts[place], self._by_place[place].address_places
        offsets = draft.addresses.unfold().copy()
        offsets[places] = offsets[places[order]]
        self.editor.set_addresses(draft, offsets)

    def body(self, place: int) -> slice:
        """The instructions of all passes of that block."""
        return slice(self.first, self.first + self.passes[place] * self.length)

    @property
    def tile_bytes(self) -> Ints:
        """For each tile, the bytes of its first copy, which stand for its size."""
        return self.size_bytes[:, 0]

    @cached_property
    def operands(self) -> list[Operand]:
        """The global operands of the copies, in the largest tile."""
        largest = self._forms_of(int(self.tile_bytes.argmax()))
        return [operand for index in largest[self._copies] if (operand := self._gm[index])]

    @cached_property
    def order(self) -> Ints:
        """The tiles, sorted by where their last copy goes."""
        return np.argsort(self.gm_offset[:, -1], kind="stable")

    @property
    def is_dealt_in_turn(self) -> bool:
        """Whether the blocks take tiles in turn, and not a range each."""
        owners = self.block[self.order]
        return bool(np.count_nonzero(np.diff(owners)) >= np.count_nonzero(self.passes))

    @cached_property
    def are_contiguous(self) -> bool:
        """Whether, in their `order`, each copy of a tile starts where that of the tile before it ends."""
        for offsets, size_bytes in zip(self.gm_offset.T, self.size_bytes.T, strict=True):
            if not np.array_equal(np.diff(offsets[self.order]), size_bytes[self.order[:-1]]):
                return False
        return True

    def _forms_of(self, tile: int) -> Ints:
        place = int(self._first_tiles.searchsorted(tile, "right")) - 1
        forms: Ints = self._by_place[place].form[tile - self._first_tiles[place]]
        return forms

    @cached_property
    def _distinct_sizes(self) -> set[tuple[int, ...]]:
        """The distinct rows of `size_bytes`."""
        rows = set[tuple[int, ...]]()
        for passes in self._by_listing.values():
            differs_from_last = np.diff(passes.size_bytes, axis=0, prepend=UNKNOWN).any(axis=1)
            rows.update(map(tuple, passes.size_bytes[differs_from_last].tolist()))
        return rows

    def _passes_of(self, listing: Listing, body_sites: Ints) -> _Passes:
        """Its runs of the body, from `first` on."""
        forms = listing.form[self.first :]
        candidates = forms[: len(forms) // self.length * self.length].reshape(-1, self.length)
        differs = np.append(self._site[candidates] != body_sites, True)
        form = candidates[: int(differs.argmax()) // self.length]
        places = np.flatnonzero(self._is_copy[listing.address_forms])
        places = places[places >= listing.address_rows.searchsorted(self.first)]
        shape = len(form), len(self._copies)
        return _Passes(
            form, self._copied_bytes[form[:, self._copies]], places[: shape[0] * shape[1]].reshape(shape)
        )


class _Candidate(NamedTuple):
    first: int
    length: int
    covered: int  # instructions, over all passes


def _period(sites: Ints, is_copy: Bools) -> tuple[int, int]:
    """The start and length of the pass that repeats over the most instructions, or else of the whole."""
    if not is_copy.any():
        raise CannotSimulateError(Message("it makes no copy to or from global memory"))
    loops = []
    for site in np.flatnonzero(np.bincount(sites[is_copy])):
        rows = np.flatnonzero(sites == site)
        if len(rows) == 1:
            continue
        length = int(rows[1] - rows[0])
        differs_a_pass_later = sites[length:] != sites[:-length]
        breaks = np.flatnonzero(np.concatenate([[True], differs_a_pass_later, [True]])) - 1
        next_break = np.searchsorted(breaks, rows[0])
        first = int(breaks[next_break - 1] + 1)
        passes = int(breaks[next_break] - first) // length + 1
        if passes > 1:
            loops.append(_Candidate(first, length, passes * length))
    best = min(loops, key=lambda loop: (-loop.covered, loop.length, loop.first), default=None)
    if best is None or 2 * best.covered < len(sites):
        return 0, len(sites)
    return best.first, best.length
