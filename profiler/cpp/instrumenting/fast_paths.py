"""Skips the calls that marks.py has added, where there is no mark and no value is large or negative.

That is nearly always so, and a test in line costs much less than the call.
"""

import itertools
import re

from aicprof.profiler.cpp.instrumenting.ir import ARITHMETIC, FUNCTION, LABEL, NAME
from aicprof.profiler.cpp.instrumenting.mark_writer import ExactStep

_NUMBERED_PARAMETER = re.compile(r"%[0-9]+[,)]")
_INCOMING_BLOCK = re.compile(rf", ({NAME}) \]")
_USE = re.compile(r"  call void @aicprof_used\(i32 (?P<mark>%[^,]+),")
_DIVISION = re.compile(r"  (?P<result>\S+) = (?P<call>call i32 @aicprof_divided\(i32 (?P<by_zero>[^)]+)\).*)")
_STEP = re.compile(
    r"  (?P<result>\S+) = (?P<call>call i32 @aicprof_step\(i32 (?P<code>\d+), "
    r"i32 (?P<left_mark>\S+), i32 (?P<right_mark>\S+), (?P<type>\w+) (?P<left>\S+), \w+ (?P<right>[^)]+)\).*)"
)
_SURELY_NEGATIVE = range(-(1 << 24), 0)  # as runtime/wraps.cpp reads 32 bits
_INT32_MAX = 2**31 - 1


def with_fast_paths(ir: str) -> str:
    """Returns the IR with a test before each call that can often be skipped."""
    return FUNCTION.sub(lambda function: _Guarding(function[0]).text(), ir)


class _Guarding:
    """Goes through one function. Each test splits a block, so a phi must name the last piece of that."""

    def __init__(self, function: str) -> None:
        head, *self._body = function.split("\n")
        self._lines = [head]
        self._names = (f"%fast.{number}" for number in itertools.count())
        self._block = f"%{len(_NUMBERED_PARAMETER.findall(head))}"  # the first has no label
        self._last_pieces: dict[str, str] = {}

    def text(self) -> str:
        phi_lines = []
        for line in self._body:
            if label := LABEL.match(line):
                self._block = f"%{label[1]}"
            elif " = phi " in line:
                phi_lines.append(len(self._lines))
            if (step := _STEP.fullmatch(line)) and (reason := self._reason_to_step(step)):
                self._guard(reason, step["call"], result=step["result"])
            elif division := _DIVISION.fullmatch(line):
                self._guard(division["by_zero"], division["call"], result=division["result"])
            elif use := _USE.match(line):
                self._guard(use["mark"], line.removeprefix("  "))
            else:
                self._lines.append(line)
        for index in phi_lines:
            self._lines[index] = _INCOMING_BLOCK.sub(
                lambda incoming: f", {self._last_piece(incoming[1])} ]", self._lines[index]
            )
        return "\n".join(self._lines)

    def _last_piece(self, block: str) -> str:
        return self._last_pieces.get(block, block)

    def _compute(self, instruction: str) -> str:
        name = next(self._names)
        self._lines.append(f"  {name} = {instruction}")
        return name

    def _guard(self, reason: str, call: str, result: str = "") -> None:
        """Makes the call only if the value `reason` is not 0. Otherwise its `result` is no mark."""
        is_needed = self._compute(f"icmp ne i32 {reason}, 0")
        slow, after, slow_result = itertools.islice(self._names, 3)
        self._lines += [
            f"  br i1 {is_needed}, label {slow}, label {after}",
            f"{slow.removeprefix('%')}:",
            f"  {slow_result} = {call}" if result else f"  {call}",
            f"  br label {after}",
            f"{after.removeprefix('%')}:",
        ]
        if result:
            before = self._last_piece(self._block)
            self._lines.append(f"  {result} = phi i32 [ 0, {before} ], [ {slow_result}, {slow} ]")
        self._last_pieces[self._block] = after

    def _reason_to_step(self, call: re.Match[str]) -> str | None:
        """Emits and returns a value that is 0 if the call can be skipped. Returns None if it never can."""
        step = ExactStep.of_code(int(call["code"]))
        is_in_32_bits = call["type"] == "i32" and step.bits == 32
        if not step.bits or (step.may_start_mark and not is_in_32_bits):
            return None
        any_mark = self._compute(f"or i32 {call['left_mark']}, {call['right_mark']}")
        if not (step.may_start_mark and step.operation in ARITHMETIC):
            return any_mark
        operands = call["left"], call["right"]
        wide_left, wide_right = (self._compute(f"sext i32 {operand} to i64") for operand in operands)
        all_bits = self._compute(f"{step.operation} i64 {wide_left}, {wide_right}")
        for operand, wide in zip(operands, (wide_left, wide_right), strict=True):
            if not (operand.startswith("-") and int(operand) in _SURELY_NEGATIVE):
                all_bits = self._compute(f"or i64 {all_bits}, {wide}")
        is_large = self._compute(f"icmp ugt i64 {all_bits}, {_INT32_MAX}")
        return self._compute(f"select i1 {is_large}, i32 1, i32 {any_mark}")
