"""The grid of a Triton kernel against the chip's cores."""

import re

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.triton_source import BlockStep
from aicprof.analyzers.rules.cores import core_balance, core_count
from aicprof.analyzers.rules.rule import Judgement, Proposal, Status
from aicprof.analyzers.rules.triton.blocks import scaled, smaller_blocks
from aicprof.analyzers.rules.triton.facts import call_of, cores_of, trips_of
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.tiling import SetBlocks

_COUNT_OF_CORES = re.compile(r"(?i)core|program|grid")  # in the name of a constexpr
_MOST_HALVINGS = 3  # that are tried


def judge_count(kernel: Kernel) -> Judgement:
    chip, programs, cores = kernel.profile.chip, call_of(kernel).programs, cores_of(kernel)
    assert chip is not None
    kind = chip.core_kind(min(block.kind for block in kernel.blocks))
    evidence = Message(
        "The grid has {programs}, and the chip has {cores}.",
        programs=_programs(programs),
        cores=counted("{count:,} {kind} core", "{count:,} {kind} cores", cores, kind=kind.label),
    )
    general = core_count.judge(kernel)
    counts = {trial.change.count for trial in general.trials if isinstance(trial.change, SetBlocks)}
    if programs > cores:
        evidence = sentences(evidence, Message("Each further program on a core pays for its own start."))
        counts = {cores, *(count for count in counts if 3 * count >= cores)}
    if (axis := _shared_axis(kernel)) is not None:
        others = programs // call_of(kernel).grid[axis]
        counts = {count - count % others if count >= others else count for count in counts} - {
            programs
        } or counts
    trials = tuple(_proposal(kernel, count) for count in sorted(counts, reverse=True))
    if programs < cores and trips_of(kernel) == 1:
        halvings = range(1, (cores // programs).bit_length())
        trials = (*scaled(kernel, [0.5**times for times in halvings[-_MOST_HALVINGS:]]), *trials)
    if not general.status.is_fault and programs <= cores:
        return Judgement(Status.PASS, evidence, location=kernel.location if trials else None, trials=trials)
    advice = trials[0].advice
    assert advice is not None
    return Judgement(Status.WARN, evidence, advice, kernel.location, general.stake_us, trials)


def _shared_axis(kernel: Kernel) -> int | None:
    """The axis of the grid whose size is free, as a loop follows it. The others must stay as they are."""
    source, grid = kernel.triton_source, call_of(kernel).grid
    axes = [axis for axis in range(len(grid)) if axis in source.grid_axes]
    return axes[0] if source.shares_work_by_grid and len(axes) == 1 else None


def _proposal(kernel: Kernel, count: int) -> Proposal:
    change = SetBlocks(count, location=kernel.location or NOWHERE)
    return Proposal(change, _advice(kernel, count), _programs(count))


def _advice(kernel: Kernel, count: int) -> Message:
    call = call_of(kernel)
    axis = _shared_axis(kernel)
    if axis is not None and (count < call.programs or trips_of(kernel) > 1):
        size, rest = divmod(count, call.programs // call.grid[axis])
        if size == count and axis == 0:
            return Message("Launch a grid of {programs}.", programs=_programs(count))
        if not rest:
            grid = [*call.grid[:axis], size, *call.grid[axis + 1 :]]
            return Message(
                "Launch the grid {grid}.", grid=str(tuple(grid if grid[-1] > 1 or axis > 1 else grid[:2]))
            )
    for name, value in call.constexprs.items():
        if value == call.programs and _COUNT_OF_CORES.search(name):
            return Message(
                "Launch a grid of {programs}, and set {name} to {count}.",
                programs=_programs(count),
                name=name,
                count=count,
            )
    if count > call.programs:
        advice = Message(
            "Launch a grid of {programs}, and give each a smaller share of the data.",
            programs=_programs(count),
        )
        return sentences(advice, smaller_blocks(kernel, BlockStep.PROGRAM, BlockStep.GRID_LOOP))
    advice = Message(
        "Launch a grid of ({count},), and put the kernel's body into the loop "
        "`for pid in range(tl.program_id(0), {programs}, tl.num_programs(0))`.",
        count=count,
        programs=call.programs,
    )
    if call.reads_grid:
        advice = sentences(
            advice, Message("Within that body, put the former grid in place of tl.num_programs.")
        )
    if max(call.grid) == call.programs:
        return advice
    return sentences(advice, Message("Compute the former program ids from pid, with // and %."))


def _programs(count: int) -> Message:
    return counted("{count:,} program", "{count:,} programs", count)


def judge_balance(kernel: Kernel) -> Judgement:
    general = core_balance.judge(kernel)._replace(trials=())
    if not general.status.is_fault:
        return general
    if general.location != kernel.location:
        advice = Message("One program does this step alone. Share it among the programs, or make it cheaper.")
        return general._replace(advice=advice)
    advice = Message(
        "Give the programs equal work: cut the data into blocks that are many more than the cores, "
        "or a multiple of them."
    )
    if call_of(kernel).programs > cores_of(kernel):  # smaller blocks would only add to the starts
        return general._replace(advice=advice)
    trials = scaled(kernel, (0.5, 0.25)) if trips_of(kernel) > 1 else ()
    return general._replace(
        advice=sentences(advice, smaller_blocks(kernel, BlockStep.PROGRAM, BlockStep.GRID_LOOP)),
        trials=trials,
    )
