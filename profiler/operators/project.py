"""One operator of a project, from its folder to its results."""

import math
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.chips.files import DEFAULT_CHIP, builtin_chips, load_chip
from aicprof.profiler.cpp import supervisor
from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.cpp.building.build import Sources, preprocess, without_comments
from aicprof.profiler.cpp.building.tokens import Unit
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.operators import kernel_half
from aicprof.profiler.operators.definition import Definitions, OperatorDefinition
from aicprof.profiler.operators.host_half import MAIN, HostHalf, Shape
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings

_SYSTEM_WORKSPACE_BYTES = 16 << 20
_SLACK_BYTES = 1 << 20  # a chip's allocations lie in large pages, so kernels that write past a tensor work
_FAMILIES = {"910b": DEFAULT_CHIP}


class OperatorResult(NamedTuple):
    """An operator with no output works in place: then `outputs` holds its first input."""

    outputs: dict[str, Array]
    recording: Recording


class Project(NamedTuple):
    folder: Path
    include_dirs: tuple[Path, ...] = ()
    operator: str | None = None

    @staticmethod
    def holds_one(path: Path) -> bool:
        return (path / "op_host").is_dir() and (path / "op_kernel").is_dir()

    @classmethod
    def find(cls, path: Path, include_dirs: Sequence[Path] = (), operator: str | None = None) -> "Project":
        """The folder itself, or the one project just below it."""
        below = (
            each.parent for pattern in ("*/op_host", "*/*/op_host") for each in sorted(path.glob(pattern))
        )
        found = [path] if cls.holds_one(path) else [*filter(cls.holds_one, below)]
        if len(found) != 1:
            listing = "".join(f"\n  {each}" for each in found)
            raise InputError(
                f"{path} holds {len(found) or 'no'} operator projects: "
                f"give a folder with op_host and op_kernel{listing}"
            )
        return cls(found[0].resolve(), tuple(include_dirs), operator)

    def chip(self) -> Chip:
        """The first that it is built for, or else that its definition names, of those that aicprof has."""
        presets, host = (
            self.folder / "CMakePresets.json",
            without_comments("".join(each.read_text("latin-1") for each in self._host_files())),
        )
        configured = re.findall(r'AddConfig\s*\(\s*"ascend(\w+)"', host, re.IGNORECASE)
        built = (
            re.findall(r'(?i)[";]ascend(\d\w+)(?=[";])', presets.read_text("latin-1"))
            if presets.is_file()
            else []
        )
        named = [each.lower() for each in (*(each for each in built if each in configured), *configured)]
        known = [chip for each in named if (chip := _FAMILIES.get(each, each)) in builtin_chips()]
        if named and not known:
            raise InputError(
                f"{self.folder.name} is for ascend{named[0]}, which aicprof does not model: "
                "choose another with --chip"
            )
        return load_chip([*known, DEFAULT_CHIP][0])

    def host_half(self, defines: Mapping[str, object], chip: Chip, timeout_s: float) -> HostHalf:
        return HostHalf(self.sources(*self._host_files(), MAIN), defines, chip, timeout_s)

    def sources(self, *files: Path) -> Sources:
        return Sources(
            files, (*self.include_dirs, self.folder / "op_kernel", self.folder / "op_host"), self.folder
        )

    def chosen(self, definitions: Definitions) -> OperatorDefinition:
        found = [each for each in definitions.operators if self.operator in (None, each.name)]
        if len(found) != 1:
            names = ", ".join(each.name for each in definitions.operators)
            raise InputError(
                f"{self.folder.name} defines {names}: name one with --op"
                if names
                else f"{self.folder.name} has no OP_ADD in op_host"
            )
        return found[0]

    def _host_files(self) -> list[Path]:
        return sorted(each for each in (self.folder / "op_host").iterdir() if each.suffix in (".cpp", ".cc"))


class BuiltOperator:
    """An operator that is built with some `-D` settings, for one chip."""

    def __init__(self, project: Project, defines: Mapping[str, object], chip: Chip, timeout_s: float) -> None:
        self._project, self._defines, self.chip, self._timeout_s = project, defines, chip, timeout_s
        self._host = project.host_half(defines, chip, timeout_s)
        self._definitions = self._host.definitions()
        self.op = project.chosen(self._definitions)

    def _tokens_of(self, file: Path) -> Unit:
        return preprocess(self._project.sources(file), supervisor.as_defines(self._defines), self.chip)[0]

    def run(
        self,
        inputs: Mapping[str, Array],
        attributes: Mapping[str, object],
        shapes: Mapping[str, Shape],
        settings: Settings,
    ) -> OperatorResult:
        op = self.op
        for noun, given, known in (
            ("input", inputs, op.inputs),
            ("attribute", attributes, op.attributes),
            ("output", shapes, op.outputs),
        ):
            if strange := given.keys() - (names := [each.name for each in known]):
                raise InputError(
                    f"{op.name} has no {noun} {min(strange)}: it has {', '.join(names) or 'none'}"
                )
        choice, values = (
            op.choice_for(inputs),
            [each.values(attributes.get(each.name)) for each in op.attributes],
        )
        in_place = {each.name: inputs[each.name].shape for each in op.outputs if each.name in inputs}
        assumed = (
            {}
            if op.infers_shapes
            else _broadcast(
                inputs, [each.name for each in op.outputs if each.name not in {**in_place, **shapes}]
            )
        )
        tiling = self._host.tiling(op, choice, inputs, {**assumed, **in_place, **shapes}, values)
        tensors = {
            each.name: (inputs[each.name].shape, inputs[each.name].dtype)
            for each in op.inputs
            if each.name in inputs
        }
        for each, shape in zip(op.outputs, tiling.shapes, strict=True):
            tensors.setdefault(each.name, (shape.dims if shape else (), numpy_type(each.type_at(choice))))
        sizes = {name: math.prod(shape) * dtype.itemsize for name, (shape, dtype) in tensors.items()}
        names = [
            *(each.name for each in op.inputs),
            *("" if each.name in in_place else each.name for each in op.outputs),
        ]
        room = [sizes[name] + _SLACK_BYTES if name in sizes else -1 for name in names]
        room += [tiling.workspace_bytes + _SYSTEM_WORKSPACE_BYTES, len(tiling.data) + _SLACK_BYTES]
        results = [each.name for each in op.outputs or op.inputs[:1]]

        wrapper = kernel_half.wrapper(
            self._project.folder / "op_kernel", self._definitions, op, choice, tiling.key, self._tokens_of
        )
        with tempfile.TemporaryDirectory() as folder:
            for name, array in inputs.items():
                Path(folder, str(names.index(name))).write_bytes(array.tobytes())
            Path(folder, str(len(room) - 1)).write_bytes(bytes(tiling.data))
            sources, arguments = (
                self._project.sources(wrapper, kernel_half.LAUNCHER),
                [folder, *map(str, (tiling.blocks, *room))],
            )
            recording = supervisor.run(
                sources,
                self._defines,
                arguments,
                self.chip,
                settings,
                self._timeout_s,
                [*names, "workspace", "tiling"],
            )
            outputs = {
                name: np.fromfile(Path(folder, str(names.index(name))), np.uint8, sizes[name])
                .view(tensors[name][1])
                .reshape(tensors[name][0])
                for name in results
            }
        inferred = [name for name in results if name not in shapes and name not in inputs]
        warnings = [
            f"{op.name} has no InferShape, so {name} is taken to have the shape of its inputs: "
            "--shape gives another."
            for name in assumed
        ]
        shown = {name: f"{array.dtype}:{'x'.join(map(str, array.shape))}" for name, array in inputs.items()}
        recording = recording._replace(
            name=op.name,
            params=shown | {name: str(value) for name, value in attributes.items()} | recording.params,
            program=replace(recording.program, calls=()),
            warnings=(*recording.warnings, *warnings, *_misfits(recording.program, sizes, inferred)),
            unused_params=tuple(name for name in recording.unused_params if name in self._host.unused_params),
        )
        return OperatorResult(outputs, recording)


def _broadcast(inputs: Mapping[str, Array], outputs: Sequence[str]) -> dict[str, Shape]:
    try:
        return (
            dict.fromkeys(outputs, np.broadcast_shapes(*(each.shape for each in inputs.values())))
            if inputs
            else {}
        )
    except ValueError:
        return {}


def _misfits(program: Program, sizes: Mapping[str, int], inferred: Sequence[str]) -> list[str]:
    """Many projects keep the template's InferShape, as their callers give the outputs."""
    reach = dict.fromkeys(sizes, (0, ""))
    offsets = np.zeros(len(program.forms), np.int64)
    np.maximum.at(offsets, program.instructions.form, program.instructions.gm_offset)
    for form, offset in zip(program.forms, offsets.tolist(), strict=True):
        for each in program.global_operands(form):
            if each.writes and (name := program.buffers[each.buffer].name) in reach:
                reach[name] = max(reach[name], (offset + each.offset + each.span, form.location))
    told = []
    for name, (end, location) in reach.items():
        hint = f" If InferShape is wrong, give the shape: --shape {name}=SHAPE" * (name in inferred)
        if end > -(-sizes[name] // 512) * 512:
            told.append(
                f"{location}: this writes {end - sizes[name]:,} B past the end of {name}, "
                f"which has {sizes[name]:,} B.{hint}"
            )
        elif name in inferred and end < sizes[name]:
            told.append(f"The kernel writes only the first {end:,} of the {sizes[name]:,} B of {name}.{hint}")
    return told
