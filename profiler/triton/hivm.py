"""Reads HIVM in MLIR's generic form, as plain operations with the user's lines."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.parser import Parser

from aicprof.profiler.base.location import NOWHERE, Location

DYNAMIC = -(2**63)  # for a size, an offset or a stride that an operand gives
_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):\d+')
_ESCAPED_BYTE = re.compile(rb"\\([0-9A-Fa-f]{2})")


class MemrefType(NamedTuple):
    """`space` is gm, ub, cbuf (L1) or cc (L0C). It is empty for the scalar unit's stack."""

    shape: tuple[int, ...]
    element: str
    space: str


class Value(NamedTuple):
    """A scalar's type is its name in MLIR, such as `i32`, `index` or `bf16`."""

    number: int
    type: str | MemrefType


class BasicBlock(NamedTuple):
    number: int
    arguments: list[Value]
    operations: list["Op"]


class Op(NamedTuple):
    """An attribute is a number, a list of numbers, or its text. `location` has the file's whole path."""

    name: str
    operands: list[Value]
    results: list[Value]
    attributes: Mapping[str, Any]
    regions: list[list[BasicBlock]]
    successors: list[int]
    location: Location

    def walk(self) -> Iterator["Op"]:
        yield self
        for region in self.regions:
            for block in region:
                for inner in block.operations:
                    yield from inner.walk()

    def constants(self) -> dict[int, Any]:
        """The value of each constant within it, by the number of its result."""
        constants = (op for op in self.walk() if op.name == "arith.constant")
        return {op.results[0].number: op.attributes["value"] for op in constants}

    def segments(self) -> list[list[Value]]:
        """The operands, in the groups that the operation has."""
        remaining = iter(self.operands)
        return [[next(remaining) for _ in range(size)] for size in self.attributes["operandSegmentSizes"]]


def functions_of(text: str, users_files: Collection[Path]) -> list[Op]:
    """Those that have a body."""
    context = Context(allow_unregistered=True)
    context.load_dialect(builtin.Builtin)
    module = _Reader({str(path) for path in users_files}).op(Parser(context, text).parse_module())
    return [op for op in module.walk() if op.name == "func.func" and op.regions[0]]


class _Reader:
    def __init__(self, users_files: set[str]) -> None:
        self._users_files, self._latest = users_files, NOWHERE
        self._numbers: dict[SSAValue | Block, int] = {}
        self._texts: dict[str, str] = {}  # of the globals, which come first

    def op(self, operation: Operation) -> Op:
        attributes = {
            name: _plain(value) for name, value in (operation.attributes | operation.properties).items()
        }
        name = attributes.pop("op_name__", operation.name)
        if name == "llvm.mlir.global":
            self._texts[attributes["sym_name"]] = attributes["value"]
        elif name == "llvm.mlir.addressof":
            attributes["text"] = self._texts[attributes["global_name"]]
        location = self._latest = self._users_line(str(operation.location)) or self._latest
        return Op(
            name,
            [*map(self._value, operation.operands)],
            [*map(self._value, operation.results)],
            attributes,
            [[*map(self._block, region.blocks)] for region in operation.regions],
            [*map(self._number, operation.successors)],
            location,
        )

    def _users_line(self, location: str) -> Location | None:
        """The innermost. What the compiler adds has none, and takes that of the operation before it."""
        for quoted, line in _PLACE.findall(location):
            file = _ESCAPED_BYTE.sub(lambda byte: bytes.fromhex(byte[1].decode()), quoted.encode()).decode()
            if file in self._users_files:
                return Location(file, int(line))
        return None

    def _block(self, block: Block) -> BasicBlock:
        return BasicBlock(self._number(block), [*map(self._value, block.args)], [*map(self.op, block.ops)])

    def _value(self, value: SSAValue) -> Value:
        kind = value.type
        if not isinstance(kind, builtin.MemRefType):
            return Value(self._number(value), str(kind))
        space = "" if isinstance(kind.memory_space, builtin.NoneAttr) else _plain(kind.memory_space)
        return Value(self._number(value), MemrefType(kind.get_shape(), str(kind.element_type), space))

    def _number(self, thing: SSAValue | Block) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))


def _plain(attribute: Attribute) -> Any:
    if isinstance(attribute, builtin.IntegerAttr | builtin.FloatAttr):
        return attribute.value.data
    if isinstance(attribute, builtin.DenseArrayBase):
        return [*attribute.get_values()]
    if isinstance(attribute, builtin.StringAttr):
        return attribute.data
    if isinstance(attribute, builtin.BytesAttr):  # a text that is not ASCII
        return attribute.data.decode(errors="replace")
    if isinstance(attribute, builtin.SymbolRefAttr):
        return attribute.root_reference.data
    if isinstance(attribute, builtin.UnregisteredAttr):
        return attribute.value.data
    return str(attribute)
