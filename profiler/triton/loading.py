"""Takes a kernel from its file as that lies in its repository.

Such a file imports torch, torch_npu or vllm, and registers operators as it is run. So only the statements
that the kernel needs are run, in that file and in the repository's modules that it imports.
"""

import __future__

import ast
import builtins
import dis
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.triton.toolchain import triton

_NEVER_THE_REPOSITORYS = {"triton", "numpy", "torch", "aicprof", *sys.stdlib_module_names}
_NEEDS_A_CHIP = "torch_npu"
_CHANGE_IN_PLACE = ("append", "extend", "update", "add", "insert")


class Unavailable:
    """Stands for a name whose statement failed. That is an error only if the kernel uses it."""

    def __init__(self, error: InputError) -> None:
        self.error = error

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise self.error

    __getattr__ = __call__ = __getitem__ = __iter__ = __bool__ = __index__ = _refuse


class _Statement(NamedTuple):
    line: int
    code: CodeType
    binds: set[str]
    uses: set[str]


class KernelFiles:
    """The modules of one kernel. They are sought in `include_dirs`, and in the folders around its file."""

    def __init__(self, path: Path, include_dirs: Sequence[Path]) -> None:
        self._path = path.resolve()
        self._roots = [*(folder.resolve() for folder in include_dirs), *self._path.parents]
        self._modules: dict[Path, _PartlyRun] = {}

    @property
    def texts(self) -> dict[Path, str]:
        return {path: module.text for path, module in self._modules.items() if path.is_file()}

    def kernel(self, name: str) -> Any:
        """The function with its decorators, such as `triton.autotune`."""
        module = self._module_at(self._path)
        module.run_for(name)
        kernel = vars(module.module).get(name)
        if isinstance(kernel, Unavailable):
            raise kernel.error
        if not isinstance(kernel, triton().runtime.KernelInterface):
            raise InputError(
                Message(
                    "{file} has no @triton.jit function {name}: it has {names}",
                    file=self._path.name,
                    name=name,
                    names=listed(kernels_in(module.text)) or Message("none"),
                )
            )
        return kernel

    def imported(
        self,
        name: str,
        scope: Mapping[str, Any],
        _: object = None,
        wanted: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """As `__import__`."""
        parts = [part for part in name.split(".") if part]
        roots = [Path(scope["__file__"]).parents[level - 1]] if level else self._roots
        if level or parts[0] not in _NEVER_THE_REPOSITORYS:
            for root in roots:
                if (path := _source_of(root.joinpath(*parts))) and (
                    level or path.is_file() or _has_python(path)
                ):
                    first = _source_of(root / parts[0]) if parts else None
                    return self._module_at(path if wanted or first is None else first).module
        reexported = _from_triton()
        if wanted and set(wanted) <= reexported.keys() and parts[0] != "triton":
            module = ModuleType(
                name
            )  # as vllm.triton_utils, which only imports these where Triton is installed
            vars(module).update(reexported)
            return module
        if level or parts[0] == _NEEDS_A_CHIP:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return builtins.__import__(name, None, None, wanted or ())

    def submodule(self, package: Path, name: str) -> ModuleType | None:
        folder = package if package.is_dir() else package.parent
        is_package = package.is_dir() or package.name == "__init__.py"
        path = _source_of(folder / name) if is_package else None
        return self._module_at(path).module if path else None

    def _module_at(self, path: Path) -> "_PartlyRun":
        if path not in self._modules:
            self._modules[path] = _PartlyRun(path, self)
        return self._modules[path]


class _PartlyRun:
    """A module whose statements run when one of their names is first needed."""

    def __init__(self, path: Path, files: KernelFiles) -> None:
        self._path, self._files = path, files
        self.text = read_text(path) if path.is_file() else ""
        self._waiting = [*_statements(path, self.text)]
        self.module = ModuleType(path.stem)
        vars(self.module).update(
            __file__=str(path),
            __builtins__=vars(builtins) | {"__import__": files.imported},
            __getattr__=self._attribute,
        )

    def run_for(self, name: str) -> None:
        """Runs the statements that give the name its value, after all that they use, in the file's order."""
        needed, names = list[_Statement](), [name]
        for wanted in names:  # it grows
            found = [statement for statement in self._waiting if wanted in statement.binds]
            self._waiting = [statement for statement in self._waiting if wanted not in statement.binds]
            needed += found
            names += {used for statement in found for used in statement.uses}.difference(names)
        for statement in sorted(needed, key=lambda statement: statement.line):
            try:
                exec(statement.code, vars(self.module))
            except Exception as error:
                failure = _explained(error, Location(self._path.name, statement.line))
                for bound in statement.binds:
                    vars(self.module).setdefault(bound, Unavailable(failure))

    def _attribute(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        self.run_for(name)
        if name in vars(self.module):
            return vars(self.module)[name]
        if submodule := self._files.submodule(self._path, name):
            return submodule
        raise AttributeError(f"{self._path.name} has no {name}")


def kernels_in(text: str) -> list[str]:
    """The names of the functions that have a decorator `jit`."""
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return [function.name for function in functions if _is_jitted(function)]


def _is_jitted(function: ast.FunctionDef) -> bool:
    return any("jit" in ast.unparse(decorator).partition("(")[0] for decorator in function.decorator_list)


def _statements(path: Path, text: str) -> Iterator[_Statement]:
    try:
        tree = ast.parse(text, str(path))
    except SyntaxError as error:
        raise InputError(verbatim(error.msg), Location(path.name, error.lineno or 0)) from error
    for node in tree.body:
        if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            continue
        # The annotations of host code name torch. Elsewhere they say what is a constexpr.
        is_host_code = isinstance(node, ast.ClassDef) or (
            isinstance(node, ast.FunctionDef) and not _is_jitted(node)
        )
        flags = __future__.annotations.compiler_flag if is_host_code else 0
        code = compile(ast.Module([node], []), str(path), "exec", flags, dont_inherit=True)
        binds = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_NAME"}
        yield _Statement(node.lineno, code, binds | _changed_in_place(node), set(_globals_of(code)))


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_NAME", "LOAD_GLOBAL")
    )
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)


def _changed_in_place(statement: ast.stmt) -> set[str]:
    """As by `configs.append(...)`, outside any function."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return set()
    return {
        node.value.id
        for node in ast.walk(statement)
        if (isinstance(node, ast.Attribute) and node.attr in _CHANGE_IN_PLACE)
        or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        if isinstance(node.value, ast.Name)
    }


def _source_of(stem: Path) -> Path | None:
    """The file of a module, or the folder of a package that has no __init__.py."""
    files = (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in files if file.is_file()), stem if stem.is_dir() else None)


def _has_python(folder: Path) -> bool:
    return any(folder.glob("*.py"))


def _from_triton() -> dict[str, object]:
    language = triton().language
    return {"triton": triton(), "tl": language, "tldevice": language.extra.cann.libdevice, "HAS_TRITON": True}


def _explained(error: Exception, location: Location) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, ModuleNotFoundError):
        message = Message(
            "the kernel needs this import, but there is no module {name}: give its repository with -I",
            name=error.name,
        )
        return InputError(message, location)
    return InputError(verbatim(f"{type(error).__name__}: {error}"), location)
