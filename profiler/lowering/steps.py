"""Turns a block's instructions into the steps that the chip runs.

A queue operation becomes the set or the wait of a flag, the compiler's own synchronisation is
added, and each wait is matched with its set.

A step is to an action what an instruction is to a form: a block has many steps, and each names one of a few
actions. Timing and the hazard checks both work on steps.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.lowering.actions import action_of
from aicprof.profiler.lowering.auto_sync import AutoSync
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Block, Form, Program
from aicprof.profiler.model.table import Ints

# The values of `Steps.partner` that are no step.
NEVER_SET = -1  # no set is left for this wait, or the step is no wait for a flag within its core
ALREADY_SET = -2  # the first use of a queue's slot has nothing to wait for


class Steps(NamedTuple):
    """The steps of one block, in the order of issue. Each array has an entry for each step."""

    action: Ints  # an index into `Lowering.actions`
    instruction: Ints  # from the block's start; an inserted step has that of the instruction it goes before
    partner: Ints  # for a wait, the step that sets its flag

    def step_of(self, instruction: int) -> int:
        """The instruction's own step, which follows any that were inserted before it."""
        return int(np.searchsorted(self.instruction, instruction, "right")) - 1


class Lowering:
    """`actions` starts with those of the program's forms, in order. `steps` appends the inserted ones."""

    def __init__(self, program: Program, chip: Chip) -> None:
        self._program = program
        self._architecture = chip.architecture
        self.actions = [action_of(program, form) for form in program.forms]
        self._inserted_actions: dict[Form, int] = {}
        self._known_steps: dict[tuple[CoreKind, bytes], Steps] = {}

    def steps(self, block: Block) -> Steps:
        """The block's steps. Blocks that differ only in their global offsets, as most do, share them."""
        forms = self._program.forms_of(block)
        key = block.kind, forms.tobytes()
        if key not in self._known_steps:
            self._known_steps[key] = self._lower(block.kind, forms)
        return self._known_steps[key]

    def _lower(self, kind: CoreKind, forms: Ints) -> Steps:
        actions, instructions = forms, np.arange(len(forms))
        if self._adds_sync(kind):
            insertions = self._auto_sync.insertions(forms)
            before = [insertion.before for insertion in insertions]
            inserted = [self._inserted_action(insertion.form) for insertion in insertions]
            actions = np.insert(actions, before, inserted)
            instructions = np.insert(instructions, before, before)
        return Steps(actions, instructions, self._partners(actions))

    def _adds_sync(self, kind: CoreKind) -> bool:
        """Whether the compiler, or the hardware, adds any order on this kind of core."""
        if not (self._program.auto_sync or self._architecture.vector_orders_itself):
            return False
        return kind is CoreKind.VECTOR or self._architecture.shares_cores

    @cached_property
    def _auto_sync(self) -> AutoSync:
        recorded_actions = self.actions[: len(self._program.forms)]
        return AutoSync(self._program, recorded_actions, self._architecture.vector_orders_itself)

    def _inserted_action(self, form: Form) -> int:
        """The index of an inserted form's action."""
        if form not in self._inserted_actions:
            self._inserted_actions[form] = len(self.actions)
            self.actions.append(action_of(self._program, form)._replace(inserted=True))
        return self._inserted_actions[form]

    def _partners(self, step_actions: Ints) -> Ints:
        """For each step that waits, the step that sets its flag: a channel's n-th wait takes its n-th set."""
        set_actions = defaultdict[Hashable, list[int]](list)
        wait_actions = defaultdict[Hashable, list[int]](list)
        for index in np.unique(step_actions).tolist():
            action = self.actions[index]
            if action.channel is not None:
                by_channel = set_actions if action.role is Role.SET else wait_actions
                by_channel[action.channel].append(index)

        partners = np.full(len(step_actions), NEVER_SET)
        for channel, waiting in wait_actions.items():
            waits = np.flatnonzero(np.isin(step_actions, waiting))
            sets = np.flatnonzero(np.isin(step_actions, set_actions[channel]))
            form = self.actions[waiting[0]].form
            if form.kind is Kind.ALLOC_TENSOR and not form.flag:  # a slot starts empty
                sets = np.append(ALREADY_SET, sets)
            matched = min(len(waits), len(sets))
            partners[waits[:matched]] = sets[:matched]
        return partners
