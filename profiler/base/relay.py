"""Runs another program, whose printing goes where a Python kernel's does."""

import contextlib
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence


@contextlib.contextmanager
def started(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[str]]:
    """The running program, which is killed on leaving."""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def relay(child: subprocess.Popen[str]) -> int:
    """Copies what the program prints to standard output until it ends, and returns its exit status."""
    copy_lines(child.stdout or ())
    return child.wait()


def copy_lines(output: Iterable[str]) -> None:
    for line in output:
        sys.stdout.write(line if line.endswith("\n") else line + "\n")
