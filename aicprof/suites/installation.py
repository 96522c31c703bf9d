"""All of this installation that can change a result, apart from the user's files."""

import functools
import os
import sys
from pathlib import Path

from aicprof.profiler.base.accesses import LOG_VARIABLE
from aicprof.profiler.base.zig import cache_folder, digest, user_cache
from aicprof.profiler.python.locations import is_library

_PACKAGE = Path(__file__).parents[1]
_PARTS = ("profiler", "analyzers", "reports")  # links, in a checkout
_VARIABLES = ("CXXFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "PYTHONPATH")
# Python and its packages, for which their versions stand. A folder that a case adds to sys.path is not one.
LIBRARIES = tuple(
    f"{path}/" for folder in filter(is_library, sys.path) for path in {folder, os.path.realpath(folder)}
)


def own_folders() -> list[Path]:
    """aicprof's code and its caches."""
    code = [_PACKAGE, *((_PACKAGE / part).resolve() for part in _PARTS)]
    zig_cache = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or user_cache() / "zig").absolute()
    bytecode = [Path(sys.pycache_prefix)] if sys.pycache_prefix else []
    caches = [*bytecode, cache_folder(), zig_cache]
    return [*code, *caches, *map(Path.resolve, caches)]


@functools.cache
def fingerprint() -> str:
    """A hash of aicprof's files, the versions of Python and of all packages, and aicprof's variables."""
    contents: list[str | bytes] = []
    for folder, subfolders, names in os.walk(_PACKAGE, followlinks=True):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "examples"})
        for name in sorted(names):
            contents += name, Path(folder, name).read_bytes()
    packages = sorted(
        {entry.name for folder in sys.path if folder for entry in Path(folder).glob("*.dist-info")}
    )
    variables = sorted(
        f"{name}={value}"
        for name, value in os.environ.items()
        if name in _VARIABLES or (name.startswith("AICPROF_") and name not in ("AICPROF_CACHE", LOG_VARIABLE))
    )
    return digest(sys.version, os.uname().machine, *packages, *variables, *contents)
