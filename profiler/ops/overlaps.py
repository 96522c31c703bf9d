"""Operands of one instruction that share bytes.

The reference allows a result to lie exactly on its source. Anything else is undefined, but kernels in
production rely on one more case: the result only replaces what the instruction has read already.
"""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.program import Operand
from aicprof.profiler.model.table import Floats, Ints
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.tensors import LocalTensor

PAGE = "General constraints, on overlapping addresses"


class Elements(NamedTuple):
    """The addresses of an operand's elements, in the instruction's order, and the repeat of each."""

    address: Ints
    size_bytes: int
    repeat: Ints

    def each_byte(self) -> tuple[Ints, Ints, Floats]:
        """Its address, its repeat, and how far the instruction has come with it."""
        address = np.add.outer(self.address, np.arange(self.size_bytes)).ravel()
        progress = np.arange(len(self.address)) / len(self.address)
        return address, self.repeat.repeat(self.size_bytes), progress.repeat(self.size_bytes)


def may_meet(one: int, its_span: int, other: int, span: int) -> bool:
    return one < other + span and other < one + its_span


def check_overlap(
    op: str, name: str, dst: Elements, src: Elements, by_lane: bool, may_chain: bool = False
) -> None:
    """Unless it works `by_lane`, a repeat has read all that it needs before it writes."""
    (written, write_repeat, write_progress), (read, read_repeat, read_progress) = (
        dst.each_byte(),
        src.each_byte(),
    )
    order = np.argsort(written, kind="stable")
    first = order[np.searchsorted(written, read, sorter=order).clip(max=len(order) - 1)]
    meets, core = written[first] == read, current_core()
    one_repeat = meets & (write_repeat[first] == read_repeat)
    is_fed = meets & (write_repeat[first] < read_repeat) & (not may_chain)
    if by_lane:
        is_fed |= one_repeat & (write_progress[first] < read_progress)
    if is_fed.any():
        widens = by_lane and dst.size_bytes > src.size_bytes
        core.report(
            "overlap",
            f"{core.parent or op} overwrites bytes of {name} before it has read them, as dst overlaps {name}"
            f"{' and has wider elements' * widens}. The result is undefined on the chip.",
            "Give dst a buffer of its own."
            if widens
            else f"Give dst a buffer of its own, or exactly the bytes of {name}.",
            PAGE,
        )
    elif by_lane and not core.parent and (one_repeat & (write_progress[first] != read_progress)).any():
        core.report(
            "discouraged",
            f"{op} has a dst that overlaps {name} in part. The reference does not allow that, "
            "though nothing is "
            "overwritten before it is read.",
            "To be safe, give dst a buffer of its own.",
            PAGE,
        )


def forbid_overlap(op: str, *, in_place: bool = False, **tensors: tuple[LocalTensor, int]) -> None:
    """Each comes with the bytes that are used, the result first. `in_place` says that exactly the same bytes
    are known to work all the same.
    """
    (name, (dst, size_bytes)), *others = tensors.items()
    for other, (tensor, span) in others:
        if may_meet(dst.address, size_bytes, tensor.address, span):
            kind = "discouraged" if in_place and dst.address == tensor.address else "overlap"
            message = (
                f"{op} has a {name} that overlaps {other}, which the reference does not allow for this call."
            )
            current_core().report(kind, message, f"Give {name} a buffer of its own.", op)


def forbid_rewriting(op: str, dst: Operand) -> None:
    starts, ends = dst.ranges()
    if (ends - starts).sum() < dst.total_bytes:
        message = f"{op} writes some bytes twice, as its rows overlap. The chip writes them in any order."
        current_core().report("overlap", message, "Make the strides of dst at least as long as a row.", op)
