"""Sweeps a kernel's parameters. Each setting is a job of its own."""

import contextlib
import fcntl
import itertools
import math
import os
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.analyzers.tuning import Trial, Tuning
from aicprof.profiler.base.errors import InputError, KernelError, ProgramFailed
from aicprof.profiler.base.jobs import run_jobs
from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.hazards.silencing import Silence, silenced
from aicprof.profiler.runtime.profiling import refuse_errors
from aicprof.sources.running import Setup
from aicprof.sweeps.constants import nothing_to_vary
from aicprof.sweeps.searching import TrialResult, search

Sweep = Mapping[str, Sequence[object]]
MOST_TRIALS = 100_000
_QUOTED_LINES, _QUOTED_CHARACTERS = 3, 300  # of what a failed program printed


def sweep(
    setup: Setup,
    vary: Sweep,
    shapes: Sweep,
    fixed: Mapping[str, object],
    scheduler: str | None,
    ignore: Sequence[str] = (),
    budget: int | None = None,
) -> Tuning:
    """Tries every setting, or else searches among them with `budget` trials for each shape."""
    swept = {**shapes, **vary}
    for rule in ignore:
        Silence.parse(rule)
    if not vary or not all(map(len, swept.values())):
        raise nothing_to_vary(setup)
    if budget is not None and budget < 1:
        raise InputError(Message("{trials} trials find nothing: give at least 1", trials=budget))
    if twice := (vary.keys() & shapes.keys()) | (swept.keys() & fixed.keys()):
        raise InputError(
            Message(
                "{name} is given twice: fix it with -D, or sweep it with --vary or --for", name=min(twice)
            )
        )
    setting_count = math.prod(map(len, vary.values()))
    shape_count = math.prod(map(len, shapes.values()))
    trials_per_shape = min(setting_count, budget or setting_count)
    if shape_count * trials_per_shape > MOST_TRIALS:
        raise InputError(
            Message(
                "that makes over {most:,} trials: sweep fewer values, or search with --trials N",
                most=MOST_TRIALS,
            )
        )

    def run(settings: Sequence[dict[str, object]]) -> list[TrialResult]:
        return run_jobs(
            partial(_trial, setup, dict(fixed), tuple(ignore)), settings, Message("trials"), scheduler
        )

    if trials_per_shape == setting_count:
        results = run(_grid(swept))
    else:
        results = [result for shape in _grid(shapes) for result in search(vary, shape, trials_per_shape, run)]
    trials = [result.trial for result in results]
    first_error = trials[0].error
    if first_error is not None and all(result.is_bad_input for result in results):
        raise InputError(first_error)
    return Tuning(as_text(setup.name), setup.chip.name, dict(fixed), tuple(shapes), trials, setting_count)


def _grid(swept: Sweep) -> list[dict[str, object]]:
    """Every combination of the values."""
    return [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]


def _trial(
    setup: Setup, fixed: dict[str, object], ignore: Sequence[str], setting: dict[str, object]
) -> TrialResult:
    numbers_as_text = {name: str(value) for name, value in setting.items() if isinstance(value, int | float)}
    params = fixed | setting | numbers_as_text
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        try:
            with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
                setup.build(params)
                with _alone_in(Path.cwd()) if setup.check else contextlib.nullcontext():
                    recording = setup.record(params)
                profile = setup.simulate(recording, with_events=False)
            refuse_errors(silenced(profile, ignore))
        except (InputError, KernelError) as error:
            reason = error.text
            if isinstance(error, ProgramFailed) and (printed := _last_lines(output)):
                reason = Message("“{printed}”: {error}", printed=printed, error=reason)
            return TrialResult(Trial(setting, error=reason), is_bad_input=isinstance(error, InputError))
    incomplete = next(iter(profile.source.incomplete), None)
    return TrialResult(Trial(setting, duration_us(profile.launches, True), incomplete=incomplete))


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Locks the folder. A check reads the files that its run wrote, so no other run may write in between."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _last_lines(output: IO[str]) -> str:
    """The end of what a program printed, on one line."""
    output.seek(0)
    text = " / ".join(deque(filter(None, map(str.strip, output)), _QUOTED_LINES))
    return text if len(text) <= _QUOTED_CHARACTERS else f"…{text[-_QUOTED_CHARACTERS:]}"
