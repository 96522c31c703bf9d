"""Other tiles, other cores, and another order of tiles."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from math import ceil

import numpy as np

from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import (
    BufferShape,
    CannotSimulateError,
    Editor,
    PointlessError,
)
from aicprof.profiler.edits.layouts import AS_RECORDED, GrownTensors, tensors_in
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.edits.programs import in_a_loop
from aicprof.profiler.edits.queues import take_turns
from aicprof.profiler.edits.strips import StripLoop
from aicprof.profiler.model.code import Addresses, Listing
from aicprof.profiler.model.hardware import ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import Folded, Repeat, fold, fold_addresses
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
            _scale_blocks(editor, self.growth, self.constexpr)
            return self
        loops = [StripLoop(editor, drafts) for drafts in editor.launches]
        grown = _grow_buffers(editor, loops, self.growth)
        for loop, drafts in zip(loops, editor.launches, strict=True):
            loop.require_no_rows()
            if loop.has_gaps:
                drafts[:] = loop.recut(grown)
            else:
                shares = None if loop.is_dealt_in_turn else _recorded_shares(loop)
                drafts[:] = _recut(loop, len(drafts), shares, grown)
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
            _set_grid(editor, self.count)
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
            drafts[:] = _recut(loop, len(drafts), shares, tile_bytes=tile_bytes // unit_bytes * unit_bytes)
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
        return _redealt(loop, blocks)
    old_blocks = len(loop.drafts)
    if blocks < old_blocks and max(loop.passes) == 1 and (room := _room_for_tiles(loop.editor)) > 1:
        # Its one tile is only short because the share is, and so a larger share is one tile too.
        grown = GrownTensors(min(room, 2 * old_blocks / blocks))
        return _recut(loop, blocks, _even_shares(loop, blocks), grown)
    if loop.is_dealt_in_turn and not in_ranges:
        return _recut(loop, blocks, shares=None)
    shares = _even_shares(loop, blocks)
    blocks_with_work = len(set(shares)) - 1
    if blocks_with_work <= old_blocks < blocks:
        raise PointlessError(Message("its data is too short to give more blocks a line of memory each"))
    return _recut(loop, blocks, shares)


def _scale_blocks(editor: Editor, growth: float, constexpr: str) -> None:
    """For Triton. All the compiler's buffers grow. Where a program has one block, the grid follows."""
    assert editor.triton is not None
    local = {index: editor.buffers[index] for draft in editor.drafts for index in draft.block.buffers}
    editor.resize({index: BufferShape(1, int(old.size_bytes * growth)) for index, old in local.items()})
    for drafts in editor.launches:
        loop, programs, shares = TileLoop(editor, drafts), len(drafts), None
        if max(loop.passes) == 1:
            programs = ceil(sum(loop.block_bytes) / (loop.copy_bytes[0] * growth))
        elif not (editor.triton.reads_grid or loop.is_dealt_in_turn):
            shares = _recorded_shares(loop)
        drafts[:] = _storing_as_much(loop, _recut(loop, programs, shares, GrownTensors(growth)))
    if isinstance(value := editor.triton.constexprs.get(constexpr), int):
        editor.change_triton(constexprs=editor.triton.constexprs | {constexpr: int(value * growth)})


def _set_grid(editor: Editor, count: int) -> None:
    """For Triton, whose blocks keep their size. A kernel with no loop over the grid gets one."""
    assert editor.triton is not None
    is_fewer = all(count < len(drafts) for drafts in editor.launches)
    if is_fewer and not editor.triton.reads_grid:
        in_a_loop(editor, count)
        return
    loops = [TileLoop(editor, drafts) for drafts in editor.launches]
    if is_fewer and all(max(loop.passes) == 1 for loop in loops):
        in_a_loop(editor, count)
        return
    for loop, drafts in zip(loops, editor.launches, strict=True):
        if max(loop.passes) == 1:
            raise CannotSimulateError(Message("a program has only one block, which would have to be cut"))
        loop.require_independent()
        loop.require_no_scan()
        dealt = _recut(loop, count, shares=None) if loop.is_flat else _redealt(loop, count)
        drafts[:] = _storing_as_much(loop, dealt)


def _storing_as_much(loop: TileLoop, drafts: list[EditedBlock]) -> list[EditedBlock]:
    """Returns the new blocks. A pass unlike the others stays with its block, and must not get lost."""
    operands = map(loop.editor.gm_operand, loop.editor.forms)
    by_form = np.array([operand.total_bytes if operand and operand.writes else 0 for operand in operands])

    def stored_bytes(blocks: Sequence[EditedBlock]) -> int:
        return sum(int(draft.listing.counts @ by_form[: len(draft.listing.counts)]) for draft in blocks)

    by_one_pass = sum(operand.total_bytes for operand in loop.operands if operand.writes)
    if abs(stored_bytes(drafts) - stored_bytes(loop.drafts)) > by_one_pass:
        raise CannotSimulateError(Message("its blocks do not all run the same loop over tiles"))
    return drafts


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


def _recorded_shares(loop: TileLoop) -> list[int]:
    """The edges of the blocks' ranges, as they are."""
    return [*accumulate(loop.block_bytes, initial=0)]


def _even_shares(loop: TileLoop, blocks: int) -> list[int]:
    """The edges of ranges of whole lines that are as equal as they can be."""
    total_bytes = sum(loop.block_bytes)
    unit_bytes = _whole_lines(loop, loop.editor.chip.lines.size_bytes)
    units, spare_units = divmod(ceil_div(total_bytes, unit_bytes), blocks)
    edges = (unit_bytes * (block * units + min(block, spare_units)) for block in range(blocks + 1))
    return [min(total_bytes, edge) for edge in edges]


def _recut(
    loop: TileLoop,
    blocks: int,
    shares: list[int] | None,
    grown: GrownTensors = AS_RECORDED,
    tile_bytes: int = 0,
) -> list[EditedBlock]:
    """Blocks that cut the same data into tiles of `tile_bytes`, or else into tiles that have `grown`.

    `shares` are the edges of the blocks' ranges. Without them the blocks take the tiles in turn.
    """
    if not loop.is_flat:
        raise loop.cannot_recut()
    loop.require_alike()
    loop.require_no_scan()
    copy_bytes, total_bytes = loop.copy_bytes, sum(loop.block_bytes)
    tile_bytes = tile_bytes or int(copy_bytes[0] * grown.growth)
    if shares is None:
        cuts = [range(block * tile_bytes, total_bytes, blocks * tile_bytes) for block in range(blocks)]
    else:
        cuts = [range(start, stop, tile_bytes) for start, stop in pairwise(shares)]

    @cache
    def passes(tiles: int, last_bytes: int) -> Listing:
        sizes = np.full(tiles, tile_bytes)
        sizes[-1:] = last_bytes
        return loop.written(sizes, grown)

    drafts = []
    for index, cut in enumerate(cuts):
        last_bytes = min(tile_bytes, cut.stop - cut[-1]) if cut else 0
        drafts.append(loop.new_block(index, passes(len(cut), last_bytes), _copy_offsets(loop, cut)))
    return drafts


def _copy_offsets(loop: TileLoop, cut: range) -> Folded:
    """Where the copies of a flat loop start, for tiles that start at these bytes of its data."""
    first_offsets, copy_bytes = loop.gm_offset[loop.order[0]], loop.copy_bytes
    strides, spare_bytes = np.divmod(cut.step * copy_bytes, copy_bytes[0])
    is_strided = not spare_bytes.any() and not is_unfolded()
    starts = np.array(cut[:1] if is_strided else cut, np.int64)
    offsets = Folded((first_offsets + starts[:, None] * copy_bytes // copy_bytes[0]).ravel())
    return Folded.join([Repeat(offsets, len(cut), tuple(strides.tolist()))]) if is_strided else offsets


def _redealt(loop: TileLoop, blocks: int) -> list[EditedBlock]:
    """Blocks that share the same tiles in another way."""
    loop.require_uniform()
    loop.require_alike()
    if len(np.unique(loop.gm_offset, axis=0)) < len(loop.order):
        raise PointlessError(Message("its blocks take the same tiles, so there is no work to divide"))
    if max(loop.passes) == 1 and blocks >= len(loop.drafts):
        raise CannotSimulateError(
            Message("a block has only one tile, and the trace does not show how to cut it")
        )
    if loop.is_dealt_in_turn:
        tiles_by_block = [loop.order[block::blocks] for block in range(blocks)]
    else:
        tiles_by_block = np.array_split(loop.order, blocks)
    passes = cache(lambda tiles: loop.written(np.full(tiles, loop.copy_bytes[0])))
    columns = np.arange(len(loop.copy_bytes))
    drafts = []
    for index, tiles in enumerate(tiles_by_block):
        offsets = fold_addresses(loop.gm_offset[tiles].ravel(), keys=np.tile(columns, len(tiles)))
        drafts.append(loop.new_block(index, passes(len(tiles)), offsets))
    return drafts
