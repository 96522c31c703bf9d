"""Other tiles, other cores, and another order of tiles."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import (
    BufferShape,
    CannotSimulateError,
    Editor,
    PointlessError,
)
from aicprof.profiler.edits.layouts import GrownTensors, tensors_in
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.edits.programs import scale_blocks, set_grid
from aicprof.profiler.edits.queues import take_turns
from aicprof.profiler.edits.recutting import recorded_shares, recut, redealt
from aicprof.profiler.edits.strips import StripLoop
from aicprof.profiler.model.code import Addresses
from aicprof.profiler.model.hardware import ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import Folded, fold
from aicprof.profiler.model.table import Bools, Ints


@dataclass(frozen=True)
class ScaleTiles(Change):
    """Each tile becomes `growth` times as large, and so does each buffer that the loop uses.

    Where those would not fit, the tiles first take the room that is unused within the buffers.
    In a Triton kernel, it is the `constexpr` of this name that grows.
    """

    growth: float
    constexpr: str = ""

    def apply(self, editor: Editor) -> Change:
        if editor.triton:
            scale_blocks(editor, self.growth, self.constexpr)
            return self
        loops = [StripLoop(editor, drafts) for drafts in editor.launches]
        grown = _grow_buffers(editor, loops, self.growth)
        for loop, drafts in zip(loops, editor.launches, strict=True):
            loop.require_no_rows()
            if loop.has_gaps:
                drafts[:] = loop.recut(grown)
            else:
                shares = None if loop.is_dealt_in_turn else recorded_shares(loop)
                drafts[:] = recut(loop, len(drafts), shares, grown)
        take_turns(editor)
        return self

    @property
    def words(self) -> Message:
        if self.growth == 0.5:
            return Message("Halve the tile.")
        return Message("Make the tile {growth:g} times as large.", growth=self.growth)


@dataclass(frozen=True)
class SetBlocks(ChangeAtLine):
    """The launch at `location` has `count` blocks. As before, they take tiles in turn or a range each."""

    count: int

    def apply(self, editor: Editor) -> Change:
        if editor.triton:
            set_grid(editor, self.count)
            return self
        for drafts in editor.each_launch():
            drafts[:] = _shared_out(TileLoop(editor, drafts), self.count, in_ranges=False)
        take_turns(editor)
        return self

    @property
    def words(self) -> Message:
        return counted(
            "Launch {count:,} block, and share the work equally among them.",
            "Launch {count:,} blocks, and share the work equally among them.",
            self.count,
        )

    @property
    def setting(self) -> Hashable:
        return SetBlocks, self.location

    def includes(self, other: Change) -> bool:
        return other == ShareEvenly(location=self.location)


@dataclass(frozen=True)
class ShareEvenly(ChangeAtLine):
    """The blocks of the launch at `location` each take an equal range of the data."""

    def apply(self, editor: Editor) -> Change:
        for drafts in editor.each_launch():
            drafts[:] = _shared_out(TileLoop(editor, drafts), len(drafts), in_ranges=True)
        take_turns(editor)
        return self

    @property
    def words(self) -> Message:
        return Message("Give each block an equal range of the data.")


@dataclass(frozen=True)
class AlignTiles(ChangeAtLine):
    """Rounds each tile down, and each block's share, to whole lines of memory, which have `line_bytes`."""

    line_bytes: int

    def apply(self, editor: Editor) -> Change:
        for drafts in editor.each_launch():
            loop = TileLoop(editor, drafts)
            tile_bytes, unit_bytes = int(loop.copy_bytes[0]), _whole_lines(loop, self.line_bytes)
            if tile_bytes < unit_bytes:
                raise CannotSimulateError(
                    Message("its tiles are too short to be rounded down to whole lines")
                )
            shares = None if loop.is_dealt_in_turn else _even_shares(loop, len(drafts))
            drafts[:] = recut(loop, len(drafts), shares, tile_bytes=tile_bytes // unit_bytes * unit_bytes)
        take_turns(editor)
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Round the tile down, and start each block's share, on a multiple of {size_bytes} B.",
            size_bytes=self.line_bytes,
        )


@dataclass(frozen=True)
class VectoriseTails(ChangeAtLine):
    """What the scalar unit writes to global memory after the loop becomes one more, short pass of it."""

    def apply(self, editor: Editor) -> Change:
        for drafts in editor.each_launch():
            loop = TileLoop(editor, drafts)
            if not loop.is_scalable:
                raise loop.cannot_recut()
            is_scalar = editor.where(lambda form: form.kind is Kind.SCALAR)
            drafts[:] = [_with_tail_as_a_tile(loop, place, is_scalar) for place in range(len(drafts))]
        take_turns(editor)
        return self

    @property
    def words(self) -> Message:
        return Message("Take the tail as one more, shorter tile: DataCopyPad moves any length.")


@dataclass(frozen=True)
class Stagger(ChangeAtLine):
    """Block `b` of `n` starts `b / n` of the way through its tiles, and wraps round."""

    def apply(self, editor: Editor) -> Change:
        def staggered(loop: TileLoop, place: int, offsets: Ints) -> Ints:
            first_tile = place * len(offsets) // len(loop.drafts)
            return np.roll(np.arange(len(offsets)), -first_tile)

        _reorder(editor, staggered)
        return self

    @property
    def words(self) -> Message:
        return Message("Start block b of n at tile b × tiles / n, and wrap around.")


@dataclass(frozen=True)
class ReadInStrips(ChangeAtLine):
    """Each block makes all its passes over one part of its tiles of `buffer`, before the next part."""

    buffer: int
    strips: int

    def apply(self, editor: Editor) -> Change:
        def by_strip(loop: TileLoop, _: int, offsets: Ints) -> Ints:
            buffers = enumerate(operand.buffer for operand in loop.operands)
            column = next((column for column, buffer in buffers if buffer == self.buffer), None)
            if column is None:
                raise CannotSimulateError(Message("the data is not read in its loop over tiles"))
            distinct, rank = np.unique(offsets[:, column], return_inverse=True)
            if len(distinct) == len(offsets):
                raise CannotSimulateError(
                    Message("the data is read again by other cores, and not by a later pass of one loop")
                )
            return np.argsort(rank * self.strips // len(distinct), kind="stable")

        _reorder(editor, by_strip)
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Cut the data into {count} parts, and make all passes over one part before the next.",
            count=self.strips,
        )


def _shared_out(loop: TileLoop, blocks: int, in_ranges: bool) -> list[EditedBlock]:
    """The loop's work on so many blocks. They share it as the kernel did, unless `in_ranges`."""
    loop.require_independent()
    loop.require_no_scan()
    if not loop.is_flat:
        return redealt(loop, blocks)
    old_blocks = len(loop.drafts)
    if blocks < old_blocks and max(loop.passes) == 1 and (room := _room_for_tiles(loop.editor)) > 1:
        # Its one tile is only short because the share is, and so a larger share is one tile too.
        grown = GrownTensors(min(room, 2 * old_blocks / blocks))
        return recut(loop, blocks, _even_shares(loop, blocks), grown)
    if loop.is_dealt_in_turn and not in_ranges:
        return recut(loop, blocks, shares=None)
    shares = _even_shares(loop, blocks)
    blocks_with_work = len(set(shares)) - 1
    if blocks_with_work <= old_blocks < blocks:
        raise PointlessError(Message("its data is too short to give more blocks a line of memory each"))
    return recut(loop, blocks, shares)


def _room_for_tiles(editor: Editor) -> int:
    """How many times larger the tiles could be, in the local buffers as they are."""
    factors = (
        editor.buffers[operand.buffer].size_bytes // (operand.offset + operand.span)
        for index in editor.used_forms()
        for operand in editor.forms[index].operands
        if operand.span and not editor.is_global(operand)
    )
    return min(factors, default=1)


def _with_tail_as_a_tile(loop: TileLoop, place: int, is_scalar: Bools) -> EditedBlock:
    draft, stop = loop.drafts[place], loop.body(place).stop
    is_tail = is_scalar[draft.form] & (np.arange(len(draft.form)) >= stop)
    accesses = (loop.editor.forms[index] for index in draft.form[is_tail])
    written_bytes = sum(operand.span for form in accesses for operand in form.operands if operand.writes)
    if not written_bytes:
        return draft
    loaded_bytes, stored_bytes = loop.copy_bytes[0], loop.copy_bytes[-1]
    tile_bytes = (
        np.diff([*range(0, written_bytes, stored_bytes), written_bytes]) * loaded_bytes // stored_bytes
    )
    copy_offsets = loop.gm_offset[loop.order[: len(tile_bytes)]]
    copy_offsets = np.resize(copy_offsets, len(tile_bytes) * len(loop.copy_bytes))
    extra = loop.written(tile_bytes, after=loop.passes[place])
    listing = loop.editor.listing(fold(np.insert(draft.form[~is_tail], stop, extra.form)))
    address_rows = draft.listing.address_rows
    offsets = np.insert(
        draft.addresses.unfold()[~is_tail[address_rows]],
        address_rows.searchsorted(stop),
        loop.addresses_for(extra, Folded(copy_offsets)).unfold(),
    )
    return EditedBlock(draft.block, EditedCode.new(listing), Addresses.of(offsets, listing, like=None))


def _reorder(editor: Editor, new_order: Callable[[TileLoop, int, Ints], Ints]) -> None:
    """`new_order` gets the loop, a block's place and the offsets of its tiles, and gives their order."""
    for drafts in editor.each_launch():
        loop = TileLoop(editor, drafts)
        loop.require_uniform()
        if max(loop.passes) == 1:
            raise CannotSimulateError(Message("a block has only one tile, so there is no other order"))
        for place in np.flatnonzero(loop.passes).tolist():
            loop.reorder(place, new_order(loop, place, loop.offsets_of(place)))


def _grow_buffers(editor: Editor, loops: Sequence[TileLoop], growth: float) -> GrownTensors:
    forms = [editor.forms[index] for loop in loops for index in loop.used_forms]
    used = {operand.buffer for form in forms for operand in form.operands if not editor.is_global(operand)}
    buffers = {index: editor.buffers[index] for index in used}

    def resized_for(grown: GrownTensors) -> GrownTensors:
        editor.resize(
            {
                index: BufferShape(buffer.count, grown.size_of(index, buffer))
                for index, buffer in buffers.items()
            }
        )
        return grown

    try:
        return resized_for(GrownTensors(growth))
    except CannotSimulateError:
        return resized_for(GrownTensors.in_place(tensors_in(forms, editor.buffers), growth))


def _whole_lines(loop: TileLoop, line_bytes: int) -> int:
    """The least size of a tile at which each of its copies moves whole lines."""
    return int(line_bytes * ceil_div(loop.copy_bytes[0], loop.copy_bytes.min()))


def _even_shares(loop: TileLoop, blocks: int) -> list[int]:
    """The edges of ranges of whole lines that are as equal as they can be."""
    total_bytes = sum(loop.block_bytes)
    unit_bytes = _whole_lines(loop, loop.editor.chip.lines.size_bytes)
    units, spare_units = divmod(ceil_div(total_bytes, unit_bytes), blocks)
    edges = (unit_bytes * (block * units + min(block, spare_units)) for block in range(blocks + 1))
    return [min(total_bytes, edge) for edge in edges]
