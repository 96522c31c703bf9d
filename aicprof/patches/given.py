"""Values that the command line gives: a program's own arguments, and a tiling that is written in `--arg`.

No file holds them, so a way here is a new command line. It is run and checked like any other.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import gcd
from typing import NamedTuple

import numpy as np

from aicprof.patches.rewriting import NewArgument, NewParam, Way
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.tiling import ScaleTiles, SetBlocks
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, ceil_div, round_up
from aicprof.profiler.model.program import Program

_NUMBER_AT_END = re.compile(r"(?P<option>-[\w-]+=)?(?P<number>[1-9]\d*)")
_ELEMENT_BYTES = (1, 2, 4, 8)

_BLOCKS = re.compile(r"block_?(dim|num)|num_?(blocks|cores)|core_?(num|count)|^cores$", re.IGNORECASE)
_SHARE = re.compile(r"per_?(core|block)|(core|block)_?(len|size|former|factor|rows)", re.IGNORECASE)
_TAIL = re.compile("tail|last|remain", re.IGNORECASE)
_TILE_COUNT = re.compile(r"(tile|loop)s?_?(num|count|cnt)|(num_?)?(tiles|loops)$", re.IGNORECASE)
_TILE = re.compile(r"tile|chunk|ub_?(former|factor)|per_?(loop|iter)", re.IGNORECASE)
_FROM_SHARE_AND_TILE: tuple[tuple[re.Pattern[str], Callable[[int, int], int]], ...] = (
    (_TILE_COUNT, ceil_div),
    (_TILE_COUNT, operator.floordiv),
    (_TAIL, operator.mod),
    (_TAIL, lambda share, tile: share % tile or tile),
)


def program_arguments(change: Change, args: Sequence[str], program: Program) -> Iterator[Way]:
    """Changes an argument that holds the present value. One that only looks like it fails in its run."""
    matches = ((position, _NUMBER_AT_END.fullmatch(argument)) for position, argument in enumerate(args))
    numbers = sorted(
        (int(match["number"]), position, match["option"] or "") for position, match in matches if match
    )
    for number, position, option in numbers:
        # A host may round the blocks that it is given down, so that each has as many tiles.
        if isinstance(change, SetBlocks) and any(now <= number < 2 * now for now in _block_counts(program)):
            yield [NewArgument(position, f"{option}{change.count}")]
        elif isinstance(change, ScaleTiles) and _is_tile(number, program):
            yield [NewArgument(position, f"{option}{_scaled(number, change.growth)}")]


def _block_counts(program: Program) -> set[int]:
    """A mixed launch counts its Cube blocks."""
    return {
        sum(block.kind is CoreKind.CUBE for block in launch.blocks) or len(launch.blocks)
        for launch in program.launches
    }


def _is_tile(length: int, program: Program) -> bool:
    sizes_bytes = {buffer.size_bytes for buffer in program.buffers if buffer.kind != "global"}
    return length >= BLOCK_BYTES and any(
        round_up(length * element_bytes, BLOCK_BYTES) in sizes_bytes for element_bytes in _ELEMENT_BYTES
    )


def _scaled(length: int, growth: float) -> int:
    """It stays as aligned as it was, as far as its new size allows."""
    scaled, unit = max(int(length * growth), 1), gcd(length, BLOCK_BYTES)
    return scaled // unit * unit or scaled


class WrittenTiling(NamedTuple):
    """The whole numbers that a launch with no host is given, and the lengths of its arrays.

    A host would compute some from the others. Their names and their values tell which those are.
    """

    blocks: int
    numbers: Mapping[str, int]
    array_lengths: frozenset[int]

    @classmethod
    def of(cls, blocks: int, arguments: Mapping[str, object]) -> "WrittenTiling":
        values = dict(arguments)
        for struct in arguments.values():
            if isinstance(struct, Mapping):
                values.update(struct)
        return cls(
            blocks,
            {name: value for name, value in values.items() if type(value) is int},
            frozenset(value.size for value in arguments.values() if isinstance(value, np.ndarray)),
        )

    def ways_of(self, change: Change) -> Iterator[Way]:
        if isinstance(change, SetBlocks):
            yield from self._with_blocks(change.count)
        elif isinstance(change, ScaleTiles):
            yield from self._with_tiles(change.growth)

    def _with_blocks(self, count: int) -> Iterator[Way]:
        """A kernel may need equal shares, so the next smaller count that gives those comes second."""
        totals = {name: self._total_of(name) for name in self._shares()}
        even = max(fewer for fewer in range(1, count + 1) if not any(n % fewer for n in totals.values()))
        for blocks in dict.fromkeys((count, even)):
            if blocks == self.blocks:
                continue
            new = {"blocks": blocks}
            new |= {name: blocks for name in self._named(_BLOCKS) if self.numbers[name] == self.blocks}
            for name, total in totals.items():
                share = ceil_div(total, blocks)
                is_many = share > BLOCK_BYTES  # so it counts elements, whose start must stay aligned
                new[name] = round_up(share, gcd(self.numbers[name], BLOCK_BYTES)) if is_many else share
            yield self._way(new)
        if totals:
            yield self._way({"blocks": count})

    def _with_tiles(self, growth: float) -> Iterator[Way]:
        if tiles := self._tiles():
            yield self._way({name: _scaled(self.numbers[name], growth) for name in tiles})
        elif counts := self._named(_TILE_COUNT):
            yield self._way({name: max(round(self.numbers[name] / growth), 1) for name in counts})

    def _way(self, new: dict[str, int]) -> Way:
        """The new values, with the counts of tiles and the tails that follow from them."""
        after = {**self.numbers, **new}
        for share in self._shares():
            for tile in self._tiles():
                for pattern, formula in _FROM_SHARE_AND_TILE:
                    for name in self._named(pattern):
                        if self.numbers[name] == formula(self.numbers[share], self.numbers[tile]):
                            new.setdefault(name, formula(after[share], after[tile]))
        return [NewParam(name, value) for name, value in new.items() if value != self.numbers.get(name)]

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.numbers if pattern.search(name)]

    def _tiles(self) -> list[str]:
        others = {*self._named(_TILE_COUNT), *self._named(_TAIL)}
        return [name for name in self._named(_TILE) if name not in others and self.numbers[name] > 0]

    def _shares(self) -> list[str]:
        """What one block takes. If no name says so, it is an array's length divided by the blocks."""
        others = {name for pattern in (_BLOCKS, _TILE, _TILE_COUNT, _TAIL) for name in self._named(pattern)}
        possible = [name for name, number in self.numbers.items() if name not in others and number > 0]
        return [name for name in possible if _SHARE.search(name)] or [
            name
            for name in possible
            if self.blocks > 1 and self.numbers[name] * self.blocks in self.array_lengths
        ]

    def _total_of(self, share: str) -> int:
        """The shares may have been rounded up, so that the last block has less."""
        most = self.numbers[share] * self.blocks
        totals = (*self.numbers.values(), *self.array_lengths)
        return max((total for total in totals if most - self.numbers[share] < total <= most), default=most)
