"""From a location in the run to the statements that stand there."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.python_files import PythonFile
from aicprof.patches.lines.statements import ParsedFile, Statement
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message


class Place(NamedTuple):
    file: ParsedFile
    statement: Statement

    @property
    def text(self) -> str:
        return self.file[self.statement]


@functools.lru_cache(maxsize=64)
def parsed(path: Path, text: str) -> ParsedFile:
    return PythonFile(path, text) if path.suffix == ".py" else CppFile(path, text)


def places_at(tree: SourceTree, location: Location) -> list[Place]:
    """The statements on a line. There are none if its file is not the user's."""
    path = tree.path_of(location)
    if path is None:
        return []
    file = parsed(path, tree.texts[path])
    return [Place(file, statement) for statement in file.on_line(location.line)]


def require_own(tree: SourceTree, location: Location) -> None:
    if tree.path_of(location) is None:
        raise NoPatchError(Message("{location} is not in one of your own files.", location=location))


def removal(places: Iterable[Place]) -> list[Edit]:
    by_file = defaultdict[ParsedFile, list[Statement]](list)
    for file, statement in places:
        by_file[file].append(statement)
    return [edit for file, statements in by_file.items() for edit in file.remove(statements)]
