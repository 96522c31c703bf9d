"""A fix as data, which can be compared, combined, applied to a program and put into words.

    change = ScaleTiles(0.5).then(SetBuffers(2))
    editor = Editor(program, chip)
    made = change.apply(editor)
    print(made.words)  # Halve the tile. Give each queue 2 buffers, so that ...
    changed_program = editor.program()

Each kind is a frozen dataclass of plain values. It names a buffer by its index in `Program.buffers`, which no
change moves.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.editor import Editor


class Change(ABC):
    @abstractmethod
    def apply(self, editor: Editor) -> "Change":
        """Changes the editor's launches, and returns the change as it was made.

        That is the same change, unless it left something open that the program then settled, such as which
        flags replace a barrier. Raises `CannotSimulateError` if the program does not allow the change.
        """

    @property
    @abstractmethod
    def words(self) -> Message:
        """What the author must do, in whole sentences."""

    @property
    def lines(self) -> tuple[Location, ...]:
        """The lines of the source that the author must edit, as far as they are known."""
        return ()

    @property
    def setting(self) -> Hashable | None:
        """What it gives a value to, such as a launch's number of blocks. None if it only adds to others."""
        return None

    @property
    def parts(self) -> tuple["Change", ...]:
        """The single changes that it consists of, in order."""
        return (self,)

    def then(self, later: "Change") -> "Change":
        """Both changes, in order. A later value of a setting replaces the earlier one."""
        remaining = [part for part in self.parts if not later.replaces(part)]
        parts = (*remaining, *later.parts)
        return parts[0] if len(parts) == 1 else Combined(parts)

    def includes(self, other: "Change") -> bool:
        """Whether this makes the other change too, along with its own."""
        return False

    def replaces(self, earlier: "Change") -> bool:
        """Whether this gives a new value to all that the earlier change did, which is then not needed."""
        settings = {part.setting for part in self.parts} - {None}
        return all(part.setting in settings for part in earlier.parts)


@dataclass(frozen=True)
class ChangeAtLine(Change):
    """A change that is made on one line of the source. `location` may be unknown."""

    location: Location = field(default=NOWHERE, kw_only=True)

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines([self.location])


@dataclass(frozen=True)
class Combined(Change):
    """Several changes, one after the other. `Change.then` and `combined` make it."""

    changes: tuple[Change, ...]

    def apply(self, editor: Editor) -> Change:
        return combined([change.apply(editor) for change in self.changes])

    @property
    def words(self) -> Message:
        return sentences(*(change.words for change in self.changes))

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(line for change in self.changes for line in change.lines)

    @property
    def parts(self) -> tuple[Change, ...]:
        return self.changes


def combined(changes: Iterable[Change]) -> Change:
    """One change that makes all of these, in order. There must be at least one."""
    return reduce(Change.then, changes)


def distinct_lines(locations: Iterable[Location]) -> tuple[Location, ...]:
    """Each known location once, in order."""
    return tuple(dict.fromkeys(location for location in locations if location))
