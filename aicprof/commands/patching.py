"""What `run` does for `--patch`."""

from collections.abc import Mapping
from pathlib import Path

from aicprof.analyzers.analysis import Analysis
from aicprof.commands.printing import tell_written
from aicprof.patches.search import NEEDS_DATA, find_patch
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.cpp.toolchain.sources import HEADERS, SOURCES
from aicprof.profiler.operators.reference import Reference
from aicprof.sources.running import Setup


def check_patch_options(path: Path, price: bool, data: bool, level: str) -> None:
    """Raises `InputError` before the work is done."""
    if path.resolve().suffix in (".py", *SOURCES, *HEADERS):
        raise InputError(
            Message("--patch names the diff to write, and not the source {path}: give fix.patch", path=path)
        )
    if not data:
        raise InputError(NEEDS_DATA)
    if not price:
        raise InputError(Message("--patch has no plan to follow with --no-price: leave --no-price out"))
    if level == "task":
        raise InputError(Message("--patch has no plan to follow with --level task: leave --level out"))


def write_patch(
    path: Path, setup: Setup, params: Mapping[str, object], analysis: Analysis, reference: str | None
) -> None:
    """Gives the analysis its patch. An empty one is written too, so that no earlier one is taken for it."""
    analysis.patch = find_patch(setup, params, analysis, Reference(reference) if reference else None)
    write_whole(path, analysis.patch.diff)
    tell_written(path)
