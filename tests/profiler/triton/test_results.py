"""Triton kernels, as the vendor's compiler builds them, give numpy's results."""

import numpy as np
import pytest

import aicprof

pytest.importorskip("ascendnpuir")

KERNELS = """\
import torch
import torch_npu
from vllm.triton_utils import tl, triton

from .shared import shifted

torch.library.define("nothing")

@triton.jit
def softmax(x, y, n, rows, BLOCK: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        columns = tl.arange(0, BLOCK)
        e = tl.exp(shifted(tl.load(x + row * n + columns, mask=columns < n, other=-float("inf"))))
        tl.store(y + row * n + columns, e / tl.sum(e, 0), mask=columns < n)

@triton.jit
def exp_of_product(a, b, c, K, SIDE: tl.constexpr):
    rows, side = tl.program_id(0) * SIDE + tl.arange(0, SIDE), tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for k in range(0, K, SIDE):
        left = tl.load(a + rows[:, None] * K + k + side[None, :])
        total += tl.dot(left, tl.load(b + (k + side[:, None]) * SIDE + side[None, :]))
    tl.store(c + rows[:, None] * SIDE + side[None, :], tl.exp(total))

def launch(x: torch.Tensor): ...
"""
SHARED = """\
import triton
import triton.language as tl

@triton.jit
def shifted(values):
    return values - tl.max(values, 0)
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    package = tmp_path_factory.mktemp("repository") / "ops"
    package.mkdir()
    for name, text in {"__init__.py": "import torch_npu", "kernels.py": KERNELS, "shared.py": SHARED}.items():
        (package / name).write_text(text)
    return package / "kernels.py"


def test_a_kernel_runs_from_a_file_that_imports_torch_and_its_bars_have_its_lines(kernels):
    x = np.random.default_rng(0).standard_normal((16, 1000), np.float32)
    y = np.zeros_like(x)
    softmax = aicprof.load_kernel(kernels, "softmax")
    softmax[lambda given: (given["rows"] // 4,)](x, y, 1000, 16, BLOCK=1024)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    profile = softmax.profile()
    assert (profile.launches.name[0], profile.launches.blocks[0]) == ("softmax", 4)
    lines = {form.op: form.location for form in profile.program.forms}
    assert (lines["Exp"], lines["Max"], lines["Div"]) == ("kernels.py:13", "shared.py:6", "kernels.py:14")


def test_a_product_and_what_follows_it_run_on_both_kinds_of_core(kernels):
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal(shape).astype(np.float16) / 8 for shape in ((128, 128), (128, 64)))
    c = np.zeros((128, 64), np.float32)
    kernel = aicprof.load_kernel(kernels, "exp_of_product")
    kernel[(2,)](a, b, c, 128, SIDE=64)
    np.testing.assert_allclose(c, np.exp(a.astype(np.float32) @ b.astype(np.float32)), rtol=1e-5)
    assert kernel.profile().launches.unit[0] == "MIX_AIC"
