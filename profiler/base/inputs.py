"""Any input file may be gzipped."""

import gzip
import io
import zlib
from pathlib import Path

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.limits import FILE_SIZE

_MIB = 1 << 20


def as_text(name: str) -> str:
    """A file name or an argument may hold bytes that are not UTF-8, which no JSON can."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")


def read_bytes(path: Path, may_be_cut: bool = False) -> bytes:
    progress.show(f"reading {path.name}")
    FILE_SIZE.check(path.stat().st_size / _MIB, path)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    content = io.BytesIO()
    try:
        with gzip.open(path) as file:
            while content.write(file.read1(_MIB)):
                FILE_SIZE.check(content.tell() / _MIB, f"{path}, unpacked,")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        if not (may_be_cut and isinstance(error, EOFError)):
            raise InputError(f"{path} is not a complete gzip file ({error}): copy it again") from error
    return content.getvalue()
