"""What the scalar unit spends on each step before it can issue it.

That has three parts: the issue itself, the vendor's code behind the call, and the kernel's own arithmetic
since the call before. The last is known only where it was counted, in a C++ kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.chip import CallCycles, Chip
from aicprof.profiler.model.code import Code
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import QUEUE_CALLS, Kind
from aicprof.profiler.model.program import Block, Form, Program
from aicprof.profiler.model.scalar_work import CLASSES, LineWork
from aicprof.profiler.model.table import UNKNOWN, Floats, Ints
from aicprof.profiler.timing.compiled.library import on_grid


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
        calls, speed = chip.scalar.call_cycles, chip.speed(Pipe.S)
        forms = [action.form for action in actions]
        call_cycles = np.array([_call_cycles(calls, program, form) for form in forms], float)
        self._action_cycles = on_grid(chip.issue_cycles + call_cycles / speed)
        takes_message = [form.is_of_matmul and form.kind is Kind.CROSS_CORE_WAIT_FLAG for form in forms]
        self._serve_cycles = on_grid(np.array(takes_message) * calls.serve / speed)
        self._buffer_cycles = on_grid(calls.buffer / speed)

    def of(self, block: Block, steps: Steps) -> Issue:
        """Counted work comes after the steps that the compiler adds, as it often needs what they wait for."""
        step_of_instruction = np.flatnonzero(np.diff(steps.instruction, append=UNKNOWN))
        cycles = self._action_cycles[steps.action]
        code = self._program.code_of(block)
        cycles[step_of_instruction] += work_cycles(code, self._by_work)
        cycles[:1] += self._buffer_cycles * self._program.buffers_from_pipe(block.buffers)
        if block.kind is CoreKind.CUBE:  # it reads a request once that has come
            cycles[1:] += self._serve_cycles[steps.action[:-1]]
        return Issue(cycles, code.work.work, step_of_instruction[code.work.instruction])


def _call_cycles(cycles: CallCycles, program: Program, form: Form) -> float:
    """The cycles of the vendor's code behind a call."""
    if form.kind in QUEUE_CALLS:
        return cycles.queue
    if form.is_of_matmul:  # its work for each Mmad is recorded, as `LineWork.library`
        if form.kind is Kind.CROSS_CORE_SET_FLAG and form.pipe is Pipe.MTE3:
            return cycles.request
        return cycles.tile if form.kind is Kind.COPY and form.pipe is Pipe.FIX else 0
    addresses = cycles.tensor * program.buffers_from_pipe(operand.buffer for operand in form.operands)
    if form.kind is Kind.COPY:
        return addresses + (cycles.copy if form.pipe in (Pipe.MTE2, Pipe.MTE3) else 0)
    if form.kind is Kind.VECTOR:
        return addresses + form.likely_mask_writes * cycles.mask_write
    return 0
