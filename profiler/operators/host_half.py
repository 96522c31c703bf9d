"""Runs a project's op_host: for its definitions, and for the shapes and the tiling of one call."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.interface.choices import Choice, TensorKind
from aicprof.profiler.operators.interface.definition import Attribute, Definitions, OperatorDefinition
from aicprof.profiler.operators.interface.layouts import Shape, storage_shape, to_storage
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling
from aicprof.profiler.operators.template_keys import TemplateParameter
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Settings

MAIN = Path(__file__).parent / "mains" / "operator_host.cpp"
Reply = TypeVar("Reply")


class DeclaredTemplate(Struct):
    """The parameters that an ASCENDC_TPL_ARGS_DECL in `file` gives a kernel."""

    file: str
    parameters: list[TemplateParameter]


class Tiling(Struct):
    """The host half's answer for one call. `inferred` and `tiled` say whether those two steps succeeded.

    `choice` is the index of the choice whose types the project infers. `blocks_file` and `blocks_line` are
    where the host sets the number of blocks. `shapes` has those of each output's tensors. `data` has the
    bytes of the tiling struct. `template` is the one with which the tiling function made its key.
    """

    inferred: bool
    tiled: bool
    choice: int
    blocks: int
    blocks_file: str
    blocks_line: int
    key: int
    template: list[TemplateParameter]
    workspace_bytes: int
    shapes: list[list[Shape | None]]
    data: list[int]
    declared_templates: list[DeclaredTemplate] = []
    is_recorded: bool = False

    def template_for(self, kernel_files: Iterable[str]) -> list[TemplateParameter]:
        """The parameters that the key holds. For a recorded key, they are those that the kernel includes."""
        if not self.is_recorded:
            return self.template
        included = {Path(file).resolve() for file in kernel_files}
        for declared in self.declared_templates:
            if Path(declared.file).resolve() in included:
                return declared.parameters
        return self.template


class HostHalf:
    """`warnings` are those of its last run, and `unused_params` are the `-D` names that its source lacks."""

    def __init__(self, sources: Sources, defines: Mapping[str, object], chip: Chip, timeout_s: float) -> None:
        self.sources, self._defines, self._chip, self._timeout_s = sources, defines, chip, timeout_s
        self.unused_params: Sequence[str] = ()
        self.warnings: Sequence[Message] = ()
        self.files_read: Sequence[Path] = ()

    def definitions(self) -> Definitions:
        return self._ask(Definitions)

    def tiling(
        self,
        op: OperatorDefinition,
        choices: Sequence[Choice],
        inputs: Mapping[str, Sequence[Array]],
        output_shapes: Mapping[str, Sequence[Shape | None]],
        attributes: Sequence[tuple[Attribute, Array]],
        recorded: RecordedTiling | None = None,
    ) -> Tiling:
        """Infers shapes, and tiles unless a tiling was recorded.

        An output whose shape is None gets the one that the project infers.
        """
        likeliest = choices[0]
        request = []
        for parameter in op.inputs:
            kind, arrays = likeliest[parameter.name], inputs.get(parameter.name, ())
            request.append(_packed(len(arrays)))
            request += (_packed_tensor(kind, array.shape, to_storage(array, kind.layout)) for array in arrays)
        for output in op.outputs:
            kind, shapes = likeliest[output.name], output_shapes[output.name]
            request.append(_packed(len(shapes)))
            request += (_packed_tensor(kind, shape, b"") for shape in shapes)
        request.append(_packed(len(attributes)))
        request += (_packed_attribute(attribute, values) for attribute, values in attributes)
        output_types = (choice[output.name].type for choice in choices for output in op.outputs)
        request.append(_packed(len(choices), *output_types))
        request.append(_packed(recorded is None))
        tiling = self._ask(Tiling, b"".join(request), op.name)
        if recorded is None:
            return tiling
        return replace(
            tiling,
            tiled=True,
            is_recorded=True,
            key=recorded.key,
            blocks=recorded.blocks,
            workspace_bytes=recorded.workspace_bytes,
            data=[*recorded.data],
        )

    def _ask(self, reply_type: type[Reply], request: bytes = b"", operator: str = "") -> Reply:
        """Runs the host half, and returns its reply. mains/operator_host.cpp reads the request."""
        with tempfile.TemporaryDirectory() as folder:
            reply_file, request_file = Path(folder, "reply"), Path(folder, "request")
            arguments = [str(reply_file)]
            if operator:
                request_file.write_bytes(request)
                arguments += [str(request_file), operator]
            recording = supervisor.run(
                self.sources, self._defines, arguments, self._chip, Settings(), self._timeout_s
            )
            self.unused_params, self.warnings = recording.unused_params, recording.warnings
            self.files_read = recording.sources
            try:
                return msgspec.json.decode(reply_file.read_bytes(), type=reply_type)
            except (OSError, msgspec.MsgspecError) as error:
                raise KernelError(
                    Message("the project's host code ended the program before it had answered")
                ) from error


def check(op: OperatorDefinition, tiling: Tiling) -> None:
    """Raises unless the kernel can be launched with this tiling."""
    if not tiling.inferred:
        raise KernelError(
            Message(
                "the shape inference of {op} refused these inputs. If they are right, give the shape of each "
                "output with --shape",
                op=op.name,
            )
        )
    unshaped = [
        output.name
        for output, shapes in zip(op.outputs, tiling.shapes, strict=True)
        if any(shape is None or min(shape, default=0) < 0 for shape in shapes)
    ]
    if unshaped:
        raise InputError(
            Message(
                "{op} infers no shape for {names}: give {options}, with shapes such as 64x1024",
                op=op.name,
                names=listed(unshaped),
                options=" ".join(f"--shape {name}=SHAPE" for name in unshaped),
            )
        )
    if not tiling.tiled:
        raise KernelError(Message("the tiling function of {op} refused these inputs", op=op.name))
    if not tiling.blocks:
        raise KernelError(
            Message(
                "the tiling function of {op} gave no blocks: call SetBlockDim with at least 1", op=op.name
            )
        )


def _packed_tensor(kind: TensorKind, shape: Shape | None, content: bytes) -> bytes:
    """Whether it has a shape, its type and layout, its shape, its shape in memory, and its content."""
    head = _packed(shape is not None, kind.type, kind.layout)
    in_memory = () if shape is None else storage_shape(shape, numpy_type(kind.type), kind.layout)
    return head + _packed_shape(shape or ()) + _packed_shape(in_memory) + _packed_bytes(content)


def _packed_attribute(attribute: Attribute, values: Array) -> bytes:
    """Its name, the kind of its elements, and its text or its numbers. A number has 64 bits."""
    head = _packed_bytes(attribute.name.encode()) + _packed_bytes(attribute.element.encode())
    if attribute.element == "string":
        return head + _packed_bytes(values.tobytes())
    wide_type = np.float64 if attribute.element == "float" else np.int64
    return head + _packed(len(values)) + values.astype(wide_type).tobytes()


def _packed_shape(shape: Shape) -> bytes:
    return _packed(len(shape), *shape)


def _packed_bytes(content: bytes) -> bytes:
    return _packed(len(content)) + content


def _packed(*numbers: int) -> bytes:
    return np.array(numbers, np.int64).tobytes()
