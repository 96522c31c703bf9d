"""Follows an expression of a Python file back to the numbers that are written in it."""

import ast
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aicprof.analyzers.patch import Edit, split_lines

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Mult: operator.mul,
    ast.LShift: operator.lshift,
    ast.Pow: operator.pow,
}
_LARGEST_EXPONENT = 64
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def number_of(node: ast.AST) -> int | None:
    """Of a literal such as `4096`, `True` or `4 * 1024`."""
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
            first, second = number_of(left), number_of(right)
            if first and second and (isinstance(operation, ast.Mult) or second <= _LARGEST_EXPONENT):
                return _OPERATORS[type(operation)](first, second)
    return None


def called_name(node: ast.AST) -> str:
    """`cdiv` for `triton.cdiv(n, 8)`. It is empty for what is not a call."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def defaults_of(function: ast.FunctionDef) -> dict[str, ast.expr]:
    positional = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
    keyword_only = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
    return {parameter.arg: default for parameter, default in (*positional, *keyword_only) if default}


class PythonSource:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._lines, self.module = path, split_lines(text), ast.parse(text)
        self._parents = {
            child: node for node in ast.walk(self.module) for child in ast.iter_child_nodes(node)
        }

    def replacing(self, node: ast.expr, text: object) -> Edit:
        start, end = self._bounds(node)
        return Edit(self._path, start, end, str(text))

    def wrapping(self, node: ast.expr, before: str, after: str) -> list[Edit]:
        start, end = self._bounds(node)
        return [Edit(self._path, start, start, before), Edit(self._path, end, end, after)]

    def literals(self, node: ast.AST, value: int) -> list[ast.expr]:
        """Those of this value that the expression may give, through names, branches, lists, min and max."""
        return [
            found
            for found in _closure(node, self._may_give)
            if isinstance(found, ast.expr) and repr(number_of(found)) == repr(value)
        ]

    def only_literal(self, node: ast.AST) -> ast.expr | None:
        """The one that the expression always gives."""
        chain = _closure(node, self._is_same_as)
        last = chain[-1]
        is_one_chain = all(len(self._is_same_as(link)) == 1 for link in chain[:-1])
        return last if is_one_chain and isinstance(last, ast.expr) and number_of(last) is not None else None

    def all_behind(self, node: ast.AST) -> list[ast.AST]:
        """Its parts, and those of all that its names stand for."""
        return _closure(node, lambda part: [*ast.iter_child_nodes(part), *self.values_of(part)])

    def values_of(self, name: ast.AST) -> list[ast.AST]:
        """What a name is given in the nearest scope that has it: expressions, or a function."""
        if not isinstance(name, ast.Name):
            return []
        scope: ast.AST = name
        while scope in self._parents:
            scope = self._parents[scope]
            if isinstance(scope, _COMPREHENSIONS):
                found = [loop.iter for loop in scope.generators if _binds(loop.target, name.id)]
                if found:
                    return [*found]
            elif isinstance(scope, ast.Lambda) and name.id in _parameters(scope):
                return []
            elif isinstance(scope, ast.FunctionDef) and not self._is_in_heading(name, scope):
                default = defaults_of(scope).get(name.id)
                local = [*_assigned(scope, name.id), *filter(None, [default])]
                if local or name.id in _parameters(scope):
                    return local
        return [*_assigned(self.module, name.id)]

    def _is_in_heading(self, node: ast.AST, function: ast.FunctionDef) -> bool:
        """Decorators and defaults do not see the function's own names."""
        while self._parents[node] is not function:
            node = self._parents[node]
        return node not in function.body

    def _is_same_as(self, node: ast.AST) -> list[ast.AST]:
        if isinstance(node, ast.Call) and called_name(node) == "constexpr":
            return [*node.args]
        return self.values_of(node)

    def _may_give(self, node: ast.AST) -> list[ast.AST]:
        match node:
            case ast.IfExp(body=first, orelse=second):
                return [first, second]
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return [*items]
            case ast.Lambda(body=body):
                return [body]
            case ast.FunctionDef():
                return [part.value for part in ast.walk(node) if isinstance(part, ast.Return) and part.value]
            case ast.Call(func=ast.Name(id="min" | "max"), args=items):
                return [*items]
        return self._is_same_as(node)

    def _bounds(self, node: Any) -> tuple[int, int]:
        def offset(line: int, column_bytes: int) -> int:
            before = self._lines[line - 1].encode()[:column_bytes].decode()
            return sum(map(len, self._lines[: line - 1])) + len(before)

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def _closure(start: ast.AST, following: Callable[[ast.AST], list[ast.AST]]) -> list[ast.AST]:
    nodes, seen = [start], {start}
    for node in nodes:  # it grows
        new = [found for found in dict.fromkeys(following(node)) if found not in seen]
        nodes += new
        seen.update(new)
    return nodes


def _parameters(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def _binds(target: ast.expr, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(target))


def _assigned(scope: ast.AST, name: str) -> Iterator[ast.AST]:
    """An assignment that is not plain, such as `size *= 2`, is given whole, and so leads to no literal."""
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                if node.name == name:
                    yield node
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                pairs = zip(targets, values, strict=False)
                yield from (value for target, value in pairs if _binds(target, name))
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
                if value and _binds(target, name):
                    yield value if isinstance(target, ast.Name) else node
            case ast.AugAssign(target=target) if _binds(target, name):
                yield node
            case ast.For(target=target, iter=values) if _binds(target, name):
                yield values
            case _:
                yield from _assigned(node, name)
