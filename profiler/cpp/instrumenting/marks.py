"""Gives each scalar of the optimised IR a mark, which follows the value to where it is used.

include/aicprof/marks.h says what a mark means. This file carries marks through calls and memory, and reports
their uses; result_marks.py carries them through arithmetic. It runs after the counting, and nothing is
optimised after it, so it changes neither the counts nor the times. A struct that is held in registers carries
no mark.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable
from enum import IntEnum

from aicprof.profiler.cpp.instrumenting.conversions import Conversions
from aicprof.profiler.cpp.instrumenting.functions import Function
from aicprof.profiler.cpp.instrumenting.ir import (
    FUNCTION,
    LABEL,
    NAME,
    BinaryOperands,
    DebugInfo,
    Instruction,
    IrCall,
    is_number,
    value_of,
)
from aicprof.profiler.cpp.instrumenting.mark_writer import MARKED_TYPE_BYTES, NO_MARK, MarkWriter
from aicprof.profiler.cpp.instrumenting.result_marks import ResultMarks


class _Use(IntEnum):
    """As `Use` in marks.h."""

    BRANCH = 0
    ADDRESS = 1
    ARGUMENT = 2


# `aicprof_passed` has a slot for the mark of a call's result, and then one for that of each argument.
_RESULT_SLOT = 0
_MOST_ARGUMENTS = 15  # as in `Passed`
_DECLARATIONS = f"""
@aicprof_passed = external thread_local global [{1 + _MOST_ARGUMENTS} x i32]
@aicprof_originals = external thread_local global [{1 + _MOST_ARGUMENTS} x ptr]
declare i32 @aicprof_step(i32, i32, i32, i64, i64) nonlazybind
declare i32 @aicprof_loaded(ptr, i32, i32) nonlazybind
declare void @aicprof_stored(ptr, i32, i32) nonlazybind
declare void @aicprof_copied(ptr, ptr, i64) nonlazybind
declare void @aicprof_leaving(ptr) nonlazybind
declare void @aicprof_used(i32, i32) nonlazybind
declare i32 @aicprof_divided(i32) nonlazybind
"""
# The functions of engine.h through which a value reaches the engine, with the index of that argument.
_TO_THE_ENGINE = {
    "@_ZN7aicprof11put_integerE": (0, _Use.ARGUMENT),
    "@_ZN7aicprof10put_besideE": (0, _Use.ARGUMENT),
    "@_ZN7aicprof9begin_runE": (3, _Use.ADDRESS),
    "@_ZN7aicprof12touch_globalE": (2, _Use.ADDRESS),
}
_COUNTERS = ("@aicprof_count", "@aicprof_reach")  # which counting.py has added
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_BULK_ACCESSES = ("memcpy", "memmove", "memset")
# What these headers do with branches, the chip does with none: it converts a half, or reaches an element.
_WITHOUT_BRANCHES = ("aicprof/numbers.h", "aicprof/engine.h", "aicprof/tensors.h")

_NAME = re.compile(NAME)
_BY_VALUE = re.compile(r" byval\((?P<type>%\"[^\"]*\"|[^()]*)\)")  # a struct that the call itself copies
_INCOMING = re.compile(rf"(\S+), ({NAME}) \]")
_NORMAL_DESTINATION = re.compile(rf" to label (?P<block>{NAME})")
_FLOAT_RESULT = re.compile(r"\b(float|double) $")
_POINTER_ATTRIBUTES = re.compile(r"^ptr (?:(?:align \d+|\w+(?:\([^)]*\))?) )*?(?=[%@]|getel|intto|null$)")


def marked(ir: str, conversions: Conversions, is_users: Callable[[str], bool]) -> str:
    """Returns the IR with marks. `is_users` says whether a file is the user's."""
    debug, is_users = DebugInfo(ir), functools.cache(is_users)

    def mark_function(text: re.Match[str]) -> str:
        return _Marking(Function(text[0]), debug, conversions, is_users).text()

    return FUNCTION.sub(mark_function, ir) + _DECLARATIONS


class _Marking:
    """Goes through one function, and writes it again with marks."""

    def __init__(
        self, function: Function, debug: DebugInfo, conversions: Conversions, is_users: Callable[[str], bool]
    ) -> None:
        self._function, self._debug, self._is_users = function, debug, is_users
        self._writer = MarkWriter(function)
        self._results = ResultMarks(function, self._writer, debug, conversions, self._is_users_code)
        self._block = function.unlabelled_entry
        self._phi_lines = defaultdict[str, list[int]](list)  # by their block
        self._new_blocks: dict[
            tuple[str, str], str
        ] = {}  # each on the way from an invoke's block to the next

    def text(self) -> str:
        writer = self._writer
        self._receive_arguments()
        previous = None
        for line, instruction in self._function.body:
            if instruction:
                self._write_instruction(line, instruction, previous)
                previous = instruction
            elif label := LABEL.match(line):
                self._block = f"%{label[1]}"
                is_entry = previous is None  # its label goes before the code that receives the arguments
                writer.lines.insert(0 if is_entry else len(writer.lines), line)
            else:
                writer.lines.append(line)
        for (source, target), between in self._new_blocks.items():
            for index in self._phi_lines[target]:
                writer.lines[index] = writer.lines[index].replace(f", {source} ]", f", {between} ]")
        return "\n".join([self._function.head, *writer.lines])

    def _write_instruction(self, line: str, instruction: Instruction, previous: Instruction | None) -> None:
        writer = self._writer
        writer.debug_node = instruction.debug_node or writer.debug_node
        if instruction.opcode == "phi":
            self._write_phi(line, instruction)
        elif instruction.opcode in ("call", "invoke"):
            self._write_call(line, instruction)
        elif instruction.opcode in _DIVISIONS and (operands := instruction.as_binary()):
            self._write_division(instruction, operands)
        else:
            self._write_before(instruction)
            writer.lines.append(line)
            self._write_after(instruction, previous)

    def _is_users_code(self, instruction: Instruction) -> bool:
        return bool(instruction.debug_node) and self._is_users(self._debug.file_of(instruction.debug_node))

    def _report_use(self, value: str, use: _Use) -> None:
        if (mark := self._writer.mark_of(value)) != NO_MARK:
            self._writer.emit(f"call void @aicprof_used(i32 {mark}, i32 {use.value})")

    def _write_phi(self, line: str, phi: Instruction) -> None:
        writer = self._writer
        marks = ", ".join(
            f"[ {writer.mark_of(value)}, {block} ]" for value, block in _INCOMING.findall(phi.rest)
        )
        self._phi_lines[self._block].append(len(writer.lines))
        writer.lines.append(f"{line}\n  {writer.mark_of(phi.result)} = phi i32 {marks}")

    def _write_division(self, division: Instruction, operands: BinaryOperands) -> None:
        """The chip does not trap on a divisor of 0. Here the result is then 0, and has a mark."""
        writer, (type_, dividend, divisor) = self._writer, operands
        marks = []
        if not is_number(divisor) or divisor == "0":
            is_zero = writer.compute(f"icmp eq {type_} {divisor}, 0")
            dividend = writer.compute(f"select i1 {is_zero}, {type_} 0, {type_} {dividend}")
            divisor = writer.compute(f"select i1 {is_zero}, {type_} 1, {type_} {divisor}")
            as_number = writer.compute(f"zext i1 {is_zero} to i32")
            marks.append(writer.compute(f"call i32 @aicprof_divided(i32 {as_number})"))
        writer.emit(f"{division.result} = {division.opcode} {type_} {dividend}, {divisor}")
        writer.define_mark(division.result, writer.joined([*marks, self._results.of(division)]))

    # Calls

    def _mark_slot(self, slot: int) -> str:
        """Returns a pointer into `aicprof_passed`."""
        if slot == 0:
            return "%marks.passed"
        return self._writer.compute(f"getelementptr i32, ptr %marks.passed, i32 {slot}")

    def _original_slot(self, slot: int) -> str:
        """Returns a pointer to where a caller leaves the address of a struct that it passes by value."""
        originals = self._writer.compute("call ptr @llvm.threadlocal.address.p0(ptr @aicprof_originals)")
        return self._writer.compute(f"getelementptr ptr, ptr {originals}, i32 {slot}")

    def _send_mark(self, mark: str, slot: int) -> None:
        self._writer.emit(f"store i32 {mark}, ptr {self._mark_slot(slot)}")

    def _received_mark(self, slot: int) -> str:
        return self._writer.compute(f"load i32, ptr {self._mark_slot(slot)}")

    def _receive_arguments(self) -> None:
        writer = self._writer
        writer.emit("%marks.passed = call ptr @llvm.threadlocal.address.p0(ptr @aicprof_passed)")
        for slot, name in enumerate(self._function.parameter_names, 1):
            if _NAME.fullmatch(name):
                writer.define_mark(name, self._received_mark(slot) if slot <= _MOST_ARGUMENTS else NO_MARK)
        for slot, parameter in enumerate(self._function.parameters[:_MOST_ARGUMENTS], 1):
            if struct := _BY_VALUE.search(parameter):
                original = writer.compute(f"load ptr, ptr {self._original_slot(slot)}")
                size_bytes = f"ptrtoint (ptr getelementptr ({struct['type']}, ptr null, i32 1) to i64)"
                self._copy_marks(value_of(parameter), original, size_bytes)

    def _send_arguments(self, call: IrCall) -> None:
        for mangled_name, (index, use) in _TO_THE_ENGINE.items():
            if call.callee.startswith(mangled_name):
                self._report_use(value_of(call.arguments[index]), use)
        for slot, argument in enumerate(call.arguments[:_MOST_ARGUMENTS], 1):
            value = value_of(argument)
            self._send_mark(self._writer.mark_of(value), slot)
            if _BY_VALUE.search(argument):
                original = value if _NAME.fullmatch(value) else "null"
                self._writer.emit(f"store ptr {original}, ptr {self._original_slot(slot)}")

    def _write_call(self, line: str, instruction: Instruction) -> None:
        writer, call = self._writer, instruction.as_call()
        if call.callee in _COUNTERS:
            writer.lines.append(line)
            return
        self._send_arguments(call)
        if not instruction.result:
            writer.lines.append(line)
            return
        # A function of a library leaves the result's mark alone. One that gives a float, such as sqrtf,
        # computes it from its arguments.
        gives_float = _FLOAT_RESULT.search(call.prefix)
        self._send_mark(writer.without_wraps(instruction) if gives_float else NO_MARK, _RESULT_SLOT)
        destination = _NORMAL_DESTINATION.search(line) if instruction.opcode == "invoke" else None
        if destination:  # an invoke ends its block, so the mark is received in a new one
            between = self._new_blocks[self._block, destination["block"]] = writer.new_name()
            writer.lines.append(line.replace(destination[0], f" to label {between}"))
            writer.lines.append(f"{between.removeprefix('%')}:")
        else:
            writer.lines.append(line)
        writer.define_mark(instruction.result, self._received_mark(_RESULT_SLOT))
        if destination:
            writer.emit(f"br label {destination['block']}")

    def _write_return(self, instruction: Instruction) -> None:
        result, *_ = instruction.operands()
        if result != "void":
            self._send_mark(self._writer.mark_of(value_of(result)), _RESULT_SLOT)
        frame = self._writer.compute("call ptr @llvm.frameaddress.p0(i32 0)")
        self._writer.emit(f"call void @aicprof_leaving(ptr {frame})")

    # Branches and memory

    def _write_before(self, instruction: Instruction) -> None:
        if instruction.opcode in ("br", "switch") and self._branches_on_the_chip(instruction):
            condition, *_ = instruction.operands()
            self._report_use(value_of(condition), _Use.BRANCH)
        elif instruction.opcode in ("load", "store"):
            self._report_use(instruction.pointer(), _Use.ADDRESS)
        elif instruction.opcode in _BULK_ACCESSES:
            for argument in instruction.as_call().arguments:
                if argument.startswith("ptr"):
                    self._report_use(value_of(argument), _Use.ADDRESS)
        elif instruction.opcode == "ret":
            self._write_return(instruction)

    def _write_after(self, instruction: Instruction, previous: Instruction | None) -> None:
        if instruction.opcode == "store":
            self._store_mark(instruction, previous)
        elif instruction.opcode in _BULK_ACCESSES:
            target, source, size_bytes, _ = instruction.as_call().arguments
            source = "null" if instruction.opcode == "memset" else _POINTER_ATTRIBUTES.sub("", source)
            self._copy_marks(_POINTER_ATTRIBUTES.sub("", target), source, value_of(size_bytes))
        elif instruction.result and self._writer.has_own_mark(instruction.result):
            self._writer.define_mark(instruction.result, self._results.of(instruction))

    def _branches_on_the_chip(self, branch: Instruction) -> bool:
        file = self._debug.file_of(branch.debug_node) if branch.debug_node else ""
        return not os.path.normpath(file).endswith(_WITHOUT_BRANCHES)

    def _store_mark(self, store: Instruction, previous: Instruction | None) -> None:
        if not (size_bytes := MARKED_TYPE_BYTES.get(store.accessed_type())):
            return
        stored, *_ = store.operands()
        value, pointer = value_of(stored), store.pointer()
        load = previous if previous and previous.opcode == "load" and previous.result == value else None
        if load and size_bytes == 8 and not self._is_users_code(store):
            # This is how a small struct is copied, and each of its fields keeps its mark.
            self._copy_marks(pointer, load.pointer(), size_bytes)
        else:
            mark = self._writer.mark_of(value)
            self._writer.emit(f"call void @aicprof_stored(ptr {pointer}, i32 {size_bytes}, i32 {mark})")

    def _copy_marks(self, target: str, source: str, size_bytes: str | int) -> None:
        self._writer.emit(f"call void @aicprof_copied(ptr {target}, ptr {source}, i64 {size_bytes})")
