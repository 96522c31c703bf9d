"""Explains an overflow of UB, L1 or L0C with the compiler's own plan of that memory."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, counted, listed, on_lines, verbatim
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.triton.compiling import (
    MEMORIES,
    MemoryOverflowError,
    TritonIr,
    linalg_of,
    run_compiler,
    too_small_for_multi_buffering,
    users_line,
)
from aicprof.profiler.triton.fitting import Variants, what_fits
from aicprof.profiler.triton.toolchain import compiling_for

_MEMREF = re.compile(r"memref<(?P<shape>(?:\d+x)*)(?P<element>\w+)")
_ELEMENTS = {"f": "float", "bf": "bfloat", "i": "int"}
_CONTENTS = {
    "L1": Message("L1 holds the operands of tl.dot."),
    "L0C": Message("L0C holds the results of tl.dot. The line is where the compiler makes room for one."),
}
_FRACTAL_RANK = 4
_MOST_LISTED = 10
_QUOTED_CHARACTERS = 70
_NOTICEABLE = 0.02  # of the memory


class _Planned(msgspec.Struct):
    """A buffer of the compiler's memory display. Its `extent` is in bits, and its life counts operations."""

    buffer: str
    extent: int
    offset: tuple[int, ...]
    life_time_in_ir: tuple[int, int]
    source_location: str
    is_tmpbuf: bool


class _Memory(msgspec.Struct):
    scope: str
    memory_info_array: list[_Planned]


class _Display(msgspec.Struct, rename="pascal"):
    record: list[_Memory]


class _Room(NamedTuple):
    """The place of a tensor, which later results may take over. `lines` has the first tensor's line first."""

    size_bytes: int
    first_step: int
    last_step: int
    tensor: Message
    lines: tuple[Location, ...]


def explain(
    error: MemoryOverflowError, kernel: Any, given: Mapping[str, Any], texts: Mapping[Path, str], chip: Chip
) -> None:
    """Adds to the error's message which tensors are live at the peak, and which constexprs would fit."""
    with compiling_for(chip) as target:
        variants = Variants(kernel, given, texts, target)
        rooms = _at_peak([*_rooms(variants.ir({}), error.memory, texts)])
        error.message = on_lines(error.message, *_table(rooms, error, texts), *what_fits(variants, error))


def lost_multi_buffering(kernel: str, said: str) -> Iterator[Message]:
    """A warning, if the compiler made the kernel fit in that way."""
    if memory := too_small_for_multi_buffering(said):
        yield Message(
            "{kernel} overflows {memory} with multi-buffering, so the compiler turned that off. "
            "Smaller blocks may keep it.",
            kernel=kernel,
            memory=memory,
        )


def _rooms(ir: TritonIr, memory: str, texts: Mapping[Path, str]) -> Iterator[_Room]:
    """Those of the compiler's last attempt, which is the one whose total it reports."""
    with tempfile.TemporaryDirectory() as name:
        run_compiler(linalg_of(ir, texts), ir, Path(name), "--enable-memory-display=true")
        files = sorted(Path(name).glob("memory_info*.json"))
        displays = [msgspec.json.decode(file.read_bytes(), type=_Display) for file in files]
    sharing: dict[object, list[_Planned]] = {}
    for record in (record for display in displays for record in display.record):
        for planned in record.memory_info_array if MEMORIES.get(record.scope) == memory else ():
            sharing.setdefault((planned.offset, planned.extent, planned.life_time_in_ir), []).append(planned)
    for tensors in sharing.values():
        first = tensors[-1]  # it lists the latest first
        lines = dict.fromkeys(users_line(tensor.source_location, texts) for tensor in reversed(tensors))
        yield _Room(
            first.extent // 8, *first.life_time_in_ir, _described(first, memory), (*filter(None, lines),)
        )


def _described(planned: _Planned, memory: str) -> Message:
    if planned.is_tmpbuf:
        return Message("scratch buffer")
    memref = _MEMREF.search(planned.buffer)
    if memref is None:
        return verbatim("")
    shape = [int(size) for size in memref["shape"].split("x") if size]
    if memory != "UB" and len(shape) == _FRACTAL_RANK:
        fractal_columns, fractal_rows, rows, columns = shape
        shape = [fractal_rows * rows, fractal_columns * columns]
    kind = memref["element"].rstrip("0123456789")
    element = _ELEMENTS.get(kind, kind) + memref["element"].removeprefix(kind)
    return verbatim(f"{'bool' if element == 'int1' else element}:{'x'.join(map(str, shape or [1]))}")


def _at_peak(rooms: Sequence[_Room]) -> list[_Room]:
    """The largest first."""
    steps = sorted({room.first_step for room in rooms})
    live = ([room for room in rooms if room.first_step <= step <= room.last_step] for step in steps)
    peak = max(live, key=_total_bytes, default=[])
    return sorted(peak, key=lambda room: (-room.size_bytes, room.first_step))


def _total_bytes(rooms: Sequence[_Room]) -> int:
    return sum(room.size_bytes for room in rooms)


def _table(
    rooms: Sequence[_Room], error: MemoryOverflowError, texts: Mapping[Path, str]
) -> Iterator[Message]:
    if not rooms:
        yield Message("The compiler does not say which tensors are live.")
        return
    yield Message("These tensors are live at the peak, with {size:,} B in all:", size=_total_bytes(rooms))
    shown, others = rooms[:_MOST_LISTED], rooms[_MOST_LISTED:]
    for room in shown:
        line, *later = room.lines or (NOWHERE,)
        row = Message(
            "  {size:>9,} B  {tensor}{gap}  {line}  {code}",
            size=room.size_bytes,
            tensor=room.tensor,
            gap=" " * (max(len(other.tensor) for other in shown) - len(room.tensor)),
            line=line,
            code=_code_at(line, texts),
        )
        yield Message("{row}  (then reused by {lines})", row=row, lines=listed(later)) if later else row
    if others:
        yield counted(
            "  {size:>9,} B  in {count} smaller tensor",
            "  {size:>9,} B  in {count} smaller tensors",
            len(others),
            size=_total_bytes(others),
        )
    if error.memory in _CONTENTS:
        yield _CONTENTS[error.memory]
    unused_bytes = error.needed_bytes - _total_bytes(rooms)
    if unused_bytes > _NOTICEABLE * error.size_bytes:
        yield Message("The compiler's layout leaves {size:,} B more between them.", size=unused_bytes)


def _code_at(line: Location, texts: Mapping[Path, str]) -> str:
    """Empty where two of the files have that name."""
    named = [text for path, text in texts.items() if path.name == line.file]
    code = "".join(named[0].split("\n")[line.line - 1 : line.line]).strip() if len(named) == 1 else ""
    return code if len(code) <= _QUOTED_CHARACTERS else f"{code[:_QUOTED_CHARACTERS]}…"
