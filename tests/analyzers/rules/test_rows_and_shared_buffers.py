"""Gains are simulated for tiles of rows with gaps, for tensors in one buffer, and at memory's limit."""

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.timing.tables import times_us
from tests.rig import finding, launch, ub

FLOATS_IN_BLOCK = 8


def duration_us(profile):
    return aicprof.analyze(profile).duration_us


def by_tiles(x, y, shape, tile, in_turn, calls, room):
    """Each row of `x` has twice the columns that are used. With `calls` of "transpose", `y` is in NZ."""
    (rows, columns), (height, width) = shape, tile
    pipe, block, blocks = ac.TPipe(), ac.get_block_idx(), ac.get_block_num()
    inputs = pipe.queue(ac.VECIN, 2, room or height * width, x.dtype)
    outputs = pipe.queue(ac.VECOUT, 2, room or (height + 1) * width, x.dtype)
    share = rows // blocks
    tops = range(block * share, (block + 1) * share, height)
    if in_turn:
        tops = range(block * height, rows, blocks * height)
    row_blocks, all_blocks = width // FLOATS_IN_BLOCK, columns // FLOATS_IN_BLOCK
    for top in tops:
        count = min(height, tops.stop - top)
        for left in range(0, columns, width):
            load = ac.DataCopyParams(count, row_blocks, 2 * all_blocks - row_blocks, 0)
            ac.data_copy(a := inputs.alloc(), x[top * 2 * columns + left :], load)
            inputs.enque(a)
            a, b = inputs.deque(), outputs.alloc()
            start, store = top * columns + left, (count, row_blocks, 0, all_blocks - row_blocks)
            if calls == "transpose":
                strides = ac.UnaryRepeatParams(dst_blk_stride=height + 1, dst_rep_stride=1)
                ac.copy(b, a, mask=64, repeat=count, params=strides)
                start = left * rows + top * FLOATS_IN_BLOCK
                store = row_blocks, count, height + 1 - count, rows - count
            elif calls == "rows":
                for row in range(count):
                    ac.exp(b[row * width :], a[row * width :], width)
            elif calls == "columns":
                strides = ac.UnaryRepeatParams(src_blk_stride=16, src_rep_stride=128)
                for column in range(16):
                    ac.copy(
                        b[column * count * 8 :], a[column * 8 :], mask=64, repeat=count // 8, params=strides
                    )
            else:
                ac.exp(b, a, count * width)
            outputs.enque(b)
            inputs.free(a)
            ac.data_copy(y[start:], b := outputs.deque(), ac.DataCopyParams(*store))
            outputs.free(b)


def tiled(tile, shape=(512, 64), in_turn=False, calls="whole", room=0):
    x = np.zeros(2 * shape[0] * shape[1], np.float32)
    return launch(by_tiles, x, x.copy(), shape, tile, in_turn, calls, room, blocks=2, l2="warm")


def copies(program):
    """For each block, the rows that its copies move, in order."""
    by_block = []
    for block in program.blocks:
        accesses = program.accesses_of(block)
        operands = (program.global_operands(program.forms[index])[0] for index in accesses.form)
        by_block.append(
            [
                (operand.buffer, offset, operand.size_bytes, operand.runs().tolist())
                for offset, operand in zip(accesses.gm_offset.tolist(), operands, strict=True)
            ]
        )
    return by_block


def scaled(profile, growth):
    editor = Editor(profile.program, profile.chip)
    ScaleTiles(growth).apply(editor)
    return editor.program()


@pytest.mark.parametrize(
    ("before", "growth", "after", "options"),
    [
        ((8, 64), 4, (32, 64), {}),
        ((8, 64), 3, (24, 64), {"shape": (514, 64)}),  # with a tail of one row
        ((32, 64), 0.5, (16, 64), {}),
        ((8, 64), 4, (32, 64), {"in_turn": True}),
        ((8, 64), 4, (32, 64), {"shape": (256, 192)}),
        ((16, 32), 4, (16, 128), {"shape": (32, 1024)}),
        ((8, 64), 4, (32, 64), {"shape": (256, 128), "calls": "transpose"}),
        ((32, 128), 0.5, (16, 128), {"shape": (256, 128), "calls": "columns"}),
    ],
)
def test_rows_with_gaps_are_cut_as_the_kernel_cuts_them_for_that_tile(before, growth, after, options):
    program, real = scaled(tiled(before, **options), growth), tiled(after, **options)
    assert copies(program) == copies(real.program)
    assert times_us(program, real.chip) == pytest.approx(times_us(real.program, real.chip), rel=0.02)


@pytest.mark.parametrize(
    ("shape", "small", "large", "side"),
    [
        ((1024, 64), (8, 64), (64, 64), "Give it more rows."),
        ((32, 2048), (16, 32), (16, 256), "Make its rows longer."),
    ],
)
def test_a_small_tile_of_rows_has_a_simulated_gain_and_its_advice_names_the_side(shape, small, large, side):
    analysis = aicprof.analyze(tiled(small, shape))
    found = finding(analysis, "tile-size")
    assert found.advice.startswith("Make the tile 8 times as large")
    assert found.advice.endswith(side)
    assert found.gain_us == pytest.approx(analysis.duration_us - duration_us(tiled(large, shape)), rel=0.05)


@pytest.mark.parametrize(
    ("tile", "options", "growth", "reason"),
    [
        ((8, 64), {"calls": "rows"}, 2, "a call for each row"),
        ((8, 64), {"calls": "transpose"}, 0.5, "its rows are padded"),
    ],
)
def test_a_cut_that_needs_other_code_is_refused(tile, options, growth, reason):
    with pytest.raises(CannotSimulateError, match=reason):
        scaled(tiled(tile, **options), growth)


def test_padding_is_simulated_in_half_a_tile_of_rows():
    full = tiled((96, 128), (1536, 128), calls="columns", room=96 * 128)
    found = finding(full, "bank-conflicts")
    assert "Halve the tile. Pad each row by 32 B" in found.advice
    assert (found.gain_basis, found.worthwhile) == ("simulated", True)


def products(x, y, step, is_scalar):
    """Two sets of two tensors share one buffer. The last 64 products may be left to the scalar unit."""
    tile, events = 4096, ac.HardEvent
    whole = ac.TPipe().buffer(ac.VECCALC, 4 * tile, np.float32)
    for turn in range(2):
        ac.set_flag(events.MTE3_MTE2, turn)
    for index in range(y.size // tile):
        turn = index % 2
        a, b = whole[2 * turn * tile :], whole[(2 * turn + 1) * tile :]
        ac.wait_flag(events.MTE3_MTE2, turn)
        ac.data_copy(a, x[2 * index * tile :], 2 * tile)
        ac.set_flag(events.MTE2_V, turn)
        ac.wait_flag(events.MTE2_V, turn)
        ac.mul(a, a, b, tile - 64)
        if is_scalar:
            ac.set_flag(events.V_S, 0)
            ac.wait_flag(events.V_S, 0)
            for place in range(tile - 64 * step, tile, step):
                a.set_value(place, a.get_value(place) * b.get_value(place))
            ac.set_flag(events.S_V, 0)
            ac.wait_flag(events.S_V, 0)
        else:
            ac.mul(a[tile - 64 :], a[tile - 64 :], b[tile - 64 :], 64)
        ac.set_flag(events.V_MTE3, turn)
        ac.wait_flag(events.V_MTE3, turn)
        ac.data_copy(y[index * tile :], a, tile)
        ac.set_flag(events.MTE3_MTE2, turn)
    for turn in range(2):
        ac.wait_flag(events.MTE3_MTE2, turn)


def multiplied(step=1, is_scalar=True):
    y = np.zeros(12 * 4096, np.float32)
    return launch(products, np.zeros(2 * y.size, np.float32), y, step, is_scalar, l2="warm")


def test_a_loop_over_two_tensors_in_one_buffer_has_a_simulated_gain():
    before, after_us = aicprof.analyze(multiplied()), duration_us(multiplied(is_scalar=False))
    found = finding(before, "scalar-loops")
    assert found.gain_basis == "simulated"
    assert found.gain_us == pytest.approx(before.duration_us - after_us, rel=0.05)


def test_the_bound_of_a_loop_with_real_gaps_includes_the_waits_that_go_with_it():
    before, after_us = aicprof.analyze(multiplied(step=2)), duration_us(multiplied(is_scalar=False))
    found = finding(before, "scalar-loops")
    assert (found.gain_basis, "leave gaps" in found.unplayed) == ("at most", True)
    assert before.duration_us - after_us <= found.gain_us < before.duration_us


def streamed(x, y, sets):
    """It names two sets of tensors, which take most of UB, and uses `sets` of them."""
    tile, events = 9216, ac.HardEvent
    tensors = [ub(place * tile * 4, tile) for place in range(4)]
    share = x.size // ac.get_block_num()
    for turn in range(sets):
        ac.set_flag(events.V_MTE2, turn)
        ac.set_flag(events.MTE3_V, turn)
    for index in range(share // tile):
        turn, start = index % sets, ac.get_block_idx() * share + index * tile
        ac.wait_flag(events.V_MTE2, turn)
        ac.data_copy(tensors[turn], x[start:], tile)
        ac.set_flag(events.MTE2_V, turn)
        ac.wait_flag(events.MTE2_V, turn)
        ac.wait_flag(events.MTE3_V, turn)
        ac.exp(tensors[2 + turn], tensors[turn], tile)
        ac.set_flag(events.V_MTE2, turn)
        ac.set_flag(events.V_MTE3, turn)
        ac.wait_flag(events.V_MTE3, turn)
        ac.data_copy(y[start:], tensors[2 + turn], tile)
        ac.set_flag(events.MTE3_V, turn)
    for turn in range(sets):
        ac.wait_flag(events.V_MTE2, turn)
        ac.wait_flag(events.MTE3_V, turn)


def test_a_second_set_is_tried_where_memory_is_at_its_limit():
    x = np.zeros(48 * 12 * 9216, np.float32)
    one, two = (launch(streamed, x, x.copy(), sets, blocks=48, l2="warm", data=False) for sets in (1, 2))
    before = aicprof.analyze(one)
    found = finding(before, "double-buffering")
    assert "Memory is at its limit" in found.evidence
    assert found.gain_basis == "simulated"
    assert found.gain_us == pytest.approx(before.duration_us - duration_us(two), rel=0.05)
