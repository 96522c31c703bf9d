"""Cores that are at one line of global memory at the same time are served in turn.

The turns go round, so each of them waits for all, and they stay in step. A copy's first line stands for the
whole copy, as cores that meet there also meet at its other lines.
"""

from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import simpy

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.timing.lines import fetched


class _Turn(NamedTuple):
    """The buffer that a form copies to or from, and how long one of its turns takes."""

    buffer: int
    cycles: float


@dataclass(frozen=True, eq=False)  # two pipes of one block may make visits that look the same
class _Visit:
    """A block that is at a line now, and the blocks that it has met there, with itself."""

    block: int
    met: set[int]


class Meetings:
    def __init__(self, env: simpy.Environment, chip: Chip, program: Program) -> None:
        self._env, self._chip, self._program = env, chip, program
        self._line_bytes = chip.lines.size_bytes
        self._turn_of_form: dict[int, _Turn] = {}
        self._visits = defaultdict[tuple[int, int], list[_Visit]](list)  # by buffer and line

    def in_turn(
        self, block: int, form: int, gm_offset: int, start: float, served: float
    ) -> Generator[simpy.Event, object, float]:
        """Waits for a copy's turns, and returns when it ends. Alone at its line, it ends at `served`."""
        if form not in self._turn_of_form:
            self._turn_of_form[form] = self._turn(form)
        turn = self._turn_of_form[form]
        present = self._visits[turn.buffer, gm_offset // self._line_bytes]
        met = {block}
        for other in present:
            met.add(other.block)
            other.met.add(block)
        visit = _Visit(block, met)
        present.append(visit)

        turn_count, end = 0, served
        while turn_count < len(met):  # more may come while it waits
            turn_count = len(met)
            end = max(served, start + turn_count * turn.cycles)
            yield self._env.timeout(max(0, end - self._env.now))
        present.remove(visit)
        return end if turn_count > 1 else served

    def _turn(self, form: int) -> _Turn:
        figures = self._chip.lines
        (operand,) = self._program.global_operands(self._program.forms[form])
        for_all_lines = figures.turn_cycles * fetched(self._chip, operand, 0).lines / figures.in_flight
        for_one_line = figures.turns.write_cycles if operand.writes else figures.turns.read_cycles
        return _Turn(operand.buffer, max(for_all_lines, for_one_line))
