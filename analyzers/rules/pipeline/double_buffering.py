"""Is the pipeline deep enough for copies and compute to overlap?"""

from collections import defaultdict
from collections.abc import Iterator

from aicprof.analyzers.bound import WORTH_OVERLAPPING, at_memory_limit, bound_of, overlap_pays
from aicprof.analyzers.kernels.floor import floor_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import beside_compute_us
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.glossary import COLLECT_PIPES
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.advice import Advice
from aicprof.analyzers.rules.memory.local_room import (
    FEW_TILES,
    halve_and_double,
    lacking_bytes,
    lone_queues,
    on_busiest_cores,
    set_buffers,
    shrink_and_double,
)
from aicprof.analyzers.rules.memory.tile_size import FULL_SPEED_BYTES
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement, Proposal, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, counted, listed, sentences
from aicprof.profiler.edits.ping_pong import PingPong
from aicprof.profiler.edits.queues import SetBuffers, flag_ids_needed
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.hardware import EVENT_IDS, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Buffer

SEVERE = 0.3  # of core time that overlap could save
WITHOUT_A_CAUSE = 0.2  # where no queue is short of a buffer, the least that is worth a warning
MOST_BUFFERS = 4
_MOST_FILES = 6
_BUFFERS_BY_INTENSITY = ((10, 4), (100, 3))  # under so many operations a byte, so many buffers; else 2
_HALVE = Message("Halve the tile, and use 2 buffers.")
_HALVE_ONLY = Message("Halve the tile, so that less of the work comes before and after the overlap.")
_IN_GENERAL = Advice(
    Message(
        "Give each queue 2 buffers, and each core several tiles. If they have that, "
        "look for barriers in the loop."
    ),
    Message(
        "give each queue 2 buffers, and each core several tiles. If they have that, "
        "look for barriers in the loop."
    ),
)


def judge(kernel: Kernel) -> Judgement:
    parallelism, limit = kernel.metrics["parallelism"], kernel.metrics["parallelism_limit"]
    if parallelism is None:
        return unknown(Message("how busy each pipe is"), COLLECT_PIPES)
    if limit is None:
        return passed(Message("The kernel neither copies nor computes on a pipe, so nothing can overlap."))
    evidence, hideable = _evidence(kernel, parallelism, limit), kernel.hideable_share
    queues, waits_for_copies = lone_queues(kernel), _waits_for_copies(kernel)
    if queues and (hideable >= WORTHWHILE or waits_for_copies):
        return _of_lone_queues(kernel, queues, evidence)
    if not waits_for_copies and (not overlap_pays(kernel) or hideable < WITHOUT_A_CAUSE):
        return _of_good_overlap(kernel, evidence)
    if not kernel.blocks:
        return Judgement(Status.WARN, evidence, _IN_GENERAL, stake_us=hideable * kernel.time_us)
    if kernel.products:
        return passed(evidence, Message("Matmul has its own buffers."))
    trips = kernel.trips_by_line
    location = max(trips, key=trips.__getitem__, default=None)
    tiles = max(trips.values(), default=0)
    if tiles <= FEW_TILES:
        return _of_few_tiles(kernel, tiles, location, evidence)
    return _of_many_tiles(kernel, location, evidence)


def _waits_for_copies(kernel: Kernel) -> bool:
    """The counters take the latency of a copy for work, so they do not show that overlap would hide it."""
    bound = bound_of(kernel)
    return bound is not None and Part.COPY_LATENCY in bound.parts


def _evidence(kernel: Kernel, parallelism: float, limit: float) -> Message:
    bound = bound_of(kernel)
    latency_share = bound.share(Part.COPY_LATENCY) if bound else 0
    if latency_share > max(kernel.hideable_share, WORTH_OVERLAPPING) and not at_memory_limit(kernel):
        return Message(
            "Parallelism is {parallelism:.2f} of a possible {limit:.2f}, "
            "and {share} of the time is latency of copies, which more buffers can hide.",
            parallelism=parallelism,
            limit=limit,
            share=percent(latency_share),
        )
    evidence = Message(
        "Parallelism is {parallelism:.2f} of a possible {limit:.2f}: "
        "perfect overlap of the pipes would save {share} of core time.",
        parallelism=parallelism,
        limit=limit,
        share=percent(kernel.hideable_share),
    )
    if at_memory_limit(kernel):
        return sentences(evidence, Message("Memory is at its limit, so expect much less."))
    return evidence


def _of_good_overlap(kernel: Kernel, evidence: Message) -> Judgement:
    """It passes, unless one more buffer gains in simulation. The counters cannot rule that out."""
    if not kernel.blocks or kernel.products:
        return passed(evidence)
    if beside_compute_us(kernel) < WORTHWHILE * kernel.time_us:
        return passed(evidence)
    trips = kernel.trips_by_line
    if not (queues := _queues_in_turn(kernel)):
        location = max(trips, key=trips.__getitem__, default=None)
        trials = _by_hand(kernel, location)
        return Judgement(Status.PASS, evidence, location=location if trials else None, trials=trials)
    least = min(queue.count for queue in queues) + 1
    if max(trips.values(), default=0) < least or least > MOST_BUFFERS:
        return passed(evidence)
    caveat = Message("That counts a copy's wait for memory as work, which more buffers can hide too.")
    trials = tuple(_deeper(kernel, queues, least))
    return Judgement(Status.PASS, sentences(evidence, caveat), location=queues[0].location, trials=trials)


def _queues_in_turn(kernel: Kernel) -> list[Buffer]:
    """The queues that the kernel uses, and that have several buffers."""
    used = {form.operands[0].buffer for form in kernel.counts if form.kind is Kind.ALLOC_TENSOR}
    return [queue for index, queue in kernel.buffers.items() if queue.count > 1 and index in used]


def _of_lone_queues(kernel: Kernel, queues: list[Buffer], evidence: Message) -> Judgement:
    cause = counted(
        "{count:,} queue has only one buffer ({places}).",
        "{count:,} queues have only one buffer ({places}).",
        len(queues),
        places=listed(dict.fromkeys(queue.location for queue in queues)),
    )
    evidence, location = sentences(evidence, cause), queues[0].location
    steps = [Message("Give each queue 2 buffers, so that one is filled while the other is used.")]
    trials = [*_deeper(kernel, queues, 2)]
    if lacking_bytes(kernel, queues):
        steps.append(Message("Halve the tile to make room."))
        trials += [
            Proposal(halve_and_double(kernel), _HALVE, Message("half the tile with 2 buffers")),
            Proposal(shrink_and_double(kernel), label=Message("smaller buffers, and 2 of them")),
        ]
    if (lacking_ids := flag_ids_needed(kernel.editor(), 2, queues) - EVENT_IDS) > 0:
        steps.append(
            Message(
                "Two pipes have only {flags} flags between them, one for each buffer, so join "
                "{queues} of the queues into one first.",
                flags=EVENT_IDS,
                queues=ceil_div(lacking_ids, 2) + 1,
            )
        )
        trials = []
    if not ((overlap_pays(kernel) or _waits_for_copies(kernel)) and on_busiest_cores(kernel, queues)):
        return Judgement(Status.PASS, evidence, location=location, trials=tuple(trials))
    status = Status.FAIL if kernel.hideable_share >= SEVERE else Status.WARN
    evidence = sentences(evidence, _by_intensity(kernel))
    return Judgement(status, evidence, sentences(*steps), location, trials=tuple(trials))


def _of_few_tiles(kernel: Kernel, tiles: int, location: Location | None, evidence: Message) -> Judgement:
    cause = counted(
        "A core has only {count:,} tile, so its pipeline mostly fills and drains.",
        "A core has only {count:,} tiles, so its pipeline mostly fills and drains.",
        max(1, tiles),
    )
    by_hand = _by_hand(kernel, location)
    if all(size_bytes <= FULL_SPEED_BYTES for _, _, size_bytes in kernel.gm_copies()):
        small = passed(evidence, cause, Message("The input is too small for more."))
        return small._replace(location=location, trials=by_hand) if by_hand else small
    if by_hand:
        return Judgement(Status.WARN, sentences(evidence, cause), _HALVE, location, trials=by_hand)
    advice = _HALVE_ONLY if tiles > 1 and _alternates(kernel, location) else _HALVE
    return fix(Status.WARN, sentences(evidence, cause), advice, location, halve_and_double(kernel))


def _of_many_tiles(kernel: Kernel, location: Location | None, evidence: Message) -> Judgement:
    if (loop := loop_around(kernel, location)) is None:
        return passed(evidence, Message("The copies are in no loop, so each step waits for the last."))
    if queues := _queues_in_turn(kernel):
        advice = Message(
            "The queues have their buffers: look for a barrier or a scalar read in {loop}, "
            "and free each tensor early.",
            loop=loop,
        )
        trials = tuple(_deeper(kernel, queues, min(queue.count for queue in queues) + 1))
        return Judgement(
            Status.WARN, sentences(evidence, _by_intensity(kernel)), advice, location, trials=trials
        )
    if _alternates(kernel, location):
        return passed(
            evidence,
            Message("The copies at {location} alternate between tensors already.", location=location),
        )
    advice = Message(
        "In {loop}, alternate between two sets of tensors, each with its own event ids, "
        "or use queues of 2 buffers.",
        loop=loop,
    )
    trials = _by_hand(kernel, location) or (Proposal(SetBuffers(2), advice),)
    return Judgement(Status.WARN, evidence, advice, location, trials=trials)


def _by_hand(kernel: Kernel, location: Location | None) -> tuple[Proposal, ...]:
    """The trials for a loop that has no queues, and copies each tile to the same tensor."""
    has_queues = any(form.kind is Kind.ALLOC_TENSOR for form in kernel.counts)
    if not location or has_queues or kernel.trips_by_line[location] < 2 or _alternates(kernel, location):
        return ()
    change = PingPong(location=location)
    return (
        Proposal(change, label=Message("{count} buffers", count=2)),
        Proposal(ScaleTiles(0.5).then(change), label=Message("half the tile with 2 buffers")),
    )


def _alternates(kernel: Kernel, location: Location | None) -> bool:
    """Whether this line copies each global tensor to or from several places in local memory."""
    program = kernel.profile.program
    assert program is not None
    local_addresses = defaultdict[int, set[int]](set)
    for form, _, _ in kernel.gm_copies():
        if form.location == location:
            (in_gm,) = program.global_operands(form)
            local = (operand for operand in form.operands if operand is not in_gm)
            local_addresses[in_gm.buffer].update(map(program.address, local))
    return all(len(addresses) > 1 for addresses in local_addresses.values())


def _deeper(kernel: Kernel, queues: list[Buffer], least: int) -> Iterator[Proposal]:
    """Each number of buffers from `least` on. Before those, `least` for the queues of each file alone."""
    by_file = defaultdict[str, list[Buffer]](list)
    for queue in queues:
        by_file[queue.location.file].append(queue)
    if 1 < len(by_file) <= _MOST_FILES:  # the queues of one file may give all the gain
        for file, in_file in by_file.items():
            label = Message("{count} buffers in {file}", count=least, file=file)
            yield Proposal(set_buffers(kernel, in_file, least), label=label, location=in_file[0].location)
    for count in range(least, MOST_BUFFERS + 1):
        label = Message("{count} buffers", count=count)
        yield Proposal(set_buffers(kernel, queues, count), label=label, location=queues[0].location)


def _by_intensity(kernel: Kernel) -> Message | None:
    floor = floor_of(kernel)
    if floor is None or not floor.intensity:
        return None
    buffers = next((count for limit, count in _BUFFERS_BY_INTENSITY if floor.intensity < limit), 2)
    intensity = float(f"{floor.intensity:.3g}")
    return counted(
        "At {intensity:.3g} operation a byte, tuning guides suggest trying up to {buffers} buffers.",
        "At {intensity:.3g} operations a byte, tuning guides suggest trying up to {buffers} buffers.",
        1 if intensity == 1 else 2,  # a fraction takes the plural
        intensity=intensity,
        buffers=buffers,
    )


RULE = Rule("double-buffering", judge, order=60, can_fail=True, headroom_us=beside_compute_us)
