"""`visualize_data.bin` of `msprof op`: a run of blocks, each a header and then JSON or source text."""

import struct
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct, field

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import decode, read_bytes
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import MAX_PS, PS_PER_US, Counters, Launches, Readings
from aicprof.profiler.trace.msprof_names import UNITS

Content = TypeVar("Content")


_HEADER = struct.Struct("<QBBxx")  # the length with its padding, the type, and the padding
_PATH_BYTES = 4096  # before a source file, and not in its length
_PIPES = {"MTE1": Pipe.MTE1, "MTE2": Pipe.MTE2, "MTE3": Pipe.MTE3, "FIXP": Pipe.FIX, "Scalar": Pipe.S}
_REQUEST_BYTES = 128  # to or from global memory (msopprof, `device_defs.h`)
_CONFLICTS = {
    "Vector Bank Conflict Block": "bank_conflict_cycles",
    "Vector Bank Group Conflict Block": "group_conflict_cycles",
}
_PATHS = {  # by the row of a memory's table: the name of that path in `Memory.csv`
    "UB Read GM": "gm_to_ub",
    "UB Write GM": "ub_to_gm",
    "L1 Read GM": "gm_to_l1",
    "L0C Write GM": "l0c_to_gm",
    "L0C Write L1": "l0c_to_l1",
}
_L0_RATES = {"L0A Read MTE": "aic_l0a_write_bw(gb/s)", "L0B Read MTE": "aic_l0b_write_bw(gb/s)"}


class _Type(IntEnum):
    SOURCE = 1
    TRACE = 2
    BASIC = 5
    COMPUTE_LOAD = 7
    MEMORY_MAP = 8
    MEMORY_TABLES = 9


class _Row(Struct):
    value: list[str]
    name: str = ""


class _Table(Struct):
    row: list[_Row] = []
    table_name: str = ""
    header_name: list[str] = []


class _Basic(Struct):
    name: str
    op_type: str
    duration: float
    soc: str = ""
    block_dim: str | int = ""
    device_id: str | int = ""
    cur_freq: str | float = ""
    rated_freq: str | float = ""
    block_detail: _Table = field(default_factory=_Table)
    mix_block_detail: _Table = field(default_factory=_Table)


class _Unit(Struct):
    cycle: float
    total_cycles: float


class _Block(Struct):
    core_no: int
    cube: _Unit | None = field(name="Cube", default=None)
    vector: _Unit | None = field(name="Vector", default=None)
    vector1: _Unit | None = field(name="Vector1", default=None)
    l2: dict[str, str] = field(name="L2cache", default_factory=dict)


class _Map(Struct):
    core_memory_map: list[_Block] = []


class _BlockTables(Struct):
    block_id: int
    table_detail: list[_Table]


class _Tables(Struct):
    table_per_block: list[_BlockTables] = []


class _Count(Struct):
    block_id: int
    block_type: str
    name: str
    value: float | str


class _ComputeLoad(Struct):
    subblock_detail: list[_Count] = []


class _Place(NamedTuple):
    """How the file tells the cores of a block apart. `title` and `time_column` are of a mixed kernel."""

    kind: CoreKind
    block_type: str
    title: str
    time_column: int


_CUBE = _Place(CoreKind.CUBE, "cube0", "Cube", 1)
_FIRST_VECTOR = _Place(CoreKind.VECTOR, "vector0", "Vector Core0", 2)
_SECOND_VECTOR = _Place(CoreKind.VECTOR, "vector1", "Vector Core1", 3)
_UNMIXED_TIME_COLUMN = 2


class Visualization:
    """`trace` is a simulator's; `files` are source texts by their paths."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks: dict[int, bytes] = {}
        self.files: dict[str, str] = {}
        self.notes: list[Message] = []
        content = read_bytes(path)
        read_up_to = self._split(content)
        self.trace = self._blocks.get(_Type.TRACE)
        self._basic = self._block(_Type.BASIC, _Basic)
        if self._basic is None and self.trace is None:
            raise InputError(
                Message(
                    "{path} holds no complete block about a kernel: "
                    "give visualize_data.bin as msprof op wrote it",
                    path=path,
                )
            )
        if read_up_to < len(content):
            self.notes.append(
                Message(
                    "{name} is cut off or damaged at byte {offset:,}. Only the blocks before that are read.",
                    name=path.name,
                    offset=read_up_to,
                )
            )

    def _split(self, content: bytes) -> int:
        """Keeps each whole block, and returns the offset at which they end."""
        offset = 0
        while (header_end := offset + _HEADER.size) <= len(content):
            size, kind, padding = _HEADER.unpack_from(content, offset)
            start = header_end + _PATH_BYTES if kind == _Type.SOURCE else header_end
            if start + size > len(content) or not size:
                break
            self._blocks[kind] = block = content[start : start + size - padding]
            if kind == _Type.SOURCE:
                name = content[header_end:start].partition(b"\0")[0].decode(errors="replace")
                self.files[name] = decode(block, Message("{name} in {path}", name=name, path=self._path))
            offset = start + size
        return offset

    @property
    def soc(self) -> str:
        return self._basic.soc if self._basic else ""

    @property
    def launch(self) -> Launches | None:
        if (basic := self._basic) is None or not 0 <= basic.duration * PS_PER_US < MAX_PS // 2:
            return None
        return Launches(
            name=[basic.name],
            type=basic.op_type,
            unit=UNITS.get(basic.op_type, ""),
            duration_ps=round(basic.duration * PS_PER_US),
            blocks=np.nan_to_num(_number(basic.block_dim), nan=-1),
            device=np.nan_to_num(_number(basic.device_id), nan=-1),
            clock_mhz=_number(basic.cur_freq),
            rated_mhz=_number(basic.rated_freq),
        )

    @property
    def counters(self) -> Counters:
        if self._basic is None:
            return Counters()
        is_mixed = bool(self._basic.mix_block_detail.row)
        details = self._basic.mix_block_detail if is_mixed else self._basic.block_detail
        time_rows = {_number(row.value[0]): row.value for row in details.row if row.value}
        tables = {
            (block.block_id, table.table_name.replace("HBM", "GM")): table
            for block in (self._block(_Type.MEMORY_TABLES, _Tables) or _Tables()).table_per_block
            for table in block.table_detail
        }
        counts = {
            (count.block_id, count.block_type, count.name): count.value
            for count in (self._block(_Type.COMPUTE_LOAD, _ComputeLoad) or _ComputeLoad()).subblock_detail
        }
        parts = []
        for block in (self._block(_Type.MEMORY_MAP, _Map) or _Map()).core_memory_map:
            l2_counts = _l2_counts(block.l2)
            times = time_rows.get(block.core_no, [])
            for place, core, unit in _cores_that_ran(block):
                time_column = place.time_column if is_mixed else _UNMIXED_TIME_COLUMN
                time_us = _number(times[time_column]) if time_column < len(times) else np.nan
                title_end = f" {place.title}" if is_mixed else ""
                pipes = tables.get((block.core_no, f"Pipe{title_end}"), _Table())
                memory = tables.get((block.core_no, f"GM{title_end}"), _Table())
                conflicts = {
                    column: _number(counts.get((block.core_no, place.block_type, name), ""))
                    for name, column in _CONFLICTS.items()
                }
                counters = _pipe_counters(place.kind, core, unit, time_us, pipes)
                parts.append(counters.replace(gm_bytes=_gm_bytes(memory), **conflicts, **l2_counts))
                l2_counts = {}  # they are those of the whole block, so only its first core gets them
        return Counters.concat(parts)

    @property
    def readings(self) -> Readings:
        """What each core moved on each path, by the names that the CSV tables have for that."""
        if self._basic is None:
            return Readings()
        kib_at_unit_rate = self._basic.duration * 2**20 / 1e6  # its GB are GiB
        found = []
        for block in (self._block(_Type.MEMORY_TABLES, _Tables) or _Tables()).table_per_block:
            rows = [(table, row) for table in block.table_detail for row in table.row]
            for table, row in rows:
                rate = _cell(table, row, "throughput(GB/s)")
                if path := _PATHS.get(row.name.replace("HBM", "GM")):
                    found.append((0, f"{path}_datas(kb)", rate * kib_at_unit_rate))
                    found.append((0, f"{path}_bw_usage_rate(%)", _cell(table, row, "peak(%)")))
                elif row.name in _L0_RATES:
                    found.append((0, _L0_RATES[row.name], rate))
        readings = Readings.of_rows(found)
        return readings.take(~np.isnan(readings.value))

    def _block(self, kind: _Type, content: type[Content]) -> Content | None:
        if kind not in self._blocks:
            return None
        try:
            return msgspec.json.decode(self._blocks[kind], type=content, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(
                Message(
                    "{path}: its block of type {kind} is damaged ({error})",
                    path=self._path,
                    kind=kind,
                    error=error,
                )
            ) from error


def _cores_that_ran(block: _Block) -> Iterator[tuple[_Place, int, _Unit]]:
    """Yields the place of each core in the block, its number among the cores of its kind, and its cycles."""
    if not 0 <= block.core_no < 2**16:
        return
    first_vector = 2 * block.core_no if block.vector1 else block.core_no
    for place, core, unit in (
        (_CUBE, block.core_no, block.cube),
        (_FIRST_VECTOR, first_vector, block.vector),
        (_SECOND_VECTOR, first_vector + 1, block.vector1),
    ):
        if unit and unit.total_cycles > 0:
            yield place, core, unit


def _l2_counts(l2: Mapping[str, str]) -> dict[str, float]:
    return {"l2_hits": _number(l2.get("hit", "")), "l2_requests": _number(l2.get("total_request", ""))}


def _gm_bytes(memory: _Table) -> float:
    if not memory.row:
        return np.nan
    return sum(_cell(memory, row, "requests") for row in memory.row) * _REQUEST_BYTES


def _number(text: str | float) -> float:
    """Returns NaN for what is not a number that a counter could hold."""
    try:
        return value if 0 <= (value := float(text)) < 2**53 else np.nan
    except ValueError:
        return np.nan


def _cell(table: _Table, row: _Row, column: str) -> float:
    return _number(dict(zip(table.header_name[1:], row.value, strict=False)).get(column, ""))


def _pipe_counters(kind: CoreKind, core: int, unit: _Unit, time_us: float, table: _Table) -> Counters:
    busy = {Pipe.M if kind is CoreKind.CUBE else Pipe.V: unit.cycle}
    for row in table.row:
        if _PIPES.get(row.name) in kind.pipes:
            busy[_PIPES[row.name]] = _cell(table, row, "cycle")
    columns = {f"{pipe.counter}_cycles": cycles for pipe, cycles in busy.items()}
    columns |= {f"{pipe.counter}_us": cycles / unit.total_cycles * time_us for pipe, cycles in busy.items()}
    return Counters(kind=[kind], core=core, cycles=unit.total_cycles, time_us=time_us, **columns)
