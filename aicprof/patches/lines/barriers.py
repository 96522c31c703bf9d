"""Tells from the source whether a barrier is needless however often its loop runs."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from aicprof.patches.lines.flags import CALLS
from aicprof.patches.lines.places import Place, places_at
from aicprof.patches.lines.statements import Shape
from aicprof.patches.lines.variables import VectorCall, declared_by, is_pure, may_be_the_same, vector_call
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form

_FEWEST_TRIPS = 3  # with two buffers, the third trip of a loop is the first that uses one again


def has_enough_trips(tree: SourceTree, forms: Sequence[Form]) -> bool:
    """What orders one trip of a loop after another looks needless at a shape with too few trips."""
    program = tree.program
    indices = [index for index, form in enumerate(program.forms) if form in forms]
    blocks = {block.code: block for block in program.blocks}.values()
    most_runs = max(int(np.sum(program.form_counts([block])[indices])) for block in blocks)
    lines = (line for form in forms for line in (form.location, *form.callers))
    return most_runs >= _FEWEST_TRIPS or not any(
        place.statement.loops for line in lines for place in places_at(tree, line)
    )


def require_enough_trips(tree: SourceTree, forms: Sequence[Form]) -> None:
    if not has_enough_trips(tree, forms):
        raise NoPatchError(
            Message(
                "The loop around {location} has fewer than {count} passes at this shape, so a larger shape "
                "may need the call. Run a larger shape.",
                location=forms[0].location,
                count=_FEWEST_TRIPS,
            )
        )


def vector_calls_are_ordered(tree: SourceTree) -> bool:
    """Whether the chip or the compiler makes each Vector call wait for those that it depends on."""
    assert tree.profile.chip is not None
    if tree.profile.chip.architecture.vector_orders_itself:
        return True
    return tree.program.auto_sync and not any("noinline" in text for text in tree.texts.values())


def pipe_of_barrier(place: Place) -> str | None:
    """`V` for a statement that is a barrier on that pipe."""
    statement = place.statement
    is_barrier = statement.shape is Shape.CALL and statement.calls[0].name in CALLS[Kind.PIPE_BARRIER]
    pipe = re.search(r"\bPIPE_(\w+)", place.text)
    return pipe[1] if is_barrier and pipe else None


def is_always_needless(tree: SourceTree, barrier: Place, gone: Collection[Place]) -> bool:
    """For a barrier that the run does not need. Those that are `gone` order nothing."""
    pipe = pipe_of_barrier(barrier)
    if pipe is None:
        return False
    if pipe == "V" and vector_calls_are_ordered(tree):
        return True
    before = _up_to_a_barrier([place for place in reversed(barrier.earlier) if place not in gone], pipe)
    after = _up_to_a_barrier([place for place in barrier.later if place not in gone], pipe)
    if [] in (before, after):
        return True
    if pipe != "V" or before is None or after is None:
        return False
    return not any(may_depend(first, then, barrier) for first in before for then in after)


def may_depend(one: VectorCall, other: VectorCall, place: Place) -> bool:
    """Whether one of the calls may write what the other touches."""
    return any(
        may_be_the_same(writer.dst, tensor, place)
        for writer, user in ((one, other), (other, one))
        for tensor in user.tensors
    )


def does_nothing(place: Place) -> bool:
    """Whether it only gives a name to a value."""
    declared = declared_by(place)
    return declared is not None and is_pure(declared.value)


def _up_to_a_barrier(places: Sequence[Place], pipe: str) -> list[VectorCall] | None:
    """The calls before the first barrier that serves this pipe. None if anything else comes first."""
    calls: list[VectorCall] = []
    for place in places:
        if pipe_of_barrier(place) in (pipe, "ALL"):
            return calls
        if call := vector_call(place):
            calls.append(call)
        elif not does_nothing(place):
            break
    return None
