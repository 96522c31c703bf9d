"""What the Python of a Triton kernel says, and its instructions no longer show.

The kernel is read once, in order, with the functions that it calls. Each value has a shape, and the traits
that it takes over from all that it is computed from.
"""

import ast
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from aicprof.analyzers.kernels.triton_values import (
    SourceValue,
    Trait,
    assign,
    computed,
    joined,
    trips_of_range,
)
from aicprof.profiler.base.location import Location
from aicprof.profiler.model.triton_call import is_named_as_block

_REDUCTIONS = ("sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce")
_SCANS = ("cumsum", "cumprod", "associative_scan", "sort")
_CREATORS = ("zeros", "full")
_MOST_NESTED = 8  # calls


class Work(Enum):
    """Of those on one line, an earlier one is more likely to be what the scalar unit had to do."""

    ACCESS = auto()
    SCAN = auto()
    DIVISION = auto()
    COMPARISON = auto()
    REDUCTION = auto()
    ARITHMETIC = auto()


class TensorOperation(NamedTuple):
    """An operation on a tensor. The `operand` of an access is its pointer. `call` is such as `tl.load`."""

    work: Work
    operand: SourceValue
    call: str = ""
    mask: SourceValue = SourceValue()


class BlockStep(Enum):
    """What goes on by one block."""

    PROGRAM = auto()
    GRID_LOOP = auto()  # a loop over `tl.num_programs`
    OWN_LOOP = auto()


class BlockSize(NamedTuple):
    """A constexpr that only says how the data is cut. It is the extent of a tensor, and also a step."""

    name: str
    step: BlockStep
    is_masked: bool


class TritonSource:
    """All is empty if `files` lacks the kernel. `types` has those of its arguments, as in `int64:8x8`.

    `has_run` has the lines with instructions. A branch with a load or store is left out if it has none.
    """

    def __init__(
        self,
        files: Mapping[str, str],
        kernel: str,
        constexprs: Iterable[str],
        types: Mapping[str, str],
        has_run: Container[Location],
    ) -> None:
        self.operations = defaultdict[Location, list[TensorOperation]](list)
        self.loops: list[SourceValue] = []  # all that the range of each depends on
        self.grid_axes = set[int | None]()  # of its calls of `tl.num_programs`
        self._trips: list[int | None] = []  # of each loop
        self._loops_by_step = defaultdict[str, set[int]](set)
        self._bounds = defaultdict[str, list[int | None]](list)  # of the masks along each extent
        self._sizes_of_data = set[str]()
        self._functions, self._has_run = _functions_in(files), has_run
        self._open_loops: list[int] = []
        self._files: list[str] = []
        self._steps: dict[str, int | None] = {}  # a loop, or None for the program
        self._extents, self._masked, self._by_program = set[str](), set[str](), set[str]()
        self._reduced = defaultdict[int | None, set[str]](set)
        self._with_stores = set[int | None]()
        given = {
            name: SourceValue(traits=Trait.INT64) for name, text in types.items() if text.startswith("int64:")
        }
        given |= {name: SourceValue(constexprs=frozenset([name]), name=name) for name in constexprs}
        for name, text in types.items():
            if text.isdecimal():
                given[name] = given.get(name, SourceValue())._replace(number=int(text))
        self._given = given
        if kernel in self._functions:
            self._run(kernel, (), given)

    @property
    def shares_work_by_grid(self) -> bool:
        """Whether a loop follows both the program's id and the grid, so that any grid does all the work."""
        return any(Trait.PROGRAM_ID | Trait.NUM_PROGRAMS in loop.traits for loop in self.loops)

    @property
    def block_sizes(self) -> list[BlockSize]:
        """One is left out if another value gives other results.

        That is so if each block is reduced and stored, or if it is also a bound or is cut into parts.
        """
        found = []
        for name, loop in self._steps.items():
            is_a_group = name in self._reduced[loop] and loop in self._with_stores
            is_of_the_data = name in self._sizes_of_data and not is_named_as_block(name)
            if name not in self._extents or is_a_group or is_of_the_data:
                continue
            if loop is not None:
                step = (
                    BlockStep.GRID_LOOP
                    if Trait.NUM_PROGRAMS in self.loops[loop].traits
                    else BlockStep.OWN_LOOP
                )
                found.append(BlockSize(name, step, name in self._masked))
            elif name in self._by_program or is_named_as_block(name):  # or else it is the length of a row
                found.append(BlockSize(name, BlockStep.PROGRAM, name in self._masked))
        return found

    def most_blocks(self, name: str) -> int | None:
        """How many blocks of this size its loops go over, or else its masks allow. None if not known."""
        trips = [self._trips[loop] for loop in self._loops_by_step[name]] or [
            computed("cdiv", SourceValue(number=bound), self._given[name]) for bound in self._bounds[name]
        ]
        return None if None in trips else max(filter(None, trips), default=None)

    def extents_at(self, line: Location) -> set[str]:
        """The constexprs that shape what this line loads or stores."""
        accesses = (found for found in self.operations.get(line, ()) if found.work is Work.ACCESS)
        return {extent for access in accesses for extent in access.operand.shape}

    def _run(
        self, name: str, arguments: Sequence[SourceValue], keywords: Mapping[str, SourceValue]
    ) -> SourceValue:
        file, function = self._functions[name]
        names = (parameter.arg for parameter in function.args.args)
        variables = dict(zip(names, arguments, strict=False)) | dict(keywords)
        self._files.append(file)
        self._statements(function.body, variables)
        self._files.pop()
        return variables.get("return", SourceValue())

    def _statements(self, statements: Iterable[ast.AST], variables: dict[str, SourceValue]) -> None:
        for statement in statements:
            match statement:
                case (
                    ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=value)
                ):
                    assign(target, self._value(value, variables), variables)
                case ast.AugAssign(target=target, op=operator, value=value):
                    result = ast.copy_location(ast.BinOp(target, operator, value), statement)
                    assign(target, self._value(result, variables), variables)
                    if isinstance(operator, ast.Add) and isinstance(value, ast.Name):
                        self._note_advance(self._value(value, variables).name)
                case ast.Return(value=value):
                    variables["return"] = self._value(value, variables)
                case ast.For() | ast.While():
                    self._loop(statement, variables)
                case ast.If(test=test, body=body, orelse=other):
                    self._value(test, variables)
                    for branch in filter(self._is_taken, (body, other)):
                        self._statements(branch, variables)
                case ast.expr():
                    self._value(statement, variables)
                case _:
                    self._statements(ast.iter_child_nodes(statement), variables)

    def _is_taken(self, branch: Sequence[ast.stmt]) -> bool:
        nodes = [node for statement in branch for node in ast.walk(statement)]
        if not any(isinstance(node, ast.Attribute) and node.attr in ("load", "store") for node in nodes):
            return True
        return any(Location(self._files[-1], getattr(node, "lineno", 0)) in self._has_run for node in nodes)

    def _loop(self, loop: ast.For | ast.While, variables: dict[str, SourceValue]) -> None:
        number, head = len(self.loops), loop.iter if isinstance(loop, ast.For) else loop.test
        bounds = [self._value(bound, variables) for bound in getattr(head, "args", [head])]
        self.loops.append(joined(bounds))
        self._trips.append(trips_of_range(bounds) if isinstance(loop, ast.For) else None)
        if isinstance(loop, ast.For):
            for step in bounds[2:3]:
                for name in sorted(step.constexprs):
                    self._step_by(name, number)
            assign(loop.target, joined(bounds[:1])._replace(loops=frozenset([number])), variables)
        self._open_loops.append(number)
        self._statements(loop.body, variables)
        self._open_loops.pop()

    def _value(self, node: ast.AST | None, variables: dict[str, SourceValue]) -> SourceValue:
        match node:
            case None:
                return SourceValue()
            case ast.Name(id=name):
                return variables.get(name, SourceValue())
            case ast.Constant(value=int(number)):
                return SourceValue(number=number)
            case ast.Call():
                return self._call(node, variables)
            case ast.Attribute(attr="int64" | "uint64"):
                return SourceValue(traits=Trait.INT64)
            case ast.Attribute(attr="dtype" | "type" | "shape"):
                return SourceValue()
            case ast.Tuple(elts=elements) | ast.List(elts=elements):
                return joined([self._value(element, variables) for element in elements])
            case ast.Subscript(value=tensor, slice=ast.Tuple(elts=indices)):
                value = self._value(tensor, variables)
                extents = iter(value.shape)
                shape = (next(extents, "") if isinstance(index, ast.Slice) else "" for index in indices)
                return value._replace(shape=tuple(shape))
        operands = [self._value(child, variables) for child in ast.iter_child_nodes(node)]
        if isinstance(node, ast.BinOp | ast.Compare):
            return self._arithmetic(node, operands)
        return joined(operands)

    def _arithmetic(self, node: ast.BinOp | ast.Compare, operands: Sequence[SourceValue]) -> SourceValue:
        value = joined(operands)
        operator = node.op if isinstance(node, ast.BinOp) else node.ops[0]
        if isinstance(node, ast.Compare):
            self._sizes_of_data.update(operand.name for operand in operands)
        if not value.shape:
            if isinstance(operator, ast.Mult):
                self._note_step(operands[0], operands[-1])
                self._note_step(operands[-1], operands[0])
            return value._replace(number=computed(type(operator), operands[0], operands[-1]))
        work, added = Work.ARITHMETIC, Trait.NONE
        if isinstance(node, ast.Compare):
            work = Work.COMPARISON
            self._note_mask(value)
            if isinstance(operator, ast.Lt) and len(extents := set(value.shape) - {""}) == 1:
                self._bounds[extents.pop()].append(operands[-1].number)
        elif isinstance(operator, ast.Mod | ast.FloorDiv):
            work = Work.DIVISION
        if isinstance(operator, ast.Mod | ast.FloorDiv | ast.RShift | ast.BitXor):
            added = Trait.DIVIDED
        elif isinstance(operator, ast.Eq | ast.NotEq | ast.BitOr):
            added = Trait.UNORDERED
        self._note(node, TensorOperation(work, value))
        return value._replace(traits=value.traits | added)

    def _note_step(self, counter: SourceValue, factor: SourceValue) -> None:
        if not factor.name:
            return
        if counter.loops:
            loop = max(counter.loops)
            if factor.name in self.loops[loop].constexprs or is_named_as_block(factor.name):
                self._step_by(factor.name, loop)
        elif Trait.PROGRAM_ID in counter.traits:
            self._steps.setdefault(factor.name, None)

    def _note_advance(self, name: str) -> None:
        """Of `offset += BLOCK`, in a loop whose trips follow from that block."""
        for loop in self._open_loops[-1:]:
            if name in self.loops[loop].constexprs and name not in self._steps:
                self._step_by(name, loop)

    def _step_by(self, name: str, loop: int) -> None:
        self._steps[name] = loop
        self._loops_by_step[name].add(loop)

    def _note_mask(self, bounded: SourceValue) -> None:
        self._masked.update(bounded.shape)
        if Trait.PROGRAM_ID in bounded.traits:
            self._by_program.update(bounded.shape)

    def _note(self, node: ast.expr, operation: TensorOperation) -> None:
        if operation.operand.shape:
            self.operations[Location(self._files[-1], node.lineno)].append(operation)

    def _call(self, node: ast.Call, variables: dict[str, SourceValue]) -> SourceValue:
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        written = [*node.args]
        arguments = [self._value(argument, variables) for argument in written]
        if (
            isinstance(node.func, ast.Attribute)
            and (owner := self._value(node.func.value, variables)) != SourceValue()
        ):
            written, arguments = [node.func.value, *written], [owner, *arguments]
        keywords = {keyword.arg or "": self._value(keyword.value, variables) for keyword in node.keywords}
        if isinstance(node.func, ast.Name) and name in self._functions and len(self._files) < _MOST_NESTED:
            return self._run(name, arguments, keywords)
        value, first = joined([*arguments, *keywords.values()]), next(iter(arguments), SourceValue())

        def given(place: int, keyword: str) -> ast.expr | None:
            by_name = (passed.value for passed in node.keywords if passed.arg == keyword)
            return next(by_name, written[place] if place < len(written) else None)

        if name == "num_programs":
            self.grid_axes.add(self._value(given(0, "axis"), variables).number)
        if name == "cdiv" and arguments:
            self._sizes_of_data.add(first.name)
            return value._replace(number=computed(name, first, arguments[-1]))
        if name in ("program_id", "num_programs"):
            return SourceValue(traits=Trait.PROGRAM_ID if name == "program_id" else Trait.NUM_PROGRAMS)
        if name == "arange":
            return self._with_shape(value, [given(1, "end")], variables)
        if name in (*_CREATORS, "make_block_ptr"):
            shape = given(0, "shape") if name in _CREATORS else given(4, "block_shape")
            return self._with_shape(value, getattr(shape, "elts", [shape]), variables)
        if name in ("load", "store") or name.startswith("atomic_"):
            mask = self._value(given(1 if name == "load" else 2, "mask"), variables)
            return self._access(node, name, arguments[0] if arguments else value, mask)
        if name in (*_REDUCTIONS, *_SCANS) and first.shape:
            return self._reduction(node, name, first, given(1, "axis"))
        if name == "dot" and len(arguments) > 1:
            self._note_reduced(first.shape[-1:])
            return value._replace(shape=(*first.shape[:-1], *arguments[1].shape[-1:]))
        self._note(node, TensorOperation(Work.ARITHMETIC, value))
        if name in ("to", "cast"):  # only the new type says whether it has 64 bits
            new_type = joined([*arguments[1:], *keywords.values()])
            return value._replace(traits=first.traits & ~Trait.INT64 | new_type.traits)
        return value

    def _with_shape(
        self, value: SourceValue, extents: Iterable[ast.AST | None], variables: dict[str, SourceValue]
    ) -> SourceValue:
        shape = tuple(self._value(extent, variables).name for extent in extents)
        self._extents.update(shape)
        return value._replace(shape=shape)

    def _access(self, node: ast.Call, name: str, pointer: SourceValue, mask: SourceValue) -> SourceValue:
        self._note(node, TensorOperation(Work.ACCESS, pointer, f"tl.{name}", mask))
        if any(keyword.arg == "boundary_check" for keyword in node.keywords):
            self._note_mask(pointer)
        if name != "load":
            self._with_stores.update([None, *self._open_loops])
        loaded = Trait.LOADED if pointer.shape else Trait.NONE
        return SourceValue(pointer.shape, loaded | pointer.traits & Trait.INT64)

    def _reduction(
        self, node: ast.Call, name: str, tensor: SourceValue, written_axis: ast.expr | None
    ) -> SourceValue:
        self._note(
            node, TensorOperation(Work.SCAN if name in _SCANS else Work.REDUCTION, tensor, f"tl.{name}")
        )
        text = ast.unparse(written_axis) if written_axis else ""
        places = range(len(tensor.shape))
        axes = [int(text) % len(places)] if text.removeprefix("-").isdecimal() else [*places]
        self._note_reduced([tensor.shape[axis] for axis in axes])
        if name in _SCANS:
            return tensor
        return tensor._replace(shape=tuple(tensor.shape[place] for place in places if place not in axes))

    def _note_reduced(self, extents: Sequence[str]) -> None:
        for scope in (None, *self._open_loops):
            self._reduced[scope].update(extents)


def _functions_in(files: Mapping[str, str]) -> dict[str, tuple[str, ast.FunctionDef]]:
    """Each with its file. Where two have one name, it is that of the earlier file."""
    functions: dict[str, tuple[str, ast.FunctionDef]] = {}
    for file, text in files.items():
        try:
            nodes = ast.walk(ast.parse(text))
        except (SyntaxError, ValueError):
            continue
        own = {node.name: (file, node) for node in nodes if isinstance(node, ast.FunctionDef)}
        functions = own | functions
    return functions
