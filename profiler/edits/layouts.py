"""Where tensors lie within local buffers. One buffer may hold several, and may be larger than they need."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Buffer, Form, Operand


def tensors_in(forms: Iterable[Form], buffers: Sequence[Buffer]) -> dict[int, list[range]]:
    """By local buffer, the rising ranges of offsets that these forms work on. Those that overlap are one."""
    spans = defaultdict[int, set[tuple[int, int]]](set)
    for form in forms:
        for operand in form.operands if form.role is Role.WORK else ():
            if operand.span and buffers[operand.buffer].kind != "global":
                spans[operand.buffer].add((operand.offset, operand.offset + operand.span))
    tensors: dict[int, list[range]] = {}
    for buffer, touched in spans.items():
        merged = tensors[buffer] = []
        for start, stop in sorted(touched):
            if merged and start < merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(stop, merged[-1].stop))
            else:
                merged.append(range(start, stop))
    return tensors


class _Placement(NamedTuple):
    old: range
    new: range


class GrownTensors(NamedTuple):
    """Tensors become `growth` times as large. Without `places`, their offsets grow by as much."""

    growth: float = 1
    places: Mapping[int, Sequence[_Placement]] | None = None

    @classmethod
    def in_place(cls, tensors: Mapping[int, Sequence[range]], growth: float) -> "GrownTensors":
        """Each tensor grows into the unused room behind it. It moves only if the one before it needs that."""
        places = defaultdict[int, list[_Placement]](list)
        for buffer, ranges in tensors.items():
            end = 0
            for old in ranges:
                start = max(old.start, round_up(end, BLOCK_BYTES))
                end = start + ceil(len(old) * growth)
                places[buffer].append(_Placement(old, range(start, end)))
        return cls(growth, dict(places))

    def offset_of(self, operand: Operand) -> int:
        for old, new in (self.places or {}).get(operand.buffer, ()):
            if operand.offset in old:
                return new.start + int((operand.offset - old.start) * self.growth)
        return int(operand.offset * self.growth)

    def size_of(self, index: int, buffer: Buffer) -> int:
        """The bytes that each slot of this buffer then needs."""
        if self.places is None:
            return int(buffer.size_bytes * self.growth)
        return max([buffer.size_bytes, *(place.new.stop for place in self.places.get(index, ()))])


AS_RECORDED = GrownTensors()
