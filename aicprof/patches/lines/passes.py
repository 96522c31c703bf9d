"""What stays the same from one pass of a loop to the next, as far as the source shows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from aicprof.patches.lines.places import Place, own_files
from aicprof.patches.lines.statements import NAME, Shape, Statement, TextRange
from aicprof.patches.lines.variables import (
    CALLED,
    calls_of,
    declaration_of,
    is_pure,
    keeps_its_value,
    mentions,
    name_of,
    origin_of,
    parameters,
    vector_call,
)
from aicprof.patches.rewriting import SourceTree

_HEAD = re.compile(
    r"for\s*\(\s*\w+\s+(?P<index>\w+)\s*=\s*(?P<first>\w+)\s*;\s*(?P=index)\s*<\s*"
    r"(?P<end>(?:[^;&|?<>=]|->|<\w+>)+?)\s*;\s*(?:\+\+(?P=index)|(?P=index)\+\+|(?P=index)\s*\+=\s*1)\s*\)"
)
_COPIES = ("DataCopy", "DataCopyPad", "data_copy", "data_copy_pad")


class Counting(NamedTuple):
    """`for (int index = first; index < end; ++index)`, whose body leaves `index` alone."""

    index_name: str
    first: str
    end: str


def counting(loop: Place) -> Counting | None:
    head = _HEAD.match(loop.text)
    if not head or not is_pure(head["end"]):
        return None
    body = TextRange(loop.statement.start + head.end(), loop.statement.end)
    if loop.file.assigned_name(f"{head['index']} {head['first']} {head['end']}", body):
        return None
    return Counting(head["index"], head["first"], head["end"])


class Passes:
    """A `loop` around a statement. If it is in another function, `call` leads from it to the statement."""

    def __init__(self, tree: SourceTree, place: Place, loop: Statement, call: Place | None) -> None:
        self._tree, self._file = tree, place.file
        self.place, self.loop, self.call = place, loop, call

    @classmethod
    def around(cls, tree: SourceTree, place: Place) -> Iterator["Passes"]:
        """The innermost first. Those of a caller count if it is the only one, and of the same object."""
        file, statement = place
        yield from (cls(tree, place, loop, None) for loop in statement.loops)
        calls = [*calls_of(file, statement.function)] if statement.function else []
        if len(calls) == 1 and statement.function and calls[0].statement.shape is Shape.CALL:
            is_plain = calls[0].statement.calls[0].receiver in ("", "this->")
            if is_plain and len(calls[0].arguments) == len(parameters(file, statement.function)):
                yield from (cls(tree, place, loop, calls[0]) for loop in calls[0].statement.loops)

    @property
    def between(self) -> list[Statement]:
        """The branches and loops between the loop and the statement."""
        own = [*self.place.statement.around()]
        if self.call:
            own = [outer for outer in own if outer.function is self.place.statement.function]
            own += self.call.statement.around()
        return own[: own.index(self.loop)]

    @property
    def may_skip(self) -> bool:
        """Whether a pass may end before it reaches the statement."""
        statement = self.place.statement
        before = self._file.text[self.loop.start : (self.call or self.place).statement.start]
        if self.call and statement.function:
            before += self._file.text[statement.function.start : statement.start]
        return any(mentions(before, word) for word in ("break", "continue", "goto", "return"))

    @cached_property
    def given(self) -> dict[str, str]:
        """The argument of `call` for each parameter."""
        function = self.place.statement.function
        if not self.call or not function:
            return {}
        return dict(zip(parameters(self._file, function), self.call.arguments, strict=True))

    def changing(self, code: str, at: Statement) -> set[str]:
        """What may give the code of a statement another value in another pass: variables, or the code."""
        if not is_pure(code):
            return {code}
        found: set[str] = set()
        is_in_callee = self.call is not None and at.function is self.place.statement.function
        for name in NAME.findall(code):
            declared = declaration_of(name, Place(self._file, at))
            if name in self._given_by_reference:
                found.add(name)
            elif declared and (is_in_callee or self.loop.holds(declared.statement)):
                is_fixed = keeps_its_value(self._file, declared)
                found |= self.changing(declared.value, declared.statement) if is_fixed else {name}
            elif self.call and at.function and is_in_callee and name in self.given:
                is_fixed = not self._file.assigned_name(name, at.function)
                found |= self.changing(self.given[name], self.call.statement) if is_fixed else {name}
            elif any(file.assigned_name(name, part) for file, part in self._code[: 1 if declared else None]):
                found.add(name)
        return found

    def may_write(self, tensor: str) -> bool:
        """Whether another statement of the loop may write this tensor, or another of the same buffer."""
        names = {name_of(tensor)}
        origin = origin_of(name_of(tensor), self.place)
        if origin:
            owner = re.escape(origin.owner)
            names |= {origin.owner, *re.findall(rf"(\w+)\s*=\s*(?:this->)?{owner}\.", self._file.text)}
        return any(
            _may_write(place, names, origin.owner if origin else None)
            for place in self._statements
            if place != self.place and not place.statement.children
        )

    @cached_property
    def _code(self) -> list[Place]:
        """The loop, and then each function that it may reach."""
        functions = defaultdict[str, list[Place]](list)
        for file in own_files(self._tree):
            for statement in file.statements:
                if statement.shape is Shape.DEFINITION and statement.calls:
                    functions[statement.calls[-1].name].append(Place(file, statement))
        reached = [Place(self._file, self.loop)]
        for part in reached:  # it grows meanwhile
            for name in dict.fromkeys(CALLED.findall(part.text)):
                reached += functions.pop(name, [])
        return reached

    @cached_property
    def _statements(self) -> list[Place]:
        return [
            Place(file, statement)
            for file, part in self._code
            for statement in file.statements
            if part.start <= statement.start < part.end
        ]

    @cached_property
    def _given_by_reference(self) -> set[str]:
        references = {
            (function.calls[-1].name, position)
            for file, function in self._code[1:]
            for position, span in enumerate(function.calls[-1].arguments)
            if "&" in file[span] and not mentions(file[span], "const")
        }
        return {
            name_of(file[span])
            for file, statement in self._statements
            for call in (statement.calls if statement.shape is not Shape.DEFINITION else ())
            for position, span in enumerate(call.arguments)
            if (call.name, position) in references
        }


def _may_write(place: Place, names: Collection[str], owner: str | None) -> bool:
    if not any(mentions(place.text, name) for name in names):
        return False
    first_call = place.statement.calls[0] if place.statement.calls else None
    if vector_call(place) or (first_call and first_call.name in _COPIES):
        return name_of(place.arguments[0]) in names
    return not first_call or name_of(first_call.receiver) != owner
