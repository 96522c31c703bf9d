"""Notices a kernel that reads global memory which neither the host nor a kernel has written."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.dtypes import Array


class Unwritten:
    """Watches one allocation, which starts as zeros. It warns once."""

    def __init__(self, name: str, data: Array, warn: Callable[[str], None]) -> None:
        self._name, self._data, self._warn = name, data, warn
        self.written = np.zeros(len(data), bool)
        self._warned = False

    def watching(self, operand: Operand, compute: Callable[[Any], None] | None) -> Callable[[int], None]:
        def watched(offset: int) -> None:
            self.access(offset, operand.size_bytes, operand.reads, operand.repeats, operand.stride)
            if compute is not None:
                compute(offset)

        return watched

    def access(self, offset: int, size_bytes: int, reads: bool, rows: int = 1, stride: int = 0) -> None:
        if reads and self._warned:
            return
        shape, strides = (rows, size_bytes), (stride, 1)
        written = np.ndarray(shape, bool, self.written, offset, strides)
        if not reads:
            written.fill(True)
        elif not written.all():
            # A store through a plain pointer is not recorded, and shows only in the data.
            if np.ndarray(shape, np.uint8, self._data, offset, strides)[~written].any():
                return
            row, within = divmod(int(written.argmin()), size_bytes)
            self._warned = True
            self._warn(
                f"this reads global memory that nothing wrote, at byte {offset + row * stride + within} of "
                f"{self._name}. Here it holds zeros, but on a chip it can hold any value. "
                "If it should come from a file, "
                "check that the program could read that"
            )
