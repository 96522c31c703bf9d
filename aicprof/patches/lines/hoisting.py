"""Does once what a loop does again in each pass: a Vector call, or a copy from global memory."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.passes import Passes, counting
from aicprof.patches.lines.places import Place, only_call_at, those_that_can
from aicprof.patches.lines.statements import NAME, Shape, Statement
from aicprof.patches.lines.variables import (
    declaration_of,
    grouped,
    is_constant,
    mentions,
    name_of,
    origin_of,
    parameters,
    vector_call,
)
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.copies import LoadOnce


def before_its_loop(tree: SourceTree, place: Place) -> tuple[list[Place], list[Edit]] | None:
    """The statements to remove, and the edits that put the call and its declarations before the loop.

    None if the source does not show that it gives the same in each pass.
    """
    file, statement = place
    passes, call = next(Passes.around(tree, place), None), vector_call(place)
    if not passes or not call or passes.between or passes.may_skip:
        return None
    if passes.changing(", ".join(place.arguments), statement) or any(map(passes.may_write, call.tensors)):
        return None
    needed = sorted({*_declarations_for(place, passes)}, key=lambda line: line.statement.start)
    moved = _if_the_loop_runs(place, passes.loop)
    if not moved or not _have_the_same_meaning([*needed, place], passes):
        return None
    gone = [place]
    for line in reversed(needed):  # in another function, a declaration stays where other lines use it
        users = (user for user in line.later if mentions(user.text, _declared_name(line)))
        if not passes.call or all(user in gone for user in users):
            gone.append(line)
    parts = [*(line.lines for line in needed), moved]
    return gone, [edit for lines in parts for edit in file.before(passes.loop, lines)]


def _if_the_loop_runs(place: Place, loop: Statement) -> list[str] | None:
    """A block of C++ that gets no work may have no buffers."""
    if not isinstance(place.file, CppFile):
        return place.lines
    head = counting(Place(place.file, loop))
    if head is None:
        return None
    if is_constant(head.first) and is_constant(head.end):
        return place.lines
    return [f"if ({head.end} > {head.first}) {{", *(f"\t{line}" for line in place.lines), "}"]


def _have_the_same_meaning(lines: list[Place], passes: Passes) -> bool:
    """Whether each name in the declarations and the call would stand for the same before the loop."""
    file, loop = passes.place.file, passes.loop
    if loop.function is None:
        return False
    outside = file.text[loop.function.start : loop.start] + file.text[loop.end : loop.function.end]
    if any(mentions(outside, _declared_name(line)) for line in lines[:-1]):
        return False
    names = (name for line in lines for name in NAME.findall(line.text))
    return not passes.call or not any(name in passes.given or _is_local(name, passes.call) for name in names)


def _declarations_for(place: Place, passes: Passes) -> Iterator[Place]:
    """Those in the loop, or in the function that it calls, on which the statement depends."""
    for name in NAME.findall(place.text):
        declared = declaration_of(name, place)
        if declared and (passes.call or passes.loop.holds(declared.statement)):
            yield Place(place.file, declared.statement)
            yield from _declarations_for(Place(place.file, declared.statement), passes)


def _declared_name(declaration: Place) -> str:
    return name_of(re.split("[={]", declaration.text)[0])


def _is_local(name: str, place: Place) -> bool:
    """Whether the function of the statement has a variable of this name."""
    file, statement = place
    is_parameter = statement.function is not None and name in parameters(file, statement.function)
    declaration = rf"(?:\w|[^-]>|\w[*&])[ \t]+[*&]?{name}\s*[=;{{:]|,\s*{name}\s*=(?!=)"
    return is_parameter or bool(statement.function and re.search(declaration, file[statement.function]))


def load_once(change: LoadOnce, tree: SourceTree) -> Iterator[list[Edit]]:
    lines = dict.fromkeys(reload.form.location for reload in change.reloads)
    yield [edit for edits in those_that_can(lines, lambda line: _loaded_once(tree, line)) for edit in edits]


def _loaded_once(tree: SourceTree, location: Location) -> list[Edit]:
    """The copy gets an `if`. It keeps its place and its queue calls, so all stays in order."""
    place = only_call_at(tree, location)
    file, statement = place
    is_copy = isinstance(file, CppFile) and statement.calls[0].name in ("DataCopy", "DataCopyPad")
    origin = origin_of(name_of(place.arguments[0]), place) if is_copy else None
    for passes in Passes.around(tree, place) if origin else ():
        condition = _when_to_load(passes)
        if not origin or not condition or any(map(passes.may_write, place.arguments[:2])):
            continue
        comment = f"// In the other passes, the one buffer of {origin.owner} still holds this tile."
        lines = [comment, f"if ({condition}) {{", *(f"\t{line}" for line in place.lines), "}"]
        one_buffer = _with_one_buffer(place, origin.owner) if origin.is_queued else []
        if one_buffer is not None:
            return [*file.replace(statement, lines), *one_buffer]
    raise NoPatchError(
        Message(
            "The source does not show that the buffer at {location} still holds the tile in the next pass.",
            location=location,
        )
    )


def _when_to_load(passes: Passes) -> str | None:
    """In the first pass. If an inner loop chooses the tile, then also whenever that has several passes."""
    file, statement = passes.place
    loops = [passes.loop, *passes.between]
    heads = [head for loop in loops if loop.shape is Shape.LOOP and (head := counting(Place(file, loop)))]
    if len(heads) != len(loops) or len({head.index_name for head in heads}) != len(heads) or passes.may_skip:
        return None
    outer, *inner = heads
    target, *others = passes.place.arguments
    changing = passes.changing(", ".join([*others, target.partition("[")[2]]), statement)
    if not changing <= {head.index_name for head in inner} or passes.changing(outer.first, passes.loop):
        return None
    terms = [_as_seen(f"{outer.index_name} == {outer.first}", passes.loop, passes)]
    for loop, head in zip(passes.between, inner, strict=True):
        if head.first != "0" or passes.changing(head.end, loop):
            return None
        terms.append(_as_seen(f"{grouped(head.end)} > 1", loop, passes))
    return " || ".join(filter(None, terms)) if all(terms) else None


def _as_seen(code: str, loop: Statement, passes: Passes) -> str | None:
    """Code of a loop's head, in the names that the statement has for its variables. None if it lacks one."""
    file, statement = passes.place
    is_in_caller = passes.call is not None and loop.function is not statement.function
    passed = {argument: parameter for parameter, argument in passes.given.items()}
    names = {}
    for name in NAME.findall(code):
        if passes.call and is_in_caller and _is_local(name, passes.call):
            if name not in passed or file.assigned_name(passed[name], statement.function or statement):
                return None
            names[name] = passed[name]
        elif is_in_caller and _is_local(name, passes.place):
            return None
    return NAME.sub(lambda name: names.get(name[0], name[0]), code)


def _with_one_buffer(place: Place, queue: str) -> list[Edit] | None:
    """None if the queue's `InitBuffer` is not in this file."""
    file = place.file
    calls = [call for statement in file.statements if (call := statement.calls_one_of("InitBuffer"))]
    counts = [
        call.arguments[1]
        for call in calls
        if call.arguments[2:] and name_of(file[call.arguments[0]]) == queue
    ]
    return [Edit(file.path, count.start, count.end, "1") for count in counts] if len(counts) == 1 else None
