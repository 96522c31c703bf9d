"""Removes the barriers and flags that order nothing, and puts flags in place of a barrier on all pipes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.barriers import is_always_needless, require_enough_trips
from aicprof.patches.lines.flags import CALLS, FETCHES, ways_to_order
from aicprof.patches.lines.places import Place, places_at, removal, require_own, those_that_can
from aicprof.patches.lines.statements import NAME, Shape
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.barriers import DropSync, NarrowBarrier
from aicprof.profiler.hazards.needless import waits_and_sets
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form


def drop_sync(change: DropSync, tree: SourceTree) -> Iterator[list[Edit]]:
    """A call that cannot be removed stays, with those that must go together with it. The others go."""
    forms, sets_of = tree.program.forms, _sets_by_wait(tree)
    groups = defaultdict[Message, set[tuple[Location, str]]](set)  # what goes together has one advice
    for hazard in change.needless:
        groups[hazard.advice].add((hazard.location, hazard.sync))
    calls = {form: (form.location, Action(form, form.role).name) for form in forms if form.kind in CALLS}
    places: list[Place] = []

    def drop(group: set[tuple[Location, str]]) -> None:
        named = [form for form, call in calls.items() if call in group]
        dropped = {*named, *(its_set for wait in named for its_set in sets_of[wait])}
        own = [place for form in calls if form in dropped for place in _to_drop(tree, form, dropped)]
        if len({*own}) != 1 or not is_always_needless(tree, own[0], places):
            require_enough_trips(tree, named)
        _require_no_other_partner(tree, own, named[0])
        places.extend(own)

    those_that_can(groups.values(), drop)
    yield removal([*places, *_unused_fetches(places)])


def narrow_barrier(change: NarrowBarrier, tree: SourceTree) -> Iterator[list[Edit]]:
    program, location = tree.program, change.location
    barriers = [
        form
        for form in program.forms
        if form.kind is Kind.PIPE_BARRIER and form.pipe is None and form.location == location
    ]
    require_enough_trips(tree, barriers)
    places = [*dict.fromkeys(place for form in barriers for place in _to_drop(tree, form, barriers))]
    if not places:
        raise _not_a_statement(location)
    if not change.orders:
        yield removal(places)
        return
    ways = [*zip(*(ways_to_order(program, place, change.orders) for place in places), strict=False)]
    if not ways:
        raise NoPatchError(Message("No event id is free for a flag at {location}.", location=location))
    for way in ways:
        replaced = zip(places, way, strict=True)
        yield [edit for (file, statement), lines in replaced for edit in file.replace(statement, lines)]


def _sets_by_wait(tree: SourceTree) -> dict[Form, set[Form]]:
    program, sets_of = tree.program, defaultdict[Form, set[Form]](set)
    assert tree.profile.chip is not None
    lowering = Lowering(program, tree.profile.chip)
    for steps in {lowering.steps(block) for block in program.blocks}:
        for wait, its_set in waits_and_sets(steps):
            sets_of[lowering.actions[wait].form].add(lowering.actions[its_set].form)
    return sets_of


def _require_no_other_partner(tree: SourceTree, places: Sequence[Place], wait: Form) -> None:
    """A set or a wait in a branch that did not run may belong to these, and would then hang the kernel."""
    if wait.flag is None or len({(file, statement.body_start) for file, statement in places}) == 1:
        return
    lines = {form.location for form in tree.program.forms if form.flag}
    ran = {place for line in lines for place in places_at(tree, line)}
    for file in dict.fromkeys(place.file for place in places):
        for statement in file.statements:
            place = Place(file, statement)
            is_flag = statement.calls_one_of(*CALLS[Kind.SET_FLAG], *CALLS[Kind.WAIT_FLAG])
            if is_flag and place not in ran and _names_its_pipes(place, wait):
                raise NoPatchError(
                    Message(
                        "Line {line} did not run, but may use the same flag as {location} at another shape.",
                        line=file.line_of(statement),
                        location=wait.location,
                    )
                )


def _to_drop(tree: SourceTree, form: Form, dropped: Collection[Form]) -> list[Place]:
    """The statements that make this call and no call that must stay.

    Where a function that only synchronises serves other pipes too, that is the call of the function.
    """
    require_own(tree, form.location)
    own = [
        place
        for place in places_at(tree, form.location)
        if place.statement.shape is Shape.CALL and place.statement.calls[0].name in CALLS[form.kind]
    ]
    if not own:
        raise _not_a_statement(form.location)
    kept = [other for other in tree.program.forms if other not in dropped]
    if spelt := [place for place in own if _names_its_pipes(place, form)]:
        return spelt
    if not any(other.location == form.location and other.kind is form.kind for other in kept):
        return own
    function = own[0].statement.function
    known = (*FETCHES, *(name for names in CALLS.values() for name in names))
    if form.callers and function and all(child.calls_one_of(*known) for child in function.children):
        caller = form.callers[0]
        calls = [place for place in places_at(tree, caller) if place.statement.shape is Shape.CALL]
        if len(calls) == 1 and not any(caller in other.callers for other in kept):
            return calls
    raise NoPatchError(
        Message("The line {location} also makes calls that are needed.", location=form.location)
    )


def _names_its_pipes(place: Place, form: Form) -> bool:
    if form.flag:
        source, target = form.flag.source.name, form.flag.target.name
        return bool(re.search(rf"\b{source}_{target}\b|\bPIPE_{source}\s*,\s*PIPE_{target}\b", place.text))
    return bool(re.search(rf"\bPIPE_{form.pipe.name if form.pipe else 'ALL'}\b", place.text))


def _not_a_statement(location: Location) -> NoPatchError:
    return NoPatchError(
        Message(
            "The call at {location} is no statement of its own: it is in a macro or in another call.",
            location=location,
        )
    )


def _unused_fetches(removed: Sequence[Place]) -> Iterator[Place]:
    """The declarations of event ids that only the removed statements use."""
    for file in dict.fromkeys(place.file for place in removed):
        own = {place.statement for place in removed if place.file is file}
        for statement in file.statements:
            declared = statement.calls_one_of(*FETCHES) and re.match(r"[\w: ]*?(\w+) *=", file[statement])
            if not (declared and statement.parent and statement.shape is Shape.SIMPLE):
                continue
            is_declaration = declared.start(1) > 0 or file.path.suffix == ".py"
            scope = statement.parent if declared.start(1) else statement.function or statement.parent
            uses = sum(NAME.findall(file[gone]).count(declared[1]) for gone in own if scope.holds(gone))
            if is_declaration and uses and NAME.findall(file[scope]).count(declared[1]) == uses + 1:
                yield Place(file, statement)
