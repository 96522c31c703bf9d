"""Does the tiling of a Matmul keep the Cube fed? The advice names the fields of TCubeTiling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, sentences, verbatim, with_and
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import FRACTAL_ROWS, CoreKind, ceil_div, round_up
from aicprof.profiler.model.product import Product

_BEST_BASE_M, _BEST_BASE_N = 128, 256  # they fill L0C, and so need the fewest loads for each product
_LONG_K = 8  # tiles
_MANY_MISSES = 0.1  # of the bytes
_UNEVEN = 0.1  # of a core's rows or columns
_AS_GOOD = 0.8  # a Cube pipe this busy leaves too little for the tiling to gain
_MOST_STEPS = 2


class _Input(NamedTuple):
    """How A or B passes through L1: `depth` tiles of `tile_bytes`, `step` of them in one copy."""

    name: str
    depth_field: str
    step_field: str
    depth: int
    step: int
    tile_bytes: int
    rows_run_along_k: bool


def judge(kernel: Kernel) -> Judgement:
    chip = kernel.profile.chip
    if not kernel.blocks or chip is None:
        return unknown(Message("the tiling of a Matmul"), COLLECT_INSTRUCTIONS)
    if not kernel.products:
        return passed(Message("The kernel does not use the Matmul API."))
    product = max(kernel.products, key=_multiplications)
    ratio, busiest = kernel.metrics["aic_mac_ratio"] or 0, kernel.busiest
    evidence = Message(
        "A core takes {shape} in tiles of {tile}. "
        "stepKa is {step_a} and depthA1 {depth_a}; stepKb is {step_b} and depthB1 {depth_b}. "
        "The Cube is busy {share} of the time.",
        shape=f"{product.m} × {product.n} × {product.k}",
        tile=f"{product.base_m} × {product.base_n} × {product.base_k}",
        step_a=product.step_a,
        depth_a=product.depth_a,
        step_b=product.step_b,
        depth_b=product.depth_b,
        share=percent(ratio),
    )
    bound = bound_of(kernel)
    if bound is None or bound.is_only(Part.START_UP) or busiest is None or busiest.kind is not CoreKind.CUBE:
        return passed(evidence, Message("The Cube cores are not the bound."))
    steps = [*_for_the_split(kernel, product, chip)]
    if ratio < _AS_GOOD:
        steps += [*_for_the_tiles(product, chip)] or _for_the_tails(product)
        steps += _for_the_order(kernel, product, chip)
        if Part.S in bound.parts and product.kind != "constant":
            steps.append(
                Message("Give the tiling as a constant, with GetMatmulApiTiling, for less scalar work.")
            )
    if not steps:
        return passed(evidence)
    advice = sentences(*steps[:_MOST_STEPS])
    return Judgement(Status.WARN, evidence, advice, product.location, _stake_us(kernel, chip))


def _multiplications(product: Product) -> int:
    return product.tiles * product.k * product.base_m * product.base_n


def _stake_us(kernel: Kernel, chip: Chip) -> float:
    """All but the Cube's own work, if every core had its share."""
    return kernel.time_us - float(np.nansum(kernel.counters.mac_cycles)) / chip.cores.cube / chip.clock_mhz


def _for_the_split(kernel: Kernel, product: Product, chip: Chip) -> Iterator[Message]:
    cores = sum(block.kind is CoreKind.CUBE for block in kernel.blocks) // len(kernel.launches)
    tiles = ceil_div(product.m, product.base_m) * ceil_div(product.n, product.base_n)
    # A kernel with several products, such as an attention, shares out its work itself.
    is_only_product = len({other.location for other in kernel.products}) == 1
    if cores <= chip.cores.cube // 2 and tiles > 1 and is_only_product:
        yield Message(
            "Split C over all {available} Cube cores, and not over {used}: "
            "raise SetDim, or lower singleCoreM and singleCoreN.",
            available=chip.cores.cube,
            used=cores,
        )


def _for_the_tails(product: Product) -> Iterator[Message]:
    for axis, length, base in (("M", product.m, product.base_m), ("N", product.n, product.base_n)):
        tail = length % base
        if length > base and 0 < tail < base / 2 and base - tail > _UNEVEN * length:
            yield Message(
                "The last tile along {axis} has only {tail}: make singleCore{axis} a multiple of "
                "base{axis}, or set base{axis}={base}.",
                axis=axis,
                tail=tail,
                base=round_up(ceil_div(length, ceil_div(length, base)), FRACTAL_ROWS),
            )


def _for_the_tiles(product: Product, chip: Chip) -> Iterator[Message]:
    base_m = min(_BEST_BASE_M, round_up(product.m, FRACTAL_ROWS))
    base_n = min(_BEST_BASE_N, round_up(product.n, FRACTAL_ROWS))
    if 2 * product.base_m * product.base_n <= base_m * base_n:
        yield Message(
            "Set baseM={base_m} and baseN={base_n}, so that each loaded byte is used more often.",
            base_m=base_m,
            base_n=base_n,
        )
    if product.k <= product.base_k:
        return
    if not product.doubles_l0:
        half_l0_elements = chip.memories.l0a.size_bytes // 2 * 8 // product.bits
        fitting_k = half_l0_elements // max(product.base_m, product.base_n) // FRACTAL_ROWS * FRACTAL_ROWS
        yield Message(
            "Set baseK={base_k}, dbL0A=2 and dbL0B=2, so that L0 is filled while the Cube works.",
            base_k=min(product.base_k, fitting_k),
        )
    yield from _for_l1(product, chip)


def _for_l1(product: Product, chip: Chip) -> Iterator[Message]:
    def along_k_bytes(rows: int) -> int:
        return rows * product.base_k * product.bits // 8

    inputs = (
        _Input(
            "A",
            "depthA1",
            "stepKa",
            product.depth_a,
            product.step_a,
            along_k_bytes(product.base_m),
            product.a_along_k,
        ),
        _Input(
            "B",
            "depthB1",
            "stepKb",
            product.depth_b,
            product.step_b,
            along_k_bytes(product.base_n),
            product.b_along_k,
        ),
    )
    free_bytes = chip.memories.l1.size_bytes - sum(matrix.depth * matrix.tile_bytes for matrix in inputs)
    deeper = [
        verbatim(f"{matrix.depth_field}={2 * matrix.step}")
        for matrix in inputs
        if matrix.depth < 2 * matrix.step
        and matrix.step * product.base_k < product.k
        and matrix.step * matrix.tile_bytes <= free_bytes
    ]
    if deeper:
        yield Message("Set {fields}, so that L1 is filled while it is read.", fields=with_and(deeper))
    if not product.in_steps and product.k >= _LONG_K * product.base_k:
        yield Message("Use CFG_MDL, which brings several tiles along K into L1 with one copy.")
        return
    for matrix in inputs:
        piece_bytes = along_k_bytes(matrix.step)
        has_short_pieces = matrix.rows_run_along_k and piece_bytes < chip.lines.size_bytes
        can_double_step = (
            2 * matrix.step * product.base_k <= product.k
            and (4 * matrix.step - matrix.depth) * matrix.tile_bytes <= free_bytes
        )
        if has_short_pieces and can_double_step:
            fitting_tiles = free_bytes // matrix.tile_bytes + matrix.depth
            longest_step = min(fitting_tiles // 2, ceil_div(product.k, product.base_k))
            step = 2 ** (longest_step.bit_length() - 1)  # rounded down to a power of two
            yield Message(
                "Set {step_field}={step} and {depth_field}={depth}: the rows of {matrix} are "
                "loaded in pieces of only {piece_bytes} B, and L1 has {free} free.",
                step_field=matrix.step_field,
                step=step,
                depth_field=matrix.depth_field,
                depth=2 * step,
                matrix=matrix.name,
                piece_bytes=piece_bytes,
                free=size(free_bytes),
            )
            return


def _for_the_order(kernel: Kernel, product: Product, chip: Chip) -> Iterator[Message]:
    distinct_bytes = sum(traffic.distinct_bytes for traffic in kernel.traffic.values())
    read_bytes = sum(traffic.read_bytes for traffic in kernel.traffic.values())
    misses = 1 - (kernel.metrics["l2_hit_ratio"] or 0)
    if (
        distinct_bytes > chip.l2.size_bytes
        and misses > _MANY_MISSES
        and misses * read_bytes > 2 * distinct_bytes
    ):
        yield Message(
            "{share} of the bytes miss L2: let all cores finish one part of C whose A and B fit "
            "in it before the next, or try iterateOrder={order}.",
            share=percent(misses),
            order=0 if product.goes_along_n else 1,
        )


RULE = Rule("matmul-tiling", judge, order=35)
