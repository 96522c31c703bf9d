"""Vector kernels give numpy's results. The faults of their source are reported, and nothing else is."""

import numpy as np
import pytest

import aicprof
from aicprof.profiler.base.errors import InputError, KernelError

pytest.importorskip("ascendnpuir")

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def tiles(a, centred, best, small):
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    at = tl.arange(0, 2)[:, None, None] * 32 + (rows * 8 + columns)[None, :, :]
    x = tl.load(a + at)
    tl.store(centred + at, x - tl.sum(x, 2)[:, :, None])
    tl.store(best + tl.arange(0, 4), tl.argmax(tl.sum(x, 0), 1))
    tl.store(best + 4 + tl.arange(0, 8), tl.argmin(tl.sum(x, 0), 0))
    tl.store(best + 12 + tl.arange(0, 2)[:, None] * 8 + columns, tl.argmax(x, 1))
    tl.store(small + at, tl.where(x > 0, at * 5, 1).to(tl.int8))

@triton.jit
def differences(table, totals, n):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    ends = tl.load(table).to(tl.pointer_type(tl.int32))
    tl.store(totals + i, tl.load(ends + i, i < n) - tl.load(ends + i - 1, (i < n) & (i > 0), other=0), i < n)
    for k in range(1, 3):
        tl.store(totals + k, tl.load(totals + k - 1) + 100)

@triton.jit
def atomics(a, bits, total):
    i = tl.arange(0, 8)
    x = tl.load(a + tl.program_id(0) * 8 + i)
    tl.atomic_or(bits + i, x)
    tl.atomic_add(total + i, x)

@triton.jit
def faulty(a, b, start, step):
    i = tl.arange(0, 8)
    x = tl.load(a + start * step + i)
    tl.store(b + i, x + tl.program_id(0))

@triton.jit
def checked(a):
    x = tl.load(a + tl.arange(0, 4))
    tl.device_print("x", x)
    tl.device_assert(x < 100, "below 100")
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("vector") / "k.py"
    path.write_text(KERNELS)
    return lambda name: aicprof.load_kernel(path, name)


def hazards_of(kernel):
    return [(hazard.kind, hazard.location) for hazard in kernel.profile().hazards]


def test_reductions_broadcasts_and_narrowing_casts_run_with_no_hazard(load):
    x = np.random.default_rng(0).integers(-99, 99, (2, 4, 8)).astype(np.float32)
    centred, best, small = np.zeros_like(x), np.zeros(28, np.int32), np.zeros(x.shape, np.int8)
    kernel = load("tiles")
    kernel[(1,)](x, centred, best, small)
    np.testing.assert_array_equal(centred, x - x.sum(2, keepdims=True))
    np.testing.assert_array_equal(best, [*x.sum(0).argmax(1), *x.sum(0).argmin(0), *x.argmax(1).flat])
    np.testing.assert_array_equal(
        small, np.where(x > 0, np.arange(64).reshape(x.shape) * 5, 1).astype(np.int8)
    )
    assert hazards_of(kernel) == []
    on_the_vector_unit = {form.op for form in kernel.profile().program.forms if form.location == "k.py:13"}
    assert on_the_vector_unit & {"Compare", "CompareScalar"}


def test_a_kernel_reaches_an_array_by_its_address_and_reads_back_what_it_stored(load):
    ends, totals = np.array([1, 3, 6, 10, 15], np.int32), np.zeros(5, np.int32)
    table, kernel = np.array([ends.ctypes.data]), load("differences")
    kernel[(1,)](table, totals, 5, by_address=[ends])
    assert totals.tolist() == [1, 101, 201, 4, 5]
    assert hazards_of(kernel) == []
    with pytest.raises(KernelError, match=r"(?s)k\.py:19: .*by_address=\[a, b\]"):
        kernel[(1,)](np.array([1 << 20]), totals, 5)
    with pytest.raises(InputError, match="by_address takes a list of arrays"):
        kernel[(1,)](table, totals, 5, by_address=ends)


def test_the_compilers_lock_orders_more_programs_than_the_chip_has_cores(load):
    x = (1 << np.random.default_rng(0).integers(0, 20, (50, 8))).astype(np.int32)
    bits, total, kernel = np.zeros(8, np.int32), np.zeros(8, np.int32), load("atomics")
    kernel[(50,)](x, bits, total)
    assert (bits.tolist(), total.tolist()) == (np.bitwise_or.reduce(x).tolist(), x.sum(0).tolist())
    assert hazards_of(kernel) == []


def test_the_faults_of_the_source_are_reported_on_its_lines(load):
    a, b, kernel = np.ones(16, np.float32), np.zeros(8, np.float32), load("faulty")
    kernel[(2,)](a, b, 2, 3)
    assert hazards_of(kernel) == [("race", "k.py:34")]
    for start in (3, -2):  # past the end, and before the start
        kernel[(1,)](a, b, start, 3)
        assert hazards_of(kernel) == [("unwritten-value", "k.py:33")]
    with pytest.raises(KernelError, match=r"k\.py:33: wrapped-value"):
        kernel[(1,)](a, b, 50_001, 50_001)


def test_a_kernel_prints_and_stops_at_an_assertion(load, capfd):
    with pytest.raises(KernelError, match=r"k\.py:40: the assertion `below 100` failed"):
        load("checked")[(1,)](np.array([1, -2, 300, 4], np.int32), debug=True)
    assert "block 0: x: [1, -2, 300, 4]\n" in "".join(capfd.readouterr())
