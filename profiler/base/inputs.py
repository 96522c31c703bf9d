"""Reads the user's files. Any may be gzipped, and all text is decoded here."""

import contextlib
import gzip
import io
import math
import zlib
from pathlib import Path

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.limits import FILE_SIZE
from aicprof.profiler.base.messages import Message

_MIB = 1 << 20


def plain_name(path: Path) -> str:
    """The file's name in lower case, without `.gz`."""
    return path.name.lower().removesuffix(".gz")


def decode(content: bytes, name: object) -> str:
    """The text in these bytes. `name` stands for them in an error.

    Windows saves text as UTF-16 with a byte order mark or, in China, as GBK, which GB18030 includes.
    """
    with contextlib.suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    import charset_normalizer  # noqa: PLC0415 (slow to import, and seldom needed)

    # Code and tables do not look like prose, so they must not be judged by their looks.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_16", "gb18030"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(Message("{name} is not text in UTF-8, UTF-16 or GBK: save it as UTF-8", name=name))
    return str(match)


def read_text(path: Path) -> str:
    """The file's text, with each line ending turned into a line feed."""
    return io.StringIO(decode(read_bytes(path), path), newline=None).read()


def read_json(path: Path, may_be_cut: bool = False) -> bytes:
    """The file's text in UTF-8, which is what msgspec parses."""
    content = read_bytes(path, may_be_cut)
    return content if content.isascii() else decode(content, path).encode()


def read_bytes(path: Path, may_be_cut: bool = False) -> bytes:
    """The file's content, unpacked. With `may_be_cut`, a gzip file that ends early gives what it has."""
    progress.show(Message("reading {name}", name=path.name))
    FILE_SIZE.check(path.stat().st_size / _MIB, path)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    content, unpacked = io.BytesIO(), Message("{path}, unpacked,", path=path)
    try:
        with gzip.open(path) as file:
            while content.write(file.read1(_MIB)):
                FILE_SIZE.check(content.tell() / _MIB, unpacked)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        if not (may_be_cut and isinstance(error, EOFError)):
            raise InputError(
                Message("{path} is not a complete gzip file ({error}): copy it again", path=path, error=error)
            ) from error
    return content.getvalue()
