"""What a project's host half says of its operators."""

import ast
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.cpp.bindings.data_types import code_of, kernel_type, numpy_type
from aicprof.profiler.recording.dtypes import Array

_ELEMENTS = {"int": np.int64, "float": np.float32, "bool": np.bool_, "string": np.uint8}
_ACCEPTED = {"int": "iub", "float": "iuf", "bool": "iub"}  # numpy's kinds
_PLAIN_FORMATS = (0, 1, 2, 27, 30)  # NCHW, NHWC, ND and their 5-D kin


class Option(IntEnum):
    IGNORE = 0
    OPTIONAL = 1
    REQUIRED = 2
    DYNAMIC = 3


class Parameter(Struct):
    """The n-th of the `types` of all parameters go together."""

    name: str
    option: Option
    types: list[int]
    formats: list[int]

    def type_at(self, choice: int) -> int:
        return self.types[min(choice, len(self.types) - 1)]


class Attribute(Struct):
    name: str
    kind: str
    option: Option
    default: list[int]

    def values(self, given: Any) -> Array:
        """Text, as from a command line, is read as a Python literal, unless text is what is wanted."""
        element = self.kind.removeprefix("list of ")
        if given is None:
            if self.option is Option.REQUIRED:
                raise InputError(
                    f"the attribute {self.name} has no default: give it, as with --attr {self.name}=VALUE"
                )
            return np.frombuffer(bytes(self.default), _ELEMENTS[element])
        if element == "string":
            return np.frombuffer(str(given).encode(), np.uint8)
        try:
            values = np.atleast_1d(
                ast.literal_eval(given.strip().title()) if isinstance(given, str) else given
            )
        except (SyntaxError, ValueError):
            values = np.array([given])
        fits = values.ndim == 1 and (len(values) == 1 or element != self.kind)
        if not fits or (len(values) and values.dtype.kind not in _ACCEPTED[element]):
            raise InputError(f"the attribute {self.name} is {given!r}: give a value of the kind {self.kind}")
        return values.astype(_ELEMENTS[element])


class TemplateParameter(Struct):
    """So many `bits` of the tiling key hold its argument, or that one's place in `values`."""

    bits: int
    is_type: bool
    values: list[int]


class OperatorDefinition(Struct):
    name: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    template: list[TemplateParameter]
    infers_shapes: bool

    def template_arguments(self, key: int) -> list[str]:
        places, rest = [], key
        for each in self.template:
            rest, place = divmod(rest, 1 << each.bits)
            places.append((each, place))
        if rest or any(0 < len(each.values) <= place for each, place in places):
            raise KernelError(
                f"the tiling key of {self.name} selects no kernel: give GET_TPL_TILING_KEY a value of "
                "each parameter in ASCENDC_TPL_ARGS_DECL"
            )
        return [
            kernel_type(place) if each.is_type else str(each.values[place] if each.values else place)
            for each, place in places
        ]

    def choice_for(self, inputs: Mapping[str, Array]) -> int:
        """Which of its combinations of types these inputs are."""
        every = [*self.inputs, *self.outputs]
        if odd := [each.name for each in every if each.option is Option.DYNAMIC or not each.types]:
            raise InputError(
                f"{odd[0]} of {self.name} is a list of tensors, or names no type, which is not supported"
            )
        if missing := [
            each.name for each in self.inputs if each.option is Option.REQUIRED and each.name not in inputs
        ]:
            raise InputError(
                f"{self.name} needs {missing[0]}: give it, as with --input {missing[0]}=float16:64x1024"
            )
        given = [each for each in self.inputs if each.name in inputs]
        choices = [
            choice
            for choice in range(max((len(each.types) for each in every), default=1))
            if all(each.formats[choice] in _PLAIN_FORMATS for each in every if choice < len(each.formats))
        ]
        for choice in choices:
            if all(each.type_at(choice) == code_of(inputs[each.name].dtype) for each in given):
                return choice
        takes = dict.fromkeys(
            ", ".join(numpy_type(each.type_at(choice)).name for each in given) for choice in choices
        )
        raise InputError(
            f"{self.name} does not take {', '.join(inputs[each.name].dtype.name for each in given)} as "
            f"{', '.join(each.name for each in given)}. In plain layouts it takes: "
            f"{'; '.join(takes) or 'nothing'}"
        )


class Definitions(Struct):
    """A field is its struct, its type, its name, and its length if it is an array."""

    operators: list[OperatorDefinition]
    fields: list[tuple[str, str, str, int]]
    classes: list[tuple[str, str]]
