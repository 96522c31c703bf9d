"""Other tiles for a loop whose tiles are rows with gaps between them, such as the blocks of a matrix.

Such a tile can grow in two directions. In each, a copy gets more rows or longer rows, and the copies need not
agree: where a tile is transposed, more rows of the input are longer rows of the output. Tiles that continue
each other in every copy form a *strip*, and a strip can be cut anywhere between two rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from math import ceil, gcd
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.layouts import GrownTensors, tensors_in
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import fold_addresses
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Bools, Ints, spread


class _Direction(NamedTuple):
    """In `order`, the tiles of each strip follow each other. The last two are about each next tile."""

    adds_rows: Bools  # for each copy; its rows get longer otherwise
    order: Ints
    continues: Bools
    continues_in_block: Bools


class StripLoop(TileLoop):
    """A loop that can be `recut` if it `has_gaps`. Without gaps it is a plain `TileLoop`."""

    @property
    def adds_rows(self) -> bool:
        """Whether a larger tile has more rows, and not longer ones, in its first copy with gaps."""
        return self._adds_rows_in(self._direction)

    def recut(self, grown: GrownTensors) -> list[EditedBlock]:
        """Blocks that cut the same strips into tiles that have `grown`."""
        self.require_alike()
        self.require_no_scan()
        direction, blocks = self._direction, len(self.drafts)
        is_in_turn = max(self.passes) > 1 and not direction.continues_in_block.any()
        continues = direction.continues if is_in_turn else direction.continues_in_block
        old_tiles, sizes, offsets = self._cut(continues, self._new_tile_bytes(grown.growth))
        owners = self.block[old_tiles]
        if is_in_turn:
            in_time = np.lexsort((owners, old_tiles - self._first_tiles[owners]))
            by_block = [in_time[block::blocks] for block in range(blocks)]
        else:
            in_time = np.argsort(old_tiles, kind="stable")
            by_block = np.split(in_time, owners[in_time].searchsorted(np.arange(1, blocks)))
        passes = cache(lambda tile_bytes: self.written(np.array(tile_bytes, np.int64), grown))
        columns, drafts = np.arange(len(self.operands)), []
        for index, tiles in enumerate(by_block):
            addresses = fold_addresses(offsets[tiles].ravel(), keys=np.tile(columns, len(tiles)))
            drafts.append(self.new_block(index, passes(tuple(sizes[tiles].tolist())), addresses))
        return drafts

    def _cut(self, continues: Bools, tile_bytes: int) -> tuple[Ints, Ints, Ints]:
        """For each new tile: the old one in which it starts, its size, and the offsets of its copies."""
        order = self._direction.order
        edges = np.cumsum(np.append(0, self.tile_bytes[order]))
        firsts = np.flatnonzero(np.append(True, ~continues))
        strip_bytes = np.diff(edges[np.append(firsts, len(order))])
        strip, number = spread(np.zeros_like(firsts), -(-strip_bytes // tile_bytes))
        starts, firsts = number * tile_bytes, firsts[strip]
        steps = self._steps(self._direction.adds_rows, self.copy_bytes)
        return (
            order[edges.searchsorted(edges[firsts] + starts, "right") - 1],
            np.minimum(tile_bytes, strip_bytes[strip] - starts),
            self.gm_offset[order[firsts]] + starts[:, None] * steps // self.copy_bytes[0],
        )

    def _new_tile_bytes(self, growth: float) -> int:
        """It is rounded down, so that each copy has whole rows, and rows of whole blocks stay so."""
        extents = []
        for operand, adds_rows in zip(self.operands, self._direction.adds_rows, strict=True):
            if adds_rows:
                extents.append(operand.repeats)
            elif operand.repeats > 1 and operand.size_bytes % BLOCK_BYTES == 0:
                extents.append(operand.size_bytes // BLOCK_BYTES)
            else:
                extents.append(operand.size_bytes)
        parts = gcd(*extents)
        if parts * growth < 1:
            raise CannotSimulateError(Message("a smaller tile would not have whole rows"))
        return int(parts * growth) * int(self.copy_bytes[0]) // parts

    @cached_property
    def _direction(self) -> _Direction:
        """That in which a block's strips are longest. More rows go before longer ones."""
        directions = [*self._directions()]
        if not directions:
            raise CannotSimulateError(
                Message("its tiles of rows differ in width, or none starts where another ends")
            )
        possible = [direction for direction in directions if self._calls_can_grow(direction)]
        if not possible:
            raise CannotSimulateError(
                Message("a tile has a call for each row or column, so another tile needs other calls")
            )
        return max(possible, key=lambda way: (way.continues_in_block.sum(), self._adds_rows_in(way)))

    def _directions(self) -> Iterator[_Direction]:
        """The last copy tells which tiles are neighbours, and the first two of them what the others do."""
        last, last_offsets = self.operands[-1], self.gm_offset[:, -1]
        has_rows = np.array([operand.repeats > 1 and operand.stride > 0 for operand in self.operands])
        orders = {False: self.order}
        if has_rows[-1]:
            orders[True] = np.lexsort((last_offsets, last_offsets % last.stride))
        for last_adds_rows, order in orders.items():
            steps, sizes = np.diff(self.gm_offset[order], axis=0), self.size_bytes[order[:-1]]
            are_neighbours = (steps == self._steps(has_rows & last_adds_rows, sizes))[:, -1]
            if not are_neighbours.any():
                continue
            adds_rows = has_rows & (steps == self._steps(has_rows, sizes))[are_neighbours.argmax()]
            continues = (steps == self._steps(adds_rows, sizes)).all(axis=1)
            if continues.any() and self._differ_only_in_length(adds_rows):
                yield _Direction(adds_rows, order, continues, continues & (np.diff(self.block[order]) == 0))

    def _steps(self, adds_rows: Bools, size_bytes: Ints) -> Ints:
        """From where copies of these sizes start, to where those of the next tile of the strip do."""
        shapes = [(operand.repeats, operand.size_bytes, operand.stride) for operand in self.operands]
        rows, row_bytes, stride = np.array(shapes).T
        steps: Ints = np.where(adds_rows, size_bytes // row_bytes * stride, size_bytes // rows)
        return steps

    def _differ_only_in_length(self, adds_rows: Bools) -> bool:
        """Whether each tile is the largest one, or that one cut short in this direction."""
        sizes = np.array([*self._distinct_sizes])
        if (sizes * self.copy_bytes[0] != sizes[:, :1] * self.copy_bytes).any():
            return False
        for place, largest, has_more in zip(self._copies, self.operands, adds_rows, strict=True):
            in_passes = [passes.form[:, place] for passes in self._by_listing.values()]
            for index in np.unique(np.concatenate(in_passes)):
                copy, operand = self.editor.forms[index], self._gm[index]
                assert operand is not None
                if any(side.starts != (0,) for side in copy.operands):
                    return False
                if operand.repeats > 1 and operand.stride != largest.stride:
                    return False
                if has_more and operand.size_bytes != largest.size_bytes:
                    return False
                if not has_more and operand.repeats != largest.repeats:
                    return False
        return True

    def _adds_rows_in(self, direction: _Direction) -> bool:
        return bool(direction.adds_rows[[*map(_has_gaps, self.operands)].index(True)])

    def _calls_can_grow(self, direction: _Direction) -> bool:
        """Whether the larger tile takes the same Vector calls, with more repeats, and not more calls."""
        forms = (self.editor.forms[index] for index in self._forms_of(int(self.tile_bytes.argmax())))
        by_call = defaultdict[object, list[Form]](list)
        for form in forms:
            if form.kind is Kind.VECTOR and form.operands:
                if not self._adds_rows_in(direction) and any(map(_has_gaps, form.operands)):
                    return False
                by_call[form.location, form.callers, form.op].append(form)
        rows = [operand.repeats for operand in self.operands]
        fewest_rows = min(np.array(rows)[direction.adds_rows].tolist(), default=0)
        return not (fewest_rows and any(_goes_by_rows(calls, fewest_rows) for calls in by_call.values()))

    def _scaled_pass(self, tile: int, size_bytes: int, grown: GrownTensors) -> list[Form]:
        forms = super()._scaled_pass(tile, size_bytes, grown)
        if not self.has_gaps:
            return forms
        recorded = [self.editor.forms[index] for index in self._forms_of(tile)]
        old_bytes = int(self.tile_bytes[tile])
        scale = _Scale(size_bytes / old_bytes, int(self.copy_bytes[0]) / old_bytes, grown.growth)
        for place, (old, new) in enumerate(zip(recorded, forms, strict=True)):
            if old.kind is Kind.VECTOR:
                pairs = zip(old.operands, new.operands, strict=True)
                operands = tuple(self._in_vector_call(*pair, scale, grown) for pair in pairs)
                forms[place] = replace(new, operands=operands)
        for place, largest, adds_rows in zip(
            self._copies.tolist(), self.operands, self._direction.adds_rows, strict=True
        ):
            old, sides = recorded[place], []
            for side in old.operands:
                if self.editor.is_global(side):
                    sides.append(_in_copy(replace(side, stride=largest.stride), adds_rows, scale))
                else:
                    sides.append(
                        _in_local_copy(replace(side, offset=grown.offset_of(side)), adds_rows, scale)
                    )
            repeats = scale.of(old.repeats) if adds_rows else old.repeats
            forms[place] = replace(forms[place], operands=tuple(sides), repeats=repeats)
        return forms

    def _in_vector_call(self, old: Operand, new: Operand, scale: "_Scale", grown: GrownTensors) -> Operand:
        """`new` is the operand as it would be in a contiguous tile."""
        if not _has_gaps(old) or not old.stride:
            return new
        start = next(tensor.start for tensor in self._tensors[old.buffer] if old.offset in tensor)
        if old.offset - start < old.stride:  # it takes a column, which stays where it is in the row
            new = replace(new, offset=grown.offset_of(replace(old, offset=start)) + old.offset - start)
        starts, run_bytes = old.starts, old.repeats * old.stride
        if len(starts) > 1 and run_bytes <= (pitch := starts[1] - starts[0]):  # the repeats go along rows
            extra_bytes = scale.pitch(pitch, run_bytes) - pitch
            starts = tuple(first + row * extra_bytes for row, first in enumerate(starts))
        return replace(new, starts=starts, span=(new.repeats - 1) * old.stride + max(starts) + old.size_bytes)

    @cached_property
    def _tensors(self) -> dict[int, list[range]]:
        return tensors_in((self.editor.forms[index] for index in self.used_forms), self.editor.buffers)


class _Scale(NamedTuple):
    """The new tile is `share` times a recorded one, and the largest recorded one is `largest` times that."""

    share: float
    largest: float
    growth: float

    def of(self, extent: int) -> int:
        return ceil(round(extent * self.share, 6))

    def pitch(self, pitch_bytes: int, row_bytes: int) -> int:
        """Of rows in local memory that get longer. They keep their padding."""
        longest_bytes = round(row_bytes * self.largest)
        padding_bytes = max(0, pitch_bytes - round_up(longest_bytes, BLOCK_BYTES))
        if padding_bytes and self.growth < 1:
            raise CannotSimulateError(
                Message("its rows are padded, so the trace does not show where smaller tiles would lie")
            )
        return round_up(ceil(longest_bytes * self.growth), BLOCK_BYTES) + padding_bytes


def _has_gaps(operand: Operand) -> bool:
    return operand.span > operand.total_bytes


def _goes_by_rows(calls: list[Form], rows: int) -> bool:
    """Whether these runs of one call each take some rows. Those that each take a column overlap instead."""
    least = rows if calls[0].parent else 2  # a library call may use one instruction for several steps
    if len({call.operands[0].offset for call in calls}) < least:
        return False
    pairs = zip(calls[0].operands, calls[1].operands, strict=False)
    return not any(0 < abs(second.offset - first.offset) < first.span for first, second in pairs)


def _in_copy(side: Operand, adds_rows: bool, scale: _Scale) -> Operand:
    """One side of a copy, with more rows or longer ones."""
    if adds_rows:
        side = replace(side, repeats=scale.of(side.repeats))
    else:
        side = replace(side, size_bytes=scale.of(side.size_bytes))
    return replace(side, span=(side.repeats - 1) * side.stride + side.size_bytes)


def _in_local_copy(side: Operand, adds_rows: bool, scale: _Scale) -> Operand:
    if adds_rows:
        side = replace(side, stride=side.stride or round_up(side.size_bytes, BLOCK_BYTES))
    elif side.repeats > 1:
        side = replace(side, stride=scale.pitch(side.stride, side.size_bytes))
    return _in_copy(side, adds_rows, scale)
