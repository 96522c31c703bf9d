"""The engine's side of the table of transitions, which all the cores of a launch share."""

import ctypes
import itertools
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from aicprof.profiler.cpp.process.recall.cells import CellLayout, CellStore
from aicprof.profiler.cpp.process.recall.native import Journal, NativeTransition
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.rewrites import WrittenBuffer
from aicprof.profiler.recording.sites import Site

# A kernel whose calls or states never repeat would fill memory, and lose time, with more than these.
_MOST_TRIES = 256  # for one message
_MOST_MESSAGES = _MOST_TRANSITIONS = 100_000


class Transition(NamedTuple):
    """What C++ leaves to the engine of a remembered call: its line, and what counts on each pass."""

    site: Site
    hazards: Counter[Hazard]
    products: Sequence[Product]


class CallTable:
    """It holds for one kernel. `global_operands` has that operand of each form in it, if it has one.

    `buffers` are the global buffers whose addresses it holds.
    """

    def __init__(self, runtime: ctypes.CDLL) -> None:
        self.runtime, self.journal = runtime, Journal.in_dll(runtime, "aicprof_journal")
        self.transitions: dict[int, Transition] = {}
        self.global_operands: dict[int, Operand] = {}
        self.buffers: set[int] = set()
        self._layout, self._sightings, self.numbers = CellLayout(), Counter[bytes](), itertools.count(1)
        self._watched: set[int] = set()
        self._forget()

    def new_store(self) -> CellStore:
        return CellStore(self._layout)

    def is_worth_learning(self, message: bytes) -> bool:
        """Counts a call that C++ did not know. One that comes only once is not worth the time."""
        if len(self._sightings) == _MOST_MESSAGES:
            self._sightings.clear()
        sightings = self._sightings[message] = self._sightings.get(message, 0) + 1
        return 1 < sightings <= _MOST_TRIES

    def add(self, transition: Transition, native: NativeTransition) -> None:
        """Remembers the call that the engine is answering."""
        if len(self.transitions) == _MOST_TRANSITIONS:
            self._forget()
        self.transitions[native.number] = transition
        self.runtime.aicprof_remember(native.packed())

    def forget_unless_among(self, live_buffers: Container[int]) -> None:
        """Forgets all calls if the host has freed memory that any of them reaches."""
        if not all(buffer in live_buffers for buffer in self.buffers):
            self.buffers.clear()
            self._forget()

    def _forget(self) -> None:
        self.runtime.aicprof_forget_calls()
        self.transitions.clear()
        self._sightings.clear()

    def watch_rewrites(self, buffer: int, written: WrittenBuffer) -> None:
        """Lets C++ note the writes to a buffer that are alone, until the launch ends."""
        if buffer not in self._watched:
            self._watched.add(buffer)
            touched = ctypes.addressof(ctypes.c_char.from_buffer(written.touched))
            self.runtime.aicprof_watch_rewrites(buffer, touched, written.first_values.ctypes.data)

    def end_launch(self) -> None:
        if self._watched:
            self._watched.clear()
            self.runtime.aicprof_forget_rewrites()
