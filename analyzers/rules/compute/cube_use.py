"""Is the Cube kept busy, or does it wait for matrices that the core has loaded before?"""

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.kernels.floor import COMPUTE_TARGET, floor_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import after_start_us
from aicprof.analyzers.metrics.glossary import COLLECT_PIPES
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.advice import Advice
from aicprof.analyzers.rules.memory.repeated_loads import loaded_again
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.matmul.smaller_tiles import CutTilesOfC, lone_tiles
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe

LOW = 0.5  # the Cube's share of the time
_LITTLE_REUSE = 0.1  # of the copied bytes
_REUSE_MORE = Advice(
    Message("Do more arithmetic for each byte loaded: larger blocks of m and n in L0C, or a larger batch."),
    Message("do more arithmetic for each byte loaded: larger blocks of m and n in L0C, or a larger batch."),
)


def judge(kernel: Kernel) -> Judgement:
    ratio, busiest = kernel.metrics["aic_mac_ratio"], kernel.busiest
    if busiest is None:
        return unknown(Message("how busy each pipe is"), COLLECT_PIPES)
    if not ratio:
        return passed(Message("The kernel has no work for the Cube."))
    evidence = Message(
        "The Cube is busy {share} of the time; perfect overlap would give {best_share}.",
        share=percent(ratio),
        best_share=percent(ratio / busiest.ratio),
    )
    if kernel.blocks and not kernel.products and (too_few := _with_too_few_tiles(kernel, evidence)):
        return too_few
    bound = bound_of(kernel)
    if ratio >= COMPUTE_TARGET or bound is None or bound.first in (Part.M, Part.START_UP) or kernel.products:
        return passed(evidence)
    if kernel.blocks and (reloading := loaded_again(kernel, Memory.L1)).status is Status.WARN:
        return reloading._replace(evidence=sentences(evidence, reloading.evidence))
    waits_for_loads = busiest.kind is CoreKind.CUBE and busiest.pipe in (Pipe.MTE2, Pipe.MTE1)
    if ratio >= LOW or not waits_for_loads or bound.first not in (None, Part.MTE2, Part.MTE1, Part.MEMORY):
        return passed(evidence)
    if _fills_l0c(kernel):
        return passed(evidence, Message("Its blocks of m and n fill L0C already."))
    can_go = 1 - ratio / busiest.ratio
    if kernel.blocks:
        can_go = _share_that_can_go(kernel, busiest.pipe)
    return Judgement(
        Status.WARN,
        sentences(evidence, Message("It waits for {pipe}.", pipe=busiest.pipe.name)),
        _REUSE_MORE,
        bound.location(Part.of(busiest.pipe)),
        stake_us=can_go * kernel.slowest_core_us,
    )


def _with_too_few_tiles(kernel: Kernel, evidence: Message) -> Judgement | None:
    """Tries smaller tiles of C, if most blocks have none."""
    editor = kernel.editor()
    try:
        tiles, blocks = len(lone_tiles(editor, editor.launches[0])), len(editor.launches[0])
    except CannotSimulateError:
        return None
    trials = tuple(
        Proposal(
            CutTilesOfC(most, location=kernel.location or NOWHERE),
            label=Message("up to {count} tiles", count=most),
        )
        for most in (blocks // 2, blocks)
        if most > tiles
    )
    few = counted(
        "C has only {count:,} tile for {blocks} blocks.",
        "C has only {count:,} tiles for {blocks} blocks.",
        tiles,
        blocks=blocks,
    )
    return Judgement(Status.PASS, sentences(evidence, few), location=kernel.location, trials=trials)


def _share_that_can_go(kernel: Kernel, waits_for: Pipe) -> float:
    """The most that larger blocks save of a core's time.

    They need fewer calls as well as fewer bytes. So only the arithmetic stays, and one load of each byte at
    full speed. Where hardly anything is loaded twice, larger blocks have nothing to reuse.
    """
    again = _share_moved_again(kernel)
    if waits_for is Pipe.MTE2 and again < _LITTLE_REUSE:
        return again
    if (floor := floor_of(kernel, own_cores=True)) is None or not floor.peak_ops_per_us:
        return 1
    kept_us = floor.operations / floor.peak_ops_per_us
    if waits_for is Pipe.MTE2:
        kept_us = max(kept_us, (1 - again) * (floor.floor_us - floor.start_us))
    return 1 - kept_us / kernel.slowest_core_us


def _share_moved_again(kernel: Kernel) -> float:
    """The share of copied bytes that were copied before, which larger blocks can save. It is 1 if unknown."""
    moved_bytes = sum(runs * size_bytes for _, runs, size_bytes in kernel.gm_copies())
    if not moved_bytes:
        return 1
    return max(0, 1 - sum(tensor.distinct_bytes for tensor in kernel.traffic.values()) / moved_bytes)


def _fills_l0c(kernel: Kernel) -> bool:
    """Whether a result twice as large would not fit."""
    chip = kernel.profile.chip
    results = [form.operands[0].span for form in kernel.counts if form.pipe is Pipe.M and form.operands]
    return chip is not None and 2 * max(results, default=0) > chip.memories.l0c.size_bytes


RULE = Rule("cube-use", judge, order=120, headroom_us=after_start_us)
