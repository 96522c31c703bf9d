"""The process for `child.py`. Its imports take half a second, so a command starts it beside its own."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.relay import relay, started


class Interpreter(NamedTuple):
    """It waits until `run` is called, and then finds its job in `folder`. `run` gives its exit status."""

    folder: Path
    run: Callable[[], int]


_waiting: list[Interpreter] = []


@contextlib.contextmanager
def interpreter() -> Iterator[Interpreter]:
    if _waiting:
        yield _waiting.pop()
        return
    # The child finds modules where this process does, and not in the user's folder unless aicprof is there.
    is_in_checkout = Path(__file__).resolve().parents[3] == Path.cwd()
    paths = os.pathsep.join(
        path for path in sys.path if path and (is_in_checkout or Path(path) != Path.cwd())
    )
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        waits_on, go = os.pipe()
        stack.callback(os.close, waits_on)
        stack.callback(os.close, go)
        command = [sys.executable, "-P", "-m", "aicprof.profiler.cpp.process.child", folder, str(waits_on)]
        child = stack.enter_context(started(command, os.environ | {"PYTHONPATH": paths}, [waits_on]))

        def run() -> int:
            os.write(go, b"\n")
            return relay(child)

        yield Interpreter(Path(folder), run)


@contextlib.contextmanager
def started_early() -> Iterator[None]:
    """The first C++ program that is run within it takes this process."""
    with interpreter() as early:
        _waiting.append(early)
        try:
            yield
        finally:
            _waiting.clear()
