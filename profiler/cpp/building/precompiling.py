"""Most of the time to compile a host's file goes to the standard headers, so those are read once and kept.

Every such file starts with the same ones. They are taken from its preprocessed text, where no macro is left.
"""

import re
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.cpp.rewriting.tokens import HASH_AT_LINE_START
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE

STANDARD_HEADERS = INCLUDE / "register" / "standard.h"
# With no time stamp, the result stays valid when another run writes its source again.
EMIT_OPTIONS = (
    "-S",
    "-Xclang",
    "-emit-pch",
    "-fpch-instantiate-templates",
    "-Xclang",
    "-fno-pch-timestamp",
)
# The line markers where the compiler enters that header, and where it has left it.
_START = re.compile(HASH_AT_LINE_START + r' 1 ".*/register/standard\.h" 1\n')
_END = re.compile(HASH_AT_LINE_START + r' \d+ "<built-in>" 2\n')


class HostText(NamedTuple):
    standard_headers: str
    rest: str


def split(text: str) -> HostText:
    """Returns the two parts of a host's preprocessed file."""
    start = _START.search(text)
    end = _END.search(text, start.end()) if start else None
    if start is None or end is None:
        return HostText("", text)
    return HostText(text[start.start() : end.start()], text[: start.start()] + text[end.end() :])


def options_to_use(precompiled: Path) -> list[str]:
    return ["-Xclang", "-include-pch", "-Xclang", str(precompiled)]
