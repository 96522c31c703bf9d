"""Runs the pinned clang, or else the system's g++ or clang++."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError

INCLUDE = Path(__file__).resolve().parents[1] / "include"

# Kernels pun types and let integers wrap. A null pointer or an endless loop must stay what it is, to be
# reported.
_FLAGS = (
    *(
        "-std=gnu++17",
        "-O1",
        "-g1",
        "-fPIC",
        "-fno-omit-frame-pointer",
        "-fno-plt",  # the stack of a program that is stopped in a PLT stub cannot be read
        "-pthread",
        "-fno-strict-aliasing",
        "-fwrapv",
        "-ffp-contract=off",
    ),
    *(
        "-fno-delete-null-pointer-checks",
        "-fno-finite-loops",
        "-fno-optimize-sibling-calls",
        "-Wno-narrowing",
    ),
    "-Wno-unknown-pragmas",
)
# The vendor's compiler is a clang, which lets more pass than g++ does.
_GNU_FLAGS = ("-fpermissive", "-fno-gnu-unique", "-fdiagnostics-column-unit=byte")
_CLANG_FLAGS = (
    *("-mllvm", "-enable-tail-merge=0", "-mllvm", "-simplifycfg-sink-common=0"),  # calls keep their lines
    *("-mllvm", "-use-unknown-locations=Disable"),  # no instruction is left without a line
    "-Qunused-arguments",
    "-ferror-limit=500",
    "-Wno-gnu-line-marker",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-Wno-unknown-warning-option",
    "-Wno-parentheses-equality",
)


_COUNTING_FLAGS = (
    *("-O2", "-mcpu=baseline", "-gdwarf-4", "-gline-tables-only", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-fno-stack-protector", "-fno-sanitize=undefined", "-UNDEBUG", "-Wno-nullability-completeness"),
)
INSTALL_CLANG = "install the `cpp` extra of aicprof, as in `pip install '.[cpp]'`"


def is_ours(file: str) -> bool:
    return Path(file).resolve().is_relative_to(INCLUDE.parents[1])


class CompilerRun(NamedTuple):
    succeeded: bool
    output: str  # Latin-1
    messages: str

    @property
    def failure(self) -> str:
        return "" if self.succeeded else f"{self.messages}\n"


class Compiler:
    """`CXXFLAGS` adds options. Only the pinned clang `counts` scalar work, and the same on every machine."""

    def __init__(self, command: list[str], counts: bool = False) -> None:
        self._command, self._extra = command, shlex.split(os.environ.get("CXXFLAGS", ""))
        self.counts = counts
        self._own_flags: tuple[str, ...] | None = (*_CLANG_FLAGS, *_COUNTING_FLAGS) if counts else None

    @property
    def include_dirs(self) -> list[Path]:
        """Those that the environment adds."""
        listed = (os.environ.get(name, "").split(os.pathsep) for name in ("CPATH", "CPLUS_INCLUDE_PATH"))
        flagged = re.findall(r"(?m)^-(?:I|isystem|iquote)\n?(.+)", "\n".join(self._extra))
        return [Path(each).absolute() for paths in (*listed, flagged) for each in paths if each]

    @property
    def identity(self) -> str:
        """Changes when another compiler, version or option is used. It starts no process."""
        program = Path(self._command[0]).resolve()
        return repr(
            (
                program,
                program.stat().st_size,
                program.stat().st_mtime,
                self._command,
                self._extra,
                _FLAGS,
                self.counts,
                self.include_dirs,
            )
        )

    def run(self, *arguments: str | Path) -> CompilerRun:
        if self._own_flags is None:
            self._own_flags = _CLANG_FLAGS if "clang" in self._start("--version").output else _GNU_FLAGS
        return self._start(*_FLAGS, *self._own_flags, *self._extra, *arguments)

    def _start(self, *arguments: str | Path) -> CompilerRun:
        done = subprocess.run(
            [*self._command, *arguments], capture_output=True, env=os.environ | {"LC_ALL": "C"}, check=False
        )
        return CompilerRun(
            not done.returncode, done.stdout.decode("latin-1"), done.stderr.decode(errors="replace")
        )


def compilers() -> list[Compiler]:
    """In the order in which to try them. `CXX` names the only one."""
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if (named := shutil.which(chosen[0])) is None:
            raise InputError(f"CXX is {chosen[0]}, which is not installed: correct it, or unset it")
        return [Compiler([named, *chosen[1:]])]
    found = []
    if (package := importlib.util.find_spec("ziglang")) and package.origin:
        found.append(Compiler([str(Path(package.origin).with_name("zig")), "c++"], counts=True))
    found += [Compiler([path]) for path in map(shutil.which, ("g++", "clang++")) if path][:1]
    if not found:
        raise InputError(f"no C++ compiler is installed: {INSTALL_CLANG}")
    return found
