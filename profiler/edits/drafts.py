"""A block while it is changed, and the program that such drafts make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.model.code import Addresses, Code, CodeTables, Listing
from aicprof.profiler.model.program import Block, Form, Polls, Program
from aicprof.profiler.model.scalar_work import WorkDone
from aicprof.profiler.model.table import UNKNOWN, Ints, spread


@dataclass(frozen=True, eq=False)
class EditedCode:
    """What one or more drafts run.

    `moved_from` has each instruction's row in the recorded code of those blocks, or `UNKNOWN` for a new one.
    It is None while every instruction stands where it was recorded. `work` is the scalar work before the
    instructions, where a change has worked that out itself.
    """

    listing: Listing
    moved_from: Ints | None = None
    work: WorkDone | None = None

    @classmethod
    def new(cls, listing: Listing) -> "EditedCode":
        return cls(listing, np.broadcast_to(UNKNOWN, len(listing)))

    @property
    def origin(self) -> Ints:
        return np.arange(len(self.listing)) if self.moved_from is None else self.moved_from


@dataclass
class EditedBlock:
    """The draft of a block. `block` has the instructions and the code of the one that it was made from."""

    block: Block
    code: EditedCode
    addresses: Addresses

    @property
    def listing(self) -> Listing:
        return self.code.listing

    @property
    def form(self) -> Ints:
        return self.code.listing.form

    def moved(self, distance: int) -> "EditedBlock":
        """A copy, for a launch that was recorded so many instructions later."""
        block = replace(self.block, start=self.block.start + distance, stop=self.block.stop + distance)
        return EditedBlock(block, self.code, self.addresses)


def assembled(recorded: Program, forms: Sequence[Form], launches: Sequence[Sequence[EditedBlock]]) -> Program:
    """The recorded program, with these drafts as its blocks. Only the forms that they run are kept."""
    drafts = [draft for launch in launches for draft in launch]
    is_used = np.zeros(len(forms), bool)
    for listing in {draft.listing for draft in drafts}:
        is_used[listing.used] = True
    new_ids, work, tables = np.cumsum(is_used) - 1, _RecordedWork(recorded, forms), CodeTables()
    code_ids: dict[tuple[EditedCode, int], int] = {}
    new_launches, start = [], 0
    for launch, own_drafts in zip(recorded.launches, launches, strict=True):
        blocks = []
        for draft in own_drafts:
            key, stop = (draft.code, draft.block.code), start + len(draft.listing)
            if key not in code_ids:
                code = work.added_to(draft.code, recorded.code_of(draft.block))
                code_ids[key] = tables.code_id(code.renumbered(new_ids))
            addresses = tables.addresses_id(draft.addresses)
            blocks.append(
                replace(draft.block, start=start, stop=stop, code=code_ids[key], addresses=addresses)
            )
            start = stop
        new_launches.append(replace(launch, blocks=tuple(blocks)))

    polls = Polls(
        instruction=_new_numbers(recorded.polls.instruction, drafts),
        write=_new_numbers(recorded.polls.write, drafts),
    )
    if (rewrites := recorded.rewrites) is not None:
        moved = _new_numbers(rewrites.instruction, drafts)
        rewrites = rewrites.replace(instruction=moved[moved >= 0])
    return replace(
        recorded,
        launches=tuple(new_launches),
        codes=tuple(tables.codes),
        addresses=tuple(tables.addresses),
        forms=tuple(compress(forms, is_used)),
        polls=polls.take((polls.instruction >= 0) & (polls.write >= 0)),
        rewrites=rewrites,
    )


def work_of(recorded: Program, forms: Sequence[Form], draft: EditedBlock) -> WorkDone:
    return _RecordedWork(recorded, forms).added_to(draft.code, recorded.code_of(draft.block)).work


def _new_numbers(numbers: Ints, drafts: Sequence[EditedBlock]) -> Ints:
    """The number that each of these recorded instructions has now, or `UNKNOWN` if it is gone."""
    new_numbers = np.full(len(numbers), UNKNOWN)
    if not len(numbers):
        return new_numbers
    rising = np.argsort(numbers)
    ranges = numbers[rising].searchsorted([(draft.block.start, draft.block.stop) for draft in drafts])
    start = 0
    for draft, (first, after) in zip(drafts, ranges.tolist(), strict=True):
        if first < after:
            block, own = draft.block, rising[first:after]
            new_number = np.full(block.stop - block.start + 1, UNKNOWN)  # the last is for `UNKNOWN`
            new_number[draft.code.origin] = start + np.arange(len(draft.listing))
            new_numbers[own] = np.maximum(new_numbers[own], new_number[numbers[own] - block.start])
        start += len(draft.listing)
    return new_numbers


class _Runs(NamedTuple):
    """`counts[code, call]` is how often a code runs a call. `codes` has that of each block, as numbered."""

    counts: Ints
    codes: Ints


class _RecordedWork:
    """An instruction keeps its scalar work. A new one has that of the middle recorded run of its call."""

    def __init__(self, program: Program, forms: Sequence[Form]) -> None:
        self._program, self._forms = program, forms
        self._middle_works: dict[int, Ints] = {}

    def added_to(self, edited: EditedCode, recorded: Code) -> Code:
        """The code that runs these forms, in a block that was recorded with that code."""
        listing = edited.listing
        if listing is recorded:
            return recorded
        if edited.work is not None:
            return Code(listing.forms, *Code.folded_work(edited.work), listing.addressed)
        if not self._program.works or (edited.moved_from is None and self._has_same_calls(listing, recorded)):
            return Code(listing.forms, recorded.works, recorded.work_rows, listing.addressed)
        work = self._work_of(edited, recorded)
        return Code(listing.forms, *Code.folded_work(work), listing.addressed)

    def _has_same_calls(self, listing: Listing, recorded: Code) -> bool:
        is_folded_alike = listing.forms.loops == recorded.forms.loops
        new, old = (
            (listing.forms.values, recorded.forms.values)
            if is_folded_alike
            else (listing.form, recorded.form)
        )
        return np.array_equal(self._call_of[new], self._call_of[old])

    def _work_of(self, edited: EditedCode, recorded: Code) -> WorkDone:
        """The pieces of work come from a pool: those of the recorded code, and then those of middle runs."""
        origin, calls, done = edited.origin, self._call_of[edited.listing.form], recorded.work
        is_new = np.append(self._call_of[recorded.form], UNKNOWN)[origin] != calls
        middle_works = [done.work[:0]] * (int(self._call_of.max(initial=0)) + 1)
        for call in np.flatnonzero(np.bincount(calls[is_new])).tolist():
            middle_works[call] = self._middle_work(call)
        # A model is a row of the recorded code or, after those, a call.
        model = np.where(is_new, len(recorded) + calls, origin)
        pieces = np.append(np.bincount(done.instruction, minlength=len(recorded)), [*map(len, middle_works)])
        with_work = np.flatnonzero((pieces > 0)[model])
        model = model[with_work]
        row, in_pool = spread((np.cumsum(pieces) - pieces)[model], pieces[model])
        return WorkDone(instruction=with_work[row], work=np.concatenate([done.work, *middle_works])[in_pool])

    def _middle_work(self, call: int) -> Ints:
        if call not in self._middle_works:
            self._middle_works[call] = self._find_middle_work(call)
        return self._middle_works[call]

    def _find_middle_work(self, call: int) -> Ints:
        runs = self._runs.counts[self._runs.codes, call]
        runs_so_far = np.cumsum(runs)
        if not runs_so_far[-1]:
            return np.zeros(0, np.int64)
        middle = runs_so_far[-1] // 2
        block = runs_so_far.searchsorted(middle, "right")
        code = self._program.codes[int(self._runs.codes[block])]
        rows = np.flatnonzero((self._call_of == call)[code.form])
        row = rows[middle - runs_so_far[block] + runs[block]]
        return code.work.work[slice(*code.work.instruction.searchsorted((row, row + 1)))]

    @cached_property
    def _call_of(self) -> Ints:
        """For each form, a number that those of one call share."""
        calls: dict[object, int] = {}
        keys = ((form.kind, form.op, form.location, form.callers) for form in self._forms)
        return np.array([calls.setdefault(key, len(calls)) for key in keys], np.int64)

    @cached_property
    def _runs(self) -> _Runs:
        program, call_count = self._program, int(self._call_of.max()) + 1
        counts = [
            np.bincount(self._call_of[: len(code.counts)], code.counts, call_count) for code in program.codes
        ]
        blocks = sorted(program.blocks, key=lambda block: block.start)
        return _Runs(np.array(counts, np.int64), np.array([block.code for block in blocks]))
