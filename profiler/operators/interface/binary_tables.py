"""The combinations of types that a repository builds an operator's kernel for.

They are in op_host/config/SOC/NAME_binary.json, which may have some that the definition lacks.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.data_types import code_named
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.interface.choices import Combination, TensorKind, usable_combinations
from aicprof.profiler.operators.interface.definition import OperatorDefinition
from aicprof.profiler.operators.interface.layouts import LAYOUT_NAMES

_LAYOUT_CODES = {name: code for code, name in LAYOUT_NAMES.items()}


class _Tensor(msgspec.Struct):
    dtype: str
    format: str


class _Binary(msgspec.Struct):
    """A parameter that is a list of tensors has a list here, and one that is left out has None."""

    inputs: list[_Tensor | list[_Tensor] | None] = []
    outputs: list[_Tensor | list[_Tensor] | None] = []


class _Table(msgspec.Struct):
    op_type: str
    op_list: list[_Binary]


def built_combinations(folder: Path, op: OperatorDefinition, chip: Chip) -> Iterator[Combination]:
    """Those in the project's table for this chip, if aicprof has all their types and layouts."""
    defined = next(iter(usable_combinations(op)), {})
    for file in sorted(folder.glob(f"op_host/config/{chip.soc_family}/*_binary.json")):
        try:
            table = msgspec.json.decode(read_text(file), type=_Table)
        except msgspec.MsgspecError as error:
            problem = Message("{path} is not a table of binaries: {error}", path=file, error=str(error))
            raise InputError(problem) from error
        for binary in table.op_list if table.op_type == op.name else ():
            pairs = (
                *zip(op.inputs, binary.inputs, strict=False),
                *zip(op.outputs, binary.outputs, strict=False),
            )
            built = {parameter.name: _kinds(tensors) for parameter, tensors in pairs if tensors}
            if all(built.values()):
                yield defined | built


def _kinds(tensors: _Tensor | list[_Tensor]) -> list[TensorKind]:
    tensor = tensors[0] if isinstance(tensors, list) else tensors
    code, layout = code_named(tensor.dtype), _LAYOUT_CODES.get(tensor.format)
    return [] if code is None or layout is None else [TensorKind(code, layout)]
