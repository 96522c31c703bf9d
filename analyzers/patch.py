"""A change of the user's source that has been built and run. aicprof/patches makes it."""

from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.profile import Profile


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
    """`name` is the file's path in the diff."""

    path: Path
    name: str
    before: str
    after: str


class Patch(NamedTuple):
    """`profile` is the run of the patched source. `checked` says what was compared, and for which shapes."""

    steps: list[PatchStep]
    left_out: list[LeftOut]
    files: list[PatchedFile]
    profile: Profile
    duration_us: float
    checked: Message
