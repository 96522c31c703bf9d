"""One operator of a project, from its inputs to its results."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, on_lines
from aicprof.profiler.cpp.building.preprocessing import preprocess
from aicprof.profiler.cpp.process import supervisor
from aicprof.profiler.cpp.rewriting.tokens import Unit
from aicprof.profiler.cpp.toolchain.compiler import is_ours
from aicprof.profiler.cpp.toolchain.diagnostics import also_missing
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators import host_half, kernel_half, launcher, results
from aicprof.profiler.operators.host_half import HostHalf, Tiling
from aicprof.profiler.operators.interface.binary_tables import built_combinations
from aicprof.profiler.operators.interface.call import Operands
from aicprof.profiler.operators.interface.choices import Choice, choices_for
from aicprof.profiler.operators.interface.definition import Definitions
from aicprof.profiler.operators.needed_inputs import check_inputs
from aicprof.profiler.operators.operator_buffers import OperatorBuffers
from aicprof.profiler.operators.project import Project
from aicprof.profiler.operators.repository import only_infers
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings


class OperatorResult(NamedTuple):
    """An operator with no output works in place: then `outputs` holds its first input."""

    outputs: dict[str, list[Array]]
    recording: Recording


class BuiltOperator:
    """An operator that is built with some `-D` settings, for one chip."""

    def __init__(self, project: Project, defines: Mapping[str, object], chip: Chip, timeout_s: float) -> None:
        self._project, self._defines, self.chip, self._timeout_s = project, defines, chip, timeout_s
        self._repository = project.repository()
        self.build_files = project.build_files(supervisor.as_defines(defines), chip)
        self._host = HostHalf(self._repository.host_sources(host_half.MAIN), defines, chip, timeout_s)
        self._left_out: list[Message] = []
        with self._adding_what_the_kernel_lacks():
            self._definitions = self._read_definitions()
        self.op = project.chosen_operator(self._definitions)

    def tiling(self, call: Operands) -> tuple[Choice, Tiling]:
        """Runs the host half, and returns the types and layouts of the call, with its tiling."""
        op = self.op
        check_inputs(self._project, op, call.inputs)
        if not op.has_tiling and call.tiling is None:
            raise InputError(
                Message(
                    "{op} has no tiling function for the {chip} in its repository: "
                    "give the tiling that a chip recorded, with --tiling",
                    op=op.name,
                    chip=self.chip.name,
                )
            )
        built = built_combinations(self._project.folder, op, self.chip)
        choices = choices_for(op, call.types, call.layouts, built)
        attributes = op.attribute_values(call.attributes)
        shapes = call.output_shapes(op)
        with self._naming_attributes_left_out(call), self._adding_what_the_kernel_lacks():
            tiling = self._tile_with_any_sources(
                lambda host: host.tiling(op, choices, call.inputs, shapes, attributes, call.tiling)
            )
        with self._naming_attributes_left_out(call):
            host_half.check(op, tiling)
        return choices[tiling.choice], tiling

    def run(self, call: Operands, settings: Settings) -> OperatorResult:
        """Runs the host half, and then launches the kernel as its tiling says."""
        op = self.op
        choice, tiling = self.tiling(call)
        buffers = OperatorBuffers(op, call, choice, tiling)
        files = self._project.kernel_files(op, self.chip)
        wrapper = kernel_half.wrapper(files, self._definitions, op, choice, tiling, buffers, self._tokens_of)
        sources = self._kernel_sources(wrapper, launcher.MAIN)
        recording, left = launcher.launch(
            sources, self._defines, tiling.blocks, buffers.all, self.chip, settings, self._timeout_s
        )
        if settings.computes:
            buffers.take_shapes_from_kernel(left)
        outputs = buffers.outputs(left)
        recording = results.with_hazards(recording, [*buffers.hazards(recording.program, left)])
        recording = _with_launch_in_host_code(recording, tiling, sources.root)
        warnings = [
            *recording.warnings,
            *self._host.warnings,
            *self._left_out,
            *self._notes_on_build(sources),
            *call.notes(op, choice),
            *results.past_ends(recording.program, buffers.tensor_sizes_bytes, buffers.inferred_outputs),
        ]
        unused_params = (
            name
            for name in recording.unused_params
            if name in self._host.unused_params and name not in self.build_files.variables
        )
        return OperatorResult(
            outputs,
            recording._replace(
                name=op.name,
                params=call.as_params() | recording.params,
                warnings=tuple(dict.fromkeys(warnings)),
                unused_params=tuple(unused_params),
                sources=(*recording.sources, *self._host.files_read),
            ),
        )

    def _read_definitions(self) -> Definitions:
        """A repository may keep a broken file of shape inference, as its aclnn call does not need that."""
        try:
            return self._host.definitions()
        except InputError as error:
            sources, broken = self._host.sources, Path(error.location.file).resolve()
            if broken not in sources.files or not only_infers(broken):
                raise
            self._left_out.append(
                Message(
                    "{location} does not compile, so the shape inference in that file is left out.",
                    location=error.location,
                )
            )
        others = tuple(file for file in sources.files if file != broken)
        self._host = HostHalf(sources._replace(files=others), self._defines, self.chip, self._timeout_s)
        return self._host.definitions()

    @contextlib.contextmanager
    def _adding_what_the_kernel_lacks(self) -> Iterator[None]:
        """Adds the kernel's unknown calls to an error of the host half, after which no kernel is compiled."""
        try:
            yield
        except InputError as error:
            calls = kernel_half.unknown_calls(self._project.folder / "op_kernel", self._tokens_of)
            raise InputError(also_missing(error.message, calls), error.location) from error

    @contextlib.contextmanager
    def _naming_attributes_left_out(self, call: Operands) -> Iterator[None]:
        """Adds the attributes that the host code did not get to its refusal or its crash."""
        try:
            yield
        except KernelError as error:
            left_out = self.op.attributes_left_out(call.attributes)
            if not left_out:
                raise
            hint = Message(
                "The host code may need these attributes, which were not given: {names}",
                names=listed(attribute.name for attribute in left_out),
            )
            raise KernelError(on_lines(error.message, hint), error.location) from error

    def _tile_with_any_sources(self, tile: Callable[[HostHalf], Tiling]) -> Tiling:
        """Tiles with this chip's host sources or, if they lack something, with those of all chips.

        Some tiling functions first call the one for another chip, which declines.
        """
        try:
            return tile(self._host)
        except InputError:
            sources = self._repository.host_sources(host_half.MAIN, of_all_chips=True)
            if sources.files != self._host.sources.files:
                host_of_all_chips = HostHalf(sources, self._defines, self.chip, self._timeout_s)
                with contextlib.suppress(InputError):
                    tiling = tile(host_of_all_chips)
                    self._host = host_of_all_chips
                    return tiling
            raise

    def _kernel_sources(self, *files: Path) -> Sources:
        return self._repository.kernel_sources(*files)._replace(macros=self.build_files.macros)

    def _tokens_of(self, file: Path) -> Unit:
        (unit,) = preprocess(self._kernel_sources(file), supervisor.as_defines(self._defines), self.chip)
        return unit

    def _notes_on_build(self, kernel_sources: Sources) -> Iterator[Message]:
        if folders := self._other_folders_used(kernel_sources):
            yield Message(
                "Headers and sources were also taken from these folders of its repository: {folders}.",
                folders=listed(folders),
            )
        chips = self.op.chips
        if chips and self.chip.soc_family not in map(str.lower, chips):
            yield Message(
                "{op} is defined for {chips}, and not for this chip.", op=self.op.name, chips=listed(chips)
            )
        yield from self.build_files.notes()

    def _other_folders_used(self, kernel_sources: Sources) -> list[str]:
        """The repository's folders, outside the operator's own, from which either half took a file."""
        root, own_folder = self._repository.root, self._project.folder
        files: set[Path] = set()
        for sources in (self._host.sources, kernel_sources):
            _, build = supervisor.build_with(sources, self._defines, self.chip)
            files.update(Path(os.path.normpath(file)) for file in build.inputs if not is_ours(file))
        folders = {
            file.parent for file in files if file.is_relative_to(root) and not file.is_relative_to(own_folder)
        }
        return sorted(folder.relative_to(root).as_posix() for folder in folders)


def _with_launch_in_host_code(recording: Recording, tiling: Tiling, root: Path | None) -> Recording:
    """Locates the launch where the host sets the number of blocks, as advice on a launch applies there."""
    file = Path(tiling.blocks_file)
    if root is None or is_ours(tiling.blocks_file) or not file.is_file():
        return recording
    location = Location(Path(os.path.relpath(file, root)).as_posix(), tiling.blocks_line)
    launches = tuple(replace(launch, location=location) for launch in recording.program.launches)
    return recording._replace(
        program=replace(recording.program, launches=launches),
        files=recording.files | {location.file: read_text(file)},
    )
