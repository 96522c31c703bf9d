"""Reads the facts of a Python file."""

import ast
import re
import sys
from pathlib import Path

from aicprof.patches.values.facts import (
    LAUNCH,
    Assignment,
    CallInSource,
    Expression,
    Facts,
    FormalParameter,
    Kind,
    Local,
)

_OPERATORS = {ast.Mult: "*", ast.FloorDiv: "/", ast.Div: "/", ast.Add: "+", ast.Sub: "-", ast.LShift: "<<"}
_BYTE_ORDER_MARK = "\ufeff"


def python_facts(path: Path, text: str) -> Facts:
    reader = _Reader(path, text)
    try:
        module = ast.parse(text.removeprefix(_BYTE_ORDER_MARK))
    except (SyntaxError, ValueError):  # then the run did not use it
        return reader.facts
    reader.visit(module)
    return reader.facts


def _name_of(callee: ast.expr) -> str:
    if isinstance(callee, ast.Subscript):
        return f"{_name_of(callee.value)}[]"
    if isinstance(callee, ast.Attribute):
        return callee.attr
    return callee.id if isinstance(callee, ast.Name) else ""


def _mentions(tree: ast.expr, target: ast.expr) -> bool:
    spelling = ast.unparse(target)
    return any(isinstance(node, type(target)) and ast.unparse(node) == spelling for node in ast.walk(tree))


class _Reader(ast.NodeVisitor):
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text, self.facts = path, text, Facts()
        first = 1 if text.startswith(_BYTE_ORDER_MARK) else 0
        self._line_starts = [first, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]
        self._scopes: list[ast.FunctionDef | ast.ClassDef] = []
        self._conditions: list[ast.expr] = []

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        fields = (line.target for line in node.body if isinstance(line, ast.AnnAssign))
        self.facts.records[node.name] = [_name_of(target) for target in fields]
        self._visit_scope(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        name, signature = node.name, node.args
        positional = [*signature.posonlyargs, *signature.args]
        defaults = [*[None] * (len(positional) - len(signature.defaults)), *signature.defaults]
        parameters = [
            *zip(positional, defaults, strict=True),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        if self._scopes and isinstance(self._scopes[-1], ast.ClassDef):
            name = self._scopes[-1].name if name == "__init__" else name
            if "staticmethod" not in map(_name_of, node.decorator_list):
                parameters = parameters[1:]
        if "kernel" in map(_name_of, node.decorator_list):
            name += "[]"
        arity = range(sys.maxsize if signature.vararg else len(parameters) + 1)
        start, end = self._span(node.body[0])[0], self._span(node)[1]
        for position, (argument, default) in enumerate(parameters):
            parameter = FormalParameter(name, position, arity, self._expression(default) if default else None)
            self.facts.locals.append(Local(argument.arg, start, end, parameter))
        self._visit_scope(node)

    def visit_If(self, node: ast.If) -> None:
        self._conditions.append(node.test)
        self.generic_visit(node)
        self._conditions.pop()

    def visit_Assign(self, node: ast.Assign) -> None:
        for target in node.targets:
            self._assign(target, node.value)
        self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, node.value)
        self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store) and self._scopes and isinstance(self._scopes[-1], ast.FunctionDef):
            start, end = self._span(self._scopes[-1].body[0])[0], self._span(self._scopes[-1])[1]
            if not any((local.name, local.start) == (node.id, start) for local in self.facts.locals):
                self.facts.locals.append(Local(node.id, start, end))

    def visit_Return(self, node: ast.Return) -> None:
        if node.value:
            self.facts.results.setdefault(self._scopes[-1].name, []).append(self._expression(node.value))
        self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        blocks = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
        if self._is_called(node):
            self.facts.calls.append(CallInSource(LAUNCH, (self._expression(blocks),), *self._span(node)))
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        arguments = [self._expression(argument) for argument in node.args]
        starred = (at for at, argument in enumerate(node.args) if isinstance(argument, ast.Starred))
        known = tuple(arguments[: next(starred, None)])
        keywords = tuple((word.arg, self._expression(word.value)) for word in node.keywords if word.arg)
        self.facts.calls.append(CallInSource(_name_of(node.func), known, *self._span(node), keywords))
        self.generic_visit(node)

    def _is_called(self, node: ast.expr) -> bool:
        return self.text.startswith("(", self._span(node)[1])

    def _visit_scope(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        self._scopes.append(node)
        self.generic_visit(node)
        self._scopes.pop()

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for one_target, one_value in zip(target.elts, value.elts, strict=False):
                self._assign(one_target, one_value)
        elif isinstance(target, ast.Name | ast.Attribute):
            is_correction = any(_mentions(tree, target) for tree in (value, *self._conditions))
            assignment = Assignment(self._expression(target), self._expression(value), is_correction)
            self.facts.assignments.append(assignment)

    def _expression(self, node: ast.expr) -> Expression:
        def made(kind: Kind, word: str, *operands: ast.expr) -> Expression:
            return Expression(
                kind, word, self.path, *self._span(node), tuple(map(self._expression, operands))
            )

        match node:
            case ast.Constant(value=int(number)):
                return made("number", str(int(number)))
            case ast.Name():
                return made("name", node.id)
            case ast.Attribute():
                return made("field", node.attr)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return made("operator", _OPERATORS[type(node.op)], node.left, node.right)
            case ast.IfExp():
                return made("choice", "", node.body, node.orelse)
            case ast.Call():
                return made("call", _name_of(node.func), *node.args)
        return made("other", "", *(part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)))

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column_bytes: int) -> int:
        start = self._line_starts[line - 1]
        before = self.text[start : start + column_bytes].encode(errors="surrogateescape")[:column_bytes]
        return start + len(before.decode(errors="surrogateescape"))
