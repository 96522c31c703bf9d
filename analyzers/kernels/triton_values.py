"""What is known of a value in the Python of a Triton kernel, and what follows for those made from it."""

import ast
import operator
from collections.abc import Callable, Sequence
from enum import Flag, auto
from typing import NamedTuple

from aicprof.profiler.model.hardware import ceil_div

_BOUNDS_OF_A_RANGE = 3
_ON_NUMBERS: dict[type | str, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    "cdiv": ceil_div,
}


class Trait(Flag):
    NONE = 0
    PROGRAM_ID = auto()
    NUM_PROGRAMS = auto()
    LOADED = auto()  # from a tensor that was loaded; one number that was loaded does not count
    DIVIDED = auto()  # a tensor went through %, // or an operation on bits
    UNORDERED = auto()  # tensors were compared with == or !=, or masks were joined with |
    INT64 = auto()


class SourceValue(NamedTuple):
    """A `shape` has the name of each extent that is a constexpr. `constexprs` are those it depends on."""

    shape: tuple[str, ...] = ()
    traits: Trait = Trait.NONE
    constexprs: frozenset[str] = frozenset()
    loops: frozenset[int] = frozenset()  # whose counters it depends on
    name: str = ""  # of the constexpr that it is
    number: int | None = None  # if the launch's arguments give it


def computed(operation: type | str, left: SourceValue, right: SourceValue) -> int | None:
    if operation not in _ON_NUMBERS or left.number is None or not right.number:
        return None
    return _ON_NUMBERS[operation](left.number, right.number)


def trips_of_range(bounds: Sequence[SourceValue]) -> int | None:
    numbers = [bound.number for bound in bounds if bound.number is not None]
    is_a_range = 1 <= len(numbers) == len(bounds) <= _BOUNDS_OF_A_RANGE and 0 not in numbers[2:]
    return len(range(*numbers)) if is_a_range else None


def assign(target: ast.expr, value: SourceValue, variables: dict[str, SourceValue]) -> None:
    """A variable that gets another number, as in a branch or a loop, has none that is known."""
    for node in ast.walk(target):
        if isinstance(node, ast.Name):
            is_steady = variables.get(node.id, value).number == value.number
            variables[node.id] = value if is_steady else value._replace(number=None)


def joined(values: Sequence[SourceValue]) -> SourceValue:
    """What is computed from all of these, with their shapes broadcast."""
    shape = [""] * max((len(value.shape) for value in values), default=0)
    traits, constexprs, loops = Trait.NONE, frozenset[str](), frozenset[int]()
    for value in values:
        for place, extent in enumerate(value.shape, len(shape) - len(value.shape)):
            shape[place] = shape[place] or extent
        traits, constexprs, loops = traits | value.traits, constexprs | value.constexprs, loops | value.loops
    return SourceValue(tuple(shape), traits, constexprs, loops)
