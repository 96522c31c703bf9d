"""Where the shares of the blocks and their tiles start and end."""

from collections.abc import Iterator
from fractions import Fraction

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.blocks import block_counts, constant_shares, with_other_share
from aicprof.patches.values.chip_figures import CORES
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import ValueOrigin, is_division, is_literal, origins_of, twins
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.tiles import (
    ELEMENT_BYTES,
    LENGTH_IN_NAME,
    NO_TILE,
    ROWS,
    is_part_of_memory,
    scaled,
    tile_origins,
)
from aicprof.patches.values.writing import as_factor, distinct, replaced
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.tiling import AlignTiles, ShareEvenly

_SMALLER = (Fraction(1, 2), Fraction(1, 4))
_NO_UNIT = Message("no constant or line of the tiling was found that rounds the tile or a block's share")


def share_evenly(change: ShareEvenly, tree: SourceTree) -> Iterator[Way]:
    """Blocks that take whole tiles differ by a tile at most, so smaller ones make them more equal."""
    sources = SourceIndex(tree)

    def ways() -> Iterator[list[Edit]]:
        for share in constant_shares(_behind_count(sources, change.location))[:1]:
            for factor in _SMALLER:
                yield next(with_other_share(sources, share, factor))
        for tile in tile_origins(sources):
            for factor in _SMALLER if tile.power > 0 else ():
                yield scaled(sources, tile, factor, with_twins=True)

    yield from distinct(ways(), NoPatchError(NO_TILE))


def align_tiles(change: AlignTiles, tree: SourceTree) -> Iterator[Way]:
    """A share is rounded up only if the number of blocks follows it, so that none starts past the end."""
    sources = SourceIndex(tree)
    shares = [
        origin
        for origin in _behind_count(sources, change.location)
        if origin.power < 0 and origin.names and not origin.is_named(ROWS)
        if all(number is None and _has_cores(value) for value, number in origin.settings)
    ]
    tiles = [
        origin
        for origin in tile_origins(sources)
        if origin.power > 0 and not origin.is_named(ROWS)
        if origin.is_constant or is_part_of_memory(sources, origin)
    ]

    def ways() -> Iterator[list[Edit]]:
        for element_bytes in ELEMENT_BYTES:
            unit = change.line_bytes // element_bytes
            of_tile = _rounded_down(sources, tiles[0], unit) if tiles else []
            of_share = _rounded_up(sources, shares[0], unit) if shares else []
            are_one = tiles and shares and tiles[0].expressions & shares[0].expressions
            yield of_tile if are_one else [*of_tile, *of_share]
            yield of_share

    yield from distinct(ways(), NoPatchError(_NO_UNIT))


def _has_cores(value: Expression) -> bool:
    """Whether it divides something among the cores."""
    return any(is_division(part) and CORES.search(part.operands[1].word) for part in value.walk())


def _behind_count(sources: SourceIndex, location: Location) -> list[ValueOrigin]:
    """`location` may be that of a copy, so without a launch there the first one is taken."""
    counts = block_counts(sources, location) or block_counts(
        sources, sources.tree.program.launches[0].location
    )
    return [origin for count in counts for origin in origins_of(sources, count)]


def _rounded_down(sources: SourceIndex, tile: ValueOrigin, unit: int) -> list[Edit]:
    edits = []
    for value, number in (*tile.settings, *twins(sources, tile, LENGTH_IN_NAME)):
        if number is not None and (number < unit or number % unit == 0):
            continue
        if number is not None and is_literal(value):
            edits.append(replaced(value, number // unit * unit))
        else:
            over = "//" if is_python(value.path) else "/"
            edits.append(replaced(value, f"{as_factor(sources, value)} {over} {unit} * {unit}"))
    return edits


def _rounded_up(sources: SourceIndex, share: ValueOrigin, unit: int) -> list[Edit]:
    edits = []
    for value in share.expressions:
        over = "//" if is_python(value.path) else "/"
        edits.append(replaced(value, f"({as_factor(sources, value)} + {unit - 1}) {over} {unit} * {unit}"))
    return edits
