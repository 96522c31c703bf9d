"""Finding the loops of a sequence, and unfolding them."""

import numpy as np
import pytest

from aicprof.profiler.base.unfolding import unfolded
from aicprof.profiler.model.loops import Folded, Loop, Repeat, fold, fold_addresses


def nest(rng, depth):
    """Random keys in nested loops with tails, and addresses that move by a stride in each loop."""
    keys, addresses = [], []
    for _ in range(rng.integers(1, 4)):
        if depth and rng.random() < 0.7:
            body, first = nest(rng, depth - 1)
            trips = rng.integers(1, 14)
            length = trips * len(body) - rng.integers(len(body))
            strides = rng.integers(-3, 4, 12)[body] * 32
            keys.append(np.tile(body, trips)[:length])
            addresses.append((first + np.outer(np.arange(trips), strides)).ravel()[:length])
        else:
            keys.append(rng.integers(0, 12, rng.integers(1, 9)))
            addresses.append(rng.integers(0, 4, len(keys[-1])) * 1024)
    return np.concatenate(keys), np.concatenate(addresses)


def test_a_loop_is_held_once_between_what_comes_before_and_after_it():
    folded = fold(np.array([7, 8, *[1, 2, 3] * 100, 1, 9]))
    assert folded.values.tolist() == [7, 8, 1, 2, 3, 1, 9]
    assert folded.loops == (Loop(2, 5, 100),)
    assert folded.times().tolist() == [1, 1, 100, 100, 100, 1, 1]
    assert len(folded) == 304


def test_loops_are_nested():
    folded = fold(np.array([5, *[1, 2] * 40, 6, *[3] * 50] * 20))
    assert folded.values.tolist() == [5, 1, 2, 6, 3]
    assert folded.loops == (Loop(0, 5, 20, (Loop(1, 3, 40), Loop(4, 5, 50))),)


def test_queues_of_two_and_three_slots_repeat_after_six_trips():
    sequence = np.array([[trip % 2, 10 + trip % 3] for trip in range(600)]).ravel()
    assert fold(sequence).loops == (Loop(0, 12, 100),)


def test_one_odd_trip_parts_a_loop_in_two():
    folded = fold(np.array([*[1, 2] * 50, 3, *[1, 2] * 70]))
    assert folded.loops == (Loop(0, 2, 50), Loop(3, 5, 70))


def test_addresses_have_a_stride_for_each_loop_though_their_keys_show_only_one():
    row, column = np.divmod(np.arange(30 * 40), 40)
    addresses = np.stack([4096 * row + 64 * column, 7 + 32 * column], axis=1).ravel()
    folded = fold_addresses(addresses, np.tile([0, 1], 30 * 40))
    assert folded.values.tolist() == [0, 7]
    assert folded.loops == (Loop(0, 2, 30, (Loop(0, 2, 40, strides=(64, 32)),), strides=(4096, 0)),)


def test_a_random_sequence_has_no_loops():
    assert not fold(np.random.default_rng(0).integers(0, 12, 20_000)).loops


def test_no_loop_is_found_when_everything_is_unfolded():
    with unfolded():
        assert not fold(np.zeros(1000, np.int64)).loops
        assert not fold_addresses(np.arange(1000), np.zeros(1000, np.int64)).loops


def test_parts_are_joined_without_those_that_never_run():
    pair, single = Folded(np.array([1, 2])), Folded(np.array([3]))
    joined = Folded.join([Repeat(pair, 2), Repeat(pair, 0), Repeat(single), Repeat(single, 3, (10,))])
    assert joined.unfold().tolist() == [1, 2, 1, 2, 3, 3, 13, 23]


@pytest.mark.parametrize("seed", range(60))
def test_what_is_folded_unfolds_to_the_same(seed):
    keys, addresses = nest(np.random.default_rng(seed), depth=3)
    for sequence, folded in ((keys, fold(keys)), (addresses, fold_addresses(addresses, keys))):
        assert np.array_equal(folded.unfold(), sequence)
        assert Folded.join(folded.parts()) == folded
        stands_for = folded.repeated(np.arange(len(folded.values)))
        assert np.array_equal(np.bincount(stands_for), folded.times())
