"""Writes the blocks of a launch anew, with the same data in other tiles or other shares."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import (
    CannotSimulateError,
    PointlessError,
)
from aicprof.profiler.edits.layouts import AS_RECORDED, GrownTensors
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.model.code import Listing
from aicprof.profiler.model.loops import Folded, Repeat, fold_addresses

_TOLERATED_SHARE = 0.02  # of the stored bytes, which other tiles may gain or lose


def recorded_shares(loop: TileLoop) -> list[int]:
    """The edges of the blocks' ranges, as they are."""
    return [*accumulate(loop.block_bytes, initial=0)]


def recut(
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
    _require_the_same_stores(loop, drafts)
    return drafts


def _copy_offsets(loop: TileLoop, cut: range) -> Folded:
    """Where the copies of a flat loop start, for tiles that start at these bytes of its data."""
    first_offsets, copy_bytes = loop.gm_offset[loop.order[0]], loop.copy_bytes
    strides, spare_bytes = np.divmod(cut.step * copy_bytes, copy_bytes[0])
    is_strided = not spare_bytes.any() and not is_unfolded()
    starts = np.array(cut[:1] if is_strided else cut, np.int64)
    offsets = Folded((first_offsets + starts[:, None] * copy_bytes // copy_bytes[0]).ravel())
    return Folded.join([Repeat(offsets, len(cut), tuple(strides.tolist()))]) if is_strided else offsets


def redealt(loop: TileLoop, blocks: int) -> list[EditedBlock]:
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
    _require_the_same_stores(loop, drafts)
    return drafts


def _require_the_same_stores(loop: TileLoop, drafts: Sequence[EditedBlock]) -> None:
    """A pass unlike the others is outside the loop. So fewer blocks lose it, and more blocks repeat it."""
    stores = [operand for operand in loop.operands if operand.writes]
    outputs = {operand.buffer for operand in stores}
    by_form = np.array(
        [
            operand.total_bytes if operand and operand.writes and operand.buffer in outputs else 0
            for operand in map(loop.editor.gm_operand, loop.editor.forms)
        ]
    )

    def stored_bytes(blocks: Sequence[EditedBlock]) -> int:
        return sum(int(block.listing.counts @ by_form[: len(block.listing.counts)]) for block in blocks)

    before, by_one_pass = stored_bytes(loop.drafts), sum(operand.total_bytes for operand in stores)
    if abs(stored_bytes(drafts) - before) > max(by_one_pass, _TOLERATED_SHARE * before):
        raise CannotSimulateError(Message("its blocks do not all run the same loop over tiles"))
