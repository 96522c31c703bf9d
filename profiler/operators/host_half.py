"""Runs a project's op_host: for its definitions, and for the shapes and the tiling of one call."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.cpp import supervisor
from aicprof.profiler.cpp.building.build import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.definition import Definitions, OperatorDefinition
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Settings

MAIN = Path(__file__).with_name("operator_host.cpp")
Reply = TypeVar("Reply")
Shape = tuple[int, ...]


class _Dims(Struct):
    dims: Shape


class Tiling(Struct):
    inferred: bool
    tiled: bool
    blocks: int
    key: int
    workspace_bytes: int
    shapes: list[_Dims | None]
    data: list[int]


class HostHalf:
    """`unused_params` are the `-D` names that its source lacks."""

    def __init__(self, sources: Sources, defines: Mapping[str, object], chip: Chip, timeout_s: float) -> None:
        self._sources, self._defines, self._chip, self._timeout_s = sources, defines, chip, timeout_s
        self.unused_params: Sequence[str] = ()

    def definitions(self) -> Definitions:
        return self._ask(Definitions)

    def tiling(
        self,
        op: OperatorDefinition,
        choice: int,
        inputs: Mapping[str, Array],
        shapes: Mapping[str, Shape],
        attributes: Sequence[Array],
    ) -> Tiling:
        """An output with no shape gets the one that the project infers."""
        parts = []
        for each in op.inputs:
            given = inputs.get(each.name)
            parts += (
                _tensor(each.type_at(choice), None, b"")
                if given is None
                else _tensor(each.type_at(choice), given.shape, given.tobytes())
            )
        for each in op.outputs:
            parts += _tensor(each.type_at(choice), shapes.get(each.name), b"")
        for values in attributes:
            parts += [
                _numbers(len(values), values.nbytes + 8),
                values.tobytes(),
                bytes(8),
            ]  # zeros end a text
        tiling = self._ask(Tiling, b"".join(parts), op.name)
        if unknown := [
            each.name
            for each, shape in zip(op.outputs, tiling.shapes, strict=True)
            if shape is None or min(shape.dims, default=0) < 0
        ]:
            raise InputError(
                f"{op.name} infers no shape for {unknown[0]}: give it, as with --shape {unknown[0]}=64x1024"
            )
        if not tiling.tiled:
            raise KernelError(
                f"the {'tiling function' if tiling.inferred else 'shape inference'} of {op.name} refused "
                "these inputs, or it has none"
            )
        if not tiling.blocks:
            raise KernelError(
                f"the tiling function of {op.name} gave no blocks: call SetBlockDim with at least 1"
            )
        return tiling

    def _ask(self, kind: type[Reply], request: bytes = b"", name: str = "") -> Reply:
        with tempfile.TemporaryDirectory() as folder:
            reply, asked = Path(folder, "reply"), Path(folder, "request")
            asked.write_bytes(request)
            arguments = [str(reply), *([str(asked), name] if name else [])]
            self.unused_params = supervisor.run(
                self._sources, self._defines, arguments, self._chip, Settings(), self._timeout_s
            ).unused_params
            try:
                return msgspec.json.decode(reply.read_bytes(), type=kind)
            except (OSError, msgspec.MsgspecError) as error:
                raise KernelError(
                    "the project's host code ended the program before it had answered"
                ) from error


def _tensor(code: int, shape: Shape | None, data: bytes) -> list[bytes]:
    return [_numbers(shape is not None, code, len(shape or ()), *(shape or ()), len(data)), data]


def _numbers(*values: int) -> bytes:
    return np.array(values, np.int64).tobytes()
