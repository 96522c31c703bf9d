"""Lets an author's own program call an operator project, through its generated aclnn header."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.job import CustomOperator
from aicprof.profiler.cpp.toolchain.cache import cached_file
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.built import BuiltOperator
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.definition import (
    Attribute,
    OperatorDefinition,
    Parameter,
    ParameterKind,
)
from aicprof.profiler.operators.project import Project
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings

_VALUE_TYPES = {"int": "int64_t", "float": "double", "bool": "bool", "string": "const char*"}
_ARRAY_TYPES = {"int": "const aclIntArray*", "float": "const aclFloatArray*", "bool": "const aclBoolArray*"}
_DT_FLOAT, _DT_BOOL = 0, 12  # of the vendor's ge::DataType


def with_operators(
    sources: Sources,
    projects: Mapping[str, Project],
    defines: Mapping[str, object],
    chip: Chip,
    timeout_s: float,
) -> tuple[Sources, dict[str, CustomOperator]]:
    """Builds the projects. Returns the sources with generated headers, and each operator by its call."""
    operators: dict[str, CustomOperator] = {}
    for header, project in projects.items():
        if hand_written := next(project.folder.glob(f"op_*/**/{Path(header).stem}.cpp"), None):
            raise InputError(
                Message(
                    "{file} is written by hand, and aicprof runs only the generated aclnn calls: "
                    "give the operator's folder alone, with --input",
                    file=hand_written.name,
                )
            )
        built = BuiltOperator(project, defines, chip, timeout_s)
        operators[f"aclnn{built.op.name}"] = _AclnnOperator(built)
        generated = cached_file(_header_lines(built.op), ".h")
        sources = sources._replace(headers=(*sources.headers, (header, generated)))
    return sources, operators


class _AclnnOperator(NamedTuple):
    """A `CustomOperator`: it takes its arguments in the order of the generated call."""

    built: BuiltOperator

    def names(self) -> list[str]:
        op = self.built.op
        return [
            *(parameter.name for parameter in op.inputs),
            *(attribute.name for attribute in op.attributes),
            *(output.name for output in op.separate_outputs),
        ]

    def workspace_bytes(self, arguments: Sequence[Any]) -> int:
        _, tiling = self.built.tiling(self._operands(arguments))
        return tiling.workspace_bytes

    def run(
        self, arguments: Sequence[Any], filled: Collection[str], settings: Settings
    ) -> tuple[Mapping[str, Sequence[Array]], Recording]:
        auto_sync = settings.auto_sync and self.built.build_files.auto_sync
        return self.built.run(self._operands(arguments, filled), settings._replace(auto_sync=auto_sync))

    def _operands(self, arguments: Sequence[Any], filled: Collection[str] = ()) -> Operands:
        op = self.built.op
        given = {
            name: value for name, value in zip(self.names(), arguments, strict=True) if value is not None
        }
        inputs = {parameter.name: given[parameter.name] for parameter in op.inputs if parameter.name in given}
        attributes = {
            attribute.name: given[attribute.name] for attribute in op.attributes if attribute.name in given
        }
        for output in op.outputs:
            if output.name in filled and not output.initial:
                inputs[output.name] = given[output.name]
        call = Operands.of(op, inputs, attributes, shapes={}, layouts={})
        for output in op.outputs:
            if output.name in given:
                tensors = given[output.name] if output.is_list else [given[output.name]]
                call.shapes[output.name] = [tensor.shape for tensor in tensors]
                call.types[output.name] = tensors[0].dtype
        return call


def _header_lines(op: OperatorDefinition) -> list[str]:
    """The header that the vendor's build would generate, with the two aclnn calls of the operator."""
    types = [
        *map(_input_type, op.inputs),
        *map(_attribute_type, op.attributes),
        *map(_tensor_type, op.separate_outputs),
    ]
    parameters = "".join(f"{cpp_type} a{place}, " for place, cpp_type in enumerate(types))
    arguments = "".join(f", a{place}" for place in range(len(types)))
    return [
        "#pragma once",
        '#include "aclnnop/aclnn_ops.h"',
        f"inline aclnnStatus aclnn{op.name}GetWorkspaceSize({parameters}",
        "uint64_t* size, aclOpExecutor** executor, AICPROF_AT)",
        f'{{ return aicprof::plan(at, "aclnn{op.name}", size, executor{arguments}); }}',
        f"AICPROF_RUN(aclnn{op.name})",
    ]


def _input_type(parameter: Parameter) -> str:
    if parameter.form is ParameterKind.SCALAR:
        return "const aclScalar*"
    if parameter.form is ParameterKind.VALUES:
        first_type = parameter.types[0] if parameter.types else -1
        return _ARRAY_TYPES[{_DT_FLOAT: "float", _DT_BOOL: "bool"}.get(first_type, "int")]
    return _tensor_type(parameter)


def _attribute_type(attribute: Attribute) -> str:
    types = _ARRAY_TYPES if attribute.is_list else _VALUE_TYPES
    return types[attribute.element]


def _tensor_type(parameter: Parameter) -> str:
    return "const aclTensorList*" if parameter.is_list else "const aclTensor*"
