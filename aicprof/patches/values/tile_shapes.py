"""The sides of a tile of C, where template arguments or constants give them to the basic calls."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.facts import CallInSource, Expression
from aicprof.patches.values.origins import is_literal, number_of
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.writing import distinct, replaced, with_numbers
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.matmul.smaller_tiles import CutTilesOfC

_NAMES_A_TILE = re.compile(r"\busing\s+\w*L[01]\w*\s*=")
_NUMBER_AS_A_TYPE = re.compile(r"((?:\w+::)*(?:_|Int<))(\d+)(>?)")  # `_128` and `Int<128>`
_CONSTANTS = [re.compile(rf"(base|tile|block)_?{side}|{side}_?(base|tile)", re.IGNORECASE) for side in "mn"]


def cut_tiles_of_c(change: CutTilesOfC, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    shapes = [call for call in sources.calls("GemmShape<>", "Shape<>") if _is_of_a_tile(sources, call)]
    in_shapes, in_constants = dict[Expression, int](), dict[Expression, int]()
    for side, (length, before) in enumerate(zip(change.sides, change.before, strict=True)):
        if length < before:
            in_shapes |= {shape.arguments[side]: length for shape in shapes}
            in_constants |= {
                value: length
                for target, value, _ in sources.assignments()
                if _CONSTANTS[side].fullmatch(target.word) and is_literal(value)
            }
    ways = _lowered(sources, in_shapes), _lowered(sources, in_constants)
    reason = Message("no tile shape or constant was found that sets the sides of a tile of C")
    yield from distinct(ways, NoPatchError(reason, change.location))


def _is_of_a_tile(sources: SourceIndex, shape: CallInSource) -> bool:
    """Whether it has M, N and K, and stands in a line such as `using L1TileShape = ...`."""
    if len(shape.arguments) != len("MNK"):
        return False
    text = sources.tree.texts[shape.arguments[0].path]
    return bool(_NAMES_A_TILE.search(text, text.rfind(";", 0, shape.start) + 1, shape.start))


def _lowered(sources: SourceIndex, lengths: dict[Expression, int]) -> list[Edit]:
    edits, numbers = [], {}
    for value, length in lengths.items():
        if typed := _NUMBER_AS_A_TYPE.fullmatch(sources.text_of(value)):
            if int(typed[2]) > length:
                edits.append(replaced(value, f"{typed[1]}{length}{typed[3]}"))
        elif (number_of(sources, value) or 0) > length:
            numbers[value] = length
    return edits + with_numbers(sources, numbers)
