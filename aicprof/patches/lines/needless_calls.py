"""Removes a Vector call that changes nothing, or moves it out of a loop.

A run shows that a call is needless for one input. It goes only if the source shows that for all inputs.
"""

from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.hoisting import before_its_loop
from aicprof.patches.lines.places import Place, only_call_at, removal, those_that_can
from aicprof.patches.lines.statements import Shape
from aicprof.patches.lines.variables import LITERAL
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.needless_calls import (
    CallSite,
    DropNeedlessCalls,
    NeedlessCall,
    Why,
    needless_calls,
)
from aicprof.profiler.model.kinds import Kind

_SCALAR = 2  # its place among the arguments


def drop_needless_calls(change: DropNeedlessCalls, tree: SourceTree) -> Iterator[list[Edit]]:
    """A call that cannot be removed stays. The others go."""
    program = tree.program
    assert tree.profile.chip is not None
    calls = needless_calls(Editor(program, tree.profile.chip))
    needless_sites = {CallSite.of(call.form) for call in calls}
    needed_lines = {
        form.location
        for form in program.forms
        if form.kind is Kind.VECTOR and CallSite.of(form) not in needless_sites
    }

    def without(call: NeedlessCall) -> tuple[list[Place], list[Edit]]:
        location = call.form.location
        if location in needed_lines:
            raise NoPatchError(
                Message("The line {location} also makes calls that are needed.", location=location)
            )
        return _without(tree, call, only_call_at(tree, location))

    results = those_that_can((call for call in calls if CallSite.of(call.form) in change.sites), without)
    if results:
        gone = dict.fromkeys(place for places, _ in results for place in places)
        yield [*dict.fromkeys(edit for _, edits in results for edit in edits), *removal(gone)]


def _without(tree: SourceTree, call: NeedlessCall, place: Place) -> tuple[list[Place], list[Edit]]:
    """The statements to remove, and the edits that put them elsewhere. Raises if the call must stay."""
    location, arguments = call.form.location, place.arguments
    match call.why:
        case Why.NEUTRAL if len(arguments) > _SCALAR and LITERAL.fullmatch(arguments[_SCALAR]):
            if arguments[0] == arguments[1]:
                return [place], []
        case Why.OVERWRITTEN:
            others = (other.arguments for other in place.later if other.statement.shape is Shape.CALL)
            if any(other[:1] == arguments[:1] and other[-1:] == arguments[-1:] for other in others):
                return [place], []
        case Why.INVARIANT if move := before_its_loop(tree, place):
            return move
    if call.why in (Why.INVARIANT, Why.ONLY_COPIES):
        raise NoPatchError(
            Message("Other lines must change too before the call at {location} can go.", location=location)
        )
    raise NoPatchError(
        Message(
            "The call at {location} is needless in this run, but another shape or scalar may need it.",
            location=location,
        )
    )
