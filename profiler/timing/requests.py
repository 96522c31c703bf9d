"""The copies of a launch that go to or from global memory, as the inner loop takes them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.cross_core import teams
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Launch, Program
from aicprof.profiler.model.table import UNKNOWN, Ints
from aicprof.profiler.timing.compiled.library import NOT_SHARED
from aicprof.profiler.timing.transfers import CopyShape


class BlockCopies(NamedTuple):
    """Each array has an entry for each copy of one block, in program order.

    Only a copy that starts in the same line as one of another block can meet it there. For those,
    `shared_line` is a number for the line. For all others it is `NOT_SHARED`.
    """

    transfer: Ints  # an index into `Requests.transfers`
    gm_offset: Ints
    shared_line: Ints


class Requests(NamedTuple):
    """`transfers` are the distinct pairs of a shape and a start within a line."""

    transfers: list[tuple[CopyShape, int]]
    blocks: list[BlockCopies]

    @property
    def has_shared_lines(self) -> bool:
        return any((copies.shared_line != NOT_SHARED).any() for copies in self.blocks)


def global_buffers(program: Program) -> Ints:
    """For each form, the global buffer that it copies to or from, or `UNKNOWN`."""
    buffers = np.full(len(program.forms), UNKNOWN, np.int64)
    for index, form in enumerate(program.forms):
        if form.pipe in COPY_PIPES and (operands := program.global_operands(form)):
            buffers[index] = operands[0].buffer
    return buffers


class RequestFinder:
    def __init__(self, program: Program, chip: Chip) -> None:
        self._program, self._line_bytes = program, chip.lines.size_bytes
        shape_ids: dict[CopyShape, int] = {}
        self._shape_of_form = np.full(len(program.forms), UNKNOWN)
        for index in np.flatnonzero(global_buffers(program) >= 0).tolist():
            form = program.forms[index]
            shape = CopyShape.of(form, *program.global_operands(form))
            self._shape_of_form[index] = shape_ids.setdefault(shape, len(shape_ids))
        self._shapes = list(shape_ids)
        self._buffer_of_shape = np.array([shape.operand.buffer for shape in self._shapes], np.int64)
        self._known: dict[int, Requests] = {}

    def of(self, launch: int) -> Requests:
        """The requests of the launch with this index."""
        if launch not in self._known:
            self._known[launch] = self._listed(self._program.launches[launch])
        return self._known[launch]

    def _listed(self, launch: Launch) -> Requests:
        shapes, offsets = [], []
        for block in launch.blocks:
            accesses = self._program.accesses_of(block)
            shape = self._shape_of_form[accesses.form]
            is_copy = slice(None) if shape.min(initial=0) >= 0 else shape >= 0
            shapes.append(shape[is_copy])
            offsets.append(np.ascontiguousarray(accesses.gm_offset[is_copy]))

        lines, keys = [], []
        is_used = np.zeros(len(self._shapes) * self._line_bytes, bool)
        for shape, offset in zip(shapes, offsets, strict=True):
            lines.append(offset // self._line_bytes)
            keys.append(
                offset + (shape - lines[-1]) * self._line_bytes
            )  # its shape, and its start in the line
            is_used[keys[-1]] = True
        used_keys = np.flatnonzero(is_used)
        transfer_of_key = np.empty(len(is_used), np.int64)
        transfer_of_key[used_keys] = np.arange(len(used_keys))
        used = (divmod(key, self._line_bytes) for key in used_keys.tolist())
        return Requests(
            transfers=[(self._shapes[shape], in_line) for shape, in_line in used],
            blocks=[
                BlockCopies(transfer_of_key[key], offset, shared_line)
                for key, offset, shared_line in zip(keys, offsets, self._shared(shapes, lines), strict=True)
            ],
        )

    def _shared(self, shapes: Sequence[Ints], lines: Sequence[Ints]) -> Iterator[Ints]:
        """`shared_line` for each block. The lines of all buffers are numbered end to end."""
        line_counts = np.zeros(len(self._program.buffers), np.int64)
        for shape, line in zip(shapes, lines, strict=True):
            np.maximum.at(line_counts, self._buffer_of_shape[shape], line + 1)
        first_line = (np.cumsum(line_counts) - line_counts)[self._buffer_of_shape]
        numbers = [first_line[shape] + line for shape, line in zip(shapes, lines, strict=True)]
        last_user, is_shared = np.empty(line_counts.sum(), np.int32), np.zeros(line_counts.sum(), bool)
        for place, number in enumerate(numbers):
            last_user[number] = place
        for place, number in enumerate(numbers):
            is_shared[number[last_user[number] != place]] = True
        for number in numbers:
            number[~is_shared[number]] = NOT_SHARED
            yield number


def in_even_order(requests: Requests, launch: Launch, chip: Chip) -> tuple[Ints, Ints]:
    """The `transfer` and the `gm_offset` of all copies, in their order if all cores advanced evenly."""
    at_once = chip.at_once(block.kind for block in launch.blocks)
    wave = {place: index // at_once for index, team in enumerate(teams(launch.members)) for place in team}
    progress = [
        wave[place] + np.arange(len(copies.transfer)) / max(1, len(copies.transfer))
        for place, copies in enumerate(requests.blocks)
    ]
    order = np.concatenate(progress).argsort(kind="stable")
    transfers, offsets, _ = zip(*requests.blocks, strict=True)
    return np.concatenate(transfers)[order], np.concatenate(offsets)[order]
