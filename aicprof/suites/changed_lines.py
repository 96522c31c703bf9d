"""The lines that differ from the base's, in the files that a case read. Comments do not count."""

import os
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES, without_comments
from aicprof.suites.base import SOURCE_ENDINGS
from aicprof.suites.facts import Dependencies, States, Subject

_HASH_COMMENT = re.compile(r"(?m)#[^'\"\n]*$|^\s*#.*")


def changed_lines(dependencies: Dependencies, root: Path, base: States) -> Iterator[Location]:
    """The first line of each stretch, from the root. A new file, or one of data, has no line."""
    for name in dependencies.files():
        if base.of(Subject("file", name)) == dependencies.facts[Subject("file", name)]:
            continue
        now, before, file = root / name, Path(base.checkout.place_of(name)), os.path.normpath(name)
        if not (name.endswith(SOURCE_ENDINGS) and before.is_file() and now.is_file()):
            yield Location(file)
            continue
        old, new = _code_by_line(before), _code_by_line(now)
        numbers = [*new] or [0]
        for tag, _, _, start, _ in SequenceMatcher(
            None, [*old.values()], [*new.values()], False
        ).get_opcodes():
            if tag != "equal":
                yield Location(file, numbers[min(start, len(numbers) - 1)])


def _code_by_line(path: Path) -> dict[int, str]:
    text = read_text(path)
    if path.suffix in (*SOURCES, *HEADERS, ".inc"):
        lines = [line.strip() for line in without_comments(text).split("\n")]
    else:
        lines = [_HASH_COMMENT.sub("", line).rstrip() for line in text.split("\n")]
    return {number: line for number, line in enumerate(lines, 1) if line}
