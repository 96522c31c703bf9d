"""Another order of the tiles of a matrix product, so that what is read again is still in L2."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.hardware import CoreKind, Pipe, ceil_div
from aicprof.profiler.model.table import Ints

_BAND = 0.5  # of L2
_IRREGULAR = Message("its tiles of C do not each load one panel of A and one of B")


class _Tiles(NamedTuple):
    """A block's tiles of C. Each array has a row for each: its loads of both operands, and its store."""

    places: Ints  # among the block's addresses
    offsets: Ints
    size_bytes: Ints


@dataclass(frozen=True)
class OrderInBands(ChangeAtLine):
    """The cores finish all tiles of C that use some panels of the buffer `kept`, before they take the next.

    A *panel* is the part of an operand that one tile of C needs. `other` is the second operand, and `name`
    is what the author calls the first. The change as made has the number of `panels` in a band.
    """

    kept: int
    other: int
    name: Message
    panels: int = 0

    def apply(self, editor: Editor) -> Change:
        return replace(self, panels=min(self._reorder(editor, drafts) for drafts in editor.each_launch()))

    @property
    def words(self) -> Message:
        return counted(
            "Deal out the tiles of C in bands: let the cores finish all tiles that use {count:,} panel of "
            "{name}, which stays in L2, before the next. A panel is what one tile of C reads of it.",
            "Deal out the tiles of C in bands: let the cores finish all tiles that use {count:,} panels of "
            "{name}, which stay in L2, before the next. A panel is what one tile of C reads of it.",
            self.panels,
            name=self.name,
        )

    def _reorder(self, editor: Editor, drafts: list[EditedBlock]) -> int:
        """Returns the number of panels in a band."""
        cubes = [draft for draft in drafts if draft.block.kind is CoreKind.CUBE and len(draft.addresses)]
        operands = [editor.gm_operand(form) for form in editor.forms]
        size_bytes = np.array([operand.total_bytes if operand else 0 for operand in operands])
        buffers = np.array([operand.buffer if operand and operand.reads else -1 for operand in operands])
        is_store = editor.where(lambda form: form.pipe is Pipe.FIX)
        blocks, widths = [], set[tuple[int, int]]()
        for draft in cubes:
            forms = draft.listing.address_forms
            stores = np.flatnonzero(is_store[forms])
            loads = [np.flatnonzero(buffers[forms] == buffer) for buffer in (self.kept, self.other)]
            if not len(stores) or any(not len(own) or len(own) % len(stores) for own in loads):
                raise CannotSimulateError(_IRREGULAR)
            widths.add((len(loads[0]) // len(stores), len(loads[1]) // len(stores)))
            places = np.hstack([own.reshape(len(stores), -1) for own in (*loads, stores)])
            blocks.append(_Tiles(places, draft.addresses.unfold()[places], size_bytes[forms[places]]))
        if len(widths) != 1:
            raise CannotSimulateError(_IRREGULAR)
        width, _ = widths.pop()
        _, offsets, sizes = (np.vstack(column) for column in zip(*blocks, strict=True))
        kept, other = (
            np.unique(own.min(axis=1), return_inverse=True)[1]
            for own in (offsets[:, :width], offsets[:, width:-1])
        )
        if len(np.unique(kept * (other.max() + 1) + other)) < len(kept):
            raise CannotSimulateError(_IRREGULAR)

        count, panel_bytes = int(kept.max()) + 1, int(sizes[:, :width].sum(axis=1).max())
        bands = ceil_div(count, max(1, int(_BAND * editor.chip.l2.size_bytes) // panel_bytes))
        panels = ceil_div(count, bands)
        # A tile at the edge of C is smaller, and changes places only with one of its own size.
        shape = np.unique(sizes, axis=0, return_inverse=True)[1].ravel()
        turn = np.concatenate([np.arange(len(block.places)) for block in blocks])
        moved = offsets.copy()
        moved[np.lexsort((turn, shape))] = offsets[np.lexsort((kept, other, kept // panels, shape))]
        if any(draft.block.kind is CoreKind.VECTOR for draft in drafts):  # they read where they did before
            moved[:, -1] = offsets[:, -1]
        edges = np.cumsum([len(block.places) for block in blocks])[:-1]
        for draft, block, own in zip(cubes, blocks, np.split(moved, edges), strict=True):
            addresses = draft.addresses.unfold().copy()
            addresses[block.places] = own
            editor.set_addresses(draft, addresses)
        return panels
