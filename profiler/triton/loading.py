"""Takes a kernel from its file as that lies in its repository.

Such a file imports torch, torch_npu or vllm, and registers operators as it is run. So only the statements
that the kernel needs are run, in that file and in the modules that it imports.
"""

import builtins
import contextlib
import functools
import io
import linecache
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from unittest import mock

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, listed, verbatim
from aicprof.profiler.triton import stand_ins
from aicprof.profiler.triton.slicing import ATTEMPT, AUTOTUNE, KernelDefinition, Slicer, kernels_in, parsed
from aicprof.profiler.triton.toolchain import triton

_ALWAYS_INSTALLED = {"triton", "numpy", "aicprof", *sys.stdlib_module_names}
_NEED_A_CHIP = ("torch", "torch_npu")


class Unavailable:
    """Stands for a name whose statement failed. That is an error only if the kernel uses it."""

    def __init__(self, error: InputError) -> None:
        self.error = error

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise self.error

    __getattr__ = __call__ = __getitem__ = __iter__ = __bool__ = __index__ = __eq__ = __ne__ = _refuse


class KernelFiles:
    """The modules of one kernel. They are sought in `include_dirs`, and in the folders around its file."""

    def __init__(self, path: Path, include_dirs: Sequence[Path]) -> None:
        self._path = path.resolve()
        self._roots = [*(folder.resolve() for folder in include_dirs), *self._path.parents]
        self._modules: dict[Path, _PartlyRun] = {}
        self.texts: dict[Path, str] = {}

    def kernel(self, name: str) -> Any:
        """The function with its decorators, such as `triton.autotune`."""
        with in_use(self.texts):
            module = self._module_at(self._path)
            defined = kernels_in(module.body)
            matches = [kernel for kernel in defined if kernel.name == name] or [
                kernel for kernel in defined if kernel.name.endswith(f".{name}")
            ]
            is_nested = len({kernel.name for kernel in matches}) == 1 and matches[0].scope is not module.body
            try:
                kernel = module.nested(matches[0]) if is_nested else module.value_of(name)
            except Exception as error:
                raise self.explained(error) from error
        if isinstance(kernel, triton().runtime.KernelInterface):
            return kernel
        if len({kernel.name for kernel in matches}) == 1:
            raise InputError(
                Message(
                    "{name} is no Triton kernel once its file has run: see its conditions and decorators",
                    name=name,
                ),
                Location(self._path.name, matches[0].line),
            )
        raise InputError(
            Message(
                "{file} has no @triton.jit function {name}: it has {names}",
                file=self._path.name,
                name=name,
                names=listed(dict.fromkeys(kernel.name for kernel in defined)) or Message("none"),
            )
        )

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
        if not level and parts[0] in _ALWAYS_INSTALLED:
            return builtins.__import__(name, None, None, wanted or ())
        if not level and parts[0] in _NEED_A_CHIP:
            return functools.reduce(getattr, parts[1:] if wanted else (), stand_ins.torch_module(parts[0]))
        roots = [Path(scope["__file__"]).parents[level - 1]] if level else self._roots
        found = ((root, path) for root in roots if (path := _source_of(root.joinpath(*parts))))
        own = next((place for place in found if level or _has_python(place[1])), None)
        reexporter = stand_ins.triton_utils(name)
        if not own and wanted and all(hasattr(reexporter, attribute) for attribute in wanted):
            return reexporter
        if level and not own:
            raise ModuleNotFoundError(name="." * level + name)
        if place := own or _installed_with_kernels(parts):
            root, path = place
            return self._module_at(path if wanted else _source_of(root / parts[0]) or path).module
        return builtins.__import__(name, None, None, wanted or ())

    def submodule(self, package: Path, name: str) -> ModuleType | None:
        folder = package if package.is_dir() else package.parent
        is_package = package.is_dir() or package.name == "__init__.py"
        path = _source_of(folder / name) if is_package else None
        return self._module_at(path).module if path else None

    def explained(self, error: BaseException) -> InputError:
        """What the user's code raised, at the innermost of its lines."""
        if isinstance(error, InputError):
            return error
        location = NOWHERE
        for frame, line in traceback.walk_tb(error.__traceback__):
            if (path := Path(frame.f_code.co_filename)) in self.texts:
                location = Location(path.name, line)
        if isinstance(error, ModuleNotFoundError):
            message = Message(
                "the kernel needs this import, but there is no module {name}: give its repository with -I",
                name=error.name,
            )
        elif isinstance(error, AttributeError) and isinstance(error.obj, stand_ins.StandInModule):
            message = Message(
                "the kernel needs {name}, but aicprof loads a kernel without torch: write the value here",
                name=f"{error.obj.__name__}.{error.name}",
            )
        else:
            message = verbatim(f"{type(error).__name__}: {error}")
        return InputError(message, location)

    def _module_at(self, path: Path) -> "_PartlyRun":
        if path not in self._modules:
            if path.is_file():
                self.texts[path] = read_text(path)
                _show_to_inspect(path, self.texts[path])
            self._modules[path] = _PartlyRun(path, self)
        return self._modules[path]


class _PartlyRun:
    """A module whose statements run when one of their names is first needed."""

    def __init__(self, path: Path, files: KernelFiles) -> None:
        self._path, self._files = path, files
        self.body = parsed(path, files.texts.get(path, ""))
        self._slicer = Slicer(path, self.body)
        self._asked: set[str] = set()
        self._failures: dict[str, BaseException] = {}
        ours = {"__import__": files.imported, AUTOTUNE: stand_ins.autotune}
        self._globals: dict[str, Any] = {
            "__name__": path.stem,
            "__file__": str(path),
            "__builtins__": vars(builtins) | ours,
        }
        self.module = ModuleType(path.stem)
        vars(self.module).update(__file__=str(path), __getattr__=self._attribute)

    def value_of(self, name: str, default: object = None) -> Any:
        """Raises what its statement raised."""
        if name not in self._asked:
            known = self._asked & self._slicer.bound_once
            self._asked.add(name)
            part = self._slicer.slice_for(name, known)
            self._run(part.code, self._globals)
            self._asked |= part.names
        return self._found(name, self._globals, default)

    def nested(self, kernel: KernelDefinition) -> Any:
        """A kernel in a class or a function. Its decorators may use the names beside it."""
        name, beside = kernel.name.rpartition(".")[2], dict[str, Any]()
        part = Slicer(self._path, kernel.scope).slice_for(name, set())
        for used in sorted(part.names - {name}):
            with contextlib.suppress(Exception):  # it is raised again if it is needed
                self.value_of(used)
        self._run(part.code, beside)
        return self._found(name, beside, None)

    def _run(self, code: Any, scope: dict[str, Any]) -> None:
        """A name that failed is unbound meanwhile, so that no other value is made from it."""
        for name in [name for name, value in self._globals.items() if isinstance(value, Unavailable)]:
            del self._globals[name]
        self._globals[ATTEMPT] = functools.partial(self._attempt, scope)
        exec(code, self._globals, scope)
        for name, error in self._failures.items():
            self._globals.setdefault(name, Unavailable(self._files.explained(error)))

    @contextlib.contextmanager
    def _attempt(self, scope: dict[str, Any], *names: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = self._failures.get(error.name or "", error) if isinstance(error, NameError) else error
            for name in names:
                scope.pop(name, None)
                self._failures[name] = self._files.explained(cause) if type(cause) is SystemExit else cause

    def _found(self, name: str, scope: Mapping[str, Any], default: object) -> Any:
        if name in scope and not isinstance(scope[name], Unavailable):
            return scope[name]
        if name in self._failures:
            raise self._failures[name]
        return default

    def _attribute(self, name: str) -> object:
        if not name.startswith("__"):
            if (value := self.value_of(name, default=self)) is not self:
                return value
            if submodule := self._files.submodule(self._path, name):
                return submodule
            if self._slicer.binds("__getattr__"):
                return self.value_of("__getattr__")(name)
        raise AttributeError(f"{self._path.name} has no {name}")


@contextlib.contextmanager
def in_use(texts: Mapping[Path, str]) -> Iterator[None]:
    """Triton reads a function's text through `inspect`. Within this it gets the text that was run."""
    with mock.patch.dict(linecache.cache), mock.patch.object(triton(), "autotune", stand_ins.autotune):
        for path, text in texts.items():
            _show_to_inspect(path, text)
        yield


def _show_to_inspect(path: Path, text: str) -> None:
    linecache.cache[str(path)] = (len(text), None, io.StringIO(text).readlines(), str(path))


def _source_of(stem: Path) -> Path | None:
    """The file of a module, or the folder of a package that has no __init__.py."""
    files = (stem / "__init__.py", stem.parent / f"{stem.name}.py")
    return next((file for file in files if file.is_file()), stem if stem.is_dir() else None)


def _has_python(path: Path) -> bool:
    return path.is_file() or any(path.glob("*.py"))


def _installed_with_kernels(parts: Sequence[str]) -> tuple[Path, Path] | None:
    """The folder and file of an installed module that uses Triton. Its package may need a chip as well."""
    for root in (Path(folder).resolve() for folder in sys.path):
        if (path := _source_of(root.joinpath(*parts))) and path.is_file():
            return (root, path) if b"triton" in path.read_bytes() else None
    return None
