"""Finds the line of the user's Python source that is calling the engine."""

import inspect
import itertools
import linecache
import os
import sys
import sysconfig
import traceback
from collections import defaultdict
from pathlib import Path
from types import CodeType, FrameType

from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import as_text
from aicprof.profiler.recording.core import running
from aicprof.profiler.recording.sites import MOST_CALLERS, NO_SITE, Site

_ENGINE = f"{Path(__file__).parents[1]}{os.sep}"
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


class _EngineFiles(dict[str, bool]):
    """Whether each file is aicprof's own.

    A look-up takes a quarter of the time of the test, and every call of a kernel makes several.
    """

    def __missing__(self, file: str) -> bool:
        return self.setdefault(file, file.startswith(_ENGINE))


_IS_ENGINE = _EngineFiles()


class _Latest:
    """The kernel's frame that made the last call, and its sites. Most often it makes the next call too."""

    def __init__(self) -> None:
        self.frame_and_sites: tuple[FrameType | None, dict[int, Site]] = None, {}


_latest = _Latest()


def release_frames() -> None:
    """To be called as a launch ends, as a frame keeps the variables of all its callers alive."""
    _latest.frame_and_sites = None, {}


def is_engine(file: str) -> bool:
    return _IS_ENGINE[file]


def is_library(file: str) -> bool:
    """Whether the file belongs to Python itself, or to an installed package."""
    return file.startswith(_STANDARD_LIBRARY) or not _PACKAGE_FOLDERS.isdisjoint(Path(file).parts)


class Locations:
    """Names lines of source, and keeps the text of their files in `files`.

    Files are named from `root`, so that a trace is the same wherever it was recorded.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, str] = {}
        # Reading f_lineno costs up to 10 µs in a long function, and hashing a code object as much.
        # So a function is known by the id of its code, and by those of its callers with their places in them.
        # Each has its sites by their places.
        self._known = defaultdict[tuple[int, ...], dict[int, Site]](dict)
        self._alive: list[CodeType] = []  # so that no other code takes an id that is in a key

    def site(self) -> Site:
        """The user's line that made the current call of the API, and the lines that called it.

        The search skips three frames: this one, its caller's, and that of the call of the API.
        """
        try:
            frame: FrameType | None = sys._getframe(3)
        except ValueError:  # a call from the top level of a script
            frame = sys._getframe()
        latest, sites = _latest.frame_and_sites
        while frame is not latest and frame is not None and _IS_ENGINE[frame.f_code.co_filename]:
            frame = frame.f_back
        if frame is None:
            return NO_SITE
        if frame is not latest:
            sites = self._sites_in(frame)
        return sites.get(frame.f_lasti) or sites.setdefault(frame.f_lasti, self._new_site(frame))

    def _sites_in(self, innermost: FrameType) -> dict[int, Site]:
        """A frame keeps its callers for as long as it runs, unless it is that of a generator."""
        key, frame = [id(innermost.f_code)], innermost.f_back
        while frame and not _IS_ENGINE[(code := frame.f_code).co_filename] and len(key) < 2 * MOST_CALLERS:
            key += id(code), frame.f_lasti
            frame = frame.f_back
        sites = self._known[tuple(key)]
        if running.core and not innermost.f_code.co_flags & _RESUMABLE:
            _latest.frame_and_sites = innermost, sites
        return sites

    def _new_site(self, innermost: FrameType) -> Site:
        own = itertools.takewhile(
            lambda entry: not _IS_ENGINE[entry[0].f_code.co_filename], traceback.walk_stack(innermost)
        )
        frames = [*itertools.islice(own, 1 + MOST_CALLERS)]
        self._alive += [frame.f_code for frame, _ in frames]
        lines = [(frame.f_code.co_filename, line) for frame, line in frames]
        location = self.name(*lines[0])
        callers = []
        if running.core:  # only within a kernel are they wanted, and with them the text of their files
            callers = [self.name(file, line) for file, line in lines[1:] if self._is_users(file)]
        return Site(location, tuple(callers))

    def of_error(self, error: BaseException) -> Location:
        """The innermost line of the user's own that the error passed through."""
        passed = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        own = [(file, line) for file, line in passed if self._is_users(file)]
        return self.name(*own[-1]) if own else NOWHERE

    def _is_users(self, file: str) -> bool:
        if file.startswith((_ENGINE, "<frozen")):
            return False
        return Path(file).parent == self.root or not is_library(file)

    def name(self, file: str, line: int) -> Location:
        path = Path(file)
        name = as_text(Path(os.path.relpath(path, self.root)).as_posix() if path.is_absolute() else file)
        if name not in self.files:
            # A notebook's cell is no file, and only Python's own cache has its text.
            self.files[name] = read_text(path) if path.is_file() else "".join(linecache.getlines(file))
        return Location(name, line)
