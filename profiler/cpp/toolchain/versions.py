"""Hashes of the parts of aicprof that go into a build, so that a build is kept until one of them changes."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.zig import digest
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, Compiler

RUNTIME_SOURCES = sorted(INCLUDE.parent.glob("runtime/*.cpp"))
_FOLDERS_THAT_BUILD = ("building", "instrumenting", "rewriting", "toolchain")
_OWN_HEADER = re.compile(r'(?m)^#include "(.*)"')


class Versions(NamedTuple):
    """Each hash covers the compiler, and all that the one before it covers."""

    runtime: str  # the library that every build links with
    tools: str  # the code that turns a preprocessed source into a library
    headers: str


def versions_for(compiler: Compiler) -> Versions:
    runtime = _hash(compiler.identity, _with_headers(RUNTIME_SOURCES))
    building_files = (
        file
        for folder in _FOLDERS_THAT_BUILD
        for file in (INCLUDE.parent / folder).iterdir()
        if file.suffix in (".py", ".cpp")
    )
    tools = _hash(runtime, building_files)
    return Versions(runtime, tools, headers=_hash(tools, INCLUDE.rglob("*.h")))


def _hash(earlier: str, files: Iterable[Path]) -> str:
    return digest(earlier, *map(Path.read_bytes, sorted(files)))


def _with_headers(sources: Iterable[Path]) -> set[Path]:
    """Returns the sources, and the headers of ours that they reach."""
    reached: set[Path] = set()
    waiting = [*sources]
    while waiting:
        file = waiting.pop().resolve()
        if file not in reached:
            reached.add(file)
            waiting += (file.parent / name for name in _OWN_HEADER.findall(file.read_text("utf-8")))
    return reached
