"""The bars of one block's run: one for each step, on the lane of its pipe.

The scalar unit's lane also has a bar for each unbroken stretch of issue, and one for each line of source
whose arithmetic is notable. A link leads from each set to the wait that it ended.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.profile import PS_PER_US, Events, Labels, Links
from aicprof.profiler.model.program import Form, Program
from aicprof.profiler.model.scalar_work import LineWork, is_notable
from aicprof.profiler.model.table import Bools, Floats, Ints, spread
from aicprof.profiler.timing.blocks import BlockRun, StepTimes, TimedSteps
from aicprof.profiler.timing.issue import line_cycles

_ROUNDING_PS = 1
_ISSUE = Action(Form.of(Kind.ISSUE, Pipe.S), Role.WORK)


class _Bars(NamedTuple):
    """Some bars of one block. `step` is the one that each stands for, or comes before."""

    label: Ints
    step: Ints
    start_ps: Ints
    end_ps: Ints


class BarMaker:
    """In the events that it gives, `lane` is the pipe, and `launch` is unknown.

    Their times count from the launch's start, and their instructions from the block's first.
    """

    def __init__(self, program: Program, chip: Chip, actions: Sequence[Action]) -> None:
        self._ps_per_cycle = PS_PER_US / chip.clock_mhz

        # The lines of all notable scalar work, end to end.
        works = [work if is_notable(work) else () for work in program.works]
        lines = [line for work in works for line in work]
        self._line_cycles = np.array([line_cycles(chip, line) for line in lines], float)
        self._first_line_of_work = np.cumsum([0, *map(len, works)])

        self._label_rows: dict[tuple[object, ...], int] = {}
        self._action_labels = np.array([self._label(action) for action in actions], np.int64)
        self._line_labels = np.array([self._label(_arithmetic(line)) for line in lines], np.int64)
        self._issue_label = self._label(_ISSUE)

    def labels(self) -> Labels:
        return Labels.of_rows(self._label_rows)

    def all_bars(self, run: BlockRun) -> Events:
        """The first events are those of the steps, so a step's number is that of its event."""
        timed, times = run.timed, run.times()
        started_ps, ended_ps, pipe = self.ps(times.started), self.ps(times.ended), run.steps.pipe
        issue, arithmetic = self._scalar_bars(timed, times.issued, pipe)
        scalar_bar_count = len(issue.step) + len(arithmetic.step)
        no_overlap = np.zeros(scalar_bar_count, np.int64)
        instructions = run.steps.instruction
        return Events(
            lane=np.append(pipe, np.full(scalar_bar_count, Pipe.S)),
            label=np.concatenate([self._action_labels[timed.action], issue.label, arithmetic.label]),
            start_ps=np.concatenate([started_ps, issue.start_ps, arithmetic.start_ps]),
            end_ps=np.concatenate([ended_ps, issue.end_ps, arithmetic.end_ps]),
            instruction=np.concatenate(
                [instructions, instructions[issue.step], instructions[arithmetic.step]]
            ),
            lead_ps=np.append(started_ps - self.ps(_taken(times, pipe)), no_overlap),
            latency_ps=np.append(ended_ps - self.ps(times.freed), no_overlap),
        )

    def has_scalar_bars(self, labels: Bools) -> bool:
        """Whether any of these labels is one of issue or of arithmetic, whose bars are not those of steps."""
        return bool(labels[self._issue_label] or labels[self._line_labels].any())

    def chosen_steps(self, timed: TimedSteps, labels: Bools, pipes: Bools) -> tuple[Ints, Events]:
        """The steps with these labels on these pipes, and their bars without times."""
        is_chosen = labels[self._action_labels] & pipes[timed.pipe_of_action]
        steps = np.flatnonzero(is_chosen[timed.action])
        actions = timed.action[steps]
        return steps, Events(
            lane=timed.pipe_of_action[actions],
            label=self._action_labels[actions],
            instruction=timed.steps.instruction[steps],
        )

    def ps(self, cycles: Floats) -> Ints:
        return np.rint(cycles * self._ps_per_cycle).astype(np.int64)

    def _label(self, action: Action) -> int:
        """The action's row of `Labels`."""
        form = action.form
        callers = "\n".join(form.callers)
        cells = action.name, action.role, form.location, action.inserted, form.kind, form.parent, callers
        return self._label_rows.setdefault(cells, len(self._label_rows))

    def _scalar_bars(self, timed: TimedSteps, issued: Floats, pipe: Ints) -> tuple[_Bars, _Bars]:
        """The stretches of issue, and the lines of arithmetic. A step's arithmetic comes before its issue."""
        costs = timed.issue
        begun = issued - costs.cycles  # when the scalar unit turned to each step

        line_counts = np.diff(self._first_line_of_work)
        work_row, lines = spread(self._first_line_of_work[costs.work], line_counts[costs.work])
        steps, cycles = costs.work_step[work_row], self._line_cycles[lines]
        cycles_before = np.cumsum(cycles) - cycles
        first_line_of_step = np.searchsorted(steps, steps)
        starts = begun[steps] + cycles_before - cycles_before[first_line_of_step]
        arithmetic = _Bars(self._line_labels[lines], steps, self.ps(starts), self.ps(starts + cycles))

        start_ps = self.ps(begun + np.bincount(steps, cycles, len(issued)))
        end_ps = self.ps(issued)
        gap_follows = (start_ps[1:] - end_ps[:-1] > _ROUNDING_PS) | (pipe[:-1] == Pipe.S)
        first = np.flatnonzero(np.append(True, gap_follows))
        last = np.flatnonzero(np.append(gap_follows, True))
        issue = _Bars(np.full(len(first), self._issue_label), first, start_ps[first], end_ps[last])
        return issue, arithmetic


def links_within(timed: TimedSteps) -> Links:
    """The links between the block's own steps."""
    partner = timed.steps.partner
    waits = np.flatnonzero(partner >= 0)
    return Links(source=partner[waits], target=waits)


def _taken(times: StepTimes, pipe: Ints) -> Floats:
    """When each step's pipe took it. Unlike the start of its bar, that leaves out the latency before it."""
    taken = times.issued.copy()
    for unit in np.flatnonzero(np.bincount(pipe)):
        queue = np.flatnonzero(pipe == unit)
        earlier, later = queue[:-1], queue[1:]
        taken[later] = np.maximum(taken[later], times.freed[earlier])
    return taken


def _arithmetic(line: LineWork) -> Action:
    """An action that only gives a line of scalar work its label."""
    form = Form(Kind.ARITHMETIC, "Scalar arithmetic", Pipe.S, location=line.location, callers=line.callers)
    return Action(form, Role.WORK)
