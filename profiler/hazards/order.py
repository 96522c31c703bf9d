"""What the flags and barriers of one block make sure of: its happens-before order.

Knowledge passes along a pipe, from a set to its wait, and from the scalar unit to all that it issues later.
A pipe learns of other pipes only at a wait or at a barrier on all pipes. So the order is worked out for those
*joints*, and any other step knows what the last joints of its pipe and of the scalar unit know.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.table import Bools, Ints

Known = NDArray[np.int32]  # the last axis is the pipe; the value is the latest of its steps that has ended
NO_STEP = -1


class _Queues:
    """Some marked steps in rows, pipe after pipe. Each pipe starts with a row for no step.

    `step` has the step of each row, and `of_pipes` the rows of each pipe, the scalar unit's first. `last_row`
    has for every step of the block the last row of its pipe up to it.
    """

    def __init__(self, steps_of_pipes: list[Ints], is_marked: Bools) -> None:
        self.last_row = np.empty(len(is_marked), np.int64)
        self.of_pipes: list[slice] = []
        marked, first_row = [], 0
        for steps in steps_of_pipes:
            is_own_marked = is_marked[steps]
            self.last_row[steps] = first_row + np.cumsum(is_own_marked)
            marked.append(np.append(NO_STEP, steps[is_own_marked]))
            self.of_pipes.append(slice(first_row, first_row + len(marked[-1])))
            first_row += len(marked[-1])
        self.step = np.concatenate(marked)


class Order:
    """The order of one block's steps."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        pipe, partner, is_barrier = steps.pipe, steps.partner, steps.role == Role.BARRIER
        on_scalar = pipe == Pipe.S
        of_pipes = [own for unit in Pipe if len(own := np.flatnonzero(pipe == unit)) or unit is Pipe.S]
        self._joints = _Queues(of_pipes, (partner >= 0) | is_barrier & on_scalar)
        self._barriers = _Queues(of_pipes, is_barrier)
        self._issuer_row = np.maximum.accumulate(np.where(on_scalar, self._joints.last_row, 0))

    @cached_property
    def known(self) -> Known:
        """What has surely ended when each step starts."""
        nothing = np.zeros(len(self.steps.table), bool)
        at_joints = np.ascontiguousarray(self._at_joints(nothing).T)
        known: Known = np.maximum(
            at_joints.take(self._joints.last_row, 0), at_joints.take(self._issuer_row, 0)
        )
        own_pipe = np.arange(len(known)), self.steps.pipe
        known[own_pipe] = np.maximum(known[own_pipe], self._barriers.step[self._barriers.last_row])
        return known

    def known_without(self, ignored: Bools, steps: Ints, pipes: Ints) -> Ints:
        """`known[steps, pipes]`, if the `ignored` actions were not there."""
        at_joints = self._at_joints(ignored)
        first_cell = pipes * at_joints.shape[1]
        by_joints = np.maximum(
            at_joints.take(first_cell + self._joints.last_row[steps]),
            at_joints.take(first_cell + self._issuer_row[steps]),
        )
        barriers = self._barriers
        last_barrier = np.where(ignored[self.steps.action[barriers.step]], NO_STEP, barriers.step)
        for rows in barriers.of_pipes:
            np.maximum.accumulate(last_barrier[rows], out=last_barrier[rows])
        by_barrier = np.where(
            self.steps.pipe[steps] == pipes, last_barrier[barriers.last_row[steps]], NO_STEP
        )
        latest: Ints = np.maximum(by_joints, by_barrier)
        return latest

    def _at_joints(self, ignored: Bools) -> Known:
        """What each joint knows. Here the first axis is the pipe.

        A best chain meets no pipe twice, so a few rounds find everything.
        """
        steps, joints = self.steps, self._joints
        known = np.full((len(Pipe), len(joints.step)), NO_STEP, np.int32)
        rows = np.flatnonzero(joints.step != NO_STEP)
        issuers = np.zeros(len(joints.step), np.int64)
        issuers[rows] = self._issuer_row[joints.step[rows]]
        rows = rows[~ignored[steps.action[joints.step[rows]]]]
        partner = steps.partner[joints.step[rows]]
        on_all, waits, sets = rows[partner < 0], rows[partner >= 0], partner[partner >= 0]
        known[:, on_all] = joints.step[on_all]
        known[steps.pipe[sets], waits] = sets
        tellers = np.zeros((2, len(joints.step)), np.int64)  # the two joints whose knowledge a set passes on
        tellers[:, waits] = joints.last_row[sets], self._issuer_row[sets]
        while True:
            before = known.copy()
            for queue in joints.of_pipes:
                own = known[:, queue]
                for source in (issuers, *tellers):
                    np.maximum(own, known.take(source[queue], 1), out=own)
                np.maximum.accumulate(own, axis=1, out=own)
            if np.array_equal(known, before):
                return known
