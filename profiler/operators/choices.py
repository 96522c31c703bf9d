"""Which of an operator's combinations of types and layouts one call is."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.cpp.bindings.data_types import code_of, is_known, numpy_type
from aicprof.profiler.operators.definition import OperatorDefinition, Parameter
from aicprof.profiler.operators.layouts import FORMATS, ND, PLAIN
from aicprof.profiler.recording.dtypes import DType

_MOST_CHOICES = 256


class TensorKind(NamedTuple):
    type: int
    layout: int


Choice = dict[str, TensorKind]


def combinations(op: OperatorDefinition) -> Iterator[dict[str, list[TensorKind]]]:
    """In each, a parameter may be any of its kinds. One whose type aicprof lacks has none."""
    counts = (len(each.types) for each in op.parameters if not each.any_type)
    for row in range(max(counts, default=1)):
        yield {each.name: _kinds(each, row) for each in op.parameters if each.types}


def _kinds(parameter: Parameter, row: int) -> list[TensorKind]:
    types = parameter.types if parameter.any_type else parameter.types[: row + 1][-1:]
    layouts = parameter.formats if parameter.any_format else parameter.formats[: row + 1][-1:]
    return [TensorKind(code, layout) for code in types if is_known(code) for layout in layouts or [ND]]


def choices_for(
    op: OperatorDefinition, types: Mapping[str, DType], layouts: Mapping[str, int]
) -> list[Choice]:
    """Those that fit, the likeliest first. They differ only in outputs, and in inputs that are left out."""
    if odd := [each.name for each in op.parameters if not each.types and not each.type_of]:
        raise InputError(f"{odd[0]} of {op.name} names no type: give it a DataType")
    codes = {name: code_of(dtype) for name, dtype in types.items()}
    outputs, found = {each.name for each in op.outputs}, list[Choice]()
    for combination in combinations(op):
        fitting = {
            name: sorted(
                (
                    kind
                    for kind in kinds
                    if codes.get(name, kind.type) == kind.type
                    and layouts.get(name, kind.layout) == kind.layout
                ),
                key=lambda kind: (kind.type not in codes.values(), kind.layout not in PLAIN),
            )[: None if name in outputs or name in codes else 1]
            for name, kinds in combination.items()
        }
        for kinds in itertools.islice(itertools.product(*fitting.values()), _MOST_CHOICES):
            choice = dict(zip(fitting, kinds, strict=True))
            for each in (each for each in op.parameters if each.type_of in choice):
                choice.setdefault(each.name, choice[each.type_of])
            if len(choice) == len(op.parameters) and all(
                choice[name].type == code for name, code in codes.items()
            ):
                found.append(choice)
    if not found:
        given = ", ".join(dtype.name for dtype in types.values())
        named = {code: name for name, code in FORMATS.items()}
        given += "".join(f", with {name} in {named[code]}," for name, code in layouts.items())
        raise InputError(
            f"{op.name} does not take {given} as {', '.join(types)}. It takes: "
            f"{'; '.join(described(op, [*types])) or 'nothing that aicprof has'}"
        )
    return sorted(
        found,
        key=lambda choice: [
            sum(each.layout not in PLAIN for each in choice.values()),
            sum(each.layout != ND for each in choice.values()),
        ],
    )


def described(op: OperatorDefinition, names: Sequence[str]) -> list[str]:
    """The types that these parameters may have together."""
    named = {code: f" in {name}" for name, code in FORMATS.items() if code not in PLAIN}
    rows = (
        ", ".join(
            " or ".join(
                dict.fromkeys(numpy_type(kind.type).name + named.get(kind.layout, "") for kind in row[name])
            )
            for name in names
            if name in row
        )
        for row in combinations(op)
        if all(row.values())
    )
    return [*dict.fromkeys(rows)]
