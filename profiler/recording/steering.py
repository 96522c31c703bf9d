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
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.shadows.shadow import REGISTERS, Cells, words_of
from aicprof.profiler.recording.shadows.uncomputed import EVERYTHING, mark_of, not_computed
from aicprof.profiler.recording.slots import Slot

_STEERING_TYPES = (int32, uint32, int64, uint64)
_Marker = Callable[[Any, int], None]  # takes what the plan's `compute` takes, and the mark


class Steering:
    """The marks of one core. `slots` are that core's, by their buffer."""

    def __init__(self, recorder: Recorder, slots: Mapping[int, Sequence[Slot]]) -> None:
        self._recorder, self._slots, self._kept = recorder, slots, recorder.settings.kept
        self.ub = np.zeros(recorder.chip.memories.ub.size_bytes, np.uint8)
        self._registers = np.zeros(REGISTER_BYTES, np.uint8)

    def begin_block(self) -> None:
        self.ub.fill(0)
        self._registers.fill(0)

    def require(self, call: str, needed: Sequence[Cells]) -> None:
        """Raises `NotComputed` unless these elements were computed. With none, everything must have been."""
        if EVERYTHING not in self._kept and (mark := self._mark_among(needed, 0) if needed else EVERYTHING):
            raise not_computed(call, mark)

    def compute_for(self, plan: Plan, global_type: DType | None) -> Callable[[Any], None] | None:
        """Returns what stands in for the plan's `compute`. `global_type` is that of its global tensor."""
        compute, operands = plan.compute, plan.form.operands
        if compute is None or EVERYTHING in self._kept:
            return compute
        results = [flow.into for flow in plan.flows]
        markers = [self._marker(operand) for operand in operands if operand.writes]
        markers += (self._register_marker(cells) for cells in results if cells.buffer == REGISTERS)
        if None in markers:  # the result lies in a memory of the Cube unit
            return None
        sources = [cells for flow in plan.flows for cells in flow.sources]
        if not plan.flows:
            sources = [self._span(operand) for operand in operands if operand.reads]

        def skip(value: Any, mark: int) -> None:
            for marker in filter(None, markers):
                marker(value, mark)

        if constant_mark := self._mark_of_skipped(sources, global_type):
            return lambda value: skip(value, constant_mark)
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

        return compute_or_skip

    def _mark_of_skipped(self, sources: Sequence[Cells], global_type: DType | None) -> int:
        """Returns the mark of a source that is never taken, whatever it holds, or 0 if there is none."""
        for cells in sources:
            if self._marks(cells.buffer) is None:
                return EVERYTHING
            is_global = cells.buffer in self._recorder.uncomputed
            if is_global and global_type not in _STEERING_TYPES and mark_of(cells.buffer) not in self._kept:
                return mark_of(cells.buffer)
        return 0

    def _marks(self, buffer: int) -> Array | None:
        """Returns the marks of the memory in which the buffer lies. The Cube unit's memories have none."""
        if buffer == REGISTERS:
            return self._registers
        if buffer not in self._slots:
            return self._recorder.uncomputed[buffer]
        return self.ub if self._recorder.buffers[buffer].memory is Memory.UB else None

    def _words(self, cells: Cells, offset: int) -> Array:
        marks = self._marks(cells.buffer)
        assert marks is not None
        return words_of(marks, cells, offset if cells.buffer in self._recorder.uncomputed else 0)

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

    def _marker(self, operand: Operand) -> _Marker | None:
        """Returns what marks the operand: its rows in global memory, or its whole span in UB."""
        if (marks := self._marks(operand.buffer)) is None:
            return None
        if operand.buffer in self._slots:
            start = self._span(operand).start
            span = marks[start : start + operand.span]
            return lambda _, mark: span.fill(mark)
        shape, strides = (operand.repeats, max(operand.starts) + operand.size_bytes), (operand.stride, 1)
        return lambda offset, mark: np.ndarray(shape, np.uint8, marks, offset, strides).fill(mark)

    def _register_marker(self, cells: Cells) -> _Marker:
        register = words_of(self._registers, cells).view(np.uint8)
        return lambda _, mark: register.fill(mark)
