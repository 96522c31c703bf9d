"""Launches a kernel that has no main, on buffers that we give it. mains/operator_launcher.cpp is its main."""

import json
import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.rewriting.tokens import LAUNCHER, Token
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.operators.results import LeftBuffer
from aicprof.profiler.recording.recorder import Recording, Settings
from aicprof.profiler.recording.shadows.uncomputed import EVERYTHING, NotComputed, mark_of

MAIN = Path(__file__).parent / "mains" / "operator_launcher.cpp"
# A chip's allocations lie in large pages, so a kernel that writes past one goes on, and is told afterwards.
_SLACK_BYTES = 1 << 20


class StoredAddress(NamedTuple):
    """At `offset`, a buffer holds the address of the buffer whose place is `target`."""

    offset: int
    target: int


class GlobalBuffer(NamedTuple):
    """A buffer for a launch. With no `content` it starts unwritten. If it `is_result`, it is read back."""

    name: str
    size_bytes: int
    content: bytes | None = None
    is_result: bool = False
    links: Sequence[StoredAddress] = ()


def address_of(place: int) -> str:
    """The C++ for the address of the buffer at that place, for use within `launch_lines`."""
    return f"given[{place}]"


def launch_lines(kernel_name: Token, callee: str, arguments: Sequence[str], setup: str) -> list[str]:
    """The C++ function that runs `setup` and launches the kernel. It has the line of the kernel's name."""
    call = f"{callee}<<<blocks, nullptr, nullptr>>>({', '.join(arguments)})"
    return [
        f"#line {kernel_name.line} {json.dumps(kernel_name.file, ensure_ascii=False)}",
        f"void {LAUNCHER}(int blocks, [[maybe_unused]] uint8_t** given) {{ {setup}{call}; }}",
    ]


def launch(
    sources: Sources,
    defines: Mapping[str, object],
    blocks: int,
    buffers: Sequence[GlobalBuffer],
    chip: Chip,
    settings: Settings,
    timeout_s: float,
) -> tuple[Recording, dict[int, LeftBuffer]]:
    """Returns the launch's recording, and what it left in each buffer that is a result, by its place.

    Without data, a launch that needs a value which was skipped starts again, and keeps where that comes from.
    """
    while True:
        try:
            recording, left = _launch_once(sources, defines, blocks, buffers, chip, settings, timeout_s)
        except NotComputed as error:
            if error.mark in settings.kept or (error.mark == EVERYTHING and settings.uncomputed_inputs):
                raise
            settings = settings._replace(kept=settings.kept | {error.mark})
        else:
            notes = _notes_on_kept(settings.kept, recording.program)
            return recording._replace(warnings=(*recording.warnings, *notes)), left


def _notes_on_kept(kept: frozenset[int], program: Program) -> Iterator[Message]:
    if EVERYTHING in kept:
        yield Message("The kernel reads its own results, so --no-data could skip nothing.")
    elif kept:
        names = (buffer.name for index, buffer in enumerate(program.buffers) if mark_of(index) in kept)
        yield Message(
            "The kernel reads values that come from {names}, so --no-data computed those.",
            names=listed(names),
        )


def _launch_once(
    sources: Sources,
    defines: Mapping[str, object],
    blocks: int,
    buffers: Sequence[GlobalBuffer],
    chip: Chip,
    settings: Settings,
    timeout_s: float,
) -> tuple[Recording, dict[int, LeftBuffer]]:
    with tempfile.TemporaryDirectory() as folder:
        _write_buffers(Path(folder), buffers)
        sizes = (str(buffer.size_bytes) for buffer in buffers)
        arguments = [folder, str(blocks), str(_SLACK_BYTES), *sizes]
        names = [buffer.name for buffer in buffers]
        recording = supervisor.run(sources, defines, arguments, chip, settings, timeout_s, names)
        left = {
            place: _read_result(Path(folder), place)
            for place, buffer in enumerate(buffers)
            if buffer.is_result
        }
    without_host_calls = replace(recording.program, calls=())
    return recording._replace(program=without_host_calls), left


def _write_buffers(folder: Path, buffers: Sequence[GlobalBuffer]) -> None:
    links: list[tuple[int, int, int]] = []
    for place, buffer in enumerate(buffers):
        if buffer.content is not None:
            (folder / str(place)).write_bytes(buffer.content)
        if buffer.is_result:
            (folder / f"{place}.out").touch()
        links += ((place, link.offset, link.target) for link in buffer.links)
    (folder / "links").write_bytes(np.array(links, np.int64).tobytes())


def _read_result(folder: Path, place: int) -> LeftBuffer:
    data = np.fromfile(folder / f"{place}.out", np.uint8)
    marks_file = folder / f"{place}.marks"
    if not marks_file.exists():
        return LeftBuffer(data)
    marks, origins = pickle.loads(marks_file.read_bytes())
    return LeftBuffer(data, marks, origins)
