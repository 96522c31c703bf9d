"""Vector instructions that share blocks of UB, and whose masks pick different elements of them.

Accesses are first compared by whole blocks, as single elements would cut memory into too many cells. A masked
instruction leaves the other elements alone, so kernels write the even and the odd ones with no barrier.
"""

import functools

import numpy as np

from aicprof.profiler.hazards.order import Known
from aicprof.profiler.hazards.sharing import Accesses, Pairs, Use
from aicprof.profiler.model.hardware import BLOCK_BYTES, Pipe
from aicprof.profiler.model.program import Operand, Program
from aicprof.profiler.model.table import Ints


def by_element(program: Program, accesses: Accesses, known: Known, unordered: Pairs) -> Pairs:
    """The unordered pairs of one block that remain when masks count.

    A pair that does not meet may hide an earlier instruction that does. That one then takes its place.
    """
    if not len(unordered.first):
        return unordered
    is_masked = np.array([any(operand.byte_mask for operand in form.operands) for form in program.forms])
    on_vector = accesses.pipe == Pipe.V
    first, then = unordered.first.copy(), unordered.then
    in_doubt = on_vector[first] & on_vector[then]
    in_doubt &= is_masked[accesses.form[first]] | is_masked[accesses.form[then]]

    @functools.cache
    def touched(form: int, buffer: int, use: int) -> Ints:
        operands = (
            operand
            for operand in program.forms[form].operands
            if operand.buffer == buffer and (operand.reads if use == Use.READ else operand.writes)
        )
        return np.concatenate([program.address(operand) + _bytes_of(operand) for operand in operands])

    @functools.cache
    def meet(one: tuple[int, int, int], other: tuple[int, int, int]) -> bool:
        return bool(np.isin(touched(*one), touched(*other)).any())

    def key(row: int) -> tuple[int, int, int]:
        return int(accesses.form[row]), int(accesses.buffer[row]), int(accesses.use[row])

    vector_rows = np.flatnonzero(on_vector)  # which are in the order of their steps
    vector_steps = accesses.step[vector_rows]
    remains = ~in_doubt
    for index in np.flatnonzero(in_doubt):
        later = then[index]
        step = accesses.step[later]
        start, end = np.searchsorted(vector_steps, [known[step, Pipe.V] + 1, step])
        for earlier in (first[index], *vector_rows[start:end][::-1]):
            one_writes = Use.WRITE in (accesses.use[earlier], accesses.use[later])
            if one_writes and meet(key(earlier), key(later)):
                first[index], remains[index] = earlier, True
                break
    return Pairs(first, then, unordered.seen).where(remains)


def _bytes_of(operand: Operand) -> Ints:
    """Each byte that the operand touches, from its offset."""
    places = np.concatenate([np.arange(start, end) for start, end in zip(*operand.ranges(), strict=True)])
    if not operand.byte_mask:
        return places
    picked: Ints = places[(operand.byte_mask >> places % BLOCK_BYTES) & 1 == 1]
    return picked
