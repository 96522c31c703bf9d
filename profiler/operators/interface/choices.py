"""Which of an operator's combinations of types and layouts one call is.

A definition gives each parameter a list of types and a list of layouts. Read as columns of a table, each row
is a combination that the operator takes.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, verbatim, with_semicolons
from aicprof.profiler.cpp.bindings.data_types import code_of, is_known, numpy_type
from aicprof.profiler.operators.interface.definition import OperatorDefinition, Parameter
from aicprof.profiler.operators.interface.layouts import LAYOUT_NAMES, ND, PLAIN
from aicprof.profiler.recording.dtypes import DType

_MOST_CHOICES = 256  # from one combination


class TensorKind(NamedTuple):
    """The vendor's codes for a type and a layout."""

    type: int
    layout: int


Combination = dict[str, list[TensorKind]]  # the kinds that each parameter may have
Choice = dict[str, TensorKind]  # the kind that each parameter has


def combinations(op: OperatorDefinition) -> Iterator[Combination]:
    """Each row of the definition. A parameter has no kind in a row if aicprof lacks its type there."""
    rows = max((len(parameter.types) for parameter in op.parameters if not parameter.any_type), default=1)
    for row in range(rows):
        yield {parameter.name: _kinds(parameter, row) for parameter in op.parameters if parameter.types}


def usable_combinations(op: OperatorDefinition) -> list[Combination]:
    """The combinations in which aicprof has a type for every parameter."""
    return [combination for combination in combinations(op) if all(combination.values())]


def choices_for(
    op: OperatorDefinition,
    types: Mapping[str, DType],
    layouts: Mapping[str, int],
    undefined: Iterable[Combination] = (),
) -> list[Choice]:
    """The choices that fit a call, the likeliest first. They differ only in outputs and in absent inputs.

    The `undefined` combinations are tried only if none of the definition's fits.
    """
    for parameter in op.parameters:
        if not parameter.types and not parameter.type_of:
            raise InputError(
                Message("{name} of {op} names no type: give it a DataType", name=parameter.name, op=op.name)
            )
    type_codes = {name: code_of(dtype) for name, dtype in types.items()}
    for rows in (combinations(op), undefined):
        if choices := [choice for row in rows for choice in _choices_in(row, op, type_codes, layouts)]:
            return sorted(choices, key=_unusual_layouts)
    raise InputError(_refusal(op, types, layouts))


def described(op: OperatorDefinition, names: Sequence[str]) -> list[Message]:
    """The types that these parameters may have together, with one line for each different combination."""
    lines = (
        listed(_alternatives(combination[name]) for name in names if name in combination)
        for combination in usable_combinations(op)
    )
    return [*dict.fromkeys(lines)]


def _kinds(parameter: Parameter, row: int) -> list[TensorKind]:
    types = parameter.types if parameter.any_type else _entry_in_row(parameter.types, row)
    layouts = parameter.formats if parameter.any_format else _entry_in_row(parameter.formats, row)
    return [TensorKind(code, layout) for code in types if is_known(code) for layout in layouts or [ND]]


def _entry_in_row(column: Sequence[int], row: int) -> list[int]:
    """A list of that one entry, unless the column is empty. A short column repeats its last entry."""
    if not column:
        return []
    return [column[min(row, len(column) - 1)]]


def _choices_in(
    combination: Combination,
    op: OperatorDefinition,
    type_codes: Mapping[str, int | None],
    layouts: Mapping[str, int],
) -> Iterator[Choice]:
    """The choices within one combination that have the given types and layouts."""
    output_names = {output.name for output in op.outputs}
    candidates = {}
    for name, kinds in combination.items():
        fitting = [
            kind
            for kind in kinds
            if type_codes.get(name, kind.type) == kind.type and layouts.get(name, kind.layout) == kind.layout
        ]
        # A type that the call has elsewhere comes first, and then a plain layout.
        fitting.sort(key=lambda kind: (kind.type not in type_codes.values(), kind.layout not in PLAIN))
        is_absent_input = name not in output_names and name not in type_codes
        candidates[name] = fitting[:1] if is_absent_input else fitting
    for chosen_kinds in itertools.islice(itertools.product(*candidates.values()), _MOST_CHOICES):
        choice = dict(zip(candidates, chosen_kinds, strict=True))
        for parameter in op.parameters:
            if parameter.type_of in choice:
                choice.setdefault(parameter.name, choice[parameter.type_of])
        is_complete = len(choice) == len(op.parameters)
        if is_complete and all(choice[name].type == code for name, code in type_codes.items()):
            yield choice


def _unusual_layouts(choice: Choice) -> tuple[int, int]:
    """How many of its layouts are tiled, and how many are not ND."""
    layouts = [kind.layout for kind in choice.values()]
    return sum(layout not in PLAIN for layout in layouts), sum(layout != ND for layout in layouts)


def _refusal(op: OperatorDefinition, types: Mapping[str, DType], layouts: Mapping[str, int]) -> Message:
    given = listed(dtype.name for dtype in types.values())
    for name, layout in layouts.items():
        given = Message(
            "{types}, with {name} in {layout},", types=given, name=name, layout=LAYOUT_NAMES[layout]
        )
    return Message(
        "{op} does not take {types} as {names}. It takes: {combinations}",
        op=op.name,
        types=given,
        names=listed(types),
        combinations=with_semicolons(described(op, [*types])) or Message("nothing that aicprof has"),
    )


def _alternatives(kinds: Sequence[TensorKind]) -> Message:
    """The kinds in words, as in "float16 or int8 in FRACTAL_NZ"."""
    return functools.reduce(
        lambda first, second: Message("{first} or {second}", first=first, second=second),
        dict.fromkeys(map(_kind_in_words, kinds)),
    )


def _kind_in_words(kind: TensorKind) -> Message:
    type_name = numpy_type(kind.type).name
    if kind.layout in PLAIN or kind.layout not in LAYOUT_NAMES:
        return verbatim(type_name)
    return Message("{type} in {layout}", type=type_name, layout=LAYOUT_NAMES[kind.layout])
