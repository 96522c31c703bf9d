"""The copies of a launch that go to or from global memory, as the inner loop takes them."""

import ctypes
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.cross_core import teams
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Buffer, Launch, Program
from aicprof.profiler.model.table import UNKNOWN, Bools, Floats, Ints
from aicprof.profiler.timing.compiled.library import BlockRequests, LaunchLines, inner_loop, pointer
from aicprof.profiler.timing.transfers import CopyShape


class BlockCopies(NamedTuple):
    """Each array has an entry for each copy of one block, in program order."""

    shape: Ints  # an index into the shapes of its launch
    gm_offset: Ints


class Requests:
    """The copies of each of a launch's `blocks`.

    A copy's *key* stands for its shape and for where in a line it starts. `transfers` has those two for each
    distinct key.
    """

    def __init__(
        self,
        blocks: Sequence[BlockCopies],
        shapes: Sequence[CopyShape],
        buffers: Sequence[Buffer],
        line_bytes: int,
    ) -> None:
        self.blocks, self.shapes = blocks, shapes
        lines_of_buffer, line_count = {}, 0
        for buffer in dict.fromkeys(shape.operand.buffer for shape in shapes):
            last_line = buffers[buffer].size_bytes // line_bytes
            lines_of_buffer[buffer] = line_count, last_line
            line_count += last_line + 1
        self._lines_of_shape = np.array([lines_of_buffer[shape.operand.buffer] for shape in shapes], np.int64)
        self._is_shared, is_earlier_line = np.zeros((2, line_count // 8 + 1), np.uint8)
        self._lines = LaunchLines(line_bytes, pointer(self._lines_of_shape), pointer(self._is_shared))
        self._transfer_of_key = np.empty(len(shapes) * line_bytes, np.int32)

        is_used = np.zeros(len(self._transfer_of_key), bool)
        for copies in blocks:
            requests = self.for_the_loop(copies)
            inner_loop().note_requests(ctypes.byref(requests), pointer(is_used), pointer(is_earlier_line))
        keys = np.flatnonzero(is_used)
        self._transfer_of_key[keys] = np.arange(len(keys))
        self.transfers = [(shapes[key // line_bytes], key % line_bytes) for key in keys.tolist()]

    @property
    def has_shared_lines(self) -> bool:
        """Whether two blocks have copies that start in one line."""
        return bool(self._is_shared.any())

    def for_the_loop(
        self, copies: BlockCopies, transfers: int = 0, served: Floats | None = None
    ) -> BlockRequests:
        """The result points into its arguments and this object. `transfers` is the address of their costs."""
        return BlockRequests(
            lines=ctypes.addressof(self._lines),
            count=len(copies.shape),
            shape=pointer(copies.shape),
            gm_offset=pointer(copies.gm_offset),
            transfers=transfers,
            transfer_of_key=pointer(self._transfer_of_key),
            served=pointer(served),
        )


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
        self._shape_of_form = {
            index: CopyShape.of(program.forms[index], *program.global_operands(program.forms[index]))
            for index in np.flatnonzero(global_buffers(program) >= 0).tolist()
        }
        self._known: dict[int, Requests] = {}

    def of(self, launch: int) -> Requests:
        """The requests of the launch with this index."""
        if launch not in self._known:
            self._known[launch] = self._listed(self._program.launches[launch])
        return self._known[launch]

    def _listed(self, launch: Launch) -> Requests:
        program = self._program
        shape_ids: dict[CopyShape, int] = {}

        @functools.cache
        def copies_of(code_index: int) -> tuple[Ints, Bools | slice]:
            """The shape of each copy of a code, and which of its addresses are those of copies."""
            code = program.codes[code_index]
            shape_id = np.full(len(code.counts), UNKNOWN)
            for form in self._shape_of_form.keys() & code.addressed.tolist():
                shape_id[form] = shape_ids.setdefault(self._shape_of_form[form], len(shape_ids))
            shapes = shape_id[code.address_forms]
            is_copy = slice(None) if shapes.min(initial=0) >= 0 else shapes >= 0
            return shapes[is_copy], is_copy

        blocks = []
        for block in launch.blocks:
            shapes, is_copy = copies_of(block.code)
            blocks.append(BlockCopies(shapes, np.ascontiguousarray(program.addresses_of(block)[is_copy])))
        return Requests(blocks, list(shape_ids), program.buffers, self._line_bytes)


def in_even_order(requests: Requests, launch: Launch, chip: Chip) -> BlockCopies:
    """The copies of all blocks, in the order that they would have if all cores advanced evenly."""
    at_once = chip.at_once(block.kind for block in launch.blocks)
    wave = {place: index // at_once for index, team in enumerate(teams(launch.members)) for place in team}
    progress = [
        wave[place] + np.arange(len(copies.shape)) / max(1, len(copies.shape))
        for place, copies in enumerate(requests.blocks)
    ]
    order = np.concatenate(progress).argsort(kind="stable")
    return BlockCopies(*(np.concatenate(columns)[order] for columns in zip(*requests.blocks, strict=True)))
