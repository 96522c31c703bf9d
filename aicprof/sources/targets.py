"""The kinds of C++ that can be run: a program, an operator project, and a kernel alone."""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.building import build_files
from aicprof.profiler.cpp.job import CustomOperator
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.interface.recorded_tiling import RecordedTiling
from aicprof.profiler.operators.project import Project
from aicprof.profiler.recording.recorder import Recording, Settings

if TYPE_CHECKING:
    from aicprof.profiler.operators.bare import BareKernel
    from aicprof.profiler.operators.built import BuiltOperator
    from aicprof.profiler.operators.interface.call import Operands
    from aicprof.profiler.operators.interface.call_values import CallValues

Params = Mapping[str, object]


class PreparedProgram(NamedTuple):
    """A program's sources with their macros and generated headers, and the operators that it calls."""

    sources: Sources
    operators: dict[str, CustomOperator]
    from_cmake: build_files.BuildFiles


class CppProgram(NamedTuple):
    """C++ files with a `main`. `projects` are those whose generated headers it includes."""

    sources: Sources
    projects: Mapping[str, Project]
    args: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.sources.files[0].name

    def prepared(self, params: Params, chip: Chip, timeout_s: float) -> PreparedProgram:
        from_cmake = build_files.of_program(self.sources.files, supervisor.as_defines(params), chip)
        sources = from_cmake.added_to(self.sources)
        if not self.projects:
            return PreparedProgram(sources, {}, from_cmake)
        from aicprof.profiler.operators import driver

        sources, operators = driver.with_operators(sources, self.projects, params, chip, timeout_s)
        return PreparedProgram(sources, operators, from_cmake)

    def record(self, params: Params, chip: Chip, settings: Settings, timeout_s: float) -> Recording:
        sources, operators, from_cmake = self.prepared(params, chip, timeout_s)
        recording = supervisor.run(sources, params, self.args, chip, settings, timeout_s, (), operators)
        if not recording.program.launches:
            raise InputError(
                Message(
                    "{name} launched no kernel: see what it printed, and whether it needs arguments after --",
                    name=self.name,
                )
            )
        unused = tuple(name for name in recording.unused_params if name not in from_cmake.variables)
        generated = (
            Message(
                "{header} was made from the project {project}.", header=header, project=project.folder.name
            )
            for header, project in self.projects.items()
        )
        return recording._replace(
            warnings=(*recording.warnings, *from_cmake.notes(), *generated),
            unused_params=() if operators else unused,
        )


class OperatorCall(NamedTuple):
    """One call of a project's operator. An input is an array, or text as `--input` takes it."""

    project: Project
    inputs: Params
    attributes: Params
    shapes: Params
    layouts: Mapping[str, str]
    tiling: RecordedTiling | None

    @property
    def name(self) -> str:
        return self.project.folder.name

    def record(self, params: Params, chip: Chip, settings: Settings, timeout_s: float) -> Recording:
        built, call = self._prepared(params, chip, timeout_s)
        return built.run(call, settings).recording

    def record_with_values(
        self, params: Params, chip: Chip, settings: Settings, timeout_s: float
    ) -> tuple[Recording, "CallValues"]:
        from aicprof.profiler.operators.interface.call_values import CallValues

        built, call = self._prepared(params, chip, timeout_s)
        outputs, recording = built.run(call, settings)
        return recording, CallValues.of_operator(built.op, call, outputs)

    def _prepared(self, params: Params, chip: Chip, timeout_s: float) -> tuple["BuiltOperator", "Operands"]:
        """A parameter that is named as an input, an attribute or an output's shape stands for that."""
        from aicprof.profiler.operators.built import BuiltOperator
        from aicprof.profiler.operators.interface.call import Operands
        from aicprof.profiler.operators.needed_inputs import check_needs_no_inputs

        if not any((params, self.inputs, self.attributes, self.shapes, self.layouts)):
            check_needs_no_inputs(self.project, chip, timeout_s)
        defines = dict(params)
        try:
            built = BuiltOperator(self.project, {}, chip, timeout_s)
        except InputError:
            if not defines:
                raise
            built = BuiltOperator(self.project, defines, chip, timeout_s)  # the host may need a setting
        op = built.op
        inputs = {**self.inputs, **_take(defines, (tensor.name for tensor in op.inputs))}
        attributes = {**self.attributes, **_take(defines, (attribute.name for attribute in op.attributes))}
        shapes = {**self.shapes, **_take(defines, (tensor.name for tensor in op.outputs))}
        call = Operands.of(op, inputs, attributes, shapes, self.layouts, self.tiling)
        if defines:
            built = BuiltOperator(self.project, defines, chip, timeout_s)
        return built, call


class KernelLaunch(NamedTuple):
    """A launch with no host. An argument is what `load_kernel` takes, or text as `--arg` takes it."""

    sources: Sources
    name: str
    blocks: int | str | None
    arguments: Sequence[object]

    def record(self, params: Params, chip: Chip, settings: Settings, timeout_s: float) -> Recording:
        kernel, blocks, arguments = self._prepared(params, chip, timeout_s)
        return kernel.run(blocks, arguments, settings)

    def record_with_values(
        self, params: Params, chip: Chip, settings: Settings, timeout_s: float
    ) -> tuple[Recording, "CallValues"]:
        kernel, blocks, arguments = self._prepared(params, chip, timeout_s)
        return kernel.run_on_copies(blocks, arguments, settings)

    def _prepared(
        self, params: Params, chip: Chip, timeout_s: float
    ) -> tuple["BareKernel", int, list[object]]:
        """The kernel, its number of blocks and its arguments.

        A parameter that is named `blocks`, or as an argument or a field of one, stands for that.
        """

        from aicprof.profiler.operators.bare import BareKernel

        def built(defines: Params) -> BareKernel:
            return BareKernel(
                self.sources.files, self.name, defines, self.sources.include_dirs, chip, timeout_s
            )

        defines = dict(params)
        names = built({}).parameters
        blocks = argument_of("blocks", defines.pop("blocks", self.blocks))
        if blocks is None:
            raise InputError(
                Message("give the number of blocks for {name}, as with --blocks 8", name=self.name)
            )
        arguments = [
            argument_of(name, defines.pop(name, given))
            for name, given in zip(names, self.arguments, strict=False)
        ]
        for place, given in enumerate(arguments):
            if isinstance(given, Mapping):
                arguments[place] = {
                    field: value if field == "struct" else argument_of(field, defines.pop(field, value))
                    for field, value in given.items()
                }
        surplus = self.arguments[len(names) :]  # passed on, so that the launch refuses them
        return built(defines), blocks, [*arguments, *surplus]


def _take(params: dict[str, object], names: Iterable[str]) -> dict[str, object]:
    """Removes the parameters with these names, and returns them."""
    return {name: params.pop(name) for name in names if name in params}


def argument_of(name: str, given: Any) -> Any:
    """The value of an argument. Text is a tensor, or else JSON: a number, null, or the fields of a struct."""
    if not isinstance(given, str):
        return given
    with contextlib.suppress(ValueError):
        return json.loads(given)
    if given.endswith(".json"):
        try:
            return json.loads(read_text(Path(given)))
        except (OSError, ValueError) as error:
            raise InputError(
                Message("{path} cannot be read as JSON: {error}", path=given, error=error)
            ) from error
    if (":" in given and not given.startswith("{")) or given.lower().endswith(".npy"):
        from aicprof.profiler.operators.interface.inputs import tensor_of

        return tensor_of(name, given)
    raise InputError(
        Message(
            '{name} is {given}: give a number, null, float16:64x1024, FILE.npy, {{"field": 1}} or FILE.json',
            name=name,
            given=given,
        )
    )
