"""Each fix is applied to the kernel, which must then lose what the fix said it would."""

import pytest

import aicprof
from aicprof import ascendc as ac
from tests.rig import finding, launch, source_at, ub


def conflicts(kernel, *args):
    return aicprof.analyze(launch(kernel, *args)).conflicts


def add_of_buffers(gap, last=0):
    """`gap` bytes lie between the sources, and a buffer of `last` floats takes the room above."""
    pipe = ac.TPipe()
    a = pipe.buffer(ac.VECCALC, 4096, ac.float32)
    if gap:
        pipe.buffer(ac.VECCALC, gap, ac.uint8)
    b = pipe.buffer(ac.VECCALC, 4096, ac.float32)
    ac.add(pipe.buffer(ac.VECCALC, 4096, ac.float32), a, b, 4096)
    if last:
        ac.duplicate(pipe.buffer(ac.VECCALC, last, ac.float32), 0, 8)


def test_two_sources_in_one_group_are_mended_by_a_gap_that_makes_no_new_conflict():
    profile = launch(add_of_buffers, 0)
    (found,) = aicprof.analyze(profile).conflicts
    assert (found.kind, found.operands, found.addresses, found.cycles) == (
        "read-read",
        ("src0", "src1"),
        (0, 0x4000),
        64,
    )
    assert "ac.add(" in source_at(profile, found.location)
    assert "b = pipe.buffer" in source_at(profile, found.fix.location)
    assert (found.fix.kind, found.fix.removes, found.fix.saves_cycles) == ("gap", True, 64)
    assert conflicts(add_of_buffers, found.fix.size_bytes) == []
    # The obvious gap would not do.
    assert [conflict.kind for conflict in conflicts(add_of_buffers, 256)] == ["read-write"]


def test_a_read_write_conflict_names_the_source_that_shares_the_bank():
    def kernel(shift):
        ac.add(ub(0x4020 + shift, 4096), ub(0, 4096), ub(0x10100, 4096), 4096)

    (found,) = conflicts(kernel, 0)
    assert (found.kind, found.operands) == ("read-write", ("dst", "src0"))
    assert (found.fix.kind, found.fix.saves_cycles) == ("move", found.cycles)
    assert "the tensor at 0x4020" in found.fix.advice
    assert conflicts(kernel, found.fix.size_bytes) == []


def test_a_tensor_that_shares_its_bytes_with_another_is_not_moved_alone():
    def kernel(shift):
        ac.add(ub(0x4020 + shift, 4096), ub(0, 4096), ub(0x10100 + shift, 4096), 4096)
        ac.duplicate(ub(0x4020 + shift, 64), 0, 64)
        ac.duplicate(ub(0, 64), 0, 64)

    (found,) = conflicts(kernel, 0)
    assert (found.fix.kind, found.fix.saves_cycles > 0) == ("gap", True)
    left = sum(conflict.cycles for conflict in conflicts(kernel, found.fix.size_bytes))
    assert left == pytest.approx(found.cycles - found.fix.saves_cycles)


@pytest.mark.parametrize(("side", "kind"), [("src", "read-read"), ("dst", "write-write")])
def test_a_block_stride_of_16_is_mended_by_one_block_of_padding(side, kind):
    def kernel(stride):
        params = ac.UnaryRepeatParams(**{f"{side}_blk_stride": stride, f"{side}_rep_stride": 1})
        ac.copy(ub(0x10000, 2048), ub(0, 2048), mask=64, repeat=16, params=params)

    (found,) = conflicts(kernel, 16)
    assert (found.kind, found.operands, found.cycles) == (kind, (side,), 16 * 7)
    assert (found.fix.kind, found.fix.size_bytes, found.fix.removes) == ("pad", 32, True)
    assert conflicts(kernel, 17) == []


def test_two_halves_of_one_buffer_are_mended_by_an_offset():
    def kernel(offset_bytes):
        a = ub(0, 4096)
        ac.add(ub(0x10000, 1024), a, a[1024 + offset_bytes // 4 :], 1024)

    (found,) = conflicts(kernel, 0)
    assert (found.fix.kind, found.fix.size_bytes) == ("offset", 256)
    assert conflicts(kernel, 256) == []


@pytest.mark.parametrize(("rest", "kind", "growth_bytes"), [(64, "offset", 256), (0, "", 0)])
def test_an_offset_past_the_end_of_a_buffer_needs_room_in_ub(rest, kind, growth_bytes):
    def kernel():
        pipe = ac.TPipe()
        a = pipe.buffer(ac.VECCALC, 2048, ac.float32)
        others = pipe.buffer(ac.VECCALC, 47104 - rest, ac.float32)  # UB holds 49152
        ac.add(others[16384:], a, a[1024:], 1024)

    (found,) = conflicts(kernel)
    assert (found.fix.kind, found.fix.growth_bytes) == (kind, growth_bytes)


def test_an_offset_within_a_buffer_says_that_another_shape_may_lack_the_room():
    def kernel():
        a = ub(0, 4096)
        ac.add(ub(0x10000, 1024), a, a[1024:], 1024)

    assert "has that room at this shape" in finding(launch(kernel), "bank-conflicts").advice


def test_padding_that_does_not_fit_says_so_and_does_not_hide_behind_a_slight_conflict():
    def kernel():
        whole = ac.TPipe().buffer(ac.VECCALC, 49152, ac.float32)
        ac.add(whole[32768:], whole, whole[1024:], 64)
        params = ac.UnaryRepeatParams(src_blk_stride=16, src_rep_stride=1)
        for _ in range(64):
            ac.copy(whole[16384:], whole, mask=64, repeat=16, params=params)

    found = finding(launch(kernel), "bank-conflicts")
    rows = 196608 // 512
    assert f"UB lacks {rows * 32:,} B" in found.advice
    assert found.is_open


def test_no_gap_is_advised_that_would_overflow_ub():
    (found,) = conflicts(lambda: ac.add(ub(0x20000, 16384), ub(0, 16384), ub(0x10000, 16384), 16384))
    assert found.fix.kind == ""


def test_reads_and_writes_that_stall_together_are_both_reported_and_sum_to_the_counter():
    profile = aicprof.run("transpose")
    found = aicprof.analyze(profile).conflicts
    lost = {conflict.kind: conflict.cycles for conflict in found}
    repeats = 1024 * 1024 // 256  # each takes 8 cycles in place of 2
    assert (lost["read-read"], lost["write-write"]) == (3 * repeats, 3 * repeats)
    assert sum(lost.values()) == profile.counters.group_conflict_cycles.sum()
    assert "of dst from 8 to 9 and of src from 8 to 9" in found[0].fix.advice


def test_a_fix_says_if_it_leaves_a_conflict_of_another_kind():
    last = 35000  # which leaves no room for a long gap
    (found,) = conflicts(add_of_buffers, 0, last)
    assert found.fix.advice.endswith("a conflict of another kind is then left")
    assert [conflict.kind for conflict in conflicts(add_of_buffers, found.fix.size_bytes, last)] == [
        "read-write"
    ]
