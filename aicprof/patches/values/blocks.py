"""The number of blocks of a launch. It changes where it is set, so that each block's share follows it."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.facts import LAUNCH, Expression
from aicprof.patches.values.origins import ValueOrigin, is_literal, origins_of, twins
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.writing import capped, distinct, replaced, set_outside
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.tiling import SetBlocks
from aicprof.profiler.model.hardware import CoreKind

_CORES = re.compile(r"core(s|_?(num|count|cnt))|block_?(dim|num)|num_?blocks|ai[vc]_?num", re.IGNORECASE)
_SHARE = re.compile(r"per_?(core|block)|(core|block)_?(len|former|factor|rows)", re.IGNORECASE)
_ASKS_THE_CHIP = re.compile(r"GetCoreNum\w*")
_FROM_MATMUL = re.compile("^usedCoreNum$")
_SETTERS = ("SetBlockDim", "SetNumBlocks")


def set_blocks(change: SetBlocks, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    calls = sources.calls_at(change.location, (LAUNCH,)) or list(sources.calls(*_SETTERS))
    behind = [origins_of(sources, call.arguments[0]) for call in calls if call.arguments]
    if any(origins[0].is_named(_FROM_MATMUL) for origins in behind):  # its tiler shares out the work
        tilers = (call for call in sources.calls("SetDim") if len(call.arguments) == 1)
        behind = [origins_of(sources, call.arguments[0]) for call in tilers] or behind
    if not behind:
        raise NoPatchError(
            Message("no launch or SetBlockDim in your files sets the number of blocks: give it with --blocks")
        )
    reason = set_outside(sources, (origins[0] for origins in behind)) or NoPatchError(
        Message("the number of blocks is computed from the shape, and no constant was found that limits it"),
        sources.location_of(calls[0].arguments[0]),
    )
    yield from distinct(_ways(sources, behind, _blocks_now(sources, change), change.count), reason)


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
    rising = (origin for origin in every if origin.power > 0)
    limits = [origin for origin in rising if origin in own or origin.is_named(_CORES) or not origin.names]
    for origin in limits:
        literals = [
            value for value, number in origin.settings if _is_limit(value, number, now, origin in own)
        ]
        if literals:
            copies = [twin.expression for twin in twins(sources, origin, _CORES) if twin.number == now]
            yield [replaced(value, count) for value in (*literals, *copies)]
            yield [replaced(value, count) for value in literals]
    if count < now:
        queries = (value for origin in every if origin.power > 0 for value in _core_counts(origin))
        yield [edit for value in queries for edit in capped(sources, value, count)]
        settings = (setting for origin in own for setting in origin.settings)
        yield [edit for value, number in settings if number is None for edit in capped(sources, value, count)]
    for origin in every:  # the elements that a block takes
        if origin.power < 0 and origin.is_named(_SHARE) and all(map(is_literal, origin.expressions)):
            shares = [(value, number * now) for value, number in origin.settings if number]
            if all(total % count == 0 for _, total in shares):
                yield [replaced(value, total // count) for value, total in shares]


def _is_limit(value: Expression, number: int | None, now: int, is_own: bool) -> bool:
    """Whether this constant gave the present count. One that is further back may be rounded down to it."""
    if number is None:
        return False
    return number == now or (is_literal(value) and number > now and not is_own)


def _core_counts(origin: ValueOrigin) -> Iterator[Expression]:
    """The settings that are the chip's number of cores: a call, or a variable that a call has filled."""
    for value in origin.expressions:
        if _ASKS_THE_CHIP.fullmatch(value.word) or (value.is_variable and _CORES.search(value.word)):
            yield value
