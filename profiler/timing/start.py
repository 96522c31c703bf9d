"""When the cores of a launch start, and what each does before its first instruction.

A cold core must fetch its code. Nothing here compiles for the chip, so the size of that code is estimated
from the places in the source that the block ran. The whole wait is put before the first instruction.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.model.chip import Chip, CodeBytes
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import QUEUE_CALLS, Kind
from aicprof.profiler.model.program import Block, Program
from aicprof.profiler.timing.compiled.library import on_grid


class BlockStart(NamedTuple):
    """In cycles. The prologue counts as scalar time, and the wait for code as no pipe's."""

    time: float
    prologue_cycles: float
    fetch_cycles: float


class LaunchStart:
    """`team` has the number of blocks of each kind on each of `core_count` AI Cores.

    `cold_share` is how much of the cold costs the launch pays. Only the first team of each core pays them.
    """

    def __init__(
        self, program: Program, chip: Chip, team: Counter[CoreKind], core_count: int, cold_share: float
    ) -> None:
        self._program, self._chip, self._team, self._core_count = program, chip, team, core_count
        self._cold_share, self._task = cold_share, chip.task.with_cold(cold_share)
        self._code_bytes: dict[int, float] = {}

    def of_core(self, core: int) -> float:
        """When an AI Core starts. Each core of its team is started in turn."""
        task, team_size = self._task, self._team.total()
        first_ns = task.start_ns + (self._core_count * team_size - 1) * task.per_peer_ns
        return self._cycles(first_ns + core * team_size * task.per_core_ns)

    def of_block(self, block: Block, time: float) -> BlockStart:
        cores_of_kind = self._core_count * self._team[block.kind]
        if block.index >= cores_of_kind or not self._cold_share:
            return BlockStart(time, self._cycles(self._chip.task.prologue_ns), 0)
        fetch_ns = self._fetch_ns(block, cores_of_kind)
        return BlockStart(time, self._cycles(self._task.prologue_ns), self._cycles(fetch_ns))

    def _fetch_ns(self, block: Block, cores_of_kind: int) -> float:
        fetch = self._task.fetch
        if block.code not in self._code_bytes:
            self._code_bytes[block.code] = code_bytes(fetch.code_bytes, self._program, block)
        kib_ns = self._cold_share * fetch.kib_ns / cores_of_kind + (cores_of_kind - 1) * fetch.peer_kib_ns
        mixed_ns = self._cold_share * self._core_count * fetch.mixed_ns if len(self._team) > 1 else 0
        return self._code_bytes[block.code] / 1024 * kib_ns + mixed_ns

    def _cycles(self, ns: float) -> float:
        return on_grid(self._chip.cycles(ns))


def code_bytes(sizes: CodeBytes, program: Program, block: Block) -> float:
    """The size of the code that the block runs. A function counts once for each place that calls it."""
    code = program.code_of(block)
    operations: dict[tuple[Location, tuple[Location, ...]], int] = {}
    for work in np.unique(code.works.values).tolist():
        for line in program.works[work]:
            site = line.location, line.callers
            operations[site] = max(operations.get(site, 0), line.code_size)

    forms = [program.forms[index] for index in code.used.tolist()]
    of_matmul = {form.kind for form in forms if form.is_of_matmul}
    calls = {
        (form.kind, form.op, form.dtype, form.location, form.callers)
        for form in forms
        if not form.is_of_matmul
    }
    kinds = Counter(kind for kind, *_ in calls)
    return (
        sizes.operation * sum(operations.values())
        + sizes.call * (kinds[Kind.VECTOR] + kinds[Kind.COPY] + kinds[Kind.CUBE])
        + sizes.queue * sum(kinds[kind] for kind in QUEUE_CALLS)
        + sizes.buffer * program.buffers_from_pipe(block.buffers)
        + sizes.queues * any(kinds[kind] for kind in QUEUE_CALLS)
        + sizes.matmul * (Kind.CUBE in of_matmul)
        + sizes.messages * (Kind.CROSS_CORE_SET_FLAG in of_matmul)
    )
