"""The ways to write a change, from the rewriters of its parts."""

import itertools
from collections.abc import Callable, Iterator

from aicprof.patches import lines, values
from aicprof.patches.rewriting import NoPatchError, Rewriter, SourceTree, Way
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.banks import MoveOperands
from aicprof.profiler.edits.barriers import DropSync, NarrowBarrier, ReduceSync
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.copies import BypassL2, LoadOnce
from aicprof.profiler.edits.queues import SetBuffers, ShrinkAndDouble

REWRITERS: dict[type[Change], Rewriter] = values.REWRITERS | lines.REWRITERS
NOT_AN_EDIT = Message("It takes new code that aicprof cannot write, so it stays advice.")

_MOST_WAYS_OF_A_PART = 3
# These change when and where values are, and never which ones are added first.
_KEEP_EVERY_BIT = (
    SetBuffers,
    ShrinkAndDouble,
    DropSync,
    NarrowBarrier,
    ReduceSync,
    BypassL2,
    MoveOperands,
    LoadOnce,
)


def may_reorder_sums(change: Change) -> bool:
    return not all(isinstance(part, _KEEP_EVERY_BIT) for part in change.parts)


def has_rewriters(change: Change) -> bool:
    return all(_rewriter_of(part) for part in change.parts)


def ways_of(
    change: Change, tree: SourceTree, on_command_line: Callable[[Change], Iterator[Way]]
) -> Iterator[Way]:
    """The likeliest first. Raises `NoPatchError` if a part has none."""

    def of_part(part: Change) -> Iterator[Way]:
        yield from on_command_line(part)  # such a value would override that of the source
        if rewriter := _rewriter_of(part):
            yield from rewriter(part, tree)
        else:
            raise NoPatchError(NOT_AN_EDIT)

    if len(change.parts) == 1:
        yield from of_part(change)
        return
    of_parts = [_first_few(of_part(part)) for part in change.parts]
    if not all(of_parts):
        return
    likeliest = [ways[0] for ways in of_parts]
    yield [*itertools.chain(*likeliest)]
    for rank in range(1, _MOST_WAYS_OF_A_PART):  # one part at a time, as all combinations are too many
        for place, ways in enumerate(of_parts):
            if rank < len(ways):
                yield [*itertools.chain(*likeliest[:place], ways[rank], *likeliest[place + 1 :])]


def _rewriter_of(change: Change) -> Rewriter | None:
    return next((REWRITERS[kind] for kind in type(change).__mro__ if kind in REWRITERS), None)


def _first_few(ways: Iterator[Way]) -> list[Way]:
    """A rewriter may give up after it has found some."""
    found: list[Way] = []
    try:
        for way in itertools.islice(ways, _MOST_WAYS_OF_A_PART):
            found.append(way)
    except NoPatchError:
        if not found:
            raise
    return found
