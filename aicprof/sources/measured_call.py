"""The call of an operator that a real profile describes, as the options of `run` would give it."""

import contextlib
import io
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.model.profile import Launches
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.definition import Option, ParameterKind
from aicprof.profiler.operators.interface.layouts import Shape
from aicprof.profiler.operators.interface.measured_tensors import MeasuredTensor, matched, measured_tensors
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling

_MOST_SWITCHES = 4  # each of their settings takes one run of the host code


class CallOptions(NamedTuple):
    """The values of --input, --attr, --shape and --layout."""

    inputs: dict[str, list[str]]
    attrs: dict[str, str]
    output_shapes: dict[str, str]
    layouts: dict[str, str]

    def as_arguments(self) -> Iterator[str]:
        for name, texts in self.inputs.items():
            for text in texts:
                yield from ("--input", f"{name}={text}")
        for flag, values in (
            ("--attr", self.attrs),
            ("--shape", self.output_shapes),
            ("--layout", self.layouts),
        ):
            for name, value in values.items():
                yield from (flag, f"{name}={value}")


class _Inferred(NamedTuple):
    type: str
    shapes: list[Shape]


class MeasuredCall:
    """It adds to `options` what the user did not give. `task` is one launch of the profile."""

    def __init__(self, built: BuiltOperator, task: Launches, options: CallOptions) -> None:
        self._built, self._op, self._task, self.options = built, built.op, task, options
        self._assumptions: list[Message] = []
        self._inputs: dict[str, list[MeasuredTensor]] = {}
        self._outputs: dict[str, list[MeasuredTensor]] = {}
        self._given_inputs = set(options.inputs)
        self._take_inputs()
        self._match_outputs()
        self._take_layouts()

    def operands(self, tiling: RecordedTiling | None) -> Operands:
        """Runs the host code, to learn which switches and outputs the call must give."""
        options = self.options
        call = Operands.of(
            self._op, options.inputs, options.attrs, options.output_shapes, options.layouts, tiling
        )
        if not self._outputs or any(self._other_inputs(call)):  # other inputs have other outputs
            return call
        try:
            inferred = self._inferred(call) if self._op.infers_shapes else {}
        except InputError:  # it infers no shape for some output; any other error comes again in the run
            inferred = {}
        if inferred is None or not self._fits(inferred):
            inferred = self._with_other_switches(call) or inferred
        for name, tensors in self._outputs.items():
            if inferred is not None and (name not in inferred or inferred[name].type != tensors[0].type):
                options.output_shapes.setdefault(name, _shapes_text(tensors))
        outputs = Operands.of(self._op, {}, options.attrs, options.output_shapes, {})
        return call._replace(
            attributes=options.attrs, shapes=outputs.shapes, types=call.types | outputs.types
        )

    def assumptions(self) -> Iterator[Message]:
        yield from self._assumptions
        defaults = [
            f"{attribute.name}={attribute.default_text}"
            for attribute in self._op.attributes
            if attribute.option is Option.OPTIONAL
            and attribute.is_declared
            and attribute.name not in self.options.attrs
        ]
        if defaults:
            yield Message(
                "A profile has no attributes, so these have their defaults: {defaults}. --attr gives others.",
                defaults=listed(defaults),
            )
        steering = [
            parameter.name
            for parameter in self._op.inputs
            if parameter.name in self._inputs.keys() - self._given_inputs
            and (parameter.form is ParameterKind.VALUES or "int" in self._inputs[parameter.name][0].type)
        ]
        if steering:
            yield Message(
                "A profile has no values, so those of {names} are random. If they steer the kernel, as "
                "lengths and indices do, give them with --input.",
                names=listed(steering),
            )

    def mismatches(self, call: Operands, output_shapes: Mapping[str, Sequence[Shape]]) -> Iterator[Message]:
        """How the inputs of the simulated launch, and the outputs that it gave, differ from the measured."""
        yield from self._other_inputs(call)
        for name, tensors in self._outputs.items():
            if not _has_shapes(tensors, output_shapes[name]):
                yield Message(
                    "The output {name} is {simulated} here, but was {measured} on the chip. Check the "
                    "attributes, or give --shape {name}={measured}.",
                    name=name,
                    simulated=",".join("x".join(map(str, shape)) for shape in output_shapes[name]),
                    measured=_shapes_text(tensors),
                )

    def _other_inputs(self, call: Operands) -> Iterator[Message]:
        for name, tensors in self._inputs.items():
            arrays = call.inputs[name]
            has_same_type = arrays[0].dtype.name == tensors[0].type
            if not (has_same_type and _has_shapes(tensors, [array.shape for array in arrays])):
                yield Message(
                    "The input {name} is {simulated} here, but was {measured} on the chip.",
                    name=name,
                    simulated=call.as_params()[name],
                    measured=_shapes_text(tensors),
                )

    def _take_inputs(self) -> None:
        task, op = self._task, self._op
        tensors = measured_tensors(task.input_shapes[0], task.input_types[0], task.input_formats[0])
        found = matched(op.inputs, tensors) if tensors else None
        if found is None:
            if not self._given_inputs:
                raise InputError(
                    Message(
                        "the profile has {count} inputs for {op}, and aicprof cannot tell how they fit "
                        "{names}: give every input with --input. Their shapes are {shapes}",
                        count=len(tensors),
                        op=op.name,
                        names=listed(parameter.name for parameter in op.inputs),
                        shapes=task.input_shapes[0],
                    )
                )
            self._assumptions.append(
                Message("The inputs are only those of --input. aicprof cannot check that the tasks had them.")
            )
            return
        self._inputs = found
        for name, own in found.items():
            self.options.inputs.setdefault(name, [tensor.text for tensor in own])
        optional = [parameter.name for parameter in op.inputs if parameter.option is Option.OPTIONAL]
        if absent := [name for name in optional if name not in self.options.inputs]:
            self._assumptions.append(
                Message("These optional inputs are taken to be absent: {names}.", names=listed(absent))
            )
        if len(tensors) < len(op.inputs) and (present := [name for name in optional if name in found]):
            self._assumptions.append(
                Message(
                    "The profile does not name its inputs, so these were matched by their order and types: "
                    "{names}.",
                    names=listed(present),
                )
            )

    def _match_outputs(self) -> None:
        task = self._task
        tensors = measured_tensors(task.output_shapes[0], task.output_types[0], task.output_formats[0])
        found = matched(self._op.outputs, tensors) if tensors else None
        if found is None and self._op.outputs:
            self._assumptions.append(
                Message("The profile does not tell the shape of each output, so those are not checked.")
            )
        self._outputs = found or {}

    def _take_layouts(self) -> None:
        for parameter in self._op.parameters:
            name = parameter.name
            tensors = self._inputs.get(name) or self._outputs.get(name)
            if tensors and tensors[0].needs_layout(parameter):
                self.options.layouts.setdefault(name, tensors[0].layout)
                if tensors[0].is_nz and name in self._inputs.keys() - self._given_inputs:
                    self._assumptions.append(
                        Message("{name} is in FRACTAL_NZ, so its shape is taken with its padding.", name=name)
                    )

    def _inferred(self, call: Operands) -> dict[str, _Inferred] | None:
        """The outputs that the host code infers, or None if it refuses the call. It prints nothing."""
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                choice, tiling = self._built.tiling(call)
        except KernelError:
            return None
        return {
            output.name: _Inferred(
                numpy_type(choice[output.name].type).name, [shape or () for shape in shapes]
            )
            for output, shapes in zip(self._op.outputs, tiling.shapes, strict=True)
        }

    def _fits(self, inferred: Mapping[str, _Inferred]) -> bool:
        return all(
            _has_shapes(tensors, inferred[name].shapes)
            for name, tensors in self._outputs.items()
            if name in inferred
        )

    def _with_other_switches(self, call: Operands) -> dict[str, _Inferred] | None:
        """Sets the bool attributes, such as transposes, if just one setting gives the measured outputs."""
        switches = [
            attribute.name
            for attribute in self._op.attributes
            if attribute.element == "bool" and not attribute.is_list and attribute.is_declared
            if attribute.name not in self.options.attrs
        ]
        if not 0 < len(switches) <= _MOST_SWITCHES:
            return None
        fitting = []
        for values in itertools.product(("false", "true"), repeat=len(switches)):
            setting = dict(zip(switches, values, strict=True))
            inferred = self._inferred(call._replace(attributes=self.options.attrs | setting))
            if inferred and self._fits(inferred):
                fitting.append((setting, inferred))
        if len(fitting) != 1:
            return None
        ((setting, inferred),) = fitting
        self.options.attrs.update(setting)
        self._assumptions.append(
            Message(
                "These attributes were chosen, as only they give the measured output shapes: {setting}.",
                setting=listed(f"{name}={value}" for name, value in setting.items()),
            )
        )
        return inferred


def _has_shapes(tensors: Sequence[MeasuredTensor], shapes: Sequence[Shape]) -> bool:
    flattened = [(math.prod(shape),) for shape in shapes]
    if len(shapes) > 1 and [tensor.stored_shape for tensor in tensors] == flattened:
        return True  # as torch_npu records the outputs of an operator on lists
    return len(tensors) == len(shapes) and all(map(_has_shape, tensors, shapes))


def _has_shape(tensor: MeasuredTensor, shape: Shape) -> bool:
    """An empty place stands for one element or for none. FRACTAL_NZ hides the sizes within a fractal."""
    if not tensor.stored_shape:
        return math.prod(shape) <= 1
    if tensor.is_nz and len(shape) >= 2:
        *batch, rows, columns = shape
        *_, height, width = tensor.stored_shape
        return tensor.shape == (*batch, rows + -rows % max(height, 1), columns + -columns % max(width, 1))
    return tensor.shape == shape


def _shapes_text(tensors: Sequence[MeasuredTensor]) -> str:
    """As --shape takes it: the type, and then each shape."""
    return f"{tensors[0].type}:" + ",".join(tensor.text.partition(":")[2] for tensor in tensors)
