"""Goes through a program's launches, and reports each hazard once for its lines."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards import in_triton, wording
from aicprof.profiler.hazards.cross_order import CrossOrder
from aicprof.profiler.hazards.doubled_flags import judged
from aicprof.profiler.hazards.global_accesses import global_sharing
from aicprof.profiler.hazards.local_accesses import LocalAccesses
from aicprof.profiler.hazards.masked_lanes import by_element
from aicprof.profiler.hazards.needless import Needs, needless
from aicprof.profiler.hazards.order import Order
from aicprof.profiler.hazards.overruns import overruns
from aicprof.profiler.hazards.packed_rows import packed_rows
from aicprof.profiler.hazards.sharing import Accesses, Pairs, TooLargeError, Use
from aicprof.profiler.hazards.shortening import shortened
from aicprof.profiler.hazards.stakes import Stakes
from aicprof.profiler.hazards.wording import Access
from aicprof.profiler.lowering.steps import Lowering, Steps
from aicprof.profiler.model.code import counts_of
from aicprof.profiler.model.hardware import core_name
from aicprof.profiler.model.hazard import KINDS, Hazard
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Block, Launch, Program
from aicprof.profiler.model.table import Bools, Ints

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
    if with_needless and not all(launch.triton for launch in program.launches):
        hazards += finder.needless()
    hazards = [judged(hazard, lowering.actions, finder.orders) for hazard in _merged(hazards)]
    of_triton = {launch.name for launch in program.launches if launch.triton}
    hazards = [
        in_triton.reworded(hazard) if hazard.kernel in of_triton else hazard
        for hazard in hazards
        if hazard.kernel not in of_triton or hazard.kind not in in_triton.LEFT_OUT
    ]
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
    """What one stream of steps shows by itself.

    `unordered` are the pairs of its `accesses` to local memory that its own flags do not order. If a few
    trips of each loop show that there are none, the other trips are not looked at. `checked` has the needs of
    the trips that were.
    """

    def __init__(self, program: Program, steps: Steps, lister: LocalAccesses, stakes: Stakes) -> None:
        self.steps, self._lister, self._stakes = steps, lister, stakes
        self.checked = Needs(shortened(steps))
        self.accesses, unordered = self._unordered(self.checked)
        if len(unordered.first) and self.checked.steps is not steps:
            self.checked = Needs(steps)
            self.accesses, unordered = self._unordered(self.checked)
        self.unordered = by_element(program, self.accesses, self.checked.order.known, unordered)
        self.needs = [self.checked]

    @property
    def whole(self) -> Needs:
        """The needs of all the trips, to which global memory and other blocks add theirs."""
        if self.needs[-1].steps is not self.steps:
            self.needs.append(Needs(self.steps))
        return self.needs[-1]

    def _unordered(self, needs: Needs) -> tuple[Accesses, Pairs]:
        accesses, batches = self._lister.sharing(needs.steps)

        def unordered(pairs: Pairs) -> Pairs:
            first, then = accesses.step[pairs.first], accesses.step[pairs.then]
            pairs = pairs.where(~needs.add(first, then) & (first != then))
            return self._stakes.at_stake_locally(accesses, pairs)

        return accesses, Pairs.concat(map(unordered, batches))


class _Run(NamedTuple):
    """How often the blocks of a kernel that run one stream take each action."""

    kernel: str
    counts: Ints


class _Finder:
    def __init__(self, program: Program, lowering: Lowering) -> None:
        self._program, self._lowering, self._actions = program, lowering, lowering.actions
        self._has_calls = any(form.kind is Kind.CALL for form in program.forms)
        self._lister, self._stakes = LocalAccesses(program), Stakes(program)
        self._locals: dict[Steps, _Local] = {}  # blocks that are alike share their steps
        self._runs: list[_Run] = []

    def orders(self) -> list[Order]:
        """The order of each distinct stream that was checked."""
        return [local.whole.order for local in self._locals.values()]

    def of_launch(self, launch: Launch, times: int) -> Iterator[Hazard]:
        """The hazards of a launch that the program runs `times` times. Their counts are those of one time."""
        program = self._program
        by_place = [self._local_of(block) for block in launch.blocks]
        steps = [local.steps for local in by_place]
        cross = CrossOrder(
            program, launch, self._actions, steps, lambda place: by_place[place].whole.order.known
        )
        for place, telling in cross.telling.items():
            by_place[place].whole.add_telling(telling)
        for local, blocks in Counter(by_place).items():
            self._runs.append(_Run(launch.name, counts_of(local.steps.folded) * blocks * times))
            yield from self._left_set(launch.name, local.checked.steps, blocks)
            code = program.code_of(launch.blocks[by_place.index(local)])
            yield from overruns(program, launch.name, code.forms, blocks)
        yield from packed_rows(program, launch)
        for form, count in cross.never_taken().items():
            yield wording.cross_core_flag_left_set(launch.name, form, count)
        yield from self._local_races(launch, by_place, cross)
        yield from self._global_races(launch, by_place, cross)

    def needless(self) -> Iterator[Hazard]:
        """The needless synchronisation of all the launches that were checked."""
        all_needs = [needs for local in self._locals.values() for needs in local.needs]
        for group in needless(self._actions, all_needs):
            advice = wording.removal([*group.calls, *group.sets])
            for call, is_of_call in group.calls.items():
                message = Message(
                    "{call} orders nothing: without it, all data is still in order.", call=call.name
                )
                for kernel, counts in self._runs:
                    if count := int(counts[is_of_call[: len(counts)]].sum()):
                        yield Hazard(
                            "needless-sync", kernel, call.location, message, advice, count, sync=call.name
                        )

    def _local_of(self, block: Block) -> _Local:
        steps = self._lowering.steps(block)
        if steps not in self._locals:
            self._locals[steps] = _Local(self._program, steps, self._lister, self._stakes)
        return self._locals[steps]

    def _local_races(self, launch: Launch, by_place: Sequence[_Local], cross: CrossOrder) -> Iterator[Hazard]:
        """Blocks that run one stream have the same races, unless they wait for other blocks."""
        alike: dict[Hashable, list[int]] = {}
        for place, local in enumerate(by_place):
            if len(local.unordered.first):
                alike.setdefault(place if cross.waits_for_others(place) else local, []).append(place)
        for places in alike.values():
            place, local = places[0], by_place[places[0]]
            accesses = local.accesses.replace(block=place, epoch=cross.epochs(place, local.accesses.step))
            for race in self._races(launch, accesses, cross.unordered(accesses, local.unordered)):
                yield replace(race, count=race.count * len(places))

    def _global_races(
        self, launch: Launch, by_place: Sequence[_Local], cross: CrossOrder
    ) -> Iterator[Hazard]:
        accesses, batches = global_sharing(self._program, launch, [local.steps for local in by_place], cross)

        def racing(pairs: Pairs) -> Pairs:
            pairs = pairs.where(~_ordered_within_blocks(by_place, accesses, pairs))
            return self._stakes.at_stake(accesses, cross.unordered(accesses, pairs))

        pairs = Pairs.concat(map(racing, batches))
        return self._races(launch, accesses, pairs.take(np.lexsort((pairs.first, pairs.then))))

    def _races(self, launch: Launch, accesses: Accesses, pairs: Pairs) -> Iterator[Hazard]:
        """A hazard for each two forms among the pairs. It has the words of the first such pair."""
        if not len(pairs.first):
            return
        program = self._program
        first, then = accesses.take(pairs.first), accesses.take(pairs.then)

        # Pairs of the same two forms differ by whether the first reads, and whether they are in one block.
        keys = (first.form * len(program.forms) + then.form) * 2 + (first.use == Use.READ)
        keys = keys * 2 + (first.block != then.block)
        _, examples, group = np.unique(keys, return_index=True, return_inverse=True)
        later_steps = np.sort((then.block * (then.step.max() + 1) + then.step) * len(examples) + group)
        counts = np.bincount(later_steps[np.diff(later_steps, prepend=-1) > 0] % len(examples))

        def access(table: Accesses, row: int) -> Access:
            core = core_name(*launch.members[table.block[row]])
            if launch.triton and len(launch.blocks) == launch.triton.programs:
                core = Message("program {number}", number=in_triton.program_id(launch, table.block[row]))
            return Access(program.forms[table.form[row]], Use(table.use[row]), core)

        for row, count in sorted(zip(examples.tolist(), counts.tolist(), strict=True)):
            earlier, later = access(first, row), access(then, row)
            buffer_id = int(then.buffer[row])
            buffer = program.buffers[buffer_id]
            has_calls = self._has_calls and not launch.triton
            race = wording.race(launch.name, earlier, later, buffer_id, buffer, count, has_calls)
            if launch.triton:
                is_one = len({in_triton.program_id(launch, side.block[row]) for side in (first, then)}) == 1
                race = replace(race, advice=in_triton.advice_on_race(earlier, later, buffer, is_one))
            both_write = earlier.use is later.use is Use.WRITE
            if not (first.sure[row] and then.sure[row]):
                race = replace(race, kind="unchecked", advice=wording.TOO_SCATTERED)
            elif both_write and buffer.kind == "global" and program.rewrites is None:
                race = replace(race, kind="unchecked", advice=wording.NEEDS_DATA)
            if kept := in_triton.judged_race(race, earlier, later, buffer) if launch.triton else race:
                yield kept

    def _left_set(self, kernel: str, steps: Steps, blocks: int) -> Iterator[Hazard]:
        """The kernel's own sets that no wait takes."""
        is_left = steps.role == Role.SET
        is_left[steps.partner[steps.partner >= 0]] = False
        indices, counts = np.unique(steps.action[is_left], return_counts=True)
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
    within = within[np.argsort(block[within].astype(np.min_scalar_type(len(by_place))), kind="stable")]
    first, then = accesses.step[pairs.first[within]], accesses.step[pairs.then[within]]
    counts = np.bincount(block[within])
    ends = np.cumsum(counts)
    for place in np.flatnonzero(counts).tolist():
        own = slice(ends[place] - counts[place], ends[place])
        ordered[within[own]] = by_place[place].whole.add(first[own], then[own])
    return ordered
