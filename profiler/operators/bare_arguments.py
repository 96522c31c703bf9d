"""Turns the Python arguments of a kernel with no host into buffers, and into the C++ that passes them.

No value is written into the C++, so a launch with other values needs no new build. All numbers are in the
first buffer, and aicprof/bare_kernel.h converts them to the types of the kernel's parameters.
"""

import json
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.rewriting.tokens import Signature, Unit
from aicprof.profiler.operators.interface.inputs import as_array, tensor_text
from aicprof.profiler.operators.launcher import GlobalBuffer, address_of
from aicprof.profiler.operators.spans import ArrayBuffers
from aicprof.profiler.operators.structs import NAME_KEY, TilingStruct, struct_for
from aicprof.profiler.recording.dtypes import Array

_NUMBER = np.dtype([("value", "f8"), ("whole", "u8"), ("is_whole", "?")], align=True)
_NUMBERS_ADDRESS = address_of(0)
_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "uint64"}  # as numbers.h gives them
_STRUCT_BYTES = 1 << 16
_NOT_ARRAYS = (type(None), numbers.Number, np.generic, Mapping)


class BareArguments:
    """The arguments of one launch. `expressions` has the C++ for each of the kernel's parameters.

    `buffers` has the numbers, then those of the arrays, and then one for each struct.
    """

    def __init__(self, unit: Unit, kernel: Signature, arguments: Sequence[object]) -> None:
        self._named_values = [*zip(parameter_names(kernel), arguments, strict=True)]
        self.arrays = {
            name: _contiguous_array(name, value)
            for name, value in self._named_values
            if not isinstance(value, _NOT_ARRAYS)
        }
        self.in_buffers = ArrayBuffers(self.arrays, first_place=1)
        self.expressions: list[str] = []
        self.warnings: list[Message] = []
        self._numbers: list[Any] = []
        self._statements: list[str] = []
        self._later_buffers = self.in_buffers.buffers  # those after the numbers

        addresses = {
            name: f"{address_of(place)} + {offset}"
            for name, (place, offset) in self.in_buffers.addresses.items()
        }
        for place, (name, value) in enumerate(self._named_values):
            if isinstance(value, Mapping):
                struct = struct_for(unit, kernel.parameters[place], name, value)
                self._pass_struct(place, name, value, struct)
            elif value is None:
                self._pass("array", place, name, "nullptr", '""')
            elif name in self.arrays:
                dtype = self.arrays[name].dtype.name
                self._pass("array", place, name, addresses[name], f'"{_TYPE_NAMES.get(dtype, dtype)}"')
            else:
                self._pass("number", place, name, _NUMBERS_ADDRESS, str(len(self._numbers)))
                self._numbers.append(value)
        content = np.array([_number_record(number) for number in self._numbers], _NUMBER).tobytes()
        self.buffers = [GlobalBuffer("numbers", len(content), content), *self._later_buffers]

    def setup(self, callee: str) -> str:
        """The C++ statements that must come before the `expressions`."""
        parameter_types = f"using Types_ = decltype(::aicprof::bare::parameters_of({callee})); "
        return parameter_types + "".join(self._statements)

    def as_params(self) -> dict[str, str]:
        """Each argument as text, for the parameters of a profile."""
        return {
            name: tensor_text(self.arrays[name]) if name in self.arrays else str(value)
            for name, value in self._named_values
        }

    def _add_buffer(self, buffer: GlobalBuffer) -> str:
        """Returns the C++ for its address."""
        self._later_buffers.append(buffer)
        return address_of(len(self._later_buffers))

    def _pass(self, function: str, place: int, name: str, *operands: str) -> None:
        """Adds the call of a function of bare_kernel.h that gives the argument at `place`."""
        parameter_type = f"std::tuple_element_t<{place}, Types_>"
        self.expressions.append(
            f'::aicprof::bare::{function}<{parameter_type}>("{name}", {", ".join(operands)})'
        )

    def _pass_struct(self, place: int, name: str, fields: Mapping[str, Any], struct: TilingStruct) -> None:
        variable = f"fields{place}_"
        self._statements.append(f"{struct.name} {variable}{{}}; ")
        for path, values in _leaf_fields(name, fields):
            self._statements.append(
                f'::aicprof::bare::set({variable}{path}, "{name}{path}", '
                f"{_NUMBERS_ADDRESS}, {len(self._numbers)}, {len(values)}); "
            )
            self._numbers += values
        unset = [
            field for field, has_default in struct.fields.items() if not (has_default or field in fields)
        ]
        if unset:
            self.warnings.append(
                Message(
                    "{name} gives no {fields} of {struct}, so 0 is taken.",
                    name=name,
                    fields=listed(unset),
                    struct=struct.name,
                )
            )
        address = self._add_buffer(GlobalBuffer(name, _STRUCT_BYTES, bytes(_STRUCT_BYTES)))
        self._pass("passed", place, name, variable, address)


def parameter_names(kernel: Signature) -> list[str]:
    """The names of the kernel's parameters. If the second has none, it is called `argument2`."""
    names = []
    for number, words in enumerate(kernel.parameters, 1):
        without_default = words[: words.index("=")] if "=" in words else words
        has_name = len(without_default) > 1 and without_default[-1].isidentifier()
        names.append(without_default[-1] if has_name else f"argument{number}")
    return names


def _contiguous_array(name: str, value: object) -> Array:
    if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
        raise InputError(
            Message(
                "{name} is a {type}: give an array, a number, None, or a dict for a struct",
                name=name,
                type=type(value).__name__,
            )
        )
    array = as_array(name, value)
    if not array.flags.c_contiguous:
        raise InputError(
            Message(
                "{name} is not contiguous, and a kernel gets only its address: give a contiguous copy",
                name=name,
            )
        )
    return array


def _leaf_fields(name: str, fields: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each field that holds numbers, as a path such as `.inner.sign`, with those numbers."""
    for field, value in fields.items():
        if not (isinstance(field, str) and field.isidentifier()):
            raise InputError(
                Message("{key} in {name} is not the name of a field", key=json.dumps(str(field)), name=name)
            )
        if isinstance(value, Mapping):
            for path, values in _leaf_fields(name, value):
                yield f".{field}{path}", values
        elif field != NAME_KEY:
            is_array = isinstance(value, list | tuple | np.ndarray)
            yield f".{field}", [*value] if is_array else [value]


class _NumberRecord(NamedTuple):
    """A float cannot hold every 64-bit integer, so a whole number is also given by its bits."""

    value: float
    whole: int
    is_whole: bool


def _number_record(value: Any) -> _NumberRecord:
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise InputError(Message("{value!r} is given where a number is needed", value=value))
    if float(value).is_integer() and -(1 << 63) <= int(value) < 1 << 64:
        return _NumberRecord(float(value), int(value) % (1 << 64), is_whole=True)
    return _NumberRecord(float(value), 0, is_whole=False)
