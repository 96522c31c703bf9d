"""Launches a kernel that has no main, on buffers that we give it."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp import supervisor
from aicprof.profiler.cpp.building.cache import cache_folder
from aicprof.profiler.cpp.building.sources import Sources
from aicprof.profiler.cpp.building.tokens import LAUNCHER, Token
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings

MAIN = Path(__file__).with_name("operator_launcher.cpp")
PRELUDE = '#include "aicprof/operator_kernel.h"'
_SLACK_BYTES = 1 << 20  # a chip's allocations lie in large pages, so kernels that write past a tensor work


class Argument(NamedTuple):
    """`links` are the offsets at which it holds an address, each with the buffer that this points to."""

    name: str
    size_bytes: int
    content: bytes | None = None
    is_result: bool = False
    links: Sequence[tuple[int, int]] = ()


def saved(lines: Sequence[str], suffix: str = ".asc") -> Path:
    text = os.fsencode("\n".join([*lines, ""]))
    path = cache_folder() / f"{hashlib.sha256(text).hexdigest()[:32]}{suffix}"
    if not path.exists():
        write_whole(path, text)
    return path


def launching(name: Token, callee: str, arguments: Sequence[str], before: str = "") -> list[str]:
    """The lines that launch it, on the line of its name. An argument may use `given`, the buffers."""
    call = f"{callee}<<<blocks, nullptr, nullptr>>>({', '.join(arguments)})"
    return [
        f"#line {name.line} {json.dumps(name.file, ensure_ascii=False)}",
        f"void {LAUNCHER}(int blocks, [[maybe_unused]] uint8_t** given) {{ {before}{call}; }}",
    ]


def launch(
    sources: Sources,
    defines: Mapping[str, object],
    blocks: int,
    buffers: Sequence[Argument],
    chip: Chip,
    settings: Settings,
    timeout_s: float,
) -> tuple[Recording, dict[int, Array]]:
    """With the bytes of each result, by its place."""
    with tempfile.TemporaryDirectory() as folder:
        for place, each in enumerate(buffers):
            if each.content is not None:
                Path(folder, str(place)).write_bytes(each.content)
            if each.is_result:
                Path(folder, f"{place}.out").touch()
        links = [(place, *link) for place, each in enumerate(buffers) for link in each.links]
        Path(folder, "links").write_bytes(np.array(links, np.int64).tobytes())
        arguments = [folder, str(blocks), *(str(each.size_bytes + _SLACK_BYTES) for each in buffers)]
        names = [each.name for each in buffers]
        recording = supervisor.run(sources, defines, arguments, chip, settings, timeout_s, names)
        results = {
            place: np.fromfile(Path(folder, f"{place}.out"), np.uint8, each.size_bytes)
            for place, each in enumerate(buffers)
            if each.is_result
        }
    return recording._replace(program=replace(recording.program, calls=())), results


def misfits(program: Program, buffers: Sequence[Argument], inferred: Sequence[str] = ()) -> list[str]:
    """Writes past a buffer's end. Many projects keep the template's InferShape, which is then wrong."""
    sizes = {each.name: each.size_bytes for each in buffers}
    reach = dict.fromkeys(sizes, (0, ""))
    offsets = np.zeros(len(program.forms), np.int64)
    np.maximum.at(offsets, program.instructions.form, program.instructions.gm_offset)
    for form, offset in zip(program.forms, offsets.tolist(), strict=True):
        for each in program.global_operands(form):
            if each.writes and (name := program.buffers[each.buffer].name) in reach:
                reach[name] = max(reach[name], (offset + each.offset + each.span, form.location))
    told = []
    for name, (end, location) in reach.items():
        hint = f" If InferShape is wrong, give the shape: --shape {name}=SHAPE" * (name in inferred)
        if end > -(-sizes[name] // 512) * 512:
            told.append(
                f"{location}: this writes {end - sizes[name]:,} B past the end of {name}, "
                f"which has {sizes[name]:,} B.{hint}"
            )
        elif name in inferred and end < sizes[name]:
            told.append(f"The kernel writes only the first {end:,} of the {sizes[name]:,} B of {name}.{hint}")
    return told
