"""A program holds its blocks folded, and gives back exactly what it was given."""

import pickle
import random

import numpy as np
import pytest

from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Block, Form, Launch, Program
from aicprof.profiler.model.scalar_work import WorkDone

FORMS = 12
HAS_ADDRESS = np.arange(FORMS) % 3 == 0


def nested_loops(chance, depth):
    """Rows of a form, an offset and a piece of work or -1. Some loops have one odd trip."""
    rows = []
    for _ in range(chance.randint(1, 3)):
        if depth and chance.random() < 0.7:
            body, trips = nested_loops(chance, depth - 1), chance.randint(2, 14)
            strides = [512 * chance.randint(0, 9) for _ in range(FORMS)]
            odd_trip = chance.randrange(3 * trips)
            for trip in range(trips):
                rows += [(form, offset + trip * strides[form], work) for form, offset, work in body]
                if trip == odd_trip:
                    rows += nested_loops(chance, 0)
        else:
            rows.append((chance.randrange(FORMS), chance.randrange(1 << 20), chance.randint(-1, 2)))
    return rows


def random_blocks(seed):
    """Each has its forms, offsets and work. Some share their forms, and some their offsets too."""
    chance, blocks = random.Random(seed), []
    for _ in range(3):
        form, offset, work = np.array(nested_loops(chance, depth=3)).T
        done = WorkDone(instruction=np.flatnonzero(work >= 0), work=work[work >= 0])
        scattered = np.array([chance.randrange(1 << 20) for _ in form])
        for offsets in (offset, offset + 4096, scattered, offset):
            blocks.append((form, np.where(HAS_ADDRESS[form], offsets, 0), done))
    chance.shuffle(blocks)
    return blocks


def program_of(given):
    tables, blocks, start = CodeTables(), [], 0
    for index, (form, offsets, work) in enumerate(given):
        stored = tables.add(form, offsets, work, HAS_ADDRESS)
        blocks.append(Block(CoreKind.VECTOR, index, start, start + len(form), (), *stored))
        start += len(form)
    forms = tuple(Form.of(Kind.MARK, Pipe.S, label=str(index)) for index in range(FORMS))
    launch = Launch("kernel", NOWHERE, tuple(blocks))
    return Program((launch,), tuple(tables.codes), tuple(tables.addresses), forms, (), True, False)


@pytest.mark.parametrize("seed", range(20))
def test_every_block_unfolds_to_what_it_was_made_from(seed):
    given = random_blocks(seed)
    program = pickle.loads(pickle.dumps(program_of(given)))
    for block, (form, offsets, work) in zip(program.blocks, given, strict=True):
        assert np.array_equal(program.forms_of(block), form)
        assert np.array_equal(program.offsets_of(block), offsets)
        assert np.array_equal(program.accesses_of(block).gm_offset, offsets[HAS_ADDRESS[form]])
        assert program.code_of(block).work == work
    assert len(program.codes) <= 3
    assert len(program.addresses) <= 9
    with unfolded():
        flat = program_of(given)
    assert not any(code.forms.loops for code in flat.codes)
    assert flat == program


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_look_ups_are_those_of_one_long_table(seed):
    given = random_blocks(seed)
    program = program_of(given)
    form, offsets = (np.concatenate([block[column] for block in given]) for column in (0, 1))
    numbers = np.random.default_rng(seed).integers(len(form), size=40)
    assert program.instruction_count == len(form)
    assert np.array_equal(program.forms_at(numbers), form[numbers])
    assert np.array_equal(program.offsets_at(numbers), offsets[numbers])
    assert np.array_equal(program.form_counts(program.blocks), np.bincount(form, minlength=FORMS))
    assert program.offset_ranges(program.blocks) == {
        index: (offsets[form == index].min(), offsets[form == index].max())
        for index in np.unique(form[HAS_ADDRESS[form]]).tolist()
    }


def test_a_hundred_times_the_trips_take_no_more_room():
    def size_bytes(trips):
        form = np.tile([0, 1, 2, 3], trips)
        offsets = np.where(HAS_ADDRESS[form], np.arange(len(form)) // 4 * 1024, 0)
        work = WorkDone(instruction=np.arange(0, len(form), 4), work=np.zeros(trips, np.int64))
        program = program_of([(form, offsets, work)])
        assert len(program.forms_of(program.blocks[0])) == 4 * trips  # which must not be pickled
        return len(pickle.dumps(program))

    assert size_bytes(30_000) < 1.05 * size_bytes(300)
