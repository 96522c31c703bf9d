"""The length of a tile. It is found behind the sizes of the buffers, as a length or as a number of tiles."""

import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from math import floor, gcd, log2

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.buffers import declarations
from aicprof.patches.values.chip_figures import MEMORY_SIZE, less_ub
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import (
    Setting,
    ValueOrigin,
    is_division,
    is_literal,
    origin_of,
    origins_of,
    twins,
)
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.writing import as_factor, distinct, replaced, set_outside
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.hardware import BLOCK_BYTES, COPY_PIPES

NO_TILE = Message("no constant or line of the tiling was found that sets the length of a tile")
ROWS = re.compile("row|line|batch|block_?num", re.IGNORECASE)
_TILE = re.compile(
    r"tile|chunk|ub_?(former|factor|block_?num|data_?num)|per_?(loop|iter|pass|step)", re.IGNORECASE
)
_SPLIT = re.compile("split", re.IGNORECASE)  # of a share into tiles, but often of a tensor into halves
LENGTH_IN_NAME = re.compile(rf"{_TILE.pattern}|elem|(per|each)_?(core|block)", re.IGNORECASE)
# What a size is often computed from, but is not the author's to choose: the shape, the types and the chip.
_NOT_A_TILE = re.compile(
    r"total|shape|align|type|core|block_?(dim|num|size|bytes)|buf(fer)?s?_?(num|count)|(ub|l1)_?(size|bytes)"
    r"|^(n|length|size|rows|cols)$",
    re.IGNORECASE,
)
_SHAPE = re.compile(r"total|shape|^GetDim$|^(n|length|size|rows|cols)$", re.IGNORECASE)
_STEP = re.compile(r"\+=\s*(?:\w+(?:->|\.))*(\w+)\s*[;)]")
_MANY_UNITS = 8  # a tile of more blocks than this keeps its alignment; a smaller one is likely rows
LARGEST_UNIT = 512  # a line of memory: a constant up to this may be an alignment
ELEMENT_BYTES = (2, 4, 1)  # the likeliest first
_COPIES = ("DataCopy", "data_copy", "data_copy_pad")


def scale_tiles(change: ScaleTiles, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    origins = tile_origins(sources)
    named = (origin for origin in origins if origin.is_named(_TILE))
    reason = set_outside(sources, named) or NoPatchError(NO_TILE)
    yield from distinct(_ways(sources, origins, Fraction(change.growth).limit_denominator()), reason)


def _ways(sources: SourceIndex, origins: list[ValueOrigin], growth: Fraction) -> Iterator[list[Edit]]:
    def of_origin(origin: ValueOrigin) -> Iterator[list[Edit]]:
        for near in (growth, *_nearby(origin, growth)):
            yield scaled(sources, origin, near**origin.power, with_twins=True)
        yield scaled(sources, origin, growth**origin.power)

    # Less UB is surer than a part of what is computed from it, as the host then rounds in its own way.
    constants = [origin for origin in origins[:1] if origin.is_constant]
    for origin in constants:
        yield from of_origin(origin)
    if growth.numerator == 1:
        yield less_ub(sources, _behind_lengths(sources), growth)
    for origin in origins[len(constants) :]:
        yield from of_origin(origin)


def _nearby(origin: ValueOrigin, growth: Fraction) -> list[Fraction]:
    """Smaller growths, for a kernel whose tiles must divide its length evenly."""
    if origin.power < 0 and origin.is_constant:
        tiles = gcd(*(number or 0 for _, number in origin.settings))
        return [Fraction(near) for near in range(int(growth), 1, -1) if tiles % near == 0][:1]
    return [power_of_two_below(growth)] if growth > 1 else []


def power_of_two_below(number: Fraction) -> Fraction:
    """The largest one that is not above it."""
    return Fraction(2) ** floor(log2(number))


def scaled(
    sources: SourceIndex, origin: ValueOrigin, factor: Fraction, with_twins: bool = False
) -> list[Edit]:
    """The edits that multiply a value. There are none if the factor does not divide a constant of it."""
    edits = [_scaled(sources, origin, setting, factor) for setting in origin.settings]
    if None in edits or factor == 1:
        return []
    if with_twins:
        # A host may cut the shares with its own copy of the length. Without it, only some shapes still work.
        is_large = all((number or 0) > LARGEST_UNIT for _, number in origin.settings)
        paths = {value.path for value in origin.expressions}
        others = {
            value for other in tile_origins(sources) for value in other.expressions if value.path in paths
        }
        copies = twins(sources, origin, LENGTH_IN_NAME if is_large else _TILE)
        edits += [_scaled(sources, origin, copy, factor) for copy in copies if copy.expression not in others]
    return [edit for edit in edits if edit]


def _behind_lengths(sources: SourceIndex) -> list[ValueOrigin]:
    """The origins of the sizes of the buffers, and of the lengths of the copies. One may come many times."""
    program = sources.tree.program
    lengths: list[Expression | None] = [size for _, _, size in declarations(sources, program.buffers)]
    lines = dict.fromkeys(form.location for form in program.forms if form.pipe in COPY_PIPES)
    lengths += [call.argument(2, "count") for line in lines for call in sources.calls_at(line, _COPIES)]
    paths = {sources.tree.path_of(line) for line in lines}
    for call in sources.calls("DataCopyExtParams", "DataCopyParams"):
        lengths += [length for length in call.arguments[1:2] if length.path in paths]
    return [origin for length in dict.fromkeys(lengths) if length for origin in origins_of(sources, length)]


def tile_origins(sources: SourceIndex) -> list[ValueOrigin]:
    """The values that may set the tile, the likeliest first: by their names, or by what they are used for."""
    declared = declarations(sources, sources.tree.program.buffers)
    counts = {origin_of(sources, count).expressions for _, count, _ in declared if count}
    origins: dict[frozenset[Expression], ValueOrigin] = {}
    uses = Counter[frozenset[Expression]]()
    copies = (form for form in sources.tree.program.forms if form.pipe in COPY_PIPES)
    copied_bytes = {operand.total_bytes for form in copies for operand in form.operands} - {0}
    for whole in _behind_lengths(sources):
        origin = _as_copied(_without_tails(sources, whole), copied_bytes)
        is_set = not any(expression.is_variable for expression in origin.expressions)
        if origin.names and is_set and origin.expressions not in counts:
            known = origins.setdefault(origin.expressions, origin)
            origins[origin.expressions] = known._replace(names=(*dict.fromkeys(known.names + origin.names),))
            uses[origin.expressions] += 1

    def in_order(likely: list[ValueOrigin]) -> list[ValueOrigin]:
        literal = [origin for origin in likely if all(map(is_literal, origin.expressions))]
        # Of those that are computed, a length that is far back comes first, as most else follows from it.
        computed = [origin for origin in reversed(likely) if origin not in literal]
        return [
            *sorted(literal, key=lambda origin: -uses[origin.expressions]),
            *sorted(computed, key=lambda origin: (-origin.power, -uses[origin.expressions])),
        ]

    named = [origin for origin in origins.values() if origin.is_named(_TILE)]
    lengths = [origin for origin in origins.values() if origin.power > 0 and origin not in named]
    cutters = _names_that_cut(sources)
    cutting = [origin for origin in lengths if cutters & {*origin.names} and _is_chosen(sources, origin)]
    # With no other sign, what is computed is likely the shape, and a small number a unit or a factor.
    large = [
        origin
        for origin in lengths
        if not origin.is_named(_NOT_A_TILE)
        and all((number or 0) > BLOCK_BYTES for _, number in origin.settings)
    ]
    splits = [origin for origin in origins.values() if origin.is_named(_SPLIT)]
    likely = [*in_order(named), *in_order(cutting)] or in_order(large)
    return [*dict.fromkeys((*likely, *in_order(splits)))]


def _as_copied(origin: ValueOrigin, copied_bytes: set[int]) -> ValueOrigin:
    """Of constants for several types, chips or variants, those that a copy of this run shows to be in use."""
    used = tuple(
        setting
        for setting in origin.settings
        if any((setting.number or 0) * element_bytes in copied_bytes for element_bytes in ELEMENT_BYTES)
    )
    return origin._replace(settings=used) if used and origin.is_constant and origin.power > 0 else origin


def _without_tails(sources: SourceIndex, origin: ValueOrigin) -> ValueOrigin:
    """A length is the tile or, in the last pass, what is left. That follows from the tile."""

    def is_tail(value: Expression) -> bool:
        behind = (origin_of(sources, part).expressions for part in value.walk() if part.is_variable)
        return value.word in ("%", "-") and any(values & origin.expressions - {value} for values in behind)

    settings = tuple(setting for setting in origin.settings if not is_tail(setting.expression))
    return origin._replace(settings=settings or origin.settings)


def _names_that_cut(sources: SourceIndex) -> set[str]:
    """The variables that something is divided by, or that a loop steps by."""
    names = {name for text in sources.tree.texts.values() for name in _STEP.findall(text)}
    names |= {call.arguments[2].word for call in sources.calls("range") if len(call.arguments) == 3}
    return names | {part.operands[1].word for part in sources.expressions() if is_division(part)}


def _is_chosen(sources: SourceIndex, origin: ValueOrigin) -> bool:
    """Whether the author chose this length, as a large constant or as what fits in UB."""
    if not origin.is_constant:
        return is_part_of_memory(sources, origin, may_depend_on_shape=True)
    least = LARGEST_UNIT if origin.is_named(_NOT_A_TILE) else BLOCK_BYTES
    is_large = all((number or 0) > least for _, number in origin.settings)
    return is_large and not origin.is_named(_SHAPE) and not origin.is_named(MEMORY_SIZE)


def is_part_of_memory(sources: SourceIndex, origin: ValueOrigin, may_depend_on_shape: bool = False) -> bool:
    """Whether it is computed from the size of a local memory."""
    behind = [other for value in origin.expressions for other in origins_of(sources, value)]
    words = (part.word for other in behind for value in other.expressions for part in value.walk())
    if origin.is_named(MEMORY_SIZE) or (not may_depend_on_shape and any(map(_SHAPE.search, words))):
        return False
    return any(other.power > 0 and other.is_named(MEMORY_SIZE) for other in behind)


def _scaled(sources: SourceIndex, origin: ValueOrigin, setting: Setting, factor: Fraction) -> Edit | None:
    """None if the value is a constant that the factor does not divide."""
    expression, number = setting
    if number is not None and (number * factor).denominator != 1:
        return None
    if number is not None and is_literal(expression):
        length, unit = int(number * factor), gcd(number, BLOCK_BYTES)
        return replaced(expression, length // unit * unit if length > _MANY_UNITS * unit else length)
    text, over = as_factor(sources, expression), "//" if is_python(expression.path) else "/"
    if factor.denominator == 1:
        return replaced(expression, f"{text} * {factor}")
    if factor.numerator != 1:
        return None
    divisor = factor.denominator
    if number is not None:
        return replaced(expression, f"{text} {over} {divisor}")
    # What is computed is rounded up, so that it never becomes 0, and it keeps its alignment.
    times = "" if origin.power < 0 or origin.is_named(ROWS) else f" * {BLOCK_BYTES}"
    if expression.word == "*" and expression.operands[0].word == "/":  # length / unit * unit
        text, times = sources.text_of(expression.operands[0]), f" * {_last_factor(sources, expression)}"
    elif times:
        divisor *= BLOCK_BYTES
    return replaced(expression, f"({text} + {divisor - 1}) {over} {divisor}{times}")


def _last_factor(sources: SourceIndex, product: Expression) -> str:
    factor = product.operands[1]
    return f"({sources.text_of(factor)})" if factor.kind == "operator" else as_factor(sources, factor)
