"""Adds the flag or the barrier whose lack is a race."""

from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.flags import CALLS, barrier_on, ways_to_order
from aicprof.patches.lines.places import Place, places_at
from aicprof.patches.lines.statements import Shape
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.barriers import PipeOrder
from aicprof.profiler.model.hardware import HardEvent
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind


def rewrite_race(hazard: Hazard, tree: SourceTree) -> Iterator[list[Edit]]:
    """The ways are: the wait that a set lacks, a new flag or a barrier on one pipe, and a barrier on all."""
    if not hazard.sync:
        raise NoPatchError(
            Message("The race is between cores. Where they can wait for each other is for you to decide.")
        )
    place, unconditional = _before_later_access(hazard, tree)
    file, statement = place
    for its_set in _sets_with_no_wait(hazard.sync, tree):
        name = its_set.statement.calls[0].name
        wait_name = CALLS[Kind.WAIT_FLAG][CALLS[Kind.SET_FLAG].index(name)]
        wait = " ".join(its_set.text.replace(name, wait_name, 1).split())
        yield file.before(statement, [wait])
        yield its_set.file.after(its_set.statement, [wait])
    order = PipeOrder.of_event(hazard.sync)
    if order.source is order.target or hazard.sync in HardEvent.__members__:
        for at in dict.fromkeys((unconditional, place)):
            for lines in ways_to_order(tree.program, at, [order]):
                yield file.before(at.statement, lines)
    yield file.before(statement, [barrier_on(file, "ALL")])


def _before_later_access(hazard: Hazard, tree: SourceTree) -> tuple[Place, Place]:
    """The statement that leads to the later access, in the innermost function that makes both.

    It is the whole loop around that access if the earlier one is outside, so that the wait is made once.
    The second place is before such a branch too, where the flag also serves shapes that take another branch.
    """
    earlier_path = [*reversed(hazard.other_callers), hazard.other_location]
    later_path = [*reversed(hazard.callers), hazard.location]
    pairs = [*zip(earlier_path, later_path, strict=False)]
    parting = next((index for index, (first, then) in enumerate(pairs) if first != then), len(pairs) - 1)
    for earlier_line, later_line in reversed(pairs[: parting + 1]):
        places = [place for place in places_at(tree, later_line) if place.statement.function]
        if not places:
            continue
        file, statement = places[-1] if earlier_line == later_line else places[0]
        earlier = [place.statement for place in places_at(tree, earlier_line)]
        outermost = statement
        for outer in statement.around():
            if outer.shape is Shape.DEFINITION or any(map(outer.holds, earlier)):
                break
            outermost = outer
            if outer.shape is Shape.LOOP:
                statement = outer
        return Place(file, statement), Place(file, outermost)
    raise NoPatchError(Message("{location} is not in one of your own files.", location=hazard.location))


def _sets_with_no_wait(event: str, tree: SourceTree) -> Iterator[Place]:
    for hazard in tree.profile.hazards or ():
        if hazard.kind == "flag-left-set" and hazard.sync == f"{Kind.SET_FLAG.op} {event}":
            for place in places_at(tree, hazard.location):
                statement = place.statement
                if statement.shape is Shape.CALL and statement.calls[0].name in CALLS[Kind.SET_FLAG]:
                    yield place
