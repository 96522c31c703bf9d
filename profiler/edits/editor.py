"""A program, opened for changes to some of its launches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Memory, round_up
from aicprof.profiler.model.program import Block, Form, Instructions, Operand, Polls, Program
from aicprof.profiler.model.scalar_work import LineWork, WorkDone
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, spread


class CannotSimulateError(InputError):
    """The recorded program does not show enough to make this change. The message says why."""


class PointlessError(CannotSimulateError):
    """The change cannot help this program, so it should not be advised."""


@dataclass
class EditedBlock:
    """A block's instructions. `origin` is the place of each in the recorded program, where it has one."""

    block: Block
    form: Ints
    gm_offset: Ints
    origin: Ints

    @classmethod
    def new(cls, block: Block, form: Ints, gm_offset: Ints) -> "EditedBlock":
        return cls(block, form, gm_offset, np.full(len(form), UNKNOWN))

    def moved(self, by: int) -> "EditedBlock":
        """A copy, for a launch that was recorded so many instructions later."""
        block = replace(self.block, start=self.block.start + by, stop=self.block.stop + by)
        return EditedBlock(
            block, self.form.copy(), self.gm_offset.copy(), self.origin + by * (self.origin >= 0)
        )

    def keep(self, rows: Bools | Ints) -> None:
        self.form, self.gm_offset, self.origin = self.form[rows], self.gm_offset[rows], self.origin[rows]

    def insert(self, places: Ints | int, forms: Sequence[int]) -> None:
        """These forms, before each of the places."""
        at = np.repeat(places, len(forms))
        self.form = np.insert(self.form, at, np.resize(np.array(forms, np.int64), len(at)))
        self.gm_offset, self.origin = np.insert(self.gm_offset, at, 0), np.insert(self.origin, at, UNKNOWN)


class Editor:
    """`launches` holds the drafts of those that are to change."""

    def __init__(self, program: Program, chip: Chip, chosen: Iterable[int] | None = None) -> None:
        self._program, self.chip = program, chip
        self.forms, self.buffers = list(program.forms), list(program.buffers)
        self.works = list(program.works)
        self._ids = {form: index for index, form in enumerate(self.forms)}
        columns = (
            program.instructions.form,
            program.instructions.gm_offset,
            np.arange(len(program.instructions)),
        )
        self._drafts = [
            [
                EditedBlock(block, *(each[block.start : block.stop] for each in columns))
                for block in launch.blocks
            ]
            for launch in program.launches
        ]
        self.chosen = list(range(len(self._drafts)) if chosen is None else chosen)
        self.launches = [self._drafts[index] for index in self.chosen]

    @property
    def drafts(self) -> list[EditedBlock]:
        return [draft for launch in self.launches for draft in launch]

    def each_launch(self) -> Iterator[list[EditedBlock]]:
        """For a change that looks at one launch. One that is like an earlier one gets a copy of that."""
        firsts, changed = self._program.first_alike(), dict[object, tuple[int, list[EditedBlock]]]()
        for index, drafts in zip(self.chosen, self.launches, strict=True):
            start = min(each.start for each in self._program.launches[index].blocks)
            key = firsts[index], *((each.form.tobytes(), each.gm_offset.tobytes()) for each in drafts)
            if key not in changed:
                yield drafts
                changed[key] = start, drafts
            else:
                first_start, results = changed[key]
                drafts[:] = (each.moved(start - first_start) for each in results)

    def alike(self) -> list[list[EditedBlock]]:
        """The drafts, in groups that run the same forms."""
        groups: dict[bytes, list[EditedBlock]] = {}
        for draft in self.drafts:
            groups.setdefault(draft.form.tobytes(), []).append(draft)
        return [*groups.values()]

    def work_of(self, draft: EditedBlock) -> Ints:
        """The pieces of scalar work that the block did when it was recorded."""
        done = self._program.counted_work
        return done.work[slice(*np.searchsorted(done.instruction, (draft.block.start, draft.block.stop)))]

    def work_before(self, origins: Ints) -> list[LineWork]:
        """The scalar work that came before these instructions of the recorded program."""
        done = self._program.counted_work
        return [
            line
            for work in done.work[np.isin(done.instruction, origins)].tolist()
            for line in self.works[work]
        ]

    def address(self, operand: Operand) -> int:
        return self.buffers[operand.buffer].address_of(operand)

    def free_bytes(self, draft: EditedBlock, memory: Memory) -> int:
        own = (self.buffers[each] for each in draft.block.buffers if self.buffers[each].memory is memory)
        return self.chip.memory(memory).size_bytes - max((each.end for each in own), default=0)

    def drop(self, test: Callable[[Form], object]) -> None:
        gone = self.where(test)
        for draft in self.drafts:
            draft.keep(~gone[draft.form])

    def form_id(self, form: Form) -> int:
        if form not in self._ids:
            self._ids[form] = len(self.forms)
            self.forms.append(form)
        return self._ids[form]

    def used_forms(self) -> list[int]:
        return [*np.flatnonzero(np.bincount(np.concatenate([each.form for each in self.drafts]))).tolist()]

    def gm_operand(self, form: Form) -> Operand | None:
        return next((each for each in form.operands if self.buffers[each.buffer].kind == "global"), None)

    def where(self, test: Callable[[Form], object]) -> Bools:
        return np.array([bool(test(form)) for form in self.forms], bool)

    def change_forms(self, change: Callable[[Form], Form]) -> bool:
        """False if none changed."""
        changed = np.arange(len(self.forms))
        for index in self.used_forms():
            changed[index] = self.form_id(change(self.forms[index]))
        for draft in self.drafts:
            draft.form = changed[draft.form]
        return bool((changed != np.arange(len(changed))).any())

    def substitute(self, instead: Mapping[Form, Sequence[Form]]) -> None:
        """Wherever one of these forms runs, those others do."""
        lists = [[*map(self.form_id, instead.get(form, [form]))] for form in [*self.forms]]
        counts = np.array([*map(len, lists)], np.int64)
        flat, first = np.array([*chain(*lists)], np.int64), np.cumsum(counts) - counts
        for draft in self.drafts:
            rows, places = spread(first[draft.form], counts[draft.form])
            draft.keep(rows)
            draft.form = flat[places]

    def resize(self, sizes: Mapping[int, tuple[int, int]]) -> None:
        """Gives local buffers another count and size. Later ones move; a static one only if it must."""
        placed = {}
        for declared in dict.fromkeys(each.block.buffers for each in self.drafts):
            for memory in {self.buffers[index].memory for index in declared} - {Memory.GM}:
                figures, ends = self.chip.memory(memory), [(0, 0)]
                own = (index for index in declared if self.buffers[index].memory is memory)
                for index in sorted(own, key=lambda index: self.buffers[index].address):
                    old = self.buffers[index]
                    count, size_bytes = sizes.get(index, (old.count, old.size_bytes))
                    was, now = map(max, zip(*(each for each in ends if each[0] <= old.address), strict=True))
                    address = max(old.address, now) if old.kind == "static" else now + old.address - was
                    if size_bytes != old.size_bytes:
                        size_bytes = round_up(size_bytes, figures.align_bytes)
                    placed[index] = replace(old, address=address, count=count, size_bytes=size_bytes)
                    ends.append((old.end, placed[index].end))
                if (over := max(end for _, end in ends) - figures.size_bytes) > 0:
                    raise CannotSimulateError(f"{memory} would overflow by {over:,} B")
        for index, buffer in placed.items():
            self.buffers[index] = buffer

    def program(self) -> Program:
        launches, start = [], 0
        for launch, drafts in zip(self._program.launches, self._drafts, strict=True):
            blocks = []
            for draft in drafts:
                blocks.append(replace(draft.block, start=start, stop=(start := start + len(draft.form))))
            launches.append(replace(launch, blocks=tuple(blocks)))
        form, gm_offset, origin = (
            np.concatenate([getattr(draft, column) for drafts in self._drafts for draft in drafts])
            for column in ("form", "gm_offset", "origin")
        )
        used = np.bincount(form, minlength=len(self.forms)) > 0
        place = np.full(len(self._program.instructions) + 1, UNKNOWN)
        place[origin] = np.arange(len(origin))
        polls = Polls(
            instruction=place[self._program.polls.instruction], write=place[self._program.polls.write]
        )
        if (rewrites := self._program.rewrites) is not None:
            moved = place[rewrites.instruction]
            rewrites = rewrites.replace(instruction=moved[moved >= 0])
        return replace(
            self._program,
            rewrites=rewrites,
            works=tuple(self.works),
            work_done=self._work_done(form, origin),
            launches=tuple(launches),
            instructions=Instructions(form=(np.cumsum(used) - 1)[form], gm_offset=gm_offset),
            forms=tuple(self.forms[index] for index in np.flatnonzero(used)),
            buffers=tuple(self.buffers),
            polls=polls.take((polls.instruction >= 0) & (polls.write >= 0)),
        )

    def _work_done(self, form: Ints, origin: Ints) -> WorkDone | None:
        """An instruction keeps its scalar work. A new one has that of a recorded one of the same call."""
        if (done := self._program.work_done) is None:
            return None
        calls: dict[tuple[object, ...], int] = {}
        call_of = np.array(
            [
                calls.setdefault((each.kind, each.op, each.location, each.callers), len(calls))
                for each in self.forms
            ],
            np.int64,
        )
        recorded = call_of[self._program.instructions.form]
        order, counts = np.argsort(recorded, kind="stable"), np.bincount(recorded, minlength=len(calls))
        middle = np.append(order, UNKNOWN)[np.where(counts, np.cumsum(counts) - counts + counts // 2, -1)]
        kept = (origin >= 0) & (np.append(recorded, UNKNOWN)[origin] == call_of[form])
        like = np.where(kept, origin, middle[call_of[form]])
        first, after = (np.searchsorted(done.instruction, like, side) for side in ("left", "right"))
        instruction, rows = spread(first, after - first)
        return WorkDone(instruction=instruction, work=done.work[rows])
