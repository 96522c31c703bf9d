"""The length of a tile. It is found behind the sizes of the buffers, as a length or as a number of tiles."""

import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from math import gcd

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.buffers import declarations
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import Setting, ValueOrigin, is_literal, origin_of, origins_of, twins
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.writing import as_factor, distinct, replaced, set_outside
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.hardware import BLOCK_BYTES, COPY_PIPES

_TILE = re.compile(
    r"tile|chunk|ub_?(former|factor|block_?num|data_?num)|per_?(loop|iter|pass|step)|split", re.IGNORECASE
)
# What a size is often computed from, but is not the author's to choose: the shape, the types and the chip.
_NOT_A_TILE = re.compile(
    r"total|shape|align|type|core|block_?(dim|num|size|bytes)|buf(fer)?s?_?(num|count)|(ub|l1)_?(size|bytes)"
    r"|^(n|length|size|rows|cols)$",
    re.IGNORECASE,
)
_ROWS = re.compile("row|line|batch|block_?num", re.IGNORECASE)
_MANY_UNITS = 8  # a tile of more blocks than this keeps its alignment; a smaller one is likely rows
_COPIES = ("DataCopy", "data_copy", "data_copy_pad")


def scale_tiles(change: ScaleTiles, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    origins = _likeliest_first(sources)
    reason = set_outside(sources, (origin for origin in origins if origin.is_named(_TILE))) or NoPatchError(
        Message("no constant or line of the tiling was found that sets the length of a tile")
    )
    yield from distinct(_ways(sources, origins, Fraction(change.growth).limit_denominator()), reason)


def _ways(sources: SourceIndex, origins: list[ValueOrigin], growth: Fraction) -> Iterator[list[Edit]]:
    behind_sizes = {expression for origin in origins for expression in origin.expressions}
    for origin in origins:
        factor = growth**origin.power
        edits = [_scaled(sources, origin, setting, factor) for setting in origin.settings]
        if not edits or None in edits:
            continue
        own = [edit for edit in edits if edit]
        # A host may cut the shares with its own copy of the length. Without it, only some shapes still work.
        copies = (twin for twin in twins(sources, origin, _TILE) if twin.expression not in behind_sizes)
        yield [*own, *filter(None, (_scaled(sources, origin, copy, factor) for copy in copies))]
        yield own


def _likeliest_first(sources: SourceIndex) -> list[ValueOrigin]:
    program = sources.tree.program
    declared = declarations(sources, program.buffers)
    counts = {origin_of(sources, count).expressions for _, count, _ in declared if count}
    lines = dict.fromkeys(form.location for form in program.forms if form.pipe in COPY_PIPES)
    copied = (call.argument(2, "count") for line in lines for call in sources.calls_at(line, _COPIES))
    sizes = [declaration.size for declaration in declared] or [count for count in copied if count]
    origins: dict[frozenset[Expression], ValueOrigin] = {}
    uses = Counter[frozenset[Expression]]()
    for size in dict.fromkeys(sizes):
        for origin in origins_of(sources, size):
            is_set = not any(expression.is_variable for expression in origin.expressions)
            may_be_tile = origin.is_named(_TILE) or not origin.is_named(_NOT_A_TILE)
            if origin.names and is_set and may_be_tile and origin.expressions not in counts:
                origins.setdefault(origin.expressions, origin)
                uses[origin.expressions] += 1

    named = [origin for origin in origins.values() if origin.is_named(_TILE)]
    # Under another name, what is computed is likely the shape, and a small number a unit or a factor.
    large = [
        origin
        for origin in origins.values()
        if origin.power > 0 and all((number or 0) > BLOCK_BYTES for _, number in origin.settings)
    ]
    likely = named or large
    literal = [origin for origin in likely if all(map(is_literal, origin.expressions))]
    # Of those that are computed, a length that is far back comes first, as most else follows from it.
    computed = [origin for origin in reversed(likely) if origin not in literal]
    return [
        *sorted(literal, key=lambda origin: -uses[origin.expressions]),
        *sorted(computed, key=lambda origin: (-origin.power, -uses[origin.expressions])),
    ]


def _scaled(sources: SourceIndex, origin: ValueOrigin, setting: Setting, factor: Fraction) -> Edit | None:
    """None if the value is a constant that the factor does not divide."""
    expression, number = setting
    if number is not None and (number * factor).denominator != 1:
        return None
    if number is not None and is_literal(expression):
        scaled, unit = int(number * factor), gcd(number, BLOCK_BYTES)
        return replaced(expression, scaled // unit * unit if scaled > _MANY_UNITS * unit else scaled)
    text, over = as_factor(sources, expression), "//" if is_python(expression.path) else "/"
    if factor.denominator == 1:
        return replaced(expression, f"{text} * {factor}")
    if factor.numerator != 1:
        return None
    divisor = factor.denominator
    if number is not None:
        return replaced(expression, f"{text} {over} {divisor}")
    # What is computed is rounded up, so that it never becomes 0, and it keeps its alignment.
    times = "" if origin.power < 0 or origin.is_named(_ROWS) else f" * {BLOCK_BYTES}"
    if expression.word == "*" and expression.operands[0].word == "/":  # length / unit * unit
        text, times = sources.text_of(expression.operands[0]), f" * {_last_factor(sources, expression)}"
    elif times:
        divisor *= BLOCK_BYTES
    return replaced(expression, f"({text} + {divisor - 1}) {over} {divisor}{times}")


def _last_factor(sources: SourceIndex, product: Expression) -> str:
    factor = product.operands[1]
    return f"({sources.text_of(factor)})" if factor.kind == "operator" else as_factor(sources, factor)
