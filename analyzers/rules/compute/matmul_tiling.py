"""Does the tiling of a Matmul keep the Cube fed? The advice is a whole TCubeTiling."""

import numpy as np

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.advice import is_called
from aicprof.analyzers.rules.compute.tilings import Candidate, Tilings
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling, room_for_matmul
from aicprof.profiler.edits.matmul.tiling import WholeTiling, is_in_python
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, Memory
from aicprof.profiler.model.product import Product

_LONG_K = 8  # tiles
_AS_GOOD = 0.8  # with a Cube pipe this busy, only a simulated gain is worth a warning
_AT_ITS_LIMIT = 0.95


def judge(kernel: Kernel) -> Judgement:
    chip = kernel.profile.chip
    if not kernel.blocks or chip is None:
        return unknown(Message("the tiling of a Matmul"), COLLECT_INSTRUCTIONS)
    if not kernel.products:
        return passed(Message("The kernel does not use the Matmul API."))
    product = _main_product(kernel.products)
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
    if bound is None or ratio >= _AT_ITS_LIMIT:
        return passed(evidence)
    room = room_for_matmul(kernel.editor())
    tilings = Tilings(product, room, chip.lines.size_bytes)
    trials = {candidate.tiling: _proposal(product, candidate, room) for candidate in tilings.candidates()}
    judgement = Judgement(Status.PASS, evidence, location=product.location, trials=tuple(trials.values()))
    if ratio >= _AS_GOOD or bound.is_only(Part.START_UP) or not busiest or busiest.kind is not CoreKind.CUBE:
        return judgement
    # This advice stands where no tiling can be simulated.
    advice = trials[tiling].advice if (tiling := _plain_cure(product, tilings, [*trials])) else None
    if not advice and not trials and Part.S in bound.parts and _can_be_constant(kernel, product):
        advice = Message("Give the tiling as a constant, with GetMatmulApiTiling, for less scalar work.")
    if not advice:
        return judgement
    return judgement._replace(status=Status.WARN, advice=advice, stake_us=_stake_us(kernel, chip))


def _main_product(products: list[Product]) -> Product:
    """The largest part of a core, of the Matmul that multiplies most. The other parts are its tails."""
    busiest = max(products, key=lambda product: product.tiles * product.k * product.base_m * product.base_n)
    key = busiest.location, WholeTiling.of(busiest)
    alike = (product for product in products if (product.location, WholeTiling.of(product)) == key)
    return max(alike, key=lambda product: product.m * product.n * product.k)


def _proposal(product: Product, candidate: Candidate, room: dict[Memory, int]) -> Proposal:
    change = SetMatmulTiling(candidate.tiling, WholeTiling.of(product), location=product.location)
    fit = Message(
        "It takes {size} of the {room} that L1 has for it.",
        size=size(candidate.tiling.needed_bytes(product.bits)[Memory.L1]),
        room=size(room[Memory.L1]),
    )
    return Proposal(change, sentences(change.words, candidate.why, fit), candidate.label)


def _plain_cure(product: Product, tilings: Tilings, choices: list[WholeTiling]) -> WholeTiling | None:
    """The first of the choices that ends a fault which shows in the fields alone."""
    base_m, base_n = tilings.best_bases()
    if 2 * product.base_m * product.base_n <= base_m * base_n:
        return next(
            (tiling for tiling in choices if (tiling.base_m, tiling.base_n) == (base_m, base_n)), None
        )
    if product.k <= product.base_k:
        return None
    needs_steps = not product.in_steps and product.k >= _LONG_K * product.base_k

    def is_sound(tiling: WholeTiling) -> bool:
        has_two_steps = all(
            depth >= 2 * step or step * tiling.base_k >= product.k
            for depth, step in ((tiling.depth_a, tiling.step_a), (tiling.depth_b, tiling.step_b))
        )
        return has_two_steps and tiling.doubles_l0 and (tiling.in_steps or not needs_steps)

    return None if is_sound(WholeTiling.of(product)) else next(filter(is_sound, choices), None)


def _can_be_constant(kernel: Kernel, product: Product) -> bool:
    is_constant = product.kind == "constant" or is_called(kernel, "GetMatmulApiTiling")
    return not is_constant and not is_in_python(product)


def _stake_us(kernel: Kernel, chip: Chip) -> float:
    """All but the Cube's own work, if every core had its share."""
    return kernel.time_us - float(np.nansum(kernel.counters.mac_cycles)) / chip.cores.cube / chip.clock_mhz


RULE = Rule("matmul-tiling", judge, order=35)
