"""A private copy of the user's source, in which every path leads where it did before.

The copy of /a/b/c.h is FOLDER/a/b/c.h. Only the files that the build reads are copied, and only the folders
on the way to them are real. All else is a symbolic link, so a large repository costs almost nothing.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import digest
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.operators.project import Project
from aicprof.sources.running import KernelHost
from aicprof.sources.targets import CppProgram, KernelLaunch, OperatorCall

_PREFIX = "aicprof-patch-"
MIRROR_IN_TEXT = re.compile(rf"[^\s'\"`]*{_PREFIX}\w+(?=/)")


def normal(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))


class Mirror:
    """`host` is the user's, with its files in the copy."""

    def __init__(self, folder: Path, host: KernelHost, files: Collection[Path]) -> None:
        self._folder = folder
        self._real_folders = {normal(parent) for file in files for parent in file.parents}
        self.host = self._moved_host(host)
        copied = {normal(file) for file in files}
        for original in sorted(self._real_folders):
            self.path_of(original).mkdir(exist_ok=True)
            with contextlib.suppress(OSError):  # a folder may let us through, and not list itself
                for entry in original.iterdir():
                    is_bytecode = entry.name == "__pycache__"  # it could stand in for an edited module
                    if entry not in self._real_folders and entry not in copied and not is_bytecode:
                        self.path_of(entry).symlink_to(entry)

    def path_of(self, original: Path) -> Path:
        return self._folder / normal(original).relative_to("/")

    def write(self, contents: Mapping[Path, bytes]) -> None:
        for original, content in contents.items():
            self.path_of(original).unlink(missing_ok=True)  # so that nothing is ever written through a link
            self.path_of(original).write_bytes(content)

    def _moved_host(self, host: KernelHost) -> KernelHost:
        if isinstance(host, OperatorCall):
            return host._replace(project=self._moved_project(host.project))
        if isinstance(host, KernelLaunch):
            files = tuple(file.resolve() for file in host.sources.files)  # as its build names them
            return host._replace(sources=self._moved_sources(host.sources._replace(files=files)))
        if isinstance(host, CppProgram):
            projects = {header: self._moved_project(project) for header, project in host.projects.items()}
            return host._replace(sources=self._moved_sources(host.sources), projects=projects)
        assert isinstance(host, Path)
        return self.path_of(host)

    def _moved_sources(self, sources: Sources) -> Sources:
        files = tuple(map(self.path_of, sources.files))
        return sources._replace(files=files, include_dirs=self._moved_folders(sources.include_dirs))

    def _moved_project(self, project: Project) -> Project:
        """The search for a project's sources follows no link to a folder, so all its folders are real."""
        for half in project.folder.glob("op_*"):
            self._moved_folders(Path(folder) for folder, _, _ in os.walk(half))
        include_dirs = self._moved_folders(project.include_dirs)
        return project._replace(folder=self.path_of(project.folder), include_dirs=include_dirs)

    def _moved_folders(self, folders: Iterable[Path]) -> tuple[Path, ...]:
        """They become real, as `..` behind a link would lead out of the copy."""
        originals = [*map(normal, folders)]
        self._real_folders.update(parent for folder in originals for parent in (folder, *folder.parents))
        return tuple(map(self.path_of, originals))


@contextlib.contextmanager
def mirrored(host: KernelHost, files: Collection[Path]) -> Iterator[Mirror]:
    """The same files get the same folder if that is free, so that the next command finds their builds."""
    temporary = Path(tempfile.gettempdir()).resolve()
    folder = temporary / f"{_PREFIX}{digest(*map(os.fsencode, sorted(files)))[:12]}"
    try:
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=temporary))
    except OSError as error:
        raise InputError(
            Message(
                "cannot copy the source to {folder} ({reason}): set TMPDIR to a folder to use",
                folder=temporary,
                reason=error.strerror,
            )
        ) from error
    try:
        yield Mirror(folder, host, files)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
