"""The number of buffers in a queue, and their size."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.chip_figures import MEMORY_SIZE, less_ub
from aicprof.patches.values.facts import CallInSource, Expression
from aicprof.patches.values.origins import ValueOrigin, is_literal, number_of, origin_of, origins_of, twins
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.writing import distinct, replaced
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.queues import SetBuffers, ShrinkAndDouble
from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.program import Buffer

_COUNT_IN_NAME = {"single": 1, "double": 2, "triple": 3}
_BUFFER_COUNT = re.compile(r"buf(fer)?s?_?(num|count|cnt)|num_?buf", re.IGNORECASE)


class BufferCall(NamedTuple):
    """The arguments that make a buffer. Only a queue has a `number`. `size` is in elements in Python."""

    buffer: Buffer
    number: Expression | None
    size: Expression


def declarations(sources: SourceIndex, buffers: Iterable[Buffer]) -> list[BufferCall]:
    """A line that makes several buffers gives each of its calls to each of them."""
    found = []
    for buffer in buffers:
        for call in sources.calls_at(buffer.location, ("InitBuffer", "queue", "buffer")):
            count, size = _count_and_size(call)
            if size and (count is not None) == (buffer.kind == "queue"):
                found.append(BufferCall(buffer, count, size))
    return found


def _count_and_size(call: CallInSource) -> tuple[Expression | None, Expression | None]:
    if call.name == "queue" or (call.name == "InitBuffer" and call.argument(2)):
        return call.argument(1, "buffers"), call.argument(2, "size")
    return None, call.argument(1, "size")


def set_buffers(change: SetBuffers, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    lines, full = set(change.lines), {memory.memory for memory in change.full}
    chosen = [
        queue
        for queue in _queues(sources)
        if (queue.location in lines or not lines) and queue.memory not in full and queue.count != change.count
    ]
    reason = NoPatchError(Message("the queues have that many buffers already"))
    ways = list(_ways_to_count(sources, chosen, change.count))
    if room := _room_for(sources, chosen, change.count):
        ways.insert(0, [*ways[0], *room])
    yield from distinct(ways, reason)


def _room_for(sources: SourceIndex, queues: list[Buffer], count: int) -> list[Edit]:
    """Less UB for a host that sizes the buffers from it and does not know of the new count.

    More buffers may fit in this run, and still overflow with a wider type or a larger shape.
    """
    declared = _required(sources, queues)
    behind = [origin for declaration in declared for origin in origins_of(sources, declaration.size)]
    counts = [origin_of(sources, declaration.number) for declaration in declared if declaration.number]
    follows = _counts_in_host(sources, queues, counts) or any(
        origin.expressions & number.expressions for origin in behind for number in counts
    )
    now = min((queue.count for queue in queues), default=count)
    if follows or now >= count or not any(origin.is_named(MEMORY_SIZE) for origin in behind):
        return []
    return less_ub(sources, behind, Fraction(now, count))


def shrink_and_double(change: ShrinkAndDouble, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    size_at: dict[Location, int] = {}
    for declared, size_bytes in change.sizes:
        size_at[declared.location] = max(size_at.get(declared.location, 0), round_up(size_bytes, BLOCK_BYTES))
    shrinking = [buffer for buffer in sources.tree.program.buffers if buffer.location in size_at]
    shares = {
        declaration: Fraction(size_at[declaration.buffer.location], declaration.buffer.size_bytes)
        for declaration in _required(sources, shrinking)
    }
    single = [queue for queue in _queues(sources) if queue.count == 1]
    counts = list(_ways_to_count(sources, single, 2))
    ways = ([*sizes, *count] for sizes in _ways_to_shrink(sources, shares) for count in counts if sizes)
    reason = Message("the sizes of these buffers are computed, so a smaller number would fit only this shape")
    yield from distinct(ways, NoPatchError(reason, change.lines[0]))


def _queues(sources: SourceIndex) -> list[Buffer]:
    return [buffer for buffer in sources.tree.program.buffers if buffer.kind == "queue"]


def _required(sources: SourceIndex, buffers: list[Buffer]) -> list[BufferCall]:
    found = declarations(sources, buffers)
    for buffer in buffers:
        if not any(declaration.buffer == buffer for declaration in found):
            reason = Message("the call that makes this buffer is in a macro, or outside your files")
            raise NoPatchError(reason, buffer.location)
    return found


def _ways_to_count(sources: SourceIndex, queues: list[Buffer], count: int) -> Iterator[list[Edit]]:
    """Changes the constant that the calls name, or only their arguments. A queue's depth need not change."""
    arguments = {declaration.number for declaration in _required(sources, queues) if declaration.number}
    origins = [origin_of(sources, argument) for argument in arguments]
    at_calls = [replaced(argument, count) for argument in arguments]
    at_origins = [replaced(setting.expression, count) for origin in origins for setting in origin.settings]
    if in_host := _counts_in_host(sources, queues, origins):
        yield [*at_origins, *(replaced(copy, count) for copy in in_host)]
    if not all(origin.is_constant for origin in origins):
        yield at_calls
    elif _changes_more(sources, queues, origins, count):
        yield from (at_calls, at_origins)
    else:
        yield from (at_origins, at_calls)


def _counts_in_host(
    sources: SourceIndex, queues: list[Buffer], origins: list[ValueOrigin]
) -> set[Expression]:
    """The copies of these counts by which a host divides UB. Without them, a larger shape overflows."""
    if not all(origin.is_constant for origin in origins):
        return set()
    copies = {twin.expression for origin in origins for twin in twins(sources, origin, _BUFFER_COUNT)}
    found = set()
    for declaration in declarations(sources, queues):
        behind_size = origins_of(sources, declaration.size)
        if any(origin.is_named(MEMORY_SIZE) for origin in behind_size):
            found |= {value for origin in behind_size if origin.power < 0 for value in origin.expressions}
    return found & copies


def _changes_more(sources: SourceIndex, queues: list[Buffer], origins: list[ValueOrigin], count: int) -> bool:
    """Whether a new value of these constants would change other queues or the tile, or belie their names."""
    names = " ".join(name.lower() for origin in origins for name in origin.names)
    if any(word in names and number != count for word, number in _COUNT_IN_NAME.items()):
        return True
    constants = {expression for origin in origins for expression in origin.expressions}
    for buffer, argument, size in declarations(sources, _queues(sources)):
        is_left = buffer not in queues and buffer.count != count
        if is_left and argument and constants & origin_of(sources, argument).expressions:
            return True
        behind_size = origins_of(sources, size)
        # A tile that is a share of the memory must follow the count, or it overflows at a larger shape.
        is_share = any(origin.is_named(MEMORY_SIZE) for origin in behind_size)
        if not is_share and any(constants & origin.expressions for origin in behind_size):
            return True
    return False


def _ways_to_shrink(sources: SourceIndex, shares: dict[BufferCall, Fraction]) -> Iterator[list[Edit]]:
    """Lowers a constant that all the sizes grow with, so that its checks follow, or else each size."""
    behind = [origins_of(sources, declaration.size) for declaration in shares]
    if not all(map(_is_fixed, behind)):
        every = [origin for origins in behind for origin in origins]
        if any(origin.is_named(MEMORY_SIZE) for origin in every):
            yield less_ub(sources, every, Fraction(1, 2))
        return
    common = [
        origin
        for origin in behind[0]
        if origin.power > 0 and origin.names and all(map(is_literal, origin.expressions))
        if all(origin.expressions in (other.expressions for other in origins) for origins in behind)
    ]
    share = max(shares.values())
    if common:
        largest = max(common, key=lambda origin: max(number or 0 for _, number in origin.settings))
        yield [replaced(value, ceil(number * share)) for value, number in largest.settings if number]
    sizes: dict[Expression, int] = {}
    for (buffer, _, size), share in shares.items():
        before = number_of(sources, size) if is_python(size.path) else buffer.size_bytes
        if before is None:
            return
        sizes[size] = ceil(before * share)
    yield [replaced(size, number) for size, number in sizes.items()]


def _is_fixed(origins: list[ValueOrigin]) -> bool:
    """Whether a size is made of constants alone."""
    expressions = (expression for origin in origins for expression in origin.expressions)
    return not any(origin.outside for origin in origins) and all(
        expression.kind in ("number", "operator") or (expression.kind == "call" and expression.operands)
        for expression in expressions
    )
