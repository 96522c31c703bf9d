"""Carries the shadow of each instruction's sources to its result.

An operation gives its *flows*: the elements that it writes, those that it reads, and a *rule* that says which
of the first are unwritten when some of the second are.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards.wording import described
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.program import Buffer
from aicprof.profiler.model.table import Bools
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.shadows.shadow import REGISTERS, UNTOUCHED, WRITTEN, Cells, Shadow, words_of
from aicprof.profiler.recording.shadows.unwritten import Origin
from aicprof.profiler.recording.shadows.unwritten_number import UnwrittenNumber, origin_of, value_of

# The registers that carry values from one call to another.
COMPARED = Cells(REGISTERS, 0, (16,))
REDUCED = Cells(REGISTERS, 16, (1,))
COUNTED = Cells(REGISTERS, 17, (1,))  # how many elements GatherMask or MrgSort took
EXTREME = Cells(REGISTERS, 18, (1,))  # of all the repeats of a maximum or minimum
REGISTER_BYTES = 19


class ScalarArgument(NamedTuple):
    """The scalar argument of a call."""

    value: Any
    is_unwritten: bool


# A rule takes the scalar, and then an array for each source. An array has a word for each element, whose bits
# are 1 where unwritten. The rule returns such words for the result, or a boolean for each element.
Rule = Callable[..., Any]


def by_lane(scalar: ScalarArgument, *sources: Any) -> Any:
    """The usual rule: an element is unwritten if the scalar is, or the same element of any source."""
    unwritten: Any = np.bool_(scalar.is_unwritten)
    for source in sources:
        unwritten = unwritten | (source != 0)
    return unwritten


def moved(move: Callable[[Array], Array] = np.asarray) -> Rule:
    """The rule of a call that only moves bits, as `move` does."""
    return lambda _, source: move(source)


class Flow(NamedTuple):
    """The elements `into` are computed from `sources`."""

    into: Cells
    sources: tuple[Cells, ...] = ()
    rule: Rule = by_lane


class _SourceShadow(NamedTuple):
    """The shadow of the elements that a flow reads from one source."""

    unwritten: Array  # a word for each element, whose bits are 1 where unwritten
    origins: Array  # a number for each byte

    @property
    def unwritten_bytes(self) -> Bools:
        is_unwritten: Bools = _bytes(self.unwritten) != 0
        return is_unwritten


class _Part(NamedTuple):
    """The bytes of one source that have one origin. With no source, it is the scalar."""

    source: int | None
    origin: int


class CoreShadows:
    """The shadows that one core reaches: of its own memories, and of global memory.

    `changes` grows whenever bytes of its own memories become unwritten.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._run = recorder, recorder.unwritten
        self.kernel, self.changes = "", 0
        self.memories: dict[Memory, Shadow] = {}
        self._local = {REGISTERS: Shadow(REGISTER_BYTES)}

    def begin_block(self, kernel: str) -> None:
        self.kernel = kernel
        self.changes += 1
        for shadow in self.memories.values():
            shadow.planes.fill(0)
        self._local[REGISTERS].bits.fill(WRITTEN)

    def of_memory(self, memory: Memory) -> Shadow:
        if memory not in self.memories:
            self.memories[memory] = Shadow(self._recorder.chip.memory(memory).size_bytes)
        return self.memories[memory]

    def declare(self, buffer_id: int, buffer: Buffer) -> None:
        self._local[buffer_id] = self.of_memory(buffer.memory)

    def carrier(self, flows: Sequence[Flow], call: str) -> Callable[[Any, int], None]:
        """Returns the function to call before each instruction of a plan, with its scalar and global offset.

        Once all the plan's local elements are written, it is *settled*: they stay written until `changes`
        grows, and need not be looked at again.
        """
        buffers = {cells.buffer for flow in flows for cells in (flow.into, *flow.sources)}
        global_buffers = buffers - self._local.keys()
        watched, settled_at = self._run.shadows.keys(), -1

        def carry(scalar: Any, offset: int) -> None:
            nonlocal settled_at
            is_settled = settled_at == self.changes and origin_of(scalar) is None
            if is_settled and watched.isdisjoint(global_buffers):
                return
            all_written = True
            for flow in flows:
                all_written &= self.carry(flow, call, scalar, offset, is_settled and all_written)
            settled_at = self.changes if all_written else -1

        return carry

    def carry(
        self, flow: Flow, call: str, scalar: Any = None, offset: int = 0, settled: bool = False
    ) -> bool:
        """Updates the shadow of a flow's result, and returns whether all its sources are written.

        With `settled`, its local elements are known to be written.
        """
        into = flow.into
        sources = (cells for cells in flow.sources if not (settled and cells.buffer in self._local))
        if origin_of(scalar) is not None or not all(self._is_written(cells, offset) for cells in sources):
            self._spread(flow, call, scalar, offset)
            return False
        if not (settled and into.buffer in self._local) and (shadow := self._shadow(into.buffer)):
            bits = words_of(shadow.bits, into, self._offset(into, offset))
            bits[..., into.pick] = _all_ones(into.itemsize)
        return True

    def origin_in(self, cells: Cells, call: str) -> int | None:
        """The origin of the first unwritten byte among some that the current line reads, if there is one."""
        if not self._recorder.computes or self._is_written(cells, 0):
            return None
        source = self._read(cells, 0)
        return int(source.origins[source.unwritten_bytes][0]) or self._new_origin(cells, 0, call)

    def read_element(self, buffer: int, start: int, size_bytes: int, call: str) -> int | None:
        """As `origin_in`, but quicker for the one element that the scalar unit reads."""
        shadow = self._shadow(buffer)
        if shadow is None or min(shadow.bits.data[start : start + size_bytes]) == WRITTEN:
            return None
        return self.origin_in(Cells(buffer, start, (size_bytes,)), call)

    def is_partly_written(self, buffer: int, start: int, size_bytes: int) -> bool:
        shadow = self._shadow(buffer)
        return shadow is None or any(shadow.bits.data[start : start + size_bytes])

    def first_unwritten_bit(self, rows: Cells, width: int, call: str) -> tuple[int | None, int]:
        """Finds the first unwritten bit among the first `width` bits of each row of bytes.

        Returns its origin, or None if there is no such bit, and how many bits come before it.
        """
        source = self._read(rows, 0)
        unwritten = np.unpackbits(source.unwritten, axis=1, count=width, bitorder="little")
        first = int(unwritten.argmax())
        row, bit = divmod(first, width)
        if not unwritten[row, bit]:
            return None, unwritten.size
        return int(source.origins[row, bit // 8]) or self._new_origin(rows, 0, call), first

    def number(self, value: Any, register: Cells) -> Any:
        """The value that the scalar unit reads from a register, marked if the register is unwritten."""
        origin = self.origin_in(register, "")
        return value if origin is None else UnwrittenNumber(value, origin, self._run)

    def require(self, cells: Cells, call: str, use: Message) -> None:
        """Reports a hazard unless all these elements are written. `use` is as in `Origin.hazard`."""
        if (origin := self.origin_in(cells, call)) is not None:
            self._run.is_used(origin, use)

    def store(self, buffer: int, start: int, size_bytes: int, origin: int | None) -> None:
        """The scalar unit writes a number, which is itself unwritten if it has an origin."""
        shadow = self._shadow(buffer) if origin is None else self._for_unwritten(buffer)
        if shadow:
            shadow.store(start, size_bytes, origin)

    def spoil(self, cells: Cells) -> None:
        """Marks elements as never written, for a call that leaves undefined values in them."""
        for plane in self._for_unwritten(cells.buffer).planes:
            words_of(plane, cells)[..., cells.pick] = 0

    def _shadow(self, buffer: int) -> Shadow | None:
        """None for a global buffer that is wholly written."""
        return self._local.get(buffer) or self._run.shadows.get(buffer)

    def _for_unwritten(self, buffer: int) -> Shadow:
        """The shadow of a buffer in which bytes are about to become unwritten."""
        if buffer in self._local:
            self.changes += 1
            return self._local[buffer]
        return self._run.watch(buffer, len(self._recorder.memory[buffer]), is_written=True)

    def _offset(self, cells: Cells, offset: int) -> int:
        return 0 if cells.buffer in self._local else offset

    def _is_written(self, cells: Cells, offset: int) -> bool:
        if (shadow := self._shadow(cells.buffer)) is None:
            return True
        bits = words_of(shadow.bits, cells, self._offset(cells, offset))[..., cells.pick]
        return not bits.size or bool(np.minimum.reduce(bits, None) == _all_ones(cells.itemsize))

    def _read(self, cells: Cells, offset: int) -> _SourceShadow:
        if (shadow := self._shadow(cells.buffer)) is None:
            zeros = np.zeros(cells.addresses().shape, f"u{cells.itemsize}")
            return _SourceShadow(zeros, _bytes(zeros))
        offset = self._offset(cells, offset)
        bits, origins = (words_of(plane, cells, offset)[..., cells.pick] for plane in shadow.planes)
        return _SourceShadow(np.invert(bits, order="C"), _bytes(origins))

    def _spread(self, flow: Flow, call: str, scalar: Any, offset: int) -> None:
        """Updates the shadow of the result of a flow that has some unwritten source."""
        into, sources = flow.into, [self._read(cells, offset) for cells in flow.sources]
        into_offset, word = self._offset(into, offset), np.dtype(f"u{into.itemsize}")

        def unwritten_result(scalar_is_unwritten: bool, words: Sequence[Array]) -> Array:
            result = np.asarray(flow.rule(ScalarArgument(value_of(scalar), scalar_is_unwritten), *words))
            if result.dtype == bool:
                result = result * word.type(_all_ones(into.itemsize))  # a word of ones for each True
            return result

        def origin_of_part(part: _Part) -> int:
            if part.source is None or part.origin != UNTOUCHED:
                return part.origin
            goes_out = into.buffer not in self._local
            return self._new_origin(flow.sources[part.source], offset, call, goes_out)

        result = unwritten_result(origin_of(scalar) is not None, [source.unwritten for source in sources])
        if result.any():
            origins = words_of(self._for_unwritten(into.buffer).origins, into, into_offset)
            parts = [*_parts(sources, scalar)]
            if len(parts) == 1:
                in_every_byte = _all_ones(into.itemsize) // WRITTEN  # 0x0101...
                origins[..., into.pick] = origin_of_part(parts[0]) * in_every_byte
            else:
                # The rule is asked for each part alone, to find which bytes of the result come from it.
                shape = origins[..., into.pick].shape
                unexplained = _bytes(np.broadcast_to(result, shape)) != 0
                numbers = np.zeros(unexplained.shape, np.uint8)
                for part in parts:
                    alone = unwritten_result(part.source is None, _only(part, sources))
                    from_part = unexplained & (_bytes(np.broadcast_to(alone, shape)) != 0)
                    if from_part.any():
                        numbers[from_part] = origin_of_part(part)
                        unexplained &= ~from_part
                if unexplained.any():
                    numbers[unexplained] = origin_of_part(parts[0])
                origins[..., into.pick] = numbers.view(word)
        if shadow := self._shadow(into.buffer):
            words_of(shadow.bits, into, into_offset)[..., into.pick] = ~result

    def _new_origin(self, cells: Cells, offset: int, call: str, goes_out: bool = False) -> int:
        """Makes the current line the origin of the bytes among `cells` that nothing has stored to."""

        def describe() -> Origin:
            buffer, site = self._recorder.buffers[cells.buffer], self._recorder.site()
            source = self._read(cells, offset)
            untouched = (source.unwritten_bytes & (source.origins == UNTOUCHED)).ravel()
            element, within = divmod(int(untouched.argmax()), cells.itemsize)
            address = int(cells.addresses().ravel()[element]) + within
            is_global = buffer.memory is Memory.GM
            byte = address + offset if is_global else address - _slot_address(buffer, cells.start)
            is_past_the_end = not is_global and byte >= buffer.size_bytes
            if is_past_the_end:
                what = Message(
                    "{call} reads past the end of {buffer}, which has {size_bytes:,} B. Nothing was written "
                    "there, first at byte {byte:,}.",
                    call=call,
                    buffer=described(buffer),
                    size_bytes=buffer.size_bytes,
                    byte=byte,
                )
            else:
                what = Message(
                    "{call} reads {buffer} where nothing was written, first at byte {byte:,}.",
                    call=call,
                    buffer=described(buffer),
                    byte=byte,
                )
            return Origin(
                self.kernel,
                site.location,
                site.callers,
                what,
                is_global,
                is_copy_out=goes_out and not is_global,
                is_past_the_end=is_past_the_end,
            )

        return self._run.origin_here(cells.buffer, describe)


def _slot_address(buffer: Buffer, address: int) -> int:
    """The start of the buffer's slot that holds this address, or of the nearest slot."""
    slot = (address - buffer.address) // max(1, buffer.size_bytes)
    return buffer.address + min(max(0, slot), buffer.count - 1) * buffer.size_bytes


def _all_ones(itemsize: int) -> int:
    return (1 << 8 * itemsize) - 1


def _bytes(words: Array) -> Array:
    return np.ascontiguousarray(words).view(np.uint8)


def _parts(sources: Sequence[_SourceShadow], scalar: Any) -> Iterator[_Part]:
    """The unwritten parts of a flow's inputs. Those with an origin come first, as they were read earlier."""
    parts = []
    for index, source in enumerate(sources):
        origins = source.origins[source.unwritten_bytes]
        if len(origins):
            distinct = origins[:1] if origins.min() == origins.max() else np.flatnonzero(np.bincount(origins))
            parts += [_Part(index, origin) for origin in distinct.tolist()]
    yield from sorted(parts, key=lambda part: part.origin == UNTOUCHED)
    if (origin := origin_of(scalar)) is not None:
        yield _Part(None, origin)


def _only(part: _Part, sources: Sequence[_SourceShadow]) -> list[Array]:
    """The words of each source, as they would be if only this part were unwritten."""
    words = []
    for index, source in enumerate(sources):
        if index == part.source:
            own_bytes = np.where(source.origins == part.origin, _bytes(source.unwritten), np.uint8(0))
            words.append(np.ascontiguousarray(own_bytes).view(source.unwritten.dtype))
        else:
            words.append(np.zeros_like(source.unwritten))
    return words
