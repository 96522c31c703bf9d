"""Sweeps a kernel's parameters. Each setting is a job of its own."""

import contextlib
import fcntl
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.analyzers.tuning import Trial, Tuning
from aicprof.jobs import run_jobs
from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.inputs import as_text
from aicprof.profiler.hazards.silencing import Silence, silenced
from aicprof.profiler.runtime.profiling import refuse_errors
from aicprof.running import Setup

Sweep = Mapping[str, Sequence[object]]
MOST_TRIALS = 100_000


def sweep(
    setup: Setup,
    vary: Sweep,
    shapes: Sweep,
    fixed: Mapping[str, object],
    scheduler: str | None,
    ignore: Sequence[str] = (),
) -> Tuning:
    swept = {**shapes, **vary}
    for rule in ignore:
        Silence.parse(rule)
    if not vary or not all(map(len, swept.values())):
        raise InputError("there is nothing to vary: give --vary NAME=A,B,C")
    if twice := (vary.keys() & shapes.keys()) | (swept.keys() & fixed.keys()):
        raise InputError(f"{min(twice)} is given twice: fix it with -D, or sweep it with --vary or --for")
    grid = itertools.islice(itertools.product(*swept.values()), MOST_TRIALS + 1)
    if len(settings := [dict(zip(swept, each, strict=True)) for each in grid]) > MOST_TRIALS:
        raise InputError(f"that makes over {MOST_TRIALS:,} trials: sweep fewer values")
    results = run_jobs(partial(_trial, setup, dict(fixed), tuple(ignore)), settings, "trials", scheduler)
    trials = [trial for trial, _ in results]
    if all(is_bad_input for _, is_bad_input in results):
        raise InputError(str(trials[0].error))
    return Tuning(as_text(setup.name), setup.chip.name, dict(fixed), tuple(shapes), trials)


def _trial(
    setup: Setup, fixed: dict[str, object], ignore: Sequence[str], setting: dict[str, object]
) -> tuple[Trial, bool]:
    params = {name: str(value) for name, value in setting.items() if isinstance(value, int | float)}
    try:
        with _quiet():
            setup.build(fixed | setting | params)
            with _alone_in(Path.cwd()) if setup.check else contextlib.nullcontext():
                recording = setup.record(fixed | setting | params)
            profile = setup.simulate(recording, with_events=False)
        refuse_errors(silenced(profile, ignore))
    except (InputError, KernelError) as error:
        return Trial(setting, error=as_text(str(error))), isinstance(error, InputError)
    return Trial(setting, duration_us(profile.launches, True)), False


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """A check reads the files that its run wrote, so no other may write them in between."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with (
        tempfile.TemporaryFile("w") as sink,
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
    ):
        yield
