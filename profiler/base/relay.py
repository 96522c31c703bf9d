"""Runs another program, whose printing goes where a Python kernel's does."""

import subprocess
import sys
from collections.abc import Mapping, Sequence


def relay(command: Sequence[str], environment: Mapping[str, str] | None = None) -> int:
    """Gives its exit status."""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        encoding="utf-8",
        errors="replace",
    ) as child:
        assert child.stdout is not None
        try:
            for line in child.stdout:
                sys.stdout.write(line if line.endswith("\n") else line + "\n")
            return child.wait()
        finally:
            child.kill()
