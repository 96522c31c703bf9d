"""Does a core load the same bytes again, though it has room to keep them?"""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import after_start_us
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import size
from aicprof.analyzers.rules.advice import do_the_same_at
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.copies import LoadOnce, Reloads, reloads
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.traffic import names

_NOTABLE = 0.05  # of the bytes that a block loads, or of the time
_MOST_NAMED = 4


def judge(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown(Message("how often each byte is read"), COLLECT_INSTRUCTIONS)
    return loaded_again(kernel, Memory.UB, Memory.L1)


def loaded_again(kernel: Kernel, *memories: Memory) -> Judgement:
    """The judgement on the loads into these memories."""
    program = kernel.profile.program
    assert program is not None
    found = [reload for reload in reloads(kernel.editor()) if reload.memory in memories]
    if not found:
        return passed(Message("No core loads the same tile twice."))
    kept = _with_room(program, found)
    most = (kept or found)[0]
    evidence = Message(
        "A core loads {size} of {name} {times:.3g} times over.",
        size=size(most.distinct_bytes),
        name=names(program, [most.buffer]),
        times=most.loaded_bytes / most.distinct_bytes,
    )
    if not kept:
        return passed(evidence, Message("{memory} has no room to keep it.", memory=most.memory))
    read_bytes = sum(traffic.read_bytes for traffic in kernel.traffic.values())
    repeated_bytes = sum(reload.repeated_bytes for reload in kept) * len(kernel.blocks)
    is_notable = repeated_bytes >= _NOTABLE * read_bytes
    lines = [reload.form.location for reload in kept]
    path = kernel.path.by_line if kernel.path else []
    on_path_us = sum(share.time_us for share in path if share.location in lines)
    if not is_notable and on_path_us < _NOTABLE * kernel.time_us:
        # A simulated gain could only come from cores that happen to meet less often.
        return passed(evidence, Message("That takes little of the time."))
    # Where both operands of a product do not fit, the one that saves fewer bytes may save more time.
    alone = [[reload] for reload in found if reload not in kept and _with_room(program, [reload])]
    trials = tuple(_keeping(program, choice) for choice in (kept, *alone[:1]))
    assert trials[0].advice is not None
    status = Status.WARN if is_notable else Status.PASS
    return Judgement(status, evidence, trials[0].advice, most.form.location, trials=trials)


def _keeping(program: Program, kept: list[Reloads]) -> Proposal:
    first, name = kept[0], names(program, [kept[0].buffer])
    advice = sentences(
        Message(
            "Keep {name} in {memory}: load each tile only when it is first needed.",
            name=name,
            memory=first.memory,
        ),
        _room_needed(first),
        do_the_same_at([reload.form.location for reload in kept[1:_MOST_NAMED]]),
    )
    label = Message("{name} kept in {memory}", name=name, memory=first.memory)
    return Proposal(LoadOnce(tuple(kept)), advice, label, first.form.location)


def _with_room(program: Program, found: list[Reloads]) -> list[Reloads]:
    """Those that local memory can keep all together, taken in order."""
    kept: list[Reloads] = []
    for reload in found:
        room_bytes = reload.free_bytes - sum(
            other.held_bytes for other in kept if other.memory is reload.memory
        )
        if not kept:  # one tile may stay where it is loaded now
            room_bytes += program.buffers[reload.form.operands[0].buffer].size_bytes
        if reload.held_bytes <= room_bytes:
            kept.append(reload)
    return kept


def _room_needed(reload: Reloads) -> Message:
    held = size(reload.held_bytes)
    if reload.held_bytes <= reload.free_bytes:
        return Message("That takes {size}, and {free} is free.", size=held, free=size(reload.free_bytes))
    return Message("That takes {size}, with the buffer that it is loaded into now.", size=held)


RULE = Rule("repeated-loads", judge, order=75, headroom_us=after_start_us)
