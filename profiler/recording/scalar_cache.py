"""The cache through which the scalar unit reaches global memory. It starts each block empty."""

from aicprof.profiler.model.chip import Scalar


class ScalarCache:
    def __init__(self, figures: Scalar) -> None:
        self._line_bytes = figures.cache_line_bytes
        self._capacity = figures.cache_bytes // figures.cache_line_bytes
        self._lines: dict[tuple[int, int], None] = {}  # the oldest first
        self._dropped: set[tuple[int, int]] = set()

    def invalidate(self, buffer: int, offset: int, entire: bool) -> None:
        lines = {(buffer, offset // self._line_bytes), *(self._lines if entire else ())}
        self._dropped |= lines
        for line in lines:
            self._lines.pop(line, None)

    def refetches(self, buffer: int, offset: int) -> bool:
        """Whether this is the first read of a line since the kernel invalidated it."""
        if not self._dropped or (line := (buffer, offset // self._line_bytes)) not in self._dropped:
            return False
        self._dropped.remove(line)
        return True

    def misses(self, buffer: int, offset: int) -> bool:
        line = buffer, offset // self._line_bytes
        if line in self._lines:
            return False
        self._lines[line] = None
        if len(self._lines) > self._capacity:
            del self._lines[next(iter(self._lines))]
        return True
