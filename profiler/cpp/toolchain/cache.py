"""The folder of builds: what it records of them, how to tell that one still holds, and which to delete."""

import contextlib
import json
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.saved_messages import SavedMessage
from aicprof.profiler.base.zig import cache_folder, digest
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE

MOST_BYTES = 2 << 30  # the host of one large operator takes about 50 MiB
WORK = "building-"  # starts the name of the folder that a build works in
_IN_USE_S = 15 * 60  # another run may be about to link or load what it found this recently
_ABANDONED_S = 24 * 3600
_ENTRY_FILE = re.compile(r"(?P<entry>[0-9a-f]{32}(?:-runtime)?)\.(?:json|so|o|cc|pch|hash|errors|lines)")
_HEADER_NAME = re.compile(rb"""(?:\#\s*include(?:_next)?|__has_include\s*\()\s*["<]([^">\n\0]+)[">]""")

_Record = TypeVar("_Record", bound=msgspec.Struct)
_Entry = dict[Path, os.stat_result]  # the files that are kept under one hash, and are deleted together


def cached_file(lines: Sequence[str], suffix: str = ".asc") -> Path:
    """A file in the cache with these lines. The same lines give the same file, so that builds are reused."""
    content = os.fsencode("\n".join([*lines, ""]))
    path = cache_folder() / f"{digest(content)}{suffix}"
    if not path.exists():
        write_whole(path, content)
    return path


def write_record(path: Path, record: msgspec.Struct) -> None:
    """Saves the record as JSON. Its messages keep their parts, so that a later run can translate them."""

    def encode(value: object) -> object:
        if isinstance(value, Message):
            return SavedMessage.of(value)
        if isinstance(value, Location):
            return value.file, value.line
        raise TypeError(f"a record cannot hold a {type(value)}")

    # msgspec's own JSON takes no path that is not UTF-8.
    write_whole(path, json.dumps(msgspec.to_builtins(record, enc_hook=encode)).encode())


def read_record(path: Path, kind: type[_Record]) -> _Record | None:
    """Returns what `write_record` saved. None if the file is missing or damaged."""

    def decode(field_type: type, value: Any) -> object:
        if field_type is Location:
            return Location(*value)
        return msgspec.convert(value, SavedMessage).message()

    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind, dec_hook=decode)
    except (OSError, ValueError, KeyError, msgspec.MsgspecError):
        return None


def trim(folder: Path) -> None:
    """Deletes the builds that were used longest ago, down to `MOST_BYTES`. It leaves other files alone."""
    now = time.time()
    entries = defaultdict[str, _Entry](dict)
    for path in folder.iterdir():
        with contextlib.suppress(OSError):  # another run may be trimming too
            if match := _ENTRY_FILE.fullmatch(path.name):
                entries[match["entry"]][path] = path.stat()
            elif path.name.startswith(WORK) and now - path.stat().st_mtime > _ABANDONED_S:
                shutil.rmtree(path)
    total_bytes = sum(status.st_size for entry in entries.values() for status in entry.values())
    for entry in sorted(entries.values(), key=_last_use):
        if total_bytes <= MOST_BYTES:
            return
        with contextlib.suppress(OSError):
            if all(now - path.stat().st_mtime > _IN_USE_S for path in entry):
                for path, status in entry.items():
                    path.unlink()
                    total_bytes -= status.st_size


def _last_use(entry: _Entry) -> float:
    return max(status.st_mtime for status in entry.values())


def absent_headers(inputs: Mapping[str, bytes], include_dirs: Iterable[Path]) -> list[str]:
    """Returns the paths at which a new file would hide one that was included, or change a test for one."""
    searched = [*include_dirs]
    folders = {*searched, *(Path(file).parent for file in inputs)}
    texts = [*inputs.values(), *map(Path.read_bytes, INCLUDE.rglob("*.h"))]
    written_names = {os.fsdecode(name) for text in texts for name in _HEADER_NAME.findall(text)}
    included_names = {  # a macro may have named one
        os.path.relpath(file, folder)
        for file in inputs
        for folder in searched
        if Path(file).is_relative_to(folder)
    }
    names = written_names | included_names
    paths = (folder / name for folder in folders for name in names)
    return sorted(str(path) for path in paths if not path.is_file())
