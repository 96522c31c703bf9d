"""Removes a Vector call that changes nothing, or moves it out of a loop.

A run shows that a call is needless for one input. It goes only if the source shows that for all inputs.
"""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.places import Place, places_at, removal, require_own
from aicprof.patches.lines.statements import Shape, Statement
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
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

# A number, which may be in a cast: `1.0f`, `(half)1` or `static_cast<T>(0)`.
_LITERAL = re.compile(r"(?:\([\w:]+\)|[\w:.<>]+\()?\s*[\d.]+[fFuU]?\s*\)?")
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
    removed: dict[Place, list[Edit]] = {}  # with the edits that put it elsewhere
    refusals = []
    for call in calls:
        if CallSite.of(call.form) in change.sites:
            try:
                place = _statement_of(tree, call.form.location, needed_lines)
                removed[place] = _in_its_place(call, place)
            except NoPatchError as refusal:
                refusals.append(refusal)
    if refusals and not removed:
        raise refusals[0]
    if removed:
        yield [*(edit for edits in removed.values() for edit in edits), *removal(removed)]


def _statement_of(tree: SourceTree, location: Location, needed_lines: set[Location]) -> Place:
    require_own(tree, location)
    places = places_at(tree, location)
    if location in needed_lines or len(places) != 1 or places[0].statement.shape is not Shape.CALL:
        raise NoPatchError(
            Message("The line {location} also makes calls that are needed.", location=location)
        )
    return places[0]


def _in_its_place(call: NeedlessCall, place: Place) -> list[Edit]:
    """The edits that go with the statement's removal. Raises if it must stay."""
    file, statement = place
    location, arguments = call.form.location, _arguments(place, statement)
    match call.why:
        case Why.NEUTRAL if len(arguments) > _SCALAR and _LITERAL.fullmatch(arguments[_SCALAR]):
            if arguments[0] == arguments[1]:
                return []
        case Why.OVERWRITTEN:
            later = statement.body[statement.body.index(statement) + 1 :]
            others = (_arguments(place, other) for other in later if other.shape is Shape.CALL)
            if any(other[:1] == arguments[:1] and other[-1:] == arguments[-1:] for other in others):
                return []
        case Why.INVARIANT if statement.parent and statement.parent.shape is Shape.LOOP:
            if not file.assigned_name(" ".join(arguments), statement.parent):
                return file.before(statement.parent, [" ".join(place.text.split())])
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


def _arguments(place: Place, statement: Statement) -> list[str]:
    return [place.file[span] for span in statement.calls[0].arguments]
