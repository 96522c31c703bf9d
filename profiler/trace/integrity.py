"""Checks that the rows of a loaded profile point at rows that exist, and that its program is sound."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aicprof.profiler.base.limits import INSTRUCTIONS
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.loops import Folded
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import Form, Operand, Program, with_addresses
from aicprof.profiler.trace.damage import Damage

_MOST_BYTES, _MOST_REPEATS = 1 << 40, 1 << 24


class _Reference(NamedTuple):
    """Values that must lie in `range(limit)`. `name` is that of a column, or a phrase."""

    name: str | Message
    values: ArrayLike
    limit: int


def check_range(name: str | Message, values: ArrayLike, limit: int) -> None:
    """Raises `Damage` unless the values lie in `range(limit)`."""
    if not np.all(np.greater_equal(values, 0) & np.less(values, limit)):
        raise Damage(Message("{name} is out of range", name=name))


def check_integrity(profile: Profile, path: Path) -> None:
    """Raises `Damage` for the first fault that it finds, and `InputError` for a program over the limit."""
    if not len(profile.launches) and not len(profile.spans) and not len(profile.samples):
        raise Damage(Message("it has no launch"))
    program, chip = profile.program, profile.chip
    references = [*_table_references(profile)]
    if program is not None:
        if chip is None or len(program.launches) != len(profile.launches):
            raise Damage(Message("its program does not match its chip and launches"))
        if sorted(program.order_made) != [*range(len(profile.launches))]:
            raise Damage(Message("its host does not make each launch once"))
        _check_size(program, path)
        references += _program_references(profile, program)
    for reference in references:
        check_range(*reference)
    _check_cores(profile)
    if program is not None and chip is not None:
        _check_operands(program)
        _check_codes(program)
        _check_instruction_numbers(profile, program)
        _check_forms(program, chip)
        _check_blocks(program)
        _check_global_accesses(program)


def _table_references(profile: Profile) -> Iterator[_Reference]:
    events, launches, arrows = profile.events, profile.launches, profile.arrows
    yield _Reference("counters.launch", profile.counters.launch, len(launches))
    yield _Reference("counters.kind", profile.counters.kind, len(CoreKind))
    yield _Reference("lanes.kind", profile.lanes.kind, len(CoreKind))
    yield _Reference("lanes.pipe", profile.lanes.pipe, len(Pipe))
    yield _Reference("labels.role", profile.labels.role, len(Role))
    yield _Reference("events.launch", events.launch, len(launches))
    yield _Reference("events.lane", events.lane, len(profile.lanes))
    yield _Reference("events.label", events.label, len(profile.labels))
    yield _Reference("marks.launch", profile.marks.launch, len(launches))
    yield _Reference("marks.kind", profile.marks.kind, len(CoreKind))
    yield _Reference("links.source", profile.links.source, len(events))
    yield _Reference("links.target", profile.links.target, len(events))
    yield _Reference("readings.launch", profile.readings.launch, len(launches))
    yield _Reference("instruction_sums.launch", profile.instruction_sums.launch, len(launches))
    yield _Reference("transfers.launch", profile.transfers.launch, len(launches))
    yield _Reference("spans.track", profile.spans.track, len(profile.tracks))
    yield _Reference("spans.activity", profile.spans.activity, len(Activity))
    yield _Reference(Message("an arrow's track"), (arrows.from_track, arrows.to_track), len(profile.tracks))
    callers = launches.call + 1, launches.operator + 1  # these may be -1
    yield _Reference(Message("a launch's call"), callers, len(profile.spans) + 1)


def _check_size(program: Program, path: Path) -> None:
    """A small file may unfold to any size, so this comes before all that unfolds."""
    columns: list[list[Folded]] = [
        [code.forms for code in program.codes],
        [code.works for code in program.codes],
        [code.work_rows for code in program.codes],
        [addresses.offsets for addresses in program.addresses],
    ]
    try:
        sizes = [sum(map(len, of_one_kind)) for of_one_kind in columns]
    except OverflowError:
        sizes = [INSTRUCTIONS.value + 1]
    in_blocks = sum(abs(block.stop - block.start) for block in program.blocks)
    INSTRUCTIONS.check(max(*sizes, in_blocks, program.instruction_count), path)


def _program_references(profile: Profile, program: Program) -> Iterator[_Reference]:
    for code in program.codes:
        yield _Reference("codes.forms", code.forms.values, len(program.forms))
        yield _Reference("codes.works", code.works.values, len(program.works))
        yield _Reference("codes.work_rows", code.work_rows.unfold(), len(code))
    yield _Reference("blocks.code", [block.code for block in program.blocks], len(program.codes))
    yield _Reference(
        "blocks.addresses", [block.addresses for block in program.blocks], len(program.addresses)
    )
    ranges = [(block.start, block.stop) for block in program.blocks]
    yield _Reference(Message("a block's range"), ranges, program.instruction_count + 1)
    buffers = [operand.buffer for form in program.forms for operand in form.operands]
    buffers += [buffer for block in program.blocks for buffer in block.buffers]
    yield _Reference(Message("a buffer's number"), buffers, len(program.buffers))


def _check_instruction_numbers(profile: Profile, program: Program) -> None:
    """Blocks must not overlap, and each instruction that a table names must be in one of them."""
    ranges = sorted((block.start, block.stop) for block in program.blocks if block.start != block.stop)
    edges = np.array(ranges, np.int64).ravel()
    if (np.diff(edges) < 0).any():
        raise Damage(Message("{name} is out of range", name=Message("a block's range")))
    named = {
        "events.instruction": profile.events.instruction,
        "polls": np.append(program.polls.instruction, program.polls.write),
        "rewrites": program.rewrites.instruction if program.rewrites else edges[:0],
    }
    for name, numbers in named.items():
        if (np.searchsorted(edges, numbers, "right") % 2 == 0).any():
            raise Damage(Message("{name} is out of range", name=name))


def _check_codes(program: Program) -> None:
    has_address = with_addresses(program.forms, program.buffers)
    for index, code in enumerate(program.codes):
        has_its_work = len(code.works) == len(code.work_rows) and (np.diff(code.work.instruction) >= 0).all()
        if not has_its_work or not np.array_equal(code.addressed, code.used[has_address[code.used]]):
            raise Damage(Message("code {index} does not match its forms, its work or a block", index=index))
    for block in program.blocks:
        code, addresses = program.code_of(block), program.addresses[block.addresses]
        if (block.stop - block.start, len(addresses)) != (len(code), len(code.address_rows)):
            raise Damage(
                Message("code {index} does not match its forms, its work or a block", index=block.code)
            )
    for addresses in program.addresses:
        check_range("addresses", addresses.unfold(), _MOST_BYTES)


def _check_cores(profile: Profile) -> None:
    counters, lanes, events = profile.counters, profile.lanes, profile.events
    with_counters = set(zip(counters.launch, counters.kind, counters.core, strict=True))
    for key in np.unique(events.launch * len(lanes) + events.lane).tolist():
        launch, lane = divmod(key, len(lanes))
        if (launch, lanes.kind[lane], lanes.core[lane]) not in with_counters:
            raise Damage(Message("lane {lane} is on a core that has no counters", lane=lane))
    with_marks = set(zip(profile.marks.kind, profile.marks.core, strict=True))
    with_lanes = set(zip(lanes.kind, lanes.core, strict=True))
    if not with_marks <= with_lanes:
        raise Damage(Message("a mark is on a core that has no lanes"))


def _check_operands(program: Program) -> None:
    for code, buffers in dict.fromkeys((block.code, block.buffers) for block in program.blocks):
        for index in program.codes[code].used.tolist():
            form = program.forms[index]
            if form.kind is Kind.ALLOC_TENSOR and not (form.operands and form.operands[0].buffer in buffers):
                raise Damage(Message("form {index} takes from a queue that its block lacks", index=index))
            if form.pipe in COPY_PIPES and len(program.global_operands(form)) > 1:
                raise Damage(Message("form {index} copies within global memory", index=index))


def _check_blocks(program: Program) -> None:
    for launch in program.launches:
        counts = Counter(kind for kind, _ in launch.members)
        expected = [(kind, index) for kind, count in counts.items() for index in range(count)]
        if not counts or sorted(launch.members) != sorted(expected):
            raise Damage(Message("the blocks of {name} are not numbered from 0", name=launch.name))


def _check_global_accesses(program: Program) -> None:
    ranges = program.offset_ranges(program.blocks)
    for index, form in enumerate(program.forms):
        _, last_offset = ranges.get(index, (0, 0))
        for operand in program.global_operands(form):
            room_bytes = program.buffers[operand.buffer].size_bytes + BLOCK_BYTES
            if form.role is not Role.WORK or last_offset + operand.offset + operand.span > room_bytes:
                raise Damage(Message("form {index} reaches outside its global memory", index=index))


def _check_forms(program: Program, chip: Chip) -> None:
    if not all(0 <= buffer.address <= buffer.end < _MOST_BYTES for buffer in program.buffers):
        raise Damage(Message("a buffer is out of range"))
    for index, form in enumerate(program.forms):
        for operand in form.operands:
            if not _pieces_fit(operand):
                raise Damage(Message("the pieces of form {index} are out of range", index=index))
            if not _has_sound_sizes(operand):
                raise Damage(Message("an operand of form {index} is out of range", index=index))
        if not chip.has(form) or not _is_well_formed(form):
            raise Damage(Message("form {index} is not an instruction of its chip", index=index))


def _pieces_fit(operand: Operand) -> bool:
    return all(
        min(piece) >= 0
        and piece.repeats <= operand.span
        and piece.start + (piece.repeats - 1) * piece.stride + piece.size_bytes <= operand.span
        for piece in operand.pieces
    )


def _has_sound_sizes(operand: Operand) -> bool:
    """Whether its sizes are in range, and it touches some bytes if it is read or written."""
    sizes = operand.offset, operand.span, operand.size_bytes, operand.repeats, operand.stride, *operand.starts
    if min(sizes) < 0 or max(sizes) >= _MOST_BYTES:
        return False
    touches_bytes = all((operand.span, operand.size_bytes, operand.repeats, operand.starts))
    return touches_bytes or not (operand.reads or operand.writes)


def _is_well_formed(form: Form) -> bool:
    if min(form.repeats, form.lanes, form.elements, form.misses, form.cycles) < 0:
        return False
    match form.kind:
        case Kind.VECTOR | Kind.CUBE | Kind.COPY:
            pipes = {Kind.VECTOR: (Pipe.V,), Kind.CUBE: (Pipe.M,), Kind.COPY: COPY_PIPES}[form.kind]
            return form.pipe in pipes and bool(form.operands) and 0 < form.repeats < _MOST_REPEATS
        case Kind.ALLOC_TENSOR | Kind.EN_QUE | Kind.DE_QUE | Kind.FREE_TENSOR:
            return len(form.operands) == 1
        case Kind.SET_FLAG | Kind.WAIT_FLAG | Kind.CROSS_CORE_SET_FLAG | Kind.CROSS_CORE_WAIT_FLAG:
            return form.flag is not None
    return form.role is Role.BARRIER or form.pipe is Pipe.S
