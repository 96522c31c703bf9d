"""What a run without data still computes: the values that may steer the kernel, such as lengths and indices.

A copy from global memory is made only if it brings integers of 32 or 64 bits, or if the settings keep its
buffer. Any other instruction is computed if all its sources were. One that is skipped marks its result
(shadows/uncomputed.py). Nothing passes through the Cube unit unless the settings keep everything.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.dtypes import Array, DType, int32, int64, uint32, uint64
from aicprof.profiler.recording.flows import REGISTER_BYTES
from aicprof.profiler.recording.plans import Plan, Skip
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.shadows.shadow import REGISTERS, Cells, words_of
from aicprof.profiler.recording.shadows.uncomputed import EVERYTHING, mark_of, not_computed
from aicprof.profiler.recording.slots import Slot

_STEERING_TYPES = (int32, uint32, int64, uint64)
_Compute = Callable[[Any], None]


class Steering:
    """The marks of one core. `slots` are that core's, by their buffer.

    `marks` has those of UB, and then those of the registers.
    """

    def __init__(self, recorder: Recorder, slots: Mapping[int, Sequence[Slot]]) -> None:
        self._recorder, self._slots, self._kept = recorder, slots, recorder.settings.kept
        ub_bytes = recorder.chip.memories.ub.size_bytes
        self.marks = np.zeros(ub_bytes + REGISTER_BYTES, np.uint8)
        self.ub, self._registers = self.marks[:ub_bytes], self.marks[ub_bytes:]

    def begin_block(self) -> None:
        self.marks.fill(0)

    def require(self, call: str, needed: Sequence[Cells]) -> None:
        """Raises `NotComputed` unless these elements were computed. With none, everything must have been."""
        if EVERYTHING not in self._kept and (mark := self._mark_among(needed, 0) if needed else EVERYTHING):
            raise not_computed(call, mark)

    def compute_for(self, plan: Plan, global_type: DType | None) -> tuple[_Compute | None, Skip | None]:
        """Returns what stands in for the plan's `compute`, and how that most often skips.

        `global_type` is that of the plan's global tensor.
        """
        compute, operands = plan.compute, plan.form.operands
        if compute is None or EVERYTHING in self._kept:
            return compute, None
        written = [operand for operand in operands if operand.writes]
        if any(self._is_of_cube_unit(operand.buffer) for operand in written):
            return None, None
        results = [flow.into for flow in plan.flows]
        spans = self._spans(written, results)
        skip = self._marker(spans, [operand for operand in written if operand.buffer not in self._slots])
        sources = [cells for flow in plan.flows for cells in flow.sources]
        if not plan.flows:
            sources = [self._span(operand) for operand in operands if operand.reads]
        if constant_mark := self._mark_of_skipped(sources, global_type):
            return lambda value: skip(value, constant_mark), Skip(constant_mark, 0, spans)
        # Nearly all instructions are skipped, and one byte of a source in UB shows that.
        ub = self.ub.data
        first = next((cells.start for cells in sources if cells.buffer in self._slots), None)
        is_global = global_type is not None

        def compute_or_skip(value: Any) -> None:
            offset = value if is_global else 0
            if mark := (first is not None and ub[first]) or self._mark_among(sources, offset):
                skip(value, mark)
                return
            compute(value)
            for cells in results:
                self._words(cells, offset)[..., cells.pick] = 0

        return compute_or_skip, None if first is None else Skip(0, first, spans)

    def _mark_of_skipped(self, sources: Sequence[Cells], global_type: DType | None) -> int:
        """Returns the mark of a source that is never taken, whatever it holds, or 0 if there is none."""
        for cells in sources:
            if self._is_of_cube_unit(cells.buffer):
                return EVERYTHING
            is_global = cells.buffer in self._recorder.uncomputed
            if is_global and global_type not in _STEERING_TYPES and mark_of(cells.buffer) not in self._kept:
                return mark_of(cells.buffer)
        return 0

    def _is_of_cube_unit(self, buffer: int) -> bool:
        """The Cube unit's memories have no marks."""
        return buffer in self._slots and self._recorder.buffers[buffer].memory is not Memory.UB

    def _words(self, cells: Cells, offset: int) -> Array:
        if cells.buffer == REGISTERS:
            return words_of(self._registers, cells)
        if cells.buffer in self._slots:
            return words_of(self.ub, cells)
        return words_of(self._recorder.uncomputed[cells.buffer].settled(), cells, offset)

    def _mark_among(self, sources: Sequence[Cells], offset: int) -> int:
        """Returns one of the marks of these elements, or 0 if they were all computed."""
        for cells in sources:
            if word := int(self._words(cells, offset)[..., cells.pick].max(initial=0)):
                return max(word.to_bytes(cells.itemsize, "little"))
        return 0

    def _span(self, operand: Operand) -> Cells:
        """Returns all the bytes from the operand's first to its last."""
        slots = self._slots.get(operand.buffer)
        start = operand.offset + (slots[operand.slot].address if slots else 0)
        return Cells(operand.buffer, start, (operand.span,))

    def _spans(self, written: Sequence[Operand], results: Sequence[Cells]) -> tuple[tuple[int, int], ...]:
        """The start and size in `marks` of each result: its whole span in UB, or its register."""
        spans = [
            (self._span(operand).start, operand.span) for operand in written if operand.buffer in self._slots
        ]
        spans += [
            (len(self.ub) + cells.start, words_of(self._registers, cells).nbytes)
            for cells in results
            if cells.buffer == REGISTERS
        ]
        return tuple(spans)

    def _marker(
        self, spans: Sequence[tuple[int, int]], global_results: Sequence[Operand]
    ) -> Callable[[Any, int], None]:
        """Returns what marks an instruction's results. It takes what `compute` takes, and the mark."""
        local_results = [self.marks[start : start + size_bytes] for start, size_bytes in spans]
        global_marks = self._recorder.uncomputed

        def mark_results(offset: Any, mark: int) -> None:
            for result in local_results:
                result.fill(mark)
            for operand in global_results:
                global_marks[operand.buffer].mark_later([(operand, offset, mark)])

        return mark_results
