"""`tl.dot` gives numpy's results, with no hazard, on the Cube alone and in mixed kernels."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aicprof
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.kinds import Kind

pytest.importorskip("ascendnpuir")

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def masked(a, b, c, M, N, K, SIDE: tl.constexpr):
    side = tl.arange(0, SIDE)
    m, n = tl.program_id(0) * SIDE + side[:, None], tl.program_id(1) * SIDE + side[None, :]
    total = tl.zeros((SIDE, SIDE), tl.int32)
    for k in range(0, K, SIDE):
        left = tl.load(a + m * K + k + side[None, :], mask=(m < M) & (k + side[None, :] < K), other=0)
        right = tl.load(b + (k + side[:, None]) * N + n, mask=(k + side[:, None] < K) & (n < N), other=0)
        total += tl.dot(left, right)
    tl.store(c + m * N + n, total, mask=(m < M) & (n < N))

@triton.jit
def whole(a, b, bias, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TRANSPOSED: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N), tl.arange(0, K)
    if TRANSPOSED:
        right = tl.trans(tl.load(b + n[:, None] * K + k[None, :]))
    else:
        right = tl.load(b + k[:, None] * N + n[None, :])
    total = tl.dot(tl.load(a + m * K + k[None, :]), right)
    if bias is not None:
        total += tl.load(bias + n)[None, :]
    tl.store(c + m * N + n[None, :], total)

@triton.jit
def attention(q, k, v, o, length, SIDE: tl.constexpr):
    side = tl.arange(0, SIDE)
    tile = side[:, None] * SIDE + side[None, :]
    queries, result = tl.load(q + tile), tl.zeros((SIDE, SIDE), tl.float32)
    most, total = tl.full((SIDE,), -float("inf"), tl.float32), tl.zeros((SIDE,), tl.float32)
    for first in range(0, length, SIDE):
        scores = tl.dot(queries, tl.trans(tl.load(k + first * SIDE + tile)))
        new_most = tl.maximum(most, tl.max(scores, 1))
        weights, scale = tl.exp(scores - new_most[:, None]), tl.exp(most - new_most)
        total, most = total * scale + tl.sum(weights, 1), new_most
        result = result * scale[:, None] + tl.dot(weights.to(tl.float16), tl.load(v + first * SIDE + tile))
    tl.store(o + tile, result / total[:, None])

@triton.jit
def split(a, c):
    tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.atomic_add(c + tile, 2 * tl.dot(tl.load(a + tile), tl.load(a + tile)))
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("products") / "products.py"
    path.write_text(KERNELS)
    return path


def small_numbers(dtype, *shapes):
    """Every type holds them exactly, and their products too."""
    generator = np.random.default_rng(0)
    return [generator.integers(-4, 5, shape).astype(dtype) for shape in shapes]


def test_a_masked_product_of_int8_runs_on_more_programs_than_the_chip_has_cores(kernels):
    a, b = small_numbers(np.int8, (150, 70), (70, 170))
    c = np.zeros((150, 170), np.int32)
    kernel = aicprof.load_kernel(kernels, "masked")
    kernel[5, 6](a, b, c, 150, 170, 70, SIDE=32)
    np.testing.assert_array_equal(c, a.astype(int) @ b.astype(int))
    profile = kernel.profile()
    assert (profile.launches.unit[0], profile.hazards) == ("AI_CORE", ())
    assert "on one kind of core has not been measured" in aicprof.analyze(profile, price=False).verdict


def test_a_transposed_factor_of_bfloat16_with_a_unit_flag(kernels):
    a, b = small_numbers(bfloat16, (32, 64), (16, 64))
    c = np.zeros((32, 16), np.float32)
    kernel = aicprof.load_kernel(kernels, "whole")
    kernel[(1,)](a, b, None, c, 32, 16, 64, TRANSPOSED=True, unit_flag=True)
    np.testing.assert_array_equal(c, a.astype(int) @ b.astype(int).T)
    assert kernel.profile().hazards == ()


def test_a_product_of_floats_with_odd_sizes_and_a_bias(kernels):
    a, b, bias, c = small_numbers(np.float32, (5, 9), (9, 7), 7, (5, 7))
    kernel = aicprof.load_kernel(kernels, "whole")
    kernel[(1,)](a, b, bias, c, 5, 7, 9, TRANSPOSED=False)
    np.testing.assert_array_equal(c, a @ b + bias)
    assert kernel.profile().hazards == ()


def test_a_product_that_the_compiler_gets_wrong_is_refused_at_its_line(kernels):
    a, b, bias, c = small_numbers(np.float32, (16, 16), (16, 16), 16, (16, 16))
    with pytest.raises(InputError, match="drops the transpose") as refusal:
        aicprof.load_kernel(kernels, "whole")[(1,)](a, b, bias, c, 16, 16, 16, TRANSPOSED=True)
    assert refusal.value.location in ("products.py:22", "products.py:24")


def test_an_atomic_addition_that_both_vector_cores_would_make_is_refused(kernels):
    with pytest.raises(InputError, match="adds twice") as refusal:
        aicprof.load_kernel(kernels, "split")[(1,)](*small_numbers(np.float32, (16, 16), (16, 16)))
    assert refusal.value.location == "products.py:44"


@pytest.fixture(scope="module")
def attention(kernels):
    q, k, v = (array / 4 for array in small_numbers(np.float16, (32, 32), (192, 32), (192, 32)))
    o = np.zeros((32, 32), np.float32)
    kernel = aicprof.load_kernel(kernels, "attention")
    kernel[(1,)](q, k, v, o, 192, SIDE=32, set_workspace_multibuffer=2)
    weights = np.exp(q.astype(float) @ k.astype(float).T)
    return kernel, o, weights / weights.sum(1, keepdims=True) @ v


def test_attention_passes_its_tiles_between_the_cores(attention):
    kernel, result, expected = attention
    np.testing.assert_allclose(result, expected, atol=1e-3)
    assert kernel.profile().hazards == ()


def test_a_comparison_of_aligned_tensors_is_a_vector_instruction(attention):
    """`tl.maximum` compares to find NaN. The library loops instead where it would pass the end of UB."""
    forms = attention[0].profile().program.forms
    assert "Compare" in {form.op for form in forms if form.location == "products.py:35"}


def test_a_mixed_kernel_has_the_range_of_measured_triton_kernels(attention):
    analysis = aicprof.analyze(attention[0].profile(), price=False)
    factors = np.array(analysis.duration_range_us) / analysis.duration_us
    assert factors == pytest.approx(load_chip().ranges["triton_mixed"])


def test_flags_between_cores_leave_one_at_a_time_and_so_can_set_the_time(kernels):
    q, k, v = (np.zeros((rows, 32), np.float16) for rows in (32, 768, 768))
    kernel = aicprof.load_kernel(kernels, "attention")
    kernel[(24,)](q, k, v, np.zeros((32, 32), np.float32), 768, SIDE=32, set_workspace_multibuffer=2)
    profile = kernel.profile()
    flags = (profile.labels.kind[profile.events.label] == Kind.CROSS_CORE_SET_FLAG).sum()
    time_ns = profile.launches.duration_ps[0] / 1000
    assert 1 < time_ns / (flags * profile.chip.task.triton_flag_ns) < 1.2
    assert profile.hazards == ()
