"""Writes Vector calls in place of a loop that fills, copies, converts, computes or adds up elements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.barriers import has_enough_trips
from aicprof.patches.lines.flags import barrier_on
from aicprof.patches.lines.fusing import type_may_differ
from aicprof.patches.lines.passes import counting
from aicprof.patches.lines.places import Place, places_at, those_that_can
from aicprof.patches.lines.variables import (
    FLOATS,
    Origin,
    as_type,
    declared_by,
    grouped,
    is_constant,
    is_float,
    is_pure,
    is_read_later,
    mentions,
    origin_of,
)
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.scalars import LONG_RUN, Vectorise
from aicprof.profiler.model.kinds import Kind

_TENSOR = r"(?:this->)?(?P<tensor>\w+)"
_STORE = re.compile(rf"{_TENSOR}\.SetValue\(\s*(?P<index>[^,]+),(?P<value>.*)\);")
_ASSIGNMENT = re.compile(rf"{_TENSOR}\((?P<index>[^()]+)\)\s*=(?P<value>.*);")
_SUM = re.compile(r"(?P<total>(?:this->)?\w+)\s*\+=(?P<value>.*);")
_READ = re.compile(rf"{_TENSOR}(?:\.GetValue)?\((?P<index>[^()]+)\)")
_CAST = re.compile(r"(?:\((\w+)\)|static_cast<(\w+)>(?=\()|(half|float)(?=\())(.+)")
# What holds no operator of the expression around it.
_CLOSED = re.compile(r"\([^()]*\)|static_cast<\w+>|->|\b\d[\d.]*[eE][-+]")
_OPS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_COPIED_TYPES = (*FLOATS, "int16_t", "int32_t")
_FILLED_TYPES = (*_COPIED_TYPES, "uint16_t", "uint32_t")


def vectorise(change: Vectorise, tree: SourceTree) -> Iterator[list[Edit]]:
    """The scalar unit was in step with the other pipes, and Vector calls are not.

    So barriers stand around them, unless queues and the compiler keep the order, as the run then shows.
    """
    runs = [form for form in tree.program.forms if form.kind is Kind.SCALAR and form.elements >= LONG_RUN]
    lines = [change.location, *(form.location for form in runs)]
    loops = {
        loop.place: loop for loop in those_that_can(lines, lambda line: _ElementLoop(tree, line))
    }.values()
    is_in_order = tree.program.auto_sync and has_enough_trips(tree, runs)
    if is_in_order and any(loop.uses_only_queues for loop in loops):
        yield [edit for loop in loops for edit in loop.edits(with_barriers=not loop.uses_only_queues)]
    yield [edit for loop in loops for edit in loop.edits(with_barriers=True)]


class _Value(NamedTuple):
    """A tensor with its type, or a scalar, which has none. If it `is_new`, a call has computed it."""

    code: str
    type: str = ""
    is_new: bool = False


class _ElementLoop:
    """The calls for one loop. They have no scratch buffer, so each step leaves its result in the target."""

    def __init__(self, tree: SourceTree, location: Location) -> None:
        self._location = location
        self._origins: dict[str, Origin] = {}
        self._calls: list[str] = []
        self._last_lines: list[str] = []
        loops = [Place(file, loop) for file, at in places_at(tree, location) for loop in at.loops[:1]]
        head = counting(loops[0]) if loops else None
        if not head or head.first != "0" or not loops[0].statement.children:
            raise self._too_hard()
        self.place, self._index, self._count = loops[0], head.index_name, head.end
        last = self._last_statement()
        if store := _STORE.fullmatch(last) or _ASSIGNMENT.fullmatch(last):
            self._target = self._tensor(store)
            self._store(store["value"])
        elif total := _SUM.fullmatch(last):
            self._add_up(total["total"], total["value"])
        else:
            raise self._too_hard()

    @property
    def uses_only_queues(self) -> bool:
        return all(origin.is_queued for origin in self._origins.values())

    def edits(self, with_barriers: bool) -> list[Edit]:
        file, loop = self.place
        lines = self._calls[:1]
        for call in self._calls[1:]:
            lines += [barrier_on(file, "V"), call]
        if with_barriers:
            lines = [barrier_on(file, "ALL"), *lines, barrier_on(file, "ALL")]
        lines += self._last_lines
        if not is_constant(self._count):
            lines = [f"if ({self._count} > 0) {{", *(f"\t{line}" for line in lines), "}"]
        unroll = re.compile(r"#pragma\b.*\n[ \t]*\Z").search(file.text, loop.body_start, loop.start)
        return [*([Edit(file.path, *unroll.span(), "")] if unroll else []), *file.replace(loop, lines)]

    def _last_statement(self) -> str:
        """With the value of each variable of the body in its place. The others must only declare those."""
        file, loop = self.place
        *others, last = loop.children
        code = " ".join(file[last].split())
        for statement in reversed(others):
            declared = declared_by(Place(file, statement))
            if not declared or not mentions(code, declared.name):
                raise self._too_hard()
            cast = "" if declared.type == "auto" else f"static_cast<{declared.type}>"
            value = f"{cast}({' '.join(declared.value.split())})"
            code = value.join(re.split(rf"(?<![\w.>]){declared.name}\b", code))
        return code

    def _store(self, code: str) -> None:
        target, api = self._target, self.place.file.api
        inner, cast = _without_cast(code)
        value = self._value(inner if cast == target.type else code)
        if value.is_new:
            return
        if not value.type and target.type in _FILLED_TYPES:
            self._call("Duplicate", self._as_type(value.code))
        elif value.type == target.type and target.type in _COPIED_TYPES:
            self._call("Muls", value.code, self._as_type("1"))  # DataCopy moves only whole blocks
        elif {value.type, target.type} == {*FLOATS}:
            self._call("Cast", value.code, f"{api}RoundMode::CAST_NONE")
        else:
            raise NoPatchError(type_may_differ(target.code))

    def _add_up(self, total: str, code: str) -> None:
        """The tensor is its own scratch buffer, so nothing may read it afterwards."""
        inner, cast = _without_cast(code)
        read = _READ.fullmatch(inner) if cast in ("", "float") else None
        if not read or not is_float(total, self.place.file):
            raise self._too_hard()
        self._target = tensor = self._tensor(read)
        if tensor.type != "float":
            raise NoPatchError(type_may_differ(tensor.code))
        if is_read_later(tensor.code, self._count, self.place):
            raise self._too_hard()
        self._call("ReduceSum", tensor.code, tensor.code)
        self._last_lines = [f"{total} += {tensor.code}.GetValue(0);"]

    def _value(self, code: str) -> _Value:
        code = _without_brackets(code)
        if not mentions(code, self._index):
            if not is_pure(code):
                raise self._too_hard()
            return _Value(code)
        outline = _outline(code)
        if re.search(r"[^\w\s.+*/-]", outline):
            raise self._too_hard()
        for operators in ("[-+]", "[*/]"):
            if found := [*re.finditer(rf"(?<=[\w.])\s*({operators})", outline)]:
                at = found[-1].start(1)
                return self._step(self._value(code[:at]), code[at], self._value(code[at + 1 :]))
        inner, cast = _without_cast(code)
        if cast:
            value = self._value(inner)
            if cast == value.type or (value.type, cast) == ("half", "float"):
                return value
        elif read := _READ.fullmatch(code):
            return self._tensor(read)
        raise self._too_hard()

    def _step(self, left: _Value, operator: str, right: _Value) -> _Value:
        """One step on two halves gives the same bits as it does in float. Further steps would not."""
        target, operands = self._target, (left, right)
        tensors = [operand for operand in operands if operand.type]
        if self._calls and (sum(operand.is_new for operand in operands) != 1 or target in operands):
            raise self._too_hard()
        is_exact = target.type == "float" or (target.type == "half" and not self._calls and tensors[1:])
        if not is_exact or any(tensor.type != target.type for tensor in tensors):
            raise NoPatchError(type_may_differ(target.code))
        if left.type and right.type:
            self._call(_OPS[operator], left.code, right.code)
        elif left.type or operator in "+*":
            scalar = self._as_type((right if left.type else left).code)
            scalar = {"-": f"-{grouped(scalar)}", "/": f"1.0f / {grouped(scalar)}"}.get(operator, scalar)
            self._call("Adds" if operator in "+-" else "Muls", tensors[0].code, scalar)
        elif operator == "-":
            self._call("Muls", right.code, "-1.0f")
            self._call("Adds", target.code, self._as_type(left.code))
        else:
            raise self._too_hard()
        return target._replace(is_new=True)

    def _tensor(self, access: re.Match[str]) -> _Value:
        """A Vector call needs it to start at a multiple of 32 B, as a whole buffer does."""
        name = access["tensor"]
        origin = origin_of(name, self.place)
        if not origin or access["index"].strip() != self._index:
            raise NoPatchError(
                Message(
                    "The loop at {location} does not go through {tensor} from the start of a buffer, "
                    "so a Vector call may not be aligned.",
                    location=self._location,
                    tensor=name,
                )
            )
        if any(other != name and known.owner == origin.owner for other, known in self._origins.items()):
            raise self._too_hard()
        self._origins[name] = origin
        return _Value(name, origin.type)

    def _call(self, name: str, *arguments: str) -> None:
        listed = ", ".join((self._target.code, *arguments, self._count))
        self._calls.append(f"{self.place.file.api}{name}({listed});")

    def _as_type(self, scalar: str) -> str:
        return as_type(scalar, self._target.type, self.place.file)

    def _too_hard(self) -> NoPatchError:
        return NoPatchError(
            Message(
                "The loop at {location} is more than a fill, a copy, a sum or one chain of arithmetic.",
                location=self._location,
            )
        )


def _outline(code: str) -> str:
    """The code with `_` in place of all that is in brackets, so that only its own operators are left."""
    while (outline := _CLOSED.sub(lambda closed: "_" * len(closed[0]), code)) != code:
        code = outline
    return code


def _without_brackets(code: str) -> str:
    code = code.strip()
    while code.startswith("(") and code.endswith(")") and not re.search("[()]", _outline(code[1:-1])):
        code = code[1:-1].strip()
    return code


def _without_cast(code: str) -> tuple[str, str]:
    """What a cast of the whole code converts, and to which type. The type is empty if there is no cast."""
    code = _without_brackets(code)
    cast = _CAST.fullmatch(code)
    if not cast or not re.fullmatch(r"\s*[\w.]+", _outline(cast[4])):
        return code, ""
    return _without_brackets(cast[4]), cast[1] or cast[2] or cast[3]
