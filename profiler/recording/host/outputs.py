"""Keeps what a program's launches leave in global memory, so that two runs can be compared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aicprof.profiler.recording.dtypes import Array, DType, uint8
from aicprof.profiler.recording.host.streams import Region

MOST_CONTENTS = 8  # of one buffer: the first ones, and the last


class OutputBuffer(NamedTuple):
    """A buffer's content after each launch that changed it. It has none if another process held it.

    It `is_scratch` if it only carries values from one kernel or core to another.
    """

    name: str
    contents: Sequence[Array]
    is_scratch: bool = False


@dataclass
class _History:
    name: str
    contents: list[Array] = field(default_factory=list)
    is_on_device: bool = False
    copied_bytes: int = 0  # how far into it the host has copied back

    def add(self, data: Array) -> None:
        if not (self.contents and np.array_equal(self.contents[-1], data)):
            self.contents[MOST_CONTENTS - 1 :] = []
            self.contents.append(data.copy())


class OutputLog:
    """Buffers are named by their index in the program."""

    def __init__(self) -> None:
        self._written: dict[int, _History] = {}
        self._read: set[int] = set()
        self._types = defaultdict[int, set[DType]](set)

    def viewed_as(self, buffer: int, dtype: DType) -> None:
        self._types[buffer].add(dtype)

    def touched(self, region: Region, data: Array | None, is_on_device: bool) -> None:
        """A launch has read or written this region. `data` are now the bytes of its whole buffer."""
        if not region.writes:
            self._read.add(region.owner)
            return
        history = self._written.setdefault(region.owner, _History(region.name))
        history.is_on_device = is_on_device
        if data is not None:
            history.add(data)

    def left_in(self, buffer: int, array: Array) -> None:
        """Gives the content of a buffer that a launch in another process may have written."""
        if history := self._written.get(buffer):
            self.viewed_as(buffer, array.dtype)
            history.add(np.frombuffer(array.tobytes(), uint8))

    def forget(self, buffer: int) -> None:
        self._written.pop(buffer, None)

    def copied_back(self, buffer: int, end: int) -> None:
        if history := self._written.get(buffer):
            history.copied_bytes = max(history.copied_bytes, end)

    def written_buffers(self) -> tuple[OutputBuffer, ...]:
        """In the order in which they were allocated. A buffer that was used as one type has that type."""
        host_copies_results = any(history.copied_bytes for history in self._written.values())
        buffers = []
        for index, history in sorted(self._written.items()):
            types = self._types[index] - {uint8}  # any buffer may also be passed on as bytes
            dtype = next(iter(types)) if len(types) == 1 else uint8
            contents = [_as(data[: history.copied_bytes or None], dtype) for data in history.contents]
            stays_on_device = host_copies_results and history.is_on_device and not history.copied_bytes
            buffers.append(OutputBuffer(history.name, contents, stays_on_device and index in self._read))
        return tuple(buffers)


def _as(data: Array, dtype: DType) -> Array:
    return data if len(data) % dtype.itemsize or dtype.names else data.view(dtype)
