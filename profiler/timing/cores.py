"""Joins the inner loop to SimPy, for one launch.

SimPy schedules all that passes between cores: their starts, their flags, and the writes that others poll.
From one of its events to the next, the inner loop runs the pipes and serves their copies. It reports each
step that sets or awaits something of another core, and each block that has ended.
"""

import ctypes
from collections.abc import Callable, Generator, Sequence
from math import inf
from typing import cast

import numpy as np
import simpy

from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.timing.blocks import BlockRun, TimedSteps
from aicprof.profiler.timing.compiled.library import (
    BlockSteps,
    CoreFigures,
    Report,
    ReportKind,
    inner_loop,
    pointer,
)
from aicprof.profiler.timing.memory import GlobalMemory
from aicprof.profiler.timing.requests import Requests
from aicprof.profiler.timing.signals import Signal, Signals, Write
from aicprof.profiler.timing.start import BlockStart

Process = Generator[simpy.Event, object, None]
Polls = dict[int, dict[int, list[Write]]]  # by block and instruction: the writes that the poll saw


class RunningCores:
    """A block is known by its place in the launch. Call `start` from SimPy's processes, and `run` once."""

    def __init__(
        self,
        env: simpy.Environment,
        signals: Signals,
        actions: Sequence[Action],
        figures: CoreFigures,
        memory: GlobalMemory,
        requests: Requests,
        polls: Polls,
    ) -> None:
        self._env, self._signals, self._actions, self._figures = env, signals, actions, figures
        self._memory, self._requests, self._transfers = memory, requests, memory.transfers(requests)
        self._polls = polls
        self._polled = {write for own in polls.values() for writes in own.values() for write in writes}
        self._loop = inner_loop()
        self._runs: dict[int, BlockRun] = {}
        self._ends: dict[int, simpy.Event] = {}
        self._pointed_at: list[object] = []

    def start(self, place: int, timed: TimedSteps, start: BlockStart) -> tuple[BlockRun, simpy.Event]:
        """Starts a block. Returns its run, and the event that fires once the time of its end is known."""
        copies = self._requests.blocks[place]
        run = self._runs[place] = BlockRun(timed, self._figures, start, np.empty((len(copies.shape), 2)))
        requests = self._requests.for_the_loop(copies, ctypes.addressof(self._transfers), run.served)
        self._ends[place] = self._env.event()
        self._loop.start_block(
            self._handle,
            place,
            ctypes.byref(self._with_polled_writes(place, timed)),
            ctypes.byref(requests),
            run.first_issue,
            ctypes.byref(run.totals),
        )
        return run, self._ends[place]

    def run(self, on_pause: Callable[[int], None]) -> int:
        """Runs until nothing more can happen, and returns how many copies lay in periods that were skipped.

        Now and then, `on_pause` hears how many copies were served.
        """
        env, report = self._env, Report()
        self._handle = self._loop.new_cores(
            self._memory.handle, ctypes.byref(self._figures), len(self._requests.blocks), not is_unfolded()
        )
        try:
            while True:
                match self._loop.run_cores(self._handle, env.peek(), ctypes.byref(report)):
                    case ReportKind.NOTHING if env.peek() == inf:
                        return int(self._loop.skipped_copies(self._handle))
                    case ReportKind.NOTHING:
                        env.step()
                    case ReportKind.SIGNALS:
                        self._signal(Signal(report.time, report.block, report.step))
                    case ReportKind.WAITS:
                        env.process(self._wait(report.block, report.step, report.time))
                    case ReportKind.ENDS:
                        self._runs[report.block].end = report.time
                        self._ends[report.block].succeed()
                    case ReportKind.PAUSES:
                        on_pause(report.step)
        finally:
            self._loop.delete_cores(self._handle)

    def _with_polled_writes(self, place: int, timed: TimedSteps) -> BlockSteps:
        """The block's steps, with those marked whose writes another block polls for."""
        polled = [timed.steps.step_of(write) for writer, write in self._polled if writer == place]
        if not polled:
            return timed.for_the_loop
        is_polled = np.zeros(len(timed.action), bool)
        is_polled[polled] = True
        steps = timed.eagerly()
        steps.is_polled = pointer(is_polled)
        self._pointed_at += (is_polled, steps)
        return steps

    def _signal(self, signal: Signal) -> None:
        """A step has ended that other blocks may wait for: the set of a flag, or a write."""
        timed = self._runs[signal.block].timed
        action = self._actions[timed.action[signal.step]]
        if action.crosses_cores and action.form.flag:
            self._signals.set(action.form.flag, signal)
        else:
            self._signals.written((signal.block, int(timed.steps.instruction[signal.step]))).succeed(signal)

    def _wait(self, place: int, step: int, now: float) -> Process:
        """Waits for a flag, or for all the writes of other blocks that a poll saw when it was recorded."""
        run = self._runs[place]
        if flag := self._actions[run.timed.action[step]].form.flag:
            signal = yield from self._signals.wait(place, flag, now)
        elif seen := self._polls.get(place, {}).get(int(run.steps.instruction[step])):
            writes = [self._signals.written(write) for write in seen]
            yield self._env.all_of(writes)
            signal = max(cast(Signal, write.value) for write in writes)
        else:
            return  # an edit has taken its writes away, so the block never ends
        run.signalled[step] = signal
        self._loop.end_wait(self._handle, place, signal.time)
