"""Cuts a Python file down to the statements that give some names their values."""

import ast
import copy
import dis
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim

# A slice runs each statement `with ATTEMPT(the names that it binds)`, so that the others can still run.
ATTEMPT = "__attempt__"
AUTOTUNE = "__autotune__"  # stands for `libtuner`, which keeps its choices in a database
_NO_PART_OF_A_KERNEL = ("libentry", "staticmethod")  # the first only makes the host's launch faster
_CHANGE_IN_PLACE = {"append", "extend", "update", "add", "insert", "remove", "pop", "setdefault", "sort"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = (ast.If, ast.For, ast.While, ast.With, ast.Try)
_IMPORTS = (ast.Import, ast.ImportFrom)


class KernelDefinition(NamedTuple):
    """`name` has those of the classes and functions around it. `scope` is the body of the innermost."""

    name: str
    line: int
    scope: list[ast.stmt]


class Slice(NamedTuple):
    """`names` are all that it uses or binds."""

    code: CodeType
    names: set[str]


def parsed(path: Path, text: str) -> list[ast.stmt]:
    try:
        tree: ast.Module = _Simplifier().visit(ast.parse(text, str(path)))
    except (SyntaxError, ValueError) as error:
        location = Location(path.name, getattr(error, "lineno", None) or 0)
        raise InputError(verbatim(error.args[0]), location) from error
    return tree.body


def kernels_in(body: list[ast.stmt]) -> list[KernelDefinition]:
    """The functions that have `triton.jit` as a decorator, under any name."""
    jits = {"jit"}
    for node in _in_scope(body):
        match node:
            case ast.alias(name="jit", asname=str(name)):
                jits.add(name)
            case ast.Assign(targets=[ast.Name(id=name)]) if "triton.jit" in ast.unparse(node.value):
                jits.add(name)

    def below(scope: list[ast.stmt], prefix: str) -> Iterator[KernelDefinition]:
        for node in _in_scope(scope):
            if isinstance(node, _SCOPES):
                if jits.intersection(map(_last_name, node.decorator_list)):
                    yield KernelDefinition(prefix + node.name, node.lineno, scope)
                else:
                    yield from below(node.body, f"{prefix}{node.name}.")

    return [*below(body, "")]


class Slicer:
    """`bound_once` has the names that get their only value from a plain statement."""

    def __init__(self, path: Path, body: list[ast.stmt]) -> None:
        self._path, self._body = path, body
        nodes = [*_in_scope(body)]
        self._imported = {_bound_by(node) for node in nodes if isinstance(node, ast.alias)}
        self._functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        self._binds = {node: self._names_bound(node) for node in nodes if isinstance(node, ast.stmt)}
        self._counts = Counter(name for node in body for name in self._binds[node])
        plain = (node for node in body if not isinstance(node, _BLOCKS))
        self.bound_once = {name for node in plain for name in self._binds[node] if self._counts[name] == 1}

    def binds(self, name: str) -> bool:
        return name in self._counts

    def slice_for(self, name: str, known: set[str]) -> Slice:
        """The statements that bind the name, and all that they use but what is `known`."""
        wanted = {name} - known
        while True:
            module = ast.fix_missing_locations(ast.Module(self._kept(self._body, wanted, (), True), []))
            code = compile(module, str(self._path), "exec", dont_inherit=True)
            bound = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"}
            more = {*_globals_of(code), *bound} - known - wanted
            if not more:
                return Slice(code, wanted)
            wanted |= more

    def _kept(
        self, body: list[ast.stmt], wanted: set[str], steering: tuple[type, ...], may_fail: bool
    ) -> list[ast.stmt]:
        """`steering` has the kinds of statement that decide what the loop or `try` around them does."""
        kept: list[ast.stmt] = []
        for node in body:
            needed = self._binds[node] & wanted
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                unbound = (name for name in sorted(wanted) if not self.binds(name) and name[0] != "_")
                kept += (_import_if_there(node, name) for name in unbound)
            elif needed or any(isinstance(inner, steering) for inner in _in_scope([node])):
                part = self._pruned(node, wanted, steering, may_fail)
                kept.append(_attempt(part, needed) if may_fail else part)
        return kept

    def _pruned(
        self, node: ast.stmt, wanted: set[str], steering: tuple[type, ...], may_fail: bool
    ) -> ast.stmt:
        if not isinstance(node, _BLOCKS):
            return node
        if isinstance(node, ast.For | ast.While):
            steering += (ast.Break, ast.Continue)
        elif isinstance(node, ast.Try | ast.With) and not kernels_in(node.body):
            steering += (*_IMPORTS, ast.Raise, ast.Assert)  # as where it tests for a package

        def with_kept_blocks(whole: ast.AST) -> ast.AST:
            part = copy.copy(whole)
            for field in ("body", "orelse", "finalbody"):
                if block := getattr(whole, field, None):
                    kept = self._kept(block, wanted, steering, may_fail and isinstance(node, ast.If))
                    setattr(part, field, kept or [ast.Pass()])
            if isinstance(whole, ast.Try):
                vars(part)["handlers"] = [*map(with_kept_blocks, whole.handlers)]
            return part

        pruned = with_kept_blocks(node)
        assert isinstance(pruned, ast.stmt)
        return pruned

    def _names_bound(self, statement: ast.stmt) -> set[str]:
        """Also those that it changes in place, or through a function of the file that it calls."""
        names: set[str] = set()
        for node in _in_scope([statement]):
            names |= {_bound_by(node), _changed_by(node)} - ({_changed_by(node)} & self._imported)
            match node:
                case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name in self._functions:
                    names |= _globals_changed_by(self._functions[name]) - self._imported
        return names - {""}


class _Simplifier(ast.NodeTransformer):
    """Gives each imported name its own statement, and takes out what would need the host's packages."""

    def _split(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        parts: list[ast.stmt] = []
        for name in node.names:
            part = copy.copy(node)
            part.names = [name]
            parts.append(part)
        return parts

    visit_Import = visit_ImportFrom = _split

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Triton reads an annotation as text. Only a plain name may be another name for `constexpr`."""
        node.returns = None
        for parameter in ast.walk(node.args):
            if not isinstance(parameter, ast.arg) or parameter.annotation is None:
                continue
            if not (node.decorator_list and isinstance(parameter.annotation, ast.Name)):
                parameter.annotation = ast.Constant(ast.unparse(parameter.annotation))
        if any(_last_name(decorator) == "jit" for decorator in node.decorator_list):
            node.decorator_list = [
                decorator
                for decorator in node.decorator_list
                if _last_name(decorator) not in _NO_PART_OF_A_KERNEL
            ]
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Call) and _last_name(decorator) == "libtuner":
                decorator.func = ast.Name(AUTOTUNE, ast.Load())
        # Triton evaluates the annotations of variables, which Python drops. So their names must be loaded.
        annotations = [inner.annotation for inner in _in_scope(node.body) if isinstance(inner, ast.AnnAssign)]
        if annotations:
            node.body[:0] = ast.parse(f"lambda: [{', '.join(map(ast.unparse, annotations))}]").body
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if "constexpr" not in ast.unparse(node.annotation):
            node.annotation = ast.Constant(None)
        return node


def _in_scope(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but for what has variables of its own."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_SCOPES, ast.Lambda, ast.comprehension)):
            yield from _in_scope([*ast.iter_child_nodes(node)])


def _last_name(decorator: ast.expr) -> str:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(called).rpartition(".")[2]


def _bound_by(node: ast.AST) -> str:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, _SCOPES) else ""


def _changed_by(node: ast.AST) -> str:
    """The variable in `configs.append(...)`, `sizes[0] = ...` or `config.num_warps = ...`."""
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=name))) if name in _CHANGE_IN_PLACE:
            pass
        case ast.Subscript(value=owner, ctx=ast.Store()) | ast.Attribute(value=owner, ctx=ast.Store()):
            pass
        case _:
            return ""
    while isinstance(owner, ast.Subscript | ast.Attribute):
        owner = owner.value
    return owner.id if isinstance(owner, ast.Name) else ""


def _globals_changed_by(function: ast.FunctionDef) -> set[str]:
    nodes = [*_in_scope([function.args, *function.body])]
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    own = {node.arg if isinstance(node, ast.arg) else _bound_by(node) for node in nodes}
    return declared | ({*map(_changed_by, nodes)} - own)


def _globals_of(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)


def _attempt(statement: ast.stmt, names: set[str]) -> ast.stmt:
    call = ast.Call(ast.Name(ATTEMPT, ast.Load()), [*map(ast.Constant, sorted(names))], [])
    return ast.copy_location(ast.With([ast.withitem(call)], [statement]), statement)


def _import_if_there(star: ast.ImportFrom, name: str) -> ast.stmt:
    one = ast.ImportFrom(star.module, [ast.alias(name)], star.level)
    return ast.copy_location(ast.Try([one], [ast.ExceptHandler(body=[ast.Pass()])], [], []), star)
