"""Collects the launches of one run into a `Program`."""

import contextlib
import itertools
from array import array
from collections.abc import Callable, Iterator, MutableSequence
from typing import Any, NamedTuple

import numpy as np

from aicprof.profiler.chips import Chip
from aicprof.profiler.hardware import Memory
from aicprof.profiler.program import Buffer, Form, Instructions, Launch, Polls, Program, Rewrites
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.unwritten import Unwritten
from aicprof.profiler.table import Bools


class Allocation(NamedTuple):
    buffer: int
    array: Array  # kept alive, so that no later array takes its id


class Recorder:
    """`locate` gives the user's file and line of the call that is being recorded."""

    def __init__(self, chip: Chip, locate: Callable[[], str], computes: bool = True) -> None:
        self.chip = chip
        self.locate = locate
        self.computes = computes
        self.uncomputed: dict[int, Bools] = {}  # without data: a mark for each byte of each allocation
        self.unwritten: dict[int, Unwritten] = {}  # the allocations that are known not to be filled
        self.launches: list[Launch] = []
        self.polls: list[tuple[int, int]] = []
        self.rewrites: list[int] = []
        self.memory: dict[int, Array] = {}  # the bytes of each allocation
        self.form_column = array("q")
        self.offset_column = array("q")
        self.warnings: dict[str, str] = {}
        self.notes: dict[str, None] = {}
        self._forms: dict[Form, int] = {}
        self._buffers: dict[Buffer, int] = {}
        self._allocations: dict[int, Allocation] = {}
        self._numbers = itertools.count()

    def form_id(self, form: Form) -> int:
        return self._forms.setdefault(form, len(self._forms))

    def buffer_id(self, buffer: Buffer) -> int:
        return self._buffers.setdefault(buffer, len(self._buffers))

    def allocation(self, name: str, whole: Array) -> int:
        """The buffer that stands for a host array. Its address is its number among the allocations."""
        if id(whole) not in self._allocations:
            buffer = Buffer("global", name, Memory.GM, next(self._numbers), whole.nbytes)
            self._allocations[id(whole)] = Allocation(self.buffer_id(buffer), whole)
            self.memory[self.buffer_id(buffer)] = whole.reshape(-1, order="A").view(np.uint8)
            if not self.computes:
                self.uncomputed[self.buffer_id(buffer)] = np.zeros(whole.nbytes, bool)
        return self._allocations[id(whole)].buffer

    def release(self, whole: Array) -> None:
        """To be called for an allocation that no launch will use again."""
        if (allocation := self._allocations.pop(id(whole), None)) is not None:
            self.uncomputed.pop(allocation.buffer, None)
            self.unwritten.pop(allocation.buffer, None)
            del self.memory[allocation.buffer]

    def warn(self, message: str) -> None:
        """Keeps the first warning for each line."""
        self.warnings.setdefault(self.locate(), message)

    def note(self, message: str) -> None:
        """A limit of the model that this run has met, wherever that was."""
        self.notes[message] = None

    def remarks(self) -> tuple[str, ...]:
        return (*(f"{location}: {message}" for location, message in self.warnings.items()), *self.notes)

    def program(self, auto_sync: bool, warm_l2: bool) -> Program:
        instructions = Instructions(form=np.array(self.form_column), gm_offset=np.array(self.offset_column))
        polls = Polls(instruction=[poll for poll, _ in self.polls], write=[write for _, write in self.polls])
        forms, buffers = tuple(self._forms), tuple(self._buffers)
        rewrites = Rewrites(instruction=self.rewrites) if self.computes else None
        return Program(
            tuple(self.launches), instructions, forms, buffers, auto_sync, warm_l2, polls, rewrites
        )

    @contextlib.contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Forgets the launches that are recorded within it, and puts global memory back."""
        arrays = [each.array for each in self._allocations.values()]
        arrays += [*self.uncomputed.values(), *(each.written for each in self.unwritten.values())]
        saved = [each.copy() for each in arrays]
        logs: tuple[MutableSequence[Any], ...] = (
            self.launches,
            self.polls,
            self.rewrites,
            self.form_column,
            self.offset_column,
        )
        lengths, forms = [len(log) for log in logs], dict(self._forms)
        yield
        for now, then in zip(arrays, saved, strict=True):
            now[...] = then
        for log, length in zip(logs, lengths, strict=True):
            del log[length:]
        self._forms = forms
