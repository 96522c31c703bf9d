"""The counters of a simulated launch, as msprof would give them: how long each pipe of each core was busy.

Only work keeps a pipe busy, and waits do not. But the scalar unit is also busy in its prologue and while it
issues, and Fixpipe while it waits at a unit flag, as the chip has then started the instruction.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.profile import Counters
from aicprof.profiler.model.table import Floats
from aicprof.profiler.timing.blocks import BlockRun, TimedSteps
from aicprof.profiler.timing.launches import Placement, Simulator

_OF_VECTOR_UNIT = ("vec_cycles", "bank_conflict_cycles", "group_conflict_cycles")
_OF_CUBE_UNIT = ("mac_cycles", "mte1_cycles", "fixpipe_cycles", "fixpipe_wait_cycles")


class CounterReader:
    def __init__(self, simulator: Simulator) -> None:
        self._chip, costs = simulator.chip, simulator.costs
        self._per_action = {  # by the column that sums it
            "gm_bytes": np.array([cost.gm_bytes for cost in costs]),
            "bank_conflict_cycles": np.array([cost.lost.read_write for cost in costs]),
            "group_conflict_cycles": np.array(
                [cost.lost.read_read + cost.lost.write_write for cost in costs]
            ),
        }
        self._of_steps = functools.cache(self._same_for_all_blocks)
        # Launches that are alike share their runs. So this is by a launch's first run, and then by its cores.
        self._known = WeakKeyDictionary[BlockRun, dict[tuple[int, ...], Counters]]()

    def of(self, placements: Sequence[Placement]) -> Counters:
        """A row for each core that ran blocks of this launch. The column `launch` is left unknown."""
        known = self._known.setdefault(placements[0].run, {})
        cores = tuple(placement.core for placement in placements)
        if cores not in known:
            known[cores] = self._summed_by_core(placements)
        return known[cores]

    def _summed_by_core(self, placements: Sequence[Placement]) -> Counters:
        chip = self._chip
        cores = sorted({(placement.kind, placement.core) for placement in placements})
        sums: dict[str, Floats] = defaultdict(lambda: np.zeros(len(cores)))
        for placement in placements:
            row = cores.index((placement.kind, placement.core))
            for column, value in self._of_block(placement.run).items():
                sums[column][row] += value

        kinds, core_numbers = np.transpose(cores)
        is_cube = kinds == CoreKind.CUBE
        for column in _OF_CUBE_UNIT:
            sums[column][~is_cube] = np.nan
        if not chip.architecture.shares_cores:
            for column in _OF_VECTOR_UNIT:
                sums[column][is_cube] = np.nan
        busy_us = {f"{pipe.counter}_us": sums[f"{pipe.counter}_cycles"] / chip.clock_mhz for pipe in Pipe}
        return Counters(
            kind=kinds, core=core_numbers, time_us=sums["cycles"] / chip.clock_mhz, **sums, **busy_us
        )

    def _of_block(self, run: BlockRun) -> dict[str, float]:
        """What one block adds to its core's counters, by column."""
        block_cycles, (issue_cycles, sums) = run.end - run.start, self._of_steps(run.timed)
        busy_cycles = list(run.totals.busy_cycles)
        busy_cycles[Pipe.S] += issue_cycles + run.prologue_cycles
        busy_cycles[Pipe.FIX] += run.totals.fixpipe_wait_cycles
        return {
            "cycles": block_cycles,
            "fixpipe_wait_cycles": run.totals.fixpipe_wait_cycles,
            "l2_hit_bytes": run.totals.l2_hit_bytes,
            "hbm_bytes": run.totals.hbm_bytes,
            # Rounding must not make a pipe busier than its core.
            **{f"{pipe.counter}_cycles": min(busy_cycles[pipe], block_cycles) for pipe in Pipe},
            **sums,
        }

    def _same_for_all_blocks(self, timed: TimedSteps) -> tuple[float, dict[str, float]]:
        """The cycles of issue of these steps, and what they add to the columns that do not depend on time."""
        sums = {column: amounts[timed.action].sum() for column, amounts in self._per_action.items()}
        return timed.issue.cycles.sum(), sums
