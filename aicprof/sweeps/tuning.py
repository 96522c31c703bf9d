"""Sweeps a kernel's parameters. Each setting is a job of its own."""

import contextlib
import fcntl
import itertools
import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.analyzers.tuning import Trial, Tuning, spelt
from aicprof.profiler.base.errors import InputError, KernelError, ProgramFailed
from aicprof.profiler.base.jobs import run_jobs
from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.hazards.silencing import Silence, silenced
from aicprof.profiler.recording.recorder import Recording
from aicprof.profiler.runtime.profiling import refuse_errors
from aicprof.sources.running import Setup
from aicprof.sources.triton_launch import TritonLaunch
from aicprof.sweeps import agreement
from aicprof.sweeps.agreement import Outputs, TrialWork
from aicprof.sweeps.constants import nothing_to_vary
from aicprof.sweeps.searching import TrialResult, search, search_among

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
    """Tries every setting, or else searches among them with `budget` trials for each shape.

    With no `vary`, the settings of a Triton kernel are the configurations of its `triton.autotune`.
    """
    setup = setup._replace(settings=setup.settings._replace(is_trial=True))
    is_triton = isinstance(setup.host, TritonLaunch)
    swept = {**shapes, **vary}
    for rule in ignore:
        Silence.parse(rule)
    if not (vary or is_triton) or not all(map(len, swept.values())):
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

    if not vary:
        results, setting_count = _of_autotune(setup, _grid(shapes), fixed, budget, run)
    elif trials_per_shape == setting_count:
        results = run(_grid(swept))
    else:
        results = [result for shape in _grid(shapes) for result in search(vary, shape, trials_per_shape, run)]
    trials = [result.trial for result in results]
    first_error = trials[0].error
    if first_error is not None and all(result.is_bad_input for result in results):
        raise InputError(first_error)
    tuning = Tuning(as_text(setup.name), setup.chip.name, dict(fixed), tuple(shapes), trials, setting_count)
    return _compared(setup, tuning, results) if is_triton else tuning


def _of_autotune(
    setup: Setup,
    shapes: Sequence[dict[str, object]],
    fixed: Mapping[str, object],
    budget: int | None,
    run: Callable[[Sequence[dict[str, object]]], list[TrialResult]],
) -> tuple[list[TrialResult], int]:
    """The trials, and the number of settings. A kernel may prune its configurations by the shape."""
    from aicprof.sweeps.triton_settings import autotune_settings

    assert isinstance(setup.host, TritonLaunch)
    of_shapes = [
        [shape | setting for setting in autotune_settings(setup, setup.host, {**fixed, **shape})]
        for shape in shapes
    ]
    if budget is None or budget >= max(map(len, of_shapes)):
        return run([*itertools.chain(*of_shapes)]), min(map(len, of_shapes))
    results = [result for settings in of_shapes for result in search_among(settings, budget, run)]
    return results, max(map(len, of_shapes))


def _compared(setup: Setup, tuning: Tuning, results: Sequence[TrialResult]) -> Tuning:
    """The sweep, in which a trial has failed if its outputs are not those of the others at its shape."""

    def run_again(trial: Trial) -> Outputs:
        _, values = setup.record_with_values(_params(tuning.fixed, trial.params))
        return agreement.outputs_of(values)

    by_shape: dict[str, dict[int, TrialWork]] = {}
    for place, (trial, _, work) in enumerate(results):
        if work:
            shape = {name: trial.params[name] for name in tuning.shapes}
            by_shape.setdefault(spelt(shape), {})[place] = work
    reasons: dict[int, Message] = {}
    for of_shape in by_shape.values():
        if setup.settings.computes:
            reasons |= agreement.wrong_outputs(tuning.trials, of_shape, run_again)
        else:
            reasons |= agreement.less_work(tuning.trials, of_shape)
    trials = [
        Trial(trial.params, error=reasons[place]) if place in reasons else trial
        for place, trial in enumerate(tuning.trials)
    ]
    tuning = tuning._replace(trials=trials)
    return tuning._replace(checked=agreement.what_was_checked(tuning, setup.settings.computes))


def _grid(swept: Sweep) -> list[dict[str, object]]:
    """Every combination of the values."""
    return [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]


def _trial(
    setup: Setup, fixed: dict[str, object], ignore: Sequence[str], setting: dict[str, object]
) -> TrialResult:
    params = _params(fixed, setting)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        try:
            with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
                setup.build(params)
                with _alone_in(Path.cwd()) if setup.check else contextlib.nullcontext():
                    recording, work = _recorded(setup, params)
                profile = setup.simulate(recording, with_events=False)
            refuse_errors(silenced(profile, ignore))
        except (InputError, KernelError) as error:
            reason = error.text
            if isinstance(error, ProgramFailed) and (printed := _last_lines(output)):
                reason = Message("“{printed}”: {error}", printed=printed, error=reason)
            return TrialResult(Trial(setting, error=reason), is_bad_input=isinstance(error, InputError))
    incomplete = next(iter(profile.source.incomplete), None)
    return TrialResult(Trial(setting, duration_us(profile.launches, True), incomplete=incomplete), work=work)


def _params(fixed: dict[str, object], setting: dict[str, object]) -> dict[str, object]:
    numbers_as_text = {name: str(value) for name, value in setting.items() if isinstance(value, int | float)}
    return fixed | setting | numbers_as_text


def _recorded(setup: Setup, params: Mapping[str, object]) -> tuple[Recording, TrialWork | None]:
    if not isinstance(setup.host, TritonLaunch):
        return setup.record(params), None
    recording, values = setup.host.record_with_values(params, setup.chip, setup.settings, setup.timeout_s)
    return setup.checked(recording), TrialWork.of(recording.program, values)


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
