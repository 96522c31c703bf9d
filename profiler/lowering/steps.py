"""Turns a block's instructions into the steps that the chip runs.

A queue operation becomes the set or the wait of a flag, the compiler's own synchronisation is
added, and each wait is matched with its set.

A step is to an action what an instruction is to a form: a block has many steps, and each names one of a few
actions. Timing and the hazard checks both work on steps.
"""

from collections import deque
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.lowering.actions import NO_CHANNEL, Action, ActionTable, action_of
from aicprof.profiler.lowering.auto_sync import AutoSync
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.loops import Folded
from aicprof.profiler.model.program import Block, Buffer, Form, Program
from aicprof.profiler.model.table import Ints

# The values of `Steps.partner` that are no step.
NEVER_SET = -1  # no set is left for this wait, or the step is no wait for a flag within its core
ALREADY_SET = -2  # the first use of a queue's slot has nothing to wait for


class Steps:
    """The steps of one block, in the order of issue.

    `folded` has their actions, with each loop held once. The arrays have an entry for each step, and are made
    when they are first read.
    """

    def __init__(self, folded: Folded, table: ActionTable) -> None:
        self.folded, self.table = folded, table

    @cached_property
    def action(self) -> Ints:
        """An index into `Lowering.actions`."""
        return self.folded.unfold()

    @cached_property
    def instruction(self) -> Ints:
        """Counts from the block's start. An inserted step has that of the instruction that it goes before."""
        is_written = 1 - self.table.inserted[self.folded.values]
        if is_written.all():
            return np.arange(len(self.folded))
        is_written = self.folded.repeated(is_written)
        return np.cumsum(is_written) - is_written

    @cached_property
    def pipe(self) -> Ints:
        return self.folded.repeated(self.table.pipe[self.folded.values])

    @cached_property
    def role(self) -> Ints:
        return self.folded.repeated(self.table.role[self.folded.values])

    @cached_property
    def partner(self) -> Ints:
        """For a wait, the step that sets its flag: a channel's n-th wait takes its n-th set."""
        table = self.table
        side_of_action = 2 * table.channel + (table.role != Role.SET)  # a channel's sets, and then its waits
        on_channel = np.flatnonzero((table.channel != NO_CHANNEL)[self.action])
        side = side_of_action[self.action[on_channel]]
        counts = np.bincount(side, minlength=2 * table.channel.max(initial=NO_CHANNEL) + 2)
        by_side = on_channel[np.argsort(side.astype(np.min_scalar_type(len(counts))), kind="stable")]
        edges = np.append(0, np.cumsum(counts))

        partners = np.full(len(self.action), NEVER_SET)
        for wait_side in (2 * np.flatnonzero(counts[1::2]) + 1).tolist():
            sets = by_side[edges[wait_side - 1] : edges[wait_side]]
            waits = by_side[edges[wait_side] : edges[wait_side + 1]]
            if table.starts_set[self.action[waits[0]]]:
                sets = np.append(ALREADY_SET, sets)
            matched = min(len(waits), len(sets))
            partners[waits[:matched]] = sets[:matched]
        return partners

    def step_of(self, instruction: int) -> int:
        """The instruction's own step, which follows any that were inserted before it."""
        return int(np.searchsorted(self.instruction, instruction, "right")) - 1


class _Sequence(NamedTuple):
    """The forms of a block, and whether the compiler or the hardware adds any order on its kind of core."""

    forms: Folded
    gets_sync: bool


class _Source(NamedTuple):
    """All that the steps of a program depend on. The speeds of the chip are no part of it."""

    forms: tuple[Form, ...]
    buffers: tuple[Buffer, ...]
    auto_sync: bool
    vector_orders_itself: bool
    sequences: tuple[_Sequence, ...]


class _Lowered(NamedTuple):
    source: _Source
    actions: tuple[Action, ...]
    table: ActionTable
    steps: dict[_Sequence, Steps]


_latest = deque[_Lowered](maxlen=1)  # the what-ifs of a program follow each other, and share its steps


class Lowering:
    """`actions` has those of the program's forms, in order, and then the inserted ones.

    `table` has the same actions in columns.
    """

    def __init__(self, program: Program, chip: Chip) -> None:
        architecture = chip.architecture
        adds_sync = program.auto_sync or architecture.vector_orders_itself
        sequences: dict[tuple[CoreKind, int], _Sequence] = {}
        for kind, index in dict.fromkeys((block.kind, block.code) for block in program.blocks):
            code = program.codes[index]
            forms = Folded(code.form) if is_unfolded() else code.forms
            runs_vector_work = kind is CoreKind.VECTOR or architecture.shares_cores
            sequences[kind, index] = _Sequence(forms, adds_sync and runs_vector_work)
        distinct = tuple(dict.fromkeys(sequences.values()))
        source = _Source(
            program.forms, program.buffers, program.auto_sync, architecture.vector_orders_itself, distinct
        )
        lowered = next((known for known in tuple(_latest) if known.source == source), None)
        if lowered is None or is_unfolded():
            lowered = _lower(program, source)
            _latest.append(lowered)
        self.actions, self.table = lowered.actions, lowered.table
        self._steps = {key: lowered.steps[sequence] for key, sequence in sequences.items()}

    def steps(self, block: Block) -> Steps:
        """The block's steps. Blocks that differ only in their global offsets, as most do, share them."""
        return self._steps[block.kind, block.code]


def _lower(program: Program, source: _Source) -> _Lowered:
    actions = [action_of(program, form) for form in program.forms]
    folded = {sequence: sequence.forms for sequence in source.sequences}
    if getting_sync := [sequence for sequence in source.sequences if sequence.gets_sync]:
        auto_sync = AutoSync(program, tuple(actions), source.vector_orders_itself)
        folded |= {sequence: auto_sync.synchronised(sequence.forms) for sequence in getting_sync}
        actions += [action_of(program, form)._replace(inserted=True) for form in auto_sync.added]
    table = ActionTable.of(actions)
    steps = {sequence: Steps(own_actions, table) for sequence, own_actions in folded.items()}
    return _Lowered(source, tuple(actions), table, steps)
