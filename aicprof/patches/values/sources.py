"""Finds what sets a variable, across the user's files."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path

from aicprof.patches.rewriting import SourceTree
from aicprof.patches.values.cpp_facts import cpp_facts
from aicprof.patches.values.facts import Assignment, CallInSource, Expression, Facts, Local
from aicprof.patches.values.python_facts import python_facts
from aicprof.profiler.base.location import Location

_MAIN = "main"  # `-D` gives its parameters, in Python


def is_python(path: Path) -> bool:
    return path.suffix == ".py"


@functools.lru_cache(maxsize=256)
def _facts_of(path: Path, text: str) -> Facts:
    return python_facts(path, text) if is_python(path) else cpp_facts(path, text)


class SourceIndex:
    """Names are matched without their types, so an answer is likely and not certain. A run then checks it."""

    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self.facts = {path: _facts_of(path, text) for path, text in tree.texts.items()}
        self.numbers: dict[Expression, int | None] = {}  # the expressions that have been worked out
        self._settings: dict[Expression, list[Expression]] = {}
        self._assignments: dict[str, list[Assignment]] = {}
        self._corrections: dict[str, list[Assignment]] = {}
        self._calls: dict[str, list[CallInSource]] = {}
        for assignment in self.assignments():
            if assignment.is_correction:
                self._corrections.setdefault(assignment.target.word, []).append(assignment)
            elif not _is_zero(assignment.value):
                self._assignments.setdefault(assignment.target.word, []).append(assignment)
        for facts in self.facts.values():
            for call in facts.calls:
                self._calls.setdefault(call.name, []).append(call)

    def text_of(self, expression: Expression) -> str:
        return self.tree.texts[expression.path][expression.start : expression.end]

    def location_of(self, expression: Expression) -> Location:
        names = (name for name, path in self.tree.paths.items() if path == expression.path)
        return Location(next(names, expression.path.name), self._line(expression.path, expression.start))

    def calls(self, *names: str) -> Iterator[CallInSource]:
        return (call for name in names for call in self._calls.get(name, ()))

    def calls_at(self, location: Location, names: Collection[str]) -> list[CallInSource]:
        """The calls with one of these names that touch a line."""
        path = self.tree.path_of(location)
        if path is None or path not in self.facts:
            return []
        return [
            call
            for call in self.facts[path].calls
            if call.name in names
            and self._line(path, call.start) <= location.line <= self._line(path, call.end)
        ]

    def assignments(self) -> Iterator[Assignment]:
        return (assignment for facts in self.facts.values() for assignment in facts.assignments)

    def expressions(self) -> Iterator[Expression]:
        """All that is assigned or passed, with its parts. One may come several times."""
        for facts in self.facts.values():
            assigned = (assignment.value for assignment in facts.assignments)
            passed = (argument for call in facts.calls for argument in call.arguments)
            for value in (*assigned, *passed):
                yield from value.walk()

    def limits(self, variable: Expression) -> Iterator[Expression]:
        """What a variable is held to, as by `if (n > most) n = most` or `n = min(n, most)`."""
        local = self.facts[variable.path].local_of(variable)
        for target, value, _ in self._corrections.get(variable.word, ()):
            is_same = self.facts[target.path].local_of(target) == local
            if is_same and (local is None or target.path == variable.path):
                bounds = value.operands if value.word.lower() in ("min", "max") else (value,)
                for bound in bounds:
                    if bound.kind == "number" or (bound.is_variable and bound.word != variable.word):
                        yield bound

    def results_of(self, call: Expression) -> list[Expression]:
        """What the user's function of that name returns."""
        return [result for facts in self.facts.values() for result in facts.results.get(call.word, ())]

    def given(self, variable: Expression) -> int | None:
        """The number that `-D` gives to a variable, in place of what the source says."""
        value = str(self.tree.params.get(variable.word, ""))
        if not value.isdecimal() or variable.kind == "field":
            return None
        local = self.facts[variable.path].local_of(variable)
        parameter = local.parameter if local else None
        if is_python(variable.path):
            return int(value) if parameter and parameter.function == _MAIN else None
        return None if parameter else int(value)

    def settings(self, variable: Expression) -> list[Expression]:
        """The values that a variable is given, without its corrections and a first value of 0."""
        if variable not in self._settings:
            self._settings[variable] = self._find_settings(variable)
        return self._settings[variable]

    def _find_settings(self, variable: Expression) -> list[Expression]:
        local = self.facts[variable.path].local_of(variable)
        if local:
            values = [
                *self._assigned_to(local, variable.path, variable.start),
                *self._outputs(local, variable),
            ]
            values += self._arguments(local, variable.path)
        elif variable.kind == "field":
            values = self._of_field(variable.word) or self._of_global(variable)
        else:
            values = self._of_global(variable) or self._of_field(variable.word)
        return [value for value in dict.fromkeys(values) if not _is_zero(value)]

    def _assigned_to(self, local: Local, path: Path, before: int) -> Iterator[Expression]:
        for target, value, _ in self._assignments.get(local.name, ()):
            if target.path == path and value.end <= before and self.facts[path].local_of(target) == local:
                yield value

    def _arguments(self, local: Local, path: Path) -> Iterator[Expression]:
        if parameter := local.parameter:
            calls = (
                call for call in self.calls(parameter.function) if len(call.arguments) in parameter.arity
            )
            passed = [call.argument(parameter.position, local.name) for call in calls]
            yield from (argument for argument in passed if argument)
            is_main = is_python(path) and parameter.function == _MAIN
            if parameter.default and (is_main or not passed or None in passed):
                yield parameter.default

    def _outputs(self, local: Local, variable: Expression) -> Iterator[Expression]:
        """What the functions assign that take the variable by reference."""
        own = self.facts[variable.path]
        passed = {
            (call.name, position)
            for call in own.calls
            if local.start <= call.start and call.end <= variable.start
            for position, argument in enumerate(call.arguments)
            if (argument.kind, argument.word) == ("name", local.name)
        }
        if not passed:
            return
        for path, facts in self.facts.items():
            for output in facts.locals:
                parameter = output.parameter
                if (
                    parameter
                    and parameter.is_reference
                    and (parameter.function, parameter.position) in passed
                ):
                    yield from self._assigned_to(output, path, output.end)

    def _of_field(self, name: str) -> list[Expression]:
        values = [value for target, value, _ in self._assignments.get(name, ()) if target.kind == "field"]
        for facts in self.facts.values():
            for record, fields in facts.records.items():
                if name in fields:
                    passed = (call.argument(fields.index(name), name) for call in self.calls(record))
                    values += [argument for argument in passed if argument]
        return values

    def _of_global(self, variable: Expression) -> list[Expression]:
        """The values of a member or a global. Those in its own class come first, then those in its file."""
        owner = self.facts[variable.path].owner_at(variable.start)
        by_distance: dict[tuple[bool, bool], list[Expression]] = {}
        for target, value, _ in self._assignments.get(variable.word, ()):
            facts = self.facts[target.path]
            if target.kind != "field" and facts.local_of(target) is None:
                is_in_class = owner is not None and facts.owner_at(target.start) == owner
                distance = not is_in_class, not is_in_class and target.path != variable.path
                by_distance.setdefault(distance, []).append(value)
        return by_distance[min(by_distance)] if by_distance else []

    def _line(self, path: Path, offset: int) -> int:
        return self.tree.texts[path].count("\n", 0, offset) + 1


def _is_zero(value: Expression) -> bool:
    return (value.kind, value.word) == ("number", "0")
