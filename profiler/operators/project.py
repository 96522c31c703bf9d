"""An operator project's folder, and what its build files say."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.messages import Message, listed, on_lines, verbatim
from aicprof.profiler.chips.files import DEFAULT_CHIP, load_chip
from aicprof.profiler.chips.names import builtin_name
from aicprof.profiler.cpp.building import build_files
from aicprof.profiler.cpp.building.build_files import BuildFiles
from aicprof.profiler.cpp.building.cmake import CMakeFile, Command
from aicprof.profiler.cpp.building.pytorch import refuse_extension
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES, code_in
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators.interface.definition import Definitions, OperatorDefinition
from aicprof.profiler.operators.interface.launched_attributes import launched_attributes
from aicprof.profiler.operators.repository import (
    Repository,
    includes_code_of_other_chips,
    operators_added_in,
    root_of,
    sources_in,
)

_OPERATOR_TABLE = "scripts/kernel/binary_config/ascendc_config.json"  # of the vendor's repositories
_CONFIGURED_CHIP = re.compile(r'(?:addconfig\s*\(\s*"|op_aicore_config\s*\(\s*\w+\s*,\s*)(ascend\w+)')
_PYPTO_HEADER = re.compile(r'#\s*include\s*["<]tilefwk/')
_CMAKE_FILES = ("CMakeLists.txt", "cmake/config.cmake", "op_host/CMakeLists.txt", "op_kernel/CMakeLists.txt")


def same_name(one: str, other: str) -> bool:
    """Ignores case and underscores: an operator's name is in camel case, and its files' in snake case."""
    return one.replace("_", "").lower() == other.replace("_", "").lower()


def folder_lines(folders: Iterable[Path]) -> list[Message]:
    """An indented line for each folder, to follow an error."""
    return [verbatim(f"  {folder}") for folder in folders]


class Project(NamedTuple):
    """A folder with op_host and op_kernel. If it defines several operators, `operator` names one."""

    folder: Path
    include_dirs: tuple[Path, ...] = ()
    operator: str | None = None

    @staticmethod
    def holds_one(path: Path) -> bool:
        """Whether the folder is that of a project."""
        return (path / "op_host").is_dir() and (path / "op_kernel").is_dir()

    @classmethod
    def folders_in(cls, path: Path) -> list[Path]:
        """The folder itself if it is a project, or else the projects one or two levels below it."""
        if cls.holds_one(path):
            return [path]
        host_folders = [*sorted(path.glob("*/op_host")), *sorted(path.glob("*/*/op_host"))]
        return [folder.parent for folder in host_folders if cls.holds_one(folder.parent)]

    @classmethod
    def find(cls, path: Path, include_dirs: Sequence[Path] = (), operator: str | None = None) -> "Project":
        """The one project in or below `path`."""
        folders = cls.folders_in(path)
        if not folders:
            refuse_extension(path.resolve().name, _cpp_files_near(path))
            raise InputError(
                Message(
                    "{path} holds no operator projects: give a folder with op_host and op_kernel", path=path
                )
            )
        if len(folders) > 1:
            problem = Message(
                "{path} holds {count} operator projects: give a folder with op_host and op_kernel",
                path=path,
                count=len(folders),
            )
            raise InputError(on_lines(problem, *folder_lines(folders)))
        project = cls(folders[0].resolve(), tuple(include_dirs), operator)
        project._check_is_not_pypto()
        if not project.operator_names():
            refuse_extension(project.folder.name, _cpp_files_near(project.folder))
        project._check_has_kernel_for_our_chips()
        return project

    def repository(self) -> Repository:
        return Repository(self.folder, self.include_dirs)

    def operator_names(self) -> list[str]:
        return operators_added_in(self._host_code())

    def chip(self) -> Chip:
        """The first chip that its definition names and aicprof has. Those that it is built for come first."""
        defined_for = self._chips_in_definition()
        built_for = [name for name in self._chips_in_build_files() if name in defined_for]
        candidates = [*built_for, *defined_for]
        modelled = build_files.first_modelled(candidates)
        if candidates and modelled is None:
            raise InputError(
                Message(
                    "{project} is for {chip}, which aicprof does not model: choose another with --chip",
                    project=self.folder.name,
                    chip=candidates[0],
                )
            )
        return load_chip(builtin_name(modelled or "") or DEFAULT_CHIP)

    def build_files(self, defines: Mapping[str, str], chip: Chip | None) -> BuildFiles:
        """What its build files say about the kernel, for one chip or for any."""
        files = self._cmake_files(defines, chip)
        commands = (
            command
            for file in files
            for command in file.commands
            if not command.name.startswith("target_")  # those are of the host's libraries
            and (chip is None or _applies_to(chip, command, "COMPUTE_UNIT"))
        )
        gathered = build_files.gathered(files, commands, defines)
        if chip is not None and not self._allows_auto_sync(chip):
            return gathered._replace(auto_sync=False)
        return gathered

    def kernel_files(self, op: OperatorDefinition, chip: Chip) -> list[Path]:
        """The files that may hold the operator's kernel, the likeliest first."""

        def unlikeliness(file: Path) -> tuple[bool, int]:
            has_operators_name = same_name(file.stem.removesuffix("_kernel"), op.name)
            return not has_operators_name, len(file.parts)

        folder = self.folder / "op_kernel"
        sources = sorted(sources_in(folder), key=unlikeliness)
        named_by_cmake = [folder / name for name in self._kernel_setting("KERNEL_SRC", chip)]
        # The definition gives no folder, and the file of another chip may have the same name.
        own_first = (*sources, *sources_in(folder, of_all_chips=True))
        named_by_definition = [file for file in own_first if file.stem == op.kernel_file]
        candidates = dict.fromkeys((*named_by_cmake, *named_by_definition, *sources))
        return [file for file in candidates if file.is_file()]

    def chosen_operator(self, definitions: Definitions) -> OperatorDefinition:
        """The definition of the operator to run. Shared sources may define others too."""
        own_names = self.operator_names()
        candidates = [op for op in definitions.operators if op.name in own_names] or definitions.operators
        if not candidates:
            raise InputError(Message("{project} has no OP_ADD in op_host", project=self.folder.name))
        chosen = [op for op in candidates if self.operator in (None, op.name)]
        if len(chosen) != 1:
            raise InputError(
                Message(
                    "{project} defines {operators}: name one with --op",
                    project=self.folder.name,
                    operators=listed(op.name for op in candidates),
                )
            )
        (op,) = chosen
        return op if op.attributes else replace(op, attributes=launched_attributes(self.folder, op.name))

    def _check_is_not_pypto(self) -> None:
        """Raises if its op_kernel builds a graph of tiles, from which PyPTO's compiler makes the kernel."""
        if any(_PYPTO_HEADER.search(code_in(file)) for file in _cpp_files_near(self.folder / "op_kernel")):
            raise InputError(
                Message(
                    "{project} is written for PyPTO, whose compiler makes the kernel, and aicprof cannot run "
                    "that. Profile it on a chip with msprof, and give the output folder to `aicprof analyze`",
                    project=self.folder.name,
                )
            )

    def _check_has_kernel_for_our_chips(self) -> None:
        """Raises if it is defined only for chips that aicprof lacks, and its kernel is written for those."""
        chips = self._chips_in_definition()
        if not chips or build_files.first_modelled(chips):
            return
        if all(map(includes_code_of_other_chips, sources_in(self.folder / "op_kernel"))):
            raise InputError(
                Message(
                    "{project} has a kernel only for {chips}, which aicprof cannot simulate. "
                    "Profile it on that chip with msprof, and give the output folder to `aicprof analyze`",
                    project=self.folder.name,
                    chips=listed(dict.fromkeys(chips)),
                )
            )

    def _chips_in_definition(self) -> list[str]:
        """The chips that its host code has a configuration for, in lower case."""
        return _CONFIGURED_CHIP.findall(self._host_code().lower())

    def _host_code(self) -> str:
        return "".join(map(code_in, sources_in(self.folder / "op_host")))

    def _cmake_files(self, defines: Mapping[str, str], chip: Chip | None) -> list[CMakeFile]:
        variables = self._options_of_repository(defines) | dict(defines)
        return [build_files.read(self.folder / name, variables, chip) for name in _CMAKE_FILES]

    def _options_of_repository(self, defines: Mapping[str, str]) -> dict[str, str]:
        """The value of each `option` of the CMake project around this one. Its files may test those."""
        root = root_of(self.folder)
        if root == self.folder:
            return {}
        top = CMakeFile(root / "CMakeLists.txt", defines)
        names = {command.arguments[0] for command in top.named("option") if command.arguments}
        return {name: value for name, value in top.variables.items() if name in names}

    def _chips_in_build_files(self) -> list[str]:
        """The chips that its CMake presets and files name, in lower case."""
        names = []
        presets = self.folder / "CMakePresets.json"
        if presets.is_file():
            names = re.findall(r'[";](ascend\d\w+)(?=[";])', read_text(presets).lower())
        return [*names, *map(str.lower, self.build_files({}, None).chips)]

    def _kernel_setting(self, keyword: str, chip: Chip) -> list[str]:
        """The values after a keyword of `add_kernel_sources`, for this chip."""
        return [
            value
            for file in self._cmake_files({}, chip)
            for command in file.named("add_kernel_sources")
            if _applies_to(chip, command, "COMPUTE_UNITS")
            for value in command.after(keyword)
        ]

    def _allows_auto_sync(self, chip: Chip) -> bool:
        """False if its CMake files, or else its repository's table, turn automatic synchronisation off."""
        if setting := self._kernel_setting("AUTO_SYNC", chip):
            return setting[0].lower() != "false"
        try:
            rows = json.loads(read_text(root_of(self.folder) / _OPERATOR_TABLE))
        except (OSError, ValueError):
            return True
        for row in rows:
            if same_name(row["name"], self.folder.name) and chip.soc_family in row.get("compute_units", ()):
                auto_sync = row.get("auto_sync", True)
                if isinstance(auto_sync, dict):
                    auto_sync = auto_sync.get(chip.soc_family, True)
                return bool(auto_sync)
        return True


def _cpp_files_near(folder: Path) -> list[Path]:
    """The sources, and then the headers, in a folder and in those directly below it."""
    files = [*sorted(folder.glob("*")), *sorted(folder.glob("*/*"))]
    return [
        file
        for suffixes in (SOURCES, HEADERS)
        for file in files
        if file.suffix in suffixes and file.is_file()
    ]


def _applies_to(chip: Chip, command: Command, keyword: str) -> bool:
    """Whether the command names the chip after that keyword, or names no chip there."""
    families = command.after(keyword)
    return not families or chip.soc_family in families
