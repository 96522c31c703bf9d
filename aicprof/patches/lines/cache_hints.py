"""Lets the copies of a global tensor go past L2."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.places import Place, own_files, places_at
from aicprof.patches.lines.statements import NAME, Shape, WrittenCall
from aicprof.patches.lines.variables import name_of, parameters
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.copies import BypassL2
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Buffer, Form
from aicprof.profiler.model.traffic import named

_SET_ADDRESS = "SetGlobalBuffer"
# The call that gives Matmul a tensor, by the position that its copies fill.
_GIVEN_TO_MATMUL = {"A1": "SetTensorA", "B1": "SetTensorB", "C1": "SetBias"}


def bypass_l2(change: BypassL2, tree: SourceTree) -> Iterator[list[Edit]]:
    program = tree.program
    copies = {
        (form.location, form.callers, operand.buffer): form
        for form in program.forms
        for operand in form.operands
        if form.pipe in COPY_PIPES and operand.buffer in change.buffers and not operand.bypasses_l2
    }
    edits = []
    for (location, _, index), form in copies.items():
        buffer = program.buffers[index]
        hints = (
            _python_hint(tree, form, buffer) if location.file.endswith(".py") else _hints(tree, form, buffer)
        )
        if not hints:
            raise NoPatchError(
                Message(
                    "The tensor through which {location} reads {buffer} was not found in your files.",
                    location=location,
                    buffer=named(buffer),
                )
            )
        edits += hints
    yield [*dict.fromkeys(edits)]


def _python_hint(tree: SourceTree, form: Form, buffer: Buffer) -> list[Edit]:
    """The buffer has the name of the kernel's parameter, which gets the hint before any slice is taken."""
    for file, statement in places_at(tree, (form.location, *form.callers)[-1]):
        kernel = statement.function
        if kernel and buffer.name in parameters(file, kernel):
            first = next(child for child in kernel.children if not file[child].startswith(('"', "'")))
            return file.before(
                first, [f"{buffer.name}.set_l2_cache_hint({file.api}CacheMode.CACHE_MODE_DISABLE)"]
            )
    return []


def _hints(tree: SourceTree, form: Form, buffer: Buffer) -> list[Edit]:
    """The hint is kept in the tensor's address, so it follows each call that sets that address."""
    setters = [
        Place(file, statement)
        for file in own_files(tree)
        if isinstance(file, CppFile)
        for statement in file.statements
        if statement.shape is Shape.CALL and statement.calls[0].name == _SET_ADDRESS
    ]
    chosen = [
        setter for setter in setters if buffer.name in NAME.findall(setter.text.partition(_SET_ADDRESS)[2])
    ]
    if source := _source_of(tree, form):
        user, name = source
        own = [setter for setter in setters if name_of(setter.statement.calls[0].receiver) == name]
        chosen = _nearest(own, user) or chosen
    edits = []
    for file, statement in chosen:
        tensor = statement.calls[0].receiver
        edits += file.after(statement, [f"{tensor}SetL2CacheHint({file.api}CacheMode::CACHE_MODE_DISABLE);"])
    return edits


def _source_of(tree: SourceTree, form: Form) -> tuple[Place, str] | None:
    """Follows the source of a copy outwards, through parameters, to where it has a name of its own."""
    position, callee = 1, form.op
    if form.is_of_matmul:
        target = tree.program.buffers[form.operands[0].buffer]
        if target.name not in _GIVEN_TO_MATMUL:
            return None
        position, callee = 0, _GIVEN_TO_MATMUL[target.name]
    for line in (form.location, *form.callers):
        found = _call_at(tree, line, callee, position)
        if found is None or (function := found[0].statement.function) is None:
            return None
        place, call = found
        name = name_of(place.file[call.arguments[position]])
        if alias := re.search(rf"\b{name}\s*=\s*([\w.>-]+)\s*[\[;]", place.file[function]):
            name = name_of(alias[1])
        names = parameters(place.file, function)
        if name not in names:
            return place, name
        position, callee = names.index(name), function.calls[-1].name
    return None


def _call_at(tree: SourceTree, line: Location, name: str, position: int) -> tuple[Place, WrittenCall] | None:
    """The call that has an argument at this position. Matmul gets its tensors before the line that copies."""
    places = places_at(tree, line)
    if places and name in _GIVEN_TO_MATMUL.values():
        file = places[0].file
        giving = [Place(file, statement) for statement in file.statements if statement.calls_one_of(name)]
        places = _nearest(giving, places[0])
    calls = [(at, call) for at in places for call in at.statement.calls if len(call.arguments) > position]
    return min(calls, key=lambda found: found[1].name != name, default=None)


def _nearest(places: list[Place], user: Place) -> list[Place]:
    """Those in the user's function, or else in its class, or else in its file, or else all."""
    for scope in user.statement.around():
        if scope.shape is Shape.DEFINITION and (own := [at for at in places if scope.holds(at.statement)]):
            return own
    return [place for place in places if place.file is user.file] or places
