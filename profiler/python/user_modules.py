"""Lets a host import the modules that lie beside it."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from aicprof.profiler.python.locations import is_library


@contextlib.contextmanager
def importing_from(folder: Path) -> Iterator[list[Path]]:
    """The user's modules are forgotten afterwards, so that the next run sees their edits.

    No bytecode is written for them, as that misses an edit within the same second. The list has their
    files afterwards.
    """
    imported_before, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    files: list[Path] = []
    try:
        yield files
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
        for name in _users_modules(sys.modules.keys() - imported_before):
            if file := getattr(sys.modules.pop(name), "__file__", None):
                files.append(Path(file).absolute())


def _users_modules(names: set[str]) -> list[str]:
    """Those that are in no installed package, and in none with compiled parts, which cannot load twice."""
    specs = {name: spec for name in names if (spec := getattr(sys.modules[name], "__spec__", None))}
    kept_packages = {"aicprof"}
    for name, spec in specs.items():
        if spec.origin and (is_library(spec.origin) or not spec.origin.endswith(".py")):
            kept_packages.add(_package_of(name))
    return [name for name in specs if _package_of(name) not in kept_packages]


def _package_of(module: str) -> str:
    package, _, _ = module.partition(".")
    return package
