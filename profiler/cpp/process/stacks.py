"""Turns the return addresses of a running kernel into the user's lines."""

import ctypes
import functools
import os
import re
from collections.abc import Sequence

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.cpp.process.debug_lines import Frame
from aicprof.profiler.cpp.process.known_lines import KnownLines
from aicprof.profiler.cpp.toolchain.compiler import is_ours
from aicprof.profiler.recording.sites import MOST_CALLERS, Site

# PTO and TileLang's templates are instruction sets, as our own headers are. A kernel's author changes the
# line that calls them.
_INSTRUCTION_LIBRARY = re.compile(r"(^|/)(pto/(common|npu|comm)|tl_templates)/")


class _Symbol(ctypes.Structure):
    """`Dl_info` of the C library."""

    _fields_ = (("library", ctypes.c_char_p), ("base", ctypes.c_void_p), ("rest", ctypes.c_void_p * 2))


def library_at(address: int) -> tuple[str, int]:
    """The path of the loaded library that holds an address, and where it starts; or 0 if there is none."""
    symbol = _Symbol()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(symbol))
    return os.fsdecode(symbol.library or b""), symbol.base or 0


class Stacks:
    """`launch_location` is the line of the latest launch. `files` are those that any line has been in."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._lines_of = functools.cache(functools.partial(KnownLines, job))
        self._frames: dict[int, list[Frame]] = {}
        self._site, self._name_of = functools.cache(Site), functools.cache(job.name_of)
        self._is_our_header = functools.cache(lambda file: file.endswith(".h") and is_ours(file))
        self.launch_location = NOWHERE
        self.files: set[str] = set()

    def site(self, file: str, line: int, return_addresses: Sequence[int], call: str = "") -> Site:
        """The site of a call. Its own file and line, if it gives them, take the place of the first frame.

        A barrier keeps its line within a library, as the line that calls the library cannot remove it.
        """
        frames = [frame for address in return_addresses for frame in self._users_frames(address)]
        if file and not self._is_our_header(file):  # a header of ours makes its calls on the user's behalf
            frames[:1] = [(file, line)]
        if not frames:  # it was called through a pointer, and the stack cannot be read
            return self._site(self.launch_location)
        location, *callers = self.lines(frames, within_libraries=call == "PipeBarrier")
        return self._site(location, tuple(callers))

    def site_at(self, return_address: int) -> Site:
        return self.site("", 0, [return_address])

    def lines(self, frames: Sequence[Frame], within_libraries: bool = False) -> list[Location]:
        """The locations of the frames, the innermost first, without the kernel's launch."""
        if not within_libraries:
            frames = [frame for frame in frames if not _INSTRUCTION_LIBRARY.search(frame[0])] or frames
        self.files.update(file for file, _ in frames)
        location, *callers = (Location(self._name_of(file), line) for file, line in frames)
        if callers and callers[-1] == self.launch_location:
            del callers[-1]
        return [location, *callers[:MOST_CALLERS]]

    def _users_frames(self, return_address: int) -> list[Frame]:
        """The user's frames at an address, with those of the functions that were inlined there."""
        if return_address not in self._frames:
            library, base = library_at(return_address)
            frames = []
            if base and self._job.is_built_library(library):
                frames = self._lines_of(library).at(return_address - base - 1)  # it lies just past its call
            self._frames[return_address] = frames
        return self._frames[return_address]
