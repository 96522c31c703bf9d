"""What the scalar unit spends on each step before it can issue it.

That has three parts: the issue itself, the vendor's code behind the call, and the kernel's own arithmetic
since the call before. The last is known only where it was counted, in a C++ kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.code import Code
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Block, Form, Program
from aicprof.profiler.model.scalar_work import CLASSES, LineWork
from aicprof.profiler.model.table import UNKNOWN, Floats, Ints
from aicprof.profiler.timing.compiled.library import on_grid

_QUEUE_CALLS = (Kind.ALLOC_TENSOR, Kind.EN_QUE, Kind.DE_QUE, Kind.FREE_TENSOR)


class Issue(NamedTuple):
    """What it takes to issue the steps of one block."""

    cycles: Floats  # for each step, with the counted work that comes before it
    work: Ints  # each piece of that work, as an index into `Program.works`
    work_step: Ints  # the step that each piece comes before


def line_cycles(chip: Chip, line: LineWork) -> float:
    """The cycles of the counted work of one line of source."""
    scalar = chip.scalar
    cycles: float = sum(getattr(line, name) * getattr(scalar.operation_cycles, name) for name in CLASSES)
    cycles += line.mask_writes * scalar.call_cycles.mask_write
    cycles += line.library
    cycles += line.miss * chip.cycles(scalar.cache_miss_ns)
    return cycles / chip.speed(Pipe.S)


def cycles_of_works(program: Program, chip: Chip) -> Floats:
    """The cycles of each of `Program.works`."""
    return np.array([sum(line_cycles(chip, line) for line in work) for work in program.works], float)


def work_cycles(code: Code, by_work: Floats) -> Floats:
    """For each instruction of the code, the cycles of the counted work that comes before it."""
    return np.bincount(code.work.instruction, by_work[code.work.work], len(code)).astype(float)


class IssueCosts:
    def __init__(self, program: Program, chip: Chip, actions: Sequence[Action]) -> None:
        self._program, self._by_work = program, on_grid(cycles_of_works(program, chip))
        call_cycles = np.array([_call_cycles(chip, action.form) for action in actions], float)
        self._action_cycles = on_grid(chip.issue_cycles + call_cycles / chip.speed(Pipe.S))

    def of(self, block: Block, steps: Steps) -> Issue:
        """Counted work comes after the steps that the compiler adds, as it often needs what they wait for."""
        step_of_instruction = np.flatnonzero(np.diff(steps.instruction, append=UNKNOWN))
        cycles = self._action_cycles[steps.action]
        code = self._program.code_of(block)
        cycles[step_of_instruction] += work_cycles(code, self._by_work)
        return Issue(cycles, code.work.work, step_of_instruction[code.work.instruction])


def _call_cycles(chip: Chip, form: Form) -> float:
    """The cycles of the vendor's code behind a call."""
    cycles = chip.scalar.call_cycles
    if form.kind in _QUEUE_CALLS:
        return cycles.queue
    if form.kind is Kind.COPY and form.pipe in (Pipe.MTE2, Pipe.MTE3):
        return cycles.copy
    if form.kind is Kind.VECTOR:
        return cycles.vector if form.mask_writes is None else form.mask_writes * cycles.mask_write
    return 0
