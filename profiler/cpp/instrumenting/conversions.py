"""Keeps track, through the optimiser, of where the user's source narrows an integer.

The optimiser turns a narrowing into a mask, merges it with arithmetic or drops it, and makes others of its
own to unpack structs. So each one in the source gets a debug record of its wide value. Such a record follows
its value, and by LLVM's own rule never changes the code, so the counts of scalar work stay as they are.

Before a narrowing the optimiser keeps only the low bits of a constant: `uint8_t(n - 255)` becomes
`uint8_t(n + 1)`, which only seems to lose bits. So a *reduction*, which is whatever makes a value smaller,
gets a record too.
"""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from aicprof.profiler.cpp.instrumenting.ir import NAME, DebugInfo, is_local, parse_instruction

_NARROWING = re.compile(rf"  {NAME} = trunc (i(?:16|32|64)) (\S+) to i(8|16|32), !dbg (!\d+)")
_REDUCTION = re.compile(rf"  {NAME} = (?:sub|and|urem|srem) (i(?:32|64)) (\S+), (\S+), !dbg (!\d+)")
_MASK_OR_SHIFT = re.compile(r"(?m)^  \S+ = (?:and|urem|lshr|ashr) .*")
_DIFFERENCE = "DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_minus, DW_OP_stack_value"
_RECORD = re.compile(
    r"    #dbg_value\((?P<values>.*), (?P<variable>!\d+), "
    r"!DIExpression\((?P<expression>.*)\), (?P<node>!\d+)\)"
)
_RECORD_OF_A_CONSTANT = re.compile(r"(?m)^    #dbg_value\(i\d+ -?\d+, .*")
_VARIABLE_NAME = re.compile(r'"(?P<number>\d+)\.(?P<bits>\d+)"')
_CONSTANT_IN_EXPRESSION = re.compile(r"DW_OP_(?:constu|consts|plus_uconst), (-?\d+)(, DW_OP_shl)?")
_BITS_OF_A_REDUCTION = 0


class Record(NamedTuple):
    """The record of a narrowing to `bits`, or of a reduction. `expression` computes it from `values`."""

    number: int
    bits: int
    values: list[str]
    expression: str
    debug_node: str

    @property
    def is_reduction(self) -> bool:
        return self.bits == _BITS_OF_A_REDUCTION

    @property
    def largest_constant(self) -> int:
        """The largest magnitude among its constants. A shift counts as its factor."""
        constants = [int(value) for value in self.values if not is_local(value)]
        for digits, is_shift in _CONSTANT_IN_EXPRESSION.findall(self.expression):
            constants.append(1 << min(int(digits), 64) if is_shift else _as_int64(int(digits)))
        return max(map(abs, constants), default=0)


class Conversions:
    """What the IR says before it is optimised.

    `masks_and_shifts` are the positions at which the source masks a value or shifts it to the right.
    `narrowed_from` has the bits of the widest value that it narrows at a position.
    """

    def __init__(self, ir: str, is_users: Callable[[str], bool]) -> None:
        self._ir, self._is_users, self._debug = ir, is_users, DebugInfo(ir)
        self.masks_and_shifts = {
            self._debug.position(instruction.debug_node)
            for instruction in map(parse_instruction, _MASK_OR_SHIFT.findall(ir))
            if instruction and instruction.debug_node
        }
        narrowings = sorted(_NARROWING.findall(ir))  # the widest come last
        self.narrowed_from = {self._debug.position(node): int(wide[1:]) for wide, _, _, node in narrowings}

    def with_records(self, opaque: Collection[int] = ()) -> str:
        """Returns the IR with its records. The narrowings whose numbers are `opaque` cannot be optimised."""
        type_node = 1 + max(map(int, re.findall(r"(?m)^!(\d+) = ", self._ir)), default=0)
        # The type, and then a variable for each record. The record's number is its index here.
        new_nodes = [f'!{type_node} = !DIBasicType(name: "wide", size: 64, encoding: DW_ATE_signed)']

        def record(bits: int, values: str, expression: str, debug_node: str) -> str:
            number, scope = len(new_nodes), self._debug.fields(debug_node)["scope"]
            variable = f"!{type_node + number}"
            new_nodes.append(
                f'{variable} = !DILocalVariable(name: "{number}.{bits}", scope: {scope}, type: !{type_node})'
            )
            return f"    #dbg_value({values}, {variable}, !DIExpression({expression}), {debug_node})\n"

        def recorded_narrowing(match: re.Match[str]) -> str:
            line, (wide_type, value, bits, debug_node) = match[0], match.groups()
            if not self._is_users(self._debug.file_of(debug_node)):
                return line
            number, hiding = len(new_nodes), ""
            if number in opaque:
                copy = f"%opaque.{number}"
                hiding = (
                    f'  {copy} = call {wide_type} asm "", "=r,0"({wide_type} {value}) nounwind memory(none)\n'
                )
                line, value = line.replace(f" {value} to", f" {copy} to"), copy
            return hiding + record(int(bits), f"{wide_type} {value}", "", debug_node) + line

        def recorded_reduction(match: re.Match[str]) -> str:
            line, (type_, left, right, debug_node) = match[0], match.groups()
            if not self._is_users(self._debug.file_of(debug_node)):
                return line
            values = f"!DIArgList({type_} {left}, {type_} {right})"
            return record(_BITS_OF_A_REDUCTION, values, _DIFFERENCE, debug_node) + line

        ir = _NARROWING.sub(recorded_narrowing, self._ir)
        ir = _REDUCTION.sub(recorded_reduction, ir)
        return "\n".join([ir, *new_nodes, ""])


def parse_record(line: str, debug: DebugInfo) -> Record | None:
    """Returns None for any record but ours. The user's variables have some too, with -g in CXXFLAGS."""
    if not (match := _RECORD.fullmatch(line)):
        return None
    if not (name := _VARIABLE_NAME.fullmatch(debug.fields(match["variable"]).get("name", ""))):
        return None
    values = re.findall(rf"i\d+ ({NAME}|-?\d+)", match["values"])
    return Record(int(name["number"]), int(name["bits"]), values, match["expression"], match["node"])


def lossy_constants(optimised: str) -> set[int]:
    """Returns the numbers of the narrowings that lose bits of a constant. They have left no code to check."""
    debug = DebugInfo(optimised)
    numbers = set()
    for line in _RECORD_OF_A_CONSTANT.findall(optimised):
        record = parse_record(line, debug)
        if record and not record.is_reduction and not _fits(int(record.values[0]), record.bits):
            numbers.add(record.number)
    return numbers


def _fits(constant: int, bits: int) -> bool:
    """Returns whether so many bits hold it, with a sign or without one."""
    return -(1 << (bits - 1)) <= constant < 1 << bits


def _as_int64(unsigned: int) -> int:
    return (unsigned + 2**63) % 2**64 - 2**63
