"""What a project's host half says of its operators."""

import ast
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.recording.dtypes import Array

_ELEMENTS = {"int": np.int64, "float": np.float32, "bool": np.bool_, "string": np.uint8}
_ACCEPTED = {"int": "iub", "float": "iuf", "bool": "iub"}  # numpy's kinds


class Option(IntEnum):
    IGNORE = 0
    OPTIONAL = 1
    REQUIRED = 2
    DYNAMIC = 3


class Parameter(Struct):
    """The n-th of the `types` of all parameters go together, unless it takes `any_type` of its own.

    `type_of` and `shape_of` name an input that it follows. An output starts as its `initial` value.
    """

    name: str
    option: Option
    types: list[int]
    formats: list[int]
    any_type: bool
    any_format: bool
    type_of: str
    shape_of: str
    form: Literal["tensor", "scalar", "scalars", "values", "shaped by the kernel"]
    initial: list[float]

    @property
    def is_list(self) -> bool:
        return self.option is Option.DYNAMIC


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


class OperatorDefinition(Struct):
    """As it is for one chip. `kernel_file` and `kernel_name` are empty unless it names them."""

    name: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    infers_shapes: bool
    has_tiling: bool
    chips: list[str]
    kernel_file: str
    kernel_name: str

    @property
    def parameters(self) -> list[Parameter]:
        """An output that is named as an input is that input."""
        names = {each.name for each in self.inputs}
        return [*self.inputs, *(each for each in self.outputs if each.name not in names)]


class Definitions(Struct):
    """A field is its struct, its type, its name, and its length if it is an array."""

    operators: list[OperatorDefinition]
    fields: list[tuple[str, str, str, int]]
    classes: list[tuple[str, str]]
