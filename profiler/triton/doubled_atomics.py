"""Refuses a mixed kernel in which both Vector cores of an AI Core would make the same atomic addition.

The compiler gives each of the two half of a store, or lets only the first make it. It forgets that for an
atomic addition, whose sum would then be twice as large.
"""

from collections.abc import Iterator
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.triton.hivm import Op

_ADDITION = 1  # as the last operand of a store


def check_atomics(vector_half: Op) -> None:
    additions = {number for number, value in vector_half.constants().items() if value == _ADDITION}
    for op in _alike_on_both_cores(vector_half, set()):
        is_store = op.name == "func.call" and op.attributes["callee"].startswith("store_ubuf_to_gm")
        if is_store and op.operands[-1].number in additions:
            message = Message(
                "this release of the vendor's compiler adds twice for a tl.atomic_add in a kernel with a "
                "tl.dot: store the partial sums, and add them in another kernel"
            )
            raise InputError(message, Location(Path(op.location.file).name, op.location.line))


def _alike_on_both_cores(op: Op, differing: set[int]) -> Iterator[Op]:
    """The operations that do not depend on which core runs them. `differing` gets the values that do."""
    if op.name == "hivm.hir.get_sub_block_idx" or any(value.number in differing for value in op.operands):
        differing.update(result.number for inner in op.walk() for result in inner.results)
        return
    yield op
    for region in op.regions:
        for block in region:
            for inner in block.operations:
                yield from _alike_on_both_cores(inner, differing)
