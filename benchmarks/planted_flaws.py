"""Plants one flaw at a time in tuned kernels, and counts how often the plan's first step is its cure.

Run it as `python -m benchmarks.planted_flaws`. docs/checklist.md has the result.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import aicprof
from aicprof import ascendc as ac
from aicprof import library
from aicprof.analyzers.plan import best_fix
from aicprof.profiler.model.profile import Profile

COSTLY = 0.05  # of the tuned kernel's time: a flaw that costs less is not counted
CORES, TILE, TILES = 48, 4096, 12


class Settings(NamedTuple):
    """Of an element-wise kernel with so many `exps`. The defaults have no flaw."""

    exps: int
    tile: int = TILE
    buffers: int = 3
    cores: int = CORES
    has_heavy_block: bool = False
    has_barrier: bool = False
    scalar_elements: int = 0
    row: int = 0
    times_one: int = 0
    reloads: bool = False
    reads_a_result: bool = False


@ac.kernel
def _weigh(x: ac.GlobalTensor, weights: ac.GlobalTensor, y: ac.GlobalTensor, how: Settings) -> None:
    pipe, tile, block = ac.TPipe(), how.tile, ac.get_block_idx()
    inputs, outputs = (pipe.queue(at, how.buffers, tile, x.dtype) for at in (ac.VECIN, ac.VECOUT))
    of_weights = pipe.queue(ac.VECIN, 2, tile, x.dtype)
    share = x.size // how.cores - (TILE if how.has_heavy_block else 0)
    start, stop = block * share, x.size if block == how.cores - 1 else (block + 1) * share
    for offset in range(start, stop, tile):
        count = min(tile, stop - offset)
        if how.reloads:
            ac.data_copy(weight := of_weights.alloc(), weights, tile)
            of_weights.enque(weight)
        a = inputs.alloc()
        for first in range(0, count, how.row or count):
            ac.data_copy(a[first:], x[offset + first :], how.row or count)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        if how.reloads:
            ac.mul(b, a, weight := of_weights.deque(), count)
            of_weights.free(weight)
        else:
            ac.muls(b, a, 3, count)
        for _ in range(how.exps):
            ac.exp(b, b, count)
        if how.reads_a_result:
            ac.muls(b, b, b.get_value(0), count)
        for _ in range(how.times_one):
            ac.muls(b, b, 1, count)
        for index in range(how.scalar_elements):
            b.set_value(index, a.get_value(index) + 1)
        if how.has_barrier:
            ac.pipe_barrier(ac.PIPE_ALL)
        outputs.enque(b)
        inputs.free(a)
        ac.data_copy(y[offset:], b := outputs.deque(), count)
        outputs.free(b)


def _element_wise(how: Settings) -> Profile:
    x, weights = np.zeros(CORES * TILES * TILE, np.float32), np.zeros(TILE, np.float32)
    data = how.scalar_elements > 0 or how.reads_a_result
    return aicprof.run(lambda: _weigh[how.cores](x, weights, np.zeros_like(x), how), data=data, l2="warm")


@ac.kernel
def _multiply(
    a: ac.GlobalTensor, b: ac.GlobalTensor, c: ac.GlobalTensor, tiling: library.MatmulTiling
) -> None:
    top = ac.get_block_idx() * 128
    library.Matmul(ac.TPipe(), tiling).iterate_all(c[top * 512 :], a[top * 1024 :], b, (128, 512, 1024))


def _with_matmul(**fields: int) -> Profile:
    a, b = np.zeros((24 * 128, 1024), np.float16), np.zeros((1024, 512), np.float16)
    c, tiling = np.zeros((24 * 128, 512), np.float32), library.MatmulTiling(**fields)
    return aicprof.run(lambda: _multiply[24](a, b, c, tiling), data=False, l2="warm")


def _example(name: str, tuned: dict[str, int], **flaw: int) -> Profile:
    return aicprof.run(name, tuned | flaw, data=False, l2="warm")


class Case(NamedTuple):
    """`rule` is the one whose advice takes the flaw out."""

    kernel: str
    flaw: str
    rule: str
    tuned: Callable[[], Profile]
    flawed: Callable[[], Profile]


def cases() -> Iterator[Case]:
    for exps in (0, 1, 4):
        tuned = Settings(exps)
        run_tuned = partial(_element_wise, tuned)
        for flaw, rule, how in (
            ("one buffer", "double-buffering", tuned._replace(buffers=1)),
            ("small tiles", "tile-size", tuned._replace(tile=256)),
            ("few cores", "core-count", tuned._replace(cores=12)),
            ("unequal shares", "core-balance", tuned._replace(has_heavy_block=True)),
            ("a barrier", "synchronisation", tuned._replace(has_barrier=True)),
            ("a scalar loop", "scalar-loops", tuned._replace(scalar_elements=128)),
            ("row by row", "tile-size", tuned._replace(row=128)),
            ("needless calls", "needless-calls", tuned._replace(times_one=4)),
            ("odd tiles", "shape", tuned._replace(tile=TILE - 8)),
            ("too many blocks", "core-count", tuned._replace(cores=4 * CORES)),
            ("a scalar wait", "scalar-waits", tuned._replace(reads_a_result=True)),
            ("loaded again", "repeated-loads", tuned._replace(reloads=True)),
        ):
            yield Case(f"{exps} Exp", flaw, rule, run_tuned, partial(_element_wise, how))
    buffers, cores = (
        ("one buffer", "double-buffering", {"buffers": 1}),
        ("few cores", "core-count", {"cores": 6}),
    )
    conflicts = "bank conflicts", "bank-conflicts", {"pad": 0}
    for name, settings, flaws in (
        (
            "transpose",
            {"rows": 3072, "cols": 2048, "pad": 1, "buffers": 2, "cores": 48},
            (buffers, cores, conflicts),
        ),
        ("matmul", {"m": 1536, "k": 512, "cores": 24}, (buffers, cores)),
    ):
        run_example = partial(_example, name, settings)
        for flaw, rule, changed in flaws:
            yield Case(name, flaw, rule, run_example, partial(run_example, **changed))
    for flaw, fields in (
        ("small base", {"base_m": 64, "base_n": 64}),
        ("shallow L1", {"depth_a": 4, "depth_b": 4}),
    ):
        yield Case("Matmul", flaw, "matmul-tiling", _with_matmul, partial(_with_matmul, **fields))


def first_rule(analysis: aicprof.Analysis) -> str | None:
    fix = best_fix(analysis)
    return fix.rule if fix else None


def main() -> None:
    tuned_us, hits = dict[str, float](), list[bool]()
    for case in cases():
        if case.kernel not in tuned_us:
            tuned_us[case.kernel] = aicprof.analyze(case.tuned()).duration_us or 0
        analysis = aicprof.analyze(case.flawed())
        cost = (analysis.duration_us or 0) / tuned_us[case.kernel] - 1
        outcome = "not counted"
        if cost >= COSTLY:
            first = first_rule(analysis)
            hits.append(first == case.rule)
            outcome = "found" if hits[-1] else f"MISSED: the first step is {first}"
        print(f"{case.kernel:10} {case.flaw:15} {cost:+6.0%}  {outcome}")
    print(f"The flaw is the first step in {sum(hits)} of {len(hits)}.")


if __name__ == "__main__":
    main()
