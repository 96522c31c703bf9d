"""Finds the headers and sources that an operator takes from the rest of its repository."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.accesses import FileAccess, note, unlogged
from aicprof.profiler.cpp.building.cmake import CMakeFile
from aicprof.profiler.cpp.building.stand_ins import leads_to
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, is_ours
from aicprof.profiler.cpp.toolchain.sources import HEADERS, Purpose, Sources, code_in
from aicprof.profiler.operators.closed_tiling import with_closed_tiling

_INCLUDED = re.compile(r'(?m)^\s*#\s*include\s*(["<])([^">\n]+\.\w+)[">]')
_TESTED = re.compile(r'__has_include\s*\(\s*["<]([^">\n]+)')
_REGISTERED = re.compile(r"(?:OP_ADD|IMPL_OP_OPTILING)\s*\(\s*(\w+)")
_DEFINES = re.compile(r"\b(?:OP_ADD|REGISTER_OP_AICORE_CONFIG)\s*\(")
_REGISTERS_TILING = re.compile(r"IMPL_OP_OPTILING|SetTiling\b")
_SETS_BLOCKS = re.compile(r"\bSet(?:BlockDim|SimdNumBlocks)\b")
_CLASS = re.compile(r"(?m)^(?:class|struct)\s+(\w+)[^;]*?\{")
_HALVES = ("op_kernel", "op_host")
_SOURCE_SUFFIXES = (".cpp", ".cc")
_NEVER_BUILT = {"tests", "test", "ut", "docs", "build", "build_out", "node_modules", "stub"}
_MODELLED_SOCS = ("ascend910b", "ascend910_93")
_SHARED_FOLDERS = {"inc", "include", "common"}
_OF_CALLERS = re.compile(r"(?:^|/)(?:op_api/|examples/|aclnn_)")  # hand-written aclnn calls, and examples
# What a graph or a framework calls in place of the kernel, or to rewrite a graph or import a model.
_OF_FRAMEWORKS = re.compile(r"(?:^|/)(?:fallback[_/]|fusion_pass/|framework/)|_(?:fallback|plugin)\.\w+$")
_OF_OTHER_CHIPS = re.compile(r"(?:^|[/_])(?:arch(?:3[15-9]|20|[4-9]\d)|apt|regbase|ascend950|950)(?:$|[/_.])")


def sources_in(folder: Path, of_all_chips: bool = False) -> list[Path]:
    """The source files in and below a folder, without callers, framework glue and other chips' files."""
    files = (Path(parent, name) for parent, name in cpp_files_below(folder))
    return sorted(
        file
        for file in files
        if file.suffix in _SOURCE_SUFFIXES and _is_built(file.relative_to(folder), of_all_chips)
    )


def operators_added_in(code: str) -> list[str]:
    """The names of the operators that the code defines with OP_ADD."""
    return re.findall(r"OP_ADD\s*\(\s*(\w+)", code)


def only_infers(file: Path) -> bool:
    """Whether the source registers a shape inference, and neither a definition nor a tiling."""
    code = code_in(file)
    return ".InferShape(" in code and not re.search(r"OP_ADD|Tiling", code)


def includes_code_of_other_chips(file: Path) -> bool:
    """Whether the file includes a header whose path says that it is for a chip which aicprof lacks."""
    return any(_OF_OTHER_CHIPS.search(name) for _, name in _INCLUDED.findall(code_in(file)))


class _Includes(NamedTuple):
    """What some files include, in any branch of an #if.

    `headers` has those that the compiler would not find, by the name that includes them. `files` has all.
    `absent` are the names that no file has, and `tested` those in a `__has_include`.
    """

    headers: dict[str, Path]
    files: set[Path]
    absent: set[str]
    tested: set[str]


class Repository:
    """The repository around an operator's `folder`."""

    def __init__(self, folder: Path, include_dirs: Sequence[Path]) -> None:
        self.folder, self.root = folder, root_of(folder)
        self._include_dirs = (*include_dirs, *(folder / half for half in _HALVES))
        commands = [
            command
            for cmake_folder in (folder, folder / "op_host")
            for command in CMakeFile(cmake_folder / "CMakeLists.txt", {}).commands
        ]
        self._dependencies = {name for command in commands for name in command.after("DEPENDENCIES")}
        self._tiling_folders = {
            folder / "op_host" / name
            for command in commands
            for soc, name in zip(command.after("COMPUTE_UNIT"), command.after("TILING_DIR"), strict=False)
            if soc in _MODELLED_SOCS and _OF_OTHER_CHIPS.search(name)
        }

    def kernel_sources(self, *files: Path) -> Sources:
        """The files, with the repository's headers that they include."""
        return self._sources(files, Purpose.KERNEL, self._includes_of(files, Purpose.KERNEL))

    def host_sources(self, main: Path, of_all_chips: bool = False) -> Sources:
        """The operator's own host sources, the shared ones that name it, and those of their headers."""
        files = sources_in(self.folder / "op_host")
        # The build may give this chip the tiling in a folder that is named for another.
        for folder in sorted(self._tiling_folders):
            files += sources_in(folder, of_all_chips=True)
        files += self._dispatchers(files)
        if of_all_chips:
            files += self._additions_for_other_chips(files)
        files += (file for file in sources_in(self.folder / "op_graph") if "infer" in file.name)
        files += self._registering_sources("".join(map(code_in, files)))
        while True:
            includes = self._includes_of(files, Purpose.HOST)
            implementations = {
                source for header in includes.files for source in self._implementations(header)
            }
            new_files = implementations.difference(files)
            if not new_files:
                break
            files += sorted(new_files)
        included = set(self._sources_included_by(includes.files))
        compiled = [file for file in dict.fromkeys(files) if file not in included]
        all_files = (*with_closed_tiling(compiled, includes.files, self.root), main)
        return self._sources(all_files, Purpose.HOST, includes)

    def defining_sources(self, main: Path) -> Sources:
        """Those of the host sources that define an operator, or that include a file which does."""

        def defines(source: Path) -> bool:
            files = self._includes_of([source], Purpose.HOST).files
            return any(_DEFINES.search(code_in(file)) for file in files if not is_ours(str(file)))

        sources = self.host_sources(main)
        return sources._replace(files=(*filter(defines, sources.files), main))

    def _dispatchers(self, own_files: Sequence[Path]) -> list[Path]:
        """If this chip has tiling code that nothing registers, the sources of other chips that register one.

        The function that they register asks for the chip, and then calls this chip's code.
        """
        own_code = "".join(map(code_in, own_files))
        if _REGISTERS_TILING.search(own_code) or not _SETS_BLOCKS.search(own_code):
            return []
        of_all_chips = sources_in(self.folder / "op_host", of_all_chips=True)
        return [file for file in of_all_chips if "IMPL_OP_OPTILING" in code_in(file)]

    def _additions_for_other_chips(self, own_files: Sequence[Path]) -> list[Path]:
        """The host sources of other chips, but none that would replace this chip's definition or tiling."""
        operators = operators_added_in("".join(map(code_in, own_files)))
        return [
            file
            for file in sources_in(self.folder / "op_host", of_all_chips=True)
            if file not in own_files and set(_REGISTERED.findall(code_in(file))).isdisjoint(operators)
        ]

    def _sources_included_by(self, files: Iterable[Path]) -> Iterator[Path]:
        """The sources that these files include like headers. A build does not compile them again."""
        for file in files:
            for opening, name in _INCLUDED.findall(code_in(file)):
                if name.endswith(_SOURCE_SUFFIXES) and (
                    source := self._on_include_path(name, file, is_quoted=opening == '"')
                ):
                    yield Path(os.path.normpath(source))

    def _sources(self, files: tuple[Path, ...], purpose: Purpose, includes: _Includes) -> Sources:
        headers = tuple(includes.headers.items())
        absent = tuple(sorted(includes.absent - includes.tested - includes.headers.keys()))
        return Sources(files, self._include_dirs, self.folder, purpose, headers, absent_headers=absent)

    @functools.cached_property
    def _folders_by_file_name(self) -> dict[str, list[str]]:
        """As text, since a repository has tens of thousands of files and a `Path` is slow to make."""
        by_name = defaultdict[str, list[str]](list)
        with unlogged():
            for folder, name in cpp_files_below(self.root):
                by_name[name].append(folder)
        return by_name

    def _files_named(self, name: str) -> list[Path]:
        note(FileAccess.SEARCH, self.root / name)
        return [Path(folder, name) for folder in self._folders_by_file_name.get(name, ())]

    def _registering_sources(self, own_code: str) -> Iterator[Path]:
        """The sources elsewhere that register functions for the operators which `own_code` defines.

        They are sought in its dependencies and, if it registers no tiling itself, in the projects beside it.
        """
        operators = operators_added_in(own_code)
        has_own_tiling = _REGISTERS_TILING.search(own_code)
        if not operators or (has_own_tiling and not self._dependencies):
            return
        folders = self._dependency_folders()
        if "IMPL_OP_OPTILING" not in own_code and self.folder != self.root:
            folders.update(host_folder.parent for host_folder in self.folder.parent.glob("*/op_host"))
        for folder in sorted(folders - {self.folder}):
            yield from _sources_registering(operators, folder)

    def _dependency_folders(self) -> set[Path]:
        """The folders with C++ files that have the name of one of the operator's dependencies."""
        for name in self._dependencies:
            note(FileAccess.SEARCH, self.root / name)
        with_files = {folder for folders in self._folders_by_file_name.values() for folder in folders}
        within = (
            Path(folder) for folder in with_files if not self._dependencies.isdisjoint(folder.split("/"))
        )
        return {
            folder
            for inner in within
            for folder in (inner, *inner.parents)
            if folder.name in self._dependencies
        }

    def _is_in_dependency(self, file: Path) -> bool:
        return not self._dependencies.isdisjoint(file.parts)

    def _is_own_or_in_dependency(self, file: Path) -> bool:
        return file.is_relative_to(self.folder) or self._is_in_dependency(file)

    def _is_shared(self, file: Path) -> bool:
        return not _SHARED_FOLDERS.isdisjoint(file.relative_to(self.root).parts)

    def _implementations(self, header: Path) -> Iterator[Path]:
        """The sources of a shared host header.

        One with its name may be beside it, or in the `src` beside its `inc`. One with another name must be
        beside it, and define a member of one of its classes.
        Hosts often ask the code for the 310P first, which declines: a header of that gets its source too.
        """
        if header.parent.name == "arch20" and "op_host" in header.parts:
            yield from header.parent.glob(f"{header.stem}.cpp")
        is_from_elsewhere = header.is_relative_to(self.root) and not header.is_relative_to(self.folder)
        if not is_from_elsewhere or "op_kernel" in header.parts:
            return
        include_folder = next(
            (folder for folder in header.parents if folder.name in ("inc", "include")), None
        )
        for source in self._files_named(f"{header.stem}.cpp"):
            is_beside = source.parent == header.parent
            is_in_src = include_folder is not None and source.is_relative_to(include_folder.parent / "src")
            if (is_beside or is_in_src) and _is_built(source.relative_to(self.root)):
                yield source
        if classes := _CLASS.findall(code_in(header)):
            member = re.compile(rf"(?m)^(?:\w[^=;(\n]*\W)?(?:{'|'.join(classes)})::~?\w+\s*\(")
            for source in header.parent.glob("*.cpp"):
                if _is_built(source.relative_to(self.root)) and member.search(code_in(source)):
                    yield source

    def _includes_of(self, files: Sequence[Path], purpose: Purpose) -> _Includes:
        includes = _Includes(headers={}, files=set(files), absent=set(), tested=set())
        to_read = [*files]
        for file in to_read:  # it grows as headers are found
            code = code_in(file)
            includes.tested.update(_TESTED.findall(code))
            for opening, name in _INCLUDED.findall(code):
                header = self._on_include_path(name, file, is_quoted=opening == '"')
                if header is None:
                    header = includes.headers.get(name)
                if header is None and not _is_ours_or_the_systems(name):
                    header = self._header_elsewhere(name, file, purpose)
                    if header is None:
                        includes.absent.add(name)
                    else:
                        includes.headers[name] = header
                if header is None:
                    continue
                header = Path(os.path.normpath(header.absolute()))
                if header not in includes.files:
                    includes.files.add(header)
                    to_read.append(header)
        return includes

    def _on_include_path(self, name: str, includer: Path, is_quoted: bool) -> Path | None:
        """The header that the compiler finds by itself in the user's folders."""
        folders = (includer.parent, *self._include_dirs) if is_quoted else self._include_dirs
        return next((folder / name for folder in folders if (folder / name).is_file()), None)

    def _header_elsewhere(self, name: str, includer: Path, purpose: Purpose) -> Path | None:
        """The repository's header that an #include most likely means."""

        def likelihood(header: Path) -> tuple[int, ...]:
            is_as_written = "/" in name and header.as_posix().endswith(f"/{name}")
            is_of_kernel = "op_kernel" in header.parts or "kernel" in header.parts
            is_of_this_half = is_of_kernel == (purpose is Purpose.KERNEL)
            is_for_this_chip = not _OF_OTHER_CHIPS.search(header.relative_to(self.root).as_posix())
            nearness = len(os.path.commonpath([header, includer]))
            return (
                is_as_written,
                is_of_this_half,
                is_for_this_chip,
                self._is_own_or_in_dependency(header),
                self._is_shared(header),
                nearness,
            )

        wanted = _parts_without_halves(Path(name))
        headers = [
            header
            for header in self._files_named(Path(name).name)
            if _parts_without_halves(header)[-len(wanted) :] == wanted
        ]
        if leads_to(name, purpose):  # a repository's own goes first only where its build would find it
            endings = (f"/inc/{name}", f"/include/{name}")
            headers = [header for header in headers if header.as_posix().endswith(endings)]
        elif len(wanted) == 1 and len(headers) > 1:
            headers = [
                header
                for header in headers
                if self._is_own_or_in_dependency(header) or self._is_shared(header)
            ]
        return max(sorted(headers), key=likelihood, default=None)


def root_of(folder: Path) -> Path:
    """The root of git around a folder, or else the outermost CMake project."""
    inside_out = (folder, *folder.parents)
    for candidate in inside_out:
        if (candidate / ".git").exists():
            return candidate
    for candidate in reversed(inside_out):
        if CMakeFile(candidate / "CMakeLists.txt", {}).is_top:
            return candidate
    return folder


def cpp_files_below(folder: Path) -> Iterator[tuple[str, str]]:
    """The folder and the name of each."""
    suffixes = (*HEADERS, *_SOURCE_SUFFIXES, ".inc")
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = (name for name in subfolders if name not in _NEVER_BUILT and not name.startswith("."))
        yield from ((parent, name) for name in names if name.endswith(suffixes))


def _is_built(relative_path: Path, of_all_chips: bool = False) -> bool:
    """Whether a source belongs in a build of an operator, judged by its path."""
    name = relative_path.as_posix()
    if _OF_CALLERS.search(name) or _OF_FRAMEWORKS.search(name):
        return False
    return of_all_chips or not _OF_OTHER_CHIPS.search(name)


def _sources_registering(operators: Sequence[str], folder: Path) -> list[Path]:
    """The folder's host sources that give one of the operators' names to a macro.

    Unless the folder defines an operator of its own, the sources beside those are taken too.
    """
    registration = re.compile(rf"[A-Z]{{2}}\s*\(\s*({'|'.join(operators)})\s*[,)]")
    code_by_file = {file: code_in(file) for file in sources_in(folder) if "op_kernel" not in file.parts}
    registering = [file for file, code in code_by_file.items() if registration.search(code)]
    if any("OP_ADD" in code for code in code_by_file.values()):
        return registering
    their_folders = {file.parent for file in registering}
    return [file for file in code_by_file if file.parent in their_folders]


def _is_ours_or_the_systems(header_name: str) -> bool:
    return (INCLUDE / header_name).is_file() or Path("/usr/include", header_name).is_file()


def _parts_without_halves(path: Path) -> tuple[str, ...]:
    """The vendor's build copies each op_kernel under its operator's name, so an #include may omit it."""
    return tuple(part for part in path.parts if part != ".." and part not in _HALVES)
