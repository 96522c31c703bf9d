"""Cores that wait for each other by reading global memory.

A poll is a read that goes past the scalar unit's cache. A block that polls an element twice and finds
it unchanged gives up its turn, until something that it has polled changes. Each poll that finds
what another block wrote is recorded as a wait for that write, so the timing follows the same order.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, Protocol

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.global_writes import GlobalWrites

_MOST_IDLE_POLLS = 20_000


class Poller(Protocol):
    """What polling needs of a core."""

    place: int
    block_index: int
    forms: "array[int]"

    def pause(self, is_ready: Callable[[], bool], may_go_on: bool) -> bool: ...
    def end_scalar_run(self) -> None: ...
    def has_waited(self) -> None: ...
    def append_here(self, form: Form) -> None: ...


class PollWait(NamedTuple):
    """The instruction `poll` of the block `reader` saw the instruction `write` of the block `writer`."""

    reader: int
    poll: int
    writer: int
    write: int


class _Seen(NamedTuple):
    """What a block found at its last poll of an element."""

    memory: Array  # a view on the element
    value: bytes
    own_writes: int  # how many writes the block had made by then

    def has_changed(self) -> bool:
        return self.memory.tobytes() != self.value


class Polling:
    """The polls of one launch. Blocks are known by their places, and count their own instructions."""

    def __init__(self, writes: GlobalWrites) -> None:
        self._writes = writes
        self.waits: list[PollWait] = []
        # By reader, buffer and offset: how many of the writes to that buffer were looked at.
        self._examined: dict[tuple[int, int, int], int] = {}
        self._seen: dict[int, dict[tuple[int, int], _Seen]] = defaultdict(dict)  # by block; buffer and offset
        self._idle_polls = 0

    def poll(self, core: Poller, buffer: int, offset: int, polled: Array) -> None:
        """To be called before `polled`, the bytes from `offset` on, are read."""
        seen, own_writes = self._seen[core.place], self._writes.counts[core.place]
        last = seen.get((buffer, offset))
        if last is not None and last.value == polled.tobytes() and last.own_writes == own_writes:
            changed = core.pause(
                lambda: any(element.has_changed() for element in seen.values()), may_go_on=True
            )
            self._idle_polls = 0 if changed else self._idle_polls + 1
            if self._idle_polls == _MOST_IDLE_POLLS:
                raise _never_written(core)
            seen.clear()
        seen[buffer, offset] = _Seen(polled, polled.tobytes(), own_writes)
        self._follow_writers(core, buffer, offset, len(polled))

    def wait_until(self, core: Poller, buffer: int, offset: int, size: int, done: Callable[[], bool]) -> None:
        """For a library call that polls `size` bytes until `done` is true."""
        if not done() and not core.pause(done, may_go_on=False):
            raise _never_written(core)
        self._follow_writers(core, buffer, offset, size)

    def _follow_writers(self, core: Poller, buffer: int, offset: int, size_bytes: int) -> None:
        """Records a wait for each other block's latest write to these bytes, unless it was seen before."""
        key, writes = (core.place, buffer, offset), self._writes.to(buffer)
        latest: dict[int, int] = {}  # an instruction, by the place of its block
        for write in reversed(writes[self._examined.get(key, 0) :]):
            if write.instruction is None or write.place == core.place or write.place in latest:
                continue
            if _touches(write.operand, offset - write.offset, size_bytes):
                latest[write.place] = write.instruction
        self._examined[key] = len(writes)
        if latest:
            core.end_scalar_run()
            core.has_waited()
            self.waits += [
                PollWait(core.place, len(core.forms), writer, latest[writer]) for writer in sorted(latest)
            ]
            core.append_here(Form.of(Kind.POLL, Pipe.S))


def _touches(operand: Operand, offset: int, size_bytes: int) -> bool:
    start = offset - operand.offset
    if not -size_bytes < start < operand.span:
        return False
    starts, ends = operand.ranges()
    return bool(((starts < start + size_bytes) & (start < ends)).any())


def _never_written(core: Poller) -> KernelError:
    return KernelError(
        Message(
            "deadlock in block {block}: it polls global memory for a value that no other block will write. "
            "Check the address and the value, and that the workspace starts as zeros",
            block=core.block_index,
        )
    )
