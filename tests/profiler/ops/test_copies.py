import numpy as np
import pytest

from aicprof import ascendc as ac
from tests.rig import launch, source_at, ub


@pytest.mark.parametrize(
    "dtype", [np.float16, np.float32, ac.bfloat16, np.int8, np.uint16, np.int32, np.int64]
)
def test_a_strided_copy_cuts_a_tile_out_of_a_matrix(dtype):
    per_block = 32 // np.dtype(dtype).itemsize
    x = np.random.default_rng(0).integers(0, 100, (6, 5 * per_block)).astype(dtype)
    y = np.zeros((4, 2 * per_block), dtype)

    def kernel(x, y):
        tile, other = ub(0, y.size, dtype), ub(4096, y.size, dtype)
        ac.data_copy(tile, x[6 * per_block :], ac.DataCopyParams(4, 2, src_gap=3))
        ac.data_copy(other, tile, y.size)
        ac.data_copy(y, other, y.size)

    launch(kernel, x, y)
    np.testing.assert_array_equal(y, x[1:5, per_block : 3 * per_block])


def test_a_padded_copy_pads_each_row_to_whole_blocks_and_drops_the_padding_on_the_way_out():
    x, padded, back = np.arange(1, 11, dtype=np.int32), np.zeros(16, np.int32), np.zeros(8, np.int32)

    def kernel(x, padded, back):
        local = ub(0, 16, np.int32)
        ac.data_copy_pad(
            local, x, ac.DataCopyExtParams(2, 12, src_gap=8), ac.DataCopyPadExtParams(True, 1, 4, -1)
        )
        ac.data_copy(padded, local, 16)
        ac.data_copy_pad(back, local, ac.DataCopyExtParams(2, 8, dst_gap=4))

    launch(kernel, x, padded, back)
    assert padded.tolist() == [-1, 1, 2, 3, -1, -1, -1, -1, -1, 6, 7, 8, -1, -1, -1, -1]
    assert back.tolist() == [-1, 1, 0, -1, 6, 0, 0, 0]


def test_a_plain_copy_drops_a_part_block_as_the_chip_does_and_warns():
    x, y = np.ones(12, np.float32), np.zeros(12, np.float32)

    def kernel(x, y):
        ac.data_copy_pad(ub(0, 16), x, 12)
        ac.data_copy(y, ub(0, 16), 12)

    profile = launch(kernel, x, y)
    assert y.tolist() == [1] * 8 + [0] * 4
    assert any("drops the last 4 of these 12 elements" in note for note in profile.source.notes)


def test_scalar_accesses_compute_and_merge_into_one_instruction():
    x, y = np.arange(8, dtype=np.int32), np.zeros(8, np.int32)

    def kernel(x, y):
        local = ub(0, 8, np.int32)
        for index in range(8):
            local.set_value(7 - index, x.get_value(index) * 2)
        ac.data_copy(y, local, 8)

    profile = launch(kernel, x, y)
    assert y.tolist() == [14, 12, 10, 8, 6, 4, 2, 0]
    run, copy = (profile.program.forms[form] for form in profile.program.codes[0].form)
    assert (run.elements, copy.op) == (16, "DataCopy")
    assert "x.get_value(index)" in source_at(profile, run.location)


def test_views_of_one_array_are_one_allocation_at_their_own_offsets():
    both = np.arange(32, dtype=np.float32)

    def kernel(x, y):
        ac.data_copy(ub(0, 8), x, 8)
        ac.data_copy(y[8:], ub(0, 8), 8)

    program = launch(kernel, both[:16], both[16:]).program
    assert both[24:].tolist() == list(range(8))
    assert program.offsets_of(program.blocks[0]).tolist() == [0, 96]
    assert [buffer.size_bytes for buffer in program.buffers if buffer.kind == "global"] == [128]


def test_every_block_knows_its_index():
    out = np.zeros(60, np.int32)
    launch(
        lambda out: out.set_value(ac.get_block_idx(), ac.get_block_idx() + ac.get_block_num()), out, blocks=60
    )
    assert out.tolist() == list(range(60, 120))
