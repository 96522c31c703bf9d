"""A change of the user's source that has been built and run. aicprof/patches makes it."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.profile import Profile

RACES = "races"  # the rule of a step that ends a race


class Edit(NamedTuple):
    """`text` replaces the characters from `start` up to `end` of a file."""

    path: Path
    start: int
    end: int
    text: str


class PatchStep(NamedTuple):
    """`duration_us` is that of the source with this step and all before it."""

    rule: str
    advice: Message
    duration_us: float


class LeftOut(NamedTuple):
    """A step that is not in the patch, and why."""

    rule: str
    advice: Message
    reason: Message


class PatchedFile(NamedTuple):
    """`name` is the file's path in the diff. In both texts a line feed stands for the file's `newline`."""

    path: Path
    name: str
    before: str
    after: str
    newline: str = "\n"


class Patch(NamedTuple):
    """`profile` is the run of the patched source. `checked` says what was compared, and for which shapes.

    `diff` applies in `folder`, or with none to a copy of a built-in example. `params` are the values of `-D`
    and `--blocks` that must change with it: None for one that must be left out. `args` are the program's own
    arguments, and `grid` is the `--grid` of a Triton kernel, if they must change.
    """

    steps: list[PatchStep]
    left_out: list[LeftOut]
    files: list[PatchedFile]
    profile: Profile
    duration_us: float
    checked: Message
    diff: bytes = b""
    folder: Path | None = None
    params: Mapping[str, object] = {}
    args: tuple[str, ...] | None = None
    grid: str | None = None


def split_lines(text: str) -> list[str]:
    """The lines, with their ends. Only a line feed ends one, as for a compiler."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def line_changes(before: str, after: str) -> list[tuple[range, range]]:
    """Each stretch of lines that differs, and the one that replaces it. Lines count from 0."""
    matcher = SequenceMatcher(None, split_lines(before), split_lines(after), autojunk=False)
    return [
        (range(old_start, old_stop), range(new_start, new_stop))
        for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes()
        if tag != "equal"
    ]
