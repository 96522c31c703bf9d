"""An overflow names the tensors that are live, and the blocks that fit."""

import numpy as np
import pytest

import aicprof

pytest.importorskip("ascendnpuir")

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def add(x, y, n, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        a = tl.load(x + at, mask=at < n)
        b = tl.load(y + STRIDE + at, mask=at < n)
        tl.store(x + at, a + b, mask=at < n)

@triton.jit
def product(a, b, c, M: tl.constexpr, BK: tl.constexpr):
    rows, columns, ks = tl.arange(0, M), tl.arange(0, 128), tl.arange(0, BK)
    left = tl.load(a + rows[:, None] * BK + ks[None, :])
    right = tl.load(b + ks[:, None] * 128 + columns[None, :])
    tl.store(c + rows[:, None] * 128 + columns[None, :], tl.dot(left, right))
"""
X, Y, HALVES = np.zeros(64, np.float32), np.zeros(128, np.float32), np.zeros(64, np.float16)


@pytest.fixture
def kernels(folder):
    (folder / "k.py").write_text(KERNELS)
    return folder / "k.py"


def overflow_of(kernels, name, *arguments):
    with pytest.raises(aicprof.KernelError) as raised:
        aicprof.load_kernel(kernels, name)[1](*arguments)
    return str(raised.value)


def test_ub_holds_two_blocks_of_24576_floats_or_four_of_8192(kernels):
    said = overflow_of(kernels, "add", X, Y, 64, 8, 32768)
    assert "UB overflows: the compiler needs 262,144 B, and it has 196,608 B" in said
    assert "131,072 B  float32:32768  k.py:8  a = tl.load(x + at, mask=at < n)" in said
    assert "131,072 B  float32:32768  k.py:9  b = " in said
    assert "BLOCK=16384 is the largest power of two that fits. BLOCK=24576 fits without" in said
    assert "Multi-buffering needs BLOCK=8192." in said
    assert "multibuffer=False it does not fit" in said
    assert "STRIDE=" not in said


def test_only_a_constexpr_that_shrinks_the_full_memory_is_named(kernels):
    in_l0c = overflow_of(kernels, "product", HALVES, HALVES, X, 512, 32)
    assert "L0C overflows" in in_l0c
    assert f"{512 * 128 * 4:,} B  float32:512x128  k.py:17" in in_l0c
    assert "M=256 is the largest" in in_l0c
    assert "BK=" not in in_l0c
    in_l1 = overflow_of(kernels, "product", HALVES, HALVES, X, 128, 2048)
    assert "L1 overflows" in in_l1
    assert f"{2048 * 128 * 2:,} B  float16:2048x128  k.py:16" in in_l1
    assert "BK=1024 is the largest" in in_l1


def test_a_run_says_that_the_compiler_gave_up_multi_buffering(kernels, capsys):
    aicprof.load_kernel(kernels, "add")[1](X, Y, 64, 8, 16384)
    assert "add overflows UB with multi-buffering, so the compiler turned that off" in capsys.readouterr().err
