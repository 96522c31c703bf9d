"""The global memory that all cores share, from one launch to the next. compiled/memory.h has its model."""

import ctypes
import weakref
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Launch, Program
from aicprof.profiler.model.table import Ints
from aicprof.profiler.timing.compiled.library import (
    SharedFigures,
    Transfer,
    inner_loop,
    on_grid,
    pointer,
)
from aicprof.profiler.timing.requests import BlockCopies, Requests, in_even_order
from aicprof.profiler.timing.transfers import CopyShape, transfer_cost

_PRESENT, _DIRTY, _WORDS = 0, 1, 3  # the words of `Sectors` in compiled/l2.h
_WORD_BITS = 64


class GlobalMemory:
    """`handle` stands for it in the inner loop."""

    def __init__(self, chip: Chip, program: Program) -> None:
        self._chip, self._program = chip, program
        figures = SharedFigures(
            l2_bytes=chip.l2.size_bytes,
            sector_bytes=chip.lines.size_bytes,
            l2_bytes_per_cycle=chip.bytes_per_cycle(chip.l2.gb_s),
            hbm_bytes_per_cycle=chip.bytes_per_cycle(chip.hbm.reached_gb_s),
            miss_latency=on_grid(chip.cycles(chip.hbm.latency_ns)),
            write_wait=chip.l2.write_wait,
            read_wait=chip.l2.read_wait,
            turnaround=chip.hbm.turnaround,
        )
        self.handle: int = inner_loop().new_memory(ctypes.byref(figures))
        weakref.finalize(self, inner_loop().delete_memory, self.handle)
        self._sectors: dict[int, NDArray[np.uint64]] = {}  # of each buffer
        self._transfers: dict[tuple[CopyShape, int], Transfer] = {}
        self._pointed_at: list[Ints] = []

    @property
    def fill_count(self) -> int:
        """How many accesses have brought something into L2. While it stays, L2 holds the same data."""
        return int(inner_loop().fill_count(self.handle))

    def transfers(self, requests: Requests) -> "ctypes.Array[Transfer]":
        """The requests' transfers for the inner loop. They point into this object."""
        for key in requests.transfers:
            if key not in self._transfers:
                self._transfers[key] = self._new_transfer(*key)
        return (Transfer * len(requests.transfers))(*map(self._transfers.__getitem__, requests.transfers))

    def warm(self, launches: Iterable[tuple[Launch, Requests]]) -> None:
        """Leaves L2 as a run of these copies would, with all cores advancing evenly and no write pending."""
        for launch, requests in launches:
            self._pass_through(requests, in_even_order(requests, launch, self._chip))
        for sectors in self._sectors.values():
            sectors[:, _DIRTY] = 0

    def fill_as_in_an_application(self, launch: Launch, requests: Requests) -> None:
        """Fills L2 with the data of other tasks. The last of them has written the launch's first input.

        That is the first buffer that the launch copies in. If it also copies out to it, the buffer holds a
        state such as weights, which no task has just written.
        """
        inner_loop().fill_with_others(self.handle, min(1, self._chip.l2.dirty_share))
        operands = [shape.operand for shape in requests.shapes]
        first = min((operand.buffer for operand in operands if operand.reads), default=None)
        if first is None or any(operand.writes and operand.buffer == first for operand in operands):
            return
        copies = in_even_order(requests, launch, self._chip)
        is_of_first = np.array([operand.buffer == first for operand in operands])[copies.shape]
        self._pass_through(requests, BlockCopies(*(column[is_of_first] for column in copies)))
        self._sectors[first][:, _DIRTY] = self._sectors[first][:, _PRESENT]

    def _pass_through(self, requests: Requests, copies: BlockCopies) -> None:
        """Lets these copies pass through L2, in no time."""
        transfers = self.transfers(requests)
        in_order = requests.for_the_loop(copies, ctypes.addressof(transfers))
        inner_loop().warm(self.handle, ctypes.byref(in_order))

    def _new_transfer(self, shape: CopyShape, in_line: int) -> Transfer:
        operand, cost = shape.operand, transfer_cost(self._chip, shape, in_line)
        sector_count = self._program.buffers[operand.buffer].size_bytes // self._chip.lines.size_bytes + 1
        if operand.buffer not in self._sectors:
            self._sectors[operand.buffer] = np.zeros((sector_count // _WORD_BITS + 1, _WORDS), np.uint64)
        self._pointed_at.append(cost.sector_runs)
        return Transfer(
            size_bytes=cost.size_bytes,
            fetched_bytes=cost.fetched_bytes,
            missed_bytes=cost.missed_bytes,
            hit_cycles=cost.hit_cycles,
            miss_cycles=cost.miss_cycles,
            least_hbm_cycles=cost.least_hbm_cycles,
            turn_cycles=cost.turn_cycles,
            sectors=pointer(self._sectors[operand.buffer]),
            sector_count=sector_count,
            in_line=in_line,
            runs=pointer(cost.sector_runs),
            run_count=len(cost.sector_runs),
            reads=operand.reads,
            writes=operand.writes,
            bypasses_l2=operand.bypasses_l2,
        )
