"""The banks of the Unified Buffer, and the cycles that a Vector instruction loses in them.

Consecutive rows of memory go round the bank groups. Each group has several banks, and the architecture
says which of them holds a row. In one cycle a group serves one row to read and one to write, and a bank
cannot be both read and written.
A repeat's write lags one repeat behind its reads, which is why working in place costs nothing.

Banks are numbered through the first bank of each group, then the second of each, and so on.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.architectures.interface import Architecture
from aicprof.profiler.model.chip import Banks, Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, Pipe
from aicprof.profiler.model.program import Form, Operand, Program
from aicprof.profiler.model.table import Bools, Ints

_NO_ROW = -1
_NO_BANK = -1
_MOST_KNOWN = 1 << 15


class _Layout(NamedTuple):
    """All of a chip that says where a byte lies."""

    banks: Banks
    architecture: Architecture

    @classmethod
    def of(cls, chip: Chip) -> "_Layout":
        return cls(chip.banks, chip.architecture)


class Placed(NamedTuple):
    """An operand, and its address in UB."""

    operand: Operand
    address: int


class Lost(NamedTuple):
    """Cycles that one instruction loses to each kind of conflict."""

    read_read: float = 0
    write_write: float = 0
    read_write: float = 0


class BlockPlace(NamedTuple):
    """Where one block of a repeat lies. It `clashes` if it takes part in the conflict."""

    operand: str
    repeat: int
    block: int
    group: int
    bank: int  # within its group
    clashes: bool


def banked_operands(program: Program, form: Form) -> list[Placed]:
    """The operands that move whole blocks. Bit masks and the results of reductions are left out."""
    if form.pipe is not Pipe.V:
        return []
    return [
        Placed(operand, program.address(operand))
        for operand in form.operands
        if operand.size_bytes == BLOCK_BYTES and operand.repeats == form.repeats
    ]


def lost_cycles(chip: Chip, form: Form, operands: Sequence[Placed]) -> Lost:
    """What conflicts add to an instruction. A slow operation hides a mild conflict in each repeat."""
    if not operands or not chip.supposed.bank_conflicts:
        return Lost()
    layout, operation_cycles = _Layout.of(chip), chip.repeat_cycles(form)
    return _lost_cycles(layout, form.repeats, operation_cycles, chip.vector.min_cycles, tuple(operands))


@functools.lru_cache(_MOST_KNOWN)  # each what-if and each trial asks again
def _lost_cycles(
    layout: _Layout, repeats: int, operation_cycles: float, least_cycles: float, operands: Sequence[Placed]
) -> Lost:
    read_rows = _rows(layout, repeats, _read(operands))
    written_rows = _rows(layout, repeats, _written(operands))

    # The cycles for which each repeat needs the memory.
    read_cycles = _rows_in_fullest_group(layout, read_rows)
    write_cycles = _rows_in_fullest_group(layout, written_rows)
    group_cycles = np.maximum(read_cycles, write_cycles)
    clashes = _reads_bank_being_written(layout, read_rows, written_rows)
    bank_cycles = np.where(clashes, 1 + layout.banks.read_write_cycles, 1)

    def instruction_cycles(memory_cycles: Ints) -> float:
        return max(float(np.maximum(operation_cycles, memory_cycles).sum()), least_cycles)

    unhindered = instruction_cycles(np.zeros_like(read_cycles))
    with_reads = instruction_cycles(read_cycles)
    with_writes = instruction_cycles(write_cycles)
    with_groups = instruction_cycles(group_cycles)
    # A repeat that already waits for its group has time to spare for the bank: the vendor measures no more.
    with_all = instruction_cycles(np.maximum(group_cycles, bank_cycles))
    # Reads and writes stall side by side. Cycles that both would lose alone are split between them.
    shared = with_reads + with_writes - unhindered - with_groups
    return Lost(
        read_read=with_reads - unhindered - shared / 2,
        write_write=with_writes - unhindered - shared / 2,
        read_write=with_all - with_groups,
    )


def bank_accesses(chip: Chip, form: Form, operands: Sequence[Placed]) -> Ints:
    """How many rows one instruction touches in each bank."""
    layout = _Layout.of(chip)
    banks = _banks(layout, _rows(layout, form.repeats, operands))
    return np.bincount(banks[banks != _NO_BANK], minlength=chip.banks.groups * chip.banks.per_group)


def conflicting_repeat(chip: Chip, form: Form, operands: Sequence[Placed], kind: str) -> list[BlockPlace]:
    """The blocks of the first repeat that has this kind of conflict, which is a field of `Lost`."""
    for repeat in range(form.repeats):
        if kind == "read_write":
            places = _read_write_places(chip, operands, repeat)
        elif kind == "read_read":
            places = _same_group_places(chip, _read(operands), repeat)
        else:
            places = _same_group_places(chip, _written(operands), repeat)
        if any(place.clashes for place in places):
            return places
    return []


def _read(operands: Sequence[Placed]) -> list[Placed]:
    return [placed for placed in operands if placed.operand.reads]


def _written(operands: Sequence[Placed]) -> list[Placed]:
    return [placed for placed in operands if placed.operand.writes]


def _read_write_places(chip: Chip, operands: Sequence[Placed], repeat: int) -> list[BlockPlace]:
    """The reads of a repeat, and the writes of the one before. They clash where they share a bank."""
    if repeat == 0:
        return []
    reads = [place for _, place in _rows_and_places(chip, _read(operands), repeat)]
    writes = [place for _, place in _rows_and_places(chip, _written(operands), repeat - 1)]
    shared = {(read.group, read.bank) for read in reads} & {(write.group, write.bank) for write in writes}
    return [place._replace(clashes=(place.group, place.bank) in shared) for place in reads + writes]


def _same_group_places(chip: Chip, operands: Sequence[Placed], repeat: int) -> list[BlockPlace]:
    """The blocks of a repeat. They clash where a group has more than one row to serve."""
    blocks = _rows_and_places(chip, operands, repeat)
    group_of_row = {row: place.group for row, place in blocks}
    rows_in_group = Counter(group_of_row.values())
    return [place._replace(clashes=rows_in_group[place.group] > 1) for _, place in blocks]


def _rows_and_places(chip: Chip, operands: Sequence[Placed], repeat: int) -> list[tuple[int, BlockPlace]]:
    """Each block of one repeat, after its row of memory."""
    blocks = []
    for operand, address in operands:
        for block, start in enumerate(operand.starts):
            offset = repeat * operand.stride + start
            if offset < operand.span:
                row = (address + offset) // chip.banks.row_bytes
                bank, group = divmod(int(_banks(_Layout.of(chip), np.array(row))), chip.banks.groups)
                blocks.append((row, BlockPlace(operand.name, repeat, block, group, bank, clashes=False)))
    return blocks


def _rows(layout: _Layout, repeats: int, operands: Sequence[Placed]) -> Ints:
    """For each repeat, the distinct rows of memory that it touches, padded with `_NO_ROW`."""
    of_operands = [np.full((repeats, 1), _NO_ROW)]
    for operand, address in operands:
        offsets = operand.runs()
        rows = (address + offsets) // layout.banks.row_bytes
        of_operands.append(np.where(offsets < operand.span, rows, _NO_ROW))
    rows = np.sort(np.hstack(of_operands), axis=1)
    is_duplicate = rows[:, 1:] == rows[:, :-1]
    rows[:, 1:][is_duplicate] = _NO_ROW
    return rows


def _rows_in_fullest_group(layout: _Layout, rows: Ints) -> Ints:
    """For each repeat, the most rows that one group must serve."""
    repeats, groups = len(rows), layout.banks.groups
    repeat_and_group = np.arange(repeats)[:, None] * groups + rows % groups
    counts = np.bincount(repeat_and_group[rows != _NO_ROW], minlength=repeats * groups)
    fullest: Ints = counts.reshape(-1, groups).max(axis=1)
    return fullest


def _reads_bank_being_written(layout: _Layout, read_rows: Ints, written_rows: Ints) -> Bools:
    """For each repeat, whether it reads a bank that the repeat before it writes."""
    read_banks = _banks(layout, read_rows[1:])[:, :, None]
    written_banks = _banks(layout, written_rows[:-1])[:, None, :]
    is_same_bank = (read_banks == written_banks) & (read_banks != _NO_BANK)
    return np.append(False, is_same_bank.any(axis=(1, 2)))


def _banks(layout: _Layout, rows: Ints) -> Ints:
    """The bank that holds each row, or `_NO_BANK` for `_NO_ROW`."""
    banks = layout.banks
    in_group = layout.architecture.bank_in_group(rows, banks.groups * banks.rows, banks.per_group)
    return np.where(rows == _NO_ROW, _NO_BANK, rows % banks.groups + banks.groups * in_group)
