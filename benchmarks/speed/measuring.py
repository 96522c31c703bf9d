"""Times and peak memory of whole processes, and the rows that come of them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
ROUNDS = 3
AICPROF = sys.executable, "-m", "aicprof"
# A child's peak memory starts from its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
assert status == int(sys.argv[1]), f"{sys.argv[2:]} exited with {status}"
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


class Row(NamedTuple):
    work: str
    measured: str
    ratio: float
    goal: float

    @property
    def met(self) -> bool:
        return self.ratio <= self.goal


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def process(*command: str | Path, rounds: int = 1, folder: Path = ROOT, status: int = 0) -> Cost:
    """The best of some rounds. The command must exit with `status`."""
    watched = [sys.executable, "-S", "-c", _WATCHER, str(status), *command]
    installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # pip compiles a package as it installs it
    outputs = (subprocess.check_output(watched, cwd=folder, env=installed) for _ in range(rounds))
    return min(Cost(*map(float, each.split())) for each in outputs)


def ours(*arguments: str | Path, rounds: int = 1, status: int = 0) -> Cost:
    return process(*AICPROF, *arguments, rounds=rounds, status=status)
