"""Turns the return addresses of a running kernel into the user's lines."""

import ctypes
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence

from aicprof.profiler.cpp.building.compiler import is_ours
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.recording.sites import MOST_CALLERS, Site

_FRAME = re.compile(rb"(.*):([1-9]\d*)")


class _Symbol(ctypes.Structure):
    """`Dl_info` of the C library."""

    _fields_ = (("library", ctypes.c_char_p), ("base", ctypes.c_void_p), ("rest", ctypes.c_void_p * 2))


def users_frames(job: Job, answer: Iterable[bytes]) -> list[tuple[str, int]]:
    """The user's own files and lines among those that addr2line printed, the innermost first."""
    frames = ((os.fsdecode(match[1]), int(match[2])) for match in map(_FRAME.match, answer) if match)
    return [each for each in frames if job.is_users(each[0])]


class Stacks:
    """It asks addr2line, which comes with the linker. Without that, a line has no callers."""

    def __init__(self, job: Job) -> None:
        self._job, self._tool = job, shutil.which("addr2line")
        self._readers: dict[bytes, subprocess.Popen[bytes]] = {}
        self._frames: dict[int, list[tuple[str, int]]] = {}
        self._site, self._name_of = functools.cache(Site), functools.cache(job.name_of)
        self._is_our_header = functools.cache(lambda file: file.endswith(".h") and is_ours(file))
        self.files: set[str] = set()

    def site(self, file: str, line: int, addresses: Sequence[int], launch: str) -> Site:
        """The first of the user's frames is the call itself, and the last may be the kernel's launch."""
        frames = [each for address in addresses for each in self._users_frames(address)]
        if file and self._is_our_header(file):  # which makes the call on the user's behalf
            file = ""
        if not file and not frames:  # it was called through a pointer, and the stack cannot be read
            return self._site(launch)
        location, *callers = self.lines([(file, line), *frames[1:]] if file else frames, launch)
        return self._site(location, tuple(callers))

    def lines(self, frames: Sequence[tuple[str, int]], launch: str) -> list[str]:
        self.files.update(file for file, _ in frames)
        location, *callers = (f"{self._name_of(file)}:{line}" for file, line in frames)
        if callers[-1:] == [launch]:
            del callers[-1]
        return [location, *callers[:MOST_CALLERS]]

    def _users_frames(self, address: int) -> list[tuple[str, int]]:
        """With those of the functions that were inlined there."""
        if address not in self._frames:
            symbol = _Symbol()
            ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(symbol))
            is_users = os.fsdecode(symbol.library or b"") in (
                self._job.build.library,
                self._job.build.cube_library,
            )
            # A return address lies just past its call.
            lines = (
                self._ask(symbol.library, address - symbol.base - 1)
                if self._tool and symbol.base and is_users
                else []
            )
            self._frames[address] = users_frames(self._job, lines)
        return self._frames[address]

    def _ask(self, library: bytes, offset: int) -> list[bytes]:
        if library not in self._readers:
            command = [os.fsencode(self._tool or ""), b"-a", b"-i", b"-e", library]
            pipes = subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL
            self._readers[library] = subprocess.Popen(command, -1, None, *pipes)
        reader = self._readers[library]
        assert reader.stdin is not None
        assert reader.stdout is not None
        reader.stdin.write(b"%x\n0\n" % offset)  # the answer for address 0 shows where the first one ends
        reader.stdin.flush()
        lines = []
        while (line := reader.stdout.readline()) and not re.fullmatch(rb"0x0+\n", line):
            lines.append(line)
        return lines
