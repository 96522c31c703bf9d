"""Searches for the padding or offset that removes a bank conflict.

Every candidate is tried on the bank model. One that moves a buffer is tried on every instruction of
the kernel, since a gap that mends one line can break another.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.analyzers.banks.kinds import cycles_of
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, clauses_with_and
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory, ceil_div, round_up
from aicprof.profiler.model.program import Buffer, Form, Program
from aicprof.profiler.timing.banks import Lost, Placed, banked_operands, lost_cycles

_FINALISTS = 4
_MOST_PAD_BLOCKS = 8


class FixKind(StrEnum):
    NONE = ""  # nothing helps
    PAD = "pad"  # longer rows
    GAP = "gap"  # a buffer starts later, and so do all above it
    MOVE = "move"  # one tensor gets another address
    OFFSET = "offset"  # an operand lies further on in its buffer


class Fix(NamedTuple):
    """A move's `size_bytes` is negative if it is downwards. `saves_cycles` is over the whole kernel.

    It `removes` the conflict if nothing of that kind is left on its line. It takes `growth_bytes` more of UB.
    """

    advice: Message
    kind: FixKind = FixKind.NONE
    size_bytes: int = 0
    location: Location = NOWHERE
    saves_cycles: float = 0
    removes: bool = False
    growth_bytes: int = 0


class _Candidate(NamedTuple):
    """`move` gives an operand as it lies after the fix."""

    fix: Fix
    move: Callable[[Placed], Placed]


class _Case(NamedTuple):
    """All that decides what an instruction loses."""

    repeats: int
    repeat_cycles: float
    operands: tuple[Placed, ...]


class FixSearch:
    """Of one kernel: `placed` has the operands of each Vector form, and `lost` what one run of it loses.

    `short_of_room` has the lines searched so far on which padding would help, but does not fit in UB.
    """

    def __init__(self, program: Program, chip: Chip, counts: Mapping[Form, int]) -> None:
        self._program, self.chip, self.counts = program, chip, counts
        self.placed = {form: operands for form in counts if (operands := banked_operands(program, form))}
        self._known: dict[_Case, Lost] = {}
        self.lost = {form: self._lost(form, operands) for form, operands in self.placed.items()}
        self._chosen: dict[Fix, tuple[_Candidate, list[Form]]] = {}
        used = {program.buffers[operand.buffer] for form in counts for operand in form.operands}
        used = {buffer for buffer in used if buffer.memory is Memory.UB}
        # A buffer that this shape does not use takes its room too.
        declared = (
            {program.buffers[index] for index in own} for own in {block.buffers for block in program.blocks}
        )
        beside = used.union(*(buffers for buffers in declared if buffers & used))
        self._in_ub = {buffer for buffer in beside if buffer.memory is Memory.UB}
        self._room_bytes = chip.memories.ub.size_bytes - max(
            (buffer.end for buffer in self._in_ub), default=0
        )
        self._tried: dict[tuple[Fix, Form], Lost] = {}
        self.short_of_room = set[Location]()

    def best(self, forms: Sequence[Form], kind: Message, culprits: Sequence[Placed]) -> Fix:
        """The fix that saves most. `forms` are those of one line with this conflict, the costliest first."""
        worst = forms[0]

        def helps(candidate: _Candidate) -> bool:
            return cycles_of(kind, self._after(candidate, worst)) < cycles_of(kind, self.lost[worst])

        def preference(candidate: _Candidate) -> tuple[float, bool, int]:
            cycles_left = sum(self._after(candidate, worst))
            return cycles_left, candidate.fix.kind is FixKind.MOVE, abs(candidate.fix.size_bytes)

        candidates = [*self._paddings(worst), *self._moves(worst, culprits)]
        helpful = [*filter(helps, candidates)]
        fitting = (candidate for candidate in helpful if candidate.fix.growth_bytes <= self._room_bytes)
        finalists = sorted(fitting, key=preference)[:_FINALISTS]
        fixes = [self._weighed(candidate, forms, kind) for candidate in finalists]
        best = max(fixes, key=lambda fix: fix.saves_cycles, default=None)
        padding = next((candidate.fix for candidate in helpful if candidate.fix.kind is FixKind.PAD), None)
        if padding and padding.growth_bytes > self._room_bytes:
            self.short_of_room.add(worst.location)
        if best and best.saves_cycles > 0:
            return best
        if padding and padding.growth_bytes > self._room_bytes:
            advice = Message(
                "{fix}. UB lacks {size_bytes:,} B for that, so make the tile smaller first",
                fix=padding.advice,
                size_bytes=padding.growth_bytes - self._room_bytes,
            )
            return Fix(advice)
        return Fix(
            Message(
                "No gap or padding that fits in UB helps: only other strides can keep these operands apart"
            )
        )

    def apply(self, fix: Fix, editor: Editor) -> None:
        """Makes a fix that `best` gave in the editor's program."""
        candidate, touched = self._chosen[fix]
        changed = {}
        for form in touched:
            moved = {}
            for old in self.placed[form]:
                new = candidate.move(old)
                offset = new.operand.offset + new.address - old.address
                moved[old.operand] = replace(new.operand, offset=offset)
            changed[form] = replace(
                form, operands=tuple(moved.get(operand, operand) for operand in form.operands)
            )
        editor.change_forms(lambda form: changed.get(form, form))

    def _weighed(self, candidate: _Candidate, forms: Sequence[Form], kind: Message) -> Fix:
        """The candidate's fix, with what it saves and what it leaves."""
        worst, advice = forms[0], candidate.fix.advice
        everywhere = candidate.fix.kind in (FixKind.GAP, FixKind.MOVE)
        touched = [form for form in self.placed if everywhere or form.location == worst.location]
        saved = sum(
            (sum(self.lost[form]) - sum(self._after(candidate, form))) * self.counts[form] for form in touched
        )
        removes = not any(cycles_of(kind, self._after(candidate, form)) for form in forms)
        if not removes:
            advice = Message("{fix}; this removes only part of it", fix=advice)
        elif any(self._after(candidate, worst)):
            advice = Message("{fix}; a conflict of another kind is then left", fix=advice)
        fix = candidate.fix._replace(advice=advice, saves_cycles=saved, removes=removes)
        self._chosen[fix] = candidate, touched
        return fix

    def _after(self, candidate: _Candidate, form: Form) -> Lost:
        """What the form would lose with this fix."""
        key = candidate.fix, form
        if key not in self._tried:
            moved = [candidate.move(placed) for placed in self.placed[form]]
            self._tried[key] = self.lost[form] if moved == self.placed[form] else self._lost(form, moved)
        return self._tried[key]

    def _lost(self, form: Form, operands: Sequence[Placed]) -> Lost:
        """A function that is called from many places has many forms, but few that differ to the banks."""
        case = _Case(form.repeats, self.chip.repeat_cycles(form), tuple(operands))
        if case not in self._known:
            self._known[case] = lost_cycles(self.chip, form, operands)
        return self._known[case]

    def _paddings(self, form: Form) -> Iterator[_Candidate]:
        """Longer rows for every operand whose own blocks share a bank group."""
        pitches = {
            placed.operand.name: pitch // BLOCK_BYTES
            for placed in self.placed[form]
            if (pitch := _pitch(placed)) and any(lost_cycles(self.chip, form, [placed]))
        }
        if not pitches:
            return
        for pad in range(1, _MOST_PAD_BLOCKS + 1):
            pad_bytes = pad * BLOCK_BYTES
            growth_bytes = self._growth_bytes(form, pitches, pad_bytes)
            strides = [
                Message("of {operand} from {old} to {new}", operand=name, old=pitch, new=pitch + pad)
                for name, pitch in pitches.items()
            ]
            advice = Message(
                "Pad each row by {size_bytes} B, to take the block stride {strides}",
                size_bytes=pad_bytes,
                strides=clauses_with_and(strides),
            )

            def move(placed: Placed, pad_bytes: int = pad_bytes) -> Placed:
                return _padded(placed, pad_bytes) if placed.operand.name in pitches else placed

            yield _Candidate(
                Fix(advice, FixKind.PAD, pad_bytes, form.location, growth_bytes=growth_bytes), move
            )

    def _growth_bytes(self, form: Form, names: Collection[str], pad_bytes: int) -> int:
        """What this padding adds to UB. A buffer from a `TPipe` grows for all the rows that it can hold."""
        growth: dict[Buffer, int] = {}
        for placed in self.placed[form]:
            if placed.operand.name in names:
                buffer = self._buffer_of(placed)
                size_bytes = placed.operand.span if buffer.kind == "static" else buffer.size_bytes
                growth[buffer] = buffer.count * ceil_div(size_bytes, _pitch(placed)) * pad_bytes
        return sum(growth.values())

    def room_for(self, fix: Fix) -> Message | None:
        """A sentence on the room that the fix takes, if it takes any."""
        if fix.kind is FixKind.OFFSET and not fix.growth_bytes:
            return Message(
                "The buffer has that room at this shape. "
                "If the tile depends on the shape, make the tiling leave that room for its largest tile."
            )
        if not fix.growth_bytes:
            return None
        return Message(
            "That takes {size_bytes:,} B more of UB, and {free_bytes:,} B are free at this shape. "
            "If the tile depends on the shape, make the tiling leave that room for its largest tile.",
            size_bytes=fix.growth_bytes,
            free_bytes=self._room_bytes,
        )

    def _moves(self, form: Form, culprits: Sequence[Placed]) -> Iterator[_Candidate]:
        """Moves to each of the other bank groups: near where an operand is, and in the next banks."""
        banks = self.chip.banks
        steps = range(0, banks.groups * banks.row_bytes, max(banks.row_bytes, BLOCK_BYTES))
        section = banks.groups * banks.rows * banks.row_bytes
        buffers = [*dict.fromkeys(map(self._buffer_of, culprits))]
        if len(buffers) > 1:
            _lowest, *higher = sorted(buffers, key=lambda buffer: (buffer.address, buffer.location))
            for buffer in higher:
                to_next_banks = round_up(buffer.address + 1, section) - buffer.address
                for gap in [*steps[1:], *(to_next_banks + step for step in steps)]:
                    if gap <= self._room_bytes:
                        yield self._gap(buffer, gap)
            for buffer in buffers:
                for start in self._free_places(buffer, section, steps.stop):
                    yield from (self._alone(buffer, start + step) for step in steps)
        elif len(culprits) > 1 and not form.parent:  # a library call lays out its scratch buffer itself
            highest = max(culprits, key=lambda culprit: culprit.address)
            yield from (_offset(highest, buffers[0], step, form.location) for step in steps[1:])

    def _buffer_of(self, placed: Placed) -> Buffer:
        return self._program.buffers[placed.operand.buffer]

    def _free_places(self, buffer: Buffer, section: int, slack: int) -> Iterator[int]:
        """In each section of UB, the first free address for this tensor.

        There is none unless the author chose its address, and no other tensor overlaps it.
        """
        others, ub_bytes = self._in_ub - {buffer}, self.chip.memories.ub.size_bytes

        def is_free(start: int, end: int) -> bool:
            return end <= ub_bytes and all(other.end <= start or end <= other.address for other in others)

        if buffer.kind == "static" and is_free(buffer.address, buffer.end):
            starts = {*range(0, ub_bytes, section), *(round_up(other.end, slack) for other in others)}
            free = (start for start in sorted(starts) if is_free(start, start + buffer.size_bytes + slack))
            yield from (next(group) for _, group in groupby(free, lambda start: start // section))

    def _alone(self, buffer: Buffer, address: int) -> _Candidate:
        """Moves this buffer, and no other."""
        distance = address - buffer.address

        def move(placed: Placed) -> Placed:
            return _shifted(placed, distance) if self._buffer_of(placed) == buffer else placed

        advice = Message(
            "Move the tensor at {old:#x} ({location}), and no other, to {new:#x}",
            old=buffer.address,
            location=buffer.location,
            new=address,
        )
        return _Candidate(Fix(advice, FixKind.MOVE, distance, buffer.location), move)

    def _gap(self, buffer: Buffer, gap: int) -> _Candidate:
        """Moves this buffer up, with all above it."""

        def move(placed: Placed) -> Placed:
            return _shifted(placed, gap) if self._buffer_of(placed).address >= buffer.address else placed

        if buffer.kind == "static":
            advice = Message(
                "Move the tensor at {old:#x} ({location}) to {new:#x}, and those above it by the "
                "same {gap} B",
                old=buffer.address,
                location=buffer.location,
                new=buffer.address + gap,
                gap=gap,
            )
        else:
            advice = Message(
                "Declare an unused buffer of {gap} B before the one at {location}, so that it "
                "starts at {new:#x}",
                gap=gap,
                location=buffer.location,
                new=buffer.address + gap,
            )
        return _Candidate(Fix(advice, FixKind.GAP, gap, buffer.location, growth_bytes=gap), move)


def _offset(culprit: Placed, buffer: Buffer, distance: int, location: Location) -> _Candidate:
    """Moves this operand within its buffer, which grows if the operand would pass its end."""
    name, end = culprit.operand.name, culprit.operand.offset + culprit.operand.span
    growth_bytes = buffer.count * max(0, end + distance - buffer.size_bytes)

    def move(placed: Placed) -> Placed:
        return _shifted(placed, distance) if placed.operand.name == name else placed

    advice = Message("Keep {operand} {distance} B further on in its buffer", operand=name, distance=distance)
    return _Candidate(Fix(advice, FixKind.OFFSET, distance, location, growth_bytes=growth_bytes), move)


def _shifted(placed: Placed, distance: int) -> Placed:
    return placed._replace(address=placed.address + distance)


def _pitch(placed: Placed) -> int:
    """The distance between the blocks of a repeat, or 0 unless it is even and leaves gaps."""
    distances = {after - before for before, after in pairwise(placed.operand.starts)}
    return distances.pop() if len(distances) == 1 and min(distances) > BLOCK_BYTES else 0


def _padded(placed: Placed, pad_bytes: int) -> Placed:
    if not (pitch := _pitch(placed)):
        return placed

    def stretched(offset: int) -> int:
        return offset + offset // pitch * pad_bytes

    operand = placed.operand
    starts, stride = tuple(map(stretched, operand.starts)), stretched(operand.stride)
    span = (operand.repeats - 1) * stride + max(starts) + BLOCK_BYTES
    return placed._replace(operand=replace(operand, starts=starts, stride=stride, span=span))
