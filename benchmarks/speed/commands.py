"""Whole commands, with their builds cached, as ratios to the bare SimPy pipeline."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path

from aicprof.examples import example_files
from benchmarks.speed.engine import bare_pipeline
from benchmarks.speed.measuring import AICPROF, ROOT, ROUNDS, Row, ours, process, seconds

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
        "A small C++ kernel": (1, ("run", "add_cpp")),
        "A small Triton kernel": (3, ("run", "triton_add")),
        "A C++ add of 8192² halves, `--no-price`": (3, ("run", _ADD, "--no-price")),
        "The same, with its plan": (5, ("run", _ADD)),
        "The 8192³ product, in Python": (12, ("run", ROOT / "benchmarks/accuracy/matmul.py", *_TIMES_ONLY)),
        "The same, through the Matmul API": (4, ("run", _PRODUCT, *_TIMES_ONLY)),
        "10,000 tiny launches": (8, ("run", _ADD, *_TINY)),
        "`diff` of 100,000 kernels": (8, ("diff", *tables)),
    }
    for work, (goal, command) in commands.items():
        yield command_row(work, goal, *command)

    def build(turn: int) -> float:
        edited = folder / "edited.asc"
        edited.write_text(f"{example_files()['add_cpp'].read_text()}int edit_{folder.name}_{turn};\n")
        return ours("run", edited).seconds - ours("run", edited).seconds

    yield row_to_pipeline("Building a small kernel after an edit", build, 3)


def command_row(work: str, goal: float, *command: str | Path) -> Row:
    return row_to_pipeline(work, lambda _: ours(*command).seconds, goal)


def trip_rows(_: Path) -> Iterator[Row]:
    """The large add without data, and with ten times its trips."""
    for name, options in (("`--no-price`", ["--no-price"]), ("with its plan", [])):
        one, ten = (
            ours("run", _ADD, "--no-data", "-D", "HAS_DATA=0", "-D", f"SIZE={size}", *options, rounds=ROUNDS)
            for size in (8192**2, 10 * 8192**2)
        )
        work = f"Ten times the trips, `--no-data`, {name}"
        yield Row(f"{work}: time", f"{ten.seconds:.2f} s, {one.seconds:.2f} s", ten.seconds / one.seconds, 3)
        memory = f"{ten.megabytes:.0f} MB, {one.megabytes:.0f} MB"
        yield Row(f"{work}: memory", memory, ten.megabytes / one.megabytes, 3)


def first_run_rows(folder: Path) -> Iterator[Row]:
    """A small C++ kernel, with nothing in any cache. The goal is 30 s where P is two thirds of a second."""
    cost = process("env", "-u", "AICPROF_CACHE", f"XDG_CACHE_HOME={folder}", *AICPROF, "run", "add_cpp")
    bare = min(seconds(bare_pipeline) for _ in range(ROUNDS))
    yield Row("The very first run, to P", f"{cost.seconds:.1f} s, {bare:.2f} s", cost.seconds / bare, 45)


def row_to_pipeline(work: str, measure: Callable[[int], float], goal: float) -> Row:
    """The two take turns, as a shared machine changes its speed. The first round may fill the cache."""
    rounds = [(measure(turn), seconds(bare_pipeline)) for turn in range(ROUNDS)]
    own, bare = map(min, zip(*rounds, strict=True))
    return Row(f"{work}, to P", f"{own:.2f} s, {bare:.2f} s", own / bare, goal)
