"""From a location in the run to the statements that stand there."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.python_files import PythonFile
from aicprof.patches.lines.statements import ParsedFile, Shape, Statement
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Place(NamedTuple):
    file: ParsedFile
    statement: Statement

    @property
    def text(self) -> str:
        return self.file[self.statement]

    @property
    def lines(self) -> list[str]:
        """Its text as new code, in which a tab stands before each line that continues the first."""
        first, *others = (line.strip() for line in self.text.splitlines())
        return [first, *(f"\t{line}" for line in others)]

    @property
    def arguments(self) -> list[str]:
        """Those of its outermost call."""
        return [" ".join(self.file[span].split()) for span in self.statement.calls[0].arguments]

    @property
    def earlier(self) -> list["Place"]:
        """The statements before it in its body."""
        return [
            Place(self.file, other) for other in self.statement.body if other.start < self.statement.start
        ]

    @property
    def later(self) -> list["Place"]:
        """The statements after it in its body."""
        return [
            Place(self.file, other) for other in self.statement.body if other.start > self.statement.start
        ]


@functools.lru_cache(maxsize=64)
def parsed(path: Path, text: str) -> ParsedFile:
    return PythonFile(path, text) if path.suffix == ".py" else CppFile(path, text)


def own_files(tree: SourceTree) -> list[ParsedFile]:
    return [parsed(path, tree.texts[path]) for path in dict.fromkeys(tree.paths.values())]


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


def only_call_at(tree: SourceTree, location: Location) -> Place:
    require_own(tree, location)
    places = places_at(tree, location)
    if len(places) != 1 or places[0].statement.shape is not Shape.CALL:
        raise NoPatchError(
            Message("The line {location} also makes calls that are needed.", location=location)
        )
    return places[0]


def those_that_can(items: Iterable[_Item], write: Callable[[_Item], _Result]) -> list[_Result]:
    """The results for the items that are not refused. If all are, it raises the first refusal."""
    results, refusals = [], []
    for item in items:
        try:
            results.append(write(item))
        except NoPatchError as refusal:
            refusals.append(refusal)
    if refusals and not results:
        raise refusals[0]
    return results


def removal(places: Iterable[Place]) -> list[Edit]:
    by_file = defaultdict[ParsedFile, list[Statement]](list)
    for file, statement in places:
        by_file[file].append(statement)
    return [edit for file, statements in by_file.items() for edit in file.remove(statements)]
