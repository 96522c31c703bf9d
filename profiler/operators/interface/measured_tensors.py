"""The tensors that a real profile lists for a task, matched with the parameters of its operator.

A profile names no parameter. It has a place for each tensor, in the definition's order. An absent optional
input has an empty place, or none at all. A scalar has an empty place too.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.data_types import code_named
from aicprof.profiler.operators.interface.definition import Option, Parameter
from aicprof.profiler.operators.interface.layouts import LAYOUT_NAMES, ND, NZ, PLAIN, Shape

_TYPE_NAMES = {"float": "float32", "double": "float64", "bf16": "bfloat16"}  # the others are numpy's
_LAYOUT_CODES = {name: code for code, name in LAYOUT_NAMES.items()}
_SHAPE = re.compile(r"(\d{1,18}(,\d{1,18})*)?", re.ASCII)


class MeasuredTensor(NamedTuple):
    """`type` is named as in numpy. `stored_shape` is the shape in memory."""

    type: str
    layout: str
    stored_shape: Shape

    @property
    def is_nz(self) -> bool:
        return self.layout == LAYOUT_NAMES[NZ] and len(self.stored_shape) >= 4

    @property
    def shape(self) -> Shape:
        """The shape that a call gives. For FRACTAL_NZ, that is the matrix with its padding."""
        if not self.is_nz:
            return self.stored_shape
        *batch, fractals_across, fractals_down, rows, width = self.stored_shape
        return (*batch, fractals_down * rows, fractals_across * width)

    @property
    def text(self) -> str:
        """As --input and --shape take it."""
        return f"{self.type}:{'x'.join(map(str, self.shape))}"

    def needs_layout(self, parameter: Parameter) -> bool:
        """Whether a call must name it. A plain layout that the definition lacks has the bytes of ND."""
        code = _LAYOUT_CODES.get(self.layout)
        if not self.layout or code == ND:
            return False
        return code not in PLAIN or code in parameter.formats


def measured_tensors(shapes: str, types: str, formats: str) -> list[MeasuredTensor]:
    """Reads cells such as `8,64;64`, `FLOAT16;DT_BF16` and `ND;ND`. It is empty if none were recorded."""
    if not types:
        return []
    shape_cells, type_cells = shapes.split(";"), types.split(";")
    format_cells = formats.split(";") if formats else [""] * len(type_cells)
    has_equal_lengths = len(shape_cells) == len(type_cells) == len(format_cells)
    if not has_equal_lengths or not all(map(_SHAPE.fullmatch, shape_cells)):
        raise InputError(
            Message(
                "the profile's shapes {shapes!r} are not one whole shape for each of its types {types!r}",
                shapes=shapes,
                types=types,
            )
        )
    tensors = []
    for shape, type_cell, layout in zip(shape_cells, type_cells, format_cells, strict=True):
        type_name = type_cell.removeprefix("DT_").lower()
        sizes = tuple(int(size) for size in shape.split(",") if size)
        tensors.append(
            MeasuredTensor(_TYPE_NAMES.get(type_name, type_name), layout.removeprefix("FORMAT_"), sizes)
        )
    return tensors


def matched(
    parameters: Sequence[Parameter], tensors: Sequence[MeasuredTensor]
) -> dict[str, list[MeasuredTensor]] | None:
    """The tensors of each parameter that is present, or None if their number leaves that open."""
    surplus = len(tensors) - len(parameters)
    lists = sum(parameter.is_list for parameter in parameters)
    optional = sum(parameter.option is Option.OPTIONAL for parameter in parameters)
    if surplus < -optional or (surplus > 0 and (lists != 1 or optional)):
        return None
    return {
        parameter.name: own
        for parameter, own in _places(parameters, tensors)
        if parameter.option is not Option.OPTIONAL or own[0].stored_shape
    }


def _places(
    parameters: Sequence[Parameter], tensors: Sequence[MeasuredTensor]
) -> Iterator[tuple[Parameter, list[MeasuredTensor]]]:
    """Where places are too few, the optional parameters without one are the last, or of another type."""
    rest = [*tensors]
    for index, parameter in enumerate(parameters):
        later = parameters[index + 1 :]
        if parameter.option is Option.OPTIONAL and len(rest) <= len(later):
            needed_later = sum(other.option is not Option.OPTIONAL for other in later)
            if len(rest) == needed_later or not _may_be(rest[0], parameter):
                continue
        count = max(1, len(rest) - len(later)) if parameter.is_list else 1
        yield parameter, rest[:count]
        rest = rest[count:]


def _may_be(tensor: MeasuredTensor, parameter: Parameter) -> bool:
    return not tensor.stored_shape or not parameter.types or code_named(tensor.type) in parameter.types
