"""What the supervisor and its child tell each other, through files in a folder of their own."""

import os
import pickle
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from aicprof.profiler.base.language import Language
from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.cpp.building.built import Build
from aicprof.profiler.cpp.toolchain.compiler import is_ours
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.host.outputs import OutputBuffer
from aicprof.profiler.recording.recorder import Recording, Settings


class Recorded(NamedTuple):
    program: Program
    files: list[str]
    adopted_files: dict[str, str]  # those of the operator projects that it called, with their texts
    warnings: tuple[Message, ...]
    outputs: tuple[OutputBuffer, ...]


class CustomOperator(Protocol):
    """An operator project, as its aclnn calls reach it. A tensor is an array, and a list of them a list."""

    def names(self) -> list[str]: ...

    def workspace_bytes(self, arguments: Sequence[Any]) -> int: ...

    def run(
        self, arguments: Sequence[Any], filled: Collection[str], settings: Settings
    ) -> tuple[Mapping[str, Sequence[Array]], Recording]:
        """`filled` names the tensors that are wholly written before the call."""


class Job(NamedTuple):
    """Files are named from `root`, so that a trace is the same wherever it was recorded."""

    folder: Path
    root: Path
    build: Build
    argv: tuple[str, ...]
    chip: Chip
    settings: Settings
    timeout_s: float
    argument_names: tuple[str, ...]  # of an operator's kernel
    operators: Mapping[str, CustomOperator]  # by the names of their aclnn calls
    language: Language  # of what the engine prints among the program's output

    @staticmethod
    def load(folder: Path) -> "Job":
        job: Job = pickle.loads((folder / "job").read_bytes())
        return job

    def save(self) -> None:
        (self.folder / "job").write_bytes(pickle.dumps(self))

    @property
    def guard_file(self) -> Path:
        return self.folder / "guards"

    @property
    def crash_file(self) -> Path:
        return self.folder / "crash"

    def name_of(self, file: str) -> str:
        return as_text(Path(os.path.relpath(file, self.root)).as_posix())

    def is_users(self, file: str) -> bool:
        return file in self.build.inputs and not is_ours(file)

    def is_built_library(self, path: str) -> bool:
        return path in (self.build.library, self.build.cube_library)

    def report(self, result: Recorded | Exception) -> None:
        """The result appears whole or not at all, even if the child is ended meanwhile."""
        (self.folder / "partial").write_bytes(pickle.dumps(result))
        (self.folder / "partial").replace(self.folder / "result")

    def result(self) -> Recorded | Exception | None:
        path = self.folder / "result"
        result: Recorded | Exception | None = pickle.loads(path.read_bytes()) if path.exists() else None
        return result
