"""What the inner loop is told of a block, and what is kept of the block's run.

The times of a block's steps follow from its code and from the answers that it had from outside its core: how
each copy of global memory went, and when each flag of another core came. Only those answers are kept.
"""

import ctypes
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.lowering.actions import NO_CHANNEL, ActionTable
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import COPY_PIPES, Pipe
from aicprof.profiler.model.table import UNKNOWN, Floats
from aicprof.profiler.timing.compiled.library import (
    Behaviour,
    BlockSteps,
    BlockTotals,
    CoreFigures,
    inner_loop,
    on_grid,
    pointer,
)
from aicprof.profiler.timing.costs import Cost
from aicprof.profiler.timing.issue import Issue
from aicprof.profiler.timing.signals import Signal
from aicprof.profiler.timing.start import BlockStart

PENDING = -1.0  # a time that is not known; all others are 0 or more


class Behaviours:
    """For each action, its pipe and what it does there."""

    def __init__(self, table: ActionTable, costs: Sequence[Cost]) -> None:
        self._rows = rows = np.zeros(len(table), np.dtype(Behaviour))
        rows["cycles"] = on_grid(np.array([cost.cycles for cost in costs], float))
        rows["latency"] = on_grid(np.array([cost.latency for cost in costs], float))
        rows["reaches_memory"] = [cost.gm_bytes > 0 for cost in costs]
        rows["reaches_memory"] &= np.isin(table.pipe, COPY_PIPES)
        for name in ("channel", "pipe", "role", "crosses_cores", "awaits_mmad"):
            rows[name] = table[name]
        self._starts_set = np.zeros(table.channel.max(initial=NO_CHANNEL) + 1, bool)
        self._starts_set[table.channel[table.starts_set == 1]] = True

    def on(self, chip: Chip) -> CoreFigures:
        """The result points into this object."""
        scalar = chip.scalar
        depths = {Pipe[name]: depth for name, depth in scalar.queue_depth.items()}
        return CoreFigures(
            flag_cycles=on_grid(scalar.flag_cycles),
            barrier_cycles=on_grid(scalar.barrier_cycles),
            wake_cycles=on_grid(scalar.wake_cycles),
            queue_depth=tuple(depths.get(pipe, 0) for pipe in Pipe),
            behaviours=pointer(self._rows),
            channel_count=len(self._starts_set),
            starts_set=pointer(self._starts_set),
        )


class TimedSteps:
    """The steps of one code with their costs, which all the blocks of that code share.

    `early_cycles` is as in unit_flags.py. `used` are the actions that it runs.
    """

    def __init__(
        self, steps: Steps, issue: Issue, behaviours: Behaviours, early_cycles: Floats | None
    ) -> None:
        self.steps, self.issue = steps, issue
        self.pipe_of_action, self._early_cycles = steps.table.pipe, early_cycles
        self._behaviours = behaviours  # kept alive, as the figures of a run point into it
        self.action = np.ascontiguousarray(steps.action, np.int64)
        last_step = np.full(len(steps.table), UNKNOWN)  # of each action
        last_step[self.action] = np.arange(len(self.action))
        self.used = np.flatnonzero(last_step >= 0)
        self._last_step = np.full(len(Pipe), UNKNOWN)
        np.maximum.at(self._last_step, self.pipe_of_action[self.used], last_step[self.used])

    @cached_property
    def for_the_loop(self) -> BlockSteps:
        """It points into this object."""
        return BlockSteps(
            count=len(self.action),
            action=pointer(self.action),
            issue_cycles=pointer(self.issue.cycles),
            early_cycles=pointer(self._early_cycles),
            most_early_cycles=0 if self._early_cycles is None else self._early_cycles.max(initial=0),
            last_step=tuple(self._last_step.tolist()),
            issues_eagerly=is_unfolded(),
        )

    def eagerly(self) -> BlockSteps:
        """A copy of `for_the_loop`, whose scalar unit issues each step as soon as it can."""
        steps = BlockSteps.from_buffer_copy(self.for_the_loop)
        steps.issues_eagerly = True
        return steps


class StepTimes(NamedTuple):
    """Four times for each step of a block, in cycles from the launch's start.

    `issued`   the scalar unit has put it in its pipe's queue
    `started`  its bar on the timeline starts, which is not before the last one on its pipe has ended
    `freed`    its pipe can take the next step
    `ended`    its result is there, which is after `freed` if it has a latency
    """

    issued: Floats
    started: Floats
    freed: Floats
    ended: Floats


class BlockRun:
    """The run of one block. The inner loop fills in `totals` and `served`, which has a row for each copy.

    `signalled` holds, for each step that waited for another core, the set or the write that ended the wait.
    """

    def __init__(self, timed: TimedSteps, figures: CoreFigures, start: BlockStart, served: Floats) -> None:
        self.timed, self.steps, self.figures, self.served = timed, timed.steps, figures, served
        self.start, self.end = start.time, PENDING
        self.prologue_cycles, self.fetch_cycles = start.prologue_cycles, start.fetch_cycles
        self.first_issue = start.time + start.prologue_cycles + start.fetch_cycles
        self.totals = BlockTotals()
        self.signalled: dict[int, Signal] = {}

    @property
    def has_ended(self) -> bool:
        return self.end >= 0

    def times(self) -> StepTimes:
        """Runs the block again by itself. If it never ended, what it did not reach is `PENDING`."""
        shape = len(StepTimes._fields), len(self.timed.action)
        times = np.empty(shape) if self.has_ended else np.full(shape, PENDING)
        arrivals = np.array([signal.time for signal in self.signalled.values()], float)
        inner_loop().unfold_block(
            ctypes.byref(self.figures),
            ctypes.byref(self.timed.for_the_loop if self.has_ended else self.timed.eagerly()),
            self.first_issue,
            pointer(self.served),
            pointer(arrivals),
            len(arrivals),
            pointer(times),
        )
        return StepTimes(*times)
