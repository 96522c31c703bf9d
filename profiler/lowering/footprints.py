"""The memory that each form reads and writes, as bit sets, to ask whether two depend on each other."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.model.program import Operand, Program


class Footprint(NamedTuple):
    reads: int = 0
    writes: int = 0

    def depends_on(self, other: "Footprint") -> bool:
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes)

    def joined(self, other: "Footprint") -> "Footprint":
        return Footprint(self.reads | other.reads, self.writes | other.writes)


def footprints(program: Program) -> list[Footprint]:
    """A bit for each block of local memory, and one for each global allocation as a whole."""
    first_bit, used = {}, len(program.buffers)
    operands = [operand for form in program.forms for operand in form.operands]
    for memory in Memory:
        ends = [
            program.address(each) + each.span
            for each in operands
            if program.buffers[each.buffer].memory is memory
        ]
        if ends and memory is not Memory.GM:
            first_bit[memory] = used
            used += max(ends) // BLOCK_BYTES + 1

    def bits(operand: Operand) -> int:
        memory = program.buffers[operand.buffer].memory
        if memory is Memory.GM:
            return 1 << operand.buffer
        return _blocks(operand, program.address(operand)) << first_bit[memory]

    result = []
    for form in program.forms:
        footprint = Footprint()
        for operand in form.operands:
            if operand.reads or operand.writes:
                touched = bits(operand)
                footprint = footprint.joined(Footprint(touched * operand.reads, touched * operand.writes))
        result.append(footprint)
    return result


def _blocks(operand: Operand, address: int) -> int:
    runs = operand.runs()
    runs = runs[runs < operand.span]
    first = (address + runs) // BLOCK_BYTES
    after = (address + np.minimum(runs + operand.size_bytes, operand.span) - 1) // BLOCK_BYTES + 1
    size = after.max() + 1
    covered = np.cumsum(np.bincount(first, minlength=size) - np.bincount(after, minlength=size)) > 0
    return int.from_bytes(np.packbits(covered, bitorder="little").tobytes(), "little")
