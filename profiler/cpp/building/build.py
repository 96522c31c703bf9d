"""Builds the user's source into a shared library, and keeps that under the hash of all that went into it."""

import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp.building.cache import absent_headers, cache_folder, digest, is_whole, keep_library
from aicprof.profiler.cpp.building.compiler import (
    INCLUDE,
    INSTALL_CLANG,
    Compiler,
    CompilerRun,
    compilers,
    is_ours,
)
from aicprof.profiler.cpp.building.counting import counted
from aicprof.profiler.cpp.building.diagnostics import compile_error, missing_header, shown
from aicprof.profiler.cpp.building.rewriting import Rewriting
from aicprof.profiler.cpp.building.stand_ins import launched_by, stand_in
from aicprof.profiler.cpp.building.tokens import Unit, mentions
from aicprof.profiler.model.chip import Chip

SOURCES = (".asc", ".cpp", ".cc", ".cxx", ".cce")
HEADERS = (".h", ".hpp", ".hh")

# What the vendor's compiler defines for each architecture, beside __NPU_ARCH__.
_MACROS = {2201: ("__CCE_AICORE__=220", "__DAV_C220__"), 3002: ("__CCE_AICORE__=300", "__DAV_M300__")}
_VECTOR, _CUBE = ("__DAV_VEC__", "__DAV_C220_VEC__"), ("__DAV_CUBE__", "__DAV_C220_CUBE__")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")


class Sources(NamedTuple):
    files: tuple[Path, ...]
    include_dirs: tuple[Path, ...] = ()
    root: Path | None = None  # what files are named from, if not the first one's folder


class Build(msgspec.Struct):
    """`cube_library` is there only if the source tells the kinds of core apart as it is compiled.

    Then `likely_mix` is for its kernels that name no kind. `inputs` are the user's files, with their hashes,
    and a file at one of the `absent` paths would replace one of them.
    """

    runtime: str
    library: str
    cube_library: str
    likely_mix: tuple[int, int]
    reads_clock: bool
    unused_defines: list[str]
    inputs: dict[str, str]
    absent: list[str]
    not_counted: str = ""  # the reason, where it does not count scalar work

    @property
    def counts(self) -> bool:
        return not self.not_counted


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)


def build(sources: Sources, defines: Mapping[str, str], chip: Chip) -> Build:
    first, *others = compilers()
    if not first.counts:
        why = "unset CXX" if os.environ.get("CXX") else INSTALL_CLANG
        return replace(_build_with(first, sources, defines, chip), not_counted=f"To count it, {why}.")
    try:
        return _build_with(first, sources, defines, chip)
    except InputError as error:
        if not others:
            raise
        made = _build_with(others[0], sources, defines, chip)
        return replace(made, not_counted=f"The pinned clang could not build this source: {error}")


def _build_with(compiler: Compiler, sources: Sources, defines: Mapping[str, str], chip: Chip) -> Build:
    folder = cache_folder()
    macros = _macros(chip)
    ours = sorted(each for each in INCLUDE.parent.rglob("*") if each.suffix in (".h", ".cpp", ".py"))
    product = digest(compiler.identity, *map(Path.read_bytes, ours))
    files, include_dirs = (
        tuple(Path(os.path.normpath(each.absolute())) for each in paths) for paths in sources[:2]
    )
    sources = Sources(files, include_dirs)
    record = folder / f"{digest(product, repr((sources, defines, macros, chip.cores.shared)))}.json"
    try:
        if (known := _recorded(record)) is not None:
            return known
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:
            made = _Builder(compiler, Path(work), product, sources, macros).build(
                defines, not chip.cores.shared
            )
        write_whole(record, json.dumps(msgspec.to_builtins(made)).encode())
    except OSError as error:
        raise InputError(
            f"cannot build in {folder} ({error.strerror}): set AICPROF_CACHE to a folder to use"
        ) from error
    return made


def preprocess(sources: Sources, defines: Mapping[str, str], chip: Chip) -> list[Unit]:
    """The tokens that the compiler sees, for a Vector core."""
    with tempfile.TemporaryDirectory() as work:
        builder = _Builder(compilers()[-1], Path(work), "", sources, _macros(chip))
        return builder.tokens(() if chip.cores.shared else _VECTOR, defines)[0]


def _macros(chip: Chip) -> tuple[str, ...]:
    if (arch := chip.npu_arch or chip.lacks("npu_arch")) not in _MACROS:
        raise InputError(f"C++ cannot be built for npu_arch {arch}: give {' or '.join(map(str, _MACROS))}")
    soc = re.sub(r"\W", "", chip.name, flags=re.ASCII).upper()
    return (f"__NPU_ARCH__={arch}", "__CCE__", f'AICPROF_SOC_NAME="Ascend{soc}"', *_MACROS[arch])


def _recorded(record: Path) -> Build | None:
    try:
        known = msgspec.convert(json.loads(record.read_bytes()), Build)  # msgspec takes only UTF-8 paths
        whole = all(
            is_whole(Path(each)) for each in (known.runtime, known.library, known.cube_library) if each
        )
        same = all(digest(Path(file).read_bytes()) == known_hash for file, known_hash in known.inputs.items())
    except (OSError, ValueError, msgspec.MsgspecError):
        return None
    return known if whole and same and not any(map(os.path.isfile, known.absent)) else None


class _Builder:
    def __init__(
        self, compiler: Compiler, work: Path, product: str, sources: Sources, macros: Sequence[str]
    ) -> None:
        self._compiler, self._work, self._product = compiler, work, product
        self._sources, self._macros = sources, macros
        self._by_name: set[str] = set()
        self._users: set[str] = set()

    def tokens(self, kind: Sequence[str], defines: Mapping[str, str]) -> tuple[list[Unit], dict[str, str]]:
        """With those of `defines` that are constants in the source, and so no macros."""
        units = self._preprocess(kind, defines)
        text = _text_of(_inputs(units)) if defines else ""
        constants = {
            name: value
            for name, value in defines.items()
            if re.search(rf"\bconst(expr)?\b[^;(){{}}]*?\b{name}\s*[={{]|,\s*{name}\s*=[^=]", text)
        }
        while constants:  # a name whose declaration is not compiled is a macro after all
            units = self._preprocess(kind, _without(defines, constants))
            found = set[str]().union(*(Rewriting(unit, constants, ()).replaced for unit in units))
            if found == constants.keys():
                break
            constants = {name: constants[name] for name in found}
            units = units if constants else self._preprocess(kind, defines)
        return units, constants

    def build(self, defines: Mapping[str, str], kinds_apart: bool) -> Build:
        units, constants = self.tokens(_VECTOR if kinds_apart else (), defines)
        inputs = _inputs(units)
        text = _text_of(inputs)
        if not any(unit.has(index, "main", "(") for unit in units for index in range(len(unit.words))):
            raise InputError(
                f"{self._sources.files[0].name} has no main(): give the file that launches its kernel too"
            )

        variants = [units]
        if kinds_apart and re.search(r"ASCEND_IS_|g_coreType|__DAV_", text):
            on_cube = self._preprocess(_CUBE, _without(defines, constants))
            if mentions(units, "g_coreType") or [each.words for each in units] != [
                each.words for each in on_cube
            ]:
                variants.append(on_cube)
                inputs = _inputs(on_cube) | inputs
        everything = [unit for variant in variants for unit in variant]
        self._users = {file for file in inputs if not is_ours(file)}
        runtime, libraries = self._compile(
            [[Rewriting(unit, constants, self._by_name).text for unit in variant] for variant in variants]
        )
        cube, vector = mentions(everything, "Mmad"), mentions(everything, "VECIN", "VECOUT", "VECCALC", "UB")
        return Build(
            str(runtime),
            str(libraries[0]),
            str(libraries[1]) if len(libraries) > 1 else "",
            (1, 2) if cube and vector else (1, 0) if cube else (0, 1),
            mentions(everything, "GetSystemCycle", "GetClockCycle", "clock"),
            [name for name in defines if not re.search(rf"\b{name}\b", text)],
            {file: digest(content) for file, content in inputs.items()},
            absent_headers(inputs, (*self._sources.include_dirs, *self._compiler.include_dirs)),
        )

    def _preprocess(self, kind: Sequence[str], defines: Mapping[str, str]) -> list[Unit]:
        macros = (*self._macros, *kind, *(f"{name}={value}" for name, value in defines.items()))
        options = [f"-D{each}" for each in macros] + [
            f"-I{each}" for each in (*self._sources.include_dirs, INCLUDE)
        ]
        options += ["-idirafter", str(self._work)]
        return [self._unit(file, options, defines) for file in self._sources.files]

    def _unit(self, file: Path, options: Sequence[str], defines: Mapping[str, str]) -> Unit:
        if b"\0" in file.read_bytes():
            raise InputError(f"{shown(str(file))} is not UTF-8 text: save it as UTF-8")
        # An .asc file knows half and block_idx without a header; a host's .cpp may have a half of its own.
        first = INCLUDE / "aicprof" / ("names.h" if file.suffix in (".asc", ".cce") else "launch.h")
        outcome = self._compiler.run("-E", "-x", "c++", *options, "-include", first, file)
        if (header := missing_header(outcome.messages)) and (text := stand_in(header)):
            (self._work / header).parent.mkdir(parents=True, exist_ok=True)
            (self._work / header).write_text(text)
            self._by_name.update(filter(None, [launched_by(header)]))
            return self._unit(file, options, defines)
        for name in defines:
            if own := re.search(
                rf"""(?m)^(.*?):(\d+):.* ["']{name}["'] (macro )?redefined""", outcome.messages
            ):
                raise InputError(
                    f"{shown(own[1])}:{own[2]}: this #define overrides -D {name}: "
                    f"put it under `#ifndef {name}`, "
                    "or make it a constexpr"
                )
        return Unit(_checked(outcome).output, str(INCLUDE))

    def _compile(self, variants: list[list[str]]) -> tuple[Path, list[Path]]:
        runtime = self._work.parent / f"{self._product}-runtime.so"
        libraries = [self._work.parent / f"{digest(self._product, *texts)}.so" for texts in variants]
        wanted = {
            text
            for texts, library in zip(variants, libraries, strict=True)
            if not is_whole(library)
            for text in texts
        }
        jobs: list[Callable[[], object]] = [
            functools.partial(self._object, text) for texts in variants for text in texts if text in wanted
        ]
        if not is_whole(runtime):
            if self._compiler.counts:
                progress.show(
                    "compiling; the first build also makes the C++ library, which takes a minute or two"
                )
            jobs.append(
                lambda: self._link(
                    runtime,
                    *sorted(INCLUDE.parent.glob("runtime*.cpp")),
                    "-O2",
                    "-ldl",
                    "-Wl,-soname,libaicprof.so",
                )
            )
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda job: job(), jobs))
        for texts, library in zip(variants, libraries, strict=True):
            if not is_whole(library):
                # Without -z defs a missing function would go unnoticed until it is called.
                self._link(
                    library,
                    *(self._work / f"{digest(text)}.o" for text in texts),
                    runtime,
                    "-Wl,-z,defs,-Bsymbolic,--wrap=clock",
                )
        return runtime, libraries

    def _object(self, text: str) -> None:
        with tempfile.TemporaryDirectory(dir=self._work) as folder:
            # zig gives a .ii file to clang without its own target and options.
            source = Path(folder, "source.cpp" if self._compiler.counts else "source.ii")
            source.write_bytes(text.encode("latin-1"))
            options = ["-c", "-o", str(self._work / f"{digest(text)}.o")]
            if self._compiler.counts:
                ir = Path(folder, "source.ll")
                _checked(self._compiler.run("-S", "-emit-llvm", source, "-o", ir))
                (source := ir).write_text(
                    counted(ir.read_text("latin-1"), self._users.__contains__), "latin-1"
                )
                options += ["-Xclang", "-disable-llvm-passes"]
            _checked(self._compiler.run(*options, source))

    def _link(self, library: Path, *inputs: str | Path) -> None:
        _checked(self._compiler.run("-shared", *inputs, "-o", self._work / library.name))
        keep_library(self._work / library.name, library)


def _inputs(units: Iterable[Unit]) -> dict[str, bytes]:
    return {
        file: Path(file).read_bytes() for unit in units for file in sorted(unit.files) if Path(file).is_file()
    }


def _text_of(inputs: Mapping[str, bytes]) -> str:
    return without_comments(b"\n".join(inputs.values()).decode("latin-1"))


def _without(defines: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: value for name, value in defines.items() if name not in names}


def _checked(outcome: CompilerRun) -> CompilerRun:
    if not outcome.succeeded:
        raise compile_error(outcome.messages)
    return outcome
