"""Goes through a program's launches, and reports each hazard once for its lines."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards import wording
from aicprof.profiler.hazards.accesses import global_sharing, local_sharing
from aicprof.profiler.hazards.cross_order import CrossOrder
from aicprof.profiler.hazards.doubled_flags import judged
from aicprof.profiler.hazards.masked_lanes import by_element
from aicprof.profiler.hazards.needless import Needs, needless
from aicprof.profiler.hazards.order import Known, Stream
from aicprof.profiler.hazards.overruns import overruns
from aicprof.profiler.hazards.packed_rows import packed_rows
from aicprof.profiler.hazards.sharing import Accesses, Pairs, TooLargeError, Use
from aicprof.profiler.hazards.wording import Access, is_small_mmad
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.hardware import Pipe, core_name
from aicprof.profiler.model.hazard import KINDS, Hazard
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import VARIES, Block, Launch, Program
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints

_TOLD_APART_BY_MESSAGE = ("unwritten-value", "unwritten-read")  # one line may lack several outputs


def find_hazards(program: Program, lowering: Lowering, with_needless: bool = True) -> tuple[Hazard, ...]:
    """All hazards of a program, with those that showed while it was recorded. Errors come first."""
    finder, hazards = _Finder(program, lowering), list(program.hazards)
    for first, times in Counter(program.first_alike()).items():
        launch = program.launches[first]
        progress.show(Message("checking {kernel} for races", kernel=launch.name))
        try:
            for hazard in finder.of_launch(launch, times):
                hazards.append(replace(hazard, count=hazard.count * times))
        except TooLargeError:
            hazards.append(wording.too_large(launch, times))
            with_needless = False
    if with_needless:
        hazards += finder.needless()
    hazards = [judged(hazard, lowering.actions, finder.streams) for hazard in _merged(hazards)]
    return tuple(sorted(hazards, key=lambda hazard: list(KINDS).index(hazard.kind)))


def _merged(hazards: Iterable[Hazard]) -> Iterable[Hazard]:
    """One hazard for each kind and pair of lines. It has the first one's words, and the sum of the counts."""
    merged: dict[Hashable, Hazard] = {}
    for hazard in hazards:
        key = (
            hazard.kind,
            hazard.kernel,
            hazard.location,
            hazard.other_location,
            hazard.sync,
            hazard.page,
            hazard.callers,
            hazard.other_callers,
            hazard.message if hazard.kind in _TOLD_APART_BY_MESSAGE else None,
        )
        if key in merged:
            merged[key] = replace(merged[key], count=merged[key].count + hazard.count)
        else:
            merged[key] = hazard
    return merged.values()


class _Local:
    """What one stream shows by itself. `unordered` are the pairs that its own flags do not order."""

    def __init__(self, program: Program, stream: Stream) -> None:
        self.stream = stream
        self.needs = Needs(stream, stream.known())
        self.accesses, pairs = local_sharing(program, stream)
        first, then = self.accesses.step[pairs.first], self.accesses.step[pairs.then]
        self.needs.add(first, then)
        at_stake = _at_stake(program, self.accesses, pairs) & ~_fill_alike(program, self.accesses, pairs)
        at_stake &= ~_copy_alike(program, self.accesses, pairs)
        unordered = pairs.take(at_stake & ~self.orders(first, then))
        self.unordered = by_element(program, self.accesses, self.needs.known, unordered)

    def orders(self, first: Ints, then: Ints) -> Bools:
        """Whether each two steps are in order, either way round, as a wait may stand before its set."""
        known, pipe = self.needs.known, self.stream.pipe
        return (known[then, pipe[first]] >= first) | (known[first, pipe[then]] >= then)


class _Run(NamedTuple):
    """A stream of a kernel, and how many blocks ran it."""

    kernel: str
    stream: Stream
    blocks: int


class _Finder:
    def __init__(self, program: Program, lowering: Lowering) -> None:
        self._program, self._lowering, self._actions = program, lowering, lowering.actions
        self._has_calls = any(form.kind is Kind.CALL for form in program.forms)
        self._locals: dict[int, _Local] = {}  # by the id of the steps, which blocks that are alike share
        self._runs: list[_Run] = []

    @property
    def streams(self) -> list[tuple[Stream, Known]]:
        """Each distinct stream that was checked, with its order."""
        return [(local.stream, local.needs.known) for local in self._locals.values()]

    def of_launch(self, launch: Launch, times: int) -> Iterator[Hazard]:
        """The hazards of a launch that the program runs `times` times. Their counts are those of one time."""
        program = self._program
        by_place = [self._local_of(block) for block in launch.blocks]
        streams = [local.stream for local in by_place]
        cross = CrossOrder(program, launch, self._actions, streams, [local.needs.known for local in by_place])
        for local, blocks in Counter(by_place).items():
            self._runs.append(_Run(launch.name, local.stream, blocks * times))
            yield from self._left_set(launch.name, local.stream, blocks)
            forms = program.forms_of(launch.blocks[by_place.index(local)])
            yield from overruns(program, launch.name, forms, blocks)
        yield from packed_rows(program, launch)
        for form, count in cross.never_taken().items():
            yield wording.cross_core_flag_left_set(launch.name, form, count)
        for place, local in enumerate(by_place):
            local.needs.telling.update(cross.telling[place])
            if len(local.unordered.first):
                yield from self._races(launch, local.accesses.replace(block=place), local.unordered, cross)

        accesses, pairs = global_sharing(program, launch, streams, cross)
        ordered = _ordered_within_blocks(by_place, accesses, pairs)
        yield from self._races(
            launch, accesses, pairs.take(_at_stake(program, accesses, pairs) & ~ordered), cross
        )

    def needless(self) -> Iterator[Hazard]:
        """The needless synchronisation of all the launches that were checked."""
        for group in needless(self._actions, [local.needs for local in self._locals.values()]):
            advice = wording.removal([*group.calls, *group.sets])
            for call, is_of_call in group.calls.items():
                message = Message(
                    "{call} orders nothing: without it, all data is still in order.", call=call.name
                )
                for run in self._runs:
                    if count := run.blocks * int(is_of_call[run.stream.steps.action].sum()):
                        yield Hazard(
                            "needless-sync", run.kernel, call.location, message, advice, count, sync=call.name
                        )

    def _local_of(self, block: Block) -> _Local:
        steps = self._lowering.steps(block)
        if id(steps) not in self._locals:
            self._locals[id(steps)] = _Local(self._program, Stream.of(steps, self._actions))
        return self._locals[id(steps)]

    def _races(self, launch: Launch, accesses: Accesses, pairs: Pairs, cross: CrossOrder) -> Iterator[Hazard]:
        """A hazard for each two forms among the pairs that waits for other cores do not order either."""
        program = self._program
        first, then = accesses.take(pairs.first), accesses.take(pairs.then)
        racing = np.ones(len(first), bool)
        for one, other in ((first, then), (then, first)):
            racing &= ~cross.ordered(one.block, one.step, one.pipe, other.block, other.step)
        first, then = first.take(racing), then.take(racing)

        # Pairs of the same two forms differ by whether the first reads, and whether they are in one block.
        keys = (first.form * len(program.forms) + then.form) * 2 + (first.use == Use.READ)
        keys = keys * 2 + (first.block != then.block)
        _, examples, group = np.unique(keys, return_index=True, return_inverse=True)
        group_of_later_step, _, _ = np.unique([group, then.block, then.step], axis=1)
        counts = np.bincount(group_of_later_step)

        def access(table: Accesses, row: int) -> Access:
            core = core_name(*launch.members[table.block[row]])
            return Access(program.forms[table.form[row]], Use(table.use[row]), core)

        for row, count in sorted(zip(examples.tolist(), counts.tolist(), strict=True)):
            earlier, later = access(first, row), access(then, row)
            buffer_id = int(then.buffer[row])
            buffer = program.buffers[buffer_id]
            race = wording.race(launch.name, earlier, later, buffer_id, buffer, count, self._has_calls)
            both_write = earlier.use is later.use is Use.WRITE
            if not (first.sure[row] and then.sure[row]):
                race = replace(race, kind="unchecked", advice=wording.TOO_SCATTERED)
            elif both_write and buffer.kind == "global" and program.rewrites is None:
                race = replace(race, kind="unchecked", advice=wording.NEEDS_DATA)
            yield race

    def _left_set(self, kernel: str, stream: Stream, blocks: int) -> Iterator[Hazard]:
        """The kernel's own sets that no wait of the stream takes."""
        is_left = stream.role == Role.SET
        is_left[stream.steps.partner[stream.steps.partner >= 0]] = False
        indices, counts = np.unique(stream.steps.action[is_left], return_counts=True)
        for index, count in zip(indices.tolist(), counts.tolist(), strict=True):
            action = self._actions[index]
            form = action.form
            if form.kind is Kind.SET_FLAG and form.flag and form.flag.is_kernels_own:
                yield wording.flag_left_set(kernel, action.name, form.location, count * blocks)


def _ordered_within_blocks(by_place: Sequence[_Local], accesses: Accesses, pairs: Pairs) -> Bools:
    """Which pairs are of one block, and ordered by its own flags. It adds each block's pairs to its needs."""
    block = accesses.block[pairs.first]
    ordered = np.zeros(len(block), bool)
    within = np.flatnonzero(block == accesses.block[pairs.then])
    within = within[np.argsort(block[within], kind="stable")]
    places, first_rows = np.unique(block[within], return_index=True)
    for place, rows in zip(places.tolist(), np.split(within, first_rows[1:]), strict=False):
        first, then = accesses.step[pairs.first[rows]], accesses.step[pairs.then[rows]]
        ordered[rows] = by_place[place].orders(first, then)
        by_place[place].needs.add(first, then)
    return ordered


def _at_stake(program: Program, accesses: Accesses, pairs: Pairs) -> Bools:
    """Which pairs would be races if no flag or barrier ordered them."""
    first, then = pairs.first, pairs.then
    first_pipe, then_pipe = accesses.pipe[first], accesses.pipe[then]
    first_use, then_use = accesses.use[first], accesses.use[then]

    # The scalar unit keeps its own order. So does the Cube, but not after a small Mmad.
    in_order = (first_pipe == then_pipe) & np.isin(first_pipe, (Pipe.S, Pipe.M))
    if (first_pipe == Pipe.M).any():
        in_order &= ~np.array([*map(is_small_mmad, program.forms)])[accesses.form[first]]
    # A scalar read is over at once.
    in_order |= (first_pipe == Pipe.S) & (first_use == Use.READ)
    # The vendor's samples show that Fixpipe finds the scales which its own pipe has just loaded.
    in_order |= (first_pipe == Pipe.FIX) & (then_pipe == Pipe.FIX) & (then_use == Use.READ)
    in_order |= accesses.step[first] == accesses.step[then]
    in_order &= accesses.block[first] == accesses.block[then]  # all of that holds only within a core

    writes_the_same = (accesses.repeats[then] == 1) & (first_use == Use.WRITE) & (then_use == Use.WRITE)
    # A barrier between two atomic writes is still not needless: it fixes how their sum rounds.
    both_atomic = (first_use == Use.ATOMIC) & (then_use == Use.ATOMIC)
    at_stake: Bools = pairs.seen & ~(in_order | writes_the_same | both_atomic)
    return at_stake


def _copy_alike(program: Program, accesses: Accesses, pairs: Pairs) -> Bools:
    """Which pairs are one load from L1 made twice. Either order leaves the same bytes."""
    load_ids: dict[object, int] = {}
    load_id = np.full(len(program.forms), UNKNOWN)
    for index in np.unique(accesses.form[accesses.pipe == Pipe.MTE1]).tolist():
        form = program.forms[index]
        if any(operand.reads for operand in form.operands):
            load_id[index] = load_ids.setdefault((form.op, form.operands), len(load_ids))
    first, then = load_id[accesses.form[pairs.first]], load_id[accesses.form[pairs.then]]
    alike: Bools = (first == then) & (first != UNKNOWN)
    return alike


def _fill_alike(program: Program, accesses: Accesses, pairs: Pairs) -> Bools:
    """Which pairs are parts of `InitOutput` calls with one value.

    Such a call fills spare UB and copies that out. Another call with the same value changes none of it.
    """
    fills = [
        form
        for form in program.forms
        if form.parent == "InitOutput" and form.op == "Duplicate" and form.scalar != VARIES
    ]
    if not fills:
        return np.zeros(len(pairs.first), bool)
    value_ids: dict[object, int] = {}
    value_id_by_site: dict[object, int] = {}
    for form in fills:
        value = 0 if form.scalar in ("0", "0.0") else (form.scalar, form.dtype)
        value_id_by_site[form.location, form.callers] = value_ids.setdefault(value, len(value_ids))
    value_id = np.full(len(program.forms), UNKNOWN)
    for index, form in enumerate(program.forms):
        if form.parent == "InitOutput":
            value_id[index] = value_id_by_site.get((form.location, form.callers), UNKNOWN)
    first, then = value_id[accesses.form[pairs.first]], value_id[accesses.form[pairs.then]]
    alike: Bools = (first == then) & (first != UNKNOWN)
    return alike
