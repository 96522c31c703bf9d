"""The copies of a launch that go to or from global memory.

They are listed before the launch is timed, for two reasons. A warm L2 is filled from them. And only a copy
that starts in the same line as one of another block can meet it there, so all others can skip that check.
"""

import numpy as np

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.cross_core import teams
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Launch, Program
from aicprof.profiler.model.table import UNKNOWN, Floats, Ints, Table


class Requests(Table):
    """A row for each copy, in order of block, and then of program."""

    block: Ints  # its place in the launch
    pipe: Ints
    form: Ints
    gm_offset: Ints
    progress: Floats  # its block's wave, plus the share of that block's copies that come before it
    sharers: Ints  # the blocks that have a copy which starts in the same line, at any time


def global_buffers(program: Program) -> Ints:
    """For each form, the global buffer that it copies to or from, or `UNKNOWN`."""
    buffers = np.full(len(program.forms), UNKNOWN, np.int64)
    for index, form in enumerate(program.forms):
        if form.pipe in COPY_PIPES and (operands := program.global_operands(form)):
            buffers[index] = operands[0].buffer
    return buffers


class RequestFinder:
    def __init__(self, program: Program, chip: Chip) -> None:
        self._program, self._chip = program, chip
        self._buffer_of_form = global_buffers(program)
        self._pipe_of_form = np.array([form.pipe or 0 for form in program.forms], np.int64)

    def of(self, launch: Launch) -> Requests:
        of_blocks = []
        for place, (block, wave) in enumerate(zip(launch.blocks, self._waves(launch), strict=True)):
            instructions = self._program.accesses_of(block)
            copies = instructions.take(self._buffer_of_form[instructions.form] >= 0)
            of_blocks.append(
                Requests(
                    block=place,
                    pipe=self._pipe_of_form[copies.form],
                    form=copies.form,
                    gm_offset=copies.gm_offset,
                    progress=wave + np.arange(len(copies)) / max(1, len(copies)),
                )
            )
        requests = Requests.concat(of_blocks)
        return requests.replace(sharers=self._sharers(requests))

    def _waves(self, launch: Launch) -> list[int]:
        """For each block, how many others its core runs before it, if all take the same time."""
        at_once = self._chip.at_once(block.kind for block in launch.blocks)
        waves = [0] * len(launch.blocks)
        for index, team in enumerate(teams(launch.members)):
            for place in team:
                waves[place] = index // at_once
        return waves

    def _sharers(self, requests: Requests) -> Ints:
        """For each request, how many blocks have one that starts in the same line of the same buffer."""
        lines = np.array(
            [requests.gm_offset // self._chip.lines.size_bytes, self._buffer_of_form[requests.form]]
        )
        order = np.lexsort(lines)  # it is stable, so each line's requests stay in order of block
        is_new_line = np.diff(lines[:, order], prepend=UNKNOWN).any(axis=0)
        is_new_block = np.diff(requests.block[order], prepend=UNKNOWN) != 0
        line_number = np.cumsum(is_new_line)
        blocks_at_line = np.bincount(line_number, is_new_line | is_new_block).astype(np.int64)
        sharers = np.empty(len(order), np.int64)
        sharers[order] = blocks_at_line[line_number]
        return sharers
