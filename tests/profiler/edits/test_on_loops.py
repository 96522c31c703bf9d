"""A change gives the same program on folded blocks as on unfolded ones, and keeps them folded."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.edits.barriers import NarrowBarrier, PipeOrder
from aicprof.profiler.edits.change import Combined
from aicprof.profiler.edits.copies import JoinRows, LoadOnce, reloads
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.queues import SetBuffers
from aicprof.profiler.edits.scalars import DropArithmetic, LeaveOut
from aicprof.profiler.edits.tiling import ScaleTiles, SetBlocks, ShareEvenly, Stagger
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import with_addresses
from aicprof.profiler.model.scalar_work import LineWork, WorkDone

TILE, BLOCKS = 256, 3


@ac.kernel
def _doubling(x, y, buffers, in_turn, pieces, rounds, barrier_at):
    pipe = ac.TPipe()
    inputs, outputs = (pipe.queue(at, buffers, TILE, np.float32) for at in (ac.VECIN, ac.VECOUT))
    starts = range(0, x.size, TILE)
    block = ac.get_block_idx()
    own = starts[block::BLOCKS] if in_turn else np.array_split(starts, BLOCKS)[block]
    for _ in range(rounds):
        for trip, start in enumerate(map(int, own)):
            count, a = min(TILE, x.size - start), inputs.alloc()
            for at in range(0, count, TILE // pieces):
                ac.data_copy(a[at:], x[start + at :], min(TILE // pieces, count - at))
            inputs.enque(a)
            a, b = inputs.deque(), outputs.alloc()
            ac.muls(b, a, 2.0, count)
            if trip in barrier_at:
                ac.pipe_barrier(ac.PIPE_ALL)
            outputs.enque(b)
            inputs.free(a)
            ac.data_copy(y[start:], b := outputs.deque(), count)
            outputs.free(b)


def doubled(size, buffers=2, in_turn=True, pieces=1, rounds=1, barrier_at=()):
    x = np.ones(size, np.float32)
    how = buffers, in_turn, pieces, rounds, barrier_at
    return aicprof.run(lambda: _doubling[BLOCKS](x, np.zeros_like(x), *how), data=False)


def with_work(program, work_at):
    """The program with the piece of work `work_at(row)` before each of its Vector instructions."""
    tables, has_address = CodeTables(), with_addresses(program.forms, program.buffers)
    is_vector = np.array([form.kind is Kind.VECTOR for form in program.forms])

    def stored(block):
        form = program.forms_of(block)
        rows = np.flatnonzero(is_vector[form])
        work = WorkDone(instruction=rows, work=[work_at(run) for run in range(len(rows))])
        code, addresses = tables.add(form, program.offsets_of(block), work, has_address)
        return replace(block, code=code, addresses=addresses)

    (launch,) = program.launches
    launch = replace(launch, blocks=tuple(map(stored, launch.blocks)))
    works = tuple((LineWork(Location("kernel.cpp", 1), integer=count),) for count in (1, 2, 3))
    codes, addresses = tuple(tables.codes), tuple(tables.addresses)
    return replace(
        program, launches=(launch,), codes=codes, addresses=addresses, works=works, counts_work=True
    )


def changed(change, program, chip):
    """The changed program, or why there is none."""
    editor = Editor(program, chip)
    try:
        change.apply(editor)
    except CannotSimulateError as error:
        return error.message
    return editor.program()


def line_of(program, kind):
    return next((form.location for form in program.forms if form.kind is kind), Location("other.py", 1))


@pytest.mark.parametrize("seed", range(12))
def test_changes_give_the_same_with_and_without_folding(seed):
    chance = random.Random(seed)
    profile = doubled(
        size=TILE * chance.randint(40, 70) + chance.choice([0, 0, 64]),
        buffers=chance.randint(1, 3),
        in_turn=chance.random() < 0.5,
        pieces=chance.choice([1, 1, 4]),
        rounds=chance.choice([1, 1, 3]),
        barrier_at=chance.choice([(), (), (7,), range(100)]),
    )
    program = with_work(profile.program, lambda run: run % 3)
    with unfolded():
        flat = with_work(profile.program, lambda run: run % 3)
    assert any(code.forms.loops for code in program.codes)
    assert not any(code.forms.loops for code in flat.codes)
    single = [
        *(SetBuffers(count) for count in (1, 3, 4)),
        *(ScaleTiles(growth) for growth in (0.5, 2)),
        *(SetBlocks(count) for count in (2, 5)),
        ShareEvenly(),
        Stagger(),
        JoinRows(location=line_of(program, Kind.COPY)),
        LoadOnce(tuple(reloads(Editor(program, profile.chip)))),
        LeaveOut(location=line_of(program, Kind.COPY)),
        NarrowBarrier((PipeOrder.of_event("V_MTE3"),), location=line_of(program, Kind.PIPE_BARRIER)),
    ]
    for change in [*single, *(Combined(tuple(chance.sample(single, 2))) for _ in range(4))]:
        result = changed(change, program, profile.chip)
        with unfolded():
            assert changed(change, flat, profile.chip) == result, change


@pytest.mark.parametrize("change", [ScaleTiles(0.125), SetBlocks(2), SetBuffers(3), Stagger()])
def test_a_changed_program_holds_its_loop_once(change):
    def values_held(tiles):
        profile = doubled(tiles * BLOCKS * TILE)
        program = changed(change, profile.program, profile.chip)
        columns = [code.forms for code in program.codes] + [own.offsets for own in program.addresses]
        return sum(len(column.values) for column in columns)

    assert values_held(120) == values_held(240)


def test_a_code_that_a_change_leaves_as_it_is_stays_the_same_object():
    profile = doubled(90 * TILE)
    for change in (Stagger(), DropArithmetic(location=Location("kernel.cpp", 1))):
        (code,) = changed(change, profile.program, profile.chip).codes
        assert code is profile.program.codes[0]


def test_an_instruction_keeps_its_work_and_a_new_one_has_that_of_the_middle_run():
    profile = doubled(15 * TILE)
    program = with_work(profile.program, lambda run: (0, 0, 2, 1, 1)[run])  # the 8th of 15 runs has piece 2
    (kept,) = changed(LeaveOut(location=line_of(program, Kind.COPY)), program, profile.chip).codes
    assert kept.work.work.tolist() == [0, 0, 2, 1, 1]
    (new,) = changed(ScaleTiles(0.5), program, profile.chip).codes
    assert new.work.work.tolist() == [2] * 10


@pytest.mark.parametrize("blocks", [1, 12])
def test_other_blocks_neither_lose_nor_repeat_a_pass_that_is_unlike_the_others(blocks):
    alike, unlike = (doubled(TILE * BLOCKS * 8, barrier_at=at) for at in ((), (7,)))
    assert len(changed(SetBlocks(blocks), alike.program, alike.chip).launches[0].blocks) == blocks
    assert "same loop" in str(changed(SetBlocks(blocks), unlike.program, unlike.chip))
