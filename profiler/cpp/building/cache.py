"""The folder of builds, and how to tell that one of them still holds."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp.building.compiler import INCLUDE

_HEADER_NAME = re.compile(rb"""(?:\#\s*include(?:_next)?|__has_include\s*\()\s*["<]([^">\n\0]+)[">]""")


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aicprof"
    return Path(os.environ.get("AICPROF_CACHE") or usual).absolute()


def digest(*parts: str | bytes) -> str:
    whole = hashlib.sha256()
    for part in (os.fsencode(each) for each in parts):
        whole.update(b"%d:%b" % (len(part), part))
    return whole.hexdigest()[:32]


def keep_library(built: Path, library: Path) -> None:
    """Its hash lies beside it, as a full disk or a restored cache can leave a library cut short."""
    write_whole(library.with_suffix(".hash"), digest(built.read_bytes()).encode())
    built.replace(library)


def is_whole(library: Path) -> bool:
    try:
        return library.with_suffix(".hash").read_bytes() == digest(library.read_bytes()).encode()
    except OSError:
        return False


def absent_headers(inputs: Mapping[str, bytes], include_dirs: Iterable[Path]) -> list[str]:
    """The places where a new file would hide one that was included, or change a test for one."""
    searched = [*include_dirs]
    folders = {*searched, *(Path(file).parent for file in inputs)}
    texts = [*inputs.values(), *map(Path.read_bytes, INCLUDE.rglob("*.h"))]
    names = {os.fsdecode(name) for text in texts for name in _HEADER_NAME.findall(text)}
    names |= {  # those that a macro names
        os.path.relpath(file, folder)
        for file in inputs
        for folder in searched
        if Path(file).is_relative_to(folder)
    }
    places = (folder / name for folder in folders for name in names)
    return sorted(str(each) for each in places if not each.is_file())
