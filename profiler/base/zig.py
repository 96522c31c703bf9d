"""Where the pinned compiler is, and how what it builds is kept."""

import contextlib
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ziglang

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole

ZIG = Path(ziglang.__file__).with_name("zig")
_OPTIONS = (
    *("build-lib", "-dynamic", "-OReleaseFast", "-mcpu=baseline", "-fstrip"),
    *("-fno-compiler-rt", "-fallow-shlib-undefined"),  # it takes `calloc` and the like from the process
    *("-cflags", "-std=c++20", "-Wall", "-Wextra", "-Werror", "-fno-exceptions", "-fvisibility=hidden"),
    *("-ffp-contract=off", "--"),  # so that every machine rounds alike
)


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


@contextlib.contextmanager
def own_library(source: Path) -> Iterator[Path]:
    """A library of aicprof's that needs no C++ library. Its source may include the headers beside it."""
    contents = map(Path.read_bytes, (source, *sorted(source.parent.glob("*.h"))))
    kept = cache_folder() / f"{digest(*_OPTIONS, os.uname().machine, *contents)}.so"
    if is_whole(kept):
        yield kept
        return
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, f"{source.stem}.so")
        places = ("--cache-dir", folder, "--global-cache-dir", folder, f"-femit-bin={built}")
        done = subprocess.run([ZIG, *_OPTIONS, source, *places], capture_output=True, text=True, check=False)
        if done.returncode:
            raise InputError(
                Message(
                    "the compiler of the package ziglang does not work here: {reason}", reason=done.stderr
                )
            )
        with contextlib.suppress(InputError):  # without a cache, each run builds it
            keep_binary(built, kept)
        yield built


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
