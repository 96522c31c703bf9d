"""The add example in Triton. Try `-D programs=24`."""

import numpy as np
import triton
import triton.language as tl

import aicprof


@triton.jit
def add(x, y, z, n, BLOCK: tl.constexpr):
    # The programs take the blocks in turn.
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        inside = offsets < n
        total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
        tl.store(z + offsets, total, mask=inside)


def main(n: int = 1048576, BLOCK: int = 4096, programs: int = 8) -> None:
    x, y = (np.random.default_rng(seed).random(n, np.float32).astype(np.float16) for seed in (0, 1))
    z = np.zeros_like(x)
    aicprof.load_kernel(__file__, "add")[(programs,)](x, y, z, n, BLOCK=BLOCK)
    np.testing.assert_array_equal(z, x + y)
