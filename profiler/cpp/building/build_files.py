"""What a project's build files say: definitions, headers, the chip, and the compiler's synchronisation."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.chips.names import builtin_name
from aicprof.profiler.cpp.building.cmake import UNKNOWN, CMakeFile, Command
from aicprof.profiler.cpp.building.cmake_tree import CMakeTree
from aicprof.profiler.cpp.rewriting.dialect import TASK_TYPE_SETTING
from aicprof.profiler.cpp.toolchain.sources import SOURCES, Sources
from aicprof.profiler.model.chip import Chip

_NAME = "CMakeLists.txt"
_TARGET_COMMANDS = ("add_executable", "add_library", "ascendc_library")
_DEFINITION_COMMANDS = (
    "add_compile_definitions",
    "target_compile_definitions",
    "ascendc_compile_definitions",
)
_OPTION_COMMANDS = (
    *("add_definitions", "add_compile_options", "target_compile_options", "ascendc_compile_options"),
    *("add_ops_compile_options", "npu_op_kernel_options"),
)
_INCLUDE_COMMANDS = ("include_directories", "target_include_directories", "ascendc_include_directories")
_HEADERS_OF_CANN = ("kernel_operator.h", "acl/acl.h")  # ours stand for these
_VISIBILITIES = ("PRIVATE", "PUBLIC", "INTERFACE")
_CHIP_VARIABLES = ("SOC_VERSION", "ASCEND_COMPUTE_UNIT", "CMAKE_ASC_ARCHITECTURES")
_CHIP_OPTION = "--npu-arch="
_CORE_OPTION = "--cce-aicore-arch="
_TASK_TYPE_OF_KIND = {"vec": "AIV_ONLY", "cube": "AIC_ONLY"}  # as in dav-c220-vec
_AUTO_SYNC_OFF = {"--cce-auto-sync=off", "--cce-auto-sync=false"}
_IGNORED_DEFINITION = re.compile(r"_[A-Z]|ASCENDC_CPU_DEBUG|google=")  # for the C++ library, or the CPU twin


class BuildFiles(NamedTuple):
    """`variables` are the user's `-D` names that the files use. `unclear` are macros that were left out.

    `other_files` are the rest of the program that one file belongs to.
    """

    macros: tuple[str, ...] = ()
    unclear: tuple[str, ...] = ()
    variables: frozenset[str] = frozenset()
    chips: tuple[str, ...] = ()
    auto_sync: bool = True
    include_dirs: tuple[Path, ...] = ()
    other_files: tuple[Path, ...] = ()

    def added_to(self, sources: Sources) -> Sources:
        return sources._replace(
            files=(*sources.files, *self.other_files),
            include_dirs=(*sources.include_dirs, *self.include_dirs),
            macros=self.macros,
        )

    def notes(self) -> list[Message]:
        notes = []
        words = [
            *(file.name for file in self.other_files),
            *(f"-D {macro}" for macro in self.macros),
            *(f"-I {min(str(folder), os.path.relpath(folder), key=len)}" for folder in self.include_dirs),
        ]
        if options := " ".join(words):
            notes.append(Message("From CMakeLists.txt: {options}.", options=options))
        if self.unclear:
            notes.append(
                Message("CMakeLists.txt may define {macros}: if so, use -D.", macros=listed(self.unclear))
            )
        return notes


def of_program(files: Sequence[Path], given: Mapping[str, str], chip: Chip | None) -> BuildFiles:
    """Reads the CMakeLists.txt, beside the first file or just above it, that has a target for one of them."""
    paths = [*map(_absolute, files)]
    for folder in paths[0].parents[:2]:
        if not (folder / _NAME).is_file():
            continue
        cmake = CMakeTree(folder / _NAME, _with_chip(given, chip))
        if targets := _targets_of(cmake, paths):
            is_whole_program = len(paths) == 1 and targets[0].name == "add_executable"
            if is_whole_program:
                targets = _with_libraries(cmake, targets[0])
            names = {target.arguments[0] for target in targets}
            commands = [command for command in cmake.commands if _applies_to(command, names)]
            all_files = dict.fromkeys(file for target in targets for file in _files_of(target))
            others = [file for file in all_files if is_whole_program and file not in paths]
            return gathered([cmake], commands, given)._replace(
                include_dirs=_include_dirs(commands, cmake.top), other_files=tuple(others)
            )
    return BuildFiles()


def program_in(folder: Path) -> Path | None:
    """Returns the first file in this folder that its CMakeLists.txt builds into a program."""
    folder = _absolute(folder)
    if not (folder / _NAME).is_file():
        return None
    programs = CMakeTree(folder / _NAME, {}).named("add_executable")
    return next((file for program in programs for file in _files_of(program) if file.parent == folder), None)


def read(path: Path, given: Mapping[str, str], chip: Chip | None) -> CMakeFile:
    """Reads the file as `cmake` would with the variables that name this chip, and those that are `given`."""
    return CMakeFile(path, _with_chip(given, chip))


def _with_chip(given: Mapping[str, str], chip: Chip | None) -> Mapping[str, str]:
    if chip is None:
        return given
    chip_names = (f"Ascend{chip.name.upper()}", chip.soc_family, f"dav-{chip.npu_arch}")
    return dict(zip(_CHIP_VARIABLES, chip_names, strict=True)) | dict(given)


def gathered(files: Sequence[CMakeFile], commands: Iterable[Command], given: Mapping[str, str]) -> BuildFiles:
    """Returns what these commands of the files say. A macro that the user has `given` is left out."""
    definitions: dict[str, str] = {}
    unclear: list[str] = []
    options: list[str] = []
    for command in commands:
        if command.is_certain:
            options += _options(command)
        for definition in _definitions(command):
            name, _, _ = definition.partition("=")
            if not name.isidentifier() or name in given or _IGNORED_DEFINITION.match(definition):
                continue
            if command.is_certain and UNKNOWN not in definition and not definition.endswith("="):
                definitions[name] = definition
            else:
                unclear.append(name)
    if TASK_TYPE_SETTING not in given and (task_type := _task_type(options)):
        definitions[TASK_TYPE_SETTING] = f"{TASK_TYPE_SETTING}={task_type}"
    return BuildFiles(
        macros=tuple(definitions.values()),
        unclear=tuple(name for name in dict.fromkeys(unclear) if name not in definitions),
        variables=frozenset(name for file in files for name in given if name in file.read),
        chips=_chips(files, options),
        auto_sync=_AUTO_SYNC_OFF.isdisjoint(options),
    )


def first_modelled(chips: Iterable[str]) -> str | None:
    """Returns the first of these names that means a built-in chip."""
    return next(filter(builtin_name, chips), None)


def _targets_of(cmake: CMakeFile, files: Sequence[Path]) -> list[Command]:
    """Returns the first target that is built from each of the files. Later ones are its variants."""
    targets = sorted(cmake.named(*_TARGET_COMMANDS), key=lambda target: not target.is_certain)
    firsts = (next((target for target in targets if file in _files_of(target)), None) for file in files)
    return [target for target in firsts if target]


def _with_libraries(cmake: CMakeFile, program: Command) -> list[Command]:
    """Returns the program, and the project's own libraries that it is sure to be linked with."""
    declared = (target for target in cmake.named(*_TARGET_COMMANDS) if target.is_certain and target.arguments)
    by_name = {target.arguments[0]: target for target in declared}
    links = [link for link in cmake.named("link_libraries", "target_link_libraries") if link.is_certain]
    targets = [program]
    for target in targets:  # the list grows, as a library may be linked with others
        for link in links:
            if _applies_to(link, target.arguments[:1]):
                linked = (by_name[name] for name in link.arguments if name in by_name)
                targets += [library for library in linked if library not in targets]
    return targets


def _files_of(target: Command) -> list[Path]:
    """Returns those of a target's sources that exist."""
    files = (_absolute(source) for source in map(Path, target.arguments[1:]) if source.is_absolute())
    return [file for file in files if file.suffix in SOURCES and UNKNOWN not in str(file) and file.is_file()]


def _include_dirs(commands: Iterable[Command], top: Path) -> tuple[Path, ...]:
    """Returns the folders of headers that are named from the project's own, and so are not those of CANN."""
    named = [word for command in commands if command.name in _INCLUDE_COMMANDS for word in command.arguments]
    folders = (
        _absolute(path) for path in map(Path, named) if UNKNOWN not in str(path) and path.is_relative_to(top)
    )
    return tuple(
        folder
        for folder in dict.fromkeys(folders)
        if folder.is_dir() and not any((folder / header).is_file() for header in _HEADERS_OF_CANN)
    )


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _is_for_all_targets(command: Command) -> bool:
    """Any other command names its target first."""
    return command.name.startswith("add_") or command.name in ("include_directories", "link_libraries")


def _applies_to(command: Command, targets: Collection[str]) -> bool:
    return _is_for_all_targets(command) or (bool(command.arguments) and command.arguments[0] in targets)


def _options(command: Command) -> list[str]:
    """Returns the compiler's options that the command sets."""
    if command.name not in _OPTION_COMMANDS:
        return []
    return [option for argument in command.arguments for option in argument.split()]


def _definitions(command: Command) -> list[str]:
    """Returns the macros that the command defines, each as NAME or NAME=VALUE."""
    if command.name in _DEFINITION_COMMANDS:
        arguments = command.arguments if _is_for_all_targets(command) else command.arguments[1:]
        return [argument.removeprefix("-D") for argument in arguments if argument not in _VISIBILITIES]
    return [option.removeprefix("-D") for option in _options(command) if option.startswith("-D")]


def _task_type(options: Sequence[str]) -> str | None:
    """Returns the type of all kernels, if the options compile for just one kind of core."""
    kinds = {option.rpartition("-")[2] for option in options if option.startswith(_CORE_OPTION)}
    return _TASK_TYPE_OF_KIND.get(kinds.pop()) if len(kinds) == 1 else None


def _chips(files: Sequence[CMakeFile], options: Sequence[str]) -> tuple[str, ...]:
    """Returns the names of the chips that the project is built for."""
    names: list[str] = []
    for file in files:
        for variable in _CHIP_VARIABLES:
            names += file.variables.get(variable, "").split(";")
    names += [option.removeprefix(_CHIP_OPTION) for option in options if option.startswith(_CHIP_OPTION)]
    return tuple(name for name in dict.fromkeys(names) if name and UNKNOWN not in name)
