"""Softmax in Triton, some rows at a time. Try `-D ROWS=16 -D programs=48`."""

import numpy as np
import triton
import triton.language as tl

import aicprof


@triton.jit
def softmax(x, y, rows, COLUMNS: tl.constexpr, ROWS: tl.constexpr):
    for first in range(tl.program_id(0) * ROWS, rows, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)[:, None]
        offsets = row * COLUMNS + tl.arange(0, COLUMNS)[None, :]
        values = tl.load(x + offsets, mask=row < rows)
        powers = tl.exp(values - tl.max(values, 1)[:, None])
        tl.store(y + offsets, powers / tl.sum(powers, 1)[:, None], mask=row < rows)


def main(rows: int = 768, columns: int = 512, ROWS: int = 1, programs: int = 768) -> None:
    x = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    y = np.zeros_like(x)
    aicprof.load_kernel(__file__, "softmax")[(programs,)](x, y, rows, COLUMNS=columns, ROWS=ROWS)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
