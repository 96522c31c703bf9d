"""Keeps the results of cases between commands, in a folder of the cache."""

import contextlib
import gzip
import pickle
import tempfile
import time
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.zig import cache_folder, digest, mark_used
from aicprof.suites.facts import Dependencies, States
from aicprof.suites.installation import fingerprint

MOST_BYTES = 1 << 30
_MOST_VERSIONS = 16  # of one case, that are checked against the files
_IN_USE_S = 24 * 3600


def save(path: Path, value: object) -> None:
    write_whole(path, gzip.compress(pickle.dumps(value), compresslevel=1))


def load(path: Path) -> Any:
    """None if the file is missing, or is damaged, which its checksum shows."""
    content = _content(path)
    return pickle.loads(content) if content else None


def is_whole(path: Path) -> bool:
    return bool(_content(path))


def _content(path: Path) -> bytes:
    mark_used(path)
    try:
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return b""


class Store:
    """A run is kept as KEY-VERSION.run, with its dependencies in a .facts file beside it."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "suites"
        self._versions = defaultdict[str, list[Path]](list)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(
                Message(
                    "cannot build in {folder} ({reason}): set AICPROF_CACHE to a folder to use",
                    folder=self.folder,
                    reason=error.strerror,
                )
            ) from error

    def key(self, *parts: object) -> str:
        return digest(fingerprint(), repr(parts))

    def look(self) -> None:
        """Finds the runs that are there now, the latest first."""
        self._versions.clear()
        for path in sorted(self.folder.glob("*.facts"), key=_last_use, reverse=True):
            self._versions[path.name.partition("-")[0]].append(path)

    def run_that_holds(self, key: str, states: States) -> tuple[Path, Dependencies] | None:
        for path in self._versions[key][:_MOST_VERSIONS]:
            dependencies: Dependencies | None = load(path)
            if dependencies and states.hold(dependencies):
                return path.with_suffix(".run"), dependencies
        return None

    def trim(self) -> None:
        """Deletes what was used longest ago, down to `MOST_BYTES`."""
        kept_bytes = 0
        for path in sorted(self.folder.glob("*"), key=_last_use, reverse=True):
            with contextlib.suppress(OSError):  # another command may be trimming too
                kept_bytes += path.stat().st_size
                if kept_bytes > MOST_BYTES and time.time() - _last_use(path) > _IN_USE_S:
                    path.unlink()


def _last_use(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
