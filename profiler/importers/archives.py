"""Profiles that come as a .zip or a .tar.gz. They are unpacked into a temporary folder."""

import contextlib
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.limits import ARCHIVE_FILES, FILE_SIZE

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_MIB = 1 << 20
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
)


def archive_of(path: Path) -> Path | None:
    """The archive that this path is, or that it leads into, as in `job.zip/rank1_ascend_pt`."""
    named = (each for each in (path, *path.parents) if each.name.lower().endswith(_SUFFIXES))
    return next(filter(Path.is_file, named), None)


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Where the files of `path` can be read. An error names them by their place in the archive."""
    if (archive := archive_of(path)) is None:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="aicprof-") as work:
        folder = Path(work, archive.name)
        try:
            _unpack(archive, folder)
        except (*_DAMAGE, OSError) as error:
            raise InputError(
                f"{archive} cannot be unpacked ({error}): copy it again, or unpack it"
            ) from error
        try:
            yield folder / path.relative_to(archive)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(archive))) from error


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files are written, and only within `folder`. Sizes are counted, as a header can lie."""
    progress.show(f"unpacking {archive.name}")
    folder.mkdir()
    size_bytes = 0
    for count, (name, content) in enumerate(_members(archive), 1):
        ARCHIVE_FILES.check(count, archive)
        parts = [each for each in PurePosixPath(name.replace("\\", "/")).parts if each.strip("/.")]
        if not parts or parts[-1].startswith("._"):  # macOS adds one of these for each file
            continue
        target = folder.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("wb") as file:
            while written := file.write(content.read(_MIB)):
                size_bytes += written
                FILE_SIZE.check(size_bytes / _MIB, f"{archive}, unpacked,")


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            files = (each for each in zipped.infolist() if not each.filename.endswith(("/", "\\")))
            yield from ((each.filename, zipped.open(each)) for each in files)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
                yield member.name, content
