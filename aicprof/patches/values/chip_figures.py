"""A host asks for the chip's cores and the size of its UB. Given less of either, all its tiling follows."""

import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.places import parsed
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.origins import ValueOrigin
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.writing import capped
from aicprof.profiler.model.hardware import ceil_div

CORES = re.compile(r"core(s|_?(num|count|cnt))|block_?(dim|num)|num_?blocks|ai[vc]_?num", re.IGNORECASE)
MEMORY_SIZE = re.compile(r"(ub|l1|mem)_?(size|bytes|capacity)", re.IGNORECASE)
_ASKS_FOR_CORES = re.compile(r"GetCoreNum\w*")
_TENSOR = re.compile(r"\b[a-z]+\d*:(\d+(?:x\d+)*)")
_USES_CONTEXT = re.compile(
    r"(?<![\w.>])(\w+)->(?:GetInput(?:Shape|Desc|Tensor)|SetBlockDim|GetPlatformInfo)\("
)
_TAKES_CONTEXT = re.compile(r"TilingContext\s*\*\s*(?:const\s+)?(\w+)")


def input_lengths(sources: SourceIndex) -> list[int]:
    """The elements of each tensor that an operator was given, in order."""
    given = sources.tree.profile.source.params.values()
    shapes = (shape for value in given for shape in _TENSOR.findall(str(value)))
    return [math.prod(map(int, shape.split("x"))) for shape in shapes]


def elements_at(sources: SourceIndex, place: Expression) -> str | None:
    """The C++ for the elements of the largest input, if the shapes can be asked for there."""
    lengths, context = input_lengths(sources), _context_at(sources, place)
    if not lengths or context is None:
        return None
    return f"{context}->GetInputShape({lengths.index(max(lengths))})->GetStorageShape().GetShapeSize()"


def core_counts(sources: SourceIndex, origins: Iterable[ValueOrigin]) -> list[Expression]:
    """The chip's number of cores among these origins: a call, or a variable that a call has filled.

    If the search did not get that far, it is each value that asks for the Vector cores.
    """
    values = [value for origin in origins if origin.power > 0 for value in origin.expressions]
    return [
        value
        for value in values
        if _ASKS_FOR_CORES.fullmatch(value.word) or (value.is_variable and CORES.search(value.word))
    ] or [value for value in sources.expressions() if value.word == "GetCoreNumAiv"]


def fewer_cores(sources: SourceIndex, counts: list[Expression], most: int) -> Iterator[list[Edit]]:
    """A fixed cap would slow down large shapes, so one that grows with the largest input comes first."""
    if lengths := input_lengths(sources):
        edits, per_core = [], max(1, ceil_div(max(lengths), most))
        for value, kind in {use for count in counts for use in _uses_in_tiling(sources, count)}:
            elements = elements_at(sources, value)
            edits += capped(sources, value, f"std::max<int64_t>({most}, {elements} / {per_core})", kind)
        yield edits
    yield [edit for count in counts for edit in capped(sources, count, most)]


def _uses_in_tiling(sources: SourceIndex, count: Expression) -> Iterator[tuple[Expression, str]]:
    """The places that have both this count and the shapes, each with the type that it must keep.

    A count that is asked for before any shape is known gets there through the compile info.
    """
    if _context_at(sources, count):
        yield count, "uint32_t"
        return
    fields = {target.word for target, value, _ in sources.assignments() if value == count}
    assigned = {value for _, value, _ in sources.assignments()}
    for value in sources.expressions():
        text = sources.text_of(value)
        is_read = value.kind == "field" and value.word in fields and "compile" in text.lower()
        if is_read and _context_at(sources, value):
            yield value, "uint32_t" if value in assigned else f"decltype({text})"


def _context_at(sources: SourceIndex, place: Expression) -> str | None:
    """The name of the `TilingContext` that can be used there: a parameter, or a member of the class."""
    text, facts = sources.tree.texts[place.path], sources.facts[place.path]

    def is_local(name: str, offset: int) -> bool:
        return facts.local_of(place._replace(kind="name", word=name, start=offset)) is not None

    for match in _TAKES_CONTEXT.finditer(text):
        local = facts.local_of(place._replace(kind="name", word=match[1]))
        if local and match.start(1) <= local.start <= match.end() + 1:
            return match[1]
    if owner := facts.owner_at(place.start):
        for match in _USES_CONTEXT.finditer(text):
            is_member = facts.owner_at(match.start()) == owner and not is_local(match[1], match.start())
            if is_member and not is_local(match[1], place.start):
                return match[1]
    return None


def less_ub(sources: SourceIndex, origins: Iterable[ValueOrigin], part: Fraction) -> list[Edit]:
    """Gives the host a part of UB where it asks for its size. Calls behind these origins are preferred."""
    names = {name for origin in origins for name in origin.names}
    calls = [
        call
        for call in sources.calls("GetCoreMemSize")
        if len(call.arguments) == 2 and call.arguments[0].word == "UB"
    ]
    edits = []
    for call in [call for call in calls if call.arguments[1].word in names] or calls:
        size = call.arguments[1]
        name = sources.text_of(size)
        line = f"{name} /= {part.denominator};"
        if part.numerator > 1:
            line = f"{name} = {name} / {part.denominator} * {part.numerator};"
        file = parsed(size.path, sources.tree.texts[size.path])
        edits += file.after(file.statement_at(call.start), [line])
    return edits
