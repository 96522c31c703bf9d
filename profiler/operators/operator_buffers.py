"""The buffers of one launch of an operator's kernel, and the outputs that it leaves in them.

The kernel takes its inputs, its outputs, a buffer for the shapes of outputs if it sets any, the workspace
and the tiling, in that order.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Program
from aicprof.profiler.operators import results
from aicprof.profiler.operators.host_half import Tiling
from aicprof.profiler.operators.interface import layouts
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.choices import Choice
from aicprof.profiler.operators.interface.definition import (
    OperatorDefinition,
    Option,
    Parameter,
    ParameterKind,
)
from aicprof.profiler.operators.interface.layouts import WORD_BYTES, Shape
from aicprof.profiler.operators.launcher import GlobalBuffer, StoredAddress, address_of
from aicprof.profiler.operators.results import LeftBuffer
from aicprof.profiler.recording.dtypes import Array

_SYSTEM_WORKSPACE_BYTES = 16 << 20
_SHAPE_WORDS = 9  # in which a kernel gives the shape of one output: its rank, and eight sizes
_RANK_MASK = 0xFF  # of the first of those words
_NULL = "(uint8_t*)0"


class OperatorBuffers:
    """`arguments` has the C++ for each of the kernel's parameters. A buffer's place is its index in `all`.

    `tensor_sizes_bytes` has the size of each buffer but the workspace and the tiling, by its name.
    """

    def __init__(self, op: OperatorDefinition, call: Operands, choice: Choice, tiling: Tiling) -> None:
        self._call, self._choice, self._workspace_bytes = call, choice, tiling.workspace_bytes
        self._returned = op.outputs or op.inputs[:1]  # an operator with no output works in place
        self._shaped_by_kernel = [
            output.name for output in op.outputs if output.form is ParameterKind.SHAPED_BY_KERNEL
        ]
        self._shapes = {
            output.name: [shape or () for shape in shapes]
            for output, shapes in zip(op.outputs, tiling.shapes, strict=True)
        } | call.input_shapes()
        lacks_an_input = any(not call.inputs.get(parameter.name) for parameter in op.inputs)
        self._leaves_a_part_out = lacks_an_input or op.has_switch_off(call.attributes)
        self._tensor_places: dict[str, range] = {}
        self.all: list[GlobalBuffer] = []

        addresses = {
            parameter.name: self._add_parameter(parameter)
            for parameter in op.parameters
            if self._shapes.get(parameter.name)
        }
        self.arguments = [addresses.get(parameter.name, _NULL) for parameter in (*op.inputs, *op.outputs)]
        self._shapes_place: int | None = None
        if self._shaped_by_kernel:
            self._shapes_place = len(self.all)
            size_bytes = WORD_BYTES * _SHAPE_WORDS * len(self._shaped_by_kernel)
            self.arguments.append(self._add(GlobalBuffer("output shapes", size_bytes, is_result=True)))
        self.tensor_sizes_bytes = {buffer.name: buffer.size_bytes for buffer in self.all}

        workspace = GlobalBuffer(results.WORKSPACE, tiling.workspace_bytes + _SYSTEM_WORKSPACE_BYTES)
        self.workspace_address = self._add(workspace)
        tiling_address = self._add(GlobalBuffer("tiling", len(tiling.data), bytes(tiling.data)))
        self.arguments += [self.workspace_address, tiling_address]

    @property
    def inferred_outputs(self) -> list[str]:
        """The outputs that would be too small or too large if the project's InferShape were wrong."""
        shaped_otherwise = {*self._call.shapes, *self._call.inputs, *self._shaped_by_kernel}
        return [
            output.name
            for output in self._returned
            if output.name not in shaped_otherwise and not output.initial and not output.is_list
        ]

    def take_shapes_from_kernel(self, left: Mapping[int, LeftBuffer]) -> None:
        """Gives each output that the kernel shapes the shape which the kernel wrote for it."""
        if self._shapes_place is None:
            return
        rows = left[self._shapes_place].data.view(np.uint64).reshape(-1, _SHAPE_WORDS).tolist()
        for name, (first_word, *sizes) in zip(self._shaped_by_kernel, rows, strict=True):
            rank = first_word & _RANK_MASK
            self._shapes[name] = [tuple(sizes[:rank])]

    def outputs(self, left: Mapping[int, LeftBuffer]) -> dict[str, list[Array]]:
        """The tensors of each output, from the buffers after the launch."""
        outputs = {}
        for output in self._returned:
            kind = self._choice[output.name]
            outputs[output.name] = [
                layouts.from_storage(left[place].data, shape, numpy_type(kind.type), kind.layout)
                for place, shape in self._tensors_of(output)
            ]
        return outputs

    def hazards(self, program: Program, left: Mapping[int, LeftBuffer]) -> Iterator[Hazard]:
        """Writes past the workspace, and the elements of outputs that are unwritten or were never stored."""
        yield from results.past_workspace(program, self._workspace_bytes, _SYSTEM_WORKSPACE_BYTES)
        for output in self._returned:
            kind = self._choice[output.name]
            for place, shape in self._tensors_of(output):
                name, buffer = self.all[place].name, left[place]
                if buffer.marks is None:
                    continue
                marks = layouts.marks_by_element(buffer.marks, shape, numpy_type(kind.type), kind.layout)
                yield from results.unwritten_in(name, marks, buffer.origins, "element")
                yield from results.never_stored(
                    program,
                    name,
                    marks,
                    is_shape_inferred=name in self.inferred_outputs,
                    is_optional=self._may_stay_empty(output),
                )

    def _may_stay_empty(self, output: Parameter) -> bool:
        """A definition often requires a later output that goes with an optional input, or with a switch."""
        is_later = output is not self._returned[0]
        return output.option is Option.OPTIONAL or (is_later and self._leaves_a_part_out)

    def _tensors_of(self, parameter: Parameter) -> Iterator[tuple[int, Shape]]:
        """The place and the shape of each of its tensors."""
        places = self._tensor_places.get(parameter.name, ())
        return zip(places, self._shapes[parameter.name], strict=False)

    def _add(self, buffer: GlobalBuffer) -> str:
        """Returns the C++ for its address."""
        self.all.append(buffer)
        return address_of(len(self.all) - 1)

    def _add_parameter(self, parameter: Parameter) -> str:
        """Adds a buffer for each tensor of an input or output, and returns the C++ for its argument."""
        name, kind = parameter.name, self._choice[parameter.name]
        dtype, address = numpy_type(kind.type), address_of(len(self.all))
        arrays = self._call.inputs.get(name)
        if arrays is None and parameter.initial:
            value = parameter.initial_value(kind.type)
            arrays = [np.full(shape, value).astype(dtype) for shape in self._shapes[name]]
        storage_shapes = [layouts.storage_shape(shape, dtype, kind.layout) for shape in self._shapes[name]]
        if parameter.is_list:
            self._add(_list_descriptor(name, storage_shapes, first_tensor_place=len(self.all) + 1))
        self._tensor_places[name] = range(len(self.all), len(self.all) + len(storage_shapes))
        is_result = any(output.name == name for output in self._returned)
        for index, shape in enumerate(storage_shapes):
            tensor_name = f"{name}[{index}]" if parameter.is_list else name
            content = None if arrays is None else layouts.to_storage(arrays[index], kind.layout)
            self._add(GlobalBuffer(tensor_name, layouts.size_bytes(shape, dtype), content, is_result))
        return address


def _list_descriptor(name: str, shapes: Sequence[Shape], first_tensor_place: int) -> GlobalBuffer:
    """The buffer that a kernel gets for a list of tensors: their shapes, and then their addresses."""
    header = layouts.list_header(shapes)
    links = [
        StoredAddress(offset=len(header) + WORD_BYTES * index, target=first_tensor_place + index)
        for index in range(len(shapes))
    ]
    content = header + bytes(WORD_BYTES * len(shapes))
    return GlobalBuffer(name, len(content), content, links=links)
