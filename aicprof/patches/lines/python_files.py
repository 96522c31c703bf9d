"""Finds the statements of a Python file."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from aicprof import ascendc
from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.statements import NAME, ParsedFile, Shape, Statement, TextRange, WrittenCall

_API = ascendc.__name__
_BYTE_ORDER_MARK = "\ufeff"


class PythonFile(ParsedFile):
    COMMENT, EMPTY_BODY, SEPARATOR = "#", "pass", "; "

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(path, text)
        if text.startswith(_BYTE_ORDER_MARK):
            self.line_starts[0] = 1
        module = ast.parse(text.removeprefix(_BYTE_ORDER_MARK))
        self.statements = []
        self._read_body(module.body, None)
        self._imports = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
        self.api = next(self._prefixes(), "")

    def _prefixes(self) -> Iterator[str]:
        for node in self._imports:
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (f"{name.asname or name.name}." for name in node.names if package + name.name == _API)

    def needs(self, lines: Sequence[str]) -> list[Edit]:
        """A file that imports the API's names one by one gets those that it lacks."""
        imports = [node for node in self._imports if isinstance(node, ast.ImportFrom) and node.module == _API]
        known = {name.asname or name.name for node in imports for name in node.names}
        if self.api or not imports or "*" in known:
            return []
        code = " ".join(line for line in lines if not line.startswith(self.COMMENT))
        missing = sorted({*NAME.findall(code)}.intersection(ascendc.__all__) - known)
        end = self._span(imports[0].names[-1]).end
        return [Edit(self.path, end, end, "".join(f", {name}" for name in missing))] if missing else []

    def _needs_a_body(self, statement: Statement) -> bool:
        return not self[statement].startswith("elif")

    def _span(self, node: ast.stmt | ast.expr | ast.arg | ast.alias) -> TextRange:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        return TextRange(
            self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)
        )

    def _offset(self, line: int, column_bytes: int) -> int:
        start, end = self.line_starts[line - 1 : line + 1]
        return start + len(self.text[start:end].encode()[:column_bytes].decode())

    def _read_body(self, nodes: Sequence[ast.stmt], parent: Statement | None) -> None:
        for node in nodes:
            statement = Statement(*self._span(node), _shape(node), parent, self._span(nodes[0]).start)
            self.statements.append(statement)
            if parent:
                parent.children.append(statement)
            if isinstance(node, ast.FunctionDef):
                parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
                statement.calls = [
                    WrittenCall("", node.name, self._span(node), [*map(self._span, parameters)])
                ]
            else:
                own = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
                calls = (inner for part in own for inner in ast.walk(part) if isinstance(inner, ast.Call))
                statement.calls = [*map(self._call, calls)]
            for clause in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for body in ("body", "orelse", "finalbody"):
                    self._read_body(getattr(clause, body, ()), statement)

    def _call(self, node: ast.Call) -> WrittenCall:
        function = self[self._span(node.func)]
        name = function.rpartition(".")[2]
        return WrittenCall(function.removesuffix(name), name, self._span(node), [*map(self._span, node.args)])


def _shape(node: ast.stmt) -> Shape:
    match node:
        case ast.Expr(value=ast.Call()):
            return Shape.CALL
        case ast.For() | ast.While():
            return Shape.LOOP
        case ast.FunctionDef() | ast.ClassDef():
            return Shape.DEFINITION
        case ast.If() if not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.test)):
            return Shape.PURE_BRANCH
        case ast.If() | ast.With() | ast.Try() | ast.Match():
            return Shape.BRANCH
    return Shape.SIMPLE
