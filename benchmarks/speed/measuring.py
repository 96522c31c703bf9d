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


def process(*command: str | Path, rounds: int = 1, folder: Path = ROOT) -> Cost:
    """The best of some rounds."""
    costs = []
    for _ in range(rounds):
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss / 1000))
    return min(costs)


def ours(*arguments: str | Path, rounds: int = 1) -> Cost:
    return process(sys.executable, "-m", "aicprof", *arguments, rounds=rounds)
