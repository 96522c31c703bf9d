"""Whole commands, with their builds cached, as ratios to the bare SimPy pipeline."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path

from aicprof.examples import example_files
from benchmarks.speed.engine import bare_pipeline
from benchmarks.speed.measuring import ROOT, ROUNDS, Row, ours, seconds

_ADD, _PRODUCT = (Path(__file__).with_name(each) for each in ("add.asc", "product.asc"))
_TIMES_ONLY = "--no-data", "--level", "task", "--no-price"
_TINY = "-D", "SIZE=1024", "-D", "BLOCKS=1", "-D", "LAUNCHES=10000"


def table(path: Path, factor: float) -> Path:
    """100,000 kernels, each with a name of its own."""
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["Op Name", "OP Type", "Task Type", "Task Start Time(us)", "Task Duration(us)"])
        rows.writerows(
            (f"k{each}", "Add", "AI_CORE", 100 * each, (5 + each % 50) * factor) for each in range(100_000)
        )
    return path


def rows(folder: Path) -> Iterator[Row]:
    tables = (table(folder / f"op_summary_{each}.csv", 1 + each / 100) for each in (0, 1))
    commands: dict[str, tuple[float, tuple[str | Path, ...]]] = {
        "A small C++ kernel": (1.2, ("run", "add_cpp")),
        "A C++ add of 8192² halves, `--no-price`": (4, ("run", _ADD, "--no-price")),
        "The same, with its plan": (7, ("run", _ADD)),
        "The 8192³ product, in Python": (10, ("run", ROOT / "benchmarks/accuracy/matmul.py", *_TIMES_ONLY)),
        "The same, through the Matmul API": (10, ("run", _PRODUCT, *_TIMES_ONLY)),
        "10,000 tiny launches": (8, ("run", _ADD, *_TINY)),
        "`diff` of 100,000 kernels": (8, ("diff", *tables)),
    }
    for work, (goal, command) in commands.items():
        yield _row(work, lambda _: ours(*command).seconds, goal)  # noqa: B023

    def build(turn: int) -> float:
        edited = folder / "edited.asc"
        edited.write_text(f"{example_files()['add_cpp'].read_text()}int edit_{folder.name}_{turn};\n")
        return ours("run", edited).seconds - ours("run", edited).seconds

    yield _row("Building a small kernel after an edit", build, 3)


def _row(work: str, measure: Callable[[int], float], goal: float) -> Row:
    """The two take turns, as a shared machine changes its speed. The first round may fill the cache."""
    rounds = [(measure(turn), seconds(bare_pipeline)) for turn in range(ROUNDS)]
    own, bare = map(min, zip(*rounds, strict=True))
    return Row(f"{work}, to P", f"{own:.2f} s, {bare:.2f} s", own / bare, goal)
