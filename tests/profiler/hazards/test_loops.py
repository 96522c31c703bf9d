"""A loop is lowered and checked for only a few of its trips, and the results are those of all of them."""

import itertools

import numpy as np
import pytest

from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.edits.speeds import Part, faster
from aicprof.profiler.hazards import sharing
from aicprof.profiler.hazards.finder import find_hazards
from aicprof.profiler.hazards.local_accesses import LocalAccesses
from aicprof.profiler.hazards.order import Order
from aicprof.profiler.hazards.shortening import shortened
from aicprof.profiler.lowering.steps import Lowering
from aicprof.profiler.model.hardware import Pipe
from tests.profiler.hazards.made_up import (
    GLOBAL,
    TILE,
    RandomKernel,
    barrier,
    flag,
    program_of,
    read,
    work,
    written,
)

CHIP = load_chip("910b2")
LOAD = work(Pipe.MTE2, 10, written(0), read(GLOBAL))
STORE = work(Pipe.MTE3, 20, written(GLOBAL), read(0))
TRIP = [LOAD, *flag(Pipe.MTE2, Pipe.MTE3, 11), STORE, *flag(Pipe.MTE3, Pipe.MTE2, 21)]


def steps_of(program):
    return Lowering(program, CHIP).steps(program.blocks[0])


def hazards_of(program):
    return find_hazards(program, Lowering(program, CHIP))


def races_of(program):
    races = (hazard for hazard in hazards_of(program) if hazard.kind == "race")
    return [(race.other_location.line, race.location.line, race.count) for race in races]


def test_a_long_loop_is_checked_for_as_many_trips_as_a_shorter_one():
    lengths = {len(shortened(steps_of(program_of(TRIP * trips))).action) for trips in (20, 2000)}
    assert lengths == {7 * len(TRIP)}  # two pipes wait: (2 + 1) * 2 + 1 trips


@pytest.mark.parametrize("odd_trip", [0, 1, 250, 498, 499])
def test_a_race_in_a_single_trip_is_found_once_in_each_block(odd_trip):
    forms = TRIP * odd_trip + [LOAD, STORE, *TRIP[-2:]] + TRIP * (499 - odd_trip)
    assert (10, 20, 3) in races_of(program_of(forms, forms, forms))


def test_a_race_in_every_trip_counts_them_all():
    assert races_of(program_of([LOAD, *flag(Pipe.MTE2, Pipe.MTE3, 11), STORE] * 300))[0][2] == 299


@pytest.mark.parametrize("trips", [1, 4, 5, 6, 100])
def test_order_that_moves_one_pipe_in_each_trip_arrives_after_five(trips):
    chain = Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX, Pipe.V, Pipe.MTE3
    body = [form for pair in reversed([*itertools.pairwise(chain)]) for form in flag(*pair, 15)]
    assert races_of(program_of([LOAD, *body * trips, STORE])) == ([] if trips >= 5 else [(10, 20, 1)])


def test_sets_that_pile_up_leave_a_late_load_unordered():
    its_set, wait = flag(Pipe.MTE2, Pipe.MTE3, 11)
    forms = [*[its_set, its_set, wait] * 100, LOAD, its_set, *[wait] * 100, STORE, wait]
    assert races_of(program_of(forms)) == [(10, 20, 1)]


def test_a_flag_that_only_global_memory_needs_in_distant_trips_is_not_needless():
    load = work(Pipe.MTE2, 10, written(1), read(GLOBAL))
    forms = [STORE, *flag(Pipe.MTE3, Pipe.MTE2, 21), load, barrier(Pipe.MTE2, 11)] * 200

    def needless_lines(tiles_behind):
        def offset_of(block, number):
            return np.where(number % 5, 1000 - tiles_behind + number // 5, 1000 + number // 5) * TILE

        return [hazard.location.line for hazard in hazards_of(program_of(forms, offset_of=offset_of))]

    assert 21 not in needless_lines(199)
    assert 21 in needless_lines(200)


def test_only_the_last_tile_of_a_block_meets_the_first_of_the_next():
    forms = [STORE] * 1000 + [work(Pipe.MTE2, 30, written(1), read(GLOBAL))]
    program = program_of(forms, forms, offset_of=lambda block, number: (1000 * block + number) * TILE)
    assert [count for *lines, count in races_of(program) if sorted(lines) == [20, 30]] == [1]


def test_an_overrun_in_nested_loops_counts_every_trip_but_the_first():
    spill, use = work(Pipe.V, 5, written(0, 2 * TILE)), work(Pipe.V, 6, written(1), read(1))
    program = program_of([*[spill, use] * 30, barrier(None, 7)] * 20)
    assert [hazard.count for hazard in hazards_of(program) if hazard.kind == "overrun"] == [30 * 20 - 1]


def test_the_compiler_adds_barriers_to_a_loop_without_unfolding_it():
    steps = steps_of(program_of([work(Pipe.V, 5, written(0), read(0))] * 10_000, auto_sync=True))
    assert len(steps.folded.values) == 3
    assert steps.instruction.tolist() == [0, *np.repeat(np.arange(1, 10_000), 2)]


def test_a_faster_chip_shares_the_steps_of_a_program():
    program = program_of(TRIP * 50, auto_sync=True)
    assert steps_of(program) is Lowering(program, faster(CHIP, Part.V, 2)).steps(program.blocks[0])


def random_program(seed):
    kernel = RandomKernel(seed)
    tiles = kernel.rng.choice([10**6, 10**6, 500, 7])  # after which global addresses come round again
    return program_of(
        *[kernel.forms] * kernel.rng.randint(1, 2),
        auto_sync=kernel.rng.random() < 0.6,
        offset_of=lambda block, number: (block * 100_000 + number) % tiles * TILE,
    )


def results_of(program):
    lowering = Lowering(program, CHIP)
    steps = lowering.steps(program.blocks[0])
    columns = [column.tolist() for column in (steps.action, steps.instruction, steps.partner)]
    return lowering.actions, columns, find_hazards(program, lowering)


@pytest.mark.parametrize("seed", range(40))
def test_steps_and_hazards_are_the_same_when_everything_is_unfolded(seed):
    results = results_of(random_program(seed))
    with unfolded():
        assert results == results_of(random_program(seed))


@pytest.mark.parametrize("seed", range(40, 80))
def test_a_shortened_block_orders_the_same_pairs_of_forms_without_any_of_its_waits(seed):
    program = random_program(seed)
    whole = steps_of(program)
    ignored_sets = np.random.default_rng(seed).random((3, len(whole.table))) < [[0], [0.2], [0.6]]

    def verdicts(steps):
        accesses, batches = LocalAccesses(program).sharing(steps)
        pairs, order = sharing.Pairs.concat(batches), Order(steps)
        first, then = accesses.take(pairs.first), accesses.take(pairs.then)
        ordered = [order.known_without(mask, then.step, first.pipe) >= first.step for mask in ignored_sets]
        return set(zip(*np.array([first.form, then.form, pairs.seen, *ordered]).tolist(), strict=True))

    assert verdicts(shortened(whole)) == verdicts(whole)


@pytest.mark.parametrize("seed", range(8))
def test_small_batches_of_cells_find_the_same_hazards(seed, monkeypatch):
    def counts():
        hazards = hazards_of(random_program(seed))
        return sorted(
            (hazard.kind, hazard.location, hazard.other_location, hazard.count) for hazard in hazards
        )

    in_one_batch = counts()
    monkeypatch.setattr(sharing, "_BATCH_TOUCHES", 1)
    assert counts() == in_one_batch
