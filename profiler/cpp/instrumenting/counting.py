"""Counts the scalar unit's work in clang's optimised IR, the nearest thing to what the chip runs.

Only instructions on the user's own lines count. Each stretch of them between two calls or branches gets a
description, and a call that tells the runtime each time that it runs. The text is Latin-1.
"""

import functools
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from aicprof.profiler.cpp.instrumenting.ir import (
    NAME,
    DebugInfo,
    Frames,
    Instruction,
    is_local,
    parse_instruction,
)

_OPCODES_OF_CLASS = {
    "integer": "add sub and or xor shl lshr ashr icmp select smin smax umin umax abs ctpop ctlz cttz",
    "multiply": "mul",
    "divide": "sdiv udiv srem urem fdiv frem sqrt",
    "float": "fadd fsub fmul fneg fcmp fptosi fptoui sitofp uitofp fpext fptrunc fabs minnum maxnum fmuladd",
    "load": "load",
    "store": "store",
    "branch": "br switch",
}
_CLASS_OF_OPCODE = {opcode: name for name, opcodes in _OPCODES_OF_CLASS.items() for opcode in opcodes.split()}
# numbers.h converts a half in many instructions, and the chip in one. Each conversion has one fmul or fcmp.
_CONVERSIONS_HEADER = "include/aicprof/numbers.h"
_COUNTED_IN_A_CONVERSION = ("fmul", "fcmp", "load")
_END_A_STRETCH = ("br", "switch", "ret", "call", "invoke", "unreachable", "resume", "indirectbr", "callbr")
_LOAD_OR_STORE = re.compile(
    rf"(?:volatile )?(?:<(?P<lanes>\d+) x )?(?P<type>\w+).*?, ptr (?P<pointer>{NAME}), align"
)
_BULK_ACCESS = re.compile(
    r"@llvm\.mem\w+[\w.]*\(ptr [^,]*?(?P<target>[%@][^ ,]+), "
    r"(?:ptr [^,]*?(?P<source>[%@][^ ,]+)|i8 [^,]*), i64 (?P<size_bytes>\S+),"
)
_TYPE_BITS = {"ptr": 64, "double": 64, "float": 32, "half": 16, "bfloat": 16}
_DECLARATIONS = (
    "declare void @aicprof_count(ptr) nonlazybind",
    "declare void @aicprof_reach(ptr, i64, i32, ptr, i32, ptr) nonlazybind",
)


class _Inlined(Enum):
    """Which inlined code belongs to the user's line that it was inlined at."""

    NONE = auto()
    CONVERSIONS = auto()
    CONVERSIONS_AND_LIBRARIES = auto()  # all but the rest of our own headers


class _Access(NamedTuple):
    pointer: str
    size_bytes: int | str  # a number, or a value of the IR
    writes: bool


def with_counters(ir: str, is_users: Callable[[str], bool]) -> str:
    """Returns the IR with the calls that count. `is_users` says whether a file is the user's."""
    counting = _Counting(DebugInfo(ir), is_users)
    lines: list[str] = []
    for line in ir.split("\n"):
        if instruction := parse_instruction(line):
            lines += counting.calls_before(instruction)
        lines.append(line)
    return "\n".join([*lines, *_DECLARATIONS, *counting.globals(), ""])


class _Counting:
    """Our calls stand on the user's line too, so that a loop that is stopped in one of them has a line."""

    def __init__(self, debug: DebugInfo, is_users: Callable[[str], bool]) -> None:
        self._debug, self._is_users = debug, is_users
        self._users_frames = functools.cache(self._find_users_frames)
        self._stretch = defaultdict[Frames, Counter[str]](Counter)
        self._last_counted_node = ""
        # The number of the global that holds each text.
        self._descriptions: dict[str, int] = {}
        self._files: dict[str, int] = {}

    def calls_before(self, instruction: Instruction) -> list[str]:
        """Counts the next instruction, and returns the lines to put before it."""
        calls: list[str] = []
        if instruction.debug_node:
            self._count(instruction)
            calls += self._access_reports(instruction)
        if instruction.opcode in _END_A_STRETCH and self._stretch:
            work = self._description(self._stretch)
            calls.append(f"  call void @aicprof_count(ptr {work}), !dbg {self._last_counted_node}")
            self._stretch.clear()
        return calls

    def globals(self) -> Iterator[str]:
        """Yields the definitions of the descriptions and the file names that the calls point to."""
        for text, number in self._descriptions.items():  # as `Work` in runtime/work.cpp
            array, escaped = f"[{len(text) + 1} x i8]", text.replace("\\", "\\5C").replace('"', "\\22")
            content = f'{{i32 0, {array} c"{escaped}\\00"}}'
            yield f"@aicprof.work.{number} = private global {{i32, {array}}} {content}"
        for file, number in self._files.items():
            path = os.fsencode(file) + b"\0"
            escaped = "".join(f"\\{byte:02X}" for byte in path)
            yield f'@aicprof.file.{number} = private constant [{len(path)} x i8] c"{escaped}"'

    def _count(self, instruction: Instruction) -> None:
        node = instruction.debug_node
        inlined = _Inlined.CONVERSIONS if instruction.opcode in _COUNTED_IN_A_CONVERSION else _Inlined.NONE
        frames = self._users_frames(node, inlined)
        if frames and (work_class := _class_of(instruction)):
            if instruction.opcode == "fcmp" and self._users_frames(node, _Inlined.NONE):
                work_class = "compare"  # it is no part of a conversion
            self._stretch[frames][work_class] += 1
            self._last_counted_node = node

    def _access_reports(self, instruction: Instruction) -> Iterator[str]:
        """Yields a call for each access, so that the runtime sees those that reach the chip's memories."""
        frames = self._users_frames(instruction.debug_node, _Inlined.CONVERSIONS_AND_LIBRARIES)
        if not frames:
            return
        own_frame = frames[0]
        for access in _accesses(instruction):
            file_number = self._files.setdefault(own_frame.file, len(self._files))
            memory = f"ptr {access.pointer}, i64 {access.size_bytes}, i32 {int(access.writes)}"
            site = f"ptr @aicprof.file.{file_number}, i32 {own_frame.line}"
            miss = self._description({frames: Counter(miss=1)})
            yield f"  call void @aicprof_reach({memory}, {site}, ptr {miss}), !dbg {instruction.debug_node}"

    def _description(self, counts: Mapping[Frames, Counter[str]]) -> str:
        """Returns the name of the global that describes this work."""
        number = self._descriptions.setdefault(json.dumps([*counts.items()]), len(self._descriptions))
        return f"@aicprof.work.{number}"

    def _find_users_frames(self, node: str, inlined: _Inlined) -> Frames:
        """Returns the user's lines among an instruction's frames. They are none if it is not the user's."""
        frames = self._debug.frames(node)
        while len(frames) > 1 and self._belongs_to_caller(frames[0].file, inlined):
            frames = frames[1:]
        users_frames = tuple(frame for frame in frames if frame.line and self._is_users(frame.file))
        return users_frames if frames[0] in users_frames else ()

    def _belongs_to_caller(self, file: str, inlined: _Inlined) -> bool:
        if inlined is _Inlined.NONE or self._is_users(file):
            return False
        if os.path.normpath(file).endswith(_CONVERSIONS_HEADER):
            return True
        return inlined is _Inlined.CONVERSIONS_AND_LIBRARIES and "/include/aicprof/" not in file


def _accesses(instruction: Instruction) -> list[_Access]:
    if instruction.opcode in ("load", "store") and (match := _LOAD_OR_STORE.match(instruction.rest)):
        size_bytes = int(match["lanes"] or 1) * _size_bytes(match["type"])
        return [_Access(match["pointer"], size_bytes, writes=instruction.opcode == "store")]
    if instruction.opcode.startswith("mem") and (match := _BULK_ACCESS.search(instruction.rest)):
        read = _Access(match["source"] or "", match["size_bytes"], writes=False)
        write = _Access(match["target"], match["size_bytes"], writes=True)
        return [access for access in (read, write) if is_local(access.pointer)]
    return []


def _size_bytes(type_: str) -> int:
    """A type such as i24 has its bits in its name. One that is not known counts as a byte."""
    bits = _TYPE_BITS.get(type_) or int(re.sub(r"\D", "", type_) or 8)
    return (bits + 7) // 8


def _class_of(instruction: Instruction) -> str | None:
    """Returns the class of scalar work that the instruction is. None if it costs nothing."""
    opcode, rest = instruction.opcode, instruction.rest
    if opcode == "getelementptr":  # a constant offset is a part of the load or store
        has_variable_index = re.search(r", i\d+ %", rest)
        return "integer" if has_variable_index else None
    if opcode == "br" and rest.startswith("label"):  # it has no condition
        return None
    if opcode in ("sdiv", "udiv", "srem", "urem") and re.search(r", -?\d+(,|$)", rest):
        return "multiply"  # which is how a compiler divides by a constant
    return _CLASS_OF_OPCODE.get(opcode)
