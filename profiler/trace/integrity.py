"""Checks that the rows of a loaded profile point at rows that exist, and that its program is sound."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from aicprof.profiler.model.application import Activity
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.profile import Profile
from aicprof.profiler.model.program import Form, Program

_MOST_BYTES, _MOST_REPEATS = 1 << 40, 1 << 24


def check_references(profile: Profile) -> None:
    events, launches = profile.events, len(profile.launches)
    references: dict[str, tuple[ArrayLike, int]] = {
        "counters.launch": (profile.counters.launch, launches),
        "counters.kind": (profile.counters.kind, len(CoreKind)),
        "lanes.kind": (profile.lanes.kind, len(CoreKind)),
        "lanes.pipe": (profile.lanes.pipe, len(Pipe)),
        "labels.role": (profile.labels.role, len(Role)),
        "events.launch": (events.launch, launches),
        "events.lane": (events.lane, len(profile.lanes)),
        "events.label": (events.label, len(profile.labels)),
        "marks.launch": (profile.marks.launch, launches),
        "marks.kind": (profile.marks.kind, len(CoreKind)),
        "links.source": (profile.links.source, len(events)),
        "links.target": (profile.links.target, len(events)),
    }
    references |= {
        "readings.launch": (profile.readings.launch, launches),
        "instruction_sums.launch": (profile.instruction_sums.launch, launches),
        "transfers.launch": (profile.transfers.launch, launches),
        "spans.track": (profile.spans.track, len(profile.tracks)),
        "spans.activity": (profile.spans.activity, len(Activity)),
        "an arrow's track": ((profile.arrows.from_track, profile.arrows.to_track), len(profile.tracks)),
        "a launch's call": (
            (profile.launches.call + 1, profile.launches.operator + 1),
            len(profile.spans) + 1,
        ),
    }
    if not launches and not len(profile.spans) and not len(profile.samples):
        raise ValueError("it has no launch")
    if (program := profile.program) is not None:
        if profile.chip is None or len(program.launches) != launches:
            raise ValueError("its program does not match its chip and launches")
        if sorted(program.order_made) != [*range(launches)]:
            raise ValueError("its host does not make each launch once")
        blocks, done = program.blocks, program.counted_work
        used = [operand.buffer for form in program.forms for operand in form.operands]
        references |= {
            "events.instruction": (events.instruction, len(program.instructions)),
            "polls": ((program.polls.instruction, program.polls.write), len(program.instructions)),
            "rewrites": (program.rewrites.instruction if program.rewrites else [], len(program.instructions)),
            "work_done.instruction": (done.instruction, len(program.instructions)),
            "work_done.work": (done.work, len(program.works)),
            "instructions.gm_offset": (program.instructions.gm_offset, _MOST_BYTES),
            "instructions.form": (program.instructions.form, len(program.forms)),
            "a block's range": ([(each.start, each.stop) for each in blocks], len(program.instructions) + 1),
            "a buffer's number": (
                used + [each for block in blocks for each in block.buffers],
                len(program.buffers),
            ),
        }
    for name, (values, count) in references.items():
        if not np.all(np.greater_equal(values, 0) & np.less(values, count)):
            raise ValueError(f"{name} is out of range")
    _check_cores(profile)
    if program is not None:
        assert profile.chip is not None
        _check_operands(program)
        _check_forms(program, profile.chip)
        _check_blocks(program)
        _check_global_accesses(program)


def _check_cores(profile: Profile) -> None:
    counters, lanes, events = profile.counters, profile.lanes, profile.events
    counted = set(zip(counters.launch, counters.kind, counters.core, strict=True))
    for key in np.unique(events.launch * len(lanes) + events.lane).tolist():
        launch, lane = divmod(key, len(lanes))
        if (launch, lanes.kind[lane], lanes.core[lane]) not in counted:
            raise ValueError(f"lane {lane} is on a core that has no counters")
    if not {*zip(profile.marks.kind, profile.marks.core, strict=True)} <= {
        *zip(lanes.kind, lanes.core, strict=True)
    }:
        raise ValueError("a mark is on a core that has no lanes")


def _check_operands(program: Program) -> None:
    for block in program.blocks:
        for index in np.unique(program.forms_of(block)).tolist():
            form = program.forms[index]
            if form.kind is Kind.ALLOC_TENSOR and not (
                form.operands and form.operands[0].buffer in block.buffers
            ):
                raise ValueError(f"form {index} takes from a queue that its block lacks")
            if form.pipe in COPY_PIPES and len(program.global_operands(form)) > 1:
                raise ValueError(f"form {index} copies within global memory")


def _check_blocks(program: Program) -> None:
    for launch in program.launches:
        counts = Counter(kind for kind, _ in launch.members)
        if not counts or sorted(launch.members) != sorted(
            (kind, at) for kind in counts for at in range(counts[kind])
        ):
            raise ValueError(f"the blocks of {launch.name} are not numbered from 0")


def _check_global_accesses(program: Program) -> None:
    last = np.zeros(len(program.forms), np.int64)
    np.maximum.at(last, program.instructions.form, program.instructions.gm_offset)
    for index, (form, offset) in enumerate(zip(program.forms, last.tolist(), strict=True)):
        for each in program.global_operands(form):
            room = program.buffers[each.buffer].size_bytes + BLOCK_BYTES
            if form.role is not Role.WORK or offset + each.offset + each.span > room:
                raise ValueError(f"form {index} reaches outside its global memory")


def _check_forms(program: Program, chip: Chip) -> None:
    if not all(0 <= each.address <= each.end < _MOST_BYTES for each in program.buffers):
        raise ValueError("a buffer is out of range")
    for index, form in enumerate(program.forms):
        for each in form.operands:
            sizes = each.offset, each.span, each.size_bytes, each.repeats, each.stride, *each.starts
            if not all(
                min(piece) >= 0
                and piece.repeats <= each.span
                and piece.start + (piece.repeats - 1) * piece.stride + piece.size_bytes <= each.span
                for piece in each.pieces
            ):
                raise ValueError(f"the pieces of form {index} are out of range")
            touches = each.span and each.size_bytes and each.repeats and each.starts
            if min(sizes) < 0 or max(sizes) >= _MOST_BYTES or ((each.reads or each.writes) and not touches):
                raise ValueError(f"an operand of form {index} is out of range")
        if not chip.has(form) or not _is_well_formed(form):
            raise ValueError(f"form {index} is not an instruction of its chip")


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
