import numpy as np
import pytest

from aicprof import ascendc as ac
from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.ops.cube import fixpipe_registers
from aicprof.profiler.ops.cube.fills import fill
from tests.rig import cycles_of, launch

RNG = np.random.default_rng(0)
A, B = (RNG.integers(-9, 10, shape).astype(np.int8) for shape in ((16, 32), (48, 32)))
PRODUCT = A.astype(np.int32) @ B.T
ONE, SIGNED = int(np.float32(1).view(np.uint32)), 1 << 46


def copied_out(copy, out):
    """Gives `copy(out, c)` the 16 × 48 `PRODUCT` in L0C, and returns the kinds of the hazards."""

    def kernel(a, b, out):
        pipe = ac.TPipe()
        a2, b2, c = (
            pipe.buffer(ac.A2, 512, np.int8),
            pipe.buffer(ac.B2, 1536, np.int8),
            pipe.buffer(ac.CO1, 768, np.int32),
        )
        ac.load_data(a2, a, ac.LoadData2DParams(0, 1))
        ac.load_data(b2, b, ac.LoadData2DParams(0, 3))
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.mmad(c, a2, b2, ac.MmadParams(16, 48, 32))
        ac.pipe_barrier(ac.PIPE_ALL)
        copy(out, c)

    return [hazard.kind for hazard in launch(kernel, A, B, out).hazards]


def fixed(out, n=48, dst_stride=48, **fields):
    return copied_out(
        lambda out, c: ac.fixpipe(out, c, ac.FixpipeParams(n, 16, 16, dst_stride, **fields)), out
    )


def test_a_column_of_int8_that_has_no_partner_is_not_merged():
    out, expected = np.zeros(768, np.int8), PRODUCT.clip(-128, 127)
    assert not fixed(out, dst_stride=16, nz=True, quant_pre=ac.QuantMode.REQ8, deq_scalar=ONE | SIGNED)
    np.testing.assert_array_equal(out, np.r_[expected[:, :32].ravel(), expected[:, 32:].ravel()])


@pytest.mark.parametrize(
    ("mode", "dtype", "word"),
    [(ac.QuantMode.DEQF16, np.float16, ONE | 1 << 36), (ac.QuantMode.SHIFTS322S16, np.int16, 0)],
)
def test_a_shift_is_one_more_than_its_field(mode, dtype, word):
    out = np.zeros((16, 48), dtype)
    fixed(out, quant_pre=mode, deq_scalar=word | 2 << 32)
    np.testing.assert_array_equal(out, PRODUCT >> 3)


def test_nz_is_written_in_whole_columns():
    out = np.zeros((2, 16, 16), np.int32)
    assert fixed(out, n=20, dst_stride=32, nz=True) == ["discouraged"]
    np.testing.assert_array_equal(np.hstack(out), PRODUCT[:, :32])


def test_a_scale_that_is_not_a_normal_float_is_reported():
    infinity = int(np.float32(np.inf).view(np.uint32))
    out = np.zeros((16, 48), np.float16)
    assert fixed(out, quant_pre=ac.QuantMode.DEQF16, deq_scalar=infinity) == ["invalid-argument"]


def test_l1_takes_no_32_bit_result():
    def copy(_, c):
        ac.fixpipe(ac.LocalTensor(ac.A1, 0, 768, np.int32), c, ac.FixpipeParams(48, 16, 16, 32))

    with pytest.raises(KernelError, match="cannot write int32 to L1"):
        copied_out(copy, np.zeros(1, np.int32))


@pytest.mark.parametrize(("is_bare", "kinds"), [(False, []), (True, ["race"])])
def test_fixpipe_waits_for_its_own_pipe_and_the_bare_instruction_does_not(is_bare, kinds):
    def copy(out, c):
        ac.fixpipe(out, c, ac.FixpipeParams(16, 16, 16, 16))
        (fixpipe_registers.fixpipe_as_set if is_bare else ac.fixpipe)(
            out, c[256:], ac.FixpipeParams(16, 16, 16, 16)
        )

    assert copied_out(copy, np.zeros(256, np.int32)) == kinds


def test_the_bare_instruction_needs_its_registers():
    def copy(out, c):
        fixpipe_registers.fixpipe_as_set(out, c, ac.FixpipeParams(16, 16, 16, 16))

    assert copied_out(copy, np.zeros(256, np.int32)) == ["invalid-argument"]


def tiles(out, k, columns_out=(256, 256), clears=False):
    """Tiles of 128 × 256 that take turns in one L0C, with unit flags."""
    pipe = ac.TPipe()
    a2, b2 = pipe.buffer(ac.A2, 128 * k, ac.half), pipe.buffer(ac.B2, 256 * k, ac.half)
    c = pipe.buffer(ac.CO1, 128 * 256, np.float32)
    for operand in (a2, b2):
        fill(operand, 1, 1, operand.size // 256)
    ac.pipe_barrier(ac.PIPE_ALL)
    for tile, n in enumerate(columns_out):
        ac.mmad(c, a2, b2, ac.MmadParams(128, 256, k, unit_flag=3))
        ac.fixpipe(out[tile * c.size :], c, ac.FixpipeParams(n, 128, 128, 256, unit_flag=3))
        if clears:
            fixpipe_registers.set_scales(c, clears_unit_flags=True)


@pytest.mark.parametrize("k", [32, 128])
def test_with_unit_flags_each_instruction_follows_the_other_piece_by_piece(k):
    out = np.zeros((2, 128, 256), np.float16)
    profile = launch(tiles, out, k)
    assert not profile.hazards
    assert (out == k).all()
    mmads, fixpipes = cycles_of(profile, "Mmad"), cycles_of(profile, "Fixpipe")
    mmad_cycles, fixpipe_cycles, slack = (
        8 * 16 * k // 16,
        128 * 256 * 2 / load_chip().paths["l0c_to_gm"].bytes_per_cycle,
        60,
    )
    shorter = min(mmad_cycles, fixpipe_cycles)
    assert mmads[0, 1] - fixpipes[0, 0] == pytest.approx(shorter, abs=slack)
    handed_back = fixpipes[0, 0] + fixpipe_cycles - shorter
    assert mmads[1, 0] == pytest.approx(max(mmads[0, 1], handed_back), abs=slack)
    assert mmads[0, 0] < fixpipes[0, 0] < mmads[1, 0]
    assert mmads[0, 1] < fixpipes[0, 1]


@pytest.mark.parametrize(("clears", "hangs"), [(False, True), (True, False)])
def test_mmad_hangs_on_fractals_that_no_fixpipe_took_unless_their_flags_are_cleared(clears, hangs):
    profile = launch(tiles, np.zeros((2, 128, 256), np.float16), 16, (128, 128), clears)
    assert any(hazard.kind == "invalid-sync" for hazard in profile.hazards) == hangs
