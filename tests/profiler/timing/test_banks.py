import pytest

import aicprof
from aicprof import ascendc as ac
from benchmarks.accuracy import banks
from tests.rig import launch, ub


@pytest.mark.parametrize(
    ("layout", "in_groups", "in_banks"),
    [
        ((0, 0x10100, 0x20000), 0, 0),
        ((0, 0x4000, 0x10000), 64, 0),
        ((0, 0x10000, 0x14100), 64, 0),
        ((0, 0x10100, 0x4000), 0, 0),
        ((0, 0x10100, 0x10100), 0, 0),
        ((0, 0x10100, 0x4020), 0, 63 * 0.8),
        ((0, 0x10100, 0x10100, 0, 1), 32, 0),
        ((0, 0x10100, 0x10100, 0, 8), 0, 0),
    ],
)
def test_each_row_of_the_vendors_bank_sample_has_the_conflict_that_it_names(layout, in_groups, in_banks):
    counters = aicprof.run(lambda: banks.main(layout)).counters
    assert counters.group_conflict_cycles[0] == pytest.approx(in_groups * 1000)
    assert counters.bank_conflict_cycles[0] == pytest.approx(in_banks * 1000)


@pytest.mark.parametrize(("stride", "cycles"), [(16, 8), (8, 4), (4, 2), (17, 1), (0, 1)])
@pytest.mark.parametrize("side", ["src_blk_stride", "dst_blk_stride"])
def test_a_block_stride_sets_the_cycles_of_a_repeat(side, stride, cycles):
    params = ac.UnaryRepeatParams(**{side: stride})
    counters = launch(
        lambda: ac.absolute(ub(0x10000, 8192), ub(0, 8192), mask=64, repeat=10, params=params)
    ).counters
    assert counters.group_conflict_cycles[0] == 10 * (cycles - 1)


@pytest.mark.parametrize(
    ("stride", "cycles"),
    [(1, 1), (16, 1), (64, 2), (256, 8)],
    ids=["one row", "8 groups", "4 groups", "one group"],
)
def test_bank_geometry_is_data_as_with_32_banks_of_256_bytes(tmp_path, stride, cycles):
    chip = tmp_path / "wide.toml"
    chip.write_text('extends = "910b1"\nbanks = { groups = 32, per_group = 1, row_bytes = 256 }')
    params = ac.UnaryRepeatParams(dst_blk_stride=stride)
    counters = launch(
        lambda: ac.duplicate(ub(0, 16384), 0, mask=64, repeat=10, params=params), chip=chip
    ).counters
    assert counters.group_conflict_cycles[0] == 10 * (cycles - 1)


def test_a_slow_operation_hides_a_mild_conflict():
    counters = launch(lambda: ac.div(ub(0x10000, 640), ub(0, 640), ub(0x4000, 640), 640)).counters
    assert counters.group_conflict_cycles[0] == 0


def test_one_tensor_given_twice_is_read_once():
    counters = launch(lambda: ac.mul(ub(0x10000, 640), ub(0, 640), ub(0, 640), 640)).counters
    assert counters.group_conflict_cycles[0] == 0


def test_only_the_blocks_of_a_tail_take_part():
    """The sources are 4 groups apart, so whole repeats collide and a tail of 4 blocks does not."""
    counters = launch(lambda: ac.add(ub(0x10000, 704), ub(0, 704), ub(0x4080, 704), 10 * 64 + 32)).counters
    assert counters.group_conflict_cycles[0] == 10
