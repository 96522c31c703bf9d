"""How far an `Mmad` and a `Fixpipe` overlap, where a unit flag hands L0C from one to the other.

The *taker* follows the *giver* piece by piece. So it starts no sooner than one piece after the giver starts,
and ends no sooner than one piece after the giver ends. Both hold if its wait ends early by the shorter of the
two instructions, less one piece. The time that the taker would stand still is then a wait, and not work.
"""

from collections.abc import Sequence

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.table import Floats
from aicprof.profiler.timing.compiled.library import on_grid
from aicprof.profiler.timing.costs import Cost

_PIECE_BYTES = 512  # of L0C, by the reference's page UnitFlag


class Overlaps:
    def __init__(self, chip: Chip, actions: Sequence[Action], costs: Sequence[Cost]) -> None:
        self._is_hand_over = np.array([bool(action.flag and action.flag.in_pieces) for action in actions])
        if not self._is_hand_over.any():
            return
        self._cycles = np.zeros(len(actions))  # of all pieces but one
        self._after_l0c = np.zeros(len(actions))  # the latency that follows once it has done with L0C
        for index, (action, cost) in enumerate(zip(actions, costs, strict=True)):
            form = action.form
            if form.kind is Kind.CUBE:
                cycles, in_l0c = cost.cycles, form.operands[0]
            elif form.kind is Kind.COPY and form.pipe is Pipe.FIX:
                link_cycles = cost.gm_bytes / chip.paths[form.path].bytes_per_cycle / chip.speed(Pipe.FIX)
                cycles, in_l0c = max(cost.cycles, link_cycles), form.operands[1]
                self._after_l0c[index] = cost.latency
            else:
                continue
            self._cycles[index] = cycles * max(0, 1 - _PIECE_BYTES / in_l0c.total_bytes)

    def of(self, steps: Steps) -> Floats | None:
        """For each step, the cycles by which it may end before its set. None if there is no hand-over."""
        if not self._is_hand_over.any():
            return None
        early, pipe = np.zeros(len(steps.action)), steps.pipe
        is_wait = self._is_hand_over[steps.action] & (steps.partner >= 0)
        is_work = steps.role == Role.WORK
        for giving, taking in ((Pipe.M, Pipe.FIX), (Pipe.FIX, Pipe.M)):
            givers, takers = (np.flatnonzero(is_work & (pipe == unit)) for unit in (giving, taking))
            waits = np.flatnonzero(is_wait & (pipe == taking))
            if len(givers) and len(takers):
                giver = steps.action[givers[givers.searchsorted(steps.partner[waits]) - 1]]
                taker = steps.action[takers[takers.searchsorted(waits).clip(max=len(takers) - 1)]]
                early[waits] = np.minimum(self._cycles[giver], self._cycles[taker]) + self._after_l0c[giver]
        return on_grid(early)
