"""The size of a Triton kernel's blocks, and whether the compiler overlaps one with the next."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce

from aicprof.analyzers.bound import at_memory_limit, overlap_pays
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.spacing import Pattern, spacing_of
from aicprof.analyzers.kernels.triton_source import BlockSize, BlockStep
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.memory.local_room import FEW_TILES, used_bytes
from aicprof.analyzers.rules.memory.tile_size import FULL_SPEED_BYTES
from aicprof.analyzers.rules.rule import Judgement, Proposal, Status, passed
from aicprof.analyzers.rules.triton.facts import call_of, cores_of, element_lines, trips_of
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, listed, sentences, verbatim
from aicprof.profiler.edits.ping_pong import PingPong
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.hardware import Memory, ceil_div
from aicprof.profiler.model.program import Form

_PLANNED = (Memory.UB, Memory.L1, Memory.L0C)  # the library divides L0A and L0B by itself
_MOST_TRIALS = 4
_MOST_GROWTH = 1024


def judge_size(kernel: Kernel) -> Judgement:
    copies = [*kernel.gm_copies()]
    if not copies:
        return passed(Message("The kernel makes no copy to or from global memory."))
    runs = sum(count for _, count, _ in copies)
    moved_bytes = sum(count * size_bytes for _, count, size_bytes in copies)
    evidence = Message("A copy moves {size} on average.", size=size(moved_bytes / runs))
    room = _room(kernel)
    growths = [2**power for power in range(1, room.bit_length())]
    trials = scaled(kernel, growths)[-_MOST_TRIALS:]
    small = _small_copies(kernel)
    if 2 * sum(kernel.counts[form] for form in small) <= runs or at_memory_limit(kernel):
        return Judgement(Status.PASS, evidence, location=kernel.location if trials else None, trials=trials)
    evidence = sentences(
        evidence,
        Message(
            "Most are repeated, and are under {size}, the least that reaches full speed.",
            size=size(FULL_SPEED_BYTES),
        ),
    )
    if not growths:
        return passed(evidence, Message("Local memory has no room for blocks that are twice as large."))
    names, extents_at = {block.name for block in _growable(kernel)}, kernel.triton_source.extents_at
    worst = max(  # of those that a larger block would change
        small, key=lambda form: (bool(names & extents_at(form.location)), kernel.on_path_us[form.location])
    )
    wanted = min(
        room,
        ceil_div(FULL_SPEED_BYTES, next(size_bytes for form, _, size_bytes in copies if form == worst)),
        kernel.trips_by_line[worst.location] * ceil_div(call_of(kernel).programs, cores_of(kernel)),
    )
    growth = max(growth for growth in growths if growth <= max(2, wanted))
    advice = larger_blocks(kernel, growth, worst.location)
    return Judgement(Status.WARN, evidence, advice, worst.location, trials=trials)


def _small_copies(kernel: Kernel) -> list[Form]:
    """Those that a larger block would join. A core makes each of them more than once."""
    has_waves = call_of(kernel).programs > cores_of(kernel)
    elements = element_lines(kernel)
    return [
        form
        for form, _, size_bytes in kernel.gm_copies()
        if size_bytes < FULL_SPEED_BYTES
        and form.location not in elements
        and (has_waves or kernel.trips_by_line[form.location] > 1)
        and spacing_of(kernel, form).pattern in (Pattern.CONTIGUOUS, Pattern.ROWS)
    ]


def _room(kernel: Kernel) -> int:
    """How many times the compiler's buffers fit into local memory."""
    chip, used = kernel.profile.chip, used_bytes(kernel)
    assert chip is not None
    times = (chip.memory(memory).size_bytes // used[memory] for memory in _PLANNED if used.get(memory))
    return min([_MOST_GROWTH, *times])


def _growable(kernel: Kernel, line: Location = NOWHERE) -> list[BlockSize]:
    """Those of the copy on that line, if it has any. One that holds all of its data would only be padded."""
    source = kernel.triton_source
    sizes = [block for block in source.block_sizes if source.most_blocks(block.name) != 1]
    sizes = [block for block in sizes if block.name in source.extents_at(line)] or sizes
    if call_of(kernel).programs <= cores_of(kernel):  # with fewer programs, cores would idle
        return [block for block in sizes if block.step is not BlockStep.PROGRAM] or sizes
    return sizes


def larger_blocks(kernel: Kernel, growth: int = 2, line: Location = NOWHERE) -> Message:
    """Advice whose gain is not simulated, for the copy on that line. Of several sizes, each is doubled."""
    source, sizes = kernel.triton_source, _growable(kernel, line)
    if not sizes:
        return Message(
            "Take several rows at once, in a 2-D tensor whose first index is tl.arange(0, ROWS)[:, None]."
        )
    if len(sizes) > 1:
        growth = 2
    elif blocks := source.most_blocks(sizes[0].name):
        growth = min(growth, 1 << (blocks - 1).bit_length())
    larger = _one_of(f"{block.name}={growth * _value(kernel, block)}" for block in sizes)
    return Message("Try larger blocks: {values}. aicprof tune compiles and times each.", values=larger)


def smaller_blocks(kernel: Kernel, *steps: BlockStep) -> Message | None:
    """For the block sizes with these steps."""
    halved = [
        f"{block.name}={_value(kernel, block) // 2}"
        for block in kernel.triton_source.block_sizes
        if block.step in steps and _value(kernel, block) % 2 == 0
    ]
    if not halved:
        return None
    return Message(
        "Try smaller blocks: {values}. aicprof tune compiles and times each.", values=_one_of(halved)
    )


def _one_of(settings: Iterable[str]) -> Message:
    return reduce(
        lambda one, other: Message("{one} or {other}", one=one, other=other), map(verbatim, settings)
    )


def _value(kernel: Kernel, block: BlockSize) -> int:
    return int(call_of(kernel).constexprs[block.name])


def scaled(kernel: Kernel, growths: Iterable[float]) -> tuple[Proposal, ...]:
    """A trial for each growth that needs no more than a new value of one constexpr."""
    if (block := _only_block(kernel)) is None:
        return ()
    trials = []
    for growth in growths:
        value = _value(kernel, block) * growth
        if value != int(value) or (growth > 1 and not _can_grow(kernel, block, int(growth))):
            continue
        if trips_of(kernel) == 1 and block.step is not BlockStep.OWN_LOOP:
            advice = Message(
                "Set {name} to {value}, and launch one program for each block of that size.",
                name=block.name,
                value=int(value),
            )
        elif trips_of(kernel) > 1:
            advice = Message("Set {name} to {value}.", name=block.name, value=int(value))
        else:
            continue
        label = verbatim(f"{block.name}={int(value)}")
        trials.append(Proposal(ScaleTiles(growth, block.name), advice, label))
    return tuple(trials)


def _only_block(kernel: Kernel) -> BlockSize | None:
    """The kernel's block size, if the loop that the trace shows can only be the one over its blocks."""
    source = kernel.triton_source
    if len(source.block_sizes) != 1:
        return None
    (block,) = source.block_sizes
    is_nested = block.step is BlockStep.OWN_LOOP and call_of(kernel).reads_grid
    own_loops = 0 if block.step is BlockStep.PROGRAM else 1
    return block if len(source.loops) == own_loops and not is_nested else None


def _can_grow(kernel: Kernel, block: BlockSize, growth: int) -> bool:
    """A block must end with the data, unless a mask cuts it. That mask may not end a program's own share."""
    if block.step is BlockStep.OWN_LOOP:
        return trips_of(kernel) % growth == 0
    program = kernel.profile.program
    assert program is not None
    runs = Counter[object]()
    for form, count, _ in kernel.gm_copies():
        runs[form.location, form.callers, form.pipe, program.global_operands(form)[0].buffer] += count
    tiles = max(runs.values()) // len(kernel.launches)
    return growth <= tiles and (block.is_masked or tiles % growth == 0)


def judge_multi_buffering(kernel: Kernel) -> Judgement:
    state, trips = call_of(kernel).multi_buffering, trips_of(kernel)
    if trips <= 1:
        return passed(Message("A program has no loop of loads, in which multi-buffering could overlap them."))
    location = max(kernel.trips_by_line, key=kernel.trips_by_line.__getitem__)
    overlap = Message(
        "Perfect overlap of the pipes would save {share} of core time.", share=percent(kernel.hideable_share)
    )
    if state == "on":
        evidence = sentences(Message("Multi-buffering is on."), overlap)
        is_coarse = trips <= FEW_TILES and max(copy for _, _, copy in kernel.gm_copies()) > FULL_SPEED_BYTES
        trials = scaled(kernel, [0.5]) if is_coarse else ()
        return Judgement(Status.PASS, evidence, location=location if trials else None, trials=trials)
    if state == "off":
        cause = Message("Multi-buffering is off.")
    else:
        cause = Message("The compiler turned multi-buffering off, as its buffers did not fit.")
    if at_memory_limit(kernel):
        return passed(cause, Message("Memory is at its limit, so more overlap would gain little."))
    change = PingPong(location=location or NOWHERE)
    halved = tuple(trial._replace(change=trial.change.then(change)) for trial in scaled(kernel, [0.5]))
    if state == "off":
        advice = Message("Launch it with multibuffer=True.")
        trials = tuple(trial._replace(advice=sentences(trial.advice, advice)) for trial in halved)
        if _room(kernel) > 1:
            trials = (Proposal(change, advice),)
    else:
        fits = Message("Multi-buffering then has the room.")
        advice = smaller_blocks(kernel, *BlockStep) or Message(
            "Work on smaller tensors, so that multi-buffering has room."
        )
        trials = tuple(trial._replace(advice=sentences(trial.advice, fits)) for trial in halved)
    status = Status.WARN if overlap_pays(kernel) else Status.PASS
    judgement = Judgement(status, sentences(cause, overlap), location=location, trials=trials)
    return judgement._replace(advice=advice) if status.is_fault else judgement


def judge_room(kernel: Kernel) -> Judgement:
    chip = kernel.profile.chip
    assert chip is not None
    amounts = [
        Message(
            "{size} of {memory} ({share})",
            size=size(size_bytes),
            memory=memory,
            share=percent(size_bytes / chip.memory(memory).size_bytes),
        )
        for memory, size_bytes in used_bytes(kernel).items()
        if memory in _PLANNED
    ]
    if not amounts:
        return passed(Message("The kernel declares no local buffer."))
    return passed(Message("The compiler's buffers take {amounts}.", amounts=listed(amounts)))
