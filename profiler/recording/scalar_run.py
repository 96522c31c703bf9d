"""Element reads and writes that follow each other, merged into one instruction."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.spelling import Spelt, call_name, worded
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.scalar_cache import ScalarCache
from aicprof.profiler.recording.sites import Site

_MOST_POLLS = 100_000


class ScalarRun:
    """Keeps the range of bytes read, and of bytes written, in each slot."""

    def __init__(self, site: Site, parent: str, cache: ScalarCache) -> None:
        self.site, self.parent, self._cache = site, parent, cache
        self._accesses = self._writes = self._misses = 0
        self._ranges: dict[tuple[int, int, bool], list[int]] = {}  # from, to, and whether with no gap
        self._polled, self._polls = (0, 0, 0), 0

    def touch(
        self,
        buffer: int,
        slot: int,
        offset: int,
        size_bytes: int,
        writes: bool,
        accesses: int = 1,
        gaps: bool = False,
    ) -> None:
        self._accesses += accesses
        self._writes += accesses * writes
        known = self._ranges.get((buffer, slot, writes))
        if known is None:
            self._ranges[buffer, slot, writes] = [offset, offset + size_bytes, True]
            return
        if gaps:
            known[2] = False
        if offset < known[0]:
            if offset + size_bytes < known[0]:
                known[2] = False
            known[0] = offset
        if offset + size_bytes > known[1]:
            if offset > known[1]:
                known[2] = False
            known[1] = offset + size_bytes

    def touch_global(self, buffer: int, offset: int, size_bytes: int, writes: bool) -> None:
        self.touch(buffer, 0, offset, size_bytes, writes)
        self._polls = (
            self._polls + 1 if not writes and self._polled == (buffer, offset, self._accesses - 1) else 0
        )
        self._polled = buffer, offset, self._accesses
        if self._polls == _MOST_POLLS:
            raise KernelError(
                worded(
                    "this reads one global element {} times in a row, as if waiting for another core. "
                    "The scalar unit's cache would give the same value for ever: call {} before each read, "
                    "or use {} or {}",
                    f"{_MOST_POLLS:,}",
                    Spelt("invalidate_cache", "DataCacheCleanAndInvalid"),
                    call_name("cross_core_wait_flag"),
                    call_name("sync_all"),
                )
            )
        self._misses += self._cache.misses(buffer, offset)

    def form(self) -> Form:
        operands = tuple(
            Operand(
                "dst" if writes else "src",
                buffer,
                slot,
                low,
                high - low,
                high - low,
                reads=not writes,
                writes=writes,
                dense=bool(dense),
            )
            for (buffer, slot, writes), (low, high, dense) in self._ranges.items()
        )
        return Form.of(
            Kind.SCALAR,
            Pipe.S,
            operands=operands,
            misses=self._misses,
            elements=self._accesses,
            writes=self._writes,
        )
