"""Learns which paths a case uses, whoever uses them: aicprof, the user's Python or C++, or a check's shell.

A library that is preloaded into the case's process writes them in a log. The compiler is linked statically
and is not seen. But a build reads each of its inputs too, and tests for each header that would hide one.
"""

import contextlib
import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aicprof.profiler.base.accesses import FileAccess, logged_in, note
from aicprof.profiler.base.zig import own_library

_SOURCE = Path(__file__).with_name("accesses.cpp")
_FIND_MODULES = ("importlib._bootstrap_external", "_frozen_importlib_external", "importlib.metadata")


@dataclass
class Accesses:
    """Whole paths. They are `complete` unless the log missed some, or the case changed its own input."""

    read: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    searches: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    complete: bool = False


@contextlib.contextmanager
def preloading() -> Iterator[dict[str, str]]:
    """The environment for a process whose accesses are to be logged."""
    # The loader takes no path with a space in it, and so the library is named as a file that is open here.
    with own_library(_SOURCE) as path, path.open("rb") as library:
        preloads = f"/proc/{os.getpid()}/fd/{library.fileno()} libdl.so.2 {os.environ.get('LD_PRELOAD', '')}"
        yield os.environ | {"LD_PRELOAD": preloads.strip()}


@contextlib.contextmanager
def watching(log: Path) -> Iterator[Accesses]:
    """The accesses are there afterwards. A process can do this only once, as it keeps the hook."""
    accesses, modules = Accesses(), set[str]()

    def follow_imports(event: str, arguments: tuple[str, ...]) -> None:
        if event == "import" and not arguments[0].startswith("aicprof."):
            modules.add(arguments[0].rpartition(".")[2])
        elif event == "os.listdir" and sys._getframe(1).f_globals.get("__name__") in _FIND_MODULES:
            note(FileAccess.IMPORT, Path(arguments[0]).absolute())

    log.touch()
    sys.addaudithook(follow_imports)
    try:
        with logged_in(str(log)):
            log.stat()  # the first entry, which shows that the library is there
            yield accesses
    finally:
        entries = [
            (FileAccess(text[0]), text[1:]) for text in os.fsdecode(log.read_bytes()).split("\0") if text
        ]
        accesses.complete = (FileAccess.PROBE, str(log)) in entries[:1]
        _sort_into(accesses, entries, modules | {"__init__"})


def _source_of(path: str) -> str:
    """Python reads a module's bytecode in place of its source, if some earlier program has left it."""
    if path.endswith(".pyc"):
        with contextlib.suppress(ValueError):  # it is not in a cache
            return importlib.util.source_from_cache(path)
    return path


def _sort_into(accesses: Accesses, entries: list[tuple[FileAccess, str]], modules: set[str]) -> None:
    listings, for_imports, appended = Counter[str](), Counter[str](), set[str]()
    for access, given in entries:
        path = os.path.normpath(given) if "/../" not in given else given  # `..` may follow a link
        match access:
            case FileAccess.READ if os.path.normpath(path) not in accesses.written:
                accesses.read.add(_source_of(path))
            case FileAccess.PROBE:
                accesses.probed.add(path)
            case FileAccess.WRITE:
                accesses.written.add(os.path.normpath(path))
            case FileAccess.APPEND:
                appended.add(os.path.normpath(path))
            case FileAccess.LIST:
                listings[path] += 1
            case FileAccess.IMPORT:
                for_imports[path] += 1
            case FileAccess.LINK:
                accesses.links.add(path)
            case FileAccess.SEARCH:
                accesses.searches.add(path)
            case FileAccess.UNKNOWN:
                accesses.complete = False
    accesses.written |= appended
    accesses.listed = set(listings - for_imports)
    accesses.probed.update(
        f"{folder}/{module}{ending}" for folder in for_imports for module in modules for ending in (".py", "")
    )
    accesses.probed = {path for path in accesses.probed if os.path.normpath(path) not in accesses.written}
