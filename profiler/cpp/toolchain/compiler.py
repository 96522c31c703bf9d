"""Runs the pinned clang, which comes as `zig c++` with its own linker and C++ library."""

import hashlib
import importlib.util
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.zig import ZIG, user_cache

INCLUDE = Path(__file__).resolve().parents[1] / "include"

_FLAGS = (
    *("-std=gnu++17", "-O2", "-mcpu=baseline", "-fPIC", "-pthread", "-UNDEBUG"),
    *("-fno-vectorize", "-fno-slp-vectorize", "-fno-stack-protector", "-fno-sanitize=undefined"),
    # Kernels pun types and let integers wrap.
    *("-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-Wno-narrowing"),
    # A null pointer or an endless loop must stay what it is, to be reported.
    *("-fno-delete-null-pointer-checks", "-fno-finite-loops"),
    # The stack must be readable, which it is not within a PLT stub.
    *("-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-plt"),
    # Each call keeps its own line, and no instruction is left without one.
    *("-g1", "-gdwarf-4", "-gline-tables-only", "-mllvm", "-use-unknown-locations=Disable"),
    *("-mllvm", "-enable-tail-merge=0", "-mllvm", "-simplifycfg-sink-common=0"),
    *("-Qunused-arguments", "-ferror-limit=500", "-Wno-unknown-pragmas", "-Wno-gnu-line-marker"),
    *("-Wno-missing-template-arg-list-after-template-kw", "-Wno-parentheses-equality"),
    "-Wno-nullability-completeness",
)
_INCLUDE_OPTION = re.compile(r"(?m)^-(?:I|isystem|iquote)\n?(.+)")  # among options that have a line each


def is_ours(file: str) -> bool:
    """Returns whether the file is a part of aicprof."""
    return Path(file).resolve().is_relative_to(INCLUDE.parents[1])


def _require_extra() -> None:
    if not importlib.util.find_spec("elftools"):
        raise InputError(
            Message(
                "Ascend C needs the `cpp` extra of aicprof: run `pip install '.[cpp]'` in aicprof's folder"
            )
        )


class CompilerRun(NamedTuple):
    succeeded: bool
    output: str  # Latin-1
    diagnostics: str

    @property
    def crashed(self) -> bool:
        return not self.succeeded and "clang frontend command failed" in self.diagnostics

    @property
    def failure(self) -> str:
        """What the compiler said. It is empty if, and only if, the run succeeded."""
        return "" if self.succeeded else f"{self.diagnostics}\n"


class Compiler:
    """`CXXFLAGS` adds options."""

    def __init__(self) -> None:
        _require_extra()
        self._users_flags = shlex.split(os.environ.get("CXXFLAGS", ""))

    @property
    def include_dirs(self) -> list[Path]:
        """The folders of headers that the environment adds."""
        folders: list[str] = []
        for variable in ("CPATH", "CPLUS_INCLUDE_PATH"):
            folders += os.environ.get(variable, "").split(os.pathsep)
        folders += _INCLUDE_OPTION.findall("\n".join(self._users_flags))
        return [Path(folder).absolute() for folder in folders if folder]

    @property
    def identity(self) -> str:
        """A text that changes when another version or option is used. It starts no process."""
        return repr((zig_identity(), _FLAGS, self._users_flags, self.include_dirs))

    def run(self, *arguments: str | Path) -> CompilerRun:
        return run_zig("c++", *_FLAGS, *self._users_flags, *arguments)


def zig_identity() -> str:
    """The same after a new installation of this version at this path, as each job of a CI makes one."""
    versions = sorted(record.name for record in ZIG.parents[1].glob("ziglang-*.dist-info"))
    return repr((ZIG, ZIG.stat().st_size, versions))


def run_zig(*arguments: str | Path) -> CompilerRun:
    # zig would keep a copy of all that it compiles. Only its own libraries are worth keeping.
    with tempfile.TemporaryDirectory() as copies:
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(library_cache()), "ZIG_LOCAL_CACHE_DIR": copies}
        done = subprocess.run([ZIG, *arguments], capture_output=True, env=os.environ | caches, check=False)
    return CompilerRun(
        succeeded=done.returncode == 0,
        output=done.stdout.decode("latin-1"),
        diagnostics=done.stderr.decode(errors="replace"),
    )


def library_cache() -> Path:
    """Returns the folder that keeps the C++ library, and zig's own libraries.

    If zig cannot write there, it gives an obscure error or never ends.
    Two installations that share a folder would build those again in turn, so each has its own.
    """
    installation = hashlib.sha256(os.fsencode(ZIG)).hexdigest()[:16]
    folder = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or user_cache() / "zig" / installation).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            Message(
                "the compiler cannot write its cache in {folder} ({reason}): "
                "set ZIG_GLOBAL_CACHE_DIR to a folder to use",
                folder=folder,
                reason=error.strerror,
            )
        ) from error
    return folder
