"""Changes a kernel as each piece of advice says, and simulates the changed programs side by side."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.breakdown import duration_us
from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.workers import runs_at_once, side_by_side
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.whatif import program_and_chip
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.timing.tables import times_us

_MISFIT = Message("its flags do not fit the changed loop")


class SimulatedGain(NamedTuple):
    """The launches gain `own_us`. The run gains less where they wait for the host, or for a copy.

    `change` is as it was made, and `program` is its result.
    """

    own_us: float
    gain_us: float
    change: Change
    program: Program


TrialResult = SimulatedGain | CannotSimulateError


class _Applied(NamedTuple):
    change: Change  # as it was made
    program_index: int


class _Times(NamedTuple):
    run_us: float
    launches_us: float  # their sum


def simulate_trials(trials: Sequence[tuple[Kernel, Change]]) -> list[TrialResult]:
    """The result of each trial. The kernels are of one profile.

    Equal changes to a kernel are applied once, and changes that give equal programs are simulated once.
    """
    if not trials:
        return []
    first_kernel, _ = trials[0]
    _, chip = program_and_chip(first_kernel.profile)
    programs: list[Program] = []
    applied: dict[tuple[int, Change], _Applied | CannotSimulateError] = {}
    for kernel, change in trials:
        if (id(kernel), change) not in applied:
            applied[id(kernel), change] = _apply(kernel, change, programs)
    largest = max((program.instruction_count for program in programs), default=0)
    times = side_by_side(
        partial(_simulate, chip), programs, runs_at_once(largest), Message("estimate of gains")
    )

    def result(kernel: Kernel, change: Change) -> TrialResult:
        outcome = applied[id(kernel), change]
        if isinstance(outcome, CannotSimulateError):
            return outcome
        if (after := times[outcome.program_index]) is None:
            return CannotSimulateError(_MISFIT)
        return SimulatedGain(*_gains_us(kernel, after), outcome.change, programs[outcome.program_index])

    return [result(kernel, change) for kernel, change in trials]


def _apply(kernel: Kernel, change: Change, programs: list[Program]) -> _Applied | CannotSimulateError:
    """Adds the changed program to `programs`, unless an equal one is there."""
    editor = kernel.editor()
    try:
        made = change.apply(editor)
        program = editor.program()
    except CannotSimulateError as error:
        return error.with_traceback(None)
    except KernelError:
        return CannotSimulateError(_MISFIT)
    if program not in programs:
        programs.append(program)
    return _Applied(made, programs.index(program))


def _simulate(chip: Chip, program: Program) -> _Times | None:
    """None if the changed program hangs.

    A code keeps what is unfolded of it. So copies are simulated, and the trials that wait stay folded.
    """
    try:
        return _Times(*times_us(replace(program, codes=tuple(map(copy, program.codes))), chip))
    except KernelError:
        return None


def _gains_us(kernel: Kernel, after: _Times) -> tuple[float, float]:
    """What the launches gain, and what the whole run gains."""
    profile = kernel.profile
    launches_us = duration_us(profile.launches, whole=False) or 0
    if profile.source.only:  # L2 then holds other data than in the whole run, so only the share carries over
        before = _Times(*kernel.replayed_us)
        own_us = gain_us = (1 - after.launches_us / before.launches_us) * launches_us
    else:
        if profile.source.has_older_times:
            before = _Times(*kernel.replayed_us)
        else:
            before = _Times(duration_us(profile.launches) or 0, launches_us)
        own_us, gain_us = before.launches_us - after.launches_us, before.run_us - after.run_us
    return round(own_us, 4) + 0.0, round(gain_us, 4) + 0.0  # the sum turns -0.0 into 0.0
