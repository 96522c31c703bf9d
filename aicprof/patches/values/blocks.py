"""The number of blocks of a launch. It changes where it is set, so that each block's share follows it."""

import re
from collections.abc import Iterator
from fractions import Fraction
from math import gcd

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.chip_figures import (
    CORES,
    MEMORY_SIZE,
    core_counts,
    elements_at,
    fewer_cores,
    input_lengths,
)
from aicprof.patches.values.facts import LAUNCH, Expression
from aicprof.patches.values.origins import ValueOrigin, is_literal, origin_of, origins_of, twins
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.tiles import (
    LARGEST_UNIT,
    LENGTH_IN_NAME,
    ROWS,
    power_of_two_below,
    scaled,
    tile_origins,
)
from aicprof.patches.values.writing import capped, distinct, replaced, set_outside
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.tiling import SetBlocks
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, ceil_div, round_up

_SHARE = re.compile(
    r"(per|each|one|single)_?(core|block)|(core|block)_?(len|former|factor|rows)", re.IGNORECASE
)
_UNIT = re.compile("align|type|repeat|reserve", re.IGNORECASE)
_FROM_MATMUL = re.compile("^usedCoreNum$")
_SETTERS = ("SetBlockDim", "SetNumBlocks")


def set_blocks(change: SetBlocks, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    counts = block_counts(sources, change.location)
    behind = [origins_of(sources, count) for count in counts]
    if any(origins[0].is_named(_FROM_MATMUL) for origins in behind):  # its tiler shares out the work
        tilers = (call for call in sources.calls("SetDim") if len(call.arguments) == 1)
        behind = [origins_of(sources, call.arguments[0]) for call in tilers] or behind
    if not behind:
        raise NoPatchError(
            Message("no launch or SetBlockDim in your files sets the number of blocks: give it with --blocks")
        )
    reason = set_outside(sources, (origins[0] for origins in behind)) or NoPatchError(
        Message("the number of blocks is computed from the shape, and no constant was found that limits it"),
        sources.location_of(counts[0]),
    )
    yield from distinct(_ways(sources, behind, _blocks_now(sources, change), change.count), reason)


def block_counts(sources: SourceIndex, launch: Location) -> list[Expression]:
    """The arguments that give this launch its number of blocks."""
    calls = sources.calls_at(launch, (LAUNCH,)) or list(sources.calls(*_SETTERS))
    return [call.arguments[0] for call in calls if call.arguments]


def _blocks_now(sources: SourceIndex, change: SetBlocks) -> int:
    launches = sources.tree.program.launches
    launch = next((launch for launch in launches if launch.location == change.location), launches[0])
    cubes = sum(block.kind is CoreKind.CUBE for block in launch.blocks)
    return cubes or len(launch.blocks)


def _ways(
    sources: SourceIndex, behind: list[list[ValueOrigin]], now: int, count: int
) -> Iterator[list[Edit]]:
    """`behind` has the origins of each call's argument, of which the first is the argument's own."""
    every = [origin for origins in behind for origin in origins]
    own = [origins[0] for origins in behind]
    cores = core_counts(sources, every) if count < now else []
    for origin in _likely_limits(sources, own, every):
        if limits := _limits_in(origin, now, is_own=origin in own):
            yield from _with_other_limit(sources, origin, limits, now, count)
    if count < now:
        yield from fewer_cores(sources, cores, count)
        settings = (setting for origin in own for setting in origin.settings)
        yield [edit for value, number in settings if number is None for edit in capped(sources, value, count)]
    for origin in constant_shares(every):
        yield from with_other_share(sources, origin, _share_for(sources, origin, now, count))
    if count > now:  # a block for each tile, as long as there are cores
        divisors = {origin.expressions for origin in every if origin.power < 0}
        for origin in tile_origins(sources):
            if origin.expressions in divisors and not origin.is_constant:
                if not origin.is_named(ROWS):
                    yield _tile_for_each_block(sources, origin, count)
                yield scaled(sources, origin, Fraction(1, ceil_div(count, now)))


def _tile_for_each_block(sources: SourceIndex, tile: ValueOrigin, count: int) -> list[Edit]:
    """Caps a tile at a share of the largest input, so that a large shape keeps the tile that it has."""
    edits = []
    for value in tile.expressions:
        if (elements := elements_at(sources, value)) is None:
            return []
        share = round_up(ceil_div(max(input_lengths(sources)), count), LARGEST_UNIT // 2)
        edits += capped(sources, value, f"std::max<int64_t>({elements} / {count * share}, 1) * {share}")
    return edits


def _likely_limits(
    sources: SourceIndex, own: list[ValueOrigin], every: list[ValueOrigin]
) -> list[ValueOrigin]:
    """The sides of a grid of blocks, as in `splitM * splitN`, and what is named as the count or as cores."""
    products = (value for origin in own for value in origin.expressions if value.word == "*")
    sides = [
        origin_of(sources, side) for product in products for side in product.operands if side.is_variable
    ]
    names = {name for origin in own for name in (*origin.names, *(limit.word for limit in origin.limits))}
    return sides + [
        origin
        for origin in every
        if origin.power > 0
        if origin.is_named(CORES) or origin in own or not origin.names or names & {*origin.names}
    ]


def _limits_in(origin: ValueOrigin, now: int, is_own: bool) -> list[Expression]:
    """The constants that gave the present count. One that is further back may be rounded down to it."""
    exact = [value for value, number in origin.settings if number == now]
    larger = [value for value, number in origin.settings if is_literal(value) and (number or 0) > now]
    return exact if exact or is_own else larger


def _with_other_limit(
    sources: SourceIndex, origin: ValueOrigin, limits: list[Expression], now: int, count: int
) -> Iterator[list[Edit]]:
    """The count itself, and then those near it that divide a length which the present one divides."""
    copies = [twin.expression for twin in twins(sources, origin, CORES) if twin.number == now]
    doubled = now * power_of_two_below(Fraction(count, now))
    nearby = (count, doubled, power_of_two_below(Fraction(count)))
    tile_counts = [tile for tile in tile_origins(sources) if tile.power < 0 and tile.is_constant]
    for blocks in dict.fromkeys(int(near) for near in nearby if near == int(near) != now):
        edits = [replaced(value, blocks) for value in (*limits, *copies)]
        # Where a share is cut into a fixed number of tiles, the tile keeps its length, as the plan assumes.
        for tiles in tile_counts[:1]:
            if same_tile := scaled(sources, tiles, Fraction(now, blocks), with_twins=True):
                yield [*edits, *same_tile]
        yield edits
    yield [replaced(value, count) for value in limits]


def constant_shares(behind_count: list[ValueOrigin]) -> list[ValueOrigin]:
    """The constants that say how much work is worth a block, those that are named so first."""
    divisors = [
        origin
        for origin in behind_count
        if origin.power < 0 and origin.is_constant and all(map(is_literal, origin.expressions))
        if not origin.is_named(MEMORY_SIZE) and not origin.is_named(_UNIT)
    ]
    large = (
        origin for origin in divisors if all((number or 0) > LARGEST_UNIT for _, number in origin.settings)
    )
    return [*dict.fromkeys((*(origin for origin in divisors if origin.is_named(_SHARE)), *large))]


def _share_for(sources: SourceIndex, origin: ValueOrigin, now: int, count: int) -> Fraction:
    """The factor for a constant share that gives `count` blocks. The last block may have less."""
    share = max(number or 1 for _, number in origin.settings)
    totals = (length for length in input_lengths(sources) if ceil_div(length, share) == now)
    unit = gcd(share, BLOCK_BYTES) if share > BLOCK_BYTES else 1
    return Fraction(round_up(ceil_div(max(totals, default=share * now), count), unit), share)


def with_other_share(sources: SourceIndex, origin: ValueOrigin, factor: Fraction) -> Iterator[list[Edit]]:
    """A kernel may deal out the work by its own copy of the constant, which is often its tile too."""
    if factor != 1:
        own = [replaced(value, max(1, int(number * factor))) for value, number in origin.settings if number]
        copies = [twin for twin in twins(sources, origin, LENGTH_IN_NAME) if (twin.number or 0) > BLOCK_BYTES]
        yield [*own, *(replaced(value, max(1, int(number * factor))) for value, number in copies if number)]
        yield own
