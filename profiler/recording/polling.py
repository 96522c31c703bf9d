"""Cores that wait for each other by reading global memory.

A poll is a read that goes past the scalar unit's cache. A block that polls an element twice and finds
it unchanged gives up its turn, until something that it has polled changes. Each poll that finds
what another block wrote is recorded as a wait for that write, so the timing follows the same order.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.dtypes import Array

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


class Polling:
    """The polls of one launch. Blocks are known by their places, and count their own instructions."""

    def __init__(self) -> None:
        self.writes: dict[int, list[tuple[int, Operand, int]]] = defaultdict(list)
        self.waits: list[tuple[int, int, int, int]] = []  # a block and its poll, then another and its write
        self._examined: dict[tuple[int, int, int, int], int] = {}
        self._seen: dict[int, dict[tuple[int, int], tuple[Array, bytes, int]]] = defaultdict(dict)
        self._idle = 0

    def poll(self, core: Poller, buffer: int, offset: int, polled: Array) -> None:
        """To be called before `polled`, the bytes from `offset` on, are read."""
        seen, own_writes = self._seen[core.place], len(self.writes[core.place])
        if seen.get((buffer, offset), ())[1:] == (polled.tobytes(), own_writes):
            changed = core.pause(lambda: any(now.tobytes() != then for now, then, _ in seen.values()), True)
            self._idle = 0 if changed else self._idle + 1
            if self._idle == _MOST_IDLE_POLLS:
                raise _never_written(core)
            seen.clear()
        seen[buffer, offset] = polled, polled.tobytes(), own_writes
        self._follow_writers(core, buffer, offset, len(polled))

    def wait_until(self, core: Poller, buffer: int, offset: int, size: int, done: Callable[[], bool]) -> None:
        if not done() and not core.pause(done, False):
            raise _never_written(core)
        self._follow_writers(core, buffer, offset, size)

    def _follow_writers(self, core: Poller, buffer: int, offset: int, size_bytes: int) -> None:
        sources = []
        for place, writes in self.writes.items():
            key = core.place, place, buffer, offset
            fresh = () if place == core.place else writes[self._examined.get(key, 0) :]
            self._examined[key] = len(writes)
            for instruction, operand, gm_offset in reversed(fresh):
                if operand.buffer == buffer and _touches(operand, offset - gm_offset, size_bytes):
                    sources.append((place, instruction))
                    break
        if sources:
            core.end_scalar_run()
            core.has_waited()
            self.waits += [(core.place, len(core.forms), *source) for source in sources]
            core.append_here(Form.of(Kind.POLL, Pipe.S))


def _touches(operand: Operand, offset: int, size_bytes: int) -> bool:
    start = offset - operand.offset
    if not -size_bytes < start < operand.span:
        return False
    starts, ends = operand.ranges()
    return bool(((starts < start + size_bytes) & (start < ends)).any())


def _never_written(core: Poller) -> KernelError:
    return KernelError(
        f"deadlock in block {core.block_index}: it polls global memory for a value that no other block will "
        "write. Check the address and the value, and that the workspace starts as zeros"
    )
