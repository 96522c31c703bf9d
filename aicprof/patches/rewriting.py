"""What turns one `Change` into edits of the source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.patch import Edit
from aicprof.profiler.base.errors import Failure
from aicprof.profiler.base.location import Location
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import Program


class NoPatchError(Failure):
    """Says why a change cannot be written as a constant, an argument or a line."""


class NewParam(NamedTuple):
    """A value that the command line must give with `-D`, in place of an edit. None leaves the `-D` out.

    The `-D` of a default that an edit changes is left out without this.
    """

    name: str
    value: object


class NewArgument(NamedTuple):
    """A new text for one of the program's own arguments, which follow `--`."""

    position: int
    text: str


Way = Sequence[Edit | NewParam | NewArgument]


class SourceTree(NamedTuple):
    """The source as it is after the steps so far, and its run.

    `texts` has each of the user's files, the host's too. `paths` has them by the names that locations use.
    `params` are the values that `-D` gave.
    """

    texts: Mapping[Path, str]
    paths: Mapping[str, Path]
    params: Mapping[str, object]
    profile: Profile

    @property
    def program(self) -> Program:
        assert self.profile.program is not None  # a patch starts from a run
        return self.profile.program

    def path_of(self, location: Location) -> Path | None:
        return self.paths.get(location.file)


# It gets a change of the kind that it is for, and yields ways to write it, the likeliest first. Each way is
# built and run until one passes.
Rewriter = Callable[..., Iterator[Way]]
