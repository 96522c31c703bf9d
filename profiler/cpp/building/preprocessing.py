"""Preprocesses the user's files against our headers, and goes on past a header that is missing."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import decode
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.zig import digest
from aicprof.profiler.cpp.building.precompiling import STANDARD_HEADERS
from aicprof.profiler.cpp.building.stand_ins import launched_by, leads_to, stand_in
from aicprof.profiler.cpp.rewriting.dialect import Rewriting
from aicprof.profiler.cpp.rewriting.tokens import Unit
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, Compiler, CompilerRun
from aicprof.profiler.cpp.toolchain.diagnostics import compile_error, missing_header, shown
from aicprof.profiler.cpp.toolchain.sources import Purpose, Sources, without_comments
from aicprof.profiler.model.chip import Chip

# The headers that we write lie so deep in the work folder that a name that starts with ../ stays within it.
_HEADERS_FOLDER = Path(*["_"] * 12)
_INTRINSICS = INCLUDE / "aicprof" / "intrinsics" / "all.h"
_UTF16_HEADER = re.compile(r"byte order mark detected in '(.*)', but")


def preprocess(sources: Sources, defines: Mapping[str, str], chip: Chip) -> list[Unit]:
    """Returns each file as the compiler sees it for a Vector core."""
    with tempfile.TemporaryDirectory() as work:
        preprocessor = Preprocessor(Compiler(), Path(work), sources.absolute(), chip)
        units, _ = preprocessor.units_and_constants(chip.architecture.vector_core_macros, defines)
    return units


class Preprocessor:
    """`missing` has what the compiler said of each header that is nowhere. That was then taken as empty.

    `by_name` are the kernels whose generated headers were included, to launch them with ACLRT_LAUNCH_KERNEL.
    """

    def __init__(self, compiler: Compiler, work: Path, sources: Sources, chip: Chip) -> None:
        self._compiler, self._work, self._sources = compiler, work, sources
        self._macros = sources.macros_for(chip)
        self._headers_folder = work / _HEADERS_FOLDER
        self._headers_folder.mkdir(parents=True)
        self.by_name: set[str] = set()
        self.missing: dict[str, str] = {}
        for name, file in sources.headers:
            self._write_header(name, f'#include "{file}"\n')
        for name in sources.absent_headers:
            is_in_environment = any((folder / name).is_file() for folder in compiler.include_dirs)
            if leads_to(name, sources.purpose) and not is_in_environment:
                self._write_header(name, stand_in(name, sources.purpose) or "")

    def units_and_constants(
        self, core_macros: Sequence[str], defines: Mapping[str, str]
    ) -> tuple[list[Unit], dict[str, str]]:
        """Returns the units, and those of `defines` that are constants in the source and so are no macros."""
        units_with_all_macros = self.units(core_macros, defines)
        code = code_of(inputs_of(units_with_all_macros)) if defines else ""
        constants = {name: value for name, value in defines.items() if _may_declare_constant(code, name)}
        while constants:  # a name whose declaration is not compiled is a macro after all
            units = self.units(core_macros, without(defines, constants))
            declared = {name for unit in units for name in Rewriting(unit, constants, ()).replaced}
            if declared == constants.keys():
                return units, constants
            constants = {name: constants[name] for name in declared}
        return units_with_all_macros, {}

    def units(self, core_macros: Sequence[str], defines: Mapping[str, str]) -> list[Unit]:
        """Returns a unit for each file. `core_macros` say which kind of core it is compiled for."""
        not_overridden = (macro for macro in self._macros if macro.partition("=")[0] not in defines)
        given = (f"{name}={value}" for name, value in defines.items())
        options = [f"-D{macro}" for macro in (*not_overridden, *core_macros, *given)]
        options += [f"-I{folder}" for folder in (*self._sources.include_dirs, INCLUDE, self._headers_folder)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return [*pool.map(lambda file: self._unit(file, options, defines), self._sources.files)]

    def _unit(self, file: Path, options: Sequence[str], defines: Mapping[str, str]) -> Unit:
        """A kernel's file knows half and the intrinsics with no header. A host may have its own half."""
        is_host = self._sources.purpose is Purpose.HOST
        if file.suffix in (".asc", ".cce") or (not is_host and b"__global__" in file.read_bytes()):
            return self._unit_after(_INTRINSICS, file, options, defines)
        unit = self._unit_after(INCLUDE / "aicprof" / "launch.h", file, options, defines)
        has_kernel_code = "aicore" in unit.words and "/intrinsics/all.h" not in unit.text
        if has_kernel_code and not is_host:
            return self._unit_after(_INTRINSICS, file, options, defines)
        return unit

    def _unit_after(
        self, prelude: Path, file: Path, options: Sequence[str], defines: Mapping[str, str]
    ) -> Unit:
        command = ["-E", "-x", "c++", *options]
        if self._sources.purpose is Purpose.HOST:
            command += ["-include", str(STANDARD_HEADERS)]
        command += ["-include", str(prelude), str(file)]
        command += self._utf8_options(str(file))
        work_name = os.fsencode(self._work).decode("latin-1")
        checked_files = {str(file)}
        while True:  # only preprocessing shows which headers there are, and so which need converting
            outcome = self._run_with_stand_ins(command)
            unit = Unit(outcome.output.replace(work_name, "<stand-in>"), str(INCLUDE))
            new_headers = {*unit.files, *_UTF16_HEADER.findall(outcome.diagnostics)} - checked_files
            new_options = [option for header in sorted(new_headers) for option in self._utf8_options(header)]
            if not new_options:
                break
            checked_files |= new_headers
            command += new_options
        _check_not_redefined(defines, outcome.diagnostics)
        if not outcome.succeeded:
            raise compile_error("\n".join([*self.missing.values(), outcome.diagnostics]))
        return unit

    def _run_with_stand_ins(self, command: Sequence[str]) -> CompilerRun:
        """Runs the compiler again and again, each time with a stand-in for the header that it missed."""
        outcome = self._compiler.run(*command)
        tried: set[str] = set()
        while (header := missing_header(outcome.diagnostics)) and header not in tried:
            tried.add(header)
            text = stand_in(header, self._sources.purpose)
            if text is None:
                self.missing.setdefault(header, outcome.diagnostics)
            if kernel := launched_by(header):
                self.by_name.add(kernel)
            self._write_header(header, text or "")
            outcome = self._compiler.run(*command)
        return outcome

    def _utf8_options(self, file: str) -> list[str]:
        """Returns options that give clang a copy in UTF-8 under the same name, if the file needs one."""
        content = Path(file).read_bytes() if Path(file).is_file() else b""
        converted = decode(content, shown(file)).encode()
        if content.endswith(converted):  # it may start with a byte order mark
            return []
        copy = self._work / f"{digest(converted)}.utf8"
        write_whole(copy, converted)
        return ["-Xclang", "-remap-file", "-Xclang", f"{file};{copy}"]

    def _write_header(self, name: str, text: str) -> None:
        path = Path(os.path.normpath(self._headers_folder / name))
        if path.is_relative_to(self._work):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, os.fsencode(text))


def _may_declare_constant(code: str, name: str) -> bool:
    as_first_name = rf"\bconst(expr)?\b[^;(){{}}]*?\b{name}\s*[={{]"
    as_later_name = rf",\s*{name}\s*=[^=]"
    return bool(re.search(f"{as_first_name}|{as_later_name}", code))


def _check_not_redefined(defines: Iterable[str], diagnostics: str) -> None:
    for name in defines:
        if warning := re.search(
            rf"(?m)^(?P<file>.*?):(?P<line>\d+):.* '{name}' macro redefined", diagnostics
        ):
            raise InputError(
                Message(
                    "this #define overrides -D {name}: put it under `#ifndef {name}`, or make it a constexpr",
                    name=name,
                ),
                Location(shown(warning["file"]), int(warning["line"])),
            )


def inputs_of(units: Iterable[Unit]) -> dict[str, bytes]:
    """Returns the content of each of the user's files that went into the units."""
    return {
        file: Path(file).read_bytes() for unit in units for file in sorted(unit.files) if Path(file).is_file()
    }


def code_of(inputs: Mapping[str, bytes]) -> str:
    """Returns the text of all these files, without comments."""
    return without_comments("\n".join(decode(content, shown(file)) for file, content in inputs.items()))


def without(defines: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in defines.items() if name not in names}
