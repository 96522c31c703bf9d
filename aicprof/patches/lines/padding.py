"""Moves buffers to other banks of UB: with an unused buffer, other addresses or longer rows."""

import re
from collections.abc import Iterator, Sequence

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.cpp_files import CppFile
from aicprof.patches.lines.places import Place, places_at, require_own
from aicprof.patches.lines.statements import NAME, Shape, TextRange, WrittenCall
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.edits.banks import MoveOperands
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.ops.queues import SPARE

_DECLARATIONS = ("InitBuffer", "queue", "buffer")
_ALWAYS_THE_SAME = re.compile(r"sizeof|static_cast|half|float|u?int\d+_t|bfloat16_t|AscendC")
_ADDRESS = 1  # its place among the arguments of a LocalTensor


def move_operands(change: MoveOperands, tree: SourceTree) -> Iterator[list[Edit]]:
    program = tree.program
    pairs = [pair for old, new in change.moves for pair in zip(old.operands, new.operands, strict=True)]
    if padded := [(old, new) for old, new in pairs if old.starts != new.starts]:
        old, new = padded[0]
        yield from _longer_rows(tree, program.buffers[old.buffer], new.starts[1] - old.starts[1])
        return
    shifts = {program.buffers[old.buffer]: new.offset - old.offset for old, new in pairs if old != new}
    declared_there = [buffer for buffer in shifts if buffer.location == change.location]
    if not declared_there:
        raise NoPatchError(Message("Another place within a buffer changes every line that uses the data."))
    first = min(declared_there, key=lambda buffer: buffer.address)
    require_own(tree, first.location)
    in_ub = _ub_buffers_beside(tree, first)
    if first.kind == "static":
        yield _other_addresses(tree, first, shifts[first], in_ub)
    else:
        yield _unused_buffer(tree, first, shifts[first], in_ub)


def _ub_buffers_beside(tree: SourceTree, first: Buffer) -> list[Buffer]:
    """The buffers in UB of the blocks that have this one, except a library call's scratch memory."""
    program = tree.program
    by_block = (
        [program.buffers[index] for index in indices] for indices in {b.buffers for b in program.blocks}
    )
    together = {buffer for buffers in by_block if first in buffers for buffer in buffers}
    own = (buffer for buffer in together if buffer.memory is Memory.UB and buffer.name != SPARE)
    return sorted(own, key=lambda buffer: (buffer.address, buffer.location))


def _declaration(tree: SourceTree, buffer: Buffer) -> tuple[Place, WrittenCall]:
    found = [
        (place, call)
        for place in places_at(tree, buffer.location)
        for call in place.statement.calls
        if (_is_static_tensor(place, call) if buffer.kind == "static" else call.name in _DECLARATIONS)
    ]
    if len(found) != 1:
        raise _no_line_of_its_own(buffer)
    return found[0]


def _is_static_tensor(place: Place, call: WrittenCall) -> bool:
    return (
        len(call.arguments) >= 3
        and "LocalTensor" in place.file.text[place.statement.start : call.arguments[0].start]
    )


def _no_line_of_its_own(buffer: Buffer) -> NoPatchError:
    return NoPatchError(
        Message(
            "The buffer from {location} has no line of its own that gives its size and place.",
            location=buffer.location,
        )
    )


def _longer_rows(tree: SourceTree, buffer: Buffer, pad_bytes: int) -> Iterator[list[Edit]]:
    """Raises the number that the source has for its padding. It may count blocks, elements or bytes."""
    require_own(tree, buffer.location)
    (file, _), call = _declaration(tree, buffer)
    names = NAME.findall(file[call.span])
    for name in names:  # the list grows by the names that those in it are computed from
        values = re.findall(rf"\b{name}\s*=(?!=)([^;,\n]*)", file.text)
        names += sorted({*NAME.findall(" ".join(values))}.difference(names))
    settings = [
        (name, setting)
        for name in dict.fromkeys(names)
        if "pad" in name.lower()
        for setting in re.finditer(rf"(?:\b{name}(?:: int)?\s*=|define\s+{name})\s*(\d+)\b", file.text)
    ]
    if len(settings) != 1:
        raise NoPatchError(
            Message("Longer rows change the buffer's size, its copies and every offset into it.")
        )
    ((name, setting),) = settings
    if name in tree.params:
        raise NoPatchError(Message("-D sets `{name}`, so raise it there.", name=name))
    for other in _ub_buffers_beside(tree, buffer) if isinstance(file, CppFile) else ():
        place, declared = _declaration(tree, other)
        if variables := _variables(tree, " ".join(place.file[span] for span in declared.arguments[1:])):
            raise _may_overflow(other, variables, pad_bytes)
    for unit_bytes in (BLOCK_BYTES, 2, 4, 1):
        yield [Edit(file.path, *setting.span(1), str(int(setting[1]) + pad_bytes // unit_bytes))]


def _other_addresses(tree: SourceTree, first: Buffer, distance: int, in_ub: Sequence[Buffer]) -> list[Edit]:
    """Moves the tensor alone if its new place is free, and else with all above it."""
    start, end = first.address + distance, first.end + distance
    is_free = all(other == first or other.end <= start or end <= other.address for other in in_ub)
    moved = [first] if is_free else [buffer for buffer in in_ub if buffer.address >= first.address]
    edits = []
    for buffer in in_ub:
        (file, _), call = _declaration(tree, buffer)
        address = call.arguments[_ADDRESS]
        if isinstance(file, CppFile):
            for argument in call.arguments[_ADDRESS:]:
                if names := _variables(tree, file[argument]):
                    raise _may_overflow(buffer, names, abs(distance))
        if buffer in moved:
            if any(other.location == buffer.location and other not in moved for other in in_ub):
                raise _no_line_of_its_own(buffer)
            shifted = f"{_enclosed(file[address])} {'+' if distance > 0 else '-'} {abs(distance)}"
            edits.append(Edit(file.path, address.start, address.end, shifted))
    return [*dict.fromkeys(edits)]


def _unused_buffer(tree: SourceTree, first: Buffer, gap: int, in_ub: Sequence[Buffer]) -> list[Edit]:
    place, call = _declaration(tree, first)
    file, statement = place
    if statement.loops or any(
        other.location == first.location and other.end <= first.address for other in in_ub
    ):
        raise _no_line_of_its_own(first)
    api, purpose = file.api, "Unused: it moves the next buffer to other banks of UB."
    if not isinstance(file, CppFile):
        assert tree.profile.chip is not None
        left = tree.profile.chip.memories.ub.size_bytes - max(buffer.end for buffer in in_ub) - gap
        sizes = ", ".join(sorted({name for buffer in in_ub for name in _python_sizes(tree, buffer)}))
        limit = [f"# {left} B of UB were left with it. That depends on: {sizes}."] if sizes else []
        return file.before(
            statement, [f"# {purpose}", *limit, f"{call.receiver}buffer({api}VECCALC, {gap}, {api}uint8)"]
        )
    name = file.unused_name("bankGap")
    lines = [f"{api}TBuf<{api}TPosition::VECCALC> {name};", f"{call.receiver}InitBuffer({name}, {gap});"]
    if limits := _limits(tree, place, in_ub, gap):
        lines = [
            "// With larger buffers than these, UB may have no room for it.",
            f"if ({' && '.join(limits)}) {{",
            *(f"\t{line}" for line in lines),
            "}",
        ]
    return file.before(statement, [f"// {purpose}", *lines])


def _python_sizes(tree: SourceTree, buffer: Buffer) -> list[str]:
    """The names in the count and the size of a buffer."""
    return [
        name
        for place in places_at(tree, buffer.location)
        if (call := place.statement.calls_one_of(*_DECLARATIONS))
        for argument in call.arguments[1 : 3 if call.name == "queue" else 2]
        for name in NAME.findall(place.file[argument])
    ]


def _limits(tree: SourceTree, place: Place, in_ub: Sequence[Buffer], gap: int) -> list[str]:
    """Conditions that hold if no buffer is larger than in this run, where the gap is known to fit."""
    file, statement = place
    declarations = {buffer: _declaration(tree, buffer) for buffer in in_ub}
    ran = {other.statement for other, _ in declarations.values()}
    ran |= {other.statement for buffer in tree.program.buffers for other in places_at(tree, buffer.location)}
    for unused in file.statements:
        is_declaration = unused.shape is Shape.CALL and unused.calls[0].name == "InitBuffer"
        if is_declaration and unused.function is statement.function and unused not in ran:
            raise NoPatchError(
                Message(
                    "Line {line} declares a buffer only in other runs. "
                    "UB may then have no room for {size} B more.",
                    line=file.line_of(unused),
                    size=gap,
                )
            )
    most: dict[str, int] = {}
    for buffer, (other, call) in declarations.items():
        values = (buffer.size_bytes, buffer.count)
        for argument, value in zip(reversed(call.arguments[1:]), values, strict=False):
            code = " ".join(other.file[argument].split())
            if names := _variables(tree, code):
                starts = sorted((statement.start, other.statement.start))
                is_in_reach = other.statement.parent and other.statement.parent.holds(statement)
                if not is_in_reach or file.assigned_name(code, TextRange(*starts)):
                    raise _may_overflow(buffer, names, gap)
                most[code] = max(value, most.get(code, 0))
    return [f"{_enclosed(code)} <= {value}" for code, value in most.items()]


def _may_overflow(buffer: Buffer, names: Sequence[str], gap: int) -> NoPatchError:
    return NoPatchError(
        Message(
            "The buffer from {location} depends on {names}. At another shape, UB may have no room for "
            "{size} B more: let the tiling keep them free first.",
            location=buffer.location,
            names=listed(names),
            size=gap,
        )
    )


def _variables(tree: SourceTree, code: str, seen: frozenset[str] = frozenset()) -> list[str]:
    """The names in C++ code that are not known to have the same value in every run."""

    def is_constant(name: str) -> bool:
        if _ALWAYS_THE_SAME.fullmatch(name):
            return True
        definition = rf"\bconst(?:expr)?\b[\w: ]+\b{name}\s*=([^;,]*);|#\s*define\s+{name}[ \t]+([^\n/]*)"
        values = ["".join(found) for text in tree.texts.values() for found in re.findall(definition, text)]
        return name not in seen and bool(values) and not _variables(tree, " ".join(values), seen | {name})

    return [name for name in dict.fromkeys(NAME.findall(code)) if name != "this" and not is_constant(name)]


def _enclosed(code: str) -> str:
    """In brackets, unless it binds at least as tightly as a sum."""
    return f"({code})" if re.search(r"[?&|^=]|<<|>>| [<>] | if ", code) else code
