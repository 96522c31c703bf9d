"""Output files are replaced whole or not at all."""

import errno
import os
import tempfile
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message

_GZIP_WITH_NO_TIME = 31  # zlib's code for a gzip header, in which it leaves the time as 0
_PIECE_BYTES = 1 << 20


def write_whole(path: Path, content: bytes) -> None:
    try:
        if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{threading.get_native_id()}.part")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def check_writable(path: Path) -> None:
    """Raises `InputError` if no file could be made there, so that long work is not done in vain."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        code = errno.EACCES if folder.is_dir() else errno.ENOTDIR
        raise _cannot_write(path, OSError(code, os.strerror(code)))


def plain(value: object) -> object:
    """What JSON holds for a message, a location or one of numpy's numbers."""
    if isinstance(value, str):
        return str(value)
    return value.item()  # type: ignore[attr-defined]


def write_json(path: Path, document: object) -> None:
    """A name that ends in `.gz` compresses it."""
    content = msgspec.json.encode(document, enc_hook=plain) + b"\n"
    write_whole(path, _gzipped(content, path.name) if path.suffix == ".gz" else content)


def _gzipped(content: bytes, name: str) -> bytes:
    packer, starts = zlib.compressobj(6, wbits=_GZIP_WITH_NO_TIME), range(0, len(content), _PIECE_BYTES)
    pieces = [
        packer.compress(content[start : start + _PIECE_BYTES])
        for start in progress.through(starts, len(starts), Message("compressing {name}", name=name))
    ]
    return b"".join([*pieces, packer.flush()])


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces the folder with one that holds only these files."""
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.absolute().parent) as work:
            draft = Path(work, "new")
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            if folder.is_dir():
                folder.replace(Path(work, "old"))
            draft.replace(folder)
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(Message("cannot write {path}: {reason}", path=path, reason=error.strerror))
