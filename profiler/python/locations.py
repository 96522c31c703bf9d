"""Finds the line of the user's Python source that is calling the engine."""

import linecache
import os
import site
import sys
import sysconfig
import traceback
from pathlib import Path
from types import CodeType, FrameType

from aicprof.profiler.base.inputs import as_text

_ENGINE = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), site.getusersitepackages())


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


class Locations:
    """Files are named from `root`, so that a trace is the same wherever it was recorded."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, str] = {}
        # Reading f_lineno costs up to 10 µs in a long function, and hashing a code object as much.
        self._known: dict[tuple[int, int], str] = {}
        self._alive: list[CodeType] = []

    def caller(self) -> str:
        """To be called from a function that an API call calls: the search starts above the three."""
        try:
            frame = sys._getframe(3)
        except ValueError:  # a call from the top level of a script
            frame = sys._getframe()
        return self._known.get((id(frame.f_code), frame.f_lasti)) or self._search(frame)

    def _search(self, frame: FrameType) -> str:
        while frame.f_back and frame.f_code.co_filename.startswith(_ENGINE):
            frame = frame.f_back
        key = id(frame.f_code), frame.f_lasti
        if key not in self._known:
            self._alive.append(frame.f_code)
            self._known[key] = self.name(frame.f_code.co_filename, frame.f_lineno)
        return self._known[key]

    def of_error(self, error: BaseException) -> str:
        """The innermost line of the user's own that the error passed through."""
        passed = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        outside = [(file, line) for file, line in passed if not file.startswith((_ENGINE, "<frozen"))]
        own = [
            (file, line) for file, line in outside if Path(file).parent == self.root or not is_library(file)
        ]
        return self.name(*own[-1]) if own else ""

    def name(self, file: str, line: int) -> str:
        path = Path(file)
        name = as_text(Path(os.path.relpath(path, self.root)).as_posix() if path.is_absolute() else file)
        if name not in self.files:
            linecache.checkcache(file)
            self.files[name] = "".join(linecache.getlines(file))
        return f"{name}:{line}"
