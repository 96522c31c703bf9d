"""Writes a function of HIVM as C++, one statement for each operation, on the line of the user's Python."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.triton import library
from aicprof.profiler.triton.calls import library_call, own_call
from aicprof.profiler.triton.hivm import DYNAMIC, BasicBlock, MemrefType, Op, Value
from aicprof.profiler.triton.scalars import expression_of, name_of, type_of, wide_product

_WITHOUT_EFFECT = ("annotation.mark", "hivm.hir.set_ffts_base_addr", "memref.dealloc", "llvm.intr.assume")
_SYNC_MODES = {
    "INTER_BLOCK_SYNCHRONIZATION": 0,
    "INTER_SUBBLOCK_SYNCHRONIZATION": 1,
    "INTRA_BLOCK_SYNCHRONIZATION": 2,
}
_COUNTER_MODE_BIT = 56


def line_of(location: Location) -> str:
    return f"#line {location.line} {json.dumps(location.file, ensure_ascii=False)}\n"


def cpp_type(value: Value) -> str:
    if isinstance(value.type, MemrefType):
        return f"hivm::Memref<{len(value.type.shape)}>"
    return type_of(value.type) or "void"


class FunctionText:
    """`text` defines the function as `name`. `called` are the library's functions that it calls."""

    def __init__(self, function: Op, name: str, has_ub: bool) -> None:
        self.called: set[str] = set()
        self._variables: dict[int, str] = {}
        self._blocks: dict[int, BasicBlock] = {}
        self._targets: list[Sequence[Value]] = []  # of the yields of the regions that are open
        entry = function.regions[0][0]
        body = "".join(self._region(function.regions[0]))
        for argument in entry.arguments:
            self._variables.pop(argument.number, None)
        parameters = ", ".join(
            f"[[maybe_unused]] {cpp_type(value)} {name_of(value)}" for value in entry.arguments
        )
        variables = "".join(f"[[maybe_unused]] {declaration}; " for declaration in self._variables.values())
        start = f"[[maybe_unused]] char* ub = hivm::begin_block({str(has_ub).lower()});"
        head = f"[[gnu::always_inline]] inline void {name}({parameters}) {{ {variables}{start}\n"
        self.text = f"{line_of(function.location)}{head}{body}{line_of(function.location)}}}\n"

    def _region(self, blocks: Sequence[BasicBlock]) -> Iterator[str]:
        self._blocks |= {block.number: block for block in blocks}
        for block in blocks:
            self._declare(*block.arguments)
            if block is not blocks[0]:
                yield f"block{block.number}:;\n"
            for op in block.operations:
                self._declare(*op.results)
                yield from self._statement(op)

    def _declare(self, *values: Value) -> None:
        """All are declared at the top, as a jump may not pass a declaration."""
        for value in values:
            self._variables[value.number] = f"{cpp_type(value)} {name_of(value)}"

    def _statement(self, op: Op) -> Iterator[str]:
        if op.name in _WITHOUT_EFFECT:
            return
        if op.name in _CONTROL:
            yield line_of(op.location)
            yield from _CONTROL[op.name](self, op)
        elif expression := expression_of(op):
            yield f"{line_of(op.location)}{name_of(op.results[0])} = {expression};\n"
        elif op.name in _STATEMENTS:
            yield f"{line_of(op.location)}{_STATEMENTS[op.name](op)}\n"
        else:
            raise _refused(op, op.name)

    def _within(self, blocks: Sequence[BasicBlock], targets: Sequence[Value]) -> Iterator[str]:
        self._targets.append(targets)
        yield from self._region(blocks)
        self._targets.pop()

    def _for(self, op: Op) -> Iterator[str]:
        first, end, step, *initial = op.operands
        counter, *carried = op.regions[0][0].arguments
        index = name_of(counter)
        yield _assigned(carried, initial)
        yield f"for ({index} = {name_of(first)}; {index} < {name_of(end)}; {index} += {name_of(step)}) {{\n"
        yield from self._within(op.regions[0], carried)
        yield f"{line_of(op.location)}}} {_assigned(op.results, carried)}\n"

    def _while(self, op: Op) -> Iterator[str]:
        test, body = op.regions
        yield f"{_assigned(test[0].arguments, op.operands)} while (true) {{\n"
        yield from self._within(test, op.results)
        yield f"{line_of(op.location)}{_assigned(body[0].arguments, op.results)}\n"
        yield from self._within(body, test[0].arguments)
        yield f"{line_of(op.location)}}}\n"

    def _condition(self, op: Op) -> Iterator[str]:
        holds, *values = op.operands
        yield f"{_assigned(self._targets[-1], values)} if (!{name_of(holds)}) break;\n"

    def _if(self, op: Op) -> Iterator[str]:
        yield f"if ({name_of(op.operands[0])}) {{\n"
        yield from self._within(op.regions[0], op.results)
        yield f"{line_of(op.location)}}} else {{\n"
        yield from self._within(op.regions[1], op.results)
        yield f"{line_of(op.location)}}}\n"

    def _scope(self, op: Op) -> Iterator[str]:
        if len(op.regions[0]) > 1:
            raise _refused(op, op.name)
        yield from self._within(op.regions[0], op.results)

    def _yield(self, op: Op) -> Iterator[str]:
        yield f"{_assigned(self._targets[-1], op.operands)}\n"

    def _branch(self, op: Op) -> Iterator[str]:
        def jump(number: int, values: Sequence[Value]) -> str:
            return f"{{ {_assigned(self._blocks[number].arguments, values)} goto block{number}; }}"

        if op.name == "cf.br":
            yield f"{jump(op.successors[0], op.operands)}\n"
            return
        (holds,), if_so, if_not = op.segments()
        yield f"if ({name_of(holds)}) {jump(op.successors[0], if_so)} else {jump(op.successors[1], if_not)}\n"

    def _call(self, op: Op) -> Iterator[str]:
        name = op.attributes["callee"]
        if (call := own_call(name, op.operands)) is None:
            name = name.removeprefix(library.ENTRY_PREFIX)
            if (call := library_call(name, op.operands, op.results)) is None:
                raise _refused(op, name)
            self.called.add(name)
        yield f"{call}\n"

    def _alloca(self, op: Op) -> Iterator[str]:
        (result,), kind = op.results, _memref_type(op.results[0])
        if kind.space or op.operands:
            raise _refused(op, op.name)
        storage = f"storage{result.number}"
        self._variables[-1 - result.number] = f"{type_of(kind.element)} {storage}[{math.prod(kind.shape)}]"
        yield f"{_memref_at(result, f'(char*){storage}', ())}\n"


def _refused(op: Op, name: str) -> InputError:
    message = Message(
        "the compiler made the operation {name} of this line, which aicprof cannot run", name=name
    )
    return InputError(message, Location(Path(op.location.file).name, op.location.line))


def _assigned(targets: Sequence[Value], values: Sequence[Value]) -> str:
    """All at once, as a loop may swap what it carries."""
    copies = "".join(f"auto t{place} = {name_of(value)}; " for place, value in enumerate(values))
    stores = "".join(f"{name_of(target)} = t{place}; " for place, target in enumerate(targets))
    return f"{{ {copies}{stores}}}" if targets else ""


def _memref_type(value: Value) -> MemrefType:
    assert isinstance(value.type, MemrefType)
    return value.type


def _mixed(static: Sequence[int], dynamic: Sequence[Value]) -> list[str]:
    given = iter(dynamic)
    return [name_of(next(given)) if number == DYNAMIC else str(number) for number in static]


def _memref(result: Value, start: str, offset: str, sizes: Sequence[str], strides: Sequence[str]) -> str:
    shape = f"{{{', '.join(sizes)}}}, {{{', '.join(strides)}}}"
    return f"{name_of(result)} = {{{start}, {start}, {offset}, {shape}}};"


def _memref_at(result: Value, start: str, dynamic_sizes: Sequence[Value]) -> str:
    """One whose rows lie end to end."""
    sizes = _mixed(_memref_type(result).shape, dynamic_sizes)
    strides = [" * ".join(("1LL", *sizes[place + 1 :])) for place in range(len(sizes))]
    return _memref(result, start, "0", sizes, strides)


def _pointer_cast(op: Op) -> str:
    (address, *_), sizes = op.segments()
    starts = {"ub": "ub + {}", "gm": "hivm::global_at({})"}
    start = starts.get(_memref_type(op.results[0]).space, "(char*){}").format(name_of(address))
    return _memref_at(op.results[0], start, sizes)


def _view(op: Op) -> str:
    source, shift, *sizes = op.operands
    return _memref_at(op.results[0], f"{name_of(source)}.aligned + {name_of(shift)}", sizes)


def _reinterpret_cast(op: Op) -> str:
    (source,), *dynamic = op.segments()
    (offset,), sizes, strides = (
        _mixed(op.attributes[f"static_{name}"], values)
        for name, values in zip(("offsets", "sizes", "strides"), dynamic, strict=True)
    )
    return _memref(op.results[0], f"{name_of(source)}.aligned", offset, sizes, strides)


def _metadata(op: Op) -> str:
    base, offset, *others = op.results
    source, rank = name_of(op.operands[0]), len(others) // 2
    fields = (f"{field}[{place}]" for field in ("sizes", "strides") for place in range(rank))
    copies = "".join(
        f" {name_of(value)} = {source}.{field};" for value, field in zip(others, fields, strict=True)
    )
    return f"{_memref(base, f'{source}.aligned', '0', (), ())} {name_of(offset)} = {source}.offset;{copies}"


def _element(memref: Value, indices: Sequence[Value]) -> str:
    name = name_of(memref)
    terms = (f" + {name_of(index)} * {name}.strides[{place}]" for place, index in enumerate(indices))
    return f"(({type_of(_memref_type(memref).element)}*){name}.aligned)[{name}.offset{''.join(terms)}]"


def _load(op: Op) -> str:
    element = _element(op.operands[0], op.operands[1:])
    if "disableDCache" in op.attributes and _memref_type(op.operands[0]).space == "gm":
        element = f"hivm::load_past_cache(&{element})"
    return f"{name_of(op.results[0])} = {element};"


def _copied(op: Op) -> str:
    if cpp_type(op.results[0]) != cpp_type(op.operands[0]):
        raise _refused(op, op.name)
    return f"{name_of(op.results[0])} = {name_of(op.operands[0])};"


def _text(op: Op) -> str:
    escaped = "".join(f"\\{byte:03o}" for byte in op.attributes["text"].encode())
    return f'{name_of(op.results[0])} = (char*)"{escaped}";'


def _first_element(op: Op) -> str:
    if any(op.attributes["rawConstantIndices"]):
        raise _refused(op, op.name)
    return _copied(op)


def _selected(op: Op) -> str:
    holds, if_so, if_not = map(name_of, op.operands)
    return f"if ({holds}) {name_of(op.results[0])} = {if_so}; else {name_of(op.results[0])} = {if_not};"


def _flag(op: Op) -> str:
    event = op.attributes.get("static_event_id") or name_of(op.operands[0])
    return (
        f"{op.name.rpartition('.')[2]}({op.attributes['set_pipe']}, {op.attributes['wait_pipe']}, {event});"
    )


def _flag_between_cores(op: Op) -> str:
    number = op.attributes["static_flag_id"] if "static_flag_id" in op.attributes else name_of(op.operands[0])
    if op.name.endswith("wait"):
        return f"wait_flag_dev({number});"
    mode = _SYNC_MODES[op.attributes.get("tsync_instr_mode", "INTRA_BLOCK_SYNCHRONIZATION")]
    # Our scalar unit raises no such flag. The compiler most often drains all pipes first, so any will do.
    pipe = "PIPE_MTE2" if op.attributes["tpipe"] == "PIPE_S" else op.attributes["tpipe"]
    return f"ffts_cross_core_sync({pipe}, 1 | {mode} << 4 | {number} << 8);"


_CONTROL: dict[str, Callable[[FunctionText, Op], Iterator[str]]] = {
    "scf.for": FunctionText._for,
    "scf.while": FunctionText._while,
    "scf.condition": FunctionText._condition,
    "scf.if": FunctionText._if,
    "scf.yield": FunctionText._yield,
    "scf.execute_region": FunctionText._scope,
    "scope.scope": FunctionText._scope,
    "scope.return": FunctionText._yield,
    "cf.br": FunctionText._branch,
    "cf.cond_br": FunctionText._branch,
    "func.call": FunctionText._call,
    "memref.alloca": FunctionText._alloca,
}
_STATEMENTS: dict[str, Callable[[Op], str]] = {
    "func.return": lambda op: "return;",
    "arith.select": _selected,
    "arith.mulsi_extended": wide_product,
    "arith.mului_extended": wide_product,
    "llvm.mlir.addressof": _text,
    "llvm.getelementptr": _first_element,
    "gpu.barrier": lambda op: "pipe_barrier(PIPE_ALL);",
    "memref.cast": _copied,
    "memref.memory_space_cast": _copied,
    "hivm.hir.bitcast": _copied,
    "builtin.unrealized_conversion_cast": _copied,
    "memref.view": _view,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.extract_strided_metadata": _metadata,
    "memref.extract_aligned_pointer_as_index": lambda op: (
        f"{name_of(op.results[0])} = (int64_t){name_of(op.operands[0])}.aligned;"
    ),
    "memref.dim": lambda op: (
        f"{name_of(op.results[0])} = {name_of(op.operands[0])}.sizes[{name_of(op.operands[1])}];"
    ),
    "memref.load": _load,
    "memref.store": lambda op: f"{_element(op.operands[1], op.operands[2:])} = {name_of(op.operands[0])};",
    "hivm.hir.load_scalar": lambda op: (
        f"{name_of(op.results[0])} = *({cpp_type(op.results[0])}*){name_of(op.operands[0])};"
    ),
    "hivm.hir.pointer_cast": _pointer_cast,
    "hivm.hir.set_flag": _flag,
    "hivm.hir.wait_flag": _flag,
    "hivm.hir.pipe_barrier": lambda op: f"pipe_barrier({op.attributes['pipe']});",
    "hivm.hir.sync_block_set": _flag_between_cores,
    "hivm.hir.sync_block_wait": _flag_between_cores,
    "hivm.hir.set_mask_norm": lambda op: f"hivm::set_control_bit({_COUNTER_MODE_BIT}, false);",
    "hivm.hir.set_ctrl": lambda op: (
        f"hivm::set_control_bit({op.attributes['idx']}, {op.attributes['enable']} != 0);"
    ),
}
