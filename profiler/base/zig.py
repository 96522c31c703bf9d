"""Where the pinned compiler is, and how what it builds is kept."""

import contextlib
import hashlib
import os
from pathlib import Path

import ziglang

from aicprof.profiler.base.output import write_whole

ZIG = Path(ziglang.__file__).with_name("zig")


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def cache_folder() -> Path:
    return Path(os.environ.get("AICPROF_CACHE") or user_cache() / "aicprof").absolute()


def digest(*parts: str | bytes) -> str:
    """Returns a hash of the parts, as 32 hexadecimal digits."""
    hasher = hashlib.sha256()
    for part in map(os.fsencode, parts):
        hasher.update(b"%d:%b" % (len(part), part))
    return hasher.hexdigest()[:32]


def keep_binary(built: Path, kept: Path) -> None:
    """Copies an object or a library into the cache.

    Its hash lies beside it, as a full disk or a restored cache can leave it cut short.
    """
    content = built.read_bytes()
    write_whole(kept.with_suffix(".hash"), digest(content).encode())
    write_whole(kept, content)


def is_whole(binary: Path) -> bool:
    """Returns whether it is there and matches its hash. It is about to be used, so the cache will keep it."""
    mark_used(binary)
    try:
        return hash_of(binary) == digest(binary.read_bytes()).encode()
    except OSError:
        return False


def hash_of(binary: Path) -> bytes:
    """Returns the hash of its content, as `keep_binary` wrote it."""
    return binary.with_suffix(".hash").read_bytes()


def mark_used(file: Path) -> None:
    with contextlib.suppress(OSError):  # a cache that is read-only still serves what it has
        os.utime(file)
