"""Keeps the lines of each address that a run has asked for, so that the next reads no debug information."""

import contextlib
import functools
import json
import os
from pathlib import Path

from aicprof.profiler.base.zig import digest, hash_of, mark_used
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.cpp.process import debug_lines
from aicprof.profiler.cpp.process.debug_lines import DebugLines, Frame


class KnownLines:
    """Its file lies among the builds, and has a row of JSON for each offset. Runs only append to it."""

    def __init__(self, job: Job, library: str) -> None:
        self._library = Path(library)
        self._users_files = {os.path.normpath(file): file for file in job.build.inputs if job.is_users(file)}
        name = digest(hash_of(self._library), Path(debug_lines.__file__).read_bytes())
        self._file = self._library.with_name(f"{name}.lines")
        self._frames = _read(self._file)

    def at(self, offset: int) -> list[Frame]:
        """The user's frames at an offset, with those of inlined functions, the innermost first."""
        if offset not in self._frames:
            self._frames[offset] = self._debug_lines.at(offset)
            # A cache that is read-only still serves what it has.
            with contextlib.suppress(OSError), self._file.open("a") as rows:
                rows.write(f"\n{json.dumps([offset, self._frames[offset]])}")
        users_files = self._users_files
        return [
            (users_files[file], line) for file, line in self._frames[offset] if line and file in users_files
        ]

    @functools.cached_property
    def _debug_lines(self) -> DebugLines:
        return DebugLines(self._library)


def _read(file: Path) -> dict[int, list[Frame]]:
    """Returns the frames by their offsets, without any row that is damaged."""
    mark_used(file)
    known = {}
    with contextlib.suppress(OSError):
        for row in file.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):
                offset, frames = json.loads(row)
                known[offset] = [(name, line) for name, line in frames]
    return known
