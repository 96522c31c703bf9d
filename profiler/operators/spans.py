"""The caller's arrays as the buffers of a launch, and what the kernel leaves in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.toolchain.sources import Sources
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Program
from aicprof.profiler.operators import launcher, results
from aicprof.profiler.operators.interface.call_values import CallValues
from aicprof.profiler.operators.launcher import GlobalBuffer
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording, Settings


@dataclass
class Span:
    """A range of the caller's memory. It holds one array, or several that overlap, at `offsets` by name."""

    start: int
    end: int
    offsets: dict[str, int]

    @property
    def name(self) -> str:
        """The name of its buffer in a trace."""
        return " and ".join(self.offsets)

    @property
    def memory(self) -> Array:
        """A view of its bytes."""
        return np.asarray(self)

    @property
    def __array_interface__(self) -> dict[str, object]:
        size_bytes = self.end - self.start
        return {"version": 3, "data": (self.start, False), "typestr": "|u1", "shape": (size_bytes,)}


class ArrayBuffers:
    """`addresses` has the place of each array's buffer in the launch, and its offset within that."""

    def __init__(self, arrays: Mapping[str, Array], first_place: int = 0) -> None:
        self._arrays, self._spans = arrays, _spans(arrays)
        self.addresses = {
            name: (place, offset)
            for place, span in enumerate(self._spans, first_place)
            for name, offset in span.offsets.items()
        }

    @property
    def buffers(self) -> list[GlobalBuffer]:
        return [
            GlobalBuffer(span.name, span.end - span.start, span.memory.tobytes(), is_result=True)
            for span in self._spans
        ]

    def copies(self) -> dict[str, Array]:
        """They have the same strides, and overlap in the same way."""
        copies: dict[str, Array] = {}
        for span in self._spans:
            memory = span.memory.copy()
            for name, offset in span.offsets.items():
                array = self._arrays[name]
                copies[name] = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
        return copies

    def launch(
        self,
        sources: Sources,
        defines: Mapping[str, object],
        blocks: int,
        buffers: Sequence[GlobalBuffer],
        chip: Chip,
        settings: Settings,
        timeout_s: float,
    ) -> Recording:
        """As `launcher.launch`, where the results are those of these arrays. They are changed in place."""
        recording, left = launcher.launch(sources, defines, blocks, buffers, chip, settings, timeout_s)
        for span, result in zip(self._spans, left.values(), strict=True):
            if result.marks is not None:
                hazards = results.unwritten_in(span.name, result.marks, result.origins, "byte")
                recording = results.with_hazards(recording, [*hazards])
            if settings.computes:
                _copy_back(result.data, span, self._arrays)
        sizes_bytes = {buffer.name: buffer.size_bytes for buffer in buffers}
        return recording._replace(
            warnings=(*recording.warnings, *results.past_ends(recording.program, sizes_bytes))
        )


def values_of_launch(
    program: Program, given: Mapping[str, object], after: Mapping[str, object]
) -> CallValues:
    """The outputs are the arrays that the kernel wrote. It ran on `after`, which were copies of `given`."""
    written = {
        program.buffers[operand.buffer].name
        for form in program.forms
        for operand in program.global_operands(form)
        if operand.writes
    }
    outputs, untouched = {}, {}
    for name, before in given.items():
        if isinstance(before, np.ndarray) and isinstance(array := after[name], np.ndarray):
            if name in written or before.tobytes() != array.tobytes():
                outputs[name] = array
            else:
                untouched[name] = array
    return CallValues(given, outputs, untouched)


def _spans(arrays: Mapping[str, Array]) -> list[Span]:
    """The memory of the arrays, in the order of the arguments. Arrays that overlap share a span."""
    spans: list[Span] = []
    for (start, end), name in sorted((byte_bounds(array), name) for name, array in arrays.items()):
        if not spans or start >= spans[-1].end:
            spans.append(Span(start, end, {}))
        span = spans[-1]
        span.end = max(span.end, end)
        span.offsets[name] = start - span.start
    places = {name: place for place, name in enumerate(arrays)}
    return sorted(spans, key=lambda span: min(places[name] for name in span.offsets))


def _copy_back(data: Array, span: Span, arrays: Mapping[str, Array]) -> None:
    """Puts the bytes that the kernel left into the caller's arrays."""
    if np.array_equal(span.memory, data):
        return
    for name in span.offsets:
        if not arrays[name].flags.writeable:
            raise InputError(
                Message("the kernel writes to {name}, which is read-only: give a copy", name=name)
            )
    span.memory[:] = data
