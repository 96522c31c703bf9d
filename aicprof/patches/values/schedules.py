"""The order of the tiles of C, and how far one kind of core works ahead, where a constant sets them."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.origins import number_of
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.writing import distinct, replaced, with_numbers
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.bands import OrderInBands
from aicprof.profiler.edits.stages import AskAhead, RunAhead, StartNextTile

_SWIZZLE = re.compile(r"\w*BlockSwizzle\w*<>")
_DIRECTIONS = 0, 1  # of catlass: bands of rows of C, and bands of columns
_SLOTS = re.compile(r"workspace_?(stage|slot|buf|depth)|(cv|pipeline)_?(stage|depth|parall)", re.IGNORECASE)
_NO_COUNT = re.compile(r"size|bytes|len|offset|idx|index|id_?$", re.IGNORECASE)
_LEAD = re.compile(r"ahead|pre_?launch|preload_?(n$|num|times)", re.IGNORECASE)
_MOST_SLOTS = 8  # a larger number counts something else, as there are few flags between cores


def order_in_bands(change: OrderInBands, tree: SourceTree) -> Iterator[Way]:
    """A block swizzle takes the panels of a band, and the side. The run shows which side is right."""
    sources = SourceIndex(tree)
    swizzles = [
        call.arguments[:2]
        for facts in sources.facts.values()
        for call in facts.calls
        if _SWIZZLE.fullmatch(call.name) and len(call.arguments) >= 2
        if number_of(sources, call.arguments[0])
    ]

    def way(direction: int) -> list[Edit]:
        edits = with_numbers(sources, {panels: change.panels for panels, _ in swizzles})
        sides = (side for _, side in swizzles if sources.text_of(side) != str(direction))
        return edits + [replaced(side, direction) for side in sides]

    reason = Message("no block swizzle was found that sets the order of the tiles, so it takes new code")
    ways = map(way, _DIRECTIONS) if change.panels else ()  # that is 0 unless the change was simulated
    yield from distinct(ways, NoPatchError(reason, change.location))


def work_ahead(change: RunAhead | StartNextTile | AskAhead, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    slots, lead = _one_more(sources, _SLOTS, least=1), _one_more(sources, _LEAD, least=0)
    ways = [slots] if isinstance(change, RunAhead) else [lead, lead + slots] if lead else []
    reason = Message("no constant was found that says how far the cores work ahead, so it takes new code")
    yield from distinct(ways, NoPatchError(reason, change.location))


def _one_more(sources: SourceIndex, pattern: re.Pattern[str], least: int) -> list[Edit]:
    """Raises each small number with such a name, as a kernel and its host may each have one."""
    edits = []
    for target, value, _ in sources.assignments():
        if value.kind == "number" and pattern.search(target.word) and not _NO_COUNT.search(target.word):
            given = sources.given(target)
            number = int(value.word) if given is None else given
            if least <= number < _MOST_SLOTS:
                edits.append(replaced(value, number + 1))
    return edits
