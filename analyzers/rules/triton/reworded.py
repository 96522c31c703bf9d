"""Rules whose evidence holds for a Triton kernel as it is, and that need only other advice."""

from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.kernels.spacing import Pattern, spacing_of
from aicprof.analyzers.kernels.triton_source import BlockStep
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules import bound, bound_remedies
from aicprof.analyzers.rules.advice import NoAdvice
from aicprof.analyzers.rules.compute import cube_use
from aicprof.analyzers.rules.cores import core_waits
from aicprof.analyzers.rules.memory import l2_reuse, repeated_loads, same_address, shape
from aicprof.analyzers.rules.rule import Judgement, Proposal, Status, passed
from aicprof.analyzers.rules.triton.blocks import larger_blocks
from aicprof.analyzers.rules.triton.elements import cause_and_advice
from aicprof.analyzers.rules.triton.facts import LARGEST_ELEMENT_BYTES, call_of, cores_of, element_lines
from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.edits.copies import LoadOnce, reloads
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory, Pipe
from aicprof.profiler.model.program import Operand
from aicprof.profiler.model.traffic import names

_NOTABLE = 0.05  # of the critical path
_MANY_ROWS = 8
_SHORT_ROW_BYTES = 128

_FEWER_STEPS = Message(
    "Each step waits for the one before. Larger blocks, or several rows at once, need fewer."
)
_BY_PART = {
    None: Message("The pipes wait for each other. They overlap only in a loop, with multi-buffering."),
    Part.S: Message("The scalar unit sets the pace. It needs less time for whole, larger tensors."),
    Part.MEMORY: Message(
        "Memory is at its limit, so it needs less traffic: fuse kernels, or use a narrower type."
    ),
    Part.COPY_LATENCY: _FEWER_STEPS,
    Part.SYNC_LATENCY: _FEWER_STEPS,
    Part.V: Message(
        "V is at its limit, so it needs less work: fewer or cheaper operations, or a narrower type."
    ),
    Part.MTE1: Message("Give each tl.dot larger blocks of m and n."),
}
_BY_ADVICE: dict[Message, Message] = {
    bound_remedies.LAUNCH_FEWER_BLOCKS: Message(
        "Each program pays for its own start: launch no more programs than there are cores."
    ),
    bound_remedies.LAUNCH_MORE_BLOCKS: Message("Launch more programs: each core brings its own pipes."),
    bound_remedies.SHARE_THE_WORK: bound_remedies.SHARE_THE_WORK,
    bound_remedies.LOOK_AT_THE_CORES: bound_remedies.LOOK_AT_THE_CORES,
}


def _advising(general: Judgement, advice: Message) -> Judgement:
    """Without its trials, which are changes to Ascend C."""
    judgement = general._replace(trials=())
    return judgement._replace(advice=advice) if general.status.is_fault else judgement


def judge_bound(kernel: Kernel) -> Judgement:
    general, found = bound.judge(kernel), bound_of(kernel)
    if found is None or general.status is Status.UNKNOWN or isinstance(general.advice, NoAdvice):
        return general
    if general.advice in _BY_ADVICE:
        return general._replace(advice=_BY_ADVICE[general.advice])
    if found.first is Part.START_UP:
        return general
    usual = bound_remedies.BY_PART.get(found.first or Part.S, bound_remedies.FOR_COPY_PIPES).advice
    remedies = (*general.remedies, "core-count", "global-elements") if general.remedies else ()
    return general._replace(advice=_BY_PART.get(found.first, usual), remedies=tuple(dict.fromkeys(remedies)))


def judge_cube_use(kernel: Kernel) -> Judgement:
    general, sizes = cube_use.judge(kernel), kernel.triton_source.block_sizes
    sets_the_grid = any(block.step is BlockStep.PROGRAM for block in sizes)
    if general.status.is_fault and sets_the_grid and call_of(kernel).programs <= cores_of(kernel):
        return passed(general.evidence, Message("Larger blocks would leave more cores with no program."))
    advice = Message("Do more arithmetic for each byte that is loaded.")
    return _advising(general, sentences(advice, larger_blocks(kernel) if sizes else None))


def judge_core_waits(kernel: Kernel) -> Judgement:
    advice = Message(
        "The compiler decides how the two overlap. Try its options with aicprof tune: "
        "set_workspace_multibuffer, tile_mix_vector_loop and tile_mix_cube_loop."
    )
    return _advising(core_waits.judge(kernel), advice)


def judge_l2_reuse(kernel: Kernel) -> Judgement:
    advice = Message(
        "Map program ids to blocks in groups, so that programs which read the same data run close together."
    )
    return _advising(l2_reuse.judge(kernel), advice)


def judge_same_address(kernel: Kernel) -> Judgement:
    general, program, chip = same_address.judge(kernel), kernel.profile.program, kernel.profile.chip
    assert program is not None
    assert chip is not None
    copies = (form for form, _, _ in kernel.gm_copies() if form.location == general.location)
    if any(operand.writes for form in copies for operand in program.global_operands(form)):
        advice = Message(
            "Several programs write into one line of {size_bytes} B, and take turns at it. "
            "Let each program store whole lines, with the results of several rows at once.",
            size_bytes=chip.lines.size_bytes,
        )
    else:
        advice = Message(
            "The programs load the same data at the same time. If it is the same in each pass, load it "
            "before the loop. Or else let each program start its loop at another block."
        )
    return _advising(general, advice)


def judge_repeated_loads(kernel: Kernel) -> Judgement:
    """Only a load that is the same in each pass can simply move, so only that is simulated."""
    general, program = repeated_loads.judge(kernel), kernel.profile.program
    assert program is not None
    if not general.trials:
        return general
    for reload in reloads(kernel.editor()):
        location = reload.form.location
        is_invariant = spacing_of(kernel, reload.form).pattern is Pattern.SAME_PLACE
        is_one_tensor = reload.distinct_bytes == program.global_operands(reload.form)[0].total_bytes
        loop = loop_around(kernel, location)
        if loop and is_invariant and is_one_tensor and reload.memory is Memory.UB:
            name = names(program, [reload.buffer])
            advice = Message("Load {name} once, before {loop}.", name=name, loop=loop)
            trials = (Proposal(LoadOnce((reload,)), advice, location=location),)
            return _advising(general, advice)._replace(location=location, trials=trials)
    loads = [form for form, _, _ in kernel.gm_copies() if form.pipe is Pipe.MTE2]
    buffer_at = {form.location: program.global_operands(form)[0].buffer for form in loads}
    has_other_line = [*buffer_at.values()].count(buffer_at.get(general.location or NOWHERE, -1)) > 1
    if not has_other_line and not loop_around(kernel, general.location):
        return passed(general.evidence, Message("The source loads it once, and the compiler repeats that."))
    advice = Message(
        "Load it once into a variable, and take each part from that, as with tl.split. Or use larger blocks."
    )
    return _advising(general, advice)


def judge_shape(kernel: Kernel) -> Judgement:
    if in_short_rows := _of_short_rows(kernel):
        return in_short_rows
    general, chip = shape.judge(kernel), kernel.profile.chip
    assert chip is not None
    if not general.status.is_fault or general.location is None:
        return general
    if operation := element_lines(kernel).get(general.location):
        advice = cause_and_advice(operation)[1]
    elif general.trials:  # only copies have any
        advice = Message(
            "Let each block and each row start on a multiple of {size_bytes} B in global memory, "
            "and make the rows at least as long.",
            size_bytes=chip.lines.size_bytes,
        )
    elif any(form.pipe is Pipe.M and form.location == general.location for form in kernel.counts):
        advice = Message("Give tl.dot blocks whose sides are multiples of 16.")
    else:
        advice = Message(
            "Work on tensors whose last dimension has at least 256 B, or on several rows at once."
        )
    return _advising(general, advice)


def _of_short_rows(kernel: Kernel) -> Judgement | None:
    """The judgement on the loads and stores that the compiler cuts into many short pieces.

    For a stride in the last dimension it gives each element 32 B of UB, in all tensors that are computed
    together. Their contiguous copies are then cut too, so the one with the stride is the cause.
    """
    program, times_us, elements = kernel.profile.program, kernel.on_path_us, element_lines(kernel)
    assert program is not None
    in_pieces = {
        form: rows
        for form, _, _ in kernel.gm_copies()
        for rows in program.global_operands(form)
        if form.location not in elements and _are_short(rows)
    }
    lines = sorted({form.location for form in in_pieces}, key=lambda place: (place.file, place.line))
    if sum(times_us[line] for line in lines) < _NOTABLE * kernel.time_us:
        return None
    worst = max(in_pieces, key=lambda form: (_has_a_stride(in_pieces[form]), times_us[form.location]))
    rows = in_pieces[worst]
    evidence = Message(
        "{call} moves {rows:,} pieces of {size_bytes} B, which lie {stride:,} B apart "
        "({share} of the critical path).",
        call=worst.call,
        rows=rows.repeats,
        size_bytes=rows.size_bytes,
        stride=rows.stride,
        share=percent(times_us[worst.location] / kernel.time_us),
    )
    if others := [line for line in lines if line != worst.location]:
        evidence = sentences(evidence, Message("The copies at {lines} are cut too.", lines=listed(others)))
    if not _has_a_stride(rows):
        advice = Message(
            "Its last dimension is not a multiple of 32 B. Pad the rows to that, or move them as one "
            "contiguous range."
        )
        return Judgement(Status.WARN, evidence, advice, worst.location)
    advice = Message(
        "Its last dimension has a stride, or only one element. Move whole contiguous rows, and "
        "rearrange them in the kernel, with tl.split, tl.interleave or tl.trans."
    )
    return Judgement(Status.WARN, evidence, advice, worst.location, stake_us=kernel.time_us)


def _are_short(rows: Operand) -> bool:
    return (
        rows.repeats >= _MANY_ROWS
        and rows.size_bytes < _SHORT_ROW_BYTES
        and rows.size_bytes % BLOCK_BYTES > 0
    )


def _has_a_stride(rows: Operand) -> bool:
    return rows.size_bytes <= LARGEST_ELEMENT_BYTES and rows.stride > rows.size_bytes
