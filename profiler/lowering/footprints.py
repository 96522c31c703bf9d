"""The memory that each form reads and writes, to ask whether one instruction depends on another.

A footprint is made of bit sets, held as Python integers. The lowest bits stand for whole global buffers,
by their index. Then each local memory has a bit for each of its blocks of 32 bytes.
"""

import functools
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.model.program import Form, Operand, Program


class Footprint(NamedTuple):
    """`touches` is all that is read or written."""

    reads: int
    writes: int
    touches: int


def footprints(program: Program) -> list[Footprint]:
    """The footprint of each of the program's forms."""
    first_bits = _first_bits(program)
    return [_footprint(program, form, first_bits) for form in program.forms]


def _first_bits(program: Program) -> dict[Memory, int]:
    """The bit that stands for the first block of each local memory that the program uses."""
    used_bytes: dict[Memory, int] = {}
    for form in program.forms:
        for operand in form.operands:
            memory = program.buffers[operand.buffer].memory
            if memory is not Memory.GM:
                end = program.address(operand) + operand.span
                used_bytes[memory] = max(end, used_bytes.get(memory, 0))
    first_bits, next_bit = {}, len(program.buffers)
    for memory, size_bytes in used_bytes.items():
        first_bits[memory] = next_bit
        next_bit += size_bytes // BLOCK_BYTES + 1
    return first_bits


def _footprint(program: Program, form: Form, first_bits: dict[Memory, int]) -> Footprint:
    reads = writes = 0
    for operand in form.operands:
        if not (operand.reads or operand.writes):
            continue
        memory = program.buffers[operand.buffer].memory
        if memory is Memory.GM:
            bits = 1 << operand.buffer
        else:
            bits = _block_bits(operand, program.address(operand)) << first_bits[memory]
        if operand.reads:
            reads |= bits
        if operand.writes:
            writes |= bits
    return Footprint(reads, writes, reads | writes)


def _block_bits(operand: Operand, address: int) -> int:
    """A bit for each block of its memory that a local operand touches."""
    first_block, offset = divmod(address, BLOCK_BYTES)
    shape = replace(operand, name="", buffer=0, slot=0, offset=offset, location=NOWHERE)
    return _bits_of_shape(shape) << first_block


@functools.lru_cache(maxsize=4096)
def _bits_of_shape(operand: Operand) -> int:
    """The same for an operand in the first block. Operands have few shapes, wherever they lie."""
    starts = operand.runs()
    starts = starts[starts < operand.span]
    ends = np.minimum(starts + operand.size_bytes, operand.span)
    first_blocks = (operand.offset + starts) // BLOCK_BYTES
    after_blocks = (operand.offset + ends - 1) // BLOCK_BYTES + 1
    block_count = after_blocks.max() + 1
    opened = np.bincount(first_blocks, minlength=block_count)
    closed = np.bincount(after_blocks, minlength=block_count)
    is_touched = np.cumsum(opened - closed) > 0
    return int.from_bytes(np.packbits(is_touched, bitorder="little").tobytes(), "little")
