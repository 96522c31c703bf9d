"""Would more cores, or fewer, finish sooner? Each brings its own pipes, and starts after the last."""

from typing import NamedTuple

from aicprof.analyzers.bound import at_memory_limit
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import above_floor_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import duration
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.editor import CannotSimulateError
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.edits.matmul.changes import SplitMatmul
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.tiling import SetBlocks
from aicprof.profiler.model.hardware import COPY_PIPES, CoreKind, ceil_div
from aicprof.profiler.model.kinds import Kind

_PROMISING = 0.05  # of the time, by the rough model below
_COSTLY_START = 0.1  # of the time, for the start of half the cores, or the fetch of code
_FIRST_LAUNCH = Message("Only a first launch waits for its code, so check the gain with --l2 warm too.")


class _RoughModel(NamedTuple):
    """The time of one launch: a fixed part, the start of each further core, and work that they share."""

    fixed_us: float
    per_core_us: float
    work_us: float

    def time_us(self, cores: int) -> float:
        return self.fixed_us + (cores - 1) * self.per_core_us + self.work_us / cores


def judge(kernel: Kernel) -> Judgement:
    chip = kernel.profile.chip
    if not kernel.blocks or chip is None:
        return unknown(Message("how the work is shared"), COLLECT_INSTRUCTIONS)
    kind = min(block.kind for block in kernel.blocks)
    blocks = int(kernel.profile.launches.blocks[kernel.launches].max())
    cores = chip.core_count(CoreKind(kind))
    used = min(blocks, cores)
    evidence = Message(
        "It launches {blocks}, and the chip has {cores}.",
        blocks=_blocks(blocks),
        cores=counted(
            "{count:,} {kind} core", "{count:,} {kind} cores", cores, kind=chip.core_kind(kind).label
        ),
    )
    if kernel.products and blocks < cores and not at_memory_limit(kernel):
        return _of_a_product(kernel, evidence, blocks, cores)
    model = _rough_model(kernel, used, waves=ceil_div(blocks, cores))
    if kernel.waits_for_the_clock:
        return passed(evidence)
    time_us = kernel.time_us / len(kernel.launches)
    fewer = _half_the_cores(kernel, model, time_us, used)
    if at_memory_limit(kernel) and blocks <= cores:
        return _passed_unless_faster(kernel, evidence, fewer)
    most = _most_blocks(kernel, cores) if blocks < cores else cores
    promising = _promising_counts(model, time_us, blocks, most)
    if not promising:  # the model is rough, so the spare cores are tried all the same
        return _passed_unless_faster(kernel, evidence, [*fewer, most] if blocks < most else fewer)
    best = promising[0]
    if best < used:
        cost = Message("Each further core adds {time} to the start-up.", time=duration(model.per_core_us))
        evidence = sentences(evidence, cost)
    about_half = min(promising, key=lambda count: abs(count - best / 2))
    counts = sorted({best, about_half, most if best > used else best})
    trials = tuple(_proposal(kernel, count) for count in counts)
    stake_us = _stake_us(kernel, max(counts)) if min(counts) > used else None
    advice = trials[counts.index(max(best, about_half))].advice
    assert advice is not None
    return Judgement(Status.WARN, evidence, advice, kernel.location, stake_us, trials)


def _half_the_cores(kernel: Kernel, model: _RoughModel, time_us: float, used: int) -> list[int]:
    """That number, if it is worth a trial. The rough model misses that fewer cores each copy faster."""
    half, busiest = used // 2, kernel.busiest
    mostly_copies = busiest is not None and busiest.pipe in COPY_PIPES and not kernel.products
    return [half] if mostly_copies and half * model.per_core_us >= _COSTLY_START * time_us else []


def _passed_unless_faster(kernel: Kernel, evidence: Message, counts: list[int]) -> Judgement:
    trials = tuple(_proposal(kernel, count) for count in counts)
    return Judgement(Status.PASS, evidence, location=kernel.location if trials else None, trials=trials)


def _proposal(kernel: Kernel, count: int) -> Proposal:
    change, caveat = SetBlocks(count, location=kernel.location or NOWHERE), None
    if _scalar_unit_reads_tiles(kernel):  # what it keeps in its registers is not in the trace
        caveat = Message("That works unless the scalar unit carries a value from one tile to the next.")
    is_fewer = count < len(kernel.blocks) / len(kernel.launches)
    if is_fewer and kernel.fetch_us >= _COSTLY_START * kernel.time_us:
        caveat = sentences(caveat, _FIRST_LAUNCH)
    return Proposal(change, sentences(change.words, caveat), _blocks(count))


def _most_blocks(kernel: Kernel, cores: int) -> int:
    """Blocks that take tiles in turn have nothing to do if they are more than the tiles."""
    editor = kernel.editor()
    try:
        loop = TileLoop(editor, editor.launches[0])
    except CannotSimulateError:
        return cores
    tiles = sum(loop.passes)
    return tiles if len(loop.drafts) < tiles < cores and loop.is_dealt_in_turn else cores


def _of_a_product(kernel: Kernel, evidence: Message, blocks: int, cores: int) -> Judgement:
    """The Matmul API gives each block a part of C, so more blocks need smaller parts."""
    location = kernel.location or NOWHERE
    trials = (
        Proposal(SplitMatmul(cores, True, location=location), label=Message("parts of whole tiles")),
        Proposal(SplitMatmul(cores, False, location=location), label=Message("parts of equal size")),
        Proposal(SetBlocks(cores, location=location), label=_blocks(cores)),
    )
    if blocks > cores // 2:
        return Judgement(Status.PASS, evidence, location=location, trials=trials)
    # A kernel with several products, such as an attention, shares out its work itself.
    is_only_product = len({product.location for product in kernel.products}) == 1
    advice = trials[0 if is_only_product else -1].change.words
    return Judgement(Status.WARN, evidence, advice, location, _stake_us(kernel, cores), trials)


def _blocks(count: int) -> Message:
    return counted("{count:,} block", "{count:,} blocks", count)


def _rough_model(kernel: Kernel, used: int, waves: int) -> _RoughModel:
    """The model that gives the mean launch's time on the `used` cores."""
    task, launches = kernel.task, len(kernel.launches)
    fixed_us = (task.start_ns + task.prologue_ns) / 1000
    per_core_us = (task.per_core_ns + task.per_peer_ns) / 1000
    if used > 1:  # the wait for code grows with the cores that take turns at it
        per_core_us += kernel.fetch_us / launches / (used - 1)
    later_prologues_us = (waves - 1) * task.prologue_ns / 1000
    running_us = kernel.time_us / launches - fixed_us - (used - 1) * per_core_us - later_prologues_us
    work_us = used * max(0, running_us)
    if kernel.path and not any(loop_around(kernel, line) for line in kernel.trips_by_line):
        # With one tile, each block still pays every latency, however small its share is.
        latency_us = sum(kernel.path.by_part.get(part, 0) for part in (Part.COPY_LATENCY, Part.SYNC_LATENCY))
        unshared_us = min(latency_us / launches, work_us / used)
        return _RoughModel(fixed_us + unshared_us, per_core_us, work_us - used * unshared_us)
    return _RoughModel(fixed_us, per_core_us, work_us)


def _promising_counts(model: _RoughModel, time_us: float, blocks: int, cores: int) -> list[int]:
    """The round numbers of blocks that the model expects to be faster, the fastest first."""
    powers_of_two = (2**power for power in range(cores.bit_length()))
    counts = sorted({cores, *powers_of_two, *range(8, cores, 8)} - {blocks})
    faster = (count for count in counts if model.time_us(count) < (1 - _PROMISING) * time_us)
    return sorted(faster, key=model.time_us)


def _scalar_unit_reads_tiles(kernel: Kernel) -> bool:
    operands = (operand for form in kernel.counts if form.kind is Kind.SCALAR for operand in form.operands)
    return any(operand.reads and operand.buffer in kernel.buffers for operand in operands)


def _stake_us(kernel: Kernel, cores: int) -> float:
    """The gain if the time for which its cores now run were shared evenly among this many, at no cost."""
    counters, launches = kernel.counters, len(kernel.launches)
    start_us = launches * kernel.task.start_ns / 1000
    prologue_us = launches * kernel.task.prologue_ns / 1000
    running_us = counters.time_us[counters.kind == counters.kind.min()] - kernel.prologue_us / launches
    return kernel.time_us - start_us - prologue_us - float(running_us.clip(0).sum()) / cores


RULE = Rule("core-count", judge, order=40, headroom_us=above_floor_us)
