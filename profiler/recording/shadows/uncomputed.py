"""Without data, each byte of UB and of global memory has a *mark*, which is 0 if its value is the true one.

Any other mark says what would have to be computed for that: it stands for the global buffer that the value
comes from, or is `EVERYTHING`. The scalar unit must not read a marked byte, as the kernel may branch on it.
"""

from collections.abc import Iterable

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import call_name
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.dtypes import Array

EVERYTHING = 255


class NotComputed(InputError):
    """The kernel needs a value that was skipped. A run whose settings keep `mark` would compute it."""

    mark = EVERYTHING


class GlobalMarks:
    """The marks of one allocation. Few are ever read, so an instruction's are set only when some are."""

    def __init__(self, size_bytes: int) -> None:
        self._marks = np.zeros(size_bytes, np.uint8)  # it takes no memory until it is written
        self._may_have_marks = False
        self._waiting: list[Iterable[tuple[Operand, int, int]]] = []

    def mark_later(self, results: Iterable[tuple[Operand, int, int]]) -> None:
        """Each result of a skipped instruction is its operand, its offset and its mark."""
        self._waiting.append(results)
        self._may_have_marks = True

    def settled(self) -> Array:
        """A mark for each byte. They may be read and written until the next instruction."""
        for results in self._waiting:
            for operand, offset, mark in results:
                shape = operand.repeats, max(operand.starts) + operand.size_bytes
                np.ndarray(shape, np.uint8, self._marks, offset, (operand.stride, 1)).fill(mark)
        self._waiting.clear()
        self._may_have_marks = True
        return self._marks

    def fill(self, start: int, size_bytes: int, mark: int) -> None:
        if mark or self._may_have_marks:
            self.settled()[start : start + size_bytes] = mark


def mark_of(buffer: int) -> int:
    """Returns the mark of the values that come from a global buffer."""
    return min(buffer + 1, EVERYTHING)


def not_computed(call: str, mark: int) -> NotComputed:
    """`call` is a name, or a message that describes the call."""
    error = NotComputed(
        Message(
            "{call} needs a value that was not computed, as --no-data keeps only integers of 32 or 64 bits "
            "and what is made from them: run without --no-data, on a smaller input if necessary",
            call=call,
        )
    )
    error.mark = mark
    return error


def scalar_access(marks: Array, offset: int, size_bytes: int, writes: bool) -> None:
    """A write clears the marks of its bytes. A read of a marked byte raises `NotComputed`."""
    if writes:
        marks[offset : offset + size_bytes] = 0
    elif mark := max(marks.data[offset : offset + size_bytes], default=0):
        raise not_computed(call_name("get_value"), mark)
