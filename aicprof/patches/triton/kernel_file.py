"""The places where a Triton kernel's own file sets a value, and the edits that change it there."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError
from aicprof.patches.triton.python_values import PythonSource, called_name, defaults_of, number_of
from aicprof.profiler.base.messages import Message

_SHAPING_CALLS = ("arange", "zeros", "full")


class TritonFile:
    """`constexprs` are those of the run. They tell which `triton.Config` was chosen."""

    def __init__(self, path: Path, text: str, name: str, constexprs: Mapping[str, object]) -> None:
        self._source, self._name, self._constexprs = PythonSource(path, text), name, constexprs
        nodes = [*ast.walk(self._source.module)]
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name]
        self._function = functions[-1] if functions else None  # the file may only import it
        self._body = [node for part in (functions[-1].body if functions else ()) for node in ast.walk(part)]
        self._launches = [
            (node, node.func.slice)
            for node in nodes
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript)
            if self._is_kernel(node.func.value)
        ]

    def sets_a_shape(self, name: str) -> bool:
        return any(called_name(node) in _SHAPING_CALLS and _names(node, name) for node in self._body)

    def steps_by(self, name: str) -> bool:
        """If not, one block has to hold all that a program works on, such as a row."""
        for node in self._body:
            match node:
                case ast.BinOp(op=ast.Mult() | ast.FloorDiv(), left=left, right=right):
                    steps = [left, right]
                case ast.AugAssign(value=step):
                    steps = [step]
                case ast.Call(args=[_, _, step]) if called_name(node) in ("range", "static_range"):
                    steps = [step]
                case ast.Call(args=[_, step]) if called_name(node) == "cdiv":
                    steps = [step]
                case _:
                    continue
            if any(isinstance(step, ast.Name) and step.id == name for step in steps):
                return True
        return False

    def module_constants(self) -> dict[str, int]:
        """The whole numbers that the kernel takes from its file, and not as parameters."""
        return {name: number_of(literal) or 0 for name, literal in self._module_literals().items()}

    def of_module_constant(self, name: str, new: int) -> list[Edit]:
        old = self.module_constants()[name]
        return [
            self._source.replacing(self._module_literals()[name], new),
            *self._at_launches(name, old, new, old),
        ]

    def edits(self, name: str, old: int, new: int, *, is_given: bool) -> tuple[list[Edit], list[Edit]]:
        """Those of the kernel's own heading, which a run sees, and those of the file's launches of it.

        A value that `is_given` on the command line overrules a decorator's, and stands for a launch's.
        Raises `NoPatchError` if the file could be left with a grid that does not match.
        """
        own: list[Edit] = []
        declared = old
        if giving := [values for values in self._of_decorators() if name in values]:
            own = [] if is_given else self._in_decorators(giving, name, old, new)
        elif not (is_given and self.is_passed(name)):
            default = defaults_of(self._function).get(name) if self._function else None
            if literal := self._source.only_literal(default) if default else None:
                own, declared = [self._source.replacing(literal, new)], number_of(literal) or 0
        return own, [*self._at_launches(name, old, new, declared if own else None)]

    def _in_decorators(
        self, giving: Sequence[Mapping[str, ast.expr]], name: str, old: int, new: int
    ) -> list[Edit]:
        """In the chosen `triton.Config`, or a heuristic. One that computes the value gets a bound."""
        matching = [values for values in giving if self._source.literals(values[name], old)]
        if matching:
            chosen = max(matching, key=self._values_of_the_run)
            return [self._source.replacing(found, new) for found in self._source.literals(chosen[name], old)]
        match [values[name] for values in giving]:
            case [ast.Lambda(body=computed)] if not isinstance(new, bool):
                return self._source.wrapping(computed, "max(" if new > old else "min(", f", {new})")
        return []

    def _at_launches(self, name: str, old: int, new: int, declared: int | None) -> Iterator[Edit]:
        """Where a launch passes the present value or, if it is the only launch, any literal.

        `declared` is the value that a launch had without passing one, if that is changed.
        """
        for call, grid in self._launches:
            arguments = self._arguments(call)
            if name not in arguments:
                yield from () if declared is None else self._in_divisions(grid, name, declared, new)
                continue
            passed = arguments.pop(name)
            literals = self._source.literals(passed, old)
            if not literals and len(self._launches) == 1:
                literals = [*filter(None, [self._source.only_literal(passed)])]
            if literals and (written := number_of(literals[0])) is not None:
                if any(
                    {*literals} & {*self._source.literals(other, written)} for other in arguments.values()
                ):
                    raise NoPatchError(_shared(name))
                yield from (self._source.replacing(literal, new) for literal in literals)
                yield from self._in_divisions(grid, name, written, new, literals)

    def _in_divisions(
        self, grid: ast.expr, name: str, old: int, new: int, edited: Sequence[ast.expr] = ()
    ) -> Iterator[Edit]:
        """A grid may have its own copy of a block, as in `cdiv(n, 1024)` or `(n + 1023) // 1024`."""
        has_twin = any(other != name and value == old for other, value in self._sizes().items())
        for node in self._source.all_behind(grid):
            match node:
                case ast.BinOp(op=ast.FloorDiv(), left=length, right=block):
                    terms = [part.right for part in ast.walk(length) if isinstance(part, ast.BinOp)]
                case ast.Call(args=[_, block]) if called_name(node) == "cdiv":
                    terms = []
                case _:
                    continue
            copies = self._source.literals(block, old)
            is_surely_ours = _names(block, name) or {*copies} <= {*edited}
            if copies and has_twin and not isinstance(block, ast.Name) and not is_surely_ours:
                raise NoPatchError(_shared(name))
            if copies and (is_surely_ours or not has_twin):
                yield from (self._source.replacing(copy, new) for copy in copies)
                for term in terms:
                    if number_of(term) in (old, old - 1):
                        yield self._source.replacing(term, new if number_of(term) == old else new - 1)

    def _sizes(self) -> Mapping[str, object]:
        return {**self.module_constants(), **self._constexprs}

    def in_grids(self, axis: int, old: int, new: int, *, takes_any: bool = False) -> Iterator[Edit]:
        """With `takes_any`, also a number that is not the present size, as a default that `-D` overrules."""
        for _, grid in self._launches:
            for written in (grid, *self._source.values_of(grid)):
                sizes = written.body if isinstance(written, ast.Lambda) else written
                items = sizes.elts if isinstance(sizes, ast.Tuple | ast.List) else [sizes]
                for size in items[axis : axis + 1]:
                    if any(map(_may_be_a_grid, (size, *self._source.values_of(size)))):
                        continue
                    literals = self._source.literals(size, old)
                    if not literals and takes_any:
                        literals = [*filter(None, [self._source.only_literal(size)])]
                    yield from (self._source.replacing(literal, new) for literal in literals)

    def is_passed(self, name: str) -> bool:
        return any(name in self._arguments(call) for call, _ in self._launches)

    def _is_kernel(self, launched: ast.expr) -> bool:
        """By its name, or as `load_kernel` gives it."""
        if isinstance(launched, ast.Name) and launched.id == self._name:
            return True
        return any(
            isinstance(argument, ast.Constant) and argument.value == self._name
            for value in (launched, *self._source.values_of(launched))
            if isinstance(value, ast.Call) and called_name(value) == "load_kernel"
            for argument in value.args
        )

    def _arguments(self, launch: ast.Call) -> dict[str, ast.expr]:
        parameters = [parameter.arg for parameter in self._function.args.args] if self._function else []
        is_unpacked = any(isinstance(argument, ast.Starred) for argument in launch.args)
        by_place = {} if is_unpacked else dict(zip(parameters, launch.args, strict=False))
        return by_place | {keyword.arg: keyword.value for keyword in launch.keywords if keyword.arg}

    def _module_literals(self) -> dict[str, ast.expr]:
        literals = {}
        for node in self._body:
            if isinstance(node, ast.Name) and node.id not in self._constexprs:
                literal = self._source.only_literal(node)
                is_own = self._function is not None and literal in {*ast.walk(self._function)}
                if literal and not is_own and type(number_of(literal)) is int:
                    literals[node.id] = literal
        return literals

    def _of_decorators(self) -> list[dict[str, ast.expr]]:
        """The values of each `triton.Config`, and of `triton.heuristics`, by name."""
        decorators = self._function.decorator_list if self._function else []
        behind = [node for decorator in decorators for node in self._source.all_behind(decorator)]
        found = []
        for node in behind:
            if isinstance(node, ast.Call) and called_name(node) in ("Config", "heuristics"):
                values = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
                for part in self._source.all_behind(node):
                    values |= _entries(part)
                found.append(values)
        return found

    def _values_of_the_run(self, values: Mapping[str, ast.expr]) -> int:
        return sum(
            bool(self._source.literals(values[name], value))
            for name, value in self._constexprs.items()
            if name in values and isinstance(value, int)
        )


def _may_be_a_grid(grid: ast.AST) -> bool:
    return isinstance(grid, ast.Tuple | ast.List | ast.Lambda | ast.FunctionDef | ast.IfExp)


def _shared(name: str) -> Message:
    return Message("At the kernel's launch, {name} cannot be told from another value.", name=name)


def _entries(node: ast.AST) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.Call) and called_name(node) == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    return {}


def _names(expression: ast.AST, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(expression))
