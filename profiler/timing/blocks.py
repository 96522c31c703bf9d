"""What the inner loop is told of a block, and what is kept of the block's run.

The times of a block's steps follow from its code and from the answers that it had from outside its core: how
each copy of global memory went, and when each flag of another core came. Only those answers are kept.
"""

import ctypes
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import COPY_PIPES, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.table import UNKNOWN, Floats, Ints
from aicprof.profiler.timing.compiled.library import (
    NO_CHANNEL,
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

PENDING = -1.0  # a time that is not known; all others are 0 or more


class Behaviours:
    """For each action, its pipe and what it does there."""

    def __init__(self, actions: Sequence[Action], costs: Sequence[Cost]) -> None:
        channels: dict[Hashable, int] = {}
        rows = [
            (
                on_grid(cost.cycles),
                on_grid(cost.latency),
                NO_CHANNEL if action.channel is None else channels.setdefault(action.channel, len(channels)),
                action.pipe,
                action.role,
                action.pipe in COPY_PIPES and cost.gm_bytes > 0,
                action.crosses_cores,
            )
            for action, cost in zip(actions, costs, strict=True)
        ]
        self._table = np.array(rows, np.dtype(Behaviour))
        self._starts_set = np.zeros(len(channels), bool)
        for action in actions:
            if action.form.kind is Kind.ALLOC_TENSOR and not action.form.flag:  # a slot starts empty
                self._starts_set[channels[action.channel]] = True
        self.pipe: Ints = self._table["pipe"].astype(np.int64)

    def on(self, chip: Chip) -> CoreFigures:
        """The result points into this object."""
        scalar = chip.scalar
        depths = {Pipe[name]: depth for name, depth in scalar.queue_depth.items()}
        return CoreFigures(
            prologue_cycles=on_grid(chip.cycles(chip.task.prologue_ns)),
            flag_cycles=on_grid(scalar.flag_cycles),
            barrier_cycles=on_grid(scalar.barrier_cycles),
            wake_cycles=on_grid(scalar.wake_cycles),
            queue_depth=tuple(depths.get(pipe, 0) for pipe in Pipe),
            behaviours=pointer(self._table),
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
        self.pipe_of_action, self._early_cycles = behaviours.pipe, early_cycles
        self._behaviours = behaviours  # kept alive, as the figures of a run point into it
        self.action = np.ascontiguousarray(steps.action, np.int64)
        last_step = np.full(len(behaviours.pipe), UNKNOWN)  # of each action
        last_step[self.action] = np.arange(len(self.action))
        self.used = np.flatnonzero(last_step >= 0)
        self._last_step = np.full(len(Pipe), UNKNOWN)
        np.maximum.at(self._last_step, behaviours.pipe[self.used], last_step[self.used])

    @property
    def pipe(self) -> Ints:
        """The pipe of each step."""
        return self.pipe_of_action[self.action]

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

    def __init__(self, timed: TimedSteps, figures: CoreFigures, start: float, served: Floats) -> None:
        self.timed, self.steps, self.figures, self.served = timed, timed.steps, figures, served
        self.start, self.end = start, PENDING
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
            self.start,
            pointer(self.served),
            pointer(arrivals),
            len(arrivals),
            pointer(times),
        )
        return StepTimes(*times)
