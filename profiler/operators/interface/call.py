"""The inputs and settings of one call of an operator, checked against its definition."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.bindings.data_types import is_known, numpy_type
from aicprof.profiler.operators.interface.choices import Choice
from aicprof.profiler.operators.interface.definition import Attribute, OperatorDefinition, Parameter
from aicprof.profiler.operators.interface.inputs import (
    as_array,
    parse_shape,
    tensor_of,
    tensor_text,
    type_named,
)
from aicprof.profiler.operators.interface.layouts import NZ, PLAIN, Shape, layout_named
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling
from aicprof.profiler.recording.dtypes import Array, DType

_BETWEEN_TENSORS = re.compile(r",(?=[a-z]\w*:)|(?<=\.npy),")  # other commas are within a shape or a list


class Operands(NamedTuple):
    """Each input and output is a list of tensors, mostly of one.

    `shapes` has the outputs whose shapes were given. `types` has the inputs, and may have some outputs too.
    With a `tiling`, the project's tiling function is not run.
    """

    inputs: dict[str, list[Array]]
    attributes: Mapping[str, object]
    shapes: dict[str, list[Shape]]
    types: dict[str, DType]
    layouts: dict[str, int]
    tiling: RecordedTiling | None = None

    @classmethod
    def of(
        cls,
        op: OperatorDefinition,
        inputs: Mapping[str, object],
        attributes: Mapping[str, object],
        shapes: Mapping[str, object],
        layouts: Mapping[str, str],
        tiling: RecordedTiling | None = None,
    ) -> "Operands":
        """Checks what a caller gives. A tensor or a shape may be text, as the command line gives it.

        An output among `inputs` is what its caller has put there before the launch.
        """
        _check_names(op, inputs, attributes, shapes, layouts)
        arrays = {
            parameter.name: _arrays(parameter, inputs[parameter.name])
            for parameter in op.parameters
            if parameter.name in inputs
        }
        types = {name: tensors[0].dtype for name, tensors in arrays.items()}
        types = _type_by_attribute(op, attributes) | types
        output_shapes = {}
        for output in op.outputs:
            if output.name in shapes:
                output_shapes[output.name], dtype = _shapes_and_type(output, shapes[output.name])
                if dtype is not None:
                    types[output.name] = dtype
        layout_codes = {name: layout_named(layout) for name, layout in layouts.items()}
        return cls(arrays, attributes, output_shapes, types, layout_codes, tiling)

    def input_shapes(self) -> dict[str, list[Shape]]:
        return {name: [tensor.shape for tensor in tensors] for name, tensors in self.inputs.items()}

    def output_shapes(self, op: OperatorDefinition) -> dict[str, Sequence[Shape | None]]:
        """The shapes of each output's tensors, with None for those that the project is to infer.

        An output that is a list has as many tensors as the first list among the inputs.
        """
        input_shapes = self.input_shapes()
        given_lists = [
            input_shapes[parameter.name]
            for parameter in op.inputs
            if parameter.is_list and parameter.name in input_shapes
        ]
        shapes: dict[str, Sequence[Shape | None]] = {}
        for output in op.outputs:
            like_inputs: Sequence[Shape | None]
            like_inputs = given_lists[0] if output.is_list and given_lists else [self._broadcast_shape()]
            if given := self.shapes.get(output.name) or input_shapes.get(output.name):
                shapes[output.name] = given
            elif op.infers_shapes:
                shapes[output.name] = [None] * len(like_inputs)
            else:
                shapes[output.name] = input_shapes.get(output.shape_of, like_inputs)
        return shapes

    def notes(self, op: OperatorDefinition, choice: Choice) -> Iterator[Message]:
        """What was assumed about the tiling, shapes and layouts."""
        if self.tiling is not None:
            yield Message(
                "The tiling is the recorded one, with the key {key} and {blocks} blocks. "
                "aicprof cannot check that it was made for these inputs.",
                key=self.tiling.key,
                blocks=self.tiling.blocks,
            )
        for output in op.outputs:
            is_given = output.name in self.shapes or output.name in self.inputs
            if not (is_given or op.infers_shapes or output.shape_of):
                yield Message(
                    "{op} has no InferShape, so {name} is taken to have the shape of its inputs: "
                    "--shape gives another.",
                    op=op.name,
                    name=output.name,
                )
        for name in self.inputs:
            if choice[name].layout == NZ:
                yield Message("{name} was converted to FRACTAL_NZ, which is not timed.", name=name)
            elif choice[name].layout not in PLAIN:
                yield Message(
                    "{op} takes {name} in a tiled layout, so it was taken to lie in that.",
                    op=op.name,
                    name=name,
                )

    def as_params(self) -> dict[str, str]:
        """Each input and attribute as text, for the parameters of a profile."""
        inputs = {name: ",".join(map(tensor_text, tensors)) for name, tensors in self.inputs.items()}
        return inputs | {name: str(value) for name, value in self.attributes.items()}

    def _broadcast_shape(self) -> Shape | None:
        """The shape to which the inputs broadcast, if there is one. A list counts as its first tensor."""
        if not self.inputs:
            return None
        try:
            return np.broadcast_shapes(*(tensors[0].shape for tensors in self.inputs.values()))
        except ValueError:
            return None


def _check_names(
    op: OperatorDefinition,
    inputs: Mapping[str, object],
    attributes: Mapping[str, object],
    shapes: Mapping[str, object],
    layouts: Mapping[str, str],
) -> None:
    """Raises if the caller has used a name that the definition lacks."""

    def unknown(given: Mapping[str, object], known: Sequence[Parameter | Attribute]) -> str | None:
        return min(given.keys() - {declared.name for declared in known}, default=None)

    def names(known: Sequence[Parameter | Attribute]) -> Message:
        return listed(declared.name for declared in known) or Message("none")

    if (name := unknown(inputs, op.parameters)) is not None:
        raise InputError(
            Message("{op} has no input {name}: it has {names}", op=op.name, name=name, names=names(op.inputs))
        )
    if (name := unknown(attributes, op.attributes)) is not None:
        known = names(op.attributes)
        raise InputError(
            Message("{op} has no attribute {name}: it has {names}", op=op.name, name=name, names=known)
        )
    if (name := unknown(shapes, op.outputs)) is not None:
        known = names(op.outputs)
        raise InputError(
            Message("{op} has no output {name}: it has {names}", op=op.name, name=name, names=known)
        )
    if (name := unknown(layouts, op.parameters)) is not None:
        known = names(op.parameters)
        raise InputError(
            Message("{op} has no tensor {name}: it has {names}", op=op.name, name=name, names=known)
        )


def _type_by_attribute(op: OperatorDefinition, attributes: Mapping[str, object]) -> dict[str, DType]:
    """The type of an operator's only output, if an attribute `dtype` has the code of one that it may have."""
    if len(op.outputs) != 1:
        return {}
    (output,) = op.outputs
    for code in filter(is_known, output.types):
        if str(code) == str(attributes.get("dtype")):
            return {output.name: numpy_type(code)}
    return {}


def _arrays(parameter: Parameter, given: object) -> list[Array]:
    """The tensors of an input. Of several texts for one tensor the last counts, as with a repeated option."""
    name = parameter.name
    items: list[Any] = [*given] if isinstance(given, list | tuple) else [given]
    if items and all(isinstance(item, str) for item in items):
        texts = _BETWEEN_TENSORS.split(",".join(items)) if parameter.is_list else [items[-1]]
        tensors = [tensor_of(name, text, index) for index, text in enumerate(texts)]
    elif parameter.is_list:
        tensors = [as_array(name, item) for item in items]
    else:
        tensors = [as_array(name, given)]
    if len({tensor.dtype for tensor in tensors}) != 1:
        raise InputError(
            Message("{name} is a list of tensors: give at least one, and all of one type", name=name)
        )
    return tensors


def _shapes_and_type(output: Parameter, given: Any) -> tuple[list[Shape], DType | None]:
    """The shapes of an output's tensors, and its type if `given` is text of the form `TYPE:SHAPE`."""
    if isinstance(given, list | tuple):
        has_several = output.is_list and all(isinstance(shape, list | tuple) for shape in given)
        shapes = given if has_several else [given]
        return [tuple(shape) for shape in shapes], None
    type_name, _, shapes_text = str(given).rpartition(":")
    texts = shapes_text.split(",") if output.is_list else [shapes_text]
    return [parse_shape(text) for text in texts], type_named(type_name) if type_name else None
