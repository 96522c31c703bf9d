"""Advice must be something that the author of this kernel can do."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof import library
from tests.rig import finding, launch, source_at, ub

ROW, ROWS = 96, 64


def rows_from(places, atomic=False):
    def kernel(x, y):
        ac.duplicate(ub(0, ROW), 1, ROW)
        ac.set_atomic("add" if atomic else None)
        for place in places:
            ac.pipe_barrier(ac.PIPE_ALL)
            ends = (y[place:], ub(0, ROW)) if atomic else (ub(0, ROW), x[place:])
            ac.data_copy(*ends, ROW)
        ac.set_atomic(None)

    return launch(kernel, np.ones(1 << 16, np.float32), np.zeros(ROW, np.float32))


@pytest.mark.parametrize(
    ("places", "atomic", "advice"),
    [
        (range(0, ROWS * ROW, ROW), False, "Make the tile"),
        (range(0, ROWS * 128, 128), False, "lie 512 B apart: move many in one strided copy"),
        ([0] * ROWS, False, "keep them in UB"),
        ([0] * ROWS, True, "sum them in UB"),
        ([row * row * 8 for row in range(ROWS)], False, "Nothing to change"),
    ],
)
def test_a_larger_tile_is_advised_only_where_the_copies_follow_each_other(places, atomic, advice):
    assert advice in finding(rows_from(places, atomic), "tile-size").advice


@pytest.mark.parametrize(("free_bytes", "is_short"), [(1024, True), (64 << 10, False)])
def test_a_call_that_is_left_little_scratch_is_named_as_the_cause(free_bytes, is_short):
    def kernel():
        tile = ac.TPipe().buffer(ac.VECCALC, ((192 << 10) - free_bytes) // 4, np.float32)
        ac.duplicate(tile, 1, 4096)
        library.sin(tile[4096:], tile, 4096)

    profile = launch(kernel)
    assert finding(profile, "scratch-room").is_open == is_short
    assert ("See scratch-room" in finding(profile, "bound").advice) == is_short


@pytest.mark.parametrize("use", ["arithmetic", "address", "nothing"])
def test_a_value_is_to_stay_in_ub_only_if_it_is_read_for_arithmetic(use):
    def kernel(x):
        ac.duplicate(ub(0, 4096), 1, 4096)
        for row in range(32):
            ac.exp(ub(0x4000, 4096), ub(0, 4096), 4096)
            ac.set_flag(ac.HardEvent.V_S)
            ac.wait_flag(ac.HardEvent.V_S)
            value = 1 if use == "nothing" else ub(0x4000, 4096).get_value(row)
            if use == "address":
                ac.data_copy(ub(0x10000 + 32 * row, 8), x[row * row * 8 :], 8)
            else:
                ac.muls(ub(0x8000, 64), ub(0, 64), value, 64)

    found = finding(launch(kernel, np.ones(8192, np.float32)), "scalar-waits")
    assert ("Keep the value in UB" in found.advice) == (use == "arithmetic")


@pytest.mark.parametrize("is_read_again", [False, True])
def test_a_copy_is_needless_only_if_its_source_is_not_read_again(is_read_again):
    def kernel():
        source, copy = ub(0, 4096), ub(0x4000, 4096)
        ac.duplicate(source, 2, 4096)
        ac.muls(copy, source, 1, 4096)
        ac.exp(copy, copy, 4096)
        ac.mul(ub(0x8000, 4096), copy, source if is_read_again else copy, 4096)

    assert ("only copies" in finding(launch(kernel), "needless-calls").evidence) != is_read_again


def test_cores_that_wait_at_a_barrier_for_one_core_have_unequal_work():
    def kernel(y):
        ac.duplicate(ub(0, 64), 0, 64)
        ac.pipe_barrier(ac.PIPE_ALL)
        for row in range(200 if ac.get_block_idx() == 0 else 0):
            ac.data_copy(y[64 * row :], ub(0, 64), 64)
            ac.pipe_barrier(ac.PIPE_ALL)
        ac.sync_all()

    verdict = aicprof.render(launch(kernel, np.zeros(12800, np.float32), blocks=8), "markdown")
    assert "The cores have unequal work: 7 of the 8" in verdict


def test_fewer_blocks_take_larger_shares_in_one_tile_where_the_buffers_hold_them():
    def kernel(x, y):
        share, pipe = x.size // ac.get_block_num(), ac.TPipe()
        inward, outward = (pipe.queue(where, 1, 8192, x.dtype) for where in (ac.VECIN, ac.VECOUT))
        ac.data_copy(tile := inward.alloc(), x[ac.get_block_idx() * share :], share)
        inward.enque(tile)
        ac.exp(result := outward.alloc(), tile := inward.deque(), share)
        inward.free(tile)
        outward.enque(result)
        ac.data_copy(y[ac.get_block_idx() * share :], result := outward.deque(), share)
        outward.free(result)

    def on(blocks):
        return aicprof.analyze(launch(kernel, *np.ones((2, 48 * 128), np.float32), blocks=blocks))

    step = on(48).plan.steps[0]
    assert step.duration_us == pytest.approx(on(int(step.advice.split()[1])).duration_us, rel=0.03)


def test_no_call_is_advised_more_repeats_than_it_can_have():
    def kernel():
        ac.duplicate(ub(0, 8192), 1, 8192)
        for row in range(512):
            ac.mul(ub(0x8000, 8192)[row * 16 :], ub(0, 8192)[row * 16 :], ub(0, 16), 16)

    assert "for every 255 rows" in finding(launch(kernel), "short-calls").advice


def test_a_kernel_that_alternates_between_two_tensors_is_not_told_to_use_two():
    def kernel(x, y):
        for tile in range(3):
            local, event = ub(tile % 2 * 0x10000, 8192), tile % 2
            if tile > 1:
                ac.wait_flag(ac.HardEvent.MTE3_MTE2, event)
            ac.data_copy(local, x[tile * 8192 :], 8192)
            ac.set_flag(ac.HardEvent.MTE2_V, event)
            ac.wait_flag(ac.HardEvent.MTE2_V, event)
            for _ in range(4):
                ac.exp(local, local, 8192)
            ac.set_flag(ac.HardEvent.V_MTE3, event)
            ac.wait_flag(ac.HardEvent.V_MTE3, event)
            ac.data_copy(y[tile * 8192 :], local, 8192)
            if tile < 1:
                ac.set_flag(ac.HardEvent.MTE3_MTE2, event)

    found = finding(launch(kernel, *np.ones((2, 3 * 8192), np.float32)), "double-buffering")
    assert "Halve the tile, so that" in found.advice


@pytest.mark.parametrize(("queue_count", "has_too_many"), [(4, False), (5, True)])
def test_two_buffers_for_each_queue_must_fit_the_eight_flags_between_two_pipes(queue_count, has_too_many):
    def kernel(x):
        pipe = ac.TPipe()
        queues = [pipe.queue(ac.VECIN, 1, 1024, x.dtype) for _ in range(queue_count)]
        for tile in range(16):
            for queue in queues:
                ac.data_copy(local := queue.alloc(), x[tile * 1024 :], 1024)
                queue.enque(local)
            tiles = [queue.deque() for queue in queues]
            for local in tiles * 4:
                ac.exp(local, local, 1024)
            for queue, local in zip(queues, tiles, strict=True):
                queue.free(local)

    found = finding(launch(kernel, np.ones(16 * 1024, np.float32)), "double-buffering")
    assert ("join 2 of the queues" in found.advice) == has_too_many
    assert "3 buffers it gains" not in found.evidence


def test_a_refused_change_of_tile_names_its_true_cause():
    def kernel(x, y):
        for tile in range(8):
            ac.data_copy(ub(0, 64), x[64 * tile :], 64)
            ac.pipe_barrier(ac.PIPE_ALL)
            ub(0, 64).set_value(0, 1)
            ac.pipe_barrier(ac.PIPE_ALL)
            ac.data_copy(y[64 * tile :], ub(0, 64), 64)
            ac.pipe_barrier(ac.PIPE_ALL)

    found = finding(launch(kernel, *np.ones((2, 512), np.float32)), "tile-size")
    assert "the scalar unit reads or writes elements of a tile" in found.unplayed


def test_a_step_on_one_core_is_not_called_all_of_the_work():
    def kernel(x):
        ac.data_copy(ub(0, 8192), x[ac.get_block_idx() * 8192 :], 8192)
        for _ in range(200 if ac.get_block_idx() == 0 else 0):
            ac.exp(ub(0, 8192), ub(0, 8192), 8192)

    profile = launch(kernel, np.ones(8 * 8192, np.float32), blocks=8)
    found = finding(profile, "core-balance")
    assert "7 of the 8 Vector cores have on average 0% of the computing" in found.evidence
    assert "ac.exp" in source_at(profile, found.location)


def test_more_buffers_are_advised_for_the_queue_that_lacks_them():
    def kernel(x, y):
        pipe = ac.TPipe()
        inward = pipe.queue(ac.VECIN, 2, 8192, x.dtype)
        outward = pipe.queue(ac.VECOUT, 1, 8192, x.dtype)
        for start in range(0, x.size, 8192):
            ac.data_copy(tile := inward.alloc(), x[start:], 8192)
            inward.enque(tile)
            ac.exp(result := outward.alloc(), tile := inward.deque(), 8192)
            for _ in range(3):
                ac.exp(result, result, 8192)
            inward.free(tile)
            outward.enque(result)
            ac.data_copy(y[start:], result := outward.deque(), 8192)
            outward.free(result)

    profile = launch(kernel, *np.ones((2, 32 * 8192), np.float32))
    found = finding(profile, "double-buffering")
    assert f"Give the queue from {found.location} " in found.advice
    assert "VECOUT" in source_at(profile, found.location)


def test_blocks_that_wait_for_a_free_core_are_told_to_be_fewer():
    profile = launch(lambda: ac.duplicate(ub(0, 64), 0, 64), blocks=480)
    assert "no more blocks than there are cores" in finding(profile, "bound").advice


def test_a_wait_within_a_high_level_call_is_not_the_authors_to_remove():
    def kernel():
        for _ in range(32):
            library.arange(ub(0, 1024), 0, 1, 1024)

    assert not finding(launch(kernel), "scalar-waits").advises


@pytest.mark.parametrize("pairs", [1, 2])
def test_queues_that_take_turns_as_ping_and_pong_are_not_asked_for_second_buffers(pairs):
    tile, tiles = 4096, 16

    def kernel(x, y):
        pipe = ac.TPipe()
        queues = [[pipe.queue(at, 1, tile, np.float32) for at in (ac.VECIN, ac.VECOUT)] for _ in range(pairs)]
        for index in range(tiles):
            inputs, outputs = queues[index % pairs]
            ac.data_copy(a := inputs.alloc(), x[index * tile :], tile)
            inputs.enque(a)
            ac.exp(b := outputs.alloc(), a := inputs.deque(), tile)
            outputs.enque(b)
            inputs.free(a)
            ac.data_copy(y[index * tile :], b := outputs.deque(), tile)
            outputs.free(b)

    profile = launch(kernel, np.ones(tile * tiles, np.float32), np.zeros(tile * tiles, np.float32))
    assert ("only one buffer" in finding(profile, "double-buffering").evidence) == (pairs == 1)


def test_rows_with_gaps_that_other_blocks_fill_are_not_said_to_follow_each_other():
    def kernel(x):
        rows = ub(0, ROWS * 32)
        for row in range(ROWS):
            ac.data_copy(rows[row * 32 :], x[(2 * row + ac.get_block_idx()) * 32 :], 32)

    profile = launch(kernel, np.ones(2 * ROWS * 32, np.float32), blocks=2)
    assert "lie 256 B apart" in finding(profile, "tile-size").advice


def test_a_core_with_many_copies_at_one_line_counts_once():
    def kernel(y):
        for _ in range(32):
            ac.data_copy_pad(y[ac.get_block_idx() :], ub(0, 8), 1)

    found = finding(launch(kernel, np.zeros(12, np.float32), blocks=12), "same-address")
    assert 8 <= int(found.evidence.partition(" meet ")[2].split()[0]) <= 12


@pytest.mark.parametrize("in_one_order", [False, True])
def test_cores_are_told_to_start_at_other_tiles_only_if_they_share_an_order(in_one_order):
    def kernel(x):
        seed = 0 if in_one_order else ac.get_block_idx()
        for place in np.random.default_rng(seed).permutation(64).tolist():
            ac.data_copy(ub(0, 8), x[place * 8 :], 8)

    found = finding(launch(kernel, np.ones(512, np.float32), blocks=48), "same-address")
    assert ("wrap around" in found.advice) == in_one_order
    assert ("load it once" in found.advice) != in_one_order


def test_equal_ranges_are_not_advised_where_one_core_also_does_a_last_step():
    def kernel(x):
        tile = ub(0, 8192)
        ac.data_copy(tile, x[ac.get_block_idx() * 8192 :], 8192)
        for _ in range(100):
            ac.exp(tile, tile, 8192)
        for _ in range(50 if ac.get_block_idx() == 0 else 0):
            ac.add(tile, tile, tile, 8192)

    profile = launch(kernel, np.zeros(8 * 8192, np.float32), blocks=8)
    found = finding(profile, "core-balance")
    assert "One core does this step alone" in found.advice
    assert "ac.add" in source_at(profile, found.location)


@pytest.mark.parametrize(("reads", "is_advised"), [(True, True), (False, False)])
def test_a_loop_that_only_fills_a_buffer_waits_for_no_result(reads, is_advised):
    def kernel():
        tile = ub(0, 2048)
        for _ in range(16):
            ac.exp(tile, tile, 2048)
            for index in range(16):
                tile.set_value(index, tile.get_value(index) * 0 if reads else 0)

    assert ("Keep the value in UB" in finding(launch(kernel), "scalar-waits").advice) == is_advised
