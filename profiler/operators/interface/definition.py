"""What a project's host half says of its operators. mains/operator_host.cpp writes these records as JSON."""

import ast
import shlex
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed, on_lines, verbatim
from aicprof.profiler.recording.dtypes import Array

_NUMPY_TYPES = {"int": np.int64, "float": np.float32, "bool": np.bool_, "string": np.uint8}
_ACCEPTED_NUMPY_KINDS = {"int": "iub", "float": "iuf", "bool": "iub"}


class Option(IntEnum):
    """The vendor's `ParamType` and `AttrType`. A dynamic parameter is a list of tensors."""

    IGNORE = 0
    OPTIONAL = 1
    REQUIRED = 2
    DYNAMIC = 3


class ParameterKind(StrEnum):
    """What a parameter stands for. The values are those of register/op_def_registry.h."""

    TENSOR = "tensor"
    SCALAR = "scalar"
    SCALARS = "scalars"
    VALUES = "values"  # the host code reads its values
    SHAPED_BY_KERNEL = "shaped by the kernel"


class Parameter(Struct):
    """An input or an output.

    The n-th of the `types` of all parameters go together, unless this one may have `any_type` of its own. The
    same holds for `formats`. `type_of` and `shape_of` name an input that it follows. `initial` has the value
    with which an output is filled before the launch, or one for each of its types, or none.
    """

    name: str
    option: Option
    types: list[int]
    formats: list[int]
    any_type: bool
    any_format: bool
    type_of: str
    shape_of: str
    form: ParameterKind
    initial: list[float]

    @property
    def is_list(self) -> bool:
        return self.option is Option.DYNAMIC

    def initial_value(self, type_code: int) -> float:
        has_one_for_each_type = len(self.initial) == len(self.types)
        return self.initial[self.types.index(type_code) if has_one_for_each_type else 0]


class Attribute(Struct):
    """`element` is int, float, bool or string. `default` has the bytes of the definition's value, if any.

    As in the vendor's tools, that is a default only if the attribute is optional.
    One that the definition does not declare has no default, but a call may end before it.
    """

    name: str
    element: str
    is_list: bool
    option: Option
    default: list[int]
    is_declared: bool = True

    @property
    def kind(self) -> Message:
        """Its type in words."""
        if self.is_list:
            return Message("list of {element}", element=self.element)
        return verbatim(self.element)

    @property
    def default_text(self) -> str:
        """The definition's value as --attr takes it. It is empty if there is none."""
        if self.element == "string":
            return bytes(self.default).decode(errors="replace")
        return ",".join(map(str, np.frombuffer(bytes(self.default), _NUMPY_TYPES[self.element]))).lower()

    def values(self, given: Any) -> Array:
        """The given value, or the default if it is None, as an array of the declared type."""
        return self.unrounded_values(given).astype(_NUMPY_TYPES[self.element])

    def unrounded_values(self, given: Any) -> Array:
        """The given value as an array, or the default if it is None. A string is an array of its bytes."""
        if given is None:
            return self._default_values()
        if self.element == "string":
            return np.frombuffer(str(given).encode(), np.uint8)
        values = _as_values(given)
        has_right_shape = values.ndim == 1 and (self.is_list or len(values) == 1)
        has_right_type = len(values) == 0 or values.dtype.kind in _ACCEPTED_NUMPY_KINDS[self.element]
        if not (has_right_shape and has_right_type):
            raise InputError(
                Message(
                    "the attribute {name} is {value!r}: give a value of the kind {kind}",
                    name=self.name,
                    value=given,
                    kind=self.kind,
                )
            )
        return values != 0 if self.element == "bool" else values

    def _default_values(self) -> Array:
        dtype = _NUMPY_TYPES[self.element]
        if self.default or self.is_list or self.element == "string":
            return np.frombuffer(bytes(self.default), dtype)
        return np.zeros(1, dtype)


def _as_values(given: Any) -> Array:
    """An array with at least one axis. Text, as from a command line, is read as a Python literal."""
    try:
        if isinstance(given, str):
            return np.atleast_1d(ast.literal_eval(given.strip().title()))  # so that `true` is `True`
        return np.atleast_1d(given)
    except (SyntaxError, ValueError):
        return np.array([given])


class OperatorDefinition(Struct):
    """An operator, as it is for one chip. `kernel_file` and `kernel_name` are empty unless it names them."""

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
    def separate_outputs(self) -> list[Parameter]:
        """The outputs with memory of their own. An output that has the name of an input is that input."""
        input_names = {parameter.name for parameter in self.inputs}
        return [output for output in self.outputs if output.name not in input_names]

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.inputs, *self.separate_outputs]

    def attributes_left_out(self, given: Collection[str]) -> list[Attribute]:
        """The undeclared attributes after the last one that is given. The host code does not get those."""
        kept = len(self.attributes)
        while kept and not (self.attributes[kept - 1].is_declared or self.attributes[kept - 1].name in given):
            kept -= 1
        return self.attributes[kept:]

    def has_switch_off(self, given: Mapping[str, object]) -> bool:
        """Whether one of the attributes of a call is a bool that is false, or a list with one."""
        return any(
            not attribute.values(given.get(attribute.name)).all()
            for attribute in self.attributes
            if attribute.element == "bool" and (attribute.is_declared or attribute.name in given)
        )

    def attribute_values(self, given: Mapping[str, object]) -> list[tuple[Attribute, Array]]:
        """Each attribute that the host code gets in a call, with its values."""
        left_out = self.attributes_left_out(given)
        passed = [attribute for attribute in self.attributes if attribute not in left_out]
        missing = [
            attribute
            for attribute in passed
            if attribute.option is Option.REQUIRED and given.get(attribute.name) is None
        ]
        if missing:
            raise InputError(self._asking_for(missing))
        return [(attribute, attribute.unrounded_values(given.get(attribute.name))) for attribute in passed]

    def _asking_for(self, missing: Sequence[Attribute]) -> Message:
        names = listed(attribute.name for attribute in missing)
        if not missing[0].is_declared:
            return Message(
                "the attributes of {op} have no defaults in its repository: give {names} too",
                op=self.name,
                names=names,
            )
        options = " ".join(
            "--attr " + shlex.quote(f"{attribute.name}={attribute.default_text or 'VALUE'}")
            for attribute in missing
        )
        problem = Message(
            "{op} requires a value for {names}: give {options}", op=self.name, names=names, options=options
        )
        if not any(attribute.default for attribute in missing):
            return problem
        origin = Message(
            "The values shown are those in its definition. The vendor's tools do not take them as defaults, "
            "as these attributes are REQUIRED."
        )
        return on_lines(problem, origin)


class TilingField(Struct, frozen=True):
    """A field of a tiling struct that the host declares with macros. `length` is 0 unless it is an array."""

    struct: str
    type: str
    name: str
    length: int


class Definitions(Struct):
    """`tiling_structs` names the struct of each operator, and of each `OPERATOR_KEY` that has its own."""

    operators: list[OperatorDefinition]
    tiling_fields: list[TilingField]
    tiling_structs: dict[str, str]
